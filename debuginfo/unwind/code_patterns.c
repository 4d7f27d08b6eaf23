/* Recognises signal trampolines, start-up code and calls by their machine code. */
#include "debuginfo/unwind/code_patterns.h"

#include <string.h>

#include "arch/decoder.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbols.h"

enum { MAX_START_CODE = 256 };

static size_t read_code(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct address_space *space = (struct address_space *)memory->context;
    const struct region *region = address_space_region_at(space, address);

    if (!region)
        return 0;
    const struct memory source =
        region_has_file(region) ? address_space_code(space) : space->memory;
    return source.read(&source, address, buffer, size);
}

struct memory code_pattern_code(struct address_space *space)
{
    return (struct memory){read_code, space};
}

static bool starts_trampoline(struct address_space *space, uint64_t address)
{
    const struct signal_frame *frame = space->arch->signal_frame;
    const struct memory code = code_pattern_code(space);
    uint8_t bytes[sizeof(frame->code)];

    return memory_read(&code, address, bytes, frame->code_size) &&
           !memcmp(bytes, frame->code, frame->code_size);
}

bool code_pattern_signal_row(struct address_space *space, uint64_t pc, struct row *row)
{
    const struct arch *arch = space->arch;
    const struct signal_frame *frame = arch->signal_frame;

    if (!frame || (!starts_trampoline(space, pc) &&
                   !starts_trampoline(space, pc - arch->length(frame->code, frame->code_size))))
        return false;
    *row = (struct row){.is_signal_frame = true};
    for (int i = 0; i < frame->register_count; i++)
        row->registers[frame->order ? frame->order[i] : i] =
            rule_of(RULE_SAVED, arch->sp, frame->registers + i * arch->word_size);
    row->cfa = row->registers[arch->sp];
    row->return_address = row->registers[arch->pc];
    return true;
}

bool code_pattern_is_start(struct address_space *space, uint64_t pc)
{
    const struct region *region = address_space_region_at(space, pc);

    /* A library may have an entry point too, but only that of the dynamic linker is ever run. */
    if (!region || !region_has_file(region) ||
        (!region->loaded.module->is_executable && !module_is_dynamic_linker(region->loaded.module)))
        return false;
    AUTO(decoder_free) struct decoder *decoder = decoder_new(space->arch);
    const struct image *image = region->loaded.module->image;
    const struct memory code = address_space_code(space);
    struct insn insn;

    for (uint64_t at = image_code_of(image, image->header.e_entry) + region->loaded.bias;
         pc - at < MAX_START_CODE && decoder_read(decoder, &code, at, &insn, NULL);
         at += insn.length) {
        if (pc - at < insn.length)
            return true;
        if (insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN || insn.flow == FLOW_TRAP)
            break;
    }
    return false;
}

bool code_pattern_is_context_start(struct address_space *space, uint64_t pc)
{
    struct symbol symbol;

    return symbols_at(space, pc, &symbol) && symbol.address == pc &&
           (!strcmp(symbol.name, "__start_context") || !strcmp(symbol.name, "__startcontext"));
}

bool code_pattern_call_before(struct address_space *space, uint64_t pc, struct insn *call)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(space->arch);
    const struct memory code = address_space_code(space);

    for (size_t length = 1; length <= INSN_MAX_LENGTH; length++)
        if (decoder_read(decoder, &code, pc - length, call, NULL) && call->length == length &&
            call->flow == FLOW_CALL)
            return true;
    return false;
}

bool code_pattern_is_after_call(struct address_space *space, uint64_t pc)
{
    const struct region *region = address_space_region_at(space, pc - 1);
    struct insn call;

    /* Generated code cannot be checked: it may have changed, or be gone with the target. */
    return region && (!region_has_file(region) || code_pattern_call_before(space, pc, &call));
}
