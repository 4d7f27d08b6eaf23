/* Formats stacks, source lines, registers and threads as text. */
#include "client/ctl/output/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "client/lib/analysis/standard_library.h"
#include "client/lib/target/siginfo.h"

enum {
    COLUMN_MAX = 44, /* a longer name does not widen its column */
    SOURCE_SIZE_MAX = 32 << 20,
    SOURCE_LINE_MAX = 100,
    REGISTERS_A_ROW = 3,
    FOLDED_FRAMES_MIN = 2,
};

static FILE *open_source(const char *path)
{
    struct stat status;

    return !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size <= SOURCE_SIZE_MAX
               ? fopen(path, "re")
               : NULL;
}

/* Returns the source line with its white space collapsed, or "" if it cannot be read. */
static char *read_source_line(const struct source_frame *source)
{
    AUTO(fclose) FILE *file = source->file && source->line ? open_source(source->file) : NULL;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0, length = 0;
    unsigned number = 0;

    while (file && number < source->line && getline(&line, &capacity, file) > 0)
        number++;
    if (!file || !line || number < source->line)
        return xstrdup("");
    for (const char *at = line; *at; at++)
        if (!isspace((unsigned char)*at))
            line[length++] = *at;
        else if (length && line[length - 1] != ' ')
            line[length++] = ' ';
    length -= length && line[length - 1] == ' ';
    line[length] = '\0';
    length = text_clip(line, SOURCE_LINE_MAX);
    return xasprintf("%.*s%s", (int)length, line, line[length] ? "..." : "");
}

static bool was_edited(const struct source_frame *source)
{
    struct stat text, program;

    return source->module && !stat(source->file, &text) && !stat(source->module, &program) &&
           text.st_mtime > program.st_mtime;
}

static const char *source_line(struct frame *frame)
{
    if (frame->rendered)
        return frame->rendered;

    AUTO_FREE char *line = read_source_line(&frame->source);
    frame->rendered = xasprintf(
        "%s%s", line,
        *line && was_edited(&frame->source) ? "   (the file is newer than the program)" : "");
    return frame->rendered;
}

/* Drops the template arguments from a name that is too long for its column. A leading `<T as U>`
 * (Rust) and the brackets of an operator are kept. */
static char *shorten(const char *function)
{
    char *name = text_printable(function), *out = name;
    unsigned depth = 0;

    if (strlen(name) <= COLUMN_MAX || strstr(name, "operator<") || strstr(name, "operator>"))
        return name;
    for (const char *at = name; *at; at++) {
        if (depth && *at == '>' && at[-1] != '-')
            depth--;
        if (!depth)
            *out++ = *at;
        if (*at == '<' && (depth || at > name))
            depth++;
    }
    *out = '\0';
    return name;
}

static char *function_of(const struct frame *frame)
{
    if (frame->source.function)
        return shorten(frame->source.function);
    return frame->source.module ? xstrdup("?") : xasprintf("0x%" PRIx64, frame->pc);
}

static char *place_of(const struct frame *frame)
{
    const struct source_frame *source = &frame->source;
    AUTO_TEXT(place);

    if (source->file && source->line)
        utstring_printf(&place, "%s:%u", basename(source->file), source->line);
    else if (source->module)
        utstring_printf(&place, "%s+0x%" PRIx64, basename(source->module), frame->file_address);
    if (source->inlined)
        utstring_printf(&place, " (inlined)");
    return text_printable(utstring_body(&place));
}

static size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void widen(size_t *column, const char *text)
{
    if (width_of(text) <= COLUMN_MAX)
        *column = MAX(*column, width_of(text));
}

static void pad(struct output *output, const char *text, size_t column)
{
    put_format(output, "%*s", (int)(3 + column - MIN(column, width_of(text))), "");
}

/* Returns how many frames from `first` on are folded into one line. Of a run of standard-library
 * frames, the outermost stays, since that is the function which the user's code called. So does the
 * stack's innermost frame. A stack with no other code in it is shown whole. */
