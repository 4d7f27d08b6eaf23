/* Looks up an ELF file's architecture, and the registers in an architecture's table. */
#include "arch/arch.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/proc.h"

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

const struct arch *arch_of_process(int dir)
{
    AUTO_CLOSE int live = proc_open_live(dir), program = openat(live, "exe", O_RDONLY | O_CLOEXEC);
    uint8_t header[sizeof(Elf64_Ehdr)];
    const ssize_t got = read(program, header, sizeof header);

    return got > 0 ? arch_of_elf_header(header, got) : NULL;
}
