// SPDX-License-Identifier: GPL-2.0-only
/* What all parts of a port need: its device, the size of its buffers, and its wait queue. */

#include "base/stats.h"
#include "base/tunables.h"
#include "port/port.h"
#include "verbs/rails.h"

static struct rdsx_device *follow_address(struct rdsx_port *port, int epoch, bool wait,
					  struct rdsx_address *rail)
{
	const struct rdsx_port_key *key = &port->key;
	struct rdsx_device *device, *old;
	struct rdsx_address found;

	device = rdsx_device_on_rails(key->net, &key->addr, &found);
	if (wait && device == ERR_PTR(-ENODEV))
		device = rdsx_await_device(key->net, &key->addr);
	if (IS_ERR(device))
		return device;
	spin_lock_bh(&port->lock);
	old = port->device;
	port->device = rdsx_device_get(device);
	port->device_epoch = epoch;
	port->rail = found;
	spin_unlock_bh(&port->lock);
	rdsx_device_put(old);
	if (rail)
		*rail = found;
	return device;
}

/*
 * Returns a reference to the device that serves a bound port now, or an error. That is
 * the one of its first rail that works. If none does, the last one is as good as any,
 * unless it is for a region and an interface has the address. For a region, pass
 * @rail, which is set to an address of the device. Sleeps.
 */
struct rdsx_device *rdsx_port_device(struct rdsx_port *port, struct rdsx_address *rail)
{
	int epoch = atomic_read(&rdsx_address_epoch);
	struct rdsx_device *last, *device;
	bool current_one;

	if (rdsx_addr_is_loopback(&port->key.addr))
		return ERR_PTR(-EOPNOTSUPP);

	spin_lock_bh(&port->lock);
	last = rdsx_device_get(port->device);
	current_one = port->device_epoch == epoch;
	if (rail)
		*rail = port->rail;
	spin_unlock_bh(&port->lock);
	if (likely(current_one && !READ_ONCE(last->dead)))
		return last;

	device = follow_address(port, epoch, rail && !READ_ONCE(last->dead), rail);
	if (IS_ERR(device) && !READ_ONCE(last->dead) &&
	    (!rail || PTR_ERR(device) == -EADDRNOTAVAIL))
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
		rdsx_net_count(port->stats, wakeups);
		wake_up_interruptible_sync_poll(&wq->wait, events);
	}
	if (unlikely(sock_flag(&port->sk, SOCK_FASYNC)))
		sock_wake_async(wq, SOCK_WAKE_IO, events & EPOLLOUT ? POLL_OUT : POLL_IN);
	rcu_read_unlock();
}
