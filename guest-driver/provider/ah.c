// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Address handles. The card keeps the address; a WQE holds only the number. */
#include "qhca.h"

static struct ibv_ah *qhca_create_ah(struct ibv_pd *pd,
				     struct ibv_ah_attr *attr)
{
	struct qhca_ah *ah = calloc(1, sizeof(*ah));
	struct uqhca_create_ah_resp resp = {};
	int error;

	if (!ah)
		return NULL;

	error = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp.ibv_resp,
				  sizeof(resp));
	if (error)
		return qhca_fail(ah, error);

	ah->number = resp.ah;
	return &ah->ibv;
}

static int qhca_destroy_ah(struct ibv_ah *ah)
{
	int error = ibv_cmd_destroy_ah(ah);

	if (!error)
		free(container_of(ah, struct qhca_ah, ibv));
	return qhca_result(error);
}

const struct verbs_context_ops qhca_ah_ops = {
	.create_ah = qhca_create_ah,
	.destroy_ah = qhca_destroy_ah,
};
