/* Bugs for `debugdctl why`, one for each argument. The line to blame has the comment "guilty NAME".
 */
// NOLINTBEGIN(clang-analyzer-*,bugprone-signed-char-misuse,bugprone-suspicious-realloc-usage)
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct peer {
    long port;
};

struct conn {
    char path[32];
    struct peer *peer;
    struct conn *next;
    int (*handler)(struct conn *conn);
    int refs, slots;
};

/* These keep the compiler from seeing the bugs. */
const char *volatile long_path = "/srv/www/static/images/thumbnails/large";
const char *volatile long_name = "a name that reaches well beyond the return address";
volatile size_t eight = 8, forty = 40;
volatile long sink;
void *volatile escaped;

struct peer home = {80};
struct conn *current;

static APART int serve(struct conn *conn)
{
    return (int)conn->peer->port;
}

static APART struct conn *conn_new(void)
{
    struct conn *conn = malloc(sizeof *conn); /* guilty unset_member */

    escaped = conn;
    conn->next = NULL;
    conn->handler = serve;
    conn->refs = 1;
    conn->slots = 4;
    return conn;
}

static APART struct conn *conn_open(void)
{
    struct conn *conn = conn_new();

    conn->peer = &home;
    return conn;
}

static APART void conn_close(struct conn *conn)
{
    free(conn); /* guilty stale_read reused_read double_free */
    sink++;
}

static APART void set_path(struct conn *conn, const char *path)
{
    strcpy(conn->path, path); /* guilty copied_overflow reallocated */
}

static APART void adopt(struct conn *conn, const struct conn *spare)
{
    *conn = *spare;
}

static void copied_overflow(void)
{
    struct conn spare = {.peer = &home};

    current = conn_open();
    set_path(&spare, long_path);
    adopt(current, &spare);
    sink = serve(current);
}

static void reallocated(void)
{
    struct conn *table = conn_open();

    escaped = malloc(100);
    set_path(table, long_path);
    table = realloc(table, 50 * sizeof *table);
    memcpy(&table[7], table, eight / 8 * sizeof *table);
    sink = serve(&table[7]);
}

static APART void load_path(struct conn *conn, const char *path, size_t size)
{
    memcpy(conn->path, path, size); /* guilty long_memcpy */
    sink++;
}

static void long_memcpy(void)
{
    char *text = strdup(long_path);

    current = conn_open();
    load_path(current, text, forty);
    sink = serve(current);
}

static APART void copy_bytes(char *to, const char *from)
{
    while (*from)
        *to++ = *from++; /* guilty byte_loop */
}

static void byte_loop(void)
{
    current = conn_open();
    copy_bytes(current->path, long_path);
    sink = serve(current);
}

static APART void disconnect(struct conn *conn)
{
    conn->peer = NULL; /* guilty null_store in_child handled in_thread churn */
}

static APART struct peer *peer_of(const struct conn *conn)
{
    return conn->refs ? conn->peer : &home;
}

static APART long port_of(const struct peer *peer)
{
    sink = getpid();
    return peer->port;
}

static void null_store(void)
{
    current = conn_open();
    disconnect(current);
    sink = port_of(peer_of(current));
}

static APART long sum_ports(const struct conn *conn)
{
    long sum = 0;

    for (; conn; conn = conn->next)
        sum += conn->refs;
    return sum;
}

static void list_walk(void)
{
    for (int i = 0; i < 10; i++) {
        struct conn *conn = conn_open();

        conn->next = current;
        current = conn;
    }
    current->next->next->next = (struct conn *)(eight * 1000); /* guilty list_walk */
    sink = sum_ports(current);
}

struct {
    long counts[8];
    int (*report)(struct conn *conn);
} statistics = {.report = serve};

static APART void count_event(size_t kind, long count)
{
    statistics.counts[kind] = count; /* guilty bad_call */
}

static void bad_call(void)
{
    current = conn_open();
    count_event(eight, (long)forty);
    sink = statistics.report(current);
}

static APART void shrink(struct conn *conn, int by)
{
    conn->slots = conn->slots - by; /* guilty division */
}

static void division(void)
{
    current = conn_open();
    shrink(current, (int)eight / 2);
    sink = (int)forty / current->slots;
}

