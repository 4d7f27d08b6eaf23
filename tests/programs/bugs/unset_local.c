/* An option is set on only one path, and the other reads what an earlier call left behind. */
#include <stdio.h>
#include <string.h>

#include "apart.h"

struct options {
    long width;
    const char *title;
    long height;
};

int has_title;

APART int banner(void)
{
    volatile char line[256];

    for (size_t i = 0; i < sizeof line; i++)
        line[i] = '=';
    return line[0];
}

APART int draw(const struct options *options)
{
    return options->title[0] + options->width;
}

APART int show(void) /* GUILTY FRAME */
{
    struct options options;

    options.width = options.height = 80;
    if (has_title)
        options.title = "report";
    return draw(&options) + 1;
}

int main(void)
{
    banner();
    return show() == 0;
}
