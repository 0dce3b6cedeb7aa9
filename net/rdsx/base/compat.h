/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_COMPAT_H
#define RDSX_BASE_COMPAT_H

/* All that differs between the kernels we build for. */

#ifdef __CHECKER__	/* sparse has no __has_include() */
#include <linux/unaligned.h>
#elif __has_include("linux/unaligned.h")
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifdef __KERNEL__	/* wire/ is built for the host as well */
#include <linux/mm.h>
#include <linux/net.h>
#include <net/net_namespace.h>

/* What bind() and connect() are given: struct sockaddr_unsized on newer kernels. */
struct sockaddr_unsized;
#define rdsx_sockaddr_pointer						\
	typeof(_Generic(((struct proto_ops *)NULL)->bind,		\
		int (*)(struct socket *, struct sockaddr *, int) :	\
			(struct sockaddr *)NULL,			\
		default : (struct sockaddr_unsized *)NULL))

#if !RDSX_HAS_WQ_PERCPU
#define WQ_PERCPU	0
#endif

/*
 * While these flags were macros, only a pin for writing kept a private mapping
 * from moving on to another page at the application's first store.
 */
#ifdef FOLL_WRITE
#define RDSX_FOLL_READ_ONLY	(FOLL_WRITE | FOLL_FORCE)
#else
#define RDSX_FOLL_READ_ONLY	0
#endif

/* @table ends in an empty entry, which kernels with this macro must not see. */
#ifdef register_net_sysctl
#define rdsx_register_sysctl(path, table) \
	register_net_sysctl_sz(&init_net, path, table, ARRAY_SIZE(table) - 1)
#else
#define rdsx_register_sysctl(path, table) register_net_sysctl(&init_net, path, table)
#endif
#endif /* __KERNEL__ */

#endif
