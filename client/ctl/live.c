/* Drawing the live table. */
#include "client/ctl/live.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "client/ctl/text.h"

#define ERASE_BELOW "\r\033[J"
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

enum {
    ROWS_MAX = 12,
    LINES_A_ROW = 2,
    OTHER_LINES = 4,
    COUNT_COLUMN = 12,
    USUAL_HEIGHT = 24,
    USUAL_WIDTH = 80
};

static void put_row(struct output *output, const struct site *site, size_t width)
{
    const struct stack *stack = site->first->stack;

    put_style(output, STYLE_STRONG);
    put_format(output, "%*" PRIu64 "  ", COUNT_COLUMN - 2, site->count);
    put_style(output, STYLE_PLAIN);
    put_printable(output, site->first->watch->what);
    put(output, site->value_count ? ": " : "");
    put_site_values(output, site);
    put_format(output, "\n%*s", COUNT_COLUMN, "");

    const size_t start = utstring_len(&output->buffer);
    put_frame(output, stack->origin);
    put_style(output, STYLE_FAINT);
    for (size_t i = 1; i < stack->count; i++) {
        const char *function = stack->frames[i]->source.function ?: "?";

        if (COUNT_COLUMN + utstring_len(&output->buffer) - start + strlen(function) + 3 > width)
            break;
        put(output, " < ");
        put_printable(output, function);
    }
    put_style(output, STYLE_PLAIN);
    put(output, "\n");
}

void live_draw(struct output *output, const struct sites *sites, const struct totals *totals)
{
    AUTO(array_free) UT_array *ranked = sites_ranked(sites);
    struct winsize size = {0};

    ioctl(output->fd, TIOCGWINSZ, &size);
    const int height = size.ws_row ? size.ws_row : USUAL_HEIGHT;
    const int room = MAX(0, MIN(ROWS_MAX, (height - OTHER_LINES) / LINES_A_ROW));
    const int rows = MIN(room, (int)utarray_len(ranked));

    put(output, ERASE_BELOW NO_WRAP "\n");
    for (int i = 0; i < rows; i++)
        put_row(output, ARRAY_DATA(struct site *, ranked)[i],
                size.ws_col ? size.ws_col : USUAL_WIDTH);
    put(output, "so far ");
    put_totals(output, totals);
    put_format(output, WRAP "\033[%dA", rows * LINES_A_ROW + 2);
}

void live_erase(struct output *output)
{
    put(output, ERASE_BELOW);
}
