/* truth PROGRAM: reads lines of "PC OPERAND ADDRESS" in hex, at the file's own addresses, and
 * judges the name that type tracking gives each access against the variable that the address is
 * really in. Prints a line for each instruction that reached a variable: right, wrong or unnamed.
 * An instruction is wrong if it ever was. */
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "debuginfo/address_space/program_file.h"
#include "debuginfo/expr/expr.h"
#include "debuginfo/operand/search.h"
#include "debuginfo/typeinfer/type_layout.h"
#include "debuginfo/typeinfer/typeinfer.h"

enum { MAX_CHECKS = 20 };

struct verdict {
    uint64_t pc;
    const char *word;
    char *detail;
    int checks;
    UT_hash_handle hh;
};

/* The last name in a path, with a dot before it; or NULL. */
static char *innermost_member(const char *path)
{
    const char *name = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
    const int length = (int)strcspn(name, "[");

    return length ? xasprintf(".%.*s", length, name) : NULL;
}

/* A name is right if an object of the claimed type starts where the claim says. It is also right if
 * its innermost member is the real one, since C programs extend structs and the index into an array
 * is not known. */
static bool is_true(const struct typed_access *claim, const char *field,
                    const struct type *variable, uint64_t offset, const char *real)
{
    AUTO_FREE char *member = innermost_member(field);
    const struct type *element = claim->type;

    if (!claim->is_indexed && offset >= claim->offset &&
        type_layout_holds(variable, offset - claim->offset, claim->type))
        return true;
    while (element->kind == TYPE_ARRAY)
        element = element->target;
    if (!member)
        return type_layout_holds(variable, offset - claim->offset % MAX(element->size, 1), element);
    for (const char *at = real; (at = strstr(at, member)); at++)
        if (strchr(".[+", at[strlen(member)]))
            return true;
    return false;
}

static void judge(const struct program *program, struct verdict *verdict, size_t operand,
                  uint64_t address)
{
    const struct typed_access claim = typeinfer_access(program->space, verdict->pc, operand);
    struct symbol symbol;
    Dwarf_Die die;

    if (!symbols_at(program->space, address, &symbol) || symbol.is_function ||
        !search_symbol(&symbol, 0, &die))
        return;
    const struct type *variable = type_of(name_index_of(program->module), &die);
    AUTO_FREE char *real = expr_name_object(program->space, &(struct object){address, .size = 1});
    AUTO_TEXT(type);
    AUTO_TEXT(field);
    /* Programs keep anything in arrays of char, and past the end of a type. */
    const bool is_storage = type_layout_holds(variable, address - symbol.address,
                                              type_char(address_space_arch(program->space)));
    if (claim.reason == REASON_NO_DEBUG_INFO || !real || strchr(real, '+') ||
        (is_storage && claim.size > 1 && claim.type && claim.type->kind != TYPE_STRUCT))
        return;
    if (claim.type) {
        type_name(claim.type, &type);
        access_field(&claim, false, &field);
    }
    const bool is_wrong = claim.type && !is_true(&claim, utstring_body(&field), variable,
                                                 address - symbol.address, real);
    verdict->checks = is_wrong ? MAX_CHECKS : verdict->checks + 1;
    verdict->word = is_wrong ? "wrong" : claim.type ? "right" : "unnamed";
    free(verdict->detail);
    verdict->detail = xasprintf(
        "%s %s at %s", claim.type ? utstring_body(&type) : access_reason_text(claim.reason),
        utstring_body(&field), real);
}

static void report_and_free(struct verdict *verdict)
{
    if (verdict->word)
        printf("%s %" PRIx64 " %s\n", verdict->word, verdict->pc, verdict->detail);
    free(verdict->detail);
    free(verdict);
}

int main(int argc, char **argv)
{
    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    struct verdict *verdicts = NULL, *verdict;
    struct program program;
    char line[128], *rest;

    AUTO(error_free) struct error *error = program_open(cache, argc > 1 ? argv[1] : "", &program);
    if (error) {
        warnx("%s", error->message);
        return 2;
    }
    while (fgets(line, sizeof(line), stdin)) {
        const uint64_t pc = strtoull(line, &rest, 16), operand = strtoull(rest, &rest, 16);

        HASH_FIND(hh, verdicts, &pc, sizeof(pc), verdict);
        if (!verdict) {
            verdict = NEW(struct verdict);
            verdict->pc = pc;
            HASH_ADD(hh, verdicts, pc, sizeof(pc), verdict);
        }
        if (verdict->checks < MAX_CHECKS)
            judge(&program, verdict, operand, strtoull(rest, NULL, 16));
    }
    HASH_FREE(verdicts, report_and_free);
    address_space_free(program.space);
    return 0;
}
