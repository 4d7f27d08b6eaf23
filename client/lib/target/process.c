/* Attaches to a process, controls it, and keeps what we know of the program that it runs. */
#include "client/lib/target/process.h"

#include <elf.h>
#include <fcntl.h>

#include "base/access_fds.h"
#include "base/pidfd.h"
#include "client/lib/analysis/access_insn.h"
#include "client/lib/target/context.h"
#include "client/lib/target/leftover_traps.h"
#include "debuginfo/address_space/symbols.h"

struct process *session_find_process(const struct session *session, pid_t handle)
{
    struct process *process;

    HASH_FIND_INT(session->processes, &handle, process);
    return process;
}

struct process *session_find_pid(const struct session *session, pid_t pid)
{
    struct process *process = session->processes;

    while (process && process->pid != pid)
        process = process->hh.next;
    return process;
}

void process_drop_image(struct process *process)
{
    stack_cache_free(TAKE(process->stacks));
    insn_cache_free(TAKE(process->insn_cache));
    if (process->space)
        address_space_free(TAKE(process->space));
}

static void load_image(struct process *process)
{
    const struct session *session = process->session;
    AUTO_FREE char *name = proc_read(process->dir, "comm", NULL);

    process_drop_image(process);
    snprintf(process->name, sizeof process->name, "%.*s", name ? (int)strlen(name) - 1 : 0,
             name ? name : "");
    process->arch = arch_of_process(process->dir) ?: arch_host();
    process->space = address_space_new(session->modules, process->arch, process->dir);
    if (process->has_daemons_mem)
        address_space_use_memory(process->space, process->memory);
    process->insn_cache = insn_cache_new(process->space);
    process->stacks = stack_cache_new(process->space, &session->settings.stacks);
    process->interpreter = proc_auxv(process->dir, process->arch->word_size, AT_BASE);
    process->exec_cookie = proc_auxv(process->dir, process->arch->word_size, AT_RANDOM);
    if (!process->is_launching)
        address_space_reload(process->space);
}

/* Yama lets only a process's ancestors and its tracer open its memory, and a process that has put
 * itself in the background is no longer our descendant. */
static struct error *open_traced_memory(struct process *process)
{
    cleanup_close(&process->mem);
    process->mem = openat(process->dir, "mem", O_RDONLY | O_CLOEXEC);
    process->has_daemons_mem = process->mem < 0;
    return process->has_daemons_mem
               ? rpc_open_memory(process->session->rpc, process->handle, &process->mem)
               : NULL;
}

struct error *process_take_new_image(struct process *process)
{
    struct symbol linker;

    /* The old descriptor still refers to the memory from before the exec. */
    AUTO(error_free) struct error *error = open_traced_memory(process);
    load_image(process);
    address_space_reload(process->space);
    /* The dynamic linker may itself be the command. */
    if (!process->interpreter && symbols_find_exact(process->space, "_rtld_global_ro", &linker))
        process->interpreter = linker.address;
    process->is_starting = process->saw_exec = true;
    process->trim_tries = 0;
    return error ? access_fds_explain_refusal(process->pid, process->dir) : NULL;
}

static struct process *process_new(struct session *session, pid_t pid, pid_t handle,
                                   struct fd_list *access_fds)
{
    struct process *process = NEW(struct process);

    *process = (struct process){.session = session,
                                .pid = pid,
                                .handle = handle,
                                .pidfd = access_fds->fds[ACCESS_FDS_PIDFD],
                                .dir = access_fds->fds[ACCESS_FDS_DIR],
                                .mem = access_fds->fds[ACCESS_FDS_MEM],
                                .memory = proc_memory(&process->mem)};
    access_fds->count = 0;
    HASH_ADD_INT(session->processes, handle, process);
    return process;
}

void process_take_mapping(struct process *process, const struct mapping_event *event)
{
    address_space_map(process->space, &(struct mapping){.start = event->start,
                                                        .end = event->end,
                                                        .offset = event->offset,
                                                        .inode = event->inode,
                                                        .protection = event->protection,
                                                        .shared = event->shared,
                                                        .path = event->path});
}

struct process *system_wide_process(struct session *session)
{
    struct process *process = process_new(session, 0, 0, &(struct fd_list){.fds = {-1, -1, -1}});

    load_image(process);
    return process;
}

void process_free(struct process *process)
{
    HASH_DEL(process->session->processes, process);
    crash_free(process->crash);
    leftover_traps_free(&process->leftover_traps);
    process_drop_image(process);
    cleanup_close(&process->pidfd);
    cleanup_close(&process->dir);
    cleanup_close(&process->mem);
    free(process);
}

static struct error *attach_with_new_fds(const struct session *session, pid_t pid,
                                         struct fd_list *access_fds, pid_t *handle)
{
    fd_list_close(access_fds);
    TRY(access_fds_open(pid, access_fds));
    return rpc_attach(session->rpc, session->settings.reports_crashes, access_fds, handle);
}

struct error *process_open(struct session *session, pid_t pid, bool is_launching,
                           struct process **result)
{
    AUTO(fd_list_close) struct fd_list access_fds = {0};
    pid_t handle;

