/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Indirect keys, whose memory is made of ranges of other keys. */
#include "memory/indirect.h"

/* The index of the first entry that ends after @place. */
static uint32_t search(const QhcaMpt *key, uint64_t place)
{
    uint32_t low = 0;
    uint32_t high = key->indirect.count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        const QhcaKeyEntry *entry = &key->indirect.entries[middle];

        if (entry->start + entry->length <= place) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const QhcaKeyEntry *qhca_indirect_find(const QhcaMpt *key, uint64_t place)
{
    uint32_t index = search(key, place);

    return index < key->indirect.count &&
                   key->indirect.entries[index].start <= place ?
               &key->indirect.entries[index] :
               NULL;
}

uint64_t qhca_indirect_reach(const QhcaMpt *key)
{
    const QhcaKeyEntry *last;
    uint64_t bytes;

    if (key->kind == QHCA_MPT_KEY_DIRECTORY) {
        return key->indirect.shift < 64 &&
                       g_uint64_checked_mul(&bytes, key->max_pages,
                                            UINT64_C(1)
                                                << key->indirect.shift) ?
                   bytes :
                   0;
    }
    if (!key->indirect.count) {
        return 0;
    }
    last = &key->indirect.entries[key->indirect.count - 1];
    return last->start + last->length;
}

/*
 * Each access checks the other key again. This check tells the driver of a bad
 * entry at once, and not in the middle of a message.
 */
static QhcaReason link_to(QhcaCard *card, const QhcaAccessor *who,
                          const QhcaMpt *key, QhcaSge range, QhcaKeyLink *link)
{
    QhcaAccessor user = *who;
    QhcaReason reason = QHCA_OK;
    const QhcaMpt *to = qhca_key_find_anywhere(card, who, range.key, &reason);
    QhcaSpan span;

    if (!to) {
        return reason;
    }
    user.pd = key->pd->object.number;
    *link = (QhcaKeyLink){ range.addr, range.key, to->generation };
    return qhca_key_follow(card, &user, key, link, 0, range.length,
                           key->access & QHCA_ACCESS_LOCAL_WRITE, &span);
}

/* Drivers pad a list with old entries, so it ends where the key does. */
static QhcaReason load_list(QhcaCard *card, const QhcaAccessor *who,
                            const QhcaMpt *list, const QhcaSge *ranges,
                            uint32_t count, GArray *entries)
{
    QhcaReason reason = QHCA_OK;
    uint64_t start = 0;

    for (uint32_t i = 0; i < count && start < list->length && !reason; i++) {
        QhcaKeyEntry entry = { .start = start };
        QhcaSge range = ranges[i];

        range.length = MIN(range.length, list->length - start);
        if (range.length) {
            entry.length = range.length;
            reason = link_to(card, who, list, range, &entry.link);
            g_array_append_val(entries, entry);
            start += range.length;
        }
    }
    return reason;
}

static void keep_entries(const QhcaMpt *key, uint32_t from, uint32_t to,
                         GArray *entries)
{
    if (from < to) {
        g_array_append_vals(entries, &key->indirect.entries[from], to - from);
    }
}

static QhcaReason load_slots(QhcaCard *card, const QhcaAccessor *who,
                             const QhcaMpt *directory, const QhcaSge *ranges,
                             uint64_t first, uint32_t count, GArray *entries)
{
    QhcaReason reason = QHCA_OK;

    keep_entries(directory, 0, search(directory, first), entries);
    for (uint32_t i = 0; i < count && !reason; i++) {
        QhcaKeyEntry entry = { .start = first + i, .length = 1 };
        QhcaSge start = { .addr = ranges[i].addr, .key = ranges[i].key };

        if (start.key) {
            reason = link_to(card, who, directory, start, &entry.link);
            g_array_append_val(entries, entry);
        }
    }
    keep_entries(directory, search(directory, first + count),
                 directory->indirect.count, entries);
    return reason;
}

QhcaReason qhca_indirect_load(QhcaCard *card, const QhcaAccessor *who,
                              QhcaMpt *next, const QhcaSge *ranges,
                              uint32_t first, uint32_t count)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(QhcaKeyEntry));
    QhcaReason reason;

    if (next->kind == QHCA_MPT_KEY_DIRECTORY) {
        reason = load_slots(card, who, next, ranges, first, count, entries);
    } else if (first) {
        reason = qhca_key_refuse(
            card, who, QHCA_REASON_WQE_MALFORMED,
            "MR 0x%x takes its list of keys whole, and not from entry %u on",
            qhca_mpt_key(next), first);
    } else {
        reason = load_list(card, who, next, ranges, count, entries);
    }
    if (reason) {
        return reason;
    }
    if (entries->len > QHCA_MAX_KEY_ENTRIES) {
        return qhca_key_refuse(card, who, QHCA_REASON_KEY_OUT_OF_RANGE,
                               "MR 0x%x would lead to %u keys, more than %d",
                               qhca_mpt_key(next), entries->len,
                               QHCA_MAX_KEY_ENTRIES);
    }
    next->indirect.count = entries->len;
    next->indirect.entries =
        g_memdup2(entries->data, entries->len * sizeof(QhcaKeyEntry));
    return QHCA_OK;
}
