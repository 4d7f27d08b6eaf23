/* Classifies a write by the names of the innermost functions on its stack. */
#include "client/lib/hit/writer.h"

#include <fnmatch.h>

#include "client/lib/hit/hit.h"

enum { FRAMES_MAX = 24 };

#define FREES "@(?(c|*libc_|je_|tc_|mi_)@(free|realloc)|_int_free*|operator delete*)"
#define LIBRARY_CODE "@(?(<)@(std|core|alloc|__gnu_cxx)::|_|mem@(cpy|move|set)|operator )*"

static bool matches(const char *pattern, const char *name)
{
    return !fnmatch(pattern, name ?: "", FNM_EXTMATCH);
}

static bool is_container_method(const char *function)
{
    static const char *const classes[] = {"basic_string", "vector",     "_Vector_", "deque",
                                          "_Deque_",      "::string::", "::vec::",  "::raw_vec::"};

    for (size_t i = 0; function && i < COUNT_OF(classes); i++) {
        const char *at = strstr(function, classes[i]);

        /* In the template arguments of another function, such as std::fill, it does not count. */
        if (at && !memchr(function + 1, '<', MAX(at - function, 1) - 1))
            return true;
    }
    return false;
}

/* Takes in the frames at one pc. False once it has reached the program's own code. */
static bool take_frames(struct address_space *space, uint64_t pc, struct writer *writer)
{
    const struct source_frame *frames;
    const size_t count = lines_at(space, pc, &frames);

    for (const struct source_frame *frame = frames; frame < frames + count; frame++) {
        const bool frees = matches(FREES, frame->function);

        if (!frees && !matches(LIBRARY_CODE, frame->function) &&
            !matches("*/lib@(c|stdc++|c++).so*", frame->module))
            return false;
        writer->frees |= frees;
        writer->relocates |=
            frame->function && strstr(frame->function, "::__swap_out_circular_buffer");
        writer->is_container |= is_container_method(frame->function);
        writer->is_destructor |= frame->function && strstr(frame->function, "::~basic_string");
    }
    return true;
}

struct writer writer_of(const struct process *process, const struct hit_event *record)
{
    struct address_space *space = process->space;
    const uint64_t next = record->registers.value[process->arch->pc];
    struct stack_frame frames[FRAMES_MAX];
    const struct source_frame *source;
    struct writer writer = {0};
    struct record_stack copy;
    bool is_complete;

    record_stack_init(&copy, record, UNWIND_AUTO);

    /* The registers are those after the write, so the innermost pc is like a return address. */
    const size_t count = unwind_stack(space, &copy.input, frames, FRAMES_MAX, &is_complete);
    for (size_t i = 0; i < count && take_frames(space, frames[i].pc - 1, &writer);)
        i++;

    struct writer following = {0};
    take_frames(space, next, &following);
    writer.precedes_container = following.is_container;
    lines_at(space, next - 1, &source);

    const struct source_frame here = *source;
    lines_at(space, next, &source);
    writer.is_mid_line = here.line && here.line == source->line && here.file == source->file;
    return writer;
}
