// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Completion queues: everything but polling. */
#include "qhca.h"

#define QHCA_WC_FLAGS                                                  \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
	 IBV_WC_EX_WITH_CVLAN)

/* A thread in the middle of a polling batch has the lock already. */
static bool qhca_cq_in_own_batch(struct qhca_cq *cq)
{
	return pthread_equal(atomic_load(&cq->batch_owner), pthread_self());
}

static void qhca_cq_enter(struct qhca_cq *cq)
{
	if (!qhca_cq_in_own_batch(cq))
		qhca_lock(&cq->lock);
}

static void qhca_cq_leave(struct qhca_cq *cq)
{
	if (!qhca_cq_in_own_batch(cq))
		qhca_unlock(&cq->lock);
}

static uint32_t qhca_cq_unpolled(const struct qhca_cq *cq)
{
	uint32_t count = 0;

	while (count <= cq->ring.mask &&
	       qhca_cqe_at(&cq->ring, cq->consumer + count))
		count++;
	return count;
}

/* All that a resize replaces. */
struct qhca_cq_memory {
	struct qhca_ring ring;
	struct qhca_buffer buffer;
	struct qhca_backlog backlog;
};

static int qhca_cq_memory_alloc(struct qhca_cq_memory *memory,
				struct qhca_context *context, struct ibv_pd *pd,
				uint32_t entries, bool lossy,
				struct qhca_cq_req *req)
{
	size_t bytes;
	int error;

	if (!entries || entries > context->caps.max_cqes)
		return EINVAL;

	bytes = qhca_ring_shape(&memory->ring, entries,
				sizeof(struct qhca_cqe));
	if (lossy &&
	    qhca_backlog_alloc(&memory->backlog, memory->ring.mask + 1))
		return ENOMEM;

	error = qhca_buffer_alloc(&memory->buffer, context, pd,
				  QHCA_RESOURCE_CQ, bytes);
	if (error)
		free(memory->backlog.cqes);
	else
		req->ring = qhca_ring_place(&memory->ring, memory->buffer.addr);
	return error;
}

static void qhca_cq_memory_free(struct qhca_cq_memory *memory)
{
	qhca_buffer_free(&memory->buffer);
	free(memory->backlog.cqes);
}

static uint32_t qhca_cq_known_flags(const struct qhca_context *context)
{
	if (context->caps.features & QHCA_FEATURE_CQ_IGNORE_OVERRUN)
		return IBV_CREATE_CQ_ATTR_SINGLE_THREADED |
		       IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;
	return IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
}

static uint64_t qhca_cq_known_wc_flags(const struct qhca_context *context)
{
	if (context->caps.features & QHCA_FEATURE_RAW_PACKET)
		return QHCA_WC_FLAGS | IBV_WC_EX_WITH_FLOW_TAG;
	return QHCA_WC_FLAGS;
}

static struct ibv_cq_ex *qhca_create_cq_ex(struct ibv_context *context,
					   struct ibv_cq_init_attr_ex *attr)
{
	bool has_flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS;
	bool has_pd = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD;
	struct ibv_pd *pd = has_pd ? attr->parent_domain : NULL;
	uint32_t flags = has_flags ? attr->flags : 0;
	struct uqhca_create_cq cmd = {};
	struct uqhca_create_cq_resp resp = {};
	struct qhca_cq_memory memory = {};
	struct qhca_cq *cq;
	int error;

	if (!check_comp_mask(attr->wc_flags,
			     qhca_cq_known_wc_flags(to_qhca_context(context))) ||
	    !check_comp_mask(flags,
			     qhca_cq_known_flags(to_qhca_context(context))))
		return qhca_fail(NULL, EOPNOTSUPP);
	if (has_pd && !(pd && to_qhca_pd(pd)->parent.pd))
		return qhca_fail(NULL, EINVAL);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;

	cq->context = to_qhca_context(context);
	error = qhca_cq_memory_alloc(&memory, cq->context, pd, attr->cqe,
				     flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
				     &cmd.drv_payload);
	if (error)
		return qhca_fail(cq, error);

