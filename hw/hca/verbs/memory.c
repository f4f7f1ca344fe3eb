/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making memory regions and windows. */
#include "verbs/memory.h"

#include "verbs/object.h"

static QhcaReason set_range(QhcaCard *card, QhcaMpt *mpt,
                            const QhcaMrInit *init)
{
    mpt->iova = init->iova;
    mpt->length = init->length;
    if (mpt->length && mpt->length - 1 > UINT64_MAX - mpt->iova) {
        return QHCA_BAD_PARAMETER(
            card, "a region of %" PRIu64 " bytes at 0x%" PRIx64 " wraps around",
            mpt->length, mpt->iova);
    }
    return QHCA_OK;
}

static void back_with_pages(QhcaMpt *mpt, QhcaPages *pages)
{
    if (pages) {
        mpt->pages = *pages;
        *pages = (QhcaPages){ 0 };
    } else {
        mpt->pages.shift = QHCA_MIN_PAGE_SHIFT;
    }
}

static QhcaReason back_with_room(QhcaCard *card, QhcaMpt *mpt, uint32_t pages)
{
    QhcaReason reason;

    if (!pages || pages > card->config.max_fast_reg_pages) {
        return QHCA_BAD_PARAMETER(
            card, "a fast region has 1 to max-fast-reg-pages=%u pages, not %u",
            card->config.max_fast_reg_pages, pages);
    }
    reason =
        qhca_memory_charge(card, mpt->object.context, pages * sizeof(uint64_t));
    if (!reason) {
        mpt->pages.addrs = g_new0(uint64_t, pages);
        mpt->pages.count = pages;
        mpt->pages.shift = QHCA_MIN_PAGE_SHIFT;
    }
    return reason;
}

static QhcaReason back_with_dm(QhcaCard *card, QhcaMpt *mpt,
                               const QhcaMrInit *init)
{
    uint32_t offset = init->dm_offset;
    QhcaReason reason = QHCA_OK;
    QhcaDm *dm = qhca_table_get(card, QHCA_OBJECT_DM, init->dm,
                                mpt->object.context, &reason);

    if (!dm) {
        return reason;
    }
    if (offset > dm->length || mpt->length > dm->length - offset) {
        return QHCA_BAD_PARAMETER(
            card, "%" PRIu64 " bytes at offset %u exceed a block of %u",
            mpt->length, offset, dm->length);
    }
    mpt->dm.block = dm;
    mpt->dm.offset = offset;
    dm->object.users++;
    return QHCA_OK;
}

static QhcaReason back_on_demand(QhcaCard *card, QhcaMpt *mpt, unsigned shift)
{
    QhcaReason reason =
        mpt->length ? qhca_check_page_shift(card, QHCA_REASON_CMD_BAD_PARAMETER,
                                            "an on-demand page", shift) :
                      QHCA_BAD_PARAMETER(card, "an on-demand region is empty");

    if (!reason) {
        qhca_odp_init(&mpt->odp, shift);
    }
    return reason;
}

/* The entry gets its kind only with its backing, so that it can be released. */
static QhcaReason back_region(QhcaCard *card, QhcaMpt *mpt,
                              const QhcaMrInit *init)
{
    QhcaReason reason = QHCA_OK;

    if (init->kind == QHCA_MR_PHYSICAL) {
        mpt->length = UINT64_MAX;
    } else if (init->kind == QHCA_MR_FAST) {
        reason = back_with_room(card, mpt, init->max_pages);
    } else {
        reason = set_range(card, mpt, init);
    }
    if (!reason && init->kind == QHCA_MR_PAGES) {
        back_with_pages(mpt, init->pages);
    } else if (!reason && init->kind == QHCA_MR_DEVICE) {
        reason = back_with_dm(card, mpt, init);
    } else if (!reason && init->kind == QHCA_MR_ON_DEMAND) {
        reason = back_on_demand(card, mpt, init->page_shift);
    }
    if (!reason) {
        mpt->kind = init->kind;
        mpt->valid = init->kind != QHCA_MR_FAST;
    }
    return reason;
}

static QhcaReason check_region(QhcaCard *card, unsigned kind, uint32_t access)
{
    static const uint64_t features[] = {
        [QHCA_MR_FAST] = QHCA_FEATURE_FAST_REG,
        [QHCA_MR_DEVICE] = QHCA_FEATURE_DEVICE_MEMORY,
        [QHCA_MR_ON_DEMAND] = QHCA_FEATURE_ODP,
    };

    if (!kind || kind >= G_N_ELEMENTS(features)) {
        return QHCA_BAD_PARAMETER(
            card, "there is no region of kind %u: the last is %u", kind,
            QHCA_MR_ON_DEMAND);
    }
    if (access & ~qhca_region_rights(kind)) {
        return QHCA_BAD_PARAMETER(
            card, "%s region cannot have the rights %s",
            kind == QHCA_MR_PHYSICAL ? "a physical" : "a",
            qhca_access_text(access & ~qhca_region_rights(kind)).text);
    }
    if (!qhca_region_access_valid(kind, access)) {
        return QHCA_BAD_PARAMETER(
            card, "a region with %s needs LOCAL_WRITE too",
            qhca_access_text(access & QHCA_ACCESS_REMOTE_CHANGE).text);
    }
    return qhca_require_features(card, features[kind]);
}

