/* Translates DWARF expressions and location descriptions (DWARF 5, 2.5 and 2.6) to IR. */
#include "debuginfo/operand/dwarf_location.h"

#include <dwarf.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/operand/code_checks.h"
#include "debuginfo/operand/dwarf_stack.h"
#include "debuginfo/operand/tls.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_STEPS = 1024, MAX_POINTERS = 3 };

struct machine {
    struct context *context;
    const struct loaded_module *loaded;
    Dwarf_Attribute *attribute;
    struct slice label;
    bool is_frame_base;
    unsigned pointers;            /* how many implicit pointers were followed to get here */
    const struct ir_node *object; /* the value of DW_OP_push_object_address, or NULL */
    struct dwarf_stack stack;
    /* The piece being described; PIECE_MEMORY until an operation says otherwise. */
    struct piece piece;
};

static const struct piece *run_attribute(struct machine *machine, uint64_t size);

int dwarf_location_register(const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
        return op->atom - DW_OP_reg0;
    return op->atom == DW_OP_regx && op->number < INT16_MAX ? (int)op->number : -1;
}

static bool push_constant(struct machine *machine, uint64_t value)
{
    return dwarf_stack_push(&machine->stack, ir_constant(machine->context->pool, value), NULL);
}

/* An x87 register holds a float or a double in an 80-bit format, so its bytes are not those of the
 * value. */
static bool is_in_other_format(const struct arch *arch, uint64_t column, uint64_t size)
{
    enum { FIRST_X87_COLUMN = 33, X87_COUNT = 8 };

    return arch->elf_machine == EM_X86_64 && column - FIRST_X87_COLUMN < X87_COUNT && size <= 8;
}

static const struct ir_node *register_value(const struct machine *machine, uint64_t column,
                                            const struct type *type)
{
    const struct piece piece = {PIECE_REGISTER, dwarf_stack_bits(&machine->stack, type) / 8,
                                .column = column};
    const struct operand operand = {.pieces = &piece, .label = machine->label};

    return piece.size && piece.size <= 8 &&
                   !is_in_other_format(machine->context->arch, column, piece.size)
               ? operand_word(machine->context, &operand, 0, piece.size)
               : NULL;
}

static bool push_sum(struct machine *machine, const struct ir_node *base, uint64_t offset)
{
    return base && dwarf_stack_push(&machine->stack,
                                    ir_apply(machine->context->pool, OP_ADD, base, offset), NULL);
}

static const struct ir_node *value_of(const struct machine *machine, const struct piece *piece)
{
    return piece->kind == PIECE_REGISTER ? register_value(machine, piece->column, NULL) : piece->ir;
}

static bool find_cfa_rule(const struct context *context, int *base, int64_t *offset)
{
    const bool is_outer = context->scope->is_return_address;

    return unwind_cfa_rule(context->scope->space, context->pc + is_outer, is_outer, base, offset);
}

/* Whether the epilogue has already taken down the frame. clang locates variables from the stack or
 * frame pointer as the prologue leaves it, and claims that this holds to the end of the function.
 * gcc locates them from the CFA, which stays valid. */
static bool is_frame_gone(struct context *context)
{
    struct frame *frame = context_frame(context);
    struct address_space *space = context->scope->space;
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
           count == 1 && dwarf_location_register(ops) >= 0 &&
           entry_body(frame->loaded.module, function, &body) && frame->pc > body &&
           find_cfa_rule(context, &base, &offset) &&
           unwind_cfa_rule(space, body + frame->loaded.bias, false, &body_base, &body_offset) &&
           base == context->arch->sp && (body_base != base || offset < body_offset);
}

/* Whether the register is the frame pointer and is in use as one. A function that keeps no frame
 * pointer uses it like any other register. */
static bool holds_frame(const struct context *context, int index)
{
    int64_t offset;
    int base;

    return index == context->arch->fp && (!find_cfa_rule(context, &base, &offset) || base == index);
}

/* Whether DWARF from gcc is unreliable in saying that a variable is in this register. */
static bool is_register_unreliable(const struct machine *machine, uint64_t column)
{
    struct context *context = machine->context;
    struct frame *frame = context_frame(context);
    const int index = arch_register_by_dwarf(context->arch, column);

    if (machine->is_frame_base || frame->count < 2)
        return false;
    Dwarf_Die *function = &frame->scopes[frame->count - 2];
    return function_is_untracked(context->arch, function) ||
           (index >= 0 && context->arch->registers[index].preserved &&
            strstr(die_producer(function), "GNU ") &&
            (code_checks_of(context)->only_restored & REGISTER_BIT(index)));
}

static bool push_based(struct machine *machine, uint64_t column, uint64_t offset)
{
    const struct arch *arch = machine->context->arch;
    const int index = arch_register_by_dwarf(arch, column);

    if (index == arch->sp
            ? is_frame_gone(machine->context)
            : !holds_frame(machine->context, index) && is_register_unreliable(machine, column))
        return false;
    return push_sum(machine, register_value(machine, column, NULL), offset);
}

