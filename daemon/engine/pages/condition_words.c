/* Conditions on large watches. */
#include "daemon/engine/pages/condition_words.h"

struct error *condition_words_assign(struct condition_words *cells, struct condition *condition)
{
    struct condition rewritten = *condition;

    for (struct condition_insn *insn = rewritten.code; insn < rewritten.code + rewritten.length;
         insn++) {
        size_t cell = 0;

        if (insn->opcode != OP_OLD && insn->opcode != OP_NEW)
            continue;
        while (cell < cells->count && cells->offsets[cell] != insn->operand)
            cell++;
        if (cell == VALUE_WORDS)
            return error_new(ERROR_INVALID, "a condition reads at most %d words of old and new",
                             VALUE_WORDS);
        cells->count += cell == cells->count;
        cells->offsets[cell] = insn->operand;
        if (insn->operand == CONDITION_ELEMENT)
            cells->element_size = insn->size;
        insn->operand = cell * sizeof(uint64_t);
    }
    *condition = rewritten;
    return NULL;
}
