/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the port, its GIDs and its Ethernet rings. */
#include "face/native/command.h"
#include "port/link.h"
#include "port/state.h"

#define PORT_SPEED_MBPS 100000 /* nominal: the host sets the real pace */
#define MAX_VLAN_ID 4094

static QhcaReason query_port(QhcaCard *card, const void *input, void *output)
{
    struct qhca_port_attr *attr = output;

    memcpy(attr->permanent_mac, card->config.mac, QHCA_MAC_BYTES);
    attr->link_layer = QHCA_LINK_ETHERNET;
    attr->link_up = qhca_link_is_up(card);
    attr->speed_mbps = GUINT32_TO_LE(PORT_SPEED_MBPS);
    return QHCA_OK;
}

static const char *zero_or_group(bool zero)
{
    return zero ? "zero" : "a group's address";
}

static QhcaReason set_port(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_port *cmd = input;
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    uint16_t mtu = GUINT16_FROM_LE(cmd->mtu);

    if (flags & ~(QHCA_PORT_ENABLED | QHCA_PORT_PROMISCUOUS)) {
        return QHCA_BAD_PARAMETER(
            card, "unknown port flags 0x%x",
            flags & ~(QHCA_PORT_ENABLED | QHCA_PORT_PROMISCUOUS));
    }
    if (mtu < QHCA_ETH_MIN_MTU || mtu > QHCA_ETH_MAX_MTU) {
        return QHCA_BAD_PARAMETER(card, "MTU %u is not from %u to %u", mtu,
                                  QHCA_ETH_MIN_MTU, QHCA_ETH_MAX_MTU);
    }
    if (!qhca_mac_is_station(cmd->mac)) {
        return QHCA_BAD_PARAMETER(card, "the port's MAC is %s",
                                  zero_or_group(QHCA_IS_ZERO(cmd->mac)));
    }
    card->port->flags = flags;
    card->port->mtu = mtu;
    qhca_port_set_mac(card, cmd->mac);
    return QHCA_OK;
}

static QhcaReason check_gid_index(QhcaCard *card, uint32_t index)
{
    if (index >= card->config.max_gids) {
        return QHCA_BAD_PARAMETER(card, "GID index %u is not below max-gids=%u",
                                  index, card->config.max_gids);
    }
    return QHCA_OK;
}

static QhcaReason parse_gid(QhcaCard *card, const struct qhca_cmd_set_gid *cmd,
                            QhcaGidEntry *entry)
{
    unsigned flags = GUINT16_FROM_LE(cmd->flags);
    uint16_t vlan_id = GUINT16_FROM_LE(cmd->vlan_id);
    uint16_t secy = GUINT16_FROM_LE(cmd->secy);
    QhcaReason reason =
        qhca_check_flags(card, flags, QHCA_GID_VLAN | QHCA_GID_MACSEC);

    if (!reason) {
        reason =
            qhca_check_range(card, "a GID's VLAN", vlan_id, 0, MAX_VLAN_ID);
    }
    if (reason) {
        return reason;
    }
    if (vlan_id && !(flags & QHCA_GID_VLAN)) {
        return QHCA_BAD_PARAMETER(
            card, "a GID has VLAN %u, but not the flag VLAN", vlan_id);
    }
    if (secy && !(flags & QHCA_GID_MACSEC)) {
        return QHCA_BAD_PARAMETER(
            card, "a GID has SecY %u, but not the flag MACSEC", secy);
    }
    if (QHCA_IS_ZERO(cmd->gid) || qhca_gid_is_group(cmd->gid)) {
        return QHCA_BAD_PARAMETER(card, "GID %s is %s",
                                  qhca_address_text(cmd->gid).text,
                                  zero_or_group(QHCA_IS_ZERO(cmd->gid)));
    }
    if (!qhca_mac_is_station(cmd->mac)) {
        return QHCA_BAD_PARAMETER(card, "the MAC of GID %s is %s",
                                  qhca_address_text(cmd->gid).text,
                                  zero_or_group(QHCA_IS_ZERO(cmd->mac)));
    }
    if (flags & QHCA_GID_MACSEC && !qhca_secy_find(card, secy)) {
        return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                           "GID %s names SecY %u, which does not exist",
                           qhca_address_text(cmd->gid).text, secy);
    }
    memcpy(entry->gid, cmd->gid, QHCA_GID_BYTES);
    memcpy(entry->mac, cmd->mac, QHCA_MAC_BYTES);
    entry->has_vlan = flags & QHCA_GID_VLAN;
    entry->vlan_id = vlan_id;
    entry->secy = flags & QHCA_GID_MACSEC ? secy : QHCA_NO_SECY;
    return QHCA_OK;
}

