// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bounds the attempts to connect that are in progress. Thousands at once would
 * overrun the CM's queues and each other's time-outs, and then all come again.
 *
 * The newest goes first, so a live peer does not wait for a crowd of dead ones.
 * Those that have failed again and again come after, in their order.
 */

#include "base/stats.h"
#include "base/work.h"
#include "link/gate.h"

#define MAX_ATTEMPTS	32
#define FEW_FAILURES	3

/* Guards these and every ticket. Process context only; it has no lock inside. */
static DEFINE_SPINLOCK(gate_lock);
static LIST_HEAD(waiting);
static unsigned int nr_admitted;

static void admit_or_queue(struct rdsx_gate_ticket *ticket, unsigned int failures)
{
	if (nr_admitted < MAX_ATTEMPTS) {
		nr_admitted++;
		ticket->admitted = true;
		return;
	}
	if (failures < FEW_FAILURES)
		list_add(&ticket->node, &waiting);
	else
		list_add_tail(&ticket->node, &waiting);
	rdsx_count(connects_delayed);
}

/* Whether the attempt may begin. If not, it waits, and its work is run when it may. */
bool rdsx_gate_enter(struct rdsx_gate_ticket *ticket, unsigned int failures)
{
	bool admitted;

	spin_lock(&gate_lock);
	if (!ticket->admitted && list_empty(&ticket->node))
		admit_or_queue(ticket, failures);
	admitted = ticket->admitted;
	spin_unlock(&gate_lock);
	return admitted;
}

static void pass_place_on(void)
{
	struct rdsx_gate_ticket *next;

	next = list_first_entry_or_null(&waiting, struct rdsx_gate_ticket, node);
	if (!next) {
		nr_admitted--;
		return;
	}
	list_del_init(&next->node);
	next->admitted = true;
	mod_delayed_work(rdsx_control_wq, next->work, 0);
}

/* Gives up the place of @ticket, if it has one. */
void rdsx_gate_leave(struct rdsx_gate_ticket *ticket)
{
	spin_lock(&gate_lock);
	list_del_init(&ticket->node);
	if (ticket->admitted) {
		ticket->admitted = false;
		pass_place_on();
	}
	spin_unlock(&gate_lock);
}
