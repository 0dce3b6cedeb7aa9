// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cases in which a model of Oracle's RDS is the peer of our own rdsx.
 *
 * LOWER and HIGHER are addresses of one RoCE device on this host, which has no RDS
 * module loaded. They lie on either side of TARGET, where oracle_app must already
 * run, on a module that has not met them yet. The first failure ends the run.
 */

#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "oracle_trial.h"

#define EXIT_SKIP	4
#define FAST_PINGS_MS	10
#define IDLE_MS		(5 * 60 * 1000)
/* Oracle's longest datagram, with pages of 4 KiB. */
#define MIB_AND_A_PAGE	(MIB + 4 * KIB)
#define SMALL_RCVBUF	(64 * KIB)
#define SUMS		384
#define COOKIE_BIT_31	0x8000000000000000ULL
#define SAMPLE_COOKIE	0x8765a00012345678ULL

jmp_buf on_failure;
static __u32 next_index;

static void model_sends(struct model *model, __u32 len)
{
	send_to_app(model, model_datagram(model, pattern(next_index++), len), 0);
}

static void app_sends(struct model *model, __u32 len)
{
	struct order order = { .task = APP_SEND, .index = next_index++, .len = len };

	expect_at_model(APP_PORT, pattern(order.index), len, 0, 0);
	give_order(model, order);
}

static void exchange(struct model *model, __u32 len)
{
	model_sends(model, len);
	app_sends(model, len);
	collect(model);
}

static void await_connection(struct model *model, bool ours)
{
	UNTIL(model->session.up);
	check(model->session.ours == ours, "the connection is from %s request",
	      ours ? "rdsx's" : "the model's");
}

static void connect_unwatched(struct model *model)
{
	__u32 rejected = model->rejected;

	model_connect(model);
	UNTIL(model->session.up || model->rejected > rejected);
	check(model->rejected == rejected, "rdsx has rejected a request that crossed none");
	await_connection(model, true);
}

/* The subscription shows whether rdsx sees a restart. */
static void model_connects(struct model *model)
{
	connect_unwatched(model);
	app_do(model, APP_SUBSCRIBE);
}

static void rdsx_connects(struct model *model)
{
	app_do(model, APP_SUBSCRIBE);
	await_connection(model, false);
}

static void use_heartbeats(struct model *model, enum generation generation, int interval_ms)
{
	model->settings.generation = generation;
	model->settings.ping_interval_ms = interval_ms;
}

static void await_pongs(struct model *model, __u32 more)
{
	__u32 pongs = model->pongs + more;

	UNTIL(model->pongs >= pongs);
}

/* Returns with the last datagram a ping, which has been answered and acknowledged. */
static void beat(struct model *model, enum generation generation)
{
	use_heartbeats(model, generation, FAST_PINGS_MS);
	await_pongs(model, 3);
	model->settings.ping_interval_ms = 0;
	UNTIL(model_is_quiet(model));
}

static void heartbeats(int generation)
{
	struct model *model = &higher;
	__u32 pongs;

	/* But for generation A, the first ping goes as soon as the connection is up. */
	use_heartbeats(model, generation, generation == GENERATION_A ? 0 : FAST_PINGS_MS);
	model_connects(model);
	exchange(model, 100);
	beat(model, generation);
	check_nothing_more();

	/* Pongs fall due while rdsx is between fragments. */
	use_heartbeats(model, generation, 1);
	pongs = model->pongs;
	for (int round = 0; round < 4 || model->pongs < pongs + 4; round++) {
		app_sends(model, 200 * KIB);
		exchange(model, round);
	}
}

static void heartbeats_when_rdsx_connects(int generation)
{
	use_heartbeats(&lower, generation, FAST_PINGS_MS);
	rdsx_connects(&lower);
	beat(&lower, generation);
	exchange(&lower, 100);
}

/* It is new to rdsx, since the link lost it. No other ping could earn the pong. */
static void lost_ping_is_resent(int generation)
{
	struct model *model = &higher;

	model_connects(model);
	beat(model, generation);
	model->session.cut_after = 0;
	use_heartbeats(model, generation, FAST_PINGS_MS);
	UNTIL(model->session.pinged_at && model->posted == model->next_seq - 1);
	model->settings.ping_interval_ms = 0;
	model_break(model);
	await_pongs(model, 1);
}

