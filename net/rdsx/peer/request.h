/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_REQUEST_H
#define RDSX_PEER_REQUEST_H

/* Starts the listeners. rdsx_listen_exit() stops them. */
int rdsx_requests_init(void);

#endif