	cq->ring = memory.ring;
	cq->buffer = memory.buffer;
	cq->backlog = memory.backlog;
	cq->consumer = QHCA_FIRST_INDEX;
	qhca_store(&cq->ring.record->consumer, cq->consumer);
	error = ibv_cmd_create_cq_ex(context, attr, NULL, &cq->verbs,
				     &cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp,
				     sizeof(resp), 0);
	if (error) {
		qhca_cq_memory_free(&memory);
		return qhca_fail(cq, error);
	}

	cq->number = resp.cqn;
	qhca_lock_init(&cq->lock,
		       !(flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) &&
			       !qhca_pd_is_single_threaded(pd));
	qhca_cq_set_poll_ops(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}

static struct ibv_cq *qhca_create_cq(struct ibv_context *context, int entries,
				     struct ibv_comp_channel *channel,
				     int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = channel,
		.comp_vector = vector,
	};

	return ibv_cq_ex_to_cq(qhca_create_cq_ex(context, &attr));
}

/* An entry with a wrong stamp goes too, so that polling still finds it. */
static void qhca_cq_carry_over(const struct qhca_cq *cq,
			       const struct qhca_ring *to)
{
	for (uint32_t n = 0; n <= min(cq->ring.mask, to->mask); n++) {
		const struct qhca_cqe *cqe =
			qhca_ring_slot(&cq->ring, cq->consumer + n);

		if (!qhca_load(&cqe->stamp))
			break;
		memcpy(qhca_ring_slot(to, cq->consumer + n), cqe, sizeof(*cqe));
	}
}

static int qhca_cq_replace_ring(struct qhca_cq *cq, int entries)
{
	struct ibv_pd *pd = cq->buffer.pd ? &cq->buffer.pd->ibv : NULL;
	bool lossy = qhca_cq_is_lossy(cq);
	struct ib_uverbs_resize_cq_resp resp;
	struct qhca_cq_memory fresh = {};
	struct uqhca_resize_cq cmd = {};
	int error;

	if ((lossy ? qhca_lossy_unpolled(cq) : qhca_cq_unpolled(cq)) >
	    (uint32_t)entries)
		return EINVAL;

	error = qhca_cq_memory_alloc(&fresh, cq->context, pd, entries, lossy,
				     &cmd.drv_payload);
	if (error)
		return error;

	*fresh.ring.record = *cq->ring.record;
	error = ibv_cmd_resize_cq(&cq->verbs.cq, entries, &cmd.ibv_cmd,
				  sizeof(cmd), &resp, sizeof(resp));
	if (error) {
		qhca_cq_memory_free(&fresh);
		return error;
	}

	/*
	 * The card writes to the new ring now, from the index after the old
	 * ring's last entry. Carry the unpolled entries over.
	 */
	if (lossy) {
		qhca_lossy_replace_backlog(cq, fresh.backlog);
		qhca_store(&fresh.ring.record->consumer, cq->consumer);
	} else {
		qhca_cq_carry_over(cq, &fresh.ring);
	}

	qhca_buffer_free(&cq->buffer);
	cq->buffer = fresh.buffer;
	cq->ring = fresh.ring;
	return 0;
}

static int qhca_resize_cq(struct ibv_cq *ibv, int entries)
{
	struct qhca_cq *cq = to_qhca_cq(ibv);
	int error;

	if (qhca_is_inherited(&cq->buffer))
		return qhca_refuse_inherited();

	qhca_cq_enter(cq);
	error = qhca_cq_replace_ring(cq, entries);
	qhca_cq_leave(cq);
	return qhca_result(error);
}

static int qhca_destroy_cq(struct ibv_cq *ibv)
{
	struct qhca_cq *cq = to_qhca_cq(ibv);
	int error = ibv_cmd_destroy_cq(ibv);

	if (error)
		return qhca_result(error);

	qhca_buffer_free(&cq->buffer);
	free(cq->backlog.cqes);
	free(cq);
	return 0;
}

static int qhca_modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	struct ibv_modify_cq cmd = {};

	return qhca_result(ibv_cmd_modify_cq(cq, attr, &cmd, sizeof(cmd)));
}

