// SPDX-License-Identifier: GPL-2.0-only

#include <err.h>
#include <string.h>

#include "trial.h"

/* Each may have waited for WAIT_MS. */
#define MAX_FAILURES	4

jmp_buf on_failure;
struct conn rogue, innocent;
static int cases, failures;

/* Of the case under way. */
static struct trial {
	__u64 before[NR_COUNTERS];
	__u64 expected[NR_COUNTERS];
	bool unchecked[NR_COUNTERS];
	struct tally sent;
	struct tally delivered;
	struct query untune;
} trial;

/* The innocent never reconnects, so an answer shows that it has lost nothing. */
struct answer try_ask(struct query query)
{
	struct frame frame = conn_datagram(&innocent, sizeof(query));
	__u64 answers = innocent.heard.tally.count;

	frame.dport = QUERY_PORT;
	frame.flags = 0;
	frame.payload = (const __u8 *)&query;
	expect_count(DATAGRAMS_RECEIVED, 1);
	conn_send(&innocent, frame);
	AWAIT(&innocent, innocent.heard.tally.count > answers);
	return innocent.heard.answer;
}

static struct answer ask_query(struct query query)
{
	struct answer answer = try_ask(query);

	check(!answer.error, "the witness fails at request %u %s: %s", query.request,
	      query.name, strerror(-answer.error));
	return answer;
}

struct answer ask(enum request what, __u64 value)
{
	return ask_query((struct query) { .request = what, .value = value });
}

/* One tunable, until the case ends. */
void tune(const char *name, __u64 value)
{
	struct query query = { .request = ASK_TUNE, .value = value };

	snprintf(query.name, sizeof(query.name), "%s", name);
	query.value = ask_query(query).value;
	trial.untune = query;
}

static void untune(void)
{
	if (trial.untune.request == ASK_TUNE)
		ask_query(trial.untune);
	trial.untune = (struct query) {};
}

static struct answer drain(__u64 expected)
{
	struct query query = { .request = ASK_DRAIN, .value = expected, .tally = trial.delivered };
	struct answer answer = ask_query(query);

	trial.delivered = answer.tally;
	return answer;
}

void drain_sink(void)
{
	drain(0);
}

/* The witness has read all that was announced so far. */
void await_deliveries(void)
{
	drain(trial.sent.count);
}

/* Since the case began. */
__u64 counted(enum counter counter)
{
	return ask(ASK_COUNTERS, 0).counters[counter] - trial.before[counter];
}

__u64 add_region(enum owner owner, __u32 flags)
{
	struct query query = { .request = ASK_REGISTER, .foreign = owner, .value = flags };
	struct answer answer = try_ask(query);

	check(!answer.error, "cannot register a region: %s", strerror(-answer.error));
	return answer.value;
}

void check_free(__u64 cookie, int error, __u64 written)
{
	struct answer answer = try_ask((struct query) { .request = ASK_FREE, .value = cookie });

	check(answer.error == error, "RDS_FREE_MR gives %lld, not %d", answer.error, error);
	check(answer.value == written, "%llu bytes of the region have changed, not %llu",
	      answer.value, written);
}

__u64 freed_region(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_EVENTS);

	check_free(cookie, 0, 0);
	return cookie;
}

void expect_count(enum counter counter, __u64 more)
{
	trial.expected[counter] += more;
}

void expect_any_count(enum counter counter)
{
	trial.unchecked[counter] = true;
}

static void expect_delivery_from(struct conn *conn, const struct frame *datagram)
{
	tally_add(&trial.sent, conn->address, datagram->sport, datagram->payload, datagram->len);
	expect_count(DATAGRAMS_RECEIVED, 1);
	conn->last_valid = datagram->seq;
}

void expect_delivery(const struct frame *datagram)
{
	expect_delivery_from(&rogue, datagram);
}

