/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, and DMA through them. */
#include "memory/pages.h"

uint64_t qhca_pages_needed(uint32_t offset, uint64_t length, unsigned shift)
{
    uint64_t mask = (UINT64_C(1) << shift) - 1;

    /* In two parts, because offset + length can overflow. */
    return (length >> shift) + (((length & mask) + offset + mask) >> shift);
}

QhcaReason qhca_pages_read_array(QhcaCard *card, uint64_t array_addr,
                                 uint64_t *addrs, uint32_t count,
                                 unsigned shift)
{
    QhcaReason reason =
        card->face->read_addresses(card, array_addr, addrs, count);

    for (uint32_t i = 0; !reason && i < count; i++) {
        if (addrs[i] & ((UINT64_C(1) << shift) - 1)) {
            reason = qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                                 "page address 0x%" PRIx64
                                 " is not a multiple of 2^%u",
                                 addrs[i], shift);
        }
    }
    return reason;
}

QhcaReason qhca_check_page_shift(QhcaCard *card, QhcaReason reason,
                                 const char *what, unsigned shift)
{
    if (!qhca_page_shift_valid(shift)) {
        return qhca_refuse(
            card, reason, "%s is 2^%u bytes, but must be from 2^%u to 2^%u",
            what, shift, QHCA_MIN_PAGE_SHIFT, QHCA_MAX_PAGE_SHIFT);
    }
    return QHCA_OK;
}

static QhcaReason check_list(QhcaCard *card, const QhcaPages *list,
                             uint64_t length)
{
    QhcaReason reason = qhca_check_page_shift(
        card, QHCA_REASON_CMD_BAD_PAGE_LIST, "a list's page size", list->shift);
    uint64_t needed;

    if (reason) {
        return reason;
    }
    if (list->offset >> list->shift) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                           "offset %u lies beyond a first page of 2^%u bytes",
                           list->offset, list->shift);
    }
    needed = qhca_pages_needed(list->offset, length, list->shift);
    if (list->count != needed) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                           "%" PRIu64 " bytes from offset %u take %" PRIu64
                           " pages of 2^%u bytes, but the list has %u",
                           length, list->offset, needed, list->shift,
                           list->count);
    }
    if (list->count > card->config.max_list_pages) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                           "%u pages exceed max-list-pages=%u", list->count,
                           card->config.max_list_pages);
    }
    return QHCA_OK;
}

QhcaReason qhca_pages_allocate(QhcaCard *card, QhcaContext *context,
                               QhcaPages *pages, uint64_t length)
{
    QhcaReason reason = check_list(card, pages, length);

    if (!reason) {
        reason =
            qhca_memory_charge(card, context, pages->count * sizeof(uint64_t));
    }
    if (!reason) {
        pages->addrs = g_new(uint64_t, pages->count);
    }
    return reason;
}

void qhca_pages_free(QhcaCard *card, QhcaContext *context, QhcaPages *pages)
{
    qhca_memory_refund(card, context, pages->count * sizeof(uint64_t));
    g_free(pages->addrs);
    memset(pages, 0, sizeof(*pages));
}

size_t qhca_pages_with_flags(const QhcaPages *pages, uint64_t offset,
                             size_t length, uint64_t flags)
{
    uint64_t start = offset + pages->offset;
    uint64_t at = start;

    while (at - start < length &&
           (pages->addrs[at >> pages->shift] & flags) == flags) {
        at = ((at >> pages->shift) + 1) << pages->shift;
    }
    return MIN(at - start, length);
}

/* Of @length bytes at @position, those that lie side by side in memory. */
static size_t contiguous(const QhcaPages *pages, uint64_t position,
                         size_t length)
{
    uint64_t page_size = UINT64_C(1) << pages->shift;
    const uint64_t *page = &pages->addrs[position >> pages->shift];
    uint64_t run = page_size - (position & (page_size - 1));

    while (run < length && page[1] > page[0] &&
           page[1] - page[0] == page_size) {
        run += page_size;
        page++;
    }
    return MIN(run, length);
}

static uint64_t address_at(const QhcaPages *pages, uint64_t position)
{
    uint64_t page =
        pages->addrs[position >> pages->shift] & ~(uint64_t)QHCA_PAGE_FLAGS;

    return page + (position & ((UINT64_C(1) << pages->shift) - 1));
}

QhcaReason qhca_pages_copy(QhcaCard *card, const QhcaPages *pages,
                           QhcaDirection direction, uint64_t offset, void *data,
                           size_t length)
{
    uint64_t position = offset + pages->offset;
    uint8_t *bytes = data;

    while (length) {
        size_t part = contiguous(pages, position, length);
        QhcaReason reason =
            qhca_dma(card, direction, address_at(pages, position), bytes, part);

        if (reason) {
            return reason;
        }
        position += part;
        bytes += part;
        length -= part;
    }
    return QHCA_OK;
}

unsigned qhca_pages_view(QhcaCard *card, const QhcaPages *pages,
                         uint64_t offset, size_t length, QhcaView *views,
                         unsigned room)
{
    uint64_t position = offset + pages->offset;
    unsigned count = 0;

    while (length && count < room) {
        size_t part = contiguous(pages, position, length);
        const uint8_t *bytes =
            qhca_dma_view(card, address_at(pages, position), part);

        if (!bytes) {
            return 0;
        }
        views[count++] = (QhcaView){ bytes, (uint32_t)part };
        position += part;
        length -= part;
    }
    return length ? 0 : count;
}
