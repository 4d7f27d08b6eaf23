/* rseq_area early|late: `watched.value` is the word of an rseq area that names the present
 * sequence. The kernel clears it when it interrupts the thread elsewhere. The C library must have
 * no area. */
#include <linux/rseq.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cases/case.h"

enum { SIGNATURE = 0x53053053, UNSUPPORTED = 77 };

struct {
    uint32_t cpus[2];
    volatile uint64_t value;
    uint32_t rest[4];
} watched __attribute__((aligned(32)));

static void register_area(void)
{
    if (syscall(SYS_rseq, &watched, sizeof watched, 0, SIGNATURE))
        exit(UNSUPPORTED);
}

int main(int argc, char **argv)
{
    static const uint32_t signature[] = {SIGNATURE, 0};
    const struct rseq_cs sequence = {.abort_ip = (uintptr_t)&signature[1]};
    const int is_early = !strcmp(argv[1], "early");

    if (is_early)
        register_area();
    ready(argc, argv);
    if (!is_early)
        register_area();
    watched.value = (uintptr_t)&sequence;
    while (watched.value)
        continue;
    watched.value = (uintptr_t)&sequence;
    _exit(0);
}
