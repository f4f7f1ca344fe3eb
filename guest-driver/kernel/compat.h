/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that differs between the kernels that the driver builds for, from Linux
 * 6.12.2 on. Stable series take some of these changes too, so Kbuild sets each
 * QHCA_HAVE_ macro from what the headers hold, not from their version.
 */
#ifndef QHCA_COMPAT_H
#define QHCA_COMPAT_H

#include <linux/hmm.h>
#include <linux/sched/mm.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_umem_odp.h>

#include "verbs.h"

#ifdef QHCA_HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifndef QHCA_HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifdef QHCA_HAVE_CORE_PORT_EVENTS
#define QHCA_CORE_SENDS_PORT_EVENTS true
#else
#define QHCA_CORE_SENDS_PORT_EVENTS false
#endif

#ifdef QHCA_HAVE_DMAH
static inline struct ib_mr *
qhca_reg_user_mr_op(struct ib_pd *pd, u64 start, u64 length, u64 iova,
		    int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	if (dmah)
		return ERR_PTR(-EOPNOTSUPP);
	return qhca_reg_user_mr(pd, start, length, iova, access, udata);
}
#else
#define qhca_reg_user_mr_op qhca_reg_user_mr
#endif

#ifdef QHCA_HAVE_RESIZE_USER_CQ
#define qhca_resize_cq_op qhca_resize_cq
#else
#define resize_user_cq resize_cq
static inline int qhca_resize_cq_op(struct ib_cq *cq, int entries,
				    struct ib_udata *udata)
{
	return qhca_resize_cq(cq, entries, udata);
}
#endif

/*
 * On-demand paging. qhca_umem_map_and_lock() maps a range for DMA and fills
 * @pages with the card's entries for it. It returns their number with
 * umem_mutex held, or an error without. @flags are HMM_PFN_REQ_*.
 */
#if IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)
#ifdef QHCA_HAVE_HMM_DMA_MAP

/*
 * In these kernels, the RDMA core fills a umem's page list in small pages, but
 * for a huge-page umem would unmap it in huge ones.
 */
#define QHCA_ODP_HUGE_PAGES false

static inline int qhca_umem_fault_and_lock(struct ib_umem_odp *umem,
					   struct hmm_range *range)
{
	unsigned long deadline =
		jiffies + msecs_to_jiffies(HMM_RANGE_DEFAULT_TIMEOUT);
	struct mm_struct *mm = umem->umem.owning_mm;
	int err;

	if (!mmget_not_zero(mm))
		return -EINVAL;

	do {
		range->notifier_seq = mmu_interval_read_begin(range->notifier);
		mmap_read_lock(mm);
		err = hmm_range_fault(range);
		mmap_read_unlock(mm);
		if (err)
			continue;

		mutex_lock(&umem->umem_mutex);
		if (!mmu_interval_read_retry(range->notifier,
					     range->notifier_seq))
			break;
		mutex_unlock(&umem->umem_mutex);
		err = -EBUSY;
	} while (err == -EBUSY && time_before(jiffies, deadline));
	mmput_async(mm);
	return err;
}

static inline int qhca_umem_map_page(struct ib_umem_odp *umem, size_t index,
				     unsigned long pfn, dma_addr_t *page)
{
	unsigned long *known = &umem->map.pfn_list[index];
	bool was_mapped = *known & HMM_PFN_DMA_MAPPED;
	struct pci_p2pdma_map_state p2pdma = {};

	*page = 0;
	if (!(pfn & HMM_PFN_VALID))
		return 0;

	*known = was_mapped ? *known | (pfn & HMM_PFN_WRITE) : pfn;
	*page = hmm_dma_map_pfn(umem->umem.ibdev->dma_device, &umem->map, index,
				&p2pdma);
	if (ib_dma_mapping_error(umem->umem.ibdev, *page))
		return -EFAULT;

	umem->npages += !was_mapped;
	*page |= QHCA_PAGE_PRESENT;
	if (pfn & HMM_PFN_WRITE)
		*page |= QHCA_PAGE_WRITABLE;
	return 0;
}

/*
 * ib_umem_odp_map_dma_and_lock() would fault straight into the umem's list,
 * without the lock. An invalidation at that moment could leave a page marked
 * as mapped that npages does not count, and the card would then keep it.
 */
static inline int qhca_umem_map_and_lock(struct ib_umem_odp *umem, u64 address,
					 u64 length, unsigned long flags,
					 dma_addr_t *pages)
{
	struct hmm_range range = {
		.notifier = &umem->notifier,
		.start = PAGE_ALIGN_DOWN(address),
		.end = PAGE_ALIGN(address + length),
		.default_flags = flags,
	};
	size_t first = PHYS_PFN(range.start - ib_umem_start(umem));
	int i, err, count = PHYS_PFN(range.end - range.start);

	if (range.start < ib_umem_start(umem) || range.end > ib_umem_end(umem))
		return -EFAULT;

	range.hmm_pfns = kcalloc(count, sizeof(*range.hmm_pfns), GFP_KERNEL);
	if (!range.hmm_pfns)
		return -ENOMEM;

	err = qhca_umem_fault_and_lock(umem, &range);
	for (i = 0; i < count && !err; i++) {
		err = qhca_umem_map_page(umem, first + i, range.hmm_pfns[i],
					 &pages[i]);
		if (err)
			mutex_unlock(&umem->umem_mutex);
	}
	kfree(range.hmm_pfns);
	return err ?: count;
}

#else

#define QHCA_ODP_HUGE_PAGES true

static_assert(ODP_READ_ALLOWED_BIT == QHCA_PAGE_PRESENT);
static_assert(ODP_WRITE_ALLOWED_BIT == QHCA_PAGE_WRITABLE);

static inline int qhca_umem_map_and_lock(struct ib_umem_odp *umem, u64 address,
					 u64 length, unsigned long flags,
					 dma_addr_t *pages)
{
	size_t first = (address - ib_umem_start(umem)) >> umem->page_shift;
	u64 access = ODP_READ_ALLOWED_BIT;
	int count;

	if (flags & HMM_PFN_REQ_WRITE)
		access |= ODP_WRITE_ALLOWED_BIT;
	count = ib_umem_odp_map_dma_and_lock(umem, address, length, access,
					     flags & HMM_PFN_REQ_FAULT);
	if (count > 0)
		memcpy(pages, &umem->dma_list[first], count * sizeof(*pages));
	return count;
}

#endif /* QHCA_HAVE_HMM_DMA_MAP */
#endif /* CONFIG_INFINIBAND_ON_DEMAND_PAGING */

#endif
