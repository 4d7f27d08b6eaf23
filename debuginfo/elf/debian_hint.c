/* Finds the Debian package that has a file's debug info, by searching dpkg's lists of files. */
#include "debuginfo/elf/debian_hint.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "debuginfo/elf/files.h"

#define LISTS "var/lib/dpkg/info"

DEFINE_CLEANUP(DIR *, closedir)

static bool list_has(int root, const char *list, const char *path)
{
    AUTO_FREE char *name = xasprintf("/" LISTS "/%s", list);
    const int fd = file_open(root, name);
    AUTO(fclose) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    /* A package may list /bin/sh for what is now /usr/bin/sh. */
    const char *unmerged = strncmp(path, "/usr/", strlen("/usr/")) ? path : path + strlen("/usr");
    char line[PATH_MAX];

    while (file && fgets(line, sizeof(line), file)) {
        line[strcspn(line, "\n")] = '\0';
        if (!strcmp(line, path) || !strcmp(line, unmerged))
            return true;
    }
    return false;
}

/* Most debug packages are called NAME-dbgsym. Those of the C library and Python have other
 * names. */
static char *debug_package_of(const char *package)
{
    const char *python = strstr(package, "python3.");

    if (!strcmp(package, "libc6"))
        return xstrdup("libc6-dbg");
    if (python)
        return xasprintf("%.*s-dbg", (int)strcspn(python, "-"), python);
    return xasprintf("%s-dbgsym", package);
}

char *debian_debug_package(int root, const char *path)
{
    const int fd = openat(root, root < 0 ? "/" LISTS : LISTS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(closedir) DIR *lists = fd < 0 ? NULL : fdopendir(fd);

    for (const struct dirent *entry; lists && (entry = readdir(lists));) {
        const char *list = entry->d_name;

        if (fnmatch("*.list", list, 0) || !list_has(root, list, path))
            continue;
        /* NAME.list or NAME:ARCHITECTURE.list */
        AUTO_FREE char *package =
            xstrndup(list, MIN(strcspn(list, ":"), strlen(list) - strlen(".list")));
        AUTO_FREE char *printable = text_printable(package);
        return debug_package_of(printable);
    }
    return NULL;
}