static QhcaReason set_gid(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_gid *cmd = input;
    unsigned index = GUINT16_FROM_LE(cmd->index);
    QhcaReason reason = check_gid_index(card, index);
    QhcaGidEntry entry = { 0 };

    if (!reason) {
        reason = parse_gid(card, cmd, &entry);
    }
    if (!reason) {
        qhca_gid_set(card, index, &entry);
    }
    return reason;
}

static QhcaReason clear_gid(QhcaCard *card, const void *input, void *output)
{
    uint32_t index = qhca_input_number(input);
    QhcaReason reason = check_gid_index(card, index);

    if (!reason) {
        qhca_gid_clear(card, index);
    }
    return reason;
}

static QhcaReason check_ring(QhcaCard *card, const QhcaEthRing *ring)
{
    if (!qhca_is_power_of_2(ring->entries) ||
        ring->entries > QHCA_ETH_MAX_ENTRIES) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "an Ethernet ring has %u entries, but needs a power of two up to %u",
            ring->entries, QHCA_ETH_MAX_ENTRIES);
    }
    if (ring->addr % QHCA_ETH_DESC_BYTES) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_RING,
                           "an Ethernet ring at 0x%" PRIx64
                           " is not aligned to %u",
                           ring->addr, QHCA_ETH_DESC_BYTES);
    }
    if (ring->addr >
        UINT64_MAX - (uint64_t)ring->entries * QHCA_ETH_DESC_BYTES) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_RING,
                           "an Ethernet ring of %u entries at 0x%" PRIx64
                           " wraps around",
                           ring->entries, ring->addr);
    }
    return QHCA_OK;
}

static QhcaReason start_eth(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_start_eth *cmd = input;
    QhcaEth eth = {
        .tx.addr = GUINT64_FROM_LE(cmd->tx_addr),
        .tx.entries = GUINT32_FROM_LE(cmd->tx_entries),
        .rx.addr = GUINT64_FROM_LE(cmd->rx_addr),
        .rx.entries = GUINT32_FROM_LE(cmd->rx_entries),
    };
    QhcaReason reason;

    if (card->port->eth.tx.entries) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "the Ethernet rings are started already");
    }
    reason = check_ring(card, &eth.tx);
    if (!reason) {
        reason = check_ring(card, &eth.rx);
    }
    if (!reason) {
        card->port->eth = eth;
    }
    return reason;
}

static QhcaReason stop_eth(QhcaCard *card, const void *input, void *output)
{
    card->port->eth = (QhcaEth){ 0 };
    return QHCA_OK;
}

const QhcaCommand qhca_port_commands[] = {
    { QHCA_CMD_QUERY_PORT, query_port, QHCA_OUTPUT(qhca_port_attr) },
    { QHCA_CMD_SET_PORT, set_port, QHCA_INPUT(qhca_cmd_set_port) },
    { QHCA_CMD_SET_GID, set_gid, QHCA_INPUT(qhca_cmd_set_gid) },
    { QHCA_CMD_CLEAR_GID, clear_gid, QHCA_INPUT(qhca_cmd_object) },
    { QHCA_CMD_START_ETH, start_eth,
      .input_size = sizeof(struct qhca_cmd_start_eth) },
    { QHCA_CMD_STOP_ETH, stop_eth, .input_size = 0 },
    { 0 },
};
