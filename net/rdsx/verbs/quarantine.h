/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_QUARANTINE_H
#define RDSX_VERBS_QUARANTINE_H

#include <linux/workqueue.h>

#include "verbs/quirks.h"

/* The pages of dead keys. Their owner holds references to them, until @done is called. */
struct rdsx_detainee {
	struct list_head node;
	unsigned long nr_pages;
	void (*done)(struct rdsx_detainee *detainee);
};

/**
 * struct rdsx_witness - a QP, which can show that it has left such pages alone
 * @node: in the quarantine's list
 * @ask: sets @asked, unless no peer can have used the QP yet. Does not sleep.
 * @asked: it has yet to answer by rdsx_quarantine_vouch()
 */
struct rdsx_witness {
	struct list_head node;
	void (*ask)(struct rdsx_witness *witness);
	bool asked;
};

/**
 * struct rdsx_quarantine - of one device
 * @needed: if not, nothing ever enters it
 * @lock: guards the rest. Taken in softirq.
 * @witnesses: every QP
 * @nr_asked: those that have yet to answer
 * @examined: the detainees that their answers will free
 * @waiting: those that have come since they were asked
 * @nr_pages: in both lists
 * @work: ends a round of questions, and begins the next
 * @room: woken when @nr_pages has fallen
 */
struct rdsx_quarantine {
	bool needed;
	spinlock_t lock;	/* see above */
	struct list_head witnesses;
	unsigned int nr_asked;
	struct list_head examined;
	struct list_head waiting;
	unsigned long nr_pages;
	struct delayed_work work;
	wait_queue_head_t room;
};

void rdsx_quarantine_init(struct rdsx_quarantine *quarantine, const struct rdsx_quirks *quirks);
void rdsx_quarantine_exit(struct rdsx_quarantine *quarantine);
int rdsx_quarantine_await_room(struct rdsx_quarantine *quarantine);
void rdsx_quarantine_add(struct rdsx_quarantine *quarantine, struct rdsx_detainee *detainee);

void rdsx_quarantine_join(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness);
void rdsx_quarantine_vouch(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness);
void rdsx_quarantine_leave(struct rdsx_quarantine *quarantine, struct rdsx_witness *witness);

#endif