static APART void format_name(const char *name)
{
    char buffer[16];

    escaped = buffer;
    strcpy(escaped, name); /* guilty smashed_stack */
    sink = buffer[0];
}

static void smashed_stack(void)
{
    for (int i = 0; i < 1500; i++)
        format_name("short");
    format_name(long_name);
}

static APART void retire(struct conn *conn)
{
    conn->slots = -1; /* guilty failed_assert */
}

static void failed_assert(void)
{
    current = conn_open();
    retire(current);
    sink = getpid();
    assert(current->slots > 0);
}

static APART void fill(char *buffer, size_t size)
{
    memset(buffer, 'x', size); /* guilty chunk_header top_chunk */
    sink++;
}

static void chunk_header(void)
{
    char *first = escaped = malloc(24), *second = escaped = malloc(24);

    fill(first, 24 + eight);
    free(second);
}

static void top_chunk(void)
{
    fill(escaped = malloc(2008), 2008 + eight);
    escaped = malloc(5000);
}

static APART void fill_numbers(long *numbers, const long *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = from[i]; /* guilty next_block */
}

static void next_block(void)
{
    long *numbers = escaped = malloc(4 * sizeof *numbers), from[16];

    current = conn_open();
    for (int i = 0; i < 16; i++)
        from[i] = i + sink;
    fill_numbers(numbers, from, eight + 3);
    sink = serve(current);
}

static APART void mark(struct conn *conn)
{
    *(long *)conn->path = 0x4141414141; /* guilty free_list */
}

static void free_list(void)
{
    struct conn *first = conn_open(), *second = conn_open();

    conn_close(first);
    conn_close(second);
    mark(second);
    conn_open();
    conn_open();
}

static void stale_read(void)
{
    current = conn_open();
    current->peer = NULL;
    conn_close(current);
    sink = serve(current);
}

static void reused_read(void)
{
    current = conn_open();
    conn_close(current);

    long *numbers = escaped = malloc(sizeof *current);
    for (size_t i = 0; i < eight; i++)
        numbers[i] = (long)i;
    sink = serve(current);
}

static APART void reset(struct conn *conn)
{
    conn->peer = NULL; /* guilty stale_write */
    sink++;
}

static void stale_write(void)
{
    current = conn_open();
    conn_close(current);

    struct conn *fresh = conn_open();
    reset(current);
    sink = serve(fresh);
}

static APART void finish(struct conn *conn)
{
    free(conn);
    sink--;
}

static void double_free(void)
{
    current = conn_open();
    conn_close(current);
    finish(current);
}

static void large_block(void)
{
    char *volatile block = malloc(1 << 20);

    free(block); /* guilty large_block */
    sink = block[5000];
}

static void unset_member(void)
{
    free(escaped = memset(escaped = malloc(sizeof *current), 'x', sizeof *current));
    current = conn_new();
    sink = serve(current);
}

static APART void leave_numbers(void)
{
    volatile long numbers[64];

    for (int i = 0; i < 64; i++)
        numbers[i] = 77;
    sink = numbers[0];
}

static APART void use_unset(void)
{
    struct conn conn;

    escaped = &conn;
    sink = serve(escaped); /* guilty unset_local */
}

static void unset_local(void)
{
    leave_numbers();
    use_unset();
    sink++;
}

static void from_input(void)
{
    current = conn_open();
    sink = read(STDIN_FILENO, current->path, forty); /* guilty from_input */
    sink = serve(current);
}

