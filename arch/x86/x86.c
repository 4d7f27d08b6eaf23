/* Describes x86-64: its registers, calling conventions and slots. DWARF columns are from the
 * psABI's "DWARF Register Number Mapping". */
#include "arch/x86/x86.h"

#include <elf.h>

#include "arch/syscalls.h"
#include "arch/x86/decode.h"
#include "arch/x86/stopped.h"

static const struct register_info registers[X86_REGISTER_COUNT] = {
    [X86_R15] = {"r15", 15, .preserved = true},
    [X86_R14] = {"r14", 14, .preserved = true},
    [X86_R13] = {"r13", 13, .preserved = true},
    [X86_R12] = {"r12", 12, .preserved = true},
    [X86_RBP] = {"rbp", 6, .preserved = true},
    [X86_RBX] = {"rbx", 3, .preserved = true},
    [X86_R11] = {"r11", .dwarf = 11},
    [X86_R10] = {"r10", .dwarf = 10},
    [X86_R9] = {"r9", .dwarf = 9},
    [X86_R8] = {"r8", .dwarf = 8},
    [X86_RAX] = {"rax", .dwarf = 0},
    [X86_RCX] = {"rcx", .dwarf = 2},
    [X86_RDX] = {"rdx", .dwarf = 1},
    [X86_RSI] = {"rsi", .dwarf = 4},
    [X86_RDI] = {"rdi", .dwarf = 5},
    [X86_ORIG_RAX] = {"orig_rax", -1, .internal = true},
    [X86_RIP] = {"rip", .dwarf = 16},
    [X86_CS] = {"cs", 51, .internal = true},
    [X86_EFLAGS] = {"eflags", .dwarf = 49},
    [X86_RSP] = {"rsp", 7, .preserved = true},
    [X86_SS] = {"ss", 52, .internal = true},
    [X86_FS_BASE] = {"fs_base", 58, .preserved = true},
    [X86_GS_BASE] = {"gs_base", 59, .preserved = true, .internal = true},
    [X86_DS] = {"ds", 53, .internal = true},
    [X86_ES] = {"es", 50, .internal = true},
    [X86_FS] = {"fs", 54, .internal = true},
    [X86_GS] = {"gs", 55, .internal = true},
};

static const int8_t arguments[] = {X86_RDI, X86_RSI, X86_RDX,      X86_RCX,
                                   X86_R8,  X86_R9,  REGISTER_NONE};

static const struct linkage linkage = {
    .global_pointer = REGISTER_NONE,
    .thread_offset = R_X86_64_TPOFF64,
    .thread_module = R_X86_64_DTPMOD64,
    .thread_descriptor = R_X86_64_TLSDESC,
    .canary = 0x28,
    .kernel_task = REGISTER_NONE,
    .kernel_cpu = X86_GS_BASE,
};

static const int8_t sigcontext[] = {
    X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15, X86_RDI,
    X86_RSI, X86_RBP, X86_RBX, X86_RDX, X86_RAX, X86_RCX, X86_RSP, X86_RIP, X86_EFLAGS,
};

static const struct signal_frame signal_frame = {
    .code = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}, /* mov $15,%rax; syscall */
    .code_size = 9,
    .registers = 40, /* uc_mcontext */
    .register_count = sizeof(sigcontext),
    .order = sigcontext,
};

static const struct call_convention calls = {
    .code = {0x0f, 0x05}, /* syscall */
    .code_size = 2,
    .number = X86_RAX,
    .arguments = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9},
    .entered_number = X86_ORIG_RAX,
};

static const char *syscall_name(long number)
{
    return native_syscall_name(&arch_x86_64, number);
}

static long failed_call(const struct registers *state, int *error)
{
    return syscall_failure((int64_t)state->value[X86_ORIG_RAX], (int64_t)state->value[X86_RAX],
                           error);
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .fp_banks = {{NT_PRFPREG, 160, 17, 16, 16}, {NT_PRFPREG, 32, 33, 8, 16}},
    .tls = {.is_below = true, .vector = 8},
    .linkage = &linkage,
    .registers = registers,
    .register_count = X86_REGISTER_COUNT,
    .pc = X86_RIP,
    .sp = X86_RSP,
    .fp = X86_RBP,
    .link = REGISTER_NONE,
    .thread_pointer = X86_FS_BASE,
    .result = X86_RAX,
    .arguments = arguments,
    .breakpoint = {0xcc},
    .breakpoint_size = 1,
    .breakpoint_advance = 1,
    .has_hardware_step = true,
    .slots = {.max_size = 8, .count = 4, .traps_after = true},
    .frame_chain = {.caller_fp = 0, .return_address = 8, .cfa = 16},
    .signal_frame = &signal_frame,
    .sframe = {3, X86_RBP},
    .descending = {X86_EFLAGS, X86_DIRECTION_FLAG},
    .resuming = {X86_EFLAGS, X86_RESUME_FLAG},
    .length = x86_64_length,
    .decode = x86_decode,
    .allows_uprobe = x86_allows_uprobe,
    .format = x86_format,
    .next_pc = x86_64_next_pc,
    .emulate = x86_emulate,
    .find_elements = x86_find_elements,
    .data_flow = &x86_data_flow,
    .allocator_hooks = &x86_64_allocator_hooks,
    .calls = &calls,
    .syscall_name = syscall_name,
    .failed_call = failed_call,
    .access_goes_on = x86_64_access_goes_on,
    .signal_sp_offset = X86_SIGNAL_SP_OFFSET,
};
