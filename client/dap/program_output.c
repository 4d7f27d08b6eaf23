/* Forwards the program's output to the editor. The program writes to pseudo-terminals rather than
 * pipes, so stdio flushes each line, and the program gets no SIGPIPE if it outlives us. */
#include "client/dap/program_output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/text.h"

/* Draining has a limit, because a child can go on writing while the program is stopped. */
enum { DRAIN_PIECES_MAX = 64 };

static struct error *open_terminal(int *ours, struct fd_list *stdio)
{
    struct termios modes;

    *ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    const int theirs = *ours < 0 || unlockpt(*ours)
                           ? -1
                           : ioctl(*ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (theirs < 0)
        return error_errno("cannot open a pseudo-terminal for the program's output");
    stdio->fds[stdio->count++] = theirs;
    if (!tcgetattr(theirs, &modes)) {
        cfmakeraw(&modes);
        tcsetattr(theirs, TCSANOW, &modes);
    }
    return NULL;
}

struct error *program_output_open(struct adapter *adapter, struct fd_list *stdio)
{
    program_output_close(adapter);
    stdio->fds[stdio->count++] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    TRY(open_terminal(&adapter->outputs[0].fd, stdio));
    return open_terminal(&adapter->outputs[1].fd, stdio);
}

/* Returns how many bytes at the end belong to an incomplete UTF-8 character. */
static size_t unfinished_size(const char *bytes, size_t size)
{
    for (size_t back = 1; back <= MIN(size, 3); back++) {
        const uint8_t byte = bytes[size - back];

        if ((byte & 0xc0) != 0x80)
            return byte >= 0xc0 && back < (byte >= 0xf0 ? 4U : byte >= 0xe0 ? 3U : 2U) ? back : 0;
    }
    return 0;
}

/* Converts line by line, so that only the lines that are not valid UTF-8 get escaped. */
static json_t *output_text(const char *bytes, size_t size)
{
    AUTO_TEXT(text);

    for (const char *end = bytes + size, *stop; bytes < end; bytes = stop + 1) {
        for (stop = bytes; stop < end && *stop != '\n' && *stop;)
            stop++;
        AUTO_FREE char *line = xstrndup(bytes, stop - bytes);
        AUTO(json_decref) json_t *valid = json_text(line);
        utstring_reserve(&text, size + json_string_length(valid));
        utstring_printf(&text, "%s%s", json_string_value(valid),
                        stop == end ? ""
                        : *stop     ? "\n"
                                    : "\\x00");
    }
    return json_string(utstring_body(&text));
}

bool program_output_pass(struct adapter *adapter, bool is_stderr)
{
    struct program_output *output = &adapter->outputs[is_stderr];
    char bytes[1 << 14];

    if (output->fd < 0)
        return false;
    memcpy(bytes, output->held, output->held_size);
    const ssize_t got =
        read(output->fd, bytes + output->held_size, sizeof bytes - output->held_size);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    size_t size = output->held_size + MAX(got, 0);
    output->held_size = got > 0 ? unfinished_size(bytes, size) : 0;
    size -= output->held_size;
    memcpy(output->held, bytes + size, output->held_size);
    if (size)
        adapter_event(adapter, "output",
                      json_pack("{ssso}", "category", is_stderr ? "stderr" : "stdout", "output",
                                output_text(bytes, size)));
    if (got <= 0)
        close(TAKE_FD(output->fd));
    return got > 0;
}

void program_output_drain(struct adapter *adapter)
{
    for (size_t i = 0; i < COUNT_OF(adapter->outputs); i++)
        for (int piece = 0; piece < DRAIN_PIECES_MAX && program_output_pass(adapter, i); piece++)
            continue;
}

void program_output_close(struct adapter *adapter)
{
    for (size_t i = 0; i < COUNT_OF(adapter->outputs); i++) {
        cleanup_close(&adapter->outputs[i].fd);
        adapter->outputs[i] = (struct program_output){.fd = -1};
    }
}
