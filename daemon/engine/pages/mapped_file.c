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
    struct stat file;

    search->offset = mapping->offset + (search->address - mapping->start);
    for (size_t i = 0; i < COUNT_OF(names) && search->file < 0; i++)
        if (!fstatat(search->dir, names[i], &file, 0) && S_ISREG(file.st_mode) &&
            file.st_ino == mapping->inode)
            search->file = openat(search->dir, names[i], search->flags | O_CLOEXEC | O_NONBLOCK);
}

int mapped_file_open(int dir, uint64_t address, int flags, uint64_t *offset)
{
    struct search search = {dir, flags, .file = -1, address};

    proc_mappings(dir, open_if_there, &search);
    *offset = search.offset;
    return search.file;
}
