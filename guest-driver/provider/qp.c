// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Queue pairs: everything but posting. */
#include "send.h"

#define QHCA_QP_COMP_MASK                                                  \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |                     \
	 IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | \
	 QHCA_RSS_COMP_MASK)

#define QHCA_RELIABLE (BIT(IBV_QPT_RC) | BIT(IBV_QPT_XRC_SEND))
#define QHCA_CONNECTED (QHCA_RELIABLE | BIT(IBV_QPT_UC))
#define QHCA_ROCE (QHCA_CONNECTED | BIT(IBV_QPT_UD))
#define QHCA_ANY_SENDER (QHCA_ROCE | BIT(IBV_QPT_RAW_PACKET))

static const struct qhca_operation {
	enum qhca_wqe_opcode opcode;
	uint64_t send_ops_flag;
	unsigned long qp_types;
	uint64_t features;
} qhca_operations[] = {
	{ QHCA_WQE_SEND, IBV_QP_EX_WITH_SEND, QHCA_ANY_SENDER, 0 },
	{ QHCA_WQE_SEND_IMM, IBV_QP_EX_WITH_SEND_WITH_IMM, QHCA_ROCE, 0 },
	{ QHCA_WQE_SEND_INV, IBV_QP_EX_WITH_SEND_WITH_INV, QHCA_RELIABLE, 0 },
	{ QHCA_WQE_WRITE, IBV_QP_EX_WITH_RDMA_WRITE, QHCA_CONNECTED, 0 },
	{ QHCA_WQE_WRITE_IMM, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
	  QHCA_CONNECTED, 0 },
	{ QHCA_WQE_READ, IBV_QP_EX_WITH_RDMA_READ, QHCA_RELIABLE, 0 },
	{ QHCA_WQE_COMPARE_SWAP, IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
	  QHCA_RELIABLE, QHCA_FEATURE_ATOMICS },
	{ QHCA_WQE_FETCH_ADD, IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	  QHCA_RELIABLE, QHCA_FEATURE_ATOMICS },
	{ QHCA_WQE_LOCAL_INV, IBV_QP_EX_WITH_LOCAL_INV, QHCA_CONNECTED, 0 },
	{ QHCA_WQE_BIND_MW, IBV_QP_EX_WITH_BIND_MW, QHCA_CONNECTED,
	  QHCA_FEATURE_WINDOWS },
	{ QHCA_WQE_FLUSH, IBV_QP_EX_WITH_FLUSH, QHCA_RELIABLE,
	  QHCA_FEATURE_FLUSH },
	{ QHCA_WQE_ATOMIC_WRITE, IBV_QP_EX_WITH_ATOMIC_WRITE, QHCA_RELIABLE,
	  QHCA_FEATURE_ATOMIC_WRITE },
	{},
};

static int qhca_qp_choose_opcodes(struct qhca_qp *qp,
				  const struct qhca_context *context,
				  const struct ibv_qp_init_attr_ex *attr)
{
	uint64_t send_ops = 0;

	for (const struct qhca_operation *op = qhca_operations; op->opcode;
	     op++) {
		if ((op->qp_types & BIT(attr->qp_type)) &&
		    !(op->features & ~context->caps.features)) {
			qp->opcodes |= BIT(op->opcode);
			send_ops |= op->send_ops_flag;
		}
	}
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    !check_comp_mask(attr->send_ops_flags, send_ops))
		return EOPNOTSUPP;
	return 0;
}

static bool qhca_qp_has_rq(const struct ibv_qp_init_attr_ex *attr)
{
	return !attr->srq && attr->qp_type != IBV_QPT_XRC_SEND;
}

/*
 * Whether the QP would use a CQ or SRQ of a parent process. Its completions
 * would then reach a process that knows nothing of the QP.
 */
