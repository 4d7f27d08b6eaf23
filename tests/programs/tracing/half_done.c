/* half_done CALL: a thread is half-way through one large transfer at ready(), and the rest is moved
 * afterwards. With "random", it reads random bytes until then. It fails if a call returns short. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

enum { SIZE = 4 << 20, HOUR = 3600 };

volatile long watched;
static char sent[SIZE], received[SIZE];
static int ends[2];
static volatile int is_done;

static void *write_all(void *result)
{
    CHECK(write(ends[1], sent, SIZE) == SIZE);
    return result;
}

static void *send_all(void *result)
{
    CHECK(send(ends[1], sent, SIZE, 0) == SIZE);
    return result;
}

static void *receive_all(void *result)
{
    struct iovec halves[] = {{received, SIZE / 2}, {received + SIZE / 2, SIZE / 2}};
    struct msghdr message = {.msg_iov = halves, .msg_iovlen = 2};

    CHECK(recvmsg(ends[0], &message, MSG_WAITALL) == SIZE);
    return result;
}

static void *read_random(void *result)
{
    const int device = open("/dev/urandom", O_RDONLY);

    while (!is_done)
        CHECK(getrandom(received, SIZE, 0) == SIZE && read(device, received, SIZE) == SIZE);
    return result;
}

static void await_queue(int has_bytes)
{
    for (int queued; !ioctl(ends[0], FIONREAD, &queued) && !!queued != has_bytes;)
        usleep(1000);
}

int main(int argc, char **argv)
{
    const struct timeval patience = {.tv_sec = HOUR};
    const int is_pipe = !strcmp(argv[1], "write");
    pthread_t thread;

    for (int i = 0; i < SIZE; i += 1000)
        sent[i] = (char)(i / 1000);
    CHECK(!(is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)));
    setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (!strcmp(argv[1], "random")) {
        CHECK(!pthread_create(&thread, NULL, read_random, NULL));
        ready(argc, argv);
        is_done = 1;
        return pthread_join(thread, NULL);
    }
    if (!strcmp(argv[1], "recvmsg")) {
        CHECK(write(ends[1], sent, 1) == 1 && !pthread_create(&thread, NULL, receive_all, NULL));
        await_queue(0);
        ready(argc, argv);
        CHECK(write(ends[1], sent + 1, SIZE - 1) == SIZE - 1);
    } else {
        CHECK(!pthread_create(&thread, NULL, is_pipe ? write_all : send_all, NULL));
        await_queue(1);
        ready(argc, argv);
        for (ssize_t done = 0, got; done < SIZE; done += got)
            CHECK((got = read(ends[0], received + done, SIZE - done)) > 0);
    }
    CHECK(!pthread_join(thread, NULL) && !memcmp(sent, received, SIZE));
    puts("moved");
    fflush(stdout);
    getchar();
    return 0;
}
