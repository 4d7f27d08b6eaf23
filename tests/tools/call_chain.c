/* Steps a program, keeps its true call chain, and checks every unwinder at every instruction.
 *   call_chain START PROGRAM [ARG...]     runs it here, under ptrace
 *   call_chain START PROGRAM @SOCKET PC [LINK]
 *       drives a static program under qemu-user's gdb stub; PC and LINK are the stub's numbers
 * Checks begin at the function START after the first signal or, for "-", at once. */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "arch/decoder.h"
#include "base/socket.h"
#include "base/text.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/unwind/unwind.h"

enum { MAX_DEPTH = 128, PACKET_SIZE = 4096, METHODS = 4, GONE = -1, BLOCK = 256, BLOCKS = 64 };
enum { VDSO_SIZE = 4096 };

/* By the time qemu stops, it has run the handler's first instruction, which may sign the return
 * address in the link register. */
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

struct call {
    uint64_t return_address, sp;
    bool is_signal;
};

struct run {
    const struct arch *arch;
    struct address_space *space;
    pid_t pid;
    int mem_fd;
    FILE *stub;
    unsigned stub_pc, stub_link;
    char reply[PACKET_SIZE];
    struct {
        uint64_t address;
        uint8_t bytes[BLOCK];
    } blocks[BLOCKS]; /* of the stub's memory, read since the last step */

    struct memory memory;
    struct registers registers;
    struct call chain[MAX_DEPTH];
    size_t depth, first_depth;
    size_t signed_links; /* steps that left a signature in the link register */
};

PRINTF_LIKE(2, 3) static const char *ask(struct run *run, const char *format, ...)
{
    va_list arguments;
    uint8_t sum = 0;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    for (const char *letter = text; *letter; letter++)
        sum += *letter;
    dprintf(fileno(run->stub), "$%s#%02x", text, sum);
    if (fscanf(run->stub, "%*[^$]%4095[^#]#%*2c", run->reply) != 1)
        return "X";
    memmove(run->reply, run->reply + 1, strlen(run->reply));
    send(fileno(run->stub), "+", 1, MSG_NOSIGNAL);
    return run->reply;
}

static size_t read_stub(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct run *run = (struct run *)memory->context;

    for (size_t done = 0; done < size; done++, address++) {
        __auto_type block = &run->blocks[address / BLOCK % BLOCKS];
        const uint64_t start = address - address % BLOCK;

        if (block->address != start + 1 &&
            (strlen(ask(run, "m%" PRIx64 ",%x", start, BLOCK)) != 2 * (size_t)BLOCK ||
             !text_decode_hex(run->reply, BLOCK, block->bytes)))
            return done;
        block->address = start + 1;
        ((uint8_t *)buffer)[done] = block->bytes[address - start];
    }
    return size;
}

static void set_from_stub(struct run *run, int index, const char *hex)
{
    uint8_t bytes[8];

    if (index >= 0 && text_decode_hex(hex, sizeof(bytes), bytes))
        register_set(&run->registers, index, bytes_load(bytes, 8, run->arch->big_endian));
}

/* Returns the signal that stopped it, as the stub or the kernel numbers it: 0 for a step. */
static int resume(struct run *run, bool steps, int signal)
{
    uint8_t set[ARCH_MAX_REGISTERS * 8];
    struct iovec buffer = {set, sizeof(set)};
    int status;

    if (!run->stub) {
        ptrace(steps ? PTRACE_SINGLESTEP : PTRACE_CONT, run->pid, 0, signal);
        if (waitpid(run->pid, &status, 0) < 0 || !WIFSTOPPED(status))
            return GONE;
        ptrace(PTRACE_GETREGSET, run->pid, NT_PRSTATUS, &buffer);
        arch_unpack_registers(run->arch, set, buffer.iov_len, &run->registers);
        return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    }
    if (!strchr("ST", ask(run, "vCont;%c%02x", steps ? 'S' : 'C', signal)[0]) ||
        !text_decode_hex(run->reply + 1, 1, set))
        return GONE;
    memset(run->blocks, 0, sizeof(run->blocks));
    ask(run, "g");
    for (size_t column = 0; column < 32; column++)
        set_from_stub(run, arch_register_by_dwarf(run->arch, column), run->reply + 16 * column);
    /* A stub with no target description, as Alpha's, has no `p` either. */
    set_from_stub(run, run->arch->pc, run->reply + 16 * (size_t)run->stub_pc);
    set_from_stub(run, run->arch->pc, ask(run, "p%x", run->stub_pc));
    if (run->stub_link)
        set_from_stub(run, run->arch->link, ask(run, "p%x", run->stub_link));
    return set[0] == SIGTRAP ? 0 : set[0];
}

