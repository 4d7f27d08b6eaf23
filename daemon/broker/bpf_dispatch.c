/* Loads the BPF programs on demand, and edits the dispatch table that they read. */
#include "daemon/broker/bpf_dispatch.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "daemon/broker/lock.h"
#include "daemon/broker/perf.h"

/* A user's first clients get a ring of the full size, and any further ones a smaller ring. */
enum { FULL_RING_CLIENTS = 16, SMALL_RING_SIZE = 2 << 20 };

/* Hooking a tracepoint just after its last hook has gone waits for an RCU grace period, some 50 ms.
 * So the hooks on calls stay this long, for the next watch of a series. */
#define CALL_HOOKS_LINGER (250 * MILLISECOND)

/* Some programs' links to tracepoints, which stay for as long as they have users. */
struct hooks {
    struct fd_list links;
    size_t users;
};

struct bpf_dispatch {
    pthread_t preloader;
    bool has_preloader;

    pthread_mutex_t making_maps;
    struct bpf_maps maps;
    struct bpf_dispatch_table *shared;

    pthread_mutex_t loading; /* guards the programs and the hook on signals */
    struct fd_list programs[BPF_ENTRY_COUNT];
    struct fd_list signal_hook;

    /* The hooks on calls have a lock of their own, since the main thread must not await a load. */
    pthread_mutex_t hooking;
    struct hooks call_hooks, traced_call_hooks;
    int linger_timer;

    pthread_mutex_t lock; /* guards what follows */
    bool bpf_clients[BPF_CLIENTS_MAX], slots[BPF_SUBSCRIBERS_MAX], subscribers[BPF_SUBSCRIBERS_MAX];
    _Atomic uid_t bpf_client_users[BPF_CLIENTS_MAX];
    _Atomic uint32_t last_group;
};

struct bpf_dispatch *dispatch_new(void)
{
    struct bpf_dispatch *dispatch = NEW(struct bpf_dispatch);

    /* So that the events of another daemon are not taken for ours. */
    dispatch->last_group = (uint32_t)clock_now() / 2;
    dispatch->linger_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    pthread_mutex_init(&dispatch->making_maps, NULL);
    pthread_mutex_init(&dispatch->loading, NULL);
    pthread_mutex_init(&dispatch->hooking, NULL);
    pthread_mutex_init(&dispatch->lock, NULL);
    return dispatch;
}

void dispatch_free(struct bpf_dispatch *dispatch)
{
    /* So that a leak checker finds it even if the load ends just before the exit. */
    static struct bpf_dispatch *volatile abandoned UNUSED;

    /* The programs were not needed after all. The daemon's exit ends the load at once. */
    if (dispatch->has_preloader && pthread_tryjoin_np(dispatch->preloader, NULL)) {
        abandoned = dispatch;
        return;
    }
    cleanup_close(&dispatch->linger_timer);
    fd_list_close(&dispatch->call_hooks.links);
    fd_list_close(&dispatch->traced_call_hooks.links);
    fd_list_close(&dispatch->signal_hook);
    for (size_t i = 0; i < BPF_ENTRY_COUNT; i++)
        fd_list_close(&dispatch->programs[i]);
    if (dispatch->shared) {
        munmap(dispatch->shared, sizeof *dispatch->shared);
        bpf_loader_close_maps(&dispatch->maps);
    }
    free(dispatch);
}

static struct error *make_maps(struct bpf_dispatch *dispatch)
{
    HOLD(&dispatch->making_maps);

    if (dispatch->shared)
        return NULL;
    TRY(bpf_loader_make_maps(&dispatch->maps));
    void *shared = mmap(NULL, sizeof *dispatch->shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                        dispatch->maps.dispatch, 0);
    if (shared == MAP_FAILED) {
        bpf_loader_close_maps(&dispatch->maps);
        return error_errno("cannot map the BPF dispatch table");
    }
    dispatch->shared = shared;
    return NULL;
}

