/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, and DMA through them. */
#ifndef QHCA_HCA_MEMORY_PAGES_H
#define QHCA_HCA_MEMORY_PAGES_H

#include "core/base.h"
#include "qhca/cmd.h"

typedef struct QhcaContext QhcaContext;

typedef struct QhcaPages {
    uint64_t *addrs;
    uint32_t count;
    uint32_t offset; /* of the first byte, in the first page */
    uint8_t shift;
} QhcaPages;

/* A list on its way from the guest. It is empty while pages.addrs is NULL. */
typedef struct QhcaPageCopy {
    QhcaPages pages;
    QhcaContext *context;
    uint64_t next_block;
    uint32_t done; /* addresses */
} QhcaPageCopy;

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
/* As qhca_fail(), and adds why the last DMA failed. */
void qhca_fail_after_dma(QhcaCard *card, const char *cause);

static inline bool qhca_page_shift_valid(unsigned shift)
{
    return shift >= QHCA_MIN_PAGE_SHIFT && shift <= QHCA_MAX_PAGE_SHIFT;
}

/* Refuses with @reason any other; @what names the size in the sentence. */
QhcaReason qhca_check_page_shift(QhcaCard *card, QhcaReason reason,
                                 const char *what, unsigned shift);

/* How many pages @length bytes take, from @offset in the first one. */
uint64_t qhca_pages_needed(uint32_t offset, uint64_t length, unsigned shift);

/* Copies a flat array of aligned page addresses from the guest. */
QhcaReason qhca_pages_read_array(QhcaCard *card, uint64_t array_addr,
                                 uint64_t *addrs, uint32_t count,
                                 unsigned shift);

/* Starts on the guest's list for @length bytes. @context, if any, pays for it. */
QhcaReason qhca_page_copy_begin(QhcaCard *card, QhcaPageCopy *copy,
                                QhcaContext *context,
                                const struct qhca_page_list *list,
                                uint64_t length);
/* Gives QHCA_UNFINISHED if @max_blocks were too few. */
QhcaReason qhca_page_copy_more(QhcaCard *card, QhcaPageCopy *copy,
                               unsigned max_blocks);
/* Each of these two leaves @copy empty. */
QhcaPages qhca_page_copy_take(QhcaPageCopy *copy);
void qhca_page_copy_discard(QhcaCard *card, QhcaPageCopy *copy);

/* Copies a whole list at once. For rings, whose lists are short. */
QhcaReason qhca_pages_load(QhcaCard *card, QhcaContext *context,
                           const struct qhca_page_list *list, uint64_t length,
                           QhcaPages *pages);
void qhca_pages_free(QhcaCard *card, QhcaContext *context, QhcaPages *pages);

/* The caller has checked that the range lies within the pages. */
QhcaReason qhca_pages_copy(QhcaCard *card, const QhcaPages *pages,
                           QhcaDirection direction, uint64_t offset, void *data,
                           size_t length);

#endif