/* A second pong would show that the ping had not advanced the expected number. */
static void answered_ping_is_resent(int generation)
{
	struct model *model = &higher;
	__u64 datagram;

	model_connects(model);
	datagram = model->next_seq;
	exchange(model, 100);
	beat(model, generation);
	/* Earlier cases may have left room for more pongs. */
	model->pings = model->pongs;
	model_repeat(model, model->posted);
	model_repeat(model, datagram);
	settle(model);
	exchange(model, 100);
}

/* Each end answers the other's, which differ from heartbeats by a source port. */
static void ordinary_pings(int generation)
{
	struct model *model = &higher;
	struct order ping = { .task = APP_SEND, .peer = with_port(model->qp.local, 0) };

	use_heartbeats(model, generation, FAST_PINGS_MS);
	model_connects(model);
	model_send(model, (struct frame) { .sport = MODEL_PORT });
	expect_at_model(0, NULL, 0, 0, 0);
	give_order(model, ping);
	expect_at_app(model, 0, NULL, 0, 0);
}

/* If only the second fails, that is for its length. */
static void model_sends_long(int len)
{
	model_connects(&higher);
	model_sends(&higher, MIB);
	settle(&higher);
	model_sends(&higher, len);
}

static void rdsx_sends_long(int len)
{
	model_connects(&higher);
	app_sends(&higher, len);
}

/* No other case of the group uses this address, so rdsx does not know its peer yet. */
static void rdsx_queues_long(int len)
{
	app_sends(&lower, len);
	await_connection(&lower, false);
}

/*
 * Payloads of one word, which is its own sum. In the first 256 each half of a folded
 * sum runs through the values that could pass for an extension's type.
 */
static const __u32 *summed_word(__u32 i, __u8 extension)
{
	static __u32 words[SUMS];
	__u32 types = (i >> 4 & 15) << 8 | (i & 15);

	if (i >= 256)
		words[i] = i * 0x9e3779b1;
	else
		words[i] = extension == EXT_SUM ? 0xffff - types : types << 16 | types;
	return &words[i];
}

static struct frame summed_datagram(const struct model *model, __u32 i)
{
	return model_datagram(model, summed_word(i, model->settings.sum), sizeof(__u32));
}

static void connect_with_sums(struct model *model, __u8 extension)
{
	model->settings.generation = GENERATION_C;
	model->settings.sum = extension;
	model_connects(model);
}

/* The old sum leaves no room for a cookie, and none may be read into it. */
static void sums(int extension)
{
	connect_with_sums(&higher, extension);
	for (__u32 i = 0; i < SUMS; i++) {
		send_to_app(&higher, summed_datagram(&higher, i),
			    extension == EXT_SUM ? SAMPLE_COOKIE + i : 0);
		if (i % 64 == 63)
			collect(&higher);
	}
	exchange(&higher, 40001);
}

/* Returns the cookie, which has come with a datagram, of pattern(@index). */
static __u64 borrow(struct model *model, __u32 flags, __u32 index)
{
	struct order order = { .task = APP_LEND, .flags = flags, .index = index };
	__u64 cookie = give_order(model, order).cookie;

	expect_at_model(APP_PORT, pattern(index), NOTICE_BYTES, cookie, 0);
	collect(model);
	return cookie;
}

/* A use-once region has gone by the time that its announcement is read. */
static __u64 give_back(__u64 cookie, __u32 flags)
{
	struct order order = { .task = APP_FREE, .cookie = cookie };
	struct result result = try_order(NULL, order);
	int error = flags & RDSX_REGION_USE_ONCE ? -EINVAL : 0;

	check(result.error == error, "freeing the announced %s region gives %d, not %d",
	      error ? "use-once" : "lasting", result.error, error);
	return result.hash;
}

static void sums_and_keys(int extension)
{
	struct model *model = &higher;

	connect_with_sums(model, extension);
	for (__u32 i = 0; i < SUMS; i += 17) {
		__u64 cookie = borrow(model, RDSX_REGION_USE_ONCE, next_index++);
		struct frame datagram = summed_datagram(model, i);

		model_operate(model, IBV_WR_RDMA_READ, cookie, 0, NOTICE_BYTES);
		model_announce(&datagram, IBV_WR_RDMA_READ, cookie, NOTICE_BYTES);
		send_to_app(model, datagram, 0);
		collect(model);
		give_back(cookie, RDSX_REGION_USE_ONCE);
	}
}

/* Oracle puts neither before a cookie, but only that shows a wrong size. */
static void extension_and_cookie(int extension)
{
	connect_with_sums(&higher, 0);
	for (__u64 value = 0; value < 16; value++) {
		struct frame datagram = model_datagram(&higher, pattern(next_index++), 10);

		extension_add(&datagram, extension, value * 0x01010101);
		send_to_app(&higher, datagram, SAMPLE_COOKIE);
	}
}

