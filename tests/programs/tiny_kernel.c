/* Imitates two things that only a kernel has, per-CPU variables and `current`, and reaches them as
 * Linux does. */
struct task_struct {
    long state;
    int pid;
};

struct runqueue {
    long clock, switches;
};

#define PER_CPU __attribute__((section(".data..percpu")))

PER_CPU struct runqueue runqueue;
PER_CPU struct task_struct *current_task;

#ifdef __aarch64__
#define SYSTEM_REGISTER(name)                                                                      \
    ({                                                                                             \
        unsigned long value;                                                                       \
        __asm__("mrs %0, " name : "=r"(value));                                                    \
        value;                                                                                     \
    })
#define current ((struct task_struct *)SYSTEM_REGISTER("sp_el0"))
#define THIS_CPU(variable)                                                                         \
    (*(__typeof__(variable) *)((char *)&(variable) + SYSTEM_REGISTER("tpidr_el1")))
#else
#define THIS_CPU(variable) (*(__typeof__(variable) __seg_gs *)(unsigned long)&(variable))
#define current THIS_CPU(current_task)
#endif

int own_pid(void)
{
    return current->pid;
}

void count_switch(void)
{
    THIS_CPU(runqueue).switches++;
}
