/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port's life, and the paths that lead out of it. */
#include "port/port.h"

#include "port/impair.h"
#include "port/state.h"
#include "wire/roce.h"

void qhca_port_new(QhcaCard *card)
{
    QhcaPort *port = g_new0(QhcaPort, 1);

    card->port = port;
    port->link.carrier = true;
    port->events.eq = QHCA_DEFAULT_EQ;
    port->mtu = QHCA_ETH_DEFAULT_MTU;
    memcpy(port->mac, card->config.mac, QHCA_MAC_BYTES);
    qhca_gids_init(card);
    qhca_secys_init(card);
    qhca_fault_init_frames(card);
}

void qhca_port_set_mac(QhcaCard *card, const uint8_t mac[QHCA_MAC_BYTES])
{
    if (!qhca_mac_equal(card->port->mac, mac)) {
        memcpy(card->port->mac, mac, QHCA_MAC_BYTES);
        if (card->ops->mac_changed) {
            card->ops->mac_changed(card->host, mac);
        }
    }
}

void qhca_port_reset(QhcaCard *card)
{
    QhcaPort *port = card->port;

    qhca_event_cancel(card, &port->events);
    qhca_fault_discard_frames(card);
    qhca_gids_clear(card);
    qhca_secys_clear(card);
    qhca_port_set_mac(card, card->config.mac);
    port->mtu = QHCA_ETH_DEFAULT_MTU;
    port->flags = 0;
    port->statistics = (QhcaPortStatistics){ 0 };

    port->looped = 0;
}

void qhca_port_free(QhcaCard *card)
{
    qhca_event_cancel(card, &card->port->events);
    qhca_fault_discard_frames(card);
    qhca_gids_free(card);
    qhca_secys_free(card);
    g_clear_pointer(&card->port, g_free);
}

uint32_t qhca_port_active_mtu(const QhcaCard *card)
{
    uint32_t mtu = QHCA_MAX_PATH_MTU;

    while (mtu > QHCA_MIN_PATH_MTU &&
           mtu + QHCA_ROCE_OVERHEAD > card->port->mtu) {
        mtu /= 2;
    }
    return mtu;
}

static QhcaReason check_av(QhcaCard *card, const QhcaAv *av)
{
    if (av->type != QHCA_AV_ROCE) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_ADDRESS_VECTOR,
            "an address vector has type %u, but the only one is %d, for RoCE",
            av->type, QHCA_AV_ROCE);
    }
    if (av->has_reserved_bits) {
        return qhca_refuse(card, QHCA_REASON_BAD_ADDRESS_VECTOR,
                           "an address vector has reserved bits set");
    }
    if (av->sl > QHCA_MAX_SL) {
        return qhca_refuse(card, QHCA_REASON_BAD_ADDRESS_VECTOR,
                           "service level %u is above the highest, %d", av->sl,
                           QHCA_MAX_SL);
    }
    if (av->flow_label > QHCA_FLOW_LABEL_MASK) {
        return qhca_refuse(card, QHCA_REASON_BAD_ADDRESS_VECTOR,
                           "flow label 0x%x is above the highest, 0x%x",
                           av->flow_label, QHCA_FLOW_LABEL_MASK);
    }
    return QHCA_OK;
}

QhcaReason qhca_path_bind(QhcaCard *card, const QhcaAv *av, QhcaPath *path)
{
    QhcaReason reason = check_av(card, av);
    const QhcaGidEntry *source;

    if (reason) {
        return reason;
    }
    source = qhca_gid_choose(card, av->gid_index, &reason);
    if (!source) {
        return reason;
    }
    if (qhca_gid_is_ipv4(source->gid) != qhca_gid_is_ipv4(av->dgid)) {
        return qhca_refuse(card, QHCA_REASON_BAD_ADDRESS_VECTOR,
                           "GID %u (%s) cannot reach %s: another IP version",
                           source->index, qhca_address_text(source->gid).text,
                           qhca_address_text(av->dgid).text);
    }

    *path = (QhcaPath){
        .source = qhca_gid_binding(source),
        .sl = av->sl,
        .traffic_class = av->traffic_class,
        .hop_limit = av->hop_limit,
        .udp_source_port = av->udp_source_port,
        .flow_label = av->flow_label,
    };
    memcpy(path->sgid, source->gid, QHCA_GID_BYTES);
    memcpy(path->dgid, av->dgid, QHCA_GID_BYTES);
    memcpy(path->dmac, av->dmac, QHCA_MAC_BYTES);
    return QHCA_OK;
}

QhcaAv qhca_path_describe(const QhcaPath *path)
{
    QhcaAv av = {
        .type = QHCA_AV_ROCE,
        .sl = path->sl,
        .traffic_class = path->traffic_class,
        .hop_limit = path->hop_limit,
        .flow_label = path->flow_label,
        .gid_index = path->source.index,
        .udp_source_port = path->udp_source_port,
    };

    memcpy(av.dmac, path->dmac, QHCA_MAC_BYTES);
    memcpy(av.dgid, path->dgid, QHCA_GID_BYTES);
    return av;
}
