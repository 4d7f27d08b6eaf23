/* One constant table per architecture. Everything here is pure code over byte buffers, so every
 * host builds and tests every architecture.
 * docs/porting.md tells how to add one. */
#pragma once

#include "arch/insn.h"
#include "arch/registers.h"
#include "base/bytes.h"

struct decoder;
struct emulation;
struct machine_state;
struct slot_range;

enum chain_kind {
    CHAIN_FIXED,    /* the record is at a fixed place in its frame */
    CHAIN_FLOATING, /* it is anywhere in the frame, so `cfa` is only a lower bound */
    /* `fp` is the stack pointer. `caller_fp` holds the caller's, which is the CFA, and
     * `return_address` counts from there. */
    CHAIN_BACK,
    CHAIN_NONE,
};

/* A frame-pointer record. Offsets are from the frame pointer. */
struct frame_chain {
    enum chain_kind kind;
    int8_t caller_fp, return_address;
    int8_t cfa; /* the caller's stack pointer, where the layout fixes it */
};

/* The code that a signal handler returns to, and the registers that the kernel has saved by then.
 * It is needed where that code comes with no CFI, or with none for the registers. */
struct signal_frame {
    uint8_t code[12], code_size; /* two instructions */
    uint16_t registers;          /* their offset from the stack pointer */
    uint8_t register_count;
    const int8_t *order; /* NULL if it is the table's */
};

struct sframe_abi {
    uint8_t number; /* 0 if SFrame has none for it */
    int8_t fp;      /* what SFrame calls the frame pointer */
};

struct register_flag {
    int8_t index;
    uint32_t mask;
};

struct slot_rules {
    uint8_t max_size;   /* bytes that one data slot covers: any aligned power of two up to this */
    uint8_t count;      /* 0 where it differs from one CPU to another */
    bool traps_after;   /* a data slot reports once the instruction has run */
    bool has_read_only; /* a slot can be set to ignore writes */
    bool has_module;    /* ours, for kernels that offer no slots */
    /* Set while the kernel steps a thread past one of perf's slots. It has no mask elsewhere. */
    struct register_flag kernel_step;

    /* Where ptrace keeps slots in register sets: their types, and an entry's control word. */
    uint16_t code_set, data_set;
    uint32_t (*encode)(const struct slot_range *range, bool reads, bool writes, uint64_t *address);
};

/* A register that ptrace keeps outside NT_PRSTATUS. A list of them ends with a `size` of 0. */
struct register_source {
    int8_t index;
    uint16_t set; /* 0 for the user area */
    uint16_t offset;
    uint8_t size, shift;
    bool is_vector_length; /* needed only to step a vector instruction */
};

/* Where thread-local storage lies around the thread pointer ("ELF Handling For Thread-Local
 * Storage", section 3). */
struct tls_layout {
    bool is_below;         /* variant II */
    uint8_t control_block; /* bytes that come before the executable's block */
    uint16_t bias;         /* how far the thread pointer is past the start of those */
    int16_t vector;        /* where glibc keeps the address of the vector of blocks */
};

/* How compiled code reaches what is static, for type tracking. */
struct linkage {
    /* A register that always holds this symbol's value or, with no name, .got plus 0x8000. */
    int8_t global_pointer;
    const char *global_pointer_symbol;
    /* In the GOT: relocations for an offset from the thread pointer, a module, a descriptor. */
    uint16_t thread_offset, thread_module, thread_descriptor;
    uint16_t block_bias; /* what __tls_get_addr adds to an offset */
    int16_t canary;      /* from the thread pointer; 0 if it is a variable */
    /* In the kernel: the registers that hold `current`, and the offset of this CPU's variables. */
    int8_t kernel_task, kernel_cpu;
    /* From a symbol's st_other: the bytes that a call from its own module skips. May be NULL. */
    uint8_t (*local_entry)(uint8_t other);
};

/* A run of floating-point or vector registers, and where a ptrace register set has them. */
struct wide_bank {
    uint32_t set; /* an ELF note type */
    uint16_t offset;
    uint8_t first_column, count, size;
};

enum { CALL_ARGUMENTS = 6 };

/* How a program makes a system call: syscall(2), "Architecture calling conventions". */
struct call_convention {
    uint8_t code[4], code_size;
    int8_t number, arguments[CALL_ARGUMENTS];
    /* Where a tracer finds the number once the call has been entered: this register or, if it is
     * REGISTER_NONE, this register set. */
    int8_t entered_number;
    uint16_t number_set;
    struct register_flag failure; /* if it has no mask, a failure is a negative result */
    struct register_flag is_over; /* set after sigreturn, which otherwise looks like the call */
    uint16_t lost_set;            /* registers that the kernel discards at any call; or 0 */
    bool reads_stack;             /* entering the kernel does */
};

