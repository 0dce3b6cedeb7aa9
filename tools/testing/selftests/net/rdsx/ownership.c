// SPDX-License-Identifier: GPL-2.0-only
/* A released region's key is dead and its pages are free; a live one has limits. */
#include <fcntl.h>
#include <pthread.h>

#include "fixture.h"
#include "pins.h"
#include "region.h"

#define SIZE		(8 * PAGE)
#define USE_ONCE_BIT	_BITULL(63)
#define KEY_INDEX(cookie)	((__u32)(cookie) >> 8)

static void begin(void)
{
	need_rdsx_pair();
	start_counting_pins();
}

/* A region that has been shown to be pinned, charged and reachable. */
static struct region live_region(enum registration how, __u64 flags)
{
	struct region region = offer(SIZE, how, flags);

	write_range(&region, 0, SIZE, WRITTEN, SILENT_WRITE);
	if (pair.b)
		expect_pinned(SIZE / PAGE, 0);
	return region;
}

static void free_mr(enum registration how, __u64 flags)
{
	struct region region = live_region(how, 0);

	if (pair.b)
		CHECK(!try_free(&region, flags));
	expect_unpinned();
	expect_dead(&region);
}

PAIR_TEST(free_mr_kills)
{
	begin();
	free_mr(BY_MAP, 0);
	free_mr(BY_GET_MR, 0);
}

PAIR_TEST(free_mr_with_invalidate_kills)
{
	begin();
	free_mr(BY_MAP, RDS_RDMA_INVALIDATE);
}

/* The second region's message is still unacknowledged, and arrives later. */
PAIR_TEST(free_mr_during_outage)
{
	struct region old, fresh;

	begin();
	need_netem();
	old = live_region(BY_MAP, 0);
	fresh = new_region(old.link, 0, SIZE);
	if (pair.b) {
		cut_link();
		CHECK(!try_hand_over(&old));
		CHECK(!try_map(&fresh, 0, &fresh.cookie, 0));
		CHECK(!try_free(&old, RDS_RDMA_INVALIDATE));
		CHECK(!try_free(&fresh, 0));
		expect_unpinned();
		restore_link();
	} else {
		CHECK_EQ(take_note(&old.link).cookie, old.cookie);
		fresh.cookie = take_note(&old.link).cookie;
	}
	round_trip(&old.link);
	expect_dead(&fresh);
	expect_dead(&old);
}

/* Open beforehand: open() and close() take a lock that the stopped thread might hold. */
struct watcher {
	pthread_t thread;
	int stall;
	struct region *region;
};

static int stall_state(const struct watcher *watcher)
{
	char digit;

	CHECK_EQ(pread(watcher->stall, &digit, 1, 0), 1);
	return digit - '0';
}

static void *release_once_stalled(void *argument)
{
	const struct watcher *watcher = argument;
	static int claimed;

	WAIT_UNTIL(__atomic_load_n(&claimed, __ATOMIC_RELAXED) || stall_state(watcher) == 2);
	if (__atomic_exchange_n(&claimed, 1, __ATOMIC_RELAXED))
		return NULL;
	CHECK_EQ(pwrite(watcher->stall, "3", 1, 0), 1);
	CHECK(!try_free(watcher->region, 0));
	CHECK_EQ(stall_state(watcher), 0);
	return NULL;
}

static pthread_t start_on_cpu(int cpu, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	CHECK(!pthread_attr_init(&attributes));
	CHECK(!pthread_attr_setaffinity_np(&attributes, sizeof(only), &only));
	CHECK(!pthread_create(&thread, &attributes, run, argument));
	return thread;
}

/*
 * The device has checked the Write's key, and stalls before it copies. It keeps its
 * CPU meanwhile, and may have interrupted a watcher there: so there are two.
 */
