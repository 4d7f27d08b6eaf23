/* hazards SCENE: does something that patched stores must not disturb, checks the result, and prints
 * how many stores it has made. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "patched.h"

enum { PAGE = 4096, SIGNALS = 300 };

struct {
    volatile long counter;
    volatile long neighbour;
    int futex;
} __attribute__((aligned(PAGE))) page;

static long made;
static char **arguments;
extern const char __executable_start[], etext[]; // NOLINT(*reserved-identifier)

__attribute__((noinline)) static void bump(void)
{
    page.counter++;
}

static void warm_up(void)
{
    UNTIL_PATCHED(&page, (bump(), made++));
    for (int i = 0; i < 1000; i++, made++)
        bump();
}

static void expect_success(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, __WALL) == child && !status);
}

static pid_t fork_by_wrapper(void)
{
    return (pid_t)syscall(SYS_fork);
}

/* No hook is made for this, since the number does not show in the code. */
static pid_t fork_bare(void)
{
    static volatile long number = SYS_fork;
    long result = number;

    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
    return (pid_t)result;
}

static void forks(void)
{
    static pid_t (*const ways[])(void) = {fork, _Fork, fork_by_wrapper, fork_bare};

    for (size_t i = 0; i < 3 * sizeof ways / sizeof *ways; i++) {
        int ends[2];
        char byte = 0;

        warm_up();
        CHECK(!pipe(ends));

        const pid_t child = ways[i % 4]();
        if (!child) {
            const long at_fork = made;

            CHECK(read(ends[0], &byte, 1) == 1 && page.counter == at_fork && !page.neighbour);
            CHECK(!has_engine_mapping(NULL, false));
            bump();
            page.neighbour = 2;
            _exit(page.counter != at_fork + 1);
        }
        page.neighbour = 1;
        warm_up();
        CHECK(write(ends[1], &byte, 1) == 1);
        expect_success(child);
        CHECK(page.counter == made && page.neighbour == 1);
        page.neighbour = 0;
    }
}

static void spawns(void)
{
    for (int i = 0; i < 3; i++) {
        warm_up();
        CHECK(!system("true")); // NOLINT(cert-env33-c)
    }
}

static sigjmp_buf escape;
static volatile long signals;

