// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who does an atomic that comes as a call. All atomics on a region must be done by one
 * party at a time. That is the adapter of its home, if that does any, whichever device
 * the call has come by. The CPU takes over only when that adapter can do none: while
 * it has no link and is isolated, or for good once the home is closed.
 */

#include "memory/arbiter.h"
#include "memory/borrow.h"
#include "memory/opening.h"
#include "memory/sync.h"
#include "verbs/locate.h"
#include "verbs/own_atomic.h"

static int atomic_by_cpu(const struct rdsx_atomic_task *task, bool may_sleep)
{
	struct rdsx_region *region = task->region;
	int err = 0;

	if (!rdsx_borrow_enter_pages(region))
		return -EACCES;
	if (!rdsx_region_try_atomic(region, task->offset, task->operands, task->old)) {
		if (may_sleep)
			*task->old = rdsx_region_do_atomic(region, task->offset, task->operands);
		else
			err = -EAGAIN;
	}
	rdsx_borrow_leave_pages(region);
	return err;
}

/* The home has lost its address, but its device may have other users. */
static int atomic_after_closing(const struct rdsx_atomic_task *task)
{
	struct rdsx_opening *home = &task->region->home;

	/* Only the end of its connection makes a peer forget a chart. */
	if (rdsx_opening_stop_showing(home)) {
		rdsx_device_isolate(home->device);
		rdsx_device_end_isolation(home->device);
	}
	rdsx_opening_withdraw(home);
	return atomic_by_cpu(task, true);
}

/* The home has no link. Those who reach its device in other ways are isolated only once. */
static int atomic_in_isolation(const struct rdsx_atomic_task *task)
{
	struct rdsx_device *device = task->region->home.device;
	int epoch = atomic_read(&rdsx_address_epoch), err;

	if (READ_ONCE(device->isolated_at) == epoch && READ_ONCE(device->reconnected) &&
	    !READ_ONCE(device->dead))
		return atomic_after_closing(task);
	rdsx_device_isolate(device);
	WRITE_ONCE(device->reconnected, false);
	WRITE_ONCE(device->isolated_at, epoch);
	err = atomic_by_cpu(task, true);
	rdsx_device_end_isolation(device);
	return err;
}

static int atomic_by_adapter(const struct rdsx_atomic_task *task, struct net *net,
			     const struct rdsx_address *rail)
{
	struct rdsx_region *region = task->region;
	struct rdsx_opening *home = &region->home;
	struct rdsx_opening *opening = rdsx_borrow_enter_wire(region, home->device);
	struct rdsx_own_word word = {
		home->device, net, rail, .addr = region->base + task->offset,
	};
	int err = 0;

	if (opening == home) {
		word.key = rdsx_keys_window(&home->keys, task->offset)->key;
		err = rdsx_own_atomic(&word, task->operands, task->old);
	}
	if (opening)
		rdsx_borrow_leave_wire(opening);
	if (opening == home)
		return err;

	/* The home is being closed, or the region released. */
	mutex_lock(&region->mutex);
	mutex_unlock(&region->mutex);
	return atomic_by_cpu(task, true);
}

/* Returns 0 if the home can be reached by its address; -ENETDOWN; -ENOMEM; or -EADDRNOTAVAIL. */
static int check_home(struct rdsx_region *region, struct net *net)
{
	int epoch = atomic_read(&rdsx_address_epoch);
	struct rdsx_device *device;
	int err;

	if (READ_ONCE(region->home.device->dead))
		return -ENETDOWN;
	err = rdsx_check_link(net, &region->rail);
	if (err || READ_ONCE(region->rail_epoch) == epoch)
		return err;
	device = rdsx_device_for_address(net, &region->rail);
	/* A device that is going, or a link that has just come, has no address for a moment. */
	if (IS_ERR(device))
		return device == ERR_PTR(-ENODEV) ? -ENETDOWN : PTR_ERR(device);
	err = device == region->home.device ? 0 : -EADDRNOTAVAIL;
	rdsx_device_put(device);
	if (!err)
		WRITE_ONCE(region->rail_epoch, epoch);
	return err;
}

static int atomic_from_afar(const struct rdsx_atomic_task *task)
{
	struct net *net = task->approach->net;
	int err = check_home(task->region, net);

	if (!err) {
		err = atomic_by_adapter(task, net, &task->region->rail);
		if (err != -ENODEV)
			return err;
		/* It has not run, and the adapter cannot connect to itself. */
		err = -ENETDOWN;
	}
	if (err == -ENETDOWN)
		return atomic_in_isolation(task);
	return err == -EADDRNOTAVAIL ? atomic_after_closing(task) : err;
}

/* A failure would be on record, and so outlast the failover that is about to come. */
static int atomic_at_home(const struct rdsx_atomic_task *task)
{
	const struct rdsx_approach *approach = task->approach;
	int err = atomic_by_adapter(task, approach->net, &approach->rail);

	if (err == -ENODEV && (READ_ONCE(approach->device->dead) ||
			       rdsx_check_link(approach->net, &approach->rail)))
		return atomic_in_isolation(task);
	return err;
}

/* Returns as rdsx_serve_call() does. */
int rdsx_arbitrate(const struct rdsx_atomic_task *task, bool may_sleep)
{
	const struct rdsx_opening *home = &task->region->home;

	/* Pairs with rdsx_opening_close(). */
	if (!home->device->atomics || smp_load_acquire(&home->closed))
		return atomic_by_cpu(task, may_sleep);
	if (!may_sleep)
		return -EAGAIN;
	return home->device == task->approach->device ? atomic_at_home(task) :
							atomic_from_afar(task);
}
