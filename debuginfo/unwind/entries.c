/* Finds and parses CFI entries. Their formats are in DWARF 5, 6.4.1, and in the LSB's chapter
 * "Exception Frames". */
#include "debuginfo/unwind/entries.h"

#include <dwarf.h>

#include "debuginfo/elf/ranges.h"
#include "debuginfo/elf/reader.h"

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0x70, TABLE_ENTRY_SIZE = 8 };

struct section {
    const struct image *image;
    struct span span;
    uint64_t address;
    bool is_eh_frame;
    UT_array *index; /* struct range, whose values are offsets; NULL until needed */
};

struct cfi {
    struct section eh_frame, debug_frame;
    /* The search table of .eh_frame_hdr: sorted pairs of a code address and its entry. */
    struct span table;
    uint64_t table_base;
};

static uint64_t read_number(struct reader *reader, unsigned encoding, size_t word_size)
{
    const unsigned format = encoding & ENCODING_FORMAT & ~DW_EH_PE_signed;
    const size_t size = format == DW_EH_PE_absptr ? word_size : 1U << (format - 1);

    reader->failed |= format > DW_EH_PE_udata8;
    if (format == DW_EH_PE_uleb128 || reader->failed)
        return reader_leb128(reader, encoding & DW_EH_PE_signed);
    return encoding & DW_EH_PE_signed ? (uint64_t)reader_signed(reader, size)
                                      : reader_unsigned(reader, size);
}

static uint64_t read_pointer(struct reader *reader, unsigned encoding, const struct section *in)
{
    const uint64_t here = in->address + (reader->at - in->span.bytes);
    const uint64_t number = read_number(reader, encoding, in->image->word_size);
    const unsigned base = encoding & ENCODING_BASE;

    reader->failed |= base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel;
    return base == DW_EH_PE_pcrel ? here + number : number;
}

static int next_entry(const struct section *section, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    Elf_Data data = {.d_buf = (void *)section->span.bytes, .d_size = section->span.size};

    if (offset >= section->span.size)
        return 1;
    return dwarf_next_cfi(section->image->header.e_ident, &data, section->is_eh_frame, offset, next,
                          entry);
}

/* Reads a CIE's augmentation, and returns the encoding of the addresses in its FDEs. */
static unsigned read_augmentation(const Dwarf_CIE *cie, const struct image *image,
                                  struct cfi_entry *entry)
{
    struct reader reader = reader_of(
        (struct span){cie->augmentation_data, cie->augmentation_data_size}, image->big_endian);
    unsigned encoding = DW_EH_PE_absptr;

    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            encoding = reader_unsigned(&reader, 1);
        else if (*letter == 'L')
            reader_take(&reader, 1);
        else if (*letter == 'P')
            read_number(&reader, reader_unsigned(&reader, 1), image->word_size);
        else if (*letter == 'S')
            entry->is_signal_frame = true;
    }
    return encoding;
}

static bool read_entry(const struct section *section, Dwarf_Off offset, struct cfi_entry *entry)
{
    const struct image *image = section->image;
    Dwarf_CFI_Entry own, common;
    Dwarf_Off next;

    if (next_entry(section, offset, &next, &own) || dwarf_cfi_cie_p(&own) ||
        next_entry(section, own.fde.CIE_pointer, &next, &common) || !dwarf_cfi_cie_p(&common) ||
        common.cie.initial_instructions > common.cie.initial_instructions_end)
        return false;
    const Dwarf_CIE *cie = &common.cie;
    *entry = (struct cfi_entry){
        .common = {cie->initial_instructions,
                   cie->initial_instructions_end - cie->initial_instructions},
        .code_factor = cie->code_alignment_factor,
        .data_factor = cie->data_alignment_factor,
        .return_column = cie->return_address_register,
    };
    const unsigned encoding = read_augmentation(cie, image, entry);
    struct reader reader = {own.fde.start, own.fde.end, image->big_endian, false};
    entry->start = read_pointer(&reader, encoding, section);
    entry->end = entry->start + read_number(&reader, encoding, image->word_size);
    if (cie->augmentation[0] == 'z')
        reader_take(&reader, reader_uleb(&reader));
    entry->own = (struct span){reader.at, reader.end - reader.at};
    return !reader.failed;
}

