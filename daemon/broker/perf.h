/* Wraps perf_event_open(2) for the rest of the broker. */
#pragma once

#include <linux/perf_event.h>

#include "arch/slots.h"
#include "base/array.h"
#include "proto/event.h"

/* Returns the event's descriptor, or -1 with errno set. */
int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu);

/* An event that counts nothing. A BPF program that this thread runs finds thread `tid` through it,
 * for as long as it is this thread's newest event. */
int perf_open_handle(pid_t tid);

/* Returns the attributes of a disabled slot that traps on each access by user code. */
struct perf_event_attr perf_slot(const struct slot_range *range, enum access access);

/* Returns an error that explains errno, after perf_open has failed for a slot. */
MUST_USE struct error *perf_slot_error(void);

/* Returns the event's count, including that of the threads which inherited it. */
uint64_t perf_count(int event);

/* Closes an array of descriptors, and frees it. */
void perf_close_all(UT_array *events);
DEFINE_CLEANUP(UT_array *, perf_close_all)

/* Returns how many CPUs the machine could ever have online. */
int perf_cpu_count(void);
bool perf_cpu_is_online(int cpu);
