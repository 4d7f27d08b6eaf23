/* Opening files whose names come from a target. Each function returns a descriptor, or -1. */
#pragma once

#include "debuginfo/elf/image.h"

#include "base/proc.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* `root` is a directory that stands for "/", symbolic links included, or -1 for our own. Only a
 * regular file is opened: a FIFO would block, and opening a device can act on it. */
int file_open(int root, const char *path);

/* The very file behind a mapping of the process at `proc_dir`, even if deleted or replaced. */
int file_open_mapped(int proc_dir, int root, const struct mapping *mapping);

bool file_is_elf(int fd);

/* The mapping's path, without " (deleted)". The caller frees it. */
NEVER_NULL char *file_mapped_path(const struct mapping *mapping);

/* An anonymous file with a copy of these bytes of a target. */
int file_copy_memory(const struct memory *memory, uint64_t address, uint64_t size);

/* The first page of a loaded ELF file: its program headers, and as a rule its notes. */
int file_copy_headers(const struct memory *memory, uint64_t address);

/* As much of an ELF file as can be put together from its loaded image, whose header is at
 * `address`: the segments, and no sections. */
int file_rebuild_elf(const struct memory *memory, uint64_t address);
