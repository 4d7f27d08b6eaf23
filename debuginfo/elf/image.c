/* Reads an open ELF file. By itself, libdw inflates every compressed debug section at once with
 * zlib, which would be most of the time until the first stack is shown. So sections are inflated
 * here, when they are needed, and libelf's descriptors are pointed at the result. */
#include "debuginfo/elf/image.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

/* On a system without these libraries, build with -DWITHOUT_INFLATERS. libdw then inflates the
 * sections that it can, and .gnu_debugdata is not read. */
#ifndef WITHOUT_INFLATERS
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#define HAVE_INFLATERS 1
#else
#define HAVE_INFLATERS 0
#endif

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_COMPRESSION_RATIO = 4096,
    MAX_SEGMENTS = 1 << 20,
    XZ_CHUNK = 1 << 16,
    XZ_MAX_SIZE = 1 << 29,
    LEAST_PREFIX = 128 << 10,
    PREFIX_SHARE = 8, /* if more than 1/8 of a section is needed, all of it is inflated */
};

struct compressed_section {
    Elf_Scn *section;
    uint32_t method;
    struct span packed; /* empty once inflated */
    uint8_t *room;
    size_t size, ready;
};

bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || !memcmp(a.bytes, b.bytes, a.size));
}

const char *span_string(struct span span, uint64_t offset)
{
    if (offset >= span.size || !memchr(span.bytes + offset, '\0', span.size - offset))
        return NULL;
    return (const char *)span.bytes + offset;
}

struct image *image_open(int fd)
{
    if (fd < 0)
        return NULL;
    AUTO(image_free) struct image *image = NEW(struct image);
    size_t count = 0;

    image->fd = fd;
    image->segments = ARRAY_NEW(GElf_Phdr);
    image->compressed = ARRAY_NEW(struct compressed_section);
    elf_version(EV_CURRENT);
    image->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!gelf_getehdr(image->elf, &image->header))
        return NULL;
    image->word_size = image->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    image->big_endian = image->header.e_ident[EI_DATA] == ELFDATA2MSB;
    image->file.bytes = (const uint8_t *)elf_rawfile(image->elf, &image->file.size);
    elf_getphdrnum(image->elf, &count);
    GElf_Phdr segment;
    for (int i = 0; i < (int)MIN(count, MAX_SEGMENTS) && gelf_getphdr(image->elf, i, &segment); i++)
        array_push(image->segments, &segment);
    return image->file.bytes ? TAKE(image) : NULL;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    ARRAY_FOREACH (const struct compressed_section, section, image->compressed)
        munmap(section->room, section->size);
    array_free(image->compressed);
    array_free(image->segments);
    close(image->fd);
    free(image);
}