    struct error *error = attach_with_new_fds(session, pid, &access_fds, &handle);
    /* An exec, or the exit of the thread whose directory we opened, makes the descriptors stale. */
    if (error && error->code == ERROR_DENIED && access_fds.count) {
        error_free(error);
        error = attach_with_new_fds(session, pid, &access_fds, &handle);
    }
    TRY(error);
    /* If the main thread has exited, this was another thread's directory, which ends with it. */
    cleanup_close(&access_fds.fds[ACCESS_FDS_DIR]);
    TRY(proc_open(pid, &access_fds.fds[ACCESS_FDS_DIR]));
    *result = process_new(session, pid, handle, &access_fds);
    (*result)->is_launching = (*result)->was_launched = (*result)->allows_pages = is_launching;
    load_image(*result);
    return NULL;
}

struct error *process_attach(struct session *session, pid_t pid, struct process **result)
{
    struct process *process;

    if (pid == getpid())
        return error_new(ERROR_INVALID, "process %d is this one, which cannot watch itself", pid);
    TRY(process_open(session, pid, false, &process));
    process->is_starting = process->interpreter;

    struct error *error =
        session->settings.follow_forks ? process_seize(process, &(struct seize_request){0}) : NULL;
    if (error)
        error_free(process_close(process, false));
    else
        *result = process;
    return error;
}

struct error *process_adopt(struct session *session, pid_t handle, struct process **result)
{
    struct fd_list files = {.fds = {[ACCESS_FDS_PIDFD] = pidfd_open(handle, 0),
                                    [ACCESS_FDS_DIR] = -1,
                                    [ACCESS_FDS_MEM] = -1}};
    struct process *process = process_new(session, handle, handle, &files);
    struct error *error = process->pidfd < 0 ? error_errno("cannot open process %d", handle) : NULL;

    error = error ?: proc_open(handle, &process->dir) ?: open_traced_memory(process);
    if (error) {
        process_free(process);
        return error;
    }
    *result = process;
    load_image(process);
    process->is_stopped = process->is_seized = process->may_get_stopped = true;
    process->was_launched = session->processes->was_launched;
    process->allows_pages = session->processes->allows_pages;
    return NULL;
}

struct error *process_seize(struct process *process, const struct seize_request *request)
{
    struct seize_request whole = *request;

    whole.user_only |= process->session->settings.user_only;
    if (process->session->settings.follow_forks) {
        whole.forks = whole.execs = true;
        whole.hold = STOP_SCOPE_THREAD;
    }
    TRY(rpc_seize(process->session->rpc, process->handle, &whole));
    process->is_seized = true;
    process->allows_pages |= request->signals != NULL;
    return NULL;
}

struct error *process_start(struct process *process)
{
    if (process->session->settings.follow_forks && !process->is_seized)
        TRY(process_seize(process, &(struct seize_request){0}));
    if (process->is_seized)
        return process_resume(process, NULL, 0, RESUME_ALL);
    process->is_stopped = false;
    return rpc_unseize(process->session->rpc, process->handle);
}

struct error *process_interrupt(struct process *process)
{
    return rpc_interrupt(process->session->rpc, process->handle);
}

struct error *process_resume(struct process *process, const struct thread_action *actions,
                             size_t count, enum resume_scope scope)
{
    TRY(rpc_resume(process->session->rpc, process->handle, actions, count, scope));
    process->is_stopped = false;
    return NULL;
}

void process_signal(const struct process *process, int signal)
{
    pidfd_send_signal(process->pidfd, signal, NULL, 0);
}

struct error *process_add_raw_watch(struct process *process, const struct watch_request *request,
                                    struct watch_reply *reply)
{
    process->may_get_stopped |= request->stop != STOP_SCOPE_NONE;

    struct leftover_trap *trap =
        leftover_trap_new(process->leftover_traps, process->arch, &process->memory, request);
    struct error *error = rpc_add_watch(process->session->rpc, process->handle, request, reply);
    leftover_traps_add(&process->leftover_traps, trap, error ? NULL : reply);
    TRY(error);
    process->may_get_stopped |= reply->engine != ENGINE_BPF && reply->engine != ENGINE_SDTRIG;
    return NULL;
}

void process_remove_raw_watch(const struct process *process, uint32_t id)
{
    error_free(rpc_remove_watch(process->session->rpc, id));
}

struct error *process_close(struct process *process, bool leave_stopped)
{
    struct rpc_client *rpc = process->session->rpc;
    struct error *error = rpc_detach(rpc, process->handle, leave_stopped);

    if (rpc_client_is_broken(rpc) && process->may_get_stopped) {
        rpc_client_await_worker(rpc);
        leftover_traps_remove(process->leftover_traps, process->arch, process->pid, process->dir);
        /* A watch stops a thread with SIGSTOP, and that stop remains if the tracer is killed. */
        if (!leave_stopped)
            process_signal(process, SIGCONT);
    }
    process_free(process);
    return error;
}
