/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading and writing the guest's memory. */
#ifndef QHCA_HCA_BUS_DMA_H
#define QHCA_HCA_BUS_DMA_H

#include "core/card.h"

typedef enum QhcaDirection {
    QHCA_FROM_GUEST,
    QHCA_TO_GUEST,
} QhcaDirection;

/* These count their own failures. */
QhcaReason qhca_dma(QhcaCard *card, QhcaDirection direction, uint64_t addr,
                    void *data, size_t length);
QhcaReason qhca_dma_read(QhcaCard *card, uint64_t addr, void *data,
                         size_t length);
QhcaReason qhca_dma_write(QhcaCard *card, uint64_t addr, const void *data,
                          size_t length);
/* NULL if the host gives none. It lasts until the card returns. */
const uint8_t *qhca_dma_view(QhcaCard *card, uint64_t addr, size_t length);
/* As qhca_fail(), and adds why the last DMA failed. */
void qhca_fail_after_dma(QhcaCard *card, const char *cause);

#endif
