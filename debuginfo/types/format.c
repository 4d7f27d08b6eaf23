/* Formats the bytes of a value according to its type, in C's syntax. */
#include <float.h>
#include <math.h>

#include "base/text.h"
#include "debuginfo/types/type.h"

typedef unsigned __int128 wide_word;

struct printer {
    const struct arch *arch;
    UT_string *out;
    size_t limit;
    const uint8_t *start; /* of the whole value */
    const bool *absent;
    const struct format_hook *hook;
};

static void put_bytes(UT_string *out, const char *text, size_t length)
{
    /* By itself, utstring grows only by what is appended, and would reallocate every time. */
    if (out->n - out->i <= length)
        utstring_reserve(out, out->n + length);
    utstring_bincpy(out, text, length);
}

static void put(UT_string *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

static void put_name(UT_string *out, const char *name)
{
    AUTO_FREE char *printable = text_printable(name);

    put(out, printable);
}

static void put_decimal(UT_string *out, wide_word value, bool is_signed)
{
    const bool is_negative = is_signed && (__int128)value < 0;
    char digits[48], *end = digits + sizeof digits, *at = end;

    if (is_negative)
        value = -value;
    for (; value > UINT64_MAX; value /= 10)
        *--at = '0' + value % 10;
    uint64_t rest = value; /* dividing one word is many times faster */
    do
        *--at = '0' + rest % 10;
    while (rest /= 10);
    if (is_negative)
        *--at = '-';
    put_bytes(out, at, end - at);
}

static void put_hex(UT_string *out, uint64_t value)
{
    char digits[18], *end = digits + sizeof digits, *at = end;

    do
        *--at = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    *--at = 'x';
    *--at = '0';
    put_bytes(out, at, end - at);
}

static void put_raw(UT_string *out, const uint8_t *bytes, size_t size)
{
    utstring_reserve(out, 2 * size + 1);
    text_encode_hex(bytes, size, out->d + out->i);
    out->d[out->i += 2 * size] = '\0';
}

/* Loads an integer or bit-field of up to 16 bytes, and extends it according to its type. */
static wide_word load_integer(const struct arch *arch, const struct member *place,
                              const uint8_t *bytes)
{
    const unsigned unused = (128 - (place->bit_size ?: 8 * place->size)) % 128;
    wide_word word = 0;

    for (size_t i = 0; i < place->size; i++)
        word = word << 8 | bytes[arch->big_endian ? i : place->size - 1 - i];
    word = word >> place->bit_offset << unused;
    return place->type->is_signed ? (wide_word)((__int128)word >> unused) : word >> unused;
}

static void put_enum(UT_string *out, const struct type *type, wide_word wide)
{
    const char *separator = "";
    uint64_t value = wide;

    for (size_t i = 0; i < type->count; i++)
        if (type->enumerators[i].value == value) {
            put_name(out, type->enumerators[i].name);
            return;
        }
    for (size_t i = 0; type->is_flags && i < type->count; i++) {
        const uint64_t flag = type->enumerators[i].value;

        if (__builtin_popcountll(flag) == 1 && value & flag) {
            put(out, separator);
            put_name(out, type->enumerators[i].name);
            separator = " | ";
            value &= ~flag;
        }
    }
    if (!*separator) {
        put_decimal(out, wide, type->is_signed);
    } else if (value) {
        put(out, separator);
        put_hex(out, value);
    }
}

static bool is_printable(wide_word character)
{
    return character >= ' ' && character <= '~';
}

static void put_character(UT_string *out, uint8_t character, char quote, bool digit_follows)
{
    static const char special[] = "\n\r\t\\", letters[] = "nrt\\";
    const char *found = character ? strchr(special, character) : NULL;

    if (found || character == (uint8_t)quote)
        put_bytes(out, (char[]){'\\', found ? letters[found - special] : quote}, 2);
    else if (is_printable(character))
        put_bytes(out, (char[]){character}, 1);
    else
        utstring_printf(out, "\\%0*o", digit_follows ? 3 : 1, character);
}

/* If `bytes` start with a printable UTF-8 character beyond ASCII, returns its length. Otherwise
 * 0. */
static size_t wide_character_length(const uint8_t *bytes, size_t size)
{
    const size_t length = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : *bytes >= 0xc2 ? 2 : 0;

    if (!length || length > size || (bytes[1] & 0xc0) != 0x80)
        return 0;
    AUTO_FREE char *character = xstrndup((const char *)bytes, length);
    AUTO_FREE char *printable = text_printable(character);
    return strcmp(printable, character) ? 0 : length;
}

void text_format(const uint8_t *bytes, size_t size, size_t limit, UT_string *out)
{
    size_t at = 0;

    put(out, "\"");
    while (at < size && utstring_len(out) < limit) {
        const size_t wide = wide_character_length(bytes + at, size - at);

        if (wide)
            put_bytes(out, (const char *)bytes + at, wide);
        else
            put_character(out, bytes[at], '"',
                          at + 1 < size && bytes[at + 1] >= '0' && bytes[at + 1] <= '9');
        at += wide ?: 1;
    }
    put(out, at < size ? "\"..." : "\"");
}

/* Bytes after a NUL are shown too, since a write may have changed only those. */
static void put_string(const struct printer *printer, const uint8_t *bytes, size_t size)
{
    while (size && !bytes[size - 1])
        size--;
    text_format(bytes, size, printer->limit, printer->out);
}

static bool reads_back(const char *text, long double value, size_t size)
{
    if (size == sizeof(float))
        return strtof(text, NULL) == value;
    return (size == sizeof(double) ? strtod(text, NULL) : strtold(text, NULL)) == value;
}

/* Prints the fewest digits that parse back to the same value. The search starts at the precision
 * that the type guarantees, since that is enough for most numbers and %g drops trailing zeros. */
static void put_real(UT_string *out, long double value, size_t size)
{
    int digits = size == sizeof(float) ? FLT_DIG : size == sizeof(double) ? DBL_DIG : LDBL_DIG;
    const long double least = size == sizeof(float)    ? FLT_MIN
                              : size == sizeof(double) ? DBL_MIN
                                                       : LDBL_MIN;
    char text[80];

    if (fabsl(value) < least)
        digits = 1;
    do
        snprintf(text, sizeof text, "%.*Lg", digits, value);
    while (isfinite(value) && !reads_back(text, value, size) && digits++ < DECIMAL_DIG);
    put(out, text);
}

static bool is_long_double(const struct type *type)
{
    Dwarf_Die die = type->die;
    const char *name = die.addr ? dwarf_diename(&die) : NULL;

    return name && strstr(name, "long double");
}

/* A floating-point format that the host does not have is shown as bytes. */
static void put_float(const struct printer *printer, const struct type *type, const uint8_t *bytes,
                      size_t size)
{
    union {
        uint32_t word32;
        uint64_t word64;
        float single;
        double real;
        long double extended;
    } number;

    if (size == sizeof(float)) {
        number.word32 = bytes_load(bytes, size, printer->arch->big_endian);
        put_real(printer->out, number.single, size);
    } else if (size == sizeof(double)) {
        number.word64 = bytes_load(bytes, size, printer->arch->big_endian);
        put_real(printer->out, number.real, size);
    } else if (size == sizeof(long double) && printer->arch == arch_host() &&
               is_long_double(type)) {
        memcpy(&number, bytes, size);
        put_real(printer->out, number.extended, size);
    } else {
        put_raw(printer->out, bytes, size);
    }
}

static void put_scalar(UT_string *out, const struct type *type, wide_word value)
{
    if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE) {
        put_hex(out, value);
    } else if (type->kind == TYPE_ENUM) {
        put_enum(out, type, value);
    } else if (type->kind == TYPE_BOOLEAN && value <= 1) {
        put(out, value ? "true" : "false");
    } else if (type->kind == TYPE_CHARACTER && is_printable(value)) {
        put(out, "'");
        put_character(out, value, '\'', false);
        put(out, "'");
    } else {
        put_decimal(out, value, type->is_signed);
    }
}

