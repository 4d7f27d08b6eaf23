/* Decodes x86 instructions into struct insn. Zydis knows the size and direction of every operand,
 * including hidden ones and AVX-512's. This file adds what Zydis leaves to its user, such as how
 * the stack pointer moves. */
#include "arch/x86/decode.h"

#ifndef WITHOUT_ZYDIS

#include "arch/decoder.h"
#include "arch/insn_builder.h"
#include "arch/x86/x86.h"
#include "arch/x86/zydis.h"

/* The XSAVE area with every component up to AMX. */
enum { XSAVE_MAX_SIZE = 11008 };

static bool is_64_bit(const struct arch *arch)
{
    return arch->word_size == 8;
}

static ZydisDecoder zydis_for(const struct arch *arch)
{
    ZydisDecoder zydis;

    if (is_64_bit(arch))
        ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    return zydis;
}

static size_t length(const struct arch *arch, const uint8_t *code, size_t size)
{
    ZydisDecoder zydis = zydis_for(arch);
    ZydisDecodedInstruction info;

    ZydisDecoderEnableMode(&zydis, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&zydis, NULL, code, size, &info))
               ? info.length
               : 0;
}

size_t x86_64_length(const uint8_t *code, size_t size)
{
    return length(&arch_x86_64, code, size);
}

size_t i386_length(const uint8_t *code, size_t size)
{
    return length(&arch_i386, code, size);
}

bool x86_insn_read(const struct arch *arch, const uint8_t *code, size_t size, struct x86_insn *x86)
{
    const ZydisDecoder zydis = zydis_for(arch);

    x86->arch = arch;
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis, code, size, &x86->info, x86->operands));
}

int x86_general(const struct x86_insn *x86, ZydisRegister name)
{
    static const int8_t wide[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP,
                                  X86_RSI, X86_RDI, X86_R8,  X86_R9,  X86_R10, X86_R11,
                                  X86_R12, X86_R13, X86_R14, X86_R15};
    static const int8_t narrow[] = {I386_EAX, I386_ECX, I386_EDX, I386_EBX,
                                    I386_ESP, I386_EBP, I386_ESI, I386_EDI};
    const unsigned number =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX;

    if (is_64_bit(x86->arch))
        return number < COUNT_OF(wide) ? wide[number] : REGISTER_NONE;
    return number < COUNT_OF(narrow) ? narrow[number] : REGISTER_NONE;
}

static int operand_register(const struct x86_insn *x86, size_t position)
{
    const ZydisDecodedOperand *operand = &x86->operands[position];

    if (position >= x86->info.operand_count || operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return REGISTER_NONE;
    return x86_general(x86, operand->reg.value);
}

/* All segments but fs and gs start at address 0. */
static int segment_base(const struct x86_insn *x86, ZydisRegister segment)
{
    if (segment == ZYDIS_REGISTER_GS)
        return is_64_bit(x86->arch) ? X86_GS_BASE : I386_GS_BASE;
    return segment == ZYDIS_REGISTER_FS && is_64_bit(x86->arch) ? X86_FS_BASE : REGISTER_NONE;
}

bool x86_has_plain_addressing(const struct x86_insn *x86, const ZydisDecodedOperandMem *memory)
{
    return x86->info.address_width != 16 &&
           (memory->segment != ZYDIS_REGISTER_FS || is_64_bit(x86->arch));
}

static int64_t displacement(struct insn *insn, const ZydisDecodedOperandMem *memory)
{
    const bool relative = memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP;

    insn->is_relative |= relative;
    return memory->disp.value + (relative ? insn->address + insn->length : 0);
}

static bool names_cache_line(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_CLFLUSHOPT:
    case ZYDIS_MNEMONIC_CLWB:
    case ZYDIS_MNEMONIC_MONITOR:
    case ZYDIS_MNEMONIC_MONITORX:
    case ZYDIS_MNEMONIC_UMONITOR:
        return true;
    default:
        return false;
    }
}

/* These instructions name an address without accessing it. */
static bool only_names_memory(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_MPX:
        return true;
    default:
        return names_cache_line(info) || info->mnemonic == ZYDIS_MNEMONIC_UD0 ||
               info->mnemonic == ZYDIS_MNEMONIC_UD1;
    }
}

