// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Protection, parent and thread domains. */
#include "qhca.h"

static struct qhca_td *to_qhca_td(struct ibv_td *td)
{
	return container_of(td, struct qhca_td, ibv);
}

static struct ibv_pd *qhca_alloc_pd(struct ibv_context *context)
{
	struct qhca_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;
	int error;

	if (!pd)
		return NULL;

	error = ibv_cmd_alloc_pd(context, &pd->ibv, &cmd, sizeof(cmd), &resp,
				 sizeof(resp));
	return error ? qhca_fail(pd, error) : &pd->ibv;
}

static struct ibv_pd *qhca_import_pd(struct ibv_context *context,
				     uint32_t handle)
{
	struct qhca_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;

	pd->ibv.context = context;
	pd->ibv.handle = handle;
	return &pd->ibv;
}

static void qhca_unimport_pd(struct ibv_pd *pd)
{
	free(to_qhca_pd(pd));
}

static struct ibv_pd *
qhca_alloc_parent_domain(struct ibv_context *context,
			 struct ibv_parent_domain_init_attr *attr)
{
	bool allocators = attr->comp_mask &
			  IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	struct qhca_pd *pd;

	if (ibv_check_alloc_parent_domain(attr))
		return NULL;
	if (!check_comp_mask(attr->comp_mask,
			     IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT |
				     QHCA_PARENT_ALLOWS_UNPROTECTED) ||
	    (allocators && !(attr->alloc && attr->free)))
		return qhca_fail(NULL, EINVAL);

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	ibv_initialize_parent_domain(&pd->ibv, attr->pd);
	pd->parent.pd = attr->pd;
	pd->parent.td = attr->td;
	if (allocators) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;

	atomic_fetch_add(&to_qhca_pd(attr->pd)->users, 1);
	if (attr->td)
		atomic_fetch_add(&to_qhca_td(attr->td)->users, 1);
	return &pd->ibv;
}

static int qhca_dealloc_pd(struct ibv_pd *ibv)
{
	struct qhca_pd *pd = to_qhca_pd(ibv);
	int error;

	if (atomic_load(&pd->users))
		return qhca_result(EBUSY);

	if (pd->parent.pd) {
		atomic_fetch_sub(&to_qhca_pd(pd->parent.pd)->users, 1);
		if (pd->parent.td)
			atomic_fetch_sub(&to_qhca_td(pd->parent.td)->users, 1);
	} else {
		error = ibv_cmd_dealloc_pd(ibv);
		if (error)
			return qhca_result(error);
	}
	free(pd);
	return 0;
}

static struct ibv_td *qhca_alloc_td(struct ibv_context *context,
				    struct ibv_td_init_attr *attr)
{
	struct qhca_td *td;

	if (attr->comp_mask)
		return qhca_fail(NULL, EINVAL);

	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;

	td->ibv.context = context;
	return &td->ibv;
}

static int qhca_dealloc_td(struct ibv_td *ibv)
{
	struct qhca_td *td = to_qhca_td(ibv);

	if (atomic_load(&td->users))
		return qhca_result(EBUSY);

	free(td);
	return 0;
}

const struct verbs_context_ops qhca_pd_ops = {
	.alloc_parent_domain = qhca_alloc_parent_domain,
	.alloc_pd = qhca_alloc_pd,
	.alloc_td = qhca_alloc_td,
	.dealloc_pd = qhca_dealloc_pd,
	.dealloc_td = qhca_dealloc_td,
	.import_pd = qhca_import_pd,
	.unimport_pd = qhca_unimport_pd,
};
