/* replay PROGRAM [LABEL REGISTER]...: reads QEMU's log of the registers before each instruction of
 * a static program, and checks the decoder against it: the next pc, the registers that change, the
 * value of each sum, and that a load gets what the last store to its address put there. Each
 * register's value follows its label in the log, or with - the value before. Prints "PC 0 ADDRESS"
 * for each access, and on standard error how much it checked. */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>

#include "arch/decoder.h"

enum { SHADOW_SIZE = 1 << 16, WORD_MAX = 32 };

struct shadow {
    uint64_t address;
    uint8_t value;
};

struct replay {
    const struct arch *arch;
    struct decoder *decoder;
    struct memory code;
    struct registers before, after;
    struct insn insn;
    char text[INSN_TEXT_MAX];
    uint64_t exits[STEP_MAX_EXITS]; /* of the step that is under way */
    size_t exit_count;
    struct shadow shadow[SHADOW_SIZE];
    long steps, sums, loads, sequences;
};

static size_t read_program(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    Elf *elf = (Elf *)memory->context;
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        const uint64_t offset = address - segment.p_vaddr;

        if (segment.p_type == PT_LOAD && offset < segment.p_filesz) {
            size = MIN(size, segment.p_filesz - offset);
            memcpy(buffer, elf_rawfile(elf, NULL) + segment.p_offset + offset, size);
            return size;
        }
    }
    return 0;
}

static bool read_word(char word[WORD_MAX])
{
    size_t length = 0;

    for (int c; (c = getchar_unlocked()) != EOF;) {
        if (isalnum(c) && length < WORD_MAX - 1) {
            word[length++] = (char)c;
        } else if (length) {
            word[length] = '\0';
            return true;
        }
    }
    return false;
}

static bool read_state(char *const *labels, const int *indexes, struct registers *state)
{
    char word[WORD_MAX];

    for (; *labels; labels += 2, indexes++) {
        for (bool found = **labels == '-'; !found; found = !strcmp(word, *labels))
            if (!read_word(word))
                return false;
        if (!read_word(word))
            return false;
        register_set(state, *indexes, strtoull(word, NULL, 16));
    }
    return true;
}

static void require(const struct replay *replay, bool holds, const char *what)
{
    if (!holds)
        errx(1, "%" PRIx64 " %s: wrong %s", replay->insn.address, replay->text, what);
}

static void check_flow(struct replay *replay)
{
    const uint64_t pc = replay->after.value[replay->arch->pc];
    const bool starts = !replay->exit_count;

    if (starts) {
        replay->exit_count = decoder_step_exits(replay->decoder, &replay->insn, &replay->before,
                                                &replay->code, replay->exits);
        require(replay, replay->exit_count, "number of exits");
        replay->sequences += replay->insn.load_reserved;
    }
    for (size_t i = 0; i < replay->exit_count; i++)
        if (replay->exits[i] == pc)
            replay->exit_count = 0;
    /* Only an atomic sequence takes more than one instruction, and its store ends it. */
    require(replay,
            !replay->exit_count ||
                (starts ? replay->insn.load_reserved : !replay->insn.store_conditional),
            "next pc");
}

static void check_registers(struct replay *replay)
{
    const struct insn *insn = &replay->insn;

    for (int i = 0; i < replay->arch->register_count; i++) {
        const char *name = replay->arch->registers[i].name;
        const bool may_change = i == replay->arch->pc || insn->flow == FLOW_SYSCALL ||
                                !strcmp(name, "cr") || !strcmp(name, "cpsr") ||
                                (insn->writes & REGISTER_BIT(i));

        require(replay, may_change || replay->before.value[i] == replay->after.value[i], name);
    }
    for (const struct register_sum *sum = insn->sums; sum < insn->sums + insn->sum_count; sum++) {
        const struct memory_operand same = {REGISTER_NONE,     sum->base,
                                            sum->index,        sum->scale,
                                            sum->displacement, .index_form = sum->index_form};
        uint64_t value;

        if (!insn_operand_address(replay->arch, insn, &same, &replay->before, REGISTERS_BEFORE,
                                  &value))
            continue;
        value ^= arch_plain_address(replay->arch, replay->after.value[sum->destination]);
        require(replay, sum->narrow ? !(uint32_t)value : !value, "sum");
        replay->sums++;
    }
}

static void check_access(struct replay *replay, const struct memory_operand *operand)
{
    const bool is_pair = operand->loaded[1] != REGISTER_NONE || operand->stored[1] != REGISTER_NONE;
    const size_t each = operand->size / (is_pair ? 2 : 1);
    uint64_t address;

    require(replay,
            insn_operand_address(replay->arch, &replay->insn, operand, &replay->before,
                                 REGISTERS_BEFORE, &address),
            "address");
    printf("%" PRIx64 " 0 %" PRIx64 "\n", replay->insn.address, address);
    for (size_t i = 0; i < operand->size; i++, address++) {
        const int loaded = operand->loaded[i / each], stored = operand->stored[i / each];
        const size_t shift = 8 * (replay->arch->big_endian ? each - 1 - i % each : i % each);
        struct shadow *byte = &replay->shadow[address % SHADOW_SIZE];

        if (loaded != REGISTER_NONE && byte->address == address && each <= 8) {
            require(replay, byte->value == (uint8_t)(replay->after.value[loaded] >> shift), "load");
            replay->loads += i == 0;
        }
        if (operand->writes) {
            byte->address = stored == REGISTER_NONE || each > 8 ? 0 : address;
            byte->value = byte->address ? replay->before.value[stored] >> shift : 0;
        }
    }
}

static void check_step(struct replay *replay)
{
    require(replay,
            decoder_read(replay->decoder, &replay->code, replay->before.value[replay->arch->pc],
                         &replay->insn, replay->text),
            "encoding");
    check_flow(replay);
    check_registers(replay);
    for (size_t i = 0; i < replay->insn.operand_count; i++)
        check_access(replay, &replay->insn.operands[i]);
    if (replay->insn.flow == FLOW_SYSCALL)
        memset(replay->shadow, 0, sizeof(replay->shadow));
    replay->steps++;
}

int main(int argc, char **argv)
{
    AUTO_FREE struct replay *replay = NEW(struct replay);
    AUTO_FREE int *indexes = xcalloc(argc, sizeof(int));
    AUTO_CLOSE int fd = open(argv[1], O_RDONLY | O_CLOEXEC);

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    replay->arch = arch_of_elf_header((uint8_t *)elf_rawfile(elf, NULL), sizeof(Elf64_Ehdr));
    replay->decoder = decoder_new(replay->arch);
    replay->code = (struct memory){read_program, elf};
    for (int i = 3; i < argc; i += 2)
        indexes[i / 2 - 1] = arch_register_by_name(replay->arch, argv[i]);

    read_state(argv + 2, indexes, &replay->before);
    for (; read_state(argv + 2, indexes, &replay->after); replay->before = replay->after)
        check_step(replay);
    fprintf(stderr, "{\"steps\": %ld, \"sums\": %ld, \"loads\": %ld, \"sequences\": %ld}\n",
            replay->steps, replay->sums, replay->loads, replay->sequences);
    decoder_free(replay->decoder);
    elf_end(elf);
    return 0;
}
