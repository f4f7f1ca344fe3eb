// SPDX-License-Identifier: GPL-2.0-or-later
/* On-demand paging: regions, page faults and prefetching. */
#include "compat.h"
#include "odp.h"

static struct qhca_odp *qhca_odp_get(struct qhca_ibdev *dev, u32 key)
{
	struct qhca_odp *odp;

	xa_lock(&dev->odp_mrs);
	odp = xa_load(&dev->odp_mrs, key >> QHCA_KEY_TAG_BITS);
	if (odp)
		refcount_inc(&odp->users);
	xa_unlock(&dev->odp_mrs);
	return odp;
}

static void qhca_odp_put(struct qhca_odp *odp)
{
	if (refcount_dec_and_test(&odp->users))
		complete(&odp->unused);
}

static int qhca_odp_resolve(struct qhca_ibdev *dev,
			    const struct qhca_fault *fault)
{
	struct qhca_odp *odp = qhca_odp_get(dev, fault->key);
	int err = -EPERM;

	if (!odp)
		return -ENOENT;

	/*
	 * Map the pages writable if possible, even for a read. Otherwise this
	 * could take write access away from another QP that needs it.
	 */
	if (odp->umem->umem.writable)
		err = qhca_odp_fetch(odp, fault->iova, fault->length,
				     QHCA_FETCH_WRITE);
	if (err && !fault->write)
		err = qhca_odp_fetch(odp, fault->iova, fault->length,
				     QHCA_FETCH_READ);
	qhca_odp_put(odp);
	return err;
}

void qhca_odp_fault_work(struct work_struct *work)
{
	struct qhca_fault *slot = container_of(work, struct qhca_fault, work);
	struct qhca_ibdev *dev = to_qhca_ibdev(slot->qp->ibqp.device);
	struct qhca_eq *eq = &dev->card->eqs[QHCA_ASYNC_EQ];
	struct qhca_cmd_resume_qp cmd = {
		.qpn = cpu_to_le32(slot->qp->number),
	};
	struct qhca_fault fault;

	spin_lock_irq(&eq->lock);
	fault = *slot;
	spin_unlock_irq(&eq->lock);

	if (slot == &slot->qp->responder_fault)
		cmd.flags |= cpu_to_le32(QHCA_RESUME_RESPONDER);
	if (qhca_odp_resolve(dev, &fault))
		cmd.flags |= cpu_to_le32(QHCA_RESUME_FAILED);
	/* A failure could not be reported, and the QP would wait for ever. */
	qhca_cmd_insist(dev->card, QHCA_CMD_RESUME_QP, &cmd, sizeof(cmd));
}

static int qhca_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
			     enum qhca_fetch how, bool report)
{
	struct qhca_odp *odp =
		qhca_odp_get(to_qhca_ibdev(pd->device), sge->lkey);
	int err;

	if (!odp)
		return -ENOENT;

	/* Treat another PD's key as an unknown one. */
	if (odp->key != sge->lkey || odp->pd != pd) {
		err = -ENOENT;
	} else if (how == QHCA_FETCH_WRITE && !odp->umem->umem.writable) {
		err = -EPERM;
	} else if (!qhca_odp_contains(odp, sge->addr, sge->length)) {
		err = -EFAULT;
	} else {
		err = qhca_odp_fetch(odp, sge->addr, sge->length, how);
		if (!report)
			err = 0;
	}
	qhca_odp_put(odp);
	return err;
}

/*
 * Always prefetches before it returns. Without the flush flag, the advice is
 * only a hint.
 */
int qhca_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice,
		   u32 flags, struct ib_sge *sges, u32 num_sge,
		   struct uverbs_attr_bundle *attrs)
{
	static const enum qhca_fetch fetches[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = QHCA_FETCH_READ,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = QHCA_FETCH_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] =
			QHCA_FETCH_RESIDENT,
	};
	int err = 0;
	u32 i;

	if (advice >= ARRAY_SIZE(fetches))
		return -EOPNOTSUPP;

	for (i = 0; i < num_sge && !err; i++) {
		if (fatal_signal_pending(current))
			return -EINTR;
		err = qhca_odp_prefetch(pd, &sges[i], fetches[advice],
					flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH);
	}
	return err;
}

