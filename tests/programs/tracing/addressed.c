/* addressed KIND: signals come one at a time, while two threads keep making system calls. No thread
 * blocks them. It fails unless each handler runs in the thread that the kernel prefers, with the
 * details that the sender gave. KIND is one of these:
 *
 *   kill, queue  a child sends them to the process;
 *   suspend      the same, but the main thread lets them through only in sigsuspend;
 *   stop         a child sends SIGTSTP;
 *   alarm        a timer sends them;
 *   child        they are SIGCHLD, for a parent that is not the main thread;
 *   thread       they are queued for one of the busy threads. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "asleep.h"

enum { SIGNALS = 40, VALUE = 77 };

volatile long watched;
static const char *kind;
static volatile pid_t busy_tids[2];
static pthread_t busy_threads[2];
static int handled[2], requests[2];

struct delivery {
    pid_t tid;
    siginfo_t info;
};

static int is(const char *name)
{
    return !strcmp(kind, name);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    const struct delivery delivery = {gettid(), *info};

    (void)signal, (void)context;
    CHECK(write(handled[1], &delivery, sizeof delivery) == sizeof delivery);
    /* Otherwise the main thread would sleep for ever. */
    CHECK(!is("suspend") || delivery.tid == getpid());
}

static void *keep_calling(void *tid)
{
    for (*(volatile pid_t *)tid = gettid();;)
        getppid();
}

static pid_t start_sender(void)
{
    const pid_t parent = getpid(), child = fork();

    if (child)
        return child;
    close(requests[1]);
    while (read(requests[0], &(char){0}, 1) == 1) {
        await_sleep(&parent);
        if (is("queue"))
            sigqueue(parent, SIGUSR1, (union sigval){VALUE});
        else
            kill(parent, is("stop") ? SIGTSTP : SIGUSR1);
    }
    _exit(0);
}

/* Returns the delivery that is due. */
static struct delivery cause_signal(pid_t sender)
{
    struct delivery due = {gettid(), {.si_code = is("queue") ? SI_QUEUE : SI_USER}};

    due.info.si_pid = sender;
    if (is("alarm")) {
        CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL));
        due.info = (siginfo_t){.si_code = SI_KERNEL};
    } else if (is("child")) {
        due.info.si_code = CLD_EXITED;
        /* The C library may block all signals during fork. */
        if (!(due.info.si_pid = fork())) {
            await_sleep(&due.tid);
            _exit(VALUE);
        }
    } else if (is("thread")) {
        /* The thread may not have returned from its previous handler, which does no harm. */
        CHECK(!pthread_sigqueue(busy_threads[0], SIGUSR1, (union sigval){VALUE}));
        due = (struct delivery){busy_tids[0], {.si_code = SI_QUEUE}};
        due.info.si_pid = getpid();
    } else {
        CHECK(write(requests[1], "", 1) == 1);
    }
    return due;
}

static void *receive_signals(void *sender)
{
    sigset_t none, one;

    CHECK(!sigemptyset(&none) && !sigemptyset(&one) && !sigaddset(&one, SIGUSR1));
    if (is("suspend"))
        pthread_sigmask(SIG_BLOCK, &one, NULL);
    for (int i = 0; i < SIGNALS; i++) {
        const struct delivery due = cause_signal(*(pid_t *)sender);
        struct delivery got;

        if (is("suspend"))
            sigsuspend(&none);
        CHECK(read(handled[0], &got, sizeof got) == sizeof got);
        CHECK(got.tid == due.tid);
        CHECK(got.info.si_code == due.info.si_code && got.info.si_pid == due.info.si_pid);
        CHECK(!got.info.si_errno && (got.info.si_code != SI_QUEUE || got.info.si_int == VALUE));
        CHECK(!is("child") || (got.info.si_status == VALUE && wait(NULL) == got.info.si_pid));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    pthread_t parent;

    CHECK(argc > 1 && !pipe(handled) && !pipe(requests));
    kind = argv[1];
    CHECK(!sigaction(is("child") ? SIGCHLD : is("alarm") ? SIGALRM : SIGUSR1, &action, NULL));
    CHECK(!sigaction(SIGTSTP, &action, NULL));

    pid_t sender = is("child") ? 0 : start_sender();
    for (int i = 0; i < 2; i++)
        CHECK(!pthread_create(&busy_threads[i], NULL, keep_calling, (void *)&busy_tids[i]));
    while (!busy_tids[0] || !busy_tids[1])
        usleep(1000);
    if (is("child"))
        CHECK(!pthread_create(&parent, NULL, receive_signals, &sender) &&
              !pthread_join(parent, NULL));
    else
        receive_signals(&sender);
    return 0;
}
