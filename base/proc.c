/* Reads and parses the files under /proc/PID. */
#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* How often to read something again that an exiting thread has cut short. */
enum { READ_TRIES = 16 };

struct error *proc_open(pid_t pid, int *dir)
{
    AUTO_FREE char *path = xasprintf("/proc/%d", pid);

    *dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*dir >= 0)
        return NULL;
    if (errno == ENOENT)
        return error_new(ERROR_GONE, "there is no process %d; `ps ax` lists the running ones", pid);
    return error_errno("cannot open %s", path);
}

char *proc_read(int dir, const char *name, size_t *size)
{
    AUTO_CLOSE int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = NULL;
    size_t used = 0, capacity = 0;
    ssize_t got;

    if (fd < 0)
        return NULL;
    do {
        if (used == capacity) {
            capacity = MAX(2 * capacity, 4096);
            text = xreallocarray(text, capacity + 1, 1);
        }
        got = read(fd, text + used, capacity - used);
        if (got < 0)
            return NULL;
        used += got;
    } while (got > 0);
    text[used] = '\0';
    if (size)
        *size = used;
    return TAKE(text);
}

char *proc_field(int dir, const char *name, const char *key)
{
    AUTO_FREE char *text = proc_read(dir, name, NULL);
    const size_t length = strlen(key);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (!strncmp(line, key, length) && line[length] == ':')
            return xstrdup(line + length + 1 + strspn(line + length + 1, " \t"));
    return NULL;
}

long proc_number(int dir, const char *name, const char *key, long missing)
{
    AUTO_FREE char *field = proc_field(dir, name, key);

    return field ? strtol(field, NULL, 10) : missing;
}

/* prlimit would need more rights than tracing does. The file has a number, or "unlimited". */
uint64_t limits_field(const char *text, const char *name)
{
    const char *line = text ? strstr(text, name) : NULL;
    char *end;

    if (!line)
        return 0;

    const uint64_t limit = strtoull(line + strlen(name), &end, 10);
    return end == line + strlen(name) ? UINT64_MAX : limit;
}

uint64_t proc_limit(int dir, const char *name)
{
    AUTO_FREE char *text = proc_read(dir, "limits", NULL);

    return limits_field(text, name);
}

size_t proc_namespace_ids(int dir, const char *name, const char *key, pid_t ids[PID_LEVELS])
{
    AUTO_FREE char *field = proc_field(dir, name, key);
    size_t count = 0;

    for (char *rest = field, *id; count < PID_LEVELS && (id = strsep(&rest, "\t"));)
        ids[count++] = (pid_t)strtol(id, NULL, 10);
    return count;
}

/* The file is "NUMBER ARGUMENT... SP PC", "-1 SP PC" outside a system call, or "running". */
bool proc_blocked_thread(int dir, pid_t tid, struct blocked_thread *thread)
{
    AUTO_FREE char *name = xasprintf("task/%d/syscall", tid), *text = proc_read(dir, name, NULL);
    char *rest = text;

    *thread = (struct blocked_thread){.syscall = text ? strtol(text, &rest, 10) : -1};
    if (rest == text)
        return false;
    for (size_t i = 0; thread->syscall >= 0 && i < SYSCALL_ARGUMENTS; i++)
        thread->arguments[i] = strtoull(rest, &rest, 16);
    thread->sp = strtoull(rest, &rest, 16);
    thread->pc = strtoull(rest, NULL, 16);
    return true;
}

long proc_identify_wait(int dir, pid_t tid, char state)
{
    if (proc_stat(dir, tid, STAT_STATE) != (uint64_t)state)
        return NOT_WAITING;

    AUTO_FREE char *status = xasprintf("task/%d/status", tid);
    return proc_number(dir, status, "voluntary_ctxt_switches", NOT_WAITING);
}

uint64_t proc_signals(int dir, pid_t tid, const char *key)
{
    AUTO_FREE char *name = xasprintf("task/%d/status", tid);
    AUTO_FREE char *field = proc_field(dir, name, key);

    return field ? strtoull(field, NULL, 16) : 0;
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

/* Appends the threads of one listing. The kernel lists the oldest first. */
static void append_listing(int dir, const char *name, UT_array *threads)
{
    const int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (tid > 0)
            array_push(threads, &tid);
    }
    closedir(listing);
}

/* Adds the threads of one listing to those that are known, and keeps the array sorted. */
static void merge_listing(int dir, const char *name, UT_array *threads)
{
    size_t kept = 0;

    append_listing(dir, name, threads);
    if (threads->d)
        utarray_sort(threads, compare_pids);

    pid_t *tids = ARRAY_DATA(pid_t, threads);
    ARRAY_FOREACH (const pid_t, tid, threads)
        if (!kept || tids[kept - 1] != *tid)
            tids[kept++] = *tid;
    utarray_resize(threads, kept);
}