static struct ib_umem_odp *qhca_odp_umem(struct qhca_odp *odp, int access)
{
	struct ib_device *device = &odp->dev->ibdev;
	u64 skew = odp->start ^ odp->iova;

	if (!odp->start && odp->length == U64_MAX)
		return odp->iova ? ERR_PTR(-EINVAL) :
				   ib_umem_odp_alloc_implicit(device, access);

	/* The iova and the address must have the same offset within a page. */
	if (!odp->length || offset_in_page(skew) ||
	    odp->length > le64_to_cpu(odp->dev->card->caps.max_mr_size))
		return ERR_PTR(-EINVAL);
#ifdef CONFIG_HUGETLB_PAGE
	if (!QHCA_ODP_HUGE_PAGES || (skew & ~HPAGE_MASK))
		access &= ~IB_ACCESS_HUGETLB;
#endif
	return ib_umem_odp_get(device, odp->start, odp->length, access,
			       &qhca_odp_notifier_ops);
}

static void qhca_odp_free(struct qhca_odp *odp)
{
	struct ib_umem_odp *child;
	unsigned long chunk;

	disable_work_sync(&odp->prune_work);
	xa_for_each(&odp->children, chunk, child)
		ib_umem_odp_release(child);
	xa_destroy(&odp->children);
	ib_umem_odp_release(odp->umem);
	kfree(odp);
}

static struct qhca_odp *qhca_odp_alloc(struct ib_pd *pd, u64 start, u64 length,
				       u64 iova, int access)
{
	struct qhca_odp *odp = kzalloc(sizeof(*odp), GFP_KERNEL);
	struct ib_umem_odp *umem;

	if (!odp)
		return ERR_PTR(-ENOMEM);

	odp->dev = to_qhca_ibdev(pd->device);
	odp->pd = pd;
	odp->start = start;
	odp->iova = access & IB_ZERO_BASED ? 0 : iova;
	odp->length = length;
	mutex_init(&odp->key_mutex);
	refcount_set(&odp->users, 1);
	init_completion(&odp->unused);
	mutex_init(&odp->children_mutex);
	xa_init(&odp->children);
	INIT_WORK(&odp->prune_work, qhca_odp_prune_work);

	umem = qhca_odp_umem(odp, access);
	if (IS_ERR(umem)) {
		kfree(odp);
		return ERR_CAST(umem);
	}
	umem->private = odp;
	odp->umem = umem;
	return odp;
}

int qhca_odp_register(struct ib_pd *pd, struct qhca_mr *mr, u64 start,
		      u64 length, u64 iova)
{
	struct qhca_cmd_create_mr cmd =
		qhca_mr_command(pd, QHCA_MR_ON_DEMAND, mr->access);
	struct qhca_ibdev *dev = to_qhca_ibdev(pd->device);
	struct qhca_odp *odp;
	int err;

	odp = qhca_odp_alloc(pd, start, length, iova, mr->access);
	if (IS_ERR(odp))
		return PTR_ERR(odp);

	cmd.iova = cpu_to_le64(odp->iova);
	cmd.length = cpu_to_le64(length);
	cmd.pages.page_shift = odp->umem->page_shift;
	err = qhca_mr_create(dev->card, mr, &cmd);
	if (err)
		goto err_free;

	odp->key = mr->ibmr.lkey;
	odp->key_is_live = true;
	err = xa_err(xa_store(&dev->odp_mrs, odp->key >> QHCA_KEY_TAG_BITS, odp,
			      GFP_KERNEL));
	if (err)
		goto err_destroy;

	mr->odp = odp;
	return 0;

err_destroy:
	qhca_cmd_destroy(dev->card, QHCA_CMD_DESTROY_MR, odp->key);
err_free:
	qhca_odp_free(odp);
	return err;
}

int qhca_odp_deregister(struct qhca_odp *odp)
{
	int err;

	mutex_lock(&odp->key_mutex);
	err = qhca_cmd_destroy_mr(odp->dev->card, odp->key);
	odp->key_is_live = err;
	mutex_unlock(&odp->key_mutex);
	if (err)
		return err;

	/* The card may have given the number to a new region already. */
	xa_cmpxchg(&odp->dev->odp_mrs, odp->key >> QHCA_KEY_TAG_BITS, odp, NULL,
		   0);
	qhca_odp_put(odp);
	wait_for_completion(&odp->unused);
	qhca_odp_free(odp);
	return 0;
}
