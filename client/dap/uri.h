/* Converts between paths and file URIs, for editors that ask for `pathFormat: "uri"`. */
#pragma once

#include "base/memory.h"

/* The caller frees the results. Text that is not a file URI is treated as a path. */
NEVER_NULL char *uri_to_path(const char *uri);
NEVER_NULL char *uri_from_path(const char *path);
