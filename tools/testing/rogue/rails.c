// SPDX-License-Identifier: GPL-2.0-only
/*
 * Joins, and news of rails. The innocent's address doubles as the rogue's second rail.
 * No socket uses the association, so rdsx itself connects to no rail that is announced.
 */

#include <arpa/inet.h>
#include <string.h>

#include "trial.h"

#define GREETINGS	50

/* From the innocent's address, for the rogue's association. */
static struct conn joiner;

static void put_rail(struct news *news, int slot, struct in_addr address)
{
	__u8 *rail = news->rails[slot - 1];

	memset(rail, 0, 10);
	memset(rail + 10, 0xff, 2);
	memcpy(rail + 12, &address, 4);
	news->set |= 1 << slot;
	news->up |= 1 << slot;
}

/* The next edition, with no rail but the association's own address. */
static struct news no_rail(void)
{
	return (struct news) {
		.ticket = rogue.news.ticket,
		.edition = rogue.news.edition + 1,
		.set = 1,
		.up = 1,
	};
}

static struct news one_rail(void)
{
	struct news news = no_rail();

	put_rail(&news, 1, joiner.qp.local.sin_addr);
	return news;
}

/* On return rdsx has read it. */
static void greet_again(struct frame greeting)
{
	conn_frame(&rogue, greeting);
	deliver(conn_datagram(&rogue, 1));
}

static void tell(struct news news)
{
	greet_again(conn_greeting(&rogue, &news));
}

/* The greetings of later connections repeat it. */
static void announce(struct news news)
{
	rogue.news = news;
	tell(news);
}

static struct offer join_with(__u64 ticket, __u8 lane)
{
	struct offer offer = conn_offer(&joiner);

	put_be(offer.bytes + AT_VERSION, 2, VERSION_JOIN);
	put_ticket(offer.bytes, ticket);
	offer.bytes[AT_LANE] = lane;
	return offer;
}

static struct offer proper_join(void)
{
	return join_with(rogue.heard.news.ticket, 1);
}

/* As lane 0 it would replace the rogue's connection. That stays, as run_case() checks. */
static void is_refused(struct offer offer)
{
	for (__u8 lane = 0; lane < 2; lane++) {
		bool accepted;

		offer.bytes[AT_LANE] = lane;
		accepted = conn_request(&joiner, &offer);
		qp_close(&joiner.qp);
		check(!accepted, "rdsx has accepted the join of lane %u", lane);
		expect_count(JOINS_REFUSED, 1);
	}
}

/* The sink has to get the lane's datagram as one from the rogue's address. */
static void joins(void)
{
	struct offer offer = proper_join();
	const __u8 *reply = joiner.qp.data;

	check(conn_request(&joiner, &offer), "rdsx has rejected the join");
	check(get_be(reply + AT_VERSION, 2) == VERSION_JOIN &&
	      get_ticket(reply) == rogue.news.ticket,
	      "the reply has version %#llx and the ticket %#llx, not %#llx",
	      get_be(reply + AT_VERSION, 2), get_ticket(reply), rogue.news.ticket);
	joiner.news = rogue.news;
	conn_greet(&joiner);
	conn_start(&joiner);
	deliver_from(&joiner, conn_datagram(&joiner, 100));
	qp_close(&joiner.qp);
}

/* The first case: rdsx has heard of no rail yet. */
static void join_before_any_rail(void)
{
	is_refused(proper_join());
}

static void join_from_an_announced_rail(void)
{
	announce(one_rail());
	joins();
}

/* One bit in each of the three fields that hold it; and the ticket that is for the reply. */
static void join_with_a_wrong_ticket(void)
{
	__u64 ticket = rogue.heard.news.ticket;

	announce(one_rail());
	is_refused(join_with(ticket ^ 1, 1));
	is_refused(join_with(ticket ^ 1ULL << 32, 1));
	is_refused(join_with(ticket ^ 1ULL << 63, 1));
	is_refused(join_with(rogue.news.ticket, 1));
	joins();
}

