/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who gets what the port receives. */
#ifndef QHCA_HCA_PORT_STEER_H
#define QHCA_HCA_PORT_STEER_H

#include "wire/packet.h"

/*
 * The checks that every packet passes, looped back or not. @arrival has its
 * addresses and VLAN tag, and gets the rest but for the GRH. Its destination is
 * a joined group, or qhca_gid_is_local() with @dmac.
 */
bool qhca_steer_admit(QhcaCard *card, const QhcaPacket *packet,
                      const uint8_t *dmac, uint16_t secy, QhcaArrival *arrival);
void qhca_steer_deliver(QhcaCard *card, const QhcaPacket *packet,
                        const QhcaArrival *arrival);

/* Takes up a frame that was admitted by @entry, and then held by a fault. */
void qhca_steer_resume(QhcaCard *card, const uint8_t *bytes, size_t length,
                       QhcaGidBinding entry);

#endif
