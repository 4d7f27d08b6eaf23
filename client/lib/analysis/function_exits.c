/* Lists a function's exits. It decodes the function from end to end and does not follow jumps from
 * the entry, since no jump leads to an exception's landing pad. */
#include "client/lib/analysis/function_exits.h"

#include "debuginfo/address_space/symbols.h"

enum { PIECES_MAX = 64 };

/* A function, or a part of one. For code with no symbol, `end` is 0, and it is read up to its first
 * jump or return. */
struct piece {
    uint64_t start, end;
};

static void add_piece(struct address_space *space, UT_array *pieces, uint64_t address)
{
    struct symbol symbol;

    ARRAY_FOREACH (const struct piece, piece, pieces)
        if (address == piece->start || (address > piece->start && address < piece->end))
            return;
    array_push(pieces, symbols_at(space, address, &symbol) && symbol.size
                           ? &(struct piece){symbol.address, symbol.address + symbol.size}
                           : &(struct piece){address, 0});
}

static bool read_piece(struct address_space *space, struct decoder *decoder, struct piece piece,
                       UT_array *pieces, const struct function_exits *exits)
{
    const struct memory code = address_space_code(space);
    struct insn insn;

    for (uint64_t pc = piece.start; pc < piece.end || !piece.end; pc += insn.length) {
        if (!decoder_read(decoder, &code, pc, &insn, NULL))
            return false;

        const bool leaves = insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN;
        if (insn.direct && (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH)) {
            add_piece(space, pieces, insn.target);
            array_push(exits->targets, &insn.target);
        } else if (leaves) {
            array_push(exits->insns, &insn);
        }
        if (leaves && !piece.end)
            break;
    }
    return true;
}

/* Pieces with no symbol can overlap, and so list an instruction twice. */
static void drop_repeats(UT_array *insns)
{
    const struct insn *all = ARRAY_DATA(struct insn, insns);

    for (size_t i = utarray_len(insns); i-- > 1;)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (all[earlier].address == all[i].address) {
                array_erase(insns, i);
                break;
            }
}

const struct function_exits *function_exits_find(struct function_exits **table,
                                                 struct address_space *space,
                                                 struct decoder *decoder, uint64_t entry)
{
    struct function_exits *exits;

    HASH_FIND(hh, *table, &entry, sizeof entry, exits);
    if (exits)
        return exits;

    AUTO(array_free) UT_array *pieces = ARRAY_NEW(struct piece);
    exits = NEW(struct function_exits);
    *exits = (struct function_exits){entry, ARRAY_NEW(struct insn), ARRAY_NEW(uint64_t),
                                     .is_whole = true};
    add_piece(space, pieces, entry);
    for (size_t i = 0; i < utarray_len(pieces) && exits->is_whole; i++)
        exits->is_whole =
            i < PIECES_MAX &&
            read_piece(space, decoder, ARRAY_DATA(struct piece, pieces)[i], pieces, exits);
    drop_repeats(exits->insns);
    HASH_ADD(hh, *table, entry, sizeof entry, exits);
    return exits;
}

void function_exits_free(struct function_exits *exits)
{
    array_free(exits->insns);
    array_free(exits->targets);
    free(exits);
}
