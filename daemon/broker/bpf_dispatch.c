/* The one BPF program of all clients, and its board. */
#include "daemon/broker/bpf_dispatch.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/broker/lock.h"

/* A user's first clients get the whole ring, and a crowd gets smaller ones. */
enum { ROOMY_SEATS = 16, SMALL_RING_SIZE = 2 << 20 };

struct board {
    pthread_mutex_t loading; /* guards the maps and programs */
    struct bpf_maps maps;
    struct fd_list programs[BPF_ENTRY_COUNT];
    struct bpf_board *shared;

    pthread_mutex_t lock; /* guards what follows */
    bool seats[BPF_SEATS_MAX], slots[BPF_LISTENERS_MAX], listeners[BPF_LISTENERS_MAX];
    _Atomic uid_t seat_users[BPF_SEATS_MAX];
    _Atomic uint32_t last_group;
};

struct board *board_new(void)
{
    struct board *board = NEW(struct board);

    pthread_mutex_init(&board->loading, NULL);
    pthread_mutex_init(&board->lock, NULL);
    return board;
}

void board_free(struct board *board)
{
    for (size_t i = 0; i < BPF_ENTRY_COUNT; i++)
        fd_list_close(&board->programs[i]);
    if (board->shared) {
        munmap(board->shared, sizeof *board->shared);
        loader_close_maps(&board->maps);
    }
    free(board);
}

static struct error *make_maps(struct board *board)
{
    HOLD(&board->loading);

    if (board->shared)
        return NULL;
    TRY(loader_make_maps(&board->maps));
    void *shared =
        mmap(NULL, sizeof *board->shared, PROT_READ | PROT_WRITE, MAP_SHARED, board->maps.board, 0);
    if (shared == MAP_FAILED) {
        loader_close_maps(&board->maps);
        return error_errno("cannot map the BPF board");
    }
    board->shared = shared;
    return NULL;
}

struct error *board_program(struct board *board, enum bpf_entry entry, int *program)
{
    TRY(make_maps(board));

    HOLD(&board->loading);
    if (!board->programs[entry].count)
        TRY(loader_load(entry, &board->maps, board->programs));
    *program = board->programs[entry].fds[0];
    return NULL;
}

static struct error *take_place(struct board *board, bool *taken, size_t count, uint32_t *place)
{
    HOLD(&board->lock);
    bool *vacant = memchr(taken + 1, false, count - 1);

    if (!vacant)
        return error_new(ERROR_UNAVAILABLE, "the daemon is full: try again when others have left");
    *vacant = true;
    *place = vacant - taken;
    return NULL;
}

static void vacate(struct board *board, bool *taken)
{
    HOLD(&board->lock);

    *taken = false;
}

static uint32_t choose_ring_size(const struct seat *seat)
{
    struct board *board = seat->board;
    HOLD(&board->lock);
    size_t own = 0;

    board->seat_users[seat->place] = seat->memory.payer.user;
    for (size_t i = 0; i < BPF_SEATS_MAX; i++)
        own += board->seats[i] && board->seat_users[i] == seat->memory.payer.user;
    return own <= ROOMY_SEATS ? BPF_RING_SIZE : SMALL_RING_SIZE;
}

static void *place_inner_map(void *context)
{
    struct placing *placing = context;

    bpf_map_update_elem(placing->map, &placing->place, &placing->inner, BPF_ANY);
    placing->is_over = true;
    return NULL;
}

/* The entry is set at once, but the call then waits out an RCU grace period: tens of milliseconds,
 * which would be the better part of a client's start. */
static void start_placing(struct placing *placing, int map, uint32_t place, int inner)
{
    *placing = (struct placing){.map = map, .inner = inner, .place = place};
    placing->is_started = !pthread_create(&placing->thread, NULL, place_inner_map, placing);
    if (!placing->is_started)
        place_inner_map(placing);
}

static struct error *await_placing(const struct placing *placing)
{
    for (uint32_t id;; usleep(50)) {
        const bool was_over = placing->is_over;

        if (!bpf_map_lookup_elem(placing->map, &placing->place, &id))
            return NULL;
        if (was_over)
            return error_new(ERROR_FAILED, "the kernel does not take a client's BPF map");
    }
}

static struct error *furnish(struct seat *seat)
{
    struct board *board = seat->board;
    int program;

    TRY(make_maps(board));
    TRY(take_place(board, board->seats, BPF_SEATS_MAX, &seat->place));

