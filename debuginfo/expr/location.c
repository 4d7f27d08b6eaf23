/* DWARF expressions (DWARF 5, sections 2.5 and 2.6), run on a stack of terms. */
#include "debuginfo/expr/location.h"

#include <dwarf.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/expr/tls.h"
#include "debuginfo/unwind/unwind.h"

enum { STACK_DEPTH = 32, MAX_STEPS = 1024 };

struct slot {
    const struct term *term;
    const struct type *type; /* NULL for DWARF's generic type */
};

struct machine {
    struct context *context;
    const struct loaded_module *loaded;
    Dwarf_Attribute *attribute;
    struct slice label;
    bool is_frame_base;
    const struct term *object; /* its address, or NULL */
    struct slot stack[STACK_DEPTH];
    size_t depth;
    struct piece
        piece; /* the one being described; PIECE_MEMORY until an operation says otherwise */
};

static const struct piece *run_attribute(struct machine *machine, uint64_t size);

int location_register(const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return op->atom - DW_OP_reg0;
    return op->atom == DW_OP_regx && op->number < INT16_MAX ? (int)op->number : -1;
}

static unsigned bits_of(const struct machine *machine, const struct type *type)
{
    return 8 * (type ? type->size : machine->context->arch->word_size);
}

static bool push(struct machine *machine, const struct term *term, const struct type *type)
{
    if (!term || machine->depth == STACK_DEPTH || !bits_of(machine, type) ||
        bits_of(machine, type) > 64)
        return false;
    term =
        term_extend(machine->context->pool, term, bits_of(machine, type), type && type->is_signed);
    machine->stack[machine->depth++] = (struct slot){term, type};
    return true;
}

static bool push_constant(struct machine *machine, uint64_t value)
{
    return push(machine, term_constant(machine->context->pool, value), NULL);
}

/* Floating-point values may only be passed through. */
static bool pop(struct machine *machine, struct slot *slot)
{
    if (!machine->depth)
        return false;
    *slot = machine->stack[--machine->depth];
    return !slot->type || type_is_integer(slot->type);
}

static bool pick(struct machine *machine, uint64_t below)
{
    return below < machine->depth && push(machine, machine->stack[machine->depth - 1 - below].term,
                                          machine->stack[machine->depth - 1 - below].type);
}

/* Moves the top entry under the `count - 1` below it. */
static bool rotate(struct machine *machine, size_t count)
{
    if (machine->depth < count)
        return false;
    struct slot *first = &machine->stack[machine->depth - count];
    const struct slot top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof top);
    *first = top;
    return true;
}

static const struct term *register_value(const struct machine *machine, uint64_t column,
                                         const struct type *type)
{
    const struct piece piece = {PIECE_REGISTER, bits_of(machine, type) / 8, .column = column};
    const struct operand operand = {.pieces = &piece, .label = machine->label};

    return piece.size && piece.size <= 8 ? operand_word(machine->context, &operand, 0, piece.size)
                                         : NULL;
}

static bool push_sum(struct machine *machine, const struct term *base, uint64_t offset)
{
    return base && push(machine, term_apply(machine->context->pool, OP_ADD, base, offset), NULL);
}

static const struct term *value_of(const struct machine *machine, const struct piece *piece)
{
    return piece->kind == PIECE_REGISTER ? register_value(machine, piece->column, NULL)
                                         : piece->term;
}

static bool find_cfa_rule(const struct context *context, int *base, int64_t *offset)
{
    const bool is_outer = context->scope->is_return_address;

    return unwind_cfa_rule(context->scope->space, context->pc + is_outer, is_outer, base, offset);
}

/* clang counts from the stack or frame pointer as the prologue leaves it, and says that this holds
 * to the function's end. It does not once the epilogue has begun. gcc counts from the CFA. */
