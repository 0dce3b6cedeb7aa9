// SPDX-License-Identifier: GPL-2.0-only
/*
 * Moves a file in numbered chunks, through a ring of buffers at each end.
 *
 * One end is the target, which offers its buffers as regions: the receiver of
 * Writes, or the sender that is Read. The other is the initiator. An operation
 * that ends DROPPED may or may not have happened, and so may its datagram, so
 * that datagram means nothing. A buffer changes hands only by plain datagrams,
 * which arrive once and in order: FRAME_OFFER lends it, FRAME_MOVED returns
 * it. In between, the initiator can repeat the operation at will.
 *
 * That is also what non-coherent DMA needs: each offer syncs the buffer for the
 * device, and a Write's datagram syncs it for the CPU ahead of FRAME_MOVED.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../cli/progress.h"
#include "../cli/report.h"
#include "../lib/pages.h"
#include "stream.h"

/* Half of the usual 8 MiB of lockable memory, in regions that suit any device. */
#define RING		8
#define CHUNK_SIZE	(512 * 1024)

/* On iWARP a dead key looks like a broken connection. A break costs up to RING. */
#define MAX_LOSSES_IN_A_ROW (16 * RING)

enum chunk_state { CHUNK_IDLE, CHUNK_POSTED, CHUNK_ARRIVED };

struct chunk {
	void *buffer;
	size_t length;
	rds_rdma_cookie_t cookie;
	enum chunk_state state;	/* at the initiator */
};

struct stream {
	struct link *link;
	struct file *file;
	bool sending;
	bool initiating;
	struct chunk ring[RING];

	/* How many chunks have reached each stage. */
	uint64_t file_requested;
	uint64_t file_done;
	uint64_t offered;
	uint64_t moved;

	uint64_t bytes_moved;
	bool file_ended;
	bool peer_ended;
	unsigned int losses;
	int failure;
};

static struct chunk *chunk_at(struct stream *stream, uint64_t index)
{
	return &stream->ring[index % RING];
}

/* Chunks below this have their data at the sender, or room at the receiver. */
static uint64_t ready_limit(const struct stream *stream)
{
	return stream->file_done + (stream->sending ? 0 : RING);
}

static void request_file(struct stream *stream, void *buffer, size_t length)
{
	int error = file_request(stream->file, buffer, length);

	if (error)
		link_abort(stream->link, "cannot reach the file thread: %s", strerror(error));
}

static void feed_file(struct stream *stream)
{
	uint64_t limit = stream->moved + (stream->sending ? RING : 0);

	while (!stream->file_ended && stream->file_requested < limit) {
		struct chunk *chunk = chunk_at(stream, stream->file_requested++);

		request_file(stream, chunk->buffer, stream->sending ? CHUNK_SIZE : chunk->length);
	}
}

static void take_file_results(struct stream *stream)
{
	struct file_result result;

	while (file_take_result(stream->file, &result)) {
		if (result.error)
			link_abort(stream->link, "cannot %s %.128s: %s",
				   stream->sending ? "read" : "write", stream->file->name,
				   strerror(result.error));
		stream->file_ended = result.end;
		if (!result.length)
			continue;
		if (stream->sending)
			chunk_at(stream, stream->file_done)->length = result.length;
		stream->file_done++;
	}
}

static void finish_chunk(struct stream *stream)
{
	struct chunk *chunk = chunk_at(stream, stream->moved++);

	chunk->state = CHUNK_IDLE;
	stream->bytes_moved += chunk->length;
	feed_file(stream);
}

static int offer_chunk(struct stream *stream, uint64_t index)
{
	struct chunk *chunk = chunk_at(stream, index);
	struct frame offer = {
		.type = FRAME_OFFER,
		.index = index,
		.value = stream->sending ? chunk->length : CHUNK_SIZE,
	};
	struct rdsx_request request = link_request(stream->link, &offer);

	if (index >= RING) {
		request.cookie = chunk->cookie;
		return rdsx_submit(stream->link->fd, &request, MSG_DONTWAIT);
	}
	request.kind = RDSX_LEND;
	request.local = chunk->buffer;
	request.local_length = CHUNK_SIZE;
	request.new_cookie = &chunk->cookie;
	/* A non-blocking call would hide the memlock limit behind EAGAIN. */
	return rdsx_submit(stream->link->fd, &request, 0);
}

static void advance_target(struct stream *stream)
{
	while (!stream->peer_ended && stream->offered < ready_limit(stream) &&
	       link_sent(stream->link, offer_chunk(stream, stream->offered)))
		stream->offered++;
}

static int post_chunk(struct stream *stream, uint64_t index)
{
	struct frame alive = { .type = FRAME_ALIVE };
	struct rdsx_request request = link_request(stream->link, &alive);
	struct chunk *chunk = chunk_at(stream, index);

	request.kind = stream->sending ? RDSX_WRITE : RDSX_READ;
	/* Mainline can report an unfenced Read before its data is in. */
	request.flags = RDSX_NOTIFY | (stream->sending ? 0 : RDSX_FENCE);
	request.token = index;
	request.cookie = chunk->cookie;
	request.local = chunk->buffer;
	request.local_length = chunk->length;
	return rdsx_submit(stream->link->fd, &request, MSG_DONTWAIT);
}