static void join_without_the_feature(void)
{
	struct offer offer = proper_join();

	announce(one_rail());
	offer.bytes[AT_FEATURES] &= ~FEATURE_RAILS;
	is_refused(offer);
}

/* The innocent's association, and then one that does not exist and must not be made. */
static void join_for_another_pair_of_addresses(void)
{
	struct offer offer = proper_join();

	announce(one_rail());
	memcpy(offer.bytes + AT_SENDER, &innocent.address, 4);
	is_refused(offer);
	offer = proper_join();
	memcpy(offer.bytes + AT_RECIPIENT, &innocent.address, 4);
	is_refused(offer);
}

static void join_from_a_deleted_rail(void)
{
	announce(one_rail());
	announce(no_rail());
	is_refused(proper_join());
}

/* The news has the address, but in a slot that is not set. */
static void join_from_beside_a_rail(void)
{
	struct news news = one_rail();

	news.set = 1;
	put_rail(&news, 2, rogue.address);
	announce(news);
	is_refused(proper_join());
}

static void news_a_byte_short(void)
{
	struct frame greeting;
	struct news news;

	announce(no_rail());
	news = one_rail();
	greeting = conn_greeting(&rogue, &news);
	greeting.size--;
	greet_again(greeting);
	is_refused(proper_join());
}

/* The IPv6 address ends as the joiner's does. A good rail beside them counts. */
static void rails_of_loopback_and_of_the_other_family(void)
{
	struct news news = one_rail();

	news.rails[0][0] = 0xfd;
	put_rail(&news, 2, (struct in_addr) { htonl(INADDR_LOOPBACK) });
	announce(news);
	is_refused(proper_join());

	news.edition++;
	put_rail(&news, 3, joiner.qp.local.sin_addr);
	announce(news);
	joins();
}

/* It also says that the path it comes by has failed, so the next case gets a new connection. */
static void news_with_all_bits_set(void)
{
	struct news news;

	announce(one_rail());
	memset(&news, 0xff, sizeof(news));
	news.edition = ++rogue.news.edition;
	tell(news);
	is_refused(proper_join());
	rogue.news = no_rail();
	hang_up();
}

/* The last of them counts, and so does its ticket. */
static void greets_again_and_again(void)
{
	for (int i = 0; i < GREETINGS; i++) {
		rogue.news = i % 2 ? no_rail() : one_rail();
		rogue.news.ticket++;
		conn_frame(&rogue, conn_greeting(&rogue, &rogue.news));
	}
	announce(one_rail());
	joins();
}

/* The same edition, the one before, and the oldest that there can be. */
static void tell_as_old(struct news news)
{
	static const __u32 ages[] = { 0, 1, INT32_MAX };

	news.ticket++;
	for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
		news.edition = rogue.news.edition - ages[i];
		tell(news);
	}
}

static void old_editions(void)
{
	announce(one_rail());
	tell_as_old(no_rail());
	joins();
	announce(no_rail());
	tell_as_old(one_rail());
	is_refused(proper_join());
}

void rail_cases(void)
{
	conn_init(&joiner, "joiner", innocent.qp.local, rogue.qp.remote);
	joiner.address = rogue.address;
	joiner.incarnation = rogue.incarnation;
	joiner.more_features = rogue.more_features;

	RUN(join_before_any_rail);
	RUN(join_from_an_announced_rail);
	RUN(join_with_a_wrong_ticket);
	RUN(join_without_the_feature);
	RUN(join_for_another_pair_of_addresses);
	RUN(join_from_a_deleted_rail);
	RUN(join_from_beside_a_rail);

	RUN(news_a_byte_short);
	RUN(rails_of_loopback_and_of_the_other_family);
	RUN(news_with_all_bits_set);
	RUN(greets_again_and_again);
	RUN(old_editions);
}
