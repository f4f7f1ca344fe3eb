/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Ending the work request that a CQE completes.
 *
 * Programs follow a wr_id as a pointer, and trust byte_len. So a CQE must agree
 * with a WQE that is still in its ring. Each function here returns NULL, or
 * what is wrong with the CQE, which must be a private copy.
 */
#ifndef QHCA_PROVIDER_RETIRE_H
#define QHCA_PROVIDER_RETIRE_H

#include "qhca.h"

#define QHCA_GRH_BYTES 40

/* The WQE at this index if it is outstanding, or NULL. */
static inline const void *qhca_outstanding(const struct qhca_side *side,
					   uint32_t index)
{
	const struct qhca_ring *ring = &side->wq->ring;
	const qhca_le32 *stamp = qhca_ring_slot(ring, index);

	if (index - qhca_load(&side->freed) > ring->mask ||
	    qhca_load(stamp) != qhca_stamp(index))
		return NULL;
	return stamp;
}

static inline void qhca_free_slots(struct qhca_side *side, uint32_t last)
{
	/* Another thread may fill them again as soon as it sees this. */
	atomic_thread_fence(memory_order_release);
	qhca_store(&side->freed, last + 1);
}

static inline uint64_t qhca_sges_length(const struct qhca_wq *wq,
					const void *after_header,
					uint32_t count)
{
	const struct qhca_sge *sges = after_header;
	uint64_t length = 0;

	for (uint32_t i = 0; i < min(count, wq->max_sge); i++)
		length += le32toh(sges[i].length);
	return length;
}

/* Whether a WQE that is still before this index must have had a completion. */
static inline bool qhca_skips_signaled(const struct qhca_progress *progress,
				       uint32_t index)
{
	for (uint32_t i = qhca_load(&progress->sq.freed); i != index; i++) {
		const struct qhca_send_wqe *wqe =
			qhca_ring_slot(&progress->sq.wq->ring, i);

		if (progress->signals_all ||
		    (wqe->ctrl.flags & QHCA_WQE_SIGNALED))
			return true;
	}
	return false;
}

static inline const char *qhca_retire_send(const struct qhca_cq *cq,
					   struct qhca_progress *progress,
					   const struct qhca_cqe *cqe)
{
	uint32_t index = le32toh(cqe->wqe_index);
	const struct qhca_send_wqe *wqe =
		qhca_outstanding(&progress->sq, index);

	if (QHCA_UNLIKELY(!wqe))
		return "is for no outstanding request";
	if (QHCA_UNLIKELY(!qhca_cq_is_lossy(cq) &&
			  qhca_skips_signaled(progress, index)))
		return "is out of order";
	if (QHCA_UNLIKELY(cqe->wr_id != wqe->ctrl.wr_id))
		return "has the wrong wr_id";
	if (QHCA_UNLIKELY(!cqe->status && cqe->opcode != wqe->ctrl.opcode))
		return "has the wrong opcode";
	if (QHCA_UNLIKELY(!cqe->status && cqe->opcode == QHCA_WQE_READ &&
			  le32toh(cqe->byte_length) >
				  qhca_sges_length(progress->sq.wq, wqe + 1,
						   wqe->ctrl.num_sge)))
		return "is longer than its buffers";

	qhca_free_slots(&progress->sq, index);
	return NULL;
}

static inline const char *qhca_check_message(const struct qhca_cqe *cqe,
					     uint64_t room)
{
	uint32_t length = le32toh(cqe->byte_length);

	/* The length of a WRITE is not bounded by the receive that it takes. */
	if (cqe->status || (cqe->opcode == QHCA_CQE_RECV_WRITE_IMM &&
			    (cqe->flags & QHCA_CQE_WITH_IMM)))
		return NULL;
	if (QHCA_UNLIKELY(cqe->opcode != QHCA_CQE_RECV))
		return "has the wrong opcode";
	if (QHCA_UNLIKELY(length > room))
		return "is longer than its buffers";
	if (QHCA_UNLIKELY((cqe->flags & QHCA_CQE_WITH_GRH) &&
			  length < QHCA_GRH_BYTES))
		return "is shorter than its GRH";
	return NULL;
}

static inline const char *qhca_retire_receive(const struct qhca_cq *cq,
					      struct qhca_side *rq,
					      const struct qhca_cqe *cqe)
{
	uint32_t index = le32toh(cqe->wqe_index);
	const struct qhca_recv_wqe *wqe = qhca_outstanding(rq, index);
	const char *flaw;

	if (QHCA_UNLIKELY(!wqe))
		return "is for no outstanding request";
	if (QHCA_UNLIKELY(index != qhca_load(&rq->freed) &&
			  !qhca_cq_is_lossy(cq)))
		return "is out of order";
	if (QHCA_UNLIKELY(cqe->wr_id != wqe->wr_id))
		return "has the wrong wr_id";

	flaw = qhca_check_message(cqe, qhca_sges_length(rq->wq, wqe + 1,
							wqe->num_sge));
	if (!flaw)
		qhca_free_slots(rq, index);
	return flaw;
}

static inline const char *qhca_retire_shared(struct qhca_srq *srq,
					     const struct qhca_cqe *cqe)
{
	const char *flaw;
	uint32_t room;

	qhca_lock(&srq->wq.lock);
	flaw = qhca_receives_retire(&srq->receives, cqe, &room);
	qhca_unlock(&srq->wq.lock);
	return flaw ? flaw : qhca_check_message(cqe, room);
}

/* Under the CQ's lock. */
static inline const char *qhca_retire(const struct qhca_cq *cq,
				      const struct qhca_cqe *cqe)
{
	struct qhca_progress *progress =
		qhca_handle_find(&cq->context->handles, le32toh(cqe->handle));
	bool receives = cqe->flags & QHCA_CQE_RECEIVE;

	if (QHCA_UNLIKELY(
		    !progress ||
		    (receives ? progress->rq.cq : progress->sq.cq) != cq ||
		    (progress->qpn && progress->qpn != le32toh(cqe->qpn))))
		return "names no queue of this CQ";
	if (QHCA_UNLIKELY(cqe->status > QHCA_WC_GENERAL_ERR ||
			  !cqe->status != !cqe->reason))
		return "has an impossible status";

	if (!receives)
		return qhca_retire_send(cq, progress, cqe);
	if (progress->srq)
		return qhca_retire_shared(progress->srq, cqe);
	return qhca_retire_receive(cq, &progress->rq, cqe);
}

#endif
