// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory regions. */
#include "compat.h"
#include "verbs.h"

#define QHCA_IB_ACCESS_REMOTE                             \
	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | \
	 IB_ACCESS_REMOTE_ATOMIC)

static const struct {
	int verbs;
	u32 card;
	u64 feature; /* without it, the right is silently left out */
} qhca_rights[] = {
	{ IB_ACCESS_LOCAL_WRITE, QHCA_ACCESS_LOCAL_WRITE },
	{ IB_ACCESS_REMOTE_WRITE, QHCA_ACCESS_REMOTE_WRITE },
	{ IB_ACCESS_REMOTE_READ, QHCA_ACCESS_REMOTE_READ },
	{ IB_ACCESS_REMOTE_ATOMIC, QHCA_ACCESS_REMOTE_ATOMIC,
	  QHCA_FEATURE_ATOMICS },
	{ IB_ACCESS_MW_BIND, QHCA_ACCESS_MW_BIND, QHCA_FEATURE_WINDOWS },
	{ IB_ACCESS_FLUSH_GLOBAL, QHCA_ACCESS_FLUSH_GLOBAL,
	  QHCA_FEATURE_FLUSH },
	{ IB_ACCESS_FLUSH_PERSISTENT, QHCA_ACCESS_FLUSH_PERSISTENT,
	  QHCA_FEATURE_FLUSH },
};

u32 qhca_access(struct qhca_card *card, int ib_access)
{
	u32 access = 0;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(qhca_rights); i++)
		if ((ib_access & qhca_rights[i].verbs) &&
		    !(qhca_rights[i].feature & ~card->features))
			access |= qhca_rights[i].card;
	return access;
}

struct qhca_cmd_create_mr qhca_mr_command(struct ib_pd *pd,
					  enum qhca_mr_kind kind, int access)
{
	return (struct qhca_cmd_create_mr){
		.pd = qhca_pd_number(pd),
		.access = cpu_to_le32(
			qhca_access(to_qhca_card(pd->device), access)),
		.kind = kind,
	};
}

/* Makes the region in the card, or replaces it if @cmd names an old key. */
int qhca_mr_create(struct qhca_card *card, struct qhca_mr *mr,
		   const struct qhca_cmd_create_mr *cmd)
{
	enum qhca_cmd_opcode opcode = cmd->old_key ? QHCA_CMD_REPLACE_MR :
						     QHCA_CMD_CREATE_MR;
	int err;

	err = qhca_cmd_create(card, opcode, cmd, sizeof(*cmd), &mr->ibmr.lkey);
	mr->ibmr.rkey = mr->ibmr.lkey;
	return err;
}

/* For a region that has no pages of its own. */
struct ib_mr *qhca_mr_new(struct qhca_card *card,
			  const struct qhca_cmd_create_mr *cmd)
{
	struct qhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);

	err = qhca_mr_create(card, mr, cmd);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	mr->ibmr.iova = le64_to_cpu(cmd->iova);
	mr->ibmr.length = le64_to_cpu(cmd->length);
	return &mr->ibmr;
}

/* No process can reach this: the core calls it for the kernel's PDs only. */
struct ib_mr *qhca_get_dma_mr(struct ib_pd *pd, int access)
{
	struct qhca_cmd_create_mr cmd =
		qhca_mr_command(pd, QHCA_MR_PHYSICAL, access);
	struct qhca_card *card = to_qhca_card(pd->device);

	if ((access & QHCA_IB_ACCESS_REMOTE) && !qhca_has(card, GLOBAL_RKEY)) {
		ibdev_warn_ratelimited(
			pd->device,
			"no remote key to all of memory: the card lacks the feature global-rkey\n");
		return ERR_PTR(-EOPNOTSUPP);
	}
	return qhca_mr_new(card, &cmd);
}

/*
 * Pins the pages, and puts them in place of any that the region had. A region
 * of no bytes has no pages, wherever it starts.
 */
static int qhca_mr_pin(struct ib_pd *pd, struct qhca_mr *mr, u64 start,
		       u64 length, u64 iova, int access)
{
	struct qhca_cmd_create_mr cmd =
		qhca_mr_command(pd, QHCA_MR_PAGES, access);
	struct qhca_card *card = to_qhca_card(pd->device);
	struct qhca_dma_pages blocks = {};
	struct ib_umem *umem = NULL;
	int err = 0;

	if (length > le64_to_cpu(card->caps.max_mr_size))
		return -EINVAL;

	if (length)
		umem = ib_umem_get_va(pd->device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	cmd.iova = cpu_to_le64(access & IB_ZERO_BASED ? 0 : iova);
	cmd.length = cpu_to_le64(length);
	cmd.old_key = cpu_to_le32(mr->ibmr.lkey);
	if (umem)
		err = qhca_umem_describe(card, umem, &cmd.pages, &blocks);
	if (!err)
		err = qhca_mr_create(card, mr, &cmd);
	qhca_dma_pages_free(card, &blocks);

	if (!err)
		swap(mr->umem, umem);
	ib_umem_release(umem);
	return err;
}

struct ib_mr *qhca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
			       u64 iova, int access, struct ib_udata *udata)
{
	struct qhca_mr *mr;
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return ERR_PTR(err);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	/*
	 * The RDMA core sets this too late for qhca_mr_succeed(), which may
	 * have to destroy the new region.
	 */
	mr->ibmr.device = pd->device;
	mr->start = start;
	mr->access = access;
	if (QHCA_WITH_ODP && (access & IB_ACCESS_ON_DEMAND) && length)
		err = qhca_odp_register(pd, mr, start, length, iova);
	else
		err = qhca_mr_pin(pd, mr, start, length, iova, access);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.iova = iova;
	mr->ibmr.length = length;
	return &mr->ibmr;
}

