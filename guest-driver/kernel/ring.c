// SPDX-License-Identifier: GPL-2.0-or-later
/* Rings and page lists. */
#include <linux/log2.h>
#include <linux/sizes.h>

#include "compat.h"
#include "qhca/abi.h"
#include "verbs.h"

void qhca_dma_pages_free(struct qhca_card *card, struct qhca_dma_pages *pages)
{
	size_t i;

	for (i = 0; i < pages->count; i++)
		dma_free_coherent(&card->pdev->dev, pages->size,
				  pages->page[i].cpu, pages->page[i].dma);
	kvfree(pages->page);
	memset(pages, 0, sizeof(*pages));
}

static int qhca_dma_pages_alloc(struct qhca_card *card,
				struct qhca_dma_pages *pages, size_t count,
				size_t size)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NOWARN;

	pages->count = 0;
	pages->size = size;
	pages->page = kvcalloc(count, sizeof(*pages->page), gfp);
	if (!pages->page)
		return -ENOMEM;

	while (pages->count < count) {
		struct qhca_dma_page *page = &pages->page[pages->count];

		page->cpu = dma_alloc_coherent(&card->pdev->dev, size,
					       &page->dma, gfp);
		if (!page->cpu) {
			qhca_dma_pages_free(card, pages);
			return -ENOMEM;
		}
		pages->count++;
	}
	return 0;
}

static int qhca_page_list_init(struct qhca_card *card,
			       struct qhca_page_list *list,
			       struct qhca_dma_pages *blocks, size_t count,
			       unsigned long page_size)
{
	size_t i;
	int err;

	if (count > qhca_limit(card, max_list_pages))
		return -ENOMEM;

	err = qhca_dma_pages_alloc(
		card, blocks, DIV_ROUND_UP(count, QHCA_PAGES_PER_BLOCK), SZ_4K);
	if (err)
		return err;

	for (i = 1; i < blocks->count; i++) {
		__le64 *block = blocks->page[i - 1].cpu;

		block[QHCA_PAGES_PER_BLOCK] = cpu_to_le64(blocks->page[i].dma);
	}
	list->first_block = cpu_to_le64(blocks->page[0].dma);
	list->count = cpu_to_le32(count);
	list->page_shift = ilog2(page_size);
	return 0;
}

static void qhca_page_list_set(struct qhca_dma_pages *blocks, size_t index,
			       dma_addr_t addr)
{
	__le64 *block = blocks->page[index / QHCA_PAGES_PER_BLOCK].cpu;

	block[index % QHCA_PAGES_PER_BLOCK] = cpu_to_le64(addr);
}

int qhca_umem_describe(struct qhca_card *card, struct ib_umem *umem,
		       struct qhca_page_list *list,
		       struct qhca_dma_pages *blocks)
{
	struct ib_block_iter iter;
	unsigned long page_size;
	size_t index = 0;
	int err;

	/* The list has its own offset, so the iova doesn't limit page size. */
	page_size = ib_umem_find_best_pgoff(umem, QHCA_PAGE_SIZES, U64_MAX);
	if (!page_size)
		return -EINVAL;

	err = qhca_page_list_init(card, list, blocks,
				  ib_umem_num_dma_blocks(umem, page_size),
				  page_size);
	if (err)
		return err;

	list->offset = cpu_to_le32(ib_umem_dma_offset(umem, page_size));
	rdma_umem_for_each_dma_block(umem, &iter, page_size)
		qhca_page_list_set(blocks, index++,
				   rdma_block_iter_dma_address(&iter));
	return 0;
}

int qhca_ring_describe(struct qhca_card *card, const struct qhca_ring *ring,
		       struct qhca_ring_desc *desc,
		       struct qhca_dma_pages *blocks)
{
	size_t i;
	int err;

	if (!qhca_ring_exists(ring))
		return 0;