static size_t unwind(struct run *run, enum unwind_method method, struct stack_frame *frames,
                     bool *complete)
{
    const struct unwind_input input = {.method = method,
                                       .registers = &run->registers,
                                       .memory = &run->memory,
                                       .omits_tail_calls = true};

    return unwind_stack(run->space, &input, frames, MAX_DEPTH, complete);
}

static void report(struct run *run, const char *what, int method, uint64_t pc)
{
    struct symbol symbol = {.name = "?"};
    struct loaded_module loaded;

    if (!symbols_at(run->space, pc, &symbol) && address_space_module_at(run->space, pc, &loaded))
        symbol = (struct symbol){.name = module_path(loaded.module), .address = loaded.bias};
    printf("%s %d %s+0x%" PRIx64 "\n", what, method, symbol.name, pc - symbol.address);
}

static void check(struct run *run, enum unwind_method method)
{
    struct stack_frame frames[MAX_DEPTH];
    bool complete;
    const size_t count = unwind(run, method, frames, &complete);
    size_t right = 1;

    while (right < count && right <= run->depth &&
           frames[right].pc == run->chain[run->depth - right].return_address)
        right++;
    if (right < count || (complete && count != run->depth + 1))
        report(run, "wrong", method, frames[right - 1].pc);
    else if (count + run->first_depth < run->depth + 2 && !complete)
        report(run, "short", method, frames[count - 1].pc);
    else if (!complete)
        report(run, "open", method, frames[count - 1].pc);
}

static void push(struct run *run, uint64_t return_address, uint64_t sp)
{
    if (run->depth == MAX_DEPTH)
        abort();
    run->chain[run->depth++] = (struct call){return_address, sp, false};
}

/* The stub lists no mappings. Outside the program, qemu has a vDSO of one page or, in old
 * versions and for some architectures, a bare trampoline for signals. */
static void map_emulator_code(struct run *run, uint64_t address)
{
    const uint64_t page = address - address % VDSO_SIZE;
    char magic[SELFMAG];

    if (!run->stub || address_space_region_at(run->space, address))
        return;
    const bool is_vdso =
        memory_read(&run->memory, page, magic, SELFMAG) && !memcmp(magic, ELFMAG, SELFMAG);
    address_space_map(run->space, &(struct mapping){.start = page,
                                                    .end = page + VDSO_SIZE,
                                                    .protection = PROT_READ | PROT_EXEC,
                                                    .path = is_vdso ? "[vdso]" : ""});
}

/* At a handler's first instruction. */
static void push_trampoline(struct run *run)
{
    const struct arch *arch = run->arch;
    const uint64_t sp = run->registers.value[arch->sp];
    uint8_t top[8] = {0};

    memory_read(&run->memory, sp, top, arch->word_size);
    const uint64_t address = arch->link < 0 ? bytes_load(top, arch->word_size, arch->big_endian)
                                            : run->registers.value[arch->link] & ADDRESS_BITS;
    run->chain[run->depth - 1].is_signal = true;
    push(run, address, sp);
    map_emulator_code(run, address);
}

/* RISC-V's PLT jumps with a link in t1, for the dynamic linker. */
static bool is_call(const struct arch *arch, const struct insn *insn)
{
    return insn->flow == FLOW_CALL &&
           (arch->elf_machine != EM_RISCV || (insn->writes & REGISTER_BIT(arch->link)));
}

