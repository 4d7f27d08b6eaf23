/* Finds the segments of the programs and libraries that a process has loaded. */
#include "daemon/engine/inline/images.h"

#include <elf.h>
#include <sys/mman.h>

#include "arch/x86/inline/layout.h"
#include "daemon/engine/inline.h"

enum { HEADERS_MAX = 32, NOTES_MAX = 512, LOWEST_ADDRESS = 1 << 20, MAIN_CODE_MAX = 32 << 20 };
enum { STACK_ROOM = 64 << 20, VDSO_TAIL = 512 };
#define JUMP_REACH (INT32_MAX - (1 << 20))
#define CLEARANCE (UINT64_C(1) << 30)
#define VAST_GAP (UINT64_C(64) << 30)
#define INSPECTS_PC "'s runtime inspects its own pc and stacks, so its code cannot be moved"

struct loader {
    struct images *images;
    struct memory memory;
    uint64_t main_headers;
};

/* Go's linker leaves a note with that name. */
static bool has_go_note(const struct memory *memory, uint64_t address, uint64_t size)
{
    uint8_t notes[NOTES_MAX];
    const size_t got = memory->read(memory, address, notes, MIN(size, sizeof notes));
    Elf64_Nhdr note;

    for (uint64_t at = 0; at + sizeof note + sizeof "Go" <= got;
         at +=
         sizeof note + roundup((uint64_t)note.n_namesz, 4) + roundup((uint64_t)note.n_descsz, 4)) {
        memcpy(&note, notes + at, sizeof note);
        if (!memcmp(notes + at + sizeof note, "Go", sizeof "Go"))
            return true;
    }
    return false;
}

