/* Describes each architecture as one constant table. All the code is pure and works on byte
 * buffers, so every host builds and tests every architecture. docs/porting.md tells how to add
 * one. */
#pragma once

#include "arch/insn.h"
#include "arch/registers.h"
#include "base/bytes.h"

struct allocator_hooks;
struct data_flow;
struct decoder;
struct elements;
struct emulation;
struct machine_state;
struct slot_range;

/* How a frame pointer leads to the caller's frame. The "record" is the pair of words that a
 * function saves: its caller's frame pointer, and its return address. */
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
    /* The register in each saved word; NULL if that is the order of `registers`. */
    const int8_t *order;
};

struct sframe_abi {
    uint8_t number; /* 0 if SFrame has none for it */
    int8_t fp;      /* what SFrame calls the frame pointer */
};

struct register_flag {
    int8_t index;
    uint32_t mask;
};

/* What the architecture's hardware breakpoint and watchpoint slots can do. */
struct slot_rules {
    uint8_t max_size;   /* bytes that one data slot covers: any aligned power of two up to this */
    uint8_t count;      /* 0 where it differs from one CPU to another */
    bool traps_after;   /* a data slot traps after the instruction has run, and not before */
    bool has_read_only; /* a slot can be set to ignore writes */
    bool has_module;    /* the slots need debugd's kernel module, since the kernel offers none */
    /* The flag that is set while the kernel single-steps a thread past one of perf's slots. Its
     * mask is 0 on architectures that have no such flag. */
    struct register_flag kernel_step;

    /* For kernels that offer slots as ptrace register sets: the ELF note types of the sets, and a
     * function that returns the control word and the address of one entry. */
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

/* How compiled code finds static and thread-local variables. Type inference uses this. */
struct linkage {
    /* A register that always holds this symbol's value or, with no name, .got plus 0x8000. */
    int8_t global_pointer;
    const char *global_pointer_symbol;
    /* The types of three GOT relocations: an offset from the thread pointer, a module id, and a TLS
     * descriptor. */
    uint16_t thread_offset, thread_module, thread_descriptor;
    uint16_t block_bias; /* what __tls_get_addr adds to an offset */
    int16_t canary; /* the stack canary's offset from the thread pointer; 0 if it is a variable */
    /* In the kernel: the registers that hold `current`, and the offset of this CPU's variables. */
    int8_t kernel_task, kernel_cpu;
    /* Given a symbol's st_other, returns how many bytes of the function a call from its own module
     * skips. May be NULL. */
    uint8_t (*local_entry)(uint8_t other);
};

/* A run of floating-point or vector registers, and where a ptrace register set has them. */
struct fp_bank {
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
    /* Set after sigreturn, whose registers otherwise look like a call's. */
    struct register_flag is_over;
    uint16_t lost_set; /* registers that the kernel discards at any call; or 0 */
    bool reads_stack;  /* entering the kernel reads the thread's stack */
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
    struct fp_bank fp_banks[3];            /* ends with an empty entry */
    const struct register_source *sources; /* may be NULL */
    /* Ptrace has no NT_PRSTATUS, so `sources` lists every register in order. */
    bool lacks_register_sets;
    struct {
        uint8_t first, count;
    } user_area_floats; /* the words of the user area that then stand for NT_PRFPREG */
    /* Indexes into `registers`, or REGISTER_NONE. */
    int8_t pc, sp, fp, link, thread_pointer;
    int8_t result;           /* of a function and of a system call */
    const int8_t *arguments; /* integer arguments of a function; ends with REGISTER_NONE */

    uint8_t breakpoint[4], breakpoint_size;
    uint8_t breakpoint_advance; /* how far past a software breakpoint the pc is when it traps */
    bool has_hardware_step;
    struct slot_rules slots;
    struct frame_chain frame_chain;
    const struct signal_frame *signal_frame; /* may be NULL */
    struct sframe_abi sframe;

    /* An address is built by two instructions, and objdump names it at the second. */
    bool splits_addresses;
    uint8_t ignored_target_bits; /* a mask of the low bits that an indirect jump clears */
    uint8_t tag_bits;            /* how many of a pointer's top bits may be a tag or a signature */
    /* The flag that makes a `stepped` operand move down. */
    struct register_flag descending;
    /* The flag that the kernel sets so that a thread can resume from an execute slot without
     * trapping again. Its mask is 0 on architectures that have no such flag. */
    struct register_flag resuming;

