/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, and DMA through them. */
#include "card.h"

QhcaReason qhca_dma(QhcaCard *card, QhcaDirection direction, uint64_t addr,
                    void *data, size_t length)
{
    return direction == QHCA_TO_GUEST ?
               qhca_dma_write(card, addr, data, length) :
               qhca_dma_read(card, addr, data, length);
}

static QhcaReason dma_failed(QhcaCard *card, const char *verb, uint64_t addr,
                             size_t length)
{
    qhca_refuse(card, QHCA_REASON_DMA_FAILED,
                "cannot %s %zu bytes of guest memory at 0x%" PRIx64, verb,
                length, addr);
    return QHCA_REASON_DMA_FAILED;
}

static bool wraps(uint64_t addr, size_t length)
{
    return length && addr + (length - 1) < addr;
}

QhcaReason qhca_dma_read(QhcaCard *card, uint64_t addr, void *data,
                         size_t length)
{
    if (wraps(addr, length) ||
        !card->ops->dma_read(card->host, addr, data, length)) {
        return dma_failed(card, "read", addr, length);
    }
    return QHCA_OK;
}

QhcaReason qhca_dma_write(QhcaCard *card, uint64_t addr, const void *data,
                          size_t length)
{
    if (wraps(addr, length) ||
        !card->ops->dma_write(card->host, addr, data, length)) {
        return dma_failed(card, "write", addr, length);
    }
    return QHCA_OK;
}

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
        qhca_dma_read(card, array_addr, addrs, count * sizeof(*addrs));

    for (uint32_t i = 0; !reason && i < count; i++) {
        addrs[i] = GUINT64_FROM_LE(addrs[i]);
        if (addrs[i] & ((UINT64_C(1) << shift) - 1)) {
            reason = qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                                 "page address 0x%" PRIx64
                                 " is not a multiple of 2^%u",
                                 addrs[i], shift);
        }
    }
    return reason;
}

static QhcaReason read_chain(QhcaCard *card, uint64_t block, QhcaPages *pages)
{
    for (uint32_t done = 0;;) {
        uint32_t count = MIN(pages->count - done, QHCA_PAGES_PER_BLOCK);
        QhcaReason reason = qhca_pages_read_array(
            card, block, pages->addrs + done, count, pages->shift);

        done += count;
        if (reason || done == pages->count) {
            return reason;
        }
        reason = qhca_dma_read(card, block + count * sizeof(block), &block,
                               sizeof(block));
        if (reason) {
            return reason;
        }
        block = GUINT64_FROM_LE(block);
    }
}

QhcaReason qhca_pages_load(QhcaCard *card, QhcaUar *owner,
                           const struct qhca_page_list *list, uint64_t length,
                           QhcaPages *pages)
{
    QhcaPages loaded = {
        .count = GUINT32_FROM_LE(list->count),
        .offset = GUINT32_FROM_LE(list->offset),
        .shift = list->page_shift,
    };
    QhcaReason reason;

    if (!QHCA_IS_ZERO(list->reserved)) {
        return qhca_refuse(card, QHCA_REASON_CMD_RESERVED_BITS,
                           "a page list has reserved bits set");
    }
    if (!qhca_page_shift_valid(loaded.shift) || loaded.offset >> loaded.shift ||
        !loaded.count ||
        loaded.count !=
            qhca_pages_needed(loaded.offset, length, loaded.shift)) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                           "%u pages of 2^%u bytes do not hold just %" PRIu64
                           " bytes from offset %u",
                           loaded.count, loaded.shift, length, loaded.offset);
    }
    if (loaded.count > card->config.max_list_pages) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                           "%u pages exceed max-list-pages=%u", loaded.count,
                           card->config.max_list_pages);
    }
    reason = qhca_memory_charge(card, owner, loaded.count * sizeof(uint64_t));
    if (reason) {
        return reason;
    }
    loaded.addrs = g_new(uint64_t, loaded.count);
    reason = read_chain(card, GUINT64_FROM_LE(list->first_block), &loaded);
    if (reason) {
        qhca_pages_free(card, owner, &loaded);
        return reason;
    }
    *pages = loaded;
    return QHCA_OK;
}

void qhca_pages_free(QhcaCard *card, QhcaUar *owner, QhcaPages *pages)
{
    qhca_memory_refund(card, owner, pages->count * sizeof(uint64_t));
    g_free(pages->addrs);
    memset(pages, 0, sizeof(*pages));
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

QhcaReason qhca_pages_copy(QhcaCard *card, const QhcaPages *pages,
                           QhcaDirection direction, uint64_t offset, void *data,
                           size_t length)
{
    uint64_t page_size = UINT64_C(1) << pages->shift;
    uint64_t position = offset + pages->offset;
    uint8_t *bytes = data;

    while (length) {
        uint64_t within = position & (page_size - 1);
        size_t part = contiguous(pages, position, length);
        QhcaReason reason = qhca_dma(
            card, direction, pages->addrs[position >> pages->shift] + within,
            bytes, part);

        if (reason) {
            return reason;
        }
        position += part;
        bytes += part;
        length -= part;
    }
    return QHCA_OK;
}
