/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A case finds a new socket beside rdsx, and both models unconnected. Whatever it
 * sends either way must arrive once, whole and in order, and nothing else may.
 */
#ifndef ROGUE_ORACLE_TRIAL_H
#define ROGUE_ORACLE_TRIAL_H

#include "oracle_model.h"

/* By how their addresses compare with rdsx's. */
extern struct model lower, higher;

/* Serves both models until @condition holds. */
#define UNTIL(condition) ({						\
	int64_t deadline_ = rdsx_now_ms() + WAIT_MS;			\
									\
	while (!(condition))						\
		check(serve(deadline_), "waited in vain for %s", #condition); \
})

bool serve(int64_t deadline);

struct result try_order(const struct model *model, struct order order);
struct result give_order(const struct model *model, struct order order);
void app_do(const struct model *model, enum task task);

void send_to_app(struct model *model, struct frame datagram, __u64 cookie);
void expect_at_app(const struct model *model, __u16 port, const void *bytes, __u32 len,
		   __u64 cookie);
void expect_at_model(__u16 port, const void *bytes, __u32 len, __u64 cookie, __u32 key);
void collect(struct model *model);
void settle(struct model *model);
struct result check_nothing_more(void);

void oracle_trials_begin(struct sockaddr_in target, struct sockaddr_in low,
			 struct sockaddr_in high);
void oracle_trial_begin(void);
void oracle_trial_end(void);
void describe_models(void);

#endif
