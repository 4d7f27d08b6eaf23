/* Each variable gets a value of ten digits. */
#include <stdint.h>

#include "case.h"

volatile double wide_float;
volatile int32_t narrow_integer;
volatile int64_t wide_integer;
volatile struct {
    int64_t low : 4, bits : 40;
} packed;

int main(void)
{
    wide_float = -1e9;
    wide_integer = narrow_integer = -1000000000;
    packed.bits = -1000000000;
}