static APART long recurse(long depth)
{
    volatile char frame[100];

    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void endless(void)
{
    sink = recurse(0);
}

static void in_child(void)
{
    current = conn_open();
    disconnect(current);
    for (int i = 0; i < 3; i++)
        if (!fork())
            _exit(i == 1 ? serve(current) : 0);
    while (wait(NULL) > 0) {
    }
}

static void give_up(int signal)
{
    _exit(signal);
}

static void handled(void)
{
    signal(SIGSEGV, give_up);
    null_store();
}

static void *disconnect_current(void *unused)
{
    disconnect(current);
    return unused;
}

static void in_thread(void)
{
    pthread_t thread;

    current = conn_open();
    pthread_create(&thread, NULL, disconnect_current, NULL);
    pthread_join(thread, NULL);
    sink = serve(current);
}

static void *flicker(void *unused)
{
    struct peer *volatile *peer = &current->peer;

    for (;;) {
        usleep(1000);
        *peer = NULL; /* guilty race */
        usleep(1);
        *peer = &home;
    }
    return unused;
}

static void race(void)
{
    pthread_t thread;

    current = conn_open();
    pthread_create(&thread, NULL, flicker, NULL);
    for (;;)
        sink += serve(current);
}

/* The block that goes bad has had a great many owners. */
static void churn(void)
{
    for (int i = 0; i < 1000000; i++)
        conn_close(conn_open());
    current = conn_open();
    disconnect(current);
    for (int i = 0; i < 1000000; i++)
        conn_close(conn_open());
    sink = serve(current);
}

static struct conn pool[4], *spare_conns;

APART void *pool_get(void)
{
    static size_t used;
    struct conn *conn = spare_conns ? spare_conns : &pool[used++];

    spare_conns = conn->next;
    return conn;
}

APART void pool_put(void *block)
{
    ((struct conn *)block)->next = spare_conns;
    spare_conns = block;
}

static void own_allocator(void)
{
    escaped = pool_get();
    current = pool_get();
    current->peer = &home;
    pool_put(current); /* guilty own_allocator */
    disconnect(pool_get());
    sink = serve(current);
}

static APART void hold(struct conn *conn)
{
    conn->refs++;
}

static APART void drop(struct conn *conn)
{
    conn->refs--;
}

APART void inspect(struct conn *conn)
{
    sink = conn->refs;
}

static void counter(void)
{
    current = conn_open();
    hold(current);
    for (int i = 0; i < 3; i++) {
        drop(current);
        inspect(current);
    }
}

static void scanned(void)
{
    current = conn_open();
    sscanf(long_path, "%s", current->path); /* guilty scanned */
    sink = serve(current);
}

/* An optimising compiler makes one store of these two. */
APART void choose_peer(struct conn *conn, size_t kind, struct peer *near, struct peer *far)
{
    if (kind == 2) {
        puts("near");
        conn->peer = near;
    } else {
        printf("far, %zu\n", kind);
        conn->peer = far; /* guilty merged_store */
    }
}

static void merged_store(void)
{
    current = conn_open();
    choose_peer(current, eight, &home, NULL);
    sink = serve(current);
}

/* An optimising compiler turns both calls into jumps, which leave no frame. */
APART void dispose(struct conn *conn, size_t kind)
{
    if (kind == 2) {
        puts("done");
        free(conn);
    } else if (kind == 8) {
        sink = 0;
        free(conn); /* guilty jump_to_free */
    }
}

static void jump_to_free(void)
{
    current = conn_open();
    dispose(current, eight);
    disconnect(conn_new());
    sink = serve(current);
}

static void healthy(void)
{
    puts("all is well");
}

static void sleeper(void)
{
    fork();
    printf("%d\n", getpid());
    fflush(stdout);
    pause();
}

#define BUG(name) {#name, name}

static const struct {
    const char *name;
    void (*run)(void);
} bugs[] = {
    BUG(copied_overflow), BUG(reallocated),   BUG(long_memcpy),
    BUG(byte_loop),       BUG(null_store),    BUG(list_walk),
    BUG(bad_call),        BUG(division),      BUG(smashed_stack),
    BUG(failed_assert),   BUG(chunk_header),  BUG(top_chunk),
    BUG(next_block),      BUG(free_list),     BUG(stale_read),
    BUG(reused_read),     BUG(stale_write),   BUG(double_free),
    BUG(large_block),     BUG(unset_member),  BUG(unset_local),
    BUG(from_input),      BUG(endless),       BUG(abort),
    BUG(in_child),        BUG(handled),       BUG(in_thread),
    BUG(churn),           BUG(own_allocator), BUG(counter),
    BUG(healthy),         BUG(sleeper),       BUG(race),
    BUG(scanned),         BUG(merged_store),  BUG(jump_to_free),
};

int main(int argc, char **argv)
{
    for (int word = 1; word < argc; word++)
        for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++)
            if (!strcmp(argv[word], bugs[i].name))
                bugs[i].run();
    return 0;
}
// NOLINTEND(clang-analyzer-*,bugprone-signed-char-misuse,bugprone-suspicious-realloc-usage)
