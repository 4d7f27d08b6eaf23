/* Lists the variables of a frame by group, and evaluates expressions in it. */
#include "debuginfo/inspect/inspection.h"

#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/operand/frame.h"

enum { MAX_NAMESPACES = 16 };

struct inspection *inspection_new(const struct scope *scope)
{
    struct inspection *inspection = NEW(struct inspection);

    inspection->scope = *scope;
    inspection->context = context_new(&inspection->scope, pool_new());
    return inspection;
}

void inspection_free(struct inspection *inspection)
{
    if (inspection)
        array_free(inspection->context.pool);
    free(inspection);
}

struct variable *variable_new(struct inspection *inspection, const char *name, char *expression,
                              struct operand operand)
{
    UT_array *pool = inspection->context.pool;
    const struct type *type = operand.type;
    const char *shown = pool_keep(pool, text_printable(name));

    if (expression)
        pool_keep(pool, expression);
    operand.label = slice_of(expression ?: shown);
    error_free(operand_resolve(&inspection->context, &operand));
    return POOL_NEW(pool, struct variable, inspection, shown, expression, type,
                    .operand = pool_keep(pool, xmemdup(&operand, sizeof operand)));
}

static bool is_listed(const UT_array *variables, const char *name)
{
    ARRAY_FOREACH (const struct variable *, variable, variables)
        if (!strcmp((*variable)->name, name))
            return true;
    return false;
}

static void add(UT_array *variables, const struct variable *variable)
{
    array_push(variables, &variable);
}

/* Lists inner blocks first. If a variable is hidden by an inner one of the same name, its line is
 * added to its name. */
static void list_locals(struct inspection *inspection, int tag, UT_array *variables)
{
    struct frame *frame = context_frame(&inspection->context);
    const size_t function = frame_function(frame, frame->first);
    AUTO(array_free) UT_array *dies = ARRAY_NEW(Dwarf_Die);

    for (size_t i = frame->first; i <= function && i + 1 < frame->count; i++)
        frame_variables(&frame->scopes[i], dies);
    ARRAY_FOREACH (Dwarf_Die, die, dies) {
        const char *name = dwarf_diename(die);
        int line = 0;

        /* Skip what the compiler has added, such as __func__ and the length of a variable-length
         * array. */
        if (dwarf_tag(die) != tag ||
            (tag == DW_TAG_variable && dwarf_hasattr_integrate(die, DW_AT_artificial)))
            continue;
        const bool is_hidden = is_listed(variables, name);
        AUTO_FREE char *marked = is_hidden && !dwarf_decl_line(die, &line)
                                     ? xasprintf("%s @ line %d", name, line)
                                     : NULL;
        add(variables, variable_new(inspection, marked ?: name, is_hidden ? NULL : xstrdup(name),
                                    frame_variable(&inspection->context, die)));
    }
}

static bool is_reserved(const char *namespace)
{
    return !strcmp(namespace, "std") || !strncmp(namespace, "__", strlen("__"));
}

static void list_globals(struct inspection *inspection, Dwarf_Die *parent, int depth,
                         UT_array *variables)
{
    struct module *module = context_frame(&inspection->context)->loaded.module;

    DIE_FOREACH_CHILD (child, parent) {
        if (tag_is_namespace(dwarf_tag(&child)) && depth < MAX_NAMESPACES &&
            !is_reserved(dwarf_diename(&child) ?: ""))
            list_globals(inspection, &child, depth + 1, variables);
        if (dwarf_tag(&child) != DW_TAG_variable || !dwarf_diename(&child) ||
            die_is_declaration(&child))
            continue;
        char *name = die_qualified_name(module, &child);
        add(variables, variable_new(inspection, name, name,
                                    lookup_defined(&inspection->context, &child, name)));
    }
}

static void list_registers(struct inspection *inspection, UT_array *variables)
{
    const struct arch *arch = inspection->context.arch;

    for (int i = 0; inspection->scope.registers && i < arch->register_count; i++) {
        const char *name = arch->registers[i].name;
        struct operand operand;

        if (arch->registers[i].internal || !register_known(inspection->scope.registers, i))
            continue;
        AUTO(error_free)
        struct error *error = lookup_register(&inspection->context, slice_of(name), &operand);
        if (!error)
            add(variables, variable_new(inspection, name, xasprintf("$%s", name), operand));
    }
}

void inspection_list(struct inspection *inspection, enum variable_group group, UT_array *variables)
{
    if (group == GROUP_REGISTERS) {
        list_registers(inspection, variables);
        return;
    }
    struct frame *frame = context_frame(&inspection->context);
    if (!frame->count)
        return;
    Dwarf_Die function = die_origin(&frame->scopes[frame_function(frame, frame->first)]), unit;
    if (group != GROUP_GLOBALS)
        list_locals(inspection, group == GROUP_LOCALS ? DW_TAG_variable : DW_TAG_formal_parameter,
                    variables);
    else if (dwarf_diecu(&function, &unit, NULL, NULL))
        list_globals(inspection, &unit, 0, variables);
}

struct error *inspection_evaluate(struct inspection *inspection, const char *text,
                                  const struct variable **variable)
{
    const struct node *root;
    struct operand operand;

    TRY(sema_parse(&inspection->context, text, &root, NULL));
    TRY(sema_analyse(&inspection->context, root, &operand));
    const bool binds_tightly = root->kind == NODE_NAME || root->kind == NODE_REGISTER ||
                               root->kind == NODE_MEMBER || root->kind == NODE_INDEX ||
                               root->kind == NODE_CALL;
    *variable = variable_new(
        inspection, text, xasprintf(binds_tightly ? "%.*s" : "(%.*s)", SLICE(root->text)), operand);
    return NULL;
}

struct error *inspection_test(struct inspection *inspection, const char *condition, bool *holds)
{
    const struct node *root;
    struct operand operand;
    uint64_t value;

    TRY(sema_parse(&inspection->context, condition, &root, NULL));
    TRY(sema_value(&inspection->context, root, &operand));
    TRY(ir_evaluate(&inspection->scope, arithmetic_truth(&inspection->context, &operand), NULL,
                    &value));
    *holds = value;
    return NULL;
}
