/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The interface of /dev/debugd-sdtrig: hardware watchpoints and breakpoints.
 *
 * Opening takes CAP_SYS_ADMIN, and the process that opens it is the descriptor's owner. Only the
 * owner says what is watched, so it may hand the descriptor to an unprivileged process. Closing it
 * frees everything that was set through it. The module gets each thread past its hits by itself,
 * and sends no signal.
 *
 * A watch covers a process or the whole machine, which are not traced. It has an entry in a
 * struct bpf_table, and its hits are struct hit_event records in a ring. Both are mapped, and the
 * ring has the layout of BPF's. Nothing that is written there decides what a watch may see.
 *
 * A tracer can also give slots to a thread that it has seized with ptrace and holds stopped. At a
 * hit that thread stops as if by PTRACE_INTERRUPT: after a load or store has happened, or before a
 * watched instruction runs. The tracer calls DEBUGD_SDTRIG_TAKE at every stop, of any kind. Until
 * it has, other threads that reach a slot wait, so hits come in order. The thread loses these slots
 * when its tracer goes, and at exit and exec; new threads start with none.
 */
#ifndef DEBUGD_SDTRIG_H
#define DEBUGD_SDTRIG_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define DEBUGD_SDTRIG_DEVICE "debugd-sdtrig"
#define DEBUGD_SDTRIG_MAX_SLOTS 8
#define DEBUGD_SDTRIG_MAX_SIZE 8
/* For one process, or for the machine: a hit serves them all with interrupts off. */
#define DEBUGD_SDTRIG_MAX_WATCHES 256

/* Differs between a module and a daemon that would misread each other's table or records. */
#define DEBUGD_SDTRIG_LAYOUT                                                                       \
	((__u64)EVENT_FORMAT << 56 | sizeof(struct bpf_table) << 16 | sizeof(struct hit_event))

/* What real stores have shown of the triggers. The module keeps it for later clients, which may
 * find no trigger free to try. */
struct debugd_sdtrig_trial {
	__u16 method;	       /* enum sdtrig_method */
	__u8 max_size;	       /* the most bytes that one slot covers; 0 before the trial */
	__u8 catches_overlaps; /* a slot sees an access that starts below it and reaches into it */
};

struct debugd_sdtrig_info {
	__u64 layout;
	__u32 triggers; /* on each hart; a chained slot takes two */
	__u32 type;	/* enum sdtrig_type */
	__u32 methods;	/* a bit per enum sdtrig_method that read-back did not rule out */
	__u32 flags;
	__u64 failures; /* how often the firmware refused triggers, and a thread ran unwatched */
	__u64 lost;	/* hits of this descriptor's traced threads that were never taken */
	struct debugd_sdtrig_trial trial;
	__u32 unused;
};

#define DEBUGD_SDTRIG_READS_BACK 1   /* reading a trigger shows what the hardware holds */
#define DEBUGD_SDTRIG_ICOUNT_STEPS 2 /* a trial step by icount has worked */
/* Triggers fire in the kernel even with interrupts off. It is known once the kernel is watched. */
#define DEBUGD_SDTRIG_FIRES_WITH_INTERRUPTS_OFF 4

struct debugd_sdtrig_slot {
	__u64 address;
	__u32 size;   /* an aligned power of two; 1 for an instruction */
	__u16 access; /* enum sdtrig_access: load, store, both, or execute */
	__u16 method; /* enum sdtrig_method */
};

struct debugd_sdtrig_set {
	__u32 tid;
	__u32 count;
	struct debugd_sdtrig_slot slots[DEBUGD_SDTRIG_MAX_SLOTS];
};

/* Describes the client whose hits go to the ring. */
struct debugd_sdtrig_client {
	__u32 ring_size; /* a power of two */
	__u32 pid_depth; /* how far its pid namespace lies below the owner's */
	/* If set, a watch ends for good once its process is not dumpable, or not `user`'s. */
	__u32 is_guarded;
	__u32 user;
};

/* The mapping holds a page for the reader's position, one for the writer's, the ring, and then the
 * table. */