bool x86_is_masked(const struct x86_insn *x86)
{
    switch (x86->info.mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return true;
    default:
        return x86->info.avx.mask.reg > ZYDIS_REGISTER_K0;
    }
}

/* The number of the mask register that selects the memory operand's elements one by one, or 0. A
 * mask applies to the result, and so to what is stored. It applies to what is loaded only in some
 * exception classes of Intel's manual. */
static uint8_t element_mask(const ZydisDecodedInstruction *info, bool is_stored)
{
    const ZydisExceptionClass class = info->meta.exception_class;
    const bool is_by_element =
        (is_stored || class == ZYDIS_EXCEPTION_CLASS_E1 || class == ZYDIS_EXCEPTION_CLASS_E4) &&
        info->meta.category != ZYDIS_CATEGORY_COMPRESS &&
        info->meta.category != ZYDIS_CATEGORY_EXPAND &&
        info->avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID;

    return is_by_element && info->avx.mask.reg > ZYDIS_REGISTER_K0
               ? info->avx.mask.reg - ZYDIS_REGISTER_K0
               : 0;
}

static bool is_string(const ZydisDecodedInstruction *info)
{
    return info->meta.category == ZYDIS_CATEGORY_STRINGOP ||
           info->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

/* Corrects the operand of an instruction whose real access differs from what Zydis reports. */
static void adjust_operand(const struct x86_insn *x86, struct memory_operand *operand)
{
    const ZydisDecodedInstruction *info = &x86->info;

    if (info->meta.category == ZYDIS_CATEGORY_XSAVE ||
        info->meta.category == ZYDIS_CATEGORY_XSAVEOPT) {
        operand->size = XSAVE_MAX_SIZE;
        operand->inexact = true;
    }
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_XLAT:
        operand->index = x86->arch->result;
        operand->index_form = INDEX_U8;
        break;
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        /* A bit number in a register reaches beyond the operand. */
        operand->scattered |= operand_register(x86, 1) != REGISTER_NONE;
        break;
    case ZYDIS_MNEMONIC_ENTER:
        operand->size = info->operand_width / 8 * (1 + x86->operands[1].imm.value.u % 32);
        break;
    default:
        break;
    }
}

static void add_memory(const struct x86_insn *x86, const ZydisDecodedOperand *source,
                       struct insn *insn)
{
    const ZydisDecodedOperandMem *memory = &source->mem;
    const int base = x86_general(x86, memory->base), index = x86_general(x86, memory->index);
    const bool on_stack = source->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                          (base == x86->arch->sp || base == x86->arch->fp);

    if (memory->type == ZYDIS_MEMOP_TYPE_AGEN || only_names_memory(&x86->info) ||
        insn->operand_count == INSN_MAX_OPERANDS)
        return;
    struct memory_operand *operand =
        insn_add_operand(insn, base, index, displacement(insn, memory), source->size / 8);
    operand->scale = MAX(memory->scale, 1);
    operand->reads = source->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    operand->writes = source->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    operand->inexact = x86_is_masked(x86);
    operand->element_size = source->element_size / 8;
    if (operand->element_size && memory->type != ZYDIS_MEMOP_TYPE_VSIB)
        operand->mask = element_mask(&x86->info, operand->writes);
    operand->stepped = is_string(&x86->info);
    if (!on_stack) {
        operand->segment = segment_base(x86, memory->segment);
        operand->narrow = is_64_bit(x86->arch) && x86->info.address_width == 32;
        operand->scattered = memory->type == ZYDIS_MEMOP_TYPE_VSIB || !operand->size ||
                             !x86_has_plain_addressing(x86, memory);
    }
    adjust_operand(x86, operand);
    if (on_stack && operand->writes)
        operand->displacement = -(int64_t)operand->size;
    if (operand->stepped)
        insn->writes |= register_mask(base);
    insn->reads |= register_mask(operand->segment) | register_mask(operand->index);
}

static void add_operands(const struct x86_insn *x86, struct insn *insn)
{
    for (size_t i = 0; i < x86->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];
        const uint64_t mask = register_mask(operand_register(x86, i));

        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory(x86, operand, insn);
        /* A conditional or partial write keeps some of the register's old value, so it reads it
         * too. */
        if ((operand->actions &
             (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) ||
            operand->size < 32)
            insn->reads |= mask;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            insn->writes |= mask;
    }
}

