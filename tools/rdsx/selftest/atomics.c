// SPDX-License-Identifier: GPL-2.0-only
/* Whether an adapter's atomics mean by a word what the target's CPU does. */
#include <byteswap.h>

#include "../lib/pages.h"
#include "checks.h"

#define OFFSET		4096
/* No byte of these is like another, and the sum carries between bytes. */
#define ADDEND		0x01f2e3d4c5b6a798ULL
#define NEW_WORD	0x1122334455667788ULL
#define FIELD_ENDS	0x8000000080008000ULL
#define COMPARE_MASK	0x00000000ffff00ffULL
#define SWAP_MASK	0xffff00ff00000000ULL

/**
 * struct word_test - the word at the target
 * @target: what that has said of its device and its region
 * @before: the word, before the last atomic
 * @after: and after it
 * @returned: the old value, as that atomic has returned it
 */
struct word_test {
	struct packet target;
	uint64_t before;
	uint64_t after;
	uint64_t returned;
};

static bool prepare(struct trial *trial, struct word_test *test)
{
	struct packet request = { .type = ASK_WORD, .offset = OFFSET };

	if (!borrow(trial, SMALL_REGION, 0) || !ask_to(trial, ASK_INSPECT))
		return false;
	test->target = trial->answer;
	if (!ask(trial, request))
		return false;
	test->after = trial->answer.value;
	return true;
}

/* Its message syncs the word, and asks for it. */
static bool run_atomic(struct trial *trial, struct word_test *test, struct rdsx_request atomic)
{
	struct packet message = { .type = ASK_WORD, .offset = OFFSET };
	uint64_t *result = need(rdsx_map_pages(sizeof(*result)));
	struct parcel parcel = { .request = atomic };
	int status;

	parcel.request.flags = RDSX_NOTIFY;
	parcel.request.cookie = trial->cookie;
	parcel.request.offset = OFFSET;
	parcel.request.old_value = result;
	if (!exchange(trial, &message, parcel, &status) || !is_success(trial, "the atomic", status))
		return false;
	test->before = test->after;
	test->after = trial->answer.value;
	test->returned = *result;
	return true;
}

static bool is_right(const struct word_test *test, uint64_t wanted)
{
	return test->returned == test->before && test->after == wanted;
}

/* @swapped: the word shows that bytes were taken in the other order. */
static bool went_wrong(struct trial *trial, const struct word_test *test, uint64_t wanted,
		       bool swapped)
{
	bool ours = test->returned == test->before || test->returned == bswap_64(test->before);
	/* Any other word may be from anybody's memory, so only a byte of it is shown. */
	const char *returned = ours ? format("%#018jx", (uintmax_t)test->returned) :
				      format("a word ending in %02x", (uint8_t)test->returned);

	swapped |= test->returned == bswap_64(test->before);
	return failed(trial, swapped ? "byte_order" : "wrong_result",
		      format("%#018jx returned and %#018jx left", (uintmax_t)test->before,
			     (uintmax_t)wanted),
		      format("%s returned and %#018jx left%s", returned, (uintmax_t)test->after,
			     swapped ? ": the byte order is swapped" : ""));
}

/* The counters are the whole host's, so they only choose between two ways through an adapter. */
static bool judge_way(struct trial *trial, const struct word_test *test, unsigned int ability)
{
	if (test->target.results[CPU_ATOMICS])
		return skipped(trial, "the result is right, but the target's CPU does its atomics");
	if (trial->device.flags & ability && counted(trial, "atomic_requests"))
		return passed(trial, "done by the adapter, in the CPU's byte order");
	return passed(trial, "done by the adapter for its own kernel, in the CPU's byte order");
}

bool try_atomic_add(struct trial *trial)
{
	struct rdsx_request add = { .kind = RDSX_FETCH_ADD, .add = ADDEND };
	struct word_test test;

	if (!prepare(trial, &test) || !run_atomic(trial, &test, add))
		return false;
	if (is_right(&test, test.before + ADDEND))
		return judge_way(trial, &test, RDSX_DEVICE_ATOMICS);
	return went_wrong(trial, &test, test.before + ADDEND,
			  test.after == test.before + bswap_64(ADDEND) ||
			  test.after == bswap_64(bswap_64(test.before) + ADDEND));
}

static bool swap(struct trial *trial, struct word_test *test, uint64_t compare)
{
	return run_atomic(trial, test, (struct rdsx_request){
		.kind = RDSX_COMPARE_SWAP, .compare = compare, .swap = NEW_WORD });
}

bool try_atomic_swap(struct trial *trial)
{
	struct word_test test;

	/* This one must miss. Where the order is swapped, it is the one that hits. */
	if (!prepare(trial, &test) || !swap(trial, &test, bswap_64(test.after)))
		return false;
	if (!is_right(&test, test.before))
		return went_wrong(trial, &test, test.before, test.after == bswap_64(NEW_WORD));
	if (!swap(trial, &test, test.after))
		return false;
	if (!is_right(&test, NEW_WORD))
		return went_wrong(trial, &test, NEW_WORD, test.after == bswap_64(NEW_WORD));
	return judge_way(trial, &test, RDSX_DEVICE_ATOMICS);
}

static bool masked_add(struct trial *trial, struct word_test *test)
{
	uint64_t word = test->after;
	/* No carry leaves a bit that ends a field. */
	uint64_t wanted = ((word & ~FIELD_ENDS) + (ADDEND & ~FIELD_ENDS)) ^
			  ((word ^ ADDEND) & FIELD_ENDS);
	struct rdsx_request add = {
		.kind = RDSX_MASKED_FETCH_ADD, .add = ADDEND, .nocarry_mask = FIELD_ENDS,
	};

	return run_atomic(trial, test, add) &&
	       (is_right(test, wanted) || went_wrong(trial, test, wanted, false));
}

static bool masked_swap(struct trial *trial, struct word_test *test)
{
	uint64_t wanted = (test->after & ~SWAP_MASK) | (NEW_WORD & SWAP_MASK);
	struct rdsx_request request = {
		.kind = RDSX_MASKED_COMPARE_SWAP,
		.compare = test->after ^ ~COMPARE_MASK, .compare_mask = COMPARE_MASK,
		.swap = NEW_WORD, .swap_mask = SWAP_MASK,
	};

	return run_atomic(trial, test, request) &&
	       (is_right(test, wanted) || went_wrong(trial, test, wanted, false));
}

bool try_atomic_masked(struct trial *trial)
{
	struct word_test test;

	if (!prepare(trial, &test) || !masked_add(trial, &test) || !masked_swap(trial, &test))
		return false;
	if (!test.target.results[CPU_ATOMICS] && !(test.target.flags & RDSX_DEVICE_MASKED_ATOMICS))
		return skipped(trial, "the results are right, but were made of plain swaps");
	return judge_way(trial, &test, RDSX_DEVICE_MASKED_ATOMICS);
}
