/* Scans /proc for the process that a user names, and for children and copies of attached ones. */
#include "client/lib/target/pidof.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/strv.h"
#include "client/lib/target/context.h"
#include "debuginfo/names/names.h"

enum { LISTED_MAX = 8 };

DEFINE_CLEANUP(DIR *, closedir)

static bool file_is_called(const char *path, const char *name)
{
    return path && (!strcmp(path, name) || !strcmp(basename(path), name));
}

/* The kernel keeps only 15 bytes of a process's name, so argv[0] is compared too. Adds the name to
 * `names`, for suggestions. */
static bool is_called(int dir, const char *name, UT_array *names)
{
    char *comm = proc_read(dir, "comm", NULL);

    if (!comm)
        return false;
    array_push(names, &comm);
    comm[MAX(strlen(comm), 1) - 1] = '\0';
    if (!strcmp(comm, name))
        return true;

    AUTO_FREE char *command = proc_read(dir, "cmdline", NULL);
    return file_is_called(command, name);
}

static struct error *explain_absence(const char *name, const UT_array *names)
{
    struct near_matches near = {.wanted = name};

    ARRAY_FOREACH (char *, other, names)
        if (strcmp(*other, name) != 0)
            near_matches_offer(&near, *other);

    AUTO_FREE char *guesses = near_matches_text(&near);
    return error_new(ERROR_GONE, "no process is called \"%s\"%s", name,
                     *guesses ? guesses : "; `ps ax` lists the running ones");
}

static bool has_ended(int dir)
{
    AUTO_CLOSE int live = proc_open_live(dir);

    return live < 0;
}

/* Every process but this one. */
static UT_array *list_processes(void)
{
    AUTO(closedir) DIR *listing = opendir("/proc");
    UT_array *pids = ARRAY_NEW(pid_t);

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 0 && pid != getpid())
            array_push(pids, &pid);
    }
    return pids;
}

static int open_or_skip(pid_t pid)
{
    int dir = -1;

    error_free(proc_open(pid, &dir));
    return dir;
}

static struct error *find_by_name(const char *name, pid_t *result)
{
    AUTO(array_free) UT_array *pids = list_processes();
    AUTO(array_free) UT_array *names = strv_new();
    AUTO_TEXT(found);
    size_t count = 0;

    ARRAY_FOREACH (const pid_t, pid, pids) {
        AUTO_CLOSE int dir = open_or_skip(*pid);

        if (dir < 0 || !is_called(dir, name, names) || has_ended(dir))
            continue;
        *result = *pid;
        if (++count <= LISTED_MAX)
            utstring_printf(&found, "%s%d", count > 1 ? ", " : "", *pid);
    }
    if (!count)
        return explain_absence(name, names);
    if (count > 1)
        return error_new(ERROR_INVALID, "%zu processes are called \"%s\" (%s%s): give one's number",
                         count, name, utstring_body(&found), count > LISTED_MAX ? ", ..." : "");
    return NULL;
}

struct error *process_find(const char *text, pid_t *pid)
{
    char *end;
    const long long number = strtoll(text, &end, 10);

    if (!*text)
        return error_new(ERROR_INVALID, "the process is not named: give its number or its name");
    if (end == text)
        return find_by_name(text, pid);
    while (isspace((unsigned char)*end))
        end++;
    if (isdigit((unsigned char)*end))
        return error_new(ERROR_INVALID, "\"%s\" names several processes: give one", text);
    if (*end)
        return find_by_name(text, pid);
    if (number <= 0 || number > INT32_MAX)
        return error_new(ERROR_GONE, "there is no process %s; `ps ax` lists the running ones",
                         text);
    *pid = (pid_t)number;
    return NULL;
}

/* Process ids wrap round, so only the start time tells a process that is younger than we are. */
pid_t process_find_copy(const struct process *process)
{
    AUTO(array_free) UT_array *pids = list_processes();
    AUTO_CLOSE int own = open_or_skip(getpid());
    const uint64_t start = proc_stat(own, 0, STAT_START_TIME);

    ARRAY_FOREACH (const pid_t, pid, pids) {
        AUTO_CLOSE int dir = *pid != process->pid ? open_or_skip(*pid) : -1;

        if (dir >= 0 && process->exec_cookie && proc_stat(dir, 0, STAT_START_TIME) >= start &&
            proc_auxv(dir, process->arch->word_size, AT_RANDOM) == process->exec_cookie)
            return *pid;
    }
    return 0;
}

static bool runs_same_file(int a, int b)
{
    struct stat first, second;

    return !fstatat(a, "exe", &first, 0) && !fstatat(b, "exe", &second, 0) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

UT_array *session_list_children(const struct session *session)
{
    AUTO(array_free) UT_array *pids = list_processes();
    UT_array *children = ARRAY_NEW(struct child);

    ARRAY_FOREACH (const pid_t, pid, pids) {
        AUTO_CLOSE int dir = open_or_skip(*pid);
        const struct process *parent =
            session_find_pid(session, (pid_t)proc_stat(dir, 0, STAT_PARENT));

        if (!parent || session_find_pid(session, *pid) || has_ended(dir))
            continue;

        /* Skip a child that our tracer has got through a fork, since an event is about to report
         * it. That does not hold for one that shares its parent's memory, which may be traced only
         * for the parent's watches. */
        const long tracer = proc_number(dir, "status", "TracerPid", 0);
        if (!tracer || tracer != proc_number(parent->dir, "status", "TracerPid", 0) ||
            proc_share_memory(parent->pid, *pid))
            array_push(children, &(struct child){*pid, runs_same_file(dir, parent->dir) &&
                                                           !proc_share_memory(parent->pid, *pid)});
    }
    return children;
}
