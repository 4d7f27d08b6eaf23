/* Reads the kernel's BTF in one pass, and writes a small part of it. The format is described in the
 * kernel's Documentation/bpf/btf.rst. */
#include "daemon/broker/kernel_types.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <uthash.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"

struct name {
    UT_hash_handle hh;
};

struct extraction {
    const char *strings;           /* the kernel's */
    const struct btf_type **types; /* the kernel's, by id */
    uint32_t *new_ids;             /* by the kernel's id; 0 if the type is not copied */
    UT_array *chosen;              /* the kernel's ids, in the order of the new ones */
    UT_string new_types, new_strings;
};

/* 0 for a kind that is newer than this code. */
static size_t record_size(const struct btf_type *type)
{
    switch (btf_kind(type)) {
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
        return sizeof *type + sizeof(uint32_t);
    case BTF_KIND_ARRAY:
        return sizeof *type + sizeof(struct btf_array);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
    case BTF_KIND_DATASEC:
    case BTF_KIND_ENUM64:
        return sizeof *type + btf_vlen(type) * 3 * sizeof(uint32_t);
    case BTF_KIND_ENUM:
    case BTF_KIND_FUNC_PROTO:
        return sizeof *type + btf_vlen(type) * 2 * sizeof(uint32_t);
    default:
        return btf_kind(type) <= BTF_KIND_ENUM64 ? sizeof *type : 0;
    }
}

static bool can_be_relocated(const struct btf_type *type)
{
    return type->name_off &&
           (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type));
}

/* Returns the type's new id. */
static uint32_t choose(struct extraction *extraction, uint32_t id)
{
    if (id && !extraction->new_ids[id]) {
        array_push(extraction->chosen, &id);
        extraction->new_ids[id] = utarray_len(extraction->chosen);
    }
    return extraction->new_ids[id];
}

/* CO-RE ignores the part of our name from three underscores on. `entries` has room for all. */
static struct name *list_names(const struct btf *own, struct name *entries)
{
    struct name *names = NULL;

    for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
        const struct btf_type *type = btf__type_by_id(own, id);
        const char *name = btf__name_by_offset(own, type->name_off), *suffix = strstr(name, "___");

        if (can_be_relocated(type))
            HASH_ADD_KEYPTR(hh, names, name, suffix ? (size_t)(suffix - name) : strlen(name),
                            &entries[id]);
    }
    return names;
}

/* Indexes the kernel's types, and chooses those that we name. Returns the function's id. */
static uint32_t scan(struct extraction *extraction, const uint8_t *at, const uint8_t *end,
                     const struct btf *own, const char *function)
{
    AUTO_FREE struct name *entries = xcalloc(btf__type_cnt(own), sizeof *entries);
    struct name *names = list_names(own, entries);
    uint32_t function_id = 0;

    for (uint32_t id = 1; at < end && record_size((const struct btf_type *)at); id++) {
        const struct btf_type *type = extraction->types[id] = (const struct btf_type *)at;
        const char *name = extraction->strings + type->name_off;
        const struct name *found = NULL;

        if (can_be_relocated(type))
            HASH_FIND_STR(names, name, found);
        if (found)
            choose(extraction, id);
        if (btf_is_func(type) && !function_id && !strcmp(name, function))
            function_id = id;
        at += record_size(type);
    }
    HASH_CLEAR(hh, names);
    return function_id;
}

static void copy_name(struct extraction *extraction, uint32_t *offset)
{
    const char *name = extraction->strings + *offset;

    *offset = *name ? utstring_len(&extraction->new_strings) : 0;
    if (*name)
        utstring_bincpy(&extraction->new_strings, name, strlen(name) + 1);
}

