/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sparse page table of an on-demand region. */
#ifndef QHCA_HCA_MEMORY_ODP_H
#define QHCA_HCA_MEMORY_ODP_H

#include "core/card.h"

#define QHCA_ODP_CHUNK_PAGES 512

typedef struct QhcaOdpChunk {
    uint64_t first_page; /* a multiple of QHCA_ODP_CHUNK_PAGES */
    uint64_t entries[QHCA_ODP_CHUNK_PAGES]; /* with QHCA_PAGE_* bits */
} QhcaOdpChunk;

/* Pages are numbered by iova >> shift. */
typedef struct QhcaOdp {
    GTree *chunks;
    uint8_t shift;
} QhcaOdp;

void qhca_odp_init(QhcaOdp *odp, unsigned shift);
/* Leaves the chunks, which may be many, in the card's dead_page_tables. */
void qhca_odp_free(QhcaCard *card, QhcaContext *context, QhcaOdp *odp);
/* Frees one of those chunks. */
void qhca_odp_sweep(QhcaCard *card);

/* 0 for a page that is not present. */
uint64_t qhca_odp_entry(const QhcaOdp *odp, uint64_t page);

/* @count is from 1 to QHCA_ODP_CHUNK_PAGES. */
QhcaReason qhca_odp_map(QhcaCard *card, QhcaContext *context, QhcaOdp *odp,
                        uint64_t first_page, const uint64_t *entries,
                        uint32_t count);
/* False if @max_chunks, which is above 1, were too few: call it again. */
bool qhca_odp_unmap(QhcaCard *card, QhcaContext *context, QhcaOdp *odp,
                    uint64_t first_page, uint64_t last_page,
                    unsigned max_chunks);

#endif
