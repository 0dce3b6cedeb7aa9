// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges a cgroup for memory that was allocated before its owner was known.
 * The core does that through a sock. This one is hidden from the application,
 * whose SO_RESERVE_MEM would change its balance without our lock.
 */

#include <linux/sizes.h>

#include "base/compat.h"
#include "port/account.h"

/* So much stays charged, so that a datagram seldom has to ask the cgroup. */
#define RESERVE	SZ_16K

/* The inbox has its own cap. Older kernels scale these from pages to units of 4 KiB. */
#define NO_LIMIT	(LONG_MAX >> PAGE_SHIFT)

static long no_limits[3] = { NO_LIMIT, NO_LIMIT, NO_LIMIT };
static int no_minimum;
static atomic_long_t pages_charged;
static __maybe_unused DEFINE_PER_CPU(int, pages_charged_lately);

static struct proto account_proto = {
	.name = "RDSX",
	.obj_size = sizeof(struct sock),
	.memory_allocated = &pages_charged,
	RDSX_PER_CPU_FW_ALLOC(&pages_charged_lately)
	.sysctl_mem = no_limits,
	.sysctl_rmem = &no_minimum,
	.sysctl_wmem = &no_minimum,
};

/* For the caller's cgroup. The caller keeps @net alive. NULL if memory is short. */
struct sock *rdsx_account_open(struct net *net)
{
	return sk_alloc(net, AF_RDS, GFP_KERNEL_ACCOUNT, &account_proto, true);
}

/* All has been refunded. */
void rdsx_account_close(struct sock *account)
{
	sk_mem_reclaim(account);
	sk_free(account);
}

bool rdsx_account_charge(struct sock *account, int bytes)
{
	int lacking = bytes - account->sk_forward_alloc;

	if (lacking > 0 && !__sk_mem_schedule(account, lacking, SK_MEM_RECV))
		return false;
	sk_mem_charge(account, bytes);
	return true;
}

void rdsx_account_refund(struct sock *account, int bytes)
{
	sk_mem_charge(account, -bytes);
	if (account->sk_forward_alloc > 2 * RESERVE)
		__sk_mem_reclaim(account, account->sk_forward_alloc - RESERVE);
}
