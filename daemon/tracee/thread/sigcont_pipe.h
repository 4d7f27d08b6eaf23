/* Has the kernel send SIGCONT to a process if the worker dies. A SIGSTOP of ours would otherwise
 * leave it stopped, when the broker and the client are killed too. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whichever end of the pipe is closed first, the other sends the signal. */
struct sigcont_pipe {
    int ends[2];
    bool is_open;
};

/* Does nothing if it is open already. On failure it sets errno. */
bool sigcont_pipe_open(struct sigcont_pipe *pipe, pid_t pid);
/* Closes it without a signal. It need not be open. */
void sigcont_pipe_close(struct sigcont_pipe *pipe);
/* Renumbers a descriptor if needed, so that its file is released before the signal is sent. */
bool sigcont_pipe_follow(const struct sigcont_pipe *pipe, int *fd);