static size_t count_folded(const struct output *output, const struct stack *stack, size_t first)
{
    size_t end = first;

    if (!first || output->shows_all_frames)
        return 0;
    while (end < stack->count && frame_is_standard_library(&stack->frames[end]->source))
        end++;
    for (size_t i = 0; end - first > FOLDED_FRAMES_MIN && i < stack->count; i++)
        if (!frame_is_standard_library(&stack->frames[i]->source))
            return end - first - 1;
    return 0;
}

void put_stack(struct output *output, const struct stack *stack)
{
    size_t function_column = 0, place_column = 0, folded;
    bool wants_source = true;

    for (size_t i = 0; i < stack->count; i++) {
        i += count_folded(output, stack, i);

        AUTO_FREE char *function = function_of(stack->frames[i]);
        AUTO_FREE char *place = place_of(stack->frames[i]);
        widen(&function_column, function);
        widen(&place_column, place);
    }
    for (size_t i = 0; i < stack->count; i++) {
        if ((folded = count_folded(output, stack, i))) {
            put_style(output, STYLE_FAINT);
            put_format(output, INDENT "... %zu frames in the standard library", folded);
            put_style(output, STYLE_PLAIN);
            put(output, "\n");
            i += folded;
        }

        AUTO_FREE char *function = function_of(stack->frames[i]);
        AUTO_FREE char *place = place_of(stack->frames[i]);
        /* A line in the standard library, such as the inline wrapper of memcpy, says little. So the
         * line in the user's code is shown too. */
        const bool is_library = frame_is_standard_library(&stack->frames[i]->source);
        const char *source =
            wants_source && !(is_library && i) ? source_line(stack->frames[i]) : "";

        put(output, INDENT);
        put_styled(output, STYLE_FUNCTION, function);
        if (*place) {
            pad(output, function, function_column);
            put_styled(output, STYLE_PLACE, place);
        }
        if (*source) {
            pad(output, place, place_column);
            put_printable(output, source);
            wants_source = is_library;
        }
        put(output, "\n");
    }
    if (stack->count && !stack->is_complete) {
        put_styled(output, STYLE_FAINT,
                   stack->is_too_deep ? INDENT "... (--stack N shows more)"
                                      : INDENT "... (the callers cannot be found)");
        put(output, "\n");
    }
}

void put_frame(struct output *output, const struct frame *frame)
{
    const struct source_frame *source = &frame->source;
    AUTO_FREE char *function = function_of(frame);

    put_styled(output, STYLE_FUNCTION, function);
    if (source->file && source->line) {
        put_style(output, STYLE_PLACE);
        put(output, " ");
        put_printable(output, basename(source->file));
        put(output, ":");
        put_decimal(output, source->line);
        put_style(output, STYLE_PLAIN);
    } else if (source->module) {
        put(output, " ");
        put_style(output, STYLE_PLACE);
        put_printable(output, basename(source->module));
        put(output, "+");
        put_hex(output, frame->file_address);
        put_style(output, STYLE_PLAIN);
    }
}

static bool is_shown(const struct arch *arch, const struct registers *registers, int index)
{
    return register_known(registers, index) && !arch->registers[index].internal;
}

void put_registers(struct output *output, const struct arch *arch,
                   const struct registers *registers, uint64_t wanted)
{
    for (int i = 0; i < arch->register_count; i++)
        if ((wanted & REGISTER_BIT(i)) && is_shown(arch, registers, i)) {
            put(output, " ");
            put(output, arch->registers[i].name);
            put(output, "=");
            put_hex(output, registers->value[i]);
        }
}

void put_register_table(struct output *output, const struct arch *arch,
                        const struct registers *registers)
{
    int count = 0;

    for (int i = 0; i < arch->register_count; i++)
        if (is_shown(arch, registers, i)) {
            put(output, count % REGISTERS_A_ROW ? "  " : count ? "\n" INDENT : INDENT);
            put_format(output, "%7s=0x%0*" PRIx64, arch->registers[i].name, 2 * arch->word_size,
                       registers->value[i]);
            count++;
        }
    if (count)
        put(output, "\n");
}

void put_task(struct output *output, pid_t id, const char *name)
{
    put_decimal(output, id);
    if (name && *name) {
        put(output, " \"");
        put_printable(output, name);
        put(output, "\"");
    }
}

void put_signal(struct output *output, int signal)
{
    AUTO_FREE char *name = signal_name(signal);

    put(output, name);
}