    /* Returns the length of the instruction at `code` without decoding it fully, or 0 if it cannot
     * tell. */
    size_t (*length)(const uint8_t *code, size_t size);
    /* Fills in `insn`. Returns false if the bytes are not an instruction, or are too few. */
    bool (*decode)(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                   struct insn *insn);
    /* Writes the assembly text as objdump would. `code` holds the bytes that `insn` was decoded
     * from. */
    void (*format)(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX]);
    /* Finds where a jump, call or return goes, given the state before it. Returns false if that is
     * unknown. */
    bool (*next_pc)(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next);

    /* Completes an emulation whose address and size insn_emulate has filled in. May be NULL. */
    bool (*emulate)(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                    const struct machine_state *state, struct emulation *result);
    /* Does the work of insn_find_elements. May be NULL. */
    bool (*find_elements)(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                          const struct machine_state *state, struct elements *result);

    /* Whether every kernel runs this instruction correctly under a uprobe. NULL if none is known
     * to be safe. */
    bool (*allows_uprobe)(const struct arch *arch, const uint8_t *code, size_t size);

    const struct data_flow *data_flow; /* NULL, or with NULL members, if there is none */
    const struct allocator_hooks *allocator_hooks; /* may be NULL */

    const struct call_convention *calls;
    /* Returns the name of a system call, or NULL. The names are known only on a host that can run
     * programs of this architecture. */
    const char *(*syscall_name)(long number);
    /* If the registers are those of a thread that is leaving a failed system call, returns the
     * call's number and sets `*error` to the kernel's errno. Otherwise returns -1. May be NULL. */
    long (*failed_call)(const struct registers *registers, int *error);
    /* After a data trap: whether the instruction at the pc is half way through these bytes, and
     * will trap again. May be NULL. */
    bool (*access_goes_on)(const uint8_t code[4], const struct registers *registers, bool reads_too,
                           uint64_t address, uint64_t size);
    /* The distance from uc_stack to the saved stack pointer in a signal frame's ucontext. */
    uint16_t signal_sp_offset;
    /* A handler without SA_SIGINFO gets a sigcontext and no ucontext. If `bytes` start one, this
     * returns its saved stack pointer, and otherwise 0. May be NULL. */
    uint64_t (*sigcontext_sp)(const uint8_t *bytes, size_t size);
};

/* Look up an architecture's table, which is static. They return NULL if debugd has no such port. */
const struct arch *arch_find(uint16_t elf_machine, size_t word_size, bool big_endian);
const struct arch *arch_host(void);
/* The same, from the first bytes of an ELF file. */
const struct arch *arch_of_elf_header(const uint8_t *header, size_t size);
/* The same, from the executable of the process whose /proc/PID is open as `dir`. */
const struct arch *arch_of_process(int dir);

/* Strips the tag or signature from a pointer or a return address. Bit 55 is set in the kernel's
 * addresses, whose top bits are all ones. */
static inline uint64_t arch_plain_address(const struct arch *arch, uint64_t pointer)
{
    const uint64_t tag = ~(UINT64_MAX >> arch->tag_bits);

    if (arch->word_size == 4)
        return (uint32_t)pointer;
    return pointer >> 55 & 1 ? pointer | tag : pointer & ~tag;
}

/* Return a register's index in the table, or REGISTER_NONE. Names ignore letter case, and include
 * pc, sp and fp. */
int arch_register_by_name(const struct arch *arch, const char *name);
int arch_register_by_dwarf(const struct arch *arch, unsigned column);

/* Convert from and to the bytes of an NT_PRSTATUS register set, as ptrace and core files hold it.
 * arch_pack_registers returns the set's size. */
void arch_unpack_registers(const struct arch *arch, const uint8_t *set, size_t size,
                           struct registers *registers);
size_t arch_pack_registers(const struct arch *arch, const struct registers *registers,
                           uint8_t set[ARCH_MAX_REGISTERS * 8]);
