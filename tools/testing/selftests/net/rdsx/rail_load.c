// SPDX-License-Identifier: GPL-2.0-only
/*
 * A load that checks itself, for the cases that cut links under it:
 *
 *   rail_load target|initiator FIFO LOCAL PEER PORT TOS SOCKETS BLOCK_KIB
 *
 * The target has one socket and one region, which it registers once. Each of
 * the initiator's sockets has a thread, and a slot of that region. In a round it
 * sends numbered datagrams, writes its block of the slot, has the target store
 * to the bytes behind the block, reads both back, and adds to the word that all
 * share. Any wrong byte, number or status ends the program.
 *
 * A line "TAG VERB" in the FIFO is a command. Its answer is the line "TAG JSON".
 */
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <linux/rdsx.h>
#include <linux/sockios.h>

#include "pattern.h"

#define MAX_SOCKETS	16
/* Of a slot, those that the target stores to. They share a page with the block. */
#define OWN_BYTES	1024
#define BURST		6
#define ADDITIONS	4
#define MAX_TOTAL	(64 * MIB)
#define MAX_PAYLOAD	(70 * KIB)
#define BUFFER_BYTES	(4 * MIB)

enum kind {
	DATA,
	GET_COOKIE,
	GET_WORD,
	STORE,
	ANSWER,		/* to each of those three */
	WRITTEN,
	ADDED,
	STRAY,		/* of a Write that must fail */
};

enum step { AT_COOKIE, AT_DATAGRAMS, AT_WRITE, AT_STORE, AT_READ, AT_ATOMICS, AT_PAUSE };

static const char * const step_names[] = {
	"cookie", "datagrams", "write", "store", "read", "atomics", "paused"
};

struct header {
	__u32 kind;
	__u32 stream;
	__u32 number;	/* counts each way */
	__u32 attempt;	/* an operation that was dropped is made again, under its number */
	__u64 value;	/* the round, or what was asked for */
};

struct datagram {
	struct header header;
	__u8 payload[MAX_PAYLOAD];
};

struct address {
	struct sockaddr_storage name;
	socklen_t length;
};

/* The traffic of one of the initiator's sockets, at either end. */
struct stream {
	unsigned int index;
	int fd;
	struct address peer;
	__u32 sent;
	struct header last;	/* that has arrived */
	struct datagram out;
	struct datagram in;

	/* The initiator's only. */
	rds_rdma_cookie_t cookie;
	__u8 *block;
	__u8 *copy;
	__u8 *results;
	__u64 least_word;
	atomic_uint rounds;
	atomic_int step;
};

union control {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(sizeof(struct rdsx_peer_event))];
};

static struct address local, peer;
static unsigned int stream_count;
static struct stream streams[MAX_SOCKETS];
static size_t block_bytes;
static __u8 tos;
static atomic_bool pausing;

/* The target's. */
static __u8 *region, *region_at_release;
static rds_rdma_cookie_t region_cookie;
/* Messages of operations that were reported as dropped. */
static atomic_uint ghosts;

/* The initiator's. */
static atomic_uint added, dropped_atomics, dropped_writes, dropped_repeatables;
static atomic_uchar words_seen[MAX_TOTAL / 8];

static size_t slot_offset(unsigned int index)
{
	return PAGE + index * (block_bytes + OWN_BYTES);
}

static unsigned int seed_of(const struct stream *stream, __u64 round)
{
	return round * (MAX_SOCKETS + 1) + stream->index;
}

static struct address parse_address(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV }, *found;
	struct address address = {};

	CHECK(!getaddrinfo(host, port, &hints, &found));
	address.length = found->ai_addrlen;
	memcpy(&address.name, found->ai_addr, address.length);
	freeaddrinfo(found);
	return address;
}

static int open_socket(const struct address *address)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0), bytes = BUFFER_BYTES;

	CHECK(fd >= 0);
	CHECK(!setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)));
	CHECK(!setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)));
	CHECK(!bind(fd, (const void *)&address->name, address->length));
	CHECK(!tos || !ioctl(fd, SIOCRDSSETTOS, &tos));
	return fd;
}

/* Small ones that share frames, and large ones that take several. */
static size_t payload_bytes(const struct header *header)
{
	static const size_t sizes[] = { 0, 17, 200, 4096, 1, MAX_PAYLOAD, 9000 };

	if (header->kind != DATA)
		return 0;
	return sizes[header->number % (sizeof(sizes) / sizeof(*sizes))];
}