struct error *dispatch_program(struct bpf_dispatch *dispatch, enum bpf_entry entry, int *program)
{
    TRY(make_maps(dispatch));

    HOLD(&dispatch->loading);
    if (!dispatch->programs[entry].count)
        TRY(bpf_loader_load(entry, &dispatch->maps, dispatch->programs));
    *program = dispatch->programs[entry].fds[0];
    return NULL;
}

/* After a failure, whoever needs the programs tries again, and gets the error. */
static void *preload(void *dispatch)
{
    error_free(dispatch_program(dispatch, BPF_ON_SLOT, &(int){0}));
    return NULL;
}

void dispatch_preload(struct bpf_dispatch *dispatch)
{
    dispatch->has_preloader = !pthread_create(&dispatch->preloader, NULL, preload, dispatch);
}

/* The hook stays for as long as the program does. It costs other processes a few instructions for
 * each signal. */
static struct error *hook_signals(struct bpf_dispatch *dispatch)
{
    int program;

    TRY(dispatch_program(dispatch, BPF_ON_SIGNAL, &program));

    HOLD(&dispatch->loading);
    if (dispatch->signal_hook.count)
        return NULL;
    dispatch->signal_hook.fds[0] = bpf_raw_tracepoint_open("signal_deliver", program);
    if (dispatch->signal_hook.fds[0] < 0)
        return error_errno("cannot attach the BPF program to signals");
    dispatch->signal_hook.count = 1;
    return NULL;
}

static struct error *take_index(struct bpf_dispatch *dispatch, bool *taken, size_t count,
                                uint32_t *index)
{
    HOLD(&dispatch->lock);
    bool *unused = memchr(taken + 1, false, count - 1);

    if (!unused)
        return error_new(ERROR_UNAVAILABLE, "the daemon is full: try again when others have left");
    *unused = true;
    *index = unused - taken;
    return NULL;
}

static void release_index(struct bpf_dispatch *dispatch, bool *taken)
{
    HOLD(&dispatch->lock);

    *taken = false;
}

static uint32_t choose_ring_size(const struct bpf_client *bpf_client)
{
    struct bpf_dispatch *dispatch = bpf_client->dispatch;
    HOLD(&dispatch->lock);
    size_t own = 0;

    dispatch->bpf_client_users[bpf_client->index] = bpf_client->memory.account.user;
    for (size_t i = 0; i < BPF_CLIENTS_MAX; i++)
        own += dispatch->bpf_clients[i] &&
               dispatch->bpf_client_users[i] == bpf_client->memory.account.user;
    return own <= FULL_RING_CLIENTS ? BPF_RING_SIZE : SMALL_RING_SIZE;
}

static void *update_inner_map(void *context)
{
    struct map_update *map_update = context;

    bpf_map_update_elem(map_update->map, &map_update->index, &map_update->inner, BPF_ANY);
    map_update->is_over = true;
    return NULL;
}

/* The kernel sets the entry at once, but the call then waits for an RCU grace period. That takes
 * tens of milliseconds, most of a client's start-up, so another thread makes the call. */
static void start_map_update(struct map_update *map_update, int map, uint32_t index, int inner)
{
    *map_update = (struct map_update){.map = map, .inner = inner, .index = index};
    map_update->is_started =
        !pthread_create(&map_update->thread, NULL, update_inner_map, map_update);
    if (!map_update->is_started)
        update_inner_map(map_update);
}

static struct error *await_map_update(const struct map_update *map_update)
{
    for (uint32_t id;; usleep(50)) {
        const bool was_over = map_update->is_over;

        if (!bpf_map_lookup_elem(map_update->map, &map_update->index, &id))
            return NULL;
        if (was_over)
            return error_new(ERROR_FAILED, "the kernel does not take a client's BPF map");
    }
}

static struct error *set_up_maps(struct bpf_client *bpf_client)
{
    struct bpf_dispatch *dispatch = bpf_client->dispatch;
    int program;

