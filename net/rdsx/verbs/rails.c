// SPDX-License-Identifier: GPL-2.0-only
/*
 * The rails that the operator has set, and which of them are up.
 *
 * They are polled. The kernel holds back the news of a lost carrier for up to a
 * second, which is more than a failover may take.
 */

#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "base/work.h"
#include "verbs/rails.h"

#define POLL_PERIOD	(HZ / 10)

/**
 * struct rail_set - of one address that has rails, or lately had
 * @node: in its namespace's list
 * @id: unique in that namespace, and not 0
 * @rails: see there
 * @served: a bit for each rail that had a device at @epoch
 * @epoch: an rdsx_address_epoch
 * @load: by slot, in bytes a second
 * @busy_until: by slot, when lanes will have left its deleted rail; in 64-bit jiffies
 */
struct rail_set {
	struct list_head node;
	u64 id;
	struct rdsx_rails rails;
	u8 served;
	int epoch;
	u64 load[RDSX_MAX_RAILS];
	u64 busy_until[RDSX_MAX_RAILS];
};

struct rail_sets {
	struct net *net;
	struct delayed_work poll;
	struct mutex mutex;	/* held to change the rest, but for loads */
	spinlock_t lock;	/* and for the list, rails and loads this. Taken in softirq. */
	struct list_head list;
	u64 last_id;
};

BLOCKING_NOTIFIER_HEAD(rdsx_rail_watchers);
static unsigned int net_id;

static struct rail_set *find_set(struct rail_sets *sets, const struct rdsx_address *addr)
{
	struct rail_set *set;

	list_for_each_entry(set, &sets->list, node)
		if (rdsx_addr_equal(&set->rails.addr[0], addr))
			return set;
	return NULL;
}

/* Returns the slot of @addr, or -ENOENT. */
int rdsx_rail_slot(const struct rdsx_rails *rails, const struct rdsx_address *addr)
{
	for (int slot = 0; slot < RDSX_MAX_RAILS; slot++)
		if (rails->set & BIT(slot) && rdsx_addr_equal(&rails->addr[slot], addr))
			return slot;
	return -ENOENT;
}

/* Takes no lock. A rail that is being added can be missed, but the watchers then hear of it. */
bool rdsx_net_has_rails(struct net *net)
{
	struct rail_sets *sets = net_generic(net, net_id);

	return !list_empty(&sets->list);
}

struct rdsx_rails rdsx_rails_of(struct net *net, const struct rdsx_address *addr)
{
	struct rdsx_rails rails = rdsx_no_rails(addr);
	struct rail_sets *sets = net_generic(net, net_id);
	struct rail_set *set;

	spin_lock_bh(&sets->lock);
	set = find_set(sets, addr);
	if (set && set->rails.set != 1)
		rails = set->rails;
	spin_unlock_bh(&sets->lock);
	return rails;
}

/* Replaces what @load has booked by @rates, which are by slot. */
void rdsx_rails_book_load(struct net *net, const struct rdsx_address *addr,
			  struct rdsx_rail_load *load, const u64 *rates)
{
	struct rail_sets *sets = net_generic(net, net_id);
	struct rail_set *set;

	spin_lock_bh(&sets->lock);
	set = find_set(sets, addr);
	for (int slot = 0; slot < RDSX_MAX_RAILS; slot++) {
		if (set && load->of == set->id)
			set->load[slot] -= load->booked[slot];
		if (set)
			set->load[slot] += rates[slot];
		load->booked[slot] = rates[slot];
		load->total[slot] = set ? set->load[slot] : rates[slot];
	}
	load->of = set ? set->id : 0;
	spin_unlock_bh(&sets->lock);
}

/* As rdsx_device_for_address(), but for the first rail of @addr that works. Sets *@rail. */
struct rdsx_device *rdsx_device_on_rails(struct net *net, const struct rdsx_address *addr,
					 struct rdsx_address *rail)
{
	struct rdsx_rails rails = rdsx_rails_of(net, addr);
	struct rdsx_device *device;

	for (int slot = 0; rails.set != 1 && slot < RDSX_MAX_RAILS; slot++) {
		*rail = rails.addr[slot];
		if (!(rails.set & BIT(slot)) || rdsx_check_link(net, rail))
			continue;
		device = rdsx_device_for_address(net, rail);
		if (!IS_ERR(device))
			return device;
	}
	*rail = *addr;
	return rdsx_device_for_address(net, addr);
}

