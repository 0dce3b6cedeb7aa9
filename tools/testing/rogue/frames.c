// SPDX-License-Identifier: GPL-2.0-only
/* Frames, fragments, records, maps and acks that are malformed or untrue. */

#include <string.h>

#include "trial.h"

#define SMALL		40
#define TWO_FRAGMENTS	(2 * FRAGMENT_BYTES)

static void empty_send(void)
{
	refused((struct frame) { .cut = HEADER_BYTES });
}

static void header_of_47_bytes(void)
{
	refused((struct frame) { .cut = 1 });
}

static void short_first_frame(void)
{
	struct offer offer = conn_offer(&rogue);

	request(&offer);
	header_of_47_bytes();
}

static void wrong_checksum(void)
{
	struct frame frame = conn_datagram(&rogue, SMALL);

	frame.checksum = WRONG_CHECKSUM;
	expect_count(BAD_CHECKSUMS, 1);
	refused(frame);
}

static void unknown_kind(void)
{
	struct frame frame = conn_datagram(&rogue, SMALL);

	frame.kind = NR_KINDS;
	refused(frame);
}

/* The device refuses it, so rdsx counts no protocol error. */
static void frame_beyond_the_buffer(void)
{
	conn_frame(&rogue, conn_datagram(&rogue, rogue.frame_bytes + 1));
	expect_end();
}

/* The first @size bytes of a datagram that claims @len. */
static struct frame fragment(__u32 len, __u32 size)
{
	struct frame frame = conn_datagram(&rogue, len);

	frame.size = size;
	return frame;
}

static void datagram_of_1_mib(void)
{
	deliver(conn_datagram(&rogue, MIB));
}

static void datagram_a_byte_too_long(void)
{
	refused(fragment(LONGEST_DATAGRAM + 1, FRAGMENT_BYTES));
}

static void datagram_of_4_gib(void)
{
	refused(fragment(UINT32_MAX, FRAGMENT_BYTES));
}

static void payload_short_of_its_length(void)
{
	refused(fragment(SMALL, SMALL - 1));
}

static void payload_missing(void)
{
	refused(fragment(SMALL, 0));
}

static void fragment_of_4097_bytes(void)
{
	refused(fragment(TWO_FRAGMENTS, FRAGMENT_BYTES + 1));
}

static void payload_beyond_its_length(void)
{
	deliver(fragment(0, FRAGMENT_BYTES));
	deliver(fragment(SMALL, FRAGMENT_BYTES));
	deliver(fragment(FRAGMENT_BYTES + 1, TWO_FRAGMENTS));
}

/* Sends the first of two fragments, and returns the second. */
static struct frame second_fragment(void)
{
	struct frame frame = fragment(TWO_FRAGMENTS, FRAGMENT_BYTES);

	conn_frame(&rogue, frame);
	frame.payload += FRAGMENT_BYTES;
	return frame;
}

static void fragments_differ_in_number(void)
{
	struct frame frame = second_fragment();

	frame.seq = rogue.next_seq++;
	refused(frame);
}

static void later_fragment_claims_more(void)
{
	struct frame frame = second_fragment();

	frame.len = MIB;
	refused(frame);
}

static void later_fragment_claims_less(void)
{
	struct frame frame = second_fragment();

	frame.len = FRAGMENT_BYTES;
	refused(frame);
}

static void fragments_differ_in_source(void)
{
	struct frame frame = second_fragment();

	frame.sport++;
	refused(frame);
}

static void fragments_differ_in_destination(void)
{
	struct frame frame = second_fragment();

	frame.dport = QUERY_PORT;
	refused(frame);
}

/* Those of the first count. */
static void fragments_differ_in_flags(void)
{
	struct frame frame = second_fragment(), whole = frame;

	whole.payload = pattern(whole.seq);
	expect_delivery(&whole);
	frame.flags = MAP_FLAG;
	conn_frame(&rogue, frame);
}

