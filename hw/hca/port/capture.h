/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Showing looped-back packets to a host that captures the wire. */
#ifndef QHCA_HCA_PORT_CAPTURE_H
#define QHCA_HCA_PORT_CAPTURE_H

#include "wire/roce.h"

bool qhca_capture_is_on(QhcaCard *card);
/* As the frames that the link would have carried, had it no MACsec. */
void qhca_capture_loopback(QhcaCard *card, const QhcaGidEntry *source,
                           const QhcaPath *path, const QhcaPacket *packet,
                           const uint8_t *payload);

#endif
