// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams in pieces, and what may and may not come between those. */

#include <string.h>

#include "trial.h"

#define SMALL		40
#define TWO_FRAGMENTS	(2 * FRAGMENT_BYTES)
/* Two pieces and a last fragment. */
#define LARGE		(TWO_FRAGMENTS + SMALL)

/* Sends one piece of a datagram, and returns the next. */
static struct frame second_piece(void)
{
	struct frame piece = piece_of(conn_datagram(&rogue, LARGE), 0);

	conn_frame(&rogue, piece);
	return piece;
}

static struct frame last_fragment_of(struct frame datagram, __u32 at)
{
	datagram.payload += at;
	datagram.size -= at;
	return datagram;
}

/* Sends all pieces of a datagram, and returns what is left. */
static struct frame last_fragment(void)
{
	struct frame datagram = conn_datagram(&rogue, LARGE);

	conn_frame(&rogue, piece_of(datagram, 0));
	conn_frame(&rogue, piece_of(datagram, FRAGMENT_BYTES));
	return last_fragment_of(datagram, TWO_FRAGMENTS);
}

/* It gets its number only now. */
static void finish(struct frame datagram, __u32 at)
{
	datagram.seq = rogue.next_seq++;
	expect_delivery(&datagram);
	conn_frame(&rogue, last_fragment_of(datagram, at));
	AWAIT(&rogue, rogue.heard.ack == datagram.seq);
}

static void pieces_of_1_mib(void)
{
	struct frame datagram = conn_datagram(&rogue, MIB);
	__u32 at;

	for (at = 0; at + rogue.frame_bytes < MIB; at += rogue.frame_bytes) {
		struct frame piece = piece_of(datagram, at);

		piece.size = rogue.frame_bytes;
		conn_frame(&rogue, piece);
	}
	finish(datagram, at);
}

static void plain_fragments_are_still_taken(void)
{
	deliver(conn_datagram(&rogue, 2 * rogue.frame_bytes + SMALL));
}

/* Each is acknowledged, and the first two are read, before the large one ends. */
static void small_datagrams_between_pieces(void)
{
	struct frame large = conn_datagram(&rogue, LARGE), record;

	conn_frame(&rogue, piece_of(large, 0));
	deliver(conn_datagram(&rogue, SMALL));
	conn_frame(&rogue, piece_of(large, FRAGMENT_BYTES));
	record = conn_datagram(&rogue, SMALL);
	expect_delivery(&record);
	conn_frame(&rogue, packed(&record));
	await_deliveries();
	ping();
	finish(large, TWO_FRAGMENTS);
}

static void control_frames_between_pieces(void)
{
	struct frame large = conn_datagram(&rogue, LARGE);

	conn_frame(&rogue, piece_of(large, 0));
	conn_frame(&rogue, (struct frame) {});
	conn_frame(&rogue, (struct frame) { .kind = PROBE });
	conn_frame(&rogue, (struct frame) { .kind = EVENT });
	conn_note(&rogue, (struct note) { .type = ACK_NOW });
	finish(large, FRAGMENT_BYTES);
}

/* Those of the last fragment count. */
static void junk_in_a_piece(void)
{
	struct frame large = conn_datagram(&rogue, LARGE), piece = piece_of(large, 0);

	piece.flags = MAP_FLAG;
	conn_frame(&rogue, piece);
	piece = piece_of(large, FRAGMENT_BYTES);
	piece.flags = 0xff;
	memset(piece.extensions, EXT_COOKIE, EXTENSION_BYTES);
	conn_frame(&rogue, piece);
	finish(large, TWO_FRAGMENTS);
}

/* The pieces of one connection are no start for the next. */
static void leaves_between_pieces(void)
{
	struct frame last = last_fragment();

	reconnect();
	refused(last);
}

static void never_finishes_its_pieces(void)
{
	tune("reassembly_ms", 500);
	second_piece();
	expect_any_count(PROTOCOL_ERRORS);
	expect_end();
}

static void piece_between_fragments(void)
{
	struct frame datagram = conn_datagram(&rogue, LARGE);

	datagram.size = FRAGMENT_BYTES;
	conn_frame(&rogue, datagram);
	refused(piece_of(datagram, FRAGMENT_BYTES));
}

