// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which message of a socket is next. They go in order, with two exceptions.
 *
 * What is meant for a congested port waits aside, in a flow, and the rest goes by.
 *
 * A device may answer a Read after it has carried out later requests, and the
 * target may release the region when it sees the datagram. So a datagram, Write
 * or atomic waits until the socket's earlier Reads have ended, while further Reads
 * go on. A fence would do that too, but for every socket on the QP.
 *
 * An atomic that the peer's kernel does is in no order with what the adapters do. So it
 * waits for the socket's earlier operations to end, and all but further such wait for it.
 * After a break such atomics still hold their slots, which an operation that they had overtaken
 * may need. So that one steps aside again, until they are all on their way.
 */

#include "base/stats.h"
#include "lane/flow.h"
#include "lane/slots.h"

/**
 * struct rdsx_flow - what one socket has waiting for one congested port
 * @tree_node: in the tree of @sender
 * @node: in the lane's list of parked flows, or the sender's of resumed ones
 * @sender: that socket
 * @dport: that port
 * @messages: by position
 */
struct rdsx_flow {
	struct rb_node tree_node;
	struct list_head node;
	struct rdsx_sender *sender;
	u16 dport;
	struct list_head messages;
};

static int flow_compare(const void *dport, const struct rb_node *node)
{
	return *(const u16 *)dport - rb_entry(node, struct rdsx_flow, tree_node)->dport;
}

static bool flow_is_less(struct rb_node *node, const struct rb_node *other)
{
	return flow_compare(&rb_entry(node, struct rdsx_flow, tree_node)->dport, other) < 0;
}

static struct rdsx_flow *flow_create(struct rdsx_sender *sender, u16 dport)
{
	struct rdsx_flow *flow = kmalloc(sizeof(*flow), rdsx_lane_gfp(sender->lane));

	if (!flow)
		return NULL;
	flow->sender = sender;
	flow->dport = dport;
	INIT_LIST_HEAD(&flow->node);
	INIT_LIST_HEAD(&flow->messages);
	rb_add(&flow->tree_node, &sender->flows, flow_is_less);
	return flow;
}

static void flow_destroy(struct rdsx_flow *flow)
{
	rb_erase(&flow->tree_node, &flow->sender->flows);
	list_del(&flow->node);
	kfree(flow);
}

static struct rdsx_message *first_message(struct list_head *list)
{
	return list_first_entry_or_null(list, struct rdsx_message, node);
}

/* Only the datagram of an operation comes out of order, and belongs near the head. */
static void flow_insert(struct rdsx_flow *flow, struct rdsx_message *message)
{
	struct list_head *before = &flow->messages;

	list_del(&message->node);
	if (!list_empty(before) &&
	    list_last_entry(before, struct rdsx_message, node)->position > message->position)
		list_for_each(before, &flow->messages)
			if (list_entry(before, struct rdsx_message, node)->position >
			    message->position)
				break;
	list_add_tail(&message->node, before);
	message->invalidates = false;
}

/* A break has left it atomics to send again. They are in its queue. */
static bool sender_owes_calls(const struct rdsx_sender *sender)
{
	return sender->nr_unanswered > sender->nr_calls;
}

/* Returns 0 if @message may go, -EBUSY if it now waits in a flow, or -ENOMEM. */
static int flow_set_aside(struct rdsx_sender *sender, struct rdsx_message *message)
{
	struct rdsx_lane *lane = sender->lane;
	u16 dport = message->header.dport;
	bool congested = rdsx_is_congested(lane->remote_map, dport) && !message->silent;
	bool yields = sender_owes_calls(sender) && rdsx_message_next_op(message);
	struct rdsx_message *first;
	struct rdsx_flow *flow;

	if (likely(!congested && !yields && RB_EMPTY_ROOT(&sender->flows)))
		return 0;
	/* Answers wait for the status of an operation that has begun, so it must end. */
	if (sender == &lane->pongs ||
	    (rdsx_message_next_op(message) && (message->begun || rdsx_message_is_touched(message))))
		return 0;

	flow = rb_entry_safe(rb_find(&dport, &sender->flows, flow_compare),
			     struct rdsx_flow, tree_node);
	first = flow ? first_message(&flow->messages) : NULL;
	if (!congested && !yields && !(first && first->position < message->position))
		return 0;
	flow = flow ?: flow_create(sender, dport);
	if (!flow)
		return -ENOMEM;
	if (message != first)
		flow_insert(flow, message);
	if (congested) {
		rdsx_net_count_n(lane->stats, flows_parked, !first || message == first);
		list_move_tail(&flow->node, &lane->parked);
	} else if (list_empty(&flow->node)) {
		list_add_tail(&flow->node, &sender->resumed);
	}
	return -EBUSY;
}

/* The next message to begin. Flows hold older ones than the queue, but owed calls go first. */
static struct rdsx_message *sender_waiting(struct rdsx_sender *sender)
{
	struct rdsx_flow *flow;

