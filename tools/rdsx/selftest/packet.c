// SPDX-License-Identifier: GPL-2.0-only
#include <endian.h>
#include <string.h>

#include "packet.h"

/* "RDXC", and version 1. */
#define PACKET_MAGIC	0x143584452ULL
#define PACKET_WORDS	(sizeof(struct packet) / sizeof(uint64_t))

/* Either way. */
static void swap_words(struct packet *packet)
{
	uint64_t words[PACKET_WORDS];

	memcpy(words, packet, sizeof(words));
	for (size_t i = 0; i < PACKET_WORDS; i++)
		words[i] = htole64(words[i]);
	memcpy(packet, words, sizeof(words));
}

struct packet packet_encode(const struct packet *packet)
{
	struct packet wire = *packet;

	wire.magic = PACKET_MAGIC;
	swap_words(&wire);
	return wire;
}

bool packet_decode(struct packet *packet)
{
	swap_words(packet);
	return packet->magic == PACKET_MAGIC;
}
