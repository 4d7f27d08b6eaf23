/* Uses /dev/debugd-sdtrig with no daemon. Each scenario checks its own result. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "arch/riscv/sdtrig.h"

enum { THREADS = 4, ROUNDS = 250 };

static long counter;
static int device;

static int set_slot(unsigned long request, pid_t tid, const void *address, unsigned access)
{
    const struct debugd_sdtrig_set set = {
        tid, 1, {{(uintptr_t)address, access == SDTRIG_EXECUTE ? 1 : 8, access, SDTRIG_EQUAL}}};

    return ioctl(device, request, &set) ? errno : 0;
}

static __attribute__((noinline)) void add(void)
{
    __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
}

static __attribute__((noinline)) void add_by_sequence(void)
{
    long seen = counter;

    while (!__atomic_compare_exchange_n(&counter, &seen, seen + 1, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        ;
}

static void *migrate_and_add(void *adder)
{
    for (int i = 0; i < ROUNDS; i++) {
        cpu_set_t cpus = {0};

        CPU_SET(i / 10 % 2, &cpus);
        sched_setaffinity(0, sizeof cpus, &cpus);
        ((void (*)(void))adder)();
    }
    return NULL;
}

static void on_alarm(int signal)
{
}

/* A child that stops, then adds on several threads, under a hail of signals. */
static pid_t start_adders(void (*adder)(void))
{
    const pid_t child = fork();
    pthread_t threads[THREADS];

    if (child) {
        assert(waitpid(child, NULL, WUNTRACED) == child);
        return child;
    }
    close(device);
    raise(SIGSTOP);
    signal(SIGALRM, on_alarm);
    ualarm(3000, 3000);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, migrate_and_add, adder);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    _exit(counter != THREADS * ROUNDS);
}

/* Follows the child until it ends, or until there were `limit` hits, which it returns. */
static long trace(pid_t child, const void *address, unsigned access, long limit)
{
    pid_t armed[THREADS + 1], tid;
    long hits = 0;
    int status, count = 0;

    assert(!ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACECLONE));
    kill(child, SIGCONT);
    while (hits < limit && (tid = waitpid(-1, &status, __WALL)) > 0) {
        struct debugd_sdtrig_hit hit = {.tid = tid};
        int known = 0;

        if (!WIFSTOPPED(status)) {
            assert(status == 0);
            continue;
        }
        while (known < count && armed[known] != tid)
            known++;
        if (known == count)
            assert(!set_slot(DEBUGD_SDTRIG_SET_THREAD, armed[count++] = tid, address, access));
        if (!ioctl(device, DEBUGD_SDTRIG_TAKE, &hit)) {
            assert(hit.slots == 1 && (hit.access & access) && !(hit.flags & ~DEBUGD_SDTRIG_RACED));
            assert(access != SDTRIG_EXECUTE || hit.registers[0] == (uintptr_t)address);
            assert(access == SDTRIG_EXECUTE || hit.flags ||
                   ((long)hit.before[0] == hits && (long)hit.after[0] == hits + 1));
            hits++;
        }
        assert(status >> 8 != SIGTRAP);
        ptrace(PTRACE_CONT, tid, 0, status >> 16 ? 0 : WSTOPSIG(status));
    }
    return hits;
}

static void count_hits(void (*adder)(void), const void *address, unsigned access)
{
    const long hits = trace(start_adders(adder), address, access, 2 * THREADS * ROUNDS);

    printf("%ld hits\n", hits);
    assert(hits == THREADS * ROUNDS);
}

static void outlive_tracer(void)
{
    for (long limit = 1; limit < 200; limit += 23) {
        const pid_t child = start_adders(add_by_sequence);
        int status;

        if (!fork()) {
            device = open("/dev/" DEBUGD_SDTRIG_DEVICE, O_RDWR);
            trace(child, &counter, SDTRIG_STORE, limit);
            raise(SIGKILL);
        }
        assert(waitpid(child, &status, 0) == child && status == 0);
        assert(wait(&status) > 0 && status == SIGKILL);
    }
}

static void watch_machine(void)
{
    static struct debugd_sdtrig_sample sample;
    const pid_t child = start_adders(add);
    long hits = 0;
    int status;

    assert(!set_slot(DEBUGD_SDTRIG_SET_MACHINE, 0, &counter, SDTRIG_STORE));
    assert(set_slot(DEBUGD_SDTRIG_SET_THREAD, 0, &counter, SDTRIG_STORE) == EBUSY);
    kill(child, SIGCONT);
    while (hits < THREADS * ROUNDS && poll(&(struct pollfd){device, POLLIN, 0}, 1, -1) == 1) {
        assert(read(device, &sample, sizeof sample) == sizeof sample);
        assert((pid_t)sample.hit.pid == child && sample.stack_size && sample.set.count == 1);
        hits++;
    }
    assert(waitpid(child, &status, 0) == child && status == 0);
    assert(read(device, &sample, sizeof sample) < 0 && errno == EAGAIN);
}

static void refuse(void)
{
    struct debugd_sdtrig_set set = {0, DEBUGD_SDTRIG_MAX_SLOTS + 1};
    const pid_t child = start_adders(add);

    assert(set_slot(DEBUGD_SDTRIG_SET_THREAD, child, &counter, SDTRIG_STORE) == ESRCH);
    assert(set_slot(DEBUGD_SDTRIG_SET_THREAD, 0, (void *)-8, SDTRIG_STORE) == EINVAL);
    assert(set_slot(DEBUGD_SDTRIG_SET_THREAD, 0, (char *)&counter + 1, SDTRIG_STORE) == EINVAL);
    assert(set_slot(DEBUGD_SDTRIG_SET_THREAD, 0, &counter, 0) == EINVAL);
    assert(ioctl(device, DEBUGD_SDTRIG_SET_THREAD, &set) && errno == ENOSPC);
    assert(!ioctl(device, DEBUGD_SDTRIG_RESTRICT));
    assert(set_slot(DEBUGD_SDTRIG_SET_MACHINE, 0, &counter, SDTRIG_STORE) == EPERM);
    kill(child, SIGKILL);
}

static void on_trap(int signal)
{
    _exit(0);
}

static void pass_on_ebreak(void)
{
    assert(!set_slot(DEBUGD_SDTRIG_SET_THREAD, 0, &counter, SDTRIG_STORE));
    signal(SIGTRAP, on_trap);
    add();
    __asm__ volatile("ebreak");
    abort();
}

int main(int argc, char **argv)
{
    assert((device = open("/dev/" DEBUGD_SDTRIG_DEVICE, O_RDWR)) >= 0);
    if (!strcmp(argv[1], "atomics"))
        count_hits(add, &counter, SDTRIG_STORE);
    else if (!strcmp(argv[1], "sequences"))
        count_hits(add_by_sequence, &counter, SDTRIG_STORE);
    else if (!strcmp(argv[1], "breakpoints"))
        count_hits(add, add, SDTRIG_EXECUTE);
    else if (!strcmp(argv[1], "dead-tracer"))
        outlive_tracer();
    else if (!strcmp(argv[1], "machine"))
        watch_machine();
    else if (!strcmp(argv[1], "refusals"))
        refuse();
    else if (!strcmp(argv[1], "ebreak"))
        pass_on_ebreak();
    else
        return 2;
    return 0;
}