static int qhca_mr_change_rights(struct ib_pd *pd, struct qhca_mr *mr,
				 int access)
{
	struct qhca_cmd_create_mr cmd =
		qhca_mr_command(pd, QHCA_MR_PAGES, access);

	cmd.flags = QHCA_MR_KEEP_BACKING;
	cmd.old_key = cpu_to_le32(mr->ibmr.lkey);
	return qhca_mr_create(to_qhca_card(pd->device), mr, &cmd);
}

static bool qhca_mr_can_keep_pages(const struct qhca_mr *mr, int flags,
				   int access)
{
	return mr->umem && !(flags & IB_MR_REREG_TRANS) &&
	       !((access ^ mr->access) &
		 (IB_ZERO_BASED | IB_ACCESS_ON_DEMAND)) &&
	       (mr->umem->writable || !ib_access_writable(access));
}

/*
 * Destroys the region in the card, unless a re-registration already has. An
 * lkey of 0 records that, since the card never gives out that key.
 */
static int qhca_mr_end_key(struct qhca_mr *mr)
{
	int err;

	if (!mr->ibmr.lkey)
		return 0;

	if (QHCA_WITH_ODP && mr->odp)
		err = qhca_odp_deregister(mr->odp);
	else
		err = qhca_cmd_destroy_mr(to_qhca_card(mr->ibmr.device),
					  mr->ibmr.lkey);
	if (err)
		return err;

	mr->odp = NULL;
	mr->ibmr.lkey = 0;
	return 0;
}

/*
 * Lets @new take the place of @old. Destroying @old fails while a window is
 * bound to it, and the RDMA core would ignore that failure. So destroy its key
 * here, and give up @new if that fails.
 */
static struct ib_mr *qhca_mr_succeed(struct qhca_mr *old, struct ib_mr *new,
				     struct ib_udata *udata)
{
	int err;

	if (IS_ERR(new))
		return new;

	err = qhca_mr_end_key(old);
	if (err) {
		qhca_dereg_mr(new, udata);
		return ERR_PTR(err);
	}
	return new;
}

/* Returns NULL for a change in place, or a new region to replace the old. */
struct ib_mr *qhca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start,
				 u64 length, u64 iova, int access,
				 struct ib_pd *pd, struct ib_udata *udata)
{
	struct qhca_mr *mr = to_qhca_mr(ibmr);
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return ERR_PTR(err);

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = mr->start;
		length = ibmr->length;
		iova = ibmr->iova;
	}

	if (mr->odp || (access & IB_ACCESS_ON_DEMAND))
		return qhca_mr_succeed(mr,
				       qhca_reg_user_mr(pd, start, length, iova,
							access, udata),
				       udata);

	if (qhca_mr_can_keep_pages(mr, flags, access))
		err = qhca_mr_change_rights(pd, mr, access);
	else
		err = qhca_mr_pin(pd, mr, start, length, iova, access);
	if (err)
		return ERR_PTR(err);

	mr->start = start;
	mr->access = access;
	return NULL;
}

struct ib_mr *qhca_alloc_mr(struct ib_pd *pd, enum ib_mr_type type,
			    u32 max_pages)
{
	struct qhca_cmd_create_mr cmd = qhca_mr_command(pd, QHCA_MR_FAST, 0);
	struct qhca_card *card = to_qhca_card(pd->device);
	struct qhca_mr *mr;
	struct ib_mr *ibmr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > qhca_limit(card, max_fast_reg_pages))
		return ERR_PTR(-EINVAL);

	cmd.max_pages = cpu_to_le32(max_pages);
	ibmr = qhca_mr_new(card, &cmd);
	if (IS_ERR(ibmr))
		return ibmr;

	mr = to_qhca_mr(ibmr);
	mr->max_pages = max_pages;
	mr->pages = dma_alloc_coherent(&card->pdev->dev,
				       max_pages * sizeof(*mr->pages),
				       &mr->pages_dma, GFP_KERNEL);
	if (!mr->pages) {
		qhca_cmd_destroy(card, QHCA_CMD_DESTROY_MR, ibmr->lkey);
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}
	return ibmr;
}

static int qhca_mr_add_page(struct ib_mr *ibmr, u64 addr)
{
	struct qhca_mr *mr = to_qhca_mr(ibmr);

	if (mr->num_pages == mr->max_pages)
		return -ENOMEM;

	mr->pages[mr->num_pages++] = cpu_to_le64(addr);
	return 0;
}

int qhca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int sg_nents,
		   unsigned int *sg_offset)
{
	to_qhca_mr(ibmr)->num_pages = 0;
	return ib_sg_to_pages(ibmr, sg, sg_nents, sg_offset, qhca_mr_add_page);
}

int qhca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(ibmr->device);
	struct qhca_mr *mr = to_qhca_mr(ibmr);
	int err = qhca_mr_end_key(mr);

	if (err)
		return err;

	ib_umem_release(mr->umem);
	if (mr->pages)
		dma_free_coherent(&card->pdev->dev,
				  mr->max_pages * sizeof(*mr->pages), mr->pages,
				  mr->pages_dma);
	kfree(mr);
	return 0;
}
