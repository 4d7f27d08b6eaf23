/* The entry point of debugd-gdbserver: parses gdbserver's command line, and serves one debugger at
 * a time. */
#include <argp.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/strv.h"
#include "client/gdb/console.h"
#include "client/gdb/dispatch.h"
#include "client/gdb/nonstop.h"
#include "client/gdb/stops.h"

enum {
    KEY_ATTACH = 256,
    KEY_MULTI,
    KEY_ONCE,
    KEY_WRAPPER,
    KEY_SOCKET,
    KEY_LOG,
    KEY_QUIET,
    KEY_USER_ONLY,
    KEY_DISABLE,
    KEY_RANDOM,
    KEY_NOT_RANDOM,
    KEY_IGNORED
};

const char *argp_program_version = "debugd-gdbserver " DEBUGD_VERSION;

struct options {
    const char *transport, *socket, *process;
    bool attaches, is_multi, is_once, is_logged;
    struct server *server;
};

static const struct argp_option option_list[] = {
    {"attach", KEY_ATTACH, .doc = "Debug a running process, by pid or name"},
    {"multi", KEY_MULTI, .doc = "Start with no program, for `target extended-remote`"},
    {"once", KEY_ONCE, .doc = "Exit after the first connection"},
    {"wrapper", KEY_WRAPPER, .doc = "Start programs through the command that follows, up to --"},
    {"no-disable-randomization", KEY_RANDOM, .doc = "Keep address space randomization on"},
    {"disable-randomization", KEY_NOT_RANDOM, .flags = OPTION_HIDDEN},
    /* These are accepted and ignored. gdbserver quotes each argument, so its shell changes
     * nothing. */
    {"startup-with-shell", KEY_IGNORED, .flags = OPTION_HIDDEN},
    {"no-startup-with-shell", KEY_IGNORED, .flags = OPTION_HIDDEN},
    {"quiet", KEY_QUIET,
     .doc = "Do not print the listening address, or when programs start and end"},
    {"user-only", KEY_USER_ONLY,
     .doc = "Do not stop at system calls, though the program may then notice debugd"},
    {"remote-debug", KEY_LOG, .doc = "Print each packet on standard error"},
    {"debug", KEY_LOG, "WHAT", .flags = OPTION_ARG_OPTIONAL | OPTION_HIDDEN},
    {"disable-packet", KEY_DISABLE, "LIST",
     .doc = "For testing a debugger: turn off any of vCont, qC, qfThreadInfo, T and Tthread"},
    {"socket", KEY_SOCKET, "PATH", .doc = "Use the daemon that listens on PATH"},
    {0},
};

static void take_wrapper(struct options *options, struct argp_state *state)
{
    options->server->startup.wrapper = &state->argv[state->next];
    while (state->next < state->argc && strcmp(state->argv[state->next], "--") != 0)
        state->next++;
    if (state->next == state->argc || options->server->startup.wrapper == &state->argv[state->next])
        argp_error(state, "--wrapper takes a command, and then --");
    state->argv[state->next++] = NULL;
}

static void take_argument(struct options *options, const char *argument, struct argp_state *state)
{
    if (!options->transport) {
        options->transport = argument;
    } else if (options->attaches && !options->process) {
        options->process = argument;
    } else if (options->attaches) {
        argp_error(state, "--attach takes one process, and no program");
    } else {
        for (state->next--; state->next < state->argc; state->next++)
            strv_add(options->server->startup.command, state->argv[state->next]);
        strv_add(options->server->startup.command, NULL);
    }
}

static void take_disabled(struct server *server, char *list, const struct argp_state *state)
{
    for (const char *name; (name = strsep(&list, ","));) {
        bool is_known = false;

        for (size_t i = 0; i < OPTIONAL_PACKET_COUNT; i++)
            if (!strcmp(name, optional_packets[i]) || (!strcmp(name, "threads") && i != WITHOUT_T))
                is_known = server->disabled[i] = true;
        if (!is_known)
            argp_error(state, "%s is none of vCont, qC, qfThreadInfo, T, Tthread and threads",
                       name);
    }
}