static void describe_transfer(const struct x86_insn *x86, enum insn_flow flow, struct insn *insn)
{
    const ZydisDecodedOperand *first = &x86->operands[0];
    ZyanU64 target;

    insn->flow = flow;
    if (flow == FLOW_RETURN)
        return;
    if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&x86->info, first, insn->address, &target)))
        insn_set_target(insn, flow, is_64_bit(x86->arch) ? target : (uint32_t)target);
    else
        insn->target_register = operand_register(x86, 0);
}

static void describe_flow(const struct x86_insn *x86, struct insn *insn)
{
    const ZydisDecodedInstruction *info = &x86->info;

    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        describe_transfer(x86, FLOW_JUMP, insn);
        break;
    case ZYDIS_MNEMONIC_CALL:
        describe_transfer(x86, FLOW_CALL, insn);
        break;
    case ZYDIS_MNEMONIC_INT:
        insn->flow = x86->operands[0].imm.value.u == 0x80 ? FLOW_SYSCALL : FLOW_TRAP;
        break;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        insn->flow = FLOW_SYSCALL;
        break;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        insn->flow = FLOW_TRAP;
        break;
    default:
        if (info->meta.category == ZYDIS_CATEGORY_RET) {
            describe_transfer(x86, FLOW_RETURN, insn);
        } else if (info->meta.category == ZYDIS_CATEGORY_COND_BR && info->operand_count_visible) {
            describe_transfer(x86, FLOW_BRANCH, insn);
            insn->reads |= REGISTER_BIT(x86->arch->descending.index);
            insn->condition = info->opcode | info->address_width / 8
                                                 << X86_CONDITION_COUNT_BYTES_SHIFT;
        }
    }
    if (insn->flow == FLOW_SYSCALL) {
        insn->reads |= REGISTER_BIT(x86->arch->result);
        insn->writes |= REGISTER_BIT(x86->arch->result);
    }
}

static void describe_pop(const struct x86_insn *x86, struct insn *insn)
{
    const int sp = x86->arch->sp;
    struct memory_operand *top = &insn->operands[insn->operand_count - 1];
    int64_t distance = top->size;

    if (x86->info.mnemonic == ZYDIS_MNEMONIC_POP)
        top->loaded[0] = operand_register(x86, 0);
    if (x86->info.mnemonic == ZYDIS_MNEMONIC_RET && x86->info.operand_count_visible)
        distance += x86->operands[0].imm.value.u;
    /* A pop into memory finds its address once the stack has moved. */
    if (insn->operand_count == 2 && insn->operands[0].base == sp)
        insn->operands[0].displacement += distance;
    if (top->loaded[0] != sp)
        insn_add_offset(insn, sp, sp, distance);
}

/* Describes how an instruction with a memory operand moves the stack pointer. */
static void describe_stack(const struct x86_insn *x86, struct insn *insn)
{
    const int sp = x86->arch->sp, fp = x86->arch->fp;
    struct memory_operand *top = &insn->operands[insn->operand_count - 1];
    const ZydisInstructionCategory category = x86->info.meta.category;

    if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_CALL) {
        insn_add_offset(insn, sp, sp, top->displacement);
    } else if (category == ZYDIS_CATEGORY_POP || x86->info.mnemonic == ZYDIS_MNEMONIC_RET) {
        describe_pop(x86, insn);
    } else if (x86->info.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        top->loaded[0] = fp;
        insn_add_offset(insn, sp, fp, top->size);
    } else if (x86->info.mnemonic == ZYDIS_MNEMONIC_ENTER) {
        insn_add_offset(insn, sp, sp, top->displacement - x86->operands[0].imm.value.u);
    }
}

/* Describes the register that an instruction with a memory operand loads or stores unchanged. */
static void describe_copy(const struct x86_insn *x86, struct insn *insn)
{
    struct memory_operand *operand = &insn->operands[0];
    const int first = operand_register(x86, 0), second = operand_register(x86, 1);

    switch (x86->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVNTI:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
        operand->loaded[0] = first;
        operand->stored[0] = second;
        break;
    case ZYDIS_MNEMONIC_XCHG:
        operand->loaded[0] = operand->stored[0] = second;
        break;
    case ZYDIS_MNEMONIC_PUSH:
        operand->stored[0] = first;
        break;
    default:
        break;
    }
}