    TRY(make_maps(dispatch));
    TRY(take_index(dispatch, dispatch->bpf_clients, BPF_CLIENTS_MAX, &bpf_client->index));

    bpf_client->ring_size = choose_ring_size(bpf_client);
    TRY(quota_usage_set(&bpf_client->memory,
                        ((bpf_client->ring_size + sizeof(struct bpf_table)) >> 20) + 1));
    bpf_client->table = __atomic_exchange_n(&dispatch->maps.spare_table, -1, __ATOMIC_SEQ_CST);
    if (bpf_client->table < 0)
        TRY(bpf_loader_make_table(&bpf_client->table));
    start_map_update(&bpf_client->map_updates[0], dispatch->maps.tables, bpf_client->index,
                     bpf_client->table);
    TRY(bpf_loader_make_ring(bpf_client->ring_size, &bpf_client->ring));
    start_map_update(&bpf_client->map_updates[1], dispatch->maps.rings, bpf_client->index,
                     bpf_client->ring);
    TRY(await_map_update(&bpf_client->map_updates[0]));
    TRY(await_map_update(&bpf_client->map_updates[1]));
    TRY(dispatch_program(dispatch, BPF_ON_SLOT, &program));
    return hook_signals(dispatch);
}

struct error *bpf_client_new(struct bpf_dispatch *dispatch, struct quota_account account,
                             struct bpf_client **result)
{
    struct bpf_client *bpf_client = NEW(struct bpf_client);

    *bpf_client = (struct bpf_client){.dispatch = dispatch,
                                      .table = -1,
                                      .ring = -1,
                                      .memory = {account, .resource = RESOURCE_MEMORY}};

    struct error *error = set_up_maps(bpf_client);
    if (error)
        bpf_client_free(bpf_client, true);
    else
        *result = bpf_client;
    return error;
}

void bpf_client_free(struct bpf_client *bpf_client, bool is_reused)
{
    if (!bpf_client)
        return;
    /* Freeing its ring takes a while. Stop counting it now, so that the user's next client does not
     * get a small one. */
    bpf_client->dispatch->bpf_client_users[bpf_client->index] = (uid_t)-1;
    for (size_t i = 0; i < COUNT_OF(bpf_client->map_updates); i++) {
        const struct map_update *map_update = &bpf_client->map_updates[i];

        if (map_update->is_started)
            pthread_join(map_update->thread, NULL);
        if (map_update->is_over && is_reused)
            bpf_map_delete_elem(map_update->map, &map_update->index);
    }
    cleanup_close(&bpf_client->table);
    cleanup_close(&bpf_client->ring);
    quota_usage_clear(&bpf_client->memory);
    release_index(bpf_client->dispatch, &bpf_client->dispatch->bpf_clients[bpf_client->index]);
    free(bpf_client);
}

struct error *dispatch_add_slot(struct bpf_dispatch *dispatch, struct slot_owner owner,
                                uint32_t sibling, uint32_t *index)
{
    struct bpf_slot *slots = dispatch->shared->slots;

    TRY(take_index(dispatch, dispatch->slots, BPF_SUBSCRIBERS_MAX, index));
    slots[*index] =
        (struct bpf_slot){.sibling = sibling ? slots[sibling].sibling : *index, .owner = owner};
    slots[*index].group = sibling ? slots[sibling].group : ++dispatch->last_group;
    if (sibling)
        __atomic_store_n(&slots[sibling].sibling, *index, __ATOMIC_SEQ_CST);
    return NULL;
}

static uint16_t *bucket_for(const struct bpf_dispatch *dispatch, const struct bpf_slot *slot)
{
    return &dispatch->shared->buckets[bucket_of(slot->address_space, slot->thread)];
}

