/* Loading the fixed BPF program, and making its maps. */
#include "daemon/broker/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "arch/x86/x86.h"
#include "base/memory.h"
#include "daemon/broker/peer.h"
#include "daemon/broker/perf.h"
#include "daemon/engine/bpf/table.h"
#include "trap.skel.h"

enum { SPARE_SCRATCHES = 4 };

DEFINE_CLEANUP(struct trap_bpf *, trap_bpf__destroy)

static struct error *load_error(void)
{
    if (errno == EPERM)
        return error_new(ERROR_DENIED, "BPF needs root: run this with sudo");
    return error_new(ERROR_UNSUPPORTED,
                     "this kernel does not take our BPF program (%s); it needs "
                     "Linux 5.17 or later, with BTF",
                     strerror(errno));
}

static int make_shared_array(const char *name, uint32_t size)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

    return bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(uint32_t), size, 1, &options);
}

static int make_map_of_maps(const char *name, int pattern)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = pattern);

    return bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, name, sizeof(uint32_t), sizeof(uint32_t),
                          BPF_SEATS_MAX, &options);
}

struct error *loader_make_table(int *table)
{
    *table = make_shared_array("debugd_table", sizeof(struct bpf_table));
    return *table < 0 ? load_error() : NULL;
}

struct error *loader_make_ring(uint32_t size, int *ring)
{
    *ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "debugd_ring", 0, 0, size, NULL);
    return *ring < 0 ? load_error() : NULL;
}

struct error *loader_make_maps(struct bpf_maps *maps)
{
    AUTO_CLOSE int table = -1, ring = -1;

    if (arch_host() != &arch_x86_64)
        return error_new(ERROR_UNSUPPORTED, "there is no BPF program for %s", arch_host()->name);
    if (!getenv("DEBUGD_BPF_LOG"))
        libbpf_set_print(NULL);
    TRY(loader_make_ring(getpagesize(), &ring));
    TRY(loader_make_table(&table));
    maps->board = make_shared_array("debugd_board", sizeof(struct bpf_board));
    maps->tables = make_map_of_maps("debugd_tables", table);
    maps->rings = make_map_of_maps("debugd_rings", ring);
    maps->spare_table = TAKE_FD(table);
    if (maps->board >= 0 && maps->tables >= 0 && maps->rings >= 0)
        return NULL;

    struct error *error = load_error();
    loader_close_maps(maps);
    return error;
}

void loader_close_maps(const struct bpf_maps *maps)
{
    cleanup_close(&maps->board);
    cleanup_close(&maps->tables);
    cleanup_close(&maps->rings);
    cleanup_close(&maps->spare_table);
}

static struct error *load(enum bpf_entry entry, const struct bpf_maps *maps, int *program)
{
    AUTO(trap_bpf__destroy) struct trap_bpf *object = trap_bpf__open();

    if (!object)
        return load_error();
    struct bpf_program *const programs[BPF_ENTRY_COUNT] = {[BPF_ON_SLOT] = object->progs.on_slot,
                                                           [BPF_ON_UPROBE] =
                                                               object->progs.on_uprobe,
                                                           [BPF_ON_PEEK] = object->progs.on_peek};
    for (enum bpf_entry each = 0; each < BPF_ENTRY_COUNT; each++)
        bpf_program__set_autoload(programs[each], each == entry);
    object->rodata->pid_namespace = own_pid_namespace();
    object->rodata->scratch_count =
        entry == BPF_ON_PEEK ? 1
                             : perf_cpu_count() + (entry == BPF_ON_UPROBE ? SPARE_SCRATCHES : 0);
    if (bpf_map__set_max_entries(object->maps.scratches, object->rodata->scratch_count) ||
        bpf_map__reuse_fd(object->maps.board, maps->board) ||
        bpf_map__reuse_fd(object->maps.tables, maps->tables) ||
        bpf_map__reuse_fd(object->maps.rings, maps->rings) || trap_bpf__load(object))
        return load_error();
    *program = fcntl(bpf_program__fd(programs[entry]), F_DUPFD_CLOEXEC, 0);
    return NULL;
}

/* The machine's first perf event on a thread waits for an RCU grace period, some 15 ms. */
static void *wake_perf(UNUSED void *nothing)
{
    const struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = true};
    AUTO_CLOSE UNUSED const int event = perf_open(&dummy, 0, -1);

    return NULL;
}

struct error *loader_load(enum bpf_entry entry, const struct bpf_maps *maps, int *program)
{
    pthread_t meanwhile;
    const bool started = !pthread_create(&meanwhile, NULL, wake_perf, NULL);
    struct error *error = load(entry, maps, program);

    if (started)
        pthread_join(meanwhile, NULL);
    return error;
}
