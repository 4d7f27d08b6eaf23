/* Source files and modules, as the editor names them. */
#pragma once

#include "client/dap/adapter.h"

MUST_USE struct error *sources_check_map(json_t *configuration);
/* Through the configuration's sourceMap. The caller frees these. */
NEVER_NULL char *sources_to_editor(const struct adapter *adapter, const char *path);
NEVER_NULL char *sources_to_program(const struct adapter *adapter, const char *path);
/* Whether the editor can open the file of this name in the debug info. */
bool sources_are_here(const struct adapter *adapter, const char *file);

/* A path of the editor's machine, as a URI if it wants that. */
json_t *sources_path(const struct adapter *adapter, const char *path);
/* The path of the request's Source. The caller frees it. */
MUST_USE struct error *sources_take_path(const struct request *request, char **path);
/* A Source. */
json_t *sources_describe(const struct adapter *adapter, const char *path);
/* Sets `key` to a Source, and "line". False, and sets nothing, if either is unknown. */
bool sources_add_place(const struct adapter *adapter, json_t *object, const char *key,
                       const char *file, unsigned line);

/* Sends an event for each module that has come or gone. */
void sources_tell_modules(struct adapter *adapter);
