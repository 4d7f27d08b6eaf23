/* Reads and writes the threads, registers and memory of a stopped process, with caching. */
#include "client/gdb/inferior.h"

#include <sys/stat.h>

#include "base/hash.h"
#include "client/lib/session.h"

struct register_set {
    int type;
    size_t size; /* 0 if it cannot be read */
    uint8_t bytes[DESCRIBED_SET_MAX];
};

struct inferior *inferior_new(struct process *process, const bool *offers_xml)
{
    struct inferior *inferior = NEW(struct inferior);

    inferior->process = process;
    inferior->offers_xml = offers_xml;
    inferior->pid = inferior->stop.tid = process->handle;
    inferior->signalled = ARRAY_NEW(struct reported_signal);
    inferior->resumed = ARRAY_NEW(struct thread_action);
    inferior->watch_stops = ARRAY_NEW(struct watch_stop);
    process->data = inferior;
    return inferior;
}

static void state_free(struct thread_state *state)
{
    array_free(state->sets);
    free(state);
}

struct thread_stop *inferior_thread_stop_of(const struct inferior *inferior, pid_t tid)
{
    struct thread_stop *thread_stop;

    HASH_FIND_INT(inferior->thread_stops, &tid, thread_stop);
    return thread_stop;
}

void inferior_forget_thread_stops(struct inferior *inferior)
{
    HASH_FREE(inferior->thread_stops, free);
}

void inferior_forget_signal(struct inferior *inferior, pid_t tid)
{
    for (size_t i = utarray_len(inferior->signalled); i-- > 0;)
        if (ARRAY_DATA(struct reported_signal, inferior->signalled)[i].tid == tid)
            array_erase(inferior->signalled, i);
}

void inferior_forget_threads(struct inferior *inferior)
{
    array_free(TAKE(inferior->threads));
}

void inferior_free(struct inferior *inferior)
{
    HASH_FREE(inferior->states, state_free);
    inferior_forget_thread_stops(inferior);
    z_points_forget(&inferior->points);
    regmap_free(inferior->regmap);
    array_free(inferior->threads);
    array_free(inferior->signalled);
    array_free(inferior->resumed);
    array_free(inferior->watch_stops);
    free(inferior);
}

static struct rpc_client *rpc_of(const struct inferior *inferior)
{
    return inferior->process->session->rpc;
}

static struct thread_state *state_of(struct inferior *inferior, pid_t tid)
{
    struct thread_state *state;

    HASH_FIND_INT(inferior->states, &tid, state);
    if (!state) {
        state = NEW(struct thread_state);
        state->tid = tid;
        state->sets = ARRAY_NEW(struct register_set);
        HASH_ADD_INT(inferior->states, tid, state);
    }
    return state;
}

/* Whether there is still one thread. The link count of /proc/PID/task is the thread count plus
 * two. */
static bool is_still_alone(const struct inferior *inferior)
{
    struct stat tasks;

    return inferior->threads && utarray_len(inferior->threads) == 1 &&
           !fstatat(inferior->process->dir, "task", &tasks, 0) && tasks.st_nlink == 3;
}

void inferior_take_stop(struct inferior *inferior, const struct stop_event *stop)
{
    inferior->is_running = false;
    inferior->stop = *stop;
    HASH_FREE(inferior->states, state_free);
    state_of(inferior, stop->tid)->registers = stop->registers;
    /* gdb asks for the thread list after every step, so a step keeps it: see inferior_threads. */
    inferior->has_stepped = stop->reason == STOPPED_AFTER_STEP;
    if (!inferior->has_stepped)
        inferior_forget_threads(inferior);
    if (stop->reason != STOPPED_AT_EXEC)
        return;
    regmap_free(TAKE(inferior->regmap));
    z_points_forget(&inferior->points);
    utarray_clear(inferior->signalled);
    inferior_forget_thread_stops(inferior);
    inferior->vfork_parent = 0;
}

