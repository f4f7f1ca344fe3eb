// SPDX-License-Identifier: GPL-2.0-or-later
/* Event queues and their interrupts. */
#include <linux/interrupt.h>

#include "net.h"
#include "verbs.h"

#define QHCA_EQ_ENTRIES 256

static void qhca_eq_dispatch(struct qhca_card *card,
			     const struct qhca_event *event)
{
	switch (event->type) {
	case QHCA_EVENT_COMPLETION:
	case QHCA_EVENT_CQ_ERROR:
		qhca_cq_event(card, event);
		break;
	case QHCA_EVENT_QP_FATAL ... QHCA_EVENT_RESPONDER_PAGE_FAULT:
		qhca_qp_event(card, event);
		break;
	case QHCA_EVENT_SRQ_LIMIT:
	case QHCA_EVENT_SRQ_ERROR:
		qhca_srq_event(card, event);
		break;
	case QHCA_EVENT_PORT_CHANGE:
		qhca_net_link_event(card);
		break;
	case QHCA_EVENT_PN_EXHAUSTED:
		qhca_macsec_pn_event(card);
		break;
	case QHCA_EVENT_COMMAND:
		wake_up(&card->cmdq.wait);
		break;
	default:
		pci_dbg(card->pdev, "unknown event %u\n", event->type);
	}
}

static const struct qhca_event *qhca_eq_peek(struct qhca_eq *eq)
{
	const struct qhca_event *event =
		qhca_ring_slot(&eq->ring, eq->consumer);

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
 * The loop ends even under a flood of events: the card writes at most one ring
 * of them beyond the consumer index that it was last given.
 */
static irqreturn_t qhca_eq_interrupt(int irq, void *data)
{
	const struct qhca_event *event;
	struct qhca_eq *eq = data;

	if (eq->index == QHCA_ASYNC_EQ && !qhca_check_health(eq->card))
		return IRQ_HANDLED;

	spin_lock(&eq->lock);
	while ((event = qhca_eq_peek(eq))) {
		qhca_eq_dispatch(eq->card, event);
		eq->consumer++;
	}
	qhca_eq_arm(eq);
	spin_unlock(&eq->lock);
	return IRQ_HANDLED;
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
		spin_unlock_irq(&eq->lock);
	}
}

/* Waits for the handler that is running, if any. */
void qhca_eq_synchronize(struct qhca_eq *eq)
{
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);
}

/* After this, no asynchronous event and no flush reaches the queue. */
void qhca_forget_queue(struct qhca_card *card, struct xarray *table, u32 number)
{
	mutex_lock(&card->queues_mutex);
	xa_erase(table, number);
	mutex_unlock(&card->queues_mutex);
	qhca_eq_synchronize(&card->eqs[QHCA_ASYNC_EQ]);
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
