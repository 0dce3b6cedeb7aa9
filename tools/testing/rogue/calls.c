// SPDX-License-Identifier: GPL-2.0-only
/* Calls that are malformed, repeated or aimed amiss, and addresses that a chart gives. */

#include <errno.h>

#include "trial.h"

#define WORD_BYTES	8
/* No byte of it is 0, nor of a small multiple. */
#define ONES		0x0101010101010101ULL

static __u64 next_id;

static struct call lookup(__u64 cookie, __u64 at)
{
	return (struct call) {
		.type = LOOKUP,
		.key = cookie,
		.id = next_id++,
		.addr = at,
		.cookie_offset = cookie >> 32,
	};
}

static struct call addition(__u64 cookie, __u64 at, __u64 add)
{
	return (struct call) {
		.type = ADD,
		.key = cookie,
		.id = next_id++,
		.addr = (cookie >> 32) + at,
		.add = add,
	};
}

/* The answer of that number on this QP, which must be to @call. */
static struct outcome await_outcome(__u32 number, const struct call *call, __u8 status)
{
	struct outcome outcome;

	AWAIT(&rogue, rogue.heard.nr_outcomes > number);
	outcome = rogue.heard.outcomes[number % CALL_SLOTS];
	check(outcome.slot == call->slot && outcome.id == call->id,
	      "the answer has slot %u and id %#llx, not %u and %#llx", outcome.slot, outcome.id,
	      call->slot, call->id);
	check(outcome.status == status, "a call of type %u at %#llx has status %u, not %u",
	      call->type, call->addr, outcome.status, status);
	check(!!outcome.nr_windows == (call->type == LOOKUP && status == DONE),
	      "a call of type %u has got %u windows", call->type, outcome.nr_windows);
	return outcome;
}

static struct outcome make_call(struct call call, __u8 status)
{
	__u32 number = rogue.nr_calls;

	expect_count(LOOKUPS_SERVED, call.type == LOOKUP);
	conn_frame(&rogue, call_frame(call));
	return await_outcome(number, &call, status);
}

/* The connection stays, as run_case() checks. */
static void is_declined(struct call call)
{
	make_call(call, REFUSED);
}

static void check_old(struct outcome outcome, __u64 old)
{
	check(outcome.value == old, "the old value is %#llx, not %#llx", outcome.value, old);
}

static void runs(struct call call, __u64 old)
{
	expect_count(ATOMICS_SERVED, 1);
	check_old(make_call(call, DONE), old);
}

static void is_replayed(struct call call, __u64 old)
{
	expect_count(ATOMICS_REPLAYED, 1);
	check_old(make_call(call, DONE), old);
}

static void check_word(__u64 cookie, __u64 at, __u64 value)
{
	runs(addition(cookie, at, 0), value);
}

/* But for what @spoil does to it, the call would change a live region. */
static void malformed(struct frame (*spoil)(struct call call))
{
	__u64 cookie = add_region(SINK, 0);
	struct frame frame = spoil(addition(cookie, 0, ONES));
	__u32 outcomes = rogue.heard.nr_outcomes;

	refused(frame);
	check(rogue.heard.nr_outcomes == outcomes, "rdsx has answered");
	check_free(cookie, 0, 0);
}

static struct frame a_byte_short(struct call call)
{
	struct frame frame = call_frame(call);

	frame.size--;
	return frame;
}

static struct frame of_type_0(struct call call)
{
	call.type = 0;
	return call_frame(call);
}

static struct frame of_an_unknown_type(struct call call)
{
	call.type = END_OF_CALLS;
	return call_frame(call);
}

static struct frame in_slot_64(struct call call)
{
	call.slot = CALL_SLOTS;
	return call_frame(call);
}

static void call_of_55_bytes(void)
{
	malformed(a_byte_short);
}

static void call_of_type_0(void)
{
	malformed(of_type_0);
}

static void call_of_an_unknown_type(void)
{
	malformed(of_an_unknown_type);
}

static void call_in_slot_64(void)
{
	malformed(in_slot_64);
}

