// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Memory regions. */
#include "qhca.h"

static struct ibv_mr *qhca_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				  uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;
	int error;

	if (!mr)
		return NULL;

	error = ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd,
			       sizeof(cmd), &resp, sizeof(resp));
	return error ? qhca_fail(mr, error) : &mr->ibv_mr;
}

static int qhca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd,
			 void *addr, size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;

	return qhca_result(ibv_cmd_rereg_mr(mr, flags, addr, length,
					    (uintptr_t)addr, access, pd, &cmd,
					    sizeof(cmd), &resp, sizeof(resp)));
}

static int qhca_dereg_mr(struct verbs_mr *mr)
{
	int error = ibv_cmd_dereg_mr(mr);

	if (!error)
		free(mr);
	return qhca_result(error);
}

static int qhca_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice,
			  uint32_t flags, struct ibv_sge *list, uint32_t count)
{
	return qhca_result(ibv_cmd_advise_mr(pd, advice, flags, list, count));
}

static struct ibv_mr *qhca_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int error;

	if (!mr)
		return NULL;

	error = ibv_cmd_query_mr(pd, mr, handle);
	return error ? qhca_fail(mr, error) : &mr->ibv_mr;
}

static void qhca_unimport_mr(struct ibv_mr *mr)
{
	free(verbs_get_mr(mr));
}

const struct verbs_context_ops qhca_mr_ops = {
	.advise_mr = qhca_advise_mr,
	.dereg_mr = qhca_dereg_mr,
	.import_mr = qhca_import_mr,
	.reg_mr = qhca_reg_mr,
	.rereg_mr = qhca_rereg_mr,
	.unimport_mr = qhca_unimport_mr,
};