/* `slot` will not see the writes of the other's process unless that one passes them on. */
static void note_other_process(const struct bpf_slot *slot, struct bpf_slot *other)
{
    if (slot->address_space == other->address_space && slot->process != other->process &&
        !(slot->flags & (SLOT_COVERS_CHILDREN | SLOT_ONE_THREAD)))
        other->flags |= SLOT_HAS_OTHER_PROCESSES;
}

static void count_kernel_read_slot(const struct bpf_dispatch *dispatch, const struct bpf_slot *slot,
                                   int more)
{
    if (slot->flags & SLOT_KERNEL_READS)
        dispatch->shared->kernel_read_slots[slot->address_space % BPF_ADDRESS_SPACE_COUNTS] += more;
}

static void add_to_bucket(struct bpf_dispatch *dispatch, uint32_t index)
{
    HOLD(&dispatch->lock);
    struct bpf_slot *slots = dispatch->shared->slots, *slot = &slots[index];
    uint16_t *first = bucket_for(dispatch, slot);

    for (uint32_t other = *first; other; other = slots[other].next_in_bucket) {
        note_other_process(slot, &slots[other]);
        note_other_process(&slots[other], slot);
    }
    count_kernel_read_slot(dispatch, slot, 1);
    slot->next_in_bucket = *first;
    __atomic_store_n(first, index, __ATOMIC_SEQ_CST);
}

/* The slot keeps its link to the next one, since a BPF program may be reading it just now. */
static void remove_from_bucket(struct bpf_dispatch *dispatch, uint32_t index)
{
    HOLD(&dispatch->lock);
    struct bpf_slot *slots = dispatch->shared->slots, *slot = &slots[index];
    uint16_t *link = bucket_for(dispatch, slot);

    count_kernel_read_slot(dispatch, slot, -1);
    while (*link != index)
        link = &slots[*link].next_in_bucket;
    __atomic_store_n(link, slot->next_in_bucket, __ATOMIC_SEQ_CST);
}

/* Runs a program whose one argument is the index of a slot or a subscriber. */
static struct error *run_query(struct bpf_dispatch *dispatch, enum bpf_entry entry, uint64_t index,
                               bool *answer)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &index, .ctx_size_in = sizeof index);
    int program;

    TRY(dispatch_program(dispatch, entry, &program));
    if (bpf_prog_test_run_opts(program, &run))
        return error_errno("cannot run the BPF program that examines a process");
    *answer = run.retval;
    return NULL;
}

struct error *dispatch_find_open_calls(struct bpf_dispatch *dispatch, uint32_t subscriber)
{
    return run_query(dispatch, BPF_ON_CALL_QUERY, subscriber, &(bool){false});
}

struct error *dispatch_tie_slot(struct bpf_dispatch *dispatch, uint32_t index, pid_t tid,
                                uint32_t flags, bool *is_shared)
{
    struct bpf_slot *slot = &dispatch->shared->slots[index];
    AUTO_CLOSE const int handle = perf_open_handle(tid);

    if (handle < 0)
        return perf_slot_error();
    slot->flags = flags;
    TRY(run_query(dispatch, BPF_ON_OWNER_QUERY, index, is_shared));
    if (!slot->address_space)
        return error_new(ERROR_GONE, "thread %d has ended", tid);
    add_to_bucket(dispatch, index);
    return NULL;
}

uint64_t dispatch_set_old_cookie(struct bpf_dispatch *dispatch, uint32_t index, uint64_t cookie)
{
    struct bpf_slot *slot = &dispatch->shared->slots[index];

    __atomic_store_n(&slot->old_cookie, cookie, __ATOMIC_SEQ_CST);
    return take_count(&slot->new_foreign_traps);
}

uint64_t dispatch_clones(const struct bpf_dispatch *dispatch, uint32_t index)
{
    const uint64_t address_space = dispatch->shared->slots[index].address_space;

    return __atomic_load_n(&dispatch->shared->clones[address_space % BPF_ADDRESS_SPACE_COUNTS],
                           __ATOMIC_SEQ_CST);
}