static bool is_frame_gone(struct context *context)
{
    struct frame *frame = context_frame(context);
    struct space *space = context->scope->space;
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    int64_t offset, body_offset;
    int base, body_base;
    uint64_t body;
    size_t count;

    if (frame->count < 2 || context->scope->is_return_address)
        return false;
    Dwarf_Die *function = &frame->scopes[frame->count - 2];
    return !dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &ops, &count) &&
           count == 1 && location_register(ops) >= 0 &&
           entry_body(frame->loaded.module, function, &body) && frame->pc > body &&
           find_cfa_rule(context, &base, &offset) &&
           unwind_cfa_rule(space, body + frame->loaded.bias, false, &body_base, &body_offset) &&
           base == context->arch->sp && (body_base != base || offset < body_offset);
}

/* The frame pointer is a register like any other in a function that keeps none. */
static bool holds_frame(const struct context *context, int index)
{
    int64_t offset;
    int base;

    return index == context->arch->fp && (!find_cfa_rule(context, &base, &offset) || base == index);
}

/* gcc refers to a variable for an array's bound that it has followed through the function. One that
 * it writes in place names the register that was first meant for it, which may never be loaded. */
static bool is_untracked(const struct machine *machine)
{
    struct frame *frame = context_frame(machine->context);
    const unsigned name = dwarf_whatattr(machine->attribute);

    if (machine->is_frame_base || frame->count < 2)
        return false;
    Dwarf_Die *function = &frame->scopes[frame->count - 2];
    return name == DW_AT_lower_bound || name == DW_AT_upper_bound
               ? function_is_optimised_by_gcc(function)
               : function_is_untracked(machine->context->arch, function);
}

static bool push_based(struct machine *machine, uint64_t column, uint64_t offset)
{
    const struct arch *arch = machine->context->arch;
    const int index = arch_register_by_dwarf(arch, column);

    if (index == arch->sp ? is_frame_gone(machine->context)
                          : !holds_frame(machine->context, index) && is_untracked(machine))
        return false;
    return push_sum(machine, register_value(machine, column, NULL), offset);
}

static const struct term *frame_base(const struct machine *outer)
{
    struct frame *frame = context_frame(outer->context);
    Dwarf_Attribute attribute;
    struct machine machine = {outer->context, outer->loaded, &attribute, outer->label,
                              .is_frame_base = true};

    if (outer->is_frame_base || frame->count < 2 || is_frame_gone(outer->context) ||
        !dwarf_attr(&frame->scopes[frame->count - 2], DW_AT_frame_base, &attribute))
        return NULL;
    return value_of(&machine, run_attribute(&machine, bits_of(&machine, NULL) / 8));
}

static const struct term *frame_address(const struct machine *machine)
{
    const struct context *context = machine->context;
    int64_t offset;
    int base;

    if (!find_cfa_rule(context, &base, &offset))
        return NULL;
    return term_apply(context->pool, OP_ADD,
                      term_leaf(context->pool, OP_REGISTER, base, machine->label), offset);
}

static const struct type *operation_type(const struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Die die;

    return dwarf_getlocation_die(machine->attribute, op, &die)
               ? &type_unknown
               : type_load(catalog_of(machine->loaded->module), &die);
}

static bool push_entry_value(struct machine *machine, const Dwarf_Op *op)
{
    const struct frame *frame = context_frame(machine->context);
    Dwarf_Attribute block;
    Dwarf_Addr entry;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_getlocation_attr(machine->attribute, op, &block) ||
        dwarf_getlocation(&block, &ops, &count) || count != 1 || location_register(ops) < 0 ||
        frame->count < 2)
        return false;
    Dwarf_Die function = frame->scopes[frame->count - 2];
    if (!dwarf_entrypc(&function, &entry) && entry == frame->pc)
        return push(machine, register_value(machine, location_register(ops), NULL), NULL);
    return push(
        machine,
        term_leaf(machine->context->pool, TERM_ENTRY_VALUE, location_register(ops), machine->label),
        NULL);
}

