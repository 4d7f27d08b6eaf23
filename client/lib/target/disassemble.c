/* Disassembles a process's code, forwards or backwards from an address. */
#include "client/lib/target/disassemble.h"

#include "arch/decoder.h"
#include "client/lib/target/context.h"
#include "debuginfo/disassembly/instruction.h"

enum { WINDOW_SIZE = 4096 };

/* A buffer of code. Reading the process directly would show software breakpoints. The daemon hides
 * them, but each read from it is a call, so much is read at once. */
struct window {
    const struct process *process;
    struct byte_range range;
    uint8_t bytes[WINDOW_SIZE];
};

static void move_window(struct window *window, uint64_t address)
{
    const struct process *process = window->process;
    size_t got = 0;

    error_free(rpc_read_memory(process->session->rpc, process->handle, address, window->bytes,
                               sizeof window->bytes, &got));
    window->range = (struct byte_range){address, got, window->bytes};
}

static struct listed_instruction read_one(struct window *window, struct decoder *decoder,
                                          uint64_t address)
{
    const struct process *process = window->process;
    const struct memory code = memory_of_range(&window->range);
    struct listed_instruction listed = {address, .length = process->arch->breakpoint_size,
                                        .text = "??"};
    struct insn insn;

    if (!memory_read(&code, address, listed.bytes, sizeof listed.bytes))
        move_window(window, address);
    listed.is_valid =
        instruction_read(process->space, decoder, &code, address, &insn, listed.text) &&
        memory_read(&code, address, listed.bytes, insn.length);
    if (listed.is_valid)
        listed.length = insn.length;
    return listed;
}

/* Appends the `count` instructions before `end`, last first. Code can only be decoded forwards, so
 * each run of them is decoded from a known boundary. */
static void read_before(struct process *process, struct decoder *decoder, uint64_t end,
                        size_t count, UT_array *starts)
{
    const struct memory code = address_space_code(process->space);
    AUTO(array_free) UT_array *run = ARRAY_NEW(uint64_t);
    struct insn insn;

    while (utarray_len(starts) < count) {
        uint64_t at;

        utarray_clear(run);
        if (address_space_instruction_boundary(process->space, end - 1, &at))
            for (; at < end && decoder_read(decoder, &code, at, &insn, NULL); at += insn.length)
                array_push(run, &at);
        if (!utarray_len(run) || at != end) {
            utarray_clear(run);
            array_push(run, &(uint64_t){end - process->arch->breakpoint_size});
            array_push(starts, &(struct listed_instruction){
                                   *ARRAY_DATA(uint64_t, run),
                                   .length = process->arch->breakpoint_size, .text = "??"});
        } else {
            for (size_t i = utarray_len(run); i-- > 0 && utarray_len(starts) < count;)
                array_push(starts, &(struct listed_instruction){ARRAY_DATA(uint64_t, run)[i],
                                                                .is_valid = true});
        }
        end = *ARRAY_DATA(uint64_t, run);
    }
}

void disassemble(struct process *process, uint64_t address, int64_t skip, size_t count,
                 UT_array *listing)
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(process->arch);
    AUTO(array_free) UT_array *before = ARRAY_NEW(struct listed_instruction);
    struct window window = {.process = process};

    read_before(process, decoder, address, skip < 0 ? -skip : 0, before);
    for (int64_t index = MIN(skip, 0); count; index++) {
        struct listed_instruction listed =
            index < 0 ? ARRAY_DATA(struct listed_instruction, before)[-index - 1]
                      : (struct listed_instruction){address, .is_valid = true};

        if (listed.is_valid)
            listed = read_one(&window, decoder, listed.address);
        if (index >= 0)
            address += listed.length;
        if (index >= skip) {
            array_push(listing, &listed);
            count--;
        }
    }
}
