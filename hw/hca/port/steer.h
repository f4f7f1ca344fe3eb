/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who gets what the port receives. */
#ifndef QHCA_HCA_PORT_STEER_H
#define QHCA_HCA_PORT_STEER_H

#include "port/flow_walk.h"
#include "port/state.h"

typedef enum QhcaDestination {
    QHCA_FOR_NOBODY, /* it was dropped, and counted */
    QHCA_FOR_TRANSPORT,
    QHCA_FOR_ETHERNET,
    QHCA_FOR_LATER, /* a fault holds it: see qhca_steer_held() */
} QhcaDestination;

/* A received frame. It lasts until the port takes the next one. */
typedef struct QhcaInbound {
    QhcaFrame frame; /* in clear */
    size_t wire_length;
    const QhcaRxSc *verifier; /* the channel that it came by, if protected */
    /* With QHCA_FOR_ETHERNET. If not, only a flow may take it. */
    bool for_interface;
    QhcaReceived roce; /* with QHCA_FOR_TRANSPORT */
} QhcaInbound;

/*
 * Checks a frame from the link, and says who is to get it. It takes MACsec off,
 * unless that is the flow tables' job.
 */
QhcaDestination qhca_steer_frame(QhcaCard *card, const uint8_t *bytes,
                                 size_t length, QhcaInbound *in);
/*
 * Goes on with a frame that the flow tables have verified, and have led to
 * those of RDMA. It is for Ethernet if it is not for the transport.
 */
QhcaDestination qhca_steer_verified(QhcaCard *card, QhcaInbound *in,
                                    QhcaFlowWalk *walk);
/* Parses a frame that a fault has released. Returns false if it is dropped. */
bool qhca_steer_held(QhcaCard *card, const QhcaHeldFrame *held,
                     QhcaReceived *received);

/*
 * The checks that every packet passes, looped back or not. @arrival has its
 * addresses and VLAN tag, and gets the rest but for the GRH. Its destination is
 * a joined group, or qhca_gid_is_local() with @dmac.
 */
bool qhca_steer_admit(QhcaCard *card, const QhcaPacket *packet,
                      const uint8_t *dmac, uint16_t secy, QhcaArrival *arrival);

#endif
