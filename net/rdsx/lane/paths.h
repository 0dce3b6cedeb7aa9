/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_PATHS_H
#define RDSX_LANE_PATHS_H

#include "lane/lane.h"
#include "verbs/rails.h"

/* A path is a rail of ours and one of the peer's. Its index is made of their slots. */
#define RDSX_PATHS		(RDSX_MAX_RAILS * RDSX_MAX_RAILS)
#define RDSX_OUR_SLOT(path)	((path) / RDSX_MAX_RAILS)
#define RDSX_THEIR_SLOT(path)	((path) % RDSX_MAX_RAILS)

/**
 * struct rdsx_path - what is known of one
 * @works: a connection has come up on it, and it has not failed since
 * @proven: that has ever been so
 * @down: it has failed, or an attempt on it has, and nothing has come up since
 * @to_tell: we have found that out ourselves, and our news says so
 * @shown: the enum rdsx_path_state that was last announced; the arranger's
 * @shown_at: when, in 64-bit jiffies
 * @generation: grows whenever its connections are to end
 * @failures: how often it has stopped working
 * @misses: attempts in vain since it last worked
 * @error: why it is or was @down, or NULL
 * @hold: for how long it rests after a failure
 * @rests_until: in 64-bit jiffies
 * @retired_at: when one of its rails was deleted
 * @ledger: what lanes have credited it with
 * @congestion: runs while a lane on it knows of a congested port
 */
struct rdsx_path {
	bool works;
	bool proven;
	bool down;
	bool to_tell;
	u8 shown;
	u64 shown_at;
	u32 generation;
	u32 failures;
	u32 misses;
	const char *error;
	unsigned long hold;
	u64 rests_until;
	unsigned long retired_at;
	struct rdsx_ledger ledger;
	struct rdsx_stopwatch congestion;
};

/**
 * struct rdsx_paths - of an association
 * @node: among those of all associations
 * @our_ticket: that the peer has to show, whatever the TOS
 * @stats: its namespace's counters
 * @lock: guards the fields down to @path. Taken in softirq, and inside a lane's.
 * @ours: this host's rails
 * @edition: of our news; not 0
 * @theirs: the peer's rails
 * @has_ticket: the peer takes joins
 * @ticket: with this
 * @told_at: when a connection, with this TOS or another, brought those three; or 0
 * @their_incarnation: that its latest news came from, or 0
 * @their_edition: of that
 * @their_failures: in that
 * @nr_wanted: the paths that are kept connected, and carry load. Read without the lock.
 * @wanted: their indexes, the first being 0. Likewise.
 * @path: by index
 * @unseen: the links have yet to look at a change
 * @doubted_at: when last a lane wanted to know whether the other paths answer. Any lane's
 *	heartbeat writes it, without the lock, so it takes READ_ONCE() and WRITE_ONCE().
 * @balanced_at: in jiffies. This and @load are the arranger's.
 * @load: on our rails
 */
struct rdsx_paths {
	struct hlist_node node;
	u64 our_ticket;
	struct rdsx_stats __percpu *stats;

	spinlock_t lock;	/* see above */
	struct rdsx_rails ours;
	u32 edition;
	struct rdsx_rails theirs;
	bool has_ticket;
	u64 ticket;
	ktime_t told_at;
	u64 their_incarnation;
	u32 their_edition;
	u16 their_failures;
	u8 nr_wanted;
	u8 wanted[2 * RDSX_MAX_RAILS];
	struct rdsx_path path[RDSX_PATHS];

	atomic_t unseen;
	unsigned long doubted_at;
	unsigned long balanced_at;
	struct rdsx_rail_load load;
};

extern const char * const rdsx_rail_is_down;
extern const char * const rdsx_path_is_given_up;

static inline struct rdsx_paths *rdsx_paths_of(const struct rdsx_association *association)
{
	return smp_load_acquire(&association->paths); /* see there */
}

/* How many paths are kept connected. */
static inline unsigned int rdsx_nr_paths(const struct rdsx_association *association)
{
	const struct rdsx_paths *paths = rdsx_paths_of(association);

	return paths ? READ_ONCE(paths->nr_wanted) : 1;
}

/* The path that a further lane of ours keeps to. They take the wanted ones in turn. */
static inline u8 rdsx_home_path(const struct rdsx_association *association, unsigned int number)
{
	const struct rdsx_paths *paths = rdsx_paths_of(association);

	if (!paths || !number)
		return 0;
	return READ_ONCE(paths->wanted[(number - 1) % READ_ONCE(paths->nr_wanted)]);
}

/* Under the lock of @paths: whether both rails of @path are set, and whether they are up. */
static inline bool rdsx_path_is_set(const struct rdsx_paths *paths, u8 path)
{
	return paths->ours.set & BIT(RDSX_OUR_SLOT(path)) &&
	       paths->theirs.set & BIT(RDSX_THEIR_SLOT(path));
}

static inline bool rdsx_path_has_links(const struct rdsx_paths *paths, u8 path)
{
	return paths->ours.up & BIT(RDSX_OUR_SLOT(path)) &&
	       paths->theirs.up & BIT(RDSX_THEIR_SLOT(path));
}

static inline bool rdsx_path_rests(const struct rdsx_path *path)
{
	return path->hold && time_is_after_jiffies64(path->rests_until);
}

int rdsx_paths_survey(struct rdsx_association *association);
void rdsx_paths_inherit(struct rdsx_association *association);

/* None of the rest sleeps. */
u64 rdsx_ticket_for(const struct rdsx_peer_key *key);
void rdsx_paths_forget_peer(struct rdsx_association *association);
void rdsx_paths_free(struct rdsx_association *association);
void rdsx_paths_changed(struct rdsx_association *association);

void rdsx_paths_tell(struct rdsx_association *association, struct rdsx_rail_news *news);
int rdsx_paths_take_news(struct rdsx_channel *channel, const struct rdsx_rail_news *news);

bool rdsx_some_lane_is_up(struct rdsx_association *association);
unsigned int rdsx_lanes_on_path(struct rdsx_association *association, u8 path);
void rdsx_count_lanes_by_path(struct rdsx_association *association, u8 nr_lanes[RDSX_PATHS]);
enum rdsx_path_state rdsx_path_state(const struct rdsx_paths *paths, u8 path, bool has_lanes);
bool rdsx_path_is_wanted(const struct rdsx_paths *paths, u8 path);

void rdsx_path_came_up(struct rdsx_association *association, struct rdsx_route *route);
void rdsx_path_blame(struct rdsx_association *association, const struct rdsx_route *route,
		     const char *why, bool attempt);
const char *rdsx_path_verdict(struct rdsx_association *association, const struct rdsx_route *route);

#endif
