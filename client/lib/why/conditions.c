/* Emits condition bytecode for watched words and for sites. */
#include "client/lib/why/conditions.h"

static void emit(struct condition *condition, enum condition_opcode opcode, uint32_t size,
                 uint64_t operand)
{
    condition->code[condition->length++] = (struct condition_insn){opcode, size, operand};
}

static void emit_with(struct condition *condition, enum condition_opcode opcode, uint64_t constant)
{
    emit(condition, OP_CONSTANT, 0, constant);
    emit(condition, opcode, 0, 0);
}

void condition_for_word(const struct word *word, struct condition *condition)
{
    condition->length = 0;
    emit(condition, OP_NEW, word->size, 0);
    emit_with(condition, OP_EQUAL, word->value);
}

static const struct memory_operand *plain_load(const struct subject *subject,
                                               const struct site *site)
{
    const struct flow_node *node =
        flow_graph_node(flow_graph_around(subject->graphs, site->pc), site->pc);
    const struct memory_operand *load = node ? insn_load(&node->insn) : NULL;

    return load && site->kind == SITE_DEFINITION && site->trace.has_value &&
                   site->location.kind == LOCATION_REGISTER && !site->location.offset &&
                   load->loaded[0] == site->location.number && load->base != REGISTER_NONE &&
                   load->segment == REGISTER_NONE && load->index_form == INDEX_WHOLE
               ? load
               : NULL;
}

void condition_for_site(const struct subject *subject, const struct site *site,
                        struct condition *condition)
{
    const struct memory_operand *load = plain_load(subject, site);

    condition->length = 0;
    if (site->sp) {
        emit(condition, OP_REGISTER, 0, subject->process->arch->sp);
        emit_with(condition, OP_EQUAL, site->sp);
    }
    if (!load)
        return;

    const uint32_t size = MIN(load->size, site->location.size);
    emit(condition, OP_REGISTER, 0, load->base);
    emit_with(condition, OP_ADD, load->displacement);
    if (load->index != REGISTER_NONE) {
        emit(condition, OP_REGISTER, 0, load->index);
        emit_with(condition, OP_MULTIPLY, load->scale);
        emit(condition, OP_ADD, 0, 0);
    }
    emit(condition, OP_LOAD, size, 0);
    emit_with(condition, OP_EQUAL, low_bytes(site->trace.value, size));
    if (site->sp)
        emit(condition, OP_AND, 0, 0);
}