static const struct ir_node *frame_base(const struct machine *outer)
{
    struct frame *frame = context_frame(outer->context);
    Dwarf_Attribute attribute;
    struct machine machine = {
        outer->context, outer->loaded,         &attribute,
        outer->label,   .is_frame_base = true, .stack.context = outer->context};

    if (outer->is_frame_base || frame->count < 2 || is_frame_gone(outer->context) ||
        !dwarf_attr(&frame->scopes[frame->count - 2], DW_AT_frame_base, &attribute))
        return NULL;
    return value_of(&machine, run_attribute(&machine, dwarf_stack_bits(&machine.stack, NULL) / 8));
}

static const struct ir_node *frame_address(const struct machine *machine)
{
    const struct context *context = machine->context;
    int64_t offset;
    int base;

    if (!find_cfa_rule(context, &base, &offset))
        return NULL;
    return ir_apply(context->pool, OP_ADD,
                    ir_leaf(context->pool, OP_REGISTER, base, machine->label), offset);
}

static const struct type *operation_type(const struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Die die;

    return dwarf_getlocation_die(machine->attribute, op, &die)
               ? &type_unknown
               : type_load(name_index_of(machine->loaded->module), &die);
}

static bool push_entry_value(struct machine *machine, const Dwarf_Op *op)
{
    const struct frame *frame = context_frame(machine->context);
    Dwarf_Attribute block;
    Dwarf_Addr entry;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_getlocation_attr(machine->attribute, op, &block) ||
        dwarf_getlocation(&block, &ops, &count) || count != 1 || dwarf_location_register(ops) < 0 ||
        frame->count < 2)
        return false;
    Dwarf_Die function = frame->scopes[frame->count - 2];
    if (function_entry(&function, &entry) && entry == frame->pc &&
        !code_checks_of(machine->context)->loops_to_entry)
        return dwarf_stack_push(&machine->stack,
                                register_value(machine, dwarf_location_register(ops), NULL), NULL);
    return dwarf_stack_push(&machine->stack,
                            ir_leaf(machine->context->pool, IR_ENTRY_VALUE,
                                    dwarf_location_register(ops), machine->label),
                            NULL);
}

static bool dereference(struct machine *machine, uint64_t size, const struct type *type)
{
    struct dwarf_stack_entry address;

    return size && size <= 8 && dwarf_stack_pop(&machine->stack, &address) &&
           dwarf_stack_push(&machine->stack,
                            ir_load(machine->context->pool, address.ir, size, machine->label),
                            type);
}

static bool push_typed_constant(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;

    return !dwarf_getlocation_attr(machine->attribute, op, &attribute) &&
           !dwarf_formblock(&attribute, &block) && block.length <= 8 &&
           dwarf_stack_push(
               &machine->stack,
               ir_constant(machine->context->pool, bytes_load(block.data, block.length,
                                                              machine->context->arch->big_endian)),
               operation_type(machine, op));
}

static bool take_block(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Block block;

    if (dwarf_getlocation_implicit_value(machine->attribute, op, &block))
        return false;
    machine->piece = (struct piece){PIECE_BYTES, block.length, .bytes = block.data};
    return true;
}

static struct operand locate(struct context *context, const struct loaded_module *loaded,
                             Dwarf_Die *variable, unsigned pointers);

/* DW_OP_implicit_pointer: the compiler has removed a pointer, but describes what it pointed to. */
static bool take_implicit_pointer(struct machine *machine, const Dwarf_Op *op)
{
    Dwarf_Die target;

    if (machine->pointers == MAX_POINTERS || dwarf_getlocation_die(machine->attribute, op, &target))
        return false;
    const struct operand whole =
        locate(machine->context, machine->loaded, &target, machine->pointers + 1);
    if (op->number2 >= whole.size)
        return false;
    const struct operand rest = operand_part(machine->context, &whole,
                                             &(struct member){.type = &type_void,
                                                              .offset = op->number2,
                                                              .size = whole.size - op->number2});
    machine->piece = (struct piece){
        PIECE_ABSENT, .pointee = pool_keep(machine->context->pool, xmemdup(&rest, sizeof rest))};
    return true;
}

