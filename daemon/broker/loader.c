/* Loading the fixed BPF program. */
#include "daemon/broker/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "arch/x86/x86.h"
#include "base/memory.h"
#include "daemon/broker/perf.h"
#include "trap.skel.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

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

static struct error *load(enum bpf_entry entry, const struct loaded_bpf *sibling,
                          struct loaded_bpf **loaded)
{
    struct stat namespace;

    if (arch_host() != &arch_x86_64)
        return error_new(ERROR_UNSUPPORTED, "there is no BPF program for %s", arch_host()->name);
    if (stat("/proc/self/ns/pid", &namespace))
        return error_errno("cannot read /proc/self/ns/pid");
    if (!getenv("DEBUGD_BPF_LOG"))
        libbpf_set_print(NULL);

    AUTO(trap_bpf__destroy) struct trap_bpf *object = trap_bpf__open();
    if (!object)
        return load_error();
    struct bpf_program *const programs[] = {
        [BPF_ON_SLOT] = object->progs.on_slot, [BPF_ON_UPROBE] = object->progs.on_uprobe};
    bpf_program__set_autoload(programs[!entry], false);
    object->rodata->pid_namespace = namespace.st_ino == FIRST_PID_NAMESPACE ? 0 : namespace.st_ino;
    object->rodata->scratch_count =
        libbpf_num_possible_cpus() + (entry == BPF_ON_UPROBE ? SPARE_SCRATCHES : 0);
    if (bpf_map__set_max_entries(object->maps.scratches, object->rodata->scratch_count) ||
        (sibling && (bpf_map__reuse_fd(object->maps.table, sibling->table) ||
                     bpf_map__reuse_fd(object->maps.ring, sibling->ring))) ||
        trap_bpf__load(object))
        return load_error();

    /* Only descriptors are kept: a later worker would inherit the object's mappings. */
    *loaded = NEW(struct loaded_bpf);
    **loaded =
        (struct loaded_bpf){.program = fcntl(bpf_program__fd(programs[entry]), F_DUPFD_CLOEXEC, 0),
                            .table = fcntl(bpf_map__fd(object->maps.table), F_DUPFD_CLOEXEC, 0),
                            .ring = fcntl(bpf_map__fd(object->maps.ring), F_DUPFD_CLOEXEC, 0)};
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

struct error *loader_load(enum bpf_entry entry, const struct loaded_bpf *sibling,
                          struct loaded_bpf **loaded)
{
    pthread_t meanwhile;
    const bool started = !pthread_create(&meanwhile, NULL, wake_perf, NULL);
    struct error *error = load(entry, sibling, loaded);

    if (started)
        pthread_join(meanwhile, NULL);
    return error;
}

void loader_free(struct loaded_bpf *loaded)
{
    if (!loaded)
        return;
    cleanup_close(&loaded->program);
    cleanup_close(&loaded->table);
    cleanup_close(&loaded->ring);
    free(loaded);
}
