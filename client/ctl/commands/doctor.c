/* The command `doctor`: tries each engine on a child process, and explains what does not work. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/access_fds.h"
#include "client/ctl/commands/commands.h"
#include "client/ctl/commands/options.h"
#include "client/ctl/output/json_lines.h"
#include "client/lib/session.h"

enum { SLOTS_TRIED = 32, WORDS_APART = 64, ACCESSES = 3 };

/* What the child is asked to do. */
enum child_action {
    CHILD_ACTION_WRITE,
    CHILD_ACTION_READ,
    CHILD_ACTION_CALL,
    CHILD_ACTION_KERNEL_WRITE
};

struct doctor {
    struct common_options options;
    struct output output;
    struct json_lines *lines; /* NULL for text */
    struct session *session;
    struct process *child;
    int child_socket;         /* a socket to the child */
    volatile uint64_t *words; /* at the same address in the child */
    uint32_t watch;
    unsigned hits;
    bool has_ended;
    /* The last hardware engine that worked, or ENGINE_AUTO. Slots are counted with it, because a
     * slot that ptrace has used may stay unavailable to perf. */
    enum engine_name slot_engine;
    bool has_system_wide_engine;
    bool can_watch;
};

static const struct trial {
    const char *name, *benefit;
    enum engine_name engine;
    enum access access;
    enum placement placement;
    enum child_action child_action;
} trials[] = {
    {"bpf", "hardware watchpoints work without stopping the target", ENGINE_BPF, ACCESS_WRITE,
     PLACEMENT_HARDWARE, CHILD_ACTION_WRITE},
    {"sdtrig", "hardware watchpoints work without stopping the target", ENGINE_SDTRIG, ACCESS_WRITE,
     PLACEMENT_HARDWARE, CHILD_ACTION_WRITE},
    {"kernel writes", "writes by system calls are reported", ENGINE_AUTO, ACCESS_WRITE,
     PLACEMENT_ANY, CHILD_ACTION_KERNEL_WRITE},
    {"ptrace", "hardware watchpoints work through ptrace", ENGINE_PTRACE, ACCESS_WRITE,
     PLACEMENT_HARDWARE, CHILD_ACTION_WRITE},
    {"reads", "reads are reported", ENGINE_AUTO, ACCESS_ANY, PLACEMENT_ANY, CHILD_ACTION_READ},
    {"hardware breakpoints", "breakpoints work in debug registers", ENGINE_AUTO, ACCESS_EXECUTE,
     PLACEMENT_HARDWARE, CHILD_ACTION_CALL},
    {"software breakpoints", "breakpoints work by patching the code", ENGINE_AUTO, ACCESS_EXECUTE,
     PLACEMENT_SOFTWARE, CHILD_ACTION_CALL},
    {"pages", "page protection can watch any number of bytes", ENGINE_PAGES, ACCESS_WRITE,
     PLACEMENT_ANY, CHILD_ACTION_WRITE},
    {"step", "each instruction can be stepped and decoded", ENGINE_STEP, ACCESS_WRITE,
     PLACEMENT_ANY, CHILD_ACTION_WRITE},
};

__attribute__((noinline)) static uintptr_t return_address(void)
{
    __asm__ volatile("");
    return (uintptr_t)__builtin_return_address(0);
}

/* The function that the breakpoint tests use. It returns the address of one of its own
 * instructions, because on ppc64 a function pointer may point to a descriptor. */
__attribute__((noinline)) static uintptr_t breakpoint_target(void)
{
    const uintptr_t address = return_address();

    __asm__ volatile("");
    return address;
}

static int run_child(int socket, volatile uint64_t *word, pid_t worker)
{
    uint8_t child_action = 0;

    prctl(PR_SET_PTRACER, worker);
    while (write(socket, &child_action, 1) == 1 && read(socket, &child_action, 1) == 1) {
        if (child_action == CHILD_ACTION_WRITE)
            *word = 1;
        else if (child_action == CHILD_ACTION_READ)
            (void)*word;
        else if (child_action == CHILD_ACTION_CALL)
            breakpoint_target();
        else if (read(socket, (void *)word, 1) != 1)
            break;
    }
    return EXIT_SUCCESS;
}

/* Prints the result of one check, and returns whether it passed. Takes ownership of `failure`. */
static bool report_check(struct doctor *doctor, const char *name, const char *benefit,
                         struct error *failure)
{
    AUTO(error_free) struct error *error = failure;
    struct output *output = &doctor->output;

