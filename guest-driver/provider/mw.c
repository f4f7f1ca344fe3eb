// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Memory windows. */
#include "send.h"

static struct ibv_mw *qhca_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;
	int error;

	if (!mw)
		return NULL;

	error = ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp,
				 sizeof(resp));
	return error ? qhca_fail(mw, error) : mw;
}

static int qhca_dealloc_mw(struct ibv_mw *mw)
{
	int error = ibv_cmd_dealloc_mw(mw);

	if (!error)
		free(mw);
	return qhca_result(error);
}

/* Type 1: the provider chooses the next key. */
static int qhca_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw,
			struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad_wr;
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw.mw = mw,
		.bind_mw.rkey = ibv_inc_rkey(mw->rkey),
		.bind_mw.bind_info = bind->bind_info,
	};
	int error = ibv_post_send(qp, &wr, &bad_wr);

	if (!error)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}

int qhca_wqe_set_bind(struct qhca_send_wqe *wqe, const struct ibv_mw *mw,
		      uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	/*
	 * These flags mean nothing for a window. Drop them, since programs
	 * often pass their MR's flags.
	 */
	unsigned int access = info->mw_access_flags &
			      ~(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND |
				IBV_ACCESS_OPTIONAL_RANGE);

	if (!mw || (info->length && !info->mr))
		return EINVAL;
	if (mw->type == IBV_MW_TYPE_1 && (access & IBV_ACCESS_ZERO_BASED))
		return EINVAL;

	wqe->bind.addr = htole64(info->addr);
	wqe->bind.length = htole64(info->length);
	wqe->bind.new_key = htole32((mw->rkey & ~QHCA_KEY_TAG_MASK) |
				    (rkey & QHCA_KEY_TAG_MASK));
	wqe->bind.mr_key = htole32(info->mr ? info->mr->lkey : 0);
	wqe->bind.access = htole32(access);
	return 0;
}

const struct verbs_context_ops qhca_mw_ops = {
	.alloc_mw = qhca_alloc_mw,
	.bind_mw = qhca_bind_mw,
	.dealloc_mw = qhca_dealloc_mw,
};
