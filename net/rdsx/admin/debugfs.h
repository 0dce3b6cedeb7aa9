/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_ADMIN_DEBUGFS_H
#define RDSX_ADMIN_DEBUGFS_H

void rdsx_debugfs_init(void);
void rdsx_debugfs_exit(void);

#endif
