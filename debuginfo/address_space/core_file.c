/* Reads a core file: its threads, its memory, and the files that the process had mapped. */
#include "debuginfo/address_space/core_file.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "debuginfo/address_space/link_map.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/elf/files.h"
#include "debuginfo/elf/ranges.h"
#include "debuginfo/elf/reader.h"

/* Offsets and sizes in the kernel's struct elf_prstatus. After the signal number come two words of
 * signal masks, four process ids, and four times of two words each. */
enum { STATUS_SIGNAL = 12, STATUS_MASKS = 16, STATUS_IDS_SIZE = 16, STATUS_TIME_WORDS = 8 };
enum { MIN_PAGE_SIZE = 4096 };

struct core {
    struct image *image;
    const struct arch *arch;
    struct address_space *space;
    UT_array *threads;
    UT_array *dumped; /* struct range, whose values are indexes of segments */
    struct span auxv, files, siginfo, psinfo;
};

static const GElf_Phdr *segment_at(const struct core *core, uint64_t address)
{
    const struct range *range = ranges_find(core->dumped, address);

    return range ? ARRAY_DATA(const GElf_Phdr, core->image->segments) + range->value : NULL;
}

static size_t read_dumped(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct core *core = memory->context;
    size_t done = 0;

    for (const GElf_Phdr *segment; done < size && (segment = segment_at(core, address + done));) {
        const struct span span = image_segment_bytes(core->image, segment, address + done);
        const size_t count = MIN(span.size, size - done);

        if (!count)
            break;
        memcpy((uint8_t *)buffer + done, span.bytes, count);
        done += count;
    }
    return done;
}

/* The kernel does not dump code that is mapped from a file, so that is read from the file. */
static size_t read_memory(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct core *core = memory->context;
    const struct memory code = address_space_code(core->space);

    return read_dumped(memory, address, buffer, size) ?: code.read(&code, address, buffer, size);
}

static void add_thread(struct core *core, struct span note)
{
    struct reader reader = reader_of(note, core->arch->big_endian);
    const size_t word = core->arch->word_size;
    struct core_thread thread = {0};

    reader_take(&reader, STATUS_SIGNAL);
    thread.signal = (int)reader_unsigned(&reader, 2);
    reader_take(&reader, STATUS_MASKS - STATUS_SIGNAL - 2 + 2 * word);
    thread.tid = (pid_t)reader_unsigned(&reader, 4);
    reader_take(&reader, STATUS_IDS_SIZE - 4 + STATUS_TIME_WORDS * word);
    if (reader.failed || reader.end - reader.at < (ptrdiff_t)word)
        return;
    /* The last word is pr_fpvalid. */
    arch_unpack_registers(core->arch, reader.at, reader.end - reader.at - word, &thread.registers);
    /* Every thread's note repeats the signal, but only the first got it. */
    if (utarray_len(core->threads))
        thread.signal = 0;
    array_push(core->threads, &thread);
}

static void read_notes(struct core *core, const GElf_Phdr *segment)
{
    Elf_Data *data = elf_getdata_rawchunk(core->image->elf, (int64_t)segment->p_offset,
                                          segment->p_filesz, ELF_T_NHDR);
    size_t name, start;
    GElf_Nhdr header;

    for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &name, &start));) {
        const uint8_t *bytes = data->d_buf;
        const struct span note = {bytes + start, header.n_descsz};

        if (header.n_namesz != sizeof("CORE") || memcmp(bytes + name, "CORE", sizeof("CORE")) != 0)
            continue;
        if (header.n_type == NT_PRSTATUS)
            add_thread(core, note);
        else if (header.n_type == NT_AUXV)
            core->auxv = note;
        else if (header.n_type == NT_FILE)
            core->files = note;
        else if (header.n_type == NT_PRPSINFO)
            core->psinfo = note;
        else if (header.n_type == NT_SIGINFO && !core->siginfo.size)
            core->siginfo = note;
    }
}

static uint64_t auxv_value(const struct core *core, uint64_t wanted)
{
    struct reader reader = reader_of(core->auxv, core->arch->big_endian);

    while (reader_has_more(&reader)) {
        const uint64_t type = reader_unsigned(&reader, core->arch->word_size);
        const uint64_t value = reader_unsigned(&reader, core->arch->word_size);

        if (type == wanted)
            return value;
    }
    return 0;
}

/* The kernel dumps the first page of each mapped ELF file, and that page holds the build id.
 * `address` is where the page was mapped. */