static void call_without_the_greetings_flag(void)
{
	greet_without_the_flag();
	malformed(call_frame);
}

static void calls_without_awaiting_answers(void)
{
	expect_any_count(LOOKUPS_SERVED);
	connect_unanswerable();
	refused_when_repeated(call_frame(lookup(0, 0)), MANY_FRAMES);
}

static void answer_without_a_call(void)
{
	static const __u8 done[ANSWER_BYTES];

	refused((struct frame) { .kind = ANSWER, .payload = done, .size = sizeof(done) });
}

static void call_with_a_long_payload(void)
{
	struct call call = lookup(0, 0);
	struct frame frame = call_frame(call);
	__u32 number = rogue.nr_calls;

	frame.size = FRAGMENT_BYTES;
	expect_count(LOOKUPS_SERVED, 1);
	conn_frame(&rogue, frame);
	await_outcome(number, &call, REFUSED);
}

/* The ranges make it a charted region. */
static void unknown_keys(struct call (*aim)(__u64 cookie, __u64 at))
{
	__u64 cookie = add_region(SINK, RDSX_REGION_EVENT_RANGES);

	is_declined(aim(0, 0));
	is_declined(aim(cookie ^ 1, 0));
	check_free(cookie, 0, 0);
	is_declined(aim(cookie, 0));
}

static struct call increment(__u64 cookie, __u64 at)
{
	return addition(cookie, at, ONES);
}

static void atomic_on_an_unknown_key(void)
{
	unknown_keys(increment);
}

static void lookup_of_an_unknown_key(void)
{
	unknown_keys(lookup);
}

static void atomic_repeated(void)
{
	__u64 cookie = add_region(SINK, 0);
	struct call call = increment(cookie, 0);

	runs(increment(cookie, 0), 0);
	runs(call, ONES);
	is_replayed(call, ONES);
	runs(increment(cookie, 0), 2 * ONES);
	check_word(cookie, 0, 3 * ONES);
	check_free(cookie, 0, WORD_BYTES);
}

/* Its answer outlasts the QP, an atomic in another slot, and the region. */
static void atomic_repeated_on_a_new_connection(void)
{
	__u64 cookie = add_region(SINK, 0);
	struct call call = increment(cookie, 0);

	runs(increment(cookie, 0), 0);
	call.slot = CALL_SLOTS - 1;
	runs(call, ONES);
	reconnect();
	is_replayed(call, ONES);
	check_word(cookie, 0, 2 * ONES);
	check_free(cookie, 0, WORD_BYTES);
	is_replayed(call, ONES);
}

/* They run and are answered in the order of the calls, not in that of the slots. */
static void atomics_in_all_slots(void)
{
	__u64 cookie = add_region(SINK, 0);
	struct call calls[CALL_SLOTS];
	__u32 first = rogue.nr_calls;

	expect_count(ATOMICS_SERVED, CALL_SLOTS);
	for (int i = 0; i < CALL_SLOTS; i++) {
		calls[i] = increment(cookie, 0);
		calls[i].slot = CALL_SLOTS - 1 - i;
		conn_frame(&rogue, call_frame(calls[i]));
	}
	for (int i = 0; i < CALL_SLOTS; i++)
		check_old(await_outcome(first + i, &calls[i], DONE), i * ONES);
	check_free(cookie, 0, WORD_BYTES);
}

static void atomics_with_masks(void)
{
	__u64 cookie = add_region(SINK, 0);
	struct call call = addition(cookie, 0, 1);

	runs(addition(cookie, 0, 0x1ff), 0);
	call.no_carry = 0x80;
	runs(call, 0x1ff);

	call = addition(cookie, 0, 0);
	call.type = SWAP;
	call.compare = 0x1aa;
	call.compare_mask = 0xf00;
	call.swap = 0xabcd;
	call.swap_mask = 0xff00;
	runs(call, 0x100);
	/* Now the comparison fails. */
	call.id = next_id++;
	call.swap = 0;
	runs(call, 0xab00);
	check_word(cookie, 0, 0xab00);
	check_free(cookie, 0, 1);
}

