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

#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/hooks.h"
#include "arch/riscv/kmod/threads.h"

static int device_open(struct inode *inode, struct file *file)
{
	struct session *session;
	int error;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	session = session_new();
	if (!session)
		return -ENOMEM;
	error = hooks_get();
	if (error) {
		session_put(session);
		return error;
	}
	file->private_data = session;
	return stream_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	threads_forget(file->private_data);
	hooks_put();
	session_put(file->private_data);
	return 0;
}

static bool is_valid(const struct debugd_sdtrig_slot *slot, u32 methods)
{
	const bool is_data = slot->access && slot->access <= (SDTRIG_LOAD | SDTRIG_STORE);

	return (is_data || (slot->access == SDTRIG_EXECUTE && slot->size == 1)) &&
	       slot->method < SDTRIG_METHOD_COUNT && methods & BIT(slot->method) &&
	       is_power_of_2(slot->size) && slot->size <= DEBUGD_SDTRIG_MAX_SIZE &&
	       IS_ALIGNED(slot->address, slot->size) && slot->address <= TASK_SIZE_MAX - slot->size;
}

static int fetch_set(struct debugd_sdtrig_set *set, const void __user *argument)
{
	struct dbtr_set triggers = { 0 };
	struct debugd_sdtrig_info info;
	struct dbtr weakest;
	unsigned int i;

	if (copy_from_user(set, argument, sizeof(*set)))
		return -EFAULT;
	if (set->count > DEBUGD_SDTRIG_MAX_SLOTS)
		return -ENOSPC;
	harts_describe(&info);
	weakest = (struct dbtr){ .triggers = info.triggers, .type = info.type };
	for (i = 0; i < set->count; i++) {
		if (!is_valid(&set->slots[i], info.methods))
			return -EINVAL;
		if (!dbtr_add_slot(&weakest, &triggers, &set->slots[i]))
			return -ENOSPC;
	}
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

static int set_thread(struct session *session, const void __user *argument)
{
	struct debugd_sdtrig_set set;
	int error = fetch_set(&set, argument);
	struct task_struct *task __free(put_task) = error ? NULL : get_thread(set.tid);

	return task ? threads_set(session, task, &set) : error ?: -ESRCH;
}

static int take(struct session *session, struct debugd_sdtrig_hit __user *argument)
{
	struct debugd_sdtrig_hit hit;
	int error = get_user(hit.tid, &argument->tid);
	struct task_struct *task __free(put_task) = error ? NULL : get_thread(hit.tid);

	error = task ? threads_take(session, task, &hit) : error ?: -ESRCH;
	if (error)
		return error;
	return copy_to_user(argument, &hit, sizeof(hit)) ? -EFAULT : 0;
}

static int set_machine(struct session *session, const void __user *argument)
{
	struct debugd_sdtrig_set set;

	if (session->restricted)
		return -EPERM;
	return fetch_set(&set, argument) ?: threads_set_machine(session, &set);
}

static int describe(struct session *session, void __user *argument)
{
	struct debugd_sdtrig_info info;

	harts_describe(&info);
	info.lost = atomic64_read(&session->lost);
	return copy_to_user(argument, &info, sizeof(info)) ? -EFAULT : 0;
}

static long device_ioctl(struct file *file, unsigned int request, unsigned long value)
{
	struct session *session = file->private_data;
	void __user *argument = (void __user *)value;

	guard(mutex)(&session->control);
	switch (request) {
	case DEBUGD_SDTRIG_INFO:
		return describe(session, argument);
	case DEBUGD_SDTRIG_RESTRICT:
		session->restricted = true;
		return 0;
	case DEBUGD_SDTRIG_SET_THREAD:
		return set_thread(session, argument);
	case DEBUGD_SDTRIG_TAKE:
		return take(session, argument);
	case DEBUGD_SDTRIG_SET_MACHINE:
		return set_machine(session, argument);
	default:
		return -ENOTTY;
	}
}

/* Never blocks: poll() is for waiting. */
static ssize_t device_read(struct file *file, char __user *buffer, size_t size, loff_t *position)
{
	struct session *session = file->private_data;

	if (size < sizeof(struct debugd_sdtrig_sample))
		return -EINVAL;
	guard(mutex)(&session->control);
	return session_dequeue(session, buffer, size) ?: -EAGAIN;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct session *session = file->private_data;

	poll_wait(file, &session->changed, table);
	return session_has_sample(session) ? EPOLLIN | EPOLLRDNORM : 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.read = device_read,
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

MODULE_DESCRIPTION(
	"User-mode watchpoints and breakpoints through the SBI Debug Triggers extension");
MODULE_LICENSE("Dual MIT/GPL");