static void await_map(struct model *model, bool congested)
{
	__u8 expected[MAP_BYTES] = { [APP_PORT / 8] = congested << APP_PORT % 8 };

	UNTIL(model->session.maps && model->their_map[APP_PORT / 8] == expected[APP_PORT / 8]);
	for (int at = 0; at < MAP_BYTES; at++)
		check(model->their_map[at] == expected[at], "byte %d of rdsx's map is %#x, not 0",
		      at, model->their_map[at]);
}

static void congest_both_ways(struct model *model)
{
	struct order attempt = { .task = APP_SEND, .flags = MSG_DONTWAIT, .len = 1 };
	int error;

	await_map(model, false);
	give_order(NULL, (struct order) { .task = APP_RCVBUF, .len = SMALL_RCVBUF });
	model_sends(model, SMALL_RCVBUF + 1);
	await_map(model, true);
	collect(model);
	await_map(model, false);

	model_congest(model, true);
	settle(model);
	error = try_order(model, attempt).error;
	check(error == -ENOBUFS, "sending to a congested port gives %d, not %d", error, -ENOBUFS);
	model_congest(model, false);
	exchange(model, 1);
}

/* rdsx's buffers must hold the largest fragment, as they do by default. */
static void use_fragments(struct model *model)
{
	__u32 offer = model->settings.largest_fragment;
	__u32 size = is_fragment_size(offer) ? offer : FRAGMENT_BYTES;
	const __u32 lengths[] = { 0, size - 1, size, size + 1, 2 * size, 3 * size + 5 };

	check(model->session.fragment == size, "the fragment size is %u, not %u",
	      model->session.fragment, size);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		model_sends(model, lengths[i]);
		app_sends(model, lengths[i]);
	}
	collect(model);
	congest_both_ways(model);
}

static void model_offers(int size)
{
	higher.settings.largest_fragment = size;
	model_connects(&higher);
	use_fragments(&higher);
}

static void model_accepts(int size)
{
	lower.settings.largest_fragment = size;
	rdsx_connects(&lower);
	use_fragments(&lower);
}

/* As Oracle does after a reject without a code, if it has never been connected. */
static void falls_back_to_3_1(int size)
{
	higher.settings.version = VERSION_3_1;
	model_offers(size);
}

static void peer_has_only_3_1(int size)
{
	lower.settings.has_only_3_1 = true;
	rdsx_connects(&lower);
	exchange(&lower, size);
}

/* On a device with few segments, such a payload does not fit a fragment as it lies. */
static void zero_copy_fills_each_fragment(int len)
{
	struct order order = { .task = APP_SEND_LENT, .index = next_index++, .len = len };

	model_connects(&higher);
	check(higher.session.fragment == LARGEST_FRAGMENT, "the fragment size is only %u",
	      higher.session.fragment);
	expect_at_model(APP_PORT, pattern(order.index), len, 0, 0);
	give_order(&higher, order);
}

/* On return each end has a request under way, and has not seen the other's. */
static void cross(struct model *model)
{
	/* However slow the hosts are, the attempt stays young. */
	model->settings.yield_after_ms = 2 * WAIT_MS;
	model->settings.holds_requests = true;
	app_do(model, APP_SUBSCRIBE);
	UNTIL(model->held.id);
	model_connect(model);
}

/* Oracle yields to a lower address in any case, so rdsx must not. */
static void crossing_rdsx_lower(int size)
{
	struct model *model = &higher;
	__u32 rejected = model->rejected;

	cross(model);
	UNTIL(model->session.up || model->rejected > rejected);
	check(model->rejected > rejected,
	      "both ends yield: rdsx has the lower address, and accepts a request that crosses");
	check(get_be(model->qp.data, 4), "the reject has no code: Oracle would try 3.1");
	model_release_request(model);
	await_connection(model, false);
	exchange(model, size);
}

static void crossing_rdsx_higher(int rejects_first)
{
	struct model *model = &lower;
	__u32 rejected = model->rejected;

	cross(model);
	if (rejects_first)
		model_release_request(model);
	UNTIL(model->session.up || model->rejected > rejected);
	check(model->rejected == rejected,
	      "neither end yields: rdsx has the higher address, and rejects a crossing request");
	if (!rejects_first)
		model_release_request(model);
	await_connection(model, true);
	exchange(model, 20000);
}

