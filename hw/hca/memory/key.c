/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key check, which every access to user memory passes. */
#include "memory/key.h"

#define MAX_FAULT_BYTES (UINT64_C(2) << 20)

QhcaReason qhca_key_refuse(QhcaCard *card, const QhcaAccessor *who,
                           QhcaReason reason, const char *format, ...)
{
    char cause[160];
    va_list args;

    va_start(args, format);
    g_vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    return qhca_refuse(card, reason, "QP 0x%x: %s refused: %s",
                       who->qp->object.number, who->action, cause);
}

QhcaMpt *qhca_key_find_any_tag(QhcaCard *card, const QhcaAccessor *who,
                               uint32_t key, QhcaReason *reason)
{
    QhcaMpt *mpt = qhca_mpt_find(card, key);

    if (!mpt) {
        *reason = qhca_key_refuse(card, who, QHCA_REASON_KEY_UNKNOWN,
                                  "no MR or MW has key 0x%x", key);
        return NULL;
    }
    if (mpt->pd->object.number != who->pd) {
        *reason = qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_PD,
                                  "%s 0x%x is in PD 0x%x, not in PD 0x%x",
                                  qhca_mpt_name(mpt), key,
                                  mpt->pd->object.number, who->pd);
        return NULL;
    }
    return mpt;
}

QhcaMpt *qhca_key_find(QhcaCard *card, const QhcaAccessor *who, uint32_t key,
                       QhcaReason *reason)
{
    QhcaMpt *mpt = qhca_key_find_any_tag(card, who, key, reason);

    if (mpt && qhca_mpt_key(mpt) != key) {
        *reason = qhca_key_refuse(card, who, QHCA_REASON_KEY_UNKNOWN,
                                  "key 0x%x is wrong or stale: its %s has 0x%x",
                                  key, qhca_mpt_name(mpt), qhca_mpt_key(mpt));
        return NULL;
    }
    return mpt;
}

static QhcaReason check_user(QhcaCard *card, const QhcaAccessor *who,
                             const QhcaMpt *mpt, uint32_t rights)
{
    uint32_t key = qhca_mpt_key(mpt);

    if (!mpt->valid) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_NOT_VALID,
            "%s 0x%x is not valid now: it was invalidated, or never %s",
            qhca_mpt_name(mpt), key,
            qhca_mpt_is_window(mpt) ? "bound" : "registered");
    }
    if (mpt->kind == QHCA_MR_PHYSICAL && !who->privileged) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_WQE_NOT_PRIVILEGED,
            "MR 0x%x is physical memory, which only the kernel's queues may use",
            key);
    }
    if (qhca_mpt_is_window(mpt) && !(rights & QHCA_ACCESS_REMOTE)) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_KIND,
                               "MW 0x%x is for remote access only", key);
    }
    if (mpt->kind == QHCA_MPT_WINDOW_2 &&
        mpt->window.qpn != who->qp->object.number) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_QP,
                               "MW 0x%x is bound to QP 0x%x", key,
                               mpt->window.qpn);
    }
    if (rights & ~mpt->access) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_NO_RIGHTS,
                               "%s 0x%x lacks the right %s", qhca_mpt_name(mpt),
                               key,
                               qhca_access_text(rights & ~mpt->access).text);
    }
    return QHCA_OK;
}

static QhcaReason check_range(QhcaCard *card, const QhcaAccessor *who,
                              const QhcaMpt *mpt, uint64_t addr,
                              uint64_t length)
{
    uint64_t offset = addr - mpt->iova;
    bool before = addr < mpt->iova;

    if (!before && offset <= mpt->length && length <= mpt->length - offset) {
        return QHCA_OK;
    }
    return qhca_key_refuse(
        card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
        "%" PRIu64 " bytes at 0x%" PRIx64 " %s %" PRIu64 " bytes %s %s 0x%x",
        length, addr, before ? "start" : "end",
        before ? mpt->iova - addr : offset + length - mpt->length,
        before ? "before" : "past", qhca_mpt_name(mpt), qhca_mpt_key(mpt));
}

QhcaReason qhca_key_check(QhcaCard *card, const QhcaAccessor *who, uint32_t key,
                          uint64_t addr, uint64_t length, uint32_t rights,
                          QhcaSpan *span)
{
    QhcaReason reason = QHCA_REASON_KEY_UNKNOWN;
    const QhcaMpt *mpt = qhca_key_find(card, who, key, &reason);

    if (!mpt) {
        return reason;
    }
    reason = check_user(card, who, mpt, rights);
    if (!reason) {
        reason = check_range(card, who, mpt, addr, length);
    }
    if (reason) {
        return reason;
    }
    *span = (QhcaSpan){
        .region = mpt,
        .offset = addr - mpt->iova,
        .ahead = length,
        .write = rights & (QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_REMOTE_CHANGE),
    };
    if (qhca_mpt_is_window(mpt)) {
        span->region = mpt->window.region;
        span->offset += mpt->window.offset;
    }
    return QHCA_OK;
}

static QhcaReason raise_fault(QhcaCard *card, const QhcaAccessor *who,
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

    return qhca_qp_page_fault(card, who->qp, who->side, &fault);
}

static QhcaReason copy_on_demand(QhcaCard *card, const QhcaAccessor *who,
                                 const QhcaSpan *span, QhcaDirection direction,
                                 uint8_t *data, size_t length)
{
    const QhcaOdp *odp = &span->region->odp;
    uint64_t needed =
        QHCA_PAGE_PRESENT | (span->write ? QHCA_PAGE_WRITABLE : 0);
    uint64_t mask = (UINT64_C(1) << odp->shift) - 1;
    QhcaReason reason = QHCA_OK;

    for (size_t done = 0; done < length && !reason;) {
        uint64_t iova = span->region->iova + span->offset + done;
        uint64_t entry = qhca_odp_entry(odp, iova >> odp->shift);
        size_t part = MIN(length - done, mask + 1 - (iova & mask));

        if ((entry & needed) != needed) {
            return raise_fault(card, who, span, done);
        }
        reason = qhca_dma(card, direction, (entry & ~mask) | (iova & mask),
                          data + done, part);
        done += part;
    }
    return reason;
}

static QhcaReason span_copy(QhcaCard *card, const QhcaAccessor *who,
                            QhcaSpan *span, QhcaDirection direction, void *data,
                            size_t length)
{
    const QhcaMpt *region = span->region;
    QhcaReason reason = QHCA_OK;
    uint8_t *bytes;

    switch (region->kind) {
    case QHCA_MR_PHYSICAL:
        reason = qhca_dma(card, direction, span->offset, data, length);
        break;
    case QHCA_MR_DEVICE:
        bytes = region->dm.block->bytes + region->dm.offset + span->offset;
        if (direction == QHCA_TO_GUEST) {
            memcpy(bytes, data, length);
        } else {
            memcpy(data, bytes, length);
        }
        break;
    case QHCA_MR_ON_DEMAND:
        reason = copy_on_demand(card, who, span, direction, data, length);
        break;
    default:
        reason = qhca_pages_copy(card, &region->pages, direction, span->offset,
                                 data, length);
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
