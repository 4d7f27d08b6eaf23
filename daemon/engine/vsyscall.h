/* x86-64's obsolete vsyscall page holds no code. A call into it faults, and the kernel then runs
 * the function and returns from it. A hardware step would run the next instruction too. */
#pragma once

#include <elf.h>

#include "daemon/engine/target.h"

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)
enum { VSYSCALL_SIZE = 4096 };

static inline bool thread_is_in_vsyscall(struct thread *thread)
{
    return thread->tracee->arch->elf_machine == EM_X86_64 &&
           thread_pc(thread) - VSYSCALL_PAGE < VSYSCALL_SIZE;
}
