/* Ways in which a program might notice that `*block` is protected, or write it unseen. */
#include <alloca.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "scene.h"

struct block {
    volatile long values[64];
    volatile long double wide;
    char text[1 << 18];
} fixed PAGE_ALIGNED, *block = &fixed;

enum { LATE_SIZE = 1 << 20, DATA_LIMIT = 32 << 20, DEPTH = 24 << 20 };

static char *const late_place = (char *)0x50000000;

static size_t stack_size(void)
{
    pthread_attr_t attributes;
    size_t size;

    CHECK(!pthread_getattr_np(pthread_self(), &attributes));
    CHECK(!pthread_attr_getstacksize(&attributes, &size));
    return size;
}

static DISTINCT void ask_for_stack_size(int argc, char **argv)
{
    const size_t before = stack_size();
    struct block local;

    block = &local;
    ready(argc, argv);
    block->values[0] = 1;
    CHECK(stack_size() == before);
}

static void *map_inaccessible(size_t size)
{
    return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Finds how much fits under RLIMIT_AS before the watch begins, and maps all but `spare` bytes of
 * that afterwards. */
static DISTINCT void fill_address_space(size_t spare, int argc, char **argv)
{
    size_t size = 0;

    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){DATA_LIMIT, DATA_LIMIT}));
    for (size_t step = DATA_LIMIT; step >= (size_t)getpagesize(); step /= 2) {
        void *memory = map_inaccessible(size + step);

        if (memory != MAP_FAILED)
            munmap(memory, size += step);
    }
    CHECK(size > spare);
    ready(argc, argv);
    block->values[0] = 1;
    CHECK(map_inaccessible(size + 1) == MAP_FAILED && map_inaccessible(size - spare) != MAP_FAILED);
    block->values[0] = 2;
}