struct arch {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;
    bool big_endian;
    bool char_is_unsigned;
    bool floats_are_widened; /* a register holds a float in the format of a double */
    struct tls_layout tls;
    const struct linkage *linkage;

    const struct register_info *registers;
    uint8_t register_count;
    struct wide_bank wide_banks[3];        /* up to one that is empty */
    const struct register_source *sources; /* may be NULL */
    bool lacks_register_sets;              /* then `sources` lists every register, in order */
    struct {
        uint8_t first, count;
    } user_area_floats; /* and these words of the user area stand for NT_PRFPREG */
    /* Indexes into `registers`, or REGISTER_NONE. */
    int8_t pc, sp, fp, link, thread_pointer;
    int8_t result;           /* of a function and of a system call */
    const int8_t *arguments; /* integer arguments of a call, up to REGISTER_NONE */

    uint8_t breakpoint[4], breakpoint_size;
    uint8_t breakpoint_advance; /* how far past a software breakpoint the pc is when it traps */
    bool has_hardware_step;
    struct slot_rules slots;
    struct frame_chain frame_chain;
    const struct signal_frame *signal_frame; /* may be NULL */
    struct sframe_abi sframe;

    bool splits_addresses; /* objdump names one where the second of two instructions completes it */
    uint8_t ignored_target_bits; /* a mask of the low bits that an indirect jump clears */
    uint8_t tag_bits;            /* how many of a pointer's top bits may be a tag or a signature */
    /* The flag that makes a `stepped` operand move down. */
    struct register_flag descending;
    /* Set by the kernel so that a thread can leave an execute slot. It has no mask elsewhere. */
    struct register_flag resuming;

    /* The length of the instruction at `code`, found quickly; 0 if that cannot be told. */
    size_t (*length)(const uint8_t *code, size_t size);
    /* False if the bytes are no instruction, or too few. */
    bool (*decode)(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                   struct insn *insn);
    /* Assembly text in objdump's dialect, for the bytes that `insn` came from. */
    void (*format)(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX]);
    /* Where a jump, call or return goes, given the state before it. False if unknown. */
    bool (*next_pc)(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next);

    /* Finishes what insn_emulate has begun. May be NULL. */
    bool (*emulate)(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                    const struct machine_state *state, struct emulation *result);

    const struct call_convention *calls;
    /* The name of a system call, or NULL. Only a host that can run such programs knows them. */
    const char *(*syscall_name)(long number);
    /* For a thread that is on its way out of a failed system call: its number, with `*error` set
     * to the kernel's errno. Otherwise -1. May be NULL. */
    long (*failed_call)(const struct registers *registers, int *error);
    /* After a data trap: whether the instruction at the pc is half way through these bytes, and
     * will trap again. May be NULL. */
    bool (*access_goes_on)(const uint8_t code[4], const struct registers *registers, bool reads_too,
                           uint64_t address, uint64_t size);
    /* In a signal frame's ucontext, from uc_stack to the saved stack pointer. */
    uint16_t signal_sp_offset;
    /* For a handler without SA_SIGINFO, whose frame has no ucontext: the saved stack pointer, if
     * these bytes start its sigcontext, and otherwise 0. May be NULL. */
    uint64_t (*sigcontext_sp)(const uint8_t *bytes, size_t size);
};

/* NULL where there is no such port. */
const struct arch *arch_find(uint16_t elf_machine, size_t word_size, bool big_endian);
const struct arch *arch_host(void);
/* From the first bytes of an ELF file. */
const struct arch *arch_of_elf_header(const uint8_t *header, size_t size);

/* The address that a pointer or a return address stands for. Bit 55 tells the kernel's half. */
static inline uint64_t arch_plain_address(const struct arch *arch, uint64_t pointer)
{
    const uint64_t tag = ~(UINT64_MAX >> arch->tag_bits);

    if (arch->word_size == 4)
        return (uint32_t)pointer;
    return pointer >> 55 & 1 ? pointer | tag : pointer & ~tag;
}

/* Register indexes, or REGISTER_NONE. Names ignore letter case, and include pc, sp and fp. */
int arch_register_by_name(const struct arch *arch, const char *name);
int arch_register_by_dwarf(const struct arch *arch, unsigned column);

/* To and from the bytes of an NT_PRSTATUS register set, as ptrace and core files hold it. */
void arch_unpack_registers(const struct arch *arch, const uint8_t *set, size_t size,
                           struct registers *registers);
size_t arch_pack_registers(const struct arch *arch, const struct registers *registers,
                           uint8_t set[ARCH_MAX_REGISTERS * 8]);
