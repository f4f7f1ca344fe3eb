/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, and DMA through them. */
#include "core/card.h"

QhcaReason qhca_dma(QhcaCard *card, QhcaDirection direction, uint64_t addr,
                    void *data, size_t length)
{
    return direction == QHCA_TO_GUEST ?
               qhca_dma_write(card, addr, data, length) :
               qhca_dma_read(card, addr, data, length);
}

static bool wraps(uint64_t addr, size_t length)
{
    return length && addr + (length - 1) < addr;
}

static const char *dma_obstacle(QhcaCard *card)
{
    return card->ops->dma_obstacle ? card->ops->dma_obstacle(card->host) :
                                     "no RAM is there";
}

static QhcaReason dma_failed(QhcaCard *card, const char *verb, uint64_t addr,
                             size_t length)
{
    qhca_refuse(card, QHCA_REASON_DMA_FAILED,
                "cannot %s %zu bytes of guest memory at 0x%" PRIx64 ": %s",
                verb, length, addr,
                wraps(addr, length) ? "the range wraps around" :
                                      dma_obstacle(card));
    return QHCA_REASON_DMA_FAILED;
}

void qhca_fail_after_dma(QhcaCard *card, const char *cause)
{
    g_autofree char *text =
        g_strdup_printf("%s: %s", cause, dma_obstacle(card));

    qhca_fail(card, text);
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

QhcaReason qhca_page_copy_begin(QhcaCard *card, QhcaPageCopy *copy,
                                QhcaContext *context,
                                const struct qhca_page_list *list,
                                uint64_t length)
{
    QhcaPages pages = {
        .count = GUINT32_FROM_LE(list->count),
        .offset = GUINT32_FROM_LE(list->offset),
        .shift = list->page_shift,
    };
    QhcaReason reason;

    if (!QHCA_IS_ZERO(list->reserved)) {
        return qhca_refuse(card, QHCA_REASON_CMD_RESERVED_BITS,
                           "a page list has reserved bits set");
    }
    reason = check_list(card, &pages, length);
    if (!reason) {
        reason =
            qhca_memory_charge(card, context, pages.count * sizeof(uint64_t));
    }
    if (!reason) {
        pages.addrs = g_new(uint64_t, pages.count);
        *copy =
            (QhcaPageCopy){ pages, context, GUINT64_FROM_LE(list->first_block) };
    }
    return reason;
}

QhcaReason qhca_page_copy_more(QhcaCard *card, QhcaPageCopy *copy,
                               unsigned max_blocks)
{
    QhcaPages *pages = &copy->pages;

    while (max_blocks--) {
        uint32_t count = MIN(pages->count - copy->done, QHCA_PAGES_PER_BLOCK);
        QhcaReason reason = qhca_pages_read_array(card, copy->next_block,
                                                  pages->addrs + copy->done,
                                                  count, pages->shift);
        uint64_t next;

        card->cmdq.budget--;
        copy->done += count;
        if (reason || copy->done == pages->count) {
            return reason;
        }
        reason = qhca_dma_read(card, copy->next_block + count * sizeof(next),
                               &next, sizeof(next));
        if (reason) {
            return reason;
        }
        copy->next_block = GUINT64_FROM_LE(next);
    }
    return QHCA_UNFINISHED;
}

QhcaPages qhca_page_copy_take(QhcaPageCopy *copy)
{
    QhcaPages pages = copy->pages;

    *copy = (QhcaPageCopy){ 0 };
    return pages;
}

void qhca_page_copy_discard(QhcaCard *card, QhcaPageCopy *copy)
{
    qhca_pages_free(card, copy->context, &copy->pages);
    *copy = (QhcaPageCopy){ 0 };
}

QhcaReason qhca_pages_load(QhcaCard *card, QhcaContext *context,
                           const struct qhca_page_list *list, uint64_t length,
                           QhcaPages *pages)
{
    QhcaPageCopy copy = { 0 };
    QhcaReason reason = qhca_page_copy_begin(card, &copy, context, list, length);

    if (!reason) {
        reason = qhca_page_copy_more(card, &copy, UINT_MAX);
    }
    if (reason) {
        qhca_page_copy_discard(card, &copy);
    } else {
        *pages = qhca_page_copy_take(&copy);
    }
    return reason;
}

void qhca_pages_free(QhcaCard *card, QhcaContext *context, QhcaPages *pages)
{
    qhca_memory_refund(card, context, pages->count * sizeof(uint64_t));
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
