/* Describes source files and modules to the editor, and maps its paths to those in the debug
 * info. */
#pragma once

#include "client/dap/adapter.h"

/* Fails if the configuration's `sourceMap` is malformed. */
MUST_USE struct error *sources_check_map(json_t *configuration);
/* Maps one of the editor's paths back through `sourceMap`. The caller frees the result. */
NEVER_NULL char *sources_to_program(const struct adapter *adapter, const char *path);
/* Whether the editor can open the file that the debug info calls `file`. */
bool sources_can_open(const struct adapter *adapter, const char *file);

/* Returns a new JSON string for `path`: a URI, if the editor asked for those. */
json_t *sources_path(const struct adapter *adapter, const char *path);
/* Gets the path of the request's `source` argument. The caller frees it. */
MUST_USE struct error *sources_take_path(const struct request *request, char **path);
/* Returns a new DAP Source object. */
json_t *sources_describe(const struct adapter *adapter, const char *path);
/* Sets the members `key` (a Source) and "line" of `object`. If the file or the line is unknown, it
 * sets nothing and returns false. */
bool sources_add_place(const struct adapter *adapter, json_t *object, const char *key,
                       const char *file, unsigned line);

/* Sends an event for each module that has been loaded or unloaded since the last call. */
void sources_send_module_events(struct adapter *adapter);
