/* Opens the files that a target names or has mapped, and rebuilds them from memory if they are
 * gone. */
#include "debuginfo/elf/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

enum { COPY_CHUNK = 1 << 16, HEADERS_SIZE = 4096, MAX_REBUILT_SIZE = 1 << 30 };

static const char deleted_suffix[] = " (deleted)";

/* Takes over an O_PATH descriptor, and opens its file for reading if that is a regular file. */
static int reopen_regular(int located)
{
    AUTO_CLOSE int fd = located;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
        return -1;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_at(int directory, const char *path)
{
    return reopen_regular(openat(directory, path, O_PATH | O_CLOEXEC));
}

int file_open(int root, const char *path)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};

    if (root < 0)
        return open_at(AT_FDCWD, path);
    return reopen_regular((int)syscall(SYS_openat2, root, path, &how, sizeof(how)));
}

bool file_is_elf(int fd)
{
    char magic[SELFMAG];

    return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

char *file_mapped_path(const struct mapping *mapping)
{
    const size_t length = strlen(mapping->path), suffix = strlen(deleted_suffix);
    const bool deleted =
        length > suffix && !strcmp(mapping->path + length - suffix, deleted_suffix);

    return xstrndup(mapping->path, deleted ? length - suffix : length);
}

/* Takes over `opened`, and returns it if it is the mapped file. On overlayfs, a mapping may show
 * the inode number of the underlying layer. There, with `name_counts`, having the right path is
 * enough. */
static int keep_if_mapped(int opened, const struct mapping *mapping, bool name_counts)
{
    AUTO_CLOSE int fd = opened;
    struct stat status;
    struct statfs filesystem;

    if (fd < 0 || fstat(fd, &status))
        return -1;
    if (!mapping->inode || status.st_ino == mapping->inode ||
        (name_counts && !fstatfs(fd, &filesystem) && filesystem.f_type == OVERLAYFS_SUPER_MAGIC))
        return TAKE_FD(fd);
    return -1;
}

static int open_through_link(int proc_dir, const char *link, const struct mapping *mapping)
{
    char target[PATH_MAX] = "";
    const bool same_name = readlinkat(proc_dir, link, target, sizeof(target) - 1) > 0 &&
                           !strcmp(target, mapping->path);

    return keep_if_mapped(open_at(proc_dir, link), mapping, same_name);
}

int file_open_mapped(int proc_dir, int root, const struct mapping *mapping)
{
    int fd = keep_if_mapped(file_open(root, mapping->path), mapping, true);

    /* /proc/PID/maps gives a path relative to our own root if it can, for example for a target in a
     * chroot. */
    if (fd < 0 && root >= 0)
        fd = keep_if_mapped(file_open(-1, mapping->path), mapping, false);
    if (fd >= 0 || proc_dir < 0)
        return fd;
    fd = open_through_link(proc_dir, "exe", mapping);
    if (fd >= 0)
        return fd;
    /* These links need CAP_CHECKPOINT_RESTORE. */
    AUTO_FREE char *link =
        xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return open_through_link(proc_dir, link, mapping);
}

/* Returns how many bytes it could copy. */
static uint64_t copy_to_file(const struct memory *memory, uint64_t address, uint64_t size, int fd,
                             uint64_t offset)
{
    AUTO_FREE uint8_t *chunk = xcalloc(COPY_CHUNK, 1);
    uint64_t done = 0;

    while (done < size && offset < MAX_REBUILT_SIZE && offset + done < MAX_REBUILT_SIZE) {
        const size_t got =
            memory->read(memory, address + done, chunk, MIN(size - done, COPY_CHUNK));

        if (!got || pwrite(fd, chunk, got, (off_t)(offset + done)) != (ssize_t)got)
            break;
        done += got;
    }
    return done;
}

int file_copy_memory(const struct memory *memory, uint64_t address, uint64_t size)
{
    AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC);

    return fd >= 0 && copy_to_file(memory, address, size, fd, 0) ? TAKE_FD(fd) : -1;
}

/* On most architectures the dynamic linker adds the load bias to the addresses in PT_DYNAMIC. This
 * subtracts it again in the copy. */
static void unrelocate_dynamic(const struct image *image, uint64_t bias, int fd)
{
    const GElf_Phdr *dynamic = image_segment(image, PT_DYNAMIC);
    const size_t size = image->word_size;
    uint8_t word[8];

    for (uint64_t at = size; dynamic && at < dynamic->p_filesz; at += 2 * size) {
        const off_t offset = (off_t)(dynamic->p_offset + at);

        if (pread(fd, word, size, offset) != (ssize_t)size)
            return;
        const uint64_t address = bytes_load(word, size, image->big_endian) - bias;
        if (!image_segment_at(image, address))
            continue;
        bytes_store(word, size, image->big_endian, address);
        if (pwrite(fd, word, size, offset) < 0)
            return;
    }
}

/* Section headers are not loaded into memory, so the copy's ELF header must not point to any. */
static bool forget_sections(int fd)
{
    uint8_t header[sizeof(Elf64_Ehdr)];

    if (pread(fd, header, sizeof(header), 0) != sizeof(header))
        return false;
    if (header[EI_CLASS] == ELFCLASS64) {
        memset(header + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
        memset(header + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    } else {
        memset(header + offsetof(Elf32_Ehdr, e_shoff), 0, sizeof(Elf32_Off));
        memset(header + offsetof(Elf32_Ehdr, e_shnum), 0, 2 * sizeof(Elf32_Half));
    }
    return pwrite(fd, header, sizeof(header), 0) == sizeof(header);
}

int file_copy_headers(const struct memory *memory, uint64_t address)
{
    AUTO_CLOSE int fd = file_copy_memory(memory, address, HEADERS_SIZE);

    return file_is_elf(fd) && forget_sections(fd) ? TAKE_FD(fd) : -1;
}

int file_rebuild_elf(const struct memory *memory, uint64_t address)
{
    AUTO_CLOSE int fd = file_copy_headers(memory, address);
    AUTO(image_free) struct image *headers = image_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    const GElf_Phdr *first = headers ? image_segment(headers, PT_LOAD) : NULL;
    if (!first)
        return -1;
    const uint64_t bias = address - (first->p_vaddr - first->p_offset);
    ARRAY_FOREACH (const GElf_Phdr, segment, headers->segments)
        if (segment->p_type == PT_LOAD)
            copy_to_file(memory, segment->p_vaddr + bias, segment->p_filesz, fd, segment->p_offset);
    unrelocate_dynamic(headers, bias, fd);
    return forget_sections(fd) ? TAKE_FD(fd) : -1;
}
