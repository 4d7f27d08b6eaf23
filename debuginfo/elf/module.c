/* Keeps the cache of modules, and answers the questions that a module's program headers can. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <utlist.h>

#include "debuginfo/elf/debuginfod.h"
#include "debuginfo/elf/module_internal.h"

struct root {
    int fd;
    uint64_t mount, inode;
};

struct module_cache {
    struct module *modules;
    UT_array *roots;
    struct debuginfod debuginfod;
};

struct module_cache *module_cache_new(void)
{
    struct module_cache *cache = NEW(struct module_cache);

    cache->roots = ARRAY_NEW(struct root);
    return cache;
}

void module_cache_on_download(struct module_cache *cache,
                              void (*tell)(void *context, const char *message), void *context)
{
    cache->debuginfod.tell = tell;
    cache->debuginfod.context = context;
}

static void module_free(struct module *module)
{
    for (size_t i = 0; i < PART_COUNT; i++)
        if (module->parts[i].destroy)
            module->parts[i].destroy(module->parts[i].data);
    ARRAY_FOREACH (char *, text, module->strings)
        free(*text);
    array_free(module->strings);
    image_free(module->debug_file);
    image_free(module->image);
    image_free(module->alt_file);
    image_free(module->embedded_file);
    free(module->dwarf_problem);
    free(module->path);
    free(module);
}

void module_cache_free(struct module_cache *cache)
{
    struct module *module, *next;

    if (!cache)
        return;
    LL_FOREACH_SAFE (cache->modules, module, next)
        module_free(module);
    ARRAY_FOREACH (const struct root, root, cache->roots)
        close(root->fd);
    array_free(cache->roots);
    free(cache);
}

int module_cache_root(struct module_cache *cache, int proc_dir)
{
    AUTO_CLOSE int fd = openat(proc_dir, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statx status;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status))
        return -1;
    ARRAY_FOREACH (const struct root, root, cache->roots)
        if (root->mount == status.stx_mnt_id && root->inode == status.stx_ino)
            return root->fd;
    array_push(cache->roots, &(struct root){fd, status.stx_mnt_id, status.stx_ino});
    return TAKE_FD(fd);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool module_file_has_changed(const struct module *module)
{
    struct stat now;

    return module->image && !fstat(module->image->fd, &now) && !same_file(&module->identity, &now);
}

/* Each copy of an image from memory, such as the vDSO, is a new file. Such copies are compared by
 * their contents. */
static bool same_copy(const struct module *module, const struct image *image)
{
    return module->image && image && !module->identity.st_nlink &&
           span_equal(module->image->file, image->file);
}

struct module *module_cache_add(struct module_cache *cache, int fd, const char *path, int root)
{
    struct stat identity = {0};
    struct module *module;

    if (fd >= 0)
        fstat(fd, &identity);
    AUTO(image_free) struct image *image = image_open(fd);
    LL_FOREACH (cache->modules, module)
        if (!strcmp(module->path, path) &&
            (same_file(&module->identity, &identity) || same_copy(module, image)))
            return module;

    module = NEW(struct module);
    module->path = xstrdup(path);
    module->root = root;
    module->debuginfod = &cache->debuginfod;
    module->identity = identity;
    module->strings = ARRAY_NEW(char *);
    /* A position-independent program differs from a library in that it has DT_DEBUG. */
    module->is_executable =
        image && (image->header.e_type == ET_EXEC || image_dynamic(image, DT_DEBUG, NULL));
    module->image = TAKE(image);
    LL_PREPEND(cache->modules, module);
    return module;
}

const char *module_keep(struct module *module, char *text)
{
    array_push(module->strings, &text);
    return text;
}

/* lld puts several segments into one page of the file, so a file offset alone does not tell which
 * segment a mapping is. The bias is therefore taken only from an executable mapping, which is also
 * the only kind that perf reports. */
bool module_bias_from(const struct module *module, const struct mapping *mapping, uint64_t *bias)
{
    const GElf_Phdr *found = NULL;
    bool has_code = false;

    if (!module->image)
        return false;
    ARRAY_FOREACH (const GElf_Phdr, segment, module->image->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        has_code = true;
        if ((mapping->protection & PROT_EXEC) && !found &&
            ranges_overlap(segment->p_offset, segment->p_filesz, mapping->offset,
                           mapping->end - mapping->start))
            found = segment;
    }
    if (!has_code && !mapping->offset && !(mapping->protection & PROT_WRITE))
        found = image_segment(module->image, PT_LOAD);
    if (found)
        *bias = mapping->start - mapping->offset + found->p_offset - found->p_vaddr;
    return found;
}

const char *module_path(const struct module *module)
{
    return module->path;
}

static const char *soname(const struct module *module)
{
    uint64_t strings, offset;

    if (!module->image || !image_dynamic(module->image, DT_STRTAB, &strings) ||
        !image_dynamic(module->image, DT_SONAME, &offset))
        return "";
    return span_string(image_bytes_at(module->image, strings), offset) ?: "";
}

/* "libc" and "libc.so" both mean libc.so.6. */
static bool is_short_for(const char *name, const char *full)
{
    const size_t length = strlen(name);

    return length && !strncmp(name, full, length) && (!full[length] || full[length] == '.');
}

bool module_is_called(struct module *module, const char *name)
{
    return !strcmp(name, module->path) || is_short_for(name, basename(module->path)) ||
           is_short_for(name, soname(module));
}

bool module_is_dynamic_linker(const struct module *module)
{
    const char *name = soname(module);

    return !fnmatch("ld-*.so*", name, 0) || !fnmatch("ld64.so*", name, 0) ||
           is_short_for("ld.so", name);
}

Elf *module_elf(struct module *module)
{
    return module->image ? module->image->elf : NULL;
}

bool module_tls(struct module *module, struct tls_segment *tls)
{
    const GElf_Phdr *segment = module->image ? image_segment(module->image, PT_TLS) : NULL;

    if (segment)
        *tls = (struct tls_segment){segment->p_vaddr, segment->p_memsz, MAX(segment->p_align, 1)};
    return segment;
}

struct cached_part *module_name_index_cache(struct module *module)
{
    return &module->parts[PART_TYPES];
}

bool module_is_go(const struct module *module)
{
    return module->image && image_section(module->image, ".go.buildinfo", &(GElf_Shdr){0});
}
