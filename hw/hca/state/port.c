/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port and its GIDs. The link is the host's. */
#include "port/link.h"
#include "port/state.h"
#include "state/codec.h"

#define MAX_SERIAL (UINT64_C(1) << 62)

static bool is_possible_gid(const QhcaCard *card, const QhcaGidEntry *entry)
{
    bool protection_fits =
        entry->orphaned ?
            entry->secy < card->config.max_secys && !card->face->steered_secys :
            entry->secy == QHCA_NO_SECY || qhca_gid_may_name(card, entry->secy);

    return protection_fits && entry->serial <= card->port->gids.last_serial &&
           !QHCA_IS_ZERO(entry->gid) && !qhca_gid_is_group(entry->gid) &&
           qhca_mac_is_station(entry->mac) &&
           entry->vlan_id <= (entry->has_vlan ? QHCA_MAX_VLAN_ID : 0);
}

/* A QP takes packets by any entry with its serial, so those are one path. */
static bool shares_serial_rightly(const QhcaGidEntry *entries,
                                  const QhcaGidEntry *entry)
{
    for (const QhcaGidEntry *other = entries; other < entry; other++) {
        if (other->serial == entry->serial) {
            return memcmp(other->gid, entry->gid, QHCA_GID_BYTES) == 0 &&
                   other->vlan_id == entry->vlan_id &&
                   other->secy == entry->secy;
        }
    }
    return true;
}

/* Any values are safe: they only serve to look another entry up. */
static void code_withdrawn(QhcaCodec *c, QhcaGidEntry *entry)
{
    qhca_codec_bool(c, &entry->withdrawn);
    if (entry->withdrawn) {
        qhca_codec_bytes(c, entry->gid, sizeof(entry->gid));
        qhca_codec_u16(c, &entry->vlan_id);
    }
}

static void code_gid(QhcaCodec *c, QhcaGidEntry *entry)
{
    qhca_codec_u64(c, &entry->serial);
    if (!entry->serial) {
        if (c->card->face->steered_secys) {
            code_withdrawn(c, entry);
        }
        return;
    }
    qhca_codec_bytes(c, entry->gid, sizeof(entry->gid));
    qhca_codec_bytes(c, entry->mac, sizeof(entry->mac));
    qhca_codec_bool(c, &entry->has_vlan);
    qhca_codec_bool(c, &entry->orphaned);
    qhca_codec_u16(c, &entry->vlan_id);
    qhca_codec_u16(c, &entry->secy);
    qhca_codec_require(
        c,
        is_possible_gid(c->card, entry) &&
            shares_serial_rightly(c->card->port->gids.entries, entry),
        "the entry is impossible");
}

static void code_gids(QhcaCodec *c)
{
    QhcaGidTable *gids = &c->card->port->gids;
    uint64_t last_serial = gids->last_serial;

    /* A reset keeps this count, so check it before it is stored. */
    qhca_codec_u64(c, &last_serial);
    if (qhca_codec_require(c, last_serial <= MAX_SERIAL,
                           "too many GIDs have been set")) {
        gids->last_serial = last_serial;
    }
    for (unsigned i = 0; i < c->card->config.max_gids; i++) {
        qhca_codec_enter(c, "GID", i);
        code_gid(c, &gids->entries[i]);
    }
    if (qhca_codec_builds(c)) {
        qhca_gids_reindex(c->card);
    }
}

void qhca_codec_port(QhcaCodec *c)
{
    QhcaPort *port = c->card->port;
    uint8_t mac[QHCA_MAC_BYTES];

    qhca_codec_enter(c, "port", QHCA_PORT_NUMBER);
    c->link_was_up = qhca_codec_present(c, qhca_link_is_up(c->card));
    memcpy(mac, port->mac, sizeof(mac));
    qhca_codec_bytes(c, mac, sizeof(mac));
    qhca_codec_u16(c, &port->mtu);
    qhca_codec_u32(c, &port->flags);
    qhca_codec_require(
        c, port->mtu >= QHCA_ETH_MIN_MTU && port->mtu <= QHCA_ETH_MAX_MTU,
        "its settings have an impossible MTU");
    qhca_codec_require(c, !(port->flags & ~QHCA_PORT_FLAGS),
                       "its settings have unknown flags");
    qhca_codec_require(
        c, qhca_mac_is_station(mac) || qhca_mac_equal(mac, c->card->config.mac),
        "its settings have a MAC that is zero or a group's");
    if (qhca_codec_builds(c)) {
        qhca_port_set_mac(c->card, mac);
    }
    qhca_codec_events(c, &port->events, QHCA_EVENT_PORT_CHANGE,
                      QHCA_EVENT_PORT_CHANGE);
    c->card->face->code_ethernet(c);
    code_gids(c);
}

void qhca_codec_traffic(QhcaCodec *c, QhcaTraffic *traffic, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        qhca_codec_u64(c, &traffic[i].frames);
        qhca_codec_u64(c, &traffic[i].bytes);
    }
}

static void code_wire_statistics(QhcaCodec *c, QhcaWireStatistics *wire)
{
    qhca_codec_traffic(c, wire->all, QHCA_NUM_CASTS);
    qhca_codec_traffic(c, wire->priorities, QHCA_NUM_PRIORITIES);
    qhca_codec_u64s(c, wire->sizes, QHCA_NUM_FRAME_SIZES);
    qhca_codec_traffic(c, wire->roce, QHCA_NUM_CASTS);
}

static void code_eth_statistics(QhcaCodec *c, QhcaEthStatistics *frames)
{
    qhca_codec_traffic(c, frames->passed, QHCA_NUM_CASTS);
    qhca_codec_traffic(c, &frames->lost, 1);
}

void qhca_codec_port_statistics(QhcaCodec *c)
{
    QhcaPortStatistics *statistics = &c->card->port->statistics;

    code_wire_statistics(c, &statistics->sent);
    code_wire_statistics(c, &statistics->received);
    qhca_codec_u64(c, &statistics->too_short);
    qhca_codec_u64(c, &statistics->too_long);
    code_eth_statistics(c, &statistics->eth_sent);
    code_eth_statistics(c, &statistics->eth_received);
    qhca_codec_u64(c, &statistics->filtered);
}

void qhca_codec_announce_changes(QhcaCodec *c)
{
    QhcaCard *card = c->card;

    if (card->enabled && qhca_link_is_up(card) != c->link_was_up) {
        qhca_event_raise(card, &card->port->events, QHCA_EVENT_PORT_CHANGE);
    }
    if (c->mode != QHCA_LOAD_HANDOVER) {
        qhca_codec_exhaust_keys(card);
    }
}
