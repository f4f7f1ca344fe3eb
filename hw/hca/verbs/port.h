/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for the port, its GIDs and its multicast groups. */
#ifndef QHCA_HCA_VERBS_PORT_H
#define QHCA_HCA_VERBS_PORT_H

#include "queue/qp.h"

/* Nominal: the host sets the real pace. */
#define QHCA_PORT_SPEED_MBPS 100000

typedef struct QhcaGidInit {
    uint8_t gid[QHCA_GID_BYTES];
    uint8_t mac[QHCA_MAC_BYTES];
    uint16_t flags; /* QHCA_GID_*; without its flag, each of the next is 0 */
    uint16_t vlan_id;
    uint16_t secy;
} QhcaGidInit;

/* @mtu is Ethernet's, and @flags are QHCA_PORT_*. */
QhcaReason qhca_port_configure(QhcaCard *card,
                               const uint8_t mac[QHCA_MAC_BYTES], uint16_t mtu,
                               uint32_t flags);
QhcaReason qhca_port_set_gid(QhcaCard *card, uint32_t index,
                             const QhcaGidInit *init);
QhcaReason qhca_port_clear_gid(QhcaCard *card, uint32_t index);

/*
 * The QP takes the group's packets only under @secy if @flags is
 * QHCA_GID_MACSEC, and else only in clear. qhca_group_leave() undoes this.
 */
QhcaReason qhca_port_attach(QhcaCard *card, QhcaQp *qp,
                            const uint8_t group[QHCA_GID_BYTES], uint16_t flags,
                            uint16_t secy);

#endif