PAIR_TEST(release_outlasts_a_running_write)
{
	const char *stall = getenv("RDSX_STALL");
	struct region region = rdsx_offer(PAGE, 0);
	struct watcher watchers[2];

	skip_unless(stall, "a device that can stall a Write, named in RDSX_STALL");
	if (pair.b)
		store_number(stall, 1);
	for (int cpu = 0; pair.b && cpu < 2; cpu++) {
		struct watcher *watcher = &watchers[cpu];

		watcher->region = &region;
		watcher->stall = open(stall, O_RDWR | O_CLOEXEC);
		CHECK(watcher->stall >= 0);
		watcher->thread = start_on_cpu(cpu, release_once_stalled, watcher);
	}
	meet();
	if (pair.a) {
		fill(region.data, 0, 100, WRITTEN);
		CHECK(!try_transfer(&region, 0, 100, SILENT_WRITE, 0));
		take(&region.link, STATUS);
	}
	for (int cpu = 0; pair.b && cpu < 2; cpu++)
		CHECK(!pthread_join(watchers[cpu].thread, NULL));
	target_sees(&region, 0, 100, WRITTEN);
	round_trip(&region.link);
}

/* The last page is in the part of a page list that drivers get wrong. */
PAIR_TEST(largest_region_is_sound)
{
	struct region region = { .link = connected_link() };

	need_rdsx_pair();
	region.length = value_of(pair.b, region.link.device.max_region_pages) * PAGE;
	region.data = new_pages(region.length);
	publish(&region, BY_REGISTER, 0);
	write_range(&region, region.length - PAGE, PAGE, WRITTEN, WRITE);
	target_sees(&region, region.length - PAGE, PAGE, WRITTEN);
	release(&region);
}

PAIR_TEST(close_kills)
{
	struct region region;

	begin();
	region = live_region(BY_MAP, 0);
	if (pair.b)
		CHECK(!close(region.link.fd));
	expect_unpinned();
	region.link = open_link();
	expect_dead(&region);
}

/*
 * Without @hint the initiator aims at the same address but, like mainline,
 * cannot tell that the region is use-once, so the target must invalidate.
 */
static void use_once(enum registration how, __u64 flags, bool hint)
{
	struct region region = live_region(how, how == BY_REGISTER ?
					   RDSX_REGION_USE_ONCE : RDS_RDMA_USE_ONCE);
	struct rds_iovec local = { (uintptr_t)region.data, SIZE };
	struct rds_rdma_args args = operation(&region, 0, &local, 1, flags);
	struct counters start;

	CHECK(region.cookie & USE_ONCE_BIT);
	if (!hint) {
		args.cookie -= USE_ONCE_BIT;
		args.remote_vec.addr += USE_ONCE_BIT >> 32;
	}
	start_counting(&start);
	if (pair.a) {
		CHECK(!try_post(&region.link, args, 0));
		expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	} else {
		take_note(&region.link);
	}
	expect_unpinned();
	if (pair.b && !hint)
		CHECK_EQ(counted_since(&start,
				       has_quirk(region.link.device.name, "cannot_invalidate") ?
				       "deregistrations" : "local_invalidations"), 1);
	expect_dead(&region);
}

PAIR_TEST(use_once_with_remote_invalidation)
{
	begin();
	use_once(BY_MAP, WRITE, true);
	use_once(BY_REGISTER, WRITE, true);
}

/* No fence is asked for, yet the release must not overtake the Read. */
PAIR_TEST(use_once_after_read)
{
	begin();
	use_once(BY_MAP, 0, true);
}

PAIR_TEST(use_once_with_local_invalidation)
{
	begin();
	use_once(BY_MAP, WRITE, false);
}

