/* What a resuming packet asks of each thread. */
#pragma once

#include "client/gdb/inferior.h"
#include "client/gdb/parse.h"

struct wish {
    struct thread_id whom;
    struct thread_action action; /* `stays` stands for vCont's `t` */
};

static inline bool wish_covers(const struct wish *wish, const struct inferior *inferior)
{
    return wish->whom.pid <= 0 || wish->whom.pid == inferior->pid;
}

/* The first that applies counts. With a `tid` of ID_ALL, one that applies to every thread. */
static inline const struct wish *wish_for(const UT_array *wishes, const struct inferior *inferior,
                                          pid_t tid)
{
    ARRAY_FOREACH (const struct wish, wish, wishes)
        if (wish_covers(wish, inferior) && (wish->whom.tid <= 0 || wish->whom.tid == tid))
            return wish;
    return NULL;
}

/* The thread gets the signal that the wish names, and not the one that it stopped with. */
static inline struct thread_action wish_action(const struct wish *wish, pid_t tid)
{
    struct thread_action action = wish->action;

    action.tid = tid;
    action.replaces_signal = true;
    return action;
}
