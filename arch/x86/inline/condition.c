/* Compiles a condition's bytecode to x86-64. The top of its stack is in rax and the rest on the
 * machine's stack, and rbx points at the frame. The runtime does the rare operations, with the code
 * that the other engines use. */
#include "arch/x86/inline/condition.h"

#include "arch/x86/inline/layout.h"
#include "arch/x86/x86.h"

const uint8_t inline_register_indexes[INLINE_REGISTERS] = {
    X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI,    X86_R8,     X86_R9,
    X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15, X86_RIP, X86_EFLAGS, X86_FS_BASE};

/* The code of the binary operators, with a in rax and b in rcx. */
static const struct {
    uint8_t size, bytes[9];
} operators[OP_COUNT] = {
    [OP_ADD] = {3, {0x48, 0x01, 0xc8}},
    [OP_SUBTRACT] = {3, {0x48, 0x29, 0xc8}},
    [OP_MULTIPLY] = {4, {0x48, 0x0f, 0xaf, 0xc1}},
    [OP_SHIFT_LEFT] = {3, {0x48, 0xd3, 0xe0}},
    [OP_SHIFT_RIGHT] = {3, {0x48, 0xd3, 0xe8}},
    [OP_SHIFT_RIGHT_SIGNED] = {3, {0x48, 0xd3, 0xf8}},
    [OP_AND] = {3, {0x48, 0x21, 0xc8}},
    [OP_OR] = {3, {0x48, 0x09, 0xc8}},
    [OP_XOR] = {3, {0x48, 0x31, 0xc8}},
    /* cmp %rcx,%rax; setCC %al; movzbl %al,%eax */
    [OP_EQUAL] = {9, {0x48, 0x39, 0xc8, 0x0f, 0x94, 0xc0, 0x0f, 0xb6, 0xc0}},
    [OP_LESS] = {9, {0x48, 0x39, 0xc8, 0x0f, 0x92, 0xc0, 0x0f, 0xb6, 0xc0}},
    [OP_LESS_SIGNED] = {9, {0x48, 0x39, 0xc8, 0x0f, 0x9c, 0xc0, 0x0f, 0xb6, 0xc0}},
};

/* -1 for the pc: a store that traps in a trampoline would show another one. */
static int find_register(uint64_t index)
{
    for (int number = 0; number < INLINE_REGISTERS; number++)
        if (inline_register_indexes[number] == index && number != INLINE_PC)
            return number;
    return -1;
}

bool inline_condition_is_supported(const struct condition *condition)
{
    for (uint64_t i = 0; i < condition->length; i++)
        if (condition->code[i].opcode == OP_REGISTER &&
            find_register(condition->code[i].operand) < 0)
            return false;
    return true;
}

/* Calls operate(), with a from rax and b in rcx. */
static void call_runtime(struct assembler *code, const struct condition_setting *setting,
                         uint32_t opcode)
{
    ASSEMBLE(code, 0x48, 0x89, 0xdf, 0x48, 0x89, 0xc2); /* mov %rbx,%rdi; mov %rax,%rdx */
    assemble_constant(code, INLINE_RSI, opcode);
    assemble_call(code, setting->region + ENTRY_OPERATE);
}

static void extend(struct assembler *code, uint64_t bits, bool is_signed)
{
    if (bits < 64) /* shl, then sar or shr */
        ASSEMBLE(code, 0x48, 0xc1, 0xe0, 64 - bits, 0x48, 0xc1, is_signed ? 0xf8 : 0xe8, 64 - bits);
}

static void load_value(struct assembler *code, const struct condition_insn *insn,
                       const struct condition_setting *setting)
{
    const uint64_t copy = insn->opcode == OP_OLD ? offsetof(struct inline_region, own.before)
                                                 : offsetof(struct inline_region, own.after);

    /* A load that is wider than the store before it has to wait for that. */
    if (insn->size > 4)
        ASSEMBLE(code, 0x48);
    ASSEMBLE(code, insn->size == 1 ? 0xa0 : 0xa1); /* movabs from memory */
    assemble_number(code, setting->region + copy + setting->watched % INLINE_PAGE + insn->operand,
                    sizeof(uint64_t));
    extend(code, 8 * insn->size, false);
}

static void compile_push(struct assembler *code, const struct condition_insn *insn,
                         const struct condition_setting *setting)
{
    assemble_push(code, INLINE_RAX);
    if (insn->opcode == OP_CONSTANT) {
        assemble_constant(code, INLINE_RAX, insn->operand);
    } else if (insn->opcode == OP_OLD || insn->opcode == OP_NEW) {
        load_value(code, insn, setting);
    } else if (insn->opcode == OP_PICK) {
        assemble_memory(code, MOVE_FROM_MEMORY, INLINE_RAX, INLINE_RSP, 8 * insn->operand);
    } else {
        assemble_constant(code, INLINE_RCX, find_register(insn->operand));
        call_runtime(code, setting, insn->opcode);
    }
}

