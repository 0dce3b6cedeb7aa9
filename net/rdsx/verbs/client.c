// SPDX-License-Identifier: GPL-2.0-only
/* Devices coming and going. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "verbs/capabilities.h"
#include "verbs/client.h"
#include "verbs/recv_pool.h"
#include "verbs/shelf.h"

static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_mutex);

ATOMIC_NOTIFIER_HEAD(rdsx_device_watchers);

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

/* Afterwards no device's own QP keeps @net alive. */
void rdsx_devices_leave(struct net *net)
{
	struct rdsx_device *device;

	mutex_lock(&devices_mutex);
	list_for_each_entry(device, &devices, node) {
		rdsx_registrar_leave(&device->registrar, net);
		rdsx_registrar_leave(&device->atomic_link, net);
	}
	mutex_unlock(&devices_mutex);
}

static void tell_watchers(void)
{
	atomic_notifier_call_chain(&rdsx_device_watchers, 0, NULL);
}

/* Connections go first. On one that outlived a key, a good cookie would be refused. */
static void evict_users(struct rdsx_device *device)
{
	struct rdsx_device_user *user;

	spin_lock(&device->lock);
	WRITE_ONCE(device->dead, true);
	spin_unlock(&device->lock);
	tell_watchers();
	rdsx_device_isolate(device);
	rdsx_device_end_isolation(device);

	spin_lock(&device->lock);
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

static void rename_device(struct ib_device *ib, void *client_data)
{
	struct rdsx_device *device = client_data;

	strscpy(device->name, dev_name(&ib->dev), sizeof(device->name));
}

static void port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rdsx_device *device = container_of(handler, typeof(*device), events);

	if (event->event != IB_EVENT_GID_CHANGE)
		return;
	/* It may have lost its address, and an atomic that fails there is not tried again. */
	WRITE_ONCE(device->atomic_link.broken, true);
	tell_watchers();
}

static void close_shelves(struct rdsx_device *device)
{
	int cpu;

	for_each_possible_cpu(cpu)
		rdsx_shelf_close(device->shelves[cpu]);
}

static int open_shelves(struct rdsx_device *device, struct ib_device *ib)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		device->shelves[cpu] = rdsx_shelf_create(ibdev_to_node(ib), GFP_KERNEL);
		if (!device->shelves[cpu])
			return -ENOMEM;
	}
	return 0;
}

static struct ib_client client;

static int take_device(struct ib_device *ib)
{
	struct rdsx_device *device;
	struct ib_pd *pd;

	if (rdsx_device_lack(ib))
		return -EOPNOTSUPP;

	device = kzalloc(struct_size(device, shelves, nr_cpu_ids), GFP_KERNEL);
	if (!device)
		return -ENOMEM;
	pd = open_shelves(device, ib) ? ERR_PTR(-ENOMEM) : ib_alloc_pd(ib, 0);
	if (IS_ERR(pd)) {
		close_shelves(device);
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
	spin_lock_init(&device->buffers_lock);
	INIT_LIST_HEAD(&device->buffers);
	init_rwsem(&device->isolation);
	mutex_init(&device->reset_mutex);
	mutex_init(&device->pool_mutex);
	rdsx_registrar_init(&device->registrar, pd);
	rdsx_registrar_init(&device->atomic_link, pd);
	rdsx_mr_pool_init(&device->mrs, pd);
	rdsx_quarantine_init(&device->quarantine, device->quirks);
	rdsx_throttle_init(&device->throttle, device->quirks);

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
	rdsx_throttle_exit(&device->throttle);
	if (device->shared_pool)
		rdsx_recv_pool_put(device->shared_pool);
	close_shelves(device);
	rdsx_buffers_unmap_all(device);
	rdsx_registrar_exit(&device->registrar);
	rdsx_registrar_exit(&device->atomic_link);
	rdsx_mr_pool_exit(&device->mrs);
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