PAIR_TEST(recycled_region_has_a_new_key)
{
	/* A spent region's MR is recycled, the oldest first. No window is of this size. */
	struct region first = rdsx_offer(50 * PAGE, RDSX_REGION_USE_ONCE), next = first;
	int turns = 0;

	skip_unless(!has_quirk(first.link.device.name, "lazy_invalidation"),
		    "a device whose MRs are recycled");
	write_range(&first, 0, PAGE, WRITTEN, WRITE);
	for (;;) {
		publish(&next, BY_GET_MR, 0);
		if (KEY_INDEX(next.cookie) == KEY_INDEX(first.cookie))
			break;
		CHECK_LE(++turns, 64);
	}
	CHECK((__u32)next.cookie != (__u32)first.cookie);
	expect_dead(&first);
	write_range(&next, 0, PAGE, WRITTEN, WRITE);
}

PAIR_TEST(region_covers_its_bytes_only)
{
	struct region region, early;

	begin();
	region = new_region(connected_link(), 100, 5000);
	publish(&region, BY_MAP, 0);
	write_range(&region, 4999, 1, WRITTEN, WRITE);
	expect_refused(&region, 5000, 1, WRITE);
	expect_refused(&region, 4999, 2, WRITE);
	expect_refused(&region, 0, 5001, READ);
	early = region;
	early.cookie -= 1ULL << 32;
	expect_refused(&early, 0, 1, WRITE);
	release(&region);
	expect_unpinned();
	if (pair.b) {
		verify(region.data - 100, 0, 100, BLANK);
		verify(region.data + 5000, 0, PAGE, BLANK);
	}
}

PAIR_TEST(datagrams_survive_a_bad_key)
{
	struct region region = rdsx_offer(PAGE, 0);

	release(&region);
	for (int i = 0; i < 60; i++) {
		send_datagram(&region.link, 2000, i);
		if (pair.a && i == 30)
			CHECK(!try_transfer(&region, 0, PAGE, WRITE, 0));
	}
	if (pair.b)
		expect_datagrams(&region.link, 60, 2000);
	meet();
	/* Side b has what came after the Write, so its status is waiting. */
	if (pair.a) {
		expect_access_error(&region.link);
		expect_datagrams(&region.link, 60, 2000);
	}
	round_trip(&region.link);
}

PAIR_TEST(failure_is_reported_with_recverr)
{
	struct region region = rdsx_offer(PAGE, 0);
	struct rds_iovec local = { (uintptr_t)region.data, PAGE };
	struct rds_rdma_args args = operation(&region, 0, &local, 1, WRITE);

	release(&region);
	args.flags &= ~RDS_RDMA_NOTIFY_ME;
	for (int recverr = 0; recverr <= 1; recverr++) {
		/* After a refusal, a socket's next operation would not reach the device. */
		struct link link = open_link();

		set_option(&link, SOL_RDS, RDS_RECVERR, recverr);
		if (pair.a)
			CHECK(!try_post(&link, args, 0));
		if (pair.a && recverr)
			expect_access_error(&link);
		round_trip(&link);
	}
}

/* Each Write ends in one status, and its message comes if that is success. */
PAIR_TEST(one_status_each_across_a_reset)
{
	const size_t count = 32, size = 16 * KIB;
	struct region region = rdsx_offer(count * size, 0);
	__u64 ended = 0, succeeded = 0, notes = 0;

	if (pair.a) {
		fill(region.data, 0, region.length, WRITTEN);
		for (size_t i = 0; i < count; i++)
			CHECK(!try_transfer(&region, i * size, size, WRITE, 0));
		reset_connection();
		for (size_t i = 0; i < count; i++) {
			struct rds_rdma_notify notify = take(&region.link, STATUS).notify;

			ended |= 1ULL << (notify.user_token / size);
			if (notify.status == RDS_RDMA_SUCCESS)
				succeeded |= 1ULL << (notify.user_token / size);
			else
				CHECK_EQ(notify.status, RDS_RDMA_DROPPED);
		}
		CHECK_EQ(ended, (1ULL << count) - 1);
		send_datagram(&region.link, 0, 0);
	}
	while (pair.b && take(&region.link, DATAGRAM).length)
		notes++;
	succeeded = value_of(pair.a, succeeded);
	CHECK_GE(value_of(pair.b, notes), __builtin_popcountll(succeeded));
	CHECK_LE(notes, count);
	for (size_t i = 0; i < count; i++)
		if (succeeded >> i & 1)
			target_sees(&region, i * size, size, WRITTEN);
	round_trip(&region.link);
}

