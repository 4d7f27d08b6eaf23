/* Buffers the output, and copes with a reader that is slow, stalled or gone. */
#include "client/ctl/output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"

enum { PIPE_SIZE = 1 << 20, STALL_TIMEOUT_MS = 1000, BACKLOG_MAX = 512 << 20 };

/* A pipe is reopened through /proc, so that O_NONBLOCK does not affect the other processes that
 * share it. */
static int open_standard_output(void)
{
    struct stat status;
    const int own = !fstat(STDOUT_FILENO, &status) && S_ISFIFO(status.st_mode)
                        ? open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                        : -1;

    if (own < 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    fcntl(own, F_SETPIPE_SZ, PIPE_SIZE);
    return own;
}

struct error *output_open(struct output *output, const char *path)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    const int fd =
        path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : open_standard_output();

    if (fd < 0)
        return error_errno("cannot write to %s", path ? path : "standard output");
    /* O_NONBLOCK is set only now, because opening a named pipe must wait for its reader. */
    if (path)
        fcntl(fd, F_SETFL, O_NONBLOCK);
    *output = (struct output){.fd = fd, .interrupts = -1};
    output->is_terminal = isatty(fd) && !(terminal && !strcmp(terminal, "dumb"));
    output->has_colour = output->is_terminal && !(no_colour && *no_colour);
    utstring_init(&output->buffer);
    return NULL;
}

void output_close(struct output *output)
{
    if (!output->buffer.d)
        return;
    output_drain(output);
    close(output->fd);
    utstring_done(&output->buffer);
    output->buffer.d = NULL;
}

/* Waits until the reader takes more. Returns false if a signal or the deadline came first. */
static bool wait_for_reader(struct output *output)
{
    struct pollfd waits[] = {{output->fd, POLLOUT, 0}, {output->interrupts, POLLIN, 0}};
    const uint64_t now = clock_now();
    const uint64_t left = (MAX(output->deadline, now) - now + MILLISECOND - 1) / MILLISECOND;

    if (!output->has_write_timeout) {
        poll(waits, COUNT_OF(waits), output->deadline ? (int)MIN(left, INT32_MAX) : -1);
        return waits[0].revents;
    }
    if (!poll(waits, 1, STALL_TIMEOUT_MS)) {
        output->failure = EPIPE;
        say("the reader has stalled, so the rest of the output is dropped");
    }
    return true;
}

/* Once the backlog is at its limit, waits for the reader in spite of `may_lag`, so that a slow
 * reader loses nothing. Returns false if the caller should stop writing for now. */
static bool wait_if_far_behind(struct output *output)
{
    if (output_backlog(output) < BACKLOG_MAX || output->is_stalled)
        return false;
    output->is_stalled = !poll(&(struct pollfd){output->fd, POLLOUT, 0}, 1, STALL_TIMEOUT_MS);
    return !output->is_stalled;
}

void output_flush(struct output *output)
{
    UT_string *buffer = &output->buffer;

    while (output_backlog(output) && output->fd >= 0 && !output->failure) {
        const ssize_t written =
            write(output->fd, buffer->d + output->written, output_backlog(output));

        if (written >= 0) {
            output->written += written;
            output->is_stalled &= output_backlog(output) >= BACKLOG_MAX;
        } else if (errno != EAGAIN && errno != EINTR) {
            output->failure = errno;
        } else if (!(output->may_lag ? wait_if_far_behind(output) : wait_for_reader(output))) {
            break;
        }
    }
    if (output->failure)
        output->written = buffer->i;
    /* Compact the buffer only when a good part has been written, to avoid moving a long backlog
     * often. */
    if (output->written < output_backlog(output) / 4)
        return;
    buffer->i = output_backlog(output);
    memmove(buffer->d, buffer->d + TAKE_AS(output->written, 0), buffer->i);
}

void output_drain(struct output *output)
{
    output->deadline = 0;
    output->may_lag = false;
    output_flush(output);
    output->has_write_timeout |= output_backlog(output) > 0;
    output_flush(output);
}

struct error *output_error(const struct output *output)
{
    errno = output->failure;
    return errno && errno != EPIPE ? error_errno("cannot write the output") : NULL;
}

void put_format(struct output *output, const char *format, ...)
{
    va_list arguments;

    text_room(&output->buffer, 1024);
    va_start(arguments, format);
    utstring_printf_va(&output->buffer, format, arguments);
    va_end(arguments);
}

/* This avoids printf, which would take most of the time: a hit has about thirty numbers. */
static void put_digits(struct output *output, uint64_t number, unsigned least)
{
    char digits[20], *start = digits + sizeof digits;

    for (unsigned count = 0; number || count < least; count++, number /= 10)
        *--start = '0' + number % 10;
    put_bytes(output, start, digits + sizeof digits - start);
}

void put_decimal(struct output *output, uint64_t number)
{
    put_digits(output, number, 1);
}

void put_hex(struct output *output, uint64_t number)
{
    text_append_hex(&output->buffer, number);
}

void put_seconds(struct output *output, uint64_t nanoseconds, unsigned decimals)
{
    put_decimal(output, nanoseconds / SECOND);
    put(output, ".");
    put_digits(output, nanoseconds % SECOND, 9);
    output->buffer.i -= 9 - decimals;
}

void put_count(struct output *output, uint64_t count, const char *one, const char *many)
{
    put_decimal(output, count);
    put(output, " ");
    put(output, count == 1 ? one : many);
}

void put_printable(struct output *output, const char *text)
{
    text_append_printable(&output->buffer, text);
}

const char *style_code(enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[m",      [STYLE_STRONG] = "\033[1m", [STYLE_FAINT] = "\033[2m",
        [STYLE_FUNCTION] = "\033[33m", [STYLE_PLACE] = "\033[32m", [STYLE_ALERT] = "\033[1;31m",
    };

    return codes[style];
}

void put_style(struct output *output, enum style style)
{
    if (output->has_colour)
        put(output, style_code(style));
}

void put_styled(struct output *output, enum style style, const char *text)
{
    put_style(output, style);
    put_printable(output, text);
    put_style(output, STYLE_PLAIN);
}

void say(const char *format, ...)
{
    AUTO_TEXT(whole);
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    text_append_printable_lines(&whole, message);
    fprintf(stderr, "debugdctl: %s", utstring_body(&whole));
}

int say_error(struct error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    say("%s", error->message);
    error_free(error);
    return EXIT_FAILURE;
}
