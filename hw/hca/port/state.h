/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the port. */
#ifndef QHCA_HCA_PORT_STATE_H
#define QHCA_HCA_PORT_STATE_H

#include "core/card.h"
#include "face/native/eth.h"
#include "port/gid.h"
#include "port/secy.h"
#include "port/port.h"

#define QHCA_ETH_MIN_MTU 68
#define QHCA_ETH_DEFAULT_MTU 1500

/* Around what is sent: for all headers, and for the pad, ICRC and ICV. */
#define QHCA_HEADROOM 128
#define QHCA_TAILROOM 64

#define QHCA_LOOPBACK_SLOTS 32
/* Some CPUs copy ten times slower to a few bytes past the source's alignment.
 */
#define QHCA_SLOT_ALIGNMENT 64
#define QHCA_SLOT_BYTES (QHCA_HEADROOM + QHCA_MAX_PATH_MTU + QHCA_TAILROOM)

typedef struct QhcaLink {
    bool carrier; /* as the host last said */
    bool flapped; /* held down by a fault */
    bool full;    /* the host said "wait" */
} QhcaLink;

/*
 * A packet is built in the first free slot, and keeps it if it loops back. A
 * train takes a slot for each of its packets, and their buffers as one.
 */
typedef struct QhcaSlot {
    QhcaPacket packet;
    QhcaArrival arrival;
} QhcaSlot;

struct QhcaPort {
    QhcaLink link; /* outlives a reset */
    uint8_t mac[QHCA_MAC_BYTES];
    uint16_t mtu;
    uint32_t flags; /* QHCA_PORT_* */
    QhcaEventSource events;
    QhcaGidTable gids;
    QhcaSecyTable secys;
    QhcaEth eth;

    /* Nothing stays in these from one call of the host to the next. */
    unsigned looped;
    QhcaSlot slots[QHCA_LOOPBACK_SLOTS];
    uint8_t slot_buffers[QHCA_LOOPBACK_SLOTS * QHCA_SLOT_BYTES +
                         QHCA_SLOT_ALIGNMENT];
    uint8_t scratch[QHCA_HEADROOM + QHCA_MAX_FRAME_BYTES + QHCA_TAILROOM];
    uint8_t decrypted[QHCA_MAX_FRAME_BYTES];
};

static inline size_t qhca_port_max_frame(const QhcaPort *port)
{
    return (size_t)port->mtu + QHCA_FRAME_OVERHEAD;
}

/* Also tells the host. */
void qhca_port_set_mac(QhcaCard *card, const uint8_t mac[QHCA_MAC_BYTES]);

#endif
