// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Shared receive queues. */
#include "qhca.h"

static void qhca_srq_get_size(const struct qhca_srq *srq,
			      struct ibv_srq_attr *attr)
{
	attr->max_wr = srq->wq.ring.mask + 1;
	attr->max_sge = srq->wq.max_sge;
}

static bool qhca_srq_is_xrc(const struct ibv_srq_init_attr_ex *attr)
{
	return (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) &&
	       attr->srq_type == IBV_SRQT_XRC;
}

static void qhca_srq_free_queue(struct qhca_srq *srq,
				struct qhca_context *context)
{
	if (srq->handle)
		qhca_handle_free(&context->handles, srq->handle);
	qhca_receives_free(&srq->receives);
	qhca_buffer_free(&srq->buffer);
}

/* The completions of an XRC SRQ name it, since their QPs may be anyone's. */
static int qhca_srq_alloc_queue(struct qhca_srq *srq,
				struct qhca_context *context,
				const struct ibv_srq_init_attr_ex *attr,
				struct qhca_srq_req *req)
{
	int error = qhca_rq_alloc(&srq->wq, &srq->buffer, attr->pd,
				  QHCA_RESOURCE_SRQ, attr->attr.max_wr,
				  attr->attr.max_sge, req);

	if (error)
		return error;

	qhca_wq_rewind(&srq->wq, &srq->wq.ring.record->fetched);
	error = qhca_receives_reserve(&srq->receives, srq->wq.ring.mask + 1);
	if (!error && qhca_srq_is_xrc(attr)) {
		srq->handle = qhca_handle_alloc(&context->handles);
		req->handle = srq->handle;
		error = srq->handle ? 0 : ENOMEM;
	}
	if (error)
		qhca_srq_free_queue(srq, context);
	return error;
}

static struct qhca_progress *qhca_srq_progress(const struct qhca_srq *srq)
{
	return qhca_handle_progress(
		&to_qhca_context(srq->verbs.srq.context)->handles, srq->handle);
}

static struct ibv_srq *qhca_create_srq_ex(struct ibv_context *context,
					  struct ibv_srq_init_attr_ex *attr)
{
	struct uqhca_create_srq cmd = {};
	struct uqhca_create_srq_resp resp = {};
	struct qhca_srq *srq;
	int error;

	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) &&
	    attr->srq_type != IBV_SRQT_BASIC && attr->srq_type != IBV_SRQT_XRC)
		return qhca_fail(NULL, EOPNOTSUPP);
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
		return qhca_fail(NULL, EINVAL);
	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ) &&
	    qhca_cq_is_inherited(attr->cq))
		return qhca_fail(NULL, qhca_refuse_inherited());

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;

	error = qhca_srq_alloc_queue(srq, to_qhca_context(context), attr,
				     &cmd.drv_payload);
	if (error)
		return qhca_fail(srq, error);

	error = ibv_cmd_create_srq_ex(context, &srq->verbs, attr, &cmd.ibv_cmd,
				      sizeof(cmd), &resp.ibv_resp,
				      sizeof(resp));
	if (error) {
		qhca_srq_free_queue(srq, to_qhca_context(context));
		return qhca_fail(srq, error);
	}

	srq->number = resp.srqn;
	srq->verbs.srq.pd = attr->pd;
	srq->verbs.srq.srq_context = attr->srq_context;
	/* Also in a thread domain, since any thread may poll its receives. */
	qhca_lock_init(&srq->wq.lock, true);
	if (srq->handle) {
		qhca_srq_progress(srq)->srq = srq;
		qhca_cq_join(attr->cq, &qhca_srq_progress(srq)->rq, &srq->wq);
	}
	qhca_srq_get_size(srq, &attr->attr);
	return &srq->verbs.srq;
}

static struct ibv_srq *qhca_create_srq(struct ibv_pd *pd,
				       struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex attr_ex = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_srq *srq = qhca_create_srq_ex(pd->context, &attr_ex);

	attr->attr = attr_ex.attr;
	return srq;
}

static int qhca_srq_resize(struct qhca_srq *srq, struct ibv_srq_attr *attr,
			   int mask)
{
	struct qhca_wq *wq = &srq->wq;
	uint32_t fetched = qhca_load(wq->freed);
	struct uqhca_resize_srq cmd = {};
	struct qhca_buffer buffer;
	struct qhca_wq fresh;
	int error;

	if (wq->head - fetched > min(attr->max_wr, wq->ring.mask + 1))
		return EINVAL;

	error = qhca_rq_alloc(&fresh, &buffer, srq->verbs.srq.pd,
			      QHCA_RESOURCE_SRQ, attr->max_wr, wq->max_sge,
			      &cmd.drv_payload);
	if (error)
		return error;

	for (uint32_t i = fetched; i != wq->head; i++)
		memcpy(qhca_ring_slot(&fresh.ring, i),
		       qhca_ring_slot(&wq->ring, i),
		       (size_t)1 << wq->ring.log_stride);
	qhca_store(&fresh.ring.record->producer, wq->head);
	qhca_store(&fresh.ring.record->fetched, fetched);

	error = qhca_receives_reserve(&srq->receives, fresh.ring.mask + 1);
	if (!error)
		error = ibv_cmd_modify_srq(&srq->verbs.srq, attr, mask,
					   &cmd.ibv_cmd, sizeof(cmd));
	if (error) {
		qhca_buffer_free(&buffer);
		return error;
	}

	/* The card may have fetched more from the old ring meanwhile. */
	wq->tail = qhca_load(wq->freed);
	wq->ring = fresh.ring;
	wq->freed = &fresh.ring.record->fetched;
	qhca_buffer_free(&srq->buffer);
	srq->buffer = buffer;
	qhca_srq_get_size(srq, attr);
	return 0;
}

static int qhca_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr,
			   int mask)
{
	struct qhca_srq *srq = to_qhca_srq(ibv);
	struct ibv_modify_srq cmd;
	int error;

	if (!(mask & IBV_SRQ_MAX_WR))
		return qhca_result(
			ibv_cmd_modify_srq(ibv, attr, mask, &cmd, sizeof(cmd)));
	if (qhca_is_inherited(&srq->buffer))
		return qhca_refuse_inherited();

	qhca_lock(&srq->wq.lock);
	error = qhca_srq_resize(srq, attr, mask);
	qhca_unlock(&srq->wq.lock);
	return qhca_result(error);
}

static int qhca_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;
	int error = ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));

	if (!error)
		qhca_srq_get_size(to_qhca_srq(srq), attr);
	return qhca_result(error);
}

static int qhca_destroy_srq(struct ibv_srq *ibv)
{
	struct qhca_srq *srq = to_qhca_srq(ibv);
	int error = ibv_cmd_destroy_srq(ibv);

	if (error)
		return qhca_result(error);

	if (srq->handle) {
		qhca_cq_discard_srq(srq->verbs.cq, srq->number);
		qhca_cq_part(srq->verbs.cq, &qhca_srq_progress(srq)->rq);
	}
	qhca_srq_free_queue(srq, to_qhca_context(ibv->context));
	free(srq);
	return 0;
}

const struct verbs_context_ops qhca_srq_ops = {
	.create_srq = qhca_create_srq,
	.create_srq_ex = qhca_create_srq_ex,
	.destroy_srq = qhca_destroy_srq,
	.modify_srq = qhca_modify_srq,
	.query_srq = qhca_query_srq,
};
