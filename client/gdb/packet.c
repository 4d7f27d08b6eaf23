/* Frames and unframes packets, as in "Remote Protocol: Overview" of the GDB manual. */
#include "client/gdb/packet.h"

#include <string.h>

enum { INTERRUPT = 3, ESCAPE_FLIP = 0x20 };
/* Run-length encoding: "c*n" means c and then n - 29 more of it. n is printable, and not one of
 * "#$%". */
enum { RUN_BIAS = 29, SHORTEST_RUN = ' ' - RUN_BIAS, LONGEST_RUN = '~' - RUN_BIAS };

static enum packet_event finish(struct packet_reader *reader)
{
    uint8_t sum;

    reader->state = BETWEEN_PACKETS;
    if (!text_decode_hex(reader->checksum, 1, &sum) || sum != reader->sum)
        return PACKET_CORRUPT;
    if (reader->size > PACKET_MAX)
        return PACKET_OVERSIZED;
    reader->data[reader->size] = '\0';
    return PACKET_WHOLE;
}

static enum packet_event take(struct packet_reader *reader, char byte)
{
    /* Data never contains $, so it starts a new packet even if the previous one was cut short. */
    if (byte == '$') {
        reader->state = IN_DATA;
        reader->size = reader->sum = 0;
        return PACKET_NONE;
    }
    switch (reader->state) {
    case BETWEEN_PACKETS:
        return byte == INTERRUPT ? PACKET_INTERRUPT : byte == '-' ? PACKET_REJECTED : PACKET_NONE;
    case IN_DATA:
        if (byte == '#') {
            reader->state = AT_CHECKSUM;
        } else {
            reader->sum += (uint8_t)byte;
            if (reader->size <= PACKET_MAX)
                reader->data[reader->size++] = byte;
        }
        return PACKET_NONE;
    case AT_CHECKSUM:
        reader->checksum[0] = byte;
        reader->state = IN_CHECKSUM;
        return PACKET_NONE;
    default:
        reader->checksum[1] = byte;
        return finish(reader);
    }
}

size_t packet_read(struct packet_reader *reader, const char *bytes, size_t size,
                   enum packet_event *event)
{
    size_t taken = 0;

    for (*event = PACKET_NONE; taken < size && *event == PACKET_NONE;)
        *event = take(reader, bytes[taken++]);
    return taken;
}

static void end_at(UT_string *text, char *end)
{
    *end = '\0';
    text->i = end - text->d;
}

void packet_frame(UT_string *out, char mark, const char *data, size_t size)
{
    char *const start = text_room(out, size + strlen("$#00")), *at = start;
    uint8_t sum = 0;

    *at++ = mark;
    for (size_t i = 0; i < size;) {
        const char byte = *at++ = data[i++];
        size_t run = 0;

        /* Do not compress after an escape. lldb unescapes first, so it would repeat a different
         * byte than gdb. */
        if (i > 1 && data[i - 2] == '}')
            continue;
        while (i + run < size && run < LONGEST_RUN && data[i + run] == byte)
            run++;
        if (run < SHORTEST_RUN)
            continue;
        while (run + RUN_BIAS >= '#' && run + RUN_BIAS <= '%')
            run--;
        *at++ = '*';
        *at++ = (char)(run + RUN_BIAS);
        i += run;
    }
    for (const char *each = start + 1; each < at; each++)
        sum += (uint8_t)*each;
    *at++ = '#';
    text_encode_hex(&sum, 1, at);
    end_at(out, at + 2);
}

void put_hex_bytes(UT_string *data, const void *bytes, size_t size)
{
    char *at = text_room(data, 2 * size);

    text_encode_hex(bytes, size, at);
    end_at(data, at + 2 * size);
}

void put_binary(UT_string *data, const void *bytes, size_t size)
{
    char *at = text_room(data, 2 * size);

    for (size_t i = 0; i < size; i++) {
        const char byte = ((const char *)bytes)[i];
        const bool is_special = byte == '$' || byte == '#' || byte == '}' || byte == '*';

        if (is_special)
            *at++ = '}';
        *at++ = (char)(is_special ? byte ^ ESCAPE_FLIP : byte);
    }
    end_at(data, at);
}

void put_xml(UT_string *document, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    for (const char *at = printable; *at; at++)
        if (strchr("<>&'\"", *at))
            utstring_printf(document, "&#%d;", *at);
        else
            text_append(document, (const char[]){*at, '\0'});
}