static bool search_section(struct section *section, uint64_t address, struct cfi_entry *entry)
{
    if (!section->index) {
        Dwarf_CFI_Entry raw;

        section->index = ARRAY_NEW(struct range);
        for (Dwarf_Off at = 0, next = 0; !next_entry(section, at, &next, &raw) && next > at;
             at = next)
            if (read_entry(section, at, entry))
                ranges_add(section->index, entry->start, entry->end, at);
        ranges_sort(section->index);
    }
    const struct range *range = ranges_find(section->index, address);
    return range && read_entry(section, range->value, entry);
}

static uint64_t table_word(const struct cfi *cfi, size_t index, size_t word)
{
    const uint8_t *bytes = cfi->table.bytes + index * TABLE_ENTRY_SIZE + word * 4;

    return cfi->table_base + sign_extend(bytes_load(bytes, 4, cfi->eh_frame.image->big_endian), 32);
}

static bool search_table(const struct cfi *cfi, uint64_t address, struct cfi_entry *entry)
{
    size_t low = 0, high = cfi->table.size / TABLE_ENTRY_SIZE;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (table_word(cfi, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low &&
           read_entry(&cfi->eh_frame, table_word(cfi, low - 1, 1) - cfi->eh_frame.address, entry) &&
           entry->start <= address && address < entry->end;
}

static void read_header(struct cfi *cfi, const struct image *image, uint64_t address)
{
    const struct section header = {image, image_bytes_at(image, address), address, true, NULL};
    struct reader reader = reader_of(header.span, image->big_endian);
    const unsigned version = reader_unsigned(&reader, 1), of_start = reader_unsigned(&reader, 1);
    const unsigned of_count = reader_unsigned(&reader, 1), of_table = reader_unsigned(&reader, 1);

    if (version != 1)
        return;
    cfi->eh_frame.address = read_pointer(&reader, of_start, &header);
    cfi->eh_frame.span = image_bytes_at(image, cfi->eh_frame.address);
    cfi->table_base = address;
    const uint32_t count = read_number(&reader, of_count, image->word_size);
    if (of_table == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        cfi->table = reader_take(&reader, (uint64_t)count * TABLE_ENTRY_SIZE);
}

static void cfi_free(void *data)
{
    struct cfi *cfi = data;

    array_free(cfi->eh_frame.index);
    array_free(cfi->debug_frame.index);
    free(cfi);
}

static struct cfi *cfi_new(struct image *image)
{
    const GElf_Phdr *header = image_segment(image, PT_GNU_EH_FRAME);
    struct cfi *cfi = NEW(struct cfi);

    cfi->eh_frame = (struct section){.image = image, .is_eh_frame = true};
    if (header)
        read_header(cfi, image, header->p_vaddr);
    if (!cfi->eh_frame.span.size)
        cfi->eh_frame.span = image_contents(image, ".eh_frame", &cfi->eh_frame.address);
    return cfi;
}

bool cfi_find_entry(struct module *module, uint64_t address, struct cfi_entry *entry)
{
    struct cached_part *slot = &module->parts[PART_CFI];

    if (!module->image)
        return false;
    if (!slot->data)
        *slot = (struct cached_part){cfi_new(module->image), cfi_free};
    struct cfi *cfi = slot->data;
    if (cfi->table.size ? search_table(cfi, address, entry)
                        : search_section(&cfi->eh_frame, address, entry))
        return true;
    if (!cfi->debug_frame.image) {
        struct image *image = module_debug_image(module);

        cfi->debug_frame =
            (struct section){.image = image, .span = image_contents(image, ".debug_frame", NULL)};
    }
    return search_section(&cfi->debug_frame, address, entry);
}
