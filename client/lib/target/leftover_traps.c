/* Removes the traps that a killed worker has left in a process. */
#include "client/lib/target/leftover_traps.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "arch/syscalls.h"
#include "arch/x86/stopped.h"
#include "base/hash.h"
#include "base/proc.h"

enum { CODE_MAX = sizeof((struct arch *)NULL)->breakpoint };

struct leftover_trap {
    uint32_t watch;
    bool has_code, has_ptrace_slots, is_traced;
    uint64_t address;
    uint8_t code[CODE_MAX];
    UT_hash_handle hh;
};

static bool is_breakpoint(const struct arch *arch, const uint8_t *code)
{
    return !memcmp(code, arch->breakpoint, arch->breakpoint_size);
}

/* Any watch on code may become a software breakpoint, when the worker needs its slot. */
struct leftover_trap *leftover_trap_new(const struct leftover_trap *table, const struct arch *arch,
                                        const struct memory *memory,
                                        const struct watch_request *request)
{
    struct leftover_trap *trap = NEW(struct leftover_trap);

    trap->address = request->address;
    if (request->access != ACCESS_EXECUTE ||
        !memory_read(memory, trap->address, trap->code, arch->breakpoint_size))
        return trap;
    trap->has_code = !is_breakpoint(arch, trap->code);
    for (; table && !trap->has_code; table = table->hh.next)
        if (table->has_code && table->address == trap->address) {
            memcpy(trap->code, table->code, sizeof trap->code);
            trap->has_code = true;
        }
    return trap;
}

void leftover_traps_add(struct leftover_trap **table, struct leftover_trap *trap,
                        const struct watch_reply *reply)
{
    if (!reply || !(trap->has_code || reply->engine == ENGINE_PTRACE)) {
        free(trap);
        return;
    }
    trap->watch = reply->id;
    trap->is_traced = reply->engine == ENGINE_PTRACE;
    trap->has_ptrace_slots = reply->has_ptrace_slots;
    HASH_ADD(hh, *table, watch, sizeof trap->watch, trap);
}

void leftover_traps_forget(struct leftover_trap **table, uint32_t watch)
{
    struct leftover_trap *trap;

    HASH_FIND(hh, *table, &watch, sizeof watch, trap);
    if (trap)
        HASH_DEL(*table, trap);
    free(trap);
}

void leftover_traps_free(struct leftover_trap **table)
{
    HASH_FREE(*table, free);
}

/* The kernel removes a uprobe by itself. But once the main thread has exited, the worker may have
 * replaced that by a software breakpoint. */
static void restore_code(const struct leftover_trap *table, const struct arch *arch, int dir)
{
    AUTO_CLOSE int live = proc_open_live(dir);
    AUTO_CLOSE int mem = openat(live, "mem", O_RDWR | O_CLOEXEC);
    const struct memory memory = proc_memory(&mem);
    const bool has_main_thread = proc_stat(dir, 0, STAT_STATE) != 'Z';
    uint8_t code[CODE_MAX];

    for (; table; table = table->hh.next)
        if (table->has_code && (table->is_traced || !has_main_thread) &&
            memory_read(&memory, table->address, code, arch->breakpoint_size) &&
            is_breakpoint(arch, code) &&
            pwrite(mem, table->code, arch->breakpoint_size, (off_t)table->address) < 0)
            return;
}

/* Our interrupt makes calls such as epoll_wait fail, which the program would not expect. */
static void repeat_interrupted_call(const struct arch *arch, pid_t tid)
{
    uint8_t bytes[ARCH_MAX_REGISTERS * sizeof(uint64_t)];
    struct iovec set = {bytes, sizeof bytes};
    struct registers registers;
    int error;

    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &set))
        return;
    arch_unpack_registers(arch, bytes, set.iov_len, &registers);
    if (arch->failed_call(&registers, &error) < 0 || error != EINTR)
        return;
    registers.value[arch->result] = -RESTART_UNLESS_HANDLED;
    set.iov_len = arch_pack_registers(arch, &registers, bytes);
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &set);
}

/* The status of an ended process is left for its parent, which we may be. */
static void clear_in_thread(const struct arch *arch, pid_t pid, pid_t tid)
{
    siginfo_t stop;

    if (ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
        TEMP_FAILURE_RETRY(
            waitid(P_PID, tid, &stop, WSTOPPED | WEXITED | __WALL | (tid == pid ? WNOWAIT : 0))) ||
        stop.si_code != CLD_TRAPPED)
        return;

    const bool is_for_program = stop.si_status < NSIG && stop.si_status != SIGTRAP;
    ptrace(PTRACE_POKEUSER, tid, X86_USER_DEBUG_REGISTERS + 8 * X86_DEBUG_CONTROL, 0);
    repeat_interrupted_call(arch, tid);
    ptrace(PTRACE_DETACH, tid, 0, is_for_program ? stop.si_status : 0);
}

/* All threads are attached first, since a trap then only stops its thread. A new thread inherits no
 * debug registers. With PTRACE_O_TRACEEXIT, even a main thread that is exiting stops for us. */
static void clear_debug_registers(const struct arch *arch, pid_t pid, int dir)
{
    AUTO(array_free) UT_array *tids = proc_threads(dir);

    ARRAY_FOREACH (const pid_t, tid, tids)
        ptrace(PTRACE_SEIZE, *tid, 0, PTRACE_O_TRACEEXIT);
    ARRAY_FOREACH (const pid_t, tid, tids)
        clear_in_thread(arch, pid, *tid);
}

void leftover_traps_remove(const struct leftover_trap *table, const struct arch *arch, pid_t pid,
                           int dir)
{
    if (table)
        restore_code(table, arch, dir);
    while (table && !table->has_ptrace_slots)
        table = table->hh.next;
    if (table && arch_host() == &arch_x86_64)
        clear_debug_registers(arch, pid, dir);
}