static void return_chunks(struct stream *stream)
{
	while (chunk_at(stream, stream->moved)->state == CHUNK_ARRIVED) {
		struct frame moved = {
			.type = FRAME_MOVED,
			.index = stream->moved,
			.value = chunk_at(stream, stream->moved)->length,
		};

		if (!link_send(stream->link, &moved))
			return;
		finish_chunk(stream);
	}
}

static void advance_initiator(struct stream *stream)
{
	/* Only now, because a peer that gave up has queued a better reason. */
	if (stream->failure)
		link_abort(stream->link, "RDMA with %s failed: %s", stream->link->peer_name,
			   explain(stream->failure));
	return_chunks(stream);
	for (uint64_t i = stream->moved; i < stream->offered && i < ready_limit(stream); i++) {
		if (chunk_at(stream, i)->state != CHUNK_IDLE)
			continue;
		if (!link_sent(stream->link, post_chunk(stream, i)))
			return;
		chunk_at(stream, i)->state = CHUNK_POSTED;
	}
}

static void take_status(struct stream *stream, const struct rds_rdma_notify *notify)
{
	bool arrived = notify->status == RDS_RDMA_SUCCESS;

	chunk_at(stream, notify->user_token)->state = arrived ? CHUNK_ARRIVED : CHUNK_IDLE;
	stream->losses = arrived ? 0 : stream->losses + 1;
	if (notify->status == RDS_RDMA_REMOTE_ERROR)
		stream->failure = -EREMOTEIO;
	else if (stream->losses >= MAX_LOSSES_IN_A_ROW)
		stream->failure = -ECONNRESET;
}

/* The receiver learns a chunk's length from the frame that names the chunk. */
static bool take_length(struct stream *stream, const struct frame *frame)
{
	if (!stream->sending)
		chunk_at(stream, frame->index)->length = frame->value;
	return frame->value && frame->value <= CHUNK_SIZE && !stream->peer_ended;
}

static bool take_offer(struct stream *stream, const struct link_input *input)
{
	if (!stream->initiating || input->frame.index != stream->offered ||
	    stream->offered == stream->moved + RING || !take_length(stream, &input->frame))
		return false;
	chunk_at(stream, stream->offered++)->cookie = input->arrival.cookie;
	return true;
}

static bool take_moved(struct stream *stream, const struct frame *frame)
{
	if (stream->initiating || frame->index != stream->moved ||
	    stream->moved == stream->offered || !take_length(stream, frame))
		return false;
	finish_chunk(stream);
	return true;
}

static bool take_end(struct stream *stream, const struct frame *frame)
{
	if (stream->sending || frame->value != stream->bytes_moved)
		return false;
	stream->peer_ended = true;
	request_file(stream, NULL, 0);
	return true;
}

/* Returns false if the input breaks the protocol. */
static bool take_input(struct stream *stream, const struct link_input *input)
{
	if (input->arrival.kind == RDSX_ITEM_STATUSES)
		for (unsigned int i = 0; i < input->arrival.count; i++)
			take_status(stream, &input->arrival.statuses[i]);
	switch (input->frame.type) {
	case FRAME_OFFER:
		return take_offer(stream, input);
	case FRAME_MOVED:
		return take_moved(stream, &input->frame);
	case FRAME_END:
		return take_end(stream, &input->frame);
	default:
		return true;
	}
}

static void step(struct stream *stream)
{
	struct link_input input;

	while (link_receive(stream->link, &input))
		if (!take_input(stream, &input))
			link_abort(stream->link, "bad frame of type %d; run one version everywhere",
				   input.frame.type);
	take_file_results(stream);
	if (stream->initiating)
		advance_initiator(stream);
	else
		advance_target(stream);
	progress_update(stream->bytes_moved);
}

static void start(struct stream *stream)
{
	void *pages = rdsx_map_pages(RING * CHUNK_SIZE);
	int error = pages ? file_start(stream->file) : ENOMEM;

	if (error)
		link_abort(stream->link, "cannot set up buffers and a thread: %s; see 'ulimit -a'",
			   strerror(error));
	for (int i = 0; i < RING; i++)
		stream->ring[i].buffer = pages + i * CHUNK_SIZE;
	feed_file(stream);
}

/**
 * stream_run() - send or receive a whole file, and print the rate
 * @link: a session that has been accepted
 * @file: open; sent if it is open for reading
 * @purpose: PURPOSE_WRITE or PURPOSE_READ
 * @size: for the progress line only; 0 if unknown
 *
 * The buffers stay mapped and registered until the process exits.
 */
void stream_run(struct link *link, struct file *file, enum purpose purpose, uint64_t size)
{
	struct stream stream = {
		.link = link,
		.file = file,
		.sending = file->reading,
		.initiating = file->reading == (purpose == PURPOSE_WRITE),
	};

	progress_start(size, file->fd);
	start(&stream);
	step(&stream);
	while (!stream.file_ended || stream.moved != stream.file_done) {
		link_idle(link, file->channel);
		step(&stream);
	}
	if (stream.sending)
		link_end(link, stream.bytes_moved);
	progress_finish(stream.sending ? "sent" : "received", stream.bytes_moved,
			purpose == PURPOSE_WRITE ? "Write" : "Read",
			file->fd == STDOUT_FILENO ? stderr : stdout);
	if (!stream.sending)
		link_confirm(link);
}
