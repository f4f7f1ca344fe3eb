/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Showing looped-back packets to a host that captures the wire. */
#include "port/capture.h"

#include "port/state.h"

static void capture_one(QhcaCard *card, const QhcaGidEntry *source,
                        const QhcaPath *path, const QhcaPacket *packet)
{
    /* A frame is built around its payload, and a coalesced one has no room. */
    uint8_t *copy = memcpy(card->port->scratch + QHCA_HEADROOM, packet->payload,
                           packet->payload_length);
    size_t length;
    const uint8_t *frame = qhca_roce_build(copy, source, path, packet, &length);

    card->ops->capture(card->host, frame, length);
}

bool qhca_capture_is_on(QhcaCard *card)
{
    return card->ops->capturing && card->ops->capturing(card->host);
}

void qhca_capture_loopback(QhcaCard *card, const QhcaGidEntry *source,
                           const QhcaPath *path, const QhcaPacket *packet,
                           const uint8_t *payload)
{
    QhcaPacket one;

    if (!qhca_capture_is_on(card)) {
        return;
    }
    one = *packet;
    one.coalesced = 0;
    one.payload_length /= 1 + packet->coalesced;
    for (uint32_t i = 0; i <= packet->coalesced; i++) {
        one.psn = packet->psn + i;
        one.ack_request = packet->ack_request && i == packet->coalesced;
        one.payload = payload + (size_t)i * one.payload_length;
        capture_one(card, source, path, &one);
    }
}