static bool is_other_build(const struct core *core, uint64_t address, const struct image *image)
{
    const struct memory dumped = {read_dumped, core};
    AUTO(image_free) struct image *headers = image_open(file_copy_headers(&dumped, address));
    const struct span id = headers ? image_build_id(headers) : (struct span){0};

    return arch_of_elf_header(image->file.bytes, image->file.size) != core->arch ||
           (id.size && !span_equal(id, image_build_id(image)));
}

static uint64_t header_address(const struct image *image)
{
    const GElf_Phdr *first = image_segment(image, PT_LOAD);

    return first ? first->p_vaddr - first->p_offset : 0;
}

/* Maps the program into the address space. AT_ENTRY minus e_entry is the load bias even where the
 * ABI has function descriptors, since both then name the descriptor. */
static struct error *place_program(struct core *core, const char *path)
{
    AUTO_FREE char *shown = text_printable(path);
    AUTO_FREE char *absolute = realpath(path, NULL);

    if (!absolute)
        return error_errno("cannot open %s", shown);
    struct module *module = module_cache_add(core->space->cache, file_open(-1, path), absolute, -1);
    if (!module->image || module->image->header.e_type == ET_CORE)
        return error_new(ERROR_INVALID, "%s is not an ELF program", shown);
    const uint64_t entry = auxv_value(core, AT_ENTRY);
    const uint64_t bias = entry ? entry - module->image->header.e_entry : 0;
    if (is_other_build(core, bias + header_address(module->image), module->image) ||
        bias % MIN_PAGE_SIZE)
        return error_new(ERROR_INVALID, "%s is not the build that made the core file", shown);
    address_space_place_module(core->space, module, bias);
    return NULL;
}

/* Finds a library that may come from another machine. It looks under DEBUGD_SYSROOT, beside the
 * program, and where Debian's cross packages install libraries. A file of another build is never
 * used. */
static struct module *find_library(const struct core *core, const char *path, uint64_t header,
                                   const char *program)
{
    AUTO_FREE char *rooted = xasprintf("%s%s", getenv("DEBUGD_SYSROOT") ?: "", path);
    AUTO_FREE char *beside =
        xasprintf("%.*s%s", (int)(basename(program) - program), program, basename(path));
    AUTO_FREE char *cross = xasprintf("/usr/*-linux-gnu/lib/%s", basename(path));
    const char *candidates[] = {rooted, beside};
    struct module *module = NULL;
    glob_t crossed = {0};

    glob(cross, 0, NULL, &crossed);
    for (size_t i = 0; i < COUNT_OF(candidates) + crossed.gl_pathc && !module; i++) {
        const char *candidate =
            i < COUNT_OF(candidates) ? candidates[i] : crossed.gl_pathv[i - COUNT_OF(candidates)];
        AUTO(image_free) struct image *image = image_open(file_open(-1, candidate));

        if (image && !is_other_build(core, header, image))
            module = module_cache_add(core->space->cache, file_open(-1, candidate), path, -1);
    }
    globfree(&crossed);
    return module;
}

/* Finds the libraries in the dynamic linker's list, for a core file that has no NT_FILE note.
 * qemu-user writes such files. */
static void place_linked(struct core *core, const char *program)
{
    const struct memory memory = core_memory(core);
    AUTO(array_free) UT_array *links = link_map_read(core->space, &memory, NULL);

    ARRAY_FOREACH (const struct link_map, link, links) {
        char path[PATH_MAX] = "";

        memory.read(&memory, link->name, path, sizeof(path) - 1);
        struct module *module =
            path[0] == '/' ? find_library(core, path, link->bias, program) : NULL;
        if (module)
            address_space_place_module(core->space, module, link->bias);
    }
}

/* Finds the libraries in the NT_FILE note. That holds a count, a page size, {start, end, page
 * offset} for each mapping, and then all the paths. */