/* Returns false if memory was short, so that nothing is known. */
static bool find_device(struct net *net, struct rail_set *set, struct rdsx_rails *rails, int slot)
{
	struct rdsx_device *device = rdsx_device_for_address(net, &rails->addr[slot]);

	if (device == ERR_PTR(-ENOMEM))
		return false;
	set->served &= ~BIT(slot);
	if (!IS_ERR(device)) {
		set->served |= BIT(slot);
		rails->node[slot] = device->numa_node;
		rdsx_device_put(device);
	}
	return true;
}

/* Makes @rails those of @set, and finds out which are up. Returns whether that is news. */
static bool survey_set(struct rail_sets *sets, struct rail_set *set, struct rdsx_rails rails)
{
	int epoch = atomic_read(&rdsx_address_epoch);
	bool stale = epoch != set->epoch || rails.set != set->rails.set, known = true, news;

	lockdep_assert_held(&sets->mutex);
	rails.up = 0;
	for (int slot = 0; slot < RDSX_MAX_RAILS; slot++) {
		bool has_link = rails.set & BIT(slot) &&
				!rdsx_check_link(sets->net, &rails.addr[slot]);

		/* Nothing announces that an IPv6 address has stopped being tentative. */
		if (has_link && (stale || !(set->rails.up & BIT(slot))))
			known &= find_device(sets->net, set, &rails, slot);
		if (has_link)
			rails.up |= set->served & BIT(slot);
	}
	set->epoch = epoch - !known;
	news = rails.set != set->rails.set || rails.up != set->rails.up;
	spin_lock_bh(&sets->lock);
	set->rails = rails;
	spin_unlock_bh(&sets->lock);
	return news;
}

static void announce(struct rail_sets *sets)
{
	rdsx_addresses_changed();
	blocking_notifier_call_chain(&rdsx_rail_watchers, 0, sets->net);
}

static bool set_is_spent(const struct rail_set *set)
{
	for (int slot = 1; slot < RDSX_MAX_RAILS; slot++)
		if (set->rails.set & BIT(slot) || time_is_after_jiffies64(set->busy_until[slot]))
			return false;
	return true;
}

static void forget_set(struct rail_sets *sets, struct rail_set *set)
{
	spin_lock_bh(&sets->lock);
	list_del(&set->node);
	spin_unlock_bh(&sets->lock);
	kfree(set);
}

static void rdsx_rails_poll_work(struct work_struct *work)
{
	struct rail_sets *sets = container_of(work, typeof(*sets), poll.work);
	struct net *net = maybe_get_net(sets->net);
	struct rail_set *set, *next;
	bool news = false;

	if (!net)
		return;
	mutex_lock(&sets->mutex);
	list_for_each_entry_safe(set, next, &sets->list, node) {
		if (set_is_spent(set))
			forget_set(sets, set);
		else
			news |= survey_set(sets, set, set->rails);
	}
	if (!list_empty(&sets->list))
		queue_delayed_work(rdsx_control_wq, &sets->poll, POLL_PERIOD);
	mutex_unlock(&sets->mutex);
	if (news)
		announce(sets);
	put_net(net);
}

static int refuse(struct netlink_ext_ack *extack, int err, const char *why)
{
	extack->_msg = why;
	return err;
}

static int check_address(struct net *net, const struct rdsx_address *addr, bool is_rail,
			 struct netlink_ext_ack *extack)
{
	struct rdsx_device *device;

	if (rdsx_addr_is_loopback(addr) || addr->scope)
		return refuse(extack, -EINVAL, "rails take no loopback or link-local address");
	if (rdsx_check_link(net, addr) == -EADDRNOTAVAIL)
		return refuse(extack, -EADDRNOTAVAIL,
			      is_rail ? "no interface of this host has the second address" :
					"no interface of this host has the first address");
	device = rdsx_await_device(net, addr);
	if (device == ERR_PTR(-ENOMEM))
		return -ENOMEM;
	if (IS_ERR(device))
		return refuse(extack, -ENODEV,
			      is_rail ? "no RDMA device serves the second address" :
					"no RDMA device serves the first address");
	rdsx_device_put(device);
	return 0;
}

static struct rail_set *add_set(struct rail_sets *sets, const struct rdsx_address *addr)
{
	struct rail_set *set = kzalloc(sizeof(*set), GFP_KERNEL_ACCOUNT);

	if (!set)
		return NULL;
	set->id = ++sets->last_id;
	set->rails = rdsx_rails_of(sets->net, addr);
	spin_lock_bh(&sets->lock);
	list_add_tail(&set->node, &sets->list);
	spin_unlock_bh(&sets->lock);
	queue_delayed_work(rdsx_control_wq, &sets->poll, POLL_PERIOD);
	return set;
}

/*
 * A new rail in a slot ends the old one's connections at once, and their sockets may not
 * have moved yet. So this is the slot that has been free for longest, or 0 if none is.
 */
