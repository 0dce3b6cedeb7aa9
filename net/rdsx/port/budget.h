/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_BUDGET_H
#define RDSX_PORT_BUDGET_H

#include "message/message.h"
#include "port/port.h"

/* For obstacles whose end wakes no poller: a handshake, or a limit on regions. */
#define RDSX_RETRY_STALL	(HZ / 50)

void rdsx_budget_init(struct rdsx_port *port);
bool rdsx_budget_has_room(struct rdsx_port *port);
bool rdsx_budget_poll(struct rdsx_port *port);
void rdsx_budget_charge(struct rdsx_port *port, struct rdsx_message *message);
void rdsx_budget_return(struct rdsx_port *port, u32 bytes, unsigned int items,
			unsigned int pages);
void rdsx_budget_stall(struct rdsx_port *port, unsigned long most);
void rdsx_budget_resume(struct rdsx_port *port);

#endif
