/* SPDX-License-Identifier: GPL-2.0-only */
/* Seeded, valid traffic, for property_test and the fuzzers' first inputs. */
#ifndef WIRE_SAMPLES_H
#define WIRE_SAMPLES_H

#include "wire_properties.h"

#define MAX_PACKED_DATAGRAM	1024
#define SAMPLE_BYTES		(PACK_SEQ_BYTES + RDSX_PACKED_BYTES)

void random_seed(u32 seed);
u32 random32(void);
u64 random64(void);
u32 random_below(u32 bound);
void random_bytes(u8 *bytes, size_t len);

/* Has only the fields that a record carries. */
struct rdsx_header random_datagram(void);
struct rdsx_header random_header(void);
struct rdsx_handshake random_handshake(bool v4);
struct rdsx_greeting random_greeting(void);
struct rdsx_rail_news random_news(void);
struct rdsx_note random_note(void);
struct rdsx_operands random_operands(bool swaps);
struct rdsx_call random_call(void);
struct rdsx_answer random_answer(void);

/* Each makes an input that its check_*() accepts, and returns its size, up to SAMPLE_BYTES. */
size_t sample_header(u8 *out);
size_t sample_handshake(u8 *out);
size_t sample_pack(u8 *out);
size_t sample_greeting(u8 *out);
size_t sample_news(u8 *out);
size_t sample_note(u8 *out);
size_t sample_as_call(u8 *out);
size_t sample_as_answer(u8 *out);
size_t sample_call(u8 *out);

#endif