static void atomic_on_an_unaligned_word(void)
{
	__u64 cookie = add_region(SINK, 0);

	for (int at = 1; at < WORD_BYTES; at++)
		is_declined(increment(cookie, at));
	check_free(cookie, 0, 0);
}

static void atomic_outside_the_region(void)
{
	static const __u64 places[] = {
		-WORD_BYTES, REGION_BYTES, 1ULL << 31, 1ULL << 32, 1ULL << 56, 1ULL << 63,
	};
	__u64 cookie = add_region(SINK, 0);

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		is_declined(increment(cookie, places[i]));
	runs(increment(cookie, REGION_BYTES - WORD_BYTES), 0);
	check_free(cookie, 0, WORD_BYTES);
}

static void atomic_without_both_rights(void)
{
	__u64 readable = add_region(SINK, RDSX_REGION_READ_ONLY);
	__u64 writable = add_region(SINK, RDSX_REGION_WRITE_ONLY);

	is_declined(increment(readable, 0));
	is_declined(increment(writable, 0));
	check_free(readable, 0, 0);
	check_free(writable, 0, 0);
}

static struct call sync_of(__u64 cookie, __u64 at, __u32 len)
{
	struct call call = addition(cookie, at, 0);

	call.type = SYNC;
	call.len = len;
	return call;
}

static void syncs_within_and_outside_the_region(void)
{
	__u64 cookie = add_region(SINK, 0);

	conn_write(&rogue, cookie, NULL);
	check_old(make_call(sync_of(cookie, 0, REGION_BYTES), DONE), 0);
	is_declined(sync_of(cookie, 1, REGION_BYTES));
	is_declined(sync_of(cookie, 1, UINT32_MAX));
	is_declined(sync_of(cookie, -1, 1));
	check_free(cookie, 0, WRITE_BYTES);
	is_declined(sync_of(cookie, 0, 1));
}

/* Of a region with RDSX_REGION_EVENT_RANGES and every right. */
static struct outcome chart_of(__u64 cookie)
{
	struct outcome chart;

	check(cookie >> 32 & CHARTED, "the cookie %#llx is not charted", cookie);
	chart = make_call(lookup(cookie, REGION_BYTES - 1), DONE);
	check(chart.flags == (READS | WRITES | WANTS_RANGES) && chart.nr_windows == 1 &&
	      chart.window_len == REGION_BYTES,
	      "the chart has the flags %#x and %u windows, the first of %u bytes", chart.flags,
	      chart.nr_windows, chart.window_len);
	check(chart.value >> 32 && !(chart.end >> 56) && chart.start == chart.value &&
	      chart.end == chart.start + REGION_BYTES,
	      "the cookie stands for %#llx, in a chart from %#llx to %#llx", chart.value,
	      chart.start, chart.end);
	return chart;
}

static void lookup_outside_the_region(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_EVENT_RANGES);

	chart_of(cookie);
	is_declined(lookup(cookie, REGION_BYTES));
	is_declined(lookup(cookie, UINT64_MAX));
	/* As a stale cookie would be, whose key has come round. */
	is_declined(lookup(cookie ^ 1ULL << 61, 0));
	is_declined(lookup(cookie + ((__u64)REGION_BYTES << 32), 0));
	check_free(cookie, 0, 0);
}

/* It says just what the cookie does. Returns whether it serves only once. */
static bool chart_of_a_plain_cookie(__u64 cookie)
{
	struct call call = lookup(cookie, 0);
	struct outcome chart;

	check(!(cookie >> 32 & CHARTED), "the cookie %#llx is charted", cookie);
	/* Far more than the region has. */
	call.span = UINT32_MAX;
	chart = make_call(call, DONE);
	check((chart.flags & ~SERVES_ONCE) == (READS | WRITES) && chart.nr_windows == 1 &&
	      chart.window_len == REGION_BYTES && chart.window_key == (__u32)cookie,
	      "the chart has the flags %#x and %u windows, the first of %u bytes with the key %#x",
	      chart.flags, chart.nr_windows, chart.window_len, chart.window_key);
	check(chart.value == cookie >> 32 && chart.start == chart.value &&
	      chart.end == chart.start + REGION_BYTES,
	      "the cookie %#llx stands for %#llx, in a chart from %#llx to %#llx", cookie,
	      chart.value, chart.start, chart.end);
	return chart.flags & SERVES_ONCE;
}