const struct thread_action *inferior_action_of(const struct inferior *inferior, pid_t tid)
{
    ARRAY_FOREACH (const struct thread_action, action, inferior->resumed)
        if (action->tid == tid)
            return action;
    return NULL;
}

void inferior_take_resume(struct inferior *inferior, const UT_array *actions,
                          enum resume_scope scope)
{
    UT_array *resumed = inferior->resumed;

    inferior->is_running = true;
    inferior->is_at_filtered_hit = false;
    if (scope != RESUME_AMENDED) {
        utarray_clear(resumed);
        inferior->runs_only_named = scope == RESUME_ONLY_NAMED;
    }
    ARRAY_FOREACH (const struct thread_action, action, actions) {
        const struct thread_action *earlier = inferior_action_of(inferior, action->tid);

        if (earlier)
            array_erase(resumed, earlier - ARRAY_DATA(const struct thread_action, resumed));
        if (action->steps || scope == RESUME_ONLY_NAMED)
            array_push(resumed, action);
    }
}

const UT_array *inferior_threads(struct inferior *inferior)
{
    if (TAKE_AS(inferior->has_stepped, false) && !is_still_alone(inferior))
        inferior_forget_threads(inferior);
    if (!inferior->threads) {
        inferior->threads = ARRAY_NEW(struct thread_name);
        if (inferior->process)
            error_free(rpc_list_threads(rpc_of(inferior), inferior->pid, inferior->threads));
    }
    return inferior->threads;
}

bool inferior_has_thread(struct inferior *inferior, pid_t tid)
{
    if (inferior_thread_stop_of(inferior, tid) ||
        (tid == inferior->stop.tid && inferior->stop.registers.known && !inferior->is_running))
        return true;
    const UT_array *threads = inferior_threads(inferior);
    ARRAY_FOREACH (const struct thread_name, thread, threads)
        if (thread->tid == tid)
            return true;
    return false;
}

static struct register_set *set_of(struct inferior *inferior, pid_t tid, int type)
{
    const struct description *description = arch_description(inferior->process->arch);
    UT_array *sets = state_of(inferior, tid)->sets;
    AUTO_FREE uint8_t *bytes = NULL;
    size_t size;

    ARRAY_FOREACH (struct register_set, set, sets)
        if (set->type == type)
            return set->size ? set : NULL;
    struct register_set *set = array_push(sets, &(struct register_set){.type = type});
    AUTO(error_free)
    struct error *error =
        rpc_get_register_set(rpc_of(inferior), inferior->pid, tid, type, &bytes, &size);
    if (error || size > sizeof set->bytes)
        return NULL;
    memcpy(set->bytes, bytes, set->size = size);
    if (description->unpack)
        description->unpack(type, set->bytes);
    return set;
}

static const uint8_t *read_stopped_set(void *context, int type)
{
    struct inferior *inferior = context;
    const struct register_set *set = set_of(inferior, inferior->stop.tid, type);

    return set ? set->bytes : NULL;
}

const struct regmap *inferior_regmap(struct inferior *inferior)
{
    if (!inferior->regmap)
        inferior->regmap =
            regmap_new(inferior->process->arch, *inferior->offers_xml, read_stopped_set, inferior);
    return inferior->regmap;
}

/* Reading directly is several times faster than asking the daemon, but shows breakpoint
 * instructions. So it is done only where there can be none. */
static size_t read_memory(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct inferior *inferior = memory->context;
    const struct process *process = inferior->process;
    size_t got = 0;

    if (!process->remote_watches && !inferior->vfork_parent &&
        !z_points_alter(inferior->points, address, size))
        return process->memory.read(&process->memory, address, buffer, size);
    error_free(rpc_read_memory(rpc_of(inferior), inferior->pid, address, buffer, size, &got));
    return got;
}

struct memory inferior_memory(const struct inferior *inferior)
{
    return (struct memory){read_memory, inferior};
}

