/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an Ethernet MAC counts, since the last reset. Only the mlx5 face shows
 * these, so only its saved state has them.
 */
#ifndef QHCA_HCA_PORT_STATISTICS_H
#define QHCA_HCA_PORT_STATISTICS_H

#include "wire/frame.h"

#define QHCA_FCS_BYTES 4
#define QHCA_NUM_PRIORITIES 8
/* RFC 2819's six classes of size, and four more for jumbo frames. */
#define QHCA_NUM_FRAME_SIZES 10

typedef enum QhcaCast {
    QHCA_UNICAST,
    QHCA_MULTICAST,
    QHCA_BROADCAST,
    QHCA_NUM_CASTS,
} QhcaCast;

typedef struct QhcaTraffic {
    uint64_t frames;
    uint64_t bytes;
} QhcaTraffic;

typedef struct QhcaWireStatistics {
    /* These three count all frames as on a cable: padded, and with an FCS. */
    QhcaTraffic all[QHCA_NUM_CASTS];
    QhcaTraffic priorities[QHCA_NUM_PRIORITIES];
    uint64_t sizes[QHCA_NUM_FRAME_SIZES];
    QhcaTraffic roce[QHCA_NUM_CASTS];
} QhcaWireStatistics;

/* Frames that have left a raw packet QP, or that were steered to one. */
typedef struct QhcaEthStatistics {
    QhcaTraffic passed[QHCA_NUM_CASTS];
    QhcaTraffic lost;
} QhcaEthStatistics;

typedef struct QhcaPortStatistics {
    QhcaWireStatistics sent;
    QhcaWireStatistics received;
    uint64_t too_short; /* these two were received */
    uint64_t too_long;
    QhcaEthStatistics eth_sent;
    QhcaEthStatistics eth_received;
    uint64_t filtered; /* frames that steering led to no queue */
} QhcaPortStatistics;

static inline void qhca_traffic_add(QhcaTraffic *traffic, size_t length)
{
    traffic->frames++;
    traffic->bytes += length;
}

static inline void qhca_count_frame(QhcaTraffic casts[QHCA_NUM_CASTS],
                                    const uint8_t *frame, size_t length)
{
    QhcaCast cast = QHCA_UNICAST;

    if (qhca_mac_is_group(frame)) {
        cast = qhca_mac_is_broadcast(frame) ? QHCA_BROADCAST : QHCA_MULTICAST;
    }
    qhca_traffic_add(&casts[cast], length);
}

/* Each class starts at a power of two, but those at 65 and at 1519. */
static inline unsigned qhca_frame_size_class(size_t length)
{
    return length <= 64 ? 0 : qhca_log2(length) - 5 + (length > 1518);
}

static inline void qhca_count_on_wire(QhcaWireStatistics *wire,
                                      const uint8_t *frame, size_t length)
{
    size_t whole = MAX(length, QHCA_MIN_FRAME_BYTES) + QHCA_FCS_BYTES;
    unsigned priority = 0;

    if (length >= QHCA_ETH_HEADER_BYTES + QHCA_VLAN_TAG_BYTES &&
        qhca_get_be16(frame + QHCA_ETHERTYPE_OFFSET) == QHCA_ETHERTYPE_VLAN) {
        priority = qhca_get_be16(frame + QHCA_ETH_HEADER_BYTES) >>
                   QHCA_VLAN_PRIORITY_SHIFT;
    }
    qhca_count_frame(wire->all, frame, whole);
    qhca_traffic_add(&wire->priorities[priority], whole);
    wire->sizes[MIN(qhca_frame_size_class(whole), QHCA_NUM_FRAME_SIZES - 1)]++;
}

#endif
