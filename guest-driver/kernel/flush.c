// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Flush completions on behalf of a halted card.
 *
 * Kernel consumers wait without limit for their work to be flushed. A halted
 * card writes no completions, so polling makes them from the requests that are
 * still outstanding.
 */
#include "verbs.h"

/*
 * Call after posting or arming. If the card has halted meanwhile, it will never
 * act on that, so schedule the flush in its place.
 */
bool qhca_flush_if_halted(struct qhca_card *card)
{
	if (!qhca_halted(card))
		return false;

	queue_work(card->wq, &card->health.flush);
	return true;
}

static bool qhca_wq_outstanding(const struct qhca_wq *wq)
{
	/* Pairs with qhca_wq_commit(). */
	return smp_load_acquire(&wq->head) != wq->tail &&
	       !READ_ONCE(wq->qp->leaving);
}

bool qhca_flush_pending(struct qhca_cq *cq)
{
	struct qhca_wq *wq;
	unsigned long key;

	xa_for_each(&cq->work_queues, key, wq)
		if (qhca_wq_outstanding(wq))
			return true;
	return false;
}

/*
 * The connection manager takes a flushed message for a cancelled one and tells
 * nobody, so whoever is connecting would wait for ever. A datagram may as well
 * have been sent and lost. It is then posted again, and that fails.
 */
static bool qhca_passes_for_sent(const struct qhca_wq *wq)
{
	return wq->qp->ibqp.qp_type == IB_QPT_GSI && !qhca_wq_receives(wq);
}

static void qhca_flush_one(struct qhca_wq *wq, struct ib_wc *wc)
{
	*wc = (struct ib_wc){
		.wr_id = qhca_wq_request(wq, wq->tail)->wr_id,
		.status = qhca_passes_for_sent(wq) ? IB_WC_SUCCESS :
						     IB_WC_WR_FLUSH_ERR,
		.opcode = qhca_wq_receives(wq) ? IB_WC_RECV : IB_WC_SEND,
		.vendor_err = QHCA_REASON_CARD_FATAL,
		.qp = &wq->qp->ibqp,
		.port_num = QHCA_PORT_NUMBER,
	};
	/* Pairs with qhca_wq_tail(). */
	smp_store_release(&wq->tail, wq->tail + 1);
}

/* Call under the CQ's lock, once every CQE that the card wrote is polled. */
int qhca_flush_poll(struct qhca_cq *cq, int max, struct ib_wc *wc)
{
	struct qhca_wq *wq;
	unsigned long key;
	int count = 0;

	xa_for_each(&cq->work_queues, key, wq)
		while (count < max && qhca_wq_outstanding(wq))
			qhca_flush_one(wq, &wc[count++]);
	return count;
}

/*
 * A consumer that polls in a softirq has done so when this returns, as after an
 * interrupt. Left to ksoftirqd, it might hear of the device's removal first.
 */
static void qhca_flush_notify_cq(struct qhca_cq *cq)
{
	bool due;

	local_bh_disable();
	spin_lock_irq(&cq->eq->lock);
	spin_lock(&cq->lock);
	due = cq->armed && !xa_empty(&cq->work_queues) &&
	      qhca_cq_has_entries(cq);
	spin_unlock(&cq->lock);
	if (due)
		qhca_cq_notify(cq);
	spin_unlock_irq(&cq->eq->lock);
	local_bh_enable();
}

static void qhca_flush_notify_qp(struct qhca_card *card, struct qhca_qp *qp)
{
	struct qhca_eq *eq = &card->eqs[QHCA_ASYNC_EQ];

	spin_lock_irq(&eq->lock);
	if (qp->is_kernel && qp->ibqp.srq && !qp->last_wqe_reported)
		qhca_qp_report(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	spin_unlock_irq(&eq->lock);
}

/*
 * Raises the events that the card would have raised for its flushed queues.
 * Stops if the card has been restarted since this was scheduled.
 */
void qhca_flush_queues(struct qhca_card *card)
{
	unsigned long number;
	struct qhca_cq *cq;
	struct qhca_qp *qp;

	guard(mutex)(&card->queues_mutex);
	xa_for_each(qhca_all_cqs(card), number, cq) {
		if (!qhca_halted(card))
			return;
		if (!qhca_is_muted(cq))
			qhca_flush_notify_cq(cq);
	}
	xa_for_each(&card->qps, number, qp) {
		if (!qhca_halted(card))
			return;
		if (!qhca_is_muted(qp))
			qhca_flush_notify_qp(card, qp);
	}
}
