/* continued HOW WHO: writes `watched` while a child sends it SIGCONT, and fails unless it gets each
 * signal once. HOW it takes them: signalfd, sigwait, handler or late. WHO writes: self, between
 * the signal's arrival and its taking, or another thread, all the time. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { ROUNDS = 20, PATIENCE_S = 20 };

volatile long watched;
static volatile int handled, code, sender, is_done;
static sigset_t sigcont;

DISTINCT void tick(void)
{
    watched++;
}

static void *keep_writing(void *result)
{
    while (!is_done)
        tick();
    return result;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    handled += signal == SIGCONT;
    code = info->si_code;
    sender = info->si_pid;
}

static void take(const char *how, int fd)
{
    const struct timespec patience = {.tv_sec = PATIENCE_S};
    struct signalfd_siginfo record;
    siginfo_t info;
    sigset_t none;

    if (!strcmp(how, "signalfd")) {
        CHECK(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_S * 1000) == 1);
        CHECK(read(fd, &record, sizeof record) == sizeof record);
        code = record.ssi_code;
        sender = (int)record.ssi_pid;
    } else if (!strcmp(how, "sigwait")) {
        CHECK(sigtimedwait(&sigcont, &info, &patience) == SIGCONT);
        on_signal(SIGCONT, &info, NULL);
    } else {
        handled = 0;
        sigemptyset(&none);
        CHECK(ppoll(NULL, 0, &patience, &none) < 0 && handled == 1);
    }
}

static int is_pending(void)
{
    sigset_t pending;

    sigpending(&pending);
    return sigismember(&pending, SIGCONT);
}

/* Every other signal ends a real stop, as after Ctrl-Z. */
static pid_t send_sigcont(int stops_first)
{
    const pid_t parent = getpid(), child = fork();

    if (!child)
        _exit((stops_first && kill(parent, SIGSTOP)) || kill(parent, SIGCONT));
    CHECK(waitpid(child, NULL, 0) == child);
    return child;
}

int main(int argc, char **argv)
{
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    const int has_writer = !strcmp(argv[2], "thread");
    pthread_t writer;

    sigaddset(&sigcont, SIGCONT);
    sigprocmask(SIG_BLOCK, &sigcont, NULL);
    const int fd = strcmp(argv[1], "signalfd") ? -1 : signalfd(-1, &sigcont, 0);
    if (!strcmp(argv[1], "handler"))
        sigaction(SIGCONT, &action, NULL);
    /* This one is pending from before the watch until after it. */
    if (!strcmp(argv[1], "late")) {
        kill(getpid(), SIGCONT);
        ready(argc, argv);
        tick();
        tick();
        getchar();
        return !is_pending();
    }
    CHECK(!has_writer || !pthread_create(&writer, NULL, keep_writing, NULL));
    for (int i = 0; i < ROUNDS; i++) {
        const pid_t child = send_sigcont(i % 2);

        tick();
        take(argv[1], fd);
        CHECK(code == SI_USER && (has_writer || sender == child));
        tick();
        CHECK(!is_pending());
    }
    is_done = 1;
    return has_writer && pthread_join(writer, NULL);
}