static void add_control(struct msghdr *message, int type, const void *body, size_t length)
{
	struct cmsghdr *control = message->msg_control + message->msg_controllen;

	control->cmsg_level = SOL_RDS;
	control->cmsg_type = type;
	control->cmsg_len = CMSG_LEN(length);
	memcpy(CMSG_DATA(control), body, length);
	message->msg_controllen += CMSG_SPACE(length);
}

/* Without a @header it has no payload. */
static void transmit(struct stream *stream, struct msghdr *message, const struct header *header)
{
	struct iovec data = { &stream->out, 0 };

	if (header) {
		stream->out.header = *header;
		fill(stream->out.payload, 0, payload_bytes(header), header->number);
		data.iov_len = sizeof(*header) + payload_bytes(header);
	}
	message->msg_name = &stream->peer.name;
	message->msg_namelen = stream->peer.length;
	message->msg_iov = &data;
	message->msg_iovlen = 1;
	CHECK_EQ(sendmsg(stream->fd, message, 0), data.iov_len);
}

static struct header next_header(struct stream *stream, enum kind kind, __u64 value)
{
	return (struct header){ kind, stream->index, ++stream->sent, 0, value };
}

static void send_plain(struct stream *stream, enum kind kind, __u64 value)
{
	struct header header = next_header(stream, kind, value);
	struct msghdr message = {};

	transmit(stream, &message, &header);
}

static void send_burst(struct stream *stream)
{
	for (int i = 0; i < BURST; i++)
		send_plain(stream, DATA, 0);
}

/* Whichever rail it came by, it must have the address that the peer has bound. */
static void check_sender(const struct address *sender)
{
	char seen[NI_MAXHOST], wanted[NI_MAXHOST];

	CHECK(!getnameinfo((const void *)&sender->name, sender->length, seen, sizeof(seen),
			   NULL, 0, NI_NUMERICHOST));
	CHECK(!getnameinfo((const void *)&peer.name, peer.length, wanted, sizeof(wanted),
			   NULL, 0, NI_NUMERICHOST));
	if (strcmp(seen, wanted))
		fail("a datagram has come from %s, and not from %s", seen, wanted);
}

/* Returns its stream, for which it is the next in order. */
static struct stream *receive(int fd, struct datagram *datagram, struct address *sender)
{
	const struct header *header = &datagram->header;
	struct stream *stream;
	ssize_t length;

	sender->length = sizeof(sender->name);
	length = recvfrom(fd, datagram, sizeof(*datagram), 0, (void *)&sender->name,
			  &sender->length);
	CHECK_GE(length, sizeof(*header));
	check_sender(sender);
	CHECK_LE(header->stream, stream_count - 1);
	stream = &streams[header->stream];

	if (header->number == stream->last.number && header->attempt > stream->last.attempt)
		ghosts++;
	else if (header->number != stream->last.number + 1)
		fail("socket %u: datagram %u (kind %u, attempt %u) has come after %u (kind %u)",
		     stream->index, header->number, header->kind, header->attempt,
		     stream->last.number, stream->last.kind);
	stream->last = *header;
	CHECK_EQ(length, sizeof(*header) + payload_bytes(header));
	verify(datagram->payload, 0, payload_bytes(header), header->number);
	return stream;
}

static void store_own_bytes(const struct stream *stream, __u64 round)
{
	struct rdsx_sync_args args = {
		.cookie = region_cookie,
		.offset = slot_offset(stream->index) + block_bytes,
		.length = OWN_BYTES,
		.flags = RDSX_SYNC_FOR_DEVICE,
	};

	fill(region + args.offset, 0, OWN_BYTES, seed_of(stream, round + 1));
	CHECK(!setsockopt(stream->fd, SOL_RDS, RDSX_SO_SYNC, &args, sizeof(args)));
}

/* The peer's Write has landed, and has not undone the last round's store. */
static void check_slot(const struct stream *stream, __u64 round)
{
	const __u8 *slot = region + slot_offset(stream->index);

	verify(slot, 0, block_bytes, seed_of(stream, round));
	if (round)
		verify(slot + block_bytes, 0, OWN_BYTES, seed_of(stream, round));
}

