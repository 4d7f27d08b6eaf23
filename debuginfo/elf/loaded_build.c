/* Checks that a file is the build that a target has loaded. Its path and inode number do not prove
 * that: on overlayfs, writing to a file makes a new copy with the same number, while the target
 * keeps the old one. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "debuginfo/elf/module_internal.h"

#define PAGEMAP_IS_FILE_PAGE (UINT64_C(1) << 61)

/* A page with a breakpoint or a relocation in it is a private copy, and differs for that reason. */
static bool is_file_page(int proc_dir, uint64_t address)
{
    AUTO_CLOSE int fd = openat(proc_dir, "pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entry;

    return pread(fd, &entry, sizeof entry, (off_t)(address / getpagesize() * sizeof entry)) !=
               sizeof entry ||
           (entry & PAGEMAP_IS_FILE_PAGE);
}

static bool segment_differs(const struct image *image, const GElf_Phdr *segment, uint64_t bias,
                            int proc_dir, const struct memory *memory)
{
    const struct span expected = image_segment_bytes(image, segment, segment->p_vaddr);
    const size_t page = getpagesize();
    AUTO_FREE uint8_t *loaded = xcalloc(page, 1);

    for (size_t done = 0, size; done < expected.size; done += size) {
        const uint64_t address = segment->p_vaddr + bias + done;

        size = MIN(expected.size - done, page - address % page);
        if (memory_read(memory, address, loaded, size) &&
            memcmp(loaded, expected.bytes + done, size) != 0 && is_file_page(proc_dir, address))
            return true;
    }
    return false;
}

static bool is_on_overlay(const struct image *image)
{
    struct statfs filesystem;

    return !fstatfs(image->fd, &filesystem) && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool module_differs_from_memory(const struct module *module, const struct mapping *mapping,
                                int proc_dir)
{
    const struct image *image = module->image;
    const GElf_Phdr *first = image ? image_segment(image, PT_LOAD) : NULL;
    uint64_t bias;

    if (!first || proc_dir < 0)
        return false;
    if (!module_bias_from(module, mapping, &bias)) {
        if (!(mapping->protection & PROT_EXEC))
            return false;
        /* This file has no code there. Look where the loaded one most likely has its headers. */
        bias = mapping->start - mapping->offset + first->p_offset - first->p_vaddr;
    }
    AUTO_CLOSE int fd = openat(proc_dir, "mem", O_RDONLY | O_CLOEXEC);
    const struct memory memory = proc_memory(&fd);
    /* The notes hold the build id. Without one, only all the code and constants can tell. */
    const bool reads_all = !image_build_id(image).size && is_on_overlay(image);

    ARRAY_FOREACH (const GElf_Phdr, segment, image->segments)
        if (fd >= 0 && segment->p_type == (reads_all ? PT_LOAD : PT_NOTE) &&
            !(segment->p_flags & PF_W) && segment_differs(image, segment, bias, proc_dir, &memory))
            return true;
    return false;
}
