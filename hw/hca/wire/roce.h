/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Building and parsing RoCEv2 frames. */
#ifndef QHCA_HCA_WIRE_ROCE_H
#define QHCA_HCA_WIRE_ROCE_H

#include "wire/frame.h"
#include "wire/packet.h"

#define QHCA_BTH_BYTES 12
#define QHCA_BTH_SOLICITED 0x80 /* these are in its second byte */
#define QHCA_BTH_MIGRATED 0x40  /* MigReq: no alternate path is armed */
#define QHCA_BTH_PAD_SHIFT 4
#define QHCA_BTH_PAD_MASK 0x3
#define QHCA_BTH_VERSION_MASK 0xf
#define QHCA_BTH_CONGESTION 4     /* the byte that switches may mark */
#define QHCA_BTH_BECN 0x40000000U /* in that byte, beside the QP number */
#define QHCA_BTH_ACK_REQUEST 0x80000000U /* beside the PSN */

#define QHCA_FETH_PLACEMENT_MASK 0xf
#define QHCA_FETH_SELECTIVITY_SHIFT 4
#define QHCA_FETH_SELECTIVITY_MASK 0x3

#define QHCA_CNP_RESERVED_BYTES 16
#define QHCA_ICRC_BYTES 4
#define QHCA_MAX_EXTENDED_BYTES 32 /* XRCETH and AtomicETH */
/* The most that an IP packet holds beside its payload. */
#define QHCA_ROCE_OVERHEAD                                             \
    (QHCA_IPV6_HEADER_BYTES + QHCA_UDP_HEADER_BYTES + QHCA_BTH_BYTES + \
     QHCA_MAX_EXTENDED_BYTES + QHCA_ICRC_BYTES)

/* The BTH and the headers that follow it, for these opcode flags. */
static inline size_t qhca_roce_header_bytes(uint32_t flags)
{
    return QHCA_BTH_BYTES + (flags & QHCA_HAS_DETH ? 8 : 0) +
           (flags & QHCA_HAS_XRCETH ? 4 : 0) + (flags & QHCA_HAS_FETH ? 4 : 0) +
           (flags & QHCA_HAS_RETH ? 16 : 0) +
           (flags & QHCA_HAS_ATOMICETH ? 28 : 0) +
           (flags & QHCA_HAS_AETH ? 4 : 0) +
           (flags & QHCA_HAS_ATOMICACKETH ? 8 : 0) +
           (flags & QHCA_HAS_IMMDT ? 4 : 0) + (flags & QHCA_HAS_IETH ? 4 : 0) +
           (flags & QHCA_IS_CNP ? QHCA_CNP_RESERVED_BYTES : 0);
}

/* Of an IP packet without options; @length stops before the ICRC. */
uint32_t qhca_icrc(const uint8_t *ip, size_t length, bool ipv4);

/* The length of the packet from its IP header to its ICRC. */
size_t qhca_roce_ip_length(const QhcaPath *path, const QhcaPacket *packet);
uint16_t qhca_roce_vlan_tci(const QhcaGidEntry *source, const QhcaPath *path);
void qhca_roce_build_grh(uint8_t grh[QHCA_GRH_BYTES], const QhcaPath *path,
                         const QhcaPacket *packet);

/* Builds a frame around the payload, where it lies, and returns its start. */
uint8_t *qhca_roce_build(uint8_t *payload, const QhcaGidEntry *source,
                         const QhcaPath *path, const QhcaPacket *packet,
                         size_t *length);

/* Checks all of a frame for which qhca_frame_is_roce() holds. */
QhcaReason qhca_roce_parse(QhcaCard *card, const QhcaFrame *frame,
                           QhcaPacket *packet);

/* One line for traces. */
typedef struct QhcaPacketText {
    char text[200];
} QhcaPacketText;

QhcaPacketText qhca_packet_text(const QhcaPacket *packet);

#endif
