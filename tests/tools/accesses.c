/* accesses STEPS COMMAND...: once the command has stopped itself, steps it, and prints
 * "PC OPERAND ADDRESS" for each access that its executable makes, at the file's own addresses. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/address_space.h"

static void print_accesses(struct address_space *space, struct decoder *decoder, pid_t pid)
{
    const struct arch *arch = arch_host();
    const struct memory code = address_space_code(space);
    const struct loaded_module *executable;
    uint8_t set[ARCH_MAX_REGISTERS * 8];
    struct iovec vector = {set, sizeof(set)};
    struct registers registers;
    struct loaded_module loaded;
    struct insn insn;
    uint64_t address;

    ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &vector);
    arch_unpack_registers(arch, set, vector.iov_len, &registers);
    const uint64_t pc = registers.value[arch->pc];
    address_space_modules(space, &executable);
    if (!address_space_module_at(space, pc, &loaded) || loaded.module != executable->module ||
        !decoder_read(decoder, &code, pc, &insn, NULL))
        return;
    for (size_t i = 0; i < insn.operand_count && !insn.repeats; i++)
        if (insn_operand_address(arch, &insn, &insn.operands[i], &registers, REGISTERS_BEFORE,
                                 &address))
            printf("%" PRIx64 " %zx %" PRIx64 "\n", pc - loaded.bias, i, address - loaded.bias);
}

int main(int argc, char **argv)
{
    const pid_t pid = argc > 2 ? fork() : -1;
    AUTO_CLOSE int dir = -1;
    int status;

    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) && WSTOPSIG(status) != SIGSTOP)
        ptrace(PTRACE_CONT, pid, NULL, NULL);
    if (pid < 0 || !WIFSTOPPED(status) || proc_open(pid, &dir))
        errx(1, "the command did not stop itself");
    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);

    AUTO(module_cache_free) struct module_cache *cache = module_cache_new();
    AUTO(address_space_free)
    struct address_space *space = address_space_new(cache, arch_host(), dir);
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch_host());
    address_space_reload(space);
    for (long steps = strtol(argv[1], NULL, 10); steps > 0 && WIFSTOPPED(status); steps--) {
        print_accesses(space, decoder, pid);
        ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
        waitpid(pid, &status, 0);
    }
    return 0;
}
