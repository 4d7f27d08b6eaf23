/* Has the kernel send SIGCONT to a process if the worker dies. */
#include "daemon/tracee/thread/sigcont_pipe.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/memory.h"

bool sigcont_pipe_open(struct sigcont_pipe *pipe, pid_t pid)
{
    if (pipe->is_open)
        return true;
    pipe->is_open = !pipe2(pipe->ends, O_CLOEXEC);
    for (size_t i = 0; pipe->is_open && i < COUNT_OF(pipe->ends); i++)
        if (fcntl(pipe->ends[i], F_SETOWN, pid) || fcntl(pipe->ends[i], F_SETSIG, SIGCONT) ||
            fcntl(pipe->ends[i], F_SETFL, O_ASYNC))
            sigcont_pipe_close(pipe);
    return pipe->is_open;
}

void sigcont_pipe_close(struct sigcont_pipe *pipe)
{
    if (!TAKE_AS(pipe->is_open, false))
        return;
    for (size_t i = 0; i < COUNT_OF(pipe->ends); i++)
        fcntl(pipe->ends[i], F_SETFL, 0);
    for (size_t i = 0; i < COUNT_OF(pipe->ends); i++)
        close(pipe->ends[i]);
}

/* The kernel releases a dead process's files from the highest descriptor down. */
bool sigcont_pipe_follow(const struct sigcont_pipe *pipe, int *fd)
{
    const int highest = MAX(pipe->ends[0], pipe->ends[1]);

    if (*fd < highest)
        close(TAKE_AS(*fd, fcntl(*fd, F_DUPFD_CLOEXEC, highest)));
    return *fd >= 0;
}