static void serve_one(int fd)
{
	static struct datagram datagram;
	const struct header *header = &datagram.header;
	struct address sender;
	struct stream *stream = receive(fd, &datagram, &sender);

	stream->peer = sender;
	switch (header->kind) {
	case DATA:
	case ADDED:
		break;
	case GET_COOKIE:
		send_plain(stream, ANSWER, region_cookie);
		break;
	case GET_WORD:
		send_plain(stream, ANSWER, atomic_load((atomic_ullong *)region));
		break;
	case WRITTEN:
		check_slot(stream, header->value);
		break;
	case STORE:
		store_own_bytes(stream, header->value);
		send_burst(stream);
		send_plain(stream, ANSWER, 0);
		break;
	default:
		fail("socket %u: a datagram of kind %u has come", stream->index, header->kind);
	}
}

static void *serve(void *first)
{
	for (;;)
		serve_one(((struct stream *)first)->fd);
	return NULL;
}

static void start_target(const struct address *address)
{
	struct rds_get_mr_args args = { .cookie_addr = (uintptr_t)&region_cookie };
	int fd = open_socket(address);
	pthread_t thread;

	region = new_pages(slot_offset(stream_count));
	args.vec = (struct rds_iovec){ (uintptr_t)region, slot_offset(stream_count) };
	CHECK(!setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args)));
	for (unsigned int i = 0; i < stream_count; i++)
		streams[i].fd = fd;
	CHECK(!pthread_create(&thread, NULL, serve, streams));
}

static void release_region(void)
{
	struct rds_free_mr_args args = { .cookie = region_cookie };

	CHECK(!setsockopt(streams[0].fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args)));
	region_at_release = new_pages(slot_offset(stream_count));
	memcpy(region_at_release, region, slot_offset(stream_count));
}

static __u64 ask(struct stream *stream, enum kind kind, __u64 value)
{
	struct address sender;

	send_plain(stream, kind, value);
	do {
		CHECK(receive(stream->fd, &stream->in, &sender) == stream);
	} while (stream->in.header.kind == DATA);
	CHECK_EQ(stream->in.header.kind, ANSWER);
	return stream->in.header.value;
}

/* One at a time, since there is room for no more. False if none is there. */
static bool take_notice(int fd, int type, void *body, size_t length, int flags)
{
	union control control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = CMSG_SPACE(length) };
	ssize_t result = recvmsg(fd, &message, flags);

	if (result < 0 && errno == EAGAIN && flags & MSG_DONTWAIT)
		return false;
	CHECK_EQ(result, 0);
	CHECK(CMSG_FIRSTHDR(&message));
	CHECK_EQ(control.aligned.cmsg_type, type);
	memcpy(body, CMSG_DATA(&control.aligned), length);
	return true;
}

static struct rds_rdma_notify take_status(const struct stream *stream)
{
	struct rds_rdma_notify notify;

	take_notice(stream->fd, RDS_CMSG_RDMA_STATUS, &notify, sizeof(notify), 0);
	return notify;
}

/* A break may drop an operation. No other failure is allowed. */
static bool is_dropped(const struct stream *stream, int status)
{
	if (status != RDS_RDMA_SUCCESS && status != RDS_RDMA_DROPPED)
		fail("socket %u, round %u: status %d at the step '%s'", stream->index,
		     stream->rounds, status, step_names[stream->step]);
	return status == RDS_RDMA_DROPPED;
}

