/* Reads ELF symbol tables, and indexes them by address. */
#include "debuginfo/elf/symbol_table.h"

#include <string.h>

#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/ranges.h"
#include "debuginfo/names/names.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

/* A range's value packs three fields, from the top bits down: how much the symbol is preferred
 * among its aliases, its table, and its index there. */
enum { VALUE_PREFERENCE_SHIFT = 40, VALUE_SOURCE_SHIFT = 32 };

struct symbol_tables {
    UT_array *symbols[SYMBOLS_SOURCE_COUNT];
    UT_array *by_address;
};

struct raw_table {
    Elf_Data *symbols, *versions;
    struct span names;
};

static void tables_free(void *data)
{
    struct symbol_tables *tables = data;

    for (size_t i = 0; i < SYMBOLS_SOURCE_COUNT; i++)
        array_free(tables->symbols[i]);
    array_free(tables->by_address);
    free(tables);
}

static struct symbol_tables *tables_of(struct module *module)
{
    struct cached_part *slot = &module->parts[PART_SYMBOLS];

    if (!slot->data)
        *slot = (struct cached_part){NEW(struct symbol_tables), tables_free};
    return slot->data;
}

static struct raw_table full_table(struct image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = image_section(image, ".symtab", &header);

    return (struct raw_table){.symbols = elf_getdata(section, NULL),
                              .names = image_contents(image, ".strtab", NULL)};
}

/* PT_DYNAMIC gives no sizes for these tables, so each is taken to end where the next one starts. */
static Elf_Data *dynamic_table(const struct image *image, int64_t tag, Elf_Type type)
{
    static const int64_t tables[] = {DT_STRTAB, DT_HASH,    DT_GNU_HASH, DT_VERSYM,
                                     DT_VERDEF, DT_VERNEED, DT_RELA,     DT_REL};
    uint64_t address, other;

    if (!image_dynamic(image, tag, &address))
        return NULL;
    struct span span = image_bytes_at(image, address);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (image_dynamic(image, tables[i], &other) && other > address)
            span.size = MIN(span.size, other - address);
    if (!span.size)
        return NULL;
    return elf_getdata_rawchunk(image->elf, span.bytes - image->file.bytes, span.size, type);
}

/* Finds .dynsym through PT_DYNAMIC, which also works for a file without section headers. */
static struct raw_table exported_table(const struct image *image)
{
    uint64_t names;

    if (!image_dynamic(image, DT_STRTAB, &names))
        return (struct raw_table){0};
    return (struct raw_table){.symbols = dynamic_table(image, DT_SYMTAB, ELF_T_SYM),
                              .versions = dynamic_table(image, DT_VERSYM, ELF_T_HALF),
                              .names = image_bytes_at(image, names)};
}

static bool is_code(const struct image *image, const GElf_Sym *raw)
{
    GElf_Shdr header;

    return gelf_getshdr(elf_getscn(image->elf, raw->st_shndx), &header) &&
           (header.sh_flags & SHF_EXECINSTR) && raw->st_value - header.sh_addr < header.sh_size;
}

/* Also false for an assembler's own markers: mapping symbols such as $x and $d, and .L labels. */
static bool has_address(const GElf_Sym *raw, const char *name)
{
    return raw->st_shndx != SHN_UNDEF && raw->st_shndx != SHN_ABS &&
           GELF_ST_TYPE(raw->st_info) != STT_SECTION && name[0] && name[0] != '$' &&
           strncmp(name, ".L", 2) != 0;
}

static bool is_old_version(const struct raw_table *table, int index, const char *name)
{
    const char *at = strchr(name, '@');
    GElf_Versym version;

    if (gelf_getversym(table->versions, index, &version))
        return version & VERSION_IS_HIDDEN;
    return at && at[1] != '@';
}

static void read_table(const struct image *image, struct raw_table table, UT_array *symbols)
{
    const struct arch *arch = arch_of_elf_header(image->file.bytes, image->file.size);
    uint8_t (*const local_entry)(uint8_t) = arch ? arch->linkage->local_entry : NULL;
    const char *file = NULL;
    GElf_Sym raw;

    for (int i = 1; gelf_getsym(table.symbols, i, &raw); i++) {
        const char *name = span_string(table.names, raw.st_name) ?: "";
        const int type = GELF_ST_TYPE(raw.st_info), binding = GELF_ST_BIND(raw.st_info);

        if (type == STT_FILE)
            file = name[0] ? name : NULL;
        else if (has_address(&raw, name))
            array_push(symbols,
                       &(struct elf_symbol){
                           .name = name,
                           .file = binding == STB_LOCAL ? file : NULL,
                           .address = raw.st_value,
                           .size = raw.st_size,
                           .type = type == STT_NOTYPE && is_code(image, &raw) ? STT_FUNC : type,
                           .local_entry = local_entry ? local_entry(raw.st_other) : 0,
                           .is_global = binding != STB_LOCAL,
                           .is_weak = binding == STB_WEAK,
                           .is_old_version = is_old_version(&table, i, name),
                           .is_protected = GELF_ST_VISIBILITY(raw.st_other) != STV_DEFAULT,
                       });
    }
}

static void read_separate_table(struct module *module, UT_array *symbols)
{
    struct image *debug_file = module_debug_image(module);

    read_table(debug_file, full_table(debug_file), symbols);
    if (utarray_len(symbols) || !(module->embedded_file = image_open_embedded(module->image)))
        return;
    /* The embedded table leaves out what is exported. */
    read_table(module->embedded_file, full_table(module->embedded_file), symbols);
    read_table(module->image, exported_table(module->image), symbols);
}

