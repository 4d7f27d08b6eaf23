/* Lists the variables of a process that gdb has stopped. Usage: locals PID
 * Each line of input has a count of frames, and then NAME=HEX for the registers of an x86-64
 * thread, with their bytes in memory order. The answer is a line of JSON, with an entry for each
 * frame. */
#include <jansson.h>

#include "base/text.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/types/type.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_CHILDREN = 12, MAX_LEVELS = 3, FIRST_XMM_COLUMN = 17, XMM_COUNT = 16 };

struct thread {
    struct registers registers;
    uint8_t xmm[XMM_COUNT][FP_REGISTER_MAX];
};

static size_t read_xmm(const struct fp_registers *registers, unsigned column,
                       uint8_t bytes[FP_REGISTER_MAX])
{
    const struct thread *thread = registers->context;

    if (column - FIRST_XMM_COLUMN >= XMM_COUNT)
        return 0;
    memcpy(bytes, thread->xmm[column - FIRST_XMM_COLUMN], FP_REGISTER_MAX);
    return FP_REGISTER_MAX;
}

static void read_register(struct thread *thread, char *hex)
{
    const struct arch *arch = arch_host();
    const char *name = strsep(&hex, "=");
    uint8_t bytes[FP_REGISTER_MAX] = {0};

    if (!hex || !text_decode_hex(hex, MIN(strlen(hex) / 2, sizeof bytes), bytes))
        return;
    if (!strncmp(name, "xmm", strlen("xmm")))
        memcpy(thread->xmm[strtoul(name + strlen("xmm"), NULL, 10) % XMM_COUNT], bytes,
               sizeof bytes);
    for (int i = 0; i < arch->register_count; i++)
        if (!strcmp(name, arch->registers[i].name))
            register_set(&thread->registers, i, bytes_load(bytes, arch->word_size, false));
}

/* An object of its members or elements, a string, or null for what is unknown. */
static json_t *describe(const struct variable *variable, unsigned levels)
{
    bool is_array;
    const uint64_t count = variable_child_count(variable, &is_array);
    AUTO_TEXT(text);
    AUTO(error_free) struct error *error = variable_format(variable, true, &text);

    if (!count || !levels || (variable->type->kind == TYPE_POINTER && !error))
        return error ? json_null() : json_string(utstring_body(&text));
    json_t *children = json_object();
    for (uint64_t i = 0; i < MIN(count, MAX_CHILDREN); i++) {
        const struct variable *child = variable_child(variable, i);

        json_object_set_new(children, child->name, describe(child, levels - 1));
    }
    return children;
}

static json_t *describe_frame(const struct scope *scope, const char *function, uint64_t pc)
{
    AUTO(inspection_free) struct inspection *inspection = inspection_new(scope);
    AUTO(array_free) UT_array *variables = ARRAY_NEW(const struct variable *);
    json_t *values = json_object();

    inspection_list(inspection, GROUP_LOCALS, variables);
    inspection_list(inspection, GROUP_ARGUMENTS, variables);
    ARRAY_FOREACH (const struct variable *, variable, variables)
        json_object_set_new(values, (*variable)->name, describe(*variable, MAX_LEVELS));
    return json_pack("{ss? sI si so}", "function", function, "pc", (json_int_t)pc, "depth",
                     scope->inline_depth, "values", values);
}

static json_t *describe_stack(struct address_space *space, char *line)
{
    const struct memory memory = space->memory;
    const size_t wanted = strtoul(strsep(&line, " "), NULL, 10);
    struct thread thread = {0};
    const struct fp_registers wide = {read_xmm, &thread};
    struct scope scope = {space, &memory, &thread.registers, .fp_registers = &wide};
    const struct unwind_input input = {.registers = &thread.registers, .memory = &memory};
    json_t *stack = json_array();

    while (line)
        read_register(&thread, strsep(&line, " \n"));
    while (json_array_size(stack) < wanted) {
        const uint64_t pc = thread.registers.value[arch_host()->pc];
        const struct source_frame *frames;
        const size_t count = lines_at(space, pc - scope.is_return_address, &frames);
        struct registers caller;
        uint64_t cfa;

        for (scope.inline_depth = 0; scope.inline_depth < count; scope.inline_depth++)
            json_array_append_new(stack,
                                  describe_frame(&scope, frames[scope.inline_depth].function, pc));
        if (unwind_step(space, &input, &scope.is_return_address, &caller, &cfa) != UNWIND_CALLER)
            break;
        thread.registers = caller;
    }
    return stack;
}

int main(int argc, char **argv)
{
    AUTO_CLOSE int dir = -1;
    AUTO(error_free)
    struct error *error = proc_open(argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : 0, &dir);
    char line[4096];

    if (error)
        return 2;
    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    AUTO(address_space_free)
    struct address_space *space = address_space_new(cache, arch_host(), dir);
    while (fgets(line, sizeof line, stdin)) {
        address_space_reload(space);
        json_t *stack = describe_stack(space, line);
        json_dumpf(stack, stdout, 0);
        json_decref(stack);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
