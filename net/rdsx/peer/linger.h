/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_LINGER_H
#define RDSX_PEER_LINGER_H

#include "peer/use.h"

void rdsx_linger_init(struct rdsx_peer *peer);
void rdsx_linger_close(struct xarray *uses, const struct sock *sk);
void rdsx_linger_end(struct rdsx_peer_tx *tx, const struct rdsx_message *message);

#endif
