/* An inlined function writes a static member, and another one follows at once. */
#include "case.h"

static volatile struct {
    long id, limit;
    enum { IDLE, BUSY } mode;
    double ratio;
    const char *name;
} config = {.id = 1, .limit = 10};

static inline __attribute__((always_inline)) void guilty(long limit)
{
    config.limit = limit; /* culprit */
}

static inline __attribute__((always_inline)) void bystander(void)
{
    config.id = 2;
}

static DISTINCT void reload(long wanted)
{
    guilty(wanted);
    bystander();
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    reload(-1);
    config.mode = BUSY;
    config.ratio = 2.5;
    config.name = (const char *)0x1230;
    return config.limit != -1;
}
