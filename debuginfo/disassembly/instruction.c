/* Finds the address that an instruction refers to, and appends its symbol to the instruction's
 * text. */
#include "debuginfo/disassembly/instruction.h"

#include <inttypes.h>
#include <string.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/typeinfer/typeinfer.h"
#include "debuginfo/unwind/unwind.h"

enum { STUB_INSTRUCTIONS = 3, PARTS_DISTANCE = 256, SHORTEST_NAME = 8 };

/* A register plus an offset. If `base` is REGISTER_NONE, `offset` is an absolute address. */
struct reference {
    int base;
    int64_t offset;
};

struct name {
    const char *symbol;
    char suffix[sizeof "+0x" + 16];
};

/* The address that the instruction jumps to, accesses or computes, in that order of preference. */
static bool find_reference(const struct insn *insn, struct reference *reference)
{
    const struct memory_operand *operand = &insn->operands[0];
    const struct register_sum *sum = &insn->sums[0];

    if (insn->direct || insn->target_register != REGISTER_NONE) {
        *reference = (struct reference){insn->target_register, insn->target};
        return true;
    }
    if (insn->operand_count) {
        *reference = (struct reference){operand->base, operand->displacement};
        return operand->index == REGISTER_NONE && operand->segment == REGISTER_NONE;
    }
    *reference = (struct reference){sum->base, sum->displacement};
    return insn->sum_count && sum->index == REGISTER_NONE;
}

/* RISC code builds an address in two instructions. If `earlier` sets the reference's base register
 * to a constant, this makes the reference absolute. */
static void add_upper_part(const struct insn *earlier, struct reference *reference)
{
    const struct register_sum *sum = &earlier->sums[0];

    if (earlier->sum_count && sum->destination == reference->base && sum->base == REGISTER_NONE &&
        sum->index == REGISTER_NONE)
        *reference = (struct reference){REGISTER_NONE, reference->offset + sum->displacement};
}

/* Finds the last instruction before `pc` that reads or writes the register, with no jump or return
 * between the two. */
static bool find_last_use(struct address_space *space, struct decoder *decoder, uint64_t pc,
                          int index, struct insn *last)
{
    const struct memory code = address_space_code(space);
    bool is_found = false;
    struct insn insn;
    uint64_t at;

    if (!address_space_instruction_boundary(space, pc, &at))
        return false;
    /* On these architectures instructions are 2 or 4 bytes long, so one starts either at this
     * distance or 2 bytes later. */
    if (pc - at > PARTS_DISTANCE)
        at = pc - PARTS_DISTANCE +
             (decoder_previous(decoder, &code, at, pc - PARTS_DISTANCE, &insn) ? 0 : 2);
    for (; at < pc && decoder_read(decoder, &code, at, &insn, NULL); at += insn.length) {
        if ((insn.reads | insn.writes) & REGISTER_BIT(index)) {
            *last = insn;
            is_found = true;
        }
        if (insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN)
            is_found = false;
    }
    return is_found && at == pc;
}

/* Whether a constant in the code can be an address. In position-independent code it cannot. */
static bool has_fixed_addresses(struct address_space *space, uint64_t pc)
{
    struct loaded_module loaded;

    return address_space_module_at(space, pc, &loaded) && loaded.module->image &&
           loaded.module->image->header.e_type == ET_EXEC;
}

static bool join_parts(struct address_space *space, struct decoder *decoder, uint64_t pc,
                       struct reference *reference)
{
    const struct arch *arch = address_space_arch(space);
    struct insn earlier = {0};
    uint64_t address;

    if (reference->base == arch->linkage->global_pointer &&
        typeinfer_global_pointer(space, pc, &address))
        *reference = (struct reference){REGISTER_NONE, reference->offset + address};
    else if (reference->base != arch->sp &&
             find_last_use(space, decoder, pc, reference->base, &earlier) &&
             (earlier.is_relative || has_fixed_addresses(space, pc)))
        add_upper_part(&earlier, reference);
    return reference->base == REGISTER_NONE;
}

