// SPDX-License-Identifier: GPL-2.0-only
/* Devices coming and going. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <rdma/rdma_cm.h>

#include "base/address.h"
#include "verbs/capabilities.h"
#include "verbs/device.h"
#include "verbs/recv_pool.h"

static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_mutex);

ATOMIC_NOTIFIER_HEAD(rdsx_device_watchers);

static void device_free(struct kref *ref)
{
	kfree(container_of(ref, struct rdsx_device, ref));
}

void rdsx_device_put(struct rdsx_device *device)
{
	kref_put(&device->ref, device_free);
}

/* Returns a reference, or NULL if @ib is of no use to us or is going away. */
struct rdsx_device *rdsx_device_of(struct ib_device *ib)
{
	struct rdsx_device *device, *found = NULL;

	mutex_lock(&devices_mutex);
	list_for_each_entry(device, &devices, node)
		if (device->ib == ib)
			found = rdsx_device_get(device);
	mutex_unlock(&devices_mutex);
	return found;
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

/* Afterwards no device's own QP keeps @net alive. */
void rdsx_devices_leave(struct net *net)
{
	struct rdsx_device *device;

	mutex_lock(&devices_mutex);
	list_for_each_entry(device, &devices, node)
		rdsx_registrar_leave(&device->registrar, net);
	mutex_unlock(&devices_mutex);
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

static void evict_users(struct rdsx_device *device)
{
	struct rdsx_device_user *user;

	spin_lock(&device->lock);
	WRITE_ONCE(device->dead, true);
	list_for_each_entry(user, &device->users, node)
		user->evict(user);
	if (list_empty(&device->users))
		complete(&device->unused);
	spin_unlock(&device->lock);

	wait_for_completion(&device->unused);
}

/* Returns why @ib is of no use to us, or NULL. */
const char *rdsx_device_refusal(struct ib_device *ib)
{
	struct rdsx_device *device = rdsx_device_of(ib);
	const char *why;

	if (!device)
		return rdsx_device_lack(ib) ?: "setup failed";
	why = READ_ONCE(device->refusal);
	rdsx_device_put(device);
	return why;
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

/**
 * rdsx_device_retire_mr() - kill an MR's key, and keep the MR if that is safe
 * @device: of @mr
 * @mr: has been registered
 * @valid: no peer has invalidated it since
 */
void rdsx_device_retire_mr(struct rdsx_device *device, struct rdsx_mr *mr, bool valid)
{
	const struct rdsx_quirks *quirks = device->quirks;
	bool dead = !valid;

	if (valid && !quirks->cannot_invalidate)
		dead = !rdsx_registrar_invalidate(&device->registrar, mr->ib->rkey);
	if (!dead || quirks->lazy_invalidation)
		rdsx_mr_destroy(mr);
	else
		rdsx_mr_recycle(&device->mrs, mr);
	/* siw copies each piece of a Write under a spinning lock. */
	if (quirks->lazy_deregistration)
		synchronize_rcu_expedited();
}

static void rename_device(struct ib_device *ib, void *client_data)
{
	struct rdsx_device *device = client_data;

	strscpy(device->name, dev_name(&ib->dev), sizeof(device->name));
}

static void tell_watchers(void)
{
	atomic_notifier_call_chain(&rdsx_device_watchers, 0, NULL);
}

static void port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_GID_CHANGE)
		tell_watchers();
}

static struct ib_client client;

static int take_device(struct ib_device *ib)
{
	struct rdsx_device *device;
	struct ib_pd *pd;

	if (rdsx_device_lack(ib))
		return -EOPNOTSUPP;

	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return -ENOMEM;
	pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(pd)) {
		kfree(device);
		return PTR_ERR(pd);
	}

	kref_init(&device->ref);
	device->ib = ib;
	device->pd = pd;
	rename_device(ib, device);
	rdsx_read_capabilities(device);
	spin_lock_init(&device->lock);
	init_completion(&device->unused);
	INIT_LIST_HEAD(&device->users);
	xa_init(&device->keys);
	mutex_init(&device->pool_mutex);
	rdsx_registrar_init(&device->registrar, pd);
	rdsx_mr_pool_init(&device->mrs, pd);
	rdsx_quarantine_init(&device->quarantine, device->quirks);

	ib_set_client_data(ib, &client, device);
	mutex_lock(&devices_mutex);
	list_add_tail(&device->node, &devices);
	mutex_unlock(&devices_mutex);

	INIT_IB_EVENT_HANDLER(&device->events, ib, port_event);
	ib_register_event_handler(&device->events);
	tell_watchers();
	return 0;
}

/* The core drops the error, so nobody else would say why bind() fails. */
static int add_device(struct ib_device *ib)
{
	int err = take_device(ib);

	if (err)
		pr_warn("cannot use %s: %s (%pe)\n", dev_name(&ib->dev),
			rdsx_device_refusal(ib), ERR_PTR(err));
	return err;
}

static void remove_device(struct ib_device *ib, void *client_data)
{
	struct rdsx_device *device = client_data;

	ib_unregister_event_handler(&device->events);
	mutex_lock(&devices_mutex);
	list_del(&device->node);
	mutex_unlock(&devices_mutex);

	evict_users(device);
	rdsx_quarantine_exit(&device->quarantine);
	if (device->shared_pool)
		rdsx_recv_pool_put(device->shared_pool);
	rdsx_registrar_exit(&device->registrar);
	rdsx_mr_pool_exit(&device->mrs);
	xa_destroy(&device->keys);
	ib_dealloc_pd(device->pd);
	rdsx_device_put(device);
}

static struct ib_client client = {
	.name	= "rdsx",
	.add	= add_device,
	.remove	= remove_device,
	.rename	= rename_device,
};

int rdsx_devices_init(void)
{
	return ib_register_client(&client);
}

void rdsx_devices_exit(void)
{
	ib_unregister_client(&client);
}