static bool dereference(struct machine *machine, uint64_t size, const struct type *type)
{
    struct slot address;

    return size && size <= 8 && pop(machine, &address) &&
           push(machine, term_load(machine->context->pool, address.term, size, machine->label),
                type);
}

static bool convert(struct machine *machine, const Dwarf_Op *op)
{
    const struct type *type = op->number ? operation_type(machine, op) : NULL;
    struct slot value;

    return (!type || type_is_integer(type)) && pop(machine, &value) &&
           push(machine, value.term, type);
}

static bool apply_unary(struct machine *machine, const Dwarf_Op *op)
{
    UT_array *pool = machine->context->pool;
    struct slot a;

    if (!pop(machine, &a))
        return false;
    const struct term *negated = term_apply(pool, OP_MULTIPLY, a.term, -1);
    const struct term *sign =
        term_apply(pool, OP_SHIFT_RIGHT, a.term, bits_of(machine, a.type) - 1);
    if (op->atom == DW_OP_abs)
        return push(machine, term_choice(pool, sign, negated, a.term), a.type);
    if (op->atom == DW_OP_plus_uconst)
        return push(machine, term_apply(pool, OP_ADD, a.term, op->number), a.type);
    return push(machine, op->atom == DW_OP_neg ? negated : term_apply(pool, OP_XOR, a.term, -1),
                a.type);
}

static bool apply_binary(struct machine *machine, uint8_t atom)
{
    static const struct {
        uint8_t opcode, signed_opcode;
        bool swaps, negates;
    } rules[UINT8_MAX + 1] = {
        [DW_OP_and] = {OP_AND},
        [DW_OP_or] = {OP_OR},
        [DW_OP_xor] = {OP_XOR},
        [DW_OP_plus] = {OP_ADD},
        [DW_OP_minus] = {OP_SUBTRACT},
        [DW_OP_mul] = {OP_MULTIPLY},
        [DW_OP_div] = {OP_DIVIDE, OP_DIVIDE_SIGNED},
        [DW_OP_mod] = {OP_REMAINDER, OP_REMAINDER_SIGNED},
        [DW_OP_shl] = {OP_SHIFT_LEFT},
        [DW_OP_shr] = {OP_SHIFT_RIGHT},
        [DW_OP_shra] = {OP_SHIFT_RIGHT_SIGNED, OP_SHIFT_RIGHT_SIGNED},
        [DW_OP_eq] = {OP_EQUAL},
        [DW_OP_ne] = {OP_EQUAL, .negates = true},
        [DW_OP_lt] = {OP_LESS, OP_LESS_SIGNED},
        [DW_OP_gt] = {OP_LESS, OP_LESS_SIGNED, .swaps = true},
        [DW_OP_ge] = {OP_LESS, OP_LESS_SIGNED, .negates = true},
        [DW_OP_le] = {OP_LESS, OP_LESS_SIGNED, .swaps = true, .negates = true},
    };
    UT_array *pool = machine->context->pool;
    struct slot a, b;

    if (!rules[atom].opcode || !pop(machine, &b) || !pop(machine, &a))
        return false;
    /* The generic type is signed, except in a remainder. */
    const bool is_signed = rules[atom].signed_opcode &&
                           (atom == DW_OP_shra || (a.type ? a.type->is_signed : atom != DW_OP_mod));
    const struct term *x = term_extend(pool, a.term, bits_of(machine, a.type), is_signed);
    const struct term *y = term_extend(pool, b.term, bits_of(machine, b.type), is_signed);
    const unsigned opcode = is_signed ? rules[atom].signed_opcode : rules[atom].opcode;
    const struct term *result =
        rules[atom].swaps ? term_binary(pool, opcode, y, x) : term_binary(pool, opcode, x, y);
    return push(machine, rules[atom].negates ? term_unary(pool, OP_NOT, result) : result,
                opcode >= OP_EQUAL ? NULL : a.type);
}

