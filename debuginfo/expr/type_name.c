/* Resolves the type that a cast or sizeof names. C's basic types and those of <stdint.h> need no
 * debug info. */
#include <dwarf.h>

#include "debuginfo/expr/lookup.h"

static const char *find_word(struct slice words, const char *word)
{
    return memmem(words.start, words.length, word, strlen(word));
}

static struct error *basic_type(const struct arch *arch, struct slice words,
                                const struct type **type)
{
    const char *first_long = find_word(words, "long");
    const bool is_long_long =
        first_long && find_word((struct slice){first_long + 1,
                                               (int)(words.start + words.length - first_long - 1)},
                                "long");

    if (find_word(words, "double") && first_long)
        return error_new(ERROR_INVALID,
                         "long double cannot be named in a cast; use a typedef of it");
    if (find_word(words, "void"))
        *type = &type_void;
    else if (find_word(words, "ool"))
        *type = &type_bool;
    else if (find_word(words, "float") || find_word(words, "double"))
        *type = find_word(words, "float") ? &type_float : &type_double;
    else if (find_word(words, "char") && !find_word(words, "signed"))
        *type = type_char(arch);
    else
        *type = type_integer(find_word(words, "char")       ? 1
                             : find_word(words, "short")    ? 2
                             : find_word(words, "__int128") ? 16
                             : is_long_long                 ? 8
                             : first_long                   ? arch->word_size
                                                            : 4,
                             !find_word(words, "unsigned"));
    return NULL;
}

static const struct type *standard_type(const struct arch *arch, struct slice name)
{
    static const struct {
        const char *name;
        uint8_t size; /* 0 for a word */
        bool is_signed;
    } types[] = {
        {"int8_t", 1, true},    {"uint8_t", 1, false},  {"int16_t", 2, true},
        {"uint16_t", 2, false}, {"int32_t", 4, true},   {"uint32_t", 4, false},
        {"int64_t", 8, true},   {"uint64_t", 8, false}, {"ssize_t", 0, true},
        {"size_t", 0, false},   {"intptr_t", 0, true},  {"uintptr_t", 0, false},
        {"ptrdiff_t", 0, true},
    };

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (slice_is(name, types[i].name))
            return type_integer(types[i].size ?: arch->word_size, types[i].is_signed);
    return NULL;
}

static struct error *no_such_type(struct context *context, const struct node *node)
{
    AUTO_FREE char *wanted = xasprintf("%.*s", SLICE(node->token.name));
    struct near_matches near = {.wanted = wanted};
    const struct loaded_module *program;

    if (address_space_modules(context->scope->space, &program) &&
        module_lacks_debug_info(program->module))
        return error_wrap(module_missing_debug_info(program->module), "no type is called %.*s",
                          SLICE(node->text));
    search_near_names(context, SEEK_TYPE, &near);
    AUTO_FREE char *hint = near_matches_text(&near);
    return error_new(ERROR_NOT_FOUND, "no type is called %.*s%s", SLICE(node->text),
                     *hint ? hint : "; compilers describe only the types that a program uses");
}

static struct error *named_type(struct context *context, const struct node *node,
                                const struct type **type)
{
    const struct query query = {SEEK_TYPE, node->token.qualifier, node->token.name, node->keyword,
                                true};
    struct match match;

    *type = node->keyword.length ? NULL : standard_type(context->arch, node->token.name);
    if (*type)
        return NULL;
    TRY(search_name(context, &query, &match));
    if (match.quality == MATCH_MISSING)
        return no_such_type(context, node);
    *type = search_definition(context, type_load(name_index_of(match.loaded.module), &match.die));
    return NULL;
}

struct error *lookup_type(struct context *context, const struct node *node,
                          const struct type **type)
{
    if (node->kind == NODE_BASIC_TYPE)
        return basic_type(context->arch, node->token.name, type);
    if (node->kind == NODE_NAMED_TYPE)
        return named_type(context, node, type);
    TRY(lookup_type(context, node->left, type));
    if (node->kind == NODE_REFERENCE_TYPE) /* a reference stands for what it refers to */
        return NULL;
    *type = node->kind == NODE_POINTER_TYPE
                ? type_pointer_to(context->pool, context->arch, *type)
                : type_array_of(context->pool, *type, node->token.integer);
    return NULL;
}

bool lookup_typedef(struct context *context, struct slice name, const struct type **type)
{
    struct match match;

    *type = standard_type(context->arch, name);
    if (*type)
        return true;

    AUTO(error_free)
    struct error *error = search_name(context, &(struct query){SEEK_TYPE, .name = name}, &match);
    if (error || match.quality == MATCH_MISSING || dwarf_tag(&match.die) != DW_TAG_typedef)
        return false;
    *type = type_load(name_index_of(match.loaded.module), &match.die);
    return true;
}

bool lookup_is_type(void *data, const struct token *name)
{
    struct context *context = data;
    struct operand operand;
    struct match match;

    if (standard_type(context->arch, name->name))
        return true;
    AUTO(error_free)
    struct error *ambiguity = search_name(
        context, &(struct query){SEEK_TYPE, name->qualifier, .name = name->name}, &match);
    if (match.quality == MATCH_MISSING)
        return false;
    /* A variable hides a struct of its name, as with `struct stat stat`. */
    AUTO(error_free) struct error *error = lookup_name(context, name, &operand);
    return error || operand.type->kind == TYPE_FUNCTION;
}
