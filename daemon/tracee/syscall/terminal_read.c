/* Finds what a blocking read of a terminal in noncanonical mode waits for. */
#include "daemon/tracee/syscall/terminal_read.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/clock.h"
#include "daemon/tracee/thread/descriptor.h"

/* The kernel ends a read once it has this many bytes, whatever VMIN is. */
enum { TERMINAL_BYTES_MAX = 64 };

struct terminal_wait terminal_wait_of(const struct thread *thread, int fd)
{
    AUTO_CLOSE int copy = descriptor_copy(thread, fd);
    struct termios mode;
    int discipline;

    /* Only a pseudoterminal's master knows TIOCGPKT. It shows the mode of its other end. */
    if (copy < 0 || tcgetattr(copy, &mode) || (mode.c_lflag & ICANON) ||
        ioctl(copy, TIOCGETD, &discipline) || discipline != N_TTY ||
        !ioctl(copy, TIOCGPKT, &(int){0}) || (fcntl(copy, F_GETFL) & O_NONBLOCK))
        return (struct terminal_wait){0};
    return (struct terminal_wait){MIN(mode.c_cc[VMIN], TERMINAL_BYTES_MAX),
                                  mode.c_cc[VTIME] * (100 * MILLISECOND)};
}
