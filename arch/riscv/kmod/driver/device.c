// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Implements the device file, and checks each request and who makes it. debugd_sdtrig.h describes
 * the requests. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>

#include "arch/riscv/kmod/calls.h"
#include "arch/riscv/kmod/driver/hooks.h"
#include "arch/riscv/kmod/driver/traced.h"
#include "arch/riscv/kmod/driver/triggers.h"
#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/supervisor.h"

/* Held for every change to what is watched. Nothing is copied from user space under it. */
static DEFINE_MUTEX(watches_lock);
static struct debugd_sdtrig_trial trial;

union argument {
	struct debugd_sdtrig_info info;
	struct debugd_sdtrig_set set;
	struct debugd_sdtrig_hit hit;
	struct debugd_sdtrig_trial trial;
	struct debugd_sdtrig_client client;
	struct debugd_sdtrig_watch watch;
	struct debugd_sdtrig_hart hart;
};

static bool is_valid(const struct debugd_sdtrig_slot *slot, u32 methods, bool allows_kernel)
{
	const bool is_data = slot->access && slot->access <= (SDTRIG_LOAD | SDTRIG_STORE);

	return (is_data || (slot->access == SDTRIG_EXECUTE && slot->size == 1)) &&
	       slot->method < SDTRIG_METHOD_COUNT && methods & BIT(slot->method) &&
	       is_power_of_2(slot->size) && slot->size <= DEBUGD_SDTRIG_MAX_SIZE &&
	       IS_ALIGNED(slot->address, slot->size) &&
	       (sdtrig_is_kernel_address(slot->address) ?
			allows_kernel && slot->address + slot->size :
			slot->address <= TASK_SIZE_MAX - slot->size);
}

static int check_set(const struct debugd_sdtrig_set *set, bool allows_kernel)
{
	const u32 methods = harts_weakest().methods;
	unsigned int i;

	if (set->count > DEBUGD_SDTRIG_MAX_SLOTS)
		return -ENOSPC;
	for (i = 0; i < set->count; i++)
		if (!is_valid(&set->slots[i], methods, allows_kernel))
			return -EINVAL;
	return 0;
}

static bool is_our_stopped_tracee(struct task_struct *task)
{
	guard(rcu)();
	return ptrace_parent(task) == current && task->ptrace & PT_SEIZED && task_is_traced(task);
}

static struct task_struct *get_thread(u32 tid)
{
	struct task_struct *task;

	if (!tid)
		return get_task_struct(current);
	scoped_guard(rcu)
		task = get_pid_task(find_vpid(tid), PIDTYPE_PID);
	while (task && is_our_stopped_tracee(task)) {
		/* A thread's stop is announced before it has left its hart, where its step may
		 * still end. */
		if (!smp_load_acquire(&task->on_cpu))
			return task;
		cond_resched();
	}
	if (task)
		put_task_struct(task);
	return NULL;
}

static int set_thread(struct session *session, const struct debugd_sdtrig_set *set)
{
	const int error = check_set(set, false);
	struct task_struct *task __free(put_task) = error ? NULL : get_thread(set->tid);

	if (!task)
		return error ?: -ESRCH;
	guard(mutex)(&watches_lock);
	return traced_set(session, task, set);
}

static int take(struct session *session, struct debugd_sdtrig_hit *hit)
{
	struct task_struct *task __free(put_task) = get_thread(hit->tid);

	return task ? traced_take(session, task, hit) : -ESRCH;
}

static int describe(const struct session *session, struct debugd_sdtrig_info *info)
{
	harts_describe(info);
	info->layout = DEBUGD_SDTRIG_LAYOUT;
	info->lost = atomic64_read(&session->lost);
	guard(mutex)(&watches_lock);
	info->trial = trial;
	if (supervisor_fires_with_interrupts_off())
		info->flags |= DEBUGD_SDTRIG_FIRES_WITH_INTERRUPTS_OFF;
	return 0;
}

static int get_hooks(const struct watch *watch)
{
	if (sdtrig_is_kernel_address(watch->address))
		return supervisor_get(watch);
	return watch->space && watch->size ? hooks_get_calls() : 0;
}

static void put_hooks(const struct watch *watch)
{
	if (sdtrig_is_kernel_address(watch->address))
		supervisor_put();
	else if (watch->space && watch->size)
		hooks_put_calls();
}

static int arm(struct watch *watch)
{
	struct xarray *watches = &watch->session->watches;
	int error = watch_check_room(watch);

	if (!error && !threads_have_room(watch))
		error = -ENOSPC;
	error = error ?: xa_insert(watches, watch->index, watch, GFP_KERNEL);
	if (error)
		return error;
	error = get_hooks(watch);
	if (error) {
		xa_erase(watches, watch->index);
		return error;
	}
	watch_link(watch);
	triggers_reload();
	return 0;
}

