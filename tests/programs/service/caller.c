/* caller SOCKET: a Varlink client for machines that have no Python. Each line of its input is one
 * of open FLAGS PATH    keeps a descriptor for the next call; FLAGS is r, rw or path pidfd PID the
 * same
 *     {...}              a call
 * and each gets one line in answer. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { FDS_MAX = 4 };

static void call(int stream, char *text, const int *fds, size_t count)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FDS_MAX * sizeof(int))] = {0};
    struct iovec data = {text, strlen(text) + 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    struct cmsghdr *rights = (struct cmsghdr *)control;

    if (count) {
        *rights = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), fds, count * sizeof(int));
        message.msg_control = control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    sendmsg(stream, &message, MSG_NOSIGNAL);
    for (char letter; read(stream, &letter, 1) == 1 && letter;)
        putchar(letter);
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int stream = socket(AF_UNIX, SOCK_STREAM, 0);
    char line[4096], flags[8], path[1024];
    int fds[FDS_MAX], pid;
    size_t count = 0;

    setvbuf(stdout, NULL, _IOLBF, 0);
    strncpy(address.sun_path, argv[argc - 1], sizeof address.sun_path - 1);
    if (stream < 0 || connect(stream, (struct sockaddr *)&address, sizeof address)) {
        perror("connect");
        return 1;
    }
    while (fgets(line, sizeof line, stdin)) {
        if (*line == '{') {
            call(stream, line, fds, count);
            count = 0;
            continue;
        }
        if (sscanf(line, "pidfd %d", &pid) == 1)
            fds[count] = (int)syscall(SYS_pidfd_open, pid, 0);
        else if (sscanf(line, "open %7s %1023s", flags, path) == 2)
            fds[count] = open(path, *flags == 'p' ? O_PATH : flags[1] ? O_RDWR : O_RDONLY);
        else
            return 2;
        puts(fds[count] < 0 ? "false" : "true");
        count += fds[count] >= 0;
    }
    return 0;
}