static void lookup_of_a_cookie_that_is_not_charted(void)
{
	__u64 cookie = add_region(SINK, 0);

	chart_of_a_plain_cookie(cookie);
	is_declined(lookup(cookie, REGION_BYTES));
	is_declined(lookup(cookie ^ 1ULL << 61, 0));
	check_free(cookie, 0, 0);
	is_declined(lookup(cookie, 0));
}

static void lookup_of_a_use_once_region(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_USE_ONCE);

	check(chart_of_a_plain_cookie(cookie), "its chart may be kept");
	check_free(cookie, 0, 0);
}

static struct call far_increment(__u64 cookie, __u64 addr)
{
	struct call call = increment(cookie, 0);

	call.addr = addr;
	return call;
}

/* Both addresses of a word are the same word. A call has the key of the cookie. */
static void atomics_at_far_addresses(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_EVENT_RANGES);
	struct outcome chart = chart_of(cookie);

	runs(far_increment(cookie, chart.end - WORD_BYTES), 0);
	check_word(cookie, REGION_BYTES - WORD_BYTES, ONES);
	is_declined(far_increment(cookie, chart.start - WORD_BYTES));
	is_declined(far_increment(cookie, chart.start + 1));
	is_declined(far_increment(cookie, chart.end));
	is_declined(far_increment(chart.window_key, chart.start));
	check_free(cookie, 0, WORD_BYTES);
}

/* Returns once the witness has read a datagram which says that a byte was written there. */
static void announce_far(__u64 cookie, __u64 addr)
{
	struct frame frame = conn_datagram(&rogue, 1);

	frame.extensions[0] = EXT_FAR_WROTE;
	put_be(frame.extensions + 1, 4, cookie);
	put_be(frame.extensions + 5, 7, addr);
	put_be(frame.extensions + 12, 4, 1);
	deliver(frame);
	await_deliveries();
}

/* Only an address within it uses the region up. */
static void announces_far_addresses(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_EVENT_RANGES | RDSX_REGION_USE_ONCE);
	struct outcome chart = chart_of(cookie);

	announce_far(cookie, chart.start - 1);
	announce_far(cookie, chart.end + 1);
	announce_far(cookie, chart.start ^ 1ULL << 40);
	chart_of(cookie);
	announce_far(cookie, chart.start);
	is_declined(lookup(cookie, 0));
	check_free(cookie, -EINVAL, 0);
}

void call_cases(void)
{
	/* rdsx may remember those of an earlier run. */
	next_id = rogue.incarnation;

	RUN(call_of_55_bytes);
	RUN(call_of_type_0);
	RUN(call_of_an_unknown_type);
	RUN(call_in_slot_64);
	RUN(call_without_the_greetings_flag);
	RUN(calls_without_awaiting_answers);
	RUN(answer_without_a_call);
	RUN(call_with_a_long_payload);

	RUN(atomic_on_an_unknown_key);
	RUN(atomic_repeated);
	RUN(atomic_repeated_on_a_new_connection);
	RUN(atomics_in_all_slots);
	RUN(atomics_with_masks);
	RUN(atomic_on_an_unaligned_word);
	RUN(atomic_outside_the_region);
	RUN(atomic_without_both_rights);
	RUN(syncs_within_and_outside_the_region);

	RUN(lookup_of_an_unknown_key);
	RUN(lookup_outside_the_region);
	RUN(lookup_of_a_cookie_that_is_not_charted);
	RUN(lookup_of_a_use_once_region);
	RUN(atomics_at_far_addresses);
	RUN(announces_far_addresses);
}
