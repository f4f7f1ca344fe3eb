// SPDX-License-Identifier: GPL-2.0-or-later
/* On-demand paging: keeping the card's page table in step with the process's. */
#include "compat.h"
#include "odp.h"

#define QHCA_CHUNK_SHIFT 22
#define QHCA_CHUNK_SIZE BIT_ULL(QHCA_CHUNK_SHIFT)

static u64 qhca_odp_iova(const struct qhca_odp *odp, u64 address)
{
	return address - odp->start + odp->iova;
}

static void qhca_odp_unmap(struct qhca_odp *odp, u64 first, u64 last)
{
	struct qhca_cmd_unmap_pages cmd = { .key = cpu_to_le32(odp->key) };

	first = max(first, odp->start);
	last = min(last, odp->start + (odp->length - 1));
	if (first > last)
		return;

	cmd.iova = cpu_to_le64(qhca_odp_iova(odp, first));
	cmd.length = cpu_to_le64(last - first + 1);

	guard(mutex)(&odp->key_mutex);
	if (odp->key_is_live)
		qhca_cmd_insist(odp->dev->card, QHCA_CMD_UNMAP_PAGES, &cmd,
				sizeof(cmd));
}

static bool qhca_odp_invalidate(struct mmu_interval_notifier *notifier,
				const struct mmu_notifier_range *range,
				unsigned long sequence)
{
	struct ib_umem_odp *umem =
		container_of(notifier, struct ib_umem_odp, notifier);
	u64 start = max(range->start, ib_umem_start(umem));
	u64 end = min(range->end, ib_umem_end(umem));
	u64 page_size = BIT_ULL(umem->page_shift);
	struct qhca_odp *odp;

	if (!mmu_notifier_range_blockable(range))
		return false;

	guard(mutex)(&umem->umem_mutex);
	mmu_interval_set_seq(notifier, sequence);
	/*
	 * umem->private is valid only while the umem has pages, so test this
	 * before using it.
	 */
	if (!umem->npages)
		return true;

	odp = umem->private;
	start = ALIGN_DOWN(start, page_size);
	end = ALIGN(end, page_size);
	qhca_odp_unmap(odp, start, end - 1);
	ib_umem_odp_unmap_dma_pages(umem, start, end);
	if (!umem->npages && umem != odp->umem)
		queue_work(odp->dev->card->wq, &odp->prune_work);
	return true;
}

const struct mmu_interval_notifier_ops qhca_odp_notifier_ops = {
	.invalidate = qhca_odp_invalidate,
};

/* Takes at most QHCA_MAX_MAP_PAGES pages. */
static int qhca_odp_fetch_batch(struct qhca_odp *odp, struct ib_umem_odp *umem,
				u64 address, u64 length, enum qhca_fetch how)
{
	static const unsigned long requests[] = {
		[QHCA_FETCH_RESIDENT] = 0,
		[QHCA_FETCH_READ] = HMM_PFN_REQ_FAULT,
		[QHCA_FETCH_WRITE] = HMM_PFN_REQ_FAULT | HMM_PFN_REQ_WRITE,
	};
	u64 first = ALIGN_DOWN(address, BIT_ULL(umem->page_shift));
	dma_addr_t *pages __free(kfree) =
		kmalloc_array(QHCA_MAX_MAP_PAGES, sizeof(*pages), GFP_KERNEL);
	int count, err = -ENOENT;

	if (!pages)
		return -ENOMEM;

	count = qhca_umem_map_and_lock(umem, address, length, requests[how],
				       pages);
	if (count < 0)
		return count;

	mutex_lock(&odp->key_mutex);
	if (odp->key_is_live)
		err = qhca_cmd_map_pages(odp->dev->card, odp->key,
					 qhca_odp_iova(odp, first), pages,
					 count);
	mutex_unlock(&odp->key_mutex);
	mutex_unlock(&umem->umem_mutex);
	return err;
}

/*
 * Frees a child umem that has no pages. It cannot gain any meanwhile, because
 * only a fetch adds pages, and that holds children_mutex too.
 */
static void qhca_odp_prune_child(struct qhca_odp *odp, unsigned long chunk,
				 struct ib_umem_odp *child)
{
	lockdep_assert_held(&odp->children_mutex);
	if (READ_ONCE(child->npages))
		return;

	xa_erase(&odp->children, chunk);
	ib_umem_odp_release(child);
}

void qhca_odp_prune_work(struct work_struct *work)
{
	struct qhca_odp *odp = container_of(work, struct qhca_odp, prune_work);
	struct ib_umem_odp *child;
	unsigned long chunk;

	guard(mutex)(&odp->children_mutex);
	xa_for_each(&odp->children, chunk, child)
		qhca_odp_prune_child(odp, chunk, child);
}

static struct ib_umem_odp *qhca_odp_child(struct qhca_odp *odp,
					  unsigned long chunk)
{
	struct ib_umem_odp *child = xa_load(&odp->children, chunk);
	int err;

	if (child)
		return child;

	child = ib_umem_odp_alloc_child(odp->umem, chunk << QHCA_CHUNK_SHIFT,
					QHCA_CHUNK_SIZE,
					&qhca_odp_notifier_ops);
	if (IS_ERR(child))
		return child;

	child->private = odp;
	err = xa_insert(&odp->children, chunk, child, GFP_KERNEL);
	if (err) {
		ib_umem_odp_release(child);
		return ERR_PTR(err);
	}
	return child;
}

static int qhca_odp_fetch_implicit(struct qhca_odp *odp, u64 address,
				   u64 length, enum qhca_fetch how)
{
	unsigned long chunk = address >> QHCA_CHUNK_SHIFT;
	struct ib_umem_odp *child;
	int err;

	guard(mutex)(&odp->children_mutex);
	child = qhca_odp_child(odp, chunk);
	if (IS_ERR(child))
		return PTR_ERR(child);

	err = qhca_odp_fetch_batch(odp, child, address, length, how);
	/*
	 * A peer can name any address, so a failed fetch must not leave an
	 * empty child behind.
	 */
	qhca_odp_prune_child(odp, chunk, child);
	return err;
}

bool qhca_odp_contains(const struct qhca_odp *odp, u64 iova, u64 length)
{
	return iova >= odp->iova && length <= odp->length &&
	       iova - odp->iova <= odp->length - length;
}

int qhca_odp_fetch(struct qhca_odp *odp, u64 iova, u64 length,
		   enum qhca_fetch how)
{
	u64 batch = (u64)QHCA_MAX_MAP_PAGES << odp->umem->page_shift;
	u64 address = iova - odp->iova + odp->start;
	bool implicit = odp->umem->is_implicit_odp;
	int err = 0;

	if (!qhca_odp_contains(odp, iova, length))
		return -EFAULT;
	if (implicit)
		batch = min(batch, QHCA_CHUNK_SIZE);

	while (length && !err) {
		u64 step = min(length, batch - (address & (batch - 1)));

		if (implicit) {
			err = qhca_odp_fetch_implicit(odp, address, step, how);
		} else {
			/*
			 * The RDMA core fills the umem's page list before it
			 * takes umem_mutex, so serialise the fetches here.
			 */
			guard(mutex)(&odp->children_mutex);
			err = qhca_odp_fetch_batch(odp, odp->umem, address,
						   step, how);
		}
		address += step;
		length -= step;
		cond_resched();
	}
	return err;
}