UT_array *module_symbols(struct module *module, enum symbol_source source)
{
    UT_array **symbols = &tables_of(module)->symbols[source];
    struct image *image = module->image;
    GElf_Shdr header;

    if (*symbols)
        return *symbols;
    *symbols = ARRAY_NEW(struct elf_symbol);
    if (!image || (source == SYMBOLS_SEPARATE && image_section(image, ".symtab", &header)))
        return *symbols;
    if (source == SYMBOLS_SEPARATE)
        read_separate_table(module, *symbols);
    else
        read_table(image, source == SYMBOLS_EXPORTED ? exported_table(image) : full_table(image),
                   *symbols);
    ARRAY_FOREACH (struct elf_symbol, symbol, *symbols)
        if (elf_symbol_is_function(symbol))
            symbol->address = image_code_of(module->image, symbol->address);
    return *symbols;
}

struct elf_symbol *module_symbol_named(struct module *module, const char *name)
{
    const size_t length = strlen(name);
    struct elf_symbol *found = NULL;

    for (enum symbol_source source = SYMBOLS_EXPORTED; source <= SYMBOLS_OWN; source++) {
        UT_array *symbols = module_symbols(module, source);

        ARRAY_FOREACH (struct elf_symbol, symbol, symbols) {
            if (strncmp(symbol->name, name, length) != 0 ||
                (symbol->name[length] && symbol->name[length] != '@'))
                continue;
            if (symbol->is_global && !symbol->is_old_version)
                return symbol;
            found = found ?: symbol;
        }
    }
    return found;
}

/* Ranks the aliases at one address, so that the name which people write wins: `malloc`, and not
 * `__libc_malloc` or `cfree`. */
static uint64_t preference(const struct elf_symbol *symbol)
{
    const size_t underscores = MIN(strspn(symbol->name, "_"), 3);

    return (symbol->size != 0) << 6 | symbol->is_global << 5 | !symbol->is_old_version << 4 |
           (3 - underscores) << 1 | !symbol->is_weak;
}

static struct elf_symbol *symbol_of(const struct symbol_tables *tables, const struct range *range)
{
    const UT_array *symbols = tables->symbols[(uint8_t)(range->value >> VALUE_SOURCE_SHIFT)];

    return ARRAY_DATA(struct elf_symbol, symbols) + (uint32_t)range->value;
}

static uint64_t section_end(const struct image *image, uint64_t address)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            address - header.sh_addr < header.sh_size)
            return header.sh_addr + header.sh_size;
    return address + 1;
}

/* Assembly code often gives a function no size. In a full symbol table, such a function is taken to
 * extend to the next symbol. */
static void extend_labels(const struct module *module, const struct symbol_tables *tables)
{
    struct range *ranges = ARRAY_DATA(struct range, tables->by_address);
    const size_t count = utarray_len(tables->by_address);
    uint64_t max_end = 0;

    for (size_t i = 0; i < count; i++) {
        const struct elf_symbol *symbol = symbol_of(tables, &ranges[i]);

        if (!symbol->size && max_end <= ranges[i].start)
            ranges[i].end = MIN(i + 1 < count ? ranges[i + 1].start : UINT64_MAX,
                                section_end(module->image, symbol->address));
        ranges[i].max_end = max_end = MAX(max_end, ranges[i].end);
    }
}

static void index_by_address(struct module *module, struct symbol_tables *tables)
{
    enum symbol_source source = SYMBOLS_OWN;

    if (!utarray_len(module_symbols(module, source)))
        source = SYMBOLS_SEPARATE;
    if (!utarray_len(module_symbols(module, source)))
        source = SYMBOLS_EXPORTED;
    const UT_array *symbols = module_symbols(module, source);
    uint64_t place = (uint64_t)source << VALUE_SOURCE_SHIFT;

    tables->by_address = ARRAY_NEW(struct range);
    ARRAY_FOREACH (const struct elf_symbol, symbol, symbols) {
        if (symbol->type != STT_TLS && (symbol->size || elf_symbol_is_function(symbol)))
            ranges_add(tables->by_address, symbol->address, symbol->address + MAX(symbol->size, 1),
                       preference(symbol) << VALUE_PREFERENCE_SHIFT | place);
        place++;
    }
    ranges_sort(tables->by_address);
    if (source != SYMBOLS_EXPORTED)
        extend_labels(module, tables);
}

struct elf_symbol *module_symbol_at(struct module *module, uint64_t address)
{
    struct symbol_tables *tables = tables_of(module);

    if (!tables->by_address)
        index_by_address(module, tables);
    const struct range *range = ranges_find(tables->by_address, address);
    return range ? symbol_of(tables, range) : NULL;
}

const char *elf_symbol_name(struct module *module, struct elf_symbol *symbol)
{
    if (symbol->shown)
        return symbol->shown;
    const size_t length = strcspn(symbol->name, "@");
    const char *plain = symbol->name;
    if (plain[length])
        plain = module_keep(module, xstrndup(plain, length));
    char *demangled = name_demangle(plain, false);
    return symbol->shown = demangled ? module_keep(module, demangled) : plain;
}

bool elf_symbol_is_function(const struct elf_symbol *symbol)
{
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}
