/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_LISTEN_H
#define RDSX_LINK_LISTEN_H

#include <rdma/rdma_cm.h>

#include "base/address.h"

/**
 * struct rdsx_listen_ops - what the listeners ask of the associations
 * @take_request: from the CM's handler. On an error the CM destroys the id.
 * @hang_up: ends every connection of a namespace, and makes none until @resume.
 *	Returns whether datagrams still linger there.
 * @resume: see above
 */
struct rdsx_listen_ops {
	int (*take_request)(struct rdma_cm_id *id, const struct rdma_conn_param *param);
	bool (*hang_up)(struct net *net);
	void (*resume)(struct net *net);
};

int rdsx_listen_init(const struct rdsx_listen_ops *ops);
void rdsx_listen_exit(void);
int rdsx_listen_hold(struct net *net, const struct rdsx_address *addr);
void rdsx_listen_release(struct net *net);

#endif
