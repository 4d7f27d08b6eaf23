/* Indexes a module's static variables, thread-locals and GOT entries by address. */
#include "debuginfo/typeinfer/statics.h"

#include <dwarf.h>
#include <uthash.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/ranges.h"
#include "debuginfo/elf/relocations.h"
#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/operand/tls.h"

enum { MAX_NESTING = 64, TABLE_BIAS = 0x8000, LOWEST_ADDRESS = 0x10000 };

/* Thread-locals are in the same index as addresses, with this added to their offsets. */
#define THREAD_KEY (UINT64_C(1) << 62)

enum depth { INDEXED_NOTHING, INDEXED_OUTER, INDEXED_ALL };

struct named {
    const char *name;
    Dwarf_Die die;
    UT_hash_handle hh;
};

struct section {
    uint64_t address, size;
};

struct table_entry {
    struct relocation relocation;
    UT_hash_handle hh;
};

struct statics {
    const struct arch *arch;
    struct module *module;
    struct name_index *name_index;
    UT_array *pool;
    struct section got, got_plt, toc, per_cpu;

    enum depth depth;
    UT_array *dies, *ranges; /* the value of a range is an index of `dies` */
    struct named *externals;
    bool has_relocations, has_searched_thread;
    const struct type *thread, *thread_head;
    struct table_entry *relocations;
    uint64_t fixed;
    struct abstract_value fixed_values[ARCH_MAX_REGISTERS];
};

static struct section section_named(const struct module *module, const char *name)
{
    GElf_Shdr header;

    if (!image_section(module->image, name, &header))
        return (struct section){0};
    return (struct section){header.sh_addr, header.sh_size};
}

static bool section_has(struct section section, uint64_t address)
{
    return address - section.address < section.size;
}

static void fix_register(struct statics *statics, int index, struct abstract_value value)
{
    if (index == REGISTER_NONE)
        return;
    statics->fixed |= REGISTER_BIT(index);
    statics->fixed_values[index] = value;
}

static const struct type *type_named(struct name_index *name_index, int tag, const char *name)
{
    struct index_entry entry;

    for (size_t cursor = 0; name_index_next(name_index, NAMES_OUTER, &cursor, &entry);) {
        Dwarf_Die die = entry_die(&entry);

        if (entry.tag == tag && !strcmp(entry.name, name))
            return type_load(name_index, &die);
    }
    return NULL;
}

/* Finds a symbol even if it is in no section, which module_symbols leaves out. Returns 0 if there
 * is none. */
static uint64_t absolute_symbol(struct module *module, const char *name)
{
    const struct image *image = module_debug_image(module);
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = module->is_executable ? image_section(image, ".symtab", &header) : NULL;
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (!strcmp(elf_strptr(image->elf, header.sh_link, symbol.st_name) ?: "", name))
            return symbol.st_value;
    return 0;
}

static void fix_registers(struct statics *statics)
{
    const struct linkage *linkage = statics->arch->linkage;
    const char *name = linkage->global_pointer_symbol;
    const uint64_t base = name                ? absolute_symbol(statics->module, name)
                          : statics->got.size ? statics->got.address + TABLE_BIAS
                                              : 0;

    if (base)
        fix_register(statics, linkage->global_pointer,
                     (struct abstract_value){ABSTRACT_STATIC, .offset = base});
    if (!statics->per_cpu.size) {
        fix_register(statics, statics->arch->thread_pointer,
                     (struct abstract_value){.kind = ABSTRACT_THREAD});
        return;
    }
    const struct type *task = type_named(statics->name_index, DW_TAG_structure_type, "task_struct");
    fix_register(statics, linkage->kernel_cpu, (struct abstract_value){.kind = ABSTRACT_CPU});
    if (task)
        fix_register(statics, linkage->kernel_task, abstract_pointer(task, 0));
}

struct statics *statics_new(const struct arch *arch, struct module *module)
{
    struct statics *statics = NEW(struct statics);

    *statics = (struct statics){
        arch,
        module,
        name_index_of(module),
        pool_new(),
        .got = section_named(module, ".got"),
        .got_plt = section_named(module, ".got.plt"),
        .toc = section_named(module, ".toc"),
        .per_cpu = section_named(module, ".data..percpu"),
        .dies = ARRAY_NEW(Dwarf_Die),
        .ranges = ARRAY_NEW(struct range),
    };
    fix_registers(statics);
    return statics;
}

void statics_free(struct statics *statics)
{
    if (!statics)
        return;
    HASH_CLEAR(hh, statics->externals);

    HASH_CLEAR(hh, statics->relocations);
    array_free(statics->pool);
    array_free(statics->dies);
    array_free(statics->ranges);
    free(statics);
}

