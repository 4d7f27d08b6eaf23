/* Probes and the other processes in their address space: vfork children, and those made by clone
 * with CLONE_VM. This is for the engines that trace; BPF compares address spaces in the kernel.
 *
 * Such a process borrows the probes of the others, and its accesses are their hits. With --forks it
 * has a probe of its own on the same bytes instead, and the two keep the same old value. */
#pragma once

#include "daemon/engine/probe.h"

/* The other traced processes in the address space of the target `own`. */
#define SHARERS_FOREACH(each, own)                                                                 \
    for (struct target * (each) = target_next_sharer(own, NULL); (each);                           \
         (each) = target_next_sharer(own, each))
struct target *target_next_sharer(const struct target *target, const struct target *previous);

/* NULL if the worker has no target for it. */
struct target *target_of_tracee(const struct engine_host *host, const struct tracee *tracee);

/* The threads of all traced processes in the address space of `tracee`. */
#define MEMORY_THREADS_FOREACH(each, tracee)                                                       \
    for (struct thread * (each) = thread_next_in_memory(tracee, NULL); (each);                     \
         (each) = thread_next_in_memory(tracee, each))
struct thread *thread_next_in_memory(const struct tracee *tracee, const struct thread *previous);

/* The probes of one mechanism that catch the accesses of `target`: its own, and those it borrows.
 */
#define CATCHING_PROBES_FOREACH(each, target, engine_id)                                           \
    for (struct probe * (each) = target_next_probe(target, engine_id, NULL); (each);               \
         (each) = target_next_probe(target, engine_id, each))
struct probe *target_next_probe(const struct target *target, enum engine_id engine_id,
                                const struct probe *previous);

/* Whether the probe catches the accesses of a thread in its address space. */
bool probe_catches(const struct probe *probe, const struct thread *thread);

/* Sets the target's `serves_others` by whether it borrows any probe. If it starts to, its threads
 * are stopped, so that the engine prepares each before it runs again. */
void target_update_borrowing(struct target *target, enum engine_id engine_id);

/* Call once the probe is armed. It traces the other processes, so that they borrow the probe. */
void probe_lend(struct probe *probe);

/* Gives the probe's old value to the probes of other processes on the same bytes, unless they have
 * caught this access of `thread` themselves. */
void probe_pass_on_value(const struct probe *probe, const struct thread *thread);