static void put_value(const struct printer *printer, const struct member *place,
                      const uint8_t *whole);

/* Starts an element or member. False if there is no more room. */
static bool put_separator(const struct printer *printer, bool is_first)
{
    const bool has_room = utstring_len(printer->out) < printer->limit;

    put(printer->out, is_first ? "" : ", ");
    put(printer->out, has_room ? "" : "...");
    return has_room;
}

static void put_array(const struct printer *printer, const struct type *element,
                      const uint8_t *bytes, size_t size)
{
    struct member place = {.type = element, .size = element->size};

    if (element->kind == TYPE_CHARACTER) {
        put_string(printer, bytes, size);
        return;
    }
    put(printer->out, "{");
    for (; place.size && place.size <= size - place.offset && put_separator(printer, !place.offset);
         place.offset += place.size)
        put_value(printer, &place, bytes);
    put(printer->out, "}");
}

static bool lies_within(const struct member *member, size_t size)
{
    return member->offset + member->size <= size;
}

static void put_struct(const struct printer *printer, const struct type *type, const uint8_t *bytes,
                       size_t size)
{
    /* Rust calls the fields of a tuple __0, __1 and so on. */
    const bool is_tuple = type->count && !strcmp(type->members->name ?: "", "__0");
    bool is_first = true;

    put(printer->out, is_tuple ? "(" : "{");
    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];

        const bool is_unknown = member_is_stored(member) && !member->size &&
                                (member->type->is_dynamic || member->type->kind == TYPE_STRUCT) &&
                                member->type->is_incomplete;

        if (!member_is_stored(member) || !(member->size || is_unknown) ||
            !lies_within(member, size) || member->type->is_empty)
            continue;
        if (!put_separator(printer, TAKE_AS(is_first, false)))
            break;
        if (member->name && !is_tuple) {
            put(printer->out, ".");
            put_name(printer->out, member->name);
            put(printer->out, " = ");
        }
        if (is_unknown)
            put(printer->out, "{...}");
        else
            put_value(printer, member, bytes);
    }
    put(printer->out, is_tuple ? ")" : "}");
}

