/* Recognises a library type by its name, and finds its members by theirs. The names differ between
 * versions of a library, and so does how deeply the members are nested. */
#include <dwarf.h>
#include <fnmatch.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/library/library.h"
#include "debuginfo/names/scoped_name.h"

enum { MAX_VISITS = 1 << 10 };

enum element_source {
    FROM_ARGUMENT, /* the first template argument */
    FROM_MAP,      /* the first template argument is the key, and the second the element */
    FROM_MEMBER,   /* the type of FIELD_CONTENT, or what FIELD_DATA points to */
    FROM_BYTES,
};

struct pattern {
    const char *names; /* for fnmatch with FNM_EXTMATCH */
    enum library_kind kind;
    enum library_vendor vendor;
    enum element_source source;
    /* The type matches only if it has all of these. "a|b" is a or else b, and "a.b" is b in a. */
    const char *fields[FIELD_COUNT];
    bool is_view;
};

#define GNU VENDOR_LIBSTDCXX
#define LLVM VENDOR_LIBCXX
#define GNU_TREE {[FIELD_HEAD] = "_M_header", [FIELD_LENGTH] = "_M_node_count"}
#define LLVM_TREE {[FIELD_HEAD] = "__pair1_|__end_node_", [FIELD_LENGTH] = "__pair3_|__size_"}
#define GNU_HASH                                                                                   \
    {[FIELD_DATA] = "_M_buckets",                                                                  \
     [FIELD_CAPACITY] = "_M_bucket_count",                                                         \
     [FIELD_HEAD] = "_M_before_begin",                                                             \
     [FIELD_LENGTH] = "_M_element_count"}
#define LLVM_HASH                                                                                  \
    {[FIELD_DATA] = "__bucket_list_",                                                              \
     [FIELD_HEAD] = "__p1_|__first_node_",                                                         \
     [FIELD_LENGTH] = "__p2_|__size_"}
#define RUST_SLICE {[FIELD_DATA] = "data_ptr", [FIELD_LENGTH] = "length"}
#define RUST_VEC {[FIELD_DATA] = "pointer", [FIELD_LENGTH] = "len", [FIELD_CAPACITY] = "cap"}

