/* Decodes an instruction, and writes its text, from an architecture's table of rows. */
#include "arch/decode_table.h"

#include <inttypes.h>
#include <string.h>

#include "arch/capstone.h"
#include "arch/decoder.h"
#include "arch/insn_builder.h"

/* Eight registers of the greatest length that RISC-V allows. */
enum { MAX_VECTOR_BYTES = 65536, MAX_SHIFT = 7, PAGE_MASK = 0xfff };

/* The values of one instruction's fields, gathered by role. */
struct parts {
    int8_t written[2], read[3];
    uint8_t written_count, read_count;
    int8_t base, index, length;
    int64_t offset, scaled_offset, length_offset;
    unsigned shift, log_size, count;
    enum index_form index_form;
};

size_t table_word_length(UNUSED const uint8_t *code, size_t size)
{
    return size < 4 ? 0 : 4;
}

static int64_t field_value(const struct field *field, uint64_t word)
{
    uint64_t value = 0;
    unsigned top = 0;

    if (field->compute)
        return field->compute(word);
    for (size_t i = 0; i < COUNT_OF(field->bits) && field->bits[i].width; i++) {
        const struct bit_range *range = &field->bits[i];

        value |= bits_of(word, range->from, range->width) << range->to;
        top = MAX(top, (unsigned)range->to + range->width);
    }
    return (field->is_signed && top ? sign_extend(value, top) : (int64_t)value) + field->bias;
}

/* The next field of a pattern, or NULL. */
static const struct field *next_field(const struct table *table, const char **pattern)
{
    const char *percent = strchr(*pattern, '%');

    if (!percent)
        return NULL;
    *pattern = percent + 2;
    return &table->fields[(unsigned char)percent[1]];
}

static bool has_names(const struct table *table, const char *pattern, uint64_t word)
{
    for (const struct field *field; (field = next_field(table, &pattern));)
        if (field->names && !field->names[field_value(field, word)])
            return false;
    return true;
}

static const struct row *find_row(const struct table *table, uint64_t word)
{
    for (const struct row *row = table->rows; row < table->rows + table->row_count; row++)
        if ((word & row->mask) == row->match && has_names(table, row->pattern, word))
            return row->effect & INVALID ? NULL : row;
    return NULL;
}

static bool is_zero(const struct table *table, const struct field *field, int64_t value)
{
    return field->zero && value == table->zero;
}

static void add_register(struct parts *parts, enum field_role role, int index, struct insn *insn)
{
    if (role == ROLE_WRITTEN || role == ROLE_CLOBBERED)
        insn->writes |= register_mask(index);
    else
        insn->reads |= register_mask(index);

    if (role == ROLE_BASE)
        parts->base = index;
    else if (role == ROLE_INDEX)
        parts->index = index;
    else if (role == ROLE_WRITTEN && parts->written_count < COUNT_OF(parts->written))
        parts->written[parts->written_count++] = index;
    else if (role == ROLE_READ && parts->read_count < COUNT_OF(parts->read))
        parts->read[parts->read_count++] = index;
}

static uint64_t relative_to(enum field_role role, const struct insn *insn, int64_t offset)
{
    return (role == ROLE_PAGE ? insn->address & ~(uint64_t)PAGE_MASK : insn->address) + offset;
}

static void add_number(struct parts *parts, enum field_role role, int64_t value, struct insn *insn)
{
    switch (role) {
    case ROLE_OFFSET:
        parts->offset = value;
        break;
    case ROLE_SCALED_OFFSET:
        parts->scaled_offset = value;
        break;
    case ROLE_RELATIVE:
    case ROLE_PAGE:
        parts->offset = relative_to(role, insn, value);
        insn->is_relative = true;
        break;
    case ROLE_SHIFT:
        parts->shift = value;
        break;
    case ROLE_INDEX_FORM:
        parts->index_form = value;
        break;
    case ROLE_LOG_SIZE:
        parts->log_size = value;
        break;
    case ROLE_COUNT:
        parts->count = value;
        break;
    case ROLE_LENGTH:
        parts->length = value;
        break;
    case ROLE_LENGTH_OFFSET:
        parts->length_offset = value;
        break;
    default:
        break;
    }
}

static bool is_register(const struct field *field)
{
    return field->role >= ROLE_WRITTEN && field->role <= ROLE_INDEX;
}

static struct parts gather(const struct table *table, const char *pattern, uint64_t word,
                           struct insn *insn)
{
    struct parts parts = {
        .written = {REGISTER_NONE, REGISTER_NONE},
        .read = {REGISTER_NONE, REGISTER_NONE, REGISTER_NONE},
        .base = REGISTER_NONE,
        .index = REGISTER_NONE,
        .length = REGISTER_NONE,
        .count = 1,
    };

    for (const struct field *field; (field = next_field(table, &pattern));) {
        const int64_t value = field_value(field, word);

        if (is_register(field))
            add_register(&parts, field->role, is_zero(table, field, value) ? REGISTER_NONE : value,
                         insn);
        else
            add_number(&parts, field->role, value, insn);
    }
    return parts;
}

