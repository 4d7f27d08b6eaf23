/* Scans a function's instructions once, and caches the result. */
#include "debuginfo/operand/code_checks.h"

#include "arch/decoder.h"
#include "debuginfo/dwarf/entry.h"

struct writes {
    uint64_t loaded, restored;
    /* Loaded from the stack since the last branch or call; if the function ends next, these were
     * restores. */
    uint64_t from_stack;
};

static void note_writes(struct writes *writes, const struct arch *arch, const struct insn *insn,
                        bool leaves)
{
    const int base = insn->operand_count ? insn->operands[0].base : REGISTER_NONE;
    const bool uses_stack = base >= 0 && (base == arch->sp || base == arch->fp);

    *(uses_stack ? &writes->from_stack : &writes->loaded) |= insn->writes;
    if (insn->flow != FLOW_NEXT)
        *(leaves ? &writes->restored : &writes->loaded) |= TAKE_AS(writes->from_stack, 0);
}

static struct code_checks scan_function(const struct context *context, Dwarf_Die *function,
                                        uint64_t bias)
{
    const struct arch *arch = context->arch;
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    const struct memory code = address_space_code(context->scope->space);
    struct code_checks code_checks = {0};
    struct writes writes = {0};
    Dwarf_Addr base, address, end, entry = 0;
    struct insn insn;

    function_entry(function, &entry);
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &address, &end)) > 0;) {
        for (; address < end; address += insn.length) {
            if (!decoder_read(decoder, &code, address + bias, &insn, NULL))
                return code_checks;
            code_checks.loops_to_entry |=
                insn.flow != FLOW_CALL && insn.direct && insn.target == entry + bias;
            note_writes(&writes, arch, &insn,
                        insn.flow == FLOW_RETURN ||
                            (insn.flow == FLOW_JUMP && insn.direct &&
                             dwarf_haspc(function, insn.target - bias) <= 0));
        }
    }
    for (int i = 0; i < arch->register_count; i++)
        if (arch->registers[i].preserved && i != arch->sp)
            code_checks.only_restored |= writes.restored & ~writes.loaded & REGISTER_BIT(i);
    return code_checks;
}

const struct code_checks *code_checks_of(struct context *context)
{
    struct frame *frame = context_frame(context);
    Dwarf_Die *function = &frame->scopes[frame->count - 2];
    struct name_index *name_index = name_index_of(frame->loaded.module);
    const void **memo = name_index_memo(name_index, MEMO_CODE_CHECKS, (uintptr_t)function->addr);

    if (!*memo) {
        const struct code_checks code_checks = scan_function(context, function, frame->loaded.bias);

        *memo = pool_keep(name_index->pool, xmemdup(&code_checks, sizeof code_checks));
    }
    return *memo;
}
