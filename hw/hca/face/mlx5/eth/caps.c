/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The capabilities of the Ethernet side. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/eth/port.h"

static unsigned log_limit(const QhcaCard *card, QhcaMlx5Kind kind)
{
    return qhca_log2(qhca_mlx5_limit(card, kind));
}

static void fill_general(const QhcaCard *card, uint8_t *caps)
{
#define SET(field, value) MLX5_SET(cmd_hca_cap, caps, field, value)
    SET(eth_net_offloads, 1);
    SET(nic_flow_table, 1);
    SET(mcam_reg, 1);
    SET(vport_counters, 1);
    SET(nic_receive_steering_discard, 1);
    SET(modify_rq_counter_set_id, 1);
    SET(pad_tx_eth_packet, 1);
    SET(log_max_tis, log_limit(card, QHCA_MLX5_TIS));
    SET(log_max_sq, log_limit(card, QHCA_MLX5_SQ));
    SET(log_max_rq, log_limit(card, QHCA_MLX5_RQ));
    SET(log_max_rqt, log_limit(card, QHCA_MLX5_RQT));
    SET(log_max_tir, log_limit(card, QHCA_MLX5_TIR));
    SET(log_max_rqt_size, qhca_log2(QHCA_MAX_RQ_TABLE_ENTRIES));
    SET(log_max_wq_sz, qhca_log2(card->config.max_wrs));
    SET(max_flow_counter_15_0, qhca_mlx5_limit(card, QHCA_MLX5_FLOW_COUNTER));
    SET(log_max_flow_counter_bulk, qhca_log2(QHCA_MLX5_MAX_QUERIED_COUNTERS));
    SET(log_max_current_uc_list, QHCA_MLX5_LOG_LIST_ENTRIES);
    SET(log_max_current_mc_list, QHCA_MLX5_LOG_LIST_ENTRIES);
    SET(log_max_vlan_list, QHCA_MLX5_LOG_LIST_ENTRIES);
#undef SET
}

static void fill_offloads(uint8_t *caps)
{
#define SET(field, value) \
    MLX5_SET(per_protocol_networking_offload_caps, caps, field, value)
    SET(csum_cap, 1);
    SET(cqe_checksum_full, 1);
    SET(vlan_cap, 1);
    SET(self_lb_en_modifiable, 1);
    SET(max_lso_cap, qhca_log2(QHCA_MAX_LARGE_SEND_BYTES));
    SET(wqe_inline_mode, MLX5_CAP_INLINE_MODE_NOT_REQUIRED);
    SET(rss_ind_tbl_cap, qhca_log2(QHCA_MAX_RQ_TABLE_ENTRIES));
#undef SET
}

static void fill_matched_fields(uint8_t *fields)
{
#define SET(field) \
    MLX5_SET(flow_table_fields_supported, fields, outer_##field, 1)
    SET(dmac);
    SET(smac);
    SET(ether_type);
    SET(first_prio);
    SET(first_cfi);
    SET(first_vid);
    SET(ip_version);
    SET(ip_protocol);
    SET(ip_dscp);
    SET(ip_ecn);
    SET(ipv4_ttl);
    SET(frag);
    SET(sip);
    SET(dip);
    SET(tcp_sport);
    SET(tcp_dport);
    SET(tcp_flags);
    SET(udp_sport);
    SET(udp_dport);
#undef SET
}

void qhca_mlx5_table_caps(const QhcaCard *card, uint8_t *caps)
{
    /* With these, Linux lets processes, ethtool and tc add rules. */
    bool chains = card->config.features & QHCA_FEATURE_RAW_PACKET;

#define SET(field, value) MLX5_SET(flow_table_prop_layout, caps, field, value)
    SET(ft_support, 1);
    SET(modify_root, 1);
    SET(flow_modify_en, chains);
    SET(identified_miss_table_mode, chains);
    SET(flow_table_modify, chains);
    SET(flow_counter, 1);
    SET(log_max_destination, qhca_log2(QHCA_MAX_ENTRY_RECEIVERS));
    SET(max_ft_level, QHCA_FLOW_LEVELS);
    SET(log_max_ft_size, QHCA_LOG_MAX_FLOW_TABLE_SIZE);
    SET(log_max_ft_num, log_limit(card, QHCA_MLX5_FLOW_TABLE));
    SET(log_max_flow, qhca_log2(QHCA_MAX_FLOW_ENTRIES));
#undef SET
    fill_matched_fields(
        MLX5_AT(flow_table_prop_layout, caps, ft_field_support));
}

void qhca_mlx5_eth_caps(const QhcaCard *card, unsigned group, uint8_t *caps)
{
    if (group == MLX5_CAP_GENERAL) {
        fill_general(card, caps);
    } else if (group == MLX5_CAP_ETHERNET_OFFLOADS) {
        fill_offloads(caps);
    } else if (group == MLX5_CAP_FLOW_TABLE) {
        MLX5_SET(flow_table_nic_cap, caps, nic_rx_multi_path_tirs, 1);
        qhca_mlx5_table_caps(card, MLX5_AT(flow_table_nic_cap, caps,
                                           flow_table_properties_nic_receive));
    }
}
