/* Finds changes that raise no fault: a write through /proc/PID/mem, to a mapped file, or by a
 * device.
 *
 * Each span has a checksum of its bytes. That is linear, so a hit updates it for just the bytes
 * that it has touched, and a difference lasts even if a hit overwrites the changed bytes. */
#pragma once

#include "daemon/engine/pages/protection.h"

/* Call when the range has been mapped or unmapped. Spans that have a checksum keep it. */
void checksums_note_remapping(const struct protection_table *table, uint64_t address,
                              uint64_t size);
/* Accounts for an access that debugd has seen, and brings the page's snapshot up to date. The page
 * must have been acquired before the access. */
void checksums_accept(const struct protection_table *table, struct page *page, uint64_t address,
                      uint64_t size);
/* Takes the present bytes as right, on every span that overlaps the range. */
void checksums_reset(const struct protection_table *table, uint64_t address, uint64_t size);

/* These give a notice for each probe whose bytes have changed. The first checks one probe, the
 * second all of them, and the third the next few megabytes. A span gets its checksum at its first
 * check. */
void checksums_check_probe(const struct protection_table *table, const struct probe *probe);
void checksums_check_all(const struct protection_table *table);
void checksums_check_some(struct protection_table *table);
