/* The list of architectures, and look-ups in their tables. */
#include "arch/arch.h"

#include <elf.h>
#include <string.h>
#include <strings.h>

#include "arch/alpha/alpha.h"
#include "arch/arm64/arm64.h"
#include "arch/ppc64/ppc64.h"
#include "arch/riscv/riscv.h"
#include "arch/x86/x86.h"
#include "base/memory.h"

static const struct arch *const architectures[] = {
    &arch_x86_64, &arch_i386, &arch_riscv64, &arch_arm64, &arch_ppc64le, &arch_ppc64, &arch_alpha};

const struct arch *arch_find(uint16_t elf_machine, size_t word_size, bool big_endian)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const struct arch *arch = architectures[i];

        if (arch->elf_machine == elf_machine && arch->word_size == word_size &&
            arch->big_endian == big_endian)
            return arch;
    }
    return NULL;
}

const struct arch *arch_of_elf_header(const uint8_t *header, size_t size)
{
    if (size < sizeof(Elf32_Ehdr) || memcmp(header, ELFMAG, SELFMAG) != 0)
        return NULL;
    const bool big_endian = header[EI_DATA] == ELFDATA2MSB;
    return arch_find(bytes_load(header + offsetof(Elf32_Ehdr, e_machine), 2, big_endian),
                     header[EI_CLASS] == ELFCLASS64 ? 8 : 4, big_endian);
}

const struct arch *arch_host(void)
{
    /* The linker's name for this program's own ELF header. */
    extern const uint8_t own_header[] __asm__("__ehdr_start");

    return arch_of_elf_header(own_header, sizeof(Elf64_Ehdr));
}

int arch_register_by_name(const struct arch *arch, const char *name)
{
    for (int i = 0; i < arch->register_count; i++)
        if (!strcasecmp(arch->registers[i].name, name))
            return i;
    if (!strcasecmp(name, "pc"))
        return arch->pc;
    if (!strcasecmp(name, "sp"))
        return arch->sp;
    return !strcasecmp(name, "fp") ? arch->fp : REGISTER_NONE;
}

int arch_register_by_dwarf(const struct arch *arch, unsigned column)
{
    for (int i = 0; i < arch->register_count; i++)
        if (arch->registers[i].dwarf >= 0 && (unsigned)arch->registers[i].dwarf == column)
            return i;
    return REGISTER_NONE;
}

void arch_unpack_registers(const struct arch *arch, const uint8_t *set, size_t size,
                           struct registers *registers)
{
    const size_t count = MIN(arch->register_count, size / arch->word_size);

    registers->known = 0;
    for (size_t i = 0; i < count; i++)
        register_set(registers, (int)i,
                     bytes_load(set + i * arch->word_size, arch->word_size, arch->big_endian));
}

size_t arch_pack_registers(const struct arch *arch, const struct registers *registers,
                           uint8_t set[ARCH_MAX_REGISTERS * 8])
{
    for (size_t i = 0; i < arch->register_count; i++)
        bytes_store(set + i * arch->word_size, arch->word_size, arch->big_endian,
                    registers->value[i]);
    return (size_t)arch->register_count * arch->word_size;
}
