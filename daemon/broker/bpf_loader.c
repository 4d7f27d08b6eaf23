/* Picks the BPF object that is built in for this CPU, configures it, and loads it with libbpf. */
#include "daemon/broker/bpf_loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/arm64/arm64.h"
#include "arch/x86/x86.h"
#include "base/memory.h"
#include "daemon/broker/bpf_background.h"
#include "daemon/broker/kernel_types.h"
#include "daemon/broker/peer.h"
#include "daemon/broker/perf.h"
#include "daemon/broker/refusal.h"
#include "daemon/broker/uprobe.h"
#include "daemon/ipc/shared_maps.h"

#include "arm64.skel.h"
#include "x86.skel.h"

struct port {
    const struct arch *arch;
    const void *(*bytes)(size_t *size);
    const char *oldest_kernel;
};

/* The kernel functions that a program hooks, under each name that they have had. */
static const struct {
    const char *program, *functions[2];
} renamed_hooks[] = {
    {"after_step", {"try_step_suspended_breakpoints", "reinstall_suspended_bps"}},
    {"on_watchpoint", {"do_watchpoint", "watchpoint_handler"}},
};

static const struct port ports[] = {
    {&arch_x86_64, x86_bpf__elf_bytes, "5.17"},
    {&arch_arm64, arm64_bpf__elf_bytes, "6.4"},
};

static const char *const entry_names[BPF_ENTRY_COUNT] = {
    [BPF_ON_SLOT] = "on_slot",
    [BPF_ON_THREAD_QUERY] = "on_thread_query",
    [BPF_ON_OWNER_QUERY] = "on_owner_query",
    [BPF_ON_CALL_QUERY] = "on_call_query",
    [BPF_AFTER_CALL] = "on_call_exit",
    [BPF_ON_SIGNAL] = "on_signal",
    [BPF_ON_UPROBE] = "on_uprobe",
    [BPF_ON_PEEK] = "on_peek",
    [BPF_ON_SIGNAL_SENT] = "on_signal_sent",
    [BPF_BEFORE_TRACED_CALL] = "on_traced_call_entry",
    [BPF_AFTER_TRACED_CALL] = "on_traced_call_exit"};

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

static const struct port *host_port(void)
{
    for (const struct port *port = ports; port < ports + COUNT_OF(ports); port++)
        if (port->arch == arch_host())
            return port;
    return NULL;
}

static struct error *load_error(void)
{
    const int cause = errno;

    if (!is_privileged())
        return error_new(ERROR_DENIED, "BPF needs root: run this with sudo");

    const char *prohibition = find_prohibition(SYS_bpf, cause);
    if (prohibition)
        return error_new(ERROR_UNAVAILABLE, "BPF cannot be used, because %s", prohibition);
    return error_new(ERROR_UNAVAILABLE,
                     "this kernel does not take our BPF program (%s); it needs "
                     "Linux %s or later, with BTF",
                     strerror(cause), host_port()->oldest_kernel);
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
                          BPF_CLIENTS_MAX, &options);
}

struct error *bpf_loader_make_table(int *table)
{
    *table = make_shared_array("debugd_table", sizeof(struct bpf_table));
    return *table < 0 ? load_error() : NULL;
}

struct error *bpf_loader_make_ring(uint32_t size, int *ring)
{
    *ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "debugd_ring", 0, 0, size, NULL);
    return *ring < 0 ? load_error() : NULL;
}

struct error *bpf_loader_make_maps(struct bpf_maps *maps)
{
    AUTO_CLOSE int table = -1, ring = -1;

    if (!host_port())
        return error_new(ERROR_UNSUPPORTED, "there is no BPF program for %s", arch_host()->name);
    if (!getenv("DEBUGD_BPF_LOG"))
        libbpf_set_print(NULL);
    TRY(bpf_loader_make_ring(getpagesize(), &ring));
    TRY(bpf_loader_make_table(&table));
    maps->dispatch = make_shared_array("debugd_dispatch", sizeof(struct bpf_dispatch_table));
    maps->tables = make_map_of_maps("debugd_tables", table);
    maps->rings = make_map_of_maps("debugd_rings", ring);
    maps->spare_table = TAKE_FD(table);
    if (maps->dispatch >= 0 && maps->tables >= 0 && maps->rings >= 0)
        return NULL;

    struct error *error = load_error();
    bpf_loader_close_maps(maps);
    return error;
}

void bpf_loader_close_maps(const struct bpf_maps *maps)
{
    cleanup_close(&maps->dispatch);
    cleanup_close(&maps->tables);
    cleanup_close(&maps->rings);
    cleanup_close(&maps->spare_table);
}

static bool is_helper(const struct bpf_program *program)
{
    return bpf_program__type(program) == BPF_PROG_TYPE_TRACING;
}

/* A helper is a program that hooks a kernel function. It has no entry of its own, and belongs to
 * BPF_ON_SLOT. */
static enum bpf_entry entry_of(const struct bpf_program *program)
{
    for (enum bpf_entry entry = 0; entry < BPF_ENTRY_COUNT; entry++)
        if (!strcmp(bpf_program__name(program), entry_names[entry]))
            return entry;
    return BPF_ON_SLOT;
}

/* Returns the first of the entries that are loaded together with this one. */
static enum bpf_entry main_entry(enum bpf_entry entry)
{
    return entry < BPF_ON_UPROBE ? BPF_ON_SLOT : MIN(entry, BPF_ON_SIGNAL_SENT);
}

