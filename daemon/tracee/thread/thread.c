/* The ptrace requests that read and write one thread's registers and signals. A request fails only
 * if the thread has been killed, which a later wait reports. */
#include "daemon/tracee/thread/thread.h"

#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <utlist.h>

#include "base/proc.h"
#include "daemon/tracee/thread/tracee.h"

void thread_set_state(struct thread *thread, enum thread_state state)
{
    if (thread->state == THREAD_STOPPED)
        DL_DELETE2(thread->tracee->stopped, thread, prev_stopped, next_stopped);
    if (state == THREAD_STOPPED)
        DL_APPEND2(thread->tracee->stopped, thread, prev_stopped, next_stopped);
    thread->state = state;
    thread->registers.known = 0;
}

static bool is_in_user_area(const struct thread *thread, unsigned type)
{
    return type == NT_PRFPREG && thread->tracee->arch->user_area_floats.count;
}

/* Copies the floating-point registers through the user area, a word at a time, where the kernel has
 * no register set for them. It reads into `into`, or writes from `from` if that is NULL. */
static struct error *copy_floats(const struct thread *thread, uint8_t *into, const uint8_t *from,
                                 size_t *size)
{
    const struct arch *arch = thread->tracee->arch;
    const size_t word = arch->word_size, count = MIN(*size / word, arch->user_area_floats.count);

    errno = 0;
    for (size_t i = 0, place = arch->user_area_floats.first; i < count && !errno; i++, place++)
        if (into)
            bytes_store(into + i * word, word, arch->big_endian,
                        thread_ptrace(thread, PTRACE_PEEKUSER, place, 0));
        else
            thread_ptrace(thread, PTRACE_POKEUSER, place,
                          bytes_load(from + i * word, word, arch->big_endian));
    *size = count * word;
    return errno
               ? error_errno("cannot reach the floating-point registers of thread %d", thread->tid)
               : NULL;
}

struct error *thread_read_set(const struct thread *thread, unsigned type, void *bytes, size_t *size)
{
    struct iovec set = {.iov_base = bytes, .iov_len = *size};

    if (is_in_user_area(thread, type))
        return copy_floats(thread, bytes, NULL, size);
    if (type == NT_SIGINFO)
        set.iov_len = sizeof(siginfo_t);
    if (type == NT_SIGINFO ? thread_ptrace(thread, PTRACE_GETSIGINFO, 0, (uintptr_t)bytes)
                           : thread_ptrace(thread, PTRACE_GETREGSET, type, (uintptr_t)&set))
        return error_errno("cannot read register set %#x of thread %d", type, thread->tid);
    *size = set.iov_len;
    return NULL;
}

struct error *thread_write_set(struct thread *thread, unsigned type, const void *bytes, size_t size)
{
    const struct iovec set = {.iov_base = (void *)bytes, .iov_len = size};

    thread->registers.known = 0;
    if (is_in_user_area(thread, type))
        return copy_floats(thread, NULL, bytes, &size);
    if (type == NT_SIGINFO && size != sizeof(siginfo_t))
        return error_new(ERROR_INVALID, "a signal's details have %zu bytes", sizeof(siginfo_t));
    if (type == NT_SIGINFO ? thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)bytes)
                           : thread_ptrace(thread, PTRACE_SETREGSET, type, (uintptr_t)&set))
        return error_errno("cannot write register set %#x of thread %d", type, thread->tid);
    return NULL;
}

static void read_source(struct thread *thread, const struct register_source *source)
{
    uint8_t set[48];
    size_t size = sizeof set;
    uint64_t value;

    if (source->set) {
        AUTO(error_free) struct error *error = thread_read_set(thread, source->set, set, &size);

        if (error)
            return;
        value = bytes_load(set + source->offset, source->size, thread->tracee->arch->big_endian);
    } else {
        errno = 0;
        value = thread_ptrace(thread, PTRACE_PEEKUSER, source->offset, 0);
        if (errno)
            return;
    }
    register_set(&thread->registers, source->index, value >> source->shift);
}

static void read_sources(struct thread *thread, bool vector_lengths)
{
    for (const struct register_source *source = thread->tracee->arch->sources;
         source && source->size; source++)
        if (source->is_vector_length == vector_lengths)
            read_source(thread, source);
}

const struct registers *thread_registers(struct thread *thread)
{
    uint8_t set[ARCH_MAX_REGISTERS * 8];
    size_t size = sizeof set;

    if (thread->registers.known)
        return &thread->registers;

    AUTO(error_free) struct error *error = thread_read_set(thread, NT_PRSTATUS, set, &size);
    arch_unpack_registers(thread->tracee->arch, set, error ? 0 : size, &thread->registers);
    read_sources(thread, false);
    return &thread->registers;
}

const struct registers *thread_registers_for_vectors(struct thread *thread)
{
    thread_registers(thread);
    read_sources(thread, true);
    return &thread->registers;
}

uint64_t thread_pc(struct thread *thread)
{
    return thread_registers(thread)->value[thread->tracee->arch->pc];
}

uint64_t thread_sp(struct thread *thread)
{
    return thread_registers(thread)->value[thread->tracee->arch->sp];
}

static struct error *write_user_area(struct thread *thread, struct registers registers)
{
    const struct registers held = *thread_registers(thread);

