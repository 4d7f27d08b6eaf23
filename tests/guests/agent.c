/* Runs commands in an emulated machine for the host, which link.py connects to a serial port.
 *
 * Every frame is a struct header and its payload. Each stream of each job has at most one DATA
 * frame that awaits its ACK, so a reader that stalls holds up its own stream and nothing else. */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum frame_type {
    READY,   /* to the host */
    START,   /* the directory, then `value` arguments, then the environment; each ends in NUL */
    STARTED, /* `value` is the pid */
    DATA,    /* for stream `value`; no payload is its end */
    ACK,
    CLOSE,  /* nobody reads stream `value` any more */
    SIGNAL, /* `value` is the signal */
    EXITED, /* `value` is the wait status */
};

enum start_flag { NEW_SESSION = 1, ERRORS_TO_OUTPUT = 2 };
enum { STREAMS = 3, MAX_JOBS = 300, CHUNK = 1 << 16 };

/* Little-endian on the port. */
struct header {
    uint32_t job;
    uint16_t type, flags;
    uint32_t value, size;
};

struct job {
    uint32_t id;
    pid_t pid;       /* 0 once it has ended; its children may hold the streams for longer */
    int fd[STREAMS]; /* or -1 */
    int unacked[STREAMS];
    char *input; /* what the host sent and the job has not taken yet */
    size_t input_size, input_taken;
};

struct agent {
    int port;
    size_t job_count;
    struct job jobs[MAX_JOBS];
};

/* Converts in either direction. */
static struct header port_order(struct header header)
{
    return (struct header){htole32(header.job), htole16(header.type), htole16(header.flags),
                           htole32(header.value), htole32(header.size)};
}

static void write_all(int fd, const void *bytes, size_t size)
{
    for (ssize_t done; size > 0; size -= done, bytes = (const char *)bytes + done)
        if ((done = write(fd, bytes, size)) <= 0)
            err(1, "cannot write to the host");
}

static void read_all(int fd, void *bytes, size_t size)
{
    for (ssize_t done; size > 0; size -= done, bytes = (char *)bytes + done)
        if ((done = read(fd, bytes, size)) <= 0)
            err(1, "cannot read from the host");
}

static void tell(const struct agent *agent, uint32_t job, enum frame_type type, uint32_t value)
{
    const struct header header = port_order((struct header){job, type, .value = value});
    write_all(agent->port, &header, sizeof(header));
}

static void close_stream(struct job *job, unsigned stream)
{
    if (job->fd[stream] >= 0)
        close(job->fd[stream]);
    job->fd[stream] = -1;
    if (stream == STDIN_FILENO) {
        free(job->input);
        job->input = NULL;
    }
}

static _Noreturn void execute(const struct header *header, char *strings)
{
    char **argv = calloc(header->value + 1, sizeof(*argv));
    char *next = strings;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (header->flags & NEW_SESSION)
        setsid();
    if (header->flags & ERRORS_TO_OUTPUT)
        dup2(STDOUT_FILENO, STDERR_FILENO);
    if (!argv || !header->value || chdir(strings) < 0)
        err(126, "cannot start in %s", strings);
    for (uint32_t i = 0; i < header->value; i++)
        argv[i] = next += strlen(next) + 1;
    clearenv();
    while ((next += strlen(next) + 1) < strings + header->size)
        putenv(next);
    execvp(argv[0], argv);
    err(errno == ENOENT ? 127 : 126, "%s", argv[0]);
}

static void start(struct agent *agent, const struct header *header, char *strings)
{
    int theirs[STREAMS];

    if (agent->job_count == MAX_JOBS)
        errx(1, "more than %d commands at once", MAX_JOBS);
    struct job *job = &agent->jobs[agent->job_count++];
    *job = (struct job){.id = header->job};
    for (int i = 0; i < STREAMS; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            err(1, "pipe");
        job->fd[i] = ends[i == STDIN_FILENO];
        theirs[i] = ends[i != STDIN_FILENO];
        fcntl(job->fd[i], F_SETFL, O_NONBLOCK);
    }
    if ((job->pid = fork()) < 0)
        err(1, "fork");
    for (int i = 0; i < STREAMS; i++)
        job->pid ? close(theirs[i]) : dup2(theirs[i], i);
    if (job->pid == 0)
        execute(header, strings);
    tell(agent, job->id, STARTED, job->pid);
}

