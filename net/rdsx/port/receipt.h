/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_RECEIPT_H
#define RDSX_PORT_RECEIPT_H

#include "base/abi.h"
#include "port/port.h"

/**
 * struct rdsx_receipt - the completion of a MSG_ZEROCOPY send
 * @node: in one of the port's two lists, under its lock
 * @port: NULL once that has closed. Then the message that has this frees it.
 * @cookie: the program's
 */
struct rdsx_receipt {
	struct list_head node;
	struct rdsx_port *port;
	u32 cookie;
};

void rdsx_receipt_promise(struct rdsx_port *port, struct rdsx_receipt *receipt);
void rdsx_receipt_give(struct rdsx_receipt *receipt);
void rdsx_receipts_close(struct rdsx_port *port);

/* One reader at a time: it looks at the oldest, then consumes them. */
void rdsx_receipts_peek(struct rdsx_port *port, struct rds_zcopy_cookies *cookies,
			unsigned int most);
void rdsx_receipts_consume(struct rdsx_port *port, unsigned int count);

#endif