static void choose_programs(struct bpf_object *object, enum bpf_entry entry)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, object)
        bpf_program__set_autoload(program, main_entry(entry_of(program)) == entry);
    program = bpf_object__find_program_by_name(object, entry_names[BPF_ON_UPROBE]);
    bpf_program__set_expected_attach_type(program, uprobe_attach_type());
    for (size_t i = 0; entry == BPF_ON_SLOT && i < COUNT_OF(renamed_hooks); i++) {
        program = bpf_object__find_program_by_name(object, renamed_hooks[i].program);
        if (program && bpf_program__set_attach_target(program, 0, renamed_hooks[i].functions[0]))
            bpf_program__set_attach_target(program, 0, renamed_hooks[i].functions[1]);
    }
}

static bool configure_maps(const struct bpf_object *object, enum bpf_entry entry,
                           const struct bpf_maps *maps)
{
    const struct bpf_settings settings = {
        own_pid_namespace(), entry >= BPF_ON_PEEK ? 1 : perf_cpu_count() + BPF_SPARE_SCRATCHES};

    return !bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"),
                                       &settings, sizeof settings) &&
           !bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "scratches"),
                                     settings.scratch_count) &&
           !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "dispatch"), maps->dispatch) &&
           !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "tables"), maps->tables) &&
           !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "rings"), maps->rings);
}

static bool keep(struct fd_list *loaded, int fd)
{
    if (fd >= 0)
        loaded->fds[loaded->count++] = fd;
    return fd >= 0;
}

/* Takes the descriptors of the programs. `failure` is the load's errno, or 0. Returns the first
 * errno that there was, once every program has finished loading. */
static int keep_programs(const struct bpf_object *object, int failure, struct fd_list *programs)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, object)
        if (bpf_program__autoload(program) && !is_helper(program) &&
            !keep(&programs[entry_of(program)], bpf_background_finish(program)))
            failure = failure ?: errno;
    return failure;
}

static bool attach_helpers(const struct bpf_object *object, struct fd_list *programs)
{
    struct bpf_program *program;

    bpf_object__for_each_program (program, object)
        if (bpf_program__autoload(program) && is_helper(program) &&
            !keep(&programs[entry_of(program)],
                  bpf_raw_tracepoint_open(NULL, bpf_program__fd(program))))
            return false;
    return true;
}

/* libbpf would read all of the kernel's BTF to resolve this one call. A kernel without the function
 * finds the call in dead code. */
static bool resolve_cast(struct bpf_program *program, uint32_t function_id)
{
    const size_t count = bpf_program__insn_cnt(program);
    AUTO_FREE struct bpf_insn *insns = xmemdup(bpf_program__insns(program), count * sizeof *insns);

    for (struct bpf_insn *insn = insns; function_id && insn < insns + count; insn++)
        if (insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg && insn->imm == BPF_CAST_CONTEXT) {
            insn->src_reg = BPF_PSEUDO_KFUNC_CALL;
            insn->imm = (int32_t)function_id;
        }
    return !bpf_program__set_insns(program, insns, count);
}

static bool find_kernel_types(const struct bpf_object *object, int file)
{
    uint32_t cast;

    return kernel_types_extract(bpf_object__btf(object), file, "bpf_cast_to_kern_ctx", &cast) &&
           resolve_cast(bpf_object__find_program_by_name(object, entry_names[BPF_ON_SLOT]), cast);
}

static struct error *load(enum bpf_entry entry, const struct bpf_maps *maps,
                          struct fd_list *programs)
{
    size_t size;
    const void *bytes = host_port()->bytes(&size);
    AUTO_CLOSE const int types = memfd_create("debugd-btf", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", types);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);

    bpf_background_enable();
    AUTO(bpf_object__close) struct bpf_object *object = bpf_object__open_mem(bytes, size, &options);

    if (!object)
        return load_error();
    if (!bpf_object__find_program_by_name(object, entry_names[entry]))
        return error_new(ERROR_UNSUPPORTED, "BPF cannot do that on %s", arch_host()->name);
    choose_programs(object, entry);
    if (!configure_maps(object, entry, maps) || !find_kernel_types(object, types))
        return load_error();
    errno = keep_programs(object, bpf_object__load(object) ? errno : 0, programs);
    return errno || !attach_helpers(object, programs) ? load_error() : NULL;
}

/* The machine's first perf event on a thread waits for an RCU grace period, some 15 ms, so this
 * runs while the program loads. It returns what forbids perf, if anything does. */
static void *try_perf(UNUSED void *nothing)
{
    const struct perf_event_attr dummy = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = true};
    AUTO_CLOSE const int event = perf_open(&dummy, 0, -1);

    return event < 0 ? (void *)find_prohibition(SYS_perf_event_open, errno) : NULL;
}

struct error *bpf_loader_load(enum bpf_entry entry, const struct bpf_maps *maps,
                              struct fd_list programs[BPF_ENTRY_COUNT])
{
    pthread_t meanwhile;
    const bool started = !pthread_create(&meanwhile, NULL, try_perf, NULL);
    struct error *error = load(main_entry(entry), maps, programs);
    void *prohibition = NULL;

    if (started)
        pthread_join(meanwhile, &prohibition);
    if (!error && prohibition)
        error = error_new(ERROR_UNAVAILABLE, "BPF needs perf, and %s", (const char *)prohibition);
    for (enum bpf_entry each = 0; error && each < BPF_ENTRY_COUNT; each++)
        if (main_entry(each) == main_entry(entry))
            fd_list_close(&programs[each]);
    return error;
}
