// SPDX-License-Identifier: GPL-2.0-only
/* The frames that carry no datagram of a socket. */

#include "base/stats.h"
#include "lane/frame.h"
#include "lane/paths.h"

static ktime_t loaded_at;

static void frame_add(struct rdsx_channel *channel, void *frame, struct rdsx_header *header,
		      unsigned int len)
{
	struct rdsx_send_queue *sq = &channel->queue.sq;

	rdsx_frame_put_header(channel, frame, header);
	rdsx_sq_add_send(sq, RDSX_HEADER_BYTES + len, 0, 0)->send_flags |= IB_SEND_SOLICITED;
	if (!sq->probing) {
		rdsx_count(control_frames);
		rdsx_net_count_n(channel->lane->stats, ack_frames_sent,
				 header->kind == RDSX_FRAME_PLAIN && !header->dport);
	}
}

/* Adds a @frame that rdsx_frame_open() gave for just @len bytes of payload, and that has them. */
void rdsx_frame_close(struct rdsx_channel *channel, void *frame, enum rdsx_frame_kind kind,
		      unsigned int len)
{
	frame_add(channel, frame, &(struct rdsx_header) { .kind = kind }, len);
}

static int frame_control_with(struct rdsx_channel *channel, struct rdsx_header header,
			      const void *payload, unsigned int len)
{
	void *frame = rdsx_frame_open(channel, len, atomic_read(&channel->to_grant));

	if (IS_ERR(frame))
		return PTR_ERR(frame);
	memcpy(frame + RDSX_HEADER_BYTES, payload, len);
	frame_add(channel, frame, &header, len);
	return 0;
}

/* A frame that is only a header: an ack, a probe, an event or a reminder. */
int rdsx_frame_control(struct rdsx_channel *channel, struct rdsx_header header)
{
	return frame_control_with(channel, header, "", 0);
}

int rdsx_frame_note(struct rdsx_channel *channel, const struct rdsx_note *note)
{
	u8 payload[RDSX_NOTE_BYTES];

	rdsx_note_encode(payload, note);
	return frame_control_with(channel, (struct rdsx_header) { .kind = RDSX_FRAME_NOTE },
				  payload, sizeof(payload));
}

/* Says by a frame of its own what no datagram has carried. */
int rdsx_frame_ack(struct rdsx_channel *channel, bool ack, bool signal)
{
	bool ack_owed = ack && channel->tx.ack_sent != atomic64_read(&channel->ack_due);
	int err;

	if (!ack_owed && !signal && !(channel->credited && rdsx_channel_grant_is_due(channel)))
		return 0;
	err = rdsx_frame_control(channel, (struct rdsx_header) {});
	/* Whatever makes room calls us again. */
	if (err && ack_owed)
		atomic_set(&channel->ack_asked, true);
	return err;
}

static bool map_names_a_port(const struct rdsx_payload *map)
{
	for (unsigned int i = 0; i < rdsx_blocks_for(map->len); i++)
		if (memchr_inv(rdsx_buffer_blocks(&map->buffer)[i].bytes, 0, RDSX_BLOCK_BYTES))
			return true;
	return false;
}

/* Makes our map the datagram that is being framed. None is. */
int rdsx_frame_begin_map(struct rdsx_lane *lane)
{
	gfp_t gfp = rdsx_lane_gfp(lane);
	struct rdsx_message *message;

	message = rdsx_message_create(NULL, RDSX_CONGESTION_MAP_BYTES, gfp);
	if (!message)
		return -ENOMEM;
	WRITE_ONCE(lane->map_awaited, true);
	smp_store_mb(lane->map_stale, false); /* pairs with lane_map_changed() */
	if (rdsx_payload_set(&message->payload, lane->association->local_map->map, gfp)) {
		WRITE_ONCE(lane->map_stale, true);
		rdsx_message_put(message);
		return -ENOMEM;
	}
	/* A peer that cannot be refused has to know in advance. */
	WRITE_ONCE(lane->map_awaited,
		   !rdsx_channel_has_flows(lane->channel) || map_names_a_port(&message->payload));
	message->header.flags = RDSX_FLAG_CONGESTION_MAP;
	lane->framing = message;
	rdsx_net_count(lane->stats, congestion_maps_sent);
	return 0;
}

/*
 * No cookie is older than its module. So the module's age shows which queued
 * operations were meant for an earlier life. The incarnation alone would not:
 * a cookie of the new life can reach a program by other ways, and earlier.
 */
int rdsx_frame_greeting(struct rdsx_channel *channel)
{
	struct rdsx_greeting greeting = channel->tx.greeting;
	struct rdsx_lane *lane = channel->lane;
	u8 payload[RDSX_GREETING_BYTES + RDSX_NEWS_BYTES];
	struct rdsx_rail_news news;
	struct rdsx_header header = {
		.kind = RDSX_FRAME_HELLO,
		.seq = lane->association->incarnation,
		.len = RDSX_HELLO_MAGIC,
	};

	greeting.age_ms = ktime_ms_delta(ktime_get_boottime(), loaded_at) + 1;
	greeting.flows = rdsx_channel_has_flows(channel);
	greeting.refused_key = greeting.flows ? lane->doubt.refused_key : 0;
	rdsx_greeting_encode(payload, &greeting);
	if (!rdsx_channel_has_rails(channel))
		return frame_control_with(channel, header, payload, RDSX_GREETING_BYTES);

	rdsx_paths_tell(lane->association, &news);
	rdsx_news_encode(payload, &news);
	WRITE_ONCE(channel->tx.edition, news.edition);
	return frame_control_with(channel, header, payload, sizeof(payload));
}

void rdsx_greetings_init(void)
{
	loaded_at = ktime_get_boottime();
}

/*
 * Posts a signalled, empty frame, with a doorbell of its own. Without room or
 * credits, what would bring them is as good an answer.
 */
void rdsx_frame_probe(struct rdsx_channel *channel)
{
	struct rdsx_header probe = {
		.kind = channel->remote.extended ? RDSX_FRAME_PROBE : RDSX_FRAME_PLAIN,
	};
	struct rdsx_send_queue *sq = &channel->queue.sq;

	if (!channel->tx.greeted)
		return;
	sq->probing = true;
	if (!rdsx_frame_control(channel, probe))
		rdsx_net_count(channel->lane->stats, probes);
	if (rdsx_sq_ring(sq, true))
		rdsx_channel_fail(channel, "cannot post");
	sq->probing = false;
}
