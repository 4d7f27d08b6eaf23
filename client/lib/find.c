/* Which process a user means by a number or a name. */
#include <ctype.h>
#include <dirent.h>

#include "client/lib/process.h"

enum { LISTED_MAX = 8 };

DEFINE_CLEANUP(DIR *, closedir)

static bool file_is_called(const char *path, const char *name)
{
    return path && (!strcmp(path, name) || !strcmp(basename(path), name));
}

/* The kernel keeps only 15 bytes of a name, so the command line counts too. */
static bool is_called(int dir, const char *name)
{
    AUTO_FREE char *comm = proc_read(dir, "comm", NULL);

    if (!comm || !*comm)
        return false;
    comm[strlen(comm) - 1] = '\0';
    if (!strcmp(comm, name))
        return true;

    AUTO_FREE char *command = proc_read(dir, "cmdline", NULL);
    return file_is_called(command, name);
}

static bool has_ended(int dir)
{
    AUTO_CLOSE int live = proc_open_live(dir);

    return live < 0;
}

static struct error *find_by_name(const char *name, pid_t *result)
{
    AUTO(closedir) DIR *listing = opendir("/proc");
    AUTO_TEXT(found);
    size_t count = 0;

    if (!listing)
        return error_errno("cannot list the processes in /proc");
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid <= 0 || pid == getpid())
            continue;
        AUTO_CLOSE int dir = -1;
        error_free(proc_open(pid, &dir));
        if (dir < 0 || !is_called(dir, name) || has_ended(dir))
            continue;
        *result = pid;
        if (++count <= LISTED_MAX)
            utstring_printf(&found, "%s%d", count > 1 ? ", " : "", pid);
    }
    if (!count)
        return error_new(ERROR_GONE, "no process is called \"%s\"; `ps ax` lists the running ones",
                         name);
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
