/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scatter and gather. */
#ifndef QHCA_HCA_MEMORY_BUFFERS_H
#define QHCA_HCA_MEMORY_BUFFERS_H

#include "memory/key.h"

/* A list of SGEs as one run of bytes, which holds the range. */
typedef struct QhcaBuffers {
    QhcaAccessor who;
    const QhcaSge *sges;
    unsigned count;
} QhcaBuffers;

QhcaReason qhca_buffers_check(QhcaCard *card, const QhcaBuffers *buffers,
                              uint32_t offset, uint32_t length,
                              uint32_t rights);
QhcaReason qhca_buffers_gather(QhcaCard *card, const QhcaBuffers *buffers,
                               uint32_t offset, uint8_t *data, uint32_t length);
/*
 * Like gathering, but leaves the bytes where they are if it can: @count says in
 * how many @views, of at most @room. With 0, they are still to be gathered.
 */
QhcaReason qhca_buffers_view(QhcaCard *card, const QhcaBuffers *buffers,
                             uint32_t offset, uint32_t length, QhcaView *views,
                             unsigned room, uint32_t *count);
QhcaReason qhca_buffers_scatter(QhcaCard *card, const QhcaBuffers *buffers,
                                uint32_t offset, const uint8_t *data,
                                uint32_t length, bool ends_message);

#endif