uint64_t statics_fixed_registers(struct statics *statics,
                                 struct abstract_value values[ARCH_MAX_REGISTERS])
{
    for (int i = 0; i < statics->arch->register_count; i++)
        if (statics->fixed & REGISTER_BIT(i))
            values[i] = statics->fixed_values[i];
    return statics->fixed;
}

bool statics_is_address(const struct statics *statics, uint64_t constant)
{
    const struct image *image = statics->module->image;

    /* RISC-V builds an address from the nearest multiple of 4096, which may lie just outside the
     * segment. */
    return image->header.e_type == ET_EXEC && constant >= LOWEST_ADDRESS &&
           (image_segment_at(image, constant) || image_segment_at(image, constant - 0x800) ||
            image_segment_at(image, constant + 0x800));
}

static struct named *name_entry(struct statics *statics, struct named **table, const char *name)
{
    struct named *named;

    HASH_FIND_STR(*table, name, named);
    if (!named) {
        named = POOL_NEW(statics->pool, struct named, .name = name);
        HASH_ADD_KEYPTR(hh, *table, name, strlen(name), named);
    }
    return named;
}

const struct type *statics_pointer_to(struct statics *statics, const struct type *target)
{
    const void **pointer = name_index_memo(statics->name_index, MEMO_POINTER, (uintptr_t)target);

    if (!*pointer)
        *pointer = type_pointer_to(statics->name_index->pool, statics->arch, target);
    return *pointer;
}

const struct type *statics_complete(struct statics *statics, const struct type *type)
{
    return type_complete(statics->name_index, type);
}

/* Adds a variable without an end. Finding its size means loading its type, which is left until a
 * look-up finds it. */
static void index_at(struct statics *statics, uint64_t key, const Dwarf_Die *die)
{
    ranges_add(statics->ranges, key, UINT64_MAX, utarray_len(statics->dies));
    array_push(statics->dies, die);
}

static void index_variable(struct statics *statics, Dwarf_Die *die, bool is_inner)
{
    uint64_t address;
    bool is_thread_local;

    if (die_static_address(die, &address, &is_thread_local)) {
        index_at(statics, address + (is_thread_local ? THREAD_KEY : 0), die);
    } else if (dwarf_diename(die) && !is_inner) {

        struct named *named = name_entry(statics, &statics->externals, die_symbol_name(die));

        /* Prefer the definition, since a declaration may leave an array's length open. */
        if (!named->die.addr || (die_is_declaration(&named->die) && !die_is_declaration(die)))
            named->die = *die;
    }
}

static void index_children(struct statics *statics, Dwarf_Die *parent, bool is_inner, int nesting)
{
    DIE_FOREACH_CHILD (child, parent) {
        const int tag = dwarf_tag(&child);
        const bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                             tag == DW_TAG_inlined_subroutine;

        if (tag == DW_TAG_variable && is_inner == (statics->depth == INDEXED_ALL))
            index_variable(statics, &child, is_inner && !die_is_declaration(&child));
        else if (nesting < MAX_NESTING &&
                 (tag_is_namespace(tag) || (is_code && statics->depth == INDEXED_ALL)))
            index_children(statics, &child, is_inner || is_code, nesting + 1);
    }
}

/* On arm64 and RISC-V, gcc gives thread-locals no location, so their offsets are taken from their
 * symbols. */
static void index_thread_symbols(struct statics *statics)
{
    struct named *named;

    for (int source = 0; source < SYMBOLS_SOURCE_COUNT; source++) {
        UT_array *symbols = module_symbols(statics->module, source);

        ARRAY_FOREACH (const struct elf_symbol, symbol, symbols) {
            if (symbol->type != STT_TLS)
                continue;
            HASH_FIND(hh, statics->externals, symbol->name, strcspn(symbol->name, "@"), named);
            if (named && type_of(statics->name_index, &named->die)->size == symbol->size)
                index_at(statics, THREAD_KEY + symbol->address, &named->die);
        }
    }
}

/* Extends the index by one stage, and returns false if it is complete. The statics inside functions
 * come last, since finding them means reading most of the DWARF. */
static bool index_more(struct statics *statics)
{
    Dwarf_Die unit;

    if (statics->depth == INDEXED_ALL)
        return false;
    statics->depth++;
    for (Dwarf_CU *cursor = NULL; module_next_unit(statics->module, &cursor, &unit);)
        index_children(statics, &unit, false, 0);
    if (statics->depth == INDEXED_OUTER)
        index_thread_symbols(statics);
    ranges_sort(statics->ranges);
    return true;
}

