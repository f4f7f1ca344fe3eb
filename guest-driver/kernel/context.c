// SPDX-License-Identifier: GPL-2.0-or-later
/* User contexts, their doorbell pages, and mmap. */
#include <linux/mm.h>

#include "verbs.h"

#define UVERBS_MODULE_NAME qhca
#include <rdma/uverbs_named_ioctl.h>

struct qhca_uar *qhca_uar_alloc(struct qhca_card *card, u32 flags)
{
	struct qhca_cmd_alloc_uar cmd = { .flags = cpu_to_le32(flags) };
	struct qhca_uar *uar;
	int err;

	uar = kzalloc(sizeof(*uar), GFP_KERNEL);
	if (!uar)
		return ERR_PTR(-ENOMEM);

	err = qhca_cmd_create(card, QHCA_CMD_ALLOC_UAR, &cmd, sizeof(cmd),
			      &uar->number);
	if (err) {
		kfree(uar);
		return ERR_PTR(err);
	}

	kref_init(&uar->ref);
	uar->card = card;
	err = xa_insert(&card->uars, uar->number, uar, GFP_KERNEL);
	if (!err)
		return uar;

	/* Two processes would share a doorbell page. */
	if (err == -EBUSY)
		qhca_caught_lying(card, QHCA_BAD_REPLIES,
				  "UAR %u was given out twice", uar->number);
	qhca_uar_put(uar);
	return ERR_PTR(err == -EBUSY ? -EIO : err);
}

static void qhca_uar_release(struct kref *ref)
{
	struct qhca_uar *uar = container_of(ref, struct qhca_uar, ref);

	xa_cmpxchg(&uar->card->uars, uar->number, uar, NULL, 0);
	qhca_cmd_destroy(uar->card, QHCA_CMD_FREE_UAR, uar->number);
	if (uar->orphaned)
		atomic_dec(&uar->card->orphaned_uars);
	kfree(uar);
}

struct qhca_uar *qhca_uar_get(struct qhca_uar *uar)
{
	kref_get(&uar->ref);
	return uar;
}

void qhca_uar_put(struct qhca_uar *uar)
{
	kref_put(&uar->ref, qhca_uar_release);
}

phys_addr_t qhca_uar_address(const struct qhca_uar *uar)
{
	BUILD_BUG_ON(PAGE_SIZE > QHCA_UAR_STRIDE);
	return pci_resource_start(uar->card->pdev, QHCA_BAR_UAR) +
	       (phys_addr_t)uar->number * QHCA_UAR_STRIDE;
}

/* The UAR of the process behind @udata, or the kernel's if that is NULL. */
struct qhca_uar *qhca_caller_uar(struct ib_device *device,
				 struct ib_udata *udata)
{
	struct qhca_context *context = rdma_udata_to_drv_context(
		udata, struct qhca_context, ibcontext);

	return context ? context->uar : to_qhca_ibdev(device)->uar;
}

/*
 * A newer provider may pass more than @size bytes, if the rest is zero. So a
 * verb that has no request calls this too, with a size of 0.
 */
int qhca_read_request(struct ib_udata *udata, void *request, size_t size)
{
	if (!udata)
		return 0;
	if (udata->inlen < size)
		return -EINVAL;
	if (udata->inlen > size &&
	    !ib_is_udata_cleared(udata, size, udata->inlen - size))
		return -EOPNOTSUPP;
	return size ? ib_copy_from_udata(request, udata, size) : 0;
}

int qhca_respond(struct ib_udata *udata, void *response, size_t size)
{
	if (!udata)
		return 0;
	if (udata->outlen < size)
		return -EINVAL;
	return ib_copy_to_udata(udata, response, size);
}

/* Makes @length bytes mappable by this context, and by no other. */
struct qhca_mapping *qhca_mapping_add(struct qhca_context *context,
				      const struct qhca_mapping *template,
				      size_t length)
{
	struct qhca_mapping *mapping;
	int err;

	mapping = kmemdup(template, sizeof(*mapping), GFP_KERNEL);
	if (!mapping)
		return ERR_PTR(-ENOMEM);

	err = rdma_user_mmap_entry_insert(&context->ibcontext, &mapping->entry,
					  length);
	if (err) {
		kfree(mapping);
		return ERR_PTR(err);
	}
	mapping->uar = qhca_uar_get(context->uar);
	return mapping;
}

