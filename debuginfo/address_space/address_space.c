/* Keeps track of which files a target has mapped, and where. */
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "debuginfo/address_space/perf_map.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/elf/ranges.h"

/* Opens /proc/PID/mem for each read, since an open descriptor would keep showing the memory from
 * before an exec. */
static size_t read_process(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct address_space *space = memory->context;
    AUTO_CLOSE int dir = space->proc_dir < 0 ? -1 : proc_open_live(space->proc_dir);
    AUTO_CLOSE int fd = dir < 0 ? -1 : openat(dir, "mem", O_RDONLY | O_CLOEXEC);
    const struct memory opened = proc_memory(&fd);

    return fd < 0 ? 0 : opened.read(&opened, address, buffer, size);
}

struct address_space *address_space_new(struct module_cache *cache, const struct arch *arch,
                                        int proc_dir)
{
    struct address_space *space = NEW(struct address_space);
    AUTO_CLOSE int live = proc_dir < 0 ? -1 : proc_open_live(proc_dir);

    space->cache = cache;
    space->arch = arch;
    space->proc_dir = proc_dir < 0 ? -1 : fcntl(proc_dir, F_DUPFD_CLOEXEC, 0);
    space->root = live < 0 ? -1 : module_cache_root(cache, live);
    space->memory = (struct memory){read_process, space};
    space->jitted = proc_dir < 0 ? NULL : perf_map_new(proc_dir, space->root);
    space->regions = ARRAY_NEW(struct region);
    return space;
}

static void drop_caches(struct address_space *space)
{
    for (size_t i = 0; i < SPACE_PART_COUNT; i++) {
        if (space->parts[i].destroy)
            space->parts[i].destroy(space->parts[i].data);
        space->parts[i] = (struct cached_part){0};
    }
    array_free(TAKE(space->modules));
    array_free(TAKE(space->images));
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    drop_caches(space);
    array_free(space->regions);
    perf_map_free(space->jitted);
    cleanup_close(&space->proc_dir);
    free(space);
}

const struct arch *address_space_arch(const struct address_space *space)
{
    return space->arch;
}

uint64_t address_space_generation(const struct address_space *space)
{
    return space->generation;
}

