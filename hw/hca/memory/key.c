/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key check, which every access to user memory passes. */
#include "memory/key.h"

QhcaReason qhca_key_refuse(QhcaCard *card, const QhcaAccessor *who,
                           QhcaReason reason, const char *format, ...)
{
    char cause[160];
    va_list args;

    va_start(args, format);
    g_vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    return qhca_refuse(card, reason, "%s 0x%x: %s refused: %s",
                       who->qp ? "QP" : who->queue_kind,
                       who->qp ? who->qp->object.number : who->queue_number,
                       who->action, cause);
}

QhcaReason qhca_key_wrong_kind(QhcaCard *card, const QhcaAccessor *who,
                               const QhcaMpt *mpt, const char *wanted)
{
    return qhca_key_refuse(card, who, QHCA_REASON_KEY_WRONG_KIND,
                           "%s 0x%x is not %s", qhca_mpt_name(mpt),
                           qhca_mpt_key(mpt), wanted);
}

QhcaMpt *qhca_key_find_anywhere(QhcaCard *card, const QhcaAccessor *who,
                                uint32_t key, QhcaReason *reason)
{
    QhcaMpt *mpt = qhca_mpt_find(card, key);

    if (!mpt) {
        *reason = qhca_key_refuse(card, who, QHCA_REASON_KEY_UNKNOWN,
                                  "no MR or MW has key 0x%x", key);
    }
    return mpt;
}

/*
 * Linux 5.10 puts its QP for keys in one PD, and names that QP's page lists by
 * the physical key of another. Both are the kernel's own.
 */
static bool may_cross_pds(const QhcaAccessor *who, const QhcaMpt *mpt)
{
    return who->qp && who->qp->type == QHCA_QP_KEYS &&
           mpt->kind == QHCA_MR_PHYSICAL;
}

QhcaMpt *qhca_key_find_any_tag(QhcaCard *card, const QhcaAccessor *who,
                               uint32_t key, QhcaReason *reason)
{
    QhcaMpt *mpt = qhca_key_find_anywhere(card, who, key, reason);

    if (mpt && mpt->pd->object.number != who->pd && !may_cross_pds(who, mpt)) {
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

/* Checks this key alone, even if it leads to another. */
static QhcaReason check_key(QhcaCard *card, const QhcaAccessor *who,
                            uint32_t key, uint64_t addr, uint64_t length,
                            uint32_t rights, QhcaSpan *span)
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
    return QHCA_OK;
}

/* Each link leads further down this order, so a chain has at most two. */
static bool may_lead_to(const QhcaMpt *from, const QhcaMpt *to)
{
    switch (from->kind) {
    case QHCA_MPT_KEY_DIRECTORY:
        return to->kind == QHCA_MPT_CHANGEABLE;
    case QHCA_MPT_KEY_LIST:
        return !qhca_mpt_is_window(to) && !qhca_kind_is_indirect(to->kind);
    default:
        return !qhca_mpt_is_window(to);
    }
}

QhcaReason qhca_key_follow(QhcaCard *card, const QhcaAccessor *who,
                           const QhcaMpt *from, const QhcaKeyLink *link,
                           uint64_t skip, uint64_t length, bool write,
                           QhcaSpan *span)
{
    const QhcaMpt *to = qhca_mpt_find(card, link->key);
    QhcaReason reason;

    if (!to || to->generation != link->generation) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_KEY_NOT_VALID,
            "%s 0x%x leads to MR 0x%x, which has been changed or deregistered",
            qhca_mpt_name(from), qhca_mpt_key(from), link->key);
    }
    if (!may_lead_to(from, to)) {
        return qhca_key_wrong_kind(card, who, to,
                                   "a key that this one may lead to");
    }
    reason = check_key(card, who, link->key, link->addr, skip + length,
                       write ? QHCA_ACCESS_LOCAL_WRITE : 0, span);
    if (!reason) {
        span->offset += skip;
        span->ahead = length;
    }
    return reason;
}

QhcaReason qhca_key_check(QhcaCard *card, const QhcaAccessor *who, uint32_t key,
                          uint64_t addr, uint64_t length, uint32_t rights,
                          QhcaSpan *span)
{
    QhcaReason reason = check_key(card, who, key, addr, length, rights, span);
    const QhcaMpt *window;

    if (reason || !qhca_mpt_is_window(span->region)) {
        return reason;
    }
    window = span->region;
    if (!window->window.region) {
        return qhca_key_follow(card, who, window, &window->window.link,
                               span->offset, length, span->write, span);
    }
    span->region = window->window.region;
    span->offset += window->window.offset;
    return QHCA_OK;
}
