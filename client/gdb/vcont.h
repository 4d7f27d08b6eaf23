/* What a resuming packet asks of each thread. */
#pragma once

#include "client/gdb/inferior.h"
#include "client/gdb/parse.h"

struct vcont_action {
    struct thread_id whom;
    struct thread_action action; /* `stays` stands for vCont's `t` */
};

static inline bool vcont_covers(const struct vcont_action *vcont, const struct inferior *inferior)
{
    return vcont->whom.pid <= 0 || vcont->whom.pid == inferior->pid;
}

/* The first that applies counts. With a `tid` of ID_ALL, one that applies to every thread. */
static inline const struct vcont_action *vcont_for(const UT_array *vconts,
                                                   const struct inferior *inferior, pid_t tid)
{
    ARRAY_FOREACH (const struct vcont_action, vcont, vconts)
        if (vcont_covers(vcont, inferior) && (vcont->whom.tid <= 0 || vcont->whom.tid == tid))
            return vcont;
    return NULL;
}

/* The thread gets the signal that the wish names, and not the one that it stopped with. */
static inline struct thread_action vcont_action(const struct vcont_action *vcont, pid_t tid)
{
    struct thread_action action = vcont->action;

    action.tid = tid;
    action.replaces_signal = true;
    return action;
}
