/* Draws the live table of hit counts with terminal escape sequences. */
#include "client/ctl/output/live_table.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "client/ctl/output/text.h"

#define ERASE_BELOW "\r\033[J"
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"
#define CUT "..."

enum {
    ROWS_MAX = 12,
    LINES_A_ROW = 2,
    OTHER_LINES = 4,
    COUNT_COLUMN = 12,
    DEFAULT_HEIGHT = 24,
    DEFAULT_WIDTH = 80
};

/* Ends the line that began at `start`, and cuts it to `width` columns. With wrapping off, a
 * terminal would write the line's last character into the last column, and so show a wrong
 * number. */
static void end_line(struct output *output, size_t start, size_t width)
{
    UT_string *buffer = &output->buffer;
    size_t columns = 0, cut = start;

    for (size_t at = start; at < buffer->i && columns <= width; at++)
        if (buffer->d[at] == '\033') {
            at = (char *)memchr(buffer->d + at, 'm', buffer->i - at) - buffer->d;
        } else if ((buffer->d[at] & 0xc0) != 0x80 && columns++ + strlen(CUT) <= width) {
            cut = at;
        }
    if (columns > width) {
        buffer->i = cut;
        put_styled(output, STYLE_PLAIN, CUT);
    }
    put(output, "\n");
}

static void put_row(struct output *output, const struct hit_group *group, size_t width)
{
    const struct stack *stack = group->first->stack;
    size_t start = utstring_len(&output->buffer);

    put_style(output, STYLE_STRONG);
    put_format(output, "%*" PRIu64 "  ", COUNT_COLUMN - 2, group->count);
    put_style(output, STYLE_PLAIN);
    put_printable(output, group->first->watch->what);
    put(output, group->value_count ? ": " : "");
    put_group_values(output, group);
    end_line(output, start, width);

    start = utstring_len(&output->buffer);
    put_format(output, "%*s", COUNT_COLUMN, "");
    put_frame(output, stack->origin);
    put_style(output, STYLE_FAINT);
    for (size_t i = 1; i < MIN(stack->count, width); i++) {
        put(output, " < ");
        put_printable(output, stack->frames[i]->source.function ?: "?");
    }
    put_style(output, STYLE_PLAIN);
    end_line(output, start, width);
}

void live_draw(struct output *output, const struct hit_groups *groups, const struct totals *totals)
{
    AUTO(array_free) UT_array *ranked = hit_groups_ranked(groups);
    struct winsize size = {0};

    ioctl(output->fd, TIOCGWINSZ, &size);
    const int height = size.ws_row ? size.ws_row : DEFAULT_HEIGHT;
    const size_t width = size.ws_col ? size.ws_col : DEFAULT_WIDTH;
    const int room = MAX(0, MIN(ROWS_MAX, (height - OTHER_LINES) / LINES_A_ROW));
    const int rows = MIN(room, (int)utarray_len(ranked));

    put(output, ERASE_BELOW NO_WRAP "\n");
    for (int i = 0; i < rows; i++)
        put_row(output, ARRAY_DATA(struct hit_group *, ranked)[i], width);

    const size_t start = utstring_len(&output->buffer);
    put(output, "so far ");
    put_totals(output, totals);
    end_line(output, start, width);
    put_format(output, WRAP "\033[%dA", rows * LINES_A_ROW + 2);
}

void live_erase(struct output *output)
{
    put(output, ERASE_BELOW);
}
