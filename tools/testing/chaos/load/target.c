// SPDX-License-Identifier: GPL-2.0-only
/* Offers regions, and looks at them whenever the interface says that it may. */
#include <err.h>
#include <errno.h>
#include <string.h>

#include "worker.h"

#define MAX_USES	100
#define UNBOUND_PORT	9

struct region {
	struct pool pool;
	/* NULL from a release until the next offer is prepared. */
	struct buffer *buffer;
	rds_rdma_cookie_t cookie;
	__u32 registered_ms;
	unsigned int uses_left;
	__u32 id;
	bool offered;
};

static struct region regions[LANES];
static unsigned int generation;
static bool awaits_partner;

static bool is_use_once(const struct region *region)
{
	return region->id % LANES <= ONCE_READ;
}

static void free_key(const struct worker *worker, struct region *region)
{
	int result = rdsx_free(worker->regions_fd, region->cookie);

	/* A notice that is still unread has released a use-once region. */
	if (result && !(result == -EINVAL && is_use_once(region)))
		errx(1, "freeing the region of operation %u: %s", region->id,
		     strerror(-result));
}

static void forget(struct region *region)
{
	buffer_rest(region->buffer, region->id);
	region->buffer = NULL;
	region->cookie = 0;
}

static void release(const struct worker *worker, struct region *region)
{
	free_key(worker, region);
	forget(region);
}

/* Returns false if the region has no device. Mainline has no such call. */
static bool sync_region(const struct worker *worker, const struct region *region,
			unsigned int direction)
{
	int result = worker->host->mainline ? 0 :
		     rdsx_sync(worker->plain_fd, region->cookie, 0,
			       region->buffer->length, direction);

	if (result && result != -ENODEV)
		errx(1, "syncing the region of operation %u: %s", region->id,
		     strerror(-result));
	return !result;
}

static __u32 length_for(enum lane lane)
{
	if (lane == LASTING_ADD)
		return sizeof(__u64);
	if (lane == SILENT_READ)
		return SILENT_READ_BYTES;
	/* A reset must be able to hit it half way. */
	if (lane == LASTING_READ)
		return LARGE_BYTES + random_below(MAX_BYTES - LARGE_BYTES);
	return random_length() ?: 1;
}

/* A region that asks for ranges has its keys looked up, as a large one has. */
static int send_charted_region(const struct worker *worker, const struct region *region,
			       const struct rdsx_message *message, rds_rdma_cookie_t *cookie)
{
	int result = rdsx_register(worker->regions_fd, region->buffer->data, region->buffer->length,
				   RDSX_REGION_EVENT_RANGES, cookie);

	if (result)
		return result;
	result = rdsx_send_cookie(worker->regions_fd, message, *cookie);
	if (result)
		rdsx_free(worker->regions_fd, *cookie);
	return result;
}

static int send_new_region(const struct worker *worker, struct region *region,
			   const struct rdsx_message *message)
{
	unsigned int flags = RDS_RDMA_READWRITE | RDS_RDMA_INVALIDATE |
			     (is_use_once(region) ? RDS_RDMA_USE_ONCE : 0);
	rds_rdma_cookie_t cookie = 0;
	bool charted = worker->host->lanes == LANES && !is_use_once(region) && !random_below(3);
	int result = charted ? send_charted_region(worker, region, message, &cookie) :
		     rdsx_send_map(worker->regions_fd, message, region->buffer->data,
				   region->buffer->length, flags, &cookie);

	if (result)
		return result;
	region->cookie = cookie;
	region->registered_ms = rdsx_now_ms();
	region->uses_left = is_use_once(region) ? 1 : 1 + random_below(MAX_USES);
	return 0;
}

static struct sockaddr_in nobody(const struct worker *worker)
{
	struct sockaddr_in name = worker->partner;

	name.sin_port = htons(UNBOUND_PORT);
	return name;
}

static int send_mainline_offer(const struct worker *worker, struct region *region,
			       struct header header, struct rdsx_message *message)
{
	struct sockaddr_in to = nobody(worker);
	struct rdsx_message maker = { &to, &header, 1, MSG_DONTWAIT };

	/* It registers through the connection, and passes on its errors. */
	if (!region->cookie && send_new_region(worker, region, &maker))
		return -EAGAIN;
	header.key = region->cookie;
	header.offset = region->cookie >> 32;
	*message = plain_compose(worker, header, sizeof(header));
	return rdsx_send(worker->plain_fd, message);
}

