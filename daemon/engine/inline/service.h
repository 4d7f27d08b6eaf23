/* Borrows a thread of a frozen process to make system calls, in a way that survives our death.
 *
 * A plain injection would leave the thread with our registers if the worker were killed. Here each
 * call is followed by code that restores the thread. That code lies in unused bytes after the end
 * of some code of the program. */
#pragma once

#include "daemon/tracee/inject.h"

enum { SERVICE_CODE_SIZE = 176 };

struct service {
    struct injection injection; /* for INJECT */
    struct injector injector;
    struct thread *thread; /* NULL if none could be borrowed */
    struct registers registers;
    uint8_t slack[SERVICE_CODE_SIZE];
};

/* Returns the thread that would be borrowed, or NULL. If that is inside a system call, the call is
 * made now. */
struct thread *service_choose_thread(const struct tracee *tracee);
/* Borrows a thread in the memory of `tracee`. `slack` is the address of the unused bytes. On
 * failure `injection.has_failed` is set. Either way, call service_end. */
void service_begin(struct service *service, struct tracee *tracee, uint64_t slack);
/* Has the thread call a function with two arguments, on the stack that ends at `stack`. The
 * function sets `*result`, and then spins for as long as we live. */
void service_call(struct service *service, uint64_t function, uint64_t first, uint64_t second,
                  uint64_t stack, const int32_t *result);
/* Has the other stopped threads wait for the swap in the runtime at `region`, should we die. Pass
 * the result to service_end_diversion before any of them is resumed. */
UT_array *service_divert_others(const struct service *service, uint64_t region);
void service_end_diversion(UT_array *all);
void service_end(struct service *service);
#define cleanup_service_end service_end

/* Lets a thread that has stopped inside a system call go on to its return. A call that would block
 * is interrupted, and repeated later. */
void thread_leave_call(struct thread *thread);
