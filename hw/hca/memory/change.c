/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CHANGE_KEY, which sets any fields of a changeable region, and loads a part of
 * its page list. A driver keeps such regions for reuse, and lends them to PDs.
 */
#include "memory/key.h"

/* One above QHCA_MAX_PAGE_SHIFT: Linux asks for no limit, and may choose it. */
#define MAX_PAGE_SHIFT 31
/* Bounds the work of one step. */
#define MAX_LOAD_BYTES (1 << 20)

static QhcaMpt *find_region(QhcaCard *card, const QhcaAccessor *who,
                            const QhcaKeyChange *change, QhcaReason *reason)
{
    QhcaMpt *region =
        who->qp->type == QHCA_QP_KEYS ?
            qhca_key_find_anywhere(card, who, change->key, reason) :
            qhca_key_find_any_tag(card, who, change->key, reason);

    if (!region) {
        return NULL;
    }
    if (region->kind != QHCA_MPT_CHANGEABLE) {
        *reason =
            qhca_key_wrong_kind(card, who, region, "one that work may change");
    } else if (change->must_be_valid && !region->valid) {
        *reason =
            qhca_key_refuse(card, who, QHCA_REASON_KEY_NOT_VALID,
                            "MR 0x%x is not valid now", qhca_mpt_key(region));
    } else if (change->must_be_invalid) {
        *reason = qhca_key_check_invalid(card, who, region);
    }
    return *reason ? NULL : region;
}

static QhcaReason choose_pd(QhcaCard *card, const QhcaAccessor *who,
                            uint32_t number, QhcaMpt *next)
{
    if (who->qp->type != QHCA_QP_KEYS && number != who->pd) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_PD,
                               "a QP of type %s cannot move MR 0x%x to PD 0x%x",
                               qhca_qp_type_name(who->qp->type),
                               qhca_mpt_key(next), number);
    }
    next->pd = qhca_table_find(card, QHCA_OBJECT_PD, number);
    if (!next->pd) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_PD,
                               "there is no PD 0x%x", number);
    }
    return QHCA_OK;
}

static void merge_fields(QhcaMpt *next, const QhcaKeyChange *change)
{
#define MERGE(name, to, from) \
    next->to = change->fields & QHCA_KEY_FIELD_##name ? change->from : next->to
    MERGE(VALID, valid, valid);
    MERGE(TAG, tag, tag);
    MERGE(IOVA, iova, iova);
    MERGE(LENGTH, length, length);
    MERGE(PAGE_SHIFT, pages.shift, page_shift);
    MERGE(PEER_MAY_INVALIDATE, peer_may_invalidate, peer_may_invalidate);
#undef MERGE
    next->access &= ~(uint32_t)change->access_mask;
    next->access |= change->access & change->access_mask;
}

/* Sets the length that the page list will have. */
static QhcaReason plan_list(QhcaCard *card, const QhcaAccessor *who,
                            const QhcaSendWqe *wqe, const QhcaMpt *region,
                            QhcaMpt *next)
{
    uint32_t first = wqe->change.first_page;
    uint64_t end = (uint64_t)first + wqe->length / sizeof(uint64_t);

    if (!wqe->length) {
        /* The next user of a region that was taken back gets no old page. */
        if (wqe->change.fields & QHCA_KEY_FIELD_VALID && !next->valid) {
            next->pages.count = 0;
        }
        return QHCA_OK;
    }
    if (wqe->length % sizeof(uint64_t) || wqe->length > MAX_LOAD_BYTES) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_WQE_MALFORMED,
            "a page list has %u bytes, but must have a multiple of 8, up to %d",
            wqe->length, MAX_LOAD_BYTES);
    }
    if (first > region->pages.count) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
            "MR 0x%x has %u pages, so a list cannot go on at page %u",
            qhca_mpt_key(region), region->pages.count, first);
    }
    if (end > region->max_pages) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
                               "MR 0x%x has room for %u pages, not %" PRIu64,
                               qhca_mpt_key(region), region->max_pages, end);
    }
    next->pages.count = region->valid ? MAX(end, region->pages.count) : end;
    return QHCA_OK;
}

