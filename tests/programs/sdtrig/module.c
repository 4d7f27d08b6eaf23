/* Uses /dev/debugd-sdtrig with no daemon. Each scenario checks its own result. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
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
#include "daemon/ipc/shared_maps.h"

enum { THREADS = 4, ROUNDS = 250, PAGE = 4096, RING_SIZE = 1 << 20 };

static long counter;
static int device;

static int set_slot(pid_t tid, const void *address, unsigned access)
{
    const struct debugd_sdtrig_set set = {
        tid, 1, {{(uintptr_t)address, access == SDTRIG_EXECUTE ? 1 : 8, access, SDTRIG_EQUAL}}};

    return ioctl(device, DEBUGD_SDTRIG_SET_THREAD, &set) ? errno : 0;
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
            assert(!set_slot(armed[count++] = tid, address, access));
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

static volatile uint64_t *consumer, *producer;
static struct bpf_probe *probe;

static void map_ring(void)
{
    const uint64_t offset = DEBUGD_SDTRIG_TABLE_OFFSET(PAGE, RING_SIZE);

    assert(!ioctl(device, DEBUGD_SDTRIG_SET_CLIENT, &(struct debugd_sdtrig_client){RING_SIZE}));
    uint8_t *shared = mmap(NULL, offset + sizeof(struct bpf_table), PROT_READ | PROT_WRITE,
                           MAP_SHARED, device, 0);
    assert(shared != MAP_FAILED);
    consumer = (uint64_t *)shared;
    producer = (uint64_t *)(shared + PAGE);
    probe = ((struct bpf_table *)(shared + offset))->probes;
    probe->state.flags = PROBE_LIVE;
}

static int add_watch(pid_t pid, const void *address)
{
    const struct debugd_sdtrig_watch watch = {
        .pid = pid, .set = {0, 1, {{(uintptr_t)address, 8, SDTRIG_STORE, SDTRIG_EQUAL}}}};

    return ioctl(device, DEBUGD_SDTRIG_ADD, &watch) ? errno : 0;
}

static void add_often(int times)
{
    while (times--)
        add();
}

static void count_what_the_ring_drops(void)
{
    const uint64_t each = 8 + sizeof(struct hit_event), room = RING_SIZE / each;

    map_ring();
    assert(!add_watch(getpid(), &counter));
    add();
    probe->state.old.words[0] = counter;
    assert(!*producer && !ioctl(device, DEBUGD_SDTRIG_START, 0));
    add_often(room + 10);
    assert(*producer == room * each && probe->state.drops.lost == 10);

    *consumer = *producer;
    add();
    const struct hit_event *hit = (const void *)((const char *)producer + PAGE + 8);
    assert(hit->drops.lost == 10 && hit->old.words[0] == room + 11 &&
           hit->new.words[0] == room + 12);
}

/* A worker with a fault may leave anything in the mapping. */
static void survive_a_broken_table(void)
{
    map_ring();
    probe->condition = (struct kernel_condition){1, {{OP_JUMP, .operand = 0}}};
    assert(add_watch(getpid(), &counter) == EINVAL);
    probe->condition.length = CONDITION_KERNEL_LENGTH + 1;
    assert(add_watch(getpid(), &counter) == EINVAL);
    probe->condition = (struct kernel_condition){1, {{OP_CONSTANT, .operand = 1}}};
    assert(!add_watch(getpid(), &counter) && !ioctl(device, DEBUGD_SDTRIG_START, 0));

    srand48(1);
    for (int i = 0; i < 500; i++) {
        for (size_t at = 0; at < sizeof *probe / 4; at++)
            ((uint32_t *)probe)[at] = mrand48() >> lrand48() % 32;
        probe->state.flags = PROBE_LIVE;
        probe->state.drops.lost = 0;
        *producer = mrand48();
        *consumer = i % 2 ? (uint64_t)mrand48() : 0;
        const uint64_t before = *producer;
        add();
        assert(*producer != before || probe->state.drops.lost == 1);
    }
    assert(counter == 500);
}

/* The child stands for a worker, which has the descriptor but is not its owner. */
static void obey_only_the_owner(void)
{
    int status;

    map_ring();
    assert(add_watch(getpid(), (void *)0xffffffff80002000) == EINVAL);
    assert(!add_watch(getpid(), &counter) && add_watch(getpid(), &counter) == EBUSY);
    if (!fork()) {
        assert(add_watch(getppid(), &counter) == EPERM && add_watch(0, &counter) == EPERM);
        assert(ioctl(device, DEBUGD_SDTRIG_START, 0) && errno == EPERM);
        _exit(0);
    }
    assert(wait(&status) > 0 && status == 0);
}

static void refuse(void)
{
    struct debugd_sdtrig_set set = {0, DEBUGD_SDTRIG_MAX_SLOTS + 1};
    const pid_t child = start_adders(add);

    assert(set_slot(child, &counter, SDTRIG_STORE) == ESRCH);
    assert(set_slot(0, (void *)-8, SDTRIG_STORE) == EINVAL);
    assert(set_slot(0, (char *)&counter + 1, SDTRIG_STORE) == EINVAL);
    assert(set_slot(0, &counter, 0) == EINVAL);
    assert(ioctl(device, DEBUGD_SDTRIG_SET_THREAD, &set) && errno == ENOSPC);
    kill(child, SIGKILL);
}

static void on_trap(int signal)
{
    _exit(0);
}

static void pass_on_ebreak(void)
{
    assert(!set_slot(0, &counter, SDTRIG_STORE));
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
    else if (!strcmp(argv[1], "full-ring"))
        count_what_the_ring_drops();
    else if (!strcmp(argv[1], "broken-table"))
        survive_a_broken_table();
    else if (!strcmp(argv[1], "owner"))
        obey_only_the_owner();
    else if (!strcmp(argv[1], "refusals"))
        refuse();
    else if (!strcmp(argv[1], "ebreak"))
        pass_on_ebreak();
    else
        return 2;
    return 0;
}
