/* Things that a program cannot do while we trace it. */
#include "daemon/tracee/conflicts.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "arch/syscalls.h"
#include "base/proc.h"
#include "daemon/tracee/syscall/site.h"
#include "daemon/tracee/syscall/state.h"

static bool names_leak_checker(const char *text, size_t size)
{
    static const char *const names[] = {"__lsan_",    "__asan_init", "__hwasan_init",
                                        "libasan.so", "liblsan.so",  "libclang_rt.asan"};

    for (size_t i = 0; text && i < COUNT_OF(names); i++)
        if (memmem(text, size, names[i], strlen(names[i])))
            return true;
    return false;
}

/* Stripping keeps the dynamic string table, and it names the runtime however that was linked. */
static bool is_linked_with_leak_checker(int dir)
{
    AUTO_CLOSE int file = openat(dir, "exe", O_RDONLY | O_CLOEXEC);
    const Elf_Data *names = NULL;
    GElf_Shdr header;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    for (Elf_Scn *section = NULL; !names && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM)
            names = elf_rawdata(elf_getscn(elf, header.sh_link), NULL);

    const bool found = names && names_leak_checker(names->d_buf, names->d_size);
    elf_end(elf);
    return found;
}

static bool preloads_leak_checker(int dir)
{
    size_t size = 0;
    AUTO_FREE char *variables = proc_read(dir, "environ", &size);

    for (size_t at = 0; variables && at < size; at += strlen(variables + at) + 1)
        if (!strncmp(variables + at, "LD_PRELOAD=", strlen("LD_PRELOAD=")))
            return names_leak_checker(variables + at, strlen(variables + at));
    return false;
}

bool tracee_has_leak_checker(struct tracee *tracee)
{
    if (!TAKE_AS(tracee->knows_leak_checker, true)) {
        AUTO_CLOSE int live = proc_open_live(tracee->dir);

        tracee->has_leak_checker = is_linked_with_leak_checker(live) || preloads_leak_checker(live);
    }
    return tracee->has_leak_checker;
}

struct tracee *thread_is_about_to_trace(const struct thread *thread)
{
    const char *name = call_name(thread->tracee->arch, &thread->call);
    const uint64_t *arguments = thread->call.arguments;

    /* This flag has one use: the child is to trace its parent, as in sanitizers and Breakpad. */
    if (!strcmp(name, "clone"))
        return arguments[0] & CLONE_UNTRACED ? thread->tracee : NULL;
    if (strcmp(name, "ptrace") != 0)
        return NULL;
    if (arguments[0] == PTRACE_TRACEME)
        return thread->tracee;

    const struct thread *other = arguments[0] == PTRACE_ATTACH || arguments[0] == PTRACE_SEIZE
                                     ? tracer_find(thread->tracee->tracer, (pid_t)arguments[1])
                                     : NULL;
    return other ? other->tracee : NULL;
}

/* The "Uid" and "Gid" fields hold the real id and then the effective one. */
static bool has_effective_id(int dir, const char *key, unsigned long id)
{
    AUTO_FREE char *ids = proc_field(dir, "status", key);
    const char *effective = ids ? strchr(ids, '\t') : NULL;

    return !effective || strtoul(effective, NULL, 10) == id;
}

bool exec_lost_privileges(const struct thread *thread)
{
    const int dir = thread->tracee->dir;
    AUTO_CLOSE int program = openat(dir, "exe", O_RDONLY | O_CLOEXEC);
    struct statvfs mount;
    struct stat file;

    if (program < 0 || fstat(program, &file))
        return false;

    const bool lacks_privileges =
        ((file.st_mode & S_ISUID) && !has_effective_id(dir, "Uid", file.st_uid)) ||
        ((file.st_mode & S_ISGID) && !has_effective_id(dir, "Gid", file.st_gid)) ||
        (fgetxattr(program, "security.capability", NULL, 0) > 0 &&
         !proc_signals(dir, thread->tid, "CapPrm"));
    return lacks_privileges && !proc_number(dir, "status", "NoNewPrivs", 0) &&
           !fstatvfs(program, &mount) && !(mount.f_flag & ST_NOSUID);
}

/* Whether the path at this address, as the process resolves it, leads to its own program. */
static bool names_own_program(const struct tracee *tracee, uint64_t address)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    char name[PATH_MAX + 1] = "";
    struct stat named, running;

    memory.read(&memory, address, name, PATH_MAX);

    AUTO_FREE char *path = xasprintf("%s/%s", *name == '/' ? "root" : "cwd", name);
    return !fstatat(tracee->dir, path, &named, 0) && !fstatat(tracee->dir, "exe", &running, 0) &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

/* The new stack starts with argc, the arguments, a null pointer and the environment. */
bool exec_repeat(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    const struct arch *arch = tracee->arch;
    const uint64_t sp = thread_registers(thread)->value[arch->sp];
    const uint64_t name = proc_auxv(tracee->dir, arch->word_size, AT_EXECFN);
    const uint64_t environment = sp + (tracee_read_word(tracee, sp, 0) + 2) * arch->word_size;
    struct injector injector = {0};

    if (!names_own_program(tracee, name) || !injector_find_site(&injector, tracee))
        return false;
    thread_repeat_call(thread,
                       &(struct system_call){syscall_number(arch, "execve"),
                                             {name, sp + arch->word_size, environment},
                                             .end = injector.site + arch->calls->code_size});
    return true;
}
