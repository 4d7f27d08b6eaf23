/* untrapped SCENE: counts `watched.value` up to 2, has the scene change it to 100 in a way that a
 * slot of this process's threads does not trap, and adds 1. It exits with 77 if the kernel or the
 * file system lacks what the scene needs. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

enum { PAGE = 4096, CROWD = 290, STACK = 64 << 10, UNSUPPORTED = 77, WRITES = 20000 };

union page {
    volatile long value;
    char bytes[PAGE];
} watched __attribute__((aligned(PAGE)));

static const union page hundred __attribute__((aligned(PAGE))) = {100};
static char child_stack[STACK] __attribute__((aligned(16)));
static int start_pipe[2];
static const char *program;

static void require(long succeeded)
{
    if (!succeeded)
        exit(UNSUPPORTED);
}

static void *map(void *address, int flags, int fd)
{
    void *mapping =
        mmap(address, PAGE, PROT_READ | PROT_WRITE, flags | (address ? MAP_FIXED : 0), fd, 0);

    require(mapping != MAP_FAILED);
    return mapping;
}

/* A file beside the program, which holds the value 100. */
static int make_file(int flags)
{
    char directory[4096];

    snprintf(directory, sizeof directory, "%.*s", (int)(strrchr(program, '/') - program), program);

    const int fd = open(directory, O_TMPFILE | O_RDWR | flags, 0600);
    require(fd >= 0 && pwrite(fd, &hundred, PAGE, 0) == PAGE);
    return fd;
}

static DISTINCT void add_one(void)
{
    watched.value++;
}

static DISTINCT int write_in_child(void *waits)
{
    char byte;

    /* With its own write end closed, it ends if its parent dies first. */
    if (waits && (close(start_pipe[1]) || read(start_pipe[0], &byte, 1) != 1))
        return 1;
    watched.value = 100;
    return 0;
}

static void start_sharing_child(void *waits)
{
    require(clone(write_in_child, child_stack + STACK, CLONE_VM | SIGCHLD, waits) > 0);
}

static void release_waiter(void)
{
    require(write(start_pipe[1], "", 1) == 1);
}

static void by_vfork(void)
{
    if (!vfork())
        _exit(write_in_child(NULL));
}

static void by_vfork_after_failed_exec(void)
{
    if (!vfork())
        _exit(execl("/", "nothing", NULL) < 0 && write_in_child(NULL));
}

static void by_clone(void)
{
    start_sharing_child(NULL);
    wait(NULL);
}

static void by_earlier_clone(void)
{
    release_waiter();
    wait(NULL);
}

static void in_forked_copy(void)
{
    if (!fork()) {
        by_vfork();
        add_one();
        _exit(0);
    }
    wait(NULL);
}

/* The new program prints its tracer. */
static void by_spawn(void)
{
    char *const words[] = {"grep", "TracerPid", "/proc/self/status", NULL};
    pid_t child;

    require(!posix_spawnp(&child, "grep", NULL, NULL, words, environ));
    wait(NULL);
}

static void by_proc_mem(void)
{
    require(pwrite64(open("/proc/self/mem", O_RDWR), &hundred, sizeof(long), (uintptr_t)&watched) ==
            sizeof(long));
}

static void by_seeking_in_proc_mem(void)
{
    const int fd = open("/proc/self/mem", O_RDWR);

    require(lseek64(fd, (uintptr_t)&watched, SEEK_SET) > 0 &&
            write(fd, &hundred, sizeof(long)) > 0);
}

static void by_vm_writev(void)
{
    static struct iovec from = {(void *)&hundred, sizeof(long)}, to = {&watched, sizeof(long)};

    require(process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof(long));
}

static void by_direct_read(void)
{
    require(pread(make_file(O_DIRECT), &watched, PAGE, 0) == PAGE);
}

static void by_populated_mapping(void)
{
    map(&watched, MAP_PRIVATE | MAP_POPULATE, make_file(0));
}

static void by_mremap(void)
{
    union page *other = map(NULL, MAP_PRIVATE | MAP_ANONYMOUS, -1);

    other->value = 100;
    require(mremap(other, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, &watched) == &watched);
}

/* Maps a file with the bytes' present value over them, and reads them so that the page is there. */
static int map_file_over(int flags)
{
    const int fd = make_file(0);
    const long value = watched.value;

    require(pwrite(fd, &value, sizeof value, 0) == sizeof value);
    map(&watched, flags, fd);
    require(watched.value == value);
    return fd;
}

static void by_writing_the_file(void)
{
    require(pwrite(map_file_over(MAP_PRIVATE), &hundred, PAGE, 0) == PAGE);
}

static void write_through_second_mapping(int flags)
{
    ((union page *)map(NULL, MAP_SHARED, map_file_over(flags)))->value = 100;
}

static void by_second_shared_mapping(void)
{
    write_through_second_mapping(MAP_SHARED);
}

static void by_shared_view_of_private_mapping(void)
{
    write_through_second_mapping(MAP_PRIVATE);
}

