/* Says which of a program's system calls the inline engine has to act on before they are made. The
 * runtime and the worker both compile this. */
#pragma once

#include "arch/x86/inline/layout.h"
#include "base/bytes.h"

/* x86-64's numbers, whatever machine compiles this. */
enum x86_64_call {
    NR_MMAP = 9,
    NR_MPROTECT = 10,
    NR_MUNMAP = 11,
    NR_BRK = 12,
    NR_SCHED_YIELD = 24,
    NR_MREMAP = 25,
    NR_MADVISE = 28,
    NR_NANOSLEEP = 35,
    NR_GETPID = 39,
    NR_CLONE = 56,
    NR_FORK = 57,
    NR_SHMDT = 67,
    NR_MLOCK = 149,
    NR_MLOCKALL = 151,
    NR_PRCTL = 157,
    NR_FUTEX = 202,
    NR_IO_SETUP = 206,
    NR_PROCESS_VM_READV = 310,
    NR_SECCOMP = 317,
    NR_MLOCK2 = 325,
    NR_PKEY_MPROTECT = 329,
    NR_IO_URING_SETUP = 425,
    NR_CLONE3 = 435,
    NR_MSEAL = 462,
};

enum call_effect {
    CALL_IS_HARMLESS,
    CALL_FORKS,    /* the pages must be private first */
    CALL_DISTURBS, /* the engine must withdraw first */
};

static inline bool inline_is_guarded(const struct inline_config *config, uint64_t address,
                                     uint64_t size)
{
    for (uint64_t i = 0; i < config->guard_count; i++)
        if (ranges_overlap(address, size, config->guards[i].address, config->guards[i].size))
            return true;
    return false;
}

static inline bool inline_call_changes_range(uint64_t number)
{
    return number == NR_MPROTECT || number == NR_MUNMAP || number == NR_MREMAP ||
           number == NR_MADVISE || number == NR_MLOCK || number == NR_MLOCK2 ||
           number == NR_PKEY_MPROTECT || number == NR_MSEAL;
}

/* These rule the engine out, whatever their arguments. */
static inline bool inline_call_always_disturbs(uint64_t number)
{
    return number == NR_SECCOMP || number == NR_MLOCKALL || number == NR_IO_SETUP ||
           number == NR_IO_URING_SETUP;
}

/* Whether code that makes this call gets a hook. The C library uses clone3 only for threads and for
 * posix_spawn. */
static inline bool inline_call_is_hooked(uint64_t number)
{
    return inline_call_changes_range(number) || number == NR_MMAP || number == NR_CLONE ||
           number == NR_FORK || number == NR_PRCTL || inline_call_always_disturbs(number) ||
           number == NR_BRK || number == NR_SHMDT;
}

/* How many bytes the call may remap, from its first argument on. `registers` are the general ones
 * at the system call instruction. */
static inline uint64_t inline_call_range(const uint64_t *registers)
{
    enum { MAPS_FIXED = 0x10 };
    const uint32_t number = registers[INLINE_RAX];

    return inline_call_changes_range(number) ||
                   (number == NR_MMAP && (registers[INLINE_R10] & MAPS_FIXED))
               ? registers[INLINE_RSI]
               : 0;
}

static inline enum call_effect inline_call_effect(const struct inline_config *config,
                                                  const uint64_t *registers)
{
    enum { SHARES_MEMORY = 0x100, REMAPS_FIXED = 2 };
    enum { SET_DUMPABLE = 4, SET_SECCOMP = 22, SET_TSC = 26, SET_DISPATCH = 59 };
    const uint32_t number = registers[INLINE_RAX], option = registers[INLINE_RDI];
    const uint64_t first = registers[INLINE_RDI];

    if (number == NR_FORK || number == NR_CLONE3 ||
        (number == NR_CLONE && !(first & SHARES_MEMORY)))
        return CALL_FORKS;
    if (inline_call_always_disturbs(number) ||
        (number == NR_PRCTL && (option == SET_DUMPABLE || option == SET_SECCOMP ||
                                option == SET_TSC || option == SET_DISPATCH)))
        return CALL_DISTURBS;
    if (number == NR_MREMAP && (registers[INLINE_R10] & REMAPS_FIXED) &&
        inline_is_guarded(config, registers[INLINE_R8], registers[INLINE_RDX]))
        return CALL_DISTURBS;
    return inline_is_guarded(config, first, inline_call_range(registers)) ? CALL_DISTURBS
                                                                          : CALL_IS_HARMLESS;
}