static bool take_block(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Block block;

    if (dwarf_getlocation_implicit_value(machine->attribute, op, &block))
        return false;
    machine->piece = (struct piece){PIECE_BYTES, block.length, .bytes = block.data};
    return true;
}

/* False for what is malformed, or cannot be told. */
static bool execute(struct machine *machine, const Dwarf_Op *op)
{
    const uint8_t atom = op->atom;
    uint64_t address;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push_constant(machine, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push_constant(machine, op->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_based(machine, atom - DW_OP_breg0, op->number);
    if (location_register(op) >= 0) {
        machine->piece = (struct piece){PIECE_REGISTER, .column = location_register(op)};
        return !is_untracked(machine);
    }
    switch (atom) {
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        /* The linker leaves 0 in what it has discarded. */
        return die_operation_address(machine->attribute, op, &address) && address &&
               push_constant(machine, address + machine->loaded->bias);
    case DW_OP_bregx:
        return push_based(machine, op->number, op->number2);
    case DW_OP_fbreg:
        return push_sum(machine, frame_base(machine), op->number);
    case DW_OP_push_object_address:
        return push(machine, machine->object, NULL);
    case DW_OP_call_frame_cfa:
        return push_sum(machine, frame_address(machine), 0);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        return push(machine, register_value(machine, op->number, operation_type(machine, op)),
                    operation_type(machine, op));
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return push_entry_value(machine, op);
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return pick(machine, atom == DW_OP_pick ? op->number : atom == DW_OP_over);
    case DW_OP_drop:
        return pop(machine, &(struct slot){0});
    case DW_OP_swap:
    case DW_OP_rot:
        return rotate(machine, atom == DW_OP_swap ? 2 : 3);
    case DW_OP_deref:
    case DW_OP_deref_size:
        return dereference(machine, atom == DW_OP_deref ? bits_of(machine, NULL) / 8 : op->number,
                           NULL);
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        return dereference(machine, op->number, operation_type(machine, op));
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return convert(machine, op);
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
    case DW_OP_plus_uconst:
        return apply_unary(machine, op);
    case DW_OP_stack_value:
        machine->piece.kind = PIECE_WORD;
        return true;
    case DW_OP_implicit_value:
        return take_block(machine, op);
    case DW_OP_nop:
        return true;
    default:
        return apply_binary(machine, atom);
    }
}

/* Follows DW_OP_skip or DW_OP_bra, whose test has to be known now. Returns the next operation. */
static const Dwarf_Op *branch(struct machine *machine, const Dwarf_Op *op, const Dwarf_Op *first,
                              const Dwarf_Op *end)
{
    enum { BRANCH_LENGTH = 3 };
    const Dwarf_Word target = op->offset + BRANCH_LENGTH + (int16_t)op->number;
    struct slot test;
    uint64_t is_taken = true;

    if (op->atom == DW_OP_bra) {
        if (!pop(machine, &test) ||
            (machine->context->purpose != FOR_NOW && !term_is_constant(test.term)))
            return NULL;
        AUTO(error_free)
        struct error *error = term_evaluate(machine->context->scope, test.term, NULL, &is_taken);
        if (error)
            return NULL;
    }
    if (!is_taken)
        return op + 1;
    while (first < end && first->offset < target)
        first++;
    return first;
}

static struct piece *run_piece(struct machine *machine, const Dwarf_Op *first, const Dwarf_Op *end,
                               uint64_t size)
{
    struct piece *piece =
        POOL_NEW(machine->context->pool, struct piece, PIECE_ABSENT, .size = size);
    const Dwarf_Op *op = first;

    machine->piece = (struct piece){.kind = PIECE_MEMORY};
    for (int steps = 0; op && op < end && steps < MAX_STEPS; steps++)
        if (op->atom == DW_OP_skip || op->atom == DW_OP_bra)
            op = branch(machine, op, first, end);
        else
            op = execute(machine, op) ? op + 1 : NULL;
    const size_t depth = TAKE_AS(machine->depth, 0);
    const bool needs_top = machine->piece.kind == PIECE_MEMORY || machine->piece.kind == PIECE_WORD;
    if (op != end || (needs_top && !depth) ||
        (machine->piece.kind == PIECE_BYTES && machine->piece.size < size))
        return piece;
    *piece = machine->piece;
    piece->size = size;
    piece->term = needs_top ? machine->stack[depth - 1].term : NULL;
    return piece;
}

static const struct piece *run_attribute(struct machine *machine, uint64_t size)
{
    static const struct piece absent = {.kind = PIECE_ABSENT};
    const struct piece *pieces = &absent, **link = &pieces;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_getlocation(machine->attribute, &ops, &count)) {
        module_load_locations(machine->loaded->module);
        if (dwarf_getlocation_addr(machine->attribute, machine->context->pc - machine->loaded->bias,
                                   &ops, &count, 1) != 1)
            return pieces;
    }
    const Dwarf_Op *first = ops;
    for (size_t i = 0; i < count; i++) {
        const bool is_bits = ops[i].atom == DW_OP_bit_piece;

        if (ops[i].atom != DW_OP_piece && !is_bits)
            continue;
        if (is_bits && (ops[i].number % 8 || ops[i].number2))
            return pieces;
        struct piece *piece = run_piece(machine, first, &ops[i], ops[i].number / (is_bits ? 8 : 1));
        *link = piece;
        link = &piece->next;
        first = &ops[i + 1];
    }
    return count && first == ops ? run_piece(machine, ops, ops + count, size) : pieces;
}

const struct term *location_value(struct context *context, const struct loaded_module *loaded,
                                  Dwarf_Attribute *attribute, const struct term *object)
{
    struct machine machine = {context, loaded, attribute, .label = slice_of("a value"),
                              .object = object};

    push(&machine, object, NULL);
    return value_of(&machine, run_attribute(&machine, context->arch->word_size))
               ?: term_failure(context->pool, "the value is optimised out here");
}

static const struct piece *constant_piece(const struct context *context, Dwarf_Attribute *attribute,
                                          const struct type *type)
{
    struct piece *piece = POOL_NEW(context->pool, struct piece, .kind = PIECE_ABSENT);
    const char *text = dwarf_formstring(attribute);
    Dwarf_Block block;
    Dwarf_Word number;

    if (text)
        *piece = (struct piece){PIECE_BYTES, strlen(text) + 1, .bytes = (const uint8_t *)text};
    else if (!dwarf_formblock(attribute, &block))
        *piece = (struct piece){PIECE_BYTES, block.length, .bytes = block.data};
    else if (!dwarf_formudata(attribute, &number))
        *piece =
            (struct piece){PIECE_WORD, type->size, .term = term_constant(context->pool, number)};
    return piece;
}

struct operand location_of(struct context *context, const struct loaded_module *loaded,
                           Dwarf_Die *variable)
{
    const struct type *type = type_of(catalog_of(loaded->module), variable);
    Dwarf_Attribute attribute;
    struct machine machine = {context, loaded, &attribute,
                              .label = slice_of(dwarf_diename(variable) ?: "a value")};
    struct operand operand;
    uint64_t offset;
    bool is_thread_local;

    if (catalog_static_address(catalog_of(loaded->module), variable, &offset, &is_thread_local) &&
        is_thread_local)
        operand = tls_operand(context, loaded, offset, type, machine.label);
    else if (dwarf_attr(variable, DW_AT_location, &attribute))
        operand = operand_in(type, run_attribute(&machine, type->size));
    else
        operand = operand_in(
            type,
            constant_piece(context, dwarf_attr_integrate(variable, DW_AT_const_value, &attribute),
                           type));
    operand.label = machine.label;
    return operand;
}
