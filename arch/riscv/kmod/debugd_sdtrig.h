/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The interface of /dev/debugd-sdtrig: user-mode hardware watchpoints and breakpoints.
 *
 * Opening takes CAP_SYS_ADMIN. After DEBUGD_SDTRIG_RESTRICT the descriptor is safe to hand to an
 * unprivileged tracer: it then reaches only threads that the caller has seized with ptrace and
 * holds stopped. Closing it frees everything that was set through it.
 *
 * The module steps over each hit by itself, and sends no signal. A thread with a hit stops as if
 * by PTRACE_INTERRUPT: after a load or store has happened, or before a watched instruction runs.
 * The tracer calls DEBUGD_SDTRIG_TAKE at every stop, of any kind. Until it has, other threads that
 * reach a slot wait, so hits come in order and their values are their own. If the tracer has gone,
 * the thread loses its slots and runs on. Exit and exec also end a thread's slots; new threads
 * start with none.
 */
#ifndef DEBUGD_SDTRIG_H
#define DEBUGD_SDTRIG_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define DEBUGD_SDTRIG_DEVICE "debugd-sdtrig"
#define DEBUGD_SDTRIG_MAX_SLOTS 8
#define DEBUGD_SDTRIG_MAX_SIZE 8
#define DEBUGD_SDTRIG_STACK_SIZE 8192
#define DEBUGD_SDTRIG_QUEUE_LENGTH 1024 /* samples; more are lost */

struct debugd_sdtrig_info {
	__u32 triggers; /* on each hart; a chained slot takes two */
	__u32 type;	/* enum sdtrig_type */
	__u32 methods;	/* a bit per enum sdtrig_method that read-back did not rule out */
	__u32 flags;
	__u64 failures; /* how often the firmware refused triggers, and a thread ran unwatched */
	__u64 lost;	/* hits of this descriptor that were never taken or read */
};

#define DEBUGD_SDTRIG_READS_BACK 1   /* reading a trigger shows what the hardware holds */
#define DEBUGD_SDTRIG_ICOUNT_STEPS 2 /* a trial step by icount has worked */

struct debugd_sdtrig_slot {
	__u64 address;
	__u32 size;   /* an aligned power of two; 1 for an instruction */
	__u16 access; /* enum sdtrig_access: load, store, both, or execute */
	__u16 method; /* enum sdtrig_method */
};

/* Replaces all the slots of a thread, or of the machine. */
struct debugd_sdtrig_set {
	__u32 tid; /* 0 is the caller, which never stops: that is for trying the hardware */
	__u32 count;
	struct debugd_sdtrig_slot slots[DEBUGD_SDTRIG_MAX_SLOTS];
};

struct debugd_sdtrig_hit {
	__u32 tid, pid, cpu;
	__u32 slots;  /* a bit for each that was hit */
	__u32 known;  /* a bit for each whose values could be read */
	__u32 access; /* what the instruction did */
	__u32 flags;
	__u32 unused;
	__u64 time;	     /* CLOCK_MONOTONIC, in nanoseconds */
	__u64 address;	     /* as the hardware gave it */
	__u64 registers[32]; /* pc, then x1 to x31, as the instruction found them */
	__u64 before[DEBUGD_SDTRIG_MAX_SLOTS], after[DEBUGD_SDTRIG_MAX_SLOTS];
	char comm[16];
};

/* A hit of the whole machine. Its thread does not stop, so the stack comes along. */
struct debugd_sdtrig_sample {
	struct debugd_sdtrig_hit hit;
	struct debugd_sdtrig_set set; /* as it was then: a sample may be read after a change */
	__u64 stack_size;
	__u8 stack[DEBUGD_SDTRIG_STACK_SIZE];
};

/* The hardware did not say which slot it was: `slots` has all that it may have been. */
#define DEBUGD_SDTRIG_AMBIGUOUS 1
/*
 * The instruction has not run, because the hart has too few triggers to follow it: an LR/SC
 * sequence with many exits. The thread's triggers are off until its tracer, having stepped it, sets
 * them again. With no tracer they are off until the thread is next switched out.
 */
#define DEBUGD_SDTRIG_UNSTEPPED 2
/* Another thread may have written between the readings of `before` and `after`. */
#define DEBUGD_SDTRIG_RACED 4

#define DEBUGD_SDTRIG_INFO _IOR(0xDB, 0x40, struct debugd_sdtrig_info)
/* Gives up DEBUGD_SDTRIG_SET_MACHINE for good. */
#define DEBUGD_SDTRIG_RESTRICT _IO(0xDB, 0x41)
/* ESRCH: not our stopped tracee. ENOSPC: too few triggers. EBUSY: another descriptor has it. */
#define DEBUGD_SDTRIG_SET_THREAD _IOW(0xDB, 0x42, struct debugd_sdtrig_set)
/* Takes the hit of thread `tid`. ENODATA if it has none. */
#define DEBUGD_SDTRIG_TAKE _IOWR(0xDB, 0x43, struct debugd_sdtrig_hit)
/* Watches every process; read() gives samples. EBUSY if anything else is watched. */
#define DEBUGD_SDTRIG_SET_MACHINE _IOW(0xDB, 0x44, struct debugd_sdtrig_set)

#endif