	desc->first_index = cpu_to_le32(ring->first_index);
	desc->log_entries = ring->log_entries;
	desc->log_stride = ring->log_stride;
	if (ring->umem)
		return qhca_umem_describe(card, ring->umem, &desc->pages,
					  blocks);

	err = qhca_page_list_init(card, &desc->pages, blocks,
				  ring->memory.count, PAGE_SIZE);
	if (err)
		return err;

	for (i = 0; i < ring->memory.count; i++)
		qhca_page_list_set(blocks, i, ring->memory.page[i].dma);
	return 0;
}

/* Runs a command whose input holds @desc. @number is NULL if it gives none. */
int qhca_ring_create_queue(struct qhca_card *card, const struct qhca_ring *ring,
			   struct qhca_ring_desc *desc,
			   enum qhca_cmd_opcode opcode, const void *in,
			   size_t in_length, u32 *number)
{
	struct qhca_dma_pages blocks = {};
	int err;

	err = qhca_ring_describe(card, ring, desc, &blocks);
	if (err)
		return err;

	if (number)
		err = qhca_cmd_create(card, opcode, in, in_length, number);
	else
		err = qhca_cmd(card, opcode, in, in_length, NULL, 0);
	qhca_dma_pages_free(card, &blocks);
	return err;
}

/*
 * Resizes a queue from @ring to @next. Frees the old ring on success, and @next
 * on failure.
 */
int qhca_ring_replace(struct qhca_card *card, struct qhca_ring *ring,
		      struct qhca_ring *next, enum qhca_cmd_opcode opcode,
		      u32 number)
{
	struct qhca_cmd_resize cmd = { .number = cpu_to_le32(number) };
	int err;

	err = qhca_ring_create_queue(card, next, &cmd.ring, opcode, &cmd,
				     sizeof(cmd), NULL);
	if (!err)
		swap(*ring, *next);
	qhca_ring_free(card, next);
	return err;
}

int qhca_ring_alloc(struct qhca_card *card, struct qhca_ring *ring, u32 entries,
		    size_t slot_size)
{
	u8 log_entries = order_base_2(entries);
	u8 log_stride = order_base_2(slot_size);
	u64 bytes = qhca_ring_bytes(log_entries, log_stride);
	int err;

	err = qhca_dma_pages_alloc(card, &ring->memory, PFN_UP(bytes),
				   PAGE_SIZE);
	if (err)
		return err;

	ring->log_entries = log_entries;
	ring->log_stride = log_stride;
	return 0;
}

/*
 * Checks only the fields that decide how much memory is pinned. The card checks
 * the rest.
 */
int qhca_ring_pin(struct ib_device *device, struct qhca_ring *ring,
		  const struct qhca_user_ring *user, u32 min_entries,
		  u32 max_entries)
{
	struct ib_umem *umem;

	if (user->reserved || user->log_entries > ilog2(max_entries) ||
	    BIT(user->log_entries) < min_entries ||
	    user->log_stride < QHCA_MIN_RQ_LOG_STRIDE ||
	    user->log_stride > QHCA_MAX_SQ_LOG_STRIDE)
		return -EINVAL;

	umem = ib_umem_get_va(device, user->addr,
			      qhca_ring_bytes(user->log_entries,
					      user->log_stride),
			      IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	ring->umem = umem;
	ring->first_index = user->first_index;
	ring->log_entries = user->log_entries;
	ring->log_stride = user->log_stride;
	return 0;
}

void qhca_ring_free(struct qhca_card *card, struct qhca_ring *ring)
{
	ib_umem_release(ring->umem);
	qhca_dma_pages_free(card, &ring->memory);
	memset(ring, 0, sizeof(*ring));
}

void qhca_ring_zero(struct qhca_ring *ring)
{
	size_t i;

	for (i = 0; i < ring->memory.count; i++)
		memset(ring->memory.page[i].cpu, 0, PAGE_SIZE);
}
