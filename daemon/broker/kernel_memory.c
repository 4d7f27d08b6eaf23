/* Reads kernel memory through BPF, at addresses that are safe to watch. Only x86-64 supports this:
 * see Documentation/arch/x86/x86_64/mm.rst for the layout. */
#include "daemon/broker/kernel_memory.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <string.h>

#define IMAGE_START UINT64_C(0xffffffff80000000)
#define MODULES_END UINT64_C(0xffffffffff000000)
#define DIRECT_MAP_START UINT64_C(0xff00000000000000)
/* Where vmalloc space begins is random, but a kernel stack lies less than this far into it. */
#define VMALLOC_MARGIN (UINT64_C(1) << 39)

/* Only the kernel's image with its modules, and the direct map, are safe. Elsewhere lie devices,
 * which would notice that each hit reads the bytes, and stacks and CPU tables, where a trap can
 * crash the machine. */
static bool is_plain_memory(uint64_t address, uint64_t size, uint64_t stack)
{
    return (address >= IMAGE_START && address <= MODULES_END - size) ||
           (address >= DIRECT_MAP_START && address < stack - VMALLOC_MARGIN);
}

static struct error *peek(int program, struct bpf_peek *context)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = context, .ctx_size_in = sizeof *context);

    return bpf_prog_test_run_opts(program, &run) ? error_errno("cannot read kernel memory") : NULL;
}

struct error *kernel_memory_read(struct bpf_dispatch *dispatch, uint64_t address, uint64_t size,
                                 uint8_t *bytes)
{
    struct bpf_peek nothing = {0}, wanted = {.address = address, .size = MAX(size, 1)};
    int program;

    if (size > VALUE_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    TRY(dispatch_program(dispatch, BPF_ON_PEEK, &program));
    TRY(peek(program, &nothing));
    if (!is_plain_memory(address, size, nothing.stack))
        return error_new(ERROR_INVALID,
                         "%#" PRIx64 " is unsafe to watch: it may be a device, a kernel stack or "
                         "the CPU's own tables. Only the kernel's image, its modules and its "
                         "direct map of memory are allowed",
                         address);
    TRY(peek(program, &wanted));
    if (wanted.failed)
        return error_new(ERROR_UNAVAILABLE, "the kernel has nothing mapped at %#" PRIx64, address);
    memcpy(bytes, wanted.value.bytes, size);
    return NULL;
}
