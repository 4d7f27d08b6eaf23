/* Tells which arm64 instructions a uprobe leaves intact in every kernel that we support. The kernel
 * simulates the branches that it knows, and single-steps a copy of any other instruction at a
 * different address. That goes wrong for a newer instruction that depends on the pc. */
#include "arch/arm64/arm64.h"
#include "base/memory.h"

/* The first row that matches decides. The encodings are from the Arm ARM, chapter C4. */
static const struct {
    uint32_t mask, bits;
    bool is_allowed;
} rules[] = {
    {0x7c000000, 0x14000000, true},  /* b, bl */
    {0xff000010, 0x54000000, true},  /* b.cond, but not bc.cond */
    {0x7c000000, 0x34000000, true},  /* cbz, cbnz, tbz, tbnz */
    {0xff9ffc1f, 0xd61f0000, true},  /* br, blr and ret, without pointer authentication */
    {0xffffffff, 0xd50324ff, false}, /* pacm, which makes the next instruction use the pc */
    {0xffffe01f, 0xd503201f, true},  /* hints and barriers */
    {0xffffffe0, 0xd53bd040, true},  /* mrs of the thread pointer */
    {0x1c000000, 0x14000000, false}, /* every other branch, exception or system instruction */
    {0x3b000000, 0x18000000, false}, /* a literal load, which older kernels do in kernel mode */
    {0x3f800000, 0x08000000, false}, /* an exclusive load or store, which a step makes fail */
    {0x3b200c00, 0x19000400, false}, /* a part of a memory copy or set, which cannot run alone */
    {0xffff8000, 0xdac18000, false}, /* pointer authentication that uses the pc */
    {0xffc0001f, 0xf380001f, false}, /* autiasppc and autibsppc, which do too */
};

bool arm64_allows_uprobe(UNUSED const struct arch *arch, const uint8_t *code, size_t size)
{
    if (size < sizeof(uint32_t))
        return false;

    const uint32_t word = bytes_load(code, sizeof word, false);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if ((word & rules[i].mask) == rules[i].bits)
            return rules[i].is_allowed;
    return true;
}
