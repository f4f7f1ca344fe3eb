/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rings of the Ethernet function. */
#ifndef QHCA_HCA_FACE_NATIVE_ETH_H
#define QHCA_HCA_FACE_NATIVE_ETH_H

#include "core/base.h"
#include "qhca/eth.h"

#define QHCA_ETH_DESC_BYTES 32

typedef struct QhcaEthRing {
    uint64_t addr;
    uint32_t entries; /* 0 while it is stopped */
    uint32_t producer;
    uint32_t consumer;
} QhcaEthRing;

typedef struct QhcaEth {
    QhcaEthRing tx;
    QhcaEthRing rx;
    bool tx_incomplete; /* the next frame's last descriptor is not posted */
    bool tx_discarding; /* the rest of a frame with too many descriptors */
    bool armed;
    bool completed; /* a descriptor, since the last interrupt */
} QhcaEth;

static inline bool qhca_eth_tx_pending(const QhcaEth *eth)
{
    return eth->tx.producer != eth->tx.consumer && !eth->tx_incomplete;
}

/* A write to one of the QHCA_REG_ETH_* registers of a running card. */
void qhca_eth_write_register(QhcaCard *card, unsigned offset, uint32_t value);

#endif
