/* Keeps piped input to give it again, and discards the output of repeated runs. */
#include "client/lib/why/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"

enum { CHUNK_SIZE = 64 << 10 };

/* Where a repeated run's output goes. */
struct sink {
    int original;
    int command_end, our_end; /* -1 if there is none */
};

struct streams {
    unsigned runs;
    struct sink sinks[2];
    off_t input_offset; /* where a file's input starts; -1 for any other */

    /* For input from a pipe or a socket. */
    bool keeps_input, has_whole_input;
    UT_string input;
    size_t given; /* to this run */
    int command_end, our_end;
};

struct streams *streams_new(int output)
{
    struct streams *streams = NEW(struct streams);
    struct stat status = {0};

    fstat(STDIN_FILENO, &status);
    *streams = (struct streams){.sinks = {{output, -1, -1}, {STDERR_FILENO, -1, -1}},
                                .input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR),
                                .keeps_input = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode),
                                .command_end = -1,
                                .our_end = -1};
    utstring_init(&streams->input);
    return streams;
}

static void close_end(int *fd)
{
    cleanup_close(&(int){TAKE_FD(*fd)});
}

void streams_started(struct streams *streams)
{
    close_end(&streams->command_end);
    for (size_t i = 0; i < COUNT_OF(streams->sinks); i++)
        close_end(&streams->sinks[i].command_end);
}

void streams_end_run(struct streams *streams)
{
    streams_started(streams);
    close_end(&streams->our_end);
    for (size_t i = 0; i < COUNT_OF(streams->sinks); i++)
        close_end(&streams->sinks[i].our_end);
}

void streams_free(struct streams *streams)
{
    if (!streams)
        return;
    streams_end_run(streams);
    utstring_done(&streams->input);
    free(streams);
}

static bool open_terminal(struct sink *sink)
{
    struct winsize size = {0};

    ioctl(sink->original, TIOCGWINSZ, &size);
    return !openpty(&sink->our_end, &sink->command_end, NULL, NULL, &size) &&
           !fcntl(sink->our_end, F_SETFD, FD_CLOEXEC) &&
           !fcntl(sink->command_end, F_SETFD, FD_CLOEXEC);
}

static bool open_sink(struct sink *sink)
{
    struct stat status = {0};
    int ends[2];

    fstat(sink->original, &status);
    if (isatty(sink->original))
        return open_terminal(sink);
    if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) {
        sink->command_end = S_ISREG(status.st_mode) ? memfd_create("output", MFD_CLOEXEC)
                                                    : open("/dev/null", O_WRONLY | O_CLOEXEC);
        return sink->command_end >= 0;
    }
    if (pipe2(ends, O_CLOEXEC))
        return false;
    sink->our_end = ends[0];
    sink->command_end = ends[1];
    return true;
}

static size_t input_left(const struct streams *streams)
{
    return utstring_len(&streams->input) - streams->given;
}

static void give_input(struct streams *streams)
{
    const ssize_t written = write(streams->our_end, utstring_body(&streams->input) + streams->given,
                                  input_left(streams));

    streams->given += MAX(written, 0);
    if ((written < 0 && errno != EAGAIN) || (streams->has_whole_input && !input_left(streams)))
        close_end(&streams->our_end);
}

static void take_input(struct streams *streams)
{
    const ssize_t got = read(STDIN_FILENO, text_room(&streams->input, CHUNK_SIZE), CHUNK_SIZE);

    streams->input.i += MAX(got, 0);
    streams->has_whole_input = !got || (got < 0 && errno != EAGAIN && errno != EINTR);
}

struct error *streams_begin_run(struct streams *streams, int stdio[3])
{
    int ends[2];

    stdio[0] = STDIN_FILENO;
    if (streams->input_offset >= 0)
        lseek(STDIN_FILENO, streams->input_offset, SEEK_SET);
    if (streams->keeps_input) {
        if (pipe2(ends, O_CLOEXEC))
            return error_errno("cannot make a pipe for the command's input");
        stdio[0] = streams->command_end = ends[0];
        streams->our_end = ends[1];
        streams->given = 0;
        fcntl(streams->our_end, F_SETFL, O_NONBLOCK);
        give_input(streams);
    }
    for (size_t i = 0; i < COUNT_OF(streams->sinks); i++) {
        struct sink *sink = &streams->sinks[i];

        if (streams->runs && !open_sink(sink))
            return error_errno("cannot discard the command's output");
        stdio[i + 1] = streams->runs ? sink->command_end : sink->original;
    }
    streams->runs++;
    return NULL;
}

void streams_prepare_poll(const struct streams *streams, struct pollfd waits[STREAMS_POLL_COUNT])
{
    /* More input is read only once the pipe has taken all that there is. */
    waits[0] = streams->our_end < 0 || input_left(streams)
                   ? (struct pollfd){streams->our_end, POLLOUT, 0}
                   : (struct pollfd){STDIN_FILENO, POLLIN, 0};
    for (size_t i = 0; i < COUNT_OF(streams->sinks); i++)
        waits[i + 1] = (struct pollfd){streams->sinks[i].our_end, POLLIN, 0};
}

void streams_serve(struct streams *streams, const struct pollfd waits[STREAMS_POLL_COUNT])
{
    char discarded[CHUNK_SIZE];

    if (waits[0].revents && waits[0].fd == STDIN_FILENO)
        take_input(streams);
    if (waits[0].revents)
        give_input(streams);
    for (size_t i = 0; i < COUNT_OF(streams->sinks); i++)
        if (waits[i + 1].revents && read(waits[i + 1].fd, discarded, sizeof discarded) <= 0)
            close_end(&streams->sinks[i].our_end);
}