static bool qhca_qp_joins_inherited(const struct ibv_qp_init_attr_ex *attr)
{
	if (qhca_cq_is_inherited(attr->send_cq))
		return true;
	if (attr->qp_type == IBV_QPT_XRC_SEND)
		return false;
	return qhca_cq_is_inherited(attr->recv_cq) ||
	       (attr->srq &&
		qhca_is_inherited(&to_qhca_srq(attr->srq)->buffer));
}

static int qhca_qp_check_attr(const struct qhca_context *context,
			      const struct ibv_qp_init_attr_ex *attr)
{
	const struct qhca_alloc_ucontext_resp *caps = &context->caps;
	const struct ibv_qp_cap *cap = &attr->cap;

	if (cap->max_send_wr > caps->max_wrs ||
	    cap->max_send_sge > caps->max_sges ||
	    cap->max_inline_data > caps->max_inline)
		return EINVAL;
	if (qhca_qp_has_rq(attr) && (cap->max_recv_wr > caps->max_wrs ||
				     cap->max_recv_sge > caps->max_sges))
		return EINVAL;

	if (attr->qp_type > IBV_QPT_XRC_SEND ||
	    !(BIT(attr->qp_type) & QHCA_ANY_SENDER))
		return EOPNOTSUPP;
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd ||
	    !attr->send_cq ||
	    (!attr->recv_cq && attr->qp_type != IBV_QPT_XRC_SEND))
		return EINVAL;
	return qhca_qp_joins_inherited(attr) ? qhca_refuse_inherited() : 0;
}

static size_t qhca_sq_shape(struct qhca_qp *qp,
			    const struct qhca_context *context,
			    const struct ibv_qp_cap *cap)
{
	size_t header = sizeof(struct qhca_send_wqe);
	size_t sges = max(cap->max_send_sge, 1U) * sizeof(struct qhca_sge);
	size_t data = max_t(size_t, sges, cap->max_inline_data);
	size_t bytes =
		qhca_ring_shape(&qp->sq.ring, cap->max_send_wr, header + data);
	uint32_t room = (1U << qp->sq.ring.log_stride) - header;

	qp->sq.max_sge = min_t(uint32_t, room / sizeof(struct qhca_sge),
			       context->caps.max_sges);
	qp->max_inline = min(room, context->caps.max_inline);
	return bytes;
}

static void qhca_qp_rewind(struct qhca_qp *qp, struct qhca_context *context)
{
	struct qhca_progress *progress =
		qhca_handle_progress(&context->handles, qp->handle);

	qhca_wq_rewind(&qp->sq, &progress->sq.freed);
	if (qp->rq.ring.slots)
		qhca_wq_rewind(&qp->rq, &progress->rq.freed);
}

/* Both rings share one buffer, so a small QP takes one page. */
static int qhca_qp_alloc_queues(struct qhca_qp *qp,
				struct qhca_context *context,
				const struct ibv_qp_init_attr_ex *attr,
				struct qhca_create_qp_req *req)
{
	size_t sq_bytes, rq_bytes = 0;
	int error;

	error = qhca_qp_check_attr(context, attr);
	if (!error)
		error = qhca_qp_choose_opcodes(qp, context, attr);
	if (error)
		return error;

	sq_bytes = qhca_sq_shape(qp, context, &attr->cap);
	if (qhca_qp_has_rq(attr))
		rq_bytes = qhca_rq_shape(&qp->rq, context,
					 attr->cap.max_recv_wr,
					 attr->cap.max_recv_sge);
	error = qhca_buffer_alloc(&qp->buffer, context, attr->pd,
				  QHCA_RESOURCE_QP, sq_bytes + rq_bytes);
	if (error)
		return error;

	qp->handle = qhca_handle_alloc(&context->handles);
	if (!qp->handle) {
		qhca_buffer_free(&qp->buffer);
		return ENOMEM;
	}

