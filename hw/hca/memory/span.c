/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copying to and from memory that has passed the key check. */
#include "memory/indirect.h"

#define MAX_FAULT_BYTES (UINT64_C(2) << 20)

/* Asks the driver for the page, or reports that it could not get it. */
static QhcaReason ask_for_page(QhcaCard *card, QhcaQp *qp, QhcaSide side,
                               const QhcaPageFault *fault)
{
    const uint64_t page = UINT64_C(1) << QHCA_MIN_PAGE_SHIFT;
    uint64_t rest_of_page = page - fault->iova % page;
    QhcaPageFault *last = &qp->page_faults[side];
    bool failed =
        last->failed && last->key == fault->key && last->iova == fault->iova;

    if (failed && last->length <= rest_of_page) {
        last->failed = false;
        return qhca_refuse(
            card, QHCA_REASON_PAGE_FAULT_FAILED,
            "QP 0x%x: on-demand MR 0x%x has no %s page at 0x%" PRIx64,
            qp->object.number, fault->key,
            fault->write ? "writable" : "readable", fault->iova);
    }
    if (!last->waiting) {
        *last = *fault;
        last->waiting = true;
        /* The failure may be a later page's, so ask for the first alone. */
        if (failed) {
            last->length = MIN(last->length, rest_of_page);
        }
        card->counters[QHCA_COUNTER_PAGE_FAULTS]++;
        qhca_event_raise(
            card, card->face->paging_eq ? &qp->paging_events : &qp->events,
            side == QHCA_REQUESTER ? QHCA_EVENT_REQUESTER_PAGE_FAULT :
                                     QHCA_EVENT_RESPONDER_PAGE_FAULT);
    }
    return qhca_refuse_quietly(card, QHCA_REASON_PAGE_NOT_PRESENT,
                               qp->object.number);
}

/* NULL if it can. */
static const char *why_cannot_page(const QhcaCard *card,
                                   const QhcaAccessor *who)
{
    if (!who->qp) {
        return "this kind of queue cannot wait for one";
    }
    if (!(card->features & QHCA_FEATURE_ODP)) {
        return "the feature odp is off";
    }
    if (card->face->paging_eq && !card->eqs[card->face->paging_eq].ring) {
        return "no EQ takes page faults";
    }
    return NULL;
}

static QhcaReason raise_page_fault(QhcaCard *card, const QhcaAccessor *who,
                                   const QhcaSpan *span, uint64_t done)
{
    const QhcaMpt *region = span->region;
    uint64_t offset = span->offset + done;
    uint64_t length = MIN(span->ahead - done, region->length - offset);
    QhcaPageFault fault = {
        .key = qhca_mpt_key(region),
        .iova = region->iova + offset,
        .length = MIN(length, MAX_FAULT_BYTES),
        .write = span->write,
    };
    const char *cause = why_cannot_page(card, who);

    if (cause) {
        return qhca_key_refuse(card, who, QHCA_REASON_PAGE_FAULT_FAILED,
                               "MR 0x%x has no page at 0x%" PRIx64 ", and %s",
                               fault.key, fault.iova, cause);
    }
    return ask_for_page(card, who->qp, who->side, &fault);
}

static uint64_t flags_needed(const QhcaSpan *span)
{
    return span->write ? QHCA_PAGE_FLAGS : QHCA_PAGE_PRESENT;
}

static QhcaReason copy_on_demand(QhcaCard *card, const QhcaAccessor *who,
                                 const QhcaSpan *span, QhcaDirection direction,
                                 uint8_t *data, size_t length)
{
    const QhcaOdp *odp = &span->region->odp;
    uint64_t needed = flags_needed(span);
    uint64_t mask = (UINT64_C(1) << odp->shift) - 1;
    QhcaReason reason = QHCA_OK;

    for (size_t done = 0; done < length && !reason;) {
        uint64_t iova = span->region->iova + span->offset + done;
        uint64_t entry = qhca_odp_entry(odp, iova >> odp->shift);
        size_t part = MIN(length - done, mask + 1 - (iova & mask));

        if ((entry & needed) != needed) {
            return raise_page_fault(card, who, span, done);
        }
        reason = qhca_dma(card, direction, (entry & ~mask) | (iova & mask),
                          data + done, part);
        done += part;
    }
    return reason;
}

/*
 * Copies from a span of a changeable region. A page fault names the place
 * @done bytes into @asked, which is the span of the key that the driver knows.
 */
static QhcaReason copy_changeable(QhcaCard *card, const QhcaAccessor *who,
                                  const QhcaSpan *span, const QhcaSpan *asked,
                                  size_t done, QhcaDirection direction,
                                  uint8_t *data, size_t length)
{
    const QhcaPages *pages = &span->region->pages;
    size_t present =
        qhca_pages_with_flags(pages, span->offset, length, flags_needed(span));

    if (present < length) {
        return raise_page_fault(card, who, asked, done + present);
    }
    return qhca_pages_copy(card, pages, direction, span->offset, data, length);
}