/* The index of the first region that ends above `address`. */
static size_t first_above(const UT_array *regions, uint64_t address)
{
    size_t low = 0, high = utarray_len(regions);

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (ARRAY_DATA(const struct region, regions)[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct region *address_space_region_at(const struct address_space *space, uint64_t address)
{
    const struct region *region =
        utarray_eltptr(space->regions, first_above(space->regions, address));

    return region && region->start <= address ? region : NULL;
}

static bool same_meaning(const struct region *a, const struct region *b)
{
    return a->loaded.module == b->loaded.module && a->loaded.bias == b->loaded.bias;
}

static void insert_region(struct address_space *space, const struct region *region)
{
    const size_t place = first_above(space->regions, region->start);

    if (region->start < region->end)
        utarray_insert(space->regions, region, place);
}

/* Removes whatever overlaps `fresh`. With `keep`, it then inserts `fresh`. */
static void replace_regions(struct address_space *space, const struct region *fresh, bool keep)
{
    const struct region *found = address_space_region_at(space, fresh->start);

    if (keep && found && fresh->end <= found->end && same_meaning(found, fresh))
        return;
    while ((found = utarray_eltptr(space->regions, first_above(space->regions, fresh->start))) &&
           found->start < fresh->end) {
        const struct region old = *found;

        space->generation += !same_meaning(&old, fresh);
        array_erase(space->regions, found - ARRAY_DATA(struct region, space->regions));
        insert_region(space, &(struct region){old.start, fresh->start, old.loaded});
        insert_region(space, &(struct region){fresh->end, old.end, old.loaded});
        drop_caches(space);
    }
    if (keep) {
        insert_region(space, fresh);
        drop_caches(space);
    }
}

void address_space_map_module(struct address_space *space, const struct mapping *mapping,
                              struct module *module)
{
    struct region region = {mapping->start, mapping->end, {0}};
    const bool is_code = mapping->protection & PROT_EXEC;

    if (module && module_bias_from(module, mapping, &region.loaded.bias))
        region.loaded.module = module;
    else if (module && !module->image && is_code) /* all that is known is its name */
        region.loaded = (struct loaded_module){module, mapping->start - mapping->offset};
    if (region.start < region.end)
        replace_regions(space, &region, is_code || region.loaded.module);
}

void address_space_place_module(struct address_space *space, struct module *module, uint64_t bias)
{
    ARRAY_FOREACH (const GElf_Phdr, segment, module->image->segments) {
        const uint64_t start = segment->p_vaddr + bias;

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            address_space_map_module(space,
                                     &(struct mapping){.start = start,
                                                       .end = start + segment->p_filesz,
                                                       .offset = segment->p_offset,
                                                       .protection = PROT_READ | PROT_EXEC},
                                     module);
    }
}

static size_t read_own_vdso(UNUSED const struct memory *memory, uint64_t offset, void *buffer,
                            size_t size)
{
    AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    const struct memory own = proc_memory(&fd);

    return own.read(&own, getauxval(AT_SYSINFO_EHDR) + offset, buffer, size);
}

/* Returns a file with a copy of the target's vDSO. If the target has exited, our own vDSO is the
 * same. */
static int copy_vdso(const struct address_space *space, const struct mapping *mapping)
{
    const uint64_t size = mapping->end - mapping->start;
    const int fd = file_copy_memory(&space->memory, mapping->start, size);

    if (fd >= 0 || space->proc_dir < 0 || space->arch != arch_host())
        return fd;
    return file_copy_memory(&(struct memory){.read = read_own_vdso}, 0, size);
}

struct mapping_search {
    const struct mapping *wanted;
    bool is_found;
};

static void compare_mapping(const struct mapping *mapping, void *context)
{
    struct mapping_search *search = context;
    const struct mapping *wanted = search->wanted;

    search->is_found |= mapping->start == wanted->start && mapping->offset == wanted->offset &&
                        !strcmp(mapping->path, wanted->path);
}

/* We may hear of a mapping so late that its addresses hold another library by then. */
static bool is_still_mapped(int proc_dir, const struct mapping *mapping)
{
    struct mapping_search search = {.wanted = mapping};

    proc_mappings(proc_dir, compare_mapping, &search);
    return search.is_found;
}

static struct module *module_behind(struct address_space *space, const struct mapping *mapping)
{
    const bool is_code = mapping->protection & PROT_EXEC;

    if (!strcmp(mapping->path, "[vdso]"))
        return module_cache_add(space->cache, copy_vdso(space, mapping), mapping->path, -1);
    /* perf calls anonymous memory "//anon". */
    if (mapping->path[0] != '/' || mapping->path[1] == '/' ||
        (!is_code && (mapping->offset || mapping->shared || mapping->protection != PROT_READ)))
        return NULL;

    AUTO_CLOSE int live = space->proc_dir < 0 ? -1 : proc_open_live(space->proc_dir);
    AUTO_CLOSE int fd = file_open_mapped(live, space->root, mapping);
    AUTO_FREE char *path = file_mapped_path(mapping);
    if (!is_code && !file_is_elf(fd))
        return NULL;
    if (fd >= 0) {
        struct module *module = module_cache_add(space->cache, TAKE_FD(fd), path, space->root);

        if (!module_differs_from_memory(module, mapping, live) || !is_still_mapped(live, mapping))
            return module;
    }
    /* The file cannot be had, so rebuild it from memory. Its header is at the mapping's start minus
     * its file offset, or a page before that if lld linked it. */
    for (uint64_t page = 0; fd < 0 && page < 2; page++)
        fd = file_rebuild_elf(&space->memory,
                              mapping->start - mapping->offset - page * getpagesize());
    struct module *rebuilt = module_cache_add(space->cache, TAKE_FD(fd), path, space->root);
    rebuilt->is_rebuilt = rebuilt->image;
    return rebuilt;
}

void address_space_map(struct address_space *space, const struct mapping *mapping)
{
    address_space_map_module(space, mapping, module_behind(space, mapping));
}

struct reload {
    struct address_space *space;
    int proc_dir;
    uint64_t done;
};

static void clear_up_to(struct reload *reload, uint64_t address)
{
    if (reload->done < address)
        replace_regions(reload->space, &(struct region){reload->done, address, {0}}, false);
}

/* A file that was opened earlier may have been deleted or overwritten since. Our copy is then still
 * the right one, unless the target has loaded the new file. */
static bool is_still_right(const struct module *module, const struct mapping *mapping, int proc_dir)
{
    return module && mapping->inode && module->identity.st_ino == mapping->inode &&
           !(module_file_has_changed(module) &&
             module_differs_from_memory(module, mapping, proc_dir));
}

static void reload_mapping(const struct mapping *mapping, void *context)
{
    struct reload *reload = context;
    const struct region *known = address_space_region_at(reload->space, mapping->start);
    struct module *module = known ? known->loaded.module : NULL;

    clear_up_to(reload, mapping->start);
    reload->done = mapping->end;
    if (!is_still_right(module, mapping, reload->proc_dir))
        module = module_behind(reload->space, mapping);
    address_space_map_module(reload->space, mapping, module);
}

void address_space_reload(struct address_space *space)
{
    AUTO_CLOSE int live = space->proc_dir < 0 ? -1 : proc_open_live(space->proc_dir);
    struct reload reload = {.space = space, .proc_dir = live};

    /* If the process dies meanwhile, the list ends early. The regions after that are then kept. */
    if (live >= 0 && proc_mappings(live, reload_mapping, &reload) &&
        proc_number(live, "status", "VmSize", 0))
        clear_up_to(&reload, UINT64_MAX);
}

static void index_images(struct address_space *space)
{
    uint64_t index = 0;

    space->images = ARRAY_NEW(struct range);
    ARRAY_FOREACH (const struct region, region, space->regions) {
        const struct module *module = region->loaded.module;

        if (module && module->image) {
            ARRAY_FOREACH (const GElf_Phdr, segment, module->image->segments) {
                const uint64_t start = segment->p_vaddr + region->loaded.bias;

                if (segment->p_type == PT_LOAD)
                    ranges_add(space->images, start, start + segment->p_memsz, index);
            }
        }
        index++;
    }
    ranges_sort(space->images);
}

bool address_space_module_at(struct address_space *space, uint64_t address,
                             struct loaded_module *loaded)
{
    const struct region *region = address_space_region_at(space, address);

    if (!region) {
        if (!space->images)
            index_images(space);
        const struct range *range = ranges_find(space->images, address);
        if (!range)
            return false;
        region = ARRAY_DATA(const struct region, space->regions) + range->value;
    }
    *loaded = region->loaded;
    return loaded->module;
}

bool address_space_module_bias(struct address_space *space, const struct module *module,
                               uint64_t *bias)
{
    ARRAY_FOREACH (const struct region, region, space->regions) {
        if (region->loaded.module == module) {
            *bias = region->loaded.bias;
            return true;
        }
    }
    return false;
}

static size_t read_code(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct region *region = address_space_region_at(memory->context, address);

    if (!region || !region_has_file(region))
        return 0;
    const struct span bytes =
        image_bytes_at(region->loaded.module->image, address - region->loaded.bias);
    size = MIN(size, bytes.size);
    if (size)
        memcpy(buffer, bytes.bytes, size);
    return size;
}

void address_space_skip_package_hint(struct address_space *space, bool skip)
{
    ARRAY_FOREACH (const struct region, region, space->regions)
        if (region->loaded.module)
            region->loaded.module->skips_package_hint = skip;
}

struct memory address_space_code(struct address_space *space)
{
    return (struct memory){read_code, space};
}

void address_space_use_memory(struct address_space *space, struct memory memory)
{
    space->memory = memory;
}
