/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CHANGE_KEY, which sets any fields of a changeable region, and loads a part of
 * its list of pages or keys. A driver keeps such regions for reuse, and lends
 * them to PDs. A page that is loaded as absent makes the region an on-demand
 * one.
 */
#include "memory/indirect.h"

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
    if (!qhca_kind_is_changeable(region->kind)) {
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
    MERGE(PEER_MAY_INVALIDATE, peer_may_invalidate, peer_may_invalidate);
    if (qhca_kind_is_indirect(next->kind)) {
        MERGE(PAGE_SHIFT, indirect.shift, page_shift);
    } else {
        MERGE(PAGE_SHIFT, pages.shift, page_shift);
    }
#undef MERGE
    next->access &= ~(uint32_t)change->access_mask;
    next->access |= change->access & change->access_mask;
    next->generation += change->fields || change->access_mask;
}

/* The part of a list that a WQE brings. */
typedef struct Load {
    uint32_t first;
    uint32_t count;
    void *items;
} Load;

static QhcaReason plan_load(QhcaCard *card, const QhcaAccessor *who,
                            const QhcaSendWqe *wqe, const QhcaMpt *region,
                            Load *load)
{
    bool indirect = qhca_kind_is_indirect(region->kind);
    uint32_t size = indirect ? sizeof(QhcaSge) : sizeof(uint64_t);
    uint64_t end;

    if (!wqe->length) {
        return QHCA_OK;
    }
    if (wqe->length % size || wqe->length > MAX_LOAD_BYTES) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_WQE_MALFORMED,
            "a list has %u bytes, but must have a multiple of %u, up to %d",
            wqe->length, size, MAX_LOAD_BYTES);
    }
    load->first = wqe->change.list_offset / size;
    load->count = wqe->length / size;
    end = (uint64_t)load->first + load->count;
    if (!indirect && load->first > region->pages.count) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
            "MR 0x%x has %u pages, so a list cannot go on at page %u",
            qhca_mpt_key(region), region->pages.count, load->first);
    }
    if (end > region->max_pages) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
                               "MR 0x%x has room for %u %s, not %" PRIu64,
                               qhca_mpt_key(region), region->max_pages,
                               indirect ? "keys" : "pages", end);
    }
    return QHCA_OK;
}

static QhcaReason read_list(QhcaCard *card, const QhcaAccessor *who,
                            const QhcaSendWqe *wqe, Load *load)
{
    QhcaReason reason;
    QhcaSpan span;

    load->items = g_malloc(wqe->length);
    if (wqe->flags & QHCA_WQE_INLINE) {
        memcpy(load->items, wqe->sges, wqe->length);
        return QHCA_OK;
    }
    reason = qhca_key_check(card, who, wqe->sges[0].key, wqe->sges[0].addr,
                            wqe->length, 0, &span);
    return reason ? reason :
                    qhca_span_read(card, who, &span, load->items, wqe->length);
}

/* The key check relies on this: a valid region has a page for each byte. */
static QhcaReason check_pages(QhcaCard *card, const QhcaAccessor *who,
                              QhcaMpt *next, bool spans_list)
{
    unsigned shift = next->pages.shift;
    uint64_t needed;

    if (shift < QHCA_MIN_PAGE_SHIFT || shift > MAX_PAGE_SHIFT) {
        return qhca_key_refuse(card, who, QHCA_REASON_WQE_MALFORMED,
                               "pages have 2^%d to 2^%d bytes, not 2^%u",
                               QHCA_MIN_PAGE_SHIFT, MAX_PAGE_SHIFT, shift);
    }
    next->pages.offset = next->iova & ((UINT64_C(1) << shift) - 1);
    /* Linux says the same of an empty region, which may start inside a page. */
    if (spans_list && !next->pages.offset) {
        next->length = (uint64_t)next->pages.count << shift;
    }
    needed = next->length ?
                 qhca_pages_needed(next->pages.offset, next->length, shift) :
                 0;
    if (needed > next->pages.count) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
            "%" PRIu64 " bytes take %" PRIu64 " pages, but MR 0x%x has %u",
            next->length, needed, qhca_mpt_key(next), next->pages.count);
    }
    return QHCA_OK;
}

static QhcaReason check_entries(QhcaCard *card, const QhcaAccessor *who,
                                QhcaMpt *next, bool spans_list)
{
    uint64_t reach = qhca_indirect_reach(next);

    /* Smaller slots would let one packet walk many of them. */
    if (next->kind == QHCA_MPT_KEY_DIRECTORY &&
        (next->indirect.shift < QHCA_MIN_PAGE_SHIFT || !reach)) {
        return qhca_key_refuse(card, who, QHCA_REASON_WQE_MALFORMED,
                               "MR 0x%x cannot have %u slots of 2^%u bytes",
                               qhca_mpt_key(next), next->max_pages,
                               next->indirect.shift);
    }
    if (spans_list) {
        next->length = reach;
    }
    if (next->length > reach) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
                               "MR 0x%x is to have %" PRIu64
                               " bytes, but its keys give it %" PRIu64,
                               qhca_mpt_key(next), next->length, reach);
    }
    return QHCA_OK;
}