static void check_pc(const void *context)
{
    const char *pc = (const char *)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

    CHECK(pc >= __executable_start && pc < etext);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    check_pc(context);
    CHECK(info->si_addr == &page.counter);
    siglongjmp(escape, signal);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

static void protects(void)
{
    handle(SIGSEGV, on_fault);
    for (volatile int i = 0; i < 3; i++) {
        warm_up();
        CHECK(!mprotect(&page, PAGE, PROT_READ));
        if (!sigsetjmp(escape, true)) {
            bump();
            CHECK(!"the store has faulted");
        }
        CHECK(!mprotect(&page, PAGE, PROT_READ | PROT_WRITE));
    }
}

static void discards(void)
{
    warm_up();
    page.neighbour = 7;
    CHECK(!madvise(&page, PAGE, MADV_DONTNEED) && !page.neighbour && !page.counter);
    exit(0);
}

static volatile bool is_in_loop;

static void on_alarm(int signal, siginfo_t *info, void *context)
{
    (void)info;
    if (!is_in_loop)
        return;
    is_in_loop = false;
    check_pc(context);
    bump();
    if (++signals % 2)
        siglongjmp(escape, signal);
    is_in_loop = true;
}

static void takes_signals(void)
{
    warm_up();
    handle(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    sigsetjmp(escape, true);
    is_in_loop = true;
    while (signals < SIGNALS)
        __atomic_fetch_add(&page.counter, 1, __ATOMIC_RELAXED);
    is_in_loop = false;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(is_patched(&page));
    made = page.counter;
}

static void *wait_on_page(void *unused)
{
    while (!__atomic_load_n(&page.futex, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &page.futex, FUTEX_WAIT, 0, NULL);
    return unused;
}

static void waits_on_futex(void)
{
    for (int forks_first = 0; forks_first < 2; forks_first++) {
        pthread_t thread;

        page.futex = 0;
        pthread_create(&thread, NULL, wait_on_page, NULL);
        warm_up();

        const pid_t child = forks_first ? fork() : -1;
        if (!child)
            _exit(0);
        __atomic_store_n(&page.futex, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &page.futex, FUTEX_WAKE, 1);
        pthread_join(thread, NULL);
        if (forks_first)
            expect_success(child);
    }
}

/* The filter kills the process for the calls that restoring it would take. */
static void filters_calls(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mremap, 0, 1),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    warm_up();
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
    for (int i = 0; i < 20000; i++, made++)
        bump();
    CHECK(!has_engine_mapping(NULL, false));
}

static void unloads(void)
{
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(arguments[2], RTLD_NOW);
        void (*add_one)(volatile long *) = dlsym(library, "add_one");

        UNTIL_PATCHED(&page, (add_one(&page.counter), made++));
        dlclose(library);
    }
    warm_up();
}

long *volatile pointer;

/* The condition reads through the pointer. A fault in it would unblock SIGSEGV. */
static void unmaps_operand(void)
{
    sigset_t mask;

    sigfillset(&mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    pointer = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    warm_up();
    CHECK(!munmap(pointer, PAGE));
    for (int i = 0; i < 3; i++, made++)
        bump();
    sigprocmask(SIG_SETMASK, NULL, &mask);
    CHECK(is_patched(&page) && sigismember(&mask, SIGSEGV));
}

static void executes(void)
{
    warm_up();
    fprintf(stderr, "made %ld\n", made);
    execlp("true", "true", NULL);
}

static void scribbles(void)
{
    /* A write through this file cannot fault once the engine has gone. */
    const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    uintptr_t start = 0, size = 0;
    char line[512], *rest;

    warm_up();

    FILE *maps = open_maps();
    while (fgets(line, sizeof line, maps)) {
        const uintptr_t from = strtoul(line, &rest, 16), to = strtoul(rest + 1, &rest, 16);

        if (strstr(line, "debugd-inline") && !strncmp(rest, " rw-s", 5) && to - from > size)
            start = from, size = to - from;
    }
    srandom(strtol(arguments[2], NULL, 10));
    while (is_patched(&page)) {
        for (int i = 0; i < 100; i++)
            if (pwrite(memory, &(long){random() << random() % 32}, 8,
                       (off_t)(start + 64 + random() % (random() % 2 ? PAGE : size - 64) / 8 * 8)) <
                0)
                break;
        for (int i = 0; i < 100; i++, made++)
            bump();
    }
}

static void read_maps(char *text, size_t size)
{
    FILE *maps = open_maps();

    text[fread(text, 1, size - 1, maps)] = '\0';
    fclose(maps);
}

/* The watch ends by itself, after a number of hits. */
static void outlives_watch(void)
{
    static char before[1 << 16], after[1 << 16], code[1 << 20];
    const size_t size = etext - __executable_start;

    CHECK(size <= sizeof code);
    memcpy(code, __executable_start, size);
    read_maps(before, sizeof before);
    read_maps(before, sizeof before);
    warm_up();
    CHECK(memcmp(code, __executable_start, size) != 0);
    while (has_engine_mapping(NULL, false))
        for (int i = 0; i < 1000; i++, made++)
            bump();
    read_maps(after, sizeof after);
    CHECK(!strcmp(before, after) && !memcmp(code, __executable_start, size));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"fork", forks},
                  {"spawn", spawns},
                  {"mprotect", protects},
                  {"discard", discards},
                  {"signals", takes_signals},
                  {"futex", waits_on_futex},
                  {"seccomp", filters_calls},
                  {"dlclose", unloads},
                  {"exec", executes},
                  {"unmap", unmaps_operand},
                  {"scribble", scribbles},
                  {"outlive", outlives_watch}};

    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (!strcmp(argv[1], scenes[i].name))
            scenes[i].run();
    CHECK(made && page.counter == made);
    fprintf(stderr, "made %ld\n", made);
    return 0;
}
