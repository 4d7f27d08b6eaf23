/* overlapping_calls SCENE: the main thread writes `watched.value` while other threads make system
 * calls. It exits with 77 if the kernel lacks or forbids what the scene needs. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../tracing/asleep.h"

enum { PAGE = 4096, LARGE = 2 << 20, PARTS = 1000, UNSUPPORTED = 77, STACK = 64 << 10 };
/* Longer than debugd holds a hit back for; and longer than it takes to look at a sleeping call. */
enum { LONG_US = 120000, SETTLING_US = 600000 };

struct {
    volatile long value;
    char rest[PAGE - sizeof(long)], next_page[PAGE], other_page[PAGE];
} watched __attribute__((aligned(4 * PAGE)));

static char child_stack[STACK] __attribute__((aligned(16)));
static const long hundred = 100;
static volatile int is_over;
static volatile pid_t sleepers[2];
static int sockets[2], faults, positioned;
static char *source; /* two pages: the first starts with 100, and reading the second blocks */

static void require(long succeeded)
{
    if (!succeeded)
        exit(UNSUPPORTED);
}

static void *map(size_t size, int flags, int fd, off_t offset)
{
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);

    require(mapping != MAP_FAILED);
    return mapping;
}

static void *map_anonymous(size_t size)
{
    return map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    require(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

static DISTINCT void add_one(void)
{
    watched.value++;
}

/* Makes no system call between the other thread's write and its own. */
static void overtake(void)
{
    while (watched.value != 100)
        continue;
    add_one();
}

static void prepare_source(void)
{
    source = map_anonymous(2 * PAGE);
    memcpy(source, &hundred, sizeof hundred);
    faults = syscall(SYS_userfaultfd, 0);
    require(faults >= 0 && !ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) &&
            !ioctl(faults, UFFDIO_REGISTER,
                   &(struct uffdio_register){{(uintptr_t)source + PAGE, PAGE},
                                             .mode = UFFDIO_REGISTER_MODE_MISSING}));
}

static void *write_vector(void *unused)
{
    const struct iovec from = {source, 2 * PAGE}, to = {&watched, 2 * PAGE};

    require(process_vm_writev(getpid(), &from, 1, &to, 1, 0) > 0);
    return unused;
}

static void *write_at_offset(void *unused)
{
    require(pwrite64(open("/proc/self/mem", O_RDWR), source, 2 * PAGE, (uintptr_t)&watched) > 0);
    return unused;
}

static void *write_at_position(void *unused)
{
    require(write(positioned, source, 2 * PAGE) > 0);
    return unused;
}

static int open_at(const volatile void *address)
{
    const int fd = open("/proc/self/mem", O_RDWR);

    require(lseek64(fd, (uintptr_t)address, SEEK_SET) > 0);
    return fd;
}

static void *seek_and_write(void *unused)
{
    require(write(open_at(&watched), source, 2 * PAGE) > 0);
    return unused;
}

static void overtake_blocked(void *(*call)(void *), unsigned blocks_us)
{
    prepare_source();

    const pthread_t thread = start(call, NULL);
    overtake();
    usleep(blocks_us);
    close(faults);
    pthread_join(thread, NULL);
}

static void blocked_vector(void)
{
    overtake_blocked(write_vector, LONG_US);
}

static void briefly_blocked_vector(void)
{
    overtake_blocked(write_vector, LONG_US / 20);
}

static void blocked_offset(void)
{
    overtake_blocked(write_at_offset, LONG_US);
}

static void blocked_seek(void)
{
    overtake_blocked(seek_and_write, LONG_US);
}

static void blocked_after_early_seek(void)
{
    overtake_blocked(write_at_position, LONG_US);
}

static void *write_beside_other_descriptor(void *unused)
{
    open_at((char *)&watched - PAGE);
    return write_at_position(unused);
}

static void blocked_beside_other_descriptor(void)
{
    overtake_blocked(write_beside_other_descriptor, LONG_US);
}

static void blocked_copy(void)
{
    positioned = dup(positioned);
    overtake_blocked(write_at_position, LONG_US / 20);
}

static void *write_vector_at_position(void *unused)
{
    require(pwritev64v2(positioned, &(struct iovec){source, 2 * PAGE}, 1, -1, 0) > 0);
    return unused;
}

static void blocked_without_offset(void)
{
    overtake_blocked(write_vector_at_position, LONG_US);
}

static void blocked_and_closed(void)
{
    prepare_source();

    const pthread_t thread = start(write_at_position, NULL);
    overtake();
    close(positioned);
    usleep(LONG_US);
    close(faults);
    pthread_join(thread, NULL);
}

static void blocked_until_the_end(void)
{
    prepare_source();
    start(write_vector, NULL);
    overtake();
}

static int write_in_child(void *unused)
{
    close(faults);
    return write_vector(unused) != NULL;
}

static void blocked_child(void)
{
    prepare_source();
    require(clone(write_in_child, child_stack + STACK, CLONE_VM | SIGCHLD, NULL) > 0);
    overtake();
    usleep(LONG_US);
    close(faults);
}

static void *write_much(void *filler)
{
    static struct iovec from[PARTS] = {{(void *)&hundred, sizeof hundred}},
                        to[PARTS] = {{&watched, sizeof hundred}};

    for (int i = 1; i < PARTS; i++) {
        from[i] = (struct iovec){filler, LARGE};
        to[i] = (struct iovec){(char *)filler + LARGE, LARGE};
    }
    require(process_vm_writev(getpid(), from, PARTS, to, PARTS, 0) > 0);
    return NULL;
}

/* The call never sleeps. It copies until its buffers are taken away. */
static void busy_vector(void)
{
    void *filler = map_anonymous(2 * LARGE);
    const pthread_t thread = start(write_much, filler);

    overtake();
    usleep(LONG_US);
    mprotect(filler, 2 * LARGE, PROT_NONE);
    pthread_join(thread, NULL);
}

static void send_half(void)
{
    require(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) &&
            write(sockets[1], &hundred, sizeof hundred) > 0);
}

