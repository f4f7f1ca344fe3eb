/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The counters of the vport, which keep RoCE apart from Ethernet, and those of
 * the port, which count all that is on the wire.
 */
#include "face/mlx5/eth/port.h"

void qhca_mlx5_put_traffic(uint8_t *counter, QhcaTraffic traffic)
{
    MLX5_SET64(traffic_counter, counter, packets, traffic.frames);
    MLX5_SET64(traffic_counter, counter, octets, traffic.bytes);
}

static QhcaReason query_vport_counter(QhcaCard *card, const QhcaMlx5Call *call)
{
    const QhcaPortStatistics *port = &card->port->statistics;

    if (MLX5_GET(query_vport_counter_in, call->in, clear)) {
        return qhca_mlx5_lacks(card, "counters that can be cleared");
    }
#define PUT(field, traffic)                                                   \
    qhca_mlx5_put_traffic(MLX5_AT(query_vport_counter_out, call->out, field), \
                          traffic)
    PUT(received_errors, port->eth_received.lost);
    PUT(received_eth_unicast, port->eth_received.passed[QHCA_UNICAST]);
    PUT(received_eth_multicast, port->eth_received.passed[QHCA_MULTICAST]);
    PUT(received_eth_broadcast, port->eth_received.passed[QHCA_BROADCAST]);
    PUT(received_ib_unicast, port->received.roce[QHCA_UNICAST]);
    PUT(received_ib_multicast, port->received.roce[QHCA_MULTICAST]);
    PUT(transmit_errors, port->eth_sent.lost);
    PUT(transmitted_eth_unicast, port->eth_sent.passed[QHCA_UNICAST]);
    PUT(transmitted_eth_multicast, port->eth_sent.passed[QHCA_MULTICAST]);
    PUT(transmitted_eth_broadcast, port->eth_sent.passed[QHCA_BROADCAST]);
    PUT(transmitted_ib_unicast, port->sent.roce[QHCA_UNICAST]);
    PUT(transmitted_ib_multicast, port->sent.roce[QHCA_MULTICAST]);
#undef PUT
    return qhca_mlx5_check_own_vport(card, call);
}

static QhcaReason query_vnic_env(QhcaCard *card, const QhcaMlx5Call *call)
{
    MLX5_SET64(vnic_diagnostic_statistics,
               MLX5_AT(query_vnic_env_out, call->out, vport_env),
               nic_receive_steering_discard, card->port->statistics.filtered);
    return qhca_mlx5_check_own_vport(card, call);
}

static QhcaTraffic total(const QhcaWireStatistics *wire)
{
    QhcaTraffic sum = { 0 };

    for (QhcaCast cast = 0; cast < QHCA_NUM_CASTS; cast++) {
        sum.frames += wire->all[cast].frames;
        sum.bytes += wire->all[cast].bytes;
    }
    return sum;
}

