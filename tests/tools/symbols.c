/* Answers questions about a process, a core file or a plain ELF file, as lines of JSON.
 * Usage: symbols (PID | core:FILE:PROGRAM), with one "VERB ARGUMENT" a line on standard input. */
#include <elf.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/text.h"
#include "debuginfo/address_space/core_file.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_FRAMES = 256 };

struct target {
    pid_t pid;
    struct core *core;
    struct address_space *space;
};

static json_t *string_or_null(const char *raw)
{
    AUTO_FREE char *text = raw ? text_printable(raw) : NULL;

    return text ? json_string(text) : json_null();
}

static json_t *failure(struct error *failed)
{
    AUTO(error_free) struct error *error = failed;

    return json_pack("{sosb}", "error", string_or_null(error->message), "may_come_later",
                     error->code == ERROR_NOT_FOUND);
}

static json_t *describe_symbol(const struct symbol *symbol)
{
    return json_pack("{sosIsIso}", "name", string_or_null(symbol->name), "address",
                     (json_int_t)symbol->address, "size", (json_int_t)symbol->size, "module",
                     string_or_null(symbol->module ? module_path(symbol->module) : NULL));
}

static json_t *append_frames(json_t *list, struct address_space *space, struct stack_frame at)
{
    const struct source_frame *frames;
    const size_t count = lines_at(space, at.pc - at.is_return_address, &frames);

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{sIsososIsosb}", "pc", (json_int_t)at.pc, "function",
                                              string_or_null(frames[i].function), "file",
                                              string_or_null(frames[i].file), "line",
                                              (json_int_t)frames[i].line, "module",
                                              string_or_null(frames[i].module), "inlined",
                                              frames[i].inlined));
    return list;
}

static json_t *describe_stack(struct address_space *space, const struct registers *registers,
                              const char *method)
{
    static const char *const methods[] = {"auto", "cfi", "sframe", "fp"};
    const struct memory memory = space->memory;
    struct unwind_input input = {.registers = registers, .memory = &memory};
    struct stack_frame frames[MAX_FRAMES];
    json_t *list = json_array();
    bool complete;

    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (!strcmp(method, methods[i]))
            input.method = i;
    const size_t count = unwind_stack(space, &input, frames, MAX_FRAMES, &complete);
    for (size_t i = 0; i < count; i++)
        append_frames(list, space, frames[i]);
    return json_pack("{sosb}", "frames", list, "complete", complete);
}

static json_t *live_stack(const struct target *target, const char *method)
{
    uint8_t set[ARCH_MAX_REGISTERS * 8];
    struct iovec buffer = {set, sizeof(set)};
    struct registers registers;

    if (ptrace(PTRACE_SEIZE, target->pid, 0, 0) || ptrace(PTRACE_INTERRUPT, target->pid, 0, 0) ||
        waitpid(target->pid, NULL, __WALL) < 0 ||
        ptrace(PTRACE_GETREGSET, target->pid, NT_PRSTATUS, &buffer))
        return failure(error_errno("cannot stop the process"));
    arch_unpack_registers(address_space_arch(target->space), set, buffer.iov_len, &registers);
    json_t *stack = describe_stack(target->space, &registers, method);
    ptrace(PTRACE_DETACH, target->pid, 0, 0);
    return stack;
}

static json_t *core_stacks(const struct target *target, const char *method)
{
    const struct core_thread *threads;
    const size_t count = core_threads(target->core, &threads);
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *stack = describe_stack(target->space, &threads[i].registers, method);

        json_object_set_new(stack, "signal", json_integer(threads[i].signal));
        json_array_append_new(list, stack);
    }
    return list;
}

static json_t *locate(struct address_space *space, const char *location)
{
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    struct error *error = linespec_find(space, location, addresses);

    if (error)
        return failure(error);
    json_t *list = json_array();
    ARRAY_FOREACH (const uint64_t, address, addresses)
        json_array_append_new(
            list, append_frames(json_array(), space, (struct stack_frame){.pc = *address}));
    return list;
}

static json_t *list_modules(struct address_space *space)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, string_or_null(module_path(modules[i].module)));
    return list;
}

static json_t *answer(const struct target *target, const char *verb, const char *argument)
{
    struct address_space *space = target->space;
    uint64_t address = strtoull(argument, NULL, 0);
    struct symbol symbol;

    if (!strcmp(verb, "find")) {
        struct error *error = symbols_find(space, argument, &symbol);

        return error ? failure(error) : describe_symbol(&symbol);
    }
    if (!strcmp(verb, "symbol"))
        return symbols_at(space, address, &symbol) ? describe_symbol(&symbol) : json_null();
    if (!strcmp(verb, "frames"))
        return append_frames(json_array(), space, (struct stack_frame){.pc = address});
    if (!strcmp(verb, "locate"))
        return locate(space, argument);
    if (!strcmp(verb, "stack"))
        return target->core ? core_stacks(target, argument) : live_stack(target, argument);
    if (!strcmp(verb, "modules"))
        return list_modules(space);
    if (!strcmp(verb, "reload"))
        address_space_reload(space);
    return json_integer((json_int_t)address_space_generation(space));
}

static struct error *open_target(struct module_cache *cache, char *name, struct target *target)
{
    if (!strcmp(strsep(&name, ":"), "core")) {
        const char *path = strsep(&name, ":");

        TRY(core_open(cache, path, name, &target->core));
        target->space = core_space(target->core);
        return NULL;
    }
    AUTO_CLOSE int dir = -1;
    TRY(proc_open(target->pid, &dir));
    AUTO_FREE char *header = proc_read(dir, "exe", NULL);
    const struct arch *arch =
        header ? arch_of_elf_header((const uint8_t *)header, sizeof(Elf64_Ehdr)) : NULL;
    target->space = address_space_new(cache, arch ?: arch_host(), dir);
    address_space_reload(target->space);
    return NULL;
}

static void print(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
    json_decref(value);
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    struct target target = {.pid = (pid_t)strtol(argv[1], NULL, 10)};
    struct error *error = open_target(cache, argv[1], &target);
    char line[4096];

    print(error ? failure(error) : json_object());
    while (target.space && fgets(line, sizeof(line), stdin)) {
        char *rest = line;

        line[strcspn(line, "\n")] = '\0';
        const char *verb = strsep(&rest, " ");
        print(answer(&target, verb, rest ?: ""));
    }
    if (target.core)
        core_free(target.core);
    else
        address_space_free(target.space);
    return 0;
}
