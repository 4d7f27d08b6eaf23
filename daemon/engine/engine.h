/* One way of catching an access each, and choosing among them. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/tracee/step.h"

/* How a thread has to go on. */
enum need {
    NEED_CALLS = 1 << 0, /* with a stop on entering and leaving each system call */
    NEED_STEP = 1 << 1,
};

/* How the client wants a thread to go on. */
struct resume_request {
    bool is_stepped;
    enum step_method method;
};

/* All but the first two may be NULL, and are called only while the engine has probes in the process
 * or `serves_others` there. */
struct engine {
    enum engine_name kind;
    /* Once it succeeds, no access is missed. A failure leaves nothing armed. */
    struct error *(*arm)(struct probe *probe);
    /* Delivers the hits that are still on their way. */
    void (*disarm)(struct probe *probe);
    /* The probe has been added to its target's list. */
    void (*on_armed)(struct probe *probe);
    void (*flush)(struct target *target);

    void (*on_stop)(struct target *target, struct thread *thread);
    void (*on_step)(struct target *target, struct thread *thread);
    /* Takes a thread that is to go on through what it cannot do by itself, which may be a step.
     * False if there is no such thing. */
    bool (*intercept_resume)(struct target *target, struct thread *thread,
                             const struct resume_request *how, enum step_result *result);
    /* Called before each time that the thread goes on. */
    unsigned (*prepare)(struct target *target, struct thread *thread);

    /* `sharer` is another traced process in the same address space. The engine may set its
     * `serves_others`. This may come twice, and also while the engine has no probes. */
    void (*share)(struct target *target, struct target *sharer);
    /* Tracing is about to end, whatever the engine still needs. */
    void (*release)(struct target *target);
};

extern const struct engine bpf_engine, slot_engine, sdtrig_engine, breakpoint_engine, pages_engine,
    step_engine;

/* Tries the engines of that kind in order. The error holds each one's refusal. */
MUST_USE struct error *engines_arm(struct probe *probe, enum engine_name kind);
/* Whether no slot would be tried. */
bool engines_try_only_pages(const struct probe *probe, enum engine_name kind);
/* Does nothing if it is not armed. */
void engines_disarm(struct probe *probe);
/* Acts on its `move_reason`, with the process frozen meanwhile. On failure it ends up unarmed. */
MUST_USE struct error *engines_move(struct probe *probe);
enum engine_name engine_of(const struct probe *probe);

/* Why the probe is not on the bpf engine, if that engine ought to work for this client. Otherwise
 * NULL. The text is the engine host's. */
const char *engines_fallback_reason(const struct probe *probe);

void engines_flush(struct target *target);
void engines_on_stop(struct target *target, struct thread *thread);
void engines_on_step(struct target *target, struct thread *thread);
bool engines_intercept_resume(struct target *target, struct thread *thread,
                              const struct resume_request *how, enum step_result *result);
unsigned engines_prepare(struct target *target, struct thread *thread);
void engines_share_memory(struct target *target, struct target *sharer);
void engines_release(struct target *target);
bool engines_need_tracing(const struct target *target);
