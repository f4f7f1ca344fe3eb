/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, and DMA through them. */
#ifndef QHCA_HCA_MEMORY_PAGES_H
#define QHCA_HCA_MEMORY_PAGES_H

#include "bus/dma.h"
#include "wire/packet.h"

#define QHCA_PAGE_FLAGS (QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE)

typedef struct QhcaPages {
    uint64_t *addrs; /* those of a changeable region have QHCA_PAGE_FLAGS */
    uint32_t count;
    uint32_t offset; /* of the first byte, in the first page */
    uint8_t shift;
} QhcaPages;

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

/*
 * Checks that the count, offset and shift of @pages suit @length bytes, and
 * makes room for the addresses. The @context, if any, pays for it.
 */
QhcaReason qhca_pages_allocate(QhcaCard *card, QhcaContext *context,
                               QhcaPages *pages, uint64_t length);
void qhca_pages_free(QhcaCard *card, QhcaContext *context, QhcaPages *pages);

/* For these three, the range must lie within the pages. */

/* How many bytes come before the first page that lacks one of @flags. */
size_t qhca_pages_with_flags(const QhcaPages *pages, uint64_t offset,
                             size_t length, uint64_t flags);
QhcaReason qhca_pages_copy(QhcaCard *card, const QhcaPages *pages,
                           QhcaDirection direction, uint64_t offset, void *data,
                           size_t length);
/* Fills in at most @room views. Returns how many, or 0 if they cannot do. */
unsigned qhca_pages_view(QhcaCard *card, const QhcaPages *pages,
                         uint64_t offset, size_t length, QhcaView *views,
                         unsigned room);

#endif
