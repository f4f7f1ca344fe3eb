// SPDX-License-Identifier: GPL-2.0-or-later
/* Queue pairs: events. */
#include <linux/sizes.h>

#include "verbs.h"

#define QHCA_MAX_FAULT_BYTES SZ_2M

/* Under the lock of the asynchronous event queue. */
void qhca_qp_report(struct qhca_qp *qp, enum ib_event_type type)
{
	struct ib_event event = {
		.device = qp->ibqp.device,
		.element.qp = &qp->ibqp,
		.event = type,
	};

	if (type == IB_EVENT_QP_LAST_WQE_REACHED)
		qp->last_wqe_reported = true;
	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

/* Each side of a QP waits for at most one fault. */
static bool qhca_fault_start(struct qhca_card *card, struct qhca_fault *fault,
			     const struct qhca_event *event)
{
	/* An implicit region would let one fault fetch all of the process. */
	if (fault->qp->is_kernel ||
	    le64_to_cpu(event->fault_length) > QHCA_MAX_FAULT_BYTES)
		return false;

	fault->key = le32_to_cpu(event->fault_key);
	fault->iova = le64_to_cpu(event->fault_iova);
	fault->length = le64_to_cpu(event->fault_length);
	fault->write = le32_to_cpu(event->fault_flags) & QHCA_FAULT_WRITE;
	if (QHCA_WITH_ODP)
		queue_work(card->wq, &fault->work);
	return true;
}

/* Returns false for an impossible event. */
bool qhca_qp_event(struct qhca_card *card, const struct qhca_event *event)
{
	static const enum ib_event_type types[] = {
		[QHCA_EVENT_QP_FATAL] = IB_EVENT_QP_FATAL,
		[QHCA_EVENT_QP_REQUEST_ERROR] = IB_EVENT_QP_REQ_ERR,
		[QHCA_EVENT_QP_ACCESS_ERROR] = IB_EVENT_QP_ACCESS_ERR,
		[QHCA_EVENT_COMM_ESTABLISHED] = IB_EVENT_COMM_EST,
		[QHCA_EVENT_SQ_DRAINED] = IB_EVENT_SQ_DRAINED,
		[QHCA_EVENT_LAST_WQE_REACHED] = IB_EVENT_QP_LAST_WQE_REACHED,
	};
	struct qhca_qp *qp = xa_load(&card->qps, le32_to_cpu(event->object));

	if (!qp)
		return qhca_rwq_event(card, event);
	if (qhca_is_muted(qp))
		return true;

	switch (event->type) {
	case QHCA_EVENT_REQUESTER_PAGE_FAULT:
		return qhca_fault_start(card, &qp->requester_fault, event);
	case QHCA_EVENT_RESPONDER_PAGE_FAULT:
		return qhca_fault_start(card, &qp->responder_fault, event);
	case QHCA_EVENT_LAST_WQE_REACHED:
		/* A kernel consumer may free its connection at this event. */
		if (qp->is_kernel && qp->last_wqe_reported)
			return true;
		if (qp->is_kernel && !qp->ibqp.srq)
			return false;
		fallthrough;
	default:
		qhca_qp_report(qp, types[event->type]);
		return true;
	}
}
