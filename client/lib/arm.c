/* Looks up what a watch names in one process, and arms it there or says what it waits for. */
#include <ctype.h>
#include <utlist.h>

#include "client/lib/binding.h"
#include "client/lib/frames.h"
#include "client/lib/linker.h"
#include "client/lib/machine.h"
#include "client/lib/session.h"
#include "debuginfo/lines.h"
#include "debuginfo/linking.h"
#include "debuginfo/module.h"
#include "debuginfo/symbols.h"
#include "debuginfo/value.h"

static struct scope scope_of(const struct binding *binding)
{
    return (struct scope){.space = binding->process->space,
                          .memory = &binding->process->memory,
                          .registers = binding->has_frame ? &binding->frame.registers : NULL,
                          .is_return_address = binding->frame.is_return_address,
                          .inline_depth = binding->frame.inline_depth};
}

static bool is_address(const char *text)
{
    return isdigit((unsigned char)text[strspn(text, " \t")]);
}

static bool names_library(const char *text)
{
    const char *suffix = strstr(text, ".so");

    return suffix && (suffix[3] == ':' || suffix[3] == '.') && strchr(suffix, ':');
}

static void set_state(struct binding *binding, enum watch_state state, const char *reason)
{
    if (state != binding->state || !reason != !binding->reason)
        binding->is_told = false;
    binding->state = state;
    binding->is_name_missing = false;
    free(binding->reason);
    binding->reason = reason ? xstrdup(reason) : NULL;
}

static void set_armed(struct binding *binding)
{
    binding->has_moved = binding->state == WATCH_ARMED && (binding->is_told || binding->has_moved);
    set_state(binding, WATCH_ARMED, NULL);
    binding->is_told = false;
    binding->watch->was_armed = true;
}

void binding_tell(struct binding *binding)
{
    struct process *process = binding->process;
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    struct watch_change change = {.watch = binding->watch,
                                  .process = process,
                                  .state = binding->state,
                                  .reason = binding->reason,
                                  .is_name_missing = binding->is_name_missing,
                                  .object = binding->has_object ? &binding->object : NULL,
                                  .reply = &binding->reply};

    for (const struct probe *probe = binding->probes; probe; probe = probe->next_sibling) {
        array_push(addresses, &probe->object.address);
        change.name = probe->name;
        change.pauses |= probe->only_pauses;
    }
    change.addresses = ARRAY_DATA(uint64_t, addresses);
    change.address_count = utarray_len(addresses);
    if (binding->state == WATCH_ARMED && binding->has_moved)
        change.state = WATCH_MOVED;
    binding->is_told = true;
    SESSION_TELL(process->session, change, &change);
}

void binding_disarm(struct binding *binding)
{
    while (binding->probes)
        probe_remove(binding->probes);
    binding->has_object = false;
}

static void wait_with(struct binding *binding, const char *reason)
{
    binding_disarm(binding);
    utarray_clear(binding->arrivals);
    set_state(binding, WATCH_PENDING, reason);
}

static struct error *wait_for_start(struct binding *binding)
{
    binding->needs_linker = true;
    binding->object.pointer_count = 0;
    wait_with(binding, NULL);
    return NULL;
}

/* Takes over a failure to find `text`, and passes it on only if time cannot mend it. */
static struct error *wait_for_library(struct binding *binding, const char *text,
                                      struct error *failure)
{
    AUTO(error_free) struct error *error = failure;
    struct process *process = binding->process;

    if (error->code != ERROR_INVALID && linker_is_starting(process))
        return wait_for_start(binding);
    if (error->code != ERROR_NOT_FOUND)
        return TAKE(error);

    binding->is_name_missing = true;
    binding->needs_linker = binding->watch->settings.always_pending || names_library(text) ||
                            linking_may_load_more(process->space);
    if (!binding->needs_linker && !process->session->settings.follow_forks)
        return TAKE(error);
    binding->object.pointer_count = 0;
    wait_with(binding, error->message);
    binding->is_name_missing = true;
    /* Near matches may be in a library that is there only for a while. */
    if (!binding->watch->missing || strstr(error->message, "did you mean")) {
        free(binding->watch->missing);
        binding->watch->missing = TAKE(error->message);
    }
    return NULL;
}

/* At first only the dynamic linker is there, and its private copy of `malloc` or `environ` is not
 * the one that is meant. */
static bool may_be_shadowed(struct process *process, const char *text, enum tenure tenure)
{
    return tenure != TENURE_PROGRAM && !is_address(text) && !names_library(text) &&
           linker_is_starting(process);
}

