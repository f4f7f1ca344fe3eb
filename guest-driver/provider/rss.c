// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Receive side scaling: work queues, indirection tables and RSS QPs. */
#include "qhca.h"

static struct qhca_progress *qhca_rwq_progress(const struct qhca_rwq *rwq,
					       struct qhca_context *context)
{
	return qhca_handle_progress(&context->handles, rwq->handle);
}

static void qhca_rwq_rewind(struct qhca_rwq *rwq, struct qhca_context *context)
{
	qhca_wq_rewind(&rwq->wq, &qhca_rwq_progress(rwq, context)->rq.freed);
}

static int qhca_rwq_alloc_ring(struct qhca_rwq *rwq,
			       struct qhca_context *context,
			       const struct ibv_wq_init_attr *attr,
			       struct qhca_srq_req *req)
{
	int error;

	if (!attr->pd || !attr->cq)
		return EINVAL;
	if (qhca_cq_is_inherited(attr->cq))
		return qhca_refuse_inherited();

	error = qhca_rq_alloc(&rwq->wq, &rwq->buffer, attr->pd,
			      QHCA_RESOURCE_WQ, attr->max_wr, attr->max_sge,
			      req);
	if (error)
		return error;

	rwq->handle = qhca_handle_alloc(&context->handles);
	if (!rwq->handle) {
		qhca_buffer_free(&rwq->buffer);
		return ENOMEM;
	}

	req->handle = rwq->handle;
	qhca_rwq_rewind(rwq, context);
	qhca_lock_init(&rwq->wq.lock, !qhca_pd_is_single_threaded(attr->pd));
	return 0;
}

static void qhca_rwq_free_ring(struct qhca_rwq *rwq,
			       struct qhca_context *context)
{
	qhca_handle_free(&context->handles, rwq->handle);
	qhca_buffer_free(&rwq->buffer);
}

static struct ibv_wq *qhca_create_wq(struct ibv_context *ibv,
				     struct ibv_wq_init_attr *attr)
{
	struct qhca_context *context = to_qhca_context(ibv);
	struct ib_uverbs_ex_create_wq_resp resp = {};
	struct uqhca_create_wq cmd = {};
	struct qhca_rwq *rwq;
	int error;

	rwq = calloc(1, sizeof(*rwq));
	if (!rwq)
		return NULL;

	error = qhca_rwq_alloc_ring(rwq, context, attr, &cmd.drv_payload);
	if (error)
		return qhca_fail(rwq, error);

	error = ibv_cmd_create_wq(ibv, attr, &rwq->ibv, &cmd.ibv_cmd,
				  sizeof(cmd), &resp, sizeof(resp));
	if (error) {
		qhca_rwq_free_ring(rwq, context);
		return qhca_fail(rwq, error);
	}

	qhca_rwq_progress(rwq, context)->qpn = rwq->ibv.wq_num;
	qhca_cq_join(attr->cq, &qhca_rwq_progress(rwq, context)->rq, &rwq->wq);
	rwq->ibv.state = IBV_WQS_RESET;
	rwq->ibv.post_recv = qhca_post_wq_recv;
	attr->max_sge = rwq->wq.max_sge;
	return &rwq->ibv;
}

static int qhca_modify_wq(struct ibv_wq *ibv, struct ibv_wq_attr *attr)
{
	bool empties_ring = (attr->attr_mask & IBV_WQ_ATTR_STATE) &&
			    attr->wq_state == IBV_WQS_RESET;
	struct qhca_rwq *rwq = to_qhca_rwq(ibv);
	struct ibv_modify_wq cmd;
	int error;

	if (empties_ring && qhca_is_inherited(&rwq->buffer))
		return qhca_refuse_inherited();

	error = ibv_cmd_modify_wq(ibv, attr, &cmd, sizeof(cmd));
	if (error || !empties_ring)
		return qhca_result(error);

	qhca_cq_discard_qp(ibv->cq, ibv->wq_num);
	qhca_lock(&rwq->wq.lock);
	memset(rwq->buffer.addr, 0, rwq->buffer.length);
	qhca_rwq_rewind(rwq, to_qhca_context(ibv->context));
	qhca_unlock(&rwq->wq.lock);
	return 0;
}

