/* Adds and removes the daemon's watches, and keeps them in their lists. */
#include "client/lib/watch/remote_watch.h"

#include <utlist.h>

#include "client/lib/target/context.h"
#include "client/lib/target/preload_libc.h"
#include "client/lib/watch/goroutine.h"
#include "client/lib/watch/value_watch.h"

struct error *remote_watch_add(struct process *process, const struct watch_request *request,
                               struct watch_reply *reply, struct remote_watch **result)
{
    struct session *session = process->session;

    if (!session->remote_watches && session->settings.stacks.depth && !session->system_wide)
        rpc_client_set_idle_task(session->rpc, (struct idle_task){preload_libc, process});
    TRY(process_add_raw_watch(process, request, reply));

    struct remote_watch *remote = *result = NEW(struct remote_watch);
    remote->id = reply->id;
    remote->engine = reply->engine;
    remote->is_unmapped = reply->is_unmapped;
    remote->is_user_only = request->user_only;
    remote->process = process;
    remote->shown_hits = ARRAY_NEW(pid_t);
    HASH_ADD(hh, session->remote_watches, id, sizeof remote->id, remote);
    DL_APPEND(process->remote_watches, remote);
    return NULL;
}

void remote_watch_bind(struct remote_watch *remote, struct watch_instance *instance,
                       struct remote_watch **siblings)
{
    remote->siblings = siblings;
    remote->instance = instance;
    DL_APPEND2(*siblings, remote, prev_sibling, next_sibling);
}

static void unbind(struct remote_watch *remote)
{
    if (remote->instance)
        DL_DELETE2(*remote->siblings, remote, prev_sibling, next_sibling);
    remote->instance = NULL;
}

void remote_watch_make_internal(struct remote_watch *remote,
                                const struct internal_breakpoint *breakpoint)
{
    remote->is_internal = true;
    remote->breakpoint = *breakpoint;
    DL_DELETE(remote->process->remote_watches, remote);
    DL_PREPEND(remote->process->remote_watches, remote);
}

struct error *remote_watch_add_companion(struct remote_watch *principal,
                                         const struct watch_request *request)
{
    struct remote_watch *companion;
    struct watch_reply reply;

    TRY(remote_watch_add(principal->process, request, &reply, &companion));
    companion->is_companion = true;
    companion->principal = principal;
    companion->object = (struct object){request->address, .size = request->size};
    companion->watch = principal->watch;
    companion->watch->remote_watches++;
    principal->companion = companion;
    return NULL;
}

void remote_watch_pause_hits(struct remote_watch *remote, enum stop_scope stop)
{
    remote->only_pauses = stop == STOP_SCOPE_NONE;
    remote->paused_hits = ARRAY_NEW(struct hit_event *);
}

static void unlink_companion(struct remote_watch *remote)
{
    if (remote->principal)
        TAKE(remote->principal)->companion = NULL;
    if (remote->companion)
        TAKE(remote->companion)->principal = NULL;
}

void remote_watch_remove(struct remote_watch *remote)
{
    if (remote->companion)
        remote_watch_remove(remote->companion);
    unlink_companion(remote);
    if (!remote->is_removed)
        process_remove_raw_watch(remote->process, remote->id);
    remote->is_removed = true;
    unbind(remote);
}

void remote_watch_free(struct remote_watch *remote)
{
    unlink_companion(remote);
    goroutine_forget_arrivals(remote);
    value_watch_free(remote->value);
    unbind(remote);
    HASH_DEL(remote->process->session->remote_watches, remote);
    DL_DELETE(remote->process->remote_watches, remote);
    if (remote->watch)
        remote->watch->remote_watches--;
    for (size_t i = 0; remote->paused_hits && i < utarray_len(remote->paused_hits); i++)
        free(ARRAY_DATA(struct hit_event *, remote->paused_hits)[i]);
    array_free(remote->paused_hits);
    array_free(remote->shown_hits);
    free(remote->name);
    free(remote);
}

struct remote_watch *remote_watch_find(const struct session *session, uint32_t id)
{
    struct remote_watch *remote;

    HASH_FIND(hh, session->remote_watches, &id, sizeof id, remote);
    return remote;
}

bool remote_watch_is_orphaned(const struct remote_watch *remote)
{
    /* The kernel's PF_EXITING, which is set before a joining thread can free the copy. */
    enum { EXITING = 4 };
    AUTO_FREE char *stat = remote->tid ? proc_read_stat(remote->process->dir, remote->tid) : NULL;

    return remote->tid && (!stat || (stat_field(stat, STAT_FLAGS) & EXITING));
}
