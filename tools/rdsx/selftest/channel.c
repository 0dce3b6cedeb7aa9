// SPDX-License-Identifier: GPL-2.0-only
#include <sys/param.h>
#include <unistd.h>

#include "channel.h"

/* Binds to any port. Nothing that the socket has sent lingers after its close. */
int channel_open(union rdsx_address local, uint8_t tos)
{
	int fd, err;

	rdsx_address_set_port(&local, 0);
	fd = rdsx_socket(&local);
	if (fd < 0)
		return fd;
	err = rdsx_set_option(fd, RDSX_OPTION_TOS, tos) ?:
	      rdsx_set_option(fd, RDSX_OPTION_LINGER_S, 0);
	if (err)
		close(fd);
	return err ?: fd;
}

/* Never waits: each side has one request or answer under way. */
int channel_send(int fd, const struct parcel *parcel)
{
	struct packet wire = parcel->packet ? packet_encode(parcel->packet) : (struct packet){};
	struct rdsx_request request = parcel->request;
	struct iovec parts[] = {
		{ &wire, sizeof(wire) },
		{ (void *)parcel->body, parcel->body_length },
	};

	request.to = parcel->to;
	request.data_vectors = parts;
	request.data_count = parcel->packet ? 2 : 0;
	return rdsx_submit(fd, &request, MSG_DONTWAIT);
}

/* Looks once even after the deadline. */
int channel_receive(int fd, struct arrival *arrival, int64_t deadline_ms)
{
	const size_t header = sizeof(arrival->packet);
	struct iovec parts[] = { { &arrival->packet, header }, { arrival->body, PACKET_BODY_MAX } };
	int err = rdsx_collect_vectors(fd, parts, 2, 0, &arrival->collected,
				       MAX(deadline_ms - rdsx_now_ms(), 0));
	size_t length = err ? 0 : arrival->collected.length;

	arrival->is_packet = length >= header && length <= header + PACKET_BODY_MAX &&
			     packet_decode(&arrival->packet);
	if (arrival->is_packet) {
		arrival->body_length = length - header;
		arrival->body[arrival->body_length] = '\0';
	}
	return err;
}
