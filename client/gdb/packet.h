/* The framing of GDB's remote protocol, with no I/O: "$DATA#CHECKSUM". */
#pragma once

#include "base/text.h"

enum { PACKET_MAX = 128 << 10 };

enum packet_event {
    PACKET_NONE,
    PACKET_WHOLE,
    PACKET_CORRUPT,   /* its checksum is wrong */
    PACKET_OVERSIZED, /* its data has been dropped */
    PACKET_INTERRUPT,
    PACKET_REJECTED, /* the other side asks for our last packet again */
};

/* It starts zeroed. */
struct packet_reader {
    enum { BETWEEN_PACKETS, IN_DATA, AT_CHECKSUM, IN_CHECKSUM } state;
    uint8_t sum;
    char checksum[2];
    size_t size;
    char data[PACKET_MAX + 1]; /* of a whole packet: still escaped, and NUL-terminated */
};

/* Takes bytes up to the end of the next event, and returns how many. */
size_t packet_read(struct packet_reader *reader, const char *bytes, size_t size,
                   enum packet_event *event);

/* Appends a packet, with runs compressed. `mark` is $, or % for a notification. */
void packet_frame(UT_string *out, char mark, const char *data, size_t size);

/* These append to a packet's data. */
void put_hex(UT_string *data, const void *bytes, size_t size);
void put_binary(UT_string *data, const void *bytes, size_t size);
/* Any bytes, as the value of an XML attribute. */
void put_xml(UT_string *document, const char *text);
