/* Formats a function's arguments at each hit of a breakpoint. */
#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/inspect/format_operand.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/operand/frame.h"

struct parameters {
    uint64_t
        /* The IR holds absolute addresses, so it is rebuilt for a process with another bias. */
        bias;
    size_t count;
    struct operand operands[];
};

static const struct parameters *describe(struct context *context)
{
    struct frame *frame = context_frame(context);
    AUTO(array_free) UT_array *variables = ARRAY_NEW(Dwarf_Die);

    if (frame->count >= 2)
        frame_variables(&frame->scopes[frame_function(frame, frame->first)], variables);
    struct parameters *parameters =
        pool_keep(context->pool,
                  xcalloc(1, sizeof *parameters + utarray_len(variables) * sizeof(struct operand)));
    parameters->bias = frame->loaded.bias;
    ARRAY_FOREACH (Dwarf_Die, variable, variables)
        if (dwarf_tag(variable) == DW_TAG_formal_parameter)
            parameters->operands[parameters->count++] = frame_variable(context, variable);
    return parameters;
}

void value_parameters(const struct scope *scope,
                      void (*visit)(const struct parameter *parameter, void *context),
                      void *context)
{
    struct context at = context_new(scope, NULL);
    struct loaded_module loaded;
    AUTO_TEXT(text);

    if (!at.pc || !address_space_module_at(scope->space, at.pc, &loaded))
        return;
    struct name_index *name_index = name_index_of(loaded.module);
    const void **memo =
        name_index_memo(name_index, MEMO_PARAMETERS, at.pc ^ (uint64_t)scope->inline_depth << 56);
    const struct parameters *parameters = *memo;
    if (!parameters || parameters->bias != loaded.bias) {
        at.pool = name_index->pool;
        at.purpose = FOR_BREAKPOINT;
        *memo = parameters = describe(&at);
    }
    for (size_t i = 0; i < parameters->count; i++) {
        utstring_clear(&text);
        AUTO(error_free)
        struct error *error = operand_format_recorded(scope, &parameters->operands[i], &text);
        visit(&(struct parameter){parameters->operands[i].label.start,
                                  error ? NULL : utstring_body(&text),
                                  parameters->operands[i].type},
              context);
    }
}