uint64_t dispatch_foreign_traps(const struct bpf_dispatch *dispatch, uint32_t index)
{
    return __atomic_load_n(&dispatch->shared->slots[index].foreign_traps, __ATOMIC_SEQ_CST);
}

static bool add_hook(struct hooks *hooks, const char *tracepoint, int program)
{
    const int link = bpf_raw_tracepoint_open(tracepoint, program);

    if (link >= 0)
        hooks->links.fds[hooks->links.count++] = link;
    return link >= 0;
}

static struct error *give_up_hooks(struct hooks *hooks)
{
    struct error *error = error_errno("cannot attach the BPF program to system calls");

    fd_list_close(&hooks->links);
    return error;
}

/* The caller holds `hooking`. */
static void release_hooks(const struct bpf_dispatch *dispatch, struct hooks *hooks)
{
    if (!--hooks->users)
        timerfd_settime(dispatch->linger_timer, 0,
                        &(struct itimerspec){.it_value.tv_nsec = CALL_HOOKS_LINGER}, NULL);
}

struct error *dispatch_hook_calls(struct bpf_dispatch *dispatch)
{
    struct hooks *hooks = &dispatch->call_hooks;
    int program;

    TRY(dispatch_program(dispatch, BPF_AFTER_CALL, &program));

    HOLD(&dispatch->hooking);
    /* A kernel without io_uring has no such tracepoint. */
    if (!hooks->links.count &&
        (!add_hook(hooks, "sys_exit", program) || !add_hook(hooks, "sched_process_exit", program) ||
         (!add_hook(hooks, "io_uring_complete", program) && errno != ENOENT)))
        return give_up_hooks(hooks);
    hooks->users++;
    return NULL;
}

void dispatch_unhook_calls(struct bpf_dispatch *dispatch)
{
    HOLD(&dispatch->hooking);

    release_hooks(dispatch, &dispatch->call_hooks);
}

struct error *dispatch_add_traced_process(struct bpf_dispatch *dispatch, pid_t pid)
{
    struct hooks *hooks = &dispatch->traced_call_hooks;
    int on_signal, on_entry, on_exit;

    TRY(dispatch_program(dispatch, BPF_ON_SIGNAL_SENT, &on_signal));
    TRY(dispatch_program(dispatch, BPF_BEFORE_TRACED_CALL, &on_entry));
    TRY(dispatch_program(dispatch, BPF_AFTER_TRACED_CALL, &on_exit));

    HOLD(&dispatch->hooking);
    struct traced_process *process = traced_process_at(dispatch->shared, pid);
    if (process->pid)
        return error_new(ERROR_UNAVAILABLE, "another process has that entry of the BPF table");
    if (!hooks->links.count &&
        (!add_hook(hooks, "signal_generate", on_signal) ||
         !add_hook(hooks, "sys_enter", on_entry) || !add_hook(hooks, "sys_exit", on_exit)))
        return give_up_hooks(hooks);
    hooks->users++;
    process->ignored_kinds = 0;
    __atomic_store_n(&process->pid, pid, __ATOMIC_SEQ_CST);
    return NULL;
}

void dispatch_remove_traced_process(struct bpf_dispatch *dispatch, pid_t pid)
{
    HOLD(&dispatch->hooking);

    __atomic_store_n(&traced_process_at(dispatch->shared, pid)->pid, 0, __ATOMIC_SEQ_CST);
    release_hooks(dispatch, &dispatch->traced_call_hooks);
}

struct call_start dispatch_find_call_start(const struct bpf_dispatch *dispatch, pid_t pid,
                                           pid_t tid)
{
    const struct interrupted_call call =
        *(const volatile struct interrupted_call *)interrupted_call_at(dispatch->shared, tid);

    return call.check == check_of_call(call, pid, tid)
               ? (struct call_start){call.entry_time, call.control_size}
               : (struct call_start){0};
}