    if (doctor->lines) {
        line_open(doctor->lines, "check");
        line_text(doctor->lines, "name", name);
        line_flag(doctor->lines, "works", !error);
        line_text(doctor->lines, "message", error ? error->message : benefit);
        line_close(doctor->lines);
    } else {
        put_styled(output, error ? STYLE_ALERT : STYLE_STRONG, error ? "no " : "yes");
        put_format(output, "  %-21s ", name);
        put_printable(output, error ? error->message : benefit);
        put(output, "\n");
    }
    output_flush(output);
    return !error;
}

static void on_record(void *context, UNUSED struct process *process, const struct event *event)
{
    struct doctor *doctor = context;

    doctor->hits += event->watch == doctor->watch && event->type == EVENT_HIT;
    doctor->has_ended |= event->watch == doctor->watch && event->type == EVENT_ENDED;
}

static void on_child_exit(void *context, UNUSED struct process *process, UNUSED int status)
{
    ((struct doctor *)context)->child = NULL;
}

static struct error *await_child(const struct doctor *doctor)
{
    uint8_t answer;

    return read(doctor->child_socket, &answer, 1) == 1
               ? NULL
               : error_new(ERROR_GONE, "the test process has died");
}

static struct error *add_watch(const struct doctor *doctor, const struct watch_request *request,
                               struct watch_reply *reply)
{
    if (!doctor->child)
        return error_new(ERROR_GONE, "the test process has died");
    return rpc_add_watch(doctor->session->rpc, doctor->child->handle, request, reply);
}

static struct error *run_trial(struct doctor *doctor, const struct trial *trial)
{
    const bool is_code = trial->access == ACCESS_EXECUTE;
    const struct watch_request request = {.address = is_code ? breakpoint_target()
                                                             : (uintptr_t)doctor->words,
                                          .size = is_code ? 0 : sizeof *doctor->words,
                                          .access = trial->access,
                                          .engine = trial->engine,
                                          .placement = trial->placement,
                                          .stop = STOP_SCOPE_NONE,
                                          .label = "doctor"};
    struct watch_reply reply;

    TRY(add_watch(doctor, &request, &reply));
    doctor->watch = reply.id;
    doctor->hits = doctor->has_ended = 0;
    for (unsigned i = 0; i < ACCESSES; i++) {
        const uint8_t message[] = {trial->child_action, 'a' + i};

        socket_send(doctor->child_socket, message,
                    1 + (trial->child_action == CHILD_ACTION_KERNEL_WRITE), NULL);
        TRY(await_child(doctor));
    }
    TRY(rpc_remove_watch(doctor->session->rpc, reply.id));
    while (!doctor->has_ended && doctor->child)
        TRY(session_wait(doctor->session));
    if (trial->placement == PLACEMENT_HARDWARE && reply.engine == ENGINE_STEP)
        return error_new(ERROR_UNSUPPORTED, "no hardware slot is available, so stepping is used");
    if (doctor->hits == ACCESSES)
        return NULL;
    if (trial->child_action == CHILD_ACTION_KERNEL_WRITE && reply.engine == ENGINE_PTRACE)
        return error_new(ERROR_UNSUPPORTED,
                         "the ptrace engine, which is used here, does not see them");
    return error_new(ERROR_FAILED, "the %s engine took the watch, but reported %u of %d accesses%s",
                     engine_names[reply.engine], doctor->hits, ACCESSES,
                     trial->placement == PLACEMENT_HARDWARE
                         ? ": a hypervisor may be hiding the debug registers; use another --engine"
                         : "");
}

static void count_slots(struct doctor *doctor)
{
    struct watch_request request = {.size = sizeof *doctor->words,
                                    .engine = doctor->slot_engine,
                                    .placement = PLACEMENT_HARDWARE,
                                    .stop = STOP_SCOPE_NONE,
                                    .label = "doctor"};
    struct watch_reply reply;
    struct error *refusal = NULL;
    unsigned count = 0;

    for (; !refusal && count < SLOTS_TRIED; count += !refusal) {
        request.address = (uintptr_t)&doctor->words[count * WORDS_APART];
        refusal = add_watch(doctor, &request, &reply);
    }
    error_free(refusal);

    AUTO_FREE char *text = xasprintf("%u free for data in a new thread", count);
    report_check(doctor, "slots", text, NULL);
}

static struct error *try_system_daemon(void)
{
    AUTO_CLOSE int socket = -1;
    AUTO(error_free) struct error *error = socket_connect(SYSTEM_SOCKET, &socket);

