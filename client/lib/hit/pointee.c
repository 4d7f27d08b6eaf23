/* Finds the string or the symbol that a pointer's value points to. */
#include "client/lib/hit/pointee.h"

#include <gelf.h>
#include <inttypes.h>

#include "base/text.h"
#include "client/lib/target/context.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module.h"
#include "debuginfo/types/type.h"

enum { STRING_MAX = 80 };

/* The bytes of the read-only segment that contains `address`, from its file. Empty if there is
 * none. */
static struct byte_range find_constants(struct address_space *space, uint64_t address)
{
    struct loaded_module loaded;
    Elf *elf = address_space_module_at(space, address, &loaded) ? module_elf(loaded.module) : NULL;
    size_t size = 0;
    const uint8_t *file = elf ? (const uint8_t *)elf_rawfile(elf, &size) : NULL;
    GElf_Phdr segment;

    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) && segment.p_offset < size &&
            address - loaded.bias - segment.p_vaddr < segment.p_filesz)
            return (struct byte_range){loaded.bias + segment.p_vaddr,
                                       MIN(segment.p_filesz, size - segment.p_offset),
                                       file + segment.p_offset};
    return (struct byte_range){0};
}

static bool describe_string(struct address_space *space, const struct type *character,
                            uint64_t address, const struct memory *copy, UT_string *out)
{
    const struct byte_range constants = find_constants(space, address);
    const struct memory file = memory_of_range(&constants), *memory = constants.size ? &file : copy;
    char text[STRING_MAX + 1];
    const size_t got = memory ? memory->read(memory, address, text, sizeof text) : 0;
    const size_t length = strnlen(text, got), shown = MIN(length + 1, STRING_MAX);

    if (length == got && got < sizeof text)
        return false;

    AUTO(array_free) UT_array *pool = pool_new();
    const struct object array = {.size = shown, .type = type_array_of(pool, character, shown)};
    value_format(address_space_arch(space), &array, (const uint8_t *)text, out);
    if (length > shown)
        utstring_printf(out, "...");
    return true;
}

static bool describe_symbol(struct address_space *space, const struct type *target,
                            uint64_t address, UT_string *out)
{
    struct loaded_module loaded;
    struct symbol symbol;

    /* Outside the modules only JIT code has names, and looking for those costs a system call. */
    if ((target->kind != TYPE_FUNCTION && !address_space_module_at(space, address, &loaded)) ||
        !symbols_at(space, address, &symbol))
        return false;

    AUTO_FREE char *name = text_printable(symbol.name);
    if (address == symbol.address)
        utstring_printf(out, "<%s>", name);
    else
        utstring_printf(out, "<%s+0x%" PRIx64 ">", name, address - symbol.address);
    return true;
}

const char *pointee_describe(const struct process *process, const struct type *type,
                             const char *value, const struct memory *copy, UT_string *text)
{
    if (!process->session->settings.wants_pointees || !type ||
        (type->kind != TYPE_POINTER && type->kind != TYPE_REFERENCE))
        return NULL;

    struct address_space *space = process->space;
    const uint64_t address = strtoull(value, NULL, 16);
    const struct type *target = type_target(type);
    utstring_clear(text);
    return address && ((target->kind == TYPE_CHARACTER &&
                        describe_string(space, target, address, copy, text)) ||
                       describe_symbol(space, target, address, text))
               ? utstring_body(text)
               : NULL;
}