	if (unlikely(sender_owes_calls(sender)))
		return first_message(&sender->queue);
	while ((flow = list_first_entry_or_null(&sender->resumed, struct rdsx_flow, node))) {
		if (!list_empty(&flow->messages))
			return first_message(&flow->messages);
		flow_destroy(flow);
	}
	return first_message(&sender->queue);
}

static bool next_op_is_read(struct rdsx_message *message)
{
	const struct rdsx_attachment *next = rdsx_message_next_op(message);

	return next && next->op->kind == RDSX_OP_READ;
}

/* Whether @message has to wait for the running operations of @sender. */
static bool sender_drains_before(struct rdsx_sender *sender, struct rdsx_message *message)
{
	const struct rdsx_attachment *next = message ? rdsx_message_next_op(message) : NULL;

	if (rdsx_sender_on_adapters(sender))
		return true;
	sender->draining = sender->nr_unanswered > 0;
	return sender->nr_calls > 0 && !(next && rdsx_op_is_call(sender->lane->channel, next->op));
}

static struct rdsx_message *sender_candidate(struct rdsx_sender *sender)
{
	struct rdsx_message *first = first_message(&sender->active), *message;
	bool fenced = sender->running[RDSX_OP_READ];

	if (rdsx_sender_owes_datagram(sender))
		return first;
	message = first ? list_last_entry(&sender->active, struct rdsx_message, node) : NULL;
	if (!message || !rdsx_message_next_op(message))
		message = sender->destination && !sender->nr_slots ? NULL : sender_waiting(sender);
	if (unlikely(sender->draining) && sender_drains_before(sender, message))
		return NULL;
	fenced |= first && first != message;
	return message && (!fenced || next_op_is_read(message)) ? message : NULL;
}

/*
 * The message whose next request is the sender's next: NULL if there is none for
 * now, or -ENOMEM. Whatever changes that marks the sender ready.
 */
struct rdsx_message *rdsx_sender_next(struct rdsx_sender *sender)
{
	const struct rdsx_message *framing = sender->lane->framing;
	struct rdsx_message *message;
	int err;

	if (framing && framing->sender == sender)
		return NULL;
	do {
		message = sender_candidate(sender);
		err = message ? flow_set_aside(sender, message) : 0;
	} while (err == -EBUSY);
	return err ? ERR_PTR(err) : message;
}

/* The peer's congestion map has changed. */
void rdsx_flows_resume(struct rdsx_lane *lane)
{
	struct rdsx_flow *flow, *next;

	list_for_each_entry_safe(flow, next, &lane->parked, node) {
		if (rdsx_is_congested(lane->remote_map, flow->dport))
			continue;
		list_move_tail(&flow->node, &flow->sender->resumed);
		rdsx_sender_mark_ready(flow->sender);
	}
}

void rdsx_sender_drop_empty_flows(struct rdsx_sender *sender)
{
	struct rb_node *node = rb_first(&sender->flows);

	while (node) {
		struct rdsx_flow *flow = rb_entry(node, struct rdsx_flow, tree_node);

		node = rb_next(node);
		if (list_empty(&flow->messages))
			flow_destroy(flow);
	}
}

/* Queues anew, in order, all that has no number. None of it has a request in flight. */
void rdsx_sender_restart(struct rdsx_sender *sender)
{
	struct rdsx_message *message;

	list_for_each_entry(message, &sender->messages, sender_node) {
		message->invalidates = false;
		if (message->header.seq)
			continue;
		/* What the peer has said of an operation held for one connection. */
		for (int i = 0; i < RDSX_MESSAGE_OPS; i++)
			if (message->attached[i].op)
				message->attached[i].op->checked = false;
		sender->lane->batch_bytes -= message->weight;
		message->weight = 0;
		list_move_tail(&message->node, &sender->queue);
	}
	rdsx_sender_drop_empty_flows(sender);
	memset(sender->running, 0, sizeof(sender->running));
	sender->nr_calls = 0;
	sender->last_seq = 0;
	list_del_init(&sender->turn);
	if (!list_empty(&sender->queue))
		rdsx_sender_mark_ready(sender);
}

/* @sender is zeroed. The caller enters it in the lane's list. */
void rdsx_sender_init(struct rdsx_sender *sender, struct rdsx_lane *lane, struct rdsx_port *port)
{
	const struct rdsx_peer_key *key = &lane->association->key;

	sender->lane = lane;
	sender->port = port;
	INIT_LIST_HEAD(&sender->turn);
	INIT_LIST_HEAD(&sender->messages);
	INIT_LIST_HEAD(&sender->queue);
	INIT_LIST_HEAD(&sender->active);
	INIT_LIST_HEAD(&sender->resumed);
	INIT_LIST_HEAD(&sender->leaving_node);
	init_waitqueue_head(&sender->wait);
	sender->next_position = 1;
	sender->moved_at = jiffies - HZ;
	sender->due.association = rdsx_addr_equal(&key->local, &key->remote) ?
				  RDSX_OWN_ADDRESS : lane->association->id;
	INIT_LIST_HEAD(&sender->due.notices);
}
