/* Data breakpoints. A dataId is a saved watch (client/lib/control/saved_watch.h) as one string:
 * WHAT, or WHAT@FILE:LINE if it needs a frame. */
#pragma once

#include "client/dap/adapter.h"

/* DAP's names for `enum access`. The list ends with NULL. */
extern const char *const data_access_names[];

/* Finds the object that `what` names in `frame`, which may be NULL, and makes its dataId. The
 * caller frees `*id`. If the object is behind a global pointer that is still null, its size is
 * 0. */
MUST_USE struct error *data_identify(struct adapter *adapter, struct stopped_frame *frame,
                                     const char *what, struct object *object, char **id);
/* Arms the DAP DataBreakpoint `spec`. `settings` has the condition and says whether hits stop.
 * `data` and `watch` are as for watch_add. */
MUST_USE struct error *data_add_watch(struct adapter *adapter, json_t *spec,
                                      struct watch_settings settings, void *data,
                                      struct watch **watch);
/* Frees what was recorded about dataIds. */
void data_forget(struct adapter *adapter);
