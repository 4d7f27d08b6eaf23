/* Finds out whether a watch depends on a stack frame, and arms it again in a later run. */
#include "client/lib/control/saved_watch.h"

#include "client/lib/watch/watch.h"

#include <inttypes.h>

#include "debuginfo/types/value.h"

bool expression_names_object(const struct scope *scope, const char *text,
                             const struct object *object)
{
    struct object found;
    AUTO(error_free) struct error *error = expr_find_object(scope, text, &found);

    /* A string's watch is on a part of it, and still means the whole. */
    if (!error && found.view == VIEW_TEXT && object->view == VIEW_BYTES) {
        found.address -= found.view_offset;
        found.size = type_size(found.viewed);
    }
    return !error && found.size == object->size &&
           (found.address == object->address || (found.is_thread_local && scope->registers));
}

/* Whether `text`, looked up with no frame, gives what the frame gave: `object` or `failure`. */
static bool means_the_same(const struct scope *global, const char *text,
                           const struct object *object, const struct error *failure)
{
    if (!failure && !object->is_allocated)
        return expression_names_object(global, text, object);

    struct object found = {0};
    AUTO(error_free) struct error *error = expr_find_object(global, text, &found);
    /* A thread-local of a library that dlopen loaded has no address without a thread. */
    if (object->is_allocated)
        return found.is_allocated && (!error || error->code == ERROR_UNAVAILABLE);
    /* It is the same null pointer, or a name that no library has defined so far. */
    return error && error->code == failure->code &&
           found.pointers[0].address == object->pointers[0].address;
}

struct saved_watch saved_watch_make(const struct stopped_frame *frame, const char *what,
                                    const char *at)
{
    if (at || !frame)
        return (struct saved_watch){xstrdup(what), at ? xstrdup(at) : NULL};

    const struct source_frame *source = &frame->source;
    const struct scope local = frame_scope(frame), global = {local.space, .memory = local.memory};
    struct object object = {0};
    AUTO(error_free) struct error *error = expr_find_object(&local, what, &object);
    AUTO_FREE char *in_file = xasprintf("%s:%s", basename(source->file ?: ""), what);
    AUTO_FREE char *in_function = xasprintf("%s::%s", source->function ?: "", what);
    const char *const spellings[] = {what, in_file, in_function};

    /* A static variable needs no frame, though its name may need qualifying. */
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (means_the_same(&global, spellings[i], &object, error))
            return (struct saved_watch){xstrdup(spellings[i]), NULL};
    if (source->file && source->line)
        return (struct saved_watch){xstrdup(what), xasprintf("%s:%u", source->file, source->line)};
    return (struct saved_watch){
        error ? xstrdup(what) : xasprintf("0x%" PRIx64 "/%" PRIu64, object.address, object.size),
        NULL};
}

void saved_watch_done(struct saved_watch *saved)
{
    free(saved->what);
    free(saved->at);
}

struct error *saved_watch_add(const struct saved_watch *saved, struct process *process,
                              struct watch_settings settings, bool is_same_run, void *data,
                              struct watch **watch)
{
    settings.at = settings.frame ? NULL : saved->at;
    settings.follow |= !is_same_run && !saved->at;
    return watch_add(process, saved->what, &settings, data, watch);
}
