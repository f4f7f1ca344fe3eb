/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings and page lists, in the kernel's memory or a process's. */
#ifndef QHCA_RING_H
#define QHCA_RING_H

#include <linux/dma-mapping.h>

#include "qhca/cmd.h"
#include "qhca/uar.h"

struct ib_device;
struct ib_umem;
struct qhca_card;
struct qhca_user_ring;

struct qhca_dma_page {
	void *cpu;
	dma_addr_t dma;
};

/* Coherent memory that need not be contiguous. */
struct qhca_dma_pages {
	struct qhca_dma_page *page;
	size_t count;
	size_t size; /* of each page */
};

/* All zeroes for a ring that a queue lacks. */
struct qhca_ring {
	struct ib_umem *umem; /* a process's ring */
	struct qhca_dma_pages memory; /* the kernel's */
	u32 first_index;
	u8 log_entries;
	u8 log_stride;
};

static inline bool qhca_ring_exists(const struct qhca_ring *ring)
{
	return ring->log_stride;
}

static inline u32 qhca_ring_entries(const struct qhca_ring *ring)
{
	return qhca_ring_exists(ring) ? 1U << ring->log_entries : 0;
}

/* Neither a slot nor the record ever crosses a page. */
static inline void *qhca_ring_at(const struct qhca_ring *ring, size_t offset)
{
	return ring->memory.page[offset >> PAGE_SHIFT].cpu +
	       offset_in_page(offset);
}

static inline void *qhca_ring_slot(const struct qhca_ring *ring, u32 index)
{
	size_t slot = index & (qhca_ring_entries(ring) - 1);

	return qhca_ring_at(ring, slot << ring->log_stride);
}

static inline struct qhca_ring_record *
qhca_ring_record(const struct qhca_ring *ring)
{
	return qhca_ring_at(ring, qhca_ring_record_offset(ring->log_entries,
							  ring->log_stride));
}

static inline __le32 qhca_stamp_le(u32 index)
{
	return cpu_to_le32(qhca_stamp(index));
}

int qhca_ring_alloc(struct qhca_card *card, struct qhca_ring *ring, u32 entries,
		    size_t slot_size);
int qhca_ring_pin(struct ib_device *device, struct qhca_ring *ring,
		  const struct qhca_user_ring *user, u32 min_entries,
		  u32 max_entries);
void qhca_ring_free(struct qhca_card *card, struct qhca_ring *ring);
void qhca_ring_zero(struct qhca_ring *ring);

/*
 * These fill in part of a command. Free @blocks, which hold the page list,
 * with qhca_dma_pages_free() once the command has run.
 */
int qhca_ring_describe(struct qhca_card *card, const struct qhca_ring *ring,
		       struct qhca_ring_desc *desc,
		       struct qhca_dma_pages *blocks);
int qhca_umem_describe(struct qhca_card *card, struct ib_umem *umem,
		       struct qhca_page_list *list,
		       struct qhca_dma_pages *blocks);
void qhca_dma_pages_free(struct qhca_card *card, struct qhca_dma_pages *pages);

int qhca_ring_create_queue(struct qhca_card *card, const struct qhca_ring *ring,
			   struct qhca_ring_desc *desc,
			   enum qhca_cmd_opcode opcode, const void *in,
			   size_t in_length, u32 *number);
int qhca_ring_replace(struct qhca_card *card, struct qhca_ring *ring,
		      struct qhca_ring *next, enum qhca_cmd_opcode opcode,
		      u32 number);

#endif