/* Describes the sum that an instruction without a memory operand computes. */
static void describe_sum(const struct x86_insn *x86, struct insn *insn)
{
    const ZydisDecodedOperand *source = &x86->operands[1];
    const int destination = operand_register(x86, 0), other = operand_register(x86, 1);

    if (destination == REGISTER_NONE || x86->operands[0].size < 32 || x86->info.operand_count < 2)
        return;
    const bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const int64_t constant = is_constant ? source->imm.value.s : 0;
    struct register_sum sum = {destination, REGISTER_NONE, REGISTER_NONE,
                               .narrow = x86->operands[0].size < 8 * x86->arch->word_size};

    switch (x86->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (!is_constant && other == REGISTER_NONE)
            return;
        sum.base = other;
        sum.displacement = constant;
        break;
    case ZYDIS_MNEMONIC_MOVSXD:
        sum.index = other;
        sum.index_form = INDEX_S32;
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (x86->info.address_width == 16)
            return;
        sum.base = x86_general(x86, source->mem.base);
        sum.index = x86_general(x86, source->mem.index);
        sum.scale = source->mem.scale;
        sum.displacement = displacement(insn, &source->mem);
        sum.narrow |= x86->info.address_width < 8 * x86->arch->word_size;
        break;
    case ZYDIS_MNEMONIC_ADD:
        sum.base = destination;
        sum.index = other;
        sum.displacement = constant;
        break;
    case ZYDIS_MNEMONIC_SUB:
        if (!is_constant)
            return;
        sum.base = destination;
        sum.displacement = -constant;
        break;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        sum.base = destination;
        sum.displacement = x86->info.mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
        break;
    case ZYDIS_MNEMONIC_SHL:
        if (constant < 1 || constant > 7)
            return;
        sum.index = destination;
        sum.scale = 1 << constant;
        break;
    case ZYDIS_MNEMONIC_XOR:
        if (other != destination)
            return;
        break;
    default:
        return;
    }
    insn_add_sum(insn, sum);
}

static void describe_operation(const struct x86_insn *x86, struct insn *insn)
{
    const int destination = operand_register(x86, 0), source = operand_register(x86, 1);
    const ZydisDecodedOperand *last = &x86->operands[MAX(x86->info.operand_count_visible, 1) - 1];
    const bool has_constant = last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    struct register_operation operation = {
        OPERATION_NONE, destination, {destination, source, REGISTER_NONE}, 0};

    if (insn->sum_count || destination == REGISTER_NONE || x86->info.operand_count_visible < 2 ||
        x86->operands[0].size != 8 * x86->arch->word_size)
        return;
    if (x86->info.mnemonic == ZYDIS_MNEMONIC_ADD) {
        operation.kind = OPERATION_ADD;
    } else if (x86->info.mnemonic == ZYDIS_MNEMONIC_SUB) {
        operation.kind = OPERATION_SUBTRACT;
    } else if (x86->info.meta.category == ZYDIS_CATEGORY_CMOV) {
        operation.kind = OPERATION_CHOOSE;
    } else if (x86->info.mnemonic == ZYDIS_MNEMONIC_IMUL && has_constant &&
               source != REGISTER_NONE) {
        operation = (struct register_operation){OPERATION_MULTIPLY,
                                                destination,
                                                {source, REGISTER_NONE, REGISTER_NONE},
                                                last->imm.value.s};
    } else if (x86->info.mnemonic == ZYDIS_MNEMONIC_SHL && has_constant && last->imm.value.u < 32) {
        operation.kind = OPERATION_MULTIPLY;
        operation.constant = INT64_C(1) << last->imm.value.u;
    }
    insn->operation = operation;
}

int x86_operand_vector(const struct x86_insn *x86, size_t position)
{
    const ZydisDecodedOperand *operand = &x86->operands[position];

    if (position >= x86->info.operand_count || operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        operand->reg.value < ZYDIS_REGISTER_XMM0 || operand->reg.value > ZYDIS_REGISTER_ZMM31)
        return -1;
    return (operand->reg.value - ZYDIS_REGISTER_XMM0) % 32;
}