    seat->ring_size = choose_ring_size(seat);
    TRY(charge_set(&seat->memory, ((seat->ring_size + sizeof(struct bpf_table)) >> 20) + 1));
    seat->table = __atomic_exchange_n(&board->maps.spare_table, -1, __ATOMIC_SEQ_CST);
    if (seat->table < 0)
        TRY(loader_make_table(&seat->table));
    start_placing(&seat->placings[0], board->maps.tables, seat->place, seat->table);
    TRY(loader_make_ring(seat->ring_size, &seat->ring));
    start_placing(&seat->placings[1], board->maps.rings, seat->place, seat->ring);
    TRY(await_placing(&seat->placings[0]));
    TRY(await_placing(&seat->placings[1]));
    return board_program(board, BPF_ON_SLOT, &program);
}

struct error *seat_new(struct board *board, struct payer payer, struct seat **result)
{
    struct seat *seat = NEW(struct seat);

    *seat = (struct seat){
        .board = board, .table = -1, .ring = -1, .memory = {payer, .resource = RESOURCE_MEMORY}};

    struct error *error = furnish(seat);
    if (error)
        seat_free(seat, true);
    else
        *result = seat;
    return error;
}

void seat_free(struct seat *seat, bool is_reused)
{
    if (!seat)
        return;
    /* Its ring takes a while to go, and should not shrink the next client's meanwhile. */
    seat->board->seat_users[seat->place] = (uid_t)-1;
    for (size_t i = 0; i < COUNT_OF(seat->placings); i++) {
        const struct placing *placing = &seat->placings[i];

        if (placing->is_started)
            pthread_join(placing->thread, NULL);
        if (placing->is_over && is_reused)
            bpf_map_delete_elem(placing->map, &placing->place);
    }
    cleanup_close(&seat->table);
    cleanup_close(&seat->ring);
    charge_clear(&seat->memory);
    vacate(seat->board, &seat->board->seats[seat->place]);
    free(seat);
}

struct error *board_add_slot(struct board *board, uint32_t sibling, uint32_t *place)
{
    struct bpf_slot *slots = board->shared->slots;

    TRY(take_place(board, board->slots, BPF_LISTENERS_MAX, place));
    slots[*place].sibling = sibling ? slots[sibling].sibling : *place;
    slots[*place].group = sibling ? slots[sibling].group : ++board->last_group;
    if (sibling)
        __atomic_store_n(&slots[sibling].sibling, *place, __ATOMIC_SEQ_CST);
    return NULL;
}

void board_remove_slot(struct board *board, uint32_t place)
{
    struct bpf_slot *slots = board->shared->slots, *before = &slots[place];

    while (before->sibling != place)
        before = &slots[before->sibling];
    __atomic_store_n(&before->sibling, slots[place].sibling, __ATOMIC_SEQ_CST);
    __atomic_store_n(&slots[place].group, 0, __ATOMIC_SEQ_CST);
    vacate(board, &board->slots[place]);
}

uint32_t board_group_of(const struct board *board, uint32_t place)
{
    return board->shared->slots[place].group;
}

struct error *board_add_listener(struct board *board, const struct bpf_listener *listener,
                                 uint32_t *place)
{
    TRY(take_place(board, board->listeners, BPF_LISTENERS_MAX, place));
    board->shared->listeners[*place] = *listener;
    return NULL;
}

bool board_remove_listener(struct board *board, uint32_t place)
{
    const bool was_refused = board->shared->listeners[place].flags & LISTEN_REFUSED;

    vacate(board, &board->listeners[place]);
    return was_refused;
}

/* The program walks the list meanwhile, so each change is one store. */
void board_link(struct board *board, uint32_t slot, uint32_t place, bool is_wider)
{
    struct bpf_listener *listener = &board->shared->listeners[place];

    if (is_wider)
        board_mark_wider(board, place);
    listener->slot = slot;
    listener->next = board->shared->slots[slot].first;
    __atomic_store_n(&board->shared->slots[slot].first, place, __ATOMIC_SEQ_CST);
}

void board_unlink(struct board *board, uint32_t place)
{
    struct bpf_listener *listeners = board->shared->listeners;
    uint16_t *link = &board->shared->slots[listeners[place].slot].first;

    while (*link != place)
        link = &listeners[*link].next;
    __atomic_store_n(link, listeners[place].next, __ATOMIC_SEQ_CST);
    __atomic_store_n(&listeners[place].slot, 0, __ATOMIC_SEQ_CST);
}

void board_mark_wider(struct board *board, uint32_t place)
{
    __atomic_fetch_or(&board->shared->listeners[place].flags, LISTEN_WIDER, __ATOMIC_SEQ_CST);
}
