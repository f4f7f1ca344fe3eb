/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Descriptors of the Ethernet function. */
#ifndef QHCA_ETH_H
#define QHCA_ETH_H

#include "qhca/constants.h"
#include "qhca/types.h"

#define QHCA_ETH_MAX_ENTRIES 4096
#define QHCA_ETH_MAX_FRAGMENTS 20 /* descriptors of one frame */

/* The last word of a descriptor: zero it to post, the card sets it last. */
#define QHCA_ETH_DONE 0x80000000U
#define QHCA_ETH_REASON_MASK 0xffffU /* not 0: the frame was dropped */

#define QHCA_ETH_LAST 0x1 /* ends the frame */
/*
 * Transmit: add up the bytes from checksum_start on, and store the result at
 * checksum_start + checksum_offset. Receive: the TCP or UDP checksum is right.
 */
#define QHCA_ETH_CHECKSUM 0x2
/* Transmit: protect with this SecY, or drop. Receive: verified by it. */
#define QHCA_ETH_MACSEC 0x4

/* All but addr, length and QHCA_ETH_LAST is taken from a frame's first one. */
struct qhca_eth_tx_desc {
    qhca_le64 addr;
    qhca_le16 length;
    qhca_le16 flags;
    qhca_le16 secy;
    qhca_le16 checksum_start;
    qhca_le16 checksum_offset;
    uint8_t reserved[10];
    qhca_le32 status;
};
QHCA_ASSERT_SIZE(qhca_eth_tx_desc, 32);

/*
 * A frame fills as many buffers as it needs, or is dropped if too few are
 * posted. VLAN tags stay in the frame; the SecTAG and ICV of a verified one go.
 */
struct qhca_eth_rx_desc {
    qhca_le64 addr;
    qhca_le16 capacity;
    /* Written by the card, in every descriptor of the frame. */
    qhca_le16 length; /* in this buffer */
    qhca_le16 flags;
    qhca_le16 secy;
    uint8_t sci[8]; /* the sender's */
    qhca_le32 reserved;
    qhca_le32 status;
};
QHCA_ASSERT_SIZE(qhca_eth_rx_desc, 32);

#endif
