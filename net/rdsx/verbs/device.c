// SPDX-License-Identifier: GPL-2.0-only
/* What the users of a device ask of it. */

#include <linux/wait_bit.h>
#include <rdma/rdma_cm.h>

#include "base/address.h"
#include "verbs/device.h"

static void device_free(struct kref *ref)
{
	kfree(container_of(ref, struct rdsx_device, ref));
}

void rdsx_device_put(struct rdsx_device *device)
{
	kref_put(&device->ref, device_free);
}

/*
 * For an id that may outlast our part of its device's removal. The CM lets the
 * device go before it drops the id's GID, whose table could be gone by then.
 */
void rdsx_destroy_id(struct rdma_cm_id *id)
{
	struct ib_device *ib = id->device;
	bool held = ib && ib_device_try_get(ib);

	rdma_destroy_id(id);
	if (held)
		ib_device_put(ib);
}

/* The CM keeps the scope of an incoming request apart from its addresses. */
void rdsx_addresses_of(const struct rdma_cm_id *id, struct rdsx_address *local,
		       struct rdsx_address *remote)
{
	const struct rdma_addr *addr = &id->route.addr;

	rdsx_addr_from_sockaddr(local, &addr->src_addr);
	rdsx_addr_from_sockaddr(remote, &addr->dst_addr);
	if (rdsx_addr_needs_scope(local))
		local->scope = addr->dev_addr.bound_dev_if;
	if (rdsx_addr_needs_scope(remote))
		remote->scope = addr->dev_addr.bound_dev_if;
}

/* On success, verbs may be called until rdsx_device_detach(). */
int rdsx_device_attach(struct rdsx_device *device,
		       struct rdsx_device_user *user,
		       void (*evict)(struct rdsx_device_user *user))
{
	int err = -ENODEV;

	spin_lock(&device->lock);
	if (!device->dead) {
		user->evict = evict;
		user->exposed = false;
		list_add_tail(&user->node, &device->users);
		err = 0;
	}
	spin_unlock(&device->lock);
	return err;
}

/* The caller holds a reference to @device. */
void rdsx_device_detach(struct rdsx_device *device,
			struct rdsx_device_user *user)
{
	spin_lock(&device->lock);
	list_del(&user->node);
	if (device->dead && list_empty(&device->users))
		complete(&device->unused);
	spin_unlock(&device->lock);
}

int rdsx_device_expose(struct rdsx_device *device, struct rdsx_device_user *user)
{
	down_read(&device->isolation);
	spin_lock(&device->lock);
	user->exposed = !device->dead;
	WRITE_ONCE(device->nr_exposed, device->nr_exposed + user->exposed);
	spin_unlock(&device->lock);
	up_read(&device->isolation);
	return user->exposed ? 0 : -ENODEV;
}

void rdsx_device_cover(struct rdsx_device *device, struct rdsx_device_user *user)
{
	spin_lock(&device->lock);
	WRITE_ONCE(device->nr_exposed, device->nr_exposed - user->exposed);
	user->exposed = false;
	spin_unlock(&device->lock);
	smp_mb(); /* as wake_up_var() demands */
	wake_up_var(&device->nr_exposed);
}

/*
 * Ends the device's connections. Until rdsx_device_end_isolation(), neither a peer nor
 * an atomic of this host can reach memory through it. Sleeps, but not for a peer.
 */
void rdsx_device_isolate(struct rdsx_device *device)
{
	struct rdsx_device_user *user;

	down_write(&device->isolation);
	if (!READ_ONCE(device->nr_exposed))
		return;
	spin_lock(&device->lock);
	list_for_each_entry(user, &device->users, node)
		if (user->exposed)
			user->evict(user);
	spin_unlock(&device->lock);
	wait_var_event(&device->nr_exposed, !READ_ONCE(device->nr_exposed));
}

static bool ports_are_active(struct ib_device *ib)
{
	struct ib_port_attr attr;
	u32 port;

	rdma_for_each_port(ib, port)
		if (ib_query_port(ib, port, &attr) || attr.state != IB_PORT_ACTIVE)
			return false;
	return true;
}

/* Whoever attaches with this detaches of its own accord, within seconds. */
static void wait_for_user(struct rdsx_device_user *user)
{
}

/**
 * rdsx_device_try_out() - see whether a device can serve a socket
 * @device: the device
 * @net: namespace of @addr, which the caller holds as for a registration
 * @addr: one of its addresses
 *
 * On iWARP even datagrams need a registration, and so the device's own QP. No
 * attribute tells whether that can connect, and the answer may change.
 *
 * Return: 0, or -EADDRNOTAVAIL with a reason for rdsx_device_refusal().
 */
int rdsx_device_try_out(struct rdsx_device *device, struct net *net,
			const struct rdsx_address *addr)
{
	struct rdsx_device_user user;
	bool failed = false;
	int err;

	if (!device->iwarp)
		return READ_ONCE(device->refusal) ? -EADDRNOTAVAIL : 0;
	if (rdsx_device_attach(device, &user, wait_for_user))
		return -EADDRNOTAVAIL;
	/* A link that is down, or a shortage, says nothing of the device. */
	if (!rdsx_registrar_is_ready(&device->registrar) && ports_are_active(device->ib)) {
		err = rdsx_registrar_connect(&device->registrar, net, addr);
		failed = err && err != -ENOMEM && err != -EADDRINUSE;
	}
	WRITE_ONCE(device->refusal, failed ? "it cannot connect to its own address" : NULL);
	rdsx_device_detach(device, &user);
	return failed ? -EADDRNOTAVAIL : 0;
}

static void dispose_of_mr(struct rdsx_device *device, struct rdsx_mr *mr, bool invalid)
{
	if (invalid && !device->quirks->lazy_invalidation)
		rdsx_mr_recycle(&device->mrs, mr);
	else
		rdsx_mr_destroy(mr);
}

static void retire_more_mrs(struct rdsx_device *device, struct list_head *mrs, bool valid)
{
	bool invalid = valid && !device->quirks->cannot_invalidate &&
		       !rdsx_registrar_invalidate_many(&device->registrar, mrs);
	struct rdsx_mr *mr, *next;

	list_for_each_entry_safe(mr, next, mrs, node) {
		dispose_of_mr(device, mr, invalid);
		cond_resched();
	}
}

/**
 * rdsx_device_retire_mrs() - kill the keys of some MRs, and keep the MRs if that is safe
 * @device: of them all
 * @first: one MR, or NULL
 * @more: a list of further ones, which are valid unless @state is unknown
 * @state: of @first
 */
void rdsx_device_retire_mrs(struct rdsx_device *device, struct rdsx_mr *first,
			    struct list_head *more, enum rdsx_mr_state state)
{
	bool invalid = state == RDSX_MR_INVALID;

	if (first && state == RDSX_MR_VALID && !device->quirks->cannot_invalidate)
		invalid = !rdsx_registrar_invalidate(&device->registrar, first->ib->rkey);
	if (first)
		dispose_of_mr(device, first, invalid);
	if (!list_empty(more))
		retire_more_mrs(device, more, state != RDSX_MR_UNKNOWN);
	/* siw copies each piece of a Write under a spinning lock. */
	if (device->quirks->lazy_deregistration)
		synchronize_rcu_expedited();
}
