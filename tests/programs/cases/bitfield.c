/* Four stores to one byte, of which two change the middle field. */
#include "case.h"

struct bits {
    unsigned char low : 3, state : 3, high : 2;
};

volatile struct bits flags;

static DISTINCT void set_each(void)
{
    flags.low = 7;
    flags.state = 5;
    flags.high = 3;
}

static DISTINCT void clobber(void)
{
    const struct bits fresh = {.state = 2};

    *(volatile unsigned char *)&flags = *(const unsigned char *)&fresh;
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    set_each();
    clobber();
    return flags.state != 2;
}
