// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where a namespace listens, and when.
 *
 * IPv4 has one listener for all addresses. IPv6 has one for each, because some
 * devices refuse to listen on it. A wildcard would then fail on all devices, and
 * if such a device came later, the CM would drop it for every user.
 *
 * A CM id keeps its namespace alive, so that could never be deleted if we always
 * listened. Other than the initial one, a namespace has CM ids only while it has
 * a socket on an RDMA address, and for a moment after. If datagrams still linger
 * then, it gets further moments to connect in, and between them the chance to end.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/hashtable.h>
#include <net/addrconf.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "base/work.h"
#include "link/listen.h"
#include "verbs/locate.h"
#include "wire/handshake.h"

#define BACKLOG	1024
/* For lingering datagrams, and for a program that starts again. */
#define GRACE	(2 * HZ)
#define PAUSE	(HZ / 2)
/* No notifier tells when an address has stopped being tentative, or a port is free. */
#define LOOK_AGAIN	(HZ / 4)

/**
 * struct listener - one address, and the CM id that listens there
 * @node: in the namespace's table, unless it is the IPv4 wildcard
 * @addr: the address
 * @ifindex: its interface
 * @id: NULL if no device listens there
 * @error: why the last try to listen failed, or 0
 * @stale: its device is going, or has changed. Set by the CM's handler.
 * @present: the survey under way has seen the address
 * @tentative: and that it cannot be bound yet
 * @due: the next survey tries to listen there
 */
struct listener {
	struct hlist_node node;
	struct rdsx_address addr;
	int ifindex;
	struct rdma_cm_id *id;
	int error;
	bool stale;
	bool present;
	bool tentative;
	bool due;
};

struct listeners {
	struct net *net;
	struct delayed_work grace;
	struct delayed_work survey;
	atomic_t devices_changed;	/* since the last survey */
	struct mutex mutex;		/* guards the rest; held while hanging up */
	unsigned int holders;
	bool paused;			/* datagrams lingered when it last hung up */
	struct listener v4;		/* has an id while the namespace listens */
	DECLARE_HASHTABLE(v6, 6);
};

static unsigned int net_id;
static const struct rdsx_listen_ops *ops;

/* Any context. */
static void survey_soon(struct net *net, bool devices_changed)
{
	struct listeners *listeners = net_generic(net, net_id);

	if (!READ_ONCE(listeners->v4.id))
		return;
	if (devices_changed)
		atomic_set(&listeners->devices_changed, true);
	mod_delayed_work(rdsx_control_wq, &listeners->survey, 0);
}

static int listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct listener *listener = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return ops->take_request(id, &event->param.conn);
	WRITE_ONCE(listener->stale, true);
	survey_soon(id->route.addr.dev_addr.net, true);
	return 0;
}

static void close_listener(struct listener *listener)
{
	if (listener->id)
		rdsx_destroy_id(listener->id);
	WRITE_ONCE(listener->id, NULL);
	listener->stale = false;
}

static int open_listener(struct net *net, struct listener *listener)
{
	u16 port = rdsx_addr_is_v4(&listener->addr) ? RDSX_CM_PORT : RDSX_CM_PORT_V6;
	struct sockaddr_storage name;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, listener_event, listener, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	WRITE_ONCE(listener->id, id);

	rdsx_addr_to_sockaddr(&name, &listener->addr, port);
	err = rdma_set_afonly(id, 1) ?:
	      rdma_bind_addr(id, (struct sockaddr *)&name) ?:
	      rdma_listen(id, BACKLOG);
	if (err)
		close_listener(listener);
	return err;
}

static void report_failure(u16 port, int err)
{
	pr_err_ratelimited("cannot listen on RDMA port %u (%pe): see who does with 'rdma resource show cm_id'\n",
			   port, ERR_PTR(err));
}

static void forget_listener(struct listener *listener)
{
	close_listener(listener);
	hash_del(&listener->node);
	kfree(listener);
}

/* Returns false if memory is short. Does not sleep. */
static bool note_address(struct listeners *listeners, const struct inet6_ifaddr *ifa)
{
	struct rdsx_address addr = { .ip = ifa->addr };
	int ifindex = ifa->idev->dev->ifindex;
	u32 hash = ipv6_addr_hash(&addr.ip);
	struct listener *listener;

	/* The CM would take a loopback address for the wildcard. */
	if (rdsx_addr_is_loopback(&addr) || rdsx_addr_is_v4(&addr))
		return true;
	/* Its removal is announced while it is still on the list. */
	if (READ_ONCE(ifa->state) == INET6_IFADDR_STATE_DEAD)
		return true;
	if (rdsx_addr_needs_scope(&addr))
		addr.scope = ifindex;

	hash_for_each_possible(listeners->v6, listener, node, hash)
		if (listener->ifindex == ifindex && rdsx_addr_equal(&listener->addr, &addr))
			break;
	if (!listener) {
		listener = kzalloc(sizeof(*listener), GFP_ATOMIC);
		if (!listener)
			return false;
		listener->addr = addr;
		listener->ifindex = ifindex;
		listener->due = true;
		hash_add(listeners->v6, &listener->node, hash);
	}
	listener->present = true;
	listener->tentative = ifa->flags & IFA_F_TENTATIVE;
	return true;
}

