/* Looks up objects by address, in the debug info and the frames of a stopped thread. */
#include "client/lib/why/slice/objects.h"

#include "base/text.h"
#include "client/lib/analysis/standard_library.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/types/type.h"

enum { RED_ZONE = 128, POINTER_FRAMES_MAX = 8 };

struct frame_identity frame_holding(const struct snapshot *snapshot, uint64_t address,
                                    size_t *frame)
{
    for (*frame = 0; *frame < snapshot->frame_count; ++*frame) {
        const struct live_frame *live = &snapshot->frames[*frame];
        const uint64_t bottom = snapshot_sp(snapshot, *frame) - (*frame ? 0 : RED_ZONE);

        if (address >= bottom && address < live->cfa) {
            const struct flow_graph *graph = flow_graph_around(
                snapshot->subject->graphs, snapshot_pc(snapshot, *frame) - live->is_return_address);

            return (struct frame_identity){live->cfa, graph ? graph->entry : 0};
        }
    }
    return (struct frame_identity){0};
}

static bool holds(const struct known_object *object, uint64_t address)
{
    return address - object->start < object->size;
}

static struct known_object object_of_variable(const struct variable *variable, bool wants_pointee)
{
    const struct type *type = variable->type;
    struct object object;
    uint64_t address;

    if (!wants_pointee) {
        AUTO(error_free) struct error *error = variable_object(variable, &object);

        return error || type->is_temporary
                   ? (struct known_object){0}
                   : (struct known_object){object.address, object.size, type, variable->name, true};
    }
    if (type->kind != TYPE_POINTER || type_target(type)->kind != TYPE_STRUCT ||
        !variable_memory(variable, &address))
        return (struct known_object){0};
    type = type_target(type);
    return (struct known_object){address, type->size, type, variable->name, false};
}

static struct known_object search_frame(const struct snapshot *snapshot, size_t frame,
                                        uint64_t address, bool wants_pointee)
{
    const struct live_frame *live = &snapshot->frames[frame];
    const struct source_frame *sources;
    const size_t count =
        lines_at(snapshot->space, snapshot_pc(snapshot, frame) - live->is_return_address, &sources);

    if (frame_is_standard_library(&sources[count - 1]))
        return (struct known_object){0};
    for (size_t depth = 0; depth < count; depth++) {
        const struct scope scope = {snapshot->space, &snapshot->memory, &live->registers,
                                    live->is_return_address, .inline_depth = depth};
        AUTO(inspection_free) struct inspection *inspection = inspection_new(&scope);
        AUTO(array_free) UT_array *variables = ARRAY_NEW(const struct variable *);

        inspection_list(inspection, GROUP_ARGUMENTS, variables);
        inspection_list(inspection, GROUP_LOCALS, variables);
        ARRAY_FOREACH (const struct variable *, variable, variables) {
            struct known_object object = (*variable)->type
                                             ? object_of_variable(*variable, wants_pointee)
                                             : (struct known_object){0};

            if (holds(&object, address)) {
                object.name = evidence_format(snapshot->subject->evidence, "%s", object.name);
                return object;
            }
        }
    }
    return (struct known_object){0};
}

static struct known_object static_object_at(const struct snapshot *snapshot, uint64_t address)
{
    struct symbol symbol;

    if (!symbols_at(snapshot->space, address, &symbol) || symbol.is_function)
        return (struct known_object){0};

    struct object object = {symbol.address, .size = symbol.size};
    AUTO_FREE char *name = expr_name_object(snapshot->space, &object);
    return (struct known_object){
        symbol.address, symbol.size, object.type,
        evidence_format(snapshot->subject->evidence, "%s", name ?: symbol.name), true};
}

struct known_object object_at(const struct snapshot *snapshot, uint64_t address)
{
    struct known_object variable = static_object_at(snapshot, address);
    size_t frame;

    if (!variable.size && frame_holding(snapshot, address, &frame).cfa)
        variable = search_frame(snapshot, frame, address, false);
    /* An array of bytes may be a pool that holds structs. */
    if (variable.size && !type_is_byte_array(variable.type))
        return variable;
    for (frame = 0; frame < MIN(snapshot->frame_count, POINTER_FRAMES_MAX); frame++) {
        const struct known_object pointee = search_frame(snapshot, frame, address, true);

        if (pointee.size)
            return pointee;
    }
    return variable;
}