static int qhca_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	uint32_t kind = solicited_only ? QHCA_ARM_SOLICITED : QHCA_ARM_ANY;
	struct qhca_cq *cq = to_qhca_cq(ibv);

	if (qhca_is_inherited(&cq->buffer))
		return qhca_refuse_inherited();

	qhca_cq_enter(cq);
	cq->arm_sequence++;
	qhca_store(&cq->ring.record->arm, QHCA_ARM(cq->arm_sequence, kind));
	qhca_doorbell(cq->context->uar.addr, QHCA_UAR_CQ_ARM, cq->number);
	qhca_cq_leave(cq);
	return 0;
}

/*
 * Takes out the matching entries. The others move up to close the gaps, so
 * that the card has the room back even if nobody polls.
 */
static void qhca_cq_compact(struct qhca_cq *cq, uint32_t number,
			    qhca_cqe_filter *matches)
{
	uint32_t discarded = 0;

	for (uint32_t left = qhca_cq_unpolled(cq); left; left--) {
		uint32_t index = cq->consumer + left - 1;
		struct qhca_cqe *cqe = qhca_ring_slot(&cq->ring, index);
		struct qhca_cqe *to;

		if (matches(cqe, number)) {
			discarded++;
		} else if (discarded) {
			to = qhca_ring_slot(&cq->ring, index + discarded);
			*to = *cqe;
			to->stamp = htole32(qhca_stamp(index + discarded));
		}
	}
	while (discarded--)
		qhca_cqe_blank(&cq->ring, cq->consumer++);
	udma_to_device_barrier();
	qhca_store(&cq->ring.record->consumer, cq->consumer);
}

static void qhca_cq_discard(struct qhca_cq *cq, uint32_t number,
			    qhca_cqe_filter *matches)
{
	if (qhca_is_inherited(&cq->buffer))
		return;

	qhca_cq_enter(cq);
	if (qhca_cq_is_lossy(cq))
		qhca_lossy_discard(cq, number, matches);
	else
		qhca_cq_compact(cq, number, matches);
	qhca_cq_leave(cq);
}

static bool qhca_cqe_is_of_qp(const struct qhca_cqe *cqe, uint32_t qpn)
{
	return le32toh(cqe->qpn) == qpn;
}

static bool qhca_cqe_is_of_srq(const struct qhca_cqe *cqe, uint32_t srqn)
{
	return (cqe->flags & QHCA_CQE_FROM_SRQ) && le32toh(cqe->srqn) == srqn;
}

void qhca_cq_discard_qp(struct ibv_cq *cq, uint32_t qpn)
{
	qhca_cq_discard(to_qhca_cq(cq), qpn, qhca_cqe_is_of_qp);
}

void qhca_cq_discard_srq(struct ibv_cq *cq, uint32_t srqn)
{
	qhca_cq_discard(to_qhca_cq(cq), srqn, qhca_cqe_is_of_srq);
}

/* From now on, the CQ takes completions for this side of a QP. */
void qhca_cq_join(struct ibv_cq *cq, struct qhca_side *side,
		  const struct qhca_wq *wq)
{
	side->wq = wq;
	atomic_thread_fence(memory_order_release);
	side->cq = to_qhca_cq(cq);
}

/* After this no poller uses the side's queue, whatever the card writes. */
void qhca_cq_part(struct ibv_cq *ibv, struct qhca_side *side)
{
	bool shared = side->cq && !qhca_cq_is_inherited(ibv);

	if (shared)
		qhca_cq_enter(to_qhca_cq(ibv));
	side->cq = NULL;
	if (shared)
		qhca_cq_leave(to_qhca_cq(ibv));
}

const struct verbs_context_ops qhca_cq_ops = {
	.create_cq = qhca_create_cq,
	.create_cq_ex = qhca_create_cq_ex,
	.destroy_cq = qhca_destroy_cq,
	.poll_cq = qhca_poll_cq,
	.req_notify_cq = qhca_req_notify_cq,
	.resize_cq = qhca_resize_cq,
};

const struct verbs_context_ops qhca_moderation_ops = {
	.modify_cq = qhca_modify_cq,
};