/* Leaves `addresses` empty if the binding has to wait. */
static struct error *find_code(struct binding *binding, const char *location, UT_array *addresses)
{
    struct process *process = binding->process;
    struct object code;

    if (process->session->machine) {
        TRY(machine_find(process, location, true, &code));
        array_push(addresses, &code.address);
        return NULL;
    }

    struct error *error = lines_find_location(process->space, location, addresses);
    struct symbol symbol;
    if (error && symbols_find_exact(process->space, location, &symbol) && !symbol.is_function) {
        error_free(error);
        return error_new(ERROR_INVALID,
                         "%s is a variable, not code: a watch reports who touches it", location);
    }
    if (error) {
        utarray_clear(addresses);
        return wait_for_library(binding, location, error);
    }
    binding->needs_linker = false;
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        const enum tenure tenure = linking_tenure_at(process->space, *address);

        if (may_be_shadowed(process, location, tenure)) {
            utarray_clear(addresses);
            return wait_for_start(binding);
        }
        binding->needs_linker |= tenure == TENURE_UNLOADABLE;
    }
    return NULL;
}

static struct error *resolve_arrivals(struct binding *binding)
{
    utarray_clear(binding->arrivals);
    TRY(find_code(binding, binding->watch->settings.at, binding->arrivals));
    if (utarray_len(binding->arrivals))
        set_state(binding, WATCH_WAITING, NULL);
    return NULL;
}

static struct watch_request request_for(const struct binding *binding, uint64_t address)
{
    const struct watch_settings *settings = &binding->watch->settings;

    return (struct watch_request){
        .address = address,
        .access = settings->access,
        .engine = settings->engine,
        .may_use_pages = binding->process->allows_pages,
        .placement = settings->placement,
        .stack_bytes = stack_bytes_needed(&binding->process->session->settings.stacks,
                                          settings->access == ACCESS_EXECUTE),
        .stop = settings->stop,
        .nearby = true,
        .label = binding->watch->what,
    };
}

static struct error *add_probe(struct binding *binding, const struct watch_request *request,
                               struct probe **result)
{
    TRY(error_wrap(probe_add(binding->process, request, &binding->reply, result), "cannot %s %s",
                   request->access == ACCESS_EXECUTE ? "break at" : "watch", binding->watch->what));

    struct probe *probe = *result;
    probe->watch = binding->watch;
    probe_bind(probe, binding);
    probe->object.address = request->address;
    binding->watch->probes++;
    return NULL;
}

static size_t
note_wide_register(const struct wide_registers *registers, UNUSED unsigned column,
                   UNUSED uint8_t bytes[WIDE_REGISTER_MAX]) // NOLINT: the callback's type
{
    *(bool *)registers->context = true;
    return 0;
}

static void skip_argument(UNUSED const char *name, UNUSED const char *value, UNUSED void *context)
{
}

/* A trap's record has only the general registers. */
static bool has_wide_arguments(struct scope scope, uint64_t address)
{
    struct registers registers = {0};
    bool is_asked = false;

    register_set(&registers, space_arch(scope.space)->pc, address);
    scope.registers = &registers;
    scope.is_return_address = false;
    scope.wide_registers = &(struct wide_registers){note_wide_register, &is_asked};
    value_parameters(&scope, skip_argument, NULL);
    return is_asked;
}

/* False if the process cannot be paused, as when another debugger has it. */
static bool add_pausing_probe(struct binding *binding, struct watch_request request,
                              struct probe **result)
{
    const bool only_pauses = request.stop == HOLD_NONE;

    request.stop = only_pauses ? HOLD_THREAD : request.stop;

    AUTO(error_free) struct error *error = add_probe(binding, &request, result);
    if (error)
        return false;
    (*result)->only_pauses = only_pauses;
    (*result)->paused_hits = ARRAY_NEW(struct hit_event *);
    return true;
}

static struct error *add_breakpoint(struct binding *binding, uint64_t address)
{
    const char *text = binding->watch->settings.condition;
    struct scope scope = scope_of(binding);
    struct watch_request request = request_for(binding, address);
    struct condition condition;
    struct probe *probe;

    scope.inline_depth = lines_location_depth(scope.space, address, binding->watch->what);
    if (text) {
        TRY(expr_compile_condition(&scope, text, NULL, address, &condition));
        request.condition = &condition;
    }
    if (!binding->watch->settings.may_pause || !has_wide_arguments(scope, address) ||
        !add_pausing_probe(binding, request, &probe))
        TRY(add_probe(binding, &request, &probe));
    probe->inline_depth = scope.inline_depth;
    return NULL;
}

