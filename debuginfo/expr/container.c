/* Looks inside standard containers and smart pointers. Their operators cannot be called, and the
 * names of their members differ between libraries. But each contains an array of its first template
 * argument, or a pointer to that, and this can be found by its type. */
#include "debuginfo/expr/container.h"

#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/names/scoped_name.h"

enum { MAX_VISITS = 1 << 10 };

enum holding {
    HOLDS_NOTHING,
    HOLDS_ARGUMENT,
    /* Its first pointer is declared as one to bytes, but points to the argument's type. */
    HOLDS_BYTES,
    HOLDS_FIRST, /* its first pointer has the right type */
};

static enum holding holding_of(const struct type *type)
{
    static const struct {
        const char *name;
        enum holding holding;
    } known[] = {
        {"std::vector", HOLDS_ARGUMENT},     {"std::array", HOLDS_ARGUMENT},
        {"std::span", HOLDS_ARGUMENT},       {"std::__cxx11::basic_string", HOLDS_ARGUMENT},
        {"std::unique_ptr", HOLDS_ARGUMENT}, {"std::shared_ptr", HOLDS_ARGUMENT},
        {"std::atomic", HOLDS_FIRST},        {"alloc::vec::Vec", HOLDS_BYTES},
    };
    Dwarf_Die die = type->die;
    AUTO_FREE char *name = die_qualified_name(type->name_index->module, &die);
    struct scoped_name wanted;

    if (name[0] == '&' && type->count == 2 && !strcmp(type->members->name ?: "", "data_ptr"))
        return HOLDS_FIRST; /* a slice */
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        scoped_name_parse(known[i].name, &wanted);
        if (scoped_name_fit(&wanted, name))
            return known[i].holding;
    }
    return HOLDS_NOTHING;
}

static const struct type *first_argument(const struct type *type)
{
    Dwarf_Die die = type->die;

    DIE_FOREACH_CHILD (child, &die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return type_of(type->name_index, &child);
    return &type_unknown;
}

static bool is_same(const struct type *a, const struct type *b)
{
    Dwarf_Die first = a->die, second = b->die;

    /* One may be the declaration of the other. */
    return a == b || (first.addr && second.addr &&
                      (first.addr == second.addr ||
                       !strcmp(dwarf_diename(&first) ?: "", dwarf_diename(&second) ?: "?")));
}

/* Narrows `operand` to its first member that is an array of `element` or a pointer to it. If
 * `element` is NULL, any array or pointer will do. */
static bool find_inside(const struct context *context, const struct type *element,
                        struct operand *operand, int *visits)
{
    const struct type *type = operand->type;

    if (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY)
        return !element || is_same(type_target(type), element) ||
               (element->kind == TYPE_ARRAY && is_same(type_target(type), element->target));
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count && ++*visits < MAX_VISITS;
         i++) {
        if (!member_is_stored(&type->members[i]))
            continue;

        struct operand part = operand_part(context, operand, &type->members[i]);
        if (find_inside(context, element, &part, visits)) {
            *operand = part;
            return true;
        }
    }
    return false;
}

bool container_open(const struct context *context, struct operand *operand)
{
    const struct type *type = operand->type;
    const enum holding holding = type->kind == TYPE_STRUCT ? holding_of(type) : HOLDS_NOTHING;
    const struct type *element = holding ? first_argument(type) : NULL;

    if (!holding ||
        !find_inside(context, holding == HOLDS_ARGUMENT ? element : NULL, operand, &(int){0}))
        return false;
    if (holding == HOLDS_BYTES)
        operand->type = type_pointer_to(context->pool, context->arch, element);
    return true;
}
