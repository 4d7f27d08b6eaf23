/* Opens the file behind one of a process's mappings. */
#pragma once

#include <stdint.h>

/* Returns a descriptor that the caller closes, or -1. `dir` is the process's /proc directory, and
 * `*offset` is set to where the address lies in the file. With O_RDWR in `flags`, only a shared
 * mapping of a file that the process has opened for writing will do. */
int mapped_file_open(int dir, uint64_t address, int flags, uint64_t *offset);
