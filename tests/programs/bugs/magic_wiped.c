/* A memset with the size of the wrong type wipes the next record's magic number. */
#include <assert.h>
#include <string.h>

#include "apart.h"

enum { MAGIC = 0x5ca1ab1e };

struct counters {
    long reads, writes;
};

struct device {
    long magic;
    struct counters counters;
};

struct device devices[4];

APART void reset_counters(struct device *device)
{
    memset(&device->counters, 0, sizeof *device); /* GUILTY */
}

APART void read_from(struct device *device)
{
    assert(device->magic == MAGIC);
    device->counters.reads++;
}

int main(void)
{
    for (int i = 0; i < 4; i++)
        devices[i].magic = MAGIC;
    reset_counters(&devices[1]);
    for (int i = 0; i < 4; i++)
        read_from(&devices[i]);
    return 0;
}
