/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_REGISTRAR_H
#define RDSX_VERBS_REGISTRAR_H

#include <linux/rwsem.h>
#include <linux/semaphore.h>
#include <rdma/ib_verbs.h>

#include "base/address.h"

struct rdsx_self_link;

/* Requests for the keys of one region that share a doorbell. */
#define RDSX_REGISTRAR_CHAIN	32

/**
 * struct rdsx_registrar - makes keys valid and invalid, whatever peers do
 * @pd: of the device
 * @rwsem: read-held for as long as a request is on @link, write-held to
 *	replace it
 * @link: made when it is first needed, or NULL
 * @net: the namespace that @link keeps alive, or of the last attempt to make it
 * @failures: counts the attempts that have failed
 * @error: of the last of those
 * @broken: @link has failed a request, and takes no more
 * @slots: free entries of its send queue, for single requests
 * @chain_mutex: gives one caller the others, and @chain
 * @chain: so that releasing a region needs no memory
 *
 * @net, @failures and @error change only with @rwsem write-held. The first two
 * are also read without it, by callers who must not wait for an attempt.
 */
struct rdsx_registrar {
	struct ib_pd *pd;
	struct rw_semaphore rwsem;
	struct rdsx_self_link *link;
	struct net *net;
	unsigned int failures;
	int error;
	bool broken;
	struct semaphore slots;
	struct mutex chain_mutex;	/* see above */
	struct ib_reg_wr chain[RDSX_REGISTRAR_CHAIN];
};

void rdsx_registrar_init(struct rdsx_registrar *registrar, struct ib_pd *pd);
void rdsx_registrar_exit(struct rdsx_registrar *registrar);
void rdsx_registrar_leave(struct rdsx_registrar *registrar, struct net *net);
bool rdsx_registrar_is_ready(struct rdsx_registrar *registrar);
int rdsx_registrar_connect(struct rdsx_registrar *registrar, struct net *net,
			   const struct rdsx_address *addr);
int rdsx_registrar_register(struct rdsx_registrar *registrar, struct net *net,
			    const struct rdsx_address *addr, struct ib_mr *mr,
			    int access);
int rdsx_registrar_invalidate(struct rdsx_registrar *registrar, u32 key);
int rdsx_registrar_submit(struct rdsx_registrar *registrar, struct net *net,
			  const struct rdsx_address *addr, struct ib_send_wr *wr);

/* @mrs is a list of struct rdsx_mr. After an error their state is unknown. */
int rdsx_registrar_register_many(struct rdsx_registrar *registrar, struct net *net,
				 const struct rdsx_address *addr, struct list_head *mrs,
				 int access);
int rdsx_registrar_invalidate_many(struct rdsx_registrar *registrar, struct list_head *mrs);

#endif