static error_t take_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;

    options->attaches |= key == KEY_ATTACH;
    options->is_multi |= key == KEY_MULTI;
    options->is_once |= key == KEY_ONCE;
    options->is_logged |= key == KEY_LOG;
    options->server->is_quiet |= key == KEY_QUIET;
    options->server->is_user_only |= key == KEY_USER_ONLY;
    if (key == KEY_RANDOM || key == KEY_NOT_RANDOM)
        options->server->startup.keeps_randomization = key == KEY_RANDOM;
    else if (key == KEY_SOCKET)
        options->socket = argument;
    else if (key == KEY_DISABLE)
        take_disabled(options->server, argument, state);
    else if (key == KEY_WRAPPER)
        take_wrapper(options, state);
    else if (key == ARGP_KEY_ARG)
        take_argument(options, argument, state);
    else if (key == ARGP_KEY_END && !options->transport)
        argp_error(state, "name a connection: stdio, :PORT or ./SOCKET");
    else if (key == ARGP_KEY_END && options->attaches && !options->process)
        argp_error(state, "--attach needs a process");
    else if (key == ARGP_KEY_END && !options->attaches && !options->is_multi &&
             !utarray_len(options->server->startup.command))
        argp_error(state, "name a program, or use --attach or --multi");
    return 0;
}

static const struct argp parser = {
    .options = option_list,
    .parser = take_option,
    .args_doc = "CONNECTION PROGRAM [ARG...]\n--attach CONNECTION PID\n--multi CONNECTION",
    .doc = "A replacement for gdbserver that uses debugd's watchpoints.\v"
           "CONNECTION is stdio or -, [HOST]:PORT, or the path of a Unix socket or a serial "
           "device. With no HOST, only this machine can connect.",
};

static void hang_up(struct server *server, const struct options *options)
{
    const bool may_start_more = options->is_multi || server->debugger.is_extended;

    transport_hang_up(server->transport);
    server_forget_debugger(server);
    server->is_done = options->is_once || server->transport->listener < 0 ||
                      (!server->inferiors && !may_start_more);
    if (!server->is_done && !server->is_quiet)
        transport_announce(server->transport);
}

static struct error *serve(struct server *server, const struct options *options, int signals)
{
    struct transport *transport = server->transport;

    while (!server->is_done) {
        struct pollfd sources[] = {
            {.fd = session_fd(server->session), .events = POLLIN},
            {.fd = transport->in < 0 ? transport->listener : transport->in, .events = POLLIN},
            {.fd = signals, .events = POLLIN}};

        poll(sources, COUNT_OF(sources), -1);
        if (sources[2].revents)
            break;
        if (sources[0].revents)
            TRY(session_dispatch(server->session));
        if (sources[1].revents && transport->in < 0)
            transport_accept(transport);
        else if (sources[1].revents && transport_receive(transport))
            dispatch_packets(server);
        else if (sources[1].revents)
            hang_up(server, options);
        TRY(server->debugger.is_non_stop ? nonstop_poll(server) : stops_poll(server));
    }
    return NULL;
}

/* When gdb runs us through a pipe, Ctrl-C reaches us too. It is then ignored, because gdb forwards
 * it. */
static int catch_signals(struct server *server)
{
    sigset_t ending, blocked;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    if (!server->transport->is_stdio)
        sigaddset(&ending, SIGINT);
    blocked = ending;
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &server->startup.signal_mask);
    return signalfd(-1, &ending, SFD_CLOEXEC);
}

static struct error *start(struct server *server, const struct options *options)
{
    struct inferior *inferior;
    pid_t pid;

    TRY(server_open(server, options->socket));
    if (!options->process)
        return utarray_len(server->startup.command) ? server_launch(server, &inferior) : NULL;
    TRY(process_find(options->process, &pid));
    return server_attach(server, pid, &inferior);
}

static struct error *run(struct server *server, const struct options *options)
{
    AUTO(transport_free) struct transport *transport = NULL;

    TRY(transport_open(options->transport, &transport));
    transport->is_logged = options->is_logged;
    server->transport = transport;
    AUTO_CLOSE int signals = catch_signals(server);
    struct error *error = start(server, options);
    if (!error && !server->is_quiet)
        transport_announce(transport);
    error = error ?: serve(server, options, signals);
    server_close(server);
    return error;
}

int main(int argc, char **argv)
{
    struct server server = {0};
    struct options options = {.server = &server};

    startup_init(&server.startup);
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    AUTO(error_free) struct error *error = console_print_error(run(&server, &options));
    startup_done(&server.startup);
    return error != NULL;
}
