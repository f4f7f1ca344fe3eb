/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading and writing the guest's memory. */
#include "bus/dma.h"

QhcaReason qhca_dma(QhcaCard *card, QhcaDirection direction, uint64_t addr,
                    void *data, size_t length)
{
    return direction == QHCA_TO_GUEST ?
               qhca_dma_write(card, addr, data, length) :
               qhca_dma_read(card, addr, data, length);
}

static bool wraps(uint64_t addr, size_t length)
{
    return length && addr + (length - 1) < addr;
}

static const char *dma_obstacle(QhcaCard *card)
{
    return card->ops->dma_obstacle ? card->ops->dma_obstacle(card->host) :
                                     "no RAM is there";
}

static QhcaReason dma_failed(QhcaCard *card, const char *verb, uint64_t addr,
                             size_t length)
{
    qhca_refuse(card, QHCA_REASON_DMA_FAILED,
                "cannot %s %zu bytes of guest memory at 0x%" PRIx64 ": %s",
                verb, length, addr,
                wraps(addr, length) ? "the range wraps around" :
                                      dma_obstacle(card));
    return QHCA_REASON_DMA_FAILED;
}

void qhca_fail_after_dma(QhcaCard *card, const char *cause)
{
    g_autofree char *text =
        g_strdup_printf("%s: %s", cause, dma_obstacle(card));

    qhca_fail(card, text);
}

QhcaReason qhca_dma_read(QhcaCard *card, uint64_t addr, void *data,
                         size_t length)
{
    if (wraps(addr, length) ||
        !card->ops->dma_read(card->host, addr, data, length)) {
        return dma_failed(card, "read", addr, length);
    }
    return QHCA_OK;
}

QhcaReason qhca_dma_write(QhcaCard *card, uint64_t addr, const void *data,
                          size_t length)
{
    if (wraps(addr, length) ||
        !card->ops->dma_write(card->host, addr, data, length)) {
        return dma_failed(card, "write", addr, length);
    }
    return QHCA_OK;
}

const uint8_t *qhca_dma_view(QhcaCard *card, uint64_t addr, size_t length)
{
    return card->ops->dma_view && !wraps(addr, length) ?
               card->ops->dma_view(card->host, addr, length) :
               NULL;
}
