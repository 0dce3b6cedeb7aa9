/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_KEEPER_H
#define RDSX_LINK_KEEPER_H

#include "link/link.h"

void rdsx_link_init(struct rdsx_link *link, const struct rdsx_link_ops *ops);
void rdsx_link_begin_exit(struct rdsx_link *link);
void rdsx_link_finish_exit(struct rdsx_link *link);

void rdsx_link_ask(struct rdsx_link *link);
bool rdsx_link_offer(struct rdsx_link *link, struct rdsx_conn *conn);
bool rdsx_link_is_idle(struct rdsx_link *link);
bool rdsx_link_is_quiet(struct rdsx_link *link, unsigned long time);
bool rdsx_link_break(struct rdsx_link *link, const char *why, unsigned long *teardowns);
void rdsx_link_reset(struct rdsx_link *link, const char *why);
void rdsx_link_hang_up(struct rdsx_link *link, const char *why);

#endif
