/* The packet format of GDB's remote protocol, "$DATA#CHECKSUM". This file does no I/O. */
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

/* Initialise it with zeros. */
struct packet_reader {
    enum { BETWEEN_PACKETS, IN_DATA, AT_CHECKSUM, IN_CHECKSUM } state;
    uint8_t sum;
    char checksum[2];
    size_t size;
    char data[PACKET_MAX + 1]; /* after PACKET_WHOLE: still escaped, and NUL-terminated */
};

/* Consumes bytes until an event is complete or they run out, and returns how many it consumed. */
size_t packet_read(struct packet_reader *reader, const char *bytes, size_t size,
                   enum packet_event *event);

/* Appends a packet, with runs compressed. `mark` is $, or % for a notification. */
void packet_frame(UT_string *out, char mark, const char *data, size_t size);

/* These append bytes to a packet's data: as hex digits, or with the protocol's binary escapes. */
void put_hex_bytes(UT_string *data, const void *bytes, size_t size);
void put_binary(UT_string *data, const void *bytes, size_t size);
/* Appends any text, escaped for use in an XML attribute. */
void put_xml(UT_string *document, const char *text);
