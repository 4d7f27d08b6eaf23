/* Which process a user means by a number or a name. */
#include <ctype.h>
#include <dirent.h>

#include "client/lib/process.h"
#include "debuginfo/names.h"

enum { LISTED_MAX = 8 };

DEFINE_CLEANUP(DIR *, closedir)

static bool file_is_called(const char *path, const char *name)
{
    return path && (!strcmp(path, name) || !strcmp(basename(path), name));
}

static void forget_names(UT_array *names)
{
    ARRAY_FOREACH (char *, name, names)
        free(*name);
    array_free(names);
}
DEFINE_CLEANUP(UT_array *, forget_names)

/* The kernel keeps only 15 bytes of a name, so the command line counts too. Adds the process's name
 * to `names`. */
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

static struct error *find_by_name(const char *name, pid_t *result)
{
    AUTO(closedir) DIR *listing = opendir("/proc");
    AUTO(forget_names) UT_array *names = ARRAY_NEW(char *);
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
        if (dir < 0 || !is_called(dir, name, names) || has_ended(dir))
            continue;
        *result = pid;
        if (++count <= LISTED_MAX)
            utstring_printf(&found, "%s%d", count > 1 ? ", " : "", pid);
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
