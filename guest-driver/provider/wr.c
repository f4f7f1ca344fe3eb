// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * ibv_wr_*(). WQEs are built in their slots, but the card sees none of them
 * before ibv_wr_complete(); an error or an abort leaves the queue as it was.
 */
#include "send.h"

static inline struct qhca_qp *to_qhca_qp_ex(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct qhca_qp, verbs.qp_ex);
}

static void qhca_wr_start(struct ibv_qp_ex *ibv)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);

	if (qhca_is_inherited(&qp->buffer)) {
		qp->batch.error = qhca_refuse_inherited();
		return;
	}

	qhca_lock(&qp->sq.lock);
	qp->batch.wqe = NULL;
	qp->batch.next = qp->sq.head;
	qp->batch.error = qhca_sq_is_open(qp) ? 0 : EINVAL;
}

static int qhca_wr_complete(struct ibv_qp_ex *ibv)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);
	int error = qp->batch.error;

	if (qhca_is_inherited(&qp->buffer))
		return qhca_refuse_inherited();

	if (!error)
		qhca_sq_publish(qp, qp->batch.next);
	qhca_unlock(&qp->sq.lock);
	return qhca_result(error);
}

static void qhca_wr_abort(struct ibv_qp_ex *ibv)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);

	if (!qhca_is_inherited(&qp->buffer))
		qhca_unlock(&qp->sq.lock);
}

/* Returns NULL once the batch has failed. */
static inline struct qhca_send_wqe *qhca_wr_add(struct ibv_qp_ex *ibv,
						uint8_t opcode)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);
	struct qhca_batch *batch = &qp->batch;

	if (!batch->error)
		batch->error = qhca_wqe_start(qp, batch->next++, opcode,
					      ibv->wr_id, ibv->wr_flags,
					      &batch->wqe);
	return batch->error ? NULL : batch->wqe;
}

static inline struct qhca_send_wqe *qhca_wr_add_remote(struct ibv_qp_ex *qp,
						       uint8_t opcode,
						       uint32_t rkey,
						       uint64_t addr)
{
	struct qhca_send_wqe *wqe = qhca_wr_add(qp, opcode);

	if (wqe)
		qhca_wqe_set_remote(wqe, addr, rkey);
	return wqe;
}

static void qhca_wr_send(struct ibv_qp_ex *qp)
{
	qhca_wr_add(qp, QHCA_WQE_SEND);
}

static void qhca_wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	struct qhca_send_wqe *wqe = qhca_wr_add(qp, QHCA_WQE_SEND_IMM);

	if (wqe)
		wqe->ctrl.immediate = (__force qhca_be32)immediate;
}

static void qhca_wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct qhca_send_wqe *wqe = qhca_wr_add(qp, QHCA_WQE_SEND_INV);

	if (wqe)
		wqe->ctrl.invalidate_key = htole32(rkey);
}

static void qhca_wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct qhca_send_wqe *wqe = qhca_wr_add(qp, QHCA_WQE_LOCAL_INV);

	if (wqe)
		wqe->ctrl.invalidate_key = htole32(rkey);
}

static void qhca_wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey,
			      uint64_t addr)
{
	qhca_wr_add_remote(qp, QHCA_WQE_READ, rkey, addr);
}

static void qhca_wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey,
			       uint64_t addr)
{
	qhca_wr_add_remote(qp, QHCA_WQE_WRITE, rkey, addr);
}

static void qhca_wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey,
				   uint64_t addr, __be32 immediate)
{
	struct qhca_send_wqe *wqe =
		qhca_wr_add_remote(qp, QHCA_WQE_WRITE_IMM, rkey, addr);

	if (wqe)
		wqe->ctrl.immediate = (__force qhca_be32)immediate;
}

static void qhca_wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey,
				   uint64_t addr, uint64_t compare,
				   uint64_t swap)
{
	struct qhca_send_wqe *wqe =
		qhca_wr_add_remote(qp, QHCA_WQE_COMPARE_SWAP, rkey, addr);

	if (wqe) {
		wqe->remote.compare = htole64(compare);
		wqe->remote.swap_add = htole64(swap);
	}
}

static void qhca_wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey,
				     uint64_t addr, uint64_t add)
{
	struct qhca_send_wqe *wqe =
		qhca_wr_add_remote(qp, QHCA_WQE_FETCH_ADD, rkey, addr);

	if (wqe)
		wqe->remote.swap_add = htole64(add);
}

static void qhca_wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey,
				 uint64_t addr, const void *value)
{
	struct qhca_send_wqe *wqe =
		qhca_wr_add_remote(qp, QHCA_WQE_ATOMIC_WRITE, rkey, addr);

	if (wqe)
		memcpy(&wqe->remote.swap_add, value,
		       sizeof(wqe->remote.swap_add));
}

