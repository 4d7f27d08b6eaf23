/* Beliefs, cached by instruction and address so that a repeated hit costs one comparison. */
#include "client/lib/belief.h"

#include <inttypes.h>

#include "arch/decoder.h"
#include "base/text.h"
#include "client/lib/process.h"
#include "debuginfo/tracking/layout.h"
#include "debuginfo/tracking/tracking.h"

enum { CACHE_SIZE = 251 };

struct key {
    uint64_t pc, address, probe, generation;
};

struct cached {
    struct key key;
    struct belief belief; /* with no name if there is none */
};

struct beliefs {
    struct cached cache[CACHE_SIZE];
};

struct beliefs *beliefs_new(void)
{
    return NEW(struct beliefs);
}

static void forget(struct belief *belief)
{
    free(belief->name);
    free(belief->stem);
    *belief = (struct belief){0};
}

void beliefs_free(struct beliefs *beliefs)
{
    for (size_t i = 0; beliefs && i < CACHE_SIZE; i++)
        forget(&beliefs->cache[i].belief);
    free(beliefs);
}

static enum register_moment moment_of(const struct arch *arch, const struct hit_event *record,
                                      const struct insn *insn)
{
    return record->registers.value[arch->pc] == insn->address ? REGISTERS_BEFORE : REGISTERS_AFTER;
}

/* The operand that touched the watched bytes. */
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
            *address = record->address; /* a load into its own base register */
            return true;
        }
    }
    return false;
}

static bool find_start(const struct arch *arch, const struct hit_event *record,
                       const struct insn *insn, const struct typed_access *access, uint64_t address,
                       uint64_t *start)
{
    const struct memory_operand root = {REGISTER_NONE, access->root, REGISTER_NONE,
                                        .displacement = -access->root_offset};

    *start = address - access->offset;
    if (!access->is_indexed)
        return true;
    return access->has_root &&
           insn_operand_address(arch, insn, &root, &record->registers,
                                moment_of(arch, record, insn), start) &&
           *start <= address;
}

void belief_name_member(const struct belief *belief, const char *path, UT_string *out)
{
    const bool is_cast = *belief->stem == '(';

    if (is_cast && *path == '.')
        utstring_printf(out, "(%s)->%s", belief->stem, path + 1);
    else
        utstring_printf(out, !is_cast ? "%s%s" : *path ? "(*%s)%s" : "*%s%s", belief->stem, path);
}

static char *stem_of(const struct arch *arch, const struct typed_access *access,
                     const uint64_t *start)
{
    AUTO(array_free) UT_array *pool = pool_new();
    AUTO_TEXT(pointer);

    if (access->variable && !access->is_linkage)
        return text_printable(access->variable);
    type_name(type_pointer_to(pool, arch, access->type), &pointer);
    if (!start)
        return xasprintf("(%s)?", utstring_body(&pointer));
    return xasprintf("(%s)0x%" PRIx64, utstring_body(&pointer), *start);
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
    return xstrndup(dot, strcspn(dot, "[) "));
}

static bool differs(const struct probe *probe, const struct belief *belief,
                    const struct place *place)
{
    const struct object *watched = &probe->object;
    const struct object *seen = belief->whole.type ? &belief->whole : &belief->scalar;

    if (!watched->type || !seen->type || watched->is_thread_local || watched->bit_size)
        return false;
    if (seen->address >= watched->address &&
        layout_holds(watched->type, seen->address - watched->address, seen->type))
        return false;
    if (seen->address > watched->address ||
        !layout_holds(seen->type, watched->address - seen->address, watched->type))
        return true;
    /* An int is in the right place, but of another struct. */
    AUTO_FREE char *member = probe->name ? last_member(probe->name) : NULL;
    return member && place->member && belief->scalar.type && belief->scalar.size == watched->size &&
           watched->type->kind != TYPE_STRUCT && strcmp(member, place->member) != 0;
}

static void work_out(const struct probe *probe, const struct hit_event *record,
                     const struct insn *insn, size_t operand, uint64_t address,
                     struct belief *belief)
{
    const struct arch *arch = probe->process->arch;
    const struct typed_access access =
        tracking_access(probe->process->space, insn->address, operand);
    struct extent extent = {access.offset, access.stride, access.size};
    struct place place;
    uint64_t start;
    AUTO_TEXT(path);
    AUTO_TEXT(name);

    if (!access.type)
        return;
    bool has_start = find_start(arch, record, insn, &access, address, &start);
    /* An index that has run out of its array was still meant for that array. */
    if (has_start &&
        (!access.is_indexed ||
         (layout_find(access.type, extent, false, &place, NULL) &&
          address - start >= place.array_start && address - start < place.array_end))) {
        belief->whole = (struct object){start, access.type->size, .type = access.type};
        extent = (struct extent){address - start, 0, access.size};
    } else {
        has_start &= access.is_root_sure;
    }
    if (!layout_find(access.type, extent, false, &place, &path))
        return;
    belief->scalar = (struct object){address, access.size, .type = place.scalar};
    belief->stem = stem_of(arch, &access, has_start ? &start : NULL);
    belief_name_member(belief, utstring_body(&path), &name);
    belief->name = xstrdup(utstring_body(&name));
    belief->differs = differs(probe, belief, &place);
}

const struct belief *beliefs_find(struct beliefs *beliefs, const struct probe *probe,
                                  const struct hit_event *record, const struct blame *blame)
{
    const struct insn *insn = blame->instruction ? &blame->instruction->insn : NULL;
    uint64_t address = blame->address;
    size_t operand = 0;

    if (!insn || !insn->operand_count || insn->flow != FLOW_NEXT || (record->flags & HIT_KERNEL))
        return NULL;
    /* Code that names the address itself means the variable that is there. */
    if (probe->object.type && insn->operands[0].base == REGISTER_NONE &&
        insn->operands[0].index == REGISTER_NONE)
        return NULL;
    if ((!blame->size || insn->operand_count > 1) &&
        !find_operand(probe->process->arch, record, insn, &operand, &address))
        return NULL;

    const struct key key = {insn->address, address, probe->id,
                            space_generation(probe->process->space)};
    struct cached *cached = &beliefs->cache[(key.pc * 31 + key.address) % CACHE_SIZE];
    if (memcmp(&cached->key, &key, sizeof key) != 0) {
        cached->key = key;
        forget(&cached->belief);
        work_out(probe, record, insn, operand, address, &cached->belief);
    }
    return cached->belief.name ? &cached->belief : NULL;
}