/* The key check relies on this: a valid region has a page for each byte. */
static QhcaReason check_valid(QhcaCard *card, const QhcaAccessor *who,
                              QhcaMpt *next)
{
    unsigned shift = next->pages.shift;
    uint64_t needed;

    if (shift < QHCA_MIN_PAGE_SHIFT || shift > MAX_PAGE_SHIFT) {
        return qhca_key_refuse(card, who, QHCA_REASON_WQE_MALFORMED,
                               "pages have 2^%d to 2^%d bytes, not 2^%u",
                               QHCA_MIN_PAGE_SHIFT, MAX_PAGE_SHIFT, shift);
    }
    next->pages.offset = next->iova & ((UINT64_C(1) << shift) - 1);
    needed = next->length ?
                 qhca_pages_needed(next->pages.offset, next->length, shift) :
                 0;
    if (needed > next->pages.count) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
            "%" PRIu64 " bytes take %" PRIu64 " pages, but MR 0x%x has %u",
            next->length, needed, qhca_mpt_key(next), next->pages.count);
    }
    return qhca_key_check_region(card, who, next->iova, next->length,
                                 next->access);
}

QhcaReason qhca_key_check_restored(QhcaCard *card, QhcaMpt *region)
{
    QhcaAccessor who = { .queue_kind = "key",
                         .queue_number = qhca_mpt_key(region),
                         .action = "loading" };

    return region->valid ? check_valid(card, &who, region) : QHCA_OK;
}

static QhcaReason read_list(QhcaCard *card, const QhcaAccessor *who,
                            const QhcaSendWqe *wqe, uint64_t *addrs)
{
    QhcaReason reason = QHCA_OK;
    QhcaSpan span;

    if (wqe->flags & QHCA_WQE_INLINE) {
        memcpy(addrs, wqe->sges, wqe->length);
    } else {
        reason = qhca_key_check(card, who, wqe->sges[0].key, wqe->sges[0].addr,
                                wqe->length, 0, &span);
        if (!reason) {
            reason = qhca_span_read(card, who, &span, addrs, wqe->length);
        }
    }
    if (!reason) {
        card->face->decode_addresses(addrs, wqe->length / sizeof(*addrs));
    }
    return reason;
}

/* The last step that can fail. The region's new PD pays for it from now on. */
static QhcaReason settle_accounts(QhcaCard *card, QhcaMpt *region,
                                  const QhcaMpt *next)
{
    return qhca_object_move(card, &region->object, next->pd->object.context,
                            region->pages.count * sizeof(uint64_t),
                            next->pages.count * sizeof(uint64_t));
}

static void commit(QhcaMpt *region, QhcaMpt *next, const QhcaSendWqe *wqe,
                   const uint64_t *loaded)
{
    next->object = region->object;
    next->pages.addrs =
        g_renew(uint64_t, region->pages.addrs, next->pages.count);
    if (loaded) {
        memcpy(next->pages.addrs + wqe->change.first_page, loaded, wqe->length);
    }
    region->pd->object.users--;
    next->pd->object.users++;
    *region = *next;
}

QhcaReason qhca_key_change(QhcaCard *card, const QhcaAccessor *who,
                           const QhcaSendWqe *wqe)
{
    const QhcaKeyChange *change = &wqe->change;
    uint64_t *loaded = NULL;
    QhcaReason reason = QHCA_OK;
    QhcaMpt *region = find_region(card, who, change, &reason);
    QhcaMpt next;

    if (!region) {
        return reason;
    }
    next = *region;
    /* Whoever gets a region next has not asked for this. */
    next.peer_may_invalidate &= region->valid;
    merge_fields(&next, change);
    reason = plan_list(card, who, wqe, region, &next);
    if (!reason && change->fields & QHCA_KEY_FIELD_PD) {
        reason = choose_pd(card, who, change->pd, &next);
    }
    if (!reason && next.valid) {
        reason = check_valid(card, who, &next);
    }
    if (!reason && wqe->length) {
        loaded = g_malloc(wqe->length);
        reason = read_list(card, who, wqe, loaded);
    }
    if (!reason) {
        reason = settle_accounts(card, region, &next);
    }
    if (!reason) {
        commit(region, &next, wqe, loaded);
    }
    g_free(loaded);
    return reason;
}
