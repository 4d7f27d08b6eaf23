/* Places uprobes, by a BPF link where the kernel's is sound and otherwise by a perf event. */
#include "daemon/broker/uprobe.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/proc.h"
#include "daemon/broker/perf.h"

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which Debian 12's headers lack. */
enum { ATTACH_UPROBE_MULTI = 48 };

struct uprobe_link {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags, pid, padding;
};

struct code_search {
    uint64_t address, offset;
    char *name; /* under /proc/PID */
};

static void match_mapping(const struct mapping *mapping, void *context)
{
    struct code_search *search = context;

    if (search->address < mapping->start || search->address >= mapping->end || !mapping->inode ||
        mapping->shared || mapping->protection != (PROT_READ | PROT_EXEC))
        return;
    search->offset = search->address - mapping->start + mapping->offset;
    search->name = xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
}

/* Finds the file that is mapped at `address`. `*file` is an O_PATH descriptor for the caller. */
static struct error *open_mapped_file(int dir, uint64_t address, int *file, uint64_t *offset)
{
    struct code_search search = {.address = address};
    struct stat status;

    proc_mappings(dir, match_mapping, &search);

    AUTO_FREE const char *name = search.name;
    *offset = search.offset;
    if (name && (*file = openat(dir, name, O_PATH | O_CLOEXEC)) < 0)
        return error_errno("cannot open the file for a uprobe");
    if (!name || fstat(*file, &status) || !S_ISREG(status.st_mode))
        return error_new(ERROR_UNSUPPORTED, "a uprobe needs code from a file");
    return NULL;
}

static char *path_of(int file)
{
    return xasprintf("/proc/self/fd/%d", file);
}

/* The process may have become one that the client may not trace. Even an error would then tell
 * where its code lies. */
static struct error *find_code(const struct authorized_target *target, int dir, uint64_t address,
                               int *file, uint64_t *offset)
{
    AUTO(error_free) struct error *error = open_mapped_file(dir, address, file, offset);

    return authorized_target_confirm(target, 0) ?: TAKE(error);
}

/* On overlayfs a uprobe goes into another file than the one whose owner we see. And the kernel
 * holds up every fork while it reads the page, which a user's FUSE server could make last for ever.
 */
static bool is_on_local_file_system(int file)
{
    struct statfs status;

    if (fstatfs(file, &status))
        return false;

    /* On Alpha the field is a signed int. */
    const uint32_t type = status.f_type;
    return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == F2FS_SUPER_MAGIC || type == TMPFS_MAGIC;
}

/* A uprobe outlasts an exec, and can lie at any byte. In a file that a set-uid program maps, it
 * would let a user change that program's code. So a user gets one only in a file that the user
 * could rewrite anyway, without its losing any privilege. */
static struct error *check_file(const struct peer *peer, int file)
{
    AUTO_FREE char *path = path_of(file);
    struct stat status;

    if (peer->is_guarded &&
        (!is_on_local_file_system(file) || fstat(file, &status) || status.st_uid != peer->user ||
         (status.st_mode & (S_ISUID | S_ISGID)) ||
         getxattr(path, "security.capability", NULL, 0) > 0))
        return error_new(ERROR_UNSUPPORTED,
                         "a user gets uprobes only in their own unprivileged files on a local "
                         "file system: use the ptrace engine");
    return NULL;
}

struct error *uprobe_read_code(const struct authorized_target *target, uint64_t address,
                               uint8_t code[VALUE_MAX])
{
    AUTO_CLOSE int file = -1;
    uint64_t offset;

    TRY(find_code(target, target->dir, address, &file, &offset));

    AUTO_FREE char *path = path_of(file);
    AUTO_CLOSE const int readable = open(path, O_RDONLY | O_CLOEXEC);
    memset(code, 0, VALUE_MAX);
    if (readable < 0 || pread(readable, code, INSN_MAX_LENGTH, (off_t)offset) < 0)
        return error_errno("cannot read the instruction for a uprobe");
    return NULL;
}

int uprobe_attach_type(void)
{
    return uprobes_outlive_main_thread() ? ATTACH_UPROBE_MULTI : 0;
}

static int open_link(const char *path, uint64_t offset, pid_t pid, int program, uint64_t cookie)
{
    const struct uprobe_link request = {.program = program,
                                        .attach_type = ATTACH_UPROBE_MULTI,
                                        .path = (uintptr_t)path,
                                        .offsets = (uintptr_t)&offset,
                                        .cookies = (uintptr_t)&cookie,
                                        .count = 1,
                                        .pid = pid};

    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

static int open_perf_uprobe(const char *path, uint64_t offset, pid_t tid, bool is_disabled)
{
    AUTO_FREE char *type = proc_read(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", NULL);

    if (!type)
        return -1;

    const struct perf_event_attr attributes = {.type = strtoul(type, NULL, 10),
                                               .disabled = is_disabled,
                                               .uprobe_path = (uintptr_t)path,
                                               .probe_offset = offset};
    return perf_open(&attributes, tid, -1);
}

static int open_event(const char *path, uint64_t offset, pid_t pid, int program, uint64_t cookie)
{
    AUTO_CLOSE const int event = open_perf_uprobe(path, offset, pid, false);
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    return event < 0 ? -1 : bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

struct error *uprobe_open(const struct peer *peer, const struct authorized_target *target,
                          uint64_t address, int program, uint64_t cookie, int *link)
{
    AUTO_CLOSE int file = -1;
    uint64_t offset;

    TRY(find_code(target, target->dir, address, &file, &offset));
    TRY(check_file(peer, file));

    AUTO_FREE char *path = path_of(file);
    *link =
        (uprobe_attach_type() ? open_link : open_event)(path, offset, target->pid, program, cookie);
    return *link < 0 ? error_errno("the kernel cannot place a uprobe there") : NULL;
}

/* /proc/TID has the map_files that the directory under task/ lacks. */
struct error *uprobe_pin(const struct peer *peer, const struct authorized_target *target,
                         uint64_t address, pid_t tid, int *event)
{
    AUTO_CLOSE int dir = -1, file = -1;
    uint64_t offset;

    TRY(proc_open(tid, &dir));
    TRY(find_code(target, dir, address, &file, &offset));
    TRY(check_file(peer, file));

    AUTO_FREE char *path = path_of(file);
    *event = open_perf_uprobe(path, offset, tid, true);
    return *event < 0 ? error_errno("the kernel cannot place a uprobe there") : NULL;
}