static bool is_jumped_to(const struct condition *condition, uint64_t at)
{
    for (uint64_t i = 0; i < at; i++)
        if (condition->code[i].opcode >= OP_JUMP && condition->code[i].operand == at)
            return true;
    return false;
}

/* Whether the top of the stack is always the same before instruction `at`: a constant, with others
 * added to it. */
static bool find_constant(const struct condition *condition, uint64_t at, uint64_t *value)
{
    const struct condition_insn *code = condition->code;

    for (*value = 0; at && !is_jumped_to(condition, at); at -= 2) {
        if (code[at - 1].opcode == OP_CONSTANT) {
            *value += code[at - 1].operand;
            return true;
        }
        if (at < 3 || code[at - 1].opcode != OP_ADD || code[at - 2].opcode != OP_CONSTANT ||
            is_jumped_to(condition, at - 1))
            break;
        *value += code[at - 2].operand;
    }
    return false;
}

/* Returns whether it is a load that may fail. */
static bool compile_unary(struct assembler *code, const struct condition *condition, uint64_t at,
                          const struct condition_setting *setting)
{
    const struct condition_insn *insn = &condition->code[at];
    uint64_t address;

    if (insn->opcode == OP_NOT) {
        ASSEMBLE(code, 0x48, 0x85, 0xc0, 0x0f, 0x94, 0xc0, 0x0f, 0xb6, 0xc0); /* test; sete */
    } else if (insn->opcode == OP_SIGN_EXTEND || insn->opcode == OP_ZERO_EXTEND) {
        extend(code, insn->operand, insn->opcode == OP_SIGN_EXTEND);
    } else {
        const bool is_safe = insn->opcode == OP_LOAD && find_constant(condition, at, &address) &&
                             setting->stays_readable(setting->context, address, insn->size);

        assemble_constant(code, INLINE_RCX, insn->size | (is_safe ? LOAD_IS_SAFE : 0));
        call_runtime(code, setting, insn->opcode);
        return insn->opcode == OP_LOAD && !is_safe;
    }
    return false;
}

static void compile_binary(struct assembler *code, uint32_t opcode,
                           const struct condition_setting *setting)
{
    ASSEMBLE(code, 0x48, 0x89, 0xc1); /* mov %rax,%rcx */
    assemble_pop(code, INLINE_RAX);
    if (opcode == OP_SWAP)
        assemble_push(code, INLINE_RCX);
    else if (opcode == OP_JUMP_IF_ZERO)
        ASSEMBLE(code, 0x48, 0x85, 0xc9); /* test %rcx,%rcx */
    else if (operators[opcode].size)
        assemble_bytes(code, operators[opcode].bytes, operators[opcode].size);
    else if (opcode != OP_DROP)
        call_runtime(code, setting, opcode);
}

bool inline_condition_compile(struct assembler *code, const struct condition *condition,
                              const struct condition_setting *setting)
{
    AUTO_FREE struct distance *jumps = xcalloc(condition->length, sizeof *jumps);
    bool has_unsafe_load = false;

    /* push %rbx; push %rbp; mov %rsp,%rbp; mov %rdi,%rbx */
    ASSEMBLE(code, 0x53, 0x55, 0x48, 0x89, 0xe5, 0x48, 0x89, 0xfb);
    for (uint64_t at = 0; at < condition->length; at++) {
        const struct condition_insn *insn = &condition->code[at];

        if (insn->opcode <= OP_PICK)
            compile_push(code, insn, setting);
        else if (insn->opcode < OP_ADD)
            has_unsafe_load |= compile_unary(code, condition, at, setting);
        else if (insn->opcode != OP_JUMP)
            compile_binary(code, insn->opcode, setting);
        if (insn->opcode == OP_JUMP)
            jumps[at] = ASSEMBLE_JUMP(code, 4, JUMP_NEAR);
        else if (insn->opcode == OP_JUMP_IF_ZERO)
            jumps[at] = ASSEMBLE_JUMP(code, 4, 0x0f, 0x84);
        for (uint64_t i = 0; i <= at; i++)
            if (jumps[i].size && condition->code[i].operand == at + 1)
                assembler_resolve(code, jumps[i], assembler_here(code));
    }
    /* test %rax,%rax; setne %al; leave; pop %rbx; ret */
    ASSEMBLE(code, 0x48, 0x85, 0xc0, 0x0f, 0x95, 0xc0, 0xc9, 0x5b, 0xc3);
    return has_unsafe_load;
}
