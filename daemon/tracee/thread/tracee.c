/* The record of one traced process, and access to its memory and descriptors. */
#include "daemon/tracee/thread/tracee.h"

#include <fcntl.h>
#include <utlist.h>

#include "base/proc.h"

void tracee_reload(struct tracee *tracee)
{
    tracee->arch = arch_of_process(tracee->dir) ?: arch_host();
    tracee->sigtrap_state = (struct sigtrap_state){0};
    tracee->knows_leak_checker = false;
    tracee->diversion = (struct diversion){0};
    tracee->last_timed_site = (struct call_site){0};
    decoder_free(tracee->decoder);
    tracee->decoder = decoder_new(tracee->arch);
    breakpoints_free(tracee->breakpoints);
    tracee->breakpoints = breakpoints_new(tracee->arch, tracee->dir);
}

struct tracee *tracee_new(struct tracer *tracer, pid_t pid, int dir)
{
    struct tracee *tracee = NEW(struct tracee);

    *tracee = (struct tracee){.tracer = tracer, .pid = pid, .dir = dir};
    tracee_reload(tracee);
    DL_APPEND(tracer->tracees, tracee);
    return tracee;
}

struct tracee *tracee_of_child(const struct tracee *parent, pid_t pid, bool shares_memory)
{
    int dir;

    error_free(proc_open(pid, &dir));
    struct tracee *child = tracee_new(parent->tracer, pid, dir);
    child->knows_leak_checker = parent->knows_leak_checker;
    child->has_leak_checker = parent->has_leak_checker;
    if (shares_memory) {
        breakpoints_free(child->breakpoints);
        child->breakpoints = breakpoints_share(parent->breakpoints);
    } else {
        breakpoints_clean_copy(parent->breakpoints, child->breakpoints);
    }
    return child;
}

void tracee_free(struct tracee *tracee)
{
    if (!tracee)
        return;
    while (tracee->threads)
        tracer_free_thread(tracee->threads);
    DL_DELETE(tracee->tracer->tracees, tracee);
    breakpoints_free(tracee->breakpoints);
    decoder_free(tracee->decoder);
    sigcont_pipe_close(&tracee->sigcont_pipe);
    cleanup_close(&tracee->dir);
    free(tracee);
}

struct tracee *tracee_find(const struct tracer *tracer, pid_t pid)
{
    struct tracee *tracee;

    DL_SEARCH_SCALAR(tracer->tracees, tracee, pid, pid);
    return tracee;
}

bool tracee_peek(const struct tracee *tracee, uint64_t address, void *buffer, size_t size)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);

    return memory_read(&memory, address, buffer, size);
}

bool tracee_poke(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    return breakpoints_write(tracee->breakpoints, address, bytes, size);
}

uint64_t tracee_read_word(const struct tracee *tracee, uint64_t base, size_t index)
{
    const size_t word = tracee->arch->word_size;
    uint8_t bytes[sizeof(uint64_t)];

    return tracee_peek(tracee, base + index * word, bytes, word)
               ? bytes_load(bytes, word, tracee->arch->big_endian)
               : 0;
}