static void operate_on_rdsx(struct model *model, enum ibv_wr_opcode opcode, __u32 flags)
{
	static __u8 expected[APP_REGION_BYTES];
	const __u32 offset = 4099, len = APP_REGION_BYTES - offset, index = next_index++;
	struct frame datagram = model_datagram(model, pattern(index), NOTICE_BYTES);
	__u64 cookie = borrow(model, flags, index);

	check(!(cookie & COOKIE_BIT_31) == !(flags & RDSX_REGION_USE_ONCE),
	      "a region with flags %#x has the cookie %#llx", flags, cookie);
	memcpy(expected, pattern(index), APP_REGION_BYTES);
	memcpy(model->qp.send, pattern(index + 1), len);
	model_operate(model, opcode, cookie, offset, len);
	if (opcode == IBV_WR_RDMA_WRITE)
		memcpy(expected + offset, pattern(index + 1), len);
	else
		check(!memcmp(model->qp.send, expected + offset, len),
		      "a Read gives other bytes than rdsx's region has");

	model_announce(&datagram, opcode, cookie, len);
	send_to_app(model, datagram, 0);
	collect(model);
	check(give_back(cookie, flags) == hash_of(expected, APP_REGION_BYTES),
	      "rdsx's region has the wrong bytes after a %s",
	      opcode == IBV_WR_RDMA_WRITE ? "Write" : "Read");
}

static void model_operates(int opcode)
{
	use_heartbeats(&higher, GENERATION_C, FAST_PINGS_MS);
	model_connects(&higher);
	operate_on_rdsx(&higher, opcode, 0);
	operate_on_rdsx(&higher, opcode, RDSX_REGION_USE_ONCE);
}

/* At the region's end, which for the highest base is at 4 GiB. */
static void operate_on_model(struct model *model, __u8 *bytes, __u64 cookie, __u32 flags)
{
	const __u32 len = 100001, offset = MIB - len;
	struct order order = {
		.task = APP_OPERATE,
		.flags = flags,
		.index = next_index++,
		.len = len,
		.cookie = cookie,
		.offset = offset,
	};
	const __u8 *before = pattern(order.index + 1);
	const __u8 *after = flags & RDS_RDMA_READWRITE ? pattern(order.index) : before + offset;
	struct result result;

	memcpy(bytes, before, MIB);
	send_to_app(model, model_datagram(model, before, NOTICE_BYTES), cookie);
	collect(model);
	result = give_order(model, order);
	check(result.status == RDS_RDMA_SUCCESS, "an operation on cookie %#llx ends as: %s", cookie,
	      rdsx_status_name(result.status));
	expect_at_model(APP_PORT, pattern(order.index), NOTICE_BYTES, 0, (__u32)cookie);
	collect(model);
	check(result.hash == hash_of(after, len), "the application has the wrong bytes");
	check(!memcmp(bytes, before, offset) && !memcmp(bytes + offset, after, len),
	      "the model's region has the wrong bytes");
}

/* Oracle's bases set the bits that mean use-once and charted between rdsx hosts. */
static void rdsx_operates(int flags)
{
	static const __u64 bases[] = { 0x80000000, 0xfff00000 };
	__u8 *bytes = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(bytes != MAP_FAILED, "mmap: %m");
	use_heartbeats(&higher, GENERATION_C, FAST_PINGS_MS);
	model_connects(&higher);
	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		struct ibv_mr *mr = ibv_reg_mr_iova(device.pd, bytes, MIB, bases[i],
						    IBV_ACCESS_LOCAL_WRITE |
						    IBV_ACCESS_REMOTE_WRITE |
						    IBV_ACCESS_REMOTE_READ);

		check(mr, "ibv_reg_mr_iova: %m");
		/* The second shows that the key has outlived the first. */
		operate_on_model(&higher, bytes, bases[i] << 32 | mr->rkey, flags);
		operate_on_model(&higher, bytes, bases[i] << 32 | mr->rkey, flags);
		ibv_dereg_mr(mr);
	}
	munmap(bytes, MIB);
}

/*
 * The model has @arrivals of rdsx's datagrams, and sends its own. The link loses all
 * but @cut_after of those frames, and with 0 the acks before them too.
 */