static QhcaReason check_global_rkey(QhcaCard *card, const QhcaPd *pd)
{
    if (!pd->object.context->kernel) {
        return QHCA_BAD_PARAMETER(
            card,
            "PD 0x%x is a process's, and only the kernel may give remote rights to physical memory",
            pd->object.number);
    }
    return qhca_require_features(card, QHCA_FEATURE_GLOBAL_RKEY);
}

/* The PD that @init names, if a region of @kind may have its rights. */
static QhcaPd *check_protection(QhcaCard *card, const QhcaMrInit *init,
                                unsigned kind, const QhcaContext *context,
                                QhcaReason *reason)
{
    uint32_t access = init->access;
    QhcaPd *pd;

    *reason = check_region(card, kind, access);
    if (*reason) {
        return NULL;
    }
    pd = qhca_table_get(card, QHCA_OBJECT_PD, init->pd, context, reason);
    if (pd && qhca_is_global_rkey(kind, access)) {
        *reason = check_global_rkey(card, pd);
    }
    return *reason ? NULL : pd;
}

QhcaMpt *qhca_mr_get(QhcaCard *card, uint32_t key, QhcaReason *reason)
{
    return qhca_table_get(card, QHCA_OBJECT_MR, key >> QHCA_KEY_TAG_BITS, NULL,
                          reason);
}

QhcaMpt *qhca_mr_get_unbound(QhcaCard *card, uint32_t key, QhcaReason *reason)
{
    QhcaMpt *old = qhca_mr_get(card, key, reason);

    if (old && old->object.users) {
        *reason = qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                              "MR 0x%x has %u windows bound to it",
                              qhca_mpt_key(old), old->object.users);
        return NULL;
    }
    return old;
}

static QhcaPd *check_creation(QhcaCard *card, const QhcaMrInit *init,
                              const QhcaMpt *replaced, QhcaReason *reason)
{
    return check_protection(card, init, init->kind,
                            replaced ? replaced->object.context : NULL, reason);
}

QhcaContext *qhca_mr_check(QhcaCard *card, const QhcaMrInit *init,
                           const QhcaMpt *replaced, QhcaReason *reason)
{
    QhcaPd *pd = check_creation(card, init, replaced, reason);

    if (!pd) {
        return NULL;
    }
    *reason = qhca_table_check_room(card, QHCA_OBJECT_MR);
    return *reason ? NULL : pd->object.context;
}

QhcaMpt *qhca_mr_create(QhcaCard *card, const QhcaMrInit *init,
                        QhcaMpt *replaced, QhcaReason *reason)
{
    QhcaPd *pd = check_creation(card, init, replaced, reason);
    QhcaMpt *mpt =
        pd ? qhca_mpt_new(card, QHCA_OBJECT_MR, pd, QHCA_ANY_NUMBER, reason) :
             NULL;

    if (!mpt) {
        return NULL;
    }
    *reason = back_region(card, mpt, init);
    mpt->access = init->access;
    if (!*reason && replaced) {
        qhca_object_destroy(card, QHCA_OBJECT_MR, replaced);
    }
    return qhca_object_keep_unless(card, QHCA_OBJECT_MR, mpt, *reason);
}

QhcaMpt *qhca_mr_create_changeable(QhcaCard *card, uint8_t kind, uint32_t pd,
                                   uint64_t room, QhcaReason *reason)
{
    QhcaPd *domain = qhca_table_get(card, QHCA_OBJECT_PD, pd, NULL, reason);
    QhcaMpt *mpt;

    if (!domain) {
        return NULL;
    }
    mpt = qhca_mpt_new(card, QHCA_OBJECT_MR, domain, QHCA_ANY_NUMBER, reason);
    if (mpt) {
        mpt->kind = kind;
        mpt->max_pages = MIN(room, qhca_changeable_room(card, kind));
    }
    if (mpt && kind == QHCA_MPT_CHANGEABLE) {
        mpt->pages.shift = QHCA_MIN_PAGE_SHIFT;
    }
    return mpt;
}

QhcaReason qhca_mr_protect(QhcaCard *card, QhcaMpt *mpt, const QhcaMrInit *init)
{
    QhcaReason reason;
    QhcaPd *pd =
        check_protection(card, init, mpt->kind, mpt->object.context, &reason);

    if (!pd) {
        return reason;
    }
    mpt->pd->object.users--;
    mpt->pd = pd;
    pd->object.users++;
    mpt->access = init->access;
    return QHCA_OK;
}

QhcaMpt *qhca_mw_create(QhcaCard *card, uint32_t pd, uint32_t type,
                        QhcaReason *reason)
{
    QhcaPd *domain;
    QhcaMpt *mpt;

    if (type != 1 && type != 2) {
        *reason =
            QHCA_BAD_PARAMETER(card, "a window has type 1 or 2, not %u", type);
        return NULL;
    }
    domain = qhca_table_get(card, QHCA_OBJECT_PD, pd, NULL, reason);
    mpt = domain ? qhca_mpt_new(card, QHCA_OBJECT_MW, domain, QHCA_ANY_NUMBER,
                                reason) :
                   NULL;
    if (mpt) {
        mpt->kind = type == 1 ? QHCA_MPT_WINDOW_1 : QHCA_MPT_WINDOW_2;
    }
    return mpt;
}
