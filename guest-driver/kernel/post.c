// SPDX-License-Identifier: GPL-2.0-or-later
/* Posting to the kernel's queues. RDS needs bad_wr left alone on success. */
#include "verbs.h"

static const u8 qhca_wqe_opcodes[] = {
	[IB_WR_SEND] = QHCA_WQE_SEND,
	[IB_WR_SEND_WITH_IMM] = QHCA_WQE_SEND_IMM,
	[IB_WR_SEND_WITH_INV] = QHCA_WQE_SEND_INV,
	[IB_WR_RDMA_WRITE] = QHCA_WQE_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = QHCA_WQE_WRITE_IMM,
	[IB_WR_RDMA_READ] = QHCA_WQE_READ,
	[IB_WR_RDMA_READ_WITH_INV] = QHCA_WQE_READ_INV,
	[IB_WR_ATOMIC_CMP_AND_SWP] = QHCA_WQE_COMPARE_SWAP,
	[IB_WR_ATOMIC_FETCH_AND_ADD] = QHCA_WQE_FETCH_ADD,
	[IB_WR_LOCAL_INV] = QHCA_WQE_LOCAL_INV,
	[IB_WR_REG_MR] = QHCA_WQE_REG_MR,
};

/* Returns the sum of their lengths. */
static u32 qhca_put_sges(struct qhca_sge *out, const struct ib_sge *in,
			 int count)
{
	u64 length = 0;
	int i;

	for (i = 0; i < count; i++) {
		out[i].addr = cpu_to_le64(in[i].addr);
		out[i].length = cpu_to_le32(in[i].length);
		out[i].lkey = cpu_to_le32(in[i].lkey);
		length += in[i].length;
	}
	return umin(length, U32_MAX);
}

/* With IB_SEND_INLINE, the addresses are the kernel's own. */
static int qhca_put_inline(struct qhca_qp *qp, struct qhca_wqe_ctrl *ctrl,
			   u8 *data, const struct ib_send_wr *wr,
			   struct qhca_request *request)
{
	u32 length = 0;
	int i;

	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > qp->cap.max_inline_data - length)
			return -EINVAL;
		memcpy(data + length, (void *)(uintptr_t)sge->addr,
		       sge->length);
		length += sge->length;
	}
	ctrl->flags |= QHCA_WQE_INLINE;
	ctrl->inline_length = cpu_to_le16(length);
	request->length = length;
	return 0;
}

static void qhca_put_datagram(struct qhca_send_wqe *wqe,
			      const struct ib_ud_wr *wr)
{
	struct qhca_av *av = (void *)(wqe + 1);

	wqe->ctrl.flags |= QHCA_WQE_INLINE_AV;
	wqe->datagram.dest_qpn = cpu_to_le32(wr->remote_qpn);
	wqe->datagram.qkey = cpu_to_le32(wr->remote_qkey);
	*av = to_qhca_ah(wr->ah)->av;
}

static void qhca_put_atomic(struct qhca_wqe_remote *remote,
			    const struct ib_atomic_wr *wr)
{
	remote->addr = cpu_to_le64(wr->remote_addr);
	remote->rkey = cpu_to_le32(wr->rkey);
	if (wr->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP) {
		remote->compare = cpu_to_le64(wr->compare_add);
		remote->swap_add = cpu_to_le64(wr->swap);
	} else {
		remote->swap_add = cpu_to_le64(wr->compare_add);
	}
}

static void qhca_put_reg(struct qhca_wqe_reg *reg, const struct ib_reg_wr *wr)
{
	struct qhca_card *card = to_qhca_card(wr->mr->device);

	reg->iova = cpu_to_le64(wr->mr->iova);
	reg->length = cpu_to_le64(wr->mr->length);
	reg->pages_addr = cpu_to_le64(to_qhca_mr(wr->mr)->pages_dma);
	reg->new_key = cpu_to_le32(wr->key);
	reg->access = cpu_to_le16(qhca_access(card, wr->access));
	reg->page_shift = ilog2(wr->mr->page_size);
}

/*
 * Fills in the segment that the opcode needs, and returns whether data may
 * follow. The card checks whether the QP's type can run the opcode. That is not
 * done here, because ib_drain_sq() posts an RDMA WRITE to any QP.
 */