static void describe_lanes(const struct x86_insn *x86, struct insn *insn)
{
    const int to = x86_operand_vector(x86, 0), from = x86_operand_vector(x86, 1),
              whole = operand_register(x86, 0);
    const uint32_t overwritten = to < 0 ? 0 : 1U << to;

    insn->lanes.overwritten = overwritten;
    switch (x86->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU:
        if (to >= 0 && insn->operand_count)
            insn->lanes = (struct lane_move){overwritten, LANES_LOAD, .to = to};
        break;
    case ZYDIS_MNEMONIC_MOVHLPS:
        insn->lanes = (struct lane_move){overwritten, LANES_SHUFFLE, to, from, 1};
        break;
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_VMOVQ:
    case ZYDIS_MNEMONIC_PEXTRQ:
    case ZYDIS_MNEMONIC_VPEXTRQ:
        if (whole != REGISTER_NONE && from >= 0)
            insn->lanes = (struct lane_move){0, LANES_EXTRACT, whole, from,
                                             x86->info.operand_count_visible == 3 &&
                                                 x86->operands[2].imm.value.u % 2};
        break;
    default:
        break;
    }
}

static void describe_mask_move(const struct x86_insn *x86, struct insn *insn)
{
    const ZydisMnemonic mnemonic = x86->info.mnemonic;
    const uint8_t bits = mnemonic == ZYDIS_MNEMONIC_KMOVB   ? 8
                         : mnemonic == ZYDIS_MNEMONIC_KMOVW ? 16
                         : mnemonic == ZYDIS_MNEMONIC_KMOVD ? 32
                         : mnemonic == ZYDIS_MNEMONIC_KMOVQ ? 64
                                                            : 0;
    const ZydisDecodedOperand *first = &x86->operands[0];

    if (!x86->info.operand_count || first->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        first->reg.value < ZYDIS_REGISTER_K0 || first->reg.value > ZYDIS_REGISTER_K7 ||
        !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    insn->mask_move.mask = first->reg.value - ZYDIS_REGISTER_K0;
    if (!bits || operand_register(x86, 1) == REGISTER_NONE)
        return;
    insn->mask_move.bits = bits;
    insn->mask_move.source = operand_register(x86, 1);
}

static bool is_flags_transfer(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_PUSHF || mnemonic == ZYDIS_MNEMONIC_PUSHFD ||
           mnemonic == ZYDIS_MNEMONIC_PUSHFQ || mnemonic == ZYDIS_MNEMONIC_POPF ||
           mnemonic == ZYDIS_MNEMONIC_POPFD || mnemonic == ZYDIS_MNEMONIC_POPFQ;
}

/* Under UMIP these fault, and the kernel makes up their results. */
static bool may_be_emulated(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_SGDT || mnemonic == ZYDIS_MNEMONIC_SIDT ||
           mnemonic == ZYDIS_MNEMONIC_SLDT || mnemonic == ZYDIS_MNEMONIC_SMSW ||
           mnemonic == ZYDIS_MNEMONIC_STR;
}

bool x86_decode(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                struct insn *insn)
{
    const ZydisInstructionAttributes repeats =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    struct x86_insn x86;

    if (!x86_insn_read(decoder_arch(decoder), code, size, &x86))
        return false;
    insn_begin(insn, address, x86.info.length);
    insn->repeats = is_string(&x86.info) && (x86.info.attributes & repeats);
    insn->uses_step_flag = is_flags_transfer(x86.info.mnemonic);
    insn->may_be_emulated = may_be_emulated(x86.info.mnemonic);
    add_operands(&x86, insn);
    describe_flow(&x86, insn);
    if (insn->operand_count) {
        describe_stack(&x86, insn);
        describe_copy(&x86, insn);
    } else {
        describe_sum(&x86, insn);
    }
    describe_operation(&x86, insn);
    describe_lanes(&x86, insn);
    describe_mask_move(&x86, insn);
    insn->names_cache_line = names_cache_line(&x86.info);
    return true;
}

#endif
