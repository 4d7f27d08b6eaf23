/* One way of catching an access each, and choosing among them. */
#pragma once

#include "daemon/engine/probe.h"

/* How a thread has to go on. */
enum need {
    NEED_CALLS = 1 << 0, /* with a stop on entering and leaving each system call */
    NEED_STEP = 1 << 1,
};

/* All but the first two may be NULL, and are called only while the engine has probes. */
struct engine {
    enum engine_kind kind;
    /* Once it succeeds, no access is missed. A failure leaves nothing armed. */
    struct error *(*arm)(struct probe *probe);
    /* Delivers the hits that are still on their way. */
    void (*disarm)(struct probe *probe);
    void (*flush)(struct target *target);

    void (*on_stop)(struct target *target, struct thread *thread);
    void (*on_step)(struct target *target, struct thread *thread);
    /* Called before each time that the thread goes on. */
    unsigned (*prepare)(struct target *target, struct thread *thread);
};

extern const struct engine bpf_engine, slot_engine, sdtrig_engine, breakpoint_engine, step_engine;

/* Tries the engines of that kind in order. The error holds each one's refusal. */
MUST_USE struct error *engines_arm(struct probe *probe, enum engine_kind kind);
void engines_disarm(struct probe *probe);
enum engine_kind engine_of(const struct probe *probe);

void engines_flush(struct target *target);
void engines_on_stop(struct target *target, struct thread *thread);
void engines_on_step(struct target *target, struct thread *thread);
unsigned engines_prepare(struct target *target, struct thread *thread);
bool engines_need_tracing(const struct target *target);
