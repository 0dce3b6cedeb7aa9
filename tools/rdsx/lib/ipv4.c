// SPDX-License-Identifier: GPL-2.0-only
/* The short forms, which take a struct sockaddr_in. */
#include <errno.h>
#include <limits.h>

#include "../librdsx.h"

/* Of the kernel's flags for a Read or Write, those that a request has too. */
#define SHARED_FLAGS	(RDSX_FENCE | RDSX_NOTIFY | RDSX_SILENT | RDSX_REMOTE_COMPLETE)

int rdsx_open(struct sockaddr_in *local)
{
	union rdsx_address address = { .v4 = *local };
	int fd = rdsx_socket(&address);

	*local = address.v4;
	return fd;
}

int rdsx_subscribe(int fd, const struct sockaddr_in *peer)
{
	return rdsx_connect_peer(fd, &(union rdsx_address){ .v4 = *peer }, RDSX_PEER_EVENTS);
}

static int submit_with(int fd, const struct rdsx_message *message, struct rdsx_request request)
{
	union rdsx_address to = {};

	if (message->to) {
		to.v4 = *message->to;
		request.to = &to;
	}
	request.data = message->data;
	request.length = message->length;
	return rdsx_submit(fd, &request, message->flags);
}

int rdsx_send(int fd, const struct rdsx_message *message)
{
	return submit_with(fd, message, (struct rdsx_request){});
}

int rdsx_send_map(int fd, const struct rdsx_message *message, void *addr,
		  size_t length, unsigned int flags, rds_rdma_cookie_t *cookie)
{
	return submit_with(fd, message, (struct rdsx_request){
		.kind = RDSX_LEND,
		.flags = flags & (RDSX_INVALIDATE | RDSX_USE_ONCE),
		.local = addr,
		.local_length = length,
		.new_cookie = cookie,
	});
}

int rdsx_send_cookie(int fd, const struct rdsx_message *message,
		     rds_rdma_cookie_t cookie)
{
	if (!cookie)
		return -EINVAL;
	return submit_with(fd, message, (struct rdsx_request){ .cookie = cookie });
}

int rdsx_post(int fd, const struct rdsx_message *message,
	      const struct rdsx_operation *operation)
{
	return submit_with(fd, message, (struct rdsx_request){
		.kind = operation->flags & RDS_RDMA_READWRITE ? RDSX_WRITE : RDSX_READ,
		.flags = (operation->flags & SHARED_FLAGS) |
			 (operation->flags & RDSX_POST_REPEATABLE ? RDSX_REPEATABLE : 0) |
			 (operation->immediate ? RDSX_IMMEDIATE : 0),
		.token = operation->token,
		.cookie = operation->cookie,
		.offset = operation->offset,
		.local = operation->local,
		.local_length = operation->length,
	});
}

static void fill_item(struct rdsx_item *item, const struct rdsx_arrival *arrival)
{
	item->kind = arrival->kind;
	item->from = arrival->from.v4;
	item->length = arrival->length;
	item->cookie = arrival->cookie;
	item->count = arrival->count;
	item->uncongested = arrival->uncongested;
	for (unsigned int i = 0; i < arrival->count; i++)
		if (arrival->kind == RDSX_ITEM_STATUSES) {
			item->statuses[i] = arrival->statuses[i];
		} else if (arrival->kind == RDSX_ITEM_EVENTS) {
			item->events[i] = arrival->events[i].cookie;
		} else if (arrival->kind == RDSX_ITEM_PEERS) {
			item->peers[i].address = arrival->peers[i].address.v4.sin_addr;
			item->peers[i].event = arrival->peers[i].event;
		}
}

int rdsx_receive(int fd, void *buffer, size_t size, struct rdsx_item *item,
		 int timeout_ms)
{
	struct rdsx_arrival arrival;
	int err;

	*item = (struct rdsx_item){};
	/* Only a wait with a time-out ends at every signal handler. */
	do {
		err = rdsx_collect(fd, buffer, size, &arrival,
				   timeout_ms < 0 ? INT_MAX : timeout_ms);
	} while (err == -ETIMEDOUT && timeout_ms < 0);
	if (!err)
		fill_item(item, &arrival);
	return err;
}
