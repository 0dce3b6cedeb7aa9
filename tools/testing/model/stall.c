// SPDX-License-Identifier: GPL-2.0-only
/* An incoming Write that stalls after the check of its key, and who waits for it. */

#include <linux/delay.h>
#include <linux/kobject.h>
#include <linux/module.h>
#include <net/sock.h>

#include "model.h"

#define STALL_MS	500

/*
 * A test sets it to 1. The next Write sets it to 2, and stalls. The test answers
 * with 3, and STALL_MS later the Write sets it to 0 and goes on. It is no module
 * parameter, since those share a mutex that an interrupted thread might hold.
 */
static unsigned int stall;

struct deferred_input {
	struct work_struct work;
	struct sock *sk;
};

static ssize_t stall_show(struct kobject *kobj, struct kobj_attribute *attr, char *text)
{
	return sysfs_emit(text, "%u\n", READ_ONCE(stall));
}

static ssize_t stall_store(struct kobject *kobj, struct kobj_attribute *attr,
			   const char *text, size_t length)
{
	return kstrtouint(text, 10, &stall) ?: length;
}

static struct kobj_attribute stall_attribute = __ATTR_RW(stall);

static int __init add_stall_switch(void)
{
	return sysfs_create_file(&THIS_MODULE->mkobj.kobj, &stall_attribute.attr);
}
module_init(add_stall_switch);

static void __exit remove_stall_switch(void)
{
	sysfs_remove_file(&THIS_MODULE->mkobj.kobj, &stall_attribute.attr);
}
module_exit(remove_stall_switch);

/* Between the check of a Write's key and the copy. */
void rdma_model_stall_write(void)
{
	if (READ_ONCE(stall) != 1)
		return;
	WRITE_ONCE(stall, 2);
	for (int ms = 0; ms < 20 * STALL_MS && READ_ONCE(stall) == 2; ms++)
		mdelay(1);
	mdelay(STALL_MS);
	WRITE_ONCE(stall, 0);
}
EXPORT_SYMBOL_GPL(rdma_model_stall_write);

static void deferred_input_work(struct work_struct *work)
{
	struct deferred_input *input = container_of(work, typeof(*input), work);
	struct sock *sk = input->sk;

	lock_sock(sk);
	sk->sk_data_ready(sk);
	release_sock(sk);
	sock_put(sk);
	kfree(input);
}

/*
 * siw must not stall in softirq, where it has its TCP socket's spinlock: a sender
 * would spin on the other CPU, and leave none for the test. So it reads as it does
 * from the socket's backlog, in a thread that owns the socket.
 */
bool rdma_model_defers_input(struct sock *sk)
{
	struct deferred_input *input;

	if (READ_ONCE(stall) != 1 || !in_softirq())
		return false;
	input = kmalloc(sizeof(*input), GFP_ATOMIC);
	if (!input)
		return false;
	sock_hold(sk);
	input->sk = sk;
	INIT_WORK(&input->work, deferred_input_work);
	schedule_work(&input->work);
	return true;
}
EXPORT_SYMBOL_GPL(rdma_model_defers_input);

/*
 * The MR has just become invalid. Its pool and the caller hold a reference, and
 * so does each access for the time of one packet. Bounded, since up to 6.1 the
 * caller may have interrupted that access.
 */
void rdma_model_await_accesses(const struct ib_device *ib, const struct kref *mr)
{
	const struct model_traits *traits = &model_of(ib)->traits;

	if (!traits->adapter || traits->lazy_invalidation)
		return;
	smp_mb(); /* the state first: an access takes its reference and then looks */
	for (int ms = 0; ms < 4 * STALL_MS && kref_read(mr) > 2; ms++)
		mdelay(1);
}
EXPORT_SYMBOL_GPL(rdma_model_await_accesses);
