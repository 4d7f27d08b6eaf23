/* Turns the daemon's record of a hit into a struct hit. This runs for every hit, so it reuses its
 * buffers. */
#include "client/lib/hit/hit.h"

#include "client/lib/hit/hit_source.h"
#include "client/lib/hit/hit_value.h"
#include "client/lib/hit/pointee.h"
#include "client/lib/target/context.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/types/type.h"
#include "debuginfo/types/value.h"

enum { ARGUMENTS_MAX = 32 };

struct hit_reader {
    struct hit hit;
    struct hit_value_reader *fields;
    struct argument arguments[ARGUMENTS_MAX];
    /* The text that `arguments` point to. */
    UT_string values[ARGUMENTS_MAX], pointees[ARGUMENTS_MAX];
};

struct hit_reader *hit_reader_new(void)
{
    struct hit_reader *reader = NEW(struct hit_reader);

    reader->fields = hit_value_reader_new();
    for (size_t i = 0; i < ARGUMENTS_MAX; i++) {
        utstring_init(&reader->values[i]);
        utstring_init(&reader->pointees[i]);
    }
    return reader;
}

void hit_reader_free(struct hit_reader *reader)
{
    if (!reader)
        return;
    hit_value_reader_free(reader->fields);
    for (size_t i = 0; i < ARGUMENTS_MAX; i++) {
        utstring_done(&reader->values[i]);
        utstring_done(&reader->pointees[i]);
    }
    free(reader);
}

static size_t read_stack_copy(const struct memory *memory, uint64_t address, void *buffer,
                              size_t size)
{
    const struct hit_event *record = memory->context;
    const uint8_t *bytes = record->stack_bytes;

    for (size_t i = 0; i < COUNT_OF(record->stacks); bytes += record->stacks[i++].size) {
        const struct byte_range piece = {record->stacks[i].address, record->stacks[i].size, bytes};
        const size_t got = byte_range_read(&piece, address, buffer, size);

        if (got)
            return got;
    }
    return 0;
}

void record_stack_init(struct record_stack *stack, const struct hit_event *record,
                       enum unwind_method method)
{
    stack->memory = (struct memory){.read = read_stack_copy, .context = record};
    stack->input = (struct unwind_input){.method = method,
                                         .registers = &record->registers,
                                         .stack = record->stack_bytes,
                                         .stack_address = record->stacks[0].address,
                                         .stack_size = record->stacks[0].size,
                                         .memory = &stack->memory};
}

/* Whether the access read or wrote, or ACCESS_COUNT if the watch does not want that kind. An
 * instruction that does both matches either kind of watch. */
static enum access classify_access(enum access wanted, const struct access_insn *access_insn,
                                   const struct hit_event *record)
{
    if (wanted == ACCESS_WRITE || wanted == ACCESS_EXECUTE)
        return wanted;
    if (wanted == ACCESS_READ && access_insn->reads)
        return ACCESS_READ;

    const bool changed = record_has_both_values(record) && !(record->flags & HIT_UNCERTAIN) &&
                         memcmp(hit_old(record), hit_new(record), record->size) != 0;
    if (access_insn->writes || (!access_insn->reads && changed))
        return wanted == ACCESS_READ ? ACCESS_COUNT : ACCESS_WRITE;
    return access_insn->reads ? ACCESS_READ : ACCESS_ANY;
}

/* Fortran assigns a short text in two steps: it stores the text, and then fills the rest of the
 * string with blanks. Where those were blanks already, the second step is no news. */
static bool only_pads(const struct object *object, const struct access_insn *access_insn,
                      const struct hit_event *record)
{
    if (!object->type || !type_is_fortran_string(object->type) || object->is_thread_local ||
        !record_has_both_values(record) || (record->flags & HIT_UNCERTAIN) || access_insn->reads ||
        memcmp(hit_old(record), hit_new(record), record->size) != 0)
        return false;

    const uint64_t start = record->flags & HIT_LARGE ? hit_large_values(record)->accessed_address
                                                     : access_insn->address;
    if (start <= object->address || start - record->address >= record->size)
        return false;
    for (uint64_t at = start - record->address; at < record->size; at++)
        if (hit_new(record)[at] != ' ')
            return false;
    return true;
}

struct call {
    struct hit_reader *reader;
    const struct process *process;
    const struct memory *stack;
};

static void add_argument(const struct parameter *parameter, void *context)
{
    const struct call *call = context;
    struct hit_reader *reader = call->reader;
    const size_t index = reader->hit.argument_count;

    if (index == ARGUMENTS_MAX)
        return;

    struct argument *argument = &reader->arguments[reader->hit.argument_count++];
    UT_string *value = &reader->values[index];
    *argument = (struct argument){.name = parameter->name};
    if (!parameter->value)
        return;
    utstring_clear(value);
    utstring_bincpy(value, parameter->value, strlen(parameter->value));
    argument->value = utstring_body(value);
    argument->pointee = pointee_describe(call->process, parameter->type, argument->value,
                                         call->stack, &reader->pointees[index]);
}

/* Reads only what the record holds. The process has run on, so its memory no longer shows the
 * call's arguments. */
static void read_arguments(struct hit_reader *reader, const struct hit_source *source,
                           const struct hit_event *record, const struct memory *stack,
                           const struct fp_registers *fp_registers)
{
    const struct scope scope = {.space = source->process->space,
                                .memory = stack,
                                .registers = &record->registers,
                                .inline_depth = source->inline_depth,
                                .fp_registers = fp_registers};

    value_parameters(&scope, add_argument, &(struct call){reader, source->process, stack});
    reader->hit.arguments = reader->arguments;
}