/* Without a map from rdsx, it is open whether that saw the connection come up. */
void hang_up(void)
{
	if (!rogue.qp.open.id)
		return;
	if (rogue.heard.maps)
		expect_count(CONNECTIONS_LOST, 1);
	else
		expect_any_count(CONNECTIONS_LOST);
	qp_close(&rogue.qp);
}

/* rdsx, or its device, ends the connection. */
void expect_end(void)
{
	check(!conn_lasts(&rogue, WAIT_MS), "rdsx has kept the connection");
	check(rogue.heard.ack <= rogue.last_valid, "rdsx has acknowledged %llu, beyond %llu",
	      rogue.heard.ack, rogue.last_valid);
	hang_up();
}

/* The last frame was a protocol error, so a good one after it counts for nothing. */
void expect_refusal(void)
{
	conn_try_frame(&rogue, conn_datagram(&rogue, 16));
	expect_count(PROTOCOL_ERRORS, 1);
	expect_end();
}

void refused(struct frame frame)
{
	conn_frame(&rogue, frame);
	expect_refusal();
}

void refused_when_repeated(struct frame frame, int most)
{
	for (int i = 0; i < most && !rogue.qp.ended; i++)
		conn_try_frame(&rogue, frame);
	expect_count(PROTOCOL_ERRORS, 1);
	expect_end();
}

/* It must not even cost the connection that this address has. */
void check_rejected(const struct offer *offer)
{
	static struct conn second;

	conn_init(&second, "second request", rogue.qp.local, rogue.qp.remote);
	check(!conn_request(&second, offer), "rdsx has accepted the request");
	qp_close(&second.qp);
}

/*
 * rdsx connects by itself to report a bad cookie, and its request stands if ours
 * crosses it. It may reject ours for no other reason.
 */
void request(const struct offer *offer)
{
	__u64 crossings = counted(CONNECTIONS_CROSSED);

	hang_up();
	while (!conn_request(&rogue, offer)) {
		__u64 earlier = crossings;

		crossings = counted(CONNECTIONS_CROSSED);
		check(crossings > earlier, "rdsx has rejected the handshake");
	}
}

/* Greets, with so many buffers that are never posted again. */
void connect_deaf(unsigned int buffers)
{
	struct offer offer = conn_offer(&rogue);

	offer.buffers = buffers;
	if (device.iwarp)
		put_be(offer.bytes + AT_CREDITS, 4, offer.buffers);
	request(&offer);
	rogue.qp.deaf = true;
	conn_greet(&rogue);
}

/* With too few buffers for the greeting, the report and the map, rdsx cannot answer. */
void connect_unanswerable(void)
{
	struct note report = { .type = REPORT, .taken = rogue.taken, .arrived = rogue.taken };

	connect_deaf(2);
	conn_note(&rogue, report);
	AWAIT(&rogue, rogue.heard.frames);
}

/* The handshake has the feature, but the greeting does not say so. */
void greet_without_the_flag(void)
{
	struct frame greeting = { .kind = GREETING, .len = GREETING_MAGIC };
	struct offer offer = conn_offer(&rogue);

	greeting.seq = rogue.incarnation;
	request(&offer);
	conn_frame(&rogue, greeting);
	conn_exchange_maps(&rogue);
}

void reconnect(void)
{
	struct offer offer = conn_offer(&rogue);

	request(&offer);
	conn_greet(&rogue);
	conn_start(&rogue);
}

void deliver_from(struct conn *conn, struct frame datagram)
{
	expect_delivery_from(conn, &datagram);
	conn_send(conn, datagram);
	AWAIT(conn, conn->heard.ack == datagram.seq);
}

/* On return rdsx has dealt with all earlier frames too. */
void deliver(struct frame datagram)
{
	deliver_from(&rogue, datagram);
}

void deliver_from_innocent(void)
{
	deliver_from(&innocent, conn_datagram(&innocent, 100));
}

/* Each has a port of its own, since rdsx repeats pongs that were not acknowledged. */
struct frame next_ping(void)
{
	struct frame frame = conn_datagram(&rogue, 0);