static void remove_unused_call_hooks(void *context)
{
    struct bpf_dispatch *dispatch = context;
    const bool is_due = read(dispatch->linger_timer, &(uint64_t){0}, sizeof(uint64_t)) > 0;
    HOLD(&dispatch->hooking);

    if (is_due && !dispatch->call_hooks.users)
        fd_list_close(&dispatch->call_hooks.links);
    if (is_due && !dispatch->traced_call_hooks.users)
        fd_list_close(&dispatch->traced_call_hooks.links);
}

struct source *dispatch_add_timer(struct bpf_dispatch *dispatch, struct event_base *loop)
{
    return source_readable(loop, fcntl(dispatch->linger_timer, F_DUPFD_CLOEXEC, 0),
                           remove_unused_call_hooks, dispatch);
}

void dispatch_remove_slot(struct bpf_dispatch *dispatch, uint32_t index)
{
    struct bpf_slot *slots = dispatch->shared->slots, *before = &slots[index];

    if (slots[index].address_space)
        remove_from_bucket(dispatch, index);

    while (before->sibling != index)
        before = &slots[before->sibling];
    __atomic_store_n(&before->sibling, slots[index].sibling, __ATOMIC_SEQ_CST);
    __atomic_store_n(&slots[index].group, 0, __ATOMIC_SEQ_CST);
    release_index(dispatch, &dispatch->slots[index]);
}

uint32_t dispatch_group_of(const struct bpf_dispatch *dispatch, uint32_t index)
{
    return dispatch->shared->slots[index].group;
}

bool dispatch_is_blocked(const struct bpf_dispatch *dispatch, uint32_t index)
{
    return dispatch->shared->slots[index].flags & SLOT_IS_BLOCKED;
}

void dispatch_set_machine_slot(struct bpf_dispatch *dispatch, uint32_t index)
{
    __atomic_store_n(&dispatch->shared->machine_slot, index, __ATOMIC_SEQ_CST);
}

struct error *dispatch_add_subscriber(struct bpf_dispatch *dispatch,
                                      const struct bpf_subscriber *subscriber, uint32_t *index)
{
    TRY(take_index(dispatch, dispatch->subscribers, BPF_SUBSCRIBERS_MAX, index));
    dispatch->shared->subscribers[*index] = *subscriber;
    return NULL;
}

bool dispatch_remove_subscriber(struct bpf_dispatch *dispatch, uint32_t index)
{
    const bool was_refused = dispatch->shared->subscribers[index].flags & SUBSCRIBER_REFUSED;

    release_index(dispatch, &dispatch->subscribers[index]);
    return was_refused;
}

/* The BPF program may be walking the list, so each change is a single store. */
void dispatch_link(struct bpf_dispatch *dispatch, uint32_t slot, uint32_t index, bool is_wider)
{
    struct bpf_subscriber *subscriber = &dispatch->shared->subscribers[index];

    if (is_wider)
        dispatch_mark_wider(dispatch, index);
    subscriber->slot = slot;
    subscriber->next = dispatch->shared->slots[slot].first;
    __atomic_store_n(&dispatch->shared->slots[slot].first, index, __ATOMIC_SEQ_CST);
}

void dispatch_unlink(struct bpf_dispatch *dispatch, uint32_t index)
{
    struct bpf_subscriber *subscribers = dispatch->shared->subscribers;
    uint16_t *link = &dispatch->shared->slots[subscribers[index].slot].first;

    while (*link != index)
        link = &subscribers[*link].next;
    __atomic_store_n(link, subscribers[index].next, __ATOMIC_SEQ_CST);
    __atomic_store_n(&subscribers[index].slot, 0, __ATOMIC_SEQ_CST);
}

void dispatch_mark_wider(struct bpf_dispatch *dispatch, uint32_t index)
{
    __atomic_fetch_or(&dispatch->shared->subscribers[index].flags, SUBSCRIBER_WIDER,
                      __ATOMIC_SEQ_CST);
}
