/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A case finds the rogue connected, misbehaves, and says what should come of it.
 * Whatever it does not announce must not happen: see run_case().
 */
#ifndef ROGUE_TRIAL_H
#define ROGUE_TRIAL_H

#include "conn.h"

/* More than any send queue holds. */
#define MANY_FRAMES	5000

enum fabric { ANY_FABRIC, ROCE_ONLY, IWARP_ONLY };
enum owner { SINK, ANOTHER_SOCKET };

extern struct conn rogue, innocent;

void trials_begin(void);
int trials_end(void);
void run_case(const char *name, enum fabric fabric, void (*misbehave)(void));

#define RUN_ON(fabric, misbehave)	run_case(#misbehave, fabric, misbehave)
#define RUN(misbehave)			RUN_ON(ANY_FABRIC, misbehave)

struct answer try_ask(struct query query);
struct answer ask(enum request what, __u64 value);
void tune(const char *name, __u64 value);
void drain_sink(void);
void await_deliveries(void);
__u64 counted(enum counter counter);
__u64 add_region(enum owner owner, __u32 flags);
void check_free(__u64 cookie, int error, __u64 written);
__u64 freed_region(void);

void expect_count(enum counter counter, __u64 more);
void expect_any_count(enum counter counter);
void expect_delivery(const struct frame *datagram);
void expect_end(void);
void expect_refusal(void);
void refused(struct frame frame);
void refused_when_repeated(struct frame frame, int most);
void check_rejected(const struct offer *offer);

void hang_up(void);
void request(const struct offer *offer);
void connect_deaf(unsigned int buffers);
void connect_unanswerable(void);
void greet_without_the_flag(void);
void reconnect(void);
void deliver_from(struct conn *conn, struct frame datagram);
void deliver(struct frame datagram);
void deliver_from_innocent(void);
struct frame next_ping(void);
void ping(void);
void take_samples(void);

void handshake_cases(void);
void frame_cases(void);
void key_cases(void);
void limit_cases(void);
void piece_cases(void);
void note_cases(void);
void lane_cases(void);
void call_cases(void);
void answer_cases(void);
void rail_cases(void);

#endif
