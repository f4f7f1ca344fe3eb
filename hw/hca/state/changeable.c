/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changeable regions, with their lists of pages or keys. */
#include "state/memory.h"

#define SAVED_ENTRY_BYTES 20 /* at least */

void qhca_codec_link(QhcaCodec *c, QhcaKeyLink *link)
{
    qhca_codec_u64(c, &link->addr);
    qhca_codec_u32(c, &link->key);
    qhca_codec_u32(c, &link->generation);
}

void qhca_codec_changeable(QhcaCodec *c, QhcaMpt *mpt, uint8_t kind)
{
    mpt->kind = kind;
    mpt->max_pages = qhca_codec_count(c, mpt->max_pages,
                                      qhca_changeable_room(c->card, kind));
    qhca_codec_u32(c, &mpt->generation);
    qhca_codec_bool(c, &mpt->peer_may_invalidate);
    qhca_codec_u8(c, qhca_kind_is_indirect(kind) ? &mpt->indirect.shift :
                                                   &mpt->pages.shift);
}

/* Whether a list is to be made: it is in the stream, and has been paid for. */
static bool pay_for_list(QhcaCodec *c, const QhcaMpt *mpt, uint64_t count,
                         uint64_t saved_bytes, uint64_t price)
{
    QhcaContext *context = mpt->object.context;

    return qhca_codec_holds(c, count * saved_bytes) && c->loading && count &&
           qhca_codec_accept(c,
                             qhca_memory_exchange(c->card, context, 0, context,
                                                  count * price, true));
}

static void code_pages(QhcaCodec *c, QhcaMpt *mpt)
{
    uint32_t count = qhca_codec_count(c, mpt->pages.count, mpt->max_pages);

    if (pay_for_list(c, mpt, count, sizeof(uint64_t), sizeof(uint64_t))) {
        mpt->pages.addrs = g_new0(uint64_t, count);
        mpt->pages.count = count;
    }
    qhca_codec_addresses(c, mpt->pages.addrs, count, QHCA_MIN_PAGE_SHIFT,
                         QHCA_PAGE_FLAGS);
}

/* It lies at @end, or in a directory at any later slot. */
static void code_entry(QhcaCodec *c, const QhcaMpt *mpt, QhcaKeyEntry *entry,
                       uint64_t end)
{
    if (mpt->kind == QHCA_MPT_KEY_DIRECTORY) {
        entry->start = qhca_codec_count(c, entry->start, mpt->max_pages - 1);
        entry->length = 1;
    } else {
        entry->start = end;
        qhca_codec_u32(c, &entry->length);
    }
    qhca_codec_link(c, &entry->link);
    qhca_codec_require(c, entry->length && entry->start >= end,
                       "an entry is empty, or out of order");
}

static void code_entries(QhcaCodec *c, QhcaMpt *mpt)
{
    uint32_t count = qhca_codec_count(
        c, mpt->indirect.count, MIN(mpt->max_pages, QHCA_MAX_KEY_ENTRIES));
    uint64_t end = 0;

    if (pay_for_list(c, mpt, count, SAVED_ENTRY_BYTES, QHCA_PRICE_KEY_ENTRY)) {
        mpt->indirect.entries = g_new0(QhcaKeyEntry, count);
        mpt->indirect.count = count;
    }
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        QhcaKeyEntry *entry = &mpt->indirect.entries[i];

        code_entry(c, mpt, entry, end);
        end = entry->start + entry->length;
    }
}

static void code_list(QhcaCodec *c, QhcaMpt *mpt)
{
    if (qhca_kind_is_indirect(mpt->kind)) {
        code_entries(c, mpt);
    } else {
        code_pages(c, mpt);
    }
    qhca_codec_bool(c, &mpt->valid);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_key_check_restored(c->card, mpt));
    }
}

static void code_lists_of(QhcaCodec *c, const GPtrArray *regions, bool kernel)
{
    for (unsigned i = 0; i < regions->len && qhca_codec_ok(c); i++) {
        QhcaMpt *mpt = regions->pdata[i];

        if (qhca_kind_is_changeable(mpt->kind) &&
            mpt->object.context->kernel == kernel) {
            qhca_codec_enter(c, "MR", mpt->object.number);
            code_list(c, mpt);
        }
    }
}

/*
 * The kernel's lists may have taken the card's reserve. Nothing else could be
 * paid for after that, so they come last.
 */
void qhca_codec_changeable_pages(QhcaCodec *c)
{
    if (c->card->face->changes_keys) {
        g_autoptr(GPtrArray) regions = qhca_table_list(c->card, QHCA_OBJECT_MR);

        code_lists_of(c, regions, false);
        code_lists_of(c, regions, true);
    }
}
