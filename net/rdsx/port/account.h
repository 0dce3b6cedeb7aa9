/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_ACCOUNT_H
#define RDSX_PORT_ACCOUNT_H

#include <net/sock.h>

struct sock *rdsx_account_open(struct net *net);
void rdsx_account_close(struct sock *account);

/* One caller at a time. These do not sleep while softirqs are off. */
bool rdsx_account_charge(struct sock *account, int bytes);
void rdsx_account_refund(struct sock *account, int bytes);

#endif
