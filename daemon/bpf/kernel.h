/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Declares the few kernel fields that the BPF program reads. libbpf finds their offsets at load
 * time. A field has to exist only on the kernels where the code that reads it runs. */
#pragma once

#include <stdint.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kioctx {
    unsigned int tail;
};

struct kioctx_table {
    unsigned int nr;
    struct kioctx *table[1];
};

struct mm_struct {
    unsigned long start_code, end_code, start_stack;
    unsigned long flags;
    struct {
        int counter;
    } mm_users;
    struct {
        uint64_t ctx_id;
    } context;
    struct kioctx_table *ioctx_table;
};

struct file {
    unsigned int f_mode;
    long long f_pos;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct list_head {
    struct list_head *next;
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigpending {
    sigset_t signal;
};

struct signal_struct {
    int nr_threads;
    struct list_head thread_head;
    struct sigpending shared_pending;
};

struct k_sigaction {
    uint64_t unread;
};

struct sighand_struct {
    struct k_sigaction action[1];
};

struct cred {
    struct {
        uint32_t val;
    } euid;
};

/* Kernels have kept a process's dumpable flag in three different places. */
struct mm_struct___bitmap {
    struct {
        unsigned long __mm_flags[1]; // NOLINT: the kernel's name
    } flags;
};

enum task_dumpable { TASK_DUMPABLE_OWNER = 1 };

struct task_exec_state {
    enum task_dumpable dumpable;
};

struct perf_event_context {
    struct list_head event_list;
};

struct pt_regs {
    uint64_t sp, pc, pstate, orig_x0;
    int32_t syscallno;
};

struct vm_area_struct {
    unsigned long vm_flags;
};

struct refcount_struct {
    int refs;
};

struct bpf_tramp_run_ctx {
    void *saved_run_ctx;
};

struct thread_info {
    unsigned long syscall_work;
};

struct task_struct {
    struct thread_info thread_info;
    int pid, tgid, pagefault_disabled;
    unsigned int ptrace, flags;
    unsigned int __state; // NOLINT: the kernel's name
    struct task_struct *group_leader;
    struct list_head tasks, thread_node, perf_event_list, children, sibling;
    uint64_t start_time;
    void *stack, *bpf_ctx;
    const struct cred *cred;
    struct task_exec_state *exec_state;
    char comm[16];
    struct pid *thread_pid;
    struct mm_struct *mm, *active_mm;
    int *clear_child_tid;
    struct files_struct *files;
    struct signal_struct *signal;
    struct sighand_struct *sighand;
    sigset_t blocked;
    unsigned long sas_ss_sp, sas_ss_size;
    struct perf_event_context *perf_event_ctxp;
    struct {
        unsigned long fsbase, gsbase;
        struct {
            unsigned long tp_value;
        } uw;
    } thread;
};

struct task_struct___event_array {
    struct perf_event_context *perf_event_ctxp[2];
};

typedef struct {
    struct {
        struct {
            long long counter;
        } a;
    } a;
} local64_t;

struct perf_event_attr___own {
    uint32_t type, bp_type;
    uint64_t sig_data;
};

enum perf_event_state { PERF_EVENT_STATE_INACTIVE };

struct perf_event {
    enum perf_event_state state;
    struct perf_event *parent;
    struct task_struct *owner;
    local64_t count;
    uint64_t id;
    struct perf_event_attr___own attr;
    struct list_head event_entry, owner_entry;
    struct {
        struct task_struct *target;
        struct {
            uint64_t trigger;
        } info;
    } hw;
    void *prog, *orig_overflow_handler;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

#pragma clang attribute pop

enum special_kfunc_type { KF_bpf_cast_to_kern_ctx };