static int qhca_destroy_wq(struct ibv_wq *ibv)
{
	struct qhca_context *context = to_qhca_context(ibv->context);
	struct qhca_rwq *rwq = to_qhca_rwq(ibv);
	int error = ibv_cmd_destroy_wq(ibv);

	if (error)
		return qhca_result(error);

	qhca_cq_discard_qp(ibv->cq, ibv->wq_num);
	qhca_cq_part(ibv->cq, &qhca_rwq_progress(rwq, context)->rq);
	qhca_rwq_free_ring(rwq, context);
	free(rwq);
	return 0;
}

/* A handle means something else in another context, so Linux cannot tell. */
static bool qhca_table_is_of(const struct ibv_rwq_ind_table_init_attr *attr,
			     const struct ibv_context *context)
{
	for (size_t i = 0; i < BIT(attr->log_ind_tbl_size); i++)
		if (attr->ind_tbl[i]->context != context)
			return false;
	return true;
}

static struct ibv_rwq_ind_table *
qhca_create_rwq_ind_table(struct ibv_context *context,
			  struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = {};
	struct ibv_rwq_ind_table *table;
	int error;

	if (attr->log_ind_tbl_size > IB_USER_VERBS_MAX_LOG_IND_TBL_SIZE ||
	    !qhca_table_is_of(attr, context))
		return qhca_fail(NULL, EINVAL);

	table = calloc(1, sizeof(*table));
	if (!table)
		return NULL;

	error = ibv_cmd_create_rwq_ind_table(context, attr, table, &resp,
					     sizeof(resp));
	return error ? qhca_fail(table, error) : table;
}

static int qhca_destroy_rwq_ind_table(struct ibv_rwq_ind_table *table)
{
	int error = ibv_cmd_destroy_rwq_ind_table(table);

	if (!error)
		free(table);
	return qhca_result(error);
}

static int qhca_rss_qp_check(struct ibv_context *context,
			     const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;

	if (!(to_qhca_context(context)->caps.features &
	      QHCA_FEATURE_RAW_PACKET) ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) ||
	    attr->cap.max_send_wr)
		return EOPNOTSUPP;
	if ((attr->comp_mask & QHCA_RSS_COMP_MASK) != QHCA_RSS_COMP_MASK ||
	    !attr->pd || !attr->rwq_ind_tbl ||
	    attr->rwq_ind_tbl->context != context)
		return EINVAL;
	if (hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ)
		return EOPNOTSUPP;
	return hash->rx_hash_key_len == QHCA_HASH_KEY_BYTES ? 0 : EINVAL;
}

/* An RSS QP has no queues of its own. */
int qhca_rss_qp_create(struct qhca_qp *qp, struct ibv_context *context,
		       struct ibv_qp_init_attr_ex *attr)
{
	struct ib_uverbs_ex_create_qp_resp resp = {};
	struct uqhca_create_rss_qp cmd = {};
	int error = qhca_rss_qp_check(context, attr);

	if (error)
		return error;

	cmd.hash_fields = attr->rx_hash_conf.rx_hash_fields_mask;
	memcpy(cmd.hash_key, attr->rx_hash_conf.rx_hash_key,
	       sizeof(cmd.hash_key));
	return ibv_cmd_create_qp_ex2(context, &qp->verbs, attr, &cmd.ibv_cmd,
				     sizeof(cmd), &resp, sizeof(resp), NULL);
}

const struct verbs_context_ops qhca_rss_ops = {
	.create_rwq_ind_table = qhca_create_rwq_ind_table,
	.create_wq = qhca_create_wq,
	.destroy_rwq_ind_table = qhca_destroy_rwq_ind_table,
	.destroy_wq = qhca_destroy_wq,
	.modify_wq = qhca_modify_wq,
};
