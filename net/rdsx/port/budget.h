/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_BUDGET_H
#define RDSX_PORT_BUDGET_H

#include "message/message.h"
#include "port/port.h"

bool rdsx_budget_has_room(struct rdsx_port *port);
bool rdsx_budget_poll(struct rdsx_port *port);
void rdsx_budget_charge(struct rdsx_port *port, struct rdsx_message *message);
void rdsx_budget_return(struct rdsx_port *port, u32 bytes, unsigned int items,
			unsigned int pages);

#endif
