/* Opens files whose names come from a target, and so cannot be trusted. The functions that open or
 * copy return a descriptor that the caller closes, or -1. */
#pragma once

#include "debuginfo/elf/image.h"

#include "base/proc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* Opens `path` for reading. `root` is the directory that stands for "/", also in symbolic links; -1
 * means our own. Only a regular file is opened, since a FIFO would block and opening a device can
 * have side effects. */
int file_open(int root, const char *path);

/* Opens the file behind a mapping of the process at `proc_dir`, even if it has since been deleted
 * or renamed. */
int file_open_mapped(int proc_dir, int root, const struct mapping *mapping);

bool file_is_elf(int fd);

/* The mapping's path, without " (deleted)". The caller frees it. */
NEVER_NULL char *file_mapped_path(const struct mapping *mapping);

/* Copies these bytes of a target into an anonymous file. */
int file_copy_memory(const struct memory *memory, uint64_t address, uint64_t size);

/* Copies the first page of a loaded ELF file. That holds its program headers, and usually its
 * notes. */
int file_copy_headers(const struct memory *memory, uint64_t address);

/* Rebuilds an ELF file from its loaded segments, given the address of its header. The result has no
 * sections. */
int file_rebuild_elf(const struct memory *memory, uint64_t address);
