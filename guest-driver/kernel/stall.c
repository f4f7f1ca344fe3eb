// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The watchdog's look at the kernel's CQs. Their consumers wait without limit,
 * so a completion or an event that never comes must not go unnoticed.
 */
#include "verbs.h"

/* As long as a command may take. */
#define QHCA_FLUSH_CHECKS 6

/* A CQE with a wrong stamp would block all those behind it. */
static void qhca_check_stamp(struct qhca_card *card, struct qhca_cq *cq)
{
	const struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, cq->consumer);
	bool stuck = (READ_ONCE(cqe->qpn) || READ_ONCE(cqe->stamp)) &&
		     !qhca_cq_entry(cq, cq->consumer);

	if (qhca_stall_note(&cq->unstamped, stuck, cq->consumer) >=
	    QHCA_STALL_CHECKS)
		qhca_caught_lying(card, QHCA_BAD_COMPLETIONS,
				  "CQ %#x has a completion with a wrong stamp",
				  cq->number);
}

static bool qhca_wq_awaits_flush(const struct qhca_wq *wq)
{
	/* Pairs with qhca_wq_commit(). */
	u32 head = smp_load_acquire(&wq->head), i;

	if (READ_ONCE(wq->qp->state) != IB_QPS_ERR || wq->qp->leaving)
		return false;

	for (i = wq->tail; i != head; i++)
		if (qhca_wq_request(wq, i)->awaited)
			return true;
	return false;
}

/* A QP in error waits for no peer, so its completions are due at once. */
static void qhca_check_flushes(struct qhca_card *card, struct qhca_cq *cq)
{
	bool empty = !qhca_cq_entry(cq, cq->consumer);
	struct qhca_wq *wq;
	unsigned long key;

	xa_for_each(&cq->work_queues, key, wq)
		if (qhca_stall_note(&wq->unflushed,
				    empty && qhca_wq_awaits_flush(wq),
				    wq->tail) >= QHCA_FLUSH_CHECKS)
			qhca_caught_lying(card, QHCA_BAD_COMPLETIONS,
					  "QP %#x is not being flushed",
					  wq->qp->number);
}

static bool qhca_cq_has_awaited_entry(struct qhca_cq *cq)
{
	const struct qhca_cqe *cqe;
	u32 i;

	for (i = 0; i < qhca_ring_entries(&cq->ring); i++) {
		cqe = qhca_cq_entry(cq, cq->consumer + i);
		if (!cqe)
			break;
		if (cq->armed == QHCA_ARM_ANY || cqe->status ||
		    (cqe->flags & QHCA_CQE_SOLICITED))
			return true;
	}
	return false;
}

static bool qhca_event_is_overdue(struct qhca_cq *cq)
{
	bool due = cq->armed && qhca_cq_has_awaited_entry(cq);

	return qhca_stall_note(&cq->unreported, due, cq->consumer) ==
	       QHCA_STALL_CHECKS;
}

static void qhca_cq_check_stalls(struct qhca_card *card, struct qhca_cq *cq)
{
	bool overdue;

	spin_lock_irq(&cq->eq->lock);
	spin_lock(&cq->lock);
	qhca_check_stamp(card, cq);
	qhca_check_flushes(card, cq);
	overdue = qhca_event_is_overdue(cq);
	spin_unlock(&cq->lock);
	if (overdue) {
		atomic64_inc(&card->counters[QHCA_MISSED_EVENTS]);
		qhca_cq_notify(cq);
	}
	spin_unlock_irq(&cq->eq->lock);
}

void qhca_cqs_check_stalls(struct qhca_card *card)
{
	unsigned long number;
	struct qhca_cq *cq;

	guard(mutex)(&card->queues_mutex);
	xa_for_each_marked(qhca_all_cqs(card), number, cq, QHCA_KERNEL_CQ)
		if (!qhca_is_muted(cq) && cq->is_kernel)
			qhca_cq_check_stalls(card, cq);
}
