/* Downloads debug info with libdebuginfod, in a child process. Killing that ends a download at
 * once, whatever it waits for. The library's own way to cancel takes up to a second, and before
 * elfutils 0.189 it records the file as missing in the user's cache. */
#include "debuginfo/elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "debuginfo/elf/files.h"

#define SILENCE (500 * MILLISECOND) /* how long a server may take before the user is told */
#define PROGRESS_INTERVAL (2 * SECOND)

enum { REPORT_FD = STDERR_FILENO + 1 }; /* the child's end of the socket */

/* One message from the child. */
struct download_report {
    bool is_final;
    long received, total; /* in bytes; `total` is 0 if the server has not said */
    int error;            /* in the final one: 0, or an errno value */
    char path[PATH_MAX];  /* in the final one: the file in the user's cache */
};

static const char *(*url_being_read)(void *client);

static int report_progress(void *client, long received, long total)
{
    /* Until a server has answered, the numbers count other things than bytes. */
    if (url_being_read(client))
        send(REPORT_FD, &(struct download_report){.received = received, .total = total},
             offsetof(struct download_report, path), MSG_DONTWAIT);
    return 0;
}

/* The library is loaded only here, since linking it, and curl with it, would slow every start. */
static int download(struct span build_id, char **path)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

    if (!library)
        return ELIBACC;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    void (*set_progress)(void *, int (*)(void *, long, long)) =
        dlsym(library, "debuginfod_set_progressfn");
    int (*find)(void *, const uint8_t *, int, char **) =
        dlsym(library, "debuginfod_find_debuginfo");
    url_being_read = dlsym(library, "debuginfod_get_url");
    void *client = begin && set_progress && find && url_being_read ? begin() : NULL;
    if (!client)
        return ELIBACC;
    set_progress(client, report_progress);

    const int fd = find(client, build_id.bytes, (int)build_id.size, path);
    return fd < 0 ? -fd : 0;
}

__attribute__((noreturn)) static void run_child(pid_t parent, int socket, struct span build_id)
{
    struct download_report report = {.is_final = true};
    char *path = NULL;

    /* It must not outlive us, nor keep our connection to the daemon open. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || dup2(socket, REPORT_FD) < 0)
        _exit(EXIT_FAILURE);
    closefrom(REPORT_FD + 1);
    report.error = download(build_id, &path);
    snprintf(report.path, sizeof report.path, "%s", path ?: "");
    send(REPORT_FD, &report, sizeof report, 0);
    _exit(EXIT_SUCCESS);
}

PRINTF_LIKE(2, 3) static void tell(const struct debuginfod *debuginfod, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *message = text_printable(text);
    if (debuginfod->tell)
        debuginfod->tell(debuginfod->context, message);
    else
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

static void tell_progress(const struct debuginfod *debuginfod, const char *name,
                          const struct download_report *report)
{
    if (report->total)
        tell(debuginfod, "%s: received %ld of %ld KiB", name, report->received >> 10,
             report->total >> 10);
    else if (report->received)
        tell(debuginfod, "%s: received %ld KiB", name, report->received >> 10);
    else
        tell(debuginfod, "%s: waiting for the server", name);
}

/* Our programs block these signals, and read them in a main loop that does not run meanwhile. */
static int open_interrupts(void)
{
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Shows progress until `report` is the final one. Returns whether the user was told anything. */
static bool await_child(const struct debuginfod *debuginfod, int socket, const char *name,
                        struct download_report *report)
{
    AUTO_CLOSE int interrupts = open_interrupts();
    struct pollfd waits[] = {{socket, POLLIN, 0}, {interrupts, POLLIN, 0}};
    uint64_t next_line = clock_now() + SILENCE;
    bool is_announced = false;

    while (!report->is_final) {
        const uint64_t now = clock_now();

        if (now >= next_line || (report->received && !is_announced)) {
            if (TAKE_AS(is_announced, true))
                tell_progress(debuginfod, name, report);
            else
                tell(debuginfod, "fetching the debug info of %s from %s", name,
                     getenv("DEBUGINFOD_URLS"));
            next_line = now + PROGRESS_INTERVAL;
        }
        if (poll(waits, COUNT_OF(waits), (int)((next_line - now) / MILLISECOND) + 1) <= 0)
            continue;
        if (waits[1].revents)
            *report = (struct download_report){.is_final = true, .error = ECANCELED};
        else if (recv(socket, report, sizeof *report, 0) <= 0)
            *report = (struct download_report){.is_final = true, .error = EIO};
    }
    return is_announced;
}

int debuginfod_fetch(struct debuginfod *debuginfod, struct span build_id, const char *name)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    struct download_report report = {0};
    const pid_t parent = getpid();
    int ends[2];

    if (!build_id.size || !servers || !*servers || debuginfod->is_abandoned ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -1;
    AUTO_CLOSE int socket = ends[0];
    const pid_t child = fork();
    if (!child)
        run_child(parent, ends[1], build_id);
    close(ends[1]);
    if (child < 0)
        return -1;

    const bool is_announced = await_child(debuginfod, socket, name, &report);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    debuginfod->is_abandoned = report.error == ECANCELED || report.error == ETIME;
    if (is_announced)
        tell(debuginfod, "%s: %s", name,
             !report.error               ? "fetched"
             : report.error == ENOENT    ? "no server has its debug info"
             : report.error == ECANCELED ? "the download is cancelled"
             : report.error == ETIME     ? "the server is too slow, and will not be asked again"
                                         : strerror(report.error));
    return report.error ? -1 : file_open(-1, report.path);
}