enum hit_owner hit_find_owner(const struct process *process, const struct hit_event *record)
{
    const uint64_t widest = process->arch->slots.max_size;
    struct hit_event whole_slot = *record;
    struct record_stack copy;
    struct access_insn access_insn;

    record_stack_init(&copy, record, UNWIND_AUTO);
    access_insn_find(process->insn_cache, record, &copy.memory, &access_insn);
    if (access_insn.size)
        return HIT_OWNER_OWN;

    const bool may_be_own = access_insn.has_pc;
    whole_slot.address &= -widest;
    whole_slot.size =
        ((record->address + record->size + widest - 1) & -widest) - whole_slot.address;
    whole_slot.size = MIN(whole_slot.size, VALUE_MAX);
    whole_slot.flags |= HIT_UNCERTAIN;
    access_insn_find(process->insn_cache, &whole_slot, &copy.memory, &access_insn);
    if (!may_be_own && access_insn.has_pc)
        return HIT_OWNER_NEIGHBOUR;
    return record_has_both_values(record) &&
                   memcmp(record->old.bytes, record->new.bytes, record->size) != 0
               ? HIT_OWNER_OWN
               : HIT_OWNER_UNKNOWN;
}

const struct hit *hit_read(struct hit_reader *reader, const struct hit_source *source,
                           const struct process *process, enum hit_owner owner,
                           const struct hit_event *record, const struct fp_registers *fp_registers)
{
    const struct arch *arch = process->arch;
    const bool is_by_kernel = record->flags & HIT_KERNEL;
    struct record_stack copy;
    struct access_insn access_insn;

    record_stack_init(&copy, record, process->session->settings.stacks.method);
    access_insn_find(process->insn_cache, record, &copy.memory, &access_insn);

    const enum access access = classify_access(source->access, &access_insn, record);
    if (access == ACCESS_COUNT || access_insn.certainty == ACCESS_NOT_SHOWN ||
        only_pads(source->object, &access_insn, record))
        return NULL;

    const struct stack_top top = {access_insn.pc, access_insn.frame, source->inline_depth};
    struct stack *stack =
        stack_cache_find(process->stacks, &copy.input, access_insn.has_pc ? &top : NULL);
    if (stack->is_ignored)
        return NULL;

    const struct instruction *instruction = access_insn.instruction;
    struct hit *hit = &reader->hit;
    *hit = (struct hit){
        .watch = source->watch,
        .what = source->what,
        .arch = arch,
        .engine = record->flags & HIT_MOVED ? ENGINE_PTRACE : source->engine,
        .time = record->event.time,
        .repeats = record->repeats,
        .pid = process->pid,
        .tid = record->tid,
        .cpu = record->cpu,
        .access = access,
        .address = source->object->address,
        .is_uncertain = (record->flags & HIT_UNCERTAIN) || owner == HIT_OWNER_UNKNOWN ||
                        access_insn.certainty == ACCESS_POSSIBLE,
        .condition_failed = record->flags & HIT_CONDITION_FAILED,
        .has_pc = access_insn.has_pc,
        .pc = access_insn.pc,
        .insn = instruction ? instruction->text : NULL,
        .used_registers = instruction ? instruction->insn.reads | instruction->insn.writes : 0,
        .is_by_kernel = is_by_kernel,
        .syscall =
            is_by_kernel && record->syscall >= 0 ? arch->syscall_name(record->syscall) : NULL,
        .registers = record->registers,
        .stack = stack,
    };
    memcpy(hit->thread, record->thread, sizeof record->thread);
    if (access == ACCESS_EXECUTE)
        read_arguments(reader, source, record, &copy.memory, fp_registers);
    else
        hit_value_read(reader->fields, source, record, &access_insn, hit);
    return hit;
}

static void own_text(const char **text)
{
    if (*text)
        *text = xstrdup(*text);
}

struct hit *hit_copy(const struct hit *hit)
{
    struct hit *copy = xmemdup(hit, sizeof *hit);
    struct argument *arguments =
        hit->argument_count ? xmemdup(hit->arguments, hit->argument_count * sizeof *arguments)
                            : NULL;

    own_text(&copy->field);
    own_text(&copy->accessed_as);
    own_text(&copy->old);
    own_text(&copy->new);
    own_text(&copy->brief_old);
    own_text(&copy->brief_new);
    own_text(&copy->old_pointee);
    own_text(&copy->new_pointee);
    own_text(&copy->insn);
    for (size_t i = 0; i < hit->argument_count; i++) {
        own_text(&arguments[i].name);
        own_text(&arguments[i].value);
        own_text(&arguments[i].pointee);
    }
    copy->arguments = arguments;
    stack_keep(copy->stack);
    return copy;
}

void hit_free(struct hit *hit)
{
    if (!hit)
        return;
    for (size_t i = 0; i < hit->argument_count; i++) {
        free((char *)hit->arguments[i].name);
        free((char *)hit->arguments[i].value);
        free((char *)hit->arguments[i].pointee);
    }
    free((struct argument *)hit->arguments);
    free((char *)hit->field);
    free((char *)hit->accessed_as);
    free((char *)hit->old);
    free((char *)hit->new);
    free((char *)hit->brief_old);
    free((char *)hit->brief_new);
    free((char *)hit->old_pointee);
    free((char *)hit->new_pointee);
    free((char *)hit->insn);
    stack_drop(hit->stack);
    free(hit);
}