static struct qhca_alloc_ucontext_resp
qhca_describe_context(const struct qhca_context *context)
{
	struct qhca_card *card = context->uar->card;

	return (struct qhca_alloc_ucontext_resp){
		.uar_mmap_offset =
			rdma_user_mmap_get_offset(&context->doorbells->entry),
		.features = card->features,
		.max_wrs = qhca_limit(card, max_wrs),
		.max_cqes = qhca_limit(card, max_cqes),
		.max_sges = qhca_limit(card, max_sges),
		.max_inline = qhca_limit(card, max_inline),
	};
}

int qhca_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct qhca_context *context = to_qhca_context(ibcontext);
	struct qhca_alloc_ucontext_resp resp;
	struct qhca_mapping doorbells = {};
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;

	context->uar = qhca_uar_alloc(to_qhca_card(ibcontext->device), 0);
	if (IS_ERR(context->uar))
		return PTR_ERR(context->uar);

	doorbells.addr = qhca_uar_address(context->uar);
	context->doorbells = qhca_mapping_add(context, &doorbells, PAGE_SIZE);
	if (IS_ERR(context->doorbells)) {
		qhca_uar_put(context->uar);
		return PTR_ERR(context->doorbells);
	}

	resp = qhca_describe_context(context);
	err = qhca_respond(udata, &resp, sizeof(resp));
	if (err)
		qhca_dealloc_ucontext(ibcontext);
	return err;
}

void qhca_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	struct qhca_context *context = to_qhca_context(ibcontext);
	struct qhca_uar *uar = context->uar;

	rdma_user_mmap_entry_remove(&context->doorbells->entry);
	if (kref_read(&uar->ref) > 1) {
		uar->orphaned = true;
		atomic_inc(&uar->card->orphaned_uars);
	}
	qhca_uar_put(uar);
}

int qhca_query_ucontext(struct ib_ucontext *ibcontext,
			struct uverbs_attr_bundle *attrs)
{
	struct qhca_alloc_ucontext_resp resp =
		qhca_describe_context(to_qhca_context(ibcontext));

	return uverbs_copy_to_struct_or_zero(
		attrs, QHCA_ATTR_QUERY_CONTEXT_RESP, &resp, sizeof(resp));
}

/*
 * Empty, but only if a driver has this function may the RDMA core remove the
 * device while processes have it open.
 */
void qhca_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

int qhca_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry;
	struct qhca_mapping *mapping;
	pgprot_t prot;
	int err;

	entry = rdma_user_mmap_entry_get(ibcontext, vma);
	if (!entry)
		return -EINVAL;

	mapping = container_of(entry, struct qhca_mapping, entry);
	prot = mapping->is_dm ? pgprot_writecombine(vma->vm_page_prot) :
				pgprot_noncached(vma->vm_page_prot);
	/*
	 * A forked child inherits the mapping, as it does the open context.
	 * With VM_DONTCOPY the child could map other memory at this address,
	 * and the provider would write doorbells into it.
	 */
	err = rdma_user_mmap_io(ibcontext, vma, PHYS_PFN(mapping->addr),
				entry->npages * PAGE_SIZE, prot, entry);
	rdma_user_mmap_entry_put(entry);
	return err;
}

/* Runs once the object is gone and so is its last mapping. */
void qhca_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct qhca_mapping *mapping =
		container_of(entry, struct qhca_mapping, entry);

	if (mapping->is_dm)
		qhca_cmd_destroy(mapping->uar->card, QHCA_CMD_FREE_DM,
				 mapping->dm_offset);
	qhca_uar_put(mapping->uar);
	kfree(mapping);
}

ADD_UVERBS_ATTRIBUTES_SIMPLE(
	qhca_query_context_attrs, UVERBS_OBJECT_DEVICE,
	UVERBS_METHOD_QUERY_CONTEXT,
	UVERBS_ATTR_PTR_OUT(QHCA_ATTR_QUERY_CONTEXT_RESP,
			    UVERBS_ATTR_STRUCT(struct qhca_alloc_ucontext_resp,
					       max_inline),
			    UA_MANDATORY));

const struct uapi_definition qhca_context_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE,
				&qhca_query_context_attrs),
	{}
};
