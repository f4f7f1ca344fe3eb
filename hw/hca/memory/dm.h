/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory: blocks of the card's own memory, which a BAR shows. */
#ifndef QHCA_HCA_MEMORY_DM_H
#define QHCA_HCA_MEMORY_DM_H

#include "core/card.h"

typedef struct QhcaDm {
    QhcaObject object; /* its number is its offset in the BAR */
    uint32_t length;   /* as asked for */
    uint32_t extent;   /* what it takes of the BAR */
    uint8_t bytes[];
} QhcaDm;

/* 0 on a card without device memory. */
uint32_t qhca_dm_size(const QhcaConfig *config);

/* The blocks in the order of their offsets. */
GTree *qhca_dm_blocks_new(void);

/* The block that holds a byte of the BAR, or NULL. */
QhcaDm *qhca_dm_at(const QhcaCard *card, uint64_t offset);
/* Whether these bytes are whole pages of the BAR, and free. */
bool qhca_dm_has_room_at(const QhcaCard *card, uint64_t offset,
                         uint64_t extent);
/* Makes a block at such a place. */
QhcaDm *qhca_dm_new_at(QhcaCard *card, QhcaContext *context, uint32_t offset,
                       uint32_t length, uint32_t extent, QhcaReason *reason);
/* @length and @alignment are at most the size of the BAR. */
QhcaDm *qhca_dm_new(QhcaCard *card, QhcaContext *context, uint32_t length,
                    uint32_t alignment, QhcaReason *reason);
void qhca_dm_release(QhcaCard *card, QhcaDm *dm);

uint64_t qhca_dm_read(QhcaCard *card, uint64_t offset, unsigned size);
void qhca_dm_write(QhcaCard *card, uint64_t offset, uint64_t value,
                   unsigned size);

#endif
