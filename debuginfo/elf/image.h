/* An open ELF file: its segments, its sections and its DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"
#include "base/bytes.h"

struct span {
    const uint8_t *bytes;
    size_t size;
};

struct image {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    uint8_t word_size;
    bool big_endian;
    struct span file;
    UT_array *segments;   /* GElf_Phdr */
    UT_array *compressed; /* the sections that have been given room to inflate in */
    Dwarf *dwarf;
};

/* Takes `fd`, which may be -1. NULL if it is no ELF file. */
struct image *image_open(int fd);
void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

/* The first of its type, or NULL. */
const GElf_Phdr *image_segment(const struct image *image, uint32_t type);
/* The PT_LOAD that holds `address` once loaded, or NULL. */
const GElf_Phdr *image_segment_at(const struct image *image, uint64_t address);
/* False for where linkers leave the code that they discard: at 0, 1 or -1. */
bool image_is_code(const struct image *image, uint64_t address);
/* The file's bytes from `address` to the end of their segment; empty if there are none. */
struct span image_bytes_at(const struct image *image, uint64_t address);
struct span image_segment_bytes(const struct image *image, const GElf_Phdr *segment,
                                uint64_t address);
/* 0 if the file has none there. */
uint64_t image_word(const struct image *image, uint64_t address);

/* The entries of PT_DYNAMIC, for gelf_getdyn, or NULL. */
Elf_Data *image_dynamic_entries(const struct image *image);
/* The first such entry's value. `value` may be NULL. */
bool image_dynamic(const struct image *image, int64_t tag, uint64_t *value);
/* Empty if there is none. */
struct span image_build_id(const struct image *image);

/* Also fills in `header`. "" if the section has no readable name. */
const char *image_section_name(const struct image *image, Elf_Scn *section, GElf_Shdr *header);
/* NULL if there is no such section, or it has no contents. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);
/* A section's contents, inflated. `address` may be NULL. */
struct span image_contents(struct image *image, const char *name, uint64_t *address);

/* The same, but only the first `size` bytes are sure to be there; the rest may read as zeros. */
struct span image_prefix(struct image *image, const char *name, uint64_t size);

/* The small ELF file that Fedora and others pack into .gnu_debugdata ("MiniDebugInfo"). It has the
 * symbols of the functions that are not exported. NULL if there is none. The caller frees it. */
struct image *image_open_embedded(struct image *image);

/* Where an ABI has function descriptors, a function's address is that of its descriptor. This is
 * the address of its code. */
uint64_t image_code_of(const struct image *image, uint64_t function);
/* Whether `address` is in a PLT. */
bool image_is_stub(const struct image *image, uint64_t address);

bool image_has_dwarf(const struct image *image);
/* If they are compressed, .debug_info and the sections that few look-ups need read as zeros until
 * image_contents or image_prefix asks for them. */
Dwarf *image_dwarf(struct image *image);

bool span_equal(struct span a, struct span b);
/* The string at `offset`, or NULL if it does not end inside the span. */
const char *span_string(struct span span, uint64_t offset);