PAIR_TEST(other_socket_has_no_say)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_USE_ONCE), other = region;

	other.link = open_link();
	if (pair.b) {
		CHECK_ERRNO(try_free(&other, RDS_RDMA_INVALIDATE), EINVAL);
		CHECK_ERRNO(try_sync(&other, 0, PAGE, RDSX_SYNC_FOR_CPU), EINVAL);
		CHECK_ERRNO(try_sync(&other, 0, PAGE, RDSX_SYNC_FOR_DEVICE), EINVAL);
		CHECK_ERRNO(try_hand_over(&other), EINVAL);
	}
	CHECK(!close(other.link.fd));
	write_range(&region, 0, PAGE, WRITTEN, WRITE);
	target_sees(&region, 0, PAGE, WRITTEN);
}

PAIR_TEST(memlock_limit)
{
	struct region held, extra, elsewhere;

	begin();
	limit_locked_memory(2 * SIZE - PAGE);
	held = live_region(BY_GET_MR, 0);
	extra = new_region(held.link, 0, SIZE);
	elsewhere = new_region(open_link(), 0, SIZE);
	if (pair.b) {
		for (int how = BY_MAP; how <= BY_REGISTER; how++)
			CHECK_ERRNO(try_register(&extra, how, 0, &extra.cookie), ENOMEM);
		CHECK_ERRNO(try_map(&extra, 0, NULL, MSG_DONTWAIT), EAGAIN);
		CHECK_ERRNO(try_map(&elsewhere, 0, NULL, MSG_DONTWAIT), ENOMEM);
	}
	release(&held);
	expect_unpinned();
	publish(&extra, BY_MAP, 0);
}

/* Posts Writes until the socket is full, and returns how many it took. */
static int fill_with_writes(const struct region *region, int most)
{
	int posted = 0;

	while (!try_transfer(region, 0, region->length, SILENT_WRITE, MSG_DONTWAIT))
		CHECK_LE(++posted, most);
	CHECK_EQ(errno, EAGAIN);
	CHECK_GE(posted, 1);
	return posted;
}

PAIR_TEST(unread_statuses_are_limited)
{
	struct region region = rdsx_offer(100, 0);

	if (pair.b)
		return;
	set_tunable("socket_messages", 16);
	for (int round = 0; round < 2; round++)
		for (int left = fill_with_writes(&region, 16); left; left--)
			expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
}

PAIR_TEST(pins_of_operations_are_limited)
{
	struct region region = rdsx_offer(32 * KIB, 0);
	int posted;

	need_netem();
	if (pair.b)
		return;
	set_tunable("socket_pinned_kib", 64);
	start_counting_pins();
	cut_link();
	posted = fill_with_writes(&region, 2);
	restore_link();
	while (posted--)
		take(&region.link, STATUS);
	expect_unpinned();
}

/* Some devices keep a slot for a request of the module's own. A drain needs one more. */
PAIR_TEST(reset_with_a_full_send_queue)
{
	struct region region = rdsx_offer(PAGE, 0);
	const char *device = region.link.device.name;
	bool reserves = is_iwarp(&region.link) || has_quirk(device, "false_read_success");
	long count = tunable("send_depth") + 10;

	need_netem();
	settle(&region.link);
	if (pair.a) {
		cut_link();
		for (int i = 0; i < count; i++)
			send_datagram(&region.link, 1100, i);
		/* iWARP runs out of credits first. */
		if (!is_iwarp(&region.link))
			CHECK_EQ(free_send_slots(), reserves);
		restore_link();
		reset_connection();
	} else {
		expect_datagrams(&region.link, count, 1100);
	}
	round_trip(&region.link);
}

