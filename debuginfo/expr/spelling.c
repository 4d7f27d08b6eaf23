/* Respells names for Fortran, Go, Rust and the templates of C++. */
#include "debuginfo/expr/spelling.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/operand/frame.h"

bool spelling_has_language(struct context *context, enum language language)
{
    struct module *own = context_frame(context)->loaded.module;
    const struct loaded_module *program;

    return (own && module_has_language(own, language)) ||
           (address_space_modules(context->scope->space, &program) &&
            module_has_language(program->module, language));
}

static struct slice kept(const struct context *context, char *text)
{
    return slice_of(pool_keep(context->pool, text));
}

struct slice spelling_lower_case(const struct context *context, struct slice name)
{
    char *text = xasprintf("%.*s", SLICE(name));

    for (char *letter = text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return kept(context, text);
}

/* The qualified name of the function at the context's pc, or "". */
static const char *function_name(struct context *context)
{
    struct frame *frame = context_frame(context);

    if (frame->count < 2)
        return "";
    return pool_keep(context->pool,
                     die_qualified_name(frame->loaded.module,
                                        &frame->scopes[frame_function(frame, frame->first)]));
}

/* A function of Go is called `path/to/package.Name`. */
static struct slice with_package(struct context *context, struct slice name)
{
    const char *function = function_name(context);
    const char *dot = strchr(strrchr(function, '/') ?: function, '.');

    if (!dot)
        return kept(context, xasprintf("main.%.*s", SLICE(name)));
    return kept(context, xasprintf("%.*s.%.*s", (int)(dot - function), function, SLICE(name)));
}

/* The crate of the current function or, in the standard library or with no frame, that of main. */
static struct slice with_crate(struct context *context, const char *rest)
{
    const char *function = function_name(context);
    const struct loaded_module *program;

    if ((!strstr(function, "::") || !fnmatch("@(std|core|alloc)::*", function, FNM_EXTMATCH)) &&
        address_space_modules(context->scope->space, &program)) {
        UT_array *symbols = module_symbols(program->module, SYMBOLS_OWN);

        function = "";
        ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
            if (strstr(symbol->name, "4main") &&
                !fnmatch("+([!:])::main", elf_symbol_name(program->module, symbol), FNM_EXTMATCH))
                function = elf_symbol_name(program->module, symbol);
    }
    return kept(context, *function
                             ? xasprintf("%.*s::%s", (int)strcspn(function, ":"), function, rest)
                             : xstrdup(rest));
}

/* Appends the name of a type, with no typedef in it. */
static void append_resolved(const struct type *type, UT_string *out)
{
    struct type plain = *type;
    Dwarf_Die die = type->die;

    if (type->kind == TYPE_POINTER && type_target(type)->kind != TYPE_POINTER) {
        append_resolved(type_target(type), out);
        text_append(out, "*");
        return;
    }
    if (die.addr) {
        plain.name_die = die;
        plain.name = dwarf_diename(&die);
    }
    type_name(&plain, out);
}

/* Replaces each typedef among the template arguments in `name`. */
static struct slice without_typedefs(struct context *context, const char *name)
{
    const char *at = strchr(name, '<');
    AUTO_TEXT(text);

    text_append_bytes(&text, name, at - name);
    for (int depth = 0; *at;) {
        const char *end = at;
        const struct type *type;

        while (name_is_word_byte(*end) || *end == ':')
            end++;
        depth += (*at == '<') - (*at == '>');
        end += end == at;

        const struct slice word = {at, (int)(end - at)};
        const bool may_be_typedef =
            depth && *end != '<' && (isalpha((unsigned char)*at) || *at == '_');
        if (may_be_typedef && lookup_typedef(context, word, &type))
            append_resolved(type, &text);
        else
            text_append_bytes(&text, at, word.length);
        at = end;
    }
    return kept(context, xstrdup(utstring_body(&text)));
}

struct slice spelling_alternative(struct context *context, struct slice name)
{
    AUTO_FREE char *text = xasprintf("%.*s", SLICE(name));
    struct slice other = {0};

    if (!strncmp(text, "crate::", strlen("crate::")))
        other = with_crate(context, text + strlen("crate::"));
    else if (strchr(text, '<'))
        other = without_typedefs(context, text);
    else if (!strpbrk(text, ".:") && spelling_has_language(context, LANGUAGE_GO))
        other = with_package(context, name);
    else if (!fnmatch("*[[:upper:]]*", text, 0) && spelling_has_language(context, LANGUAGE_FORTRAN))
        other = spelling_lower_case(context, name);
    return other.length && !slice_is(other, text) ? other : (struct slice){0};
}