static void feed_input(const struct agent *agent, struct job *job)
{
    ssize_t done =
        write(job->fd[0], job->input + job->input_taken, job->input_size - job->input_taken);

    if (done < 0 && errno != EAGAIN) {
        close_stream(job, STDIN_FILENO);
    } else if (done > 0 && (job->input_taken += done) == job->input_size) {
        free(job->input);
        job->input = NULL;
        tell(agent, job->id, ACK, STDIN_FILENO);
    }
}

static void pass_output(const struct agent *agent, struct job *job, unsigned stream)
{
    struct {
        struct header header;
        char bytes[CHUNK];
    } frame;
    ssize_t size = job->fd[stream] < 0 ? -1 : read(job->fd[stream], frame.bytes, CHUNK);

    if (size < 0)
        return;
    frame.header = port_order((struct header){job->id, DATA, .value = stream, .size = size});
    write_all(agent->port, &frame, sizeof(frame.header) + size);
    job->unacked[stream]++;
    if (size == 0)
        close_stream(job, stream);
}

static void serve_host(struct agent *agent)
{
    struct header header;
    struct job *job = agent->jobs, *end = job + agent->job_count;

    read_all(agent->port, &header, sizeof(header));
    header = port_order(header);
    char *payload = malloc(header.size + 1);
    if (!payload)
        err(1, "malloc");
    read_all(agent->port, payload, header.size);
    while (job < end && job->id != header.job)
        job++;

    if (header.type == START) {
        start(agent, &header, payload);
    } else if (job == end) {
        /* The host sent this frame before it learned that the job had ended. */
    } else if (header.type == SIGNAL && job->pid) {
        kill(job->pid, header.value);
    } else if (header.type == ACK) {
        job->unacked[header.value]--;
    } else if (header.type == CLOSE || (header.type == DATA && header.size == 0)) {
        close_stream(job, header.value);
    } else if (header.type == DATA && job->fd[STDIN_FILENO] >= 0) {
        job->input = payload;
        job->input_size = header.size;
        job->input_taken = 0;
        return;
    }
    free(payload);
}

/* As process 1 this also reaps orphans. */
static void reap(struct agent *agent, int signals)
{
    struct signalfd_siginfo info;
    int status;

    read_all(signals, &info, sizeof(info));
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (struct job *job = agent->jobs; job < agent->jobs + agent->job_count; job++) {
            if (job->pid != pid)
                continue;
            /* The job's remaining output is sent before its exit status. One read empties the
             * pipe. */
            pass_output(agent, job, STDOUT_FILENO);
            pass_output(agent, job, STDERR_FILENO);
            tell(agent, job->id, EXITED, status);
            job->pid = 0;
        }
    }
}

static void forget_finished(struct agent *agent)
{
    for (size_t i = agent->job_count; i-- > 0;) {
        struct job *job = &agent->jobs[i];
        if (!job->pid && job->fd[STDOUT_FILENO] < 0 && job->fd[STDERR_FILENO] < 0) {
            close_stream(job, STDIN_FILENO);
            *job = agent->jobs[--agent->job_count];
        }
    }
}

static void serve_once(struct agent *agent, int signals)
{
    struct pollfd fds[2 + MAX_JOBS * STREAMS] = {{agent->port, POLLIN, 0}, {signals, POLLIN, 0}};
    struct pollfd *streams = fds + 2;
    const size_t count = agent->job_count * STREAMS;

    for (size_t i = 0; i < count; i++) {
        const struct job *job = &agent->jobs[i / STREAMS];
        const unsigned stream = i % STREAMS;
        const bool wanted = stream ? !job->unacked[stream] : job->input != NULL;
        streams[i] = (struct pollfd){wanted ? job->fd[stream] : -1, stream ? POLLIN : POLLOUT, 0};
    }
    if (poll(fds, 2 + count, -1) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        if (streams[i].revents && i % STREAMS)
            pass_output(agent, &agent->jobs[i / STREAMS], i % STREAMS);
        else if (streams[i].revents)
            feed_input(agent, &agent->jobs[i / STREAMS]);
    }
    if (fds[1].revents)
        reap(agent, signals);
    if (fds[0].revents & POLLIN)
        serve_host(agent);
    forget_finished(agent);
}

int main(int argc, char **argv)
{
    static struct agent agent;
    sigset_t blocked;

    if (argc != 2)
        errx(2, "usage: agent PORT");
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    const int signals = signalfd(-1, &blocked, SFD_CLOEXEC);
    if (signals < 0 || (agent.port = open(argv[1], O_RDWR | O_CLOEXEC)) < 0)
        err(1, "%s", argv[1]);
    tell(&agent, 0, READY, 0);
    for (;;)
        serve_once(&agent, signals);
}
