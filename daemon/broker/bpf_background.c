/* Loads BPF programs in threads, by way of libbpf's hook for custom sections. */
#include "daemon/broker/bpf_background.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <utlist.h>

#include "base/memory.h"

struct load {
    const struct bpf_program *program;
    struct bpf_insn *insns;
    size_t insn_count;
    struct bpf_prog_load_opts options; /* they point into the object */
    pthread_t thread;
    int fd, error;
    struct load *next;
};

/* The hook takes no context but a constant. */
static _Thread_local struct load *loads;

/* The caller loads the largest program itself, which is soonest done on a CPU of its own. This
 * counts the other CPUs. */
static sem_t free_cpus;

static void *run_load(void *context)
{
    struct load *load = context;

    TEMP_FAILURE_RETRY(sem_wait(&free_cpus));
    load->fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, bpf_program__name(load->program),
                             "Dual MIT/GPL", load->insns, load->insn_count, &load->options);
    load->error = errno;
    sem_post(&free_cpus);
    return NULL;
}

/* libbpf calls this with the relocated program, just before it would load it. It is left a program
 * that only returns. */
static int start_load(struct bpf_program *program, struct bpf_prog_load_opts *options,
                      UNUSED long cookie)
{
    struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                 {.code = BPF_JMP | BPF_EXIT}};
    const size_t count = bpf_program__insn_cnt(program);

    /* Only libbpf's own load prints the verifier's log. */
    if (getenv("DEBUGD_BPF_LOG"))
        return 0;

    struct load *load = NEW(struct load);
    *load = (struct load){.program = program,
                          .insns =
                              xmemdup(bpf_program__insns(program), count * sizeof(struct bpf_insn)),
                          .insn_count = count};
    memcpy(&load->options, options, MIN(options->sz, sizeof load->options));
    load->options.sz = MIN(options->sz, sizeof load->options);

    const int failure = pthread_create(&load->thread, NULL, run_load, load);
    if (failure) {
        free(load->insns);
        free(load);
        return -failure;
    }
    LL_PREPEND(loads, load);
    options->func_info_cnt = options->line_info_cnt = 0;
    return bpf_program__set_insns(program, nothing, COUNT_OF(nothing));
}

static void register_section(void)
{
    LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_prepare_load_fn = start_load);
    cpu_set_t cpus;
    const int count = sched_getaffinity(0, sizeof cpus, &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);

    sem_init(&free_cpus, false, MAX(count - 1, 1));
    libbpf_register_prog_handler("background", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &handler);
}

void bpf_background_enable(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, register_section);
}

int bpf_background_finish(const struct bpf_program *program)
{
    AUTO_FREE struct load *load = NULL;

    LL_SEARCH_SCALAR(loads, load, program, program);
    if (!load)
        return fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 0);
    pthread_join(load->thread, NULL);
    LL_DELETE(loads, load);
    free(load->insns);
    errno = load->error;
    return MAX(load->fd, -1);
}
