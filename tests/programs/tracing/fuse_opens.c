/* fuse_opens FOLDER: a thread keeps opening a FUSE file system that is mounted there. The server, a
 * child, fails an open if the kernel tells it of a signal meanwhile.
 *
 * At a line on its input, it prints how many opens have failed. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

volatile long watched;
static _Atomic long failures;
static int device;

static void reply(uint64_t request, int error, void *body, size_t size)
{
    struct fuse_out_header header = {sizeof header + size, -error, request};

    CHECK(writev(device, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) > 0);
}

static struct fuse_in_header receive(void)
{
    static union {
        struct fuse_in_header header;
        char bytes[FUSE_MIN_READ_BUFFER];
    } request;

    CHECK(read(device, &request, sizeof request) > 0);
    return request.header;
}

/* An open is answered once no other request has come for a moment. */
static void serve(void)
{
    const struct timespec moment = {.tv_nsec = 50000};

    for (uint64_t opening = 0;;) {
        if (opening && !ppoll(&(struct pollfd){device, POLLIN}, 1, &moment, NULL)) {
            reply(opening, 0, &(struct fuse_open_out){0}, sizeof(struct fuse_open_out));
            opening = 0;
        }

        const struct fuse_in_header request = receive();
        if (request.opcode == FUSE_INIT) {
            reply(request.unique, 0, &(struct fuse_init_out){7, 31}, sizeof(struct fuse_init_out));
        } else if (request.opcode == FUSE_OPENDIR) {
            opening = request.unique;
        } else if (request.opcode != FUSE_INTERRUPT) {
            reply(request.unique, ENOSYS, NULL, 0);
        } else if (opening) {
            reply(opening, EINTR, NULL, 0);
            opening = 0;
        }
    }
}

static bool mount_privately(const char *folder)
{
    char options[80];

    device = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    return device >= 0 && !unshare(CLONE_NEWNS) &&
           !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
           !mount("test", folder, "fuse", 0, options);
}

static void *keep_opening(void *folder)
{
    for (;;) {
        const int fd = open(folder, O_RDONLY);

        CHECK(fd < 0 ? errno == EINTR : !close(fd));
        failures += fd < 0;
    }
}

int main(int argc, char **argv)
{
    pthread_t thread;

    setlinebuf(stdout);
    CHECK(argc > 1);
    if (!mount_privately(argv[1]))
        return puts("ready, with no FUSE") < 0;
    if (!fork()) {
        CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
        serve();
    }
    CHECK(!close(device) && !pthread_create(&thread, NULL, keep_opening, argv[1]));
    puts("ready");
    getchar();
    printf("%ld failures\n", failures);
    return 0;
}
