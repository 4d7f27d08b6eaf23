/* Describes i386: its registers, calling conventions and slots. DWARF columns are from the psABI's
 * "DWARF Register Number Mapping". */
#include <elf.h>
#include <string.h>

#include "arch/syscalls.h"
#include "arch/x86/decode.h"
#include "arch/x86/stopped.h"
#include "arch/x86/x86.h"

static const struct register_info registers[I386_REGISTER_COUNT] = {
    [I386_EBX] = {"ebx", 3, .preserved = true},
    [I386_ECX] = {"ecx", .dwarf = 1},
    [I386_EDX] = {"edx", .dwarf = 2},
    [I386_ESI] = {"esi", 6, .preserved = true},
    [I386_EDI] = {"edi", 7, .preserved = true},
    [I386_EBP] = {"ebp", 5, .preserved = true},
    [I386_EAX] = {"eax", .dwarf = 0},
    [I386_DS] = {"ds", 43, .internal = true},
    [I386_ES] = {"es", 40, .internal = true},
    [I386_FS] = {"fs", 44, .internal = true},
    [I386_GS] = {"gs", 45, .internal = true},
    [I386_ORIG_EAX] = {"orig_eax", -1, .internal = true},
    [I386_EIP] = {"eip", .dwarf = 8},
    [I386_CS] = {"cs", 41, .internal = true},
    [I386_EFLAGS] = {"eflags", .dwarf = 9},
    [I386_ESP] = {"esp", 4, .preserved = true},
    [I386_SS] = {"ss", 42, .internal = true},
    [I386_GS_BASE] = {"gs_base", -1, .preserved = true},
};

/* A function's arguments are all on the stack. */
static const int8_t arguments[] = {REGISTER_NONE};

static const struct linkage linkage = {
    .global_pointer = REGISTER_NONE,
    .thread_offset = R_386_TLS_TPOFF,
    .thread_module = R_386_TLS_DTPMOD32,
    .thread_descriptor = R_386_TLS_DESC,
    .canary = 0x14,
    .kernel_task = REGISTER_NONE,
    .kernel_cpu = REGISTER_NONE,
};

static const struct call_convention calls = {
    .code = {0xcd, 0x80}, /* int $0x80 */
    .code_size = 2,
    .number = I386_EAX,
    .arguments = {I386_EBX, I386_ECX, I386_EDX, I386_ESI, I386_EDI, I386_EBP},
    .entered_number = I386_ORIG_EAX,
    .reads_stack = true, /* the vDSO's sysenter passes ebp there */
};

static const char *syscall_name(long number)
{
    return compat_syscall_name(&arch_x86_64, number);
}

static long failed_call(const struct registers *state, int *error)
{
    return syscall_failure((int32_t)state->value[I386_ORIG_EAX], (int32_t)state->value[I386_EAX],
                           error);
}

/* A sigcontext is recognised by holding the stack pointer twice, and the selectors of a 32-bit
 * program. */
static uint64_t sigcontext_sp(const uint8_t *bytes, size_t size)
{
    enum { SP = 28, CS = 60, SP_AGAIN = 68, SS = 72, USER32_CS = 0x23, USER_DS = 0x2b };
    const bool is_one = size >= SS + 2 && bytes_load(bytes + CS, 2, false) == USER32_CS &&
                        bytes_load(bytes + SS, 2, false) == USER_DS &&
                        !memcmp(bytes + SP, bytes + SP_AGAIN, 4);

    return is_one ? bytes_load(bytes + SP, 4, false) : 0;
}

/* ptrace lays out the user area as the tracer's architecture does, which is x86-64. */
static const struct register_source sources[] = {{I386_GS_BASE, .offset = 22 * 8, .size = 8}, {0}};

const struct arch arch_i386 = {
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .fp_banks = {{NT_PRXFPREG, 160, 21, 8, 16}},
    .tls = {.is_below = true, .vector = 4},
    .linkage = &linkage,
    .registers = registers,
    .register_count = I386_REGISTER_COUNT,
    .sources = sources,
    .pc = I386_EIP,
    .sp = I386_ESP,
    .fp = I386_EBP,
    .link = REGISTER_NONE,
    .thread_pointer = I386_GS_BASE,
    .result = I386_EAX,
    .arguments = arguments,
    .breakpoint = {0xcc},
    .breakpoint_size = 1,
    .breakpoint_advance = 1,
    .has_hardware_step = true,
    .slots = {.max_size = 8, .count = 4, .traps_after = true},
    .frame_chain = {.caller_fp = 0, .return_address = 4, .cfa = 8},
    .descending = {I386_EFLAGS, X86_DIRECTION_FLAG},
    .resuming = {I386_EFLAGS, X86_RESUME_FLAG},
    .length = i386_length,
    .decode = x86_decode,
    .allows_uprobe = x86_allows_uprobe,
    .format = x86_format,
    .next_pc = i386_next_pc,
    .emulate = x86_emulate,
    .find_elements = x86_find_elements,
    .calls = &calls,
    .syscall_name = syscall_name,
    .failed_call = failed_call,
    .access_goes_on = i386_access_goes_on,
    .sigcontext_sp = sigcontext_sp,
    .signal_sp_offset = I386_SIGNAL_SP_OFFSET,
};
