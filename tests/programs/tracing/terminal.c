/* terminal SCENE CALL: reads a terminal in noncanonical mode with `read` or `readv`, while a second
 * thread sends signals.
 *
 *   minimum  VMIN bytes come one by one, between ignored signals;
 *   gap      the same with VTIME too, which ends the read one byte before VMIN;
 *   timeout  none comes, and the ignored signals go on until VTIME is up;
 *   handled  the same with a handler and SA_RESTART, until a byte comes;
 *   master   it reads one byte from the master, to which VMIN does not apply.
 *
 * It fails if the read ends otherwise than it does untraced. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>

#include "check.h"

enum { BYTES = 4, SIGNALS_PER_BYTE = 10, TENTHS = 3, GAP_TENTHS = 10, MANY_TENTHS = 250 };

volatile long watched;
static _Atomic bool has_returned;
static pthread_t reader;
static int bytes_left, other_end;

static void on_signal(int signal)
{
    (void)signal;
}

static void *disturb(void *result)
{
    for (int i = 1; !has_returned; i++, usleep(2000)) {
        pthread_kill(reader, SIGWINCH);
        if (i % SIGNALS_PER_BYTE == 0 && bytes_left-- > 0)
            CHECK(write(other_end, &"dcba"[bytes_left], 1) == 1);
    }
    return result;
}

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    const bool is_handled = !strcmp(scene, "handled"), is_master = !strcmp(scene, "master");
    const bool is_timed = is_handled || !strcmp(scene, "timeout");
    const bool has_gap = !strcmp(scene, "gap"), is_vector = argc > 2 && !strcmp(argv[2], "readv");
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    struct termios mode;
    char bytes[2 * BYTES] = "";
    pthread_t thread;

    CHECK(master >= 0 && !unlockpt(master));

    const int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
    CHECK(slave >= 0 && !tcgetattr(slave, &mode));
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = is_timed ? 0 : BYTES + has_gap;
    mode.c_cc[VTIME] = is_handled ? MANY_TENTHS : has_gap ? GAP_TENTHS : is_timed ? TENTHS : 0;
    CHECK(!tcsetattr(slave, TCSANOW, &mode));
    if (is_handled)
        signal(SIGWINCH, on_signal);

    const int expected = is_handled || is_master ? 1 : is_timed ? 0 : BYTES;
    bytes_left = expected;
    other_end = is_master ? slave : master;
    reader = pthread_self();
    CHECK(!pthread_create(&thread, NULL, disturb, NULL));

    const double start = seconds();
    const int fd = is_master ? master : slave;
    const struct iovec pieces[] = {{bytes, 2}, {bytes + 2, sizeof bytes - 2}};
    CHECK((is_vector ? readv(fd, pieces, 2) : read(fd, bytes, sizeof bytes)) == expected);
    CHECK(!strcmp(bytes, &"abcd"[BYTES - expected]));
    /* The kernel counts VTIME in its own ticks, and so may be one short. */
    CHECK(expected || seconds() - start >= TENTHS * 0.09);
    CHECK(!has_gap || seconds() - start >= GAP_TENTHS * 0.09);
    has_returned = true;
    return pthread_join(thread, NULL);
}
