/* Infers the type and member that an instruction accessed. Results are cached by instruction and
 * address, so that a repeated hit costs one comparison. */
#include "client/lib/hit/accessed_as.h"

#include <inttypes.h>

#include "arch/decoder.h"
#include "base/text.h"
#include "client/lib/target/process.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/typeinfer/type_layout.h"
#include "debuginfo/typeinfer/typeinfer.h"

enum { CACHE_SIZE = 251 };

struct key {
    uint64_t pc, address, watch, generation;
};

struct cached {
    struct key key;
    struct accessed_as accessed_as; /* its name is NULL if nothing could be inferred */
};

struct accessed_as_cache {
    struct cached cache[CACHE_SIZE];
};

struct accessed_as_cache *accessed_as_cache_new(void)
{
    return NEW(struct accessed_as_cache);
}

static void forget(struct accessed_as *accessed_as)
{
    free(accessed_as->name);
    free(accessed_as->stem);
    *accessed_as = (struct accessed_as){0};
}

void accessed_as_cache_free(struct accessed_as_cache *accessed_as_cache)
{
    for (size_t i = 0; accessed_as_cache && i < CACHE_SIZE; i++)
        forget(&accessed_as_cache->cache[i].accessed_as);
    free(accessed_as_cache);
}

static enum register_moment moment_of(const struct arch *arch, const struct hit_event *record,
                                      const struct insn *insn)
{
    return record->registers.value[arch->pc] == insn->address ? REGISTERS_BEFORE : REGISTERS_AFTER;
}

/* Finds the operand that touched the watched bytes, and its address. */
static bool find_operand(const struct arch *arch, const struct hit_event *record,
                         const struct insn *insn, size_t *index, uint64_t *address)
{
    for (*index = insn->operand_count; (*index)-- > 0;) {
        const struct memory_operand *operand = &insn->operands[*index];

        if (insn_operand_address(arch, insn, operand, &record->registers,
                                 moment_of(arch, record, insn), address)) {
            if (ranges_overlap(*address, operand->size, record->address, record->size))
                return true;
        } else if (insn->operand_count == 1 && operand->size == record->size &&
                   record->address % record->size == 0) {
            *address = record->address; /* a load that overwrote its own base register */
            return true;
        }
    }
    return false;
}

/* The start and the name of the object that the code meant to access. */
struct origin {
    bool is_known;
    bool is_sure; /* if false, `start` may be that of another object of the same type */
    uint64_t start;
    char *variable; /* or NULL */
};

static struct origin origin_by_registers(const struct arch *arch, const struct hit_event *record,
                                         const struct insn *insn, const struct typed_access *access,
                                         uint64_t address)
{
    const struct memory_operand root = {REGISTER_NONE, access->root, REGISTER_NONE,
                                        .displacement = -access->root_offset};
    struct origin origin = {true, true, .start = address - access->offset};

    if (access->is_indexed) {
        origin.is_known = access->has_root &&
                          insn_operand_address(arch, insn, &root, &record->registers,
                                               moment_of(arch, record, insn), &origin.start) &&
                          origin.start <= address;
        origin.is_sure = origin.is_known && access->is_root_sure;
    }
    if (access->variable && !access->is_linkage)
        origin.variable = text_printable(access->variable);
    return origin;
}

/* For when a loop has advanced its pointer, so that no register holds the object's start. The
 * object can still be found if the code names a variable, or if the bytes lie in a variable of the
 * same type. */
static void find_variable(struct address_space *space, const struct typed_access *access,
                          uint64_t address, struct origin *origin)
{
    struct symbol symbol;

    if (!(origin->variable ? symbols_find_exact(space, access->variable, &symbol)
                           : symbols_at(space, address, &symbol)))
        return;

    struct object variable = {symbol.address, .size = symbol.size};
    AUTO_FREE char *name = symbol.is_thread_local ? NULL : expr_name_object(space, &variable);
    if (name && variable.type && type_layout_same(variable.type, access->type)) {
        free(origin->variable);
        *origin = (struct origin){true, true, symbol.address, TAKE(name)};
    }
}

