/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The MAC addresses that the guest has lately sent IP packets to. */
#include "face/mlx5/mlx5.h"

static QhcaMlx5NextHop *slot_of(const QhcaCard *card, const uint8_t *address)
{
    return &qhca_mlx5(card)->eth.next_hops[address[QHCA_GID_BYTES - 1]];
}

void qhca_mlx5_note_next_hop(QhcaCard *card, const QhcaFrame *frame)
{
    QhcaMlx5NextHop *hop = slot_of(card, frame->dgid);

    if (frame->ip && !frame->foreign_tags &&
        qhca_mac_is_station(frame->bytes)) {
        memcpy(hop->address, frame->dgid, QHCA_GID_BYTES);
        memcpy(hop->mac, frame->bytes, QHCA_MAC_BYTES);
        hop->vlan_id = frame->vlan_tci & QHCA_VLAN_ID_MASK;
    }
}

void qhca_mlx5_resolve_mac(const QhcaCard *card, QhcaAv *av)
{
    const QhcaMlx5NextHop *hop = slot_of(card, av->dgid);
    const QhcaGidEntry *source;

    if (!QHCA_IS_ZERO(av->dmac) || av->gid_index >= card->config.max_gids) {
        return;
    }
    source = &card->port->gids.entries[av->gid_index];
    /* What the guest sends to itself never comes to the card. */
    if (!memcmp(av->dgid, source->gid, QHCA_GID_BYTES)) {
        memcpy(av->dmac, source->mac, QHCA_MAC_BYTES);
    } else if (!memcmp(av->dgid, hop->address, QHCA_GID_BYTES) &&
               hop->vlan_id == source->vlan_id) {
        memcpy(av->dmac, hop->mac, QHCA_MAC_BYTES);
    }
}