    if (!error)
        return error_new(ERROR_FAILED,
                         "it refused us; `debugdctl doctor --socket " SYSTEM_SOCKET "` says why");
    if (error->code == ERROR_DENIED)
        return error_new(ERROR_DENIED, "you are not in the group debugd, so a private daemon runs "
                                       "with your own rights: run `sudo usermod -aG debugd $USER`, "
                                       "and log in again");
    return error_new(
        ERROR_NOT_FOUND,
        "none is running, so each client starts a private one; to share slots, and to need no "
        "sudo, run `sudo systemctl enable --now debugd.socket` (see debugd(8))");
}

static struct error *try_system_wide(const struct doctor *doctor)
{
    struct rpc_client *rpc = doctor->session->rpc;

    TRY(rpc_client_call(rpc, "Attach", json_pack("{sb}", "machine", true), NULL, NULL));
    TRY(rpc_detach(rpc, 0, false));
    return doctor->has_system_wide_engine
               ? NULL
               : error_new(ERROR_UNSUPPORTED, "it needs the bpf engine, or on RISC-V the module");
}

static struct error *start_child(struct doctor *doctor, pid_t *pid)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (*pid = fork()) < 0)
        return error_errno("cannot start a test process");
    close(ends[!*pid ? 0 : 1]);
    if (!*pid)
        _exit(run_child(ends[1], doctor->words, rpc_client_worker(doctor->session->rpc)));
    doctor->child_socket = ends[0];
    TRY(await_child(doctor));
    return process_attach(doctor->session, *pid, &doctor->child);
}

static void run_checks(struct doctor *doctor)
{
    for (const struct trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
        if (trial->engine == (arch_host()->slots.has_module ? ENGINE_BPF : ENGINE_SDTRIG))
            continue;
        if (!report_check(doctor, trial->name, trial->benefit, run_trial(doctor, trial)) ||
            trial->child_action != CHILD_ACTION_WRITE)
            continue;
        doctor->can_watch = true;
        doctor->has_system_wide_engine |=
            trial->engine == ENGINE_BPF || trial->engine == ENGINE_SDTRIG;
        if (trial->placement == PLACEMENT_HARDWARE)
            doctor->slot_engine = trial->engine;
    }
    if (doctor->slot_engine != ENGINE_AUTO)
        count_slots(doctor);
    report_check(doctor, "whole machine",
                 arch_host()->slots.kernel_step.mask
                     ? "you may watch every CPU; the kernel's data needs LSE atomics or our module"
                     : "you may watch every CPU, and the kernel",
                 try_system_wide(doctor));
}

int command_doctor(int argc, char **argv)
{
    static const struct argp parser = {
        .doc = "Test each engine on a child process, and say what is missing."};
    static const struct session_handlers handlers = {.record = on_record, .exit = on_child_exit};
    AUTO_FREE uint64_t *words = xcalloc(SLOTS_TRIED * WORDS_APART, sizeof *words);
    struct doctor doctor = {.child_socket = -1, .words = words};
    pid_t child = -1;

    options_parse(&parser, NULL, false, argc, argv, &doctor.options);
    if (say_error(output_open(&doctor.output, doctor.options.output)))
        return EXIT_FAILURE;
    doctor.lines = doctor.options.json ? json_lines_new(&doctor.output) : NULL;

    const struct session_settings settings = {.socket = doctor.options.socket};
    if (report_check(&doctor, "daemon", "it is running and answers",
                     session_open(&settings, &handlers, &doctor, &doctor.session))) {
        report_check(&doctor, "shared daemon", "its clients share the hardware slots",
                     rpc_client_is_private(doctor.session->rpc) ? try_system_daemon() : NULL);
        if (report_check(&doctor, "attach", "you may trace your own child",
                         start_child(&doctor, &child)))
            run_checks(&doctor);
    }
    if (child > 0 && !kill(child, SIGKILL)) {
        session_free(TAKE(doctor.session));
        waitpid(child, NULL, 0);
    }
    session_free(doctor.session);
    cleanup_close(&doctor.child_socket);
    if (doctor.lines) {
        line_open_summary(doctor.lines, 0, &(struct drop_counts){0});
        line_flag(doctor.lines, "works", doctor.can_watch);
        line_close(doctor.lines);
    }
    json_lines_free(doctor.lines);
    output_close(&doctor.output);
    return say_error(output_error(&doctor.output)) || !doctor.can_watch;
}