// clang-format off
static const struct pattern patterns[] = {
    {"std::basic_string_view", LIBRARY_STRING, GNU,
     .fields = {[FIELD_DATA] = "_M_str", [FIELD_LENGTH] = "_M_len"}, true},
    {"std::basic_string_view", LIBRARY_STRING, LLVM,
     .fields = {[FIELD_DATA] = "__data_|__data", [FIELD_LENGTH] = "__size_|__size"}, true},
    {"std::vector", LIBRARY_BITS, GNU,
     .fields = {[FIELD_DATA] = "_M_start._M_p", [FIELD_END] = "_M_finish._M_p",
                [FIELD_LIMIT] = "_M_end_of_storage"}},
    {"std::vector", LIBRARY_BITS, LLVM,
     .fields = {[FIELD_DATA] = "__begin_", [FIELD_LENGTH] = "__size_"}},
    {"std::vector", LIBRARY_VECTOR, GNU,
     .fields = {[FIELD_DATA] = "_M_start", [FIELD_END] = "_M_finish",
                [FIELD_LIMIT] = "_M_end_of_storage"}},
    {"std::vector", LIBRARY_VECTOR, LLVM,
     .fields = {[FIELD_DATA] = "__begin_", [FIELD_END] = "__end_",
                [FIELD_LIMIT] = "__end_cap_|__cap_"}},
    {"std::span", LIBRARY_VECTOR, GNU,
     .fields = {[FIELD_DATA] = "_M_ptr|__data_|__data",
                [FIELD_LENGTH] = "_M_extent_value|__size_|__size"}, true},
    {"std::span", LIBRARY_VECTOR, GNU, .fields = {[FIELD_DATA] = "_M_ptr|__data_|__data"}, true},
    {"std::deque", LIBRARY_DEQUE, GNU,
     .fields = {[FIELD_DATA] = "_M_start._M_cur", [FIELD_END] = "_M_finish._M_cur"}},
    {"std::deque", LIBRARY_DEQUE, LLVM,
     .fields = {[FIELD_DATA] = "__map_.__begin_", [FIELD_START] = "__start_",
                [FIELD_LENGTH] = "__size_"}},
    {"std::list", LIBRARY_LIST, GNU,
     .fields = {[FIELD_HEAD] = "_M_node", [FIELD_LENGTH] = "_M_size"}},
    {"std::list", LIBRARY_LIST, LLVM,
     .fields = {[FIELD_HEAD] = "__end_", [FIELD_LENGTH] = "__size_alloc_|__size_"}},
    {"std::?(multi)map", LIBRARY_TREE, GNU, FROM_MAP, .fields = GNU_TREE},
    {"std::?(multi)map", LIBRARY_TREE, LLVM, FROM_MAP, .fields = LLVM_TREE},
    {"std::?(multi)set", LIBRARY_TREE, GNU, .fields = GNU_TREE},
    {"std::?(multi)set", LIBRARY_TREE, LLVM, .fields = LLVM_TREE},
    {"std::unordered_?(multi)map", LIBRARY_HASH, GNU, FROM_MAP, .fields = GNU_HASH},
    {"std::unordered_?(multi)map", LIBRARY_HASH, LLVM, FROM_MAP, .fields = LLVM_HASH},
    {"std::unordered_?(multi)set", LIBRARY_HASH, GNU, .fields = GNU_HASH},
    {"std::unordered_?(multi)set", LIBRARY_HASH, LLVM, .fields = LLVM_HASH},
    {"std::unique_ptr", LIBRARY_POINTER, GNU, .fields = {[FIELD_DATA] = "_M_t._M_t|__ptr_"}},
    {"std::@(shared|weak)_ptr", LIBRARY_POINTER, GNU,
     .fields = {[FIELD_DATA] = "_M_ptr", [FIELD_OWNERS] = "_M_pi"}},
    {"std::@(shared|weak)_ptr", LIBRARY_POINTER, LLVM,
     .fields = {[FIELD_DATA] = "__ptr_", [FIELD_OWNERS] = "__cntrl_"}},
    {"std::optional", LIBRARY_OPTIONAL, GNU,
     .fields = {[FIELD_FLAG] = "_M_engaged|__engaged_", [FIELD_CONTENT] = "_M_value|__val_"}},
    {"std::atomic", LIBRARY_WRAPPER, GNU, FROM_MEMBER,
     .fields = {[FIELD_CONTENT] = "_M_i|_M_p|_M_fp|__a_value"}},
    {"std::array", LIBRARY_WRAPPER, GNU, FROM_MEMBER,
     .fields = {[FIELD_CONTENT] = "_M_elems|__elems_"}},
    {"std::@(stack|queue|priority_queue)", LIBRARY_WRAPPER, GNU, FROM_MEMBER,
     .fields = {[FIELD_CONTENT] = "c"}},

    {"alloc::string::String", LIBRARY_STRING, VENDOR_RUST, FROM_BYTES, .fields = RUST_VEC},
    {"@(&str|&mut str|*Box<str[,>]*)", LIBRARY_STRING, VENDOR_RUST, FROM_BYTES, RUST_SLICE, true},
    {"@(&|&mut |*Box<)[[]*", LIBRARY_VECTOR, VENDOR_RUST, FROM_MEMBER, RUST_SLICE, true},
    {"alloc::vec::Vec", LIBRARY_VECTOR, VENDOR_RUST, .fields = RUST_VEC},
    {"alloc::@(rc::Rc|sync::Arc)", LIBRARY_POINTER, VENDOR_RUST,
     .fields = {[FIELD_DATA] = "pointer", [FIELD_OWNERS] = "pointer"}},
    {"core::option::Option", LIBRARY_OPTIONAL, VENDOR_RUST, FROM_MEMBER,
     .fields = {[FIELD_CONTENT] = "Some.__0"}},
    {"core::cell::@(Cell|RefCell|UnsafeCell)", LIBRARY_WRAPPER, VENDOR_RUST,
     .fields = {[FIELD_CONTENT] = "value"}},
    {"std::sync::*@(Mutex|RwLock)", LIBRARY_WRAPPER, VENDOR_RUST,
     .fields = {[FIELD_CONTENT] = "data"}},
    {"core::sync::atomic::Atomic*", LIBRARY_WRAPPER, VENDOR_RUST, FROM_MEMBER,
     .fields = {[FIELD_CONTENT] = "v.value|p.value"}},
    /* What thread_local! keeps its value in. Rust has changed that several times. */
    {"std::*local*::@(Storage|Key)", LIBRARY_WRAPPER, VENDOR_RUST,
     .fields = {[FIELD_CONTENT] = "Alive.__0|Some.__0|val|value"}},

    {"*", LIBRARY_STRING, VENDOR_GO, FROM_BYTES,
     {[FIELD_DATA] = "str", [FIELD_LENGTH] = "len"}, true},
    {"*", LIBRARY_VECTOR, VENDOR_GO, FROM_MEMBER,
     {[FIELD_DATA] = "array", [FIELD_LENGTH] = "len", [FIELD_CAPACITY] = "cap"}, false},
};
// clang-format on

