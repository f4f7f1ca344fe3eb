/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mapping and unmapping the pages of on-demand regions. */
#include "verbs/memory.h"
#include "verbs/slice.h"

static QhcaMpt *get_on_demand_region(QhcaCard *card, uint32_t key,
                                     QhcaReason *reason)
{
    QhcaMpt *mpt = qhca_mr_get(card, key, reason);

    if (mpt && mpt->kind != QHCA_MR_ON_DEMAND) {
        *reason = QHCA_BAD_PARAMETER(card, "MR 0x%x is not an on-demand region",
                                     qhca_mpt_key(mpt));
        return NULL;
    }
    return mpt;
}

static QhcaReason read_page_entries(QhcaCard *card, uint64_t addr,
                                    uint64_t *entries, uint32_t count,
                                    unsigned shift)
{
    uint64_t reserved =
        ((UINT64_C(1) << shift) - 1) & ~(uint64_t)QHCA_PAGE_FLAGS;
    QhcaReason reason = card->face->read_addresses(card, addr, entries, count);

    for (uint32_t i = 0; !reason && i < count; i++) {
        if (entries[i] & reserved) {
            reason =
                qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                            "page entry 0x%" PRIx64 " is not aligned to 2^%u",
                            entries[i], shift);
        } else if (!(entries[i] & QHCA_PAGE_PRESENT)) {
            entries[i] = 0;
        }
    }
    return reason;
}

static QhcaReason check_mapping(QhcaCard *card, const QhcaMpt *mpt,
                                uint64_t iova, uint32_t count)
{
    unsigned shift = mpt->odp.shift;
    uint64_t first = iova >> shift;
    g_autofree char *what =
        g_strconcat("the count of ", card->command.name, NULL);
    QhcaReason reason =
        qhca_check_range(card, what, count, 1, QHCA_MAX_MAP_PAGES);

    if (reason) {
        return reason;
    }
    if (first << shift != iova) {
        return QHCA_BAD_PARAMETER(card,
                                  "MR 0x%x: 0x%" PRIx64
                                  " is not the start of a page of 2^%u bytes",
                                  qhca_mpt_key(mpt), iova, shift);
    }
    if (first < mpt->iova >> shift ||
        first + (count - 1) > (mpt->iova + (mpt->length - 1)) >> shift) {
        return QHCA_BAD_PARAMETER(
            card,
            "MR 0x%x: %u pages at 0x%" PRIx64 " are outside its %" PRIu64
            " bytes at 0x%" PRIx64,
            qhca_mpt_key(mpt), count, iova, mpt->length, mpt->iova);
    }
    return QHCA_OK;
}

QhcaReason qhca_mr_map(QhcaCard *card, uint32_t key, uint64_t iova,
                       uint32_t count, uint64_t array_addr)
{
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt = get_on_demand_region(card, key, &reason);
    g_autofree uint64_t *entries = NULL;
    unsigned shift;

    if (!mpt) {
        return reason;
    }
    reason = check_mapping(card, mpt, iova, count);
    if (reason) {
        return reason;
    }
    shift = mpt->odp.shift;
    entries = g_new(uint64_t, count);
    reason = read_page_entries(card, array_addr, entries, count, shift);
    if (reason) {
        return reason;
    }
    return qhca_odp_map(card, mpt->object.context, &mpt->odp, iova >> shift,
                        entries, count);
}

QhcaReason qhca_mr_unmap(QhcaCard *card, uint32_t key, uint64_t iova,
                         uint64_t length)
{
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt = get_on_demand_region(card, key, &reason);

    if (mpt && length) {
        uint64_t last = iova + MIN(length - 1, UINT64_MAX - iova);

        if (!qhca_odp_unmap(card, mpt->object.context, &mpt->odp,
                            iova >> mpt->odp.shift, last >> mpt->odp.shift,
                            QHCA_SLICE_PAGES)) {
            return QHCA_UNFINISHED;
        }
    }
    return reason;
}