static struct link second_device_link(void)
{
	struct link link;

	need_rdsx_pair();
	skip_unless(flag_from("RDSX_LOCAL2"), "a second RDMA device, named in RDSX_LOCAL2");
	link = link_between(address_from("RDSX_LOCAL2"));
	CHECK_EQ(link.peer.sin_addr.s_addr, address_from("RDSX_PEER2").s_addr);
	round_trip(&link);
	return link;
}

PAIR_TEST(each_address_has_its_device)
{
	struct region second = new_region(second_device_link(), 0, SIZE);
	struct region first = offer(SIZE, BY_MAP, 0);

	CHECK(strcmp(first.link.device.name, second.link.device.name));
	publish(&second, BY_MAP, 0);
	write_range(&first, 0, SIZE, WRITTEN, WRITE);
	write_range(&second, 0, SIZE, REWRITTEN, WRITE);
	read_range(&first, 0, SIZE, WRITTEN, READ);
	read_range(&second, 0, SIZE, REWRITTEN, READ);
}

PAIR_TEST(region_on_the_wrong_device)
{
	struct link second = second_device_link();
	struct region region = offer(SIZE, BY_GET_MR, 0), misplaced = region;

	misplaced.link = second;
	expect_refused(&misplaced, 0, SIZE, WRITE);
	read_range(&region, 0, SIZE, ORIGINAL, READ);
}

/* The Write is posted and cannot end, so cancelling has to end its connection. */
PAIR_TEST(cancel_during_outage)
{
	struct region region = rdsx_offer(SIZE, 0);
	long pins = pinned_pages();

	need_netem();
	if (pair.a) {
		cut_link();
		CHECK(!try_transfer(&region, 0, SIZE, WRITE, 0));
		CHECK_GE(pinned_pages() - pins, SIZE / PAGE);
		cancel_sent(&region.link);
		CHECK_EQ(pinned_pages(), pins);
		expect_status(&region.link, 0, RDS_RDMA_DROPPED);
		restore_link();
	}
	round_trip(&region.link);
}

static void check_unfit_local_regions(const struct region *region)
{
	rds_rdma_cookie_t once, read_only;

	CHECK(!try_register(region, BY_GET_MR, RDS_RDMA_USE_ONCE, &once));
	CHECK(!try_register(region, BY_REGISTER, RDSX_REGION_READ_ONLY, &read_only));
	CHECK_ERRNO(try_from_region(region, once, 0, PAGE, WRITE), EINVAL);
	CHECK_ERRNO(try_from_region(region, read_only, 0, PAGE, READ), EINVAL);
	CHECK_ERRNO(try_from_region(region, read_only, 1, PAGE, WRITE), EINVAL);
	CHECK_ERRNO(try_from_region(region, 0, 0, PAGE, WRITE), EINVAL);
}

/* An outage keeps the operation from ending. It pins nothing of its own. */
PAIR_TEST(local_region_is_busy_while_in_use)
{
	struct region region = rdsx_offer(PAGE, 0), local = region;
	long pins;

	need_netem();
	if (!pair.a) {
		take_note(&region.link);
		return;
	}
	check_unfit_local_regions(&region);
	CHECK(!try_register(&local, BY_GET_MR, 0, &local.cookie));
	pins = pinned_pages();
	cut_link();
	CHECK(!try_from_region(&region, local.cookie, 0, PAGE, WRITE));
	CHECK_EQ(pinned_pages(), pins);
	CHECK_ERRNO(try_free(&local, 0), EBUSY);
	restore_link();
	expect_status(&region.link, 0, RDS_RDMA_SUCCESS);
	CHECK(!try_free(&local, 0));
	CHECK_EQ(pinned_pages(), pins - 1);
}

TEST_HARNESS_MAIN
