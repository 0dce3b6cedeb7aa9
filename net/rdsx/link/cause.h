/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_CAUSE_H
#define RDSX_LINK_CAUSE_H

#include <linux/rdsx_netlink.h>
#include <rdma/rdma_cm.h>

#include "base/abi.h"

extern const char * const rdsx_no_answer;
extern const char * const rdsx_our_bad_cookie;
extern const char * const rdsx_their_bad_cookie;
extern const char * const rdsx_peer_is_silent;
extern const char * const rdsx_path_is_silent;
extern const char * const rdsx_device_is_removed;
extern const char * const rdsx_device_has_no_link;
extern const char * const rdsx_reset_by_program;
extern const char * const rdsx_reset_by_operator;
extern const char * const rdsx_replaced;
extern const char * const rdsx_namespace_is_idle;

const char *rdsx_explain_event(const struct rdma_cm_event *event);
const char *rdsx_explain_connect(int err);
enum rdsx_cause rdsx_cause_of(const char *why);
enum rdsx_reset_cause rdsx_reset_cause_of(const char *why, bool qp_failed);
enum rds_drop_reason rdsx_drop_reason_of(const char *why);

#endif
