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

struct qhca_cqe *qhca_cq_entry(struct qhca_cq *cq, u32 index)
{
	struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, index);

	if (READ_ONCE(cqe->stamp) != qhca_stamp_le(index))
		return NULL;

	dma_rmb();
	return cqe;
}

/* Blanks what the watchdog looks at, so that it can tell a wrong stamp. */
static void qhca_cq_consume(struct qhca_cq *cq)
{
	struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, cq->consumer++);

	cqe->qpn = 0;
	cqe->stamp = 0;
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
	wc->byte_len = le32_to_cpu(cqe->byte_length);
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

static void qhca_decode(struct qhca_wq *wq, const struct qhca_request *request,
			const struct qhca_cqe *cqe, struct ib_wc *wc)
{
	struct ib_qp *ibqp = &wq->qp->ibqp;

	*wc = (struct ib_wc){
		.wr_id = request->wr_id,
		.status = cqe->status,
		.opcode = IB_WC_RECV,
		.vendor_err = le16_to_cpu(cqe->reason),
		.qp = ibqp,
		.port_num = QHCA_PORT_NUMBER,
	};
	if (!qhca_wq_receives(wq)) {
		wc->opcode = qhca_send_wc_opcodes[request->opcode];
		wc->byte_len = request->length;
	} else if (!cqe->status) {
		qhca_decode_receive(cqe, wc);
		if (wc->wc_flags & IB_WC_GRH)
			qhca_gid_adjust_vlan(to_qhca_ibdev(ibqp->device),
					     le16_to_cpu(cqe->gid_index), wc);
	}
}

static unsigned long qhca_cqe_key(const struct qhca_cqe *cqe)
{
	return qhca_wq_key(le32_to_cpu(cqe->qpn),
			   cqe->flags & QHCA_CQE_RECEIVE);
}

/* Returns whether @slot gives the consumer a completion, in @wc. */
static bool qhca_complete(struct qhca_cq *cq, const struct qhca_cqe *slot,
			  struct ib_wc *wc)
{
	struct qhca_cqe cqe = *slot;
	struct qhca_request request;
	struct qhca_wq *wq;
	const char *flaw;

	/* From here on, read only the copy, which the card cannot change. */
	barrier();
	wq = xa_load(&cq->work_queues, qhca_cqe_key(&cqe));
	flaw = wq ? qhca_wq_retire(wq, &cqe, &request) : "is in the wrong CQ";
	if (unlikely(flaw)) {
		qhca_caught_lying(to_qhca_card(cq->ibcq.device),
				  QHCA_BAD_COMPLETIONS,
				  "a completion of QP %#x %s",
				  le32_to_cpu(cqe.qpn), flaw);
		return false;
	}
	if (unlikely(READ_ONCE(wq->qp->leaving)))
		return false;

	qhca_decode(wq, &request, &cqe, wc);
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
	while (count < max &&
	       cq->consumer - first < qhca_ring_entries(&cq->ring) &&
	       (cqe = qhca_cq_entry(cq, cq->consumer))) {
		count += qhca_complete(cq, cqe, &wc[count]);
		qhca_cq_consume(cq);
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

void qhca_cq_arm(struct qhca_cq *cq, u8 kind)
{
	struct ib_device *device = cq->ibcq.device;

	lockdep_assert_held(&cq->lock);
	cq->armed = max(cq->armed, kind);
	WRITE_ONCE(qhca_ring_record(&cq->ring)->arm,
		   cpu_to_le32(QHCA_ARM(++cq->arm_sequence, kind)));
	if (!qhca_flush_if_halted(to_qhca_card(device)))
		qhca_doorbell(device, QHCA_UAR_CQ_ARM, cq->number);
}

int qhca_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	u8 kind = QHCA_ARM_ANY;
	unsigned long flags;
	bool missed;

	if (cq->ring.umem)
		return -EINVAL;
	if ((notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED)
		kind = QHCA_ARM_SOLICITED;

	spin_lock_irqsave(&cq->lock, flags);
	qhca_cq_arm(cq, kind);
	missed = (notify & IB_CQ_REPORT_MISSED_EVENTS) &&
		 qhca_cq_has_entries(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	return missed;
}

/* The card will not use the receive again, so its SRQ may have another. */
static void qhca_cq_drop(struct qhca_wq *wq, const struct qhca_cqe *slot)
{
	struct qhca_cqe cqe = *slot;
	struct qhca_request request;

	barrier();
	if (qhca_wq_receives(wq) && wq->qp->ibqp.srq)
		qhca_wq_retire(wq, &cqe, &request);
}

/* Removes the entries of a queue that the card has stopped, and closes the gaps. */
void qhca_cq_purge(struct qhca_cq *cq, struct qhca_wq *wq)
{
	unsigned long key = qhca_wq_key(wq->qp->number, qhca_wq_receives(wq));
	u32 index = cq->consumer, removed = 0;

	lockdep_assert_held(&cq->lock);
	while (index - cq->consumer < qhca_ring_entries(&cq->ring) &&
	       qhca_cq_entry(cq, index))
		index++;

	while (index-- != cq->consumer) {
		struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, index);

		if (qhca_cqe_key(cqe) == key) {
			qhca_cq_drop(wq, cqe);
			removed++;
		} else if (removed) {
			struct qhca_cqe *to =
				qhca_ring_slot(&cq->ring, index + removed);

			memcpy(to, cqe, offsetof(struct qhca_cqe, stamp));
		}
	}
	if (!removed)
		return;

	while (removed--)
		qhca_cq_consume(cq);
	qhca_cq_release_entries(cq);
}