	frame.sport = 10000 + frame.seq % 50000;
	frame.dport = 0;
	rogue.last_valid = frame.seq;
	expect_count(PINGS_RECEIVED, 1);
	return frame;
}

void ping(void)
{
	struct frame frame = next_ping();

	expect_count(PINGS_ANSWERED, 1);
	conn_frame(&rogue, frame);
	AWAIT(&rogue, rogue.heard.pong_port == frame.sport);
}

/* The first datagrams on this connection, after ASK_CALL. */
void take_samples(void)
{
	struct answer sent = ask(ASK_SAMPLES, device.scratch_key);

	AWAIT(&rogue, rogue.heard.tally.count >= sent.tally.count);
	check(rogue.heard.tally.hash == sent.tally.hash, "rdsx sent other bytes than it was given");
	check(rogue.heard.events == 1, "%u events for one immediate Write", rogue.heard.events);
}

static void begin_trial(const struct answer *answer)
{
	trial = (struct trial) {};
	memcpy(trial.before, answer->counters, sizeof(trial.before));
	/* Every new connection brings one. */
	expect_any_count(CONGESTION_MAPS_RECEIVED);
	expect_any_count(CONNECTIONS_CROSSED);
}

/* Traffic goes both ways, on a new connection if the case has announced an end. */
static void check_recovery(void)
{
	if (!rogue.qp.open.id)
		reconnect();
	rogue.withholds_acks = false;
	deliver(conn_datagram(&rogue, 100));
	ping();
}

static void judge(void)
{
	struct answer answer = drain(trial.sent.count);
	bool agreed = true;

	for (int i = 0; i < NR_COUNTERS; i++) {
		__u64 rise = answer.counters[i] - trial.before[i];

		if (trial.unchecked[i] || rise == trial.expected[i])
			continue;
		printf("# %s rose by %llu, not %llu\n", counter_names[i], rise, trial.expected[i]);
		agreed = false;
	}
	check(trial.delivered.count == trial.sent.count, "the sink got %llu datagrams, not %llu",
	      trial.delivered.count, trial.sent.count);
	check(trial.delivered.hash == trial.sent.hash,
	      "the sink's datagrams differ in sender, length, bytes or order");
	check(agreed, "the counters differ");
	begin_trial(&answer);
}

/* Brings both ends to a known state, at the start and after a failure. */
static void settle(void)
{
	struct answer answer;

	untune();
	ask(ASK_HANG_UP, 0);
	drain_sink();
	reconnect();
	check_recovery();
	answer = drain(0);
	begin_trial(&answer);
}

static void greet_witness(void)
{
	struct offer offer = conn_offer(&innocent);

	check(conn_request(&innocent, &offer), "the request is rejected: load rdsx there");
	conn_greet(&innocent);
	conn_start(&innocent);
}

static void or_bail_out(void (*step)(void))
{
	if (setjmp(on_failure))
		errx(1, "cannot go on without two good connections and the witness");
	step();
}

void trials_begin(void)
{
	or_bail_out(greet_witness);
	or_bail_out(settle);
}

/*
 * After @misbehave the rogue's address must still be served, the sink must have
 * got just what was announced, and the counters must have risen by just that.
 */
void run_case(const char *name, enum fabric fabric, void (*misbehave)(void))
{
	int64_t start = rdsx_now_ms();

	if (fabric == (device.iwarp ? ROCE_ONLY : IWARP_ONLY))
		return;
	cases++;
	if (setjmp(on_failure)) {
		printf("not ok %d %s\n", cases, name);
		if (++failures == MAX_FAILURES)
			errx(1, "giving up after %d failures", failures);
		or_bail_out(settle);
		return;
	}
	misbehave();
	untune();
	check_recovery();
	judge();
	printf("ok %d %s # %lld ms\n", cases, name, (long long)(rdsx_now_ms() - start));
}

/* Returns the exit status. */
int trials_end(void)
{
	qp_close(&rogue.qp);
	qp_close(&innocent.qp);
	printf("1..%d\n", cases);
	return !!failures;
}
