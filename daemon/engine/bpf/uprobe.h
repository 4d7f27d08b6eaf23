/* Decides whether a uprobe can report an instruction without harm and without loss. */
#pragma once

#include "daemon/engine/probe.h"

/* The error says why this probe must use another engine. */
MUST_USE struct error *uprobe_check(const struct probe *probe);

/* Whether the main thread has exited while other threads run on. */
bool has_lost_main_thread(const struct target *target);
