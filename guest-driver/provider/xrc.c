// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* XRC domains, and the target QPs that processes share through them. */
#include "qhca.h"

static struct ibv_xrcd *qhca_open_xrcd(struct ibv_context *context,
				       struct ibv_xrcd_init_attr *attr)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp resp;
	struct ibv_open_xrcd cmd;
	int error;

	if (!xrcd)
		return NULL;

	error = ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), attr, &cmd,
				  sizeof(cmd), &resp, sizeof(resp));
	return error ? qhca_fail(xrcd, error) : &xrcd->xrcd;
}

static int qhca_close_xrcd(struct ibv_xrcd *ibv)
{
	struct verbs_xrcd *xrcd = container_of(ibv, struct verbs_xrcd, xrcd);
	int error = ibv_cmd_close_xrcd(xrcd);

	if (!error)
		free(xrcd);
	return qhca_result(error);
}

static struct ibv_qp *qhca_open_qp(struct ibv_context *context,
				   struct ibv_qp_open_attr *attr)
{
	struct qhca_qp *qp = calloc(1, sizeof(*qp));
	struct ib_uverbs_create_qp_resp resp;
	struct ibv_open_qp cmd = {};
	int error;

	if (!qp)
		return NULL;

	error = ibv_cmd_open_qp(context, &qp->verbs, sizeof(qp->verbs), attr,
				&cmd, sizeof(cmd), &resp, sizeof(resp));
	return error ? qhca_fail(qp, error) : &qp->verbs.qp;
}

static int qhca_get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
	struct qhca_srq *srq = to_qhca_srq(ibv);

	if (srq->verbs.srq_type != IBV_SRQT_XRC)
		return qhca_result(EOPNOTSUPP);

	*number = srq->number;
	return 0;
}

const struct verbs_context_ops qhca_xrc_ops = {
	.close_xrcd = qhca_close_xrcd,
	.get_srq_num = qhca_get_srq_num,
	.open_qp = qhca_open_qp,
	.open_xrcd = qhca_open_xrcd,
};
