// SPDX-License-Identifier: GPL-2.0-only
/* Each way in which a Read lands, and regions that take long page lists or several keys. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../lib/pages.h"
#include "checks.h"
#include "target.h"

#define OFFSET		1003
#define LENGTH		50001
#define SEED		4
/* Two huge pages, and a small one. */
#define HUGE_REGION	((4 << 20) + 4096)

bool try_read(struct trial *trial)
{
	struct transfer byte = plain_transfer(false, SMALL_REGION - 1, 1, LENT_SEED);
	struct transfer read = plain_transfer(false, OFFSET, LENGTH, LENT_SEED);

	return borrow(trial, SMALL_REGION, RDSX_REGION_READ_ONLY) &&
	       read_and_compare(trial, &byte) && read_and_compare(trial, &read) &&
	       passed_by_adapter(trial, false, format("1 and %d bytes into one buffer", LENGTH));
}

/* The gaps between the buffers are zero, and must stay so. */
static bool gaps_are_untouched(struct trial *trial, const struct transfer *read, char *pages,
			       size_t size)
{
	for (unsigned int i = 0; i < read->count; i++)
		memset(read->vectors[i].iov_base, 0, read->vectors[i].iov_len);
	for (size_t at = 0; at < size; at++)
		if (pages[at])
			return failed(trial, "wrong_data", "no change between the Read's buffers",
				      format("one at byte %zu of their pages", at));
	return true;
}

static bool read_odd_list(struct trial *trial, int count)
{
	struct transfer read = { .offset = OFFSET, .seed = LENT_SEED };
	size_t size = count * getpagesize();
	char *pages = need(rdsx_map_pages(size));

	for (int i = 0; i < count; i++)
		add_vector(&read, pages + i * getpagesize() + 2 * i + 1, 301 + 18 * i);
	return borrow(trial, SMALL_REGION, 0) && read_and_compare(trial, &read) &&
	       gaps_are_untouched(trial, &read, pages, size) &&
	       passed_by_adapter(trial, false, format("into %d buffers with gaps", count));
}

bool try_read_short_list(struct trial *trial)
{
	return read_odd_list(trial, 3);
}

bool try_read_long_list(struct trial *trial)
{
	return read_odd_list(trial, MOST_VECTORS);
}

/* Whole pages fit one registration. In reverse order, no two of them merge into a segment. */
bool try_read_page_list(struct trial *trial)
{
	char *pages = need(rdsx_map_pages(2 * MOST_VECTORS * getpagesize()));
	struct transfer read = { .seed = LENT_SEED };

	/* Pages that came in the order of the list could well be neighbours. */
	memset(pages, 0, 2 * MOST_VECTORS * getpagesize());
	for (int i = MOST_VECTORS - 1; i >= 0; i--)
		add_vector(&read, pages + 2 * i * getpagesize(), getpagesize());
	return borrow(trial, read.length, 0) && read_and_compare(trial, &read) &&
	       passed_by_adapter(trial, false, format("into %d scattered pages", MOST_VECTORS));
}

/* The adapter has to find the buffer by the address that rdsx has given its key. */
bool try_local_region(struct trial *trial)
{
	struct transfer transfer = plain_transfer(false, OFFSET, LENGTH, LENT_SEED);
	int err;

	if (!borrow(trial, SMALL_REGION, 0))
		return false;
	err = rdsx_register(trial->fd, transfer.vectors[0].iov_base, LENGTH, 0,
			    &transfer.local_cookie);
	if (!has_registered(trial, outcome_of_registration(err, LENGTH), "this host's") ||
	    !read_and_compare(trial, &transfer))
		return false;
	transfer.writes = true;
	transfer.seed = SEED;
	return write_and_compare(trial, &transfer, COMPARE_AROUND) &&
	       passed_by_adapter(trial, false, "a Read into a local region and a Write from it");
}

/* Every byte but the first and last few, in one long Write and one long Read. */
static bool cross_region(struct trial *trial, uint64_t length)
{
	struct transfer transfer = plain_transfer(true, 3, length - 8, SEED);

	if (!write_and_compare(trial, &transfer, COMPARE_AROUND))
		return false;
	transfer.writes = false;
	return read_and_compare(trial, &transfer);
}

bool try_large_region(struct trial *trial)
{
	uint64_t length = trial->large_bytes, keys, key_bytes;
	const char *untried = "";

	if (!borrow(trial, length, 0) || !ask_to(trial, ASK_INSPECT))
		return false;
	keys = trial->answer.results[KEY_COUNT];
	key_bytes = trial->answer.results[KEY_PAGES] * trial->answer.value;
	if (length < key_bytes)
		untried = format(" (a full key, of %s, takes a larger --size)",
				 human_bytes(key_bytes).text);
	return cross_region(trial, length) &&
	       passed_by_adapter(trial, false,
				 format("%s under %ju keys%s, written and read",
					human_bytes(length).text, (uintmax_t)keys, untried));
}

/* A key has pages of one size, so the number of keys shows whether large ones were used. */
bool try_huge_pages(struct trial *trial)
{
	uint64_t key_bytes;

	if (!borrow(trial, HUGE_REGION, LEND_HUGE) || !ask_to(trial, ASK_INSPECT))
		return false;
	key_bytes = trial->answer.results[KEY_PAGES] * trial->answer.value;
	if (!key_bytes || trial->answer.results[KEY_COUNT] == 1 + howmany(HUGE_REGION, key_bytes))
		return skipped(trial, "the target got no huge page, or its device is given none");
	return cross_region(trial, HUGE_REGION) &&
	       passed_by_adapter(trial, false, "a region with pages of 2 MiB, written and read");
}
