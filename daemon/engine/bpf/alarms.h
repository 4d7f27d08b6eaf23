/* Acts on the alarms that the BPF program or the RISC-V module has raised for a probe. */
#pragma once

#include "daemon/engine/bpf/renewal_timer.h"

/* `index` is the probe's in the shared table. `*renewal` is made at the first fork. */
void probe_handle_alarms(struct probe *probe, uint32_t index, struct renewal_timer **renewal);

/* The actions for ALARM_MISSED_WRITE and ALARM_REMAPPED, which a record can call for too. */
void probe_notice_unseen_change(const struct probe *probe);
void probe_check_other_writers(struct probe *probe);
