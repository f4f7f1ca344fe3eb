/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The MAC addresses that the guest has lately sent IP packets to.
 *
 * An SMC-R client tells its server its MAC address only if it has RoCEv1, as
 * every ConnectX but this one does. The server then connects a QP to the MAC
 * address zero. But it has just spoken TCP with the client, and so has shown
 * the card the right one.
 */
#ifndef QHCA_HCA_FACE_MLX5_ETH_NEXT_HOP_H
#define QHCA_HCA_FACE_MLX5_ETH_NEXT_HOP_H

#include "port/state.h"

typedef struct QhcaMlx5NextHop {
    uint8_t address[QHCA_GID_BYTES];
    uint8_t mac[QHCA_MAC_BYTES];
    uint16_t vlan_id;
} QhcaMlx5NextHop;

/* By an address's last byte, so that those of one /24 displace no other. */
typedef QhcaMlx5NextHop QhcaMlx5NextHops[UINT8_MAX + 1];

/* Learns from a frame that the kernel sends. A process could tell it lies. */
void qhca_mlx5_note_next_hop(QhcaCard *card, const QhcaFrame *frame);
/* Fills in the destination's MAC address, if that is zero and is known. */
void qhca_mlx5_resolve_mac(const QhcaCard *card, QhcaAv *av);

#endif