/* Lists the addresses that the lines of the file start with. */
static void list_mappings(const char *path, char *list, size_t size)
{
    static char text[1 << 18];
    const int file = open(path, O_RDONLY);
    size_t length = 0;

    for (ssize_t got; (got = read(file, text + length, 100)) > 0;)
        length += got;
    close(file);
    text[length] = *list = '\0';
    for (const char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        if (strchr("0123456789abcdef", *line))
            snprintf(list + strlen(list), size - strlen(list), "%.*s ", (int)strcspn(line, " "),
                     line);
}

static void *sleep_on_copy(void *rest)
{
    CHECK(!nanosleep(&(struct timespec){.tv_nsec = 1}, rest));
    return NULL;
}

/* So that it does not grow between two lists. */
static DISTINCT void grow_stack(void)
{
    *(volatile char *)alloca(PAGE_MAX) = 0;
}

/* The thread's call gets a bounce buffer, and the local variable makes the stack need a guard. */
static DISTINCT void compare_mappings(int argc, char **argv)
{
    static char before[1 << 14], after[sizeof before];
    struct block local;

    grow_stack();
    local.values[0] = 0;
    block = &local;
    pthread_join(start(sleep_on_copy, local.text), NULL);
    list_mappings(argv[1], before, sizeof before);
    ready(argc, argv);
    pthread_join(start(sleep_on_copy, local.text), NULL);
    list_mappings(argv[1], after, sizeof after);
    CHECK(*before && !strcmp(before, after));
    pthread_join(start(sleep_on_copy, local.text), NULL);
    block->values[0] = 1;
}

static size_t map_all_that_fits(void)
{
    size_t total = 0;

    for (size_t size = DATA_LIMIT; size >= (size_t)getpagesize(); size /= 2)
        while (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
               MAP_FAILED)
            total += size;
    return total;
}

static void write_by_call_and_by_store(void)
{
    CHECK(getcwd(block->text, sizeof block->text));
    block->values[0] = 1;
}

static void reach_data_limit(void)
{
    CHECK(!setrlimit(RLIMIT_DATA, &(struct rlimit){DATA_LIMIT, DATA_LIMIT}));
    const size_t total = map_all_that_fits();

    write_by_call_and_by_store();
    fprintf(stderr, "got %zu bytes\n", total);
}

static void lower_data_limit(void)
{
    struct rlimit before, after;

    CHECK(!getrlimit(RLIMIT_AS, &before) && !setrlimit(RLIMIT_DATA, &(struct rlimit){1, 1}));
    write_by_call_and_by_store();
    CHECK(!getrlimit(RLIMIT_AS, &after) && after.rlim_cur == before.rlim_cur);
}

/* No store of this kind is emulated. */
static void store_stepped(void)
{
    block->wide = 2;
    block->values[0] = 1;
}

static void ignore_traps(void)
{
    signal(SIGTRAP, SIG_IGN);
    store_stepped();
    raise(SIGTRAP);
}

static void keep_fault_signal_pending(void)
{
    sigset_t set;
    siginfo_t info;

    sigemptyset(&set);
    sigaddset(&set, SIGSEGV);
    CHECK(!pthread_sigmask(SIG_BLOCK, &set, NULL) && !raise(SIGSEGV));
    store_stepped();
    CHECK(sigtimedwait(&set, &info, &(struct timespec){0}) == SIGSEGV && info.si_pid == getpid());
}

/* A SIGSTOP that gets lost leaves the parent waiting for ever. With SIGSEGV ignored, debugd injects
 * two calls in a row at each fault. */
static void stop_and_continue_child(void)
{
    const pid_t parent = getpid(), child = fork();
    int status;

    signal(SIGSEGV, SIG_IGN);
    while (!child) {
        block->wide = 2;
        CHECK(getppid() == parent);
    }
    for (int i = 0; i < 50; i++) {
        usleep(100 + 37 * i);
        CHECK(!kill(child, SIGSTOP) && waitpid(child, &status, WUNTRACED) == child);
        CHECK(WIFSTOPPED(status) && !kill(child, SIGCONT));
    }
    CHECK(!kill(child, SIGKILL) && wait(NULL) == child);
    block->values[0] = 1;
}

static void write_through_proc(void)
{
    const long one = 1;

    CHECK(pwrite(open("/proc/self/mem", O_RDWR), &one, sizeof one, (uintptr_t)block) == sizeof one);
}

static void write_by_process_vm(void)
{
    const struct iovec from = {&(long){1}, sizeof(long)}, to = {block, sizeof(long)};

    CHECK(process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof(long));
}

/* mremap refuses a range that protection has left in pieces. */
static void map_late_and_move(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

    CHECK(mmap(late_place, LATE_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) == late_place);
    block->values[0] = 1;
    late_place[0] = late_place[LATE_SIZE - 1] = 1;
    CHECK(mremap(late_place, LATE_SIZE, 2 * LATE_SIZE, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void raise_limit_and_grow_stack(void)
{
    struct rlimit limit;

    CHECK(!getrlimit(RLIMIT_STACK, &limit));
    limit.rlim_cur = 2 * DEPTH;
    CHECK(!setrlimit(RLIMIT_STACK, &limit));

    volatile char *const deep = alloca(DEPTH + 2 * sizeof *block);
    block->values[0] = 1;
    deep[0] = 1;
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"reach_data_limit", reach_data_limit},
        {"lower_data_limit", lower_data_limit},
        {"ignore_traps", ignore_traps},
        {"pending_fault_signal", keep_fault_signal_pending},
        {"job_control", stop_and_continue_child},
        {"proc_mem", write_through_proc},
        {"process_vm", write_by_process_vm},
        {"map_late", map_late_and_move},
        {"deep_stack", raise_limit_and_grow_stack},
        {0},
    };

    if (!strcmp(argv[1], "stack_size")) {
        ask_for_stack_size(argc, argv);
        return 0;
    }
    if (!strcmp(argv[1], "fill_all") || !strcmp(argv[1], "fill_most")) {
        fill_address_space(strcmp(argv[1], "fill_all") ? getpagesize() : 0, argc, argv);
        return 0;
    }
    if (argv[1][0] == '/') {
        compare_mappings(argc, argv);
        return 0;
    }
    if (!strcmp(argv[1], "map_late"))
        block = (struct block *)(late_place + PAGE_MAX);
    if (!strcmp(argv[1], "deep_stack"))
        block = (struct block *)(((uintptr_t)&argc - DEPTH - sizeof *block) & -PAGE_MAX);
    return play(scenes, argc, argv);
}
