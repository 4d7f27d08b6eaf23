/* The one BPF program of all clients, and the board that tells it who listens to each slot.
 * Any thread may call these. */
#pragma once

#include <pthread.h>

#include "daemon/broker/bpf_loader.h"
#include "daemon/broker/quota.h"
#include "daemon/ipc/shared_maps.h"

struct board;

/* Nothing is loaded until it is needed. */
struct board *board_new(void);
void board_free(struct board *board);

/* The descriptor stays the board's. */
MUST_USE struct error *board_program(struct board *board, enum bpf_entry entry, int *program);

/* A map's entry that is being set. */
struct placing {
    int map, inner;
    uint32_t place;
    pthread_t thread;
    bool is_started;
    _Atomic bool is_over;
};

/* One client's table and ring. */
struct seat {
    struct board *board;
    uint32_t place;
    int table, ring;
    uint32_t ring_size;
    struct charge memory;
    struct placing placings[2];
};

MUST_USE struct error *seat_new(struct board *board, struct payer payer, struct seat **seat);
/* It has no listeners left. Without `is_reused`, its memory stays until the board goes. */
void seat_free(struct seat *seat, bool is_reused);

/* These need a seat. Places are never 0. */
/* `sibling` is a slot of the same program in the same process, or 0. The caller keeps others from
 * changing that process's slots meanwhile. */
MUST_USE struct error *board_add_slot(struct board *board, uint32_t sibling, uint32_t *place);
void board_remove_slot(struct board *board, uint32_t place);
uint32_t board_group_of(const struct board *board, uint32_t place);

MUST_USE struct error *board_add_listener(struct board *board, const struct bpf_listener *listener,
                                          uint32_t *place);
/* Returns whether the program has refused it a trap. */
bool board_remove_listener(struct board *board, uint32_t place);

/* The caller keeps others from changing the same slot meanwhile. */
void board_link(struct board *board, uint32_t slot, uint32_t place, bool is_wider);
void board_unlink(struct board *board, uint32_t place);
void board_mark_wider(struct board *board, uint32_t place);
