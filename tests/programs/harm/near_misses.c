/* near_misses SCENE: runs an instruction whose operand covers `line.watched` but which does not
 * access it, and then one that does. It exits with 77 if the CPU lacks the instruction. */
#include <immintrin.h>

#include "../cases/case.h"

enum { UNSUPPORTED = 77 };

struct {
    int before;
    volatile int watched;
    int after[14];
} line __attribute__((aligned(64))) = {.watched = 7};

static DISTINCT void really_write(void)
{
    line.watched = 8;
}

__attribute__((target("avx2"))) static DISTINCT void store_masked(int second_lane)
{
    _mm_maskstore_epi32(&line.before, _mm_setr_epi32(-1, second_lane, 0, 0), _mm_set1_epi32(7));
}

__attribute__((target("avx2"))) static DISTINCT int load_masked(int second_lane)
{
    return _mm_cvtsi128_si32(
        _mm_maskload_epi32(&line.before, _mm_setr_epi32(-1, second_lane, 0, 0)));
}

static DISTINCT void store_masked_bytes(void)
{
    _mm_maskmoveu_si128(_mm_set1_epi32(7), _mm_setr_epi32(-1, 0, -1, 0), (char *)&line);
}

int main(int argc, char **argv)
{
    const char *scene = argv[1];

    ready(argc, argv);
    if (!strcmp(scene, "flush")) {
        _mm_clflush((const void *)&line.watched);
    } else if (!strcmp(scene, "bytes")) {
        store_masked_bytes();
    } else if (!strcmp(scene, "store") && __builtin_cpu_supports("avx2")) {
        store_masked(0);
        store_masked(-1);
    } else if (!strcmp(scene, "load") && __builtin_cpu_supports("avx2")) {
        load_masked(0);
    } else {
        return UNSUPPORTED;
    }
    really_write();
    return 0;
}
