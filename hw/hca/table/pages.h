/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, and DMA through them. */
#ifndef QHCA_HCA_TABLE_PAGES_H
#define QHCA_HCA_TABLE_PAGES_H

#include "base.h"
#include "qhca/cmd.h"

typedef struct QhcaUar QhcaUar;

typedef struct QhcaPages {
    uint64_t *addrs;
    uint32_t count;
    uint32_t offset; /* of the first byte, in the first page */
    uint8_t shift;
} QhcaPages;

typedef enum QhcaDirection {
    QHCA_FROM_GUEST,
    QHCA_TO_GUEST,
} QhcaDirection;

/* These count their own failures. */
QhcaReason qhca_dma(QhcaCard *card, QhcaDirection direction, uint64_t addr,
                    void *data, size_t length);
QhcaReason qhca_dma_read(QhcaCard *card, uint64_t addr, void *data,
                         size_t length);
QhcaReason qhca_dma_write(QhcaCard *card, uint64_t addr, const void *data,
                          size_t length);

static inline bool qhca_page_shift_valid(unsigned shift)
{
    return shift >= QHCA_MIN_PAGE_SHIFT && shift <= QHCA_MAX_PAGE_SHIFT;
}

/* How many pages @length bytes take, from @offset in the first one. */
uint64_t qhca_pages_needed(uint32_t offset, uint64_t length, unsigned shift);

/* Copies a flat array of aligned page addresses from the guest. */
QhcaReason qhca_pages_read_array(QhcaCard *card, uint64_t array_addr,
                                 uint64_t *addrs, uint32_t count,
                                 unsigned shift);

/* Copies the guest's list for @length bytes. @owner, if any, pays for it. */
QhcaReason qhca_pages_load(QhcaCard *card, QhcaUar *owner,
                           const struct qhca_page_list *list, uint64_t length,
                           QhcaPages *pages);
void qhca_pages_free(QhcaCard *card, QhcaUar *owner, QhcaPages *pages);

/* The caller has checked that the range lies within the pages. */
QhcaReason qhca_pages_copy(QhcaCard *card, const QhcaPages *pages,
                           QhcaDirection direction, uint64_t offset, void *data,
                           size_t length);

#endif
