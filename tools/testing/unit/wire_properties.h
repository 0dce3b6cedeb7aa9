/* SPDX-License-Identifier: GPL-2.0-only */
/* What holds for any input to the parsers, for property_test and the fuzzers. */
#ifndef WIRE_PROPERTIES_H
#define WIRE_PROPERTIES_H

#include "wire/call.h"
#include "wire/greeting.h"
#include "wire/handshake.h"
#include "wire/note.h"
#include "wire/pack.h"

#define HEADER_KIND_AT		26
#define HEADER_CHECKSUM_AT	30
#define HEADER_EXTENSIONS_AT	32
#define RECORD_FIXED_BYTES	12
#define PACK_SEQ_BYTES		8
#define V4_PREFIX		{ [10] = 0xff, 0xff }

/*
 * Each names the first property that fails, and aborts. Otherwise it returns
 * whether the parser accepted the input.
 */

/* A header, read both as mainline's and as rdsx's. */
bool check_header(const u8 *input, size_t len);
/* Private data, read as request and reply of both families. */
bool check_handshake(const u8 *input, size_t len);
/* The sequence number of a packed frame, then its payload. */
bool check_pack(const u8 *input, size_t len);
/* The payload of a greeting. None is refused, so it returns whether this one is read. */
bool check_greeting(const u8 *input, size_t len);
/* The same payload's news, which check_greeting() checks as well. */
bool check_news(const u8 *input, size_t len);
/* The payload of a note. */
bool check_note(const u8 *input, size_t len);
/* The payload of a call; that of an answer; and one that is read as both. */
bool check_as_call(const u8 *input, size_t len);
bool check_as_answer(const u8 *input, size_t len);
bool check_call(const u8 *input, size_t len);

/* What rdsx_operands_result() must give, worked out one bit at a time. */
u64 result_by_bits(const struct rdsx_operands *operands, u64 old);

bool same_header(const struct rdsx_header *a, const struct rdsx_header *b);
bool same_handshake(const struct rdsx_handshake *a, const struct rdsx_handshake *b);
bool same_greeting(const struct rdsx_greeting *a, const struct rdsx_greeting *b);
bool same_news(const struct rdsx_rail_news *a, const struct rdsx_rail_news *b);
bool same_note(const struct rdsx_note *a, const struct rdsx_note *b);
bool same_call(const struct rdsx_call *a, const struct rdsx_call *b);
bool same_answer(const struct rdsx_answer *a, const struct rdsx_answer *b);
/* A copy with no slack, so that ASan sees any read past its end. */
u8 *exact_copy(const void *bytes, size_t len);

#endif
