/* For LD_PRELOAD. It makes debugd see a CPU with AVX-512, whatever the real one is.
 *
 * XSAVE_LAYOUT is the size of that CPU's XSAVE area, and then the offsets of the mask registers,
 * the high halves of zmm0 to zmm15, and zmm16 to zmm31. ptrace gives and takes an area of that
 * layout. The CPUID instructions at the offsets that CPUID_SITES lists, in the program that
 * CPUID_PROGRAM names, give those offsets. */
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>

/* From the Intel SDM, volume 1, 13.4. Linux puts XCR0 into the bytes that are left to software. */
enum { ENABLED = 464, IN_USE = 512, YMM = 576, COMMON_SIZE = 832, AREA_MAX = 16 << 10 };
enum { FIRST_PART = 5, PARTS = 3, BASIC_STATES = 0x07, AVX512_STATES = 0xe0, PAGE = 4096 };

static const size_t part_sizes[PARTS] = {8 * 8, 16 * 32, 16 * 64};
static unsigned size, offsets[PARTS];
/* k1, zmm3's last element and zmm16's last element hold 0x1230. */
static uint64_t parts[PARTS][128] = {{[1] = 0x1230}, {[3 * 4 + 3] = 0x1230}, {[7] = 0x1230}};

static char *setting(const char *name)
{
    return getenv(name) ?: "";
}

static void answer_cpuid(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned leaf = registers[REG_RAX], part = registers[REG_RCX];

    (void)signal, (void)info;
    registers[REG_RAX] = leaf ? 0 : 0xd; /* leaf 0 gives the highest leaf */
    registers[REG_RBX] = part - FIRST_PART < PARTS ? offsets[part - FIRST_PART] : YMM;
    registers[REG_RIP] += 2;
}

static int find_program(struct dl_phdr_info *module, size_t info_size, void *base)
{
    (void)info_size;
    *(uintptr_t *)base = module->dlpi_addr;
    return 1;
}

__attribute__((constructor)) static void start(void)
{
    char *sites = setting("CPUID_SITES");
    uintptr_t base;

    sscanf(setting("XSAVE_LAYOUT"), "%u %u %u %u", &size, &offsets[0], &offsets[1], &offsets[2]);
    if (strcmp(program_invocation_short_name, setting("CPUID_PROGRAM")) != 0)
        return;
    dl_iterate_phdr(find_program, &base);
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO},
              NULL);
    for (uintptr_t site; (site = strtoul(sites, &sites, 16));) {
        char *second_byte = (char *)(base + site + 1);

        mprotect(second_byte - (uintptr_t)second_byte % PAGE, PAGE,
                 PROT_READ | PROT_WRITE | PROT_EXEC);
        *second_byte = 0x0b; /* cpuid becomes ud2 */
    }
}

static void give_area(const uint8_t *real, struct iovec *set)
{
    uint8_t area[AREA_MAX] = {0};

    memcpy(area, real, COMMON_SIZE);
    area[ENABLED] = BASIC_STATES | AVX512_STATES;
    area[IN_USE] = (area[IN_USE] & BASIC_STATES) | AVX512_STATES;
    area[ENABLED + 1] = area[ENABLED + 2] = area[IN_USE + 1] = area[IN_USE + 2] = 0;
    for (int i = 0; i < PARTS; i++)
        memcpy(area + offsets[i], parts[i], part_sizes[i]);
    set->iov_len = set->iov_len < size ? set->iov_len : size;
    memcpy(set->iov_base, area, set->iov_len);
}

/* Like the kernel, this resets a part that is not marked as in use. It logs k1 and the last element
 * of zmm16. */
static void take_area(const uint8_t *area)
{
    FILE *log = fopen(setting("XSAVE_LOG"), "w");

    if (!log)
        abort();
    for (int i = 0; i < PARTS; i++)
        if (area[IN_USE] >> (FIRST_PART + i) & 1)
            memcpy(parts[i], area + offsets[i], part_sizes[i]);
        else
            memset(parts[i], 0, part_sizes[i]);
    fprintf(log, "%#lx %#lx", parts[0][1], parts[2][7]);
    fclose(log);
}

long ptrace(enum __ptrace_request request, ...)
{
    long (*const real)(enum __ptrace_request, ...) = dlsym(RTLD_NEXT, "ptrace");
    static uint8_t area[AREA_MAX];
    va_list arguments;

    va_start(arguments, request);
    const pid_t thread = va_arg(arguments, pid_t);
    void *const address = va_arg(arguments, void *);
    struct iovec *const set = va_arg(arguments, struct iovec *);
    va_end(arguments);

    if ((request != PTRACE_GETREGSET && request != PTRACE_SETREGSET) ||
        (uintptr_t)address != NT_X86_XSTATE)
        return real(request, thread, address, set);
    if (real(PTRACE_GETREGSET, thread, address, &(struct iovec){area, sizeof area}))
        return -1;
    if (request == PTRACE_GETREGSET) {
        give_area(area, set);
    } else if (set->iov_len < size) {
        errno = EFAULT;
        return -1;
    } else {
        take_area(set->iov_base);
    }
    return 0;
}
