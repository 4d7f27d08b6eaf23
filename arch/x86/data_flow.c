/* Says where the bytes come from that an x86 instruction moves. It knows the moves, inserts and
 * shuffles with which compilers and the C library copy structs. */
#include "arch/data_flow.h"

#include "arch/x86/decode.h"

#ifndef WITHOUT_ZYDIS

#include <string.h>

#include "arch/x86/zydis.h"
#include "base/memory.h"

enum { HALF = 8, LANE = 16 };

static struct insn_effects effects(const struct arch *arch, const uint8_t *code,
                                   const struct insn *insn)
{
    const ZydisAccessedFlagsMask arithmetic = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_ZF |
                                              ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF |
                                              ZYDIS_CPUFLAG_PF;
    struct insn_effects result = {0};
    struct x86_insn x86;

    if (!x86_insn_read(arch, code, insn->length, &x86))
        return result;
    const ZydisAccessedFlags *flags = x86.info.cpu_flags;
    result.width = MIN(x86.info.operand_width / 8, arch->word_size);
    result.reads_flags = flags && (flags->tested & arithmetic);
    result.sets_flags = flags && ((flags->modified | flags->set_0) & arithmetic);
    for (size_t i = 0; i < x86.info.operand_count; i++) {
        const int vector = x86_operand_vector(&x86, i);

        if (vector >= 0 && (x86.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ))
            result.vectors_read |= 1U << vector;
        if (vector >= 0 && (x86.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            result.vectors_written |= 1U << vector;
    }
    return result;
}

/* An instruction, with the positions of its inputs. The SSE form `op a, b` and the AVX form
 * `op to, a, b` then look alike. */
struct move {
    struct x86_insn x86;
    const struct insn *insn;
    size_t a, b;
    uint64_t immediate;
};

static struct storage zeros(void)
{
    return (struct storage){STORAGE_CONSTANT, .size = HALF};
}

/* The byte at `offset` of an operand, where a copied piece ends at `end`. */
static struct storage byte_of(const struct move *move, size_t position, unsigned offset,
                              unsigned end)
{
    const ZydisDecodedOperand *operand = &move->x86.operands[position];
    const int vector = x86_operand_vector(&move->x86, position);
    struct storage storage = {STORAGE_NONE, .offset = offset, .size = end - offset};

    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && offset < HALF) {
        storage.kind = STORAGE_CONSTANT;
        storage.constant = operand->imm.value.u >> 8 * offset;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        storage.kind = STORAGE_OPERAND;
        storage.number = !move->insn->operands[0].reads;
    } else if (vector >= 0) {
        storage.kind = STORAGE_VECTOR;
        storage.number = vector;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
               x86_general(&move->x86, operand->reg.value) != REGISTER_NONE) {
        storage.kind = STORAGE_REGISTER;
        storage.number = x86_general(&move->x86, operand->reg.value);
    }
    return storage;
}

/* The same, counted from the element `index` of the operand, whose elements have `size` bytes. */
static struct storage element_of(const struct move *move, size_t position, unsigned index,
                                 unsigned size, unsigned offset)
{
    return byte_of(move, position, index * size + offset % size, (index + 1) * size);
}

static unsigned size_of(const struct move *move, size_t position)
{
    return move->x86.operands[position].size / 8;
}

static bool is_memory(const struct move *move, size_t position)
{
    return move->x86.operands[position].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static struct storage plain_move(const struct move *move, unsigned at)
{
    const bool is_constant = move->x86.operands[move->b].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const unsigned size = size_of(move, is_constant ? 0 : move->b);

    return at < size ? byte_of(move, move->b, at, size) : (struct storage){STORAGE_NONE};
}

static struct storage move_low(const struct move *move, unsigned at)
{
    const unsigned size = MIN(size_of(move, move->b), HALF);

    return at < size ? byte_of(move, move->b, at, size) : zeros();
}

static struct storage push(const struct move *move, unsigned at)
{
    return byte_of(move, 0, at, move->x86.arch->word_size);
}

static struct storage exchange_if_equal(const struct move *move, unsigned at)
{
    return byte_of(move, 1, at, size_of(move, 1));
}

static struct storage merge_low(const struct move *move, unsigned at)
{
    return element_of(move, at < HALF ? move->b : move->a, at / HALF, HALF, at);
}

static struct storage unpack_low(const struct move *move, unsigned at)
{
    if (is_memory(move, 0))
        return element_of(move, move->b, 1, HALF, at);
    return element_of(move, at % LANE < HALF ? move->a : move->b, at / LANE * 2, HALF, at);
}

static struct storage unpack_high(const struct move *move, unsigned at)
{
    return element_of(move, at % LANE < HALF ? move->a : move->b, at / LANE * 2 + 1, HALF, at);
}

static struct storage high_to_low(const struct move *move, unsigned at)
{
    return element_of(move, at < HALF ? move->b : move->a, 1, HALF, at);
}

static struct storage unpack_low_words(const struct move *move, unsigned at)
{
    return element_of(move, at / 4 % 2 ? move->b : move->a, at / LANE * 4 + at % LANE / HALF, 4,
                      at);
}

static struct storage insert(const struct move *move, unsigned at)
{
    const unsigned size = size_of(move, move->b);

    return at / size == move->immediate ? element_of(move, move->b, 0, size, at)
                                        : element_of(move, move->a, at / size, size, at);
}

static struct storage extract(const struct move *move, unsigned at)
{
    return element_of(move, move->b, move->immediate, size_of(move, 0), at);
}

static struct storage duplicate(const struct move *move, unsigned at)
{
    return element_of(move, move->b, at / LANE * 2, HALF, at);
}

static struct storage broadcast(const struct move *move, unsigned at)
{
    return element_of(move, move->b, 0, HALF, at);
}

static struct storage shuffle_words(const struct move *move, unsigned at)
{
    const unsigned word = at % LANE / 4, chosen = move->immediate >> 2 * word & 3;
    struct storage storage = element_of(move, move->b, at / LANE * 4 + chosen, 4, at);

    if (word < 3 && (move->immediate >> 2 * (word + 1) & 3) == chosen + 1)
        storage.size += 4;
    return storage;
}

static struct storage shuffle_halves(const struct move *move, unsigned at)
{
    return element_of(move, at % LANE < HALF ? move->a : move->b,
                      at / LANE * 2 + (move->immediate >> at / HALF & 1), HALF, at);
}

static struct storage exclusive_or(const struct move *move, UNUSED unsigned at)
{
    return x86_operand_vector(&move->x86, move->a) == x86_operand_vector(&move->x86, move->b)
               ? zeros()
               : (struct storage){STORAGE_NONE};
}

/* The names are Zydis's, without the "v" of an AVX form. */
static const struct {
    const char *names;
    struct storage (*source)(const struct move *move, unsigned at);
} moves[] = {
    {" mov movzx movsx movsxd cbw cwde cdqe movsb movsw movsq stosb stosw stosd stosq movaps movups"
     " movapd movupd movdqa movdqu movdqa32 movdqa64 movdqu8 movdqu16 movdqu32 movdqu64 lddqu"
     " movntdq movntps movntpd ",
     plain_move},
    {" movq movd movsd movss ", move_low},
    {" push ", push},
    {" cmpxchg ", exchange_if_equal},
    {" movlps movlpd ", merge_low},
    {" movhps movhpd movlhps punpcklqdq unpcklpd ", unpack_low},
    {" punpckhqdq unpckhpd ", unpack_high},
    {" movhlps ", high_to_low},
    {" punpckldq unpcklps ", unpack_low_words},
    {" pinsrq pinsrd inserti128 insertf128 inserti64x2 inserti32x4 inserti64x4 ", insert},
    {" pextrq pextrd extracti128 extractf128 extracti64x2 extracti32x4 extracti64x4 ", extract},
    {" movddup ", duplicate},
    {" pbroadcastq broadcastsd ", broadcast},
    {" pshufd ", shuffle_words},
    {" shufpd ", shuffle_halves},
    {" pxor pxord pxorq xorps xorpd ", exclusive_or},
};

static void find_inputs(struct move *move)
{
    const struct x86_insn *x86 = &move->x86;
    const size_t visible = x86->info.operand_count_visible;

    move->b = MAX(visible, 2) - 1;
    if (visible > 2 && x86->operands[move->b].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        move->immediate = x86->operands[move->b--].imm.value.u;
    move->a = move->b - 1;
}

static struct storage source(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                             struct storage to)
{
    struct move move = {.insn = insn};

    if (!x86_insn_read(arch, code, insn->length, &move.x86))
        return (struct storage){STORAGE_NONE};
    find_inputs(&move);

    const char *mnemonic = ZydisMnemonicGetString(move.x86.info.mnemonic);
    char word[32];
    snprintf(word, sizeof word, " %s ", mnemonic + (*mnemonic == 'v'));
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        if (strstr(moves[i].names, word))
            return moves[i].source(&move, to.offset);
    return (struct storage){STORAGE_NONE};
}

const struct data_flow x86_data_flow = {effects, source};

#else

const struct data_flow x86_data_flow;

#endif
