/* Decodes instructions from a target's memory. */
#include "arch/decoder.h"

#include "arch/capstone.h"

enum { CHUNK_SIZE = 4096 };

struct decoder {
    const struct arch *arch;
    struct capstone *capstone;
};

struct decoder *decoder_new(const struct arch *arch)
{
    struct decoder *decoder = NEW(struct decoder);

    decoder->arch = arch;
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    capstone_free(decoder->capstone);
    free(decoder);
}

const struct arch *decoder_arch(const struct decoder *decoder)
{
    return decoder->arch;
}

struct capstone *decoder_capstone(struct decoder *decoder)
{
    if (!decoder->capstone)
        decoder->capstone = capstone_new(decoder->arch);
    return decoder->capstone;
}

bool decoder_read(struct decoder *decoder, const struct memory *code, uint64_t address,
                  struct insn *insn, char text[INSN_TEXT_MAX])
{
    uint8_t bytes[INSN_MAX_LENGTH];
    const size_t size = code->read(code, address, bytes, sizeof(bytes));

    if (!decoder->arch->decode(decoder, bytes, size, address, insn))
        return false;
    if (text)
        decoder->arch->format(decoder, bytes, insn, text);
    return true;
}

bool decoder_previous(struct decoder *decoder, const struct memory *code, uint64_t start,
                      uint64_t end, struct insn *insn)
{
    uint8_t chunk[CHUNK_SIZE];

    while (start < end) {
        const size_t size = code->read(code, start, chunk, MIN(sizeof(chunk), end - start));
        size_t offset = 0, length;

        /* An instruction that the chunk cuts short begins the next chunk. */
        while ((length = decoder->arch->length(chunk + offset, size - offset))) {
            if (start + offset + length == end)
                return decoder->arch->decode(decoder, chunk + offset, length, start + offset, insn);
            offset += length;
        }
        if (!offset)
            break;
        start += offset;
    }
    return false;
}
