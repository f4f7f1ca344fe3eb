/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory protection table: regions and windows. */
#include "memory/mpt.h"

QhcaMpt *qhca_mpt_find(const QhcaCard *card, uint32_t key)
{
    uint32_t number = key >> QHCA_KEY_TAG_BITS;
    QhcaMpt *mpt = qhca_table_find(card, QHCA_OBJECT_MR, number);

    return mpt ? mpt : qhca_table_find(card, QHCA_OBJECT_MW, number);
}

QhcaMpt *qhca_mpt_new(QhcaCard *card, QhcaKind table, QhcaPd *pd,
                      uint32_t number, QhcaReason *reason)
{
    QhcaMpt *mpt = qhca_object_new(card, table, pd->object.context, number,
                                   sizeof(*mpt), 0, reason);

    if (mpt) {
        mpt->tag = qhca_random(&card->random, QHCA_STREAM_KEY_TAGS + table,
                               card->tables[table].next_index);
        mpt->pd = pd;
        pd->object.users++;
    }
    return mpt;
}

void qhca_mpt_release(QhcaCard *card, QhcaMpt *mpt)
{
    switch (mpt->kind) {
    case QHCA_MR_PAGES:
    case QHCA_MR_FAST:
    case QHCA_MPT_CHANGEABLE:
        qhca_pages_free(card, mpt->object.context, &mpt->pages);
        break;
    case QHCA_MPT_KEY_LIST:
    case QHCA_MPT_KEY_DIRECTORY:
        qhca_memory_refund(card, mpt->object.context, qhca_mpt_list_bytes(mpt));
        g_free(mpt->indirect.entries);
        break;
    case QHCA_MR_DEVICE:
        mpt->dm.block->object.users--;
        break;
    case QHCA_MR_ON_DEMAND:
        qhca_odp_free(card, mpt->object.context, &mpt->odp);
        break;
    default:
        qhca_mpt_invalidate(mpt);
        break;
    }
    mpt->pd->object.users--;
}

uint32_t qhca_changeable_room(const QhcaCard *card, unsigned kind)
{
    /* An indirect key costs only its entries, and indirect.c limits those. */
    return qhca_kind_is_indirect(kind) ? UINT32_MAX :
                                         card->config.max_list_pages;
}

uint32_t qhca_region_rights(unsigned kind)
{
    uint32_t allowed = QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_REMOTE_CHANGE |
                       QHCA_ACCESS_REMOTE_READ;

    /* Nothing in a guest's RAM is persistent, so none has FLUSH_PERSISTENT. */
    if (kind != QHCA_MR_PHYSICAL) {
        allowed |= QHCA_ACCESS_FLUSH_GLOBAL | QHCA_ACCESS_MW_BIND;
    }
    return allowed;
}

bool qhca_region_access_valid(unsigned kind, uint32_t access)
{
    return !(access & ~qhca_region_rights(kind)) &&
           (!(access & QHCA_ACCESS_REMOTE_CHANGE) ||
            (access & QHCA_ACCESS_LOCAL_WRITE));
}

void qhca_mpt_invalidate(QhcaMpt *mpt)
{
    if (qhca_mpt_is_window(mpt) && mpt->valid) {
        qhca_stop_using(mpt->window.region);
        memset(&mpt->window, 0, sizeof(mpt->window));
    }
    mpt->generation++;
    mpt->valid = false;
}