bool inferior_has_trap_at(const struct inferior *inferior, uint64_t address)
{
    const struct arch *arch = inferior->process->arch;
    const struct memory memory = inferior_memory(inferior);
    uint8_t code[sizeof arch->breakpoint];

    return memory_read(&memory, address, code, arch->breakpoint_size) &&
           !memcmp(code, arch->breakpoint, arch->breakpoint_size);
}

struct error *inferior_write(struct inferior *inferior, uint64_t address, const void *bytes,
                             size_t size)
{
    return rpc_write_memory(rpc_of(inferior), inferior->pid, address, bytes, size);
}

const struct registers *inferior_registers(struct inferior *inferior, pid_t tid)
{
    struct registers *registers = &state_of(inferior, tid)->registers;

    if (!registers->known)
        error_free(rpc_get_registers(rpc_of(inferior), inferior->pid, tid, inferior->process->arch,
                                     registers));
    return registers;
}

bool inferior_read_register(struct inferior *inferior, pid_t tid,
                            const struct remote_register *which, uint8_t *bytes)
{
    const struct register_bank *bank = which->bank;
    const size_t size = bank->bits / 8;

    memset(bytes, 0, size);
    if (bank->set == SET_GENERAL) {
        const struct registers *registers = inferior_registers(inferior, tid);

        if (!register_known(registers, which->index))
            return false;
        bytes_store(bytes, size, inferior->process->arch->big_endian,
                    registers->value[which->index]);
    } else if (bank->set != SET_ZERO) {
        const struct register_set *set = set_of(inferior, tid, bank->set);

        if (!set)
            return false;
        memcpy(bytes, set->bytes + which->offset, bank->stored_size ?: size);
    }
    return true;
}

static struct error *write_in_set(struct inferior *inferior, pid_t tid,
                                  const struct remote_register *which, const uint8_t *bytes)
{
    const struct description *description = arch_description(inferior->process->arch);
    struct register_set *set = set_of(inferior, tid, which->bank->set);

    if (!set)
        return error_new(ERROR_UNAVAILABLE, "thread %d has no %s", tid, which->name);
    memcpy(set->bytes + which->offset, bytes, which->bank->stored_size ?: which->bank->bits / 8);
    if (description->pack)
        description->pack(set->type, set->bytes);
    struct error *error = rpc_set_register_set(rpc_of(inferior), inferior->pid, tid, set->type,
                                               set->bytes, set->size);
    /* Register sets overlap, so all the cached ones may now be out of date. */
    utarray_clear(state_of(inferior, tid)->sets);
    return error;
}

static struct error *write_general(struct inferior *inferior, pid_t tid, int index, uint64_t value)
{
    const struct arch *arch = inferior->process->arch;
    struct registers changed = {0};

    register_set(&changed, index, value);
    /* The kernel may not accept every bit, so the registers must be read again. */
    state_of(inferior, tid)->registers.known = 0;
    if (index == arch->pc)
        watch_stops_forget(inferior->watch_stops, inferior->points, tid);
    return rpc_set_registers(rpc_of(inferior), inferior->pid, tid, arch, &changed);
}

struct error *inferior_set_pc(struct inferior *inferior, pid_t tid, uint64_t pc)
{
    return write_general(inferior, tid, inferior->process->arch->pc, pc);
}

struct error *inferior_write_register(struct inferior *inferior, pid_t tid,
                                      const struct remote_register *which, const uint8_t *bytes)
{
    const struct arch *arch = inferior->process->arch;
    const size_t size = which->bank->bits / 8;
    uint8_t old[REGISTER_BYTES_MAX];

    if (which->bank->set == SET_ZERO ||
        (inferior_read_register(inferior, tid, which, old) && !memcmp(old, bytes, size)))
        return NULL;
    if (which->bank->set != SET_GENERAL || which->index < 0)
        return write_in_set(inferior, tid, which, bytes);
    return write_general(inferior, tid, which->index, bytes_load(bytes, size, arch->big_endian));
}
