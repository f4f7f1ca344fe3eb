/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sparse page table of an on-demand region. */
#include "memory/odp.h"

static int compare_pages(const void *a, const void *b, void *unused)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

static uint64_t chunk_start(uint64_t page)
{
    return page - page % QHCA_ODP_CHUNK_PAGES;
}

static QhcaOdpChunk *find_chunk(const QhcaOdp *odp, uint64_t page)
{
    uint64_t start = chunk_start(page);

    return g_tree_lookup(odp->chunks, &start);
}

void qhca_odp_init(QhcaOdp *odp, unsigned shift)
{
    odp->chunks = g_tree_new_full(compare_pages, NULL, NULL, g_free);
    odp->shift = shift;
}

void qhca_odp_free(QhcaCard *card, QhcaContext *context, QhcaOdp *odp)
{
    qhca_memory_refund(card, context,
                       g_tree_nnodes(odp->chunks) * QHCA_PRICE_ODP_CHUNK);
    g_queue_push_tail(&card->dead_page_tables, odp->chunks);
}

void qhca_odp_sweep(QhcaCard *card)
{
    GTree *chunks = g_queue_peek_head(&card->dead_page_tables);

    if (g_tree_nnodes(chunks) > 1) {
        g_tree_remove(chunks, g_tree_node_key(g_tree_node_first(chunks)));
    } else {
        g_tree_unref(g_queue_pop_head(&card->dead_page_tables));
    }
}

uint64_t qhca_odp_entry(const QhcaOdp *odp, uint64_t page)
{
    const QhcaOdpChunk *chunk = find_chunk(odp, page);

    return chunk ? chunk->entries[page % QHCA_ODP_CHUNK_PAGES] : 0;
}

QhcaReason qhca_odp_map(QhcaCard *card, QhcaContext *context, QhcaOdp *odp,
                        uint64_t first_page, const uint64_t *entries,
                        uint32_t count)
{
    uint64_t last_page = first_page + count - 1;
    unsigned missing = !find_chunk(odp, first_page);
    QhcaOdpChunk *chunk = NULL;
    QhcaReason reason;

    if (chunk_start(last_page) != chunk_start(first_page)) {
        missing += !find_chunk(odp, last_page);
    }
    reason = qhca_memory_charge(card, context, missing * QHCA_PRICE_ODP_CHUNK);
    if (reason) {
        return reason;
    }
    for (uint64_t page = first_page; page <= last_page; page++) {
        if (!chunk || page == chunk_start(page)) {
            chunk = find_chunk(odp, page);
        }
        if (!chunk) {
            chunk = g_new0(QhcaOdpChunk, 1);
            chunk->first_page = chunk_start(page);
            g_tree_insert(odp->chunks, &chunk->first_page, chunk);
        }
        chunk->entries[page - chunk->first_page] = entries[page - first_page];
    }
    return QHCA_OK;
}

/* Visits only the chunks that exist: the range may be a whole address space. */
bool qhca_odp_unmap(QhcaCard *card, QhcaContext *context, QhcaOdp *odp,
                    uint64_t first_page, uint64_t last_page,
                    unsigned max_chunks)
{
    uint64_t start = chunk_start(first_page);
    GTreeNode *node;

    while ((node = g_tree_lower_bound(odp->chunks, &start))) {
        QhcaOdpChunk *chunk = g_tree_node_value(node);
        uint64_t from = MAX(first_page, chunk->first_page);
        uint64_t to;

        if (from > last_page) {
            break;
        }
        if (!max_chunks--) {
            return false;
        }
        start = chunk->first_page + QHCA_ODP_CHUNK_PAGES;
        to = MIN(last_page + 1, start);
        memset(&chunk->entries[from - chunk->first_page], 0,
               (to - from) * sizeof(uint64_t));
        if (QHCA_IS_ZERO(chunk->entries)) {
            g_tree_remove(odp->chunks, &chunk->first_page);
            qhca_memory_refund(card, context, QHCA_PRICE_ODP_CHUNK);
        }
    }
    return true;
}
