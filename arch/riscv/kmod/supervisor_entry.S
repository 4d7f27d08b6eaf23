/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Stands in the kernel's table of exception handlers. A trap from user mode is passed on by a jump,
 * since its handler may sleep for longer than the module stays loaded. */
#include <linux/linkage.h>
#include <asm/asm-offsets.h>
#include <asm/csr.h>

SYM_CODE_START(supervisor_entry)
	ld	t1, PT_STATUS(a0)
	andi	t1, t1, SR_SPP
	beqz	t1, 1f
	tail	supervisor_on_trap
1:	ld	t1, supervisor_usual_handler
	jr	t1
SYM_CODE_END(supervisor_entry)
