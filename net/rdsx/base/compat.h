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
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/net.h>
#include <linux/uio.h>
#include <net/net_namespace.h>

/* What bind() and connect() are given. */
#if !RDSX_HAS_SOCKADDR_UNSIZED
#define sockaddr_unsized	sockaddr
#endif

/* An enumerator in newer kernels, and part of their ABI. */
#define RDSX_DRIVER_IONIC	21

#if !RDSX_HAS_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef iter_iov_addr
static inline void __user *iter_iov_addr(const struct iov_iter *iter)
{
	return (iter_is_ubuf(iter) ? iter->ubuf : iter->iov->iov_base) + iter->iov_offset;
}
#endif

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

/* Without this macro, a table is read up to an empty entry after its last. */
#ifndef register_net_sysctl
#define register_net_sysctl_sz(net, path, table, ...) \
	register_net_sysctl(net, path, table)
#endif
#endif /* __KERNEL__ */

#endif
