/* many_parts CALL: a thread is blocked half-way through one call at ready(). It then gets ignored
 * signals while the other end moves the rest slowly. It fails if the call returns short, if the
 * data is wrong, or if the socket is left with an error. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "asleep.h"

enum { SIZE = 256 << 10, MESSAGES = 32, PIECE = SIZE / MESSAGES };

volatile long watched;
static char sent[SIZE], received[SIZE];
static struct mmsghdr messages[MESSAGES];
static struct iovec pieces[MESSAGES];
static volatile pid_t caller;
static int ends[2], passes_credentials;

static void divide(void *bytes, int count)
{
    for (int i = 0; i < count; i++) {
        pieces[i] = (struct iovec){(char *)bytes + i * (SIZE / count), SIZE / count};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &pieces[i], .msg_iovlen = 1};
    }
}

static void check_lengths(int count)
{
    for (int i = 0; i < count; i++)
        CHECK(messages[i].msg_len == pieces[i].iov_len);
}

static void send_file(void)
{
    const int file = memfd_create("sent", 0);
    off_t offset = 0;

    CHECK(write(file, sent, SIZE) == SIZE);
    CHECK(sendfile(ends[1], file, &offset, 2 * SIZE) == SIZE && offset == SIZE);
}

/* The pipe stays open, so a call that waited for more would never return. */
static void send_pipe(void)
{
    int through[2];

    CHECK(!pipe(through) && fcntl(through[1], F_SETPIPE_SZ, SIZE) >= SIZE);
    CHECK(write(through[1], sent, SIZE) == SIZE);
    CHECK(splice(through[0], NULL, ends[1], NULL, 2 * SIZE, 0) == SIZE);
}

static void send_messages(int count)
{
    divide(sent, count);
    CHECK(sendmmsg(ends[1], messages, count, 0) == count);
    check_lengths(count);
}

static void send_datagrams(void)
{
    send_messages(MESSAGES);
}

static void send_long_messages(void)
{
    send_messages(2);
}

static void receive_datagrams(void)
{
    divide(received, MESSAGES);
    CHECK(recvmmsg(ends[0], messages, MESSAGES, 0, NULL) == MESSAGES);
    check_lengths(MESSAGES);
}

static void receive_with_control(void)
{
    char control[64];
    struct msghdr message = {.msg_iov = &(struct iovec){received, SIZE},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};

    CHECK(recvmsg(ends[0], &message, MSG_WAITALL) == SIZE && !message.msg_controllen);
}

/* The last piece comes with a descriptor. It spans two of the buffers. */
static void receive_descriptor(void)
{
    char control[128] __attribute__((aligned(8)));
    struct iovec buffers[] = {
        {received, SIZE - 100}, {received + SIZE - 100, 100}, {(char *)&watched, 1}};
    struct msghdr message = {.msg_iov = buffers,
                             .msg_iovlen = 3,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct ucred sender;
    int passed;

    CHECK(recvmsg(ends[0], &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) == SIZE);
    CHECK(!(message.msg_flags & MSG_CTRUNC));

    struct cmsghdr *item = CMSG_FIRSTHDR(&message);
    if (passes_credentials) {
        CHECK(item && item->cmsg_type == SCM_CREDENTIALS);
        memcpy(&sender, CMSG_DATA(item), sizeof sender);
        CHECK(sender.pid == getpid());
        item = CMSG_NXTHDR(&message, item);
    }
    CHECK(item && item->cmsg_type == SCM_RIGHTS && !CMSG_NXTHDR(&message, item));
    memcpy(&passed, CMSG_DATA(item), sizeof passed);
    CHECK(fcntl(passed, F_GETFD) == FD_CLOEXEC);
}

/* The first call may end anywhere before the descriptor. */
static void receive_until_descriptor(void)
{
    char control[64];
    struct msghdr message = {.msg_iovlen = 1, .msg_control = control};
    ssize_t done = 0;

    for (int i = 0; done < SIZE; i++) {
        message.msg_iov = &(struct iovec){received + done, SIZE - done};
        message.msg_controllen = sizeof control;
        done += recvmsg(ends[0], &message, MSG_WAITALL);
        CHECK(i < 2);
    }
    CHECK(message.msg_controllen == CMSG_SPACE(sizeof(int)));
}

static void receive_plainly(void)
{
    CHECK(recv(ends[0], received, SIZE, MSG_WAITALL) == SIZE);
}

static void send_vector(void)
{
    divide(sent, MESSAGES);
    CHECK(pwritev2(ends[1], pieces, MESSAGES, -1, 0) == SIZE);
}

/* The peek must fit into the socket's buffer. */
static void peek_first(void)
{
    CHECK(recv(ends[0], received, 4 * PIECE, MSG_PEEK | MSG_WAITALL) == 4 * PIECE);
    CHECK(!memcmp(sent, received, 4 * PIECE));
    receive_plainly();
}

static void receive_minimum(ssize_t (*receive)(void))
{
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){4 * PIECE}, sizeof(int)));
    divide(received, MESSAGES);

    const ssize_t got = receive();
    CHECK(got >= 4 * PIECE &&
          !setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int)));
    CHECK(got == SIZE || recv(ends[0], received + got, SIZE - got, MSG_WAITALL) == SIZE - got);
}

