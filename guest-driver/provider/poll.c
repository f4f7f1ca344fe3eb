// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Polling, by ibv_poll_cq() and by ibv_start_poll(). */
#include <stdio.h>

#include "retire.h"

static const uint8_t qhca_wc_opcodes[UINT8_MAX + 1] = {
	[QHCA_WQE_SEND] = IBV_WC_SEND,
	[QHCA_WQE_SEND_IMM] = IBV_WC_SEND,
	[QHCA_WQE_SEND_INV] = IBV_WC_SEND,
	[QHCA_WQE_WRITE] = IBV_WC_RDMA_WRITE,
	[QHCA_WQE_WRITE_IMM] = IBV_WC_RDMA_WRITE,
	[QHCA_WQE_READ] = IBV_WC_RDMA_READ,
	[QHCA_WQE_COMPARE_SWAP] = IBV_WC_COMP_SWAP,
	[QHCA_WQE_FETCH_ADD] = IBV_WC_FETCH_ADD,
	[QHCA_WQE_LOCAL_INV] = IBV_WC_LOCAL_INV,
	[QHCA_WQE_BIND_MW] = IBV_WC_BIND_MW,
	[QHCA_WQE_FLUSH] = IBV_WC_FLUSH,
	[QHCA_WQE_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	[QHCA_CQE_RECV] = IBV_WC_RECV,
	[QHCA_CQE_RECV_WRITE_IMM] = IBV_WC_RECV_RDMA_WITH_IMM,
};

#define QHCA_CQE_WC_FLAGS                                            \
	(QHCA_CQE_WITH_IMM | QHCA_CQE_WITH_INV | QHCA_CQE_WITH_GRH | \
	 QHCA_CQE_CHECKSUM_OK)

static const uint8_t qhca_wc_flags[QHCA_CQE_WC_FLAGS + 1] = {
	[QHCA_CQE_WITH_IMM] = IBV_WC_WITH_IMM,
	[QHCA_CQE_WITH_INV] = IBV_WC_WITH_INV,
	[QHCA_CQE_WITH_GRH] = IBV_WC_GRH,
	[QHCA_CQE_WITH_GRH | QHCA_CQE_WITH_IMM] = IBV_WC_GRH | IBV_WC_WITH_IMM,
	[QHCA_CQE_CHECKSUM_OK] = IBV_WC_IP_CSUM_OK,
};

/* The verbs API keeps an immediate and an invalidated key in one field. */
static inline __be32 qhca_cqe_immediate(const struct qhca_cqe *cqe)
{
	if (cqe->flags & QHCA_CQE_WITH_INV)
		return (__force __be32)le32toh(cqe->invalidated_key);
	return (__force __be32)cqe->immediate;
}

static inline void qhca_cqe_to_wc(const struct qhca_cqe *cqe, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){
		.wr_id = le64toh(cqe->wr_id),
		.status = cqe->status,
		.opcode = qhca_wc_opcodes[cqe->opcode],
		.vendor_err = le16toh(cqe->reason),
		.byte_len = le32toh(cqe->byte_length),
		.imm_data = qhca_cqe_immediate(cqe),
		.qp_num = le32toh(cqe->qpn),
		.src_qp = le32toh(cqe->source_qpn),
		.wc_flags = qhca_wc_flags[cqe->flags & QHCA_CQE_WC_FLAGS],
		.pkey_index = le16toh(cqe->pkey_index),
		/* On RoCE this is the packet type, and UCX depends on it. */
		.sl = cqe->network,
	};
}

/*
 * Whether the device is gone. Without this test, a program would poll for ever
 * after the card is unplugged.
 */
static inline bool qhca_cq_is_orphaned(const struct qhca_cq *cq)
{
	return qhca_load(&cq->ring.record->flags) & QHCA_CQ_RECORD_DEVICE_GONE;
}

/*
 * The completion that should have been there may be lost, and the program would
 * wait for it. So this poll fails, and all later ones, as after an overrun.
 */
static __attribute__((cold)) int qhca_cq_break(struct qhca_cq *cq,
					       const char *flaw)
{
	qhca_le32 *flags = &cq->ring.record->flags;

	fprintf(stderr, "qhca: CQ %#x is broken: a completion %s\n", cq->number,
		flaw);
	cq->broken = true;
	qhca_store(flags, qhca_load(flags) | QHCA_CQ_RECORD_BAD_ENTRY);
	return EIO;
}

static inline bool qhca_stamp_is_wrong(const struct qhca_cq *cq)
{
	const struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, cq->consumer);
	uint32_t stamp = qhca_load(&cqe->stamp);

	return stamp && stamp != qhca_stamp(cq->consumer);
}

/* Why a CQ gives no entry: ENOENT if one may still come, or else EIO. */
static inline int qhca_cq_why_empty(struct qhca_cq *cq)
{
	if (QHCA_UNLIKELY(qhca_cq_is_orphaned(cq)))
		return EIO;
	if (qhca_cq_is_lossy(cq) || !QHCA_UNLIKELY(qhca_stamp_is_wrong(cq)))
		return ENOENT;

	/* Reading a register lets the card finish a write that it has begun. */
	mmio_read64(cq->context->uar.addr + QHCA_UAR_CLOCK);
	return qhca_stamp_is_wrong(cq) ?
		       qhca_cq_break(cq, "has a wrong stamp") :
		       ENOENT;
}

static inline bool qhca_cq_copy_next(struct qhca_cq *cq, struct qhca_cqe *copy)
{
	const struct qhca_cqe *cqe;

	if (qhca_cq_is_lossy(cq))
		return qhca_lossy_take(cq, copy);

	cqe = qhca_cqe_at(&cq->ring, cq->consumer);
	if (!cqe)
		return false;
	*copy = *cqe;
	qhca_cqe_blank(&cq->ring, cq->consumer);
	qhca_cq_consume(cq, 1);
	return true;
}

