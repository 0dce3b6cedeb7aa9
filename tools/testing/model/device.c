// SPDX-License-Identifier: GPL-2.0-only
/* A device takes the traits that the module's parameters have when it is added. */

#include <linux/delay.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <net/ipv6.h>
#include <rdma/iw_cm.h>

#include "model.h"

#define TRAIT(name) static unsigned int next_##name
#include "traits_list.h"
#undef TRAIT

#define TRAIT(name) module_param_named(name, next_##name, uint, 0644)
#include "traits_list.h"
#undef TRAIT

static struct model_traits next_traits(void)
{
	struct model_traits traits;

#define TRAIT(name) traits.name = next_##name
#include "traits_list.h"
	return traits;
}

/* rxe's, and siw's. Devices of one driver that exist together must have the same traits. */
static struct model models[2];

const struct model *model_of(const struct ib_device *ib)
{
	return &models[is_siw(ib)];
}

bool rdma_model_is_adapter(const struct ib_device *ib)
{
	return model_of(ib)->traits.adapter;
}
EXPORT_SYMBOL_GPL(rdma_model_is_adapter);

static int model_query_device(struct ib_device *ib, struct ib_device_attr *attr,
			      struct ib_udata *udata)
{
	const struct model_traits *traits = &model_of(ib)->traits;
	int err = model_of(ib)->driver.query_device(ib, attr, udata);

	attr->max_sgl_rd = traits->max_sgl_rd;
	if (!traits->adapter)
		return err;
	attr->max_send_sge = traits->send_sges;
	attr->max_recv_sge = traits->recv_sges;
	attr->max_sge_rd = traits->read_sges;
	attr->max_srq_sge = traits->shared_sges;
	if (!traits->shared_sges)
		attr->max_srq = 0;
	attr->max_fast_reg_page_list_len = traits->pages;
	attr->page_size_cap = traits->page_sizes;
	attr->atomic_cap = traits->atomics ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
	attr->masked_atomic_cap = traits->atomics > 1 ? IB_ATOMIC_HCA : IB_ATOMIC_NONE;
	return err;
}

static int model_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	const struct model *model = model_of(qp->device);

	if (model->traits.refuses_high_sl && mask & IB_QP_AV &&
	    rdma_ah_get_sl(&attr->ah_attr) > 7)
		return -EINVAL;
	return model->driver.modify_qp(qp, attr, mask, udata);
}

static int model_listen(struct iw_cm_id *id, int backlog)
{
	const struct model *model = model_of(id->device);

	if (model->traits.refuses_ipv6 && id->local_addr.ss_family != AF_INET)
		return -EAFNOSUPPORT;
	return model->driver.iw_create_listen(id, backlog);
}

static bool calls_itself(const struct iw_cm_id *id)
{
	const struct sockaddr_in6 *from6 = (void *)&id->local_addr, *to6 = (void *)&id->remote_addr;
	const struct sockaddr_in *from = (void *)from6, *to = (void *)to6;

	return from->sin_family == AF_INET ? from->sin_addr.s_addr == to->sin_addr.s_addr :
					     ipv6_addr_equal(&from6->sin6_addr, &to6->sin6_addr);
}

/* Refused ones. rdsx makes one at a time. */
static unsigned int self_calls;
module_param(self_calls, uint, 0444);

static int model_connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	const struct model *model = model_of(id->device);
	struct iw_cm_event failure = {
		.event = IW_CM_EVENT_CONNECT_REPLY,
		.status = -ETIMEDOUT,
	};

	if (!model->traits.refuses_self || !calls_itself(id))
		return model->driver.iw_connect(id, param);
	self_calls++;
	ssleep(1);
	return id->event_handler(id, &failure);
}

static void become_adapter(struct ib_device *ib, const struct model_traits *traits)
{
	ib->ops.driver_id = traits->driver_id;
	ib->ops.modify_qp = model_modify_qp;
	ib->ops.map_mr_sg = model_map_mr_sg;
	model_wrap_queues(ib);
	if (!traits->shared_sges)
		ib->ops.create_srq = NULL;
	if (is_siw(ib)) {
		ib->ops.iw_create_listen = model_listen;
		ib->ops.iw_connect = model_connect;
	}
}

/* In place of ib_register_device(). rxe maps through its NIC's PCI function. */
int rdma_model_register(struct ib_device *ib, const char *name, struct device *dma)
{
	struct model_traits next = next_traits();
	struct model *model = &models[is_siw(ib)];

	if (!is_siw(ib)) {
		struct net_device *netdev = rcu_dereference_raw(ib->port_data[1].netdev);
		int err;

		dma = netdev->dev.parent ? netdev->dev.parent->parent : NULL;
		err = dma ? model_use_dma(dma, &next) : -ENODEV;
		if (err)
			return err;
	}
	/* Another device may be using these, so they must never be cleared in between. */
	model->driver = ib->ops;
	model->traits = next;
	ib->ops.query_device = model_query_device;
	if (next.adapter)
		become_adapter(ib, &next);
	return ib_register_device(ib, name, dma);
}
EXPORT_SYMBOL_GPL(rdma_model_register);

/* In place of ib_device_get_by_netdev(), which goes by the id that we have changed. */
struct ib_device *rdma_model_find(struct net_device *netdev, struct module *driver)
{
	struct ib_device *ib = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);

	if (!ib || ib->ops.owner == driver)
		return ib;
	ib_device_put(ib);
	return NULL;
}
EXPORT_SYMBOL_GPL(rdma_model_find);

MODULE_DESCRIPTION("Makes rxe and siw keep the rules of an adapter");
MODULE_LICENSE("GPL");
