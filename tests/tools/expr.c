/* Answers questions about the expressions of a process, which it stops, as lines of JSON.
 * Usage: expr PID, with one "VERB ARGUMENT" a line on standard input. */
#include <elf.h>
#include <jansson.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/text.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/syntax/lexer.h"
#include "debuginfo/types/value.h"
#include "debuginfo/unwind/unwind.h"
#include "proto/condition.h"

struct probe {
    struct scope scope;
    struct registers registers;
    struct memory memory;
    struct object watched;
    uint8_t old[VALUE_MAX];
    json_t *reply;
    UT_string text;
};

static void reply_text(struct probe *probe, const char *key)
{
    json_object_set_new(probe->reply, key, json_string(utstring_body(&probe->text)));
    utstring_clear(&probe->text);
}

static void reply_number(struct probe *probe, const char *key, uint64_t number)
{
    json_object_set_new(probe->reply, key, json_integer((json_int_t)number));
}

static void reply_object(struct probe *probe, const struct object *object, const uint8_t *bytes)
{
    reply_number(probe, "address", object->address);
    reply_number(probe, "size", object->size);
    reply_number(probe, "bits", object->bit_size);
    reply_number(probe, "pointers", object->pointer_count);
    reply_number(probe, "thread_local", object->is_thread_local);
    if (object->type)
        type_name(object->type, &probe->text);
    reply_text(probe, "type");
    if (bytes)
        value_format(address_space_arch(probe->scope.space), object, bytes, &probe->text);
    reply_text(probe, "value");
}

static uint8_t *read_watched(const struct probe *probe)
{
    const struct object *object = &probe->watched;
    const uint64_t base =
        object->is_thread_local
            ? probe->registers.value[address_space_arch(probe->scope.space)->thread_pointer]
            : 0;
    AUTO_FREE uint8_t *bytes = object->size < 1 << 20 ? xcalloc(object->size + VALUE_MAX, 1) : NULL;

    return bytes && memory_read(&probe->memory, base + object->address, bytes, object->size)
               ? TAKE(bytes)
               : NULL;
}

static struct error *watch(struct probe *probe, const char *text)
{
    TRY(expr_check_object(text));
    TRY(expr_find_object(&probe->scope, text, &probe->watched));
    AUTO_FREE uint8_t *bytes = read_watched(probe);
    if (bytes)
        memcpy(probe->old, bytes, sizeof probe->old);
    reply_object(probe, &probe->watched, bytes);
    return NULL;
}

static struct error *name(struct probe *probe, const char *text)
{
    TRY(expr_find_object(&probe->scope, text, &probe->watched));
    AUTO_FREE char *found = expr_name_object(probe->scope.space, &probe->watched);
    json_object_set_new(probe->reply, "name", found ? json_string(found) : json_null());
    reply_object(probe, &probe->watched, NULL);
    return NULL;
}

/* "OFFSET MASK": the member of the watched object that flipping those bits of that byte changes. */
static struct error *narrow(struct probe *probe, const char *text)
{
    AUTO_FREE uint8_t *before = read_watched(probe);
    AUTO_FREE uint8_t *after = read_watched(probe);
    char *rest;
    const uint64_t offset = strtoull(text, &rest, 0);
    struct object part;

    if (!before || !after || offset >= probe->watched.size)
        return error_new(ERROR_FAILED, "unreadable");
    after[offset] ^= strtoul(rest, NULL, 0);
    value_narrow(address_space_arch(probe->scope.space), &probe->watched, offset, 1,
                 before + offset, after + offset, &part, &probe->text);
    reply_text(probe, "path");
    reply_object(probe, &part, after + (part.address - probe->watched.address));
    return NULL;
}

static struct error *run_condition(struct probe *probe, const char *text,
                                   const struct object *watched)
{
    const uint64_t pc = probe->registers.value[address_space_arch(probe->scope.space)->pc] -
                        probe->scope.is_return_address;
    struct hit_event hit = {.tid = 4711, .registers = probe->registers};
    AUTO_FREE uint8_t *bytes = watched ? read_watched(probe) : NULL;
    struct condition condition;

    TRY(expr_check_condition(text));
    TRY(expr_compile_condition(&probe->scope, text, watched, watched ? 0 : pc, &condition));
    TRY(condition_check(&condition, watched ? MIN(watched->size, VALUE_MAX) : 0));
    memcpy(hit.old.bytes, probe->old, VALUE_MAX);
    if (bytes)
        memcpy(hit.new.bytes, bytes, VALUE_MAX);
    reply_number(probe, "result", condition_run(&condition, &hit, &probe->memory));
    reply_number(probe, "length", condition.length);
    return NULL;
}

static struct error *test_watch(struct probe *probe, const char *text)
{
    return run_condition(probe, text, &probe->watched);
}

static struct error *test_breakpoint(struct probe *probe, const char *text)
{
    return run_condition(probe, text, NULL);
}

static json_t *formatted(const struct variable *variable)
{
    AUTO_TEXT(text);
    AUTO(error_free) struct error *error = variable_format(variable, false, &text);

    return error ? json_null() : json_string(utstring_body(&text));
}

