/* Members that straddle slots, between neighbours that must not count. */
#include <stdint.h>

#include "case.h"

volatile struct __attribute__((packed, aligned(8))) {
    char before[6];
    uint32_t length;
    char between, tag[3], after[2];
} packet;

static DISTINCT void touch_neighbours(void)
{
    packet.before[5] = packet.between = packet.after[0] = 1;
}

static DISTINCT void set_length(void)
{
    packet.length = 0x11223344;
}

static DISTINCT void poke(size_t offset, char value)
{
    ((volatile char *)&packet)[offset] = value;
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    touch_neighbours();
    set_length();
    poke(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 9 : 6, 0x7f);
    poke(13, 'Z');
    return packet.length != 0x7f223344;
}