bool type_is_byte_array(const struct type *type)
{
    while (type && type->kind == TYPE_ARRAY && type_target(type)->kind == TYPE_ARRAY)
        type = type_target(type);
    return type && type->kind == TYPE_ARRAY && type_target(type)->size == 1;
}

static const struct type *narrow(const struct snapshot *snapshot, const struct known_object *object,
                                 uint64_t address, uint64_t size, UT_string *path)
{
    const struct object whole = {object->start, object->size, .type = object->type};
    struct object part = {0};

    if (object->type && holds(object, address) && holds(object, address + size - 1))
        value_narrow(snapshot->arch, &whole, address - object->start, size, NULL, NULL, &part,
                     path);
    return part.type;
}

const struct type *object_part_type(const struct snapshot *snapshot,
                                    const struct known_object *object, uint64_t address,
                                    uint64_t size)
{
    AUTO_TEXT(path);

    return narrow(snapshot, object, address, size, &path);
}

const char *object_name_part(const struct snapshot *snapshot, const struct known_object *object,
                             uint64_t address, uint64_t size)
{
    struct evidence *evidence = snapshot->subject->evidence;
    AUTO_TEXT(text);

    narrow(snapshot, object, address, size, &text);

    const char *path = utstring_body(&text);
    if (!object->name)
        return *path == '.' ? evidence_format(evidence, "%s", path + 1) : NULL;
    if (object->is_variable)
        return evidence_format(evidence, "%s%s", object->name, path);
    return *path == '.' ? evidence_format(evidence, "%s->%s", object->name, path + 1)
                        : evidence_format(evidence, "*%s", object->name);
}

/* Moves to the member or element that holds `address`. Returns false at a scalar or a union. */
static bool descend(struct known_object *object, uint64_t address)
{
    const struct type *type = object->type;
    const uint64_t offset = address - object->start;
    const struct member *found = NULL;

    if (type->kind == TYPE_ARRAY && type_target(type)->size) {
        object->type = type_target(type);
        object->size = object->type->size;
        object->start = address - offset % object->size;
        return true;
    }
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (!member_is_stored(member) || member->type->is_empty ||
            offset - member->offset >= member->size)
            continue;
        if (found)
            return false;
        found = member;
    }
    if (found)
        *object =
            (struct known_object){object->start + found->offset, found->size, .type = found->type};
    return found;
}

struct bounds object_bounds(const struct snapshot *snapshot, const struct known_object *object,
                            uint64_t start, uint64_t size, uint64_t address)
{
    struct known_object part = *object;

    if (!holds(object, start) || address < start)
        return (struct bounds){.kind = BOUNDS_UNKNOWN};
    if (object->is_variable && !holds(object, address))
        return (struct bounds){BOUNDS_OVERRUN, object->name};
    for (bool has_part = object->type; has_part; has_part = descend(&part, start)) {
        const bool is_array = part.type->kind == TYPE_ARRAY;
        /* The last array of a struct on the heap is often longer than it is declared. */
        const bool may_be_longer = !holds(object, address) && part.size <= sizeof(uint64_t);

        if (part.type->kind == TYPE_STRUCT && start == part.start && size && size % part.size == 0)
            return (struct bounds){.kind = BOUNDS_WHOLE_STRUCT};
        const bool leaves_struct =
            part.type->kind == TYPE_STRUCT && start != part.start && holds(object, address);
        if ((is_array || leaves_struct) && !holds(&part, address) && !may_be_longer)
            return (struct bounds){BOUNDS_OVERRUN,
                                   object_name_part(snapshot, object, part.start, part.size)};
        if (is_array && holds(&part, address) && type_target(part.type)->kind != TYPE_STRUCT &&
            type_target(part.type)->kind != TYPE_ARRAY)
            return (struct bounds){.kind = BOUNDS_WITHIN};
    }
    return (struct bounds){.kind = BOUNDS_UNKNOWN};
}
