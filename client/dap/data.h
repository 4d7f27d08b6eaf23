/* Data breakpoints. A dataId is something to watch (docs/expressions.md). If that needs a frame, it
 * is followed by @FILE:LINE, the place to arm it at in a later run. */
#pragma once

#include "client/dap/adapter.h"

/* By enum access, and then NULL. */
extern const char *const data_access_names[];

/* `frame` may be NULL. The caller frees `*id`. Of something behind a global pointer that leads
 * nowhere yet, the size is 0. */
MUST_USE struct error *data_identify(struct adapter *adapter, struct held_frame *frame,
                                     const char *what, struct object *object, char **id);
/* `settings` has what all breakpoints share. */
MUST_USE struct error *data_add_watch(struct adapter *adapter, json_t *spec,
                                      struct watch_settings settings, void *data,
                                      struct watch **watch);
void data_forget(struct adapter *adapter);
