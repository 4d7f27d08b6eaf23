/* Copies the few kernel types that our BPF programs use out of the kernel's BTF.
 *
 * libbpf would read all 6 MB of that, and search it once for each type of ours. That takes as long
 * as verifying the programs. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

/* Writes BTF to `file` with each kernel type that has the name of a type in `own`, and with the
 * types that those contain. Pointers become `void *`, which CO-RE does not tell from others. Sets
 * `*function_id` to the kernel's id of the named function, or to 0. On failure it sets errno. */
bool kernel_types_extract(const struct btf *own, int file, const char *function,
                          uint32_t *function_id);
