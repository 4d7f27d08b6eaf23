/* Rewrites a condition on a large watch, so that it reads only a few packed words. */
#include "daemon/engine/pages/condition_words.h"

struct error *condition_words_assign(struct condition_words *words, struct condition *condition)
{
    struct condition rewritten = *condition;

    for (struct condition_insn *insn = rewritten.code; insn < rewritten.code + rewritten.length;
         insn++) {
        size_t index = 0;

        if (insn->opcode != OP_OLD && insn->opcode != OP_NEW)
            continue;
        while (index < words->count && words->offsets[index] != insn->operand)
            index++;
        if (index == VALUE_WORDS)
            return error_new(ERROR_INVALID, "a condition reads at most %d words of old and new",
                             VALUE_WORDS);
        words->count += index == words->count;
        words->offsets[index] = insn->operand;
        if (insn->operand == CONDITION_ELEMENT)
            words->element_size = insn->size;
        insn->operand = index * sizeof(uint64_t);
    }
    *condition = rewritten;
    return NULL;
}