/* Runs one operation. False if it is malformed, or if its result cannot be known. */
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
    if (dwarf_location_register(op) >= 0) {
        machine->piece = (struct piece){PIECE_REGISTER, .column = dwarf_location_register(op)};
        return !is_register_unreliable(machine, machine->piece.column);
    }
    switch (atom) {
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        /* The linker gives address 0 to a variable that it has discarded. */
        return die_operation_address(machine->attribute, op, &address) && address &&
               push_constant(machine, address + machine->loaded->bias);
    case DW_OP_bregx:
        return push_based(machine, op->number, op->number2);
    case DW_OP_fbreg:
        return push_sum(machine, frame_base(machine), op->number);
    case DW_OP_push_object_address:
        return dwarf_stack_push(&machine->stack, machine->object, NULL);
    case DW_OP_call_frame_cfa:
        return push_sum(machine, frame_address(machine), 0);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        return dwarf_stack_push(&machine->stack,
                                register_value(machine, op->number, operation_type(machine, op)),
                                operation_type(machine, op));
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return push_entry_value(machine, op);
    case DW_OP_deref:
    case DW_OP_deref_size:
        return dereference(
            machine, atom == DW_OP_deref ? dwarf_stack_bits(&machine->stack, NULL) / 8 : op->number,
            NULL);
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        return dereference(machine, op->number, operation_type(machine, op));
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return dwarf_stack_convert(&machine->stack,
                                   op->number ? operation_type(machine, op) : NULL);
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        return dwarf_stack_reinterpret(&machine->stack,
                                       op->number ? operation_type(machine, op) : NULL);
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        return push_typed_constant(machine, op);
    case DW_OP_stack_value:
        machine->piece.kind = PIECE_WORD;
        return true;
    case DW_OP_implicit_value:
        return take_block(machine, op);
    case DW_OP_implicit_pointer:
    case DW_OP_GNU_implicit_pointer:
        return take_implicit_pointer(machine, op);
    case DW_OP_nop:
        return true;
    default:
        return dwarf_stack_operate(&machine->stack, op);
    }
}

/* Runs DW_OP_skip or DW_OP_bra, and returns the next operation. The branch is decided now, so it
 * returns NULL if the test depends on a later hit. */
static const Dwarf_Op *branch(struct machine *machine, const Dwarf_Op *op, const Dwarf_Op *first,
                              const Dwarf_Op *end)
{
    enum { BRANCH_LENGTH = 3 };
    const Dwarf_Word target = op->offset + BRANCH_LENGTH + (int16_t)op->number;
    struct dwarf_stack_entry test;
    uint64_t is_taken = true;

    if (op->atom == DW_OP_bra) {
        if (!dwarf_stack_pop(&machine->stack, &test) ||
            (machine->context->purpose != FOR_NOW && !ir_is_constant(test.ir)))
            return NULL;
        AUTO(error_free)
        struct error *error = ir_evaluate(machine->context->scope, test.ir, NULL, &is_taken);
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
    const size_t depth = TAKE_AS(machine->stack.depth, 0);
    const bool needs_top = machine->piece.kind == PIECE_MEMORY || machine->piece.kind == PIECE_WORD;
    if (op != end || (needs_top && !depth) ||
        (machine->piece.kind == PIECE_BYTES && machine->piece.size < size) ||
        (machine->piece.kind == PIECE_REGISTER &&
         is_in_other_format(machine->context->arch, machine->piece.column, size)))
        return piece;
    *piece = machine->piece;
    piece->size = size;
    piece->ir = needs_top ? machine->stack.slots[depth - 1].ir : NULL;
    return piece;
}

static const struct piece *run_attribute(struct machine *machine, uint64_t size)
{
    static const struct piece absent = {.kind = PIECE_ABSENT};
    const struct piece *pieces = &absent, **link = &pieces;
    Dwarf_Op *ops;
    size_t count;

    /* Go writes expressions as blocks, which libdw takes only before DWARF 4. A short block is
     * encoded just like an expression. */
    if (machine->attribute && machine->attribute->form == DW_FORM_block1 &&
        *machine->attribute->valp < 0x80)
        machine->attribute->form = DW_FORM_exprloc;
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

const struct ir_node *dwarf_location_value(struct context *context,
                                           const struct loaded_module *loaded,
                                           Dwarf_Attribute *attribute, const struct ir_node *object)
{
    struct machine machine = {context,          loaded,
                              attribute,        .label = slice_of("a value"),
                              .object = object, .stack.context = context};

    dwarf_stack_push(&machine.stack, object, NULL);
    return value_of(&machine, run_attribute(&machine, context->arch->word_size))
               ?: ir_failure(context->pool, "the value is optimised out here");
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
        *piece = (struct piece){PIECE_WORD, type->size, .ir = ir_constant(context->pool, number)};
    return piece;
}

static struct operand locate(struct context *context, const struct loaded_module *loaded,
                             Dwarf_Die *variable, unsigned pointers)
{
    const struct type *type = type_of(name_index_of(loaded->module), variable);
    Dwarf_Attribute attribute;
    struct machine machine = {context,
                              loaded,
                              &attribute,
                              .label = slice_of(dwarf_diename(variable) ?: "a value"),
                              .pointers = pointers,
                              .stack.context = context};
    struct operand operand;
    uint64_t offset;
    bool is_thread_local;

    if (name_index_static_address(name_index_of(loaded->module), variable, &offset,
                                  &is_thread_local) &&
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

struct operand dwarf_location_of(struct context *context, const struct loaded_module *loaded,
                                 Dwarf_Die *variable)
{
    return locate(context, loaded, variable, 0);
}