static int step(struct run *run, struct decoder *decoder, int signal)
{
    const uint64_t *pc = &run->registers.value[run->arch->pc];
    const uint64_t *sp = &run->registers.value[run->arch->sp];
    const uint64_t old_pc = *pc, old_sp = *sp;
    struct insn insn = {0};

    decoder_read(decoder, &run->memory, old_pc, &insn, NULL);
    const int next = resume(run, true, signal);
    if (signal) {
        push(run, old_pc, old_sp);
        push_trampoline(run);
    } else if (is_call(run->arch, &insn) && *pc != old_pc + insn.length && *pc != old_pc) {
        push(run, old_pc + insn.length, old_sp);
    } else if (run->depth && run->chain[run->depth - 1].is_signal) {
        run->depth -= insn.flow == FLOW_SYSCALL;
    } else if (run->depth && *pc == run->chain[run->depth - 1].return_address &&
               *sp >= run->chain[run->depth - 1].sp) {
        run->depth--;
    }
    run->signed_links +=
        run->arch->tag_bits && run->registers.value[run->arch->link] > ADDRESS_BITS;
    map_emulator_code(run, *pc);
    if (insn.flow == FLOW_SYSCALL)
        address_space_reload(run->space);
    return next;
}

/* The frames outside START are taken from the unwinder, which must find them all. */
static bool run_to(struct run *run, const char *start)
{
    struct stack_frame frames[MAX_DEPTH];
    struct symbol symbol;
    bool complete;

    if (resume(run, false, 0) == GONE)
        return false;
    address_space_reload(run->space);
    if (!symbols_find_exact(run->space, start, &symbol))
        return false;
    while (run->registers.value[run->arch->pc] - symbol.address >= symbol.size)
        if (resume(run, true, 0) == GONE)
            return false;
    for (size_t count = unwind(run, UNWIND_AUTO, frames, &complete); count > 1; count--)
        push(run, frames[count - 1].pc, UINT64_MAX);
    run->first_depth = run->depth;
    return complete;
}

static struct error *start_native(struct run *run, struct module_cache *cache, char **argv)
{
    AUTO_CLOSE int dir = -1;

    run->pid = fork();
    if (!run->pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execv(argv[0], argv);
        _exit(1);
    }
    waitpid(run->pid, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, run->pid, 0, PTRACE_O_EXITKILL);
    TRY(proc_open(run->pid, &dir));
    run->mem_fd = openat(dir, "mem", O_RDONLY);
    run->memory = proc_memory(&run->mem_fd);
    run->space = address_space_new(cache, run->arch, dir);
    address_space_reload(run->space);
    return NULL;
}

static struct error *start_emulated(struct run *run, struct module_cache *cache,
                                    const struct image *image, char **argv)
{
    int fd;

    TRY(socket_connect(argv[1] + 1, &fd));
    run->stub = fdopen(fd, "r");
    run->stub_pc = strtoul(argv[2], NULL, 0);
    run->stub_link = argv[3] ? strtoul(argv[3], NULL, 0) : 0;
    run->memory = (struct memory){read_stub, run};
    run->space = address_space_new(cache, run->arch, -1);
    run->space->memory = run->memory;
    ask(run, "qXfer:features:read:target.xml:0,1"); /* without which it refuses `p` */
    ARRAY_FOREACH (const GElf_Phdr, segment, image->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            address_space_map(run->space,
                              &(struct mapping){.start = segment->p_vaddr,
                                                .end = segment->p_vaddr + segment->p_memsz,
                                                .offset = segment->p_offset,
                                                .protection = PROT_EXEC,
                                                .path = argv[0]});
    return NULL;
}

int main(int argc, char **argv)
{
    AUTO(image_free) struct image *image = argc > 2 ? image_open(file_open(-1, argv[2])) : NULL;
    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    AUTO_FREE struct run *run = NEW(struct run);

    if (!image)
        return 2;
    run->arch = arch_of_elf_header(image->file.bytes, image->file.size);
    AUTO(decoder_free) struct decoder *decoder = decoder_new(run->arch);
    AUTO(error_free)
    struct error *error = argc > 4 && argv[3][0] == '@'
                              ? start_emulated(run, cache, image, argv + 2)
                              : start_native(run, cache, argv + 2);
    const bool started =
        !error && (strcmp(argv[1], "-") ? run_to(run, argv[1]) : !resume(run, true, 0));
    size_t steps = 0;

    for (int signal = 0; started && signal != GONE; signal = step(run, decoder, signal), steps++)
        for (int method = 0; method < METHODS; method++)
            check(run, method);
    printf("steps %zu %zu\n", steps, run->signed_links);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    address_space_free(run->space);
    return !started;
}