static bool take_address(UT_array *addresses, uint64_t wanted)
{
    ARRAY_FOREACH (const uint64_t, address, addresses)
        if (*address == wanted) {
            array_erase(addresses, address - ARRAY_DATA(uint64_t, addresses));
            return true;
        }
    return false;
}

/* A condition, too, may name what only the program's libraries define. */
static struct error *wait_if_starting(struct binding *binding, struct error *error)
{
    if (!error || (error->code != ERROR_NOT_FOUND && error->code != ERROR_UNAVAILABLE) ||
        !linker_is_starting(binding->process))
        return error;
    error_free(error);
    return wait_for_start(binding);
}

static struct error *resolve_breakpoint(struct binding *binding)
{
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    bool changed = false;

    TRY(find_code(binding, binding->watch->what, addresses));
    if (!utarray_len(addresses))
        return NULL;
    struct probe *probe, *next;
    DL_FOREACH_SAFE2(binding->probes, probe, next, next_sibling)
    if (!take_address(addresses, probe->object.address)) {
        probe_remove(probe);
        changed = true;
    }
    ARRAY_FOREACH (const uint64_t, address, addresses) {
        struct error *error = add_breakpoint(binding, *address);

        if (error)
            return wait_if_starting(binding, error);
        changed = true;
    }
    if (changed)
        set_armed(binding);
    return NULL;
}

static struct error *compile_condition(struct binding *binding)
{
    const char *text = binding->watch->settings.condition;
    const struct scope scope = scope_of(binding);
    struct condition condition;

    if (!text || binding->condition)
        return NULL;
    TRY(expr_compile_condition(&scope, text, &binding->object, 0, &condition));
    binding->condition = xmemdup(&condition, sizeof condition);
    return NULL;
}

static void make_bit_mask(const struct arch *arch, const struct object *object, uint8_t *mask)
{
    for (unsigned bit = object->bit_offset; bit < object->bit_offset + object->bit_size; bit++)
        if (bit / 8 < object->size)
            mask[arch->big_endian ? object->size - 1 - bit / 8 : bit / 8] |= 1 << bit % 8;
}

/* Whether WHAT is a count of bytes from some start, and so no name of what is there. */
static bool is_raw(const struct binding *binding)
{
    const char *what = binding->watch->what;

    return is_address(what) || (!binding->object.type && strpbrk(what, "+/"));
}

static char *name_object(struct binding *binding)
{
    const char *what = binding->watch->what;
    char *name = is_raw(binding) && !binding->object.is_thread_local
                     ? expr_name_object(binding->process->space, &binding->object)
                     : NULL;

    /* `&counter` is watched as `counter`. */
    return name || is_address(what) ? name : xstrdup(what + (*what == '&'));
}

struct error *binding_arm_object(struct binding *binding)
{
    const struct watch_settings *settings = &binding->watch->settings;
    const struct object *object = &binding->object;
    AUTO_FREE char *name = name_object(binding);
    struct watch_request request = request_for(binding, object->address);
    uint8_t mask[VALUE_MAX] = {0};
    struct probe *probe;

    TRY(compile_condition(binding));
    request.size = object->size;
    request.thread_local = object->is_thread_local;
    request.condition = binding->condition;
    /* A store to the neighbours of a bit-field cannot be told from one that leaves it the same. */
    request.changes = settings->changes || (object->bit_size && settings->access == ACCESS_WRITE);
    if (request.changes && object->bit_size && object->size <= sizeof mask) {
        make_bit_mask(binding->process->arch, object, mask);
        request.mask = mask;
    }
    TRY(add_probe(binding, &request, &probe));
    probe->object = *object;
    probe->name = TAKE(name);
    binding->has_object = true;
    /* Code that was mapped before the first probe was there is in no record. */
    if (!TAKE_AS(binding->process->was_watched, true) && !binding->process->is_held)
        space_reload(binding->process->space);
    set_armed(binding);
    return NULL;
}

static bool follows_pointers(const struct binding *binding)
{
    return binding->watch->settings.follow && binding->object.pointer_count;
}

/* Saves unwinding for each of many watches. A stack may itself be a static array. */
static bool is_static(const struct binding *binding)
{
    const struct process *process = binding->process;
    struct loaded_module loaded;

    return space_module_at(process->space, binding->object.address, &loaded) &&
           !space_module_at(process->space, binding->frame.registers.value[process->arch->sp],
                            &loaded);
}

