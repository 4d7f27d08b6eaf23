/* Decodes instructions by table, for the architectures whose instructions are bit fields in a word.
 *
 * The first row whose bits match describes the instruction. Its pattern is the assembly text, with
 * %X for the field X. Each field has a role, so the pattern also says which registers are read and
 * written and how the address is formed. Fields after a | are decoded, but not shown. A pattern
 * that starts with | covers a class of instructions, and leaves their text to Capstone. */
#pragma once

#include "arch/arch.h"

enum field_role {
    ROLE_TEXT,
    /* General registers. In a load or a store, the first two roles name its data. */
    ROLE_WRITTEN,
    ROLE_READ,
    ROLE_CLOBBERED, /* written, but not with data from memory */
    ROLE_BASE,      /* of an address, a sum or an indirect jump */
    ROLE_INDEX,
    /* Numbers. */
    ROLE_OFFSET,
    ROLE_SCALED_OFFSET, /* in units of the access's size, before ROLE_COUNT multiplies that */
    ROLE_RELATIVE,      /* an offset from the instruction */
    ROLE_PAGE,          /* an offset from the instruction's 4 KiB page */
    ROLE_SHIFT,         /* of the index */
    ROLE_INDEX_FORM,
    ROLE_LOG_SIZE, /* the row's size is shifted left by this */
    ROLE_COUNT,    /* the row's size is multiplied by this */
    /* Scalable vectors. */
    ROLE_LENGTH,        /* the register that the size is a multiple of */
    ROLE_LENGTH_OFFSET, /* an offset in units of the whole access */
};

/* `width` bits, moved from position `from` of the word to position `to` of the value. */
struct bit_range {
    uint8_t from, width, to;
};

struct field {
    enum field_role role;
    struct bit_range bits[8];
    bool is_signed;
    int8_t bias;                       /* added to the bits */
    int64_t (*compute)(uint64_t word); /* if set, replaces the three members above */

    /* Shown as a decimal number, or a general register by its name, unless one of these is set. */
    bool hex;
    const char *prefix;
    const char *const *names; /* one for each value; where it is NULL, the row does not match */
    const char *zero; /* if set, the table's `zero` means no register, and is shown as this */
};

/* What a row does, beyond reading and writing its registers. */
enum {
    PLAIN = 0,
    EFFECT_SIZE = 0xff,
    EFFECT_FLOW_SHIFT = 8,
    EFFECT_FLOW = 7 << EFFECT_FLOW_SHIFT,
    READS = 1 << 11,
    WRITES = 1 << 12,
    RESERVED = 1 << 13,   /* a load-reserved or a store-conditional */
    ALTERS = 1 << 14,     /* the stored bytes are not a plain copy of a register */
    PRE_INDEX = 1 << 15,  /* the address goes back into the base */
    POST_INDEX = 1 << 16, /* the same, but the access is at the base alone */
    INEXACT = 1 << 17,
    SCATTERED = 1 << 18,
    ALIGNED = 1 << 19,
    SUM = 1 << 20,
    NARROW = 1 << 21,
    NEGATED = 1 << 22, /* the offset is subtracted */
    INVALID = 1 << 23,
    EFFECT_OPERATION_SHIFT = 24,
};

#define LOAD(size) (READS | (size))
#define STORE(size) (WRITES | (size))
#define MODIFY(size) (READS | WRITES | (size))
/* The operation's inputs are the registers that the row reads, in order. A ROLE_OFFSET field is its
 * constant. */
#define OPERATION(kind) (OPERATION_##kind << EFFECT_OPERATION_SHIFT)
#define FLOW(kind) (FLOW_##kind << EFFECT_FLOW_SHIFT)

struct row {
    uint64_t match, mask;
    const char *pattern;
    uint32_t effect;
};

enum { FIELD_LETTERS = 128 };

struct table {
    const struct row *rows;
    size_t row_count;
    const struct field *fields; /* by letter */
    uint8_t zero;               /* the number that can stand for no register */
    uint32_t max_length;        /* the greatest value of a ROLE_LENGTH register */
};

static inline uint64_t bits_of(uint64_t word, unsigned from, unsigned width)
{
    return word >> from & ((UINT64_C(1) << width) - 1);
}

/* Implements `length` for an architecture whose instructions all have four bytes. */
size_t table_word_length(const uint8_t *code, size_t size);

/* Fills in an instruction that insn_begin has prepared. A branch's `condition` is set to its word.
 * The architecture's table must list registers in the order of their numbers. Returns false if no
 * row matches. */
bool table_decode(const struct table *table, const struct arch *arch, uint64_t word,
                  struct insn *insn);

/* Writes the text of the matching row. If the row has none it uses Capstone's, and failing that the
 * word in hex. */
void table_format(const struct table *table, struct decoder *decoder, uint64_t word,
                  const uint8_t *code, const struct insn *insn, char text[INSN_TEXT_MAX]);
