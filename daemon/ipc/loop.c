/* Implements the event loop and its sources on libevent. */
#include "daemon/ipc/loop.h"

#include <event2/event.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/crash.h"

struct source {
    struct event *event;
    source_callback *callback;
    void *context;
    bool is_signal;
};

struct event_base *loop_new(void)
{
    struct event_config *config = event_config_new();

    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_PRECISE_TIMER |
                                      EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

void loop_free(struct event_base *loop)
{
    event_base_free(loop);
}

void loop_run(struct event_base *loop)
{
    event_base_dispatch(loop);
}

void loop_quit(struct event_base *loop)
{
    event_base_loopbreak(loop);
}

static void on_event(int fd, UNUSED short what, void *context)
{
    const struct source *source = context;
    struct signalfd_siginfo signal;

    if (!source->is_signal || read(fd, &signal, sizeof signal) > 0)
        source->callback(source->context);
}

static struct source *source_new(struct event_base *loop, int fd, short what,
                                 source_callback *callback, void *context)
{
    struct source *source = NEW(struct source);

    *source = (struct source){.callback = callback, .context = context};
    source->event = event_new(loop, fd, what, on_event, source);
    if (fd >= 0)
        evutil_make_socket_nonblocking(fd);
    if (what & EV_PERSIST)
        event_add(source->event, NULL);
    return source;
}

struct source *source_readable(struct event_base *loop, int fd, source_callback *callback,
                               void *context)
{
    return source_new(loop, fd, EV_READ | EV_PERSIST, callback, context);
}

struct source *source_woken(struct event_base *loop, int fd, source_callback *callback,
                            void *context)
{
    return source_new(loop, fd, EV_READ | EV_PERSIST | EV_ET, callback, context);
}

struct source *source_writable(struct event_base *loop, int fd, source_callback *callback,
                               void *context)
{
    return source_new(loop, fd, EV_WRITE, callback, context);
}

struct source *source_timer(struct event_base *loop, source_callback *callback, void *context)
{
    return source_new(loop, -1, 0, callback, context);
}

static struct source *source_signals(struct event_base *loop, const sigset_t *set,
                                     source_callback *callback, void *context)
{
    sigprocmask(SIG_BLOCK, set, NULL);

    struct source *source =
        source_readable(loop, signalfd(-1, set, SFD_CLOEXEC), callback, context);
    source->is_signal = true;
    return source;
}

struct source *source_children(struct event_base *loop, source_callback *callback, void *context)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    /* The kernel sends no SIGCHLD while that signal is ignored. */
    signal(SIGCHLD, SIG_DFL);
    return source_signals(loop, &set, callback, context);
}

struct source *source_termination(struct event_base *loop, source_callback *callback, void *context)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    for (int number = 1; number < NSIG; number++)
        if (!signal_is_crash(number) && !sigaction(number, NULL, &action) &&
            action.sa_handler == SIG_DFL)
            sigaddset(&set, number);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigdelset(&set, harmless[i]);
    return source_signals(loop, &set, callback, context);
}

void source_start(struct source *source, uint64_t delay)
{
    const struct timeval timeout = {.tv_sec = delay / SECOND, .tv_usec = delay % SECOND / 1000};

    if (!event_pending(source->event, EV_READ | EV_WRITE | EV_TIMEOUT, NULL))
        event_add(source->event, source_fd(source) < 0 ? &timeout : NULL);
}

void source_pause(struct source *source)
{
    event_del(source->event);
}

int source_fd(const struct source *source)
{
    return event_get_fd(source->event);
}

void source_free(struct source *source)
{
    if (!source)
        return;
    AUTO_CLOSE int fd = source_fd(source);
    event_free(source->event);
    free(source);
}