bool proc_has_thread(int dir, pid_t tid)
{
    char name[32];

    snprintf(name, sizeof name, "task/%d", tid);
    return !faccessat(dir, name, F_OK, 0);
}

bool proc_id_is_reused(int dir, pid_t tid)
{
    if (proc_has_thread(dir, tid))
        return false;

    AUTO_FREE char *path = xasprintf("/proc/%d", tid);
    return !access(path, F_OK);
}

/* The count is read first. A thread that was listed before that, and exists after it, is in it. */
bool proc_has_exactly(int dir, const UT_array *threads)
{
    if (proc_number(dir, "status", "Threads", 0) != utarray_len(threads))
        return false;
    ARRAY_FOREACH (const pid_t, tid, threads)
        if (!proc_has_thread(dir, *tid))
            return false;
    return true;
}

/* A listing of /proc/PID/task ends early, with no error, if the thread that it has got to exits.
 * It can then lack threads of any age, so listings are merged until the kernel's count agrees. */
UT_array *proc_threads(int dir)
{
    UT_array *threads = ARRAY_NEW(pid_t);

    merge_listing(dir, "task", threads);
    for (int i = 0; i < READ_TRIES && !proc_has_exactly(dir, threads); i++) {
        for (size_t at = utarray_len(threads); at-- > 0;)
            if (!proc_has_thread(dir, ARRAY_DATA(pid_t, threads)[at]))
                array_erase(threads, at);
        merge_listing(dir, "task", threads);
    }
    return threads;
}

static bool has_memory(pid_t tid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", tid);
    char byte;

    return readlink(link, &byte, 1) > 0;
}

/* Returns 0 if there is no such thread. */
static pid_t find_thread_with_memory(pid_t pid)
{
    AUTO_CLOSE int dir = -1;

    if (has_memory(pid))
        return pid;
    error_free(proc_open(pid, &dir));

    AUTO(array_free) UT_array *tids = proc_threads(dir);
    ARRAY_FOREACH (const pid_t, tid, tids)
        if (*tid != pid && has_memory(*tid))
            return *tid;
    return 0;
}

/* A thread that has exited has no address space, and kcmp finds any two such threads equal. So its
 * answer counts only if both still have one afterwards. */
bool proc_share_memory(pid_t first, pid_t second)
{
    for (pid_t a, b;
         (b = find_thread_with_memory(second)) && (a = find_thread_with_memory(first));) {
        const bool is_same = !syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0);

        if (has_memory(a) && has_memory(b))
            return is_same;
    }
    return false;
}

UT_array *proc_memory_sharers(pid_t pid)
{
    AUTO(array_free) UT_array *processes = ARRAY_NEW(pid_t);
    UT_array *sharers = ARRAY_NEW(pid_t);

    merge_listing(AT_FDCWD, "/proc", processes);
    ARRAY_FOREACH (const pid_t, other, processes)
        if (*other != pid && proc_share_memory(pid, *other))
            array_push(sharers, other);
    return sharers;
}

