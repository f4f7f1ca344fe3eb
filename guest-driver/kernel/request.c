// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's work requests, from posting to completion.
 *
 * A consumer follows the wr_id of a completion as a pointer, and frees what it
 * finds there. So a CQE only names a request: it must be one that is
 * outstanding, and the consumer gets what the driver noted when it was posted.
 */
#include <linux/slab.h>

#include "verbs.h"

int qhca_wq_alloc(struct qhca_card *card, struct qhca_wq *wq, u32 entries,
		  size_t slot_size)
{
	int err = qhca_ring_alloc(card, &wq->ring, entries, slot_size);

	if (err)
		return err;

	wq->requests = kvcalloc(qhca_ring_entries(&wq->ring),
				sizeof(*wq->requests), GFP_KERNEL);
	if (!wq->requests) {
		qhca_ring_free(card, &wq->ring);
		return -ENOMEM;
	}
	return 0;
}

/* Also for a process's queue, or for one that a QP lacks. */
void qhca_wq_free(struct qhca_card *card, struct qhca_wq *wq)
{
	kvfree(wq->requests);
	qhca_ring_free(card, &wq->ring);
}

void qhca_srq_init_requests(struct qhca_srq *srq)
{
	u32 i;

	for (i = 0; i < qhca_ring_entries(&srq->wq.ring); i++)
		srq->wq.requests[i].index = i + 1;
}

/*
 * Returns NULL if all are outstanding. The card fetches WQEs in order, so while
 * a request is unused, the ring has a free slot too.
 */
struct qhca_request *qhca_srq_take_request(struct qhca_srq *srq)
{
	struct qhca_request *request;

	lockdep_assert_held(&srq->wq.lock);
	if (srq->first_unused == qhca_ring_entries(&srq->wq.ring))
		return NULL;

	request = &srq->wq.requests[srq->first_unused];
	srq->first_unused = request->index;
	return request;
}

static const char *qhca_check_receive(const struct qhca_qp *qp,
				      const struct qhca_request *request,
				      const struct qhca_cqe *cqe)
{
	bool datagram = qhca_is_datagram(qp->ibqp.qp_type);
	u32 length = le32_to_cpu(cqe->byte_length);

	if (cqe->pkey_index)
		return "has an impossible P_Key index";
	if (datagram != !!(cqe->flags & QHCA_CQE_WITH_GRH) ||
	    (datagram && length < sizeof(struct ib_grh)))
		return "has a GRH that does not fit its QP";
	/* The length is then that of the WRITE, which has its own buffer. */
	if (cqe->opcode == QHCA_CQE_RECV_WRITE_IMM && !datagram &&
	    (cqe->flags & QHCA_CQE_WITH_IMM))
		return NULL;
	if (cqe->opcode != QHCA_CQE_RECV)
		return "has the wrong opcode";
	if (length > request->length)
		return "is longer than its buffers";
	return NULL;
}

static const char *qhca_check_outcome(const struct qhca_wq *wq,
				      const struct qhca_request *request,
				      const struct qhca_cqe *cqe)
{
	if (cqe->status > QHCA_WC_GENERAL_ERR || !cqe->status != !cqe->reason)
		return "has an impossible status";
	if (cqe->status)
		return NULL;
	if (!request->awaited)
		return "is for a request that wanted none";
	if (qhca_wq_receives(wq))
		return qhca_check_receive(wq->qp, request, cqe);
	return cqe->opcode == request->opcode ? NULL : "has the wrong opcode";
}

static const char *qhca_srq_retire_locked(struct qhca_wq *rq,
					  const struct qhca_cqe *cqe,
					  struct qhca_request *done)
{
	struct qhca_srq *srq = to_qhca_srq(rq->qp->ibqp.srq);
	u64 slot = le64_to_cpu(cqe->wr_id);
	struct qhca_request *request;
	const char *flaw;

	if (slot >= qhca_ring_entries(&srq->wq.ring))
		return "names no request of its SRQ";

	lockdep_assert_held(&srq->wq.lock);
	request = &srq->wq.requests[slot];
	if (!request->awaited || request->index != le32_to_cpu(cqe->wqe_index))
		return "is for no outstanding request";

	flaw = qhca_check_outcome(rq, request, cqe);
	if (flaw)
		return flaw;

	*done = *request;
	request->awaited = false;
	request->index = srq->first_unused;
	srq->first_unused = slot;
	return NULL;
}

static const char *qhca_srq_retire(struct qhca_wq *rq,
				   const struct qhca_cqe *cqe,
				   struct qhca_request *done)
{
	struct qhca_srq *srq = to_qhca_srq(rq->qp->ibqp.srq);
	const char *flaw;

	spin_lock(&srq->wq.lock);
	flaw = qhca_srq_retire_locked(rq, cqe, done);
	spin_unlock(&srq->wq.lock);
	return flaw;
}

/*
 * Ends the request that @cqe, a private copy, completes, and copies it to
 * @done. Or else changes nothing, and returns what is wrong with @cqe. Call
 * under the CQ's lock.
 */
const char *qhca_wq_retire(struct qhca_wq *wq, const struct qhca_cqe *cqe,
			   struct qhca_request *done)
{
	u32 index = le32_to_cpu(cqe->wqe_index), i;
	/* Pairs with qhca_wq_commit(). */
	u32 head = smp_load_acquire(&wq->head);
	const char *flaw;

	if (qhca_wq_receives(wq) && wq->qp->ibqp.srq)
		return qhca_srq_retire(wq, cqe, done);

	if (index - wq->tail >= head - wq->tail)
		return "is for no outstanding request";
	for (i = wq->tail; i != index; i++)
		if (qhca_wq_request(wq, i)->awaited)
			return "is out of order";

	*done = *qhca_wq_request(wq, index);
	if (done->wr_id != le64_to_cpu(cqe->wr_id))
		return "has the wrong wr_id";

	flaw = qhca_check_outcome(wq, done, cqe);
	if (flaw)
		return flaw;

	/* Pairs with qhca_wq_tail(). */
	smp_store_release(&wq->tail, index + 1);
	return NULL;
}
