/* Turns the writes to a container into changes of its value. A size is computed from the bytes in
 * each record, so the program does not stop. A text lies elsewhere, so each write stops its thread
 * until the text has been read. */
#include "client/lib/watch/value_watch.h"

#include <inttypes.h>

#include "base/text.h"
#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/writer.h"
#include "client/lib/target/context.h"
#include "debuginfo/library/view.h"
#include "proto/condition.h"

enum { TEXT_MAX = 1 << 20 };

/* A condition reads the old and the new text at these addresses, where no process has memory. */
enum { OLD_TEXT = 0x1000, NEW_TEXT = 0x8000, TEXT_WINDOW = NEW_TEXT - OLD_TEXT };

/* The value at one moment. */
struct reading {
    uint64_t number; /* for a text, its length */
    uint64_t address;
    uint8_t *text; /* its first `size` bytes */
    size_t size;
    char *problem; /* shown in its place, or NULL */
};

struct value_watch {
    struct object object;
    struct condition *condition;  /* may be NULL */
    struct watch_request request; /* the model for a watch on the text */
    uint8_t *settled, *now;       /* the watched bytes when `shown` was read, and at present */
    struct reading shown;
    bool has_told; /* that the text is not watched */

    /* The last write, if it seemed to leave the value half updated, and the value after it. */
    struct hit_event *held;
    struct reading held_value;
    struct writer held_writer;
    unsigned written; /* which parts of a string have been set since `shown` was read */
};

static void reading_clear(struct reading *value)
{
    free(value->text);
    free(value->problem);
    *value = (struct reading){0};
}

static bool readings_equal(const struct reading *a, const struct reading *b)
{
    return a->number == b->number && !strcmp(a->problem ?: "", b->problem ?: "") &&
           (!a->size || (a->size == b->size && !memcmp(a->text, b->text, a->size)));
}

void value_watch_free(struct value_watch *watch)
{
    if (!watch)
        return;
    reading_clear(&watch->shown);
    reading_clear(&watch->held_value);
    free(watch->held);
    free(watch->settled);
    free(watch->now);
    free(watch->condition);
    free(watch);
}

static struct reading read_value(const struct remote_watch *remote)
{
    const struct value_watch *watch = remote->value;
    const struct scope scope = {remote->process->space, .memory = &remote->process->memory};
    struct text_copy text;

    if (watch->object.view != VIEW_TEXT)
        return (struct reading){.number = view_number(scope.space, &watch->object, watch->now)};

    AUTO(array_free) UT_array *pool = pool_new();
    AUTO(error_free)
    struct error *error = view_read_text(&scope, &watch->object, pool, TEXT_MAX, &text);
    if (error)
        return (struct reading){.problem = error->code == ERROR_FAILED
                                               ? xasprintf("<corrupt: %s>", error->message)
                                               : xstrdup("<unreadable>")};
    return (struct reading){text.length, text.address, xmemdup(text.bytes, text.size + 1),
                            .size = text.size};
}

static bool is_terminated(const struct value_watch *watch)
{
    const struct library_type *library = library_type_of(watch->object.viewed);

    return library->vendor <= VENDOR_LIBCXX && !library->is_view;
}

/* Keeps the companion on the text of `value`, and on the NUL after it. */
static void watch_text(struct remote_watch *remote, const struct reading *value)
{
    struct value_watch *watch = remote->value;
    const struct object *object = &watch->object;
    struct watch_request request = watch->request;

    if (object->view != VIEW_TEXT || library_type_of(object->viewed)->is_view || remote->is_removed)
        return;
    request.address = value->address;
    request.size =
        value->address && !ranges_overlap(value->address, 1, object->address, object->size)
            ? value->size + is_terminated(watch)
            : 0;

    const struct remote_watch *companion = remote->companion;
    if (companion && companion->object.address == request.address &&
        companion->object.size == request.size)
        return;
    if (companion)
        remote_watch_remove(remote->companion);
    if (!request.size)
        return;

    AUTO(error_free) struct error *error = remote_watch_add_companion(remote, &request);
    if (!error)
        remote_watch_pause_hits(remote->companion, remote->watch->settings.stop);
    if (!error && value->size < value->number)
        error = error_new(ERROR_FAILED, "only its first %d bytes are covered", TEXT_MAX);
    if (error && !TAKE_AS(watch->has_told, true)) {
        error = error_wrap(TAKE(error), "a write that changes only its characters may go unseen");
        SESSION_TELL(remote->process->session, notice, remote->watch, error->message);
    }
}

static bool reads_memory(const struct condition *condition)
{
    for (size_t i = 0; condition && i < condition->length; i++)
        if (condition->code[i].opcode == OP_LOAD)
            return true;
    return false;
}

