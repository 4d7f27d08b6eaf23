/* Reads the names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "debuginfo/address_space/symbols.h"

struct perf_map;

/* `root` is the target's root directory, and must outlive the map. The file is not read until it is
 * needed. */
struct perf_map *perf_map_new(int proc_dir, int root);
void perf_map_free(struct perf_map *map);

/* Finds the function at `address`, after reading any lines that have been added to the file. The
 * name lives as long as `map`. */
bool perf_map_find(struct perf_map *map, uint64_t address, struct symbol *symbol);
