/* Reads a container's length or a string's text now, and checks that they can be right. */
#pragma once

#include "debuginfo/library/library.h"

struct context;
struct operand;

/* These fail with ERROR_FAILED and a message such as "its length is -62" if the container is
 * corrupt, and with another code if the container itself cannot be read. */
MUST_USE struct error *library_read_length(const struct context *context,
                                           const struct operand *container, uint64_t *length);

struct text_copy {
    uint64_t address, length; /* of the whole text, in bytes */
    const uint8_t *bytes;     /* its first `size` bytes, which the context's pool owns */
    size_t size;
};

/* Copies up to `most` bytes of a string. */
MUST_USE struct error *library_read_text(const struct context *context,
                                         const struct operand *string, size_t most,
                                         struct text_copy *text);
