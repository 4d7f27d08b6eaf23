/* Opens the file behind one of a process's mappings. */
#include "daemon/engine/pages/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/proc.h"

struct search {
    int dir, flags, file;
    uint64_t address, offset;
};

/* We may have rights that the process lacks, so it must have opened the file for writing itself.
 * The mode of the link in map_files tells. */
static bool allows_flags(const struct search *search, const char *link)
{
    struct stat status;

    return search->flags != O_RDWR ||
           (!fstatat(search->dir, link, &status, AT_SYMLINK_NOFOLLOW) && status.st_mode & S_IWUSR);
}

/* Only root may open map_files, which is the one way to memory that has no name. */
static void open_if_there(const struct mapping *mapping, void *context)
{
    struct search *search = context;

    if (search->address < mapping->start || search->address >= mapping->end ||
        (search->flags == O_RDWR && !mapping->shared))
        return;

    AUTO_FREE char *link =
        xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    AUTO_FREE char *path = xasprintf("root%s", mapping->path);
    const char *const names[] = {link, path};

    search->offset = mapping->offset + (search->address - mapping->start);
    /* The mapping or the name may change meanwhile. So the right is checked on both sides of the
     * lookup, and the file that was checked is the one that is opened. */
    for (size_t i = 0; i < COUNT_OF(names) && search->file < 0 && allows_flags(search, link); i++) {
        AUTO_CLOSE const int found = openat(search->dir, names[i], O_PATH | O_CLOEXEC);
        AUTO_FREE char *own = xasprintf("/proc/self/fd/%d", found);
        struct stat file;

        if (found >= 0 && !fstat(found, &file) && S_ISREG(file.st_mode) &&
            file.st_ino == mapping->inode && allows_flags(search, link))
            search->file = open(own, search->flags | O_CLOEXEC | O_NONBLOCK);
    }
}

int mapped_file_open(int dir, uint64_t address, int flags, uint64_t *offset)
{
    struct search search = {dir, flags, .file = -1, address};

    proc_mappings(dir, open_if_there, &search);
    *offset = search.offset;
    return search.file;
}
