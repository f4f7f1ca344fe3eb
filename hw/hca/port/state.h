/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the port. */
#ifndef QHCA_HCA_PORT_STATE_H
#define QHCA_HCA_PORT_STATE_H

#include "port/gid.h"
#include "port/port.h"
#include "port/secy.h"
#include "port/statistics.h"
#include "wire/frame.h"

#define QHCA_PORT_FLAGS (QHCA_PORT_ENABLED | QHCA_PORT_PROMISCUOUS)
#define QHCA_ETH_MIN_MTU 68
#define QHCA_ETH_DEFAULT_MTU 1500

/* Around what is sent: for all headers, and for the pad, ICRC and ICV. */
#define QHCA_HEADROOM 128
#define QHCA_TAILROOM 64

#define QHCA_LOOPBACK_SLOTS 32
/*
 * Some CPUs copy ten times slower to an address that is a few bytes past the
 * source's alignment.
 */
#define QHCA_SLOT_ALIGNMENT 64
#define QHCA_SLOT_BYTES (QHCA_HEADROOM + QHCA_MAX_PATH_MTU + QHCA_TAILROOM)

typedef struct QhcaLink {
    bool carrier; /* as the host last said */
    bool flapped; /* held down by a fault */
    bool full;    /* the host said "wait" */
} QhcaLink;

typedef struct QhcaHeldFrame {
    GList link;
    int64_t release_ns;
    QhcaGidBinding entry; /* that admitted a received frame */
    size_t length;
    uint8_t bytes[];
} QhcaHeldFrame;

/* The frames of one direction that faults hold back. */
typedef struct QhcaDelayLine {
    GQueue waiting; /* by release time */
    GQueue due;
    QhcaHeldFrame *overtaken; /* waits only until the next frame has passed */
    QhcaTimer timer;
} QhcaDelayLine;

/* The state of the faults on the wire. See port/impair.h. */
typedef struct QhcaImpairments {
    QhcaDelayLine lines[2]; /* by QHCA_FAULT_TX and QHCA_FAULT_RX */
    int64_t link_free_ns;   /* when all that was sent has left, at that rate */
    QhcaTimer throttle;     /* runs while the rate limit says "wait" */
} QhcaImpairments;

struct QhcaPort {
    QhcaLink link; /* outlives a reset */
    uint8_t mac[QHCA_MAC_BYTES];
    uint16_t mtu;
    uint32_t flags; /* QHCA_PORT_* */
    QhcaEventSource events;
    QhcaGidTable gids;
    QhcaSecyTable secys;
    QhcaImpairments impairments;
    QhcaPortStatistics statistics;

    /* Nothing stays in these from one call of the host to the next. */
    unsigned looped; /* the slots in use */
    /*
     * A packet is built in the first free slot, and keeps it if it loops back.
     * Coalesced packets take a slot each, and use those slots' buffers as one.
     */
    QhcaReceived slots[QHCA_LOOPBACK_SLOTS];
    QhcaView slot_views[QHCA_LOOPBACK_SLOTS][QHCA_MAX_VIEWS];
    uint8_t slot_buffers[QHCA_LOOPBACK_SLOTS * QHCA_SLOT_BYTES +
                         QHCA_SLOT_ALIGNMENT];
    uint8_t scratch[QHCA_HEADROOM + QHCA_MAX_FRAME_BYTES + QHCA_TAILROOM];
    uint8_t decrypted[QHCA_MAX_FRAME_BYTES];
};

static inline size_t qhca_port_max_frame(const QhcaPort *port)
{
    return (size_t)port->mtu + QHCA_FRAME_OVERHEAD;
}

/* Whether a GID entry can be under this SecY. */
static inline bool qhca_gid_may_name(const QhcaCard *card, uint16_t secy)
{
    return card->face->steered_secys ? secy == QHCA_STEERED_SECY :
                                       qhca_secy_find(card, secy) != NULL;
}

/* Whether a QP has joined this multicast group. */
static inline bool qhca_port_has_group(const QhcaCard *card,
                                       const uint8_t group[QHCA_GID_BYTES])
{
    return g_tree_lookup(card->groups, group) != NULL;
}

/* Also tells the host. */
void qhca_port_set_mac(QhcaCard *card, const uint8_t mac[QHCA_MAC_BYTES]);

#endif
