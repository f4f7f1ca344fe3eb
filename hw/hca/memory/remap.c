/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work that changes keys: bind, fast registration, invalidation. */
#include "memory/key.h"

static QhcaReason check_unpinned(QhcaCard *card, const QhcaAccessor *who,
                                 const QhcaMpt *mpt)
{
    if (mpt->object.users) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_HAS_WINDOWS,
                               "%u windows are bound to MR 0x%x",
                               mpt->object.users, qhca_mpt_key(mpt));
    }
    return QHCA_OK;
}

QhcaReason qhca_key_check_invalid(QhcaCard *card, const QhcaAccessor *who,
                                  const QhcaMpt *mpt)
{
    if (mpt->valid) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_STILL_VALID,
                               "%s 0x%x is still valid", qhca_mpt_name(mpt),
                               qhca_mpt_key(mpt));
    }
    return QHCA_OK;
}

/* Every process's region is of this kind, and is the kernel's to take away. */
static QhcaReason check_changeable(QhcaCard *card, const QhcaAccessor *who,
                                   const QhcaMpt *mpt)
{
    if (who->side == QHCA_RESPONDER && !mpt->peer_may_invalidate) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_NO_RIGHTS,
            "MR 0x%x was not registered for a peer to invalidate",
            qhca_mpt_key(mpt));
    }
    if (who->side == QHCA_REQUESTER && !who->privileged) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_WQE_NOT_PRIVILEGED,
            "only the kernel's queues may invalidate MR 0x%x",
            qhca_mpt_key(mpt));
    }
    return QHCA_OK;
}

/*
 * Only its own QP may invalidate a type 2 window, and a peer may invalidate
 * only a region that it can access.
 */
static QhcaReason check_invalidation(QhcaCard *card, const QhcaAccessor *who,
                                     const QhcaMpt *mpt)
{
    if (qhca_kind_is_changeable(mpt->kind)) {
        return check_changeable(card, who, mpt);
    }
    if (mpt->kind == QHCA_MPT_WINDOW_2 &&
        mpt->window.qpn != who->qp->object.number) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_QP,
                               "MW 0x%x is bound to QP 0x%x", qhca_mpt_key(mpt),
                               mpt->window.qpn);
    }
    if (who->side == QHCA_RESPONDER && mpt->kind == QHCA_MR_FAST &&
        !(mpt->access & QHCA_ACCESS_REMOTE)) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_NO_RIGHTS,
                               "MR 0x%x has no remote right",
                               qhca_mpt_key(mpt));
    }
    return QHCA_OK;
}

QhcaReason qhca_key_invalidate(QhcaCard *card, const QhcaAccessor *who,
                               uint32_t key)
{
    bool remote = who->side == QHCA_RESPONDER;
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt = qhca_key_find_any_tag(card, who, key, &reason);

    /* Kernel users invalidate an invalid region too, and give its next key. */
    if (mpt && (mpt->valid || remote)) {
        mpt = qhca_key_find(card, who, key, &reason);
    }
    if (!mpt) {
        return reason;
    }
    if (mpt->kind != QHCA_MR_FAST && mpt->kind != QHCA_MPT_WINDOW_2 &&
        !qhca_kind_is_changeable(mpt->kind)) {
        return qhca_key_wrong_kind(card, who, mpt,
                                   "a fast region or a type 2 window");
    }
    if (mpt->valid) {
        reason = check_invalidation(card, who, mpt);
    }
    if (!reason) {
        reason = check_unpinned(card, who, mpt);
    }
    if (!reason) {
        qhca_mpt_invalidate(mpt);
    }
    return reason;
}

static QhcaReason check_bind(QhcaCard *card, const QhcaAccessor *who,
                             const QhcaMpt *window, const QhcaSendWqe *wqe)
{
    bool type_2 = window->kind == QHCA_MPT_WINDOW_2;
    uint32_t allowed =
        QHCA_WINDOW_RIGHTS | (type_2 ? QHCA_ACCESS_ZERO_BASED : 0);

    if (!qhca_mpt_is_window(window)) {
        return qhca_key_wrong_kind(card, who, window, "a window");
    }
    if (wqe->mapping.access & ~allowed) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_BIND_INVALID,
            "type %d MW 0x%x cannot have %s", type_2 ? 2 : 1,
            qhca_mpt_key(window),
            qhca_access_text(wqe->mapping.access & ~allowed).text);
    }
    if (type_2 && !wqe->mapping.length) {
        return qhca_key_refuse(card, who, QHCA_REASON_BIND_INVALID,
                               "type 2 MW 0x%x cannot be empty",
                               qhca_mpt_key(window));
    }
    return type_2 ? qhca_key_check_invalid(card, who, window) : QHCA_OK;
}

