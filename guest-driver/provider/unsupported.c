// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Verbs that the card lacks, or may lack, and that a program can reach with the
 * objects that it has. libibverbs' own stand-ins for these leave errno alone.
 */
#include "qhca.h"

static int qhca_no_modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	return qhca_result(EOPNOTSUPP);
}

static int qhca_no_srq_num(struct ibv_srq *srq, uint32_t *number)
{
	return qhca_result(EOPNOTSUPP);
}

static int qhca_no_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op,
			   struct ibv_ops_wr **bad_op)
{
	*bad_op = op;
	return qhca_result(EOPNOTSUPP);
}

static int qhca_no_rate_limit(struct ibv_qp *qp,
			      struct ibv_qp_rate_limit_attr *attr)
{
	return qhca_result(EOPNOTSUPP);
}

static int qhca_no_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return qhca_result(EOPNOTSUPP);
}

const struct verbs_context_ops qhca_unsupported_ops = {
	.get_srq_num = qhca_no_srq_num,
	.modify_cq = qhca_no_modify_cq,
	.modify_qp_rate_limit = qhca_no_rate_limit,
	.post_srq_ops = qhca_no_srq_ops,
	.query_ece = qhca_no_ece,
	.set_ece = qhca_no_ece,
	QHCA_NEWER_UNSUPPORTED_OPS
};
