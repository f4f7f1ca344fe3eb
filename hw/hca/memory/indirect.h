/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Indirect keys, whose memory is made of ranges of other keys.
 *
 * A key list joins ranges of any length, end to end. A key directory has slots
 * of one size, each with a changeable region or with none. It can cover a whole
 * address space, and an access to an empty slot is a page fault.
 */
#ifndef QHCA_HCA_MEMORY_INDIRECT_H
#define QHCA_HCA_MEMORY_INDIRECT_H

#include "memory/key.h"

/* Of one key. A directory's empty slots have no entry, and do not count. */
#define QHCA_MAX_KEY_ENTRIES 65536

/* A key has them in the order of their starts, and no two overlap. */
struct QhcaKeyEntry {
    uint64_t start; /* these two count a list's bytes, or a directory's slots */
    uint32_t length;
    QhcaKeyLink link;
};

/* The entry that holds the byte or slot @place, or NULL. */
const QhcaKeyEntry *qhca_indirect_find(const QhcaMpt *key, uint64_t place);

/*
 * Gives @next a new array of entries, in which @count @ranges are loaded from
 * the place @first on. The old array stays. A list skips a range of length 0. A
 * directory ignores lengths, and the key 0 leaves a slot empty.
 */
QhcaReason qhca_indirect_load(QhcaCard *card, const QhcaAccessor *who,
                              QhcaMpt *next, const QhcaSge *ranges,
                              uint32_t first, uint32_t count);

/* How many bytes the entries or slots have room for. */
uint64_t qhca_indirect_reach(const QhcaMpt *key);

#endif
