/* Reads kernel memory through BPF, at addresses that are safe to watch. For the layouts, see
 * x86/x86_64/mm.rst and arm64/memory.rst in the kernel's Documentation/arch. */
#include "daemon/broker/kernel_memory.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>

#include "arch/arm64/trap.h"
#include "base/proc.h"
#include "daemon/ipc/broker_request.h"

#define IMAGE_START UINT64_C(0xffffffff80000000)
#define MODULES_END UINT64_C(0xffffffffff000000)
#define DIRECT_MAP_START UINT64_C(0xff00000000000000)
/* Where vmalloc space begins is random, but a kernel stack lies less than this far into it. */
#define VMALLOC_MARGIN (UINT64_C(1) << 39)

enum { ARM64_HWCAP_LSE = 1 << 8 };

/* On arm64 the direct map is the lower half of the kernel's addresses, however many bits those
 * have. A kernel stack lies early in the upper half. The image and the modules are scattered
 * there. */
static bool is_plain_on_arm64(const struct bpf_peek *peek)
{
    const uint64_t upper_half = ~UINT64_C(0) << (64 - __builtin_clzll(~peek->stack));

    return peek->has_symbol || (peek->address < upper_half && peek->address >> 52 == 0xfff);
}

/* Only the kernel's image with its modules, and the direct map, are safe. Elsewhere lie devices,
 * which would notice that each hit reads the bytes, and stacks and CPU tables, where a trap can
 * crash the machine. */
static bool is_plain_memory(const struct bpf_peek *peek, uint64_t size)
{
    const uint64_t address = peek->address;

    if (arch_host() == &arch_arm64)
        return is_plain_on_arm64(peek);
    return (address >= IMAGE_START && address <= MODULES_END - size) ||
           (address >= DIRECT_MAP_START && address < peek->stack - VMALLOC_MARGIN);
}

static struct error *peek(struct bpf_dispatch *dispatch, struct bpf_peek *context)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = context, .ctx_size_in = sizeof *context);
    int program;

    TRY(dispatch_program(dispatch, BPF_ON_PEEK, &program));
    return bpf_prog_test_run_opts(program, &run) ? error_errno("cannot read kernel memory") : NULL;
}

struct error *kernel_memory_read(struct bpf_dispatch *dispatch, uint64_t address, uint64_t size,
                                 uint8_t *bytes)
{
    struct bpf_peek nothing = {.address = address},
                    wanted = {.address = address, .size = MAX(size, 1)};

    if (size > VALUE_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    TRY(peek(dispatch, &nothing));
    if (!is_plain_memory(&nothing, size))
        return error_new(ERROR_INVALID,
                         "%#" PRIx64 " is unsafe to watch: it may be a device, a kernel stack or "
                         "the CPU's own tables. Only the kernel's image, its modules and its "
                         "direct map of memory are allowed",
                         address);
    TRY(peek(dispatch, &wanted));
    if (wanted.failed)
        return error_new(ERROR_UNAVAILABLE, "the kernel has nothing mapped at %#" PRIx64, address);
    memcpy(bytes, wanted.value.bytes, size);
    return NULL;
}

static bool has_exclusive_module(void)
{
    AUTO_FREE char *state =
        proc_read(AT_FDCWD, "/sys/module/" ARM64_EXCLUSIVE_MODULE "/initstate", NULL);

    return state && !strcmp(state, "live\n");
}

static struct error *check_arm64_code(struct bpf_dispatch *dispatch, uint64_t address)
{
    uint8_t code[ARM64_INSN_SIZE];

    if (!is_kernel_address(address))
        return error_new(ERROR_UNSUPPORTED,
                         "on arm64 a breakpoint on every CPU would kill any program that has a "
                         "system call at that address: name a process with -p PID or `-- COMMAND`");
    TRY(kernel_memory_read(dispatch, address, sizeof code, code));
    if (address % sizeof code || !arm64_kernel_can_step(bytes_load(code, sizeof code, false)))
        return error_new(ERROR_INVALID,
                         "the kernel cannot safely step past the instruction at %#" PRIx64
                         ": use the start of the function",
                         address);
    return NULL;
}

/* A slot that stops an exclusive sequence is switched off by an interrupt. Kernel code takes many
 * locks with interrupts off, and any word may be one. */
struct error *kernel_memory_check_slot(struct bpf_dispatch *dispatch, uint64_t address,
                                       uint64_t size)
{
    struct bpf_peek kernel = {0};

    if (arch_host() != &arch_arm64)
        return NULL;
    TRY(peek(dispatch, &kernel));
    if (!kernel.can_limit_events)
        return error_new(ERROR_UNSUPPORTED,
                         "on arm64 a watch on the whole machine needs Linux 6.10 or later");
    if (!size)
        return check_arm64_code(dispatch, address);
    if (is_kernel_address(address) && !has_exclusive_module() &&
        !(kernel.is_built_for_lse && (getauxval(AT_HWCAP) & ARM64_HWCAP_LSE)))
        return error_new(
            ERROR_UNSUPPORTED,
            "this kernel's atomics are exclusive sequences, and one that traps would "
            "hang the machine: install our module, and run `sudo modprobe " ARM64_EXCLUSIVE_MODULE
            "`");
    return NULL;
}