/* Finds the address that the instruction holds, or that it completes together with an earlier
 * one. */
static bool find_address(struct address_space *space, struct decoder *decoder,
                         const struct insn *insn, uint64_t *address)
{
    const bool splits_addresses = address_space_arch(space)->splits_addresses;
    struct reference reference;

    if (!find_reference(insn, &reference))
        return false;
    /* The first instruction of a pair holds only the upper part of an address. */
    const bool is_whole = insn->direct || (insn->is_relative && !splits_addresses);
    const bool is_found =
        reference.base == REGISTER_NONE
            ? is_whole
            : splits_addresses && join_parts(space, decoder, insn->address, &reference);
    *address = reference.offset;
    return is_found;
}

/* The function that the PLT stub at `pc` calls, or NULL. A stub's first load is from its own GOT
 * entry. If it uses a base register that it has not set itself, that register holds the start of
 * the GOT. */
static const char *stub_symbol(struct address_space *space, struct decoder *decoder, uint64_t pc)
{
    const struct memory code = address_space_code(space);
    struct insn earlier = {0}, insn;
    struct loaded_module loaded;
    struct reference entry;
    uint64_t table;

    if (!address_space_module_at(space, pc, &loaded) || !loaded.module->image ||
        !image_is_stub(loaded.module->image, pc - loaded.bias))
        return NULL;
    for (int i = 0; i < STUB_INSTRUCTIONS && decoder_read(decoder, &code, pc, &insn, NULL); i++) {
        if (insn.operand_count && find_reference(&insn, &entry)) {
            add_upper_part(&earlier, &entry);
            if (entry.base != REGISTER_NONE &&
                image_dynamic(loaded.module->image, DT_PLTGOT, &table))
                entry.offset += table + loaded.bias;
            return typeinfer_table_symbol(space, entry.offset);
        }
        earlier = insn;
        pc += insn.length;
    }
    return NULL;
}

static struct name find_name(struct address_space *space, struct decoder *decoder, uint64_t address)
{
    struct name name = {0};
    struct symbol symbol;

    if (symbols_at(space, address, &symbol)) {
        name.symbol = symbol.name;
        if (address != symbol.address)
            snprintf(name.suffix, sizeof name.suffix, "+0x%" PRIx64, address - symbol.address);
        return name;
    }
    name = (struct name){stub_symbol(space, decoder, address), "@plt"};
    return name.symbol ? name : (struct name){.symbol = typeinfer_table_symbol(space, address)};
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* Instruction text is printed without escaping, so a name is cut at its first byte that is not
 * printable ASCII. */
static void append_name(char text[INSN_TEXT_MAX], const struct name *name)
{
    const size_t used = strlen(text), frame = sizeof " <...>" + strlen(name->suffix);
    size_t length = 0;

    if (used + frame + SHORTEST_NAME > INSN_TEXT_MAX)
        return;
    while (used + frame + length < INSN_TEXT_MAX && name->symbol[length] >= ' ' &&
           name->symbol[length] <= '~')
        length++;
    snprintf(text + used, INSN_TEXT_MAX - used, " <%.*s%s%s>", (int)length, name->symbol,
             name->symbol[length] ? "..." : "", name->suffix);
}

bool instruction_read(struct address_space *space, struct decoder *decoder,
                      const struct memory *code, uint64_t pc, struct insn *insn,
                      char text[INSN_TEXT_MAX])
{
    char number[sizeof "0x" + 16];
    uint64_t address;

    if (!decoder_read(decoder, code, pc, insn, text))
        return false;
    if (!find_address(space, decoder, insn, &address))
        return true;

    const struct name name = find_name(space, decoder, address);
    if (!name.symbol)
        return true;
    snprintf(number, sizeof number, "0x%" PRIx64, address);
    if (!ends_with(text, number))
        snprintf(text + strlen(text), INSN_TEXT_MAX - strlen(text), " # %s", number);
    append_name(text, &name);
    return true;
}
