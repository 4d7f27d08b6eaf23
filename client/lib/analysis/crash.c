/* Works out a crash's address, instruction and reason from its signal, registers and memory. */
#include "client/lib/analysis/crash.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/symbols.h"

enum {
    NULL_PAGE_SIZE = 4096,
    NEAR_STACK = 64 << 10,
    CANONICAL_BITS = 47, /* of an address on x86-64, below the bits that must all be the same */
    CAUSE_UNKNOWN = INT32_MAX,
};

struct signal_cause signal_cause_parse(const struct arch *arch, int signal, const uint8_t *info,
                                       size_t size)
{
    /* siginfo_t is three ints, and then a union that starts with the address or the sender. */
    const size_t code_offset = 8, detail_offset = arch->word_size == 8 ? 16 : 12;

    if (size < detail_offset + arch->word_size ||
        (int)bytes_load(info, 4, arch->big_endian) != signal)
        return (struct signal_cause){.signal = signal, .code = CAUSE_UNKNOWN};

    const int code = (int)bytes_load(info + code_offset, 4, arch->big_endian);
    return (struct signal_cause){
        signal, code,
        bytes_load(info + detail_offset, code <= SI_USER ? 4 : arch->word_size, arch->big_endian)};
}

static bool is_non_canonical(uint64_t address)
{
    return ((address >> CANONICAL_BITS) + 1) % (UINT64_C(1) << (64 - CANONICAL_BITS)) > 1;
}

/* Whether the CPU refused an access to memory, whether or not it has said where. */
static bool is_memory_fault(const struct signal_cause *cause)
{
    return (cause->signal == SIGSEGV || cause->signal == SIGBUS) && cause->code > SI_USER &&
           cause->code != CAUSE_UNKNOWN;
}

static char *describe_memory_fault(const struct signal_cause *cause, uint64_t sp)
{
    const uint64_t address = cause->detail;
    const char *hint = address < NULL_PAGE_SIZE ? ", as when a null pointer is followed"
                       : address - (sp - NEAR_STACK) < 2 * NEAR_STACK
                           ? ", as when the stack overflows"
                           : "";

    if (cause->code == SI_KERNEL && !address)
        return xstrdup("an address is invalid or misaligned");
    if (cause->code == SI_KERNEL)
        return xasprintf("0x%" PRIx64 " is %s", address,
                         is_non_canonical(address) ? "not a valid address" : "misaligned");
    if (cause->signal == SIGSEGV && cause->code == SEGV_MAPERR)
        return xasprintf("nothing is mapped at 0x%" PRIx64 "%s", address, hint);
    if (cause->signal == SIGSEGV)
        return xasprintf("the memory at 0x%" PRIx64 " does not allow this access%s", address, hint);
    return xasprintf("0x%" PRIx64 " is %s", address,
                     cause->code == BUS_ADRALN   ? "misaligned"
                     : cause->code == BUS_ADRERR ? "past the end of a mapped file"
                                                 : "in memory that has failed");
}

char *signal_cause_describe(const struct signal_cause *cause, pid_t pid, uint64_t sp)
{
    if (cause->code <= SI_USER && cause->detail == (uint64_t)pid)
        return xstrdup(cause->signal == SIGPIPE ? "it wrote to a pipe or socket that nobody reads"
                                                : "the program raised it itself");
    /* A sender outside the process's pid namespace has no number there. */
    if (cause->code <= SI_USER)
        return cause->detail ? xasprintf("sent by process %" PRIu64, cause->detail)
                             : xstrdup("sent by another process");
    if (is_memory_fault(cause))
        return describe_memory_fault(cause, sp);
    if (cause->signal == SIGFPE && cause->code == FPE_INTDIV)
        return xstrdup("an integer was divided by zero, or the quotient overflowed");
    return xstrdup(sigdescr_np(cause->signal) ?: "its cause is unknown");
}

static void set_address(struct crash *crash, uint64_t address, enum access access)
{
    crash->has_address = true;
    crash->address = address;
    crash->access = access;
}

static bool is_misaligned_vector(const struct memory_operand *operand, uint64_t address)
{
    return operand->size >= 16 && address % operand->size;
}

/* Finds the operand that holds the reported address. For a general protection fault, which reports
 * none, finds the operand or the jump target that cannot be valid. */
