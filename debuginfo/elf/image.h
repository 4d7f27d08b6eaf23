/* An image is an open ELF file. These functions read its segments, sections and DWARF. What they
 * return belongs to the image, unless a comment says otherwise. */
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
    UT_array *compressed; /* the compressed sections for which memory has been reserved */
    Dwarf *dwarf;
};

/* Takes over `fd`, which may be -1. Returns NULL if it is not an ELF file. */
struct image *image_open(int fd);
void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

/* The first segment of this type, or NULL. */
const GElf_Phdr *image_segment(const struct image *image, uint32_t type);
/* The PT_LOAD that holds `address` once loaded, or NULL. */
const GElf_Phdr *image_segment_at(const struct image *image, uint64_t address);
/* Whether `address` is in an executable segment. False for 0, 1 and -1, the addresses that linkers
 * give to discarded code. */
bool image_is_code(const struct image *image, uint64_t address);
/* The file's bytes from `address` to the end of their segment; empty if there are none. */
struct span image_bytes_at(const struct image *image, uint64_t address);
struct span image_segment_bytes(const struct image *image, const GElf_Phdr *segment,
                                uint64_t address);
/* The word that the file has at `address`, or 0 if it has no bytes there. */
uint64_t image_word(const struct image *image, uint64_t address);

/* The entries of PT_DYNAMIC, for gelf_getdyn, or NULL. */
Elf_Data *image_dynamic_entries(const struct image *image);
/* Finds the first dynamic entry with this tag. `value` may be NULL. */
bool image_dynamic(const struct image *image, int64_t tag, uint64_t *value);
/* The build id, which is empty if there is none. */
struct span image_build_id(const struct image *image);

/* Also fills in `header`. "" if the section has no readable name. */
const char *image_section_name(const struct image *image, Elf_Scn *section, GElf_Shdr *header);
/* Finds a section by name. NULL if there is none, or if it has no contents in this file. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);
/* A section's contents, inflated if they are compressed. `address`, which may be NULL, gets its
 * load address. */
struct span image_contents(struct image *image, const char *name, uint64_t *address);

/* Like image_contents, but only the first `size` bytes are sure to be inflated. The rest may read
 * as zeros. */
struct span image_prefix(struct image *image, const char *name, uint64_t size);

/* The small ELF file that Fedora and others pack into .gnu_debugdata ("MiniDebugInfo"). It has the
 * symbols of the functions that are not exported. NULL if there is none. The caller frees it. */
struct image *image_open_embedded(struct image *image);

/* The address of a function's code. This differs from `function` on ABIs where a function's address
 * is that of its descriptor. */
uint64_t image_code_of(const struct image *image, uint64_t function);
/* Whether `address` is in a PLT. */
bool image_is_stub(const struct image *image, uint64_t address);

bool image_has_dwarf(const struct image *image);
/* Opens the DWARF. If .debug_info or a seldom needed section is compressed, it reads as zeros until
 * image_contents or image_prefix has been called for it. */
Dwarf *image_dwarf(struct image *image);

bool span_equal(struct span a, struct span b);
/* The string at `offset`, or NULL if it does not end inside the span. */
const char *span_string(struct span span, uint64_t offset);