static ssize_t read_all(void)
{
    return read(ends[0], received, SIZE);
}

static ssize_t read_pieces(void)
{
    return readv(ends[0], pieces, MESSAGES);
}

static ssize_t receive_pieces(void)
{
    return recvmsg(ends[0], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = MESSAGES}, 0);
}

static void read_minimum(void)
{
    receive_minimum(read_all);
}

static void read_minimum_in_pieces(void)
{
    receive_minimum(read_pieces);
}

static void receive_minimum_in_pieces(void)
{
    receive_minimum(receive_pieces);
}

static ssize_t send_with_descriptor(char *bytes)
{
    char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {0};
    const struct msghdr message = {.msg_iov = &(struct iovec){bytes, PIECE},
                                   .msg_iovlen = 1,
                                   .msg_control = control,
                                   .msg_controllen = sizeof control};

    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &ends[1], sizeof(int));
    return sendmsg(ends[1], &message, 0);
}

static const struct call {
    const char *name;
    void (*make)(void);
    int domain, type, sends;
} calls[] =
    {
        {"sendfile", send_file, AF_UNIX, SOCK_STREAM, 1},
        {"splice", send_pipe, AF_UNIX, SOCK_STREAM, 1},
        {"sendmmsg", send_datagrams, AF_UNIX, SOCK_DGRAM, 1},
        {"sendmmsg-stream", send_long_messages, AF_UNIX, SOCK_STREAM, 1},
        {"recvmmsg", receive_datagrams, AF_UNIX, SOCK_DGRAM, 0},
        {"recvmsg-control", receive_with_control, AF_INET, SOCK_STREAM, 0},
        {"recvmsg-unix", receive_with_control, AF_UNIX, SOCK_STREAM, 0},
        {"recvmsg-descriptor", receive_descriptor, AF_UNIX, SOCK_STREAM, 0},
        {"recvmsg-credentials", receive_descriptor, AF_UNIX, SOCK_STREAM, 0},
        {"recvmsg-until-descriptor", receive_until_descriptor, AF_UNIX, SOCK_STREAM, 0},
        {"recv-credentials", receive_plainly, AF_UNIX, SOCK_STREAM, 0},
        {"pwritev2", send_vector, AF_UNIX, SOCK_STREAM, 1},
        {"recv-peek", peek_first, AF_INET, SOCK_STREAM, 0},
        {"read-minimum", read_minimum, AF_INET, SOCK_STREAM, 0},
        {"readv-minimum", read_minimum_in_pieces, AF_UNIX, SOCK_STREAM, 0},
        {"recvmsg-minimum", receive_minimum_in_pieces, AF_UNIX, SOCK_STREAM, 0},
},
  *call = calls;

static void *make_call(void *result)
{
    caller = gettid();
    call->make();
    return result;
}

static void connect_over_loopback(void)
{
    struct sockaddr_in place = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);

    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && ends[1] >= 0);
    CHECK(!bind(listener, address, sizeof place) && !listen(listener, 1));
    CHECK(!getsockname(listener, address, &(socklen_t){sizeof place}));
    CHECK(!connect(ends[1], address, sizeof place) && (ends[0] = accept(listener, NULL, NULL)) > 0);
}

static void await_queue(int has_bytes)
{
    for (int queued; !ioctl(ends[0], FIONREAD, &queued) && !!queued != has_bytes;)
        usleep(1000);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int error;

    while (strcmp(call->name, argv[1]) != 0)
        call++;
    for (int i = 0; i < SIZE; i += 100)
        sent[i] = (char)(i / 100);
    if (call->domain == AF_INET)
        connect_over_loopback();
    else
        CHECK(!socketpair(AF_UNIX, call->type, 0, ends));
    if ((passes_credentials = strstr(call->name, "credentials") != NULL))
        CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &passes_credentials, sizeof(int)));
    if (call->sends)
        setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){2 * PIECE}, sizeof(int));
    else
        CHECK(write(ends[1], sent, PIECE) == PIECE);
    CHECK(!pthread_create(&thread, NULL, make_call, NULL));
    await_queue(call->sends || call->make == peek_first);
    await_sleep(&caller);
    ready(argc, argv);
    for (ssize_t done = call->sends ? 0 : PIECE, moved; done < SIZE; done += moved) {
        pthread_kill(thread, SIGWINCH);
        usleep(1000);
        if (call->sends)
            moved = read(ends[0], received + done, PIECE);
        else if (done == SIZE - PIECE &&
                 (call->make == receive_descriptor || call->make == receive_until_descriptor))
            moved = send_with_descriptor(sent + done);
        else
            moved = write(ends[1], sent + done, PIECE);
        CHECK(moved > 0);
    }
    CHECK(!pthread_join(thread, NULL) && !memcmp(sent, received, SIZE));
    CHECK(!getsockopt(ends[0], SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) && !error);
    return 0;
}