/* The frame that holds the object, or else one of the pointers that it follows, limits its life. */
static void find_frame_exit(struct binding *binding)
{
    const struct object *object = &binding->object;
    const bool is_variable = !strpbrk(binding->watch->what, "*>") && !object->pointer_count &&
                             !is_address(binding->watch->what);

    binding->frame_exit.address = 0;
    if (!binding->has_frame || object->is_thread_local)
        return;
    if (follows_pointers(binding) &&
        frames_find_exit(binding->process, &binding->frame, object->pointers[0].address, true,
                         &binding->frame_exit))
        return;
    if (is_static(binding))
        return;
    frames_find_exit(binding->process, &binding->frame, object->address, is_variable,
                     &binding->frame_exit);
}

static struct error *take_failure(struct binding *binding, struct error *failure)
{
    const struct watch_settings *settings = &binding->watch->settings;
    const struct object *object = &binding->object;

    if (failure->code != ERROR_UNAVAILABLE || linker_is_starting(binding->process))
        return wait_for_library(binding, binding->watch->what, failure);

    AUTO(error_free) struct error *error = failure;
    if (follows_pointers(binding)) {
        find_frame_exit(binding);
        wait_with(binding, error->message);
        return NULL;
    }
    if (object->pointer_count && !settings->follow)
        return error_new(error->code, "%s; --follow waits until it points somewhere%s",
                         error->message, settings->at ? "" : ", and --at LOCATION arms later");
    return TAKE(error);
}

static struct error *move_to_object(struct binding *binding)
{
    binding_disarm(binding);

    AUTO(error_free) struct error *error = binding_arm_object(binding);
    struct symbol symbol;

    if (error && symbols_at(binding->process->space, binding->object.address, &symbol) &&
        symbol.is_function && !binding->object.pointer_count)
        return error_new(ERROR_INVALID, "%s is code: `debugdctl break` reports who gets there",
                         binding->watch->what);
    /* A pointer may hold anything for a while. */
    if (error && follows_pointers(binding) && binding->watch->was_armed &&
        error->code != ERROR_NO_SLOT) {
        wait_with(binding, error->message);
        return NULL;
    }
    return wait_if_starting(binding, TAKE(error));
}

static struct error *resolve_object(struct binding *binding)
{
    struct process *process = binding->process;
    const char *what = binding->watch->what;
    const struct scope scope = scope_of(binding);
    const struct object before = binding->object;
    struct object *object = &binding->object;

    if (binding->has_object && !linking_is_loaded(process->space, before.module)) {
        free(TAKE(binding->condition));
        object->pointer_count = 0;
        wait_with(binding, "its library was unloaded");
        return NULL;
    }
    if (binding->has_object && !follows_pointers(binding))
        return NULL;

    *object = (struct object){0};
    if (process->session->machine)
        return machine_find(process, what, false, object) ?: move_to_object(binding);

    struct error *error = expr_find_object(&scope, what, object);
    if (error)
        return take_failure(binding, error);

    /* Until the program has started, pointers are not relocated, and threads have no storage. */
    const enum tenure tenure = linking_tenure(process->space, object->module);
    if (may_be_shadowed(process, what, tenure) ||
        ((object->pointer_count || object->is_thread_local) && linker_is_starting(process)))
        return wait_for_start(binding);
    binding->needs_linker = tenure == TENURE_UNLOADABLE;
    if (binding->has_object && before.address == object->address) {
        object->type = before.type;
        return NULL;
    }
    find_frame_exit(binding);
    return move_to_object(binding);
}

static struct error *resolve(struct binding *binding)
{
    const struct watch_settings *settings = &binding->watch->settings;

    if (settings->at && !binding->has_arrived)
        return resolve_arrivals(binding);
    return settings->access == ACCESS_EXECUTE ? resolve_breakpoint(binding)
                                              : resolve_object(binding);
}

struct error *binding_resolve(struct binding *binding)
{
    struct process *process = binding->process;
    const bool is_terse =
        binding->is_inherited || binding->watch->missing || linker_is_starting(process);

    space_skip_advice(process->space, is_terse);

    AUTO(error_free) struct error *error = resolve(binding);
    space_skip_advice(process->space, false);
    /* This failure will be read after all. */
    return error && error->code == ERROR_INVALID && is_terse ? resolve(binding) : TAKE(error);
}