static void map_between_fragments(void)
{
	second_fragment();
	refused(start_of_map(MAP_BYTES));
}

static struct frame packed_datagram(__u32 len)
{
	struct frame record = conn_datagram(&rogue, len);

	return packed(&record);
}

static void packed_between_fragments(void)
{
	second_fragment();
	refused(packed_datagram(SMALL));
}

static void packed_claims_more(void)
{
	struct frame frame = packed_datagram(SMALL);

	frame.len++;
	refused(frame);
}

static void packed_claims_less(void)
{
	struct frame frame = packed_datagram(SMALL);

	frame.size++;
	refused(frame);
}

static void packed_of_4048_bytes(void)
{
	struct frame record = conn_datagram(&rogue, PACKED_BYTES - RECORD_BYTES);

	expect_delivery(&record);
	conn_frame(&rogue, packed(&record));
}

static void packed_of_4049_bytes(void)
{
	refused(packed_datagram(PACKED_BYTES - RECORD_BYTES + 1));
}

/* The good record before the bad one counts. */
static void bad_record(__u8 flags, __u8 extension_bytes, __u32 cut)
{
	struct frame good = conn_datagram(&rogue, SMALL), bad = conn_datagram(&rogue, SMALL);
	struct frame frame = packed(&good);

	bad.flags = flags;
	frame.size += record_encode((__u8 *)frame.payload + frame.size, &bad, frame.seq,
				    extension_bytes) - cut;
	frame.len = frame.size;
	expect_delivery(&good);
	refused(frame);
}

static void record_cut_in_its_header(void)
{
	bad_record(0, 0, SMALL + 1);
}

static void record_cut_in_its_payload(void)
{
	bad_record(0, 0, 1);
}

static void record_with_17_extension_bytes(void)
{
	bad_record(0, EXTENSION_BYTES + 1, 0);
}

static void record_is_a_map(void)
{
	bad_record(MAP_FLAG, 0, 0);
}

static void map_a_byte_too_long(void)
{
	refused(start_of_map(LONGEST_DATAGRAM + 1));
}