static const struct type *external_type(struct statics *statics, const char *symbol)
{
    struct named *named;

    if (statics->depth == INDEXED_NOTHING)
        index_more(statics);
    HASH_FIND(hh, statics->externals, symbol, strcspn(symbol, "@"), named);
    return named ? type_of(statics->name_index, &named->die) : NULL;
}

static bool find_indexed(struct statics *statics, uint64_t key, uint64_t size,
                         struct enclosing_variable *holder)
{
    const struct range *range = ranges_find(statics->ranges, key);

    if (!range)
        return false;
    Dwarf_Die *die = &ARRAY_DATA(Dwarf_Die, statics->dies)[range->value];
    *holder = (struct enclosing_variable){type_of(statics->name_index, die), dwarf_diename(die),
                                          .offset = key - range->start};
    return (uint64_t)holder->offset < MAX(holder->type->size, size);
}

static bool find_variable(struct statics *statics, uint64_t address,
                          struct enclosing_variable *holder)
{
    const struct elf_symbol *symbol = module_symbol_at(statics->module, address);

    /* A literal has no symbol, so the index need not be built for it. */
    if (!symbol && !section_has(statics->per_cpu, address))
        return false;
    if (symbol && elf_symbol_is_function(symbol))
        return false;
    do {
        /* A flexible array makes a variable larger than its type. */
        if (find_indexed(statics, address, 0, holder) ||
            (symbol && find_indexed(statics, address, symbol->size, holder) &&
             address - holder->offset == symbol->address))
            return true;
        const struct type *type =
            symbol && symbol->is_global ? external_type(statics, symbol->name) : NULL;
        if (type && !find_indexed(statics, address, 0, holder))
            *holder = (struct enclosing_variable){type, symbol->name,
                                                  .offset = address - symbol->address};
        if (type)
            return true;
    } while (index_more(statics));
    return false;
}

/* Finds an offset from the thread pointer in glibc's struct pthread. That starts at the thread
 * pointer if thread-locals lie below it, and otherwise ends before the thread control block. */
static bool find_thread_record(struct statics *statics, int64_t offset,
                               struct enclosing_variable *holder)
{
    const struct tls_layout *tls = &statics->arch->tls;

    if (tls->is_below ? offset < 0 : offset >= -tls->bias)
        return false;
    if (!TAKE_AS(statics->has_searched_thread, true)) {
        statics->thread = type_named(statics->name_index, DW_TAG_structure_type, "pthread");
        statics->thread_head = type_named(statics->name_index, DW_TAG_typedef, "tcbhead_t");
    }
    if (!statics->thread || !statics->thread_head)
        return false;
    Dwarf_Die die = statics->thread->die;
    uint64_t alignment = 16;
    die_number(&die, DW_AT_alignment, &alignment);
    const int64_t head = tls->is_below || tls->control_block ? 0 : statics->thread_head->size;
    if (!tls->is_below)
        offset += tls->bias + head;
    if (head && offset >= 0)
        *holder = (struct enclosing_variable){statics->thread_head, .offset = offset};
    else
        *holder = (struct enclosing_variable){
            statics->thread,
            .offset =
                offset + (tls->is_below ? 0 : statics->thread->size + (-head & (alignment - 1)))};
    return (uint64_t)holder->offset < holder->type->size;
}

bool statics_find(struct statics *statics, const struct abstract_value *address,
                  struct enclosing_variable *holder)
{
    uint64_t offset = address->offset;
    struct tls_segment segment;

    if (address->kind == ABSTRACT_STATIC) {
        if (!find_variable(statics, offset, holder))
            return false;
        holder->is_per_cpu = section_has(statics->per_cpu, offset);
        return true;
    }
    if (!module_tls(statics->module, &segment))
        return false;
    if (address->kind == ABSTRACT_THREAD && find_thread_record(statics, address->offset, holder))
        return true;
    if (address->kind == ABSTRACT_THREAD) {
        if (!statics->module->is_executable)
            return false;
        offset -= tls_executable_offset(statics->arch, &segment);
    }
    if (offset >= segment.size)
        return false;
    do {
        if (find_indexed(statics, THREAD_KEY + offset, 0, holder))
            return true;
    } while (index_more(statics));
    return false;
}

static bool is_guard(const char *symbol)
{
    return symbol && !strncmp(symbol, "__stack_chk_guard", strlen("__stack_chk_guard"));
}

