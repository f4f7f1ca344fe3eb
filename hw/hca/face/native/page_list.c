/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, which the guest gives as chains of blocks. */
#include "face/native/page_list.h"

#include "face/native/operations.h"

QhcaReason qhca_native_read_addresses(QhcaCard *card, uint64_t array_addr,
                                      uint64_t *addrs, uint32_t count)
{
    QhcaReason reason =
        qhca_dma_read(card, array_addr, addrs, count * sizeof(*addrs));

    for (uint32_t i = 0; !reason && i < count; i++) {
        addrs[i] = GUINT64_FROM_LE(addrs[i]);
    }
    return reason;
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
    reason = qhca_pages_allocate(card, context, &pages, length);
    if (!reason) {
        *copy = (QhcaPageCopy){ pages, context,
                                GUINT64_FROM_LE(list->first_block) };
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

        card->command.budget--;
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
    QhcaReason reason =
        qhca_page_copy_begin(card, &copy, context, list, length);

    if (!reason) {
        reason = qhca_page_copy_more(card, &copy, UINT_MAX);
    }
    if (reason) {
        qhca_page_copy_discard(card, &copy);
    } else {
        *pages = copy.pages;
    }
    return reason;
}
