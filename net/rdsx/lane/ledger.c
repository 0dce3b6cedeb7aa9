// SPDX-License-Identifier: GPL-2.0-only
/*
 * The totals that monitoring reads: bytes, operations, resets and congested time.
 *
 * The data path only adds to its own lane's ledger, so lanes share no cache line. An
 * association's totals are the sum of its lanes'. A path gets what a lane has added from
 * the start of a connection on that path until the start of the lane's next one.
 */

#include "lane/ledger.h"
#include "lane/paths.h"

static u64 stopwatch_read(const struct rdsx_stopwatch *watch)
{
	return watch->ns + (watch->since ? ktime_get_ns() - watch->since : 0);
}

static void stopwatch_set(struct rdsx_stopwatch *watch, bool running)
{
	if (running != !!watch->since)
		*watch = (struct rdsx_stopwatch) {
			stopwatch_read(watch), running ? ktime_get_ns() : 0,
		};
}

/*
 * A bit for the path of each lane of ours that knows of a congested port. One that is down
 * would never hear the end of that. A loopback lane has no path, and always hears.
 */
static unsigned long congested_paths(struct rdsx_association *association)
{
	struct rdsx_lane *lane = NULL;
	unsigned long bits = 0;

	while ((lane = rdsx_next_lane(association, lane)) && lane->number < RDSX_MAX_LANES) {
		u8 path = rdsx_key_is_loopback(&association->key) ? 0 : READ_ONCE(lane->path);

		if (READ_ONCE(lane->knows_congestion) && path != RDSX_NO_PATH)
			bits |= BIT(path);
	}
	return bits;
}

/* The lanes are looked at under each lock, so that the last to set a watch has seen all. */
static void ledger_set_stopwatches(struct rdsx_association *association)
{
	struct rdsx_paths *paths = rdsx_paths_of(association);
	unsigned long congested;

	spin_lock_bh(&association->congestion_lock);
	stopwatch_set(&association->congestion, congested_paths(association));
	spin_unlock_bh(&association->congestion_lock);
	if (!paths)
		return;

	spin_lock_bh(&paths->lock);
	congested = congested_paths(association);
	for (u8 index = 0; index < RDSX_PATHS; index++)
		stopwatch_set(&paths->path[index].congestion, congested & BIT(index));
	spin_unlock_bh(&paths->lock);
}

/* From whoever writes the peer's map of @lane: whether that names a port now. */
void rdsx_ledger_note_congestion(struct rdsx_lane *lane, bool congested)
{
	if (congested == lane->knows_congestion)
		return;
	WRITE_ONCE(lane->knows_congestion, congested);
	ledger_set_stopwatches(lane->association);
}

/**
 * rdsx_ledger_book() - credit a lane's last path with what is due to it
 * @lane: its connection has just come up or ended
 * @path: that of the connection, which is due what follows
 */
void rdsx_ledger_book(struct rdsx_lane *lane, u8 path)
{
	struct rdsx_paths *paths = rdsx_paths_of(lane->association);

	ledger_set_stopwatches(lane->association);
	/* Until there are paths, all is due to the first. */
	if (!paths)
		return;
	spin_lock_bh(&paths->lock);
	for (int i = 0; i < RDSX_TOTALS; i++) {
		u64 due = atomic64_read(&lane->totals[i]) - lane->booked.totals[i];

		paths->path[lane->booked_path].ledger.totals[i] += due;
		lane->booked.totals[i] += due;
	}
	lane->booked_path = path;
	spin_unlock_bh(&paths->lock);
}

void rdsx_association_statement(struct rdsx_association *association,
				struct rdsx_statement *statement)
{
	struct rdsx_lane *lane = NULL;

	*statement = (struct rdsx_statement) {};
	while ((lane = rdsx_next_lane(association, lane)))
		for (int i = 0; i < RDSX_TOTALS; i++)
			statement->ledger.totals[i] += atomic64_read(&lane->totals[i]);
	/* What an address sends to itself arrives at its mirror, or by no lane at all. */
	if (rdsx_addr_equal(&association->key.local, &association->key.remote))
		statement->ledger.totals[RDSX_TOTAL_RECEIVED] =
			statement->ledger.totals[RDSX_TOTAL_SENT];
	spin_lock_bh(&association->congestion_lock);
	statement->congested_ns = stopwatch_read(&association->congestion);
	spin_unlock_bh(&association->congestion_lock);
}

/* Under the lock of the paths. */
void rdsx_path_statement(struct rdsx_association *association, u8 path,
			 struct rdsx_statement *statement)
{
	const struct rdsx_paths *paths = rdsx_paths_of(association);
	struct rdsx_lane *lane = NULL;

	lockdep_assert_held(&paths->lock);
	statement->ledger = paths->path[path].ledger;
	statement->congested_ns = stopwatch_read(&paths->path[path].congestion);
	while ((lane = rdsx_next_lane(association, lane)))
		for (int i = 0; lane->booked_path == path && i < RDSX_TOTALS; i++)
			statement->ledger.totals[i] += atomic64_read(&lane->totals[i]) -
						       lane->booked.totals[i];
}
