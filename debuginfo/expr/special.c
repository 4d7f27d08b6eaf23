/* Resolves the names of errors, signals, GOT entries and the return address. */
#include "debuginfo/expr/special.h"

#include <errno.h>
#include <fnmatch.h>
#include <signal.h>

#include "base/text.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/relocations.h"
#include "debuginfo/unwind/unwind.h"

enum { ERRNO_MAX = 255 };

/* A target runs on the same kernel as we do, so our own C library has the right numbers. */
static int number_of(const char *name)
{
    static const struct {
        const char *name;
        int number;
    } aliases[] = {{"EWOULDBLOCK", EWOULDBLOCK},
                   {"ENOTSUP", ENOTSUP},
                   {"EDEADLOCK", EDEADLOCK},
                   {"SIGIO", SIGIO},
                   {"SIGIOT", SIGIOT}};

    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (!strcmp(name, aliases[i].name))
            return aliases[i].number;
    for (int number = 1; name[0] == 'E' && number <= ERRNO_MAX; number++)
        if (!strcmp(name, strerrorname_np(number) ?: ""))
            return number;
    for (int number = 1; !strncmp(name, "SIG", 3) && number < NSIG; number++)
        if (!strcmp(name + 3, sigabbrev_np(number) ?: " "))
            return number;
    return 0;
}

bool special_constant(const struct context *context, struct slice name, struct operand *operand)
{
    AUTO_FREE char *text = xasprintf("%.*s", SLICE(name));
    const int number = number_of(text);

    if (number)
        *operand = operand_computed(type_integer(4, true), ir_constant(context->pool, number));
    return number;
}

struct got_search {
    const char *name;
    GElf_Shdr section;
    uint64_t address;
};

static bool is_wanted_entry(const struct relocation *relocation, void *context)
{
    struct got_search *search = context;

    search->address = relocation->address;
    return relocation->symbol && !strcmp(relocation->symbol, search->name) &&
           relocation->address - search->section.sh_addr < search->section.sh_size;
}

struct error *special_got_entry(const struct context *context, const struct token *name,
                                struct operand *operand)
{
    /* With immediate binding the entries for calls are in .got, and on ppc64 they are in .plt. */
    static const char *const sections[] = {".got.plt", ".got", ".plt"};
    static const struct type code = {TYPE_FUNCTION, .name = "function"};
    AUTO_FREE char *symbol = xasprintf("%.*s", SLICE(name->name));
    AUTO_FREE char *library = xasprintf("%.*s", SLICE(name->qualifier));
    const struct loaded_module *modules;
    const size_t count = address_space_modules(context->scope->space, &modules);
    struct got_search search = {.name = symbol};

    if (fnmatch("?*@got?(.plt)", symbol, FNM_EXTMATCH | FNM_CASEFOLD))
        return NULL;
    *strchr(symbol, '@') = '\0';
    for (size_t i = 0; i < count; i++) {
        const struct image *image = modules[i].module->image;

        if (!image || (*library ? !module_is_called(modules[i].module, library) : i > 0))
            continue;
        for (size_t k = 0; k < COUNT_OF(sections); k++) {
            if (!image_section(image, sections[k], &search.section) ||
                !relocations_visit(image, is_wanted_entry, &search))
                continue;
            *operand = operand_at(type_pointer_to(context->pool, context->arch, &code),
                                  ir_constant(context->pool, search.address + modules[i].bias));
            operand->module = modules[i].module;
            return NULL;
        }
    }

    AUTO_FREE char *text =
        xasprintf("%s has no GOT entry for %s%s", *library ? library : "the program", symbol,
                  *library ? "" : "; put a library's name and a colon first for its entry");
    AUTO_FREE char *message = text_printable(text);
    return error_new(*library ? ERROR_NOT_FOUND : ERROR_INVALID, "%s", message);
}

/* The memory that an unwinder reads, and the addresses (uint64_t) of its reads. */
struct read_log {
    const struct memory *memory;
    UT_array *addresses;
};

static size_t read_and_log(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct read_log *log = memory->context;

    array_push(log->addresses, &address);
    return log->memory->read(log->memory, address, buffer, size);
}

struct error *special_return_slot(const struct context *context, struct operand *operand)
{
    /* arm64 signs a saved return address in its upper bits. */
    const uint64_t address_bits = (UINT64_C(1) << 48) - 1;
    static const struct type code = {TYPE_FUNCTION, .name = "function"};
    const struct scope *scope = context->scope;
    const struct arch *arch = context->arch;
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    const struct read_log log = {scope->memory, addresses};
    const struct memory memory = {read_and_log, &log};
    const struct unwind_input input = {.registers = scope->registers, .memory = &memory};
    bool is_return_address = scope->is_return_address;
    uint8_t bytes[sizeof(uint64_t)];
    struct registers caller;
    uint64_t cfa;

    if (!scope->registers || !scope->memory || context->purpose == FOR_BREAKPOINT)
        return error_new(ERROR_INVALID, "$return belongs to one call of a function; watch it with "
                                        "--at LOCATION");
    if (unwind_step(scope->space, &input, &is_return_address, &caller, &cfa) != UNWIND_CALLER)
        return error_new(ERROR_INVALID, "$return is unknown: this frame has no known caller");
    /* It is the word that the unwinder took the caller's pc from. */
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        if (!memory_read(scope->memory, *address, bytes, arch->word_size) ||
            ((bytes_load(bytes, arch->word_size, arch->big_endian) ^ caller.value[arch->pc]) &
             address_bits))
            continue;
        *operand = operand_at(type_pointer_to(context->pool, arch, &code),
                              ir_constant(context->pool, *address));
        return NULL;
    }
    return error_new(ERROR_INVALID,
                     "the return address is in a register here; use --at with a line "
                     "that comes after the function has saved it");
}