static void fill_ieee_802_3(const QhcaPortStatistics *port, uint8_t *set)
{
#define PUT(name, value) \
    MLX5_SET64(eth_802_3_cntrs_grp_data_layout, set, a_##name##_high, value)
    PUT(frames_transmitted_ok, total(&port->sent).frames);
    PUT(octets_transmitted_ok, total(&port->sent).bytes);
    PUT(multicast_frames_xmitted_ok, port->sent.all[QHCA_MULTICAST].frames);
    PUT(broadcast_frames_xmitted_ok, port->sent.all[QHCA_BROADCAST].frames);
    PUT(frames_received_ok, total(&port->received).frames);
    PUT(octets_received_ok, total(&port->received).bytes);
    PUT(multicast_frames_received_ok,
        port->received.all[QHCA_MULTICAST].frames);
    PUT(broadcast_frames_received_ok,
        port->received.all[QHCA_BROADCAST].frames);
    PUT(frame_too_long_errors, port->too_long);
#undef PUT
}

static void fill_rfc_2863(const QhcaCard *card, uint8_t *set)
{
    const QhcaPortStatistics *port = &card->port->statistics;

#define PUT(name, value) \
    MLX5_SET64(eth_2863_cntrs_grp_data_layout, set, if_##name##_high, value)
    PUT(in_octets, total(&port->received).bytes);
    PUT(in_ucast_pkts, port->received.all[QHCA_UNICAST].frames);
    PUT(in_multicast_pkts, port->received.all[QHCA_MULTICAST].frames);
    PUT(in_broadcast_pkts, port->received.all[QHCA_BROADCAST].frames);
    PUT(in_errors, port->too_short + port->too_long);
    PUT(out_octets, total(&port->sent).bytes);
    PUT(out_ucast_pkts, port->sent.all[QHCA_UNICAST].frames);
    PUT(out_multicast_pkts, port->sent.all[QHCA_MULTICAST].frames);
    PUT(out_broadcast_pkts, port->sent.all[QHCA_BROADCAST].frames);
    PUT(out_discards, port->eth_sent.lost.frames);
#undef PUT
}

static void fill_rfc_2819(const QhcaPortStatistics *port, uint8_t *set)
{
    uint8_t *sizes = MLX5_AT(eth_2819_cntrs_grp_data_layout, set,
                             ether_stats_pkts64octets_high);

#define PUT(name, value)                                                       \
    MLX5_SET64(eth_2819_cntrs_grp_data_layout, set, ether_stats_##name##_high, \
               value)
    PUT(octets, total(&port->received).bytes);
    PUT(pkts, total(&port->received).frames);
    PUT(multicast_pkts, port->received.all[QHCA_MULTICAST].frames);
    PUT(broadcast_pkts, port->received.all[QHCA_BROADCAST].frames);
    PUT(undersize_pkts, port->too_short);
    PUT(oversize_pkts, port->too_long);
#undef PUT
    for (unsigned i = 0; i < QHCA_NUM_FRAME_SIZES; i++) {
        sizes = qhca_put_be64(sizes, port->received.sizes[i]);
    }
}

static QhcaReason fill_priority(QhcaCard *card, uint32_t priority, uint8_t *set)
{
    const QhcaPortStatistics *port = &card->port->statistics;
    QhcaReason reason = qhca_check_range(card, "the priority in PPCNT",
                                         priority, 0, QHCA_NUM_PRIORITIES - 1);

    if (reason) {
        return reason;
    }
#define PUT(name, value) \
    MLX5_SET64(eth_per_prio_grp_data_layout, set, name##_high, value)
    PUT(rx_frames, port->received.priorities[priority].frames);
    PUT(rx_octets, port->received.priorities[priority].bytes);
    PUT(tx_frames, port->sent.priorities[priority].frames);
    PUT(tx_octets, port->sent.priorities[priority].bytes);
#undef PUT
    return QHCA_OK;
}

/* What stays zero cannot happen here, such as a bad FCS or a pause. */
QhcaReason qhca_mlx5_read_port_counters(QhcaCard *card, uint8_t *reg)
{
    uint8_t *set = MLX5_AT(ppcnt_reg, reg, counter_set);
    uint32_t group = MLX5_GET(ppcnt_reg, reg, grp);
    uint64_t downs = card->counters[QHCA_COUNTER_LINK_DOWNED];

    if (MLX5_GET(ppcnt_reg, reg, clr)) {
        return qhca_mlx5_lacks(card, "counters that can be cleared");
    }
    memset(set, 0, reg + MLX5_BYTES(ppcnt_reg) - set);
    switch (group) {
    case MLX5_IEEE_802_3_COUNTERS_GROUP:
        fill_ieee_802_3(&card->port->statistics, set);
        return QHCA_OK;
    case MLX5_RFC_2863_COUNTERS_GROUP:
        fill_rfc_2863(card, set);
        return QHCA_OK;
    case MLX5_RFC_2819_COUNTERS_GROUP:
        fill_rfc_2819(&card->port->statistics, set);
        return QHCA_OK;
    case MLX5_PER_PRIORITY_COUNTERS_GROUP:
        return fill_priority(card, MLX5_GET(ppcnt_reg, reg, prio_tc), set);
    case MLX5_PHYSICAL_LAYER_COUNTERS_GROUP:
        MLX5_SET(phys_layer_cntrs, set, link_down_events, downs);
        return QHCA_OK;
    case MLX5_INFINIBAND_PORT_COUNTERS_GROUP:
        MLX5_SET(ib_port_cntrs_grp_data_layout, set, link_downed_counter,
                 MIN(downs, UINT8_MAX));
        return QHCA_OK;
    default:
        return qhca_mlx5_lacks(card, "group 0x%x of the port's counters",
                               group);
    }
}

const QhcaMlx5Command qhca_mlx5_vport_counter_commands[] = {
    { MLX5_CMD_OP_QUERY_VPORT_COUNTER, query_vport_counter },
    { MLX5_CMD_OP_QUERY_VNIC_ENV, query_vnic_env },
    { 0 },
};