uint64_t proc_auxv(int dir, size_t word_size, uint64_t type)
{
    const bool big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    size_t size = 0;
    AUTO_CLOSE int live = proc_open_live(dir);
    AUTO_FREE uint8_t *vector = (uint8_t *)proc_read(live, "auxv", &size);

    for (size_t at = 0; vector && at + 2 * word_size <= size; at += 2 * word_size)
        if (bytes_load(vector + at, word_size, big_endian) == type)
            return bytes_load(vector + at + word_size, word_size, big_endian);
    return 0;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_mapping(char *line, struct mapping *mapping)
{
    char *field[5];

    for (size_t i = 0; i < COUNT_OF(field); i++)
        if (!(field[i] = strsep(&line, " ")))
            return false;
    const char *flags = field[1];
    char *dash;
    mapping->start = strtoull(field[0], &dash, 16);
    if (*dash != '-' || strlen(flags) < 4)
        return false;
    mapping->end = strtoull(dash + 1, NULL, 16);
    mapping->protection = (flags[0] == 'r' ? PROT_READ : 0) | (flags[1] == 'w' ? PROT_WRITE : 0) |
                          (flags[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = flags[3] == 's';
    mapping->offset = strtoull(field[2], NULL, 16);
    mapping->inode = strtoull(field[4], NULL, 10);
    mapping->path = line ? line + strspn(line, " ") : "";
    return true;
}

char *proc_read_stat(int dir, pid_t tid)
{
    AUTO_FREE char *name = tid ? xasprintf("task/%d/stat", tid) : xstrdup("stat");

    return proc_read(dir, name, NULL);
}

void stat_name(const char *text, char name[THREAD_NAME_SIZE])
{
    const char *open = text ? strchr(text, '(') : NULL, *close = open ? strrchr(open, ')') : NULL;

    snprintf(name, THREAD_NAME_SIZE, "%.*s", close ? (int)(close - open - 1) : 0,
             close ? open + 1 : "");
}

uint64_t stat_field(const char *text, unsigned number)
{
    /* The name in field 2 may hold spaces and brackets. */
    const char *space = text ? strrchr(text, ')') : NULL;

    for (unsigned field = 2; space && field < number; field++)
        space = strchr(space + 1, ' ');
    if (!space)
        return 0;
    return number == STAT_STATE ? (uint64_t)space[1] : strtoull(space + 1, NULL, 10);
}

uint64_t proc_stat(int dir, pid_t tid, unsigned number)
{
    AUTO_FREE char *text = proc_read_stat(dir, tid);

    return stat_field(text, number);
}

/* Takes the oldest thread, which is the least likely to exit soon. Once pids have wrapped around,
 * that is not the one with the lowest id. */
static int open_live_thread(int dir)
{
    AUTO(array_free) UT_array *threads = ARRAY_NEW(pid_t);

    append_listing(dir, "task", threads);
    ARRAY_FOREACH (const pid_t, tid, threads) {
        AUTO_FREE char *name = xasprintf("task/%d", *tid);
        AUTO_CLOSE int thread = openat(dir, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        /* An exiting thread gives up its memory well before it becomes a zombie. */
        if (proc_stat(thread, 0, STAT_MEMORY_SIZE))
            return TAKE_FD(thread);
    }
    return -1;
}

int proc_open_live(int dir)
{
    AUTO_FREE char *stat = proc_read_stat(dir, 0);

    if (stat_field(stat, STAT_STATE) != 'Z' &&
        (stat_field(stat, STAT_MEMORY_SIZE) || stat_field(stat, STAT_THREADS) <= 1))
        return openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int i = 0; i < READ_TRIES; i++) {
        const int live = open_live_thread(dir);

        if (live >= 0)
            return live;
        if (proc_stat(dir, 0, STAT_THREADS) <= 1)
            break;
    }
    errno = ESRCH;
    return -1;
}

/* The file fails, or is empty, if the thread that it is read through exits meanwhile. */
static char *read_maps(int dir)
{
    for (int i = 0; i < READ_TRIES; i++) {
        AUTO_CLOSE int live = proc_open_live(dir);
        AUTO_FREE char *text = proc_read(live, "maps", NULL);

        if (live < 0 || (text && *text))
            return TAKE(text);
        if (proc_stat(dir, 0, STAT_THREADS) <= 1)
            break;
    }
    return NULL;
}

bool proc_mappings(int dir, void (*visit)(const struct mapping *mapping, void *context),
                   void *context)
{
    AUTO_FREE char *text = read_maps(dir);
    uint64_t end = 0;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;

        if (!parse_mapping(line, &mapping) || mapping.end <= end)
            continue;
        /* The process runs between two reads. A mapping that has grown meanwhile comes again. */
        if (mapping.start < end) {
            mapping.offset += mapping.inode ? end - mapping.start : 0;
            mapping.start = end;
        }
        visit(&mapping, context);
        end = mapping.end;
    }
    return end != 0;
}

bool mapping_is_named(const struct mapping *mapping, const char *prefix)
{
    const char *slash = strrchr(mapping->path, '/');

    return slash && !strncmp(slash + 1, prefix, strlen(prefix));
}

static size_t read_mem(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const ssize_t got = pread(*(const int *)memory->context, buffer, size, (off_t)address);

    return got < 0 ? 0 : (size_t)got;
}

struct memory proc_memory(const int *mem_fd)
{
    return (struct memory){.read = read_mem, .context = mem_fd};
}

/* A read of an unmapped address would fail, and not come back empty. */
bool proc_memory_is_gone(int mem_fd)
{
    return !pread(mem_fd, &(char){0}, 1, 0);
}

void proc_visit_files(int process, file_visitor *visit, void *context)
{
    AUTO_CLOSE const int live = proc_open_live(process);
    const int dir = openat(live, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = dir < 0 ? NULL : fdopendir(dir);

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[128] = "";

        if (readlinkat(dir, entry->d_name, path, sizeof path - 1) > 0)
            visit(live, (int)strtol(entry->d_name, NULL, 10), path, context);
    }
    closedir(listing);
}
