/* Creates, ends and frees watches. What happens to one in each process is in reconcile.c. */
#include "client/lib/watch/watch.h"

#include <ctype.h>
#include <utlist.h>

#include "client/lib/target/context.h"
#include "client/lib/target/pidof.h"
#include "client/lib/watch/reconcile.h"

static char *copy_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

char *watch_cut_condition(char *text)
{
    for (char *keyword = text; (keyword = strstr(keyword, "if")); keyword++) {
        if (keyword == text || !isspace((unsigned char)keyword[-1]) ||
            isalnum((unsigned char)keyword[2]) || keyword[2] == '_')
            continue;

        char *condition = keyword + strlen("if");
        while (isspace((unsigned char)*condition))
            condition++;
        while (keyword > text && isspace((unsigned char)keyword[-1]))
            keyword--;
        *keyword = '\0';
        return condition;
    }
    return NULL;
}

static struct error *check_arrival(const char *at)
{
    AUTO_FREE char *location = xstrdup(at);
    const char *condition = watch_cut_condition(location);

    if (condition && !*condition)
        return error_new(ERROR_INVALID, "no condition follows \"%s\"", at);
    return condition ? expr_check_condition(condition) : NULL;
}

struct error *watch_check(const char *what, const struct watch_settings *settings)
{
    if (settings->at)
        TRY(check_arrival(settings->at));
    if (settings->access != ACCESS_EXECUTE)
        TRY(expr_check_object(what));
    return settings->condition ? expr_check_condition(settings->condition) : NULL;
}

struct error *watch_add(struct process *process, const char *what,
                        const struct watch_settings *settings, void *data, struct watch **result)
{
    TRY(watch_check(what, settings));

    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){
        .session = process->session, .what = xstrdup(what), .settings = *settings, .data = data};
    watch->settings.condition = copy_or_null(settings->condition);
    watch->settings.at = copy_or_null(settings->at);
    watch->at_location = copy_or_null(settings->at);
    watch->at_condition = settings->at ? watch_cut_condition(watch->at_location) : NULL;
    watch->settings.frame = NULL;
    DL_APPEND(process->session->watches, watch);

    struct error *error = instance_add(watch, process, settings->frame);
    if (error)
        watch_free(watch);
    else
        *result = watch;
    return error;
}

/* Attaches to the children of the session's processes. Returns whether there were any new ones. */
static bool take_children(struct session *session, bool reports_refusals)
{
    AUTO(array_free) UT_array *children = session_list_children(session);
    bool has_grown = false;

    ARRAY_FOREACH (const struct child, child, children) {
        struct process *process;
        AUTO(error_free)
        struct error *error = error_wrap(process_attach(session, child->pid, &process),
                                         "child process %d is not watched", child->pid);

        if (!error)
            instances_start(process);
        else if (reports_refusals && error->code != ERROR_GONE && error->code != ERROR_INVALID)
            SESSION_TELL(session, notice, NULL, error->message);
        has_grown |= !error;
    }
    return has_grown;
}

/* It takes one generation at a time. Once a process is traced, its later forks are reported as
 * events. */
void watches_take_descendants(struct session *session)
{
    while (take_children(session, false))
        continue;
    take_children(session, true);
}

void watch_end(struct watch *watch)
{
    for (struct process *process = watch->session->processes; process; process = process->hh.next)
        instances_remove(process, watch);
}

bool watch_is_over(const struct watch *watch)
{
    return !watch->live_instances && !watch->remote_watches;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    watch_end(watch);
    for (struct process *process = watch->session->processes; process; process = process->hh.next)
        instances_forget(process, watch);
    for (struct remote_watch *remote = watch->session->remote_watches;
         remote && watch->remote_watches; remote = remote->hh.next)
        if (remote->watch == watch) {
            remote->watch = NULL;
            watch->remote_watches--;
        }
    DL_DELETE(watch->session->watches, watch);
    free((char *)watch->settings.condition);
    free((char *)watch->settings.at);
    free(watch->at_location);
    free(watch->what);
    free(watch->missing);
    free(watch);
}