static void qhca_wr_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
			  size_t length, uint8_t placement, uint8_t selectivity)
{
	struct qhca_send_wqe *wqe = qhca_wr_add(qp, QHCA_WQE_FLUSH);

	if (!wqe)
		return;
	if (length > UINT32_MAX)
		to_qhca_qp_ex(qp)->batch.error = EINVAL;

	wqe->flush.addr = htole64(addr);
	wqe->flush.rkey = htole32(rkey);
	wqe->flush.length = htole32(length);
	wqe->flush.placement = placement;
	wqe->flush.selectivity = selectivity;
}

static void qhca_wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw,
			    uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	struct qhca_send_wqe *wqe = qhca_wr_add(qp, QHCA_WQE_BIND_MW);

	if (wqe)
		to_qhca_qp_ex(qp)->batch.error =
			qhca_wqe_set_bind(wqe, mw, rkey, info);
}

/* The WQE that a setter adds to, or NULL once the batch has failed. */
static inline struct qhca_send_wqe *qhca_wr_current(struct qhca_qp *qp)
{
	if (QHCA_UNLIKELY(!qp->batch.wqe && !qp->batch.error))
		qp->batch.error = EINVAL;
	return qp->batch.error ? NULL : qp->batch.wqe;
}

static void qhca_wr_set_ud_addr(struct ibv_qp_ex *ibv, struct ibv_ah *ah,
				uint32_t qpn, uint32_t qkey)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);
	struct qhca_send_wqe *wqe = qhca_wr_current(qp);

	if (!wqe)
		return;
	if (ibv->qp_base.qp_type == IBV_QPT_UD)
		qp->batch.error = qhca_wqe_set_datagram(wqe, ah, qpn, qkey);
	else
		qp->batch.error = EINVAL;
}

static void qhca_wr_set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t srqn)
{
	struct qhca_send_wqe *wqe = qhca_wr_current(to_qhca_qp_ex(qp));

	if (wqe)
		wqe->ctrl.xrc_srqn = htole32(srqn);
}

static inline void qhca_wr_set_sge_list(struct ibv_qp_ex *ibv, size_t count,
					const struct ibv_sge *list)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);
	struct qhca_send_wqe *wqe = qhca_wr_current(qp);

	if (wqe)
		qp->batch.error = qhca_wqe_set_sges(qp, wqe, list, count);
}

static void qhca_wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr,
			    uint32_t length)
{
	struct ibv_sge sge = { .addr = addr, .length = length, .lkey = lkey };

	qhca_wr_set_sge_list(qp, 1, &sge);
}

static inline void qhca_wr_set_inline_list(struct ibv_qp_ex *ibv, size_t count,
					   const struct ibv_data_buf *list)
{
	struct qhca_qp *qp = to_qhca_qp_ex(ibv);
	struct qhca_send_wqe *wqe = qhca_wr_current(qp);
	int error;

	if (!wqe)
		return;

	error = qhca_wqe_takes_inline(wqe) ? 0 : EINVAL;
	for (size_t i = 0; i < count && !error; i++)
		error = qhca_wqe_append_inline(qp, wqe, list[i].addr,
					       list[i].length);
	qp->batch.error = error;
}

static void qhca_wr_set_inline(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	struct ibv_data_buf data = { .addr = addr, .length = length };

	qhca_wr_set_inline_list(qp, 1, &data);
}

void qhca_qp_set_wr_ops(struct ibv_qp_ex *qp)
{
	qp->wr_start = qhca_wr_start;
	qp->wr_complete = qhca_wr_complete;
	qp->wr_abort = qhca_wr_abort;
	qp->wr_send = qhca_wr_send;
	qp->wr_send_imm = qhca_wr_send_imm;
	qp->wr_send_inv = qhca_wr_send_inv;
	qp->wr_local_inv = qhca_wr_local_inv;
	qp->wr_rdma_read = qhca_wr_rdma_read;
	qp->wr_rdma_write = qhca_wr_rdma_write;
	qp->wr_rdma_write_imm = qhca_wr_rdma_write_imm;
	qp->wr_atomic_cmp_swp = qhca_wr_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = qhca_wr_atomic_fetch_add;
	qp->wr_atomic_write = qhca_wr_atomic_write;
	qp->wr_flush = qhca_wr_flush;
	qp->wr_bind_mw = qhca_wr_bind_mw;
	qp->wr_set_ud_addr = qhca_wr_set_ud_addr;
	qp->wr_set_xrc_srqn = qhca_wr_set_xrc_srqn;
	qp->wr_set_sge = qhca_wr_set_sge;
	qp->wr_set_sge_list = qhca_wr_set_sge_list;
	qp->wr_set_inline_data = qhca_wr_set_inline;
	qp->wr_set_inline_data_list = qhca_wr_set_inline_list;
}
