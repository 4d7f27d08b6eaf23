/* The entry point and event loop of debugd-dap, which speaks the Debug Adapter Protocol on standard
 * input and output. */
#include <argp.h>
#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "client/dap/breakpoints.h"
#include "client/dap/frame_refs.h"
#include "client/dap/lifecycle.h"
#include "client/dap/program_output.h"
#include "client/dap/requests.h"
#include "client/dap/terminal.h"
#include "client/dap/wire.h"

enum { OPTION_SOCKET = 0x100, OPTION_TERMINAL, TERMINAL_TIMEOUT_MS = 30000 };
enum source {
    FROM_EDITOR,
    FROM_SIGNAL,
    FROM_STDOUT,
    FROM_STDERR,
    FROM_DAEMON,
    FROM_LISTENER,
    FROM_TERMINAL,
    SOURCE_COUNT
};

const char *argp_program_version = "debugd-dap " DEBUGD_VERSION;

struct options {
    const char *socket, *terminal;
};

// NOLINTNEXTLINE(readability-non-const-parameter): argp fixes the signature
static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;

    if (key != OPTION_SOCKET && key != OPTION_TERMINAL)
        return ARGP_ERR_UNKNOWN;
    *(key == OPTION_SOCKET ? &options->socket : &options->terminal) = argument;
    return 0;
}

static void read_editor(struct adapter *adapter, struct wire *wire)
{
    char bytes[1 << 16];
    const ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);

    adapter->is_over |= !got || (got < 0 && errno != EINTR && errno != EAGAIN);
    wire_add(wire, bytes, MAX(got, 0));
    while (!adapter->is_over) {
        AUTO(json_decref) json_t *message = NULL;
        struct error *error = wire_take(wire, &message);

        if (error)
            adapter_respond(adapter, NULL, NULL, error);
        else if (message)
            requests_take(adapter, message);
        else
            break;
    }
}

/* Only one descriptor is served for each poll, since serving it may close the others. */
static void serve(struct adapter *adapter, struct wire *wire, enum source source)
{
    if (source == FROM_EDITOR)
        read_editor(adapter, wire);
    else if (source == FROM_SIGNAL)
        adapter->is_over = true;
    else if (source == FROM_DAEMON)
        lifecycle_dispatch(adapter);
    else if (source == FROM_LISTENER)
        lifecycle_take_terminal(adapter, terminal_accept(&adapter->terminal));
    else if (source == FROM_TERMINAL)
        terminal_pass_signal(&adapter->terminal, adapter->process);
    else
        program_output_pass(adapter, source == FROM_STDERR);
}

static void run(struct adapter *adapter, int signals)
{
    struct wire wire;
    unsigned turn = 0;

    wire_init(&wire);
    while (!fflush(adapter->out) && !adapter->is_over) {
        const int fds[SOURCE_COUNT] = {STDIN_FILENO,
                                       signals,
                                       adapter->outputs[0].fd,
                                       adapter->outputs[1].fd,
                                       adapter->session ? session_fd(adapter->session) : -1,
                                       adapter->terminal.listener,
                                       adapter->terminal.link};
        struct pollfd polled[SOURCE_COUNT];

        for (int i = 0; i < SOURCE_COUNT; i++)
            polled[i] = (struct pollfd){fds[i], .events = POLLIN};
        const int ready =
            poll(polled, SOURCE_COUNT, adapter->waiting_launch ? TERMINAL_TIMEOUT_MS : -1);
        if (!ready)
            lifecycle_take_terminal(
                adapter, error_new(ERROR_FAILED, "nothing started in the terminal; see what it "
                                                 "shows, or set console to internalConsole"));
        if (ready <= 0)
            continue;
        while (!polled[++turn % SOURCE_COUNT].revents)
            continue;
        serve(adapter, &wire, turn % SOURCE_COUNT);
    }
    wire_done(&wire);
}

static int open_signals(void)
{
    sigset_t endings;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    const int fd = signalfd(-1, &endings, SFD_CLOEXEC);
    sigaddset(&endings, SIGPIPE);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return fd;
}

int main(int argc, char **argv)
{
    static const struct argp_option choices[] = {
        {"socket", OPTION_SOCKET, "PATH", 0, "Use the daemon on this socket", 0},
        {"terminal", OPTION_TERMINAL, "PATH", OPTION_HIDDEN, NULL, 0},
        {0},
    };
    static const struct argp parser = {
        choices, parse_option,
        .doc = "Debug Adapter Protocol on standard input and output. An editor starts it."};
    struct options options = {0};

    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &options);
    if (options.terminal) {
        AUTO(error_free) struct error *error = terminal_run_helper(options.terminal);

        if (error)
            fprintf(stderr, "debugd-dap: %s\n", error->message);
        return error != NULL;
    }

    AUTO_CLOSE int signals = open_signals();
    struct adapter adapter = {stdout,
                              options.socket,
                              .stops_at_fatal = true,
                              .outputs = {{.fd = -1}, {.fd = -1}},
                              .terminal = {.listener = -1, .link = -1},
                              .modules = json_object()};
    frame_refs_init(&adapter.stopped);
    run(&adapter, signals);
    lifecycle_end(&adapter);
    breakpoints_remove_all(&adapter);
    frame_refs_done(&adapter.stopped);
    json_decref(adapter.modules);
    return 0;
}
