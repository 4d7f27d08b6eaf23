/* Both ends of the socket over which the helper in the editor's terminal passes its descriptors. */
#include "client/dap/terminal.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "client/dap/sources.h"

enum { STDIO_COUNT = 3 };

static char *socket_path(const struct terminal *terminal)
{
    return xasprintf("%s/terminal", terminal->directory);
}

static void stop_listening(struct terminal *terminal)
{
    if (terminal->directory) {
        AUTO_FREE char *path = socket_path(terminal);

        unlink(path);
        rmdir(terminal->directory);
    }
    free(TAKE(terminal->directory));
    cleanup_close(&terminal->listener);
    terminal->listener = -1;
}

void terminal_close(struct terminal *terminal)
{
    stop_listening(terminal);
    fd_list_close(&terminal->stdio);
    cleanup_close(&terminal->link);
    *terminal = (struct terminal){.listener = -1, .link = -1};
}

struct error *terminal_request(struct adapter *adapter, bool is_external, const char *title)
{
    struct terminal *terminal = &adapter->terminal;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    struct sockaddr_un address;

    terminal_close(terminal);
    terminal->directory = xasprintf("%s/debugd-XXXXXX", getenv("XDG_RUNTIME_DIR") ?: "/tmp");
    if (!self || !mkdtemp(terminal->directory))
        return error_errno("cannot make %s for the terminal", terminal->directory);
    AUTO_FREE char *path = socket_path(terminal);
    TRY(socket_address(path, &address));
    terminal->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (terminal->listener < 0 ||
        bind(terminal->listener, (struct sockaddr *)&address, sizeof address) ||
        listen(terminal->listener, 1))
        return error_errno("cannot listen on %s", path);
    adapter_ask(adapter, "runInTerminal",
                json_pack("{sssosos[oso]}", "kind", is_external ? "external" : "integrated",
                          "title", json_text(title), "cwd", sources_path(adapter, "/"), "args",
                          json_text(self), "--terminal", json_text(path)));
    return NULL;
}

struct error *terminal_accept(struct terminal *terminal)
{
    char word;

    terminal->link = accept4(terminal->listener, NULL, NULL, SOCK_CLOEXEC);
    stop_listening(terminal);
    if (socket_receive(terminal->link, &word, 1, &terminal->stdio) != 1 ||
        terminal->stdio.count != STDIO_COUNT)
        return error_new(ERROR_FAILED, "the terminal closed before the program could start");
    return NULL;
}

void terminal_pass_signal(struct terminal *terminal, const struct process *process)
{
    uint8_t signal = SIGHUP;

    if (read(terminal->link, &signal, 1) != 1)
        terminal_close(terminal);
    if (process)
        process_signal(process, signal);
}

struct error *terminal_run_helper(const char *socket)
{
    AUTO_CLOSE int link = -1;
    struct signalfd_siginfo info;
    sigset_t passed;

    sigemptyset(&passed);
    sigaddset(&passed, SIGINT);
    sigaddset(&passed, SIGQUIT);
    sigaddset(&passed, SIGWINCH);
    sigprocmask(SIG_BLOCK, &passed, NULL);
    AUTO_CLOSE int signals = signalfd(-1, &passed, SFD_CLOEXEC);
    TRY(socket_connect(socket, &link));
    if (socket_send(link, "", 1,
                    &(struct fd_list){{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, STDIO_COUNT}) !=
        1)
        return error_errno("cannot pass this terminal to the adapter");
    struct pollfd polled[] = {{link, .events = POLLIN}, {signals, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(polled, COUNT_OF(polled), -1)) > 0 && !polled[0].revents &&
           read(signals, &info, sizeof info) > 0)
        socket_send(link, &(uint8_t){info.ssi_signo}, 1, NULL);
    return NULL;
}
