/* A key of any length is decoded into a fixed array on the stack. */
#include <stdio.h>

#include "apart.h"

const char *key_text = "00112233445566778899aabbccddeeff4142434445464748494a4b4c4d4e4f50"
                       "5152535455565758595a6162636465666768696a6b6c6d6e6f70717273747576";

static int digit(char letter)
{
    return letter <= '9' ? letter - '0' : letter - 'a' + 10;
}

APART void decode(unsigned char *bytes, const char *text)
{
    for (; *text; text += 2)
        *bytes++ = digit(text[0]) << 4 | digit(text[1]); /* GUILTY */
}

APART int first_byte(const char *text)
{
    unsigned char key[16];

    decode(key, text);
    return key[0];
}

int main(void)
{
    printf("%d\n", first_byte(key_text));
    return 0;
}