/* A changeable region is not pinned: its driver must be able to revoke it. */
static void attach(QhcaMpt *window, QhcaMpt *region, uint64_t offset)
{
    if (qhca_kind_is_changeable(region->kind)) {
        window->window.link = qhca_link_to(region, region->iova + offset);
    } else {
        window->window.region = region;
        window->window.offset = offset;
        region->object.users++;
    }
}

static QhcaReason bind_window(QhcaCard *card, const QhcaAccessor *who,
                              QhcaMpt *window, const QhcaSendWqe *wqe)
{
    uint32_t access = wqe->mapping.access;
    uint32_t needed = qhca_rights_to_bind(access);
    QhcaReason reason = check_bind(card, who, window, wqe);
    QhcaSpan span = { 0 };

    if (!reason && wqe->mapping.length) {
        reason =
            qhca_key_check(card, who, wqe->mapping.mr_key, wqe->mapping.addr,
                           wqe->mapping.length, needed, &span);
    }
    if (reason) {
        return reason;
    }
    qhca_mpt_invalidate(window);
    if (wqe->mapping.length) {
        attach(window, qhca_mpt_find(card, wqe->mapping.mr_key), span.offset);
        window->window.qpn = who->qp->object.number;
        window->iova = access & QHCA_ACCESS_ZERO_BASED ? 0 : wqe->mapping.addr;
        window->length = wqe->mapping.length;
        window->access = access & QHCA_WINDOW_RIGHTS;
        window->valid = true;
    }
    return QHCA_OK;
}

QhcaReason qhca_key_check_region(QhcaCard *card, const QhcaAccessor *who,
                                 uint64_t iova, uint64_t length,
                                 uint32_t access)
{
    if (length && iova + (length - 1) < iova) {
        return qhca_key_refuse(card, who, QHCA_REASON_WQE_MALFORMED,
                               "%" PRIu64 " bytes at 0x%" PRIx64
                               " run past the last address",
                               length, iova);
    }
    if (!qhca_region_access_valid(QHCA_MR_FAST, access)) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_WQE_MALFORMED,
            "a fast region cannot have the rights %s%s",
            qhca_access_text(access).text,
            qhca_region_access_valid(QHCA_MR_FAST,
                                     access | QHCA_ACCESS_LOCAL_WRITE) ?
                " without LOCAL_WRITE" :
                "");
    }
    return QHCA_OK;
}

static QhcaReason check_mapping(QhcaCard *card, const QhcaAccessor *who,
                                const QhcaSendWqe *wqe)
{
    if (!qhca_page_shift_valid(wqe->mapping.page_shift)) {
        return qhca_key_refuse(card, who, QHCA_REASON_WQE_MALFORMED,
                               "pages have 2^%d to 2^%d bytes, not 2^%u",
                               QHCA_MIN_PAGE_SHIFT, QHCA_MAX_PAGE_SHIFT,
                               wqe->mapping.page_shift);
    }
    return qhca_key_check_region(card, who, wqe->mapping.addr,
                                 wqe->mapping.length, wqe->mapping.access);
}

static QhcaReason register_pages(QhcaCard *card, const QhcaAccessor *who,
                                 QhcaMpt *region, const QhcaSendWqe *wqe)
{
    unsigned shift = wqe->mapping.page_shift;
    uint64_t length = wqe->mapping.length;
    uint64_t iova = wqe->mapping.addr;
    uint64_t count;
    uint32_t offset;
    QhcaReason reason;

    if (region->kind != QHCA_MR_FAST) {
        return qhca_key_wrong_kind(card, who, region, "a fast region");
    }
    reason = qhca_key_check_invalid(card, who, region);
    if (!reason) {
        reason = check_mapping(card, who, wqe);
    }
    if (reason) {
        return reason;
    }
    offset = iova & ((UINT64_C(1) << shift) - 1);
    count = length ? qhca_pages_needed(offset, length, shift) : 0;
    if (count > region->pages.count) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
                               "MR 0x%x has room for %u pages, not %" PRIu64,
                               qhca_mpt_key(region), region->pages.count,
                               count);
    }
    if (count) {
        reason = qhca_pages_read_array(card, wqe->mapping.pages_addr,
                                       region->pages.addrs, count, shift);
    }
    if (reason) {
        return reason;
    }
    region->pages.offset = offset;
    region->pages.shift = shift;
    region->iova = iova;
    region->length = length;
    region->access = wqe->mapping.access;
    region->valid = true;
    return QHCA_OK;
}

QhcaReason qhca_key_remap(QhcaCard *card, const QhcaAccessor *who,
                          const QhcaSendWqe *wqe)
{
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt =
        qhca_key_find_any_tag(card, who, wqe->mapping.new_key, &reason);

    if (!mpt) {
        return reason;
    }
    reason = wqe->opcode == QHCA_WQE_BIND_MW ?
                 bind_window(card, who, mpt, wqe) :
                 register_pages(card, who, mpt, wqe);
    if (!reason) {
        mpt->tag = wqe->mapping.new_key & QHCA_KEY_TAG_MASK;
    }
    return reason;
}