const GElf_Phdr *image_segment(const struct image *image, uint32_t type)
{
    ARRAY_FOREACH (const GElf_Phdr, segment, image->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const GElf_Phdr *image_segment_at(const struct image *image, uint64_t address)
{
    ARRAY_FOREACH (const GElf_Phdr, segment, image->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

bool image_is_code(const struct image *image, uint64_t address)
{
    const GElf_Phdr *segment = image_segment_at(image, address);

    return address > 1 && segment && (segment->p_flags & PF_X);
}

struct span image_segment_bytes(const struct image *image, const GElf_Phdr *segment,
                                uint64_t address)
{
    if (!segment || segment->p_offset >= image->file.size)
        return (struct span){0};
    const uint64_t size = MIN(segment->p_filesz, image->file.size - segment->p_offset);
    const uint64_t skipped = address - segment->p_vaddr;
    if (skipped >= size)
        return (struct span){0};
    return (struct span){image->file.bytes + segment->p_offset + skipped, size - skipped};
}

struct span image_bytes_at(const struct image *image, uint64_t address)
{
    return image_segment_bytes(image, image_segment_at(image, address), address);
}

uint64_t image_word(const struct image *image, uint64_t address)
{
    const struct span span = image_bytes_at(image, address);

    return span.size < image->word_size
               ? 0
               : bytes_load(span.bytes, image->word_size, image->big_endian);
}

Elf_Data *image_dynamic_entries(const struct image *image)
{
    const GElf_Phdr *segment = image_segment(image, PT_DYNAMIC);

    if (!segment)
        return NULL;
    return elf_getdata_rawchunk(image->elf, (int64_t)segment->p_offset, segment->p_filesz,
                                ELF_T_DYN);
}

bool image_dynamic(const struct image *image, int64_t tag, uint64_t *value)
{
    Elf_Data *entries = image_dynamic_entries(image);
    GElf_Dyn entry;

    for (int i = 0; gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag != tag)
            continue;
        if (value)
            *value = entry.d_un.d_val;
        return true;
    }
    return false;
}

struct span image_build_id(const struct image *image)
{
    const void *id = NULL;
    const ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);

    return size > 0 ? (struct span){id, size} : (struct span){0};
}

const char *image_section_name(const struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;

    if (!gelf_getshdr(section, header) || elf_getshdrstrndx(image->elf, &names))
        return "";
    return elf_strptr(image->elf, names, header->sh_name) ?: "";
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (!strcmp(image_section_name(image, section, header), name) &&
            header->sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

/* Reserves memory for a compressed section's contents, and makes libelf take it for an uncompressed
 * section. It reads as zeros until it is inflated. */
static void make_room(struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
    const size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
    GElf_Chdr compression;

    if (!HAVE_INFLATERS || !(header->sh_flags & SHF_COMPRESSED) ||
        !gelf_getchdr(section, &compression))
        return;
    /* Which of these two libdw uses depends on its version. */
    Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
    if (!raw || !converted || raw->d_size <= skipped ||
        compression.ch_size / MAX_COMPRESSION_RATIO > raw->d_size)
        return;
    uint8_t *room =
        mmap(NULL, compression.ch_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return;
    array_push(image->compressed,
               &(struct compressed_section){
                   .section = section,
                   .method = compression.ch_type,
                   .packed = {(const uint8_t *)raw->d_buf + skipped, raw->d_size - skipped},
                   .room = room,
                   .size = compression.ch_size,
               });
    raw->d_buf = converted->d_buf = room;
    raw->d_size = converted->d_size = header->sh_size = compression.ch_size;
    raw->d_type = converted->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, header);
}

static bool decompress(UNUSED const struct compressed_section *section)
{
#if HAVE_INFLATERS
    const struct span packed = section->packed;

    if (section->method == COMPRESSION_ZSTD)
        return ZSTD_decompress(section->room, section->size, packed.bytes, packed.size) ==
               section->size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    const bool done =
        decompressor && !libdeflate_zlib_decompress(decompressor, packed.bytes, packed.size,
                                                    section->room, section->size, NULL);
    libdeflate_free_decompressor(decompressor);
    return done;
#else
    return false;
#endif
}

/* Releases the pages of a part of the mapped file. The kernel reads them again if they are
 * touched. */
static void release_pages(struct span span)
{
    const uintptr_t page = getpagesize(), start = roundup((uintptr_t)span.bytes, page);
    const uintptr_t end = ((uintptr_t)span.bytes + span.size) / page * page;

    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

/* Inflates only the start of a section. That needs zlib, which is slower than libdeflate, so it
 * pays only for a small part. */
static bool inflate_prefix(struct compressed_section *section, uint64_t size)
{
    if (section->method != ELFCOMPRESS_ZLIB || size > section->size / PREFIX_SHARE)
        return false;

    uLongf length = MIN(MAX(2 * size, LEAST_PREFIX), section->size);
    uncompress(section->room, &length, section->packed.bytes, section->packed.size);
    section->ready = length;
    return length >= size;
}

static void inflate_section(struct image *image, const Elf_Scn *wanted, uint64_t size)
{
    ARRAY_FOREACH (struct compressed_section, section, image->compressed) {
        if (section->section != wanted || !section->packed.size || size <= section->ready ||
            inflate_prefix(section, size))
            continue;
        madvise(section->room, section->size, MADV_HUGEPAGE);
        if (!decompress(section))
            madvise(section->room, section->size, MADV_DONTNEED); /* it reads as zeros again */
        release_pages(section->packed);
        section->packed.size = 0;
    }
}

static struct span read_section(struct image *image, const char *name, uint64_t size,
                                uint64_t *address)
{
    GElf_Shdr header;
    AUTO_FREE char *packed_name = xasprintf(".z%s", name + 1); /* GNU's older way to compress */
    Elf_Scn *section = image_section(image, name, &header);

    if (!section && (section = image_section(image, packed_name, &header)))
        elf_compress_gnu(section, 0, 0); /* fails if libdw has done so */
    if (!section)
        return (struct span){0};
    make_room(image, section, &header);
    inflate_section(image, section, size);
    if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
        return (struct span){0};
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (address)
        *address = header.sh_addr;
    return data && data->d_buf ? (struct span){data->d_buf, data->d_size} : (struct span){0};
}

struct span image_contents(struct image *image, const char *name, uint64_t *address)
{
    return read_section(image, name, UINT64_MAX, address);
}

struct span image_prefix(struct image *image, const char *name, uint64_t size)
{
    return read_section(image, name, size, NULL);
}

static bool unpack_xz(UNUSED struct span packed, UNUSED int fd)
{
#if HAVE_INFLATERS
    AUTO_FREE uint8_t *chunk = xcalloc(XZ_CHUNK, 1);
    lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.size};
    lzma_ret result = lzma_stream_decoder(&stream, XZ_MAX_SIZE, 0);

    while (result == LZMA_OK) {
        stream.next_out = chunk;
        stream.avail_out = XZ_CHUNK;
        result = lzma_code(&stream, LZMA_FINISH);

        const ssize_t size = stream.next_out - chunk;
        if (stream.total_out > XZ_MAX_SIZE || write(fd, chunk, size) != size)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
#else
    return false;
#endif
}

struct image *image_open_embedded(struct image *image)
{
    const struct span packed = image_contents(image, ".gnu_debugdata", NULL);
    AUTO_CLOSE int fd = packed.size ? memfd_create("symbols", MFD_CLOEXEC) : -1;

    return fd >= 0 && unpack_xz(packed, fd) ? image_open(TAKE_FD(fd)) : NULL;
}

uint64_t image_code_of(const struct image *image, uint64_t function)
{
    /* Only version 1 of the ppc64 ABI has function descriptors. Older files give that version as
     * 0. */
    if (image->header.e_machine != EM_PPC64 || (image->header.e_flags & EF_PPC64_ABI) > 1 ||
        image_is_code(image, function))
        return function;
    return image_word(image, function) ?: function;
}

bool image_is_stub(const struct image *image, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Shdr header;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (image_section(image, names[i], &header) && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

bool image_has_dwarf(const struct image *image)
{
    GElf_Shdr header;

    return image_section(image, ".debug_info", &header) ||
           image_section(image, ".zdebug_info", &header);
}

static bool can_wait(const char *name)
{
    static const char *const prefixes[] = {".debug_info",   ".debug_loc", ".debug_mac",
                                           ".debug_frame",  ".debug_pub", ".debug_names",
                                           ".debug_gnu_pub"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

Dwarf *image_dwarf(struct image *image)
{
    if (image->dwarf)
        return image->dwarf;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        const char *name = image_section_name(image, section, &header);

        if (strncmp(name, ".debug_", strlen(".debug_")) != 0)
            continue;
        make_room(image, section, &header);
        if (!can_wait(name))
            inflate_section(image, section, UINT64_MAX);
    }
    return image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
}