void accessed_as_name_member(const struct accessed_as *accessed_as, const char *path,
                             UT_string *out)
{
    const bool is_cast = *accessed_as->stem == '(';

    if (is_cast && *path == '.')
        utstring_printf(out, "(%s)->%s", accessed_as->stem, path + 1);
    else
        utstring_printf(out,
                        !is_cast ? "%s%s"
                        : *path  ? "(*%s)%s"
                                 : "*%s%s",
                        accessed_as->stem, path);
}

static char *cast_to(const struct arch *arch, const struct type *type, uint64_t address)
{
    AUTO(array_free) UT_array *pool = pool_new();
    AUTO_TEXT(pointer);

    type_name(type_pointer_to(pool, arch, type), &pointer);
    return xasprintf("(%s)0x%" PRIx64, utstring_body(&pointer), address);
}

/* Takes ownership of `origin->variable`. */
static void name_accessed_as(const struct arch *arch, const struct type *type,
                             struct origin *origin, const char *path,
                             struct accessed_as *accessed_as)
{
    AUTO_TEXT(name);

    if (origin->variable || origin->is_known || !*path) {
        accessed_as->stem =
            TAKE(origin->variable)
                ?: cast_to(arch, type, *path ? origin->start : accessed_as->scalar.address);
        accessed_as_name_member(accessed_as, path, &name);
    } else {
        utstring_printf(&name, "%s of ", *path == '.' ? path + 1 : "an element");
        type_name(type, &name);
    }
    accessed_as->name = xstrdup(utstring_body(&name));
}

/* If `path` has exactly one "[]", fills in the index that leads to `offset`. */
static void fill_index(const struct typed_access *access, const struct place *place, int64_t offset,
                       UT_string *path)
{
    AUTO_FREE char *before = xstrdup(utstring_body(path));
    const char *gap = strstr(before, "[]");
    const int64_t distance = offset - (int64_t)place->array_start, step = access->stride;

    if (!gap || strstr(gap + 1, "[]") || !place->is_stride_exact)
        return;
    utstring_clear(path);
    utstring_printf(path, "%.*s[%" PRId64 "%s", (int)(gap - before), before,
                    distance / step - (distance % step < 0), gap + 1);
}

/* The member that a name such as "p->refs" or "a.b[3]" ends in, or NULL. The caller frees it. */
static char *last_member(const char *name)
{
    const char *dot = strrchr(name, '.'), *arrow = strstr(dot ?: name, "->");

    for (const char *next = arrow; next; next = strstr(next + 1, "->"))
        dot = next + 1;
    if (!dot || *name == '*')
        return NULL;
    dot += 1 + strspn(dot + 1, " ");
    for (const char *scope; (scope = strstr(dot, "::"));)
        dot = scope + 2;
    return xstrndup(dot, strcspn(dot, "[) "));
}

static bool differs(const struct hit_source *source, const struct accessed_as *accessed_as,
                    const struct place *place)
{
    const struct object *watched = source->object;
    const struct object *seen =
        accessed_as->whole.type ? &accessed_as->whole : &accessed_as->scalar;
    const bool is_whole_variable =
        accessed_as->stem && !strcmp(accessed_as->name, accessed_as->stem);

    /* If the watched symbol has no type, the inferred name is worth showing unless it is just that
     * symbol. */
    if (!watched->type)
        return !is_whole_variable || accessed_as->scalar.address != watched->address;
    if (!seen->type || watched->is_thread_local || watched->bit_size)
        return false;
    if (seen->address >= watched->address &&
        type_layout_holds(watched->type, seen->address - watched->address, seen->type))
        return false;
    if (seen->address > watched->address ||
        !type_layout_holds(seen->type, watched->address - seen->address, watched->type))
        return true;
    /* The type and offset fit, but the member's name shows that the code meant another struct. */
    AUTO_FREE char *member = source->name ? last_member(source->name) : NULL;
    return member && place->member && accessed_as->scalar.type &&
           accessed_as->scalar.size == watched->size && watched->type->kind != TYPE_STRUCT &&
           strcmp(member, place->member) != 0;
}