static void copy_type(struct extraction *extraction, const struct btf_type *original)
{
    AUTO_FREE struct btf_type *type = xmemdup(original, record_size(original));

    copy_name(extraction, &type->name_off);
    if (btf_is_ptr(type))
        type->type = 0;
    if (btf_is_mod(type) || btf_is_typedef(type))
        type->type = choose(extraction, type->type);
    if (btf_is_array(type)) {
        btf_array(type)->type = choose(extraction, btf_array(type)->type);
        btf_array(type)->index_type = choose(extraction, btf_array(type)->index_type);
    }
    for (size_t i = 0; i < btf_vlen(type); i++)
        if (btf_is_composite(type)) {
            copy_name(extraction, &btf_members(type)[i].name_off);
            btf_members(type)[i].type = choose(extraction, btf_members(type)[i].type);
        } else {
            copy_name(extraction, btf_is_enum(type) ? &btf_enum(type)[i].name_off
                                                    : &btf_enum64(type)[i].name_off);
        }
    utstring_bincpy(&extraction->new_types, type, record_size(original));
}

static bool write_types(const struct extraction *extraction, int file)
{
    const UT_string *types = &extraction->new_types, *strings = &extraction->new_strings;
    struct btf_header header = {.magic = BTF_MAGIC,
                                .version = BTF_VERSION,
                                .hdr_len = sizeof header,
                                .type_len = types->i,
                                .str_off = types->i,
                                .str_len = strings->i};
    const struct iovec parts[] = {
        {&header, sizeof header}, {types->d, types->i}, {strings->d, strings->i}};

    return writev(file, parts, COUNT_OF(parts)) == (ssize_t)(sizeof header + types->i + strings->i);
}

static bool extract(const struct btf_header *header, const struct btf *own, int file,
                    const char *function, uint32_t *function_id)
{
    const uint8_t *body = (const uint8_t *)header + header->hdr_len;
    const size_t most = header->type_len / sizeof(struct btf_type) + 1;
    AUTO_FREE const struct btf_type **types = xcalloc(most, sizeof(void *));
    AUTO_FREE uint32_t *new_ids = xcalloc(most, sizeof *new_ids);
    AUTO(array_free) UT_array *chosen = ARRAY_NEW(uint32_t);
    struct extraction extraction = {(const char *)body + header->str_off, types, new_ids,
                                    .chosen = chosen};

    utstring_init(&extraction.new_types);
    utstring_init(&extraction.new_strings);
    utstring_bincpy(&extraction.new_strings, "", 1);
    *function_id = scan(&extraction, body + header->type_off,
                        body + header->type_off + header->type_len, own, function);

    /* Copying a type may choose more. One that lies after an unknown kind was not indexed. */
    size_t done = 0;
    while (done < utarray_len(chosen) && types[ARRAY_DATA(uint32_t, chosen)[done]])
        copy_type(&extraction, types[ARRAY_DATA(uint32_t, chosen)[done++]]);
    errno = EPROTO;

    const bool is_written = done == utarray_len(chosen) && write_types(&extraction, file);
    utstring_done(&extraction.new_types);
    utstring_done(&extraction.new_strings);
    return is_written;
}

/* The file can be mapped since Linux 6.16. Before that, each read gives one page. */
static void *load_file(int file, size_t size)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    ssize_t got = 0;

    if (bytes != MAP_FAILED)
        return bytes;
    bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    for (size_t at = 0; bytes != MAP_FAILED && at < size; at += got)
        if ((got = read(file, bytes + at, size - at)) <= 0) {
            munmap(bytes, size);
            return MAP_FAILED;
        }
    return bytes;
}

bool kernel_types_extract(const struct btf *own, int file, const char *function,
                          uint32_t *function_id)
{
    AUTO_CLOSE const int all = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *bytes = all < 0 || fstat(all, &status) ? MAP_FAILED : load_file(all, status.st_size);

    if (bytes == MAP_FAILED)
        return false;

    const bool is_done = extract(bytes, own, file, function, function_id);
    munmap(bytes, status.st_size);
    return is_done;
}
