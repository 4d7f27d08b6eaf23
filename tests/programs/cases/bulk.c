/* x86 only: libc, a vector store and a repeated store each run over one long. */
#include <emmintrin.h>

#include "case.h"

struct {
    char before[4096];
    long victim;
    char after[4088];
} area __attribute__((aligned(64)));

static DISTINCT void by_memset(char *start, size_t size)
{
    memset(start, 0x11, size);
}

static DISTINCT void by_memcpy(char *start, const char *source, size_t size)
{
    memcpy(start, source, size);
}

static DISTINCT void by_vector(char *start)
{
    _mm_storeu_si128((__m128i *)start, _mm_set1_epi8(0x33));
}

static DISTINCT void by_string(void *start, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(0x44) : "memory");
}

int main(int argc, char **argv)
{
    static char source[128];
    static volatile size_t size = sizeof source;
    char *const victim = (char *)&area + sizeof area.before;

    memset(source, 0x22, size);
#ifdef WITHOUT_FAULTS
    memset(area.after, 1, sizeof area.after);
#endif
    ready(argc, argv);
    by_memset(victim - 64, size);
    by_memcpy(victim - 64, source, size);
    by_vector(victim - 4);
    by_string(&area, sizeof area);
    return area.victim != 0x4444444444444444;
}
