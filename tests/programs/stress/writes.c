/* Actions that write the watched variables, from threads, through the kernel or by remapping. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../cases/case.h"
#include "../inline/is_patched.h"
#include "stress.h"

struct quiet_page quiet;
struct busy_page busy = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* What `quiet.value` must hold. */
static long expected;

/* Where the test puts its breakpoint. It is called once for each entry of the log. */
DISTINCT void announce(long index)
{
    __asm__ volatile("" : : "r"(index));
}

/* Breakpoints on these use up the debug registers. */
#define NEVER_CALLED(number)                                                                       \
    DISTINCT int never_called_##number(void)                                                       \
    {                                                                                              \
        return number;                                                                             \
    }
NEVER_CALLED(1)
NEVER_CALLED(2)
NEVER_CALLED(3)
NEVER_CALLED(4)

static struct log_entry *new_entry(enum write_kind kind)
{
    const long index = write_log->length++;
    struct log_entry *entry = &write_log->entries[index];

    /* The new value is unique, and differs from the old one in several bytes. */
    *entry = (struct log_entry){.kind = kind,
                                .pid = getpid(),
                                .tid = gettid(),
                                .new = (index + 1) * 0x100010001,
                                .birth = birth,
                                .execs = write_log->execs};
    announce(index);
    return entry;
}

struct log_entry *begin_write(enum write_kind kind)
{
    CHECK(!pthread_mutex_lock(&busy.lock));

    struct log_entry *entry = new_entry(kind);
    CHECK(quiet.value == expected);
    entry->old = expected;
    return entry;
}

void end_write(struct log_entry *entry)
{
    expected = entry->new;
    CHECK(quiet.value == expected);
    entry->end = write_log->length;
    CHECK(!pthread_mutex_unlock(&busy.lock));
}

long store(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_DIRECT);

    (void)actor;
    quiet.value = entry->new;
    end_write(entry);
    return 0;
}

static long exchange(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_DIRECT);

    if (pick(actor, 2))
        CHECK(__atomic_exchange_n(&quiet.value, entry->new, __ATOMIC_SEQ_CST) == entry->old);
    else
        __atomic_fetch_add(&quiet.value, entry->new - entry->old, __ATOMIC_SEQ_CST);
    end_write(entry);
    return 0;
}

static void *increment(void *unused)
{
    for (int i = 0; i < 4; i++) {
        struct log_entry *entry = new_entry(WRITE_RACING);

        entry->old = busy.counter++;
        entry->new = entry->old + 1;
        entry->end = write_log->length;
    }
    return unused;
}

void warm_up(struct actor *actor)
{
    /* After the first time, the watch may have ended at an exec. */
    enum { TRIES = 80, BATCH = 10 };

    for (int i = 0; write_log->wants_patches && (i < TRIES || !write_log->patched_rounds); i++) {
        if (is_patched(&busy)) {
            write_log->patched_rounds++;
            return;
        }
        for (int j = 0; j < BATCH; j++) {
            store(actor);
            exchange(actor);
            increment(NULL);
        }
    }
}

static long race(struct actor *actor)
{
    const unsigned count = pick(actor, 4);
    pthread_t threads[4];

    for (unsigned i = 0; i < count; i++)
        threads[i] = start_thread(increment, NULL);
    increment(NULL);
    for (unsigned i = 0; i < count; i++)
        join_thread(threads[i]);
    return count;
}

struct relay {
    unsigned left;
    pthread_barrier_t finish;
};

/* Each thread starts the next and exits, so that a listing of the threads is soon out of date. */
static void *run_leg(void *argument)
{
    struct relay *relay = argument;

    pthread_detach(pthread_self());
    store(NULL);
    if (relay->left--)
        start_thread(run_leg, relay);
    else
        pthread_barrier_wait(&relay->finish);
    return NULL;
}

static long relay(struct actor *actor)
{
    struct relay relay = {.left = pick(actor, 6)};

    pthread_barrier_init(&relay.finish, NULL, 2);
    start_thread(run_leg, &relay);
    pthread_barrier_wait(&relay.finish);
    pthread_barrier_destroy(&relay.finish);
    return 0;
}

static long read_into(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_DIRECT);
    const struct iovec place = {(void *)&quiet.value, sizeof(long)};
    int ends[2];

    CHECK(!pipe(ends) && write(ends[1], &entry->new, sizeof(long)) == sizeof(long));
    CHECK((pick(actor, 2) ? readv(ends[0], &place, 1)
                          : read(ends[0], place.iov_base, place.iov_len)) == sizeof(long));
    end_write(entry);
    return close(ends[0]) + close(ends[1]);
}

/* The kernel makes these two writes through its own mapping, where no debug register sees them. */
static long proc_mem(struct actor *actor)
{
    const int memory = open("/proc/thread-self/mem", O_RDWR);
    struct log_entry *entry = begin_write(WRITE_BYPASSING);

    CHECK(pwrite(memory, &entry->new, sizeof(long), (off_t)&quiet.value) == sizeof(long));
    end_write(entry);
    return close(memory) + store(actor);
}

static long vm_writev(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_BYPASSING);
    const struct iovec from = {&entry->new, sizeof(long)}, to = {(void *)&quiet, sizeof(long)};

    CHECK(process_vm_writev(gettid(), &from, 1, &to, 1, 0) == sizeof(long));
    end_write(entry);
    return store(actor);
}

static void *map_page(void *address, int flags)
{
    void *page =
        mmap(address, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    CHECK(page != MAP_FAILED);
    return page;
}

static long discard(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_DISCARD);

    entry->new = 0;
    CHECK(!madvise(&quiet, PAGE, MADV_DONTNEED));
    end_write(entry);
    return store(actor);
}

static long map_over(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_DISCARD);

    entry->new = 0;
    map_page(&quiet, MAP_FIXED | (pick(actor, 2) ? MAP_POPULATE : 0));
    end_write(entry);
    return store(actor);
}

static long move_over(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_BYPASSING);
    long *page = map_page(NULL, 0);

    *page = entry->new;
    CHECK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, &quiet) == &quiet);
    end_write(entry);
    return store(actor);
}

static long protect(struct actor *actor)
{
    struct log_entry *entry = begin_write(WRITE_DIRECT);

    CHECK(!mprotect(&quiet, PAGE, pick(actor, 2) ? PROT_READ : PROT_NONE));
    CHECK(!mprotect(&quiet, PAGE, PROT_READ | PROT_WRITE));
    quiet.value = entry->new;
    end_write(entry);
    return 0;
}

/* Mappings come and go elsewhere, and the heap grows and shrinks. */
static long allocate(struct actor *actor)
{
    const size_t size = (size_t)PAGE << pick(actor, 8);
    volatile char *block = malloc(size);

    CHECK(block);
    block[size - 1] = 1;
    free((void *)block);
    return munmap(map_page(NULL, MAP_POPULATE), PAGE);
}

const struct action write_actions[] = {
    {"store", store},
    {"exchange", exchange},
    {"race", race},
    {"relay", relay},
    {"read_into", read_into},
    {"proc_mem", proc_mem},
    {"vm_writev", vm_writev},
    {"discard", discard},
    {"map_over", map_over},
    {"move_over", move_over},
    {"protect", protect},
    {"allocate", allocate},
    {0},
};