/* Reads from a pipe into the page, which the kernel has pinned. A thread fills the pipe only once
 * the request waits, and the completion is taken from the ring with no further system call. */
static void *fill_pipe(void *submitted)
{
    while (!*(volatile int *)submitted)
        continue;
    require(write(start_pipe[1], &hundred, sizeof(long)) == sizeof(long));
    return NULL;
}

static void by_io_uring(void)
{
    struct io_uring_params layout = {0};
    const int ring = syscall(SYS_io_uring_setup, 1, &layout);
    static int submitted;
    pthread_t thread;

    require(ring >= 0 && !syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
                                  &(struct iovec){&watched, PAGE}, 1));

    char *queues = map(NULL, MAP_SHARED, ring);
    struct io_uring_sqe *request =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_READ_FIXED,
                                     .fd = start_pipe[0],
                                     .addr = (uintptr_t)&watched,
                                     .len = sizeof(long)};
    __atomic_store_n((unsigned *)(queues + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    pthread_create(&thread, NULL, fill_pipe, &submitted);
    require(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    __atomic_store_n(&submitted, 1, __ATOMIC_RELEASE);
    while (!__atomic_load_n((unsigned *)(queues + layout.cq_off.tail), __ATOMIC_ACQUIRE))
        continue;
}

/* The completion is taken from the ring, whose fourth word is its tail, with no system call. */
static void by_aio(void)
{
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = make_file(O_DIRECT),
                           .aio_buf = (uintptr_t)&watched,
                           .aio_nbytes = PAGE};
    aio_context_t context = 0;

    require(!syscall(SYS_io_setup, 1, &context) &&
            syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    while (!__atomic_load_n((unsigned *)context + 3, __ATOMIC_ACQUIRE))
        continue;
}

static void *wait_for_ever(void *nothing)
{
    pause();
    return nothing;
}

/* The last thread of a crowd gives the page back, and writes 100 to the fresh one. */
static void *discard_when_released(void *nothing)
{
    char byte;

    require(read(start_pipe[0], &byte, 1) == 1 && !madvise(&watched, PAGE, MADV_DONTNEED));
    watched.value = 100;
    return nothing;
}

static pthread_t last_of_crowd;

static void start_crowd(void)
{
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 4 * STACK);
    for (int i = 1; i <= CROWD; i++)
        require(!pthread_create(&last_of_crowd, &small,
                                i < CROWD ? wait_for_ever : discard_when_released, NULL));
}

static void by_discard_in_crowd(void)
{
    release_waiter();
    pthread_join(last_of_crowd, NULL);
}

static void *call_for_ever(void *nothing)
{
    /* Nothing says what this call does with memory. */
    while (syscall(SYS_getpriority + 100000) < 0)
        continue;
    return nothing;
}

/* Not a change at all: one thread writes while another makes calls as fast as it can. */
static void beside_a_caller(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, call_for_ever, NULL);
    for (int i = 0; i < WRITES; i++)
        add_one();
}

/* Not a change either: the kernel reads the bytes twice, and writes the same value back once. */
static void through_a_pipe(void)
{
    const struct iovec parts[] = {{(void *)&hundred, 1}, {&watched, sizeof(long)}};

    require(write(start_pipe[1], &watched, sizeof(long)) > 0 &&
            write(start_pipe[1], &watched.bytes[sizeof(long)], 1) > 0 &&
            writev(start_pipe[1], parts, 2) > 0 && read(start_pipe[0], &watched, sizeof(long)) > 0);
}

static const struct scene {
    const char *name;
    void (*change)(void);
} scenes[] = {
    {"vfork", by_vfork},
    {"failed exec", by_vfork_after_failed_exec},
    {"clone", by_clone},
    {"earlier clone", by_earlier_clone},
    {"fork", in_forked_copy},
    {"spawn", by_spawn},
    {"proc mem", by_proc_mem},
    {"seek", by_seeking_in_proc_mem},
    {"vm writev", by_vm_writev},
    {"direct read", by_direct_read},
    {"populate", by_populated_mapping},
    {"mremap", by_mremap},
    {"file write", by_writing_the_file},
    {"second mapping", by_second_shared_mapping},
    {"shared view", by_shared_view_of_private_mapping},
    {"io_uring", by_io_uring},
    {"aio", by_aio},
    {"crowd", by_discard_in_crowd},
    {"caller", beside_a_caller},
    {"pipe", through_a_pipe},
};

int main(int argc, char **argv)
{
    const struct scene *scene = scenes;

    program = argv[0];
    while (strcmp(scene->name, argv[1]) != 0)
        scene++;
    require(!pipe(start_pipe));
    if (scene->change == by_earlier_clone)
        start_sharing_child(start_pipe);
    if (scene->change == by_discard_in_crowd)
        start_crowd();
    ready(argc, argv);
    add_one();
    add_one();
    scene->change();
    add_one();
    return 0;
}