bool statics_is_canary(struct statics *statics, const struct abstract_value *address)
{
    const int16_t canary = statics->arch->linkage->canary;
    const bool is_relative = address->kind == ABSTRACT_THREAD ||
                             (address->kind == ABSTRACT_STATIC && statics->per_cpu.size);

    if (address->kind == ABSTRACT_CANARY || (canary && is_relative && address->offset == canary))
        return true;
    const struct elf_symbol *symbol = address->kind == ABSTRACT_STATIC
                                          ? module_symbol_at(statics->module, address->offset)
                                          : NULL;
    return symbol && is_guard(symbol->name);
}

static bool is_in_table(const struct statics *statics, uint64_t address)
{
    return section_has(statics->got, address) || section_has(statics->got_plt, address) ||
           section_has(statics->toc, address);
}

static bool index_relocation(const struct relocation *relocation, void *context)
{
    struct statics *statics = context;

    if (is_in_table(statics, relocation->address)) {
        struct table_entry *entry =
            POOL_NEW(statics->pool, struct table_entry, .relocation = *relocation);

        HASH_ADD(hh, statics->relocations, relocation.address, sizeof(uint64_t), entry);
    }
    return false;
}

/* The relocation of a GOT entry. If it has none, or only a packed relative one, the file holds the
 * entry's value. */
static struct relocation relocation_at(struct statics *statics, uint64_t address)
{
    const struct image *image = statics->module->image;
    const struct table_entry *found;

    if (!TAKE_AS(statics->has_relocations, true))
        relocations_visit(image, index_relocation, statics);
    HASH_FIND(hh, statics->relocations, &address, sizeof(address), found);
    return found ? found->relocation
                 : (struct relocation){address, .is_defined = true,
                                       .value = image_word(image, address)};
}

const char *statics_table_symbol(struct statics *statics, uint64_t address)
{
    return is_in_table(statics, address) ? relocation_at(statics, address).symbol : NULL;
}

/* The abstract value that a relocation produces. `kind` is the result's kind if the symbol is
 * defined in this module. */
static struct abstract_value relocated(struct statics *statics, const struct relocation *relocation,
                                       enum abstract_kind kind)
{
    if (is_guard(relocation->symbol))
        return (struct abstract_value){.kind = ABSTRACT_CANARY};
    if (relocation->is_defined)
        return (struct abstract_value){kind, .offset = relocation->value};
    const struct type *type =
        relocation->symbol ? external_type(statics, relocation->symbol) : NULL;
    if (!type)
        return abstract_unknown(REASON_UNDESCRIBED);
    return (struct abstract_value){kind == ABSTRACT_THREAD_OFFSET ? kind : ABSTRACT_POINTER,
                                   .offset = relocation->value, .target = type};
}

bool statics_table_entry(struct statics *statics, uint64_t address, struct abstract_value *content,
                         const char **symbol)
{
    const struct arch *arch = statics->arch;
    struct enclosing_variable holder = {&type_void, .offset = 0};

    if (!is_in_table(statics, address))
        return false;
    const struct relocation relocation = relocation_at(statics, address);
    const bool is_offset = relocation.type == arch->linkage->thread_offset;
    *content =
        relocated(statics, &relocation, is_offset ? ABSTRACT_THREAD_OFFSET : ABSTRACT_STATIC);
    /* In a static program, the linker has worked out the offsets of thread-locals. */
    if (!relocation.type && !image_segment_at(statics->module->image, relocation.value))
        *content = abstract_constant(relocation.value);
    if (content->kind == ABSTRACT_POINTER)
        holder.type = content->target;
    else if (content->kind == ABSTRACT_STATIC &&
             !(statics_find(statics, content, &holder) && !holder.offset))
        holder = (struct enclosing_variable){&type_void, .offset = 0};
    *symbol = relocation.symbol ?: holder.name;

    content->type = is_offset || abstract_is_constant(content)
                        ? type_integer(arch->word_size, true)
                        : statics_pointer_to(statics, holder.type);
    return true;
}

bool statics_thread_call(struct statics *statics, const struct abstract_value *entry,
                         bool by_descriptor, struct abstract_value *result)
{
    const struct linkage *linkage = statics->arch->linkage;

    if (entry->kind != ABSTRACT_STATIC || entry->stride)
        return false;
    struct relocation relocation = relocation_at(statics, entry->offset);
    if (!relocation.type ||
        relocation.type != (by_descriptor ? linkage->thread_descriptor : linkage->thread_module))
        return false;
    if (!by_descriptor) {
        relocation = relocation_at(statics, entry->offset + statics->arch->word_size);
        relocation.value += relocation.type ? 0 : linkage->block_bias;
    }
    *result = relocated(statics, &relocation,
                        by_descriptor ? ABSTRACT_THREAD_OFFSET : ABSTRACT_THREAD_BLOCK);
    return true;
}
