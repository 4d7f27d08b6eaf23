/* Tells the user when a watch on a library type covers less than it seems to, and when a watched
 * element has moved away or been destroyed. For the library's own use. */
#pragma once

#include "client/lib/watch/remote_watch.h"

/* Call once `remote` is armed, and has its object and its name. If the object is an element, and a
 * slot is free, the remote watch gets a companion on the object's `owner_word`. */
void owner_watch_begin(struct remote_watch *remote);
/* Takes a hit of the companion of `remote`. */
void owner_watch_take_hit(struct remote_watch *remote, const struct hit_event *record);

bool owner_watches_exist(const struct process *process);
/* Frees their slots. */
void owner_watches_remove(struct process *process);
