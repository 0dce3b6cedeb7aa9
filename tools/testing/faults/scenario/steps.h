/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A step begins with no module on side a. It calls arm() and disarm() around
 * what it is about, and leaves the channel open. Both sides run it together.
 */
#ifndef RDSX_FAULTS_STEPS_H
#define RDSX_FAULTS_STEPS_H

void step_load(void);
void step_bind(void);
void step_connect(void);
void step_accept(void);
void step_reset(void);
void step_subscribe(void);
void step_info(void);

void step_dump(void);
void step_rail(void);

void step_send(void);
void step_zerocopy(void);
void step_receive(void);
void step_repost(void);
void step_ping(void);
void step_congest(void);
void step_spread(void);
void step_loopback(void);

void step_register(void);
void step_release(void);
void step_map(void);
void step_write(void);
void step_read(void);
void step_atomic(void);
void step_local_region(void);
void step_immediate(void);
void step_large_region(void);
void step_long_write(void);
void step_serve(void);
void step_follow_lookup(void);
void step_follow_local(void);

#endif
