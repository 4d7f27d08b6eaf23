/* Paths for an editor that has asked for them as URIs. */
#pragma once

#include "base/memory.h"

/* The caller frees these. Text that is no file URI is taken for a path. */
NEVER_NULL char *uri_to_path(const char *uri);
NEVER_NULL char *uri_from_path(const char *path);