static struct error *print(struct probe *probe, const char *text)
{
    AUTO(inspection_free) struct inspection *inspection = inspection_new(&probe->scope);
    const struct variable *variable;
    bool is_array;

    TRY(inspection_evaluate(inspection, text, &variable));
    TRY(variable_format(variable, false, &probe->text));
    reply_text(probe, "value");
    type_name(variable->type, &probe->text);
    reply_text(probe, "type");
    json_t *children = json_object();
    for (uint64_t i = 0; i < MIN(variable_child_count(variable, &is_array), 100); i++)
        json_object_set_new(children, variable_child(variable, i)->name,
                            formatted(variable_child(variable, i)));
    json_object_set_new(probe->reply, "children", children);
    return NULL;
}

static struct error *list(struct probe *probe, const char *group)
{
    AUTO(inspection_free) struct inspection *inspection = inspection_new(&probe->scope);
    AUTO(array_free) UT_array *variables = ARRAY_NEW(const struct variable *);

    inspection_list(inspection, strtol(group, NULL, 10), variables);
    ARRAY_FOREACH (const struct variable *, variable, variables)
        json_object_set_new(probe->reply, (*variable)->name, formatted(*variable));
    return NULL;
}

static void add_parameter(const struct parameter *parameter, void *reply)
{
    json_object_set_new(reply, parameter->name,
                        parameter->value ? json_string(parameter->value) : json_null());
}

static struct error *parameters(struct probe *probe, UNUSED const char *text)
{
    value_parameters(&probe->scope, add_parameter, probe->reply);
    return NULL;
}

/* Goes out to the next frame of that function. Until then, there is no frame. */
static struct error *frame(struct probe *probe, const char *function)
{
    struct scope *scope = &probe->scope;
    const struct unwind_input input = {.registers = &probe->registers, .memory = &probe->memory};
    struct registers caller;
    uint64_t cfa;

    const struct source_frame *frames;
    const int pc = address_space_arch(scope->space)->pc;

    scope->registers = &probe->registers;
    for (;;) {
        const size_t count =
            lines_at(scope->space, probe->registers.value[pc] - scope->is_return_address, &frames);

        if (++scope->inline_depth >= count) {
            if (unwind_step(scope->space, &input, &scope->is_return_address, &caller, &cfa) !=
                UNWIND_CALLER)
                return error_new(ERROR_FAILED, "no such frame");
            probe->registers = caller;
            scope->inline_depth = 0;
            lines_at(scope->space, caller.value[pc] - scope->is_return_address, &frames);
        }
        if (strstr(frames[scope->inline_depth].function ?: "", function))
            return NULL;
    }
}

static struct error *answer(struct probe *probe, char *line)
{
    static const struct {
        const char *verb;
        struct error *(*run)(struct probe *probe, const char *argument);
    } verbs[] = {{"watch", watch},
                 {"name", name},
                 {"narrow", narrow},
                 {"if", test_watch},
                 {"break", test_breakpoint},
                 {"print", print},
                 {"list", list},
                 {"parameters", parameters},
                 {"frame", frame}};
    const char *verb = strsep(&line, " ");

    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (!strcmp(verb, verbs[i].verb))
            return verbs[i].run(probe, line ?: "");
    return error_new(ERROR_FAILED, "no such verb");
}

static struct error *stop(struct probe *probe, struct module_cache *cache, pid_t pid)
{
    uint8_t set[ARCH_MAX_REGISTERS * 8];
    struct iovec buffer = {set, sizeof set};
    AUTO_CLOSE int dir = -1;

    TRY(proc_open(pid, &dir));
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) || ptrace(PTRACE_INTERRUPT, pid, 0, 0) ||
        waitpid(pid, NULL, __WALL) < 0 || ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &buffer))
        return error_errno("cannot stop the process");
    probe->scope =
        (struct scope){address_space_new(cache, arch_host(), dir), .memory = &probe->memory};
    address_space_reload(probe->scope.space);
    probe->memory = probe->scope.space->memory;
    arch_unpack_registers(arch_host(), set, buffer.iov_len, &probe->registers);
    return NULL;
}

static void send_reply(struct probe *probe, struct error *failed)
{
    AUTO(error_free) struct error *error = failed;

    if (error) {
        json_object_set_new(probe->reply, "error", json_string(error->message));
        reply_number(probe, "code", error->code);
    }
    json_dumpf(probe->reply, stdout, 0);
    json_object_clear(probe->reply);
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    struct probe probe = {.reply = json_object()};
    char line[4 * EXPR_MAX_LENGTH];

    utstring_init(&probe.text);
    send_reply(&probe, stop(&probe, cache, (pid_t)strtol(argv[1], NULL, 10)));
    while (probe.scope.space && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        send_reply(&probe, answer(&probe, line));
    }
    utstring_done(&probe.text);
    json_decref(probe.reply);
    address_space_free(probe.scope.space);
    return 0;
}
