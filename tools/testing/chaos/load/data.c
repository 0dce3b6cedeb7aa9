// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "data.h"
#include "log.h"

static __u64 state;

/* One to one, so a change to any one word changes a checksum. */
static __u64 mix(__u64 word)
{
	word *= 0xbf58476d1ce4e5b9;
	return word ^ word >> 29;
}

static __u64 random_word(void)
{
	state += 0x9e3779b97f4a7c15;
	return mix(mix(state));
}

void random_seed(__u64 seed)
{
	state = mix(seed);
}

__u32 random_below(__u32 limit)
{
	return random_word() % limit;
}

/* From 0 to MAX_BYTES. Each limit is that of another way to send. */
__u32 random_length(void)
{
	static const __u32 limits[] = {
		16, 256, 256, 256, KIB, KIB, 4 * KIB, 4 * KIB, 16 * KIB, MAX_BYTES,
	};

	return random_below(limits[random_below(sizeof(limits) / sizeof(*limits))] + 1);
}

void random_fill(void *data, size_t length)
{
	__u64 word = random_word();

	for (; length >= sizeof(word); length -= sizeof(word), data += sizeof(word)) {
		memcpy(data, &word, sizeof(word));
		word = random_word();
	}
	memcpy(data, &word, length);
}

/* That of up to 8 bytes is their value, so the checker can follow an atomic. */
__u64 checksum(const void *data, size_t length)
{
	__u64 word, sum = 0, last = 0;

	for (; length > sizeof(word); length -= sizeof(word), data += sizeof(word)) {
		memcpy(&word, data, sizeof(word));
		sum = mix(sum + word + 1);
	}
	memcpy(&last, data, length);
	return sum + last;
}

__u64 buffer_sum(const struct buffer *buffer)
{
	return checksum(buffer->data, buffer->length);
}

void buffer_refill(struct buffer *buffer)
{
	random_fill(buffer->data, buffer->length);
	buffer->sum = buffer_sum(buffer);
}

/* The kernel has given it back. New bytes show a late Write, or a late Read. */
void buffer_rest(struct buffer *buffer, __u32 operation)
{
	buffer_refill(buffer);
	buffer->resting = true;
	buffer->last_operation = operation;
}

static void recheck(struct buffer *buffer)
{
	if (buffer->resting)
		log_add(LOG_RECHECKED, buffer->last_operation, buffer->length,
			buffer_sum(buffer), buffer->sum);
	buffer->resting = false;
}

/* Returns the buffer that has rested longest, filled, at any offset in its page. */
struct buffer *pool_take(struct pool *pool, __u32 length)
{
	struct buffer *buffer = &pool->buffers[pool->taken++ % POOL_BUFFERS];
	size_t page = getpagesize();
	size_t offset = random_below(page);

	recheck(buffer);
	if (!buffer->pages && posix_memalign((void **)&buffer->pages, page, MAX_BYTES + page))
		errx(1, "out of memory");
	if (length == sizeof(__u64))
		offset -= offset % sizeof(__u64);
	buffer->data = buffer->pages + offset;
	buffer->length = length;
	buffer_refill(buffer);
	return buffer;
}

void pool_recheck(struct pool *pool)
{
	for (int i = 0; i < POOL_BUFFERS; i++)
		recheck(&pool->buffers[i]);
}