static bool has_parts(const struct member *member)
{
    return member->type && member->kind != MEMBER_VIRTUAL_BASE && member->type->kind == TYPE_STRUCT;
}

/* Narrows `place` to a member of that name at any depth. A direct member comes first. */
static bool find_nested(struct member *place, const char *name, int *visits)
{
    const struct type *type = place->type;

    for (int is_deep = 0; is_deep <= 1 && type->kind == TYPE_STRUCT; is_deep++) {
        for (size_t i = 0; i < type->count && ++*visits < MAX_VISITS; i++) {
            struct member inner = type->members[i];

            inner.offset += place->offset;
            if (is_deep ? has_parts(&inner) && find_nested(&inner, name, visits)
                        : inner.type && inner.name && !strcmp(inner.name, name)) {
                *place = inner;
                return true;
            }
        }
    }
    return false;
}

/* `choices` is as in struct pattern. */
static bool find_field(const struct type *type, const char *choices, struct member *place)
{
    AUTO_FREE char *copy = xstrdup(choices);

    for (char *rest = copy, *path; (path = strsep(&rest, "|"));) {
        bool is_found = true;

        *place = (struct member){.type = type};
        for (const char *name; is_found && (name = strsep(&path, "."));)
            is_found = find_nested(place, name, &(int){0});
        if (is_found)
            return true;
    }
    return false;
}

static bool find_argument(const struct type *type, int tag, unsigned position, Dwarf_Die *argument)
{
    Dwarf_Die die = type->die;

    DIE_FOREACH_CHILD (child, &die)
        if (dwarf_tag(&child) == tag && !position--) {
            *argument = child;
            return true;
        }
    return false;
}

static const struct type *type_argument(const struct type *type, unsigned position)
{
    Dwarf_Die argument;

    if (!find_argument(type, DW_TAG_template_type_parameter, position, &argument))
        return NULL;
    return dwarf_hasattr(&argument, DW_AT_type) ? type_of(type->name_index, &argument) : &type_void;
}

static bool is_argument_called(const struct type *type, unsigned position, const char *prefix)
{
    const struct type *argument = type_argument(type, position);
    AUTO_TEXT(name);

    if (argument)
        type_name(argument, &name);
    return !fnmatch(prefix, utstring_body(&name), FNM_EXTMATCH);
}

/* The qualified name without template arguments and inline namespaces. Rust's slices keep their
 * own names, such as `&[u8]`. */
static char *plain_name(const struct type *type, const char *qualified)
{
    Dwarf_Die die = type->die;
    struct scoped_name name;
    AUTO_TEXT(text);

    if (type->count == 2 && !strcmp(type->members->name ?: "", "data_ptr"))
        return xstrdup(dwarf_diename(&die) ?: "");
    scoped_name_parse(qualified, &name);
    for (size_t i = 0; i < name.count; i++) {
        const struct name_piece word = name.parts[i].word;

        if (i + 1 == name.count || strncmp(word.start, "__", 2) != 0)
            utstring_printf(&text, "%s%.*s", i ? "::" : "", (int)(word.end - word.start),
                            word.start);
    }
    return xstrdup(utstring_body(&text));
}

static struct library_type empty_description(enum library_kind kind, enum library_vendor vendor)
{
    struct library_type library = {kind, .vendor = vendor};

    for (size_t i = 0; i < FIELD_COUNT; i++)
        library.offsets[i] = FIELD_ABSENT;
    return library;
}

/* clang only declares std::string, so its layout comes from the ABI. */
static bool describe_string(const struct type *type, const char *qualified, unsigned word,
                            struct library_type *library)
{
    static const struct type byte = {TYPE_CHARACTER, 1, true, .name = "char"};
    const bool is_gnu = !fnmatch("std::__cxx11::basic_string<*", qualified, 0);

