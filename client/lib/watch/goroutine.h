/* Keeps a watch on a local variable of Go right while the runtime moves its goroutine's stack. For
 * the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Call once `frame_exit` has been found. If the frame is on a goroutine's stack, this sets
 * `stack_end`, and lets `frame_exit` stop any thread. */
void goroutine_find_stack(struct watch_instance *instance);

/* Call when `stack_end` has been hit. It moves the instance's addresses along with the stack, but
 * arms nothing. False if the stack has been freed. */
bool goroutine_take_move(struct watch_instance *instance);

/* Whether a hit of a breakpoint only repeats the goroutine's last one, because the runtime has
 * preempted the goroutine at that very instruction. */
bool goroutine_repeats_arrival(struct remote_watch *remote, const struct hit_event *record);
void goroutine_forget_arrivals(struct remote_watch *remote);