/* Compilers fold a constant in an index into the offset, so `second[i - 1]` looks like `first[i +
 * 3]`. If there is such a constant, the access is no overrun: the array that it has landed in may
 * be the one that was meant. */
static bool may_mean_other_array(const struct typed_access *access, const struct place *guess,
                                 uint64_t offset)
{
    const struct extent landed = {(int64_t)offset, access->stride, access->size};
    struct place other;

    return access->offset - guess->array_start >= access->stride &&
           type_layout_find(access->type, landed, false, &other, NULL) && other.is_stride_exact &&
           offset >= other.array_start && offset < other.array_end;
}

static void infer_access(const struct hit_source *source, const struct hit_event *record,
                         const struct insn *insn, size_t operand, uint64_t address,
                         struct accessed_as *accessed_as)
{
    const struct arch *arch = source->process->arch;
    const struct typed_access access =
        typeinfer_access(source->process->space, insn->address, operand);
    struct extent extent = {access.offset, access.stride, access.size};
    struct place place;
    AUTO_TEXT(path);

    if (!access.type || !type_layout_find(access.type, extent, false, &place, NULL))
        return;

    struct origin origin = origin_by_registers(arch, record, insn, &access, address);
    if (!origin.is_sure)
        find_variable(source->process->space, &access, address, &origin);

    const uint64_t offset = address - origin.start;
    if (origin.is_known &&
        (!access.is_indexed || (offset >= place.array_start && offset < place.array_end) ||
         may_mean_other_array(&access, &place, offset))) {
        accessed_as->whole = (struct object){origin.start, access.type->size, .type = access.type};
        extent = (struct extent){offset, 0, access.size};
    } else {
        /* The index is out of bounds, so the access is still named after the array that it was
         * meant for. */
        origin.is_known = origin.is_sure;
        accessed_as->is_out_of_bounds = origin.is_sure && place.array_end;
    }
    if (type_layout_find(access.type, extent, false, &place, &path)) {
        if (accessed_as->is_out_of_bounds)
            fill_index(&access, &place, (int64_t)offset, &path);
        accessed_as->scalar = (struct object){address, access.size, .type = place.scalar};
        name_accessed_as(arch, access.type, &origin, utstring_body(&path), accessed_as);
        accessed_as->differs = differs(source, accessed_as, &place);
    }
    free(origin.variable);
}

const struct accessed_as *accessed_as_find(struct accessed_as_cache *accessed_as_cache,
                                           const struct hit_source *source,
                                           const struct hit_event *record,
                                           const struct access_insn *access_insn)
{
    const struct insn *insn = access_insn->instruction ? &access_insn->instruction->insn : NULL;
    uint64_t address = access_insn->address;
    size_t operand = 0;

    if (!insn || !insn->operand_count || insn->flow != FLOW_NEXT || (record->flags & HIT_KERNEL))
        return NULL;
    /* A `rep` instruction's register says where a copy began, but not how far it was meant to
     * go. */
    if (insn->repeats)
        return NULL;
    /* An instruction with a fixed address means the variable that is there, which is known
     * already. */
    if (source->object->type && insn->operands[0].base == REGISTER_NONE &&
        insn->operands[0].index == REGISTER_NONE)
        return NULL;
    if ((!access_insn->size || insn->operand_count > 1) &&
        !find_operand(source->process->arch, record, insn, &operand, &address))
        return NULL;

    const struct key key = {insn->address, address, source->id,
                            address_space_generation(source->process->space)};
    struct cached *cached = &accessed_as_cache->cache[(key.pc * 31 + key.address) % CACHE_SIZE];
    if (memcmp(&cached->key, &key, sizeof key) != 0) {
        cached->key = key;
        forget(&cached->accessed_as);
        infer_access(source, record, insn, operand, address, &cached->accessed_as);
    }
    return cached->accessed_as.name ? &cached->accessed_as : NULL;
}
