/* Loops that a compiler turns into vector, bit-manipulation and atomic instructions. */
#include <stdint.h>

#define LOOPS(type, name)                                                                          \
    void scale_##name(__typeof__(type) *restrict to, const type *from, type by, long count)        \
    {                                                                                              \
        for (long i = 0; i < count; i++)                                                           \
            to[i] = from[i] > by ? to[i] + from[i] * by : by / from[i];                            \
    }                                                                                              \
    void interleave_##name(__typeof__(type) *restrict to, const type *from, long count)            \
    {                                                                                              \
        for (long i = 0; i < count; i++) {                                                         \
            to[2 * i] = from[3 * i] + from[3 * i + 2];                                             \
            to[2 * i + 1] = from[3 * i + 1];                                                       \
        }                                                                                          \
    }                                                                                              \
    void permute_##name(__typeof__(type) *restrict to, const type *from, const int *order,         \
                        long count)                                                                \
    {                                                                                              \
        for (long i = 0; i < count; i++)                                                           \
            to[order[i]] = from[order[count - i]];                                                 \
    }                                                                                              \
    long widen_##name(long *restrict to, const type *from, long count)                             \
    {                                                                                              \
        long sum = 0;                                                                              \
        for (long i = 0; i < count; i++)                                                           \
            sum += to[i] = (long)from[i];                                                          \
        return sum;                                                                                \
    }

#define INTEGERS(type)                                                                             \
    LOOPS(type, type)                                                                              \
    type shared_##type[4];                                                                         \
    long bits_##type(__typeof__(type) *table, type a, unsigned b)                                  \
    {                                                                                              \
        table[b] = (type)((a & ~table[0]) | 1UL << b % 64);                                        \
        table[1] = (type)((uint64_t)a << 7 | (uint64_t)a >> 57);                                   \
        return __builtin_popcountl(a) + __builtin_clz(b) + __builtin_ctzl(a) +                     \
               (long)__builtin_bswap64(a) + (a < table[2] ? a : table[2]);                         \
    }                                                                                              \
    type atomics_##type(type a, type b)                                                            \
    {                                                                                              \
        __atomic_compare_exchange_n(shared_##type, &a, b, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE);  \
        return __atomic_fetch_or(shared_##type + 1, a, __ATOMIC_RELEASE) +                         \
               __atomic_exchange_n(shared_##type + 2, b, __ATOMIC_ACQUIRE) +                       \
               __atomic_load_n(shared_##type + 3, __ATOMIC_ACQUIRE);                               \
    }

INTEGERS(int8_t)
INTEGERS(uint16_t)
INTEGERS(int32_t)
INTEGERS(uint64_t)
LOOPS(float, float)
LOOPS(double, double)
