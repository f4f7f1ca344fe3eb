/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A RoCE packet, parsed. */
#ifndef QHCA_HCA_WIRE_PACKET_H
#define QHCA_HCA_WIRE_PACKET_H

#include "wire/opcode.h"
#include "wire/path.h"

#define QHCA_MIN_PATH_MTU 256
#define QHCA_MAX_PATH_MTU 4096

/* The syndrome of the AETH: a kind, and a value in the low five bits. */
#define QHCA_AETH_KIND_MASK 0xe0
#define QHCA_AETH_VALUE_MASK 0x1f
#define QHCA_AETH_ACK 0x00
#define QHCA_AETH_RNR 0x20
#define QHCA_AETH_NAK 0x60
#define QHCA_ACK_NO_CREDITS (QHCA_AETH_ACK | 0x1f)
#define QHCA_ACK_WAIT (QHCA_AETH_ACK | 0) /* a credit count of 0 */
#define QHCA_NAK_SEQUENCE (QHCA_AETH_NAK | 0)
#define QHCA_NAK_INVALID_REQUEST (QHCA_AETH_NAK | 1)
#define QHCA_NAK_ACCESS (QHCA_AETH_NAK | 2)
#define QHCA_NAK_OPERATION (QHCA_AETH_NAK | 3)

/* Bytes that are still in the guest's memory. */
typedef struct QhcaView {
    const uint8_t *bytes;
    uint32_t length;
} QhcaView;

/* In host order. Only the headers that the opcode has are meaningful. */
typedef struct QhcaPacket {
    /* BTH */
    uint8_t opcode;
    bool solicited;
    bool ack_request;
    uint16_t pkey;
    uint32_t dest_qpn;
    uint32_t psn;
    /* DETH */
    uint32_t qkey;
    uint32_t source_qpn;
    /* XRCETH */
    uint32_t xrc_srqn;
    /* FETH */
    uint8_t flush_placement;
    uint8_t flush_selectivity;
    /* AETH */
    uint8_t syndrome;
    uint32_t msn;
    /* RETH and AtomicETH */
    uint32_t rkey;
    uint32_t dma_length;
    uint64_t addr;
    uint64_t swap_add;
    uint64_t compare;
    /* AtomicAckETH */
    uint64_t original;
    uint32_t immediate;
    uint32_t invalidate_key;
    /*
     * Middle packets that loop back may be coalesced into one: this many more
     * follow in the payload, with the next PSNs. No frame can set it.
     */
    uint32_t coalesced;
    /* Without the pad; at most QHCA_MAX_PATH_MTU a packet. */
    uint32_t payload_length;
    const uint8_t *payload;
    /* If not 0, a coalesced payload was not copied, and lies in these parts. */
    uint32_t num_views;
    const QhcaView *views;
} QhcaPacket;

#endif