struct error *value_watch_prepare(const struct watch_instance *instance,
                                  const struct object *object, struct watch_request *request)
{
    if (request->access != ACCESS_WRITE)
        return error_new(ERROR_INVALID, "%s is computed, so only its changes can be watched",
                         instance->watch->what);
    /* The condition is about the computed value, so it runs here. What else it reads must not have
     * changed by then. */
    if ((object->view == VIEW_TEXT || reads_memory(request->condition)) &&
        request->stop == STOP_SCOPE_NONE)
        request->stop = STOP_SCOPE_THREAD;
    request->condition = NULL;
    request->changes = false;
    request->stack_bytes = MAX(request->stack_bytes, WRITER_STACK_BYTES);
    return NULL;
}

void value_watch_begin(struct remote_watch *remote, const struct watch_request *request)
{
    const struct condition *condition = remote->instance->condition;
    const struct object *object = &remote->object;
    struct value_watch *watch = remote->value = NEW(struct value_watch);

    watch->object = *object;
    watch->request = *request;
    watch->condition = condition ? xmemdup(condition, sizeof *condition) : NULL;
    watch->now = xcalloc(object->size, 1);
    memory_read(&remote->process->memory, object->address, watch->now, object->size);
    watch->settled = xmemdup(watch->now, object->size);
    watch->shown = read_value(remote);
    if (request->stop != STOP_SCOPE_NONE)
        remote_watch_pause_hits(remote, remote->watch->settings.stop);
    watch_text(remote, &watch->shown);
}

/* The memory that a condition sees. */
struct condition_memory {
    const struct memory *process;
    struct byte_range texts[2];
};

static size_t read_for_condition(const struct memory *memory, uint64_t address, void *buffer,
                                 size_t size)
{
    const struct condition_memory *parts = memory->context;

    return byte_range_read(&parts->texts[0], address, buffer, size)
               ?: byte_range_read(&parts->texts[1], address, buffer, size)
                      ?: parts->process->read(parts->process, address, buffer, size);
}

/* Stores a value as view_result describes it, and returns where its text is to be read. */
static struct byte_range store_for_condition(const struct remote_watch *remote,
                                             const struct reading *value, uint64_t window,
                                             uint8_t *bytes)
{
    const struct arch *arch = remote->process->arch;
    const struct object *object = &remote->value->object;

    if (object->view != VIEW_TEXT) {
        bytes_store(bytes, view_result(arch, object).size, arch->big_endian, value->number);
        return (struct byte_range){0};
    }
    bytes_store(bytes, arch->word_size, arch->big_endian, window);
    bytes_store(bytes + arch->word_size, arch->word_size, arch->big_endian, value->number);
    return (struct byte_range){window, value->text ? MIN(value->size + 1, TEXT_WINDOW) : 0,
                               value->text};
}

static enum condition_result test(const struct remote_watch *remote, const struct hit_event *record,
                                  const struct reading *new)
{
    struct hit_event hit = {.tid = record->tid,
                            .client_tid = record->client_tid,
                            .size = VALUE_MAX,
                            .registers = record->registers};
    const struct condition_memory parts = {
        &remote->process->memory,
        {store_for_condition(remote, &remote->value->shown, OLD_TEXT, hit.old.bytes),
         store_for_condition(remote, new, NEW_TEXT, hit.new.bytes)}};

    if (new->problem && remote->value->condition)
        return CONDITION_FAILED;
    return condition_run(remote->value->condition, &hit,
                         &(struct memory){read_for_condition, &parts});
}

static const char *format(const struct value_watch *watch, const struct reading *value,
                          UT_string *text)
{
    if (value->problem)
        return value->problem;
    if (watch->object.view == VIEW_EMPTY)
        return value->number ? "true" : "false";
    if (watch->object.view == VIEW_TEXT)
        text_format(value->text, value->size, VALUE_TEXT_MAX, text);
    else
        utstring_printf(text, "%" PRId64, (int64_t)value->number);
    return utstring_body(text);
}

/* Takes over `value` as the one that `record` has left, and reports it if it is new. */
static bool settle(struct remote_watch *remote, const struct hit_event *record,
                   struct reading value, value_report *report)
{
    struct value_watch *watch = remote->value;
    const enum condition_result result =
        readings_equal(&watch->shown, &value) ? CONDITION_FALSE : test(remote, record, &value);
    const bool is_number = watch->object.view != VIEW_TEXT && watch->object.view != VIEW_EMPTY;
    AUTO_TEXT(old);
    AUTO_TEXT(new);
    const struct value_change change = {
        format(watch, &watch->shown, &old), format(watch, &value, &new),
        is_number ? 8 * remote->process->arch->word_size : 0, result == CONDITION_FAILED};
    const bool is_shown = report(remote, record, result == CONDITION_FALSE ? NULL : &change);

    reading_clear(&watch->shown);
    watch->shown = value;
    watch->written = 0;
    memcpy(watch->settled, watch->now, watch->object.size);
    return is_shown;
}

void value_watch_finish(struct remote_watch *remote, value_report *report)
{
    AUTO_FREE struct hit_event *held = TAKE(remote->value->held);

    if (held)
        settle(remote, held, TAKE_AS(remote->value->held_value, (struct reading){0}), report);
}

