// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Flows, which the kernel driver translates for the card. */
#include "qhca.h"

static struct ibv_flow *qhca_create_flow(struct ibv_qp *qp,
					 struct ibv_flow_attr *attr)
{
	struct ibv_flow *flow = calloc(1, sizeof(*flow));
	int error;

	if (!flow)
		return NULL;

	error = ibv_cmd_create_flow(qp, flow, attr, NULL, 0);
	return error ? qhca_fail(flow, error) : flow;
}

static int qhca_destroy_flow(struct ibv_flow *flow)
{
	int error = ibv_cmd_destroy_flow(flow);

	if (!error)
		free(flow);
	return qhca_result(error);
}

const struct verbs_context_ops qhca_flow_ops = {
	.create_flow = qhca_create_flow,
	.destroy_flow = qhca_destroy_flow,
};