static const struct member *active_variant(const struct arch *arch, const struct type *type,
                                           const uint8_t *bytes, size_t size)
{
    uint64_t tag = 0;

    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (!lies_within(member, size))
            return NULL;
        if (member->kind == MEMBER_DISCRIMINANT && member->size && member->size <= 16)
            tag = load_integer(arch, member, bytes + member->offset);
    }
    return type_variant(type, tag);
}

static void put_variant(const struct printer *printer, const struct type *type,
                        const uint8_t *bytes, size_t size)
{
    const struct member *variant = active_variant(printer->arch, type, bytes, size);

    if (!variant || !variant->name) {
        put_raw(printer->out, bytes, size);
        return;
    }
    put_name(printer->out, variant->name);
    if (!variant->type->is_empty)
        put_value(printer, variant, bytes);
}

static void put_value(const struct printer *printer, const struct member *place,
                      const uint8_t *whole)
{
    const struct type *type = place->type;
    const uint8_t *bytes = whole + place->offset;

    if (printer->hook && type->kind == TYPE_STRUCT &&
        printer->hook->put(printer->hook, type, bytes - printer->start))
        return;

    const bool is_whole = place->bit_size || (place->size && place->size == type->size);
    const bool has_parts = (type->kind == TYPE_STRUCT && !type->has_variants) ||
                           (type->kind == TYPE_ARRAY && type->target->kind != TYPE_CHARACTER);

    if (printer->absent && !has_parts &&
        memchr(printer->absent + (bytes - printer->start), true, place->size)) {
        put(printer->out, VALUE_OPTIMISED_OUT);
    } else if (type->kind >= TYPE_INTEGER && type->kind <= TYPE_REFERENCE && is_whole) {
        put_scalar(printer->out, type, load_integer(printer->arch, place, bytes));
    } else if (type->kind == TYPE_FLOAT && is_whole) {
        put_float(printer, type, bytes, place->size);
    } else if (type->kind == TYPE_COMPLEX && is_whole) {
        put_float(printer, type, bytes, place->size / 2);
        put(printer->out, " + ");
        put_float(printer, type, bytes + place->size / 2, place->size / 2);
        put(printer->out, " * I");
    } else if (type->kind == TYPE_ARRAY && type->target->size) {
        put_array(printer, type->target, bytes, place->size);
    } else if (type->kind == TYPE_STRUCT && !type->is_incomplete) {
        (type->has_variants ? put_variant : put_struct)(printer, type, bytes, place->size);
    } else {
        put_raw(printer->out, bytes, place->size);
    }
}

void type_format(const struct arch *arch, const struct member *place, const uint8_t *bytes,
                 const bool *absent, const struct format_hook *hook, UT_string *out)
{
    const size_t limit = hook ? hook->limit : utstring_len(out) + VALUE_TEXT_MAX;

    put_value(&(struct printer){arch, out, limit, bytes, absent, hook}, place, bytes);
}

void value_format(const struct arch *arch, const struct object *object, const uint8_t *bytes,
                  UT_string *out)
{
    const struct member place = {.type = object->type,
                                 .size = object->size,
                                 .bit_offset = object->bit_offset,
                                 .bit_size = object->bit_size};

    if (object->type)
        type_format(arch, &place, bytes, NULL, NULL, out);
    else if (object->size && object->size <= 8 && powerof2(object->size))
        put_decimal(out, bytes_load(bytes, object->size, arch->big_endian), false);
    else
        put_raw(out, bytes, object->size);
}