static void reset_in_flight(struct model *model, bool by_rdsx, int cut_after, __u32 arrivals)
{
	static const __u32 lengths[] = { 100, 40000, 0, 70000, 1, 5000 };
	__u32 connections = model->connections;

	if (!cut_after)
		model->session.cut_after = 0;
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		app_sends(model, lengths[i]);
	UNTIL(model->delivered - model->read >= arrivals);
	model->session.cut_after = cut_after;
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		model_sends(model, lengths[i]);
	UNTIL(model->posted == model->next_seq - 1);
	/* This one may be anywhere when the reset comes. */
	app_sends(model, 300 * KIB);

	model->settings.may_break = true;
	if (by_rdsx)
		app_do(model, APP_RESET);
	else
		model_break(model);
	UNTIL(model->connections > connections);
	settle(model);
	model->settings.may_break = false;
}

static void resets(struct model *model, enum generation generation, bool by_rdsx)
{
	__u32 duplicates = model->duplicates;

	use_heartbeats(model, generation, FAST_PINGS_MS);
	model_connects(model);
	settle(model);
	reset_in_flight(model, by_rdsx, 0, 6);
	check(model->duplicates > duplicates, "rdsx has not resent what was unacknowledged");
	/* Some get through, and one only in part. */
	reset_in_flight(model, by_rdsx, 8, 1);
	reset_in_flight(model, by_rdsx, UNCUT, 0);
	await_pongs(model, 1);
}

/* Its adapter has the last ack, but it has not read that when the connection breaks. */
static void ack_is_discarded(int count)
{
	struct model *model = &lower;

	model_connects(model);
	for (int i = 0; i < count; i++)
		settle(model);
	/* This follows the ack's completion at rdsx. */
	app_sends(model, 100);
	collect(model);
	model->settings.may_break = true;
	model_stop(model);
	model->acked--;
	model_connect(model);
	settle(model);
	check(!check_nothing_more().restarts, "rdsx takes a resent datagram for a restart");
}

static void resets_with_lower(int by_rdsx)
{
	resets(&lower, GENERATION_B, by_rdsx);
}

static void resets_with_higher(int by_rdsx)
{
	resets(&higher, GENERATION_C, by_rdsx);
}

/* A socket uses one association, which rdsx therefore probes. None uses the other. */
static void idle(int ms)
{
	/* One pong at the start, and one for each longest interval. */
	__u32 least = 1 + ms / (PING_INTERVAL_MS * 3 / 2 + 1000);
	__u32 pongs[] = { lower.pongs, higher.pongs };
	int64_t end;

	use_heartbeats(&lower, GENERATION_B, PING_INTERVAL_MS);
	use_heartbeats(&higher, GENERATION_C, PING_INTERVAL_MS);
	connect_unwatched(&lower);
	connect_unwatched(&higher);
	settle(&higher);
	app_do(&higher, APP_SUBSCRIBE);
	end = rdsx_now_ms() + ms;
	while (serve(end))
		;
	check(lower.pongs - pongs[0] >= least && higher.pongs - pongs[1] >= least,
	      "there were %u and %u pongs, not %u or more of each", lower.pongs - pongs[0],
	      higher.pongs - pongs[1], least);
	check(!check_nothing_more().downs, "rdsx reports that the peer was down");
	exchange(&lower, 20000);
	exchange(&higher, 20000);
}