static int choose_slot(const struct rail_set *set)
{
	int best = 0;

	for (int slot = 1; slot < RDSX_MAX_RAILS; slot++)
		if (!(set->rails.set & BIT(slot)) &&
		    (!best || set->busy_until[slot] < set->busy_until[best]))
			best = slot;
	return best;
}

static int add_rail(struct rail_sets *sets, const struct rdsx_address *addr,
		    const struct rdsx_address *other, struct netlink_ext_ack *extack)
{
	struct rdsx_rails rails;
	struct rail_set *set;
	int slot;

	guard(mutex)(&sets->mutex);
	set = find_set(sets, addr) ?: add_set(sets, addr);
	if (!set)
		return -ENOMEM;
	rails = set->rails;
	slot = choose_slot(set);
	if (rdsx_rail_slot(&rails, other) >= 0)
		return refuse(extack, -EEXIST, "that rail is set already");
	if (!slot)
		return refuse(extack, -ENOSPC, "an address has at most "
			      __stringify(RDSX_MAX_RAILS) " rails, counting itself");
	rails.addr[slot] = *other;
	rails.set |= BIT(slot);
	survey_set(sets, set, rails);
	return 0;
}

/* Lets @other carry the traffic of @addr. The caller holds @net. */
int rdsx_rail_add(struct net *net, const struct rdsx_address *addr,
		  const struct rdsx_address *other, struct netlink_ext_ack *extack)
{
	struct rail_sets *sets = net_generic(net, net_id);
	struct rdsx_rails rails = rdsx_rails_of(net, addr);
	int err = 0;

	if (rdsx_addr_equal(addr, other))
		return refuse(extack, -EINVAL, "the two addresses are the same");
	if (rdsx_addr_is_v4(addr) != rdsx_addr_is_v4(other))
		return refuse(extack, -EINVAL, "one address is IPv4 and the other IPv6");
	/* One that is set gives EEXIST even while it is down. */
	if (rdsx_rail_slot(&rails, other) < 0)
		err = (rails.set == 1 ? check_address(net, addr, false, extack) : 0) ?:
		      check_address(net, other, true, extack);
	err = err ?: add_rail(sets, addr, other, extack);
	if (!err)
		announce(sets);
	return err;
}

static bool delete_rail(struct rail_sets *sets, const struct rdsx_address *addr,
			const struct rdsx_address *other)
{
	struct rdsx_rails rails;
	struct rail_set *set;
	int slot;

	guard(mutex)(&sets->mutex);
	set = find_set(sets, addr);
	slot = set ? rdsx_rail_slot(&set->rails, other) : -ENOENT;
	if (slot <= 0)
		return false;
	rails = set->rails;
	rails.set &= ~BIT(slot);
	set->busy_until[slot] = get_jiffies_64() + RDSX_RAIL_NOTICE;
	survey_set(sets, set, rails);
	return true;
}

int rdsx_rail_delete(struct net *net, const struct rdsx_address *addr,
		     const struct rdsx_address *other, struct netlink_ext_ack *extack)
{
	struct rail_sets *sets = net_generic(net, net_id);

	if (!delete_rail(sets, addr, other))
		return refuse(extack, -ENOENT, "no such rail is set");
	announce(sets);
	return 0;
}

/* @visit gets the rails of each address that has any, and may sleep. */
void rdsx_rails_visit(struct net *net, void (*visit)(const struct rdsx_rails *rails, void *data),
		      void *data)
{
	struct rail_sets *sets = net_generic(net, net_id);
	struct rail_set *set;

	guard(mutex)(&sets->mutex);
	list_for_each_entry(set, &sets->list, node)
		if (set->rails.set != 1)
			visit(&set->rails, data);
}

static int init_namespace(struct net *net)
{
	struct rail_sets *sets = net_generic(net, net_id);

	sets->net = net;
	INIT_DELAYED_WORK(&sets->poll, rdsx_rails_poll_work);
	mutex_init(&sets->mutex);
	spin_lock_init(&sets->lock);
	INIT_LIST_HEAD(&sets->list);
	return 0;
}

static void exit_namespace(struct net *net)
{
	struct rail_sets *sets = net_generic(net, net_id);
	struct rail_set *set, *next;

	cancel_delayed_work_sync(&sets->poll);
	list_for_each_entry_safe(set, next, &sets->list, node)
		forget_set(sets, set);
}

static struct pernet_operations net_ops = {
	.init = init_namespace,
	.exit = exit_namespace,
	.id = &net_id,
	.size = sizeof(struct rail_sets),
};

int rdsx_rails_init(void)
{
	return register_pernet_subsys(&net_ops);
}

void rdsx_rails_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}
