/* Watches the pointer through which a container owns a watched element. It stops no thread. */
#include "client/lib/watch/owner_watch.h"

#include <inttypes.h>

#include "client/lib/hit/writer.h"
#include "client/lib/target/context.h"
#include "client/lib/watch/watch_instance.h"
#include "debuginfo/library/library.h"

static PRINTF_LIKE(2, 3) void tell(const struct remote_watch *remote, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    SESSION_TELL(remote->process->session, notice, remote->watch, message);
}

static void tell_coverage(const struct remote_watch *remote)
{
    const struct library_type *library = library_type_of(remote->object.type);
    const char *what = remote->watch->what + (*remote->watch->what == '&');
    const bool is_go = library && library->vendor == VENDOR_GO;
    const bool has_parentheses = is_go || *what == '*';

    if (library && library->kind == LIBRARY_STRING)
        tell(remote, "this covers the string's own bytes, not a text that is kept elsewhere");
    else if (library_is_container(library))
        tell(remote,
             "this covers the container's own %" PRIu64 " bytes, not its elements; to see "
             "those or their number, watch one element, or %s%s%s%s%s",
             remote->object.size, is_go ? "len" : "", has_parentheses ? "(" : "", what,
             has_parentheses ? ")" : "",
             is_go                            ? ""
             : library->vendor == VENDOR_RUST ? ".len()"
                                              : ".size()");
    else if (library && library->kind == LIBRARY_POINTER)
        tell(remote, "this covers the pointer, not what it points to, which is *%s", what);
}

void owner_watch_begin(struct remote_watch *remote)
{
    const struct object *object = &remote->object;
    const struct watch *watch = remote->watch;

    if (!watch->was_armed && !strchr(watch->what, '/'))
        tell_coverage(remote);
    if (!object->owner_word || watch->settings.follow)
        return;

    struct watch_request request = instance_request(remote->instance, object->owner_word);
    request.size = remote->process->arch->word_size;
    request.access = ACCESS_WRITE;
    request.changes = true;
    request.may_use_pages = false;
    request.stop = STOP_SCOPE_NONE;
    request.stack_bytes = object->is_in_node ? WRITER_STACK_BYTES : 0;
    error_free(remote_watch_add_companion(remote, &request));
}

void owner_watch_take_hit(struct remote_watch *remote, const struct hit_event *record)
{
    const bool is_in_node = remote->object.is_in_node;

    if (!remote->watch || (record->flags & HIT_REJECTED) ||
        (is_in_node && !writer_of(remote->process, record).frees))
        return;
    tell(remote, "it %s, and the watch stays at its old address, %#" PRIx64 "; --follow %s",
         is_in_node ? "has been destroyed" : "has moved or been destroyed", remote->object.address,
         is_in_node ? "waits for it to come back" : "moves it along");
    if (remote->companion)
        remote_watch_remove(remote->companion);
}

static bool is_owner_watch(const struct remote_watch *remote)
{
    return remote->principal && !remote->principal->value;
}

bool owner_watches_exist(const struct process *process)
{
    /* With more watches than this, the slots have run out before. */
    enum { SEARCHED = 32 };
    const struct remote_watch *remote = process->remote_watches;

    for (int i = 0; remote && i < SEARCHED;
         i += !remote->is_internal && !remote->is_removed, remote = remote->next)
        if (is_owner_watch(remote))
            return true;
    return false;
}

void owner_watches_remove(struct process *process)
{
    for (struct remote_watch *remote = process->remote_watches; remote; remote = remote->next)
        if (is_owner_watch(remote))
            remote_watch_remove(remote);
}
