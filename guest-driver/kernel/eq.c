// SPDX-License-Identifier: GPL-2.0-or-later
/* Event queues and their interrupts. */
#include <linux/interrupt.h>

#include "net.h"
#include "verbs.h"

#define QHCA_EQ_ENTRIES 256
#define QHCA_MUTED_TAG 1

/* Returns false for an event that the card cannot have raised. */
static bool qhca_eq_dispatch(struct qhca_eq *eq, const struct qhca_event *event)
{
	struct qhca_card *card = eq->card;

	/* Each handler relies on the lock of the one queue that may call it. */
	if ((event->type == QHCA_EVENT_COMPLETION) ==
	    (eq->index == QHCA_ASYNC_EQ))
		return false;

	switch (event->type) {
	case QHCA_EVENT_COMPLETION:
	case QHCA_EVENT_CQ_ERROR:
		return qhca_cq_event(eq, event);
	case QHCA_EVENT_QP_FATAL ... QHCA_EVENT_RESPONDER_PAGE_FAULT:
		return qhca_qp_event(card, event);
	case QHCA_EVENT_SRQ_LIMIT:
	case QHCA_EVENT_SRQ_ERROR:
		return qhca_srq_event(card, event);
	case QHCA_EVENT_PORT_CHANGE:
		qhca_net_link_event(card);
		return !event->object;
	case QHCA_EVENT_PN_EXHAUSTED:
		qhca_macsec_pn_event(card);
		return le32_to_cpu(event->object) < qhca_limit(card, max_secys);
	case QHCA_EVENT_COMMAND:
		wake_up(&card->cmdq.wait);
		return !event->object;
	default:
		pci_dbg(card->pdev, "unknown event %u\n", event->type);
		return card->version > QHCA_HW_VERSION;
	}
}

static struct qhca_event *qhca_eq_peek(struct qhca_eq *eq)
{
	struct qhca_event *event = qhca_ring_slot(&eq->ring, eq->consumer);

	if (qhca_halted(eq->card) ||
	    READ_ONCE(event->stamp) != qhca_stamp_le(eq->consumer))
		return NULL;

	dma_rmb();
	return event;
}

static void qhca_eq_arm(struct qhca_eq *eq)
{
	if (!qhca_halted(eq->card))
		qhca_write(eq->card, QHCA_REG_EQ_CONSUMER(eq->index),
			   eq->consumer);
}

/*
 * Handles the events that have come, and asks for the next interrupt. The card
 * may write only one ring of them beyond the consumer index that it last got.
 */
static void qhca_eq_poll(struct qhca_eq *eq)
{
	struct qhca_event *slot, event;
	unsigned int count = 0;

	lockdep_assert_held(&eq->lock);
	while (count < QHCA_EQ_ENTRIES && (slot = qhca_eq_peek(eq))) {
		event = *slot;
		/* For qhca_eq_check_stall(). */
		memset(slot, 0, sizeof(*slot));
		eq->consumer++;
		count++;
		if (!qhca_eq_dispatch(eq, &event))
			qhca_caught_lying(
				eq->card, QHCA_BAD_EVENTS,
				"EQ %u has an impossible event of type %u for %#x",
				eq->index, event.type,
				le32_to_cpu(event.object));
	}
	/*
	 * The card interrupts again at once for an event that is left. If that
	 * has a wrong stamp, this CPU would never do anything else.
	 */
	if (count)
		qhca_eq_arm(eq);
}

static irqreturn_t qhca_eq_interrupt(int irq, void *data)
{
	struct qhca_eq *eq = data;

	if (eq->index == QHCA_ASYNC_EQ && !qhca_check_health(eq->card))
		return IRQ_HANDLED;

	spin_lock(&eq->lock);
	qhca_eq_poll(eq);
	spin_unlock(&eq->lock);
	return IRQ_HANDLED;
}

/* An event with a wrong stamp would block all those behind it. */
static void qhca_eq_check_stall(struct qhca_eq *eq)
{
	struct qhca_event *slot = qhca_ring_slot(&eq->ring, eq->consumer);
	bool stuck = memchr_inv(slot, 0, sizeof(*slot)) && !qhca_eq_peek(eq);

	if (qhca_stall_note(&eq->unstamped, stuck, eq->consumer) >=
	    QHCA_STALL_CHECKS)
		qhca_caught_lying(eq->card, QHCA_BAD_EVENTS,
				  "EQ %u has an event with a wrong stamp",
				  eq->index);
}

/* Asks again for the interrupts of waiting events, in case one was lost. */
void qhca_eqs_kick(struct qhca_card *card)
{
	unsigned int i;

	for (i = 0; i < card->num_eqs; i++) {
		struct qhca_eq *eq = &card->eqs[i];

		spin_lock_irq(&eq->lock);
		if (qhca_eq_peek(eq))
			qhca_eq_arm(eq);
		qhca_eq_check_stall(eq);
		spin_unlock_irq(&eq->lock);
	}
}

