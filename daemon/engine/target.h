/* A watched process as the engines see it, and the state that the engines of one worker share. */
#pragma once

#include "base/access_fds.h"
#include "base/proc.h"
#include "daemon/ipc/broker_request.h"
#include "daemon/ipc/loop.h"
#include "daemon/tracee/attach.h"
#include "daemon/tracee/detach.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/sigtrap_state.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/wait.h"

struct probe;
struct target;

/* The worker's functions that the engines call. */
struct engine_callbacks {
    /* Queues a copy of the event for the client. False if there is no room for a hit. */
    bool (*emit)(void *context, const struct event *event);
    /* The thread has stopped at a hit, or is about to, and the client is to be told. */
    void (*stop_at_hit)(const struct probe *probe, pid_t tid, uint64_t address);
    /* Nothing more can be seen in this process, so its watches must end. It is never called from
     * inside an engine's method. */
    void (*on_target_lost)(struct target *target, const char *reason);
    /* Makes the worker run soon, because a target `has_aborted` and no stop may come. */
    void (*wake)(void *context);
    /* Traces the other processes in a traced target's address space, and calls each engine's
     * `share` for them. */
    struct error *(*trace_sharers)(struct target *target);
    /* How many bytes of events the client has yet to read. */
    size_t (*backlog)(void *context);
    /* Whether the client has stopped some of its threads, or is stepping them. */
    bool (*is_controlled)(const struct target *target);
    /* NULL if the worker has no such process. */
    struct target *(*find_target)(void *context, pid_t pid);
};

struct engine_host {
    struct event_base *loop;
    int broker;
    pid_t client;
    uint32_t pid_depth; /* how far the client's pid namespace lies below ours */
    /* The timer that checks the client's right to trace. NULL if the client cannot lose it. */
    struct source *access_check;
    struct tracer *tracer;
    /* On a busy machine we may handle a stop long after it happened, so our own clock cannot tell
     * whether two traps raced. Every stop from before `caught_up_at` has been handled, and this
     * timer moves that time on. */
    struct source *catch_up;
    uint64_t caught_up_at, last_racy_trap;
    const struct engine_callbacks *callbacks;
    void *context;
    struct hit_event *scratch; /* a buffer with room for any record */
    struct bpf_reader *bpf;
    struct error *bpf_refusal;
    struct sdtrig_device *sdtrig;
    struct bpf_reader *sdtrig_reader;
    struct error *sdtrig_refusal; /* of the latest attempt to open the module */
};

/* The engines, in the order in which they are tried. */
enum engine_id {
    BY_BPF,
    BY_SDTRIG,
    BY_SLOTS,
    BY_TRACED_SDTRIG,
    BY_BREAKPOINTS,
    BY_PAGES,
    BY_STEPPING,
    ENGINE_ID_COUNT
};

struct target {
    struct engine_host *host;
    pid_t pid; /* or WHOLE_MACHINE, which has no descriptors and cannot be traced */
    int dir, mem;
    bool is_forbidden;    /* the client has lost its right to trace it, for good */
    bool reports_crashes; /* the client has asked for that */
    const struct arch *arch;
    uint64_t first_sp;
    uint64_t stack_gap;    /* no thread has a stack frame this close below its thread pointer */
    struct tracee *tracee; /* NULL while it is not traced */
    struct mappings *mappings;
    struct sampler *sampler; /* NULL unless it is being sampled */
    struct inliner *inliner; /* NULL unless the inline engine has a probe in it */
    bool is_inline_advised;
    bool wants_inline;        /* some probe has asked for that engine */
    bool follows_forks;       /* the client is told of each child process, and can watch it */
    bool has_rival_slots;     /* another client has armed slots, which must see every access */
    bool has_aborted;         /* some probe has an `end_reason` or a `move_reason` */
    unsigned awaiting_probes; /* how many armed ones have `awaits_mapping` */
    uint64_t refused_slots;   /* the fewest slots that were refused since one was freed; or 0 */
    struct {
        struct probe *probes;
        void *data;
        /* The engine needs this process's stops for the probes of another in the same memory. */
        bool serves_others;
    } uses[ENGINE_ID_COUNT];
};

/* The id of a live process or thread in the client's pid namespace, or 0 if it has none there. */
pid_t host_client_number(const struct engine_host *host, pid_t id);

/* Reads again what an exec changes: the architecture, the stack and the memory's descriptor. */
void target_reload(struct target *target);
/* Traces the process, if it is not traced yet, and stops its threads as `how` says. */
MUST_USE struct error *target_trace(struct target *target, enum freeze how);
/* A reader of its memory that hides our software breakpoints. */
struct memory target_memory(const struct target *target);

/* The error for a watch on an address where nothing is mapped. */
MUST_USE struct error *target_unmapped(const struct target *target, uint64_t address);

/* Whether the process has changed its user or become non-dumpable, so that nothing more about it
 * may go to the client. Ask after reading from the process, not before. */
bool target_is_forbidden(struct target *target);
/* Marks it so. The worker ends its watches and detaches at the next opportunity. */
void target_forbid(struct target *target);

/* Sends the broker a request about this process, and waits for the reply. `value` and `received`
 * may be NULL. */
MUST_USE struct error *target_ask_broker(const struct target *target, struct broker_request request,
                                         uint64_t *value, struct fd_list *received);

/* Fills in the event's pid and time, and queues a copy of it for the client. */
void target_emit(const struct target *target, struct event *event);
/* The same for a record that ends in text. `head` is its first `size` bytes. */
void target_emit_text(const struct target *target, const struct event *head, size_t size,
                      const char *text);
/* Tells the client something about the process as a whole. */
PRINTF_LIKE(2, 3) void target_notice(const struct target *target, const char *format, ...);
void target_emit_mapping(const struct target *target, pid_t pid, const struct mapping *mapping);
