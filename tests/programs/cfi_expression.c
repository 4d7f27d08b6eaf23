/* An x86-64 function whose CFA is computed with the DWARF operations that compilers do not use. */
void relay(void (*callee)(void));

__asm__(".text\n"
        ".type relay, @function\n"
        "relay:\n"
        ".cfi_startproc\n"
        "sub $8, %rsp\n"
        /* DW_CFA_def_cfa_expression, of 36 bytes, for rsp + 16. */
        ".cfi_escape 0x0f, 36\n"
        ".cfi_escape 0x38, 0x1f, 0x19\n"             /* lit8 neg abs:             8 */
        ".cfi_escape 0x77, 0, 0x20, 0x20, 0x16\n"    /* breg7 not not swap:       rsp 8 */
        ".cfi_escape 0x48, 0x27\n"                   /* lit24 xor:                rsp 16 */
        ".cfi_escape 0x30, 0x17, 0x14\n"             /* lit0 rot over:            0 rsp 16 rsp */
        ".cfi_escape 0x15, 2, 0x2e, 0x28, 9, 0\n"    /* pick ne bra, not taken:   0 rsp 16 */
        ".cfi_escape 0x32, 0x31, 0x2b, 0x28, 1, 0\n" /* lit2 lit1 gt bra, taken */
        ".cfi_escape 0x13, 0x22, 0x22\n"             /* (drop) plus plus:         rsp+16 */
        ".cfi_escape 0x2f, 2, 0, 0x13, 0x13\n"       /* skip (drop drop) */
        ".cfi_escape 0x96, 0x96, 0x96\n"             /* nop nop nop */
        "call *%rdi\n"
        "add $8, %rsp\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size relay, . - relay\n");

static void inner(void)
{
}

int main(void)
{
    relay(inner);
    return 0;
}