static QhcaReason copy_direct(QhcaCard *card, const QhcaAccessor *who,
                              const QhcaSpan *span, QhcaDirection direction,
                              void *data, size_t length)
{
    const QhcaMpt *region = span->region;
    uint8_t *bytes;

    switch (region->kind) {
    case QHCA_MR_PHYSICAL:
        return qhca_dma(card, direction, span->offset, data, length);
    case QHCA_MR_DEVICE:
        bytes = region->dm.block->bytes + region->dm.offset + span->offset;
        if (direction == QHCA_TO_GUEST) {
            memcpy(bytes, data, length);
        } else {
            memcpy(data, bytes, length);
        }
        return QHCA_OK;
    case QHCA_MR_ON_DEMAND:
        return copy_on_demand(card, who, span, direction, data, length);
    case QHCA_MPT_CHANGEABLE:
        return copy_changeable(card, who, span, span, 0, direction, data,
                               length);
    default:
        return qhca_pages_copy(card, &region->pages, direction, span->offset,
                               data, length);
    }
}

/* A valid list has an entry for each byte. */
static QhcaReason copy_by_list(QhcaCard *card, const QhcaAccessor *who,
                               const QhcaSpan *span, QhcaDirection direction,
                               uint8_t *data, size_t length)
{
    const QhcaKeyEntry *entry = qhca_indirect_find(span->region, span->offset);
    QhcaReason reason = QHCA_OK;

    for (size_t done = 0, part; done < length && !reason;
         done += part, entry++) {
        uint64_t skip = span->offset + done - entry->start;
        QhcaSpan inner;

        part = MIN(length - done, entry->length - skip);
        reason = qhca_key_follow(card, who, span->region, &entry->link, skip,
                                 part, span->write, &inner);
        if (!reason) {
            reason =
                copy_direct(card, who, &inner, direction, data + done, part);
        }
    }
    return reason;
}

static QhcaReason copy_by_directory(QhcaCard *card, const QhcaAccessor *who,
                                    const QhcaSpan *span,
                                    QhcaDirection direction, uint8_t *data,
                                    size_t length)
{
    unsigned shift = span->region->indirect.shift;
    uint64_t slot_bytes = UINT64_C(1) << shift;
    QhcaReason reason = QHCA_OK;

    for (size_t done = 0, part; done < length && !reason; done += part) {
        uint64_t offset = span->offset + done;
        const QhcaKeyEntry *entry =
            qhca_indirect_find(span->region, offset >> shift);
        QhcaSpan inner;

        if (!entry) {
            return raise_page_fault(card, who, span, done);
        }
        part = MIN(length - done, slot_bytes - offset % slot_bytes);
        reason =
            qhca_key_follow(card, who, span->region, &entry->link,
                            offset % slot_bytes, part, span->write, &inner);
        if (!reason) {
            reason = copy_changeable(card, who, &inner, span, done, direction,
                                     data + done, part);
        }
    }
    return reason;
}

static QhcaReason span_copy(QhcaCard *card, const QhcaAccessor *who,
                            QhcaSpan *span, QhcaDirection direction, void *data,
                            size_t length)
{
    QhcaReason reason;

    switch (span->region->kind) {
    case QHCA_MPT_KEY_LIST:
        reason = copy_by_list(card, who, span, direction, data, length);
        break;
    case QHCA_MPT_KEY_DIRECTORY:
        reason = copy_by_directory(card, who, span, direction, data, length);
        break;
    default:
        reason = copy_direct(card, who, span, direction, data, length);
        break;
    }
    span->offset += length;
    span->ahead -= length;
    return reason;
}

QhcaReason qhca_span_read(QhcaCard *card, const QhcaAccessor *who,
                          QhcaSpan *span, void *data, size_t length)
{
    return span_copy(card, who, span, QHCA_FROM_GUEST, data, length);
}

unsigned qhca_span_view(QhcaCard *card, const QhcaSpan *span, size_t length,
                        QhcaView *views, unsigned room)
{
    const QhcaPages *pages = &span->region->pages;
    bool is_plain = span->region->kind == QHCA_MR_PAGES ||
                    span->region->kind == QHCA_MR_FAST ||
                    (span->region->kind == QHCA_MPT_CHANGEABLE &&
                     qhca_pages_with_flags(pages, span->offset, length,
                                           flags_needed(span)) == length);

    return is_plain ?
               qhca_pages_view(card, pages, span->offset, length, views, room) :
               0;
}

QhcaReason qhca_span_write(QhcaCard *card, const QhcaAccessor *who,
                           QhcaSpan *span, const void *data, size_t length,
                           bool ends_message)
{
    uint8_t *bytes = (uint8_t *)data;
    size_t tail = ends_message ? sizeof(uint64_t) : 0;
    QhcaReason reason = QHCA_OK;

    /* A power of two is one store, so a polled word does not tear either. */
    while (tail > length) {
        tail /= 2;
    }
    if (length > tail) {
        reason =
            span_copy(card, who, span, QHCA_TO_GUEST, bytes, length - tail);
    }
    if (tail && !reason) {
        reason = span_copy(card, who, span, QHCA_TO_GUEST,
                           bytes + length - tail, tail);
    }
    return reason;
}