static void add_sum(const struct parts *parts, uint32_t effect, int destination, struct insn *insn)
{
    if (parts->shift > MAX_SHIFT) {
        if (parts->shift < 32 && destination != REGISTER_NONE)
            insn->operation =
                (struct register_operation){OPERATION_MULTIPLY,
                                            destination,
                                            {parts->index, REGISTER_NONE, parts->base},
                                            INT64_C(1) << parts->shift};
        return;
    }
    insn_add_sum(insn, (struct register_sum){
                           .destination = destination,
                           .base = parts->base,
                           .index = parts->index,
                           .scale = 1 << parts->shift,
                           .displacement = effect & NEGATED ? -parts->offset : parts->offset,
                           .index_form = parts->index_form,
                           .narrow = effect & NARROW,
                       });
}

static void add_access(const struct table *table, struct parts *parts, uint32_t effect,
                       struct insn *insn)
{
    const uint32_t unit = (effect & EFFECT_SIZE) << parts->log_size;
    const bool later = effect & POST_INDEX;

    parts->offset += parts->scaled_offset * unit;
    struct memory_operand *operand =
        insn_add_operand(insn, parts->base, later ? REGISTER_NONE : parts->index,
                         later ? 0 : parts->offset, unit * parts->count);
    operand->scale = 1 << parts->shift;
    operand->index_form = parts->index_form;
    operand->reads = effect & READS;
    operand->writes = effect & WRITES;
    operand->inexact = effect & (INEXACT | SCATTERED);
    operand->scattered = effect & SCATTERED;
    operand->aligned = effect & ALIGNED;
    if (parts->length != REGISTER_NONE) {
        operand->length = parts->length;
        operand->size_per_length = operand->size;
        operand->displacement_per_length = parts->length_offset * operand->size;
        operand->size = MIN(operand->size * table->max_length, MAX_VECTOR_BYTES);
        operand->inexact = true;
    }
    /* What an atomic operation loads is the old value, whatever it does to memory. */
    if (operand->reads && (operand->writes || !(effect & ALTERS)))
        memcpy(operand->loaded, parts->written, sizeof(operand->loaded));
    if (operand->writes && !(effect & ALTERS)) {
        memcpy(operand->stored, parts->read, sizeof(operand->stored));
        operand->stored_count = parts->read_count;
    }
    insn->load_reserved = (effect & RESERVED) && operand->reads;
    insn->store_conditional = (effect & RESERVED) && operand->writes;

    /* A load into its own base leaves nothing of the address there. */
    if ((effect & (PRE_INDEX | POST_INDEX)) && !(insn->writes & register_mask(parts->base)))
        add_sum(parts, effect, parts->base, insn);
}

bool table_decode(const struct table *table, const struct arch *arch, uint64_t word,
                  struct insn *insn)
{
    const struct row *row = find_row(table, word);

    if (!row)
        return false;
    struct parts parts = gather(table, row->pattern, word, insn);
    insn->flow = (row->effect & EFFECT_FLOW) >> EFFECT_FLOW_SHIFT;
    if (row->effect & (READS | WRITES)) {
        add_access(table, &parts, row->effect, insn);
    } else if (row->effect & SUM) {
        add_sum(&parts, row->effect, parts.written[0], insn);
    } else if (row->effect >> EFFECT_OPERATION_SHIFT && parts.written[0] != REGISTER_NONE) {
        insn->operation = (struct register_operation){row->effect >> EFFECT_OPERATION_SHIFT,
                                                      parts.written[0],
                                                      {parts.read[0], parts.read[1], parts.read[2]},
                                                      parts.offset};
    } else if (insn->flow == FLOW_SYSCALL) {
        insn->writes |= REGISTER_BIT(arch->result);
    } else if (insn->flow != FLOW_NEXT && insn->flow != FLOW_TRAP) {
        insn_set_target_register(insn, insn->flow, parts.base, parts.offset);
        insn->condition = word;
    }
    return true;
}

static int print_field(const struct table *table, const struct arch *arch,
                       const struct field *field, int64_t value, const struct insn *insn,
                       char *text, size_t size)
{
    if (is_zero(table, field, value))
        return snprintf(text, size, "%s", field->zero);
    if (field->names)
        return snprintf(text, size, "%s", field->names[value]);
    if (is_register(field) && !field->prefix)
        return snprintf(text, size, "%s", arch->registers[value].name);
    if (field->role == ROLE_RELATIVE || field->role == ROLE_PAGE)
        return snprintf(text, size, "0x%" PRIx64, relative_to(field->role, insn, value));
    if (field->hex)
        return snprintf(text, size, "0x%" PRIx64, value);
    return snprintf(text, size, "%s%" PRId64, field->prefix ?: "", value);
}

void table_format(const struct table *table, struct decoder *decoder, uint64_t word,
                  const uint8_t *code, const struct insn *insn, char text[INSN_TEXT_MAX])
{
    const struct row *row = find_row(table, word);
    size_t length = 0;

    if (!row || row->pattern[0] == '|') {
        if (!capstone_text(decoder_capstone(decoder), code, insn, text))
            snprintf(text, INSN_TEXT_MAX, ".insn 0x%0*" PRIx64, 2 * insn->length, word);
        return;
    }
    for (const char *at = row->pattern; *at && *at != '|' && length < INSN_TEXT_MAX;) {
        if (*at == '%') {
            const struct field *field = next_field(table, &at);

            length += print_field(table, decoder_arch(decoder), field, field_value(field, word),
                                  insn, text + length, INSN_TEXT_MAX - length);
        } else {
            text[length++] = *at++;
        }
    }
    text[MIN(length, INSN_TEXT_MAX - 1)] = '\0';
}
