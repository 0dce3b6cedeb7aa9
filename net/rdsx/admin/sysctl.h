/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_ADMIN_SYSCTL_H
#define RDSX_ADMIN_SYSCTL_H

int rdsx_sysctl_init(void);
void rdsx_sysctl_exit(void);

#endif