static bool qhca_put_operands(struct qhca_qp *qp, struct qhca_send_wqe *wqe,
			      const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_SEND_WITH_IMM:
		wqe->ctrl.immediate = wr->ex.imm_data;
		fallthrough;
	case IB_WR_SEND:
		if (qhca_is_datagram(qp->ibqp.qp_type))
			qhca_put_datagram(wqe, ud_wr(wr));
		return true;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		wqe->ctrl.invalidate_key = cpu_to_le32(wr->ex.invalidate_rkey);
		return wr->opcode == IB_WR_SEND_WITH_INV;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		qhca_put_atomic(&wqe->remote, atomic_wr(wr));
		return true;
	case IB_WR_REG_MR:
		qhca_put_reg(&wqe->reg, reg_wr(wr));
		return false;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		wqe->ctrl.immediate = wr->ex.imm_data;
		fallthrough;
	default:
		wqe->remote.addr = cpu_to_le64(rdma_wr(wr)->remote_addr);
		wqe->remote.rkey = cpu_to_le32(rdma_wr(wr)->rkey);
		return true;
	}
}

static int qhca_build_send(struct qhca_qp *qp, struct qhca_send_wqe *wqe,
			   const struct ib_send_wr *wr)
{
	struct qhca_request *request = qhca_wq_request(&qp->sq, qp->sq.head);
	void *data = wqe + 1;

	if (wr->opcode >= ARRAY_SIZE(qhca_wqe_opcodes) ||
	    !qhca_wqe_opcodes[wr->opcode])
		return -EINVAL;

	*request = (struct qhca_request){
		.wr_id = wr->wr_id,
		.opcode = qhca_wqe_opcodes[wr->opcode],
		/* ib_drain_sq() waits for the flush of an unsignaled one. */
		.awaited = qp->signal_all ||
			   (wr->send_flags & IB_SEND_SIGNALED) ||
			   READ_ONCE(qp->state) == IB_QPS_ERR,
	};
	memset(wqe, 0, sizeof(*wqe));
	wqe->ctrl.opcode = request->opcode;
	wqe->ctrl.wr_id = cpu_to_le64(wr->wr_id);
	if (wr->send_flags & IB_SEND_SIGNALED)
		wqe->ctrl.flags |= QHCA_WQE_SIGNALED;
	if (wr->send_flags & IB_SEND_SOLICITED)
		wqe->ctrl.flags |= QHCA_WQE_SOLICITED;
	if (wr->send_flags & IB_SEND_FENCE)
		wqe->ctrl.flags |= QHCA_WQE_FENCE;
	if (!qhca_put_operands(qp, wqe, wr))
		return 0;

	if (wqe->ctrl.flags & QHCA_WQE_INLINE_AV)
		data += sizeof(struct qhca_av);
	if (wr->send_flags & IB_SEND_INLINE)
		return qhca_put_inline(qp, &wqe->ctrl, data, wr, request);
	if ((u32)wr->num_sge > qp->sq.max_sge)
		return -EINVAL;

	wqe->ctrl.num_sge = wr->num_sge;
	request->length = qhca_put_sges(data, wr->sg_list, wr->num_sge);
	return 0;
}

static u32 qhca_wq_tail(const struct qhca_wq *wq)
{
	/* Polling has finished with a slot before it moves the tail past it. */
	return smp_load_acquire(&wq->tail);
}

static bool qhca_wq_is_full(const struct qhca_wq *wq)
{
	return wq->head - qhca_wq_tail(wq) >= qhca_ring_entries(&wq->ring);
}

static void qhca_wq_commit(struct qhca_wq *wq, __le32 *stamp)
{
	dma_wmb();
	WRITE_ONCE(*stamp, qhca_stamp_le(wq->head));
	/* Polling and flushing read the requests that are before the head. */
	smp_store_release(&wq->head, wq->head + 1);
}

static void qhca_wq_publish(struct qhca_wq *wq)
{
	dma_wmb();
	WRITE_ONCE(qhca_ring_record(&wq->ring)->producer,
		   cpu_to_le32(wq->head));
	/*
	 * Store the producer index before the caller tests whether the card has
	 * halted or the QP is in error. Either can happen at any moment.
	 */
	mb();
}

