/* kernel_reads SCENE: makes one system call that reads `inputs[0].word`, which is no part of its
 * data. It then makes the same call on the bytes that come next. */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "../cases/case.h"

union input {
    int word;
    struct timespec time;
    struct pollfd descriptor;
    struct iovec vector;
    struct stat status;
    sigset_t signals;
    char path[512];
} inputs[2];

static int sockets[2];

static DISTINCT void call(const char *scene, union input *input)
{
    struct mmsghdr message = {{.msg_iov = &(struct iovec){input, sizeof(int)}, .msg_iovlen = 1}, 0};

    if (!strcmp(scene, "clock_nanosleep"))
        nanosleep(&input->time, NULL);
    else if (!strcmp(scene, "futex"))
        syscall(SYS_futex, input, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
    else if (!strcmp(scene, "poll"))
        poll(&input->descriptor, 1, 0);
    else if (!strcmp(scene, "writev"))
        (void)!writev(sockets[0], &input->vector, 1);
    else if (!strcmp(scene, "rt_sigprocmask"))
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, input, NULL, 8);
    else if (!strcmp(scene, "openat"))
        syscall(SYS_openat, AT_FDCWD, input->path, O_RDONLY);
    else if (!strcmp(scene, "sendmmsg"))
        sendmmsg(sockets[0], &message, 1, 0);
    else if (!strcmp(scene, "setsockopt"))
        setsockopt(sockets[0], SOL_SOCKET, SO_KEEPALIVE, input, sizeof(int));
    else /* It only writes, and the same again. */
        fstat(sockets[0], &input->status);
}

int main(int argc, char **argv)
{
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets))
        return 1;
    if (!strcmp(argv[1], "stat"))
        call(argv[1], inputs);
    ready(argc, argv);
    call(argv[1], inputs);
    call(argv[1], inputs + 1);
    return 0;
}
