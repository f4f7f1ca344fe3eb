/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * On-demand paging.
 *
 * The card keeps its own page table for a region. A fault event has pages
 * entered there, and the MMU notifier has them removed. An explicit region has
 * one umem; an implicit one has a child umem for each chunk that is in use.
 *
 * Lock order: children_mutex, mmap lock, umem_mutex, key_mutex. Reclaim may
 * take the last two, so nothing allocates under them.
 */
#ifndef QHCA_ODP_H
#define QHCA_ODP_H

#include <rdma/ib_umem_odp.h>

#include "verbs.h"

enum qhca_fetch {
	QHCA_FETCH_RESIDENT, /* only what the process has in memory */
	QHCA_FETCH_READ,
	QHCA_FETCH_WRITE,
};

struct qhca_odp {
	struct qhca_ibdev *dev;
	struct ib_pd *pd;
	struct ib_umem_odp *umem;
	u64 start; /* in the process */
	u64 iova; /* the region's address for the byte at start */
	u64 length;
	u32 key;

	struct mutex key_mutex; /* keeps commands from using a destroyed key */
	bool key_is_live;

	refcount_t users;
	struct completion unused;

	struct mutex children_mutex;
	struct xarray children; /* by chunk */
	struct work_struct prune_work;
};

/* odp_pages.c */
extern const struct mmu_interval_notifier_ops qhca_odp_notifier_ops;
void qhca_odp_prune_work(struct work_struct *work);
bool qhca_odp_contains(const struct qhca_odp *odp, u64 iova, u64 length);
int qhca_odp_fetch(struct qhca_odp *odp, u64 iova, u64 length,
		   enum qhca_fetch how);

#endif