static void add_image(const struct loader *loader, const struct mapping *mapping)
{
    Elf64_Ehdr file;
    Elf64_Phdr headers[HEADERS_MAX];
    uint64_t bias = UINT64_MAX;

    if (!memory_read(&loader->memory, mapping->start, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_machine != EM_X86_64 ||
        file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_phnum > HEADERS_MAX ||
        !memory_read(&loader->memory, mapping->start + file.e_phoff, headers,
                     file.e_phnum * sizeof *headers))
        return;

    const bool is_main = mapping->start + file.e_phoff == loader->main_headers;
    const bool is_system = mapping_is_named(mapping, "libc.") ||
                           mapping_is_named(mapping, "libc-") || mapping_is_named(mapping, "ld-") ||
                           mapping_is_named(mapping, "liburing") ||
                           mapping_is_named(mapping, "libaio");
    for (const Elf64_Phdr *header = headers; header < headers + file.e_phnum; header++) {
        if (header->p_type != PT_LOAD)
            continue;
        if (bias == UINT64_MAX)
            bias = mapping->start - (header->p_vaddr & -INLINE_PAGE);
        array_push(loader->images->segments,
                   &(struct segment){
                       .start = bias + header->p_vaddr,
                       .end = bias + header->p_vaddr + header->p_memsz,
                       .inode = mapping->inode,
                       .is_code = header->p_flags & PF_X,
                       .is_writable = header->p_flags & PF_W,
                       .makes_calls = (header->p_flags & PF_X) &&
                                      (is_system || (is_main && header->p_memsz < MAIN_CODE_MAX))});
    }
    for (const Elf64_Phdr *header = headers; header < headers + file.e_phnum; header++)
        if (header->p_type == PT_NOTE &&
            has_go_note(&loader->memory, bias + header->p_vaddr, header->p_memsz))
            loader->images->runtime = "Go" INSPECTS_PC;
}

/* The vDSO's image ends with its section headers, and zeros fill the rest of that page. */
static void measure_vdso(const struct loader *loader, const struct mapping *mapping)
{
    struct images *images = loader->images;
    uint8_t tail[VDSO_TAIL];

    images->vdso_end = mapping->end;
    if (memory_read(&loader->memory, mapping->end - sizeof tail, tail, sizeof tail))
        while (images->vdso_zeros < sizeof tail && !tail[sizeof tail - 1 - images->vdso_zeros])
            images->vdso_zeros++;
}

static void take_mapping(const struct mapping *mapping, void *context)
{
    const struct loader *loader = context;

    ((struct mapping *)array_push(loader->images->mappings, mapping))->path = NULL;
    if (!strcmp(mapping->path, "[stack]"))
        loader->images->stack = mapping->start;
    if (!strcmp(mapping->path, "[vdso]"))
        measure_vdso(loader, mapping);
    if (is_inline_file(mapping))
        loader->images->has_region = true;
    if (mapping_is_named(mapping, "libjvm.so"))
        loader->images->runtime = "Java" INSPECTS_PC;
    if (mapping_is_named(mapping, "libcoreclr.so") || mapping_is_named(mapping, "libmono"))
        loader->images->runtime = ".NET" INSPECTS_PC;
    if (mapping->inode && !mapping->offset && !mapping->shared &&
        (mapping->protection & PROT_READ) && strncmp(mapping->path, "/dev/", strlen("/dev/")) != 0)
        add_image(loader, mapping);
}

void images_load(struct images *images, const struct target *target)
{
    *images = (struct images){.mappings = ARRAY_NEW(struct mapping),
                              .segments = ARRAY_NEW(struct segment)};
    proc_mappings(target->dir, take_mapping,
                  &(struct loader){images, target_memory(target),
                                   proc_auxv(target->dir, sizeof(uint64_t), AT_PHDR)});
}

void images_done(struct images *images)
{
    array_free(images->mappings);
    array_free(images->segments);
}

const struct mapping *images_mapping_at(const struct images *images, uint64_t address)
{
    ARRAY_FOREACH (const struct mapping, mapping, images->mappings)
        if (address - mapping->start < mapping->end - mapping->start)
            return mapping;
    return NULL;
}

/* A program may also map an ELF file as plain data, so the mapping has to agree with the header. */
const struct segment *images_segment_at(const struct images *images, uint64_t address,
                                        uint64_t size)
{
    const struct mapping *mapping = images_mapping_at(images, address);

    if (!mapping || mapping->shared || size > mapping->end - address)
        return NULL;
    ARRAY_FOREACH (const struct segment, segment, images->segments) {
        const struct mapping *first = images_mapping_at(images, segment->start);

        if (address < segment->start || address + size > segment->end || !first ||
            segment->is_code != !!(mapping->protection & PROT_EXEC))
            continue;
        if (mapping->inode == segment->inode || (!mapping->inode && segment->is_writable &&
                                                 (first->inode == segment->inode || !first->inode)))
            return segment;
    }
    return NULL;
}

uint64_t images_find_slack(const struct images *images, uint64_t size)
{
    ARRAY_FOREACH (const struct segment, segment, images->segments) {
        const uint64_t end = roundup(segment->end, INLINE_PAGE);

        if (segment->is_code && !segment->is_writable && end - segment->end >= size &&
            images_segment_at(images, segment->end - 1, 1) == segment)
            return end - size;
    }
    /* A static program has one segment of code, which may end close to the end of a page. */
    return images->vdso_zeros >= size + sizeof(Elf64_Shdr) ? images->vdso_end - size : 0;
}

void images_claim(struct images *images, uint64_t address, uint64_t size)
{
    const struct mapping claimed = {.start = address, .end = address + size};
    size_t index = 0;

    ARRAY_FOREACH (const struct mapping, mapping, images->mappings)
        index += mapping->start < address;
    utarray_insert(images->mappings, &claimed, index);
}

uint64_t images_find_remote(const struct images *images)
{
    uint64_t best = 0, best_size = 0, gap_start = LOWEST_ADDRESS;

    ARRAY_FOREACH (const struct mapping, mapping, images->mappings) {
        if ((int64_t)mapping->start > (int64_t)(gap_start + best_size)) {
            best_size = mapping->start - gap_start;
            best = (gap_start + best_size / 2) & -INLINE_PAGE;
        }
        gap_start = MAX(gap_start, mapping->end);
    }
    return best;
}

/* The heap grows upwards, so this takes a gap's end. It prefers a vast gap, and keeps clear of that
 * one's end, so that the program's next mappings get the addresses that they would unwatched. Below
 * the stack it takes the start, and only as a last resort: the stacks of many threads can fill all
 * other room near the libraries. */
uint64_t images_claim_near(struct images *images, const struct segment *segment, uint64_t size)
{
    const uint64_t clear = (segment->start & -INLINE_PAGE) - CLEARANCE;
    uint64_t best = 0, gap_start = LOWEST_ADDRESS, best_cost = UINT64_MAX;

    ARRAY_FOREACH (const struct mapping, mapping, images->mappings) {
        const bool is_stack = mapping->start == images->stack;
        const bool is_vast = mapping->start >= gap_start + VAST_GAP;
        const uint64_t start =
            is_stack ? gap_start : MIN(mapping->start - size, is_vast ? clear : UINT64_MAX);
        const uint64_t distance = MAX(segment->end, start + size) - MIN(segment->start, start);
        const uint64_t cost = distance + (uint64_t)JUMP_REACH * (is_stack ? 2 : !is_vast);

        if (mapping->start >= gap_start + size + (is_stack ? STACK_ROOM : 0) &&
            start >= gap_start && distance < JUMP_REACH && cost < best_cost) {
            best = start;
            best_cost = cost;
        }
        gap_start = MAX(gap_start, mapping->end);
    }
    if (best)
        images_claim(images, best, size);
    return best;
}
