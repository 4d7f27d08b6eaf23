/* failed_rest SCENE: a call returns short for a reason of its own, while an ignored signal comes.
 *
 *   pipe  the reader leaves during a large write, which raises SIGPIPE;
 *   size  a copy reaches the limit of a file's size, past which it would raise SIGXFSZ;
 *   peek  a peek with MSG_WAITALL times out. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "check.h"

enum { SIZE = 1 << 20 };

volatile long watched;
static char bytes[SIZE];
static pthread_t caller;
static int ends[2];

static void *disturb(void *unused)
{
    for (;; usleep(200))
        pthread_kill(caller, SIGWINCH);
    return unused;
}

static void *leave_full_pipe(void *unused)
{
    for (int queued; !ioctl(ends[0], FIONREAD, &queued) && queued < fcntl(ends[0], F_GETPIPE_SZ);)
        usleep(1000);
    close(ends[0]);
    return unused;
}

static void write_to_pipe(void)
{
    pthread_t thread;

    CHECK(!pipe(ends) && !pthread_create(&thread, NULL, leave_full_pipe, NULL));
    CHECK(write(ends[1], bytes, SIZE) == fcntl(ends[1], F_GETPIPE_SZ));
}

static void copy_past_limit(void)
{
    const int from = memfd_create("from", 0), to = memfd_create("to", 0);

    CHECK(pwrite(from, bytes, SIZE, 0) == SIZE);
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){SIZE / 2, SIZE / 2}));
    for (int i = 0; i < 20; i++)
        CHECK(copy_file_range(from, &(off_t){0}, to, &(off_t){0}, SIZE, 0) == SIZE / 2);
}

/* A TCP socket that connects to its own address talks to itself. */
static void peek(void)
{
    struct sockaddr_in place = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    const struct timeval timeout = {.tv_usec = 200000};
    const int own = socket(AF_INET, SOCK_STREAM, 0);

    CHECK(own >= 0 && !bind(own, address, sizeof place));
    CHECK(!getsockname(own, address, &(socklen_t){sizeof place}));
    CHECK(!connect(own, address, sizeof place) && write(own, "abc", 3) == 3);
    CHECK(!setsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    CHECK(recv(own, bytes, 10, MSG_PEEK | MSG_WAITALL) == 3);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    caller = pthread_self();
    CHECK(argc > 1 && !pthread_create(&thread, NULL, disturb, NULL));
    if (!strcmp(argv[1], "pipe"))
        write_to_pipe();
    else if (!strcmp(argv[1], "size"))
        copy_past_limit();
    else
        peek();
    return 0;
}
