// SPDX-License-Identifier: GPL-2.0-or-later
/* Device memory: blocks of BAR 4, which their owner maps. */
#include "verbs.h"

#define UVERBS_MODULE_NAME qhca
#include <rdma/uverbs_named_ioctl.h>

static int qhca_dm_answer_offset(struct qhca_dm *dm,
				 struct uverbs_attr_bundle *attrs, u16 id)
{
	u64 offset = rdma_user_mmap_get_offset(&dm->mapping->entry);

	return uverbs_copy_to(attrs, id, &offset, sizeof(offset));
}

/* Whole pages, so that no two blocks share one. The mapping owns the block. */
static struct qhca_mapping *qhca_dm_reserve(struct qhca_context *context,
					    const struct ib_dm_alloc_attr *attr)
{
	struct qhca_cmd_alloc_dm cmd = {
		.uar = cpu_to_le32(context->uar->number),
		.length = cpu_to_le32(attr->length),
		.log_align = cpu_to_le32(umax(attr->alignment, PAGE_SHIFT)),
	};
	struct qhca_card *card = context->uar->card;
	struct qhca_mapping block = { .is_dm = true };
	struct qhca_mapping *mapping;
	int err;

	if (!attr->length || attr->length > qhca_limit(card, dm_size))
		return ERR_PTR(-EINVAL);

	err = qhca_cmd_create(card, QHCA_CMD_ALLOC_DM, &cmd, sizeof(cmd),
			      &block.dm_offset);
	if (err)
		return ERR_PTR(err);

	block.addr =
		pci_resource_start(card->pdev, QHCA_BAR_DM) + block.dm_offset;
	mapping = qhca_mapping_add(context, &block, attr->length);
	if (IS_ERR(mapping))
		qhca_cmd_destroy(card, QHCA_CMD_FREE_DM, block.dm_offset);
	return mapping;
}

struct ib_dm *qhca_alloc_dm(struct ib_device *device,
			    struct ib_ucontext *ibcontext,
			    struct ib_dm_alloc_attr *attr,
			    struct uverbs_attr_bundle *attrs)
{
	struct qhca_dm *dm = kzalloc(sizeof(*dm), GFP_KERNEL);
	int err;

	if (!dm)
		return ERR_PTR(-ENOMEM);

	dm->mapping = qhca_dm_reserve(to_qhca_context(ibcontext), attr);
	if (IS_ERR(dm->mapping)) {
		err = PTR_ERR(dm->mapping);
		kfree(dm);
		return ERR_PTR(err);
	}

	err = qhca_dm_answer_offset(dm, attrs, QHCA_ATTR_ALLOC_DM_MMAP_OFFSET);
	if (err) {
		qhca_dealloc_dm(&dm->ibdm, attrs);
		return ERR_PTR(err);
	}
	return &dm->ibdm;
}

int qhca_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	struct qhca_dm *dm = to_qhca_dm(ibdm);

	rdma_user_mmap_entry_remove(&dm->mapping->entry);
	kfree(dm);
	return 0;
}

/* The core has checked the range, and that the region is zero-based. */
struct ib_mr *qhca_reg_dm_mr(struct ib_pd *pd, struct ib_dm *ibdm,
			     struct ib_dm_mr_attr *attr,
			     struct uverbs_attr_bundle *attrs)
{
	struct qhca_cmd_create_mr cmd =
		qhca_mr_command(pd, QHCA_MR_DEVICE, attr->access_flags);

	if (attr->access_flags & IB_ACCESS_ON_DEMAND)
		return ERR_PTR(-EINVAL);

	cmd.length = cpu_to_le64(attr->length);
	cmd.dm = cpu_to_le32(to_qhca_dm(ibdm)->mapping->dm_offset);
	cmd.dm_offset = cpu_to_le32(attr->offset);
	return qhca_mr_new(to_qhca_card(pd->device), &cmd);
}

static int
UVERBS_HANDLER(QHCA_METHOD_QUERY_DM)(struct uverbs_attr_bundle *attrs)
{
	struct ib_dm *ibdm =
		uverbs_attr_get_obj(attrs, QHCA_ATTR_QUERY_DM_HANDLE);
	u64 length = ibdm->length;
	int err;

	err = qhca_dm_answer_offset(to_qhca_dm(ibdm), attrs,
				    QHCA_ATTR_QUERY_DM_MMAP_OFFSET);
	if (err)
		return err;

	return uverbs_copy_to(attrs, QHCA_ATTR_QUERY_DM_LENGTH, &length,
			      sizeof(length));
}

DECLARE_UVERBS_NAMED_METHOD(
	QHCA_METHOD_QUERY_DM,
	UVERBS_ATTR_IDR(QHCA_ATTR_QUERY_DM_HANDLE, UVERBS_OBJECT_DM,
			UVERBS_ACCESS_READ, UA_MANDATORY),
	UVERBS_ATTR_PTR_OUT(QHCA_ATTR_QUERY_DM_MMAP_OFFSET,
			    UVERBS_ATTR_TYPE(u64), UA_MANDATORY),
	UVERBS_ATTR_PTR_OUT(QHCA_ATTR_QUERY_DM_LENGTH, UVERBS_ATTR_TYPE(u64),
			    UA_MANDATORY));

ADD_UVERBS_METHODS(qhca_dm_methods, UVERBS_OBJECT_DM,
		   &UVERBS_METHOD(QHCA_METHOD_QUERY_DM));

ADD_UVERBS_ATTRIBUTES_SIMPLE(qhca_alloc_dm_attrs, UVERBS_OBJECT_DM,
			     UVERBS_METHOD_DM_ALLOC,
			     UVERBS_ATTR_PTR_OUT(QHCA_ATTR_ALLOC_DM_MMAP_OFFSET,
						 UVERBS_ATTR_TYPE(u64),
						 UA_MANDATORY));

const struct uapi_definition qhca_dm_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &qhca_alloc_dm_attrs),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &qhca_dm_methods),
	{}
};