static const struct oracle_case {
	const char *group;
	const char *name;
	void (*run)(int argument);
	int argument;
} cases[] = {
	{ "heartbeats", "heartbeats_a", heartbeats, GENERATION_A },
	{ "heartbeats", "heartbeats_b", heartbeats, GENERATION_B },
	{ "heartbeats", "heartbeats_c", heartbeats, GENERATION_C },
	{ "heartbeats", "heartbeats_when_rdsx_connects", heartbeats_when_rdsx_connects,
	  GENERATION_C },
	{ "heartbeats", "lost_ping_is_resent", lost_ping_is_resent, GENERATION_B },
	{ "heartbeats", "answered_ping_is_resent", answered_ping_is_resent, GENERATION_C },
	{ "heartbeats", "ordinary_pings", ordinary_pings, GENERATION_C },

	{ "lengths", "model_sends_a_page_more", model_sends_long, MIB_AND_A_PAGE },
	{ "lengths", "model_sends_64_kib_more", model_sends_long, LONGEST_DATAGRAM },
	{ "lengths", "rdsx_sends_a_page_more", rdsx_sends_long, MIB_AND_A_PAGE },
	{ "lengths", "rdsx_queues_a_page_more", rdsx_queues_long, MIB_AND_A_PAGE },

	{ "extensions", "sum_and_cookie", sums, EXT_SUM },
	{ "extensions", "old_sum_alone", sums, EXT_OLD_SUM },
	{ "extensions", "sum_and_key", sums_and_keys, EXT_SUM },
	{ "extensions", "old_sum_and_key", sums_and_keys, EXT_OLD_SUM },
	{ "extensions", "capabilities_and_cookie", extension_and_cookie, EXT_CAPABILITIES },
	{ "extensions", "lane_and_cookie", extension_and_cookie, EXT_LANE },

	{ "fragments", "model_offers_4096", model_offers, 4096 },
	{ "fragments", "model_offers_8192", model_offers, 8192 },
	{ "fragments", "model_offers_12288", model_offers, 12288 },
	{ "fragments", "model_offers_16384", model_offers, 16384 },
	{ "fragments", "model_accepts_4096", model_accepts, 4096 },
	{ "fragments", "model_accepts_8192", model_accepts, 8192 },
	{ "fragments", "model_accepts_12288", model_accepts, 12288 },
	{ "fragments", "model_accepts_16384", model_accepts, 16384 },
	{ "fragments", "falls_back_to_3_1", falls_back_to_3_1, 16384 },
	{ "fragments", "peer_has_only_3_1", peer_has_only_3_1, 20000 },
	{ "zero_copy", "zero_copy_fills_each_fragment", zero_copy_fills_each_fragment, 100000 },

	{ "crossing", "crossing_rdsx_lower", crossing_rdsx_lower, 20000 },
	{ "crossing", "crossing_rdsx_higher", crossing_rdsx_higher, false },
	{ "crossing", "crossing_rdsx_higher_is_rejected", crossing_rdsx_higher, true },

	{ "rdma", "model_reads", model_operates, IBV_WR_RDMA_READ },
	{ "rdma", "model_writes", model_operates, IBV_WR_RDMA_WRITE },
	{ "rdma", "rdsx_reads", rdsx_operates, 0 },
	{ "rdma", "rdsx_writes", rdsx_operates, RDS_RDMA_READWRITE },

	{ "resets", "lower_model_resets", resets_with_lower, false },
	{ "resets", "higher_model_resets", resets_with_higher, false },
	{ "resets", "rdsx_resets_lower_model", resets_with_lower, true },
	{ "resets", "rdsx_resets_higher_model", resets_with_higher, true },
	{ "resets", "ack_is_discarded", ack_is_discarded, 2 },

	{ "idle", "idle_for_five_minutes", idle, IDLE_MS },
};

static bool is_chosen(const struct oracle_case *one, const char *name)
{
	return !strcmp(name, one->group) || !strcmp(name, one->name);
}

static void check_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (is_chosen(&cases[i], name))
			return;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		fprintf(stderr, "%-12s%s\n", cases[i].group, cases[i].name);
	errx(2, "no group or case is called '%s': give one of those above", name);
}

static int run_cases(struct sockaddr_in target, struct sockaddr_in low, struct sockaddr_in high,
		     const char *name)
{
	/* Static, to outlast the jump. */
	static const char *current = "start";
	static int count;

	if (setjmp(on_failure)) {
		describe_models();
		printf("not ok %d %s\n", count + 1, current);
		return 1;
	}
	oracle_trials_begin(target, low, high);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t start = rdsx_now_ms();

		if (!is_chosen(&cases[i], name))
			continue;
		current = cases[i].name;
		oracle_trial_begin();
		cases[i].run(cases[i].argument);
		oracle_trial_end();
		printf("ok %d %s # %lld ms\n", ++count, current,
		       (long long)(rdsx_now_ms() - start));
	}
	printf("1..%d\n", count);
	return 0;
}

int main(int argc, char **argv)
{
	struct sockaddr_in target, low, high;

	if (argc != 5)
		errx(2, "give three addresses and a group or case: %s",
		     "oracle_peer TARGET LOWER HIGHER NAME");
	target = parse_address(argv[1]);
	low = parse_address(argv[2]);
	high = parse_address(argv[3]);
	if (ntohl(low.sin_addr.s_addr) >= ntohl(target.sin_addr.s_addr) ||
	    ntohl(high.sin_addr.s_addr) <= ntohl(target.sin_addr.s_addr))
		errx(2, "TARGET must lie between LOWER and HIGHER");
	check_name(argv[4]);

	setvbuf(stdout, NULL, _IOLBF, 0);
	device_open(low);
	if (device.iwarp)
		errx(EXIT_SKIP, "Oracle's RDS has no iWARP");
	return run_cases(target, low, high, argv[4]);
}