    if (!type->size || (!is_gnu && fnmatch("std::__1::basic_string<*", qualified, 0)))
        return false;
    *library = empty_description(LIBRARY_STRING, is_gnu ? GNU : LLVM);
    library->element = type_argument(type, 0)
                           ?: strstr(qualified, "<wchar_t") ? type_integer(4, true)
                                                            : &byte;

    /* An allocator with state comes first in libstdc++, and last in libc++. */
    const int64_t skipped = is_gnu ? (int64_t)type->size - 2 * word - 16 : 0;
    library->offsets[FIELD_DATA] = is_gnu ? skipped : 2 * word;
    library->offsets[FIELD_LENGTH] = skipped + word;
    library->offsets[FIELD_CAPACITY] = is_gnu ? skipped + 2 * word : 0;
    return skipped >= 0 && type->size >= UINT64_C(3) * word && library->element->size;
}

/* Rust keeps the tag of an Option where it finds room, often in the content itself. */
static bool find_option_flag(const struct type *type, struct library_type *library)
{
    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (member->kind == MEMBER_DISCRIMINANT) {
            library->offsets[FIELD_FLAG] = (int64_t)member->offset;
            library->flag_size = MIN(member->size, sizeof(uint64_t));
        } else if (member->kind == MEMBER_VARIANT && member->name) {
            library->flag_value = member->tag;
            library->flag_means_full = !strcmp(member->name, "Some");
        }
    }
    return library->flag_size;
}

/* The pointer of an Rc or Arc leads to the counts, which the content follows. */
static bool find_counted_content(const struct type *pointer, struct library_type *library)
{
    const struct type *block = pointer->kind == TYPE_POINTER ? type_target(pointer) : &type_void;
    struct member strong, content;

    if (!find_field(block, "strong", &strong) || !block->count)
        return false;
    content = block->members[block->count - 1];
    library->owners_offset = strong.offset;
    library->content_offset = content.offset;
    return true;
}

/* Fills in what is particular to one kind. `found` has the member for each field. */
static bool complete(const struct type *type, const char *name, const struct member *found,
                     unsigned word, struct library_type *library)
{
    Dwarf_Die extent, die = type->die;

    switch (library->kind) {
    case LIBRARY_VECTOR:
        return library_has(library, FIELD_LENGTH) || library_has(library, FIELD_END) ||
               (find_argument(type, DW_TAG_template_value_parameter, 0, &extent) &&
                die_number(&extent, DW_AT_const_value, &library->fixed_length));
    case LIBRARY_HASH:
    case LIBRARY_TREE:
        if (library->kind == LIBRARY_HASH && library->vendor == LLVM)
            library->offsets[FIELD_CAPACITY] = library->offsets[FIELD_DATA] + word;
        library->has_equal_keys = strstr(name, "multi");
        library->has_default_keys = is_argument_called(type, 2, "std::?(__1::)@(less|hash)<*");
        return true;
    case LIBRARY_POINTER:
        if (library->vendor == VENDOR_RUST)
            return find_counted_content(found[FIELD_DATA].type, library);
        /* libstdc++ puts a deleter with state before the pointer. */
        if (!strcmp(found[FIELD_DATA].name, "_M_t"))
            library->offsets[FIELD_DATA] = (int64_t)type->size - word;
        if (library->element->kind == TYPE_ARRAY && !library->element->count)
            library->element = library->element->target;
        library->owners_offset = word;
        return true;
    case LIBRARY_OPTIONAL:
        library->flag_size = library->vendor != VENDOR_RUST;
        return library->flag_size || find_option_flag(type, library);
    case LIBRARY_WRAPPER:
        /* Rust's atomics hold a byte for a bool and, in newer versions, an aligned struct. */
        if (!fnmatch("Atomic@(Bool|<bool>)", dwarf_diename(&die) ?: "", FNM_EXTMATCH))
            library->element = &type_bool;
        else if (strstr(name, "::Atomic") && library->element->kind == TYPE_STRUCT &&
                 library->element->count == 1 && member_is_stored(library->element->members))
            library->element = library->element->members->type;
        return true;
    default:
        return true;
    }
}