/* Returns whether another look is needed, though nothing may announce it. */
static bool note_addresses(struct listeners *listeners)
{
	struct net_device *netdev;
	bool again = false;

	guard(rcu)();
	for_each_netdev_rcu(listeners->net, netdev) {
		struct inet6_dev *idev = __in6_dev_get(netdev);
		struct inet6_ifaddr *ifa;

		if (!idev)
			continue;
		read_lock_bh(&idev->lock);
		list_for_each_entry(ifa, &idev->addr_list, if_list) {
			again |= !note_address(listeners, ifa);
			again |= netif_running(netdev) && netif_oper_up(netdev) &&
				 (ifa->flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) ==
				 IFA_F_TENTATIVE;
		}
		read_unlock_bh(&idev->lock);
	}
	return again;
}

/* The CM does not always say so when an address moves, as in a bond's failover. */
static bool has_moved(struct net *net, const struct listener *listener)
{
	struct rdsx_device *device = rdsx_device_for_address(net, &listener->addr);
	bool moved;

	if (IS_ERR(device))
		return PTR_ERR(device) != -ENOMEM;
	moved = device->ib != listener->id->device;
	rdsx_device_put(device);
	return moved;
}

/* Several interfaces may have the address, but it has one device and one id. */
static struct listener *best_listener(struct listeners *listeners,
				      const struct rdsx_address *addr)
{
	struct listener *listener, *best = NULL;

	hash_for_each_possible(listeners->v6, listener, node, ipv6_addr_hash(&addr->ip))
		if (rdsx_addr_equal(&listener->addr, addr) && (!best || listener->id))
			best = listener;
	return best;
}

/* Returns whether to try again, though nothing may announce a change. */
static bool try_to_listen(struct listeners *listeners, struct listener *listener)
{
	int err = open_listener(listeners->net, listener);
	bool taken = err == -EADDRINUSE && !best_listener(listeners, &listener->addr)->id;

	if (taken && err != listener->error)
		report_failure(RDSX_CM_PORT_V6, err);
	listener->error = err;
	return taken || err == -ENOMEM;
}

/* Brings the IPv6 listeners in line with the addresses and the devices. */
static void survey_addresses(struct listeners *listeners)
{
	bool recheck = atomic_xchg(&listeners->devices_changed, false);
	bool again = note_addresses(listeners);
	struct net *net = listeners->net;
	struct listener *listener;
	struct hlist_node *next;
	unsigned int bucket;

	lockdep_assert_held(&listeners->mutex);
	/* An address with no scope may live on at another interface. */
	hash_for_each_safe(listeners->v6, bucket, next, listener, node) {
		if (listener->present)
			continue;
		recheck |= !listener->addr.scope;
		forget_listener(listener);
	}

	hash_for_each(listeners->v6, bucket, listener, node) {
		bool retry;

		if (listener->id &&
		    (READ_ONCE(listener->stale) || (recheck && has_moved(net, listener)))) {
			close_listener(listener);
			listener->due = true;
		}
		retry = !listener->id && (listener->due || recheck) &&
			try_to_listen(listeners, listener);
		listener->due = listener->tentative || retry;
		listener->present = false;
		again |= retry;
	}
	if (again)
		queue_delayed_work(rdsx_control_wq, &listeners->survey, LOOK_AGAIN);
}

static void rdsx_listen_survey_work(struct work_struct *work)
{
	struct listeners *listeners = container_of(work, typeof(*listeners), survey.work);

	mutex_lock(&listeners->mutex);
	if (listeners->v4.id)
		survey_addresses(listeners);
	mutex_unlock(&listeners->mutex);
}

/* A socket does not wait for the survey's work item, and hears of a refusal. */
static int listen_at(struct listeners *listeners, const struct rdsx_address *addr)
{
	struct listener *listener = best_listener(listeners, addr);

	if (listener && listener->id)
		return 0;
	if (listener)
		listener->due = true;
	survey_addresses(listeners);
	listener = best_listener(listeners, addr);
	if (!listener)
		return ipv6_chk_addr(listeners->net, &addr->ip, NULL, false) ? -ENOMEM :
									       -EADDRNOTAVAIL;
	/* Programs take the driver's errno to mean that there is no RDS at all. */
	return listener->error == -EAFNOSUPPORT ? -EOPNOTSUPP : listener->error;
}

static void stop_listening(struct listeners *listeners)
{
	struct listener *listener;
	struct hlist_node *next;
	unsigned int bucket;

	lockdep_assert_held(&listeners->mutex);
	hash_for_each_safe(listeners->v6, bucket, next, listener, node)
		forget_listener(listener);
	close_listener(&listeners->v4);
}