static void *receive_all(void *unused)
{
    require(recv(sockets[0], &watched, 2 * sizeof hundred, MSG_WAITALL) > 0);
    return unused;
}

static void half_received(void)
{
    send_half();

    const pthread_t thread = start(receive_all, NULL);
    overtake();
    usleep(LONG_US);
    close(sockets[1]);
    pthread_join(thread, NULL);
}

static void *send_when_submitted(void *unused)
{
    while (!is_over)
        continue;
    require(write(sockets[1], &hundred, sizeof hundred) > 0);
    pause();
    return unused;
}

/* Returns the descriptor of a new ring, with the request in its queue. */
static int queue_request(struct io_uring_sqe request)
{
    struct io_uring_params layout = {0};
    const int ring = syscall(SYS_io_uring_setup, 1, &layout);

    require(ring >= 0);

    char *queues = map(PAGE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    *(struct io_uring_sqe *)map(PAGE, MAP_SHARED, ring, IORING_OFF_SQES) = request;
    __atomic_store_n((unsigned *)(queues + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    return ring;
}

static void submit(int ring)
{
    require(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
}

static void written_by_io_uring(void)
{
    prepare_source();
    submit(queue_request((struct io_uring_sqe){.opcode = IORING_OP_WRITE,
                                               .flags = IOSQE_ASYNC,
                                               .fd = positioned,
                                               .off = (uintptr_t)&watched,
                                               .addr = (uintptr_t)source,
                                               .len = 2 * PAGE}));
    overtake();
    usleep(LONG_US);
    close(faults);
}

/* The kernel receives in the main thread, on its way back from an interrupt. */
static void half_received_by_io_uring(void)
{
    require(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));

    const int ring = queue_request((struct io_uring_sqe){.opcode = IORING_OP_RECV,
                                                         .fd = sockets[0],
                                                         .addr = (uintptr_t)&watched,
                                                         .len = 2 * sizeof hundred,
                                                         .msg_flags = MSG_WAITALL});
    start(send_when_submitted, NULL);
    submit(ring);
    is_over = 1;
    overtake();
}

/* From outside, a timeout looks just like a read that has filled a part, and waits for the disk. */
static void beside_registered_read(void)
{
    static const struct __kernel_timespec hour = {3600, 0};
    const int ring = queue_request(
        (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&hour, .len = 1});

    require(!syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
                     &(struct iovec){&watched, PAGE}, 1));
    submit(ring);
    add_one();
    usleep(LONG_US);
}

static void *exit_and_clear(void *unused)
{
    watched.value = syscall(SYS_set_tid_address, &watched.value);
    is_over = 1;
    syscall(SYS_exit, 0);
    return unused;
}

/* The kernel clears the word when the thread exits, and the main thread then stores 101. */
static void cleared_at_exit(void)
{
    start(exit_and_clear, NULL);
    while (!is_over || watched.value)
        continue;
    watched.value = 101;
}

static int exit_when_told(void *unused)
{
    while (!is_over)
        continue;
    return unused != NULL;
}

static int exec_when_told(void *unused)
{
    exit_when_told(unused);
    return execlp("true", "true", NULL);
}

static int die_when_told(void *unused)
{
    exit_when_told(unused);
    return kill(getpid(), SIGKILL);
}

/* A page fault would let debugd see the bytes, so `is_over` is written early. */
static void clear_after_child(int (*child)(void *), int flags)
{
    is_over = 0;
    require(clone(child, child_stack + STACK, CLONE_VM | CLONE_CHILD_CLEARTID | flags, NULL, NULL,
                  NULL, &watched.value) > 0);
    is_over = 1;
    while (watched.value)
        continue;
    watched.value = 101;
}

/* The word holds 1, and not the thread's id. */
static void cleared_without_id(void)
{
    clear_after_child(exit_when_told, CLONE_THREAD | CLONE_SIGHAND);
}

static void cleared_at_exec(void)
{
    clear_after_child(exec_when_told, SIGCHLD);
}

static void cleared_at_death(void)
{
    clear_after_child(die_when_told, SIGCHLD);
}

/* The word is a robust futex, which the kernel marks when its owner ends. */
static int own_futex(void *then)
{
    static struct robust_list entry;
    static struct robust_list_head head = {{&entry}};

    entry.next = &head.list;
    head.futex_offset = (char *)&watched - (char *)&entry;
    require(!syscall(SYS_set_robust_list, &head, sizeof head));
    watched.value = gettid();
    is_over = 1;
    return then ? exec_when_told(NULL) : die_when_told(NULL);
}

static void mark_after_child(void *execs)
{
    require(clone(own_futex, child_stack + STACK, CLONE_VM | SIGCHLD, execs) > 0);
    while (watched.value != FUTEX_OWNER_DIED)
        continue;
    watched.value = 101;
}

static void marked_at_exec(void)
{
    mark_after_child(&watched);
}

static void marked_at_death(void)
{
    mark_after_child(NULL);
}

static void *write_to_file(void *file)
{
    require(write(*(int *)file, source, 2 * PAGE) > 0);
    return NULL;
}

/* Until its first store, a private mapping shows what is written to the file. */
static void blocked_write_to_mapped_file(void)
{
    /* Some kernels fault in a whole chunk before they copy any of it. One ends after this page. */
    const off_t offset = (4 << 20) - PAGE;
    int file = memfd_create("mapped", 0);

    require(!ftruncate(file, offset + 2 * PAGE) && lseek(file, offset, SEEK_SET) == offset &&
            mmap(&watched, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, offset) ==
                &watched &&
            !watched.value);
    prepare_source();

    const pthread_t thread = start(write_to_file, &file);
    overtake();
    close(faults);
    pthread_join(thread, NULL);
}

static void *wait_in_readv(void *unused)
{
    sleepers[0] = gettid();
    require(readv(sockets[0], &(struct iovec){watched.next_page, 1}, 1) >= 0);
    return unused;
}

/* debugd does not know what this call does with memory. */
static void *wait_for_message(void *queue)
{
    long message[2];

    sleepers[1] = gettid();
    msgrcv(*(int *)queue, message, sizeof(long), 0, 0);
    return NULL;
}

/* No call touches the bytes. */
static void beside_sleepers(void)
{
    int queue = msgget(IPC_PRIVATE, 0600);

    require(queue >= 0 && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    start(wait_in_readv, NULL);
    start(wait_for_message, &queue);
    await_sleep(&sleepers[0]);
    await_sleep(&sleepers[1]);
    for (int i = 0; i < 3; i++) {
        usleep(i ? LONG_US : SETTLING_US);
        add_one();
    }
    msgctl(queue, IPC_RMID, NULL);
}

static void *store_by_call(void *unused)
{
    const long value = watched.value + 1;

    require(process_vm_writev(getpid(), &(struct iovec){(void *)&value, sizeof value}, 1,
                              &(struct iovec){&watched, sizeof value}, 1, 0) > 0);
    /* This names the bytes too, and leaves them as they are. */
    require(!mprotect(&watched, PAGE, PROT_READ | PROT_WRITE));
    return unused;
}

/* Stores and calls follow each other closely, but never overlap. */
static void taking_turns(void)
{
    for (int i = 0; i < 10; i++) {
        add_one();
        usleep(100);
        pthread_join(start(store_by_call, NULL), NULL);
        usleep(100);
    }
}

static void *call_until_over(void *unused)
{
    const int sink = open("/dev/null", O_WRONLY);
    int count;

    while (!is_over)
        require(getppid() > 0 && write(sink, "", 1) == 1 && ioctl(sink, FIONREAD, &count));
    return unused;
}

/* A fault this close to the bytes could have brought in their page as well. */
static void *fault_until_over(void *unused)
{
    while (!is_over) {
        require(!madvise(watched.other_page, PAGE, MADV_DONTNEED));
        *(volatile char *)watched.other_page = 1;
    }
    return unused;
}

static void beside_callers(void)
{
    start(call_until_over, NULL);
    start(call_until_over, NULL);
    for (int i = 0; i < 50000; i++)
        add_one();
}

static void beside_faults(void)
{
    start(fault_until_over, NULL);
    for (int i = 0; i < 25; i++) {
        usleep(LONG_US / 2);
        add_one();
    }
}

static const struct scene {
    const char *name;
    void (*run)(void);
} scenes[] = {
    {"vector", blocked_vector},
    {"brief", briefly_blocked_vector},
    {"offset", blocked_offset},
    {"seek", blocked_seek},
    {"early seek", blocked_after_early_seek},
    {"descriptors", blocked_beside_other_descriptor},
    {"dup", blocked_copy},
    {"no offset", blocked_without_offset},
    {"closed", blocked_and_closed},
    {"registered", beside_registered_read},
    {"unfinished", blocked_until_the_end},
    {"child", blocked_child},
    {"busy", busy_vector},
    {"recv", half_received},
    {"io_uring", half_received_by_io_uring},
    {"exit", cleared_at_exit},
    {"exit without id", cleared_without_id},
    {"child's exec", cleared_at_exec},
    {"child's death", cleared_at_death},
    {"owner's exec", marked_at_exec},
    {"owner's death", marked_at_death},
    {"mapped file", blocked_write_to_mapped_file},
    {"io_uring write", written_by_io_uring},
    {"sleepers", beside_sleepers},
    {"turns", taking_turns},
    {"callers", beside_callers},
    {"faults", beside_faults},
};

int main(int argc, char **argv)
{
    const struct scene *scene = scenes;

    while (strcmp(scene->name, argv[1]) != 0)
        scene++;
    /* Beside an io_uring, this descriptor alone would make every hit uncertain. */
    if (strcmp(scene->name, "io_uring") != 0 && strcmp(scene->name, "registered") != 0)
        positioned = open_at(&watched);
    ready(argc, argv);
    add_one();
    scene->run();
    _exit(0);
}