static const struct type *element_of(const struct type *type, const struct pattern *pattern,
                                     const struct member *found)
{
    if (pattern->kind == LIBRARY_BITS)
        return &type_bool;
    if (pattern->source == FROM_BYTES)
        return type_integer(1, false);
    if (pattern->source != FROM_MEMBER)
        return type_argument(type, pattern->source == FROM_MAP);
    if (pattern->fields[FIELD_CONTENT])
        return found[FIELD_CONTENT].type;
    return found[FIELD_DATA].type->kind == TYPE_POINTER ? type_target(found[FIELD_DATA].type)
                                                        : NULL;
}

static bool match(const struct type *type, const char *name, const struct pattern *pattern,
                  unsigned word, struct library_type *library)
{
    struct member found[FIELD_COUNT] = {0};

    /* A struct that a Go programmer wrote can have members of the same names, but has no such
     * kind. */
    enum { GO_KIND = 0x2900, GO_SLICE = 23, GO_STRING = 24 };
    Dwarf_Die die = type->die;
    if (fnmatch(pattern->names, name, FNM_EXTMATCH) ||
        (pattern->vendor == VENDOR_GO &&
         die_constant(&die, GO_KIND) != (pattern->kind == LIBRARY_STRING ? GO_STRING : GO_SLICE)))
        return false;
    *library = empty_description(pattern->kind, pattern->vendor);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!pattern->fields[i])
            continue;
        if (!find_field(type, pattern->fields[i], &found[i]))
            return false;
        library->offsets[i] = (int64_t)found[i].offset;
    }
    library->is_view = pattern->is_view;
    library->element = element_of(type, pattern, found);
    library->key = pattern->source == FROM_MAP ? type_argument(type, 0) : NULL;
    return library->element && complete(type, name, found, word, library) &&
           (!library_has(library, FIELD_CONTENT) ||
            (library->element->depth < type->depth &&
             library->element->size <= type->size - library->offsets[FIELD_CONTENT]));
}

static bool describe(const struct type *type, struct library_type *library)
{
    Dwarf_Die die = type->die;
    const enum language language = die_language(&die);
    uint8_t word = 0;

    if (language == LANGUAGE_C || language == LANGUAGE_FORTRAN ||
        !dwarf_diecu(&die, &(Dwarf_Die){0}, &word, NULL))
        return false;

    AUTO_FREE char *qualified = die_qualified_name(type->name_index->module, &die);
    AUTO_FREE char *name = plain_name(type, qualified);
    if (!strcmp(name, "std::basic_string"))
        return describe_string(type, qualified, word, library);
    for (const struct pattern *pattern = patterns; pattern < patterns + COUNT_OF(patterns);
         pattern++)
        if ((pattern->vendor == VENDOR_RUST) == (language == LANGUAGE_RUST) &&
            (pattern->vendor == VENDOR_GO) == (language == LANGUAGE_GO) &&
            match(type, name, pattern, word, library))
            return true;
    return false;
}

/* For words of 4 and of 8 bytes. */
static const struct type text_types[] = {{TYPE_STRUCT, 8, .name = "string"},
                                         {TYPE_STRUCT, 16, .name = "string"}};

const struct type *library_text_type(const struct arch *arch)
{
    return &text_types[arch->word_size == 8];
}

static const struct library_type *describe_text(const struct type *type)
{
    static const struct type byte = {TYPE_CHARACTER, 1, .name = "char"};
    static struct library_type descriptions[COUNT_OF(text_types)];
    struct library_type *library = &descriptions[type - text_types];

    *library = empty_description(LIBRARY_STRING, GNU);
    library->offsets[FIELD_DATA] = 0;
    library->offsets[FIELD_LENGTH] = (int64_t)type->size / 2;
    library->element = &byte;
    library->is_view = true;
    return library;
}

const struct library_type *library_type_of(const struct type *type)
{
    static const char ordinary;
    struct library_type library;

    if (type == &text_types[0] || type == &text_types[1])
        return describe_text(type);
    if (!type || type->kind != TYPE_STRUCT || !type->name_index || !type->die.addr)
        return NULL;

    const void **memo = name_index_memo(type->name_index, MEMO_LIBRARY, (uintptr_t)type->die.addr);
    if (!*memo)
        *memo = describe(type, &library)
                    ? pool_keep(type->name_index->pool, xmemdup(&library, sizeof library))
                    : &ordinary;
    return *memo == &ordinary ? NULL : *memo;
}
