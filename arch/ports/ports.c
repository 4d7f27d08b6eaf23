/* Lists the architectures that debugd is ported to. A new port adds one line here. */
#include "arch/alpha/alpha.h"
#include "arch/arm64/arm64.h"
#include "arch/description.h"
#include "arch/ppc64/ppc64.h"
#include "arch/riscv/riscv.h"
#include "arch/x86/x86.h"
#include "base/memory.h"

static const struct {
    const struct arch *arch;
    const struct description *description;
} ports[] = {
    {&arch_x86_64, &x86_64_description},   {&arch_i386, &i386_description},
    {&arch_riscv64, &riscv64_description}, {&arch_arm64, &arm64_description},
    {&arch_ppc64le, &ppc64le_description}, {&arch_ppc64, &ppc64_description},
    {&arch_alpha, &alpha_description},
};

const struct arch *arch_find(uint16_t elf_machine, size_t word_size, bool big_endian)
{
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        const struct arch *arch = ports[i].arch;

        if (arch->elf_machine == elf_machine && arch->word_size == word_size &&
            arch->big_endian == big_endian)
            return arch;
    }
    return NULL;
}

const struct description *arch_description(const struct arch *arch)
{
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        if (ports[i].arch == arch)
            return ports[i].description;
    return NULL;
}
