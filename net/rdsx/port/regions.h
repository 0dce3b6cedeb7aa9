/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_REGIONS_H
#define RDSX_PORT_REGIONS_H

#include "memory/directory.h"
#include "memory/operation.h"
#include "memory/registration.h"
#include "port/order.h"

int rdsx_port_add_region(struct rdsx_port *port, struct rdsx_region_spec *spec,
			 u64 *cookie);
int rdsx_port_sync_region(struct rdsx_port *port, u64 cookie, u64 offset,
			  u64 len, bool for_cpu);
int rdsx_port_pass_region(struct rdsx_port *port, u64 cookie, bool looks_up);
void rdsx_port_release_region(struct rdsx_port *port,
			      struct rdsx_region *region);
int rdsx_port_free_region(struct rdsx_port *port, u64 cookie);
struct rdsx_op *rdsx_port_borrow_region(struct rdsx_port *port, u64 cookie,
					enum rdsx_op_kind kind,
					const struct rds_iovec *range);
void rdsx_port_free_regions(struct rdsx_port *port);
void rdsx_port_visit_regions(struct rdsx_port *port,
			     void (*visit)(struct rdsx_port *port,
					   struct rdsx_region *region, void *data),
			     void *data);

void rdsx_region_written(const struct rdsx_approach *approach, const struct rdsx_access *access,
			 const struct rdsx_origin *origin);
void rdsx_regions_maybe_written(struct net *net, const struct rdsx_address *addr,
				const struct rdsx_origin *origin);
struct rdsx_region *rdsx_port_take_event(struct rdsx_port *port, struct rdsx_range *range);
void rdsx_port_raise_event(struct rdsx_port *port, struct rdsx_region *region,
			   struct rdsx_range range, const struct rdsx_origin *origin);

#endif