/* Were one of them taken, rdsx would answer no ping. */
static void maps_of_other_sizes(void)
{
	static const __u32 sizes[] = { 1, FRAGMENT_BYTES, MAP_BYTES - 1, MAP_BYTES + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		conn_send_map(&rogue, sizes[i], 0xff);
	ping();
	check(!counted(CONGESTION_MAPS_RECEIVED), "rdsx has taken one as a map");
}

/* The witness still answers the innocent, on the same port number. */
static void map_of_all_ports(void)
{
	conn_send_map(&rogue, MAP_BYTES, 0xff);
	conn_frame(&rogue, next_ping());
	deliver(conn_datagram(&rogue, SMALL));
	check(counted(CONGESTION_MAPS_RECEIVED) == 1, "rdsx has not taken the map");
	hang_up();
}

/* rdsx checks an ack when next it sends, so frames behind it may yet be taken. */
static void false_ack(__u64 ack)
{
	conn_frame(&rogue, (struct frame) { .ack = ack });
	expect_count(PROTOCOL_ERRORS, 1);
	expect_end();
}

static void ack_of_the_highest_number(void)
{
	false_ack(UINT64_MAX);
}

static void ack_one_too_far(void)
{
	__u16 port;

	rogue.withholds_acks = true;
	ping();
	port = rogue.heard.pong_port;
	false_ack(rogue.heard.seq + 1);

	/* It has not counted for the pong either, so that comes again. */
	reconnect();
	AWAIT(&rogue, rogue.heard.pong_port == port);
}

static void ack_from_an_earlier_connection(void)
{
	__u64 old = rogue.heard.seq;

	deliver(conn_datagram(&rogue, SMALL));
	reconnect();
	false_ack(old);
}

static void ack_goes_back(void)
{
	deliver(conn_datagram(&rogue, SMALL));
	conn_frame(&rogue, (struct frame) { .ack = 1 });
}

static void junk_in_unread_fields(void)
{
	struct frame frame = conn_datagram(&rogue, SMALL);

	frame.reserved = 0xff;
	frame.flags |= 0xf8;
	frame.checksum = NO_CHECKSUM;
	deliver(frame);

	/* Frames without a datagram do not become one by having ports and a payload. */
	for (__u8 kind = GREETING; kind <= PROBE; kind++) {
		frame = conn_datagram(&rogue, SMALL);
		frame.kind = kind;
		conn_frame(&rogue, frame);
	}
	conn_frame(&rogue, (struct frame) { .len = UINT32_MAX, .flags = 0xff & ~HEARTBEAT });
}

/* Filled with one type, most lists end in a body that does not fit. */
static void junk_in_extensions(void)
{
	for (__u8 type = 1; type <= END_OF_EXTENSIONS; type++) {
		struct frame frame = conn_datagram(&rogue, SMALL);

		memset(frame.extensions, type, EXTENSION_BYTES);
		deliver(frame);
	}
}

/* Without one, the kind is padding. */
static void greeting_left_out(void)
{
	struct frame frame = conn_datagram(&rogue, SMALL);
	struct offer offer = conn_offer(&rogue);

	request(&offer);
	conn_start(&rogue);
	frame.kind = PACKED;
	deliver(frame);
	hang_up();
}

/* A second greeting does not make rdsx forget what it has had. */
static void datagram_repeated(void)
{
	struct frame frame = conn_datagram(&rogue, SMALL);

	deliver(frame);
	rogue.incarnation += 2;
	conn_greet(&rogue);
	frame.flags |= RETRANSMITTED;
	conn_frame(&rogue, frame);
	expect_count(DATAGRAMS_DUPLICATE, 1);
}

static void highest_sequence_number(void)
{
	struct frame frame = conn_datagram(&rogue, SMALL);

	frame.seq = UINT64_MAX;
	deliver(frame);
}

static void port_that_nobody_has(void)
{
	struct frame frame = conn_datagram(&rogue, TWO_FRAGMENTS);

	frame.dport = UINT16_MAX;
	conn_send(&rogue, frame);
	expect_count(DATAGRAMS_NO_PORT, 1);
}

void frame_cases(void)
{
	RUN(empty_send);
	RUN(header_of_47_bytes);
	RUN(short_first_frame);
	RUN(wrong_checksum);
	RUN(unknown_kind);
	RUN(frame_beyond_the_buffer);

	RUN(datagram_of_1_mib);
	RUN(datagram_a_byte_too_long);
	RUN(datagram_of_4_gib);
	RUN(payload_short_of_its_length);
	RUN(payload_missing);
	RUN(fragment_of_4097_bytes);
	RUN(payload_beyond_its_length);

	RUN(fragments_differ_in_number);
	RUN(later_fragment_claims_more);
	RUN(later_fragment_claims_less);
	RUN(fragments_differ_in_source);
	RUN(fragments_differ_in_destination);
	RUN(fragments_differ_in_flags);
	RUN(map_between_fragments);

	RUN(packed_between_fragments);
	RUN(packed_claims_more);
	RUN(packed_claims_less);
	RUN(packed_of_4048_bytes);
	RUN(packed_of_4049_bytes);
	RUN(record_cut_in_its_header);
	RUN(record_cut_in_its_payload);
	RUN(record_with_17_extension_bytes);
	RUN(record_is_a_map);

	RUN(map_a_byte_too_long);
	RUN(maps_of_other_sizes);
	RUN(map_of_all_ports);

	RUN(ack_of_the_highest_number);
	RUN(ack_one_too_far);
	RUN(ack_from_an_earlier_connection);
	RUN(ack_goes_back);

	RUN(junk_in_unread_fields);
	RUN(junk_in_extensions);
	RUN(greeting_left_out);
	RUN(datagram_repeated);
	RUN(highest_sequence_number);
	RUN(port_that_nobody_has);
}
