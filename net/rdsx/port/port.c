// SPDX-License-Identifier: GPL-2.0-only
/* What all parts of a port need: its device, the size of its buffers, and its wait queue. */

#include "base/stats.h"
#include "base/tunables.h"
#include "port/port.h"
#include "verbs/locate.h"

static struct rdsx_device *follow_address(struct rdsx_port *port, int epoch, bool wait)
{
	const struct rdsx_port_key *key = &port->key;
	struct rdsx_device *device, *old;

	device = wait ? rdsx_await_device(key->net, &key->addr) :
			rdsx_device_for_address(key->net, &key->addr);
	if (IS_ERR(device))
		return device;
	spin_lock_bh(&port->lock);
	old = port->device;
	port->device = rdsx_device_get(device);
	port->device_epoch = epoch;
	spin_unlock_bh(&port->lock);
	rdsx_device_put(old);
	return device;
}

/*
 * Returns a reference to the device that serves a bound port now, or an error.
 * If none does, the last one is as good as any, unless it is @for_region and an
 * interface has the address. Sleeps.
 */
struct rdsx_device *rdsx_port_device(struct rdsx_port *port, bool for_region)
{
	int epoch = atomic_read(&rdsx_address_epoch);
	struct rdsx_device *last, *device;
	bool current_one;

	if (rdsx_addr_is_loopback(&port->key.addr))
		return ERR_PTR(-EOPNOTSUPP);

	spin_lock_bh(&port->lock);
	last = rdsx_device_get(port->device);
	current_one = port->device_epoch == epoch;
	spin_unlock_bh(&port->lock);
	if (likely(current_one && !READ_ONCE(last->dead)))
		return last;

	device = follow_address(port, epoch, for_region && !READ_ONCE(last->dead));
	if (IS_ERR(device) && !READ_ONCE(last->dead) &&
	    (!for_region || PTR_ERR(device) == -EADDRNOTAVAIL))
		return last;
	rdsx_device_put(last);
	return device == ERR_PTR(-EADDRNOTAVAIL) ? ERR_PTR(-ENODEV) : device;
}

/* Doubles the socket's sk_sndbuf or sk_rcvbuf, unless that is locked by @set_by_user. */
void rdsx_port_grow_buffer(struct rdsx_port *port, int *size, unsigned int set_by_user)
{
	int most = rdsx_tunable(socket_buffer_kib) * SZ_1K, old = READ_ONCE(*size);

	smp_rmb(); /* setsockopt() locks the size before it stores one, and then ours fails */
	if (old < most && !(port->sk.sk_userlocks & set_by_user))
		cmpxchg(size, old, min(2 * old, most));
}

/* Whether someone counts on a wake-up: in a call, or by epoll, io_uring or SIGIO. */
bool rdsx_port_has_sleeper(struct rdsx_port *port)
{
	guard(rcu)();
	return skwq_has_sleeper(rcu_dereference(port->sk.sk_wq)) ||
	       sock_flag(&port->sk, SOCK_FASYNC);
}

void rdsx_port_wake(struct rdsx_port *port, __poll_t events)
{
	struct socket_wq *wq;

	rcu_read_lock();
	wq = rcu_dereference(port->sk.sk_wq);
	if (skwq_has_sleeper(wq)) {
		rdsx_count(wakeups);
		wake_up_interruptible_sync_poll(&wq->wait, events);
	}
	if (unlikely(sock_flag(&port->sk, SOCK_FASYNC)))
		sock_wake_async(wq, SOCK_WAKE_IO, events & EPOLLOUT ? POLL_OUT : POLL_IN);
	rcu_read_unlock();
}
