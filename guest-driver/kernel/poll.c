// SPDX-License-Identifier: GPL-2.0-or-later
/* Polling and arming the kernel's CQs. */
#include <linux/if_vlan.h>

#include "verbs.h"

static const enum ib_wc_opcode qhca_send_wc_opcodes[] = {
	[QHCA_WQE_SEND] = IB_WC_SEND,
	[QHCA_WQE_SEND_IMM] = IB_WC_SEND,
	[QHCA_WQE_SEND_INV] = IB_WC_SEND,
	[QHCA_WQE_WRITE] = IB_WC_RDMA_WRITE,
	[QHCA_WQE_WRITE_IMM] = IB_WC_RDMA_WRITE,
	[QHCA_WQE_READ] = IB_WC_RDMA_READ,
	[QHCA_WQE_READ_INV] = IB_WC_RDMA_READ,
	[QHCA_WQE_COMPARE_SWAP] = IB_WC_COMP_SWAP,
	[QHCA_WQE_FETCH_ADD] = IB_WC_FETCH_ADD,
	[QHCA_WQE_LOCAL_INV] = IB_WC_LOCAL_INV,
	[QHCA_WQE_REG_MR] = IB_WC_REG_MR,
};

static struct qhca_cqe *qhca_cq_entry(struct qhca_cq *cq, u32 index)
{
	struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, index);

	if (READ_ONCE(cqe->stamp) != qhca_stamp_le(index))
		return NULL;

	dma_rmb();
	return cqe;
}

static void qhca_cq_release_entries(struct qhca_cq *cq)
{
	/* Finish reading the entries before the card may overwrite them. */
	mb();
	WRITE_ONCE(qhca_ring_record(&cq->ring)->consumer,
		   cpu_to_le32(cq->consumer));
}

static void qhca_decode_receive(const struct qhca_cqe *cqe, struct ib_wc *wc)
{
	wc->opcode = cqe->opcode == QHCA_CQE_RECV_WRITE_IMM ?
			     IB_WC_RECV_RDMA_WITH_IMM :
			     IB_WC_RECV;
	wc->src_qp = le32_to_cpu(cqe->source_qpn);
	wc->pkey_index = le16_to_cpu(cqe->pkey_index);
	if (cqe->flags & QHCA_CQE_WITH_IMM) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->immediate;
	}
	if (cqe->flags & QHCA_CQE_WITH_INV) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = le32_to_cpu(cqe->invalidated_key);
	}
	if (cqe->flags & QHCA_CQE_WITH_GRH) {
		wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = cqe->network == QHCA_NETWORK_IPV4 ?
					       RDMA_NETWORK_IPV4 :
					       RDMA_NETWORK_IPV6;
	}
	if (cqe->flags & QHCA_CQE_WITH_VLAN) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = le16_to_cpu(cqe->vlan_tci) & VLAN_VID_MASK;
		wc->sl = le16_to_cpu(cqe->vlan_tci) >> VLAN_PRIO_SHIFT;
	}
}

/* Returns false for an entry of a QP that is being destroyed. */
static bool qhca_decode(struct qhca_card *card, const struct qhca_cqe *cqe,
			struct ib_wc *wc)
{
	struct qhca_qp *qp = xa_load(&card->qps, le32_to_cpu(cqe->qpn));
	struct qhca_wq *wq;

	if (!qp)
		return false;

	*wc = (struct ib_wc){
		.wr_id = le64_to_cpu(cqe->wr_id),
		.status = cqe->status,
		.vendor_err = le16_to_cpu(cqe->reason),
		.byte_len = le32_to_cpu(cqe->byte_length),
		.qp = &qp->ibqp,
		.port_num = QHCA_PORT_NUMBER,
	};
	if (cqe->flags & QHCA_CQE_RECEIVE) {
		wq = &qp->rq;
		qhca_decode_receive(cqe, wc);
		if (wc->wc_flags & IB_WC_GRH)
			qhca_gid_adjust_vlan(to_qhca_ibdev(qp->ibqp.device),
					     le16_to_cpu(cqe->gid_index), wc);
	} else {
		wq = &qp->sq;
		if (cqe->opcode < ARRAY_SIZE(qhca_send_wc_opcodes))
			wc->opcode = qhca_send_wc_opcodes[cqe->opcode];
	}

	if (cqe->flags & QHCA_CQE_FROM_SRQ)
		return true;

	/* Pairs with qhca_wq_tail(). */
	smp_store_release(&wq->tail, le32_to_cpu(cqe->wqe_index) + 1);
	return true;
}

int qhca_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	struct qhca_card *card = to_qhca_card(ibcq->device);
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	/*
	 * Read this before the ring. If the card had halted by then, the ring
	 * holds all its CQEs, and flush completions may follow them.
	 */
	bool halted = qhca_halted(card);
	const struct qhca_cqe *cqe;
	unsigned long flags;
	int count = 0;
	u32 first;

	if (cq->ring.umem)
		return -EINVAL;

	spin_lock_irqsave(&cq->lock, flags);
	first = cq->consumer;
	while (count < max && (cqe = qhca_cq_entry(cq, cq->consumer))) {
		count += qhca_decode(card, cqe, &wc[count]);
		cq->consumer++;
	}
	if (cq->consumer != first)
		qhca_cq_release_entries(cq);

	if (halted)
		count += qhca_flush_poll(cq, max - count, &wc[count]);
	spin_unlock_irqrestore(&cq->lock, flags);
	return count;
}

bool qhca_cq_has_entries(struct qhca_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	return qhca_cq_entry(cq, cq->consumer) ||
	       (qhca_halted(to_qhca_card(cq->ibcq.device)) &&
		qhca_flush_pending(cq));
}

int qhca_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	u32 kind = QHCA_ARM_ANY;
	unsigned long flags;
	bool missed;

	if (cq->ring.umem)
		return -EINVAL;
	if ((notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED)
		kind = QHCA_ARM_SOLICITED;

	spin_lock_irqsave(&cq->lock, flags);
	WRITE_ONCE(cq->armed, true);
	WRITE_ONCE(qhca_ring_record(&cq->ring)->arm,
		   cpu_to_le32(QHCA_ARM(++cq->arm_sequence, kind)));
	if (!qhca_flush_if_halted(to_qhca_card(ibcq->device)))
		qhca_doorbell(ibcq->device, QHCA_UAR_CQ_ARM, cq->number);

	missed = (notify & IB_CQ_REPORT_MISSED_EVENTS) &&
		 qhca_cq_has_entries(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	return missed;
}

/* Removes the entries of a QP that the card has stopped, and closes the gaps. */
void qhca_cq_purge(struct qhca_cq *cq, u32 qpn)
{
	u32 index = cq->consumer, removed = 0;

	lockdep_assert_held(&cq->lock);
	while (qhca_cq_entry(cq, index))
		index++;

	while (index-- != cq->consumer) {
		struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, index);

		if (le32_to_cpu(cqe->qpn) == qpn) {
			removed++;
		} else if (removed) {
			struct qhca_cqe *to =
				qhca_ring_slot(&cq->ring, index + removed);

			memcpy(to, cqe, offsetof(struct qhca_cqe, stamp));
		}
	}
	if (removed) {
		cq->consumer += removed;
		qhca_cq_release_entries(cq);
	}
}
