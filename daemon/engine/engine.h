/* An engine is one way of catching an access, such as BPF or page protection. This declares what
 * each one implements, and the functions that choose an engine and pass events to those in use. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/tracee/step.h"

/* What an engine needs when a thread is resumed. */
enum need {
    NEED_CALLS = 1 << 0, /* stop it on entering and leaving each system call */
    NEED_STEP = 1 << 1,
};

/* How the client wants a thread to be resumed. */
struct resume_request {
    bool is_stepped;
    enum step_method method;
};

/* Every function but `arm` and `disarm` may be NULL. Those are called only while the engine has
 * probes in the process, or `serves_others` there. */
struct engine {
    enum engine_name kind;
    /* Once it succeeds, no access is missed. A failure leaves nothing armed. */
    struct error *(*arm)(struct probe *probe);
    /* Also delivers the hits that are still on their way. */
    void (*disarm)(struct probe *probe);
    /* The probe has been added to its target's list. */
    void (*on_armed)(struct probe *probe);
    /* Delivers the hits that have been recorded so far. */
    void (*flush)(struct target *target);
    /* Stops the threads, and handles the traps of writes that have been made already. False if
     * there can be none. */
    bool (*take_traps)(struct probe *probe);
    /* Counts the races that such traps will show, for the probes whose bytes have changed after
     * `since`. It leaves the traps to their stops. Unless it `may_stop` threads, it can miss some.
     */
    void (*count_coming_races)(struct target *target, uint64_t since, bool may_stop);

    void (*on_stop)(struct target *target, struct thread *thread);
    void (*on_step)(struct target *target, struct thread *thread);
    /* The thread is exiting, and still has its memory. It may only be looked at. */
    void (*on_exiting)(struct target *target, const struct thread *thread);
    /* The client has written these bytes of the process. */
    void (*on_client_write)(struct target *target, uint64_t address, uint64_t size);
    /* Lets the engine take over a resume, to get the thread past something that it cannot run by
     * itself, such as an access to a protected page. Returns false if there is nothing to do. */
    bool (*intercept_resume)(struct target *target, struct thread *thread,
                             const struct resume_request *how, enum step_result *result);
    /* Called before each resume of the thread. Returns a mask of enum need. */
    unsigned (*prepare)(struct target *target, struct thread *thread);

    /* `sharer` is another traced process in the same address space. The engine may set its
     * `serves_others`. This may come twice, and also while the engine has no probes. */
    void (*share)(struct target *target, struct target *sharer);
    /* Tracing is about to end, whatever the engine still needs. */
    void (*release)(struct target *target);
};

extern const struct engine bpf_engine, sdtrig_engine, slot_engine, traced_sdtrig_engine,
    breakpoint_engine, pages_engine, step_engine;

/* Arms the probe on the first engine of that kind that can take it. If none can, the error gives
 * each one's reason. */
MUST_USE struct error *engines_arm(struct probe *probe, enum engine_name kind);
/* Returns whether engines_arm would go straight to the pages engine, and try no slot. */
bool engines_try_only_pages(const struct probe *probe, enum engine_name kind);
/* Does nothing if the probe is not armed. */
void engines_disarm(struct probe *probe);
/* Moves a probe that has a `move_reason` to the ptrace engine, with the process frozen meanwhile.
 * On failure the probe is left unarmed. */
MUST_USE struct error *engines_move(struct probe *probe);
/* How many of a thread's slots the target's probes may be holding. */
unsigned engines_count_slots(const struct target *target, pid_t tid, bool includes_code);
bool engines_take_traps(struct probe *probe);
void engines_count_coming_races(struct target *target, uint64_t since, bool may_stop);
enum engine_name engine_of(const struct probe *probe);

/* Why the probe is not on the bpf or sdtrig engine, if that engine ought to work for this client.
 * Otherwise NULL. The text is the engine host's. */
const char *engines_fallback_reason(const struct probe *probe);

/* Each of these calls the function of the same name in every engine that the target uses. */
void engines_flush(struct target *target);
void engines_on_stop(struct target *target, struct thread *thread);
void engines_on_step(struct target *target, struct thread *thread);
void engines_on_exiting(struct target *target, const struct thread *thread);
void engines_on_client_write(struct target *target, uint64_t address, uint64_t size);
bool engines_intercept_resume(struct target *target, struct thread *thread,
                              const struct resume_request *how, enum step_result *result);
unsigned engines_prepare(struct target *target, struct thread *thread);
void engines_share_memory(struct target *target, struct target *sharer);
void engines_release(struct target *target);
bool engines_need_tracing(const struct target *target);
