// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Ring memory and ring geometry. */
#include <sys/mman.h>

#include "qhca.h"

static void *qhca_buffer_obtain(struct qhca_buffer *buffer, size_t alignment)
{
	struct qhca_pd *pd = buffer->pd;
	void *addr = IBV_ALLOCATOR_USE_DEFAULT;

	if (pd && pd->parent.alloc)
		addr = pd->parent.alloc(&pd->ibv, pd->parent.pd_context,
					buffer->length, alignment,
					buffer->resource);

	buffer->from_allocator = addr != IBV_ALLOCATOR_USE_DEFAULT;
	if (buffer->from_allocator)
		return addr ? memset(addr, 0, buffer->length) : NULL;

	addr = mmap(NULL, buffer->length, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return addr == MAP_FAILED ? NULL : addr;
}

static void qhca_buffer_release(struct qhca_buffer *buffer)
{
	struct qhca_pd *pd = buffer->pd;

	if (pd && buffer->from_allocator)
		pd->parent.free(&pd->ibv, pd->parent.pd_context, buffer->addr,
				buffer->resource);
	else
		munmap(buffer->addr, buffer->length);
}

/*
 * Whole zeroed pages, from the allocator of a parent domain if it has one.
 *
 * They are not hidden from fork(), since a child's other memory could then take
 * their address. Linux gives a child copies of pinned pages.
 */
int qhca_buffer_alloc(struct qhca_buffer *buffer, struct qhca_context *context,
		      struct ibv_pd *pd, enum qhca_resource resource,
		      size_t length)
{
	buffer->pd = pd ? to_qhca_pd(pd) : NULL;
	buffer->resource = resource;
	buffer->fork_depth = qhca_fork_depth;
	buffer->length = align(length, context->page_size);
	buffer->addr = qhca_buffer_obtain(buffer, context->page_size);
	if (!buffer->addr)
		return ENOMEM;

	if (buffer->pd)
		atomic_fetch_add(&buffer->pd->users, 1);
	return 0;
}

void qhca_buffer_free(struct qhca_buffer *buffer)
{
	qhca_buffer_release(buffer);
	if (buffer->pd)
		atomic_fetch_sub(&buffer->pd->users, 1);
}

static uint8_t qhca_log2_ceil(uint64_t value)
{
	return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

/* Chooses the smallest ring that will do, and returns its bytes. */
size_t qhca_ring_shape(struct qhca_ring *ring, uint32_t entries,
		       size_t entry_size)
{
	ring->log_entries = qhca_log2_ceil(entries);
	ring->log_stride = qhca_log2_ceil(entry_size);
	ring->mask = (1U << ring->log_entries) - 1;
	return qhca_ring_bytes(ring->log_entries, ring->log_stride);
}

/* Gives the ring its memory, and describes it for the kernel. */
struct qhca_user_ring qhca_ring_place(struct qhca_ring *ring, uint8_t *addr)
{
	uint64_t record =
		qhca_ring_record_offset(ring->log_entries, ring->log_stride);

	ring->slots = addr;
	ring->record = (struct qhca_ring_record *)(addr + record);
	return (struct qhca_user_ring){
		.addr = (uintptr_t)addr,
		.first_index = QHCA_FIRST_INDEX,
		.log_entries = ring->log_entries,
		.log_stride = ring->log_stride,
	};
}

size_t qhca_rq_shape(struct qhca_wq *wq, const struct qhca_context *context,
		     uint32_t max_wr, uint32_t max_sge)
{
	size_t header = sizeof(struct qhca_recv_wqe);
	size_t sges = (max_sge ? max_sge : 1) * sizeof(struct qhca_sge);
	size_t bytes = qhca_ring_shape(&wq->ring, max_wr, header + sges);
	uint32_t room = (1U << wq->ring.log_stride) - header;

	wq->max_sge = min_t(uint32_t, room / sizeof(struct qhca_sge),
			    context->caps.max_sges);
	return bytes;
}

/* The ring of an SRQ or a work queue, in a buffer of its own. */
int qhca_rq_alloc(struct qhca_wq *wq, struct qhca_buffer *buffer,
		  struct ibv_pd *pd, enum qhca_resource resource,
		  uint32_t max_wr, uint32_t max_sge, struct qhca_srq_req *req)
{
	struct qhca_context *context = to_qhca_context(pd->context);
	int error;

	if (!max_wr || max_wr > context->caps.max_wrs ||
	    max_sge > context->caps.max_sges)
		return EINVAL;

	error = qhca_buffer_alloc(buffer, context, pd, resource,
				  qhca_rq_shape(wq, context, max_wr, max_sge));
	if (!error)
		req->ring = qhca_ring_place(&wq->ring, buffer->addr);
	return error;
}

/* Makes a queue with zeroed memory empty. */
void qhca_wq_rewind(struct qhca_wq *wq, qhca_le32 *freed)
{
	wq->head = QHCA_FIRST_INDEX;
	wq->tail = QHCA_FIRST_INDEX;
	wq->freed = freed;
	qhca_store(freed, QHCA_FIRST_INDEX);
	qhca_store(&wq->ring.record->producer, QHCA_FIRST_INDEX);
}