static void find_access(struct crash *crash, const struct insn *insn, const struct memory *memory)
{
    const struct arch *arch = crash->arch;
    uint64_t address;

    for (size_t i = 0; i < insn->operand_count; i++) {
        const struct memory_operand *operand = &insn->operands[i];

        if (!insn_operand_address(arch, insn, operand, &crash->registers, REGISTERS_BEFORE,
                                  &address))
            continue;
        if (crash->has_address
                ? crash->address - arch_plain_address(arch, address) < operand->size
                : is_non_canonical(address) ||
                      (insn->operand_count == 1 && is_misaligned_vector(operand, address))) {
            set_address(crash, crash->has_address ? crash->address : address,
                        operand->writes ? ACCESS_WRITE : ACCESS_READ);
            return;
        }
    }
    if (!crash->has_address && insn->flow != FLOW_NEXT &&
        arch->next_pc(insn, &crash->registers, memory, &address) && is_non_canonical(address))
        set_address(crash, address, ACCESS_EXECUTE);
}

static void examine_instruction(struct crash *crash, const struct crash_source *source)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(crash->arch);
    const struct memory code = address_space_code(source->space), *memory = source->input->memory;
    const bool is_fault = is_memory_fault(&source->cause);
    struct insn insn;

    if (is_fault && crash->code != SI_KERNEL)
        set_address(crash, source->cause.detail, ACCESS_ANY);
    if (crash->has_address && crash->address == crash->pc) {
        crash->access = ACCESS_EXECUTE;
        return;
    }
    /* Generated code is in no file. */
    if (!decoder_read(decoder, &code, crash->pc, &insn, crash->insn) &&
        !decoder_read(decoder, memory, crash->pc, &insn, crash->insn)) {
        crash->insn[0] = '\0';
        return;
    }
    crash->used_registers = insn.reads;
    if (is_fault)
        find_access(crash, &insn, memory);
}

/* Before glibc aborts for a failed assert, a heap check or a smashed stack, it saves its message.
 * `__abort_msg` then points to a 32-bit size, which the text follows. */
static bool read_abort_message(const struct crash_source *source, char text[ABORT_MESSAGE_MAX])
{
    const struct arch *arch = address_space_arch(source->space);
    const struct memory *memory = source->input->memory;
    struct symbol variable;
    uint8_t pointer[sizeof(uint64_t)];

    if (!symbols_find_exact(source->space, "__abort_msg", &variable) ||
        !memory_read(memory, variable.address, pointer, arch->word_size))
        return false;

    const uint64_t address = bytes_load(pointer, arch->word_size, arch->big_endian);
    size_t length =
        address ? memory->read(memory, address + sizeof(uint32_t), text, ABORT_MESSAGE_MAX - 1) : 0;
    length = strnlen(text, length);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return length;
}

struct crash *crash_new(const struct crash_source *source)
{
    const struct arch *arch = address_space_arch(source->space);
    const struct registers *registers = source->input->registers;
    struct signal_cause cause = source->cause;
    struct crash *crash = NEW(struct crash);

    *crash =
        (struct crash){.arch = arch,
                       .pid = source->pid,
                       .tid = source->tid,
                       .signal = cause.signal,
                       .code = cause.code,
                       .access = ACCESS_ANY,
                       .pc = registers->value[arch->pc],
                       .registers = *registers,
                       .stack = stack_keep(stack_cache_find(source->stacks, source->input, NULL))};
    snprintf(crash->thread, sizeof crash->thread, "%.16s", source->thread ?: "");
    examine_instruction(crash, source);
    crash->has_message = cause.signal == SIGABRT && read_abort_message(source, crash->reason);
    if (crash->has_message)
        return crash;

    cause.detail = crash->has_address ? crash->address : cause.detail;
    AUTO_FREE char *reason = signal_cause_describe(&cause, source->pid, registers->value[arch->sp]);
    snprintf(crash->reason, sizeof crash->reason, "%s", reason);
    return crash;
}

struct crash *crash_copy(const struct crash *crash)
{
    stack_keep(crash->stack);
    return xmemdup(crash, sizeof *crash);
}

void crash_free(struct crash *crash)
{
    if (crash)
        stack_drop(crash->stack);
    free(crash);
}