/* A Write of the block if it has a @header, and else a silent Read of the slot. */
static int transfer(struct stream *stream, const struct header *header, bool repeatable)
{
	struct rds_iovec vector = { (uintptr_t)stream->copy, block_bytes + OWN_BYTES };
	struct rdsx_rdma_options options = { .flags = RDSX_RDMA_REPEATABLE };
	struct rds_rdma_args args = {
		.cookie = stream->cookie,
		.local_vec_addr = (uintptr_t)&vector,
		.nr_local = 1,
		.flags = RDS_RDMA_NOTIFY_ME | (header ? RDS_RDMA_READWRITE : RDS_RDMA_SILENT),
		.user_token = ADDITIONS,
	};
	union control control = {};
	struct msghdr message = { .msg_control = &control };
	struct rds_rdma_notify notify;

	if (header)
		vector = (struct rds_iovec){ (uintptr_t)stream->block, block_bytes };
	args.remote_vec = (struct rds_iovec){ slot_offset(stream->index), vector.bytes };
	if (repeatable)
		add_control(&message, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
	add_control(&message, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	transmit(stream, &message, header);
	notify = take_status(stream);
	CHECK_EQ(notify.user_token, args.user_token);
	return notify.status;
}

/* Every other socket lets the kernel repeat its Writes. The rest do that themselves. */
static void write_block(struct stream *stream)
{
	struct header header = next_header(stream, WRITTEN, stream->rounds);
	bool repeatable = stream->index & 1;

	fill(stream->block, 0, block_bytes, seed_of(stream, stream->rounds));
	for (; is_dropped(stream, transfer(stream, &header, repeatable)); header.attempt++)
		atomic_fetch_add(repeatable ? &dropped_repeatables : &dropped_writes, 1);
}

static void read_slot(struct stream *stream)
{
	while (is_dropped(stream, transfer(stream, NULL, false)))
		dropped_repeatables++;
	verify(stream->copy, 0, block_bytes, seed_of(stream, stream->rounds));
	verify(stream->copy + block_bytes, 0, OWN_BYTES, seed_of(stream, stream->rounds + 1));
}

/* Each has cache lines of its own. */
static __u64 *result_of(const struct stream *stream, unsigned int token)
{
	return (__u64 *)(stream->results + token * 256);
}

static void post_addition(struct stream *stream, unsigned int token, __u64 amount,
			  const struct header *header)
{
	struct rds_atomic_args args = {
		.cookie = stream->cookie,
		.local_addr = (uintptr_t)result_of(stream, token),
		.fadd.add = amount,
		.flags = RDS_RDMA_NOTIFY_ME | (header ? 0 : RDS_RDMA_SILENT),
		.user_token = token,
	};
	union control control = {};
	struct msghdr message = { .msg_control = &control };

	add_control(&message, RDS_CMSG_ATOMIC_FADD, &args, sizeof(args));
	transmit(stream, &message, header);
}

/* A socket's additions run in order, and no two of any sockets find the same value. */
static void count_addition(struct stream *stream, __u64 old)
{
	__u8 bit = 1 << old % 8;

	if (old < stream->least_word || old >= MAX_TOTAL)
		fail("socket %u: an addition has found %llu, and one before it has left %llu",
		     stream->index, old, stream->least_word);
	if (atomic_fetch_or(&words_seen[old / 8], bit) & bit)
		fail("socket %u: a second addition has found %llu", stream->index, old);
	stream->least_word = old + 1;
	added++;
}

static void add_to_word(struct stream *stream)
{
	int statuses[ADDITIONS];

	for (unsigned int i = 0; i < ADDITIONS; i++) {
		statuses[i] = -1;
		post_addition(stream, i, 1, NULL);
	}
	for (unsigned int i = 0; i < ADDITIONS; i++) {
		struct rds_rdma_notify notify = take_status(stream);

		CHECK(notify.user_token < ADDITIONS && statuses[notify.user_token] == -1);
		statuses[notify.user_token] = notify.status;
	}
	for (unsigned int i = 0; i < ADDITIONS; i++)
		if (is_dropped(stream, statuses[i]))
			dropped_atomics++;
		else
			count_addition(stream, *result_of(stream, i));
}

static void run_round(struct stream *stream)
{
	stream->step = AT_DATAGRAMS;
	send_burst(stream);
	stream->step = AT_WRITE;
	write_block(stream);
	stream->step = AT_STORE;
	ask(stream, STORE, stream->rounds);
	stream->step = AT_READ;
	read_slot(stream);
	stream->step = AT_ATOMICS;
	add_to_word(stream);
	stream->rounds++;
}

static void *run_stream(void *argument)
{
	struct stream *stream = argument;

	stream->cookie = ask(stream, GET_COOKIE, 0);
	for (;;) {
		while (pausing) {
			stream->step = AT_PAUSE;
			usleep(10000);
		}
		run_round(stream);
	}
	return NULL;
}

static void start_initiator(void)
{
	for (unsigned int i = 0; i < stream_count; i++) {
		struct stream *stream = &streams[i];
		pthread_t thread;

		stream->fd = open_socket(&local);
		stream->peer = peer;
		stream->block = new_pages(block_bytes);
		stream->copy = new_pages(block_bytes + OWN_BYTES);
		stream->results = new_pages(PAGE);
		CHECK(!pthread_create(&thread, NULL, run_stream, stream));
	}
}

/* While paused. The word as an atomic finds it, and as the target's CPU then does. */
static void print_total(void)
{
	struct stream *stream = streams;
	struct header header = next_header(stream, ADDED, 0);

	do {
		post_addition(stream, 0, 0, &header);
		header.attempt++;
	} while (is_dropped(stream, take_status(stream).status));
	printf("\"total\": %llu, ", *result_of(stream, 0));
	printf("\"total_at_target\": %llu, ", ask(stream, GET_WORD, 0));
}

/* While paused. Only a socket's first refusal is a device's, so they differ in their first. */
static void print_statuses_of_strays(void)
{
	printf("\"statuses\": [");
	for (unsigned int i = 0; i < 2 * stream_count; i++) {
		struct stream *stream = &streams[i / 2];
		struct header header = { STRAY, stream->index, stream->sent + 1, 0, 0 };
		bool writes = (i + stream->index) & 1;

		fill(stream->block, 0, block_bytes, seed_of(stream, stream->rounds));
		printf("%s%d", i ? ", " : "", transfer(stream, writes ? &header : NULL, false));
	}
	printf("], ");
}

static int subscribe(void)
{
	struct rdsx_peer_args args = { .flags = RDSX_PEER_EVENTS };
	int fd = open_socket(&local);

	memcpy(&args.addr, &peer.name, peer.length);
	CHECK(!setsockopt(fd, SOL_RDS, RDSX_SO_PEER, &args, sizeof(args)));
	return fd;
}

/* The kernel keeps the newest of each kind, so none goes unnoticed between two reports. */
static void print_events(int fd)
{
	static unsigned int counts[RDSX_PEER_RESTARTED + 1];
	struct rdsx_peer_event event;

	while (take_notice(fd, RDSX_CMSG_PEER_EVENT, &event, sizeof(event), MSG_DONTWAIT)) {
		CHECK_LE(event.event, RDSX_PEER_RESTARTED);
		counts[event.event]++;
	}
	printf("\"events\": {\"up\": %u, \"down\": %u, \"restarted\": %u}",
	       counts[RDSX_PEER_UP], counts[RDSX_PEER_DOWN], counts[RDSX_PEER_RESTARTED]);
}

static void obey_as_target(const char *verb)
{
	bool changed;

	if (!strcmp(verb, "release"))
		release_region();
	else
		CHECK(!strcmp(verb, "report"));
	changed = region_at_release && memcmp(region, region_at_release, slot_offset(stream_count));
	printf("\"ghosts\": %u, \"changed_after_release\": %d, ", ghosts, changed);
}

static void obey_as_initiator(const char *verb)
{
	if (!strcmp(verb, "pause"))
		pausing = true;
	else if (!strcmp(verb, "resume"))
		pausing = false;
	else if (!strcmp(verb, "total"))
		print_total();
	else if (!strcmp(verb, "stray"))
		print_statuses_of_strays();
	else
		CHECK(!strcmp(verb, "report"));

	printf("\"sockets\": [");
	for (unsigned int i = 0; i < stream_count; i++)
		printf("%s[%u, \"%s\"]", i ? ", " : "", streams[i].rounds,
		       step_names[streams[i].step]);
	printf("], \"added\": %u, \"dropped_atomics\": %u, ", added, dropped_atomics);
	printf("\"dropped_writes\": %u, \"dropped_repeatables\": %u, ", dropped_writes,
	       dropped_repeatables);
}

int main(int argc, char **argv)
{
	char tag[16], verb[16];
	struct address service;
	FILE *commands;
	bool is_target;
	int events;

	if (argc != 9)
		fail("arguments: target|initiator FIFO LOCAL PEER PORT TOS SOCKETS BLOCK_KIB");
	is_target = !strcmp(argv[1], "target");
	local = parse_address(argv[3], "0");
	service = parse_address(argv[3], argv[5]);
	peer = parse_address(argv[4], argv[5]);
	tos = atoi(argv[6]);
	stream_count = atoi(argv[7]);
	block_bytes = atoi(argv[8]) * KIB;
	CHECK(stream_count && stream_count <= MAX_SOCKETS && block_bytes);
	for (unsigned int i = 0; i < stream_count; i++)
		streams[i].index = i;

	/* Open for writing too, so that it has no end. */
	CHECK(!mkfifo(argv[2], 0600));
	commands = fopen(argv[2], "r+");
	CHECK(commands);
	if (is_target)
		start_target(&service);
	else
		start_initiator();
	events = subscribe();
	puts("ready");

	while (!fflush(stdout) && fscanf(commands, "%15s %15s", tag, verb) == 2) {
		printf("%s {", tag);
		if (is_target)
			obey_as_target(verb);
		else
			obey_as_initiator(verb);
		print_events(events);
		puts("}");
	}
	fail("cannot read a command, or answer one");
}
