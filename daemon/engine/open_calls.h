/* For the engines that trace and remember the old value: keeps track of the system calls that have
 * not returned yet. Such a call may have written the bytes, which are compared only at its end, so
 * another thread's hit in the meantime is uncertain. */
#pragma once

#include "daemon/engine/target.h"

struct probe;
struct open_calls;

/* Starts with the calls that the probe's threads are in now. The caller frees the result. */
struct open_calls *open_calls_new(const struct probe *probe);
/* This and the functions below accept NULL. */
void open_calls_free(struct open_calls *calls);

void open_calls_enter(struct open_calls *calls, const struct thread *thread);
/* Call once the bytes have been compared at the call's end. */
void open_calls_leave(struct open_calls *calls, const struct thread *thread);

/* Call when something else may have been mapped at the bytes. */
void open_calls_forget_mapping(struct open_calls *calls);

/* Call when the thread stops for a signal. The kernel may then write a handler's frame, which is
 * treated like the write of a call that lasts until the thread's next one. */
void open_calls_note_signal(struct open_calls *calls, struct thread *thread);

/* Whether the call of a thread other than `self` may have written the bytes since they were last
 * read. If `self` is leaving a call: also whether another thread's hit came during that call, if
 * the bytes show no change. */
bool open_calls_cast_doubt(struct open_calls *calls, struct thread *self, bool has_changed);
/* Whether the call that the thread is leaving names the bytes, while other threads run. */
bool open_calls_may_race(const struct open_calls *calls, struct thread *thread);
/* Notes the calls that are asleep and have left the bytes as they were. Until they wake, they cast
 * no doubt. */
void open_calls_note_sleepers(struct open_calls *calls);