static QhcaReason check_valid(QhcaCard *card, const QhcaAccessor *who,
                              QhcaMpt *next, bool spans_list)
{
    QhcaReason reason;

    if (!next->valid) {
        return QHCA_OK;
    }
    reason = qhca_kind_is_indirect(next->kind) ?
                 check_entries(card, who, next, spans_list) :
                 check_pages(card, who, next, spans_list);
    return reason ? reason :
                    qhca_key_check_region(card, who, next->iova, next->length,
                                          next->access);
}

QhcaReason qhca_key_check_restored(QhcaCard *card, QhcaMpt *region)
{
    QhcaAccessor who = { .queue_kind = "key",
                         .queue_number = qhca_mpt_key(region),
                         .action = "loading" };

    return check_valid(card, &who, region, false);
}

/* The next user of a region that was taken back gets nothing of the last. */
static bool empties(const QhcaSendWqe *wqe, const QhcaMpt *next)
{
    return !wqe->length && wqe->change.fields & QHCA_KEY_FIELD_VALID &&
           !next->valid;
}

/* The last step that can fail. The region's new PD pays for it from now on. */
static QhcaReason settle_accounts(QhcaCard *card, QhcaMpt *region,
                                  const QhcaMpt *next)
{
    uint64_t old_bytes = qhca_mpt_list_bytes(region);
    uint64_t new_bytes = qhca_mpt_list_bytes(next);
    /*
     * Linux loads a process's long list while the region is still its own, and
     * invalid. That must not take the kernel's reserve.
     */
    bool in_the_making = !next->valid && new_bytes > old_bytes;

    return qhca_object_move(card, &region->object, next->pd->object.context,
                            old_bytes, new_bytes, !in_the_making);
}

static void commit(QhcaMpt *region, QhcaMpt *next)
{
    next->object = region->object;
    region->pd->object.users--;
    next->pd->object.users++;
    *region = *next;
}

static QhcaReason change_pages(QhcaCard *card, const QhcaAccessor *who,
                               const QhcaSendWqe *wqe, QhcaMpt *region,
                               QhcaMpt *next, Load *load)
{
    uint32_t end = load->first + load->count;
    QhcaReason reason;

    if (load->count || empties(wqe, next)) {
        next->pages.count =
            load->count && region->valid ? MAX(end, region->pages.count) : end;
    }
    reason = check_valid(card, who, next, wqe->change.spans_list);
    if (!reason && load->count) {
        reason = read_list(card, who, wqe, load);
    }
    if (!reason) {
        reason = settle_accounts(card, region, next);
    }
    if (reason) {
        return reason;
    }
    next->pages.addrs =
        g_renew(uint64_t, region->pages.addrs, next->pages.count);
    if (load->items) {
        card->face->decode_pages(load->items, load->count);
        memcpy(next->pages.addrs + load->first, load->items, wqe->length);
    }
    commit(region, next);
    return QHCA_OK;
}

static QhcaReason change_entries(QhcaCard *card, const QhcaAccessor *who,
                                 const QhcaSendWqe *wqe, QhcaMpt *region,
                                 QhcaMpt *next, Load *load)
{
    QhcaKeyEntry *old = region->indirect.entries;
    QhcaReason reason = load->count ? read_list(card, who, wqe, load) : QHCA_OK;

    if (!reason && load->count) {
        card->face->decode_keys(load->items, load->count);
        reason = qhca_indirect_load(card, who, next, load->items, load->first,
                                    load->count);
    } else if (empties(wqe, next)) {
        next->indirect.entries = NULL;
        next->indirect.count = 0;
    }
    if (!reason) {
        reason = check_valid(card, who, next, wqe->change.spans_list);
    }
    if (!reason) {
        reason = settle_accounts(card, region, next);
    }
    if (next->indirect.entries != old) {
        g_free(reason ? next->indirect.entries : old);
    }
    if (!reason) {
        commit(region, next);
    }
    return reason;
}

QhcaReason qhca_key_change(QhcaCard *card, const QhcaAccessor *who,
                           const QhcaSendWqe *wqe)
{
    const QhcaKeyChange *change = &wqe->change;
    QhcaReason reason = QHCA_OK;
    QhcaMpt *region = find_region(card, who, change, &reason);
    Load load = { 0 };
    QhcaMpt next;

    if (!region) {
        return reason;
    }
    next = *region;
    /* Whoever gets a region next has not asked for this. */
    next.peer_may_invalidate &= region->valid;
    merge_fields(&next, change);
    reason = plan_load(card, who, wqe, region, &load);
    if (!reason && change->fields & QHCA_KEY_FIELD_PD) {
        reason = choose_pd(card, who, change->pd, &next);
    }
    if (!reason) {
        reason = qhca_kind_is_indirect(region->kind) ?
                     change_entries(card, who, wqe, region, &next, &load) :
                     change_pages(card, who, wqe, region, &next, &load);
    }
    g_free(load.items);
    return reason;
}