static int qhca_post_one_send(struct qhca_qp *qp, const struct ib_send_wr *wr)
{
	struct qhca_send_wqe *wqe = qhca_ring_slot(&qp->sq.ring, qp->sq.head);
	int err;

	if (qhca_wq_is_full(&qp->sq))
		return -ENOMEM;

	err = qhca_build_send(qp, wqe, wr);
	if (!err)
		qhca_wq_commit(&qp->sq, &wqe->ctrl.stamp);
	return err;
}

int qhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr)
{
	struct qhca_qp *qp = to_qhca_qp(ibqp);
	const struct ib_send_wr *first = wr;
	unsigned long flags;
	int err = 0;

	if (!qp->is_kernel || READ_ONCE(qp->state) < IB_QPS_RTS) {
		*bad_wr = wr;
		return -EINVAL;
	}

	/* Nobody drains QP 1, and its users learn of a failure only this way. */
	if (unlikely(ibqp->qp_type == IB_QPT_GSI &&
		     qhca_halted(to_qhca_card(ibqp->device)))) {
		*bad_wr = wr;
		return -EIO;
	}

	spin_lock_irqsave(&qp->sq.lock, flags);
	for (; wr; wr = wr->next) {
		err = qhca_post_one_send(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}

	if (wr != first) {
		qhca_wq_publish(&qp->sq);
		if (!qhca_flush_if_halted(to_qhca_card(ibqp->device)))
			qhca_doorbell(ibqp->device, QHCA_UAR_SQ, qp->number);
	}
	spin_unlock_irqrestore(&qp->sq.lock, flags);
	return err;
}

/* @srq is the owner of @wq, or NULL for a QP's own queue. */
static int qhca_post_one_receive(struct qhca_wq *wq, struct qhca_srq *srq,
				 const struct ib_recv_wr *wr)
{
	struct qhca_recv_wqe *wqe = qhca_ring_slot(&wq->ring, wq->head);
	struct qhca_request *request = NULL;

	if ((u32)wr->num_sge > wq->max_sge)
		return -EINVAL;

	if (srq)
		request = qhca_srq_take_request(srq);
	else if (!qhca_wq_is_full(wq))
		request = qhca_wq_request(wq, wq->head);
	if (!request)
		return -ENOMEM;

	*request = (struct qhca_request){
		.wr_id = wr->wr_id,
		.length = qhca_put_sges((void *)(wqe + 1), wr->sg_list,
					wr->num_sge),
		.index = wq->head,
		.awaited = true,
	};
	wqe->num_sge = wr->num_sge;
	wqe->wr_id = cpu_to_le64(srq ? request - wq->requests : wr->wr_id);
	qhca_wq_commit(wq, &wqe->stamp);
	return 0;
}

static int qhca_post_receives(struct qhca_wq *wq, struct qhca_srq *srq,
			      const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&wq->lock, flags);
	for (; wr; wr = wr->next) {
		err = qhca_post_one_receive(wq, srq, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	qhca_wq_publish(wq);
	spin_unlock_irqrestore(&wq->lock, flags);
	return err;
}

int qhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr)
{
	struct qhca_qp *qp = to_qhca_qp(ibqp);
	struct qhca_ring_record *record;
	int err;

	if (!qp->is_kernel || ibqp->srq ||
	    READ_ONCE(qp->state) == IB_QPS_RESET) {
		*bad_wr = wr;
		return -EINVAL;
	}

	err = qhca_post_receives(&qp->rq, NULL, wr, bad_wr);
	if (qhca_flush_if_halted(to_qhca_card(ibqp->device)))
		return err;

	record = qhca_ring_record(&qp->rq.ring);
	if (le32_to_cpu(READ_ONCE(record->flags)) & QHCA_RECORD_NEEDS_DOORBELL)
		qhca_doorbell(ibqp->device, QHCA_UAR_RQ, qp->number);
	return err;
}

int qhca_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr)
{
	struct qhca_srq *srq = to_qhca_srq(ibsrq);

	if (!srq->wq.requests) {
		*bad_wr = wr;
		return -EINVAL;
	}
	return qhca_post_receives(&srq->wq, srq, wr, bad_wr);
}