static int add_watch(struct session *session, const struct debugd_sdtrig_watch *request)
{
	int error = check_set(&request->set, true);
	struct watch *watch = error ? ERR_PTR(error) : watch_new(session, request);

	if (IS_ERR(watch))
		return PTR_ERR(watch);
	error = arm(watch);
	if (error)
		watch_free(watch);
	return error;
}

static int start_watch(struct watch *watch)
{
	if (!watch)
		return -ENOENT;
	WRITE_ONCE(watch->is_started, true);
	kick_all_cpus_sync();
	return 0;
}

static int remove_watch(struct watch *watch)
{
	if (!watch)
		return -ENOENT;
	xa_erase(&watch->session->watches, watch->index);
	/* The first call ends the steps that are under way, so that the watch gets their hits. */
	triggers_reload();
	watch_unlink(watch);
	triggers_reload();
	calls_give_up_change(watch);
	put_hooks(watch);
	watch_free(watch);
	return 0;
}

static int serve_owner(struct session *session, unsigned int request, union argument *argument,
		       unsigned long probe)
{
	if (session->owner != task_tgid(current) || !capable(CAP_SYS_ADMIN))
		return -EPERM;
	guard(mutex)(&watches_lock);
	switch (request) {
	case DEBUGD_SDTRIG_SET_TRIAL:
		trial = argument->trial;
		return 0;
	case DEBUGD_SDTRIG_SET_CLIENT:
		return session_set_client(session, &argument->client);
	case DEBUGD_SDTRIG_ADD:
		return add_watch(session, &argument->watch);
	case DEBUGD_SDTRIG_START:
		return start_watch(xa_load(&session->watches, probe));
	case DEBUGD_SDTRIG_REMOVE:
		return remove_watch(xa_load(&session->watches, probe));
	case DEBUGD_SDTRIG_HART:
		return harts_describe_one(&argument->hart);
	default:
		return -ENOTTY;
	}
}

static int serve(struct session *session, unsigned int request, union argument *argument,
		 unsigned long value)
{
	switch (request) {
	case DEBUGD_SDTRIG_INFO:
		return describe(session, &argument->info);
	case DEBUGD_SDTRIG_SET_THREAD:
		return set_thread(session, &argument->set);
	case DEBUGD_SDTRIG_TAKE:
		return take(session, &argument->hit);
	default:
		return serve_owner(session, request, argument, value);
	}
}

static long device_ioctl(struct file *file, unsigned int request, unsigned long value)
{
	const size_t size = _IOC_SIZE(request);
	void __user *pointer = (void __user *)value;
	union argument argument;
	int error;

	if (size > sizeof(argument))
		return -ENOTTY;
	memset(&argument, 0, sizeof(argument));
	if (_IOC_DIR(request) & _IOC_WRITE && copy_from_user(&argument, pointer, size))
		return -EFAULT;
	error = serve(file->private_data, request, &argument, value);
	if (!error && _IOC_DIR(request) & _IOC_READ && copy_to_user(pointer, &argument, size))
		return -EFAULT;
	return error;
}

static int device_open(struct inode *inode, struct file *file)
{
	struct session *session;
	int error;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	session = session_new();
	if (!session)
		return -ENOMEM;
	scoped_guard(mutex, &watches_lock)
		error = hooks_get();
	if (error) {
		session_free(session);
		return error;
	}
	file->private_data = session;
	return 0;
}

static int device_release(struct inode *inode, struct file *file)
{
	struct session *session = file->private_data;
	struct watch *watch;
	unsigned long probe;

	scoped_guard(mutex, &watches_lock) {
		xa_for_each(&session->watches, probe, watch)
			remove_watch(watch);
		threads_forget(session);
		triggers_reload();
	}
	/* The first call waits for traps that have not reached the hook yet, and the second for
	 * threads that are inside a hook. */
	if (IS_ENABLED(CONFIG_PREEMPTION))
		synchronize_rcu_tasks();
	synchronize_rcu_expedited();
	scoped_guard(mutex, &watches_lock)
		hooks_put();
	session_free(session);
	return 0;
}

static int device_mmap(struct file *file, struct vm_area_struct *area)
{
	return session_map(file->private_data, area);
}

/* It always seems readable: the worker waits for each wake-up, by epoll's edge-triggered mode. */
static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct session *session = file->private_data;

	poll_wait(file, &session->readers, table);
	return EPOLLIN | EPOLLRDNORM;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = DEBUGD_SDTRIG_DEVICE,
	.fops = &operations,
	.mode = 0600,
};

static int __init device_start(void)
{
	int error = harts_start();

	if (error)
		return error;
	error = misc_register(&device);
	if (error)
		harts_stop();
	return error;
}
module_init(device_start);

static void __exit device_stop(void)
{
	misc_deregister(&device);
	/* A thread may still be in a hook, or on the last instructions of take_trap(). */
	tracepoint_synchronize_unregister();
	synchronize_rcu_tasks();
	harts_stop();
}
module_exit(device_stop);

MODULE_DESCRIPTION("Watchpoints and breakpoints through the SBI Debug Triggers extension");
MODULE_LICENSE("Dual MIT/GPL");