/* Copies the record's bytes to their place in `now`. */
static void patch(struct value_watch *watch, const struct hit_event *record, const uint8_t *bytes)
{
    const uint64_t size = watch->object.size;
    const uint64_t at = record->size == size && watch->object.view != VIEW_TEXT
                            ? 0
                            : record->address - watch->object.address;

    if (at < size)
        memcpy(watch->now + at, bytes, MIN(record->size, size - at));
}

/* Whether a write that has left a string with this value is the last of its operation. */
static bool completes_text(const struct remote_watch *remote, const struct writer *writer,
                           const struct access_insn *write, unsigned parts,
                           const struct reading *value)
{
    const struct value_watch *watch = remote->value;
    const unsigned written = watch->written | parts;
    uint8_t end = 1;

    if (writer->frees)
        return writer->is_destructor;
    /* Go and Rust assign a string in the program's own code, one word after the other. */
    if (!writer->is_container)
        return !parts || written == (STRING_POINTER | STRING_LENGTH) || !writer->is_mid_line ||
               is_terminated(watch);
    if (value->problem || !is_terminated(watch))
        return !value->problem && (parts & STRING_LENGTH);
    /* A method of std::string ends by storing the NUL, unless it takes over another string's text.
     */
    memory_read(&remote->process->memory, value->address + value->number, &end, 1);
    if (write->size == 1 && write->address == value->address + value->number)
        return !end;
    return !end && parts && (written & STRING_LENGTH) && !memchr(value->text, 0, value->size);
}

/* Whether a write goes on with the operation of the one that is held. */
static bool continues(const struct value_watch *watch, const struct hit_event *record,
                      const struct writer *writer, unsigned parts, bool is_complete)
{
    if (watch->held_writer.frees)
        return true;
    if (record->tid != watch->held->tid)
        return false;
    if (watch->held_writer.is_container)
        return writer->is_container || (is_complete && (parts || watch->object.view != VIEW_TEXT));
    return parts && !(parts & watch->written);
}

bool value_watch_take(struct remote_watch *remote, const struct hit_event *record,
                      value_report *report)
{
    struct value_watch *watch = remote->value;
    const struct process *process = remote->process;
    const struct object *object = &watch->object;
    const bool is_text = object->view == VIEW_TEXT;
    struct access_insn write = {0};
    struct writer writer = {0};
    unsigned parts = 0;

    /* The record's old bytes are the better start: the program ran while the first were read, and
     * each thread has its own copy of a thread-local. */
    if (!is_text && !watch->held && !(record->flags & (HIT_NO_OLD | HIT_UNCERTAIN))) {
        patch(watch, record, hit_old(record));
        memcpy(watch->settled, watch->now, object->size);
        watch->shown = read_value(remote);
    }
    if (!(record->flags & HIT_NO_NEW))
        patch(watch, record, hit_new(record));

    struct reading value = read_value(remote);
    bool is_complete =
        !is_text && !view_is_half_updated(process->arch, object, watch->settled, watch->now);
    /* libc++ marks a vector as empty between moving its elements and taking the new storage. */
    const bool is_emptied = !is_text && value.number == (object->view == VIEW_EMPTY) &&
                            value.number != watch->shown.number;
    if (!is_complete || is_emptied)
        writer = writer_of(process, record);
    is_complete &= !(is_emptied && writer.relocates);
    if (is_text) {
        struct record_stack copy;

        record_stack_init(&copy, record, UNWIND_AUTO);
        access_insn_find(process->insn_cache, record, &copy.memory, &write);
        parts = write.size
                    ? view_parts_written(process->arch, object, write.address, write.size)
                    : view_parts_written(process->arch, object, record->address, record->size);
    }
    /* An optimiser that merges an inlined method's stores to the members may give one of them the
     * caller's line. */
    writer.is_container |= writer.precedes_container && (!is_text || parts);
    if (is_text && writer.frees) {
        reading_clear(&value);
        value.problem = xstrdup(writer.is_destructor ? "<destroyed>" : "<freed>");
    }
    /* A write from outside the container's own code is what our users look for, whatever it leaves.
     */
    is_complete = is_text ? completes_text(remote, &writer, &write, parts, &value)
                          : is_complete || !writer.is_container;
    if (watch->held && continues(watch, record, &writer, parts, is_complete)) {
        report(remote, watch->held, NULL);
        free(TAKE(watch->held));
        reading_clear(&watch->held_value);
    }
    value_watch_finish(remote, report);
    watch_text(remote, &value);
    if (is_complete)
        return settle(remote, record, value, report);
    watch->held = xmemdup(record, record->event.size);
    watch->held_value = value;
    watch->held_writer = writer;
    watch->written |= parts;
    return false;
}

void value_change_apply(const struct value_change *change, const struct remote_watch *remote,
                        struct hit *hit)
{
    hit->field = remote->name;
    hit->old = change->old;
    hit->new = change->new;
    hit->integer_bits = change->integer_bits;
    hit->condition_failed = change->condition_failed;
    hit->brief_old = hit->brief_new = hit->old_pointee = hit->new_pointee = NULL;
    if (!hit->is_out_of_bounds)
        hit->accessed_as = NULL;
}
