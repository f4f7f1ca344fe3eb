// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* ibv_post_send(), and the calls that post receives. */
#include "send.h"

/* FLUSH has no fields in struct ibv_send_wr: only ibv_wr_flush() posts it. */
static const uint8_t qhca_wr_opcodes[IBV_WR_ATOMIC_WRITE + 1] = {
	[IBV_WR_RDMA_WRITE] = QHCA_WQE_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = QHCA_WQE_WRITE_IMM,
	[IBV_WR_SEND] = QHCA_WQE_SEND,
	[IBV_WR_SEND_WITH_IMM] = QHCA_WQE_SEND_IMM,
	[IBV_WR_RDMA_READ] = QHCA_WQE_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = QHCA_WQE_COMPARE_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = QHCA_WQE_FETCH_ADD,
	[IBV_WR_LOCAL_INV] = QHCA_WQE_LOCAL_INV,
	[IBV_WR_BIND_MW] = QHCA_WQE_BIND_MW,
	[IBV_WR_SEND_WITH_INV] = QHCA_WQE_SEND_INV,
	[IBV_WR_ATOMIC_WRITE] = QHCA_WQE_ATOMIC_WRITE,
};

static inline const void *qhca_sge_data(const struct ibv_sge *sge)
{
	return (const void *)(uintptr_t)sge->addr;
}

static inline int qhca_wr_set_data(const struct qhca_qp *qp,
				   struct qhca_send_wqe *wqe,
				   const struct ibv_send_wr *wr)
{
	int error = 0;

	if (!(wr->send_flags & IBV_SEND_INLINE) || !qhca_wqe_takes_inline(wqe))
		return qhca_wqe_set_sges(qp, wqe, wr->sg_list, wr->num_sge);

	for (int i = 0; i < wr->num_sge && !error; i++)
		error = qhca_wqe_append_inline(qp, wqe,
					       qhca_sge_data(&wr->sg_list[i]),
					       wr->sg_list[i].length);
	return error;
}

static int qhca_wr_set_atomic_write(struct qhca_send_wqe *wqe,
				    const struct ibv_send_wr *wr)
{
	size_t length = sizeof(wqe->remote.swap_add);

	/* The bytes are copied into the WQE, so they must be given inline. */
	if (!(wr->send_flags & IBV_SEND_INLINE) || wr->num_sge != 1 ||
	    wr->sg_list->length != length)
		return EINVAL;

	qhca_wqe_set_remote(wqe, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	memcpy(&wqe->remote.swap_add, qhca_sge_data(wr->sg_list), length);
	return 0;
}

static inline int qhca_wr_fill(const struct qhca_qp *qp,
			       struct qhca_send_wqe *wqe,
			       const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		wqe->ctrl.immediate = (__force qhca_be32)wr->imm_data;
		__attribute__((fallthrough));
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_READ:
		qhca_wqe_set_remote(wqe, wr->wr.rdma.remote_addr,
				    wr->wr.rdma.rkey);
		break;
	case IBV_WR_SEND_WITH_IMM:
		wqe->ctrl.immediate = (__force qhca_be32)wr->imm_data;
		break;
	case IBV_WR_SEND_WITH_INV:
		wqe->ctrl.invalidate_key = htole32(wr->invalidate_rkey);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		qhca_wqe_set_remote(wqe, wr->wr.atomic.remote_addr,
				    wr->wr.atomic.rkey);
		wqe->remote.compare = htole64(wr->wr.atomic.compare_add);
		wqe->remote.swap_add = htole64(wr->wr.atomic.swap);
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		qhca_wqe_set_remote(wqe, wr->wr.atomic.remote_addr,
				    wr->wr.atomic.rkey);
		wqe->remote.swap_add = htole64(wr->wr.atomic.compare_add);
		break;
	case IBV_WR_ATOMIC_WRITE:
		return qhca_wr_set_atomic_write(wqe, wr);
	case IBV_WR_LOCAL_INV:
		wqe->ctrl.invalidate_key = htole32(wr->invalidate_rkey);
		return 0;
	case IBV_WR_BIND_MW:
		return qhca_wqe_set_bind(wqe, wr->bind_mw.mw, wr->bind_mw.rkey,
					 &wr->bind_mw.bind_info);
	default:
		break;
	}
	return qhca_wr_set_data(qp, wqe, wr);
}

static inline int qhca_wr_build(struct qhca_qp *qp, uint32_t index,
				const struct ibv_send_wr *wr)
{
	struct qhca_send_wqe *wqe;
	int error;

	if (QHCA_UNLIKELY(wr->opcode > IBV_WR_ATOMIC_WRITE))
		return EINVAL;

	error = qhca_wqe_start(qp, index, qhca_wr_opcodes[wr->opcode],
			       wr->wr_id, wr->send_flags, &wqe);
	if (QHCA_UNLIKELY(error))
		return error;

	if (qp->verbs.qp.qp_type == IBV_QPT_UD)
		error = qhca_wqe_set_datagram(wqe, wr->wr.ud.ah,
					      wr->wr.ud.remote_qpn,
					      wr->wr.ud.remote_qkey);
	else if (qp->verbs.qp.qp_type == IBV_QPT_XRC_SEND)
		wqe->ctrl.xrc_srqn = htole32(wr->qp_type.xrc.remote_srqn);
	return error ? error : qhca_wr_fill(qp, wqe, wr);
}