/* Waits for the handler that is running, and handles the events that wait. */
void qhca_eq_drain(struct qhca_eq *eq)
{
	spin_lock_irq(&eq->lock);
	qhca_eq_poll(eq);
	spin_unlock_irq(&eq->lock);
}

/* Lets events reach a new queue. After an error, destroy it as usual. */
int qhca_add_queue(struct qhca_card *card, struct xarray *table, u32 number,
		   void *queue)
{
	void *expected = NULL, *found;

	/* The card may reuse a number before qhca_forget_queue() has run. */
	while ((found = xa_cmpxchg(table, number, expected, queue,
				   GFP_KERNEL)) != expected) {
		if (xa_is_err(found))
			return xa_err(found);
		if (found && !qhca_is_muted(found)) {
			qhca_caught_lying(card, QHCA_BAD_REPLIES,
					  "queue %#x was given out twice",
					  number);
			return -EIO;
		}
		expected = found;
	}
	return 0;
}

/*
 * Call before the card destroys a queue. After this, no asynchronous event and
 * no flush reaches it. Its number stays known until qhca_forget_queue(), so
 * that an event for an unknown number is never just a late one.
 */
void qhca_mute_queue(struct qhca_card *card, struct xarray *table, u32 number,
		     void *queue)
{
	mutex_lock(&card->queues_mutex);
	xa_cmpxchg(table, number, queue, xa_tag_pointer(queue, QHCA_MUTED_TAG),
		   0);
	mutex_unlock(&card->queues_mutex);
	qhca_eq_drain(&card->eqs[QHCA_ASYNC_EQ]);
}

/* Call after the card has destroyed the queue. */
void qhca_forget_queue(struct qhca_card *card, struct xarray *table, u32 number,
		       void *queue)
{
	qhca_eq_drain(&card->eqs[QHCA_ASYNC_EQ]);
	xa_cmpxchg(table, number, xa_tag_pointer(queue, QHCA_MUTED_TAG), NULL,
		   0);
}

int qhca_eqs_start(struct qhca_card *card)
{
	unsigned int i;
	int err;

	for (i = 0; i < card->num_eqs; i++) {
		struct qhca_cmd_create_eq cmd = { .index = cpu_to_le32(i) };
		struct qhca_eq *eq = &card->eqs[i];

		spin_lock_irq(&eq->lock);
		qhca_ring_zero(&eq->ring);
		eq->consumer = 0;
		eq->unstamped.checks = 0;
		spin_unlock_irq(&eq->lock);

		err = qhca_ring_create_queue(card, &eq->ring, &cmd.ring,
					     QHCA_CMD_CREATE_EQ, &cmd,
					     sizeof(cmd), NULL);
		if (err)
			return err;
	}
	return 0;
}

static int qhca_eq_alloc(struct qhca_card *card, unsigned int index)
{
	struct qhca_eq *eq = &card->eqs[index];
	int err;

	spin_lock_init(&eq->lock);
	xa_init(&eq->cqs);
	eq->card = card;
	eq->index = index;
	if (index == QHCA_ASYNC_EQ)
		snprintf(eq->irq_name, sizeof(eq->irq_name),
			 QHCA_NAME "-async@%s", pci_name(card->pdev));
	else
		snprintf(eq->irq_name, sizeof(eq->irq_name),
			 QHCA_NAME "-comp%u@%s", index - 1,
			 pci_name(card->pdev));

	err = qhca_ring_alloc(card, &eq->ring, QHCA_EQ_ENTRIES,
			      sizeof(struct qhca_event));
	if (err)
		return err;

	err = request_irq(pci_irq_vector(card->pdev, index), qhca_eq_interrupt,
			  0, eq->irq_name, eq);
	if (err)
		qhca_ring_free(card, &eq->ring);
	return err;
}

/* One queue for asynchronous events, and one completion vector for each CPU. */
int qhca_eqs_alloc(struct qhca_card *card)
{
	unsigned int wanted = umin(1 + num_online_cpus(), QHCA_NUM_EQS);
	int err;

	while (card->num_eqs < wanted) {
		err = qhca_eq_alloc(card, card->num_eqs);
		if (err) {
			qhca_eqs_free(card);
			return err;
		}
		card->num_eqs++;
	}
	return 0;
}

void qhca_eqs_free(struct qhca_card *card)
{
	while (card->num_eqs) {
		struct qhca_eq *eq = &card->eqs[--card->num_eqs];

		free_irq(pci_irq_vector(card->pdev, eq->index), eq);
		qhca_ring_free(card, &eq->ring);
	}
}
