/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a link's peers get a frame that its NIC sends. */
#ifndef HW_QHCA_SHM_SWITCH_H
#define HW_QHCA_SHM_SWITCH_H

#include "net/eth.h"

#include "shm_peer.h"

#define QHCA_SHM_MAX_PEERS 15
#define QHCA_SHM_STATIONS 256

/* A MAC address, and the peer that last sent from it. */
typedef struct QhcaShmStation {
    uint8_t mac[ETH_ALEN];
    QhcaShmPeer *peer;
} QhcaShmStation;

typedef struct QhcaShmSwitch {
    QhcaShmPeer peers[QHCA_SHM_MAX_PEERS];
    unsigned count;
    QhcaShmStation stations[QHCA_SHM_STATIONS];
    QhcaShmPeer *full; /* had no room for the last frame; or NULL */
    uint64_t dropped;  /* frames for stalled peers */
} QhcaShmSwitch;

void qhca_shm_switch_learn(QhcaShmSwitch *sw, QhcaShmPeer *from,
                           const uint8_t *frame, size_t length);
/* After false, no peer has got the frame, since sw->full has no room. */
bool qhca_shm_switch_send(QhcaShmSwitch *sw, const uint8_t *frame,
                          size_t length);

#endif
