/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_RAILS_H
#define RDSX_PEER_RAILS_H

#include <linux/notifier.h>

#include "lane/ledger.h"
#include "peer/peer.h"

/* Of an association. See RDSX_A_PATHS_UP and the attributes after it. */
struct rdsx_path_counts {
	u32 up;
	u32 down;
	u32 rails_left;
};

/* For the operator. */
struct rdsx_path_status {
	const struct rdsx_peer_key *key;
	struct rdsx_address rail;
	struct rdsx_address remote_rail;
	enum rdsx_path_state state;
	u64 changed_at;
	u32 nr_lanes;
	struct rdsx_statement statement;
	u32 rtt_us;		/* 0 until it has been measured */
	u32 failures;
	const char *error;
	struct rdsx_path_counts counts;
};

/* Hears the status of each path whose state has changed. */
extern struct atomic_notifier_head rdsx_path_chain;

bool rdsx_peer_count_paths(struct rdsx_peer *peer, struct rdsx_path_counts *counts);
void rdsx_peer_visit_paths(struct rdsx_peer *peer,
			   void (*visit)(const struct rdsx_path_status *status, void *data),
			   void *data);
unsigned int rdsx_peer_nr_standby_lanes(struct rdsx_peer *peer);
bool rdsx_peer_tend_paths(struct rdsx_peer *peer);

#endif
