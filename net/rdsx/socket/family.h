/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SOCKET_FAMILY_H
#define RDSX_SOCKET_FAMILY_H

int rdsx_family_init(void);
void rdsx_family_open(void);
void rdsx_family_exit(void);

#endif