/* Takes the next entry, and ends its request. Returns 0, ENOENT or EIO. */
static inline int qhca_cq_take(struct qhca_cq *cq, struct qhca_cqe *copy)
{
	const char *flaw;

	if (QHCA_UNLIKELY(cq->broken))
		return EIO;
	if (!qhca_cq_copy_next(cq, copy))
		return qhca_cq_why_empty(cq);

	flaw = qhca_retire(cq, copy);
	return QHCA_UNLIKELY(flaw) ? qhca_cq_break(cq, flaw) : 0;
}

int qhca_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct qhca_cq *cq = to_qhca_cq(ibv);
	int polled = 0, error = 0;
	struct qhca_cqe cqe;

	if (qhca_is_inherited(&cq->buffer))
		return -qhca_refuse_inherited();

	qhca_lock(&cq->lock);
	while (polled < count && !(error = qhca_cq_take(cq, &cqe)))
		qhca_cqe_to_wc(&cqe, &wc[polled++]);
	/* A program that got some entries might sleep, and not poll again. */
	if (QHCA_UNLIKELY(error == EIO) && (!polled || cq->broken))
		polled = -qhca_result(EIO);
	qhca_unlock(&cq->lock);
	return polled;
}

static inline struct qhca_cq *to_qhca_cq_ex(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct qhca_cq, verbs.cq_ex);
}

/*
 * The current entry is a copy, so the caller may post more work, destroy its
 * QP or resize the CQ before it moves on.
 */
static inline int qhca_next_poll(struct ibv_cq_ex *ibv)
{
	struct qhca_cq *cq = to_qhca_cq_ex(ibv);
	struct qhca_cqe *cqe = &cq->current;
	int error;

	if (qhca_is_inherited(&cq->buffer))
		return qhca_refuse_inherited();

	error = qhca_cq_take(cq, cqe);
	if (error)
		return error == ENOENT ? ENOENT : qhca_result(error);

	ibv->wr_id = le64toh(cqe->wr_id);
	ibv->status = cqe->status;
	return 0;
}

static int qhca_start_poll(struct ibv_cq_ex *ibv, struct ibv_poll_cq_attr *attr)
{
	struct qhca_cq *cq = to_qhca_cq_ex(ibv);
	int error;

	if (QHCA_UNLIKELY(attr && attr->comp_mask))
		return qhca_result(EINVAL);
	if (qhca_is_inherited(&cq->buffer))
		return qhca_refuse_inherited();

	qhca_lock(&cq->lock);
	error = qhca_next_poll(ibv);
	if (error) {
		qhca_unlock(&cq->lock);
		return error;
	}
	atomic_store_explicit(&cq->batch_owner, pthread_self(),
			      memory_order_relaxed);
	return 0;
}

static void qhca_end_poll(struct ibv_cq_ex *ibv)
{
	struct qhca_cq *cq = to_qhca_cq_ex(ibv);

	atomic_store_explicit(&cq->batch_owner, 0, memory_order_relaxed);
	qhca_unlock(&cq->lock);
}

#define QHCA_READER(type, name, value)                                    \
	static type qhca_read_##name(struct ibv_cq_ex *cq)                \
	{                                                                 \
		const struct qhca_cqe *cqe = &to_qhca_cq_ex(cq)->current; \
                                                                          \
		return value;                                             \
	}

QHCA_READER(enum ibv_wc_opcode, opcode, qhca_wc_opcodes[cqe->opcode])
QHCA_READER(uint32_t, vendor_err, le16toh(cqe->reason))
QHCA_READER(uint32_t, byte_len, le32toh(cqe->byte_length))
QHCA_READER(__be32, imm_data, qhca_cqe_immediate(cqe))
QHCA_READER(uint32_t, qp_num, le32toh(cqe->qpn))
QHCA_READER(uint32_t, src_qp, le32toh(cqe->source_qpn))
QHCA_READER(unsigned int, wc_flags,
	    qhca_wc_flags[cqe->flags & QHCA_CQE_WC_FLAGS])
QHCA_READER(uint8_t, sl, cqe->network)
QHCA_READER(uint64_t, completion_ts, le64toh(cqe->timestamp_ns))
QHCA_READER(uint16_t, cvlan, le16toh(cqe->vlan_tci))
QHCA_READER(uint32_t, flow_tag,
	    (QHCA_CQE_FROM_SRQ & cqe->flags) ? 0 : le32toh(cqe->flow_tag))

/* Ethernet has no LIDs. */
static uint32_t qhca_read_slid(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint8_t qhca_read_dlid_path_bits(struct ibv_cq_ex *cq)
{
	return 0;
}

void qhca_cq_set_poll_ops(struct ibv_cq_ex *cq)
{
	cq->start_poll = qhca_start_poll;
	cq->next_poll = qhca_next_poll;
	cq->end_poll = qhca_end_poll;
	cq->read_opcode = qhca_read_opcode;
	cq->read_vendor_err = qhca_read_vendor_err;
	cq->read_byte_len = qhca_read_byte_len;
	cq->read_imm_data = qhca_read_imm_data;
	cq->read_qp_num = qhca_read_qp_num;
	cq->read_src_qp = qhca_read_src_qp;
	cq->read_wc_flags = qhca_read_wc_flags;
	cq->read_slid = qhca_read_slid;
	cq->read_sl = qhca_read_sl;
	cq->read_dlid_path_bits = qhca_read_dlid_path_bits;
	cq->read_completion_ts = qhca_read_completion_ts;
	cq->read_cvlan = qhca_read_cvlan;
	cq->read_flow_tag = qhca_read_flow_tag;
}
