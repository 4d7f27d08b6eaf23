/* What the broker tells a worker unasked. */
#include "daemon/worker/notifications.h"

#include "base/text.h"
#include "daemon/engine/mappings.h"
#include "daemon/worker/control.h"
#include "daemon/worker/watchpoint.h"

static void remove_watch(struct worker *worker, const struct broker_news *news)
{
    struct watch *watch = watch_find(worker, news->watch);
    AUTO_FREE char *user = user_name(news->detail), *reason = xasprintf("%s removed it", user);

    if (watch)
        watch_end(watch, reason);
    control_run(worker);
}

static void follow_cpu(const struct worker *worker, const struct broker_news *news)
{
    struct process *machine = process_find(worker, WHOLE_MACHINE);

    if (!machine || !machine->watches)
        return;
    mappings_retrack(machine->target.mappings);
    for (const struct watch *watch = machine->watches; watch; watch = watch->next)
        probe_notice(watch_first_probe(watch),
                     news->watch ? "CPU %u came online, and is watched from now on; its accesses "
                                   "in the moment before were not seen"
                                 : "CPU %u came online, and has no free slot: it is not watched",
                     news->detail);
}

static void expect_slot(const struct worker *worker, pid_t pid)
{
    struct process *process = process_find(worker, pid);

    if (process)
        process->target.has_rival_slots = true;
}

void news_take(void *context)
{
    struct worker *worker = context;
    struct broker_news news;

    if (read(source_fd(worker->news), &news, sizeof news) != sizeof news)
        loop_quit(worker->host.loop);
    else if (news.kind == NEWS_REMOVED)
        remove_watch(worker, &news);
    else if (news.kind == NEWS_RIVAL_SLOT)
        expect_slot(worker, (pid_t)news.detail);
    else
        follow_cpu(worker, &news);
}
