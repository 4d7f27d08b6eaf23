/* Suggests the inline engine when traps take most of a target's time. */
#include <ucontext.h>

#include "base/clock.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/inline/checks.h"
#include "daemon/engine/inline/patches.h"
#include "daemon/tracee/inject.h"

enum { TRAP_NS_MAX = 200000, TIMED_TRAPS = 16, TRAP_FLAG = 1 << 8 };

#ifdef __x86_64__

static void end_step(UNUSED int signal, UNUSED siginfo_t *info, void *context)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

/* A debug exception takes 1 to 10 us, mostly by whether a hypervisor handles it. A single step of
 * our own raises the same one. */
static uint64_t time_a_trap(void)
{
    const struct sigaction action = {.sa_sigaction = end_step, .sa_flags = SA_SIGINFO};
    struct sigaction saved;
    uint64_t shortest = UINT64_MAX;

    sigaction(SIGTRAP, &action, &saved);
    for (int i = 0; i < TIMED_TRAPS; i++) {
        const uint64_t start = clock_now();

        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
        __asm__ volatile("nop; nop" : : : "memory");
        const uint64_t time = clock_now() - start;
        shortest = MIN(shortest, time);
    }
    sigaction(SIGTRAP, &saved, NULL);
    return shortest;
}

#else

static uint64_t time_a_trap(void)
{
    return 0;
}

#endif

static struct trap_load measure(const struct probe *probe)
{
    return (struct trap_load){
        .time = clock_now(),
        .traps = probe->state->traps,
        .own_time = clock_of_process(probe->target->pid),
        /* A traced thread also waits while the worker handles its trap. */
        .worker_time = probe->engine_id == BY_SLOTS ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0};
}

/* On a busy machine the process gets only a part of the time that passes, so this compares with the
 * time that it has run. But a process that mostly sleeps is not slowed much. */
static bool is_mostly_trapping(const struct trap_load *before, const struct trap_load *now)
{
    const uint64_t traps = now->traps - before->traps, passed = now->time - before->time;
    const uint64_t waited = now->worker_time - before->worker_time;

    if (!before->time || !now->own_time || traps * TRAP_NS_MAX < passed)
        return false;

    const uint64_t spent = traps * time_a_trap() + waited;
    return 2 * spent > now->own_time - before->own_time + waited && 10 * spent > passed;
}

static bool would_help(struct probe *probe)
{
    AUTO(images_done) struct images images;
    AUTO(array_free) UT_array *areas = ARRAY_NEW(struct area);
    const struct target *target = probe->target;
    unsigned patchable = 0;

    images_load(&images, target);
    if (check_place(probe, &images) || check_process(target, &probe, 1) ||
        seccomp_risk_of(target->dir, target->pid) != SECCOMP_HARMLESS)
        return false;
    for (size_t i = 0; i < RECENT_PCS; i++)
        patchable += !areas_plan_store(areas, target, &images, probe->state->recent_pcs[i]);
    areas_clear(areas);
    return 2 * patchable > RECENT_PCS;
}

void inline_advise(struct probe *probe)
{
    if (probe->target->is_inline_advised || !probe->may_advise_inline || check_probe(probe))
        return;

    const struct trap_load now = measure(probe), before = TAKE_AS(probe->load, now);
    if (!is_mostly_trapping(&before, &now) || !would_help(probe))
        return;
    probe->target->is_inline_advised = true;
    probe_notice(probe, "traps take over half of the program's time; --engine inline would patch "
                        "the hot stores, and record them without a trap");
}