static bool offer(const struct worker *worker, enum lane lane)
{
	struct region *region = &regions[lane];
	struct header header = { .type = OFFER, .generation = generation };
	struct rdsx_message message;
	int result;

	region->id = (region->id ?: lane) + LANES;
	if (!region->buffer)
		region->buffer = pool_take(&region->pool, length_for(lane));
	else
		buffer_refill(region->buffer);
	header.id = region->id;
	header.length = region->buffer->length;
	message = plain_compose(worker, header, sizeof(header));

	if (worker->host->mainline)
		result = send_mainline_offer(worker, region, header, &message);
	else if (region->cookie)
		result = rdsx_send_cookie(worker->plain_fd, &message, region->cookie);
	else
		result = send_new_region(worker, region, &message);
	/* A cookie that should have followed is offered until it works, or the lane stalls. */
	if (result == -ENODEV && region->cookie && !worker->host->cookies_follow)
		release(worker, region);
	region->offered = plain_sent(&message, result, !worker->host->mainline);
	if (region->offered)
		log_add(LOG_OFFERED, region->id, header.length, region->buffer->sum,
			region->registered_ms);
	return region->offered;
}

/* Makes one offer. The idle lanes take turns. */
void target_offer(const struct worker *worker)
{
	unsigned int lanes = worker->host->lanes;
	static unsigned int turn;

	if (awaits_partner)
		return;
	for (unsigned int i = 0; i < lanes; i++) {
		enum lane lane = (turn + i) % lanes;

		if (regions[lane].offered)
			continue;
		if (offer(worker, lane))
			turn = lane + 1;
		return;
	}
}

void target_notice(const struct worker *worker, __u32 id)
{
	struct region *region = &regions[id % LANES];
	bool looks = region->offered && region->id == id && region->buffer;

	log_add(LOG_NOTICE, id, looks, looks ? buffer_sum(region->buffer) : 0, 0);
	if (!looks)
		return;
	if (is_use_once(region)) {
		/* There the notice has come to another socket than the region's. */
		if (worker->host->mainline)
			free_key(worker, region);
		forget(region);
		return;
	}
	/* If the operation runs again, it will spoil these bytes. */
	buffer_refill(region->buffer);
	sync_region(worker, region, RDSX_SYNC_FOR_DEVICE);
}

/* The silent operation before it is over, whatever its status. */
void target_trailer(const struct worker *worker, __u32 id)
{
	struct region *region = &regions[id % LANES];
	bool looks = region->offered && region->id == id && region->buffer &&
		     sync_region(worker, region, RDSX_SYNC_FOR_CPU);

	log_add(LOG_TRAILER, id, looks, looks ? buffer_sum(region->buffer) : 0, 0);
	if (!looks)
		return;
	/* A Read that was overtaken will fetch these bytes, and a Write spoil them. */
	buffer_refill(region->buffer);
	sync_region(worker, region, RDSX_SYNC_FOR_DEVICE);
}

void target_done(const struct worker *worker, __u32 id)
{
	struct region *region = &regions[id % LANES];
	bool alive;

	/* It may be said again after a cancel. */
	if (!region->offered || region->id != id)
		return;
	region->offered = false;
	if (!region->buffer) {
		log_add(LOG_SETTLED, id, false, 0, 0);
		return;
	}
	alive = sync_region(worker, region, RDSX_SYNC_FOR_CPU);
	log_add(LOG_SETTLED, id, alive, buffer_sum(region->buffer), region->buffer->sum);
	if (!--region->uses_left || (!alive && !worker->host->cookies_follow))
		release(worker, region);
}

void target_heard_partner(void)
{
	awaits_partner = false;
}

/* Frees every region if the generation has changed, whatever the partner is doing. */
void target_obey(const struct worker *worker)
{
	struct sockaddr_in to = nobody(worker);

	if (generation == worker->host->generation)
		return;
	generation = worker->host->generation;
	for (struct region *region = regions; region < regions + LANES; region++) {
		if (!region->cookie)
			continue;
		free_key(worker, region);
		if (region->offered)
			log_add(LOG_REVOKED, region->id, 0, buffer_sum(region->buffer), 0);
		forget(region);
	}
	if (worker->host->mainline &&
	    setsockopt(worker->regions_fd, SOL_RDS, RDS_CANCEL_SENT_TO, &to, sizeof(to)))
		err(1, "cancelling the messages that made regions");
	/* A new region would again keep mainline from dropping a dead connection. */
	awaits_partner = worker->host->mainline;
}

bool target_is_idle(void)
{
	for (int lane = 0; lane < LANES; lane++)
		if (regions[lane].offered)
			return false;
	return true;
}

void target_finish(void)
{
	for (int lane = 0; lane < LANES; lane++)
		pool_recheck(&regions[lane].pool);
}
