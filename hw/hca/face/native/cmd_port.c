/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the port, its GIDs and its Ethernet rings. */
#include "face/native/command.h"
#include "port/link.h"
#include "qhca/port.h"
#include "verbs/port.h"

static QhcaReason query_port(QhcaCard *card, const void *input, void *output)
{
    struct qhca_port_attr *attr = output;

    memcpy(attr->permanent_mac, card->config.mac, QHCA_MAC_BYTES);
    attr->link_layer = QHCA_LINK_ETHERNET;
    attr->link_up = qhca_link_is_up(card);
    attr->speed_mbps = GUINT32_TO_LE(QHCA_PORT_SPEED_MBPS);
    return QHCA_OK;
}

static QhcaReason set_port(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_port *cmd = input;

    return qhca_port_configure(card, cmd->mac, GUINT16_FROM_LE(cmd->mtu),
                               GUINT32_FROM_LE(cmd->flags));
}

static QhcaReason set_gid(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_set_gid *cmd = input;
    QhcaGidInit init = {
        .flags = GUINT16_FROM_LE(cmd->flags),
        .vlan_id = GUINT16_FROM_LE(cmd->vlan_id),
        .secy = GUINT16_FROM_LE(cmd->secy),
    };

    memcpy(init.gid, cmd->gid, sizeof(init.gid));
    memcpy(init.mac, cmd->mac, sizeof(init.mac));
    return qhca_port_set_gid(card, GUINT16_FROM_LE(cmd->index), &init);
}

static QhcaReason clear_gid(QhcaCard *card, const void *input, void *output)
{
    return qhca_port_clear_gid(card, qhca_input_number(input));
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

    if (qhca_native(card)->eth.tx.entries) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "the Ethernet rings are started already");
    }
    reason = check_ring(card, &eth.tx);
    if (!reason) {
        reason = check_ring(card, &eth.rx);
    }
    if (!reason) {
        qhca_native(card)->eth = eth;
    }
    return reason;
}

static QhcaReason stop_eth(QhcaCard *card, const void *input, void *output)
{
    qhca_native(card)->eth = (QhcaEth){ 0 };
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