	req->handle = qp->handle;
	req->sq = qhca_ring_place(&qp->sq.ring, qp->buffer.addr);
	if (rq_bytes)
		req->rq = qhca_ring_place(&qp->rq.ring,
					  qp->buffer.addr + sq_bytes);
	qhca_qp_rewind(qp, context);
	qhca_lock_init(&qp->sq.lock, !qhca_pd_is_single_threaded(attr->pd));
	qhca_lock_init(&qp->rq.lock, !qhca_pd_is_single_threaded(attr->pd));
	qp->uar = context->uar.addr;
	if (attr->qp_type == IBV_QPT_RAW_PACKET)
		qp->checksum_flag = QHCA_WQE_CHECKSUM;
	return 0;
}

static void qhca_qp_free_queues(struct qhca_qp *qp,
				struct qhca_context *context)
{
	if (qp->handle) {
		qhca_handle_free(&context->handles, qp->handle);
		qhca_buffer_free(&qp->buffer);
	}
}

static struct ibv_qp_cap qhca_qp_cap(const struct qhca_qp *qp)
{
	return (struct ibv_qp_cap){
		.max_send_wr = qp->sq.ring.slots ? qp->sq.ring.mask + 1 : 0,
		.max_recv_wr = qp->rq.ring.slots ? qp->rq.ring.mask + 1 : 0,
		.max_send_sge = qp->sq.max_sge,
		.max_recv_sge = qp->rq.max_sge,
		.max_inline_data = qp->max_inline,
	};
}

static void qhca_qp_join_cqs(struct qhca_qp *qp, struct qhca_context *context,
			     const struct ibv_qp_init_attr_ex *attr)
{
	struct qhca_progress *progress =
		qhca_handle_progress(&context->handles, qp->handle);

	progress->qpn = qp->verbs.qp.qp_num;
	progress->signals_all = attr->sq_sig_all;
	qhca_cq_join(attr->send_cq, &progress->sq, &qp->sq);
	if (attr->qp_type == IBV_QPT_XRC_SEND)
		return;

	progress->srq = attr->srq ? to_qhca_srq(attr->srq) : NULL;
	qhca_cq_join(attr->recv_cq, &progress->rq, &qp->rq);
}

static int qhca_qp_create(struct qhca_qp *qp, struct ibv_context *ibv,
			  struct ibv_qp_init_attr_ex *attr)
{
	struct qhca_context *context = to_qhca_context(ibv);
	struct ib_uverbs_ex_create_qp_resp resp = {};
	struct uqhca_create_qp cmd = {};
	int error;

	if (attr->qp_type != IBV_QPT_XRC_RECV) {
		error = qhca_qp_alloc_queues(qp, context, attr,
					     &cmd.drv_payload);
		if (error)
			return error;
	}

	error = ibv_cmd_create_qp_ex2(ibv, &qp->verbs, attr, &cmd.ibv_cmd,
				      sizeof(cmd), &resp, sizeof(resp), NULL);
	if (error)
		qhca_qp_free_queues(qp, context);
	else if (qp->handle)
		qhca_qp_join_cqs(qp, context, attr);
	return error;
}

static struct ibv_qp *qhca_create_qp_ex(struct ibv_context *ibv,
					struct ibv_qp_init_attr_ex *attr)
{
	struct qhca_qp *qp;
	int error;

	if (!check_comp_mask(attr->comp_mask, QHCA_QP_COMP_MASK))
		return qhca_fail(NULL, EOPNOTSUPP);

	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;

	if (attr->comp_mask & QHCA_RSS_COMP_MASK)
		error = qhca_rss_qp_create(qp, ibv, attr);
	else
		error = qhca_qp_create(qp, ibv, attr);
	if (error)
		return qhca_fail(qp, error);

