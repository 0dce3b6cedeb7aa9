// SPDX-License-Identifier: GPL-2.0-only
/* Which device serves an address, and when that may have changed. */

#include <linux/inetdevice.h>
#include <linux/wait_bit.h>
#include <net/addrconf.h>
#include <net/sch_generic.h>
#include <rdma/rdma_cm.h>

#include "verbs/locate.h"

#define GID_PATIENCE	(HZ / 2)

atomic_t rdsx_address_epoch;

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* The CM takes a scope's word for it. */
static bool is_on_its_link(struct net *net, const struct rdsx_address *addr)
{
	struct net_device *netdev;

	guard(rcu)();
	netdev = dev_get_by_index_rcu(net, addr->scope);
	return netdev && ipv6_chk_addr(net, &addr->ip, netdev, true);
}

/*
 * Returns a reference to the device that serves a local address, or an error:
 * -EADDRNOTAVAIL if no interface has the address, -ENODEV if no device does.
 */
struct rdsx_device *rdsx_device_for_address(struct net *net,
					    const struct rdsx_address *addr)
{
	struct rdsx_device *device = NULL;
	struct sockaddr_storage local;
	struct rdma_cm_id *id;
	int err;

	if (addr->scope && !is_on_its_link(net, addr))
		return ERR_PTR(-EADDRNOTAVAIL);
	id = rdma_create_id(net, ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return ERR_CAST(id);

	rdsx_addr_to_sockaddr(&local, addr, 0);
	err = rdma_bind_addr(id, (struct sockaddr *)&local);
	if (!err)
		device = rdsx_device_of(id->device);
	rdsx_destroy_id(id);
	return device ?: ERR_PTR(err == -ENOMEM || err == -EADDRNOTAVAIL ? err : -ENODEV);
}

/* The same, but RoCE has time to add the GID of an address that has just come. */
struct rdsx_device *rdsx_await_device(struct net *net, const struct rdsx_address *addr)
{
	struct rdsx_device *device;
	long left = GID_PATIENCE;

	do {
		int epoch = atomic_read(&rdsx_address_epoch);

		device = rdsx_device_for_address(net, addr);
		if (device != ERR_PTR(-ENODEV))
			break;
		left = wait_var_event_timeout(&rdsx_address_epoch,
					      atomic_read(&rdsx_address_epoch) != epoch, left);
	} while (left > 1);
	return device;
}

/* Under RCU. NULL if none has @addr. */
static struct net_device *interface_of(struct net *net, const struct rdsx_address *addr)
{
	if (rdsx_addr_is_v4(addr))
		return __ip_dev_find(net, rdsx_addr_v4(addr), false);
	return ipv6_dev_find(net, &addr->ip, dev_get_by_index_rcu(net, addr->scope));
}

/* Returns 0 if the interface of a local address has a link; -ENETDOWN; or -EADDRNOTAVAIL. */
int rdsx_check_link(struct net *net, const struct rdsx_address *addr)
{
	struct net_device *netdev;

	guard(rcu)();
	netdev = interface_of(net, addr);
	if (!netdev)
		return -EADDRNOTAVAIL;
	return netif_running(netdev) && netif_carrier_ok(netdev) ? 0 : -ENETDOWN;
}

/* What the kernel's own network stack has seen of the interface of a local address. */
struct rdsx_link_traffic rdsx_link_traffic(struct net *net, const struct rdsx_address *addr)
{
	struct rtnl_link_stats64 stats;
	struct net_device *netdev;

	guard(rcu)();
	netdev = interface_of(net, addr);
	if (!netdev)
		return (struct rdsx_link_traffic) {};
	dev_get_stats(netdev, &stats);
	return (struct rdsx_link_traffic) {
		stats.rx_packets, stats.tx_packets, !qdisc_all_tx_empty(netdev),
	};
}

/* Makes everyone look again. Any context. */
void rdsx_addresses_changed(void)
{
	atomic_inc(&rdsx_address_epoch);
	smp_mb__after_atomic(); /* as wake_up_var() demands */
	wake_up_var(&rdsx_address_epoch);
}

static int anything_changed(struct notifier_block *block, unsigned long event, void *data)
{
	rdsx_addresses_changed();
	return NOTIFY_DONE;
}

static int interface_event(struct notifier_block *block, unsigned long event, void *data)
{
	return event == NETDEV_BONDING_FAILOVER ? anything_changed(block, event, data) :
						  NOTIFY_DONE;
}

static struct notifier_block v4_watcher = { .notifier_call = anything_changed };
static struct notifier_block v6_watcher = { .notifier_call = anything_changed };
static struct notifier_block device_watcher = { .notifier_call = anything_changed };
static struct notifier_block interface_watcher = { .notifier_call = interface_event };

int rdsx_locate_init(void)
{
	int err = register_netdevice_notifier(&interface_watcher);

	if (err)
		return err;
	register_inetaddr_notifier(&v4_watcher);
	register_inet6addr_notifier(&v6_watcher);
	atomic_notifier_chain_register(&rdsx_device_watchers, &device_watcher);
	return 0;
}

void rdsx_locate_exit(void)
{
	atomic_notifier_chain_unregister(&rdsx_device_watchers, &device_watcher);
	unregister_inet6addr_notifier(&v6_watcher);
	unregister_inetaddr_notifier(&v4_watcher);
	unregister_netdevice_notifier(&interface_watcher);
}
