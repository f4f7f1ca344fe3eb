/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Building WQEs: what ibv_post_send() and ibv_wr_*() share. */
#ifndef QHCA_PROVIDER_SEND_H
#define QHCA_PROVIDER_SEND_H

#include "qhca.h"

#define QHCA_INLINE_OPCODES                             \
	(BIT(QHCA_WQE_SEND) | BIT(QHCA_WQE_SEND_IMM) |  \
	 BIT(QHCA_WQE_SEND_INV) | BIT(QHCA_WQE_WRITE) | \
	 BIT(QHCA_WQE_WRITE_IMM))

#define QHCA_SEND_FLAGS \
	(IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)

static inline bool qhca_wq_is_full(struct qhca_wq *wq, uint32_t index)
{
	uint32_t freed;

	if (index - wq->tail <= wq->ring.mask)
		return false;

	/* Just after an SRQ is resized, its record may be behind the tail. */
	freed = qhca_load(wq->freed);
	if ((int32_t)(freed - wq->tail) > 0)
		wq->tail = freed;
	return index - wq->tail > wq->ring.mask;
}

/*
 * Hands the card the WQEs before this index. They get their stamps only here,
 * so the card cannot take one that is still being built.
 */
static inline void qhca_wq_publish(struct qhca_wq *wq, uint32_t next)
{
	udma_to_device_barrier();
	for (uint32_t i = wq->head; i != next; i++)
		qhca_store(qhca_ring_slot(&wq->ring, i), qhca_stamp(i));
	wq->head = next;
	udma_to_device_barrier();
	qhca_store(&wq->ring.record->producer, next);
}

static inline void qhca_sq_publish(struct qhca_qp *qp, uint32_t next)
{
	if (next == qp->sq.head)
		return;

	qhca_wq_publish(&qp->sq, next);
	qhca_doorbell(qp->uar, QHCA_UAR_SQ, qp->verbs.qp.qp_num);
}

static inline bool qhca_sq_is_open(const struct qhca_qp *qp)
{
	return qp->verbs.qp.state >= IBV_QPS_RTS && qp->sq.ring.slots;
}

/* Starts the WQE at this index with an otherwise empty header. */
static inline int qhca_wqe_start(struct qhca_qp *qp, uint32_t index,
				 uint8_t opcode, uint64_t wr_id,
				 unsigned int flags, struct qhca_send_wqe **wqe)
{
	static const uint8_t wqe_flags[QHCA_SEND_FLAGS + 1] = {
		[IBV_SEND_FENCE] = QHCA_WQE_FENCE,
		[IBV_SEND_SIGNALED] = QHCA_WQE_SIGNALED,
		[IBV_SEND_SIGNALED | IBV_SEND_FENCE] = QHCA_WQE_SIGNALED |
						       QHCA_WQE_FENCE,
		[IBV_SEND_SOLICITED] = QHCA_WQE_SOLICITED,
		[IBV_SEND_SOLICITED | IBV_SEND_FENCE] = QHCA_WQE_SOLICITED |
							QHCA_WQE_FENCE,
		[IBV_SEND_SOLICITED | IBV_SEND_SIGNALED] = QHCA_WQE_SOLICITED |
							   QHCA_WQE_SIGNALED,
		[QHCA_SEND_FLAGS] = QHCA_WQE_SOLICITED | QHCA_WQE_SIGNALED |
				    QHCA_WQE_FENCE,
	};

	if (QHCA_UNLIKELY(!(qp->opcodes & BIT(opcode))))
		return EINVAL;
	if (QHCA_UNLIKELY(qhca_wq_is_full(&qp->sq, index)))
		return ENOMEM;

	*wqe = qhca_ring_slot(&qp->sq.ring, index);
	memset(*wqe, 0, sizeof(**wqe));
	(*wqe)->ctrl.opcode = opcode;
	(*wqe)->ctrl.flags = wqe_flags[flags & QHCA_SEND_FLAGS];
	if (flags & IBV_SEND_IP_CSUM)
		(*wqe)->ctrl.flags |= qp->checksum_flag;
	(*wqe)->ctrl.wr_id = htole64(wr_id);
	return 0;
}

static inline void qhca_wqe_set_remote(struct qhca_send_wqe *wqe, uint64_t addr,
				       uint32_t rkey)
{
	wqe->remote.addr = htole64(addr);
	wqe->remote.rkey = htole32(rkey);
}

static inline int qhca_wqe_set_datagram(struct qhca_send_wqe *wqe,
					struct ibv_ah *ah, uint32_t qpn,
					uint32_t qkey)
{
	if (QHCA_UNLIKELY(!ah))
		return EINVAL;

	wqe->datagram.dest_qpn = htole32(qpn);
	wqe->datagram.qkey = htole32(qkey);
	wqe->datagram.ah =
		htole32(container_of(ah, struct qhca_ah, ibv)->number);
	return 0;
}

int qhca_wqe_set_bind(struct qhca_send_wqe *wqe, const struct ibv_mw *mw,
		      uint32_t rkey, const struct ibv_mw_bind_info *info);

static inline void qhca_copy_sges(void *after_header,
				  const struct ibv_sge *list, size_t count)
{
	struct qhca_sge *sges = after_header;

	for (size_t i = 0; i < count; i++) {
		sges[i].addr = htole64(list[i].addr);
		sges[i].length = htole32(list[i].length);
		sges[i].lkey = htole32(list[i].lkey);
	}
}

static inline int qhca_wqe_set_sges(const struct qhca_qp *qp,
				    struct qhca_send_wqe *wqe,
				    const struct ibv_sge *list, size_t count)
{
	if (QHCA_UNLIKELY(count > qp->sq.max_sge))
		return EINVAL;

	wqe->ctrl.num_sge = count;
	qhca_copy_sges(wqe + 1, list, count);
	return 0;
}

static inline bool qhca_wqe_takes_inline(const struct qhca_send_wqe *wqe)
{
	return BIT(wqe->ctrl.opcode) & QHCA_INLINE_OPCODES;
}

static inline int qhca_wqe_append_inline(const struct qhca_qp *qp,
					 struct qhca_send_wqe *wqe,
					 const void *data, size_t length)
{
	size_t used = le16toh(wqe->ctrl.inline_length);

	if (QHCA_UNLIKELY(length > qp->max_inline - used))
		return EINVAL;

	memcpy((uint8_t *)(wqe + 1) + used, data, length);
	wqe->ctrl.inline_length = htole16(used + length);
	wqe->ctrl.flags |= QHCA_WQE_INLINE;
	return 0;
}

#endif