static int qhca_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
			  struct ibv_send_wr **bad_wr)
{
	struct qhca_qp *qp = to_qhca_qp(ibv);
	uint32_t next;
	int error = 0;

	if (QHCA_UNLIKELY(!qhca_sq_is_open(qp))) {
		*bad_wr = wr;
		return qhca_result(EINVAL);
	}
	if (qhca_is_inherited(&qp->buffer)) {
		*bad_wr = wr;
		return qhca_refuse_inherited();
	}

	qhca_lock(&qp->sq.lock);
	for (next = qp->sq.head; wr; wr = wr->next, next++) {
		error = qhca_wr_build(qp, next, wr);
		if (QHCA_UNLIKELY(error)) {
			*bad_wr = wr;
			break;
		}
	}
	qhca_sq_publish(qp, next);
	qhca_unlock(&qp->sq.lock);
	return qhca_result(error);
}

static inline int qhca_recv_build(struct qhca_wq *wq, uint32_t index,
				  const struct ibv_recv_wr *wr)
{
	struct qhca_recv_wqe *wqe = qhca_ring_slot(&wq->ring, index);

	if (QHCA_UNLIKELY((uint32_t)wr->num_sge > wq->max_sge))
		return EINVAL;
	if (QHCA_UNLIKELY(qhca_wq_is_full(wq, index)))
		return ENOMEM;

	wqe->num_sge = wr->num_sge;
	wqe->wr_id = htole64(wr->wr_id);
	qhca_copy_sges(wqe + 1, wr->sg_list, wr->num_sge);
	return 0;
}

/*
 * The card reads the producer index when a message needs a buffer. Only an SRQ
 * has a list of its receives.
 */
static int qhca_wq_post_recv(struct qhca_wq *wq, struct qhca_receives *receives,
			     struct ibv_recv_wr *wr,
			     struct ibv_recv_wr **bad_wr)
{
	uint32_t next;
	int error = 0;

	qhca_lock(&wq->lock);
	for (next = wq->head; wr; wr = wr->next, next++) {
		error = qhca_recv_build(wq, next, wr);
		if (QHCA_UNLIKELY(error)) {
			*bad_wr = wr;
			break;
		}
		if (receives)
			qhca_receives_add(receives, next, wr);
	}
	qhca_wq_publish(wq, next);
	qhca_unlock(&wq->lock);
	return qhca_result(error);
}

static inline void qhca_full_barrier(void)
{
#ifdef __x86_64__
	/*
	 * The compiler's fence is a locked instruction. QEMU's TCG makes that
	 * no barrier in a guest with one vCPU, so use mfence.
	 */
	asm volatile("mfence" ::: "memory");
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* A queue in error needs a doorbell, so that the card flushes what is new. */
static void qhca_rq_notify(const struct qhca_wq *wq, uint8_t *uar,
			   uint32_t number)
{
	qhca_full_barrier();
	if (QHCA_UNLIKELY(qhca_load(&wq->ring.record->flags) &
			  QHCA_RECORD_NEEDS_DOORBELL))
		qhca_doorbell(uar, QHCA_UAR_RQ, number);
}

static int qhca_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr,
			  struct ibv_recv_wr **bad_wr)
{
	struct qhca_qp *qp = to_qhca_qp(ibv);
	int error;

	if (QHCA_UNLIKELY(ibv->state == IBV_QPS_RESET || !qp->rq.ring.slots)) {
		*bad_wr = wr;
		return qhca_result(EINVAL);
	}
	if (qhca_is_inherited(&qp->buffer)) {
		*bad_wr = wr;
		return qhca_refuse_inherited();
	}

	error = qhca_wq_post_recv(&qp->rq, NULL, wr, bad_wr);
	qhca_rq_notify(&qp->rq, qp->uar, ibv->qp_num);
	return error;
}

int qhca_post_wq_recv(struct ibv_wq *ibv, struct ibv_recv_wr *wr,
		      struct ibv_recv_wr **bad_wr)
{
	struct qhca_rwq *rwq = to_qhca_rwq(ibv);
	int error;

	if (QHCA_UNLIKELY(ibv->state == IBV_WQS_RESET)) {
		*bad_wr = wr;
		return qhca_result(EINVAL);
	}
	if (qhca_is_inherited(&rwq->buffer)) {
		*bad_wr = wr;
		return qhca_refuse_inherited();
	}

	error = qhca_wq_post_recv(&rwq->wq, NULL, wr, bad_wr);
	qhca_rq_notify(&rwq->wq, to_qhca_context(ibv->context)->uar.addr,
		       ibv->wq_num);
	return error;
}

static int qhca_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr)
{
	struct qhca_srq *srq = to_qhca_srq(ibv);

	if (qhca_is_inherited(&srq->buffer)) {
		*bad_wr = wr;
		return qhca_refuse_inherited();
	}
	return qhca_wq_post_recv(&srq->wq, &srq->receives, wr, bad_wr);
}

const struct verbs_context_ops qhca_post_ops = {
	.post_recv = qhca_post_recv,
	.post_send = qhca_post_send,
	.post_srq_recv = qhca_post_srq_recv,
};