#define DEBUGD_SDTRIG_TABLE_OFFSET(page_size, ring_size) (2 * (__u64)(page_size) + (ring_size))

struct debugd_sdtrig_watch {
	__u32 probe; /* its index in the table, from where its condition is copied */
	__u32 pid;   /* 0 for the whole machine */
	/* If not set, other processes in the same address space are covered too. */
	__u32 is_for_threads_only;
	__u32 unused;
	/* The slots are adjacent and for the same access. A `tid` of 0 is every thread, now and
	 * later. */
	struct debugd_sdtrig_set set;
};

struct debugd_sdtrig_hart {
	__u32 cpu;
	__u32 triggers, taken;
	__u32 pid; /* of the process that runs on it */
};

struct debugd_sdtrig_hit {
	__u32 tid;
	__u32 slots;  /* a bit for each that was hit */
	__u32 known;  /* a bit for each whose values could be read */
	__u16 access; /* what the instruction did */
	__u16 flags;
	__u64 registers[32]; /* pc, then x1 to x31, as the instruction found them */
	__u64 before[DEBUGD_SDTRIG_MAX_SLOTS], after[DEBUGD_SDTRIG_MAX_SLOTS];
};

/* The hardware did not say which slot it was: `slots` has all that it may have been. */
#define DEBUGD_SDTRIG_AMBIGUOUS 1
/*
 * The instruction has not run: it starts an LR/SC sequence that the module cannot interpret, and
 * that has more exits than the hart has triggers. The thread's triggers are off until its tracer,
 * having stepped it, sets them again.
 */
#define DEBUGD_SDTRIG_UNSTEPPED 2
/* Another thread may have written between the readings of `before` and `after`. */
#define DEBUGD_SDTRIG_RACED 4

#define DEBUGD_SDTRIG_INFO _IOR(0xDB, 0x50, struct debugd_sdtrig_info)
/*
 * Replaces a thread's slots. A `tid` of 0 is the caller, which never stops: that is for the trial.
 * ESRCH: not our stopped tracee. ENOSPC: too few triggers. EBUSY: another descriptor has it.
 */
#define DEBUGD_SDTRIG_SET_THREAD _IOW(0xDB, 0x51, struct debugd_sdtrig_set)
/* Takes the hit of thread `tid`. ENODATA if it has none. */
#define DEBUGD_SDTRIG_TAKE _IOWR(0xDB, 0x52, struct debugd_sdtrig_hit)

/* The rest fail with EPERM for all but the owner. */
#define DEBUGD_SDTRIG_SET_TRIAL _IOW(0xDB, 0x60, struct debugd_sdtrig_trial)
/* Makes the table and the ring, once. */
#define DEBUGD_SDTRIG_SET_CLIENT _IOW(0xDB, 0x61, struct debugd_sdtrig_client)
/*
 * Arms a watch, which reports nothing yet. ENOSPC: too few triggers. E2BIG: too many watches.
 * For a kernel address:
 *   EDEADLK     a trap there would recurse
 *   ERANGE      it is not in the kernel's image, a module or the direct map
 *   ENXIO       nothing is mapped there
 *   ENOEXEC     the module cannot interpret the instruction there
 *   EOPNOTSUPP  the triggers do not fire in the kernel, or its trap path is not as expected
 *   EACCES      the kernel is locked down
 */
#define DEBUGD_SDTRIG_ADD _IOW(0xDB, 0x62, struct debugd_sdtrig_watch)
/* Lets the watch of that probe report. Before that, the owner checks that the pid was still the
 * process that it meant. */
#define DEBUGD_SDTRIG_START _IO(0xDB, 0x63)
/* Afterwards the watch of that probe writes nothing more. */
#define DEBUGD_SDTRIG_REMOVE _IO(0xDB, 0x64)
/* Describes the first online hart from `cpu` on. ENODATA if there is none. */
#define DEBUGD_SDTRIG_HART _IOWR(0xDB, 0x65, struct debugd_sdtrig_hart)

#endif
