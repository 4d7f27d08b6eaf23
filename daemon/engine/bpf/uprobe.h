/* Decides whether a uprobe can report an instruction without harm and without loss. */
#pragma once

#include "daemon/engine/probe.h"

/* The error says why this probe must use another engine. */
MUST_USE struct error *uprobe_check(const struct probe *probe);

/* Whether the main thread has exited while other threads run on. */
bool has_lost_main_thread(const struct target *target);

/* The rest is for a uprobe in such a process. */
bool uprobe_is_silent(const struct probe *probe);

/* The thread that stands in for the main one: see uprobe_pin in the broker. */
struct uprobe_pin {
    pid_t tid;
    unsigned count; /* how many have done so */
};

/* Chooses another thread if that one has exited, which also revives the uprobe. `index` is the
 * probe's in BPF. False if that has failed, or has been needed too often. */
bool uprobe_keep_pinned(const struct probe *probe, uint32_t index, struct uprobe_pin *pin);