static void datagram_between_fragments_of_a_map(void)
{
	conn_frame(&rogue, start_of_map(MAP_BYTES));
	refused(conn_datagram(&rogue, SMALL));
}

/* A last fragment grows with it, and so would fit. */
static void differs_in_length(struct frame frame)
{
	frame.len++;
	frame.size += frame.kind == PLAIN;
	refused(frame);
}

static void differs_in_source(struct frame frame)
{
	frame.sport++;
	refused(frame);
}

static void differs_in_destination(struct frame frame)
{
	frame.dport++;
	refused(frame);
}

static void pieces_differ_in_length(void)
{
	differs_in_length(second_piece());
}

static void pieces_differ_in_source(void)
{
	differs_in_source(second_piece());
}

static void pieces_differ_in_destination(void)
{
	differs_in_destination(second_piece());
}

static void last_fragment_differs_in_length(void)
{
	differs_in_length(last_fragment());
}

static void last_fragment_differs_in_source(void)
{
	differs_in_source(last_fragment());
}

static void last_fragment_differs_in_destination(void)
{
	differs_in_destination(last_fragment());
}

static void last_fragment_is_a_byte_short(void)
{
	struct frame last = last_fragment();

	last.size--;
	refused(last);
}

static void bad_first_piece(__u32 len, __u32 size)
{
	struct frame piece = piece_of(conn_datagram(&rogue, len), 0);

	piece.size = size;
	refused(piece);
}

static void empty_piece(void)
{
	bad_first_piece(LARGE, 0);
}

static void piece_of_4097_bytes(void)
{
	bad_first_piece(LARGE, FRAGMENT_BYTES + 1);
}

static void piece_is_the_whole_datagram(void)
{
	bad_first_piece(FRAGMENT_BYTES, FRAGMENT_BYTES);
}

static void piece_beyond_its_length(void)
{
	bad_first_piece(SMALL, FRAGMENT_BYTES);
}

static void piece_of_a_byte_too_many(void)
{
	bad_first_piece(LONGEST_DATAGRAM + 1, FRAGMENT_BYTES);
}

static void second_piece_completes_the_datagram(void)
{
	struct frame datagram = conn_datagram(&rogue, TWO_FRAGMENTS);

	conn_frame(&rogue, piece_of(datagram, 0));
	refused(piece_of(datagram, FRAGMENT_BYTES));
}

static void piece_without_the_greetings_flag(void)
{
	greet_without_the_flag();
	bad_first_piece(LARGE, FRAGMENT_BYTES);
}

static void note_without_the_greetings_flag(void)
{
	greet_without_the_flag();
	refused(note_frame((struct note) { .type = ACK_NOW }));
}

/* One sample is larger than the frames that the rogue takes. */
static void is_sent_pieces(void)
{
	reconnect();
	ask(ASK_CALL, 0);
	take_samples();
	check(rogue.heard.nr_pieces == 1, "rdsx sent %u pieces, not 1", rogue.heard.nr_pieces);
	/* Its ack follows ours, so close() finds no operation to wait for. */
	deliver(conn_datagram(&rogue, 1));
	ask(ASK_HANG_UP, 0);
}

void piece_cases(void)
{
	RUN(pieces_of_1_mib);
	RUN(plain_fragments_are_still_taken);
	RUN(small_datagrams_between_pieces);
	RUN(control_frames_between_pieces);
	RUN(junk_in_a_piece);
	RUN(leaves_between_pieces);
	RUN(never_finishes_its_pieces);

	RUN(piece_between_fragments);
	RUN(datagram_between_fragments_of_a_map);
	RUN(pieces_differ_in_length);
	RUN(pieces_differ_in_source);
	RUN(pieces_differ_in_destination);
	RUN(last_fragment_differs_in_length);
	RUN(last_fragment_differs_in_source);
	RUN(last_fragment_differs_in_destination);
	RUN(last_fragment_is_a_byte_short);
	RUN(empty_piece);
	RUN(piece_of_4097_bytes);
	RUN(piece_is_the_whole_datagram);
	RUN(piece_beyond_its_length);
	RUN(piece_of_a_byte_too_many);
	RUN(second_piece_completes_the_datagram);

	RUN(piece_without_the_greetings_flag);
	RUN(note_without_the_greetings_flag);
	RUN(is_sent_pieces);
}