    thread->registers.known = 0;
    for (const struct register_source *source = thread->tracee->arch->sources; source->size;
         source++)
        if (registers.value[source->index] != held.value[source->index] &&
            thread_ptrace(thread, PTRACE_POKEUSER, source->offset, registers.value[source->index]))
            return error_errno("cannot write the registers of thread %d", thread->tid);
    return NULL;
}

struct error *thread_set_registers(struct thread *thread, const struct registers *registers)
{
    if (thread->tracee->arch->lacks_register_sets)
        return write_user_area(thread, *registers);

    uint8_t set[ARCH_MAX_REGISTERS * 8];
    const size_t size = arch_pack_registers(thread->tracee->arch, registers, set);

    return thread_write_set(thread, NT_PRSTATUS, set, size);
}

void thread_put_registers(struct thread *thread, const struct registers *registers)
{
    AUTO(error_free) struct error *error = thread_set_registers(thread, registers);

    if (!error)
        thread->registers = *registers;
}

void thread_set_pc(struct thread *thread, uint64_t pc)
{
    struct registers registers = *thread_registers(thread);

    register_set(&registers, thread->tracee->arch->pc, pc);
    thread_put_registers(thread, &registers);
}

uint64_t thread_signal_mask(const struct thread *thread)
{
    uint64_t mask = 0;

    thread_ptrace(thread, PTRACE_GETSIGMASK, sizeof mask, (uintptr_t)&mask);
    return mask;
}

void thread_set_signal_mask(const struct thread *thread, uint64_t mask)
{
    thread_ptrace(thread, PTRACE_SETSIGMASK, sizeof mask, (uintptr_t)&mask);
}

uint64_t thread_caught_signals(const struct thread *thread)
{
    return proc_signals(thread->tracee->dir, thread->tid, "SigCgt");
}

void thread_set_signal(struct thread *thread, int signal)
{
    if (thread->takes_signal)
        thread->signal = signal;
    else if (signal && !tgkill(thread->tracee->pid, thread->tid, signal))
        thread->injected = signal;
}

/* No process may send the code of kill or of the kernel, so that travels in `si_errno`. Under
 * SI_SIGIO the kernel leaves the sender's ids alone, also across namespaces. */
enum { CARRIED_CODE_MARK = 0x64620000 };

bool thread_send_with_details(const struct thread *thread, siginfo_t info)
{
    info.si_errno = CARRIED_CODE_MARK | (uint16_t)TAKE_AS(info.si_code, SI_SIGIO);
    return !syscall(SYS_rt_tgsigqueueinfo, thread->tracee->pid, thread->tid, info.si_signo, &info);
}

void thread_read_signal_details(struct thread *thread)
{
    siginfo_t *info = &thread->info;

    thread_ptrace(thread, PTRACE_GETSIGINFO, 0, (uintptr_t)info);
    if (info->si_code != SI_SIGIO || (info->si_errno & ~UINT16_MAX) != CARRIED_CODE_MARK)
        return;
    info->si_code = (int16_t)TAKE_AS(info->si_errno, 0);
    thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)info);
}

/* Our stops come from the kernel, and no other process can forge the kernel's si_code. */
bool signal_is_our_stop(const siginfo_t *info)
{
    return info->si_signo == SIGSTOP && (info->si_code > 0 || info->si_code == SI_SIGIO);
}

bool thread_find_queued(const struct thread *thread, enum signal_queue queue, uint64_t signals,
                        bool (*matches)(const siginfo_t *info), siginfo_t *found)
{
    siginfo_t queued[16];
    struct __ptrace_peeksiginfo_args range = {.flags = queue, .nr = COUNT_OF(queued)};

    for (long got; (got = thread_ptrace(thread, PTRACE_PEEKSIGINFO, (uintptr_t)&range,
                                        (uintptr_t)queued)) > 0;
         range.off += got)
        for (const siginfo_t *info = queued; info < queued + got; info++)
            if ((signals & SIGNAL_BIT(info->si_signo)) && (!matches || matches(info))) {
                if (found)
                    *found = *info;
                return true;
            }
    return false;
}

bool thread_has_our_stop(const struct thread *thread)
{
    return thread_find_queued(thread, QUEUE_OF_THREAD, SIGNAL_BIT(SIGSTOP), signal_is_our_stop,
                              NULL);
}

/* The si_code of a trap proves nothing. A step over a uprobe ends with SI_USER, and a trap merges
 * with the same signal if the program has that pending. */
static bool may_be_ours(const siginfo_t *info)
{
    return info->si_signo != SIGSTOP || signal_is_our_stop(info);
}

/* The kernel unblocks the signal of a trap, so one that is blocked is the program's. */
bool thread_has_our_signal(const struct thread *thread)
{
    const uint64_t signals = SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV);

    return thread_find_queued(thread, QUEUE_OF_THREAD, signals, may_be_ours, NULL) &&
           thread_find_queued(thread, QUEUE_OF_THREAD, signals & ~thread_signal_mask(thread),
                              may_be_ours, NULL);
}

void thread_request_stop(struct thread *thread)
{
    thread->event_stop_ttl = EVENT_STOP_TTL;
    thread_ptrace(thread, PTRACE_INTERRUPT, 0, 0);
}