	if (qp->handle && (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) {
		qhca_qp_set_wr_ops(&qp->verbs.qp_ex);
		qp->verbs.comp_mask |= VERBS_QP_EX;
	}
	attr->cap = qhca_qp_cap(qp);
	return &qp->verbs.qp;
}

static struct ibv_qp *qhca_create_qp(struct ibv_pd *pd,
				     struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex attr_ex = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = qhca_create_qp_ex(pd->context, &attr_ex);

	attr->cap = attr_ex.cap;
	return qp;
}

static void qhca_qp_discard_completions(struct ibv_qp *qp)
{
	qhca_cq_discard_qp(qp->send_cq, qp->qp_num);
	if (qp->qp_type != IBV_QPT_XRC_SEND && qp->recv_cq != qp->send_cq)
		qhca_cq_discard_qp(qp->recv_cq, qp->qp_num);
}

static int qhca_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr,
			  int mask)
{
	struct qhca_qp *qp = to_qhca_qp(ibv);
	bool empties_rings = qp->handle && (mask & IBV_QP_STATE) &&
			     attr->qp_state == IBV_QPS_RESET;
	struct ibv_modify_qp cmd = {};
	int error;

	if (empties_rings && qhca_is_inherited(&qp->buffer))
		return qhca_refuse_inherited();

	error = ibv_cmd_modify_qp(ibv, attr, mask, &cmd, sizeof(cmd));
	if (error || !empties_rings)
		return qhca_result(error);

	qhca_qp_discard_completions(ibv);
	qhca_lock(&qp->sq.lock);
	qhca_lock(&qp->rq.lock);
	memset(qp->buffer.addr, 0, qp->buffer.length);
	qhca_qp_rewind(qp, to_qhca_context(ibv->context));
	qhca_unlock(&qp->rq.lock);
	qhca_unlock(&qp->sq.lock);
	return 0;
}

static int qhca_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			 struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd;
	int error =
		ibv_cmd_query_qp(qp, attr, mask, init_attr, &cmd, sizeof(cmd));

	if (error)
		return qhca_result(error);

	attr->cap = qhca_qp_cap(to_qhca_qp(qp));
	init_attr->cap = attr->cap;
	return 0;
}

/* The card places packets in order, and a message's last bytes last. */
static int qhca_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op,
				       uint32_t flags)
{
	if (op == IBV_WR_SEND || op == IBV_WR_RDMA_WRITE ||
	    op == IBV_WR_RDMA_READ)
		return QHCA_WHOLE_MESSAGE_IN_ORDER;
	return 0;
}

static void qhca_qp_part_from_cqs(struct ibv_qp *ibv)
{
	struct qhca_progress *progress =
		qhca_handle_progress(&to_qhca_context(ibv->context)->handles,
				     to_qhca_qp(ibv)->handle);

	qhca_qp_discard_completions(ibv);
	qhca_cq_part(ibv->send_cq, &progress->sq);
	qhca_cq_part(ibv->recv_cq, &progress->rq);
}

static int qhca_destroy_qp(struct ibv_qp *ibv)
{
	struct qhca_qp *qp = to_qhca_qp(ibv);
	int error = ibv_cmd_destroy_qp(ibv);

	if (error)
		return qhca_result(error);

	if (qp->handle)
		qhca_qp_part_from_cqs(ibv);
	qhca_qp_free_queues(qp, to_qhca_context(ibv->context));
	free(qp);
	return 0;
}

static int qhca_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid,
			     uint16_t lid)
{
	return qhca_result(ibv_cmd_attach_mcast(qp, gid, lid));
}

static int qhca_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid,
			     uint16_t lid)
{
	return qhca_result(ibv_cmd_detach_mcast(qp, gid, lid));
}

const struct verbs_context_ops qhca_qp_ops = {
	.attach_mcast = qhca_attach_mcast,
	.create_qp = qhca_create_qp,
	.create_qp_ex = qhca_create_qp_ex,
	.destroy_qp = qhca_destroy_qp,
	.detach_mcast = qhca_detach_mcast,
	.modify_qp = qhca_modify_qp,
	.query_qp = qhca_query_qp,
	.query_qp_data_in_order = qhca_query_qp_data_in_order,
};