static void place_libraries(struct core *core, const char *program)
{
    struct reader entries = reader_of(core->files, core->arch->big_endian);
    const size_t word = core->arch->word_size;
    const uint32_t count = reader_unsigned(&entries, word);
    const uint64_t page_size = reader_unsigned(&entries, word);
    uint64_t name = (2 + 3 * (uint64_t)count) * word;
    struct loaded_module loaded;

    for (uint32_t i = 0; i < count && span_string(core->files, name); i++) {
        struct mapping mapping = {.path = span_string(core->files, name), .protection = PROT_EXEC};

        name += strlen(mapping.path) + 1;
        mapping.start = reader_unsigned(&entries, word);
        mapping.end = reader_unsigned(&entries, word);
        mapping.offset = reader_unsigned(&entries, word) * page_size;
        if (address_space_module_at(core->space, mapping.start, &loaded))
            continue;
        AUTO_FREE char *path = file_mapped_path(&mapping);
        const GElf_Phdr *segment = segment_at(core, mapping.start);
        struct module *module =
            mapping.offset ? NULL : find_library(core, path, mapping.start, program);
        if (module)
            address_space_place_module(core->space, module,
                                       mapping.start - header_address(module->image));
        else if (segment && (segment->p_flags & PF_X))
            address_space_map_module(core->space, &mapping,
                                     module_cache_add(core->space->cache, -1, path, -1));
    }
}

static void place_generated_code(struct core *core)
{
    ARRAY_FOREACH (const GElf_Phdr, segment, core->image->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            !address_space_region_at(core->space, segment->p_vaddr))
            address_space_map_module(core->space,
                                     &(struct mapping){.start = segment->p_vaddr,
                                                       .end = segment->p_vaddr + segment->p_memsz,
                                                       .protection = PROT_EXEC},
                                     NULL);
}

static void place_vdso(struct core *core)
{
    const uint64_t start = auxv_value(core, AT_SYSINFO_EHDR);
    const GElf_Phdr *segment = segment_at(core, start);

    if (segment)
        address_space_map(core->space, &(struct mapping){.start = start,
                                                         .end = segment->p_vaddr + segment->p_memsz,
                                                         .protection = PROT_READ | PROT_EXEC,
                                                         .path = "[vdso]"});
}

static struct error *read_core(struct core *core, const char *path)
{
    AUTO_FREE char *shown = text_printable(path);
    uint64_t index = 0;

    if (access(path, R_OK))
        return error_errno("cannot open %s", shown);
    core->image = image_open(file_open(-1, path));
    if (!core->image || core->image->header.e_type != ET_CORE)
        return error_new(ERROR_INVALID, "%s is not a core file; if it is compressed, unpack it",
                         shown);
    core->arch = arch_of_elf_header(core->image->file.bytes, core->image->file.size);
    if (!core->arch)
        return error_new(ERROR_UNSUPPORTED, "%s is of an unsupported architecture (ELF machine %u)",
                         shown, core->image->header.e_machine);
    ARRAY_FOREACH (const GElf_Phdr, segment, core->image->segments) {
        if (segment->p_type == PT_NOTE)
            read_notes(core, segment);
        if (segment->p_type == PT_LOAD)
            ranges_add(core->dumped, segment->p_vaddr, segment->p_vaddr + segment->p_memsz, index);
        index++;
    }
    ranges_sort(core->dumped);
    if (!utarray_len(core->threads))
        return error_new(ERROR_INVALID, "%s has no threads: it is cut short or damaged", shown);
    return NULL;
}

struct error *core_open(struct module_cache *cache, const char *path, const char *program,
                        struct core **opened)
{
    AUTO(core_free) struct core *core = NEW(struct core);

    core->threads = ARRAY_NEW(struct core_thread);
    core->dumped = ARRAY_NEW(struct range);
    TRY(read_core(core, path));
    core->space = address_space_new(cache, core->arch, -1);
    core->space->memory = core_memory(core);
    TRY(place_program(core, program));
    if (core->files.size)
        place_libraries(core, program);
    else
        place_linked(core, program);
    place_vdso(core);
    place_generated_code(core);
    *opened = TAKE(core);
    return NULL;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    address_space_free(core->space);
    array_free(core->dumped);
    array_free(core->threads);
    image_free(core->image);
    free(core);
}

struct address_space *core_space(const struct core *core)
{
    return core->space;
}

struct memory core_memory(const struct core *core)
{
    return (struct memory){read_memory, core};
}

/* The start of struct elf_prpsinfo differs between architectures, but its end does not: four
 * process ids, the program's name and its arguments. */
pid_t core_pid(const struct core *core)
{
    enum { PID_TO_END = 4 * 4 + 16 + 80 };

    if (core->psinfo.size < PID_TO_END)
        return 0;
    return (pid_t)bytes_load(core->psinfo.bytes + core->psinfo.size - PID_TO_END, 4,
                             core->arch->big_endian);
}

struct span core_siginfo(const struct core *core)
{
    return core->siginfo;
}

size_t core_threads(const struct core *core, const struct core_thread **threads)
{
    *threads = ARRAY_DATA(const struct core_thread, core->threads);
    return utarray_len(core->threads);
}