static void end_pause(struct listeners *listeners)
{
	listeners->paused = false;
	ops->resume(listeners->net);
}

static int start_listening(struct listeners *listeners)
{
	int err = open_listener(listeners->net, &listeners->v4);

	if (err) {
		report_failure(RDSX_CM_PORT, err);
		return err;
	}
	survey_addresses(listeners);
	end_pause(listeners);
	return 0;
}

static void rdsx_listen_grace_work(struct work_struct *work)
{
	struct listeners *listeners = container_of(work, typeof(*listeners), grace.work);
	struct net *net = maybe_get_net(listeners->net);

	if (!net)
		return;
	mutex_lock(&listeners->mutex);
	if (!listeners->holders && listeners->paused) {
		end_pause(listeners);
		queue_delayed_work(rdsx_control_wq, &listeners->grace, GRACE);
	} else if (!listeners->holders) {
		stop_listening(listeners);
		listeners->paused = ops->hang_up(net);
		rdsx_devices_leave(net);
		if (listeners->paused)
			queue_delayed_work(rdsx_control_wq, &listeners->grace, PAUSE);
	}
	mutex_unlock(&listeners->mutex);
	put_net(net);
}

/* @net takes requests until rdsx_listen_release(), and for certain at @addr. */
int rdsx_listen_hold(struct net *net, const struct rdsx_address *addr)
{
	struct listeners *listeners = net_generic(net, net_id);
	int err = 0;

	mutex_lock(&listeners->mutex);
	listeners->holders++;
	if (!listeners->v4.id)
		err = start_listening(listeners);
	if (!err && addr && !rdsx_addr_is_v4(addr))
		err = listen_at(listeners, addr);
	mutex_unlock(&listeners->mutex);
	if (err)
		rdsx_listen_release(net);
	return err;
}

void rdsx_listen_release(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);

	mutex_lock(&listeners->mutex);
	if (!--listeners->holders)
		mod_delayed_work(rdsx_control_wq, &listeners->grace, GRACE);
	mutex_unlock(&listeners->mutex);
}

static int address_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct inet6_ifaddr *ifa = data;

	survey_soon(dev_net(ifa->idev->dev), false);
	return NOTIFY_DONE;
}

/* A link that comes up starts the check of its tentative addresses. */
static int interface_event(struct notifier_block *block, unsigned long event, void *data)
{
	if (event == NETDEV_UP || event == NETDEV_CHANGE)
		survey_soon(dev_net(netdev_notifier_info_to_dev(data)), false);
	return NOTIFY_DONE;
}

static int device_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct net *net;

	guard(rcu)();
	for_each_net_rcu(net)
		survey_soon(net, true);
	return NOTIFY_DONE;
}

static struct notifier_block address_watcher = { .notifier_call = address_event };
static struct notifier_block interface_watcher = { .notifier_call = interface_event };
static struct notifier_block device_watcher = { .notifier_call = device_event };

static int init_namespace(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);

	listeners->net = net;
	ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &listeners->v4.addr.ip);
	mutex_init(&listeners->mutex);
	INIT_DELAYED_WORK(&listeners->grace, rdsx_listen_grace_work);
	INIT_DELAYED_WORK(&listeners->survey, rdsx_listen_survey_work);
	return 0;
}

/* There are listeners to stop only when the module is unloaded. */
static void exit_namespace(struct net *net)
{
	struct listeners *listeners = net_generic(net, net_id);

	cancel_delayed_work_sync(&listeners->grace);
	mutex_lock(&listeners->mutex);
	stop_listening(listeners);
	mutex_unlock(&listeners->mutex);
	cancel_delayed_work_sync(&listeners->survey);
}

static struct pernet_operations net_ops = {
	.init = init_namespace,
	.exit = exit_namespace,
	.id = &net_id,
	.size = sizeof(struct listeners),
};

int rdsx_listen_init(const struct rdsx_listen_ops *listen_ops)
{
	int err;

	ops = listen_ops;
	err = register_pernet_subsys(&net_ops);
	if (err)
		return err;
	err = register_netdevice_notifier(&interface_watcher);
	if (err) {
		unregister_pernet_subsys(&net_ops);
		return err;
	}
	register_inet6addr_notifier(&address_watcher);
	atomic_notifier_chain_register(&rdsx_device_watchers, &device_watcher);

	err = rdsx_listen_hold(&init_net, NULL);
	if (err)
		rdsx_listen_exit();
	return err;
}

void rdsx_listen_exit(void)
{
	atomic_notifier_chain_unregister(&rdsx_device_watchers, &device_watcher);
	unregister_inet6addr_notifier(&address_watcher);
	unregister_netdevice_notifier(&interface_watcher);
	unregister_pernet_subsys(&net_ops);
}
