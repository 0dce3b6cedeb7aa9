/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_BIND_H
#define RDSX_PORT_BIND_H

#include "port/port.h"

int rdsx_ports_init(void);
void rdsx_ports_exit(void);

void rdsx_port_init(struct rdsx_port *port);
int rdsx_port_bind(struct rdsx_port *port, const struct rdsx_address *addr,
		   u16 number, struct rdsx_device *device);
void rdsx_port_close(struct rdsx_port *port);
struct rdsx_port *rdsx_port_find(struct net *net, const struct rdsx_address *addr,
				 u16 number);

#endif
