/* The actions of a vCont packet, which say how each thread is to be resumed. */
#pragma once

#include "client/gdb/inferior.h"
#include "client/gdb/parse.h"

struct vcont_action {
    struct thread_id thread;
    struct thread_action action; /* `stays` stands for vCont's `t` */
};

static inline bool vcont_covers(const struct vcont_action *vcont, const struct inferior *inferior)
{
    return vcont->thread.pid <= 0 || vcont->thread.pid == inferior->pid;
}

/* Returns the first action that applies to the thread, or NULL. If `tid` is ID_ALL, only an action
 * for all threads applies. */
static inline const struct vcont_action *vcont_for(const UT_array *vconts,
                                                   const struct inferior *inferior, pid_t tid)
{
    ARRAY_FOREACH (const struct vcont_action, vcont, vconts)
        if (vcont_covers(vcont, inferior) && (vcont->thread.tid <= 0 || vcont->thread.tid == tid))
            return vcont;
    return NULL;
}

/* The action for one thread. The thread gets the packet's signal, if any, in place of the one that
 * it stopped with. */
static inline struct thread_action vcont_action(const struct vcont_action *vcont, pid_t tid)
{
    struct thread_action action = vcont->action;

    action.tid = tid;
    action.replaces_signal = true;
    return action;
}
