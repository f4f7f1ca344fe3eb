/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Handles: the numbers by which a CQE names its queues. */
#ifndef QHCA_PROVIDER_HANDLE_H
#define QHCA_PROVIDER_HANDLE_H

#include <stdbool.h>
#include <stddef.h>

#include "qhca/types.h"

struct qhca_cq;
struct qhca_srq;
struct qhca_wq;

/* One queue of a QP, as polling knows it. */
struct qhca_side {
	/*
	 * Where its completions go. It is cleared under that CQ's lock, so a
	 * poller that finds its own CQ here may use the queue.
	 */
	const struct qhca_cq *cq;
	const struct qhca_wq *wq;
	qhca_le32 freed;
};

/*
 * How far the completions of a QP, or of an XRC SRQ, have been polled. A CQE
 * names one of these by its handle. They last as long as the context, so a
 * wrong or stale handle leads to no freed memory.
 */
struct qhca_progress {
	struct qhca_side sq;
	struct qhca_side rq;
	struct qhca_srq *srq; /* in place of rq.wq */
	uint32_t qpn; /* 0 for an XRC SRQ, which serves any QP */
	uint32_t next_unused;
	bool signals_all;
};

#define QHCA_HANDLE_BITS 22
#define QHCA_HANDLES_PER_BLOCK 2048U
#define QHCA_HANDLE_BLOCKS ((1U << QHCA_HANDLE_BITS) / QHCA_HANDLES_PER_BLOCK)

struct qhca_handles {
	uint32_t highest; /* 0 is never given out */
	uint32_t first_unused;
	struct qhca_progress *blocks[QHCA_HANDLE_BLOCKS];
};

static inline struct qhca_progress *
qhca_handle_progress(const struct qhca_handles *handles, uint32_t handle)
{
	return &handles->blocks[handle / QHCA_HANDLES_PER_BLOCK]
			       [handle % QHCA_HANDLES_PER_BLOCK];
}

/* NULL for a handle that was never given out. */
static inline struct qhca_progress *
qhca_handle_find(const struct qhca_handles *handles, uint32_t handle)
{
	if (handle >> QHCA_HANDLE_BITS ||
	    !handles->blocks[handle / QHCA_HANDLES_PER_BLOCK])
		return NULL;
	return qhca_handle_progress(handles, handle);
}

void qhca_handles_cleanup(struct qhca_handles *handles);
uint32_t qhca_handle_alloc(struct qhca_handles *handles);
void qhca_handle_free(struct qhca_handles *handles, uint32_t handle);

#endif
