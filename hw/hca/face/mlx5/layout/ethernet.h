/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet queues: their capabilities, commands and entries. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_ETHERNET_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_ETHERNET_H

#include "face/mlx5/layout/field.h"

enum {
    MLX5_CAP_INLINE_MODE_NOT_REQUIRED = 2,
    MLX5_WQ_TYPE_CYCLIC = 1,

    /* An RQ's states have the same numbers. */
    MLX5_SQC_STATE_RST = 0,
    MLX5_SQC_STATE_RDY = 1,
    MLX5_SQC_STATE_ERR = 3,

    MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD = 0x2,
    MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID = 0x8,

    MLX5_TIRC_DISP_TYPE_DIRECT = 0,
    MLX5_TIRC_DISP_TYPE_INDIRECT = 1,
    /* Despite their names, these two let frames loop back. */
    MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST = 0x1,
    MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST = 0x2,

    MLX5_RX_HASH_FN_NONE = 0,
    MLX5_RX_HASH_FN_INVERTED_XOR8 = 1,
    MLX5_RX_HASH_FN_TOEPLITZ = 2,

    MLX5_HASH_FIELD_SEL_SRC_IP = 0x1,
    MLX5_HASH_FIELD_SEL_DST_IP = 0x2,
    MLX5_HASH_FIELD_SEL_L4_SPORT = 0x4,
    MLX5_HASH_FIELD_SEL_L4_DPORT = 0x8,
    MLX5_HASH_FIELD_SEL_IPSEC_SPI = 0x10,

    MLX5_L3_PROT_TYPE_IPV4 = 0,
    MLX5_L4_PROT_TYPE_TCP = 0,
};

MLX5_FIELD(cmd_hca_cap, vport_counters, 0x181, 1);
MLX5_FIELD(cmd_hca_cap, modify_rq_counter_set_id, 0x184, 1);
MLX5_FIELD(cmd_hca_cap, nic_flow_table, 0x1a6, 1);
MLX5_FIELD(cmd_hca_cap, mcam_reg, 0x1a9, 1);
MLX5_FIELD(cmd_hca_cap, eth_net_offloads, 0x21c, 1);
MLX5_FIELD(cmd_hca_cap, pad_tx_eth_packet, 0x262, 1);
MLX5_FIELD(cmd_hca_cap, nic_receive_steering_discard, 0x340, 1);
MLX5_FIELD(cmd_hca_cap, log_max_rq, 0x363, 5);
MLX5_FIELD(cmd_hca_cap, log_max_sq, 0x36b, 5);
MLX5_FIELD(cmd_hca_cap, log_max_tir, 0x373, 5);
MLX5_FIELD(cmd_hca_cap, log_max_tis, 0x37b, 5);
MLX5_FIELD(cmd_hca_cap, log_max_rqt, 0x38b, 5);
MLX5_FIELD(cmd_hca_cap, log_max_rqt_size, 0x393, 5);
MLX5_FIELD(cmd_hca_cap, log_max_wq_sz, 0x3db, 5);
MLX5_FIELD(cmd_hca_cap, log_max_vlan_list, 0x3eb, 5);
MLX5_FIELD(cmd_hca_cap, log_max_current_mc_list, 0x3f3, 5);
MLX5_FIELD(cmd_hca_cap, log_max_current_uc_list, 0x3fb, 5);

MLX5_LAYOUT(per_protocol_networking_offload_caps, 0x800);
MLX5_FIELD(per_protocol_networking_offload_caps, csum_cap, 0x0, 1);
MLX5_FIELD(per_protocol_networking_offload_caps, vlan_cap, 0x1, 1);
MLX5_FIELD(per_protocol_networking_offload_caps, self_lb_en_modifiable, 0x8, 1);
MLX5_FIELD(per_protocol_networking_offload_caps, max_lso_cap, 0xb, 5);
MLX5_FIELD(per_protocol_networking_offload_caps, wqe_inline_mode, 0x12, 2);
MLX5_FIELD(per_protocol_networking_offload_caps, rss_ind_tbl_cap, 0x14, 4);
MLX5_FIELD(per_protocol_networking_offload_caps, cqe_checksum_full, 0x23, 1);

MLX5_LAYOUT(tisc, 0x500);
MLX5_FIELD(tisc, tls_en, 0x1, 1);
MLX5_FIELD(tisc, transport_domain, 0x128, 24);
MLX5_FIELD(tisc, underlay_qpn, 0x148, 24);

MLX5_LAYOUT(create_tis_in, 0x600);
MLX5_FIELD(create_tis_in, ctx, 0x100, 1280);

MLX5_LAYOUT(sqc, 0x780);
MLX5_FIELD(sqc, allow_multi_pkt_send_wqe, 0x4, 1);
MLX5_FIELD(sqc, state, 0x8, 4);
MLX5_FIELD(sqc, hairpin, 0xe, 1);
MLX5_FIELD(sqc, user_index, 0x28, 24);
MLX5_FIELD(sqc, cqn, 0x48, 24);
MLX5_FIELD(sqc, packet_pacing_rate_limit_index, 0xf0, 16);
MLX5_FIELD(sqc, tis_lst_sz, 0x100, 16);
MLX5_FIELD(sqc, tis_num_0, 0x168, 24);
MLX5_FIELD(sqc, wq, 0x180, 1536);

MLX5_LAYOUT(create_sq_in, 0x880);
MLX5_FIELD(create_sq_in, ctx, 0x100, 1920);

MLX5_LAYOUT(modify_sq_in, 0x880);
MLX5_FIELD(modify_sq_in, sq_state, 0x40, 4);
MLX5_FIELD(modify_sq_in, modify_bitmask, 0x80, 64);
MLX5_FIELD(modify_sq_in, ctx, 0x100, 1920);

MLX5_LAYOUT(query_sq_out, 0x880);
MLX5_FIELD(query_sq_out, sq_context, 0x100, 1920);

MLX5_LAYOUT(rqc, 0x780);
MLX5_FIELD(rqc, delay_drop_en, 0x1, 1);
MLX5_FIELD(rqc, scatter_fcs, 0x2, 1);
MLX5_FIELD(rqc, vsd, 0x3, 1);
MLX5_FIELD(rqc, mem_rq_type, 0x4, 4);
MLX5_FIELD(rqc, state, 0x8, 4);
MLX5_FIELD(rqc, flush_in_error_en, 0xd, 1);
MLX5_FIELD(rqc, hairpin, 0xe, 1);
MLX5_FIELD(rqc, user_index, 0x28, 24);
MLX5_FIELD(rqc, cqn, 0x48, 24);
MLX5_FIELD(rqc, counter_set_id, 0x60, 8);
MLX5_FIELD(rqc, wq, 0x180, 1536);

MLX5_LAYOUT(create_rq_in, 0x880);
MLX5_FIELD(create_rq_in, ctx, 0x100, 1920);

MLX5_LAYOUT(modify_rq_in, 0x880);
MLX5_FIELD(modify_rq_in, rq_state, 0x40, 4);
MLX5_FIELD(modify_rq_in, modify_bitmask, 0x80, 64);
MLX5_FIELD(modify_rq_in, ctx, 0x100, 1920);

MLX5_LAYOUT(query_rq_out, 0x880);
MLX5_FIELD(query_rq_out, rq_context, 0x100, 1920);

/* The numbers of its RQs follow this, in 32 bits each. */
MLX5_LAYOUT(rqtc, 0x780);
MLX5_FIELD(rqtc, rqt_max_size, 0xb0, 16);
MLX5_FIELD(rqtc, rqt_actual_size, 0xd0, 16);

MLX5_LAYOUT(create_rqt_in, 0x880);
MLX5_FIELD(create_rqt_in, rqt_context, 0x100, 1920);

MLX5_LAYOUT(modify_rqt_in, 0x880);
MLX5_FIELD(modify_rqt_in, bitmask, 0x80, 64);
MLX5_FIELD(modify_rqt_in, ctx, 0x100, 1920);

MLX5_LAYOUT(rqt_bitmask, 0x40);
MLX5_FIELD(rqt_bitmask, rqn_list, 0x3f, 1);

MLX5_LAYOUT(tirc, 0x780);
MLX5_FIELD(tirc, disp_type, 0x20, 4);
MLX5_FIELD(tirc, tls_en, 0x24, 1);
MLX5_FIELD(tirc, packet_merge_mask, 0x94, 4);
MLX5_FIELD(tirc, inline_rqn, 0xe8, 24);
MLX5_FIELD(tirc, rx_hash_symmetric, 0x100, 1);
MLX5_FIELD(tirc, tunneled_offload_en, 0x102, 1);
MLX5_FIELD(tirc, indirect_table, 0x108, 24);
MLX5_FIELD(tirc, rx_hash_fn, 0x120, 4);
MLX5_FIELD(tirc, self_lb_block, 0x126, 2);
MLX5_FIELD(tirc, transport_domain, 0x128, 24);
MLX5_FIELD(tirc, rx_hash_toeplitz_key, 0x140, 320);
MLX5_FIELD(tirc, rx_hash_field_selector_outer, 0x280, 32);
MLX5_FIELD(tirc, rx_hash_field_selector_inner, 0x2a0, 32);

MLX5_LAYOUT(rx_hash_field_select, 0x20);
MLX5_FIELD(rx_hash_field_select, l3_prot_type, 0x0, 1);
MLX5_FIELD(rx_hash_field_select, l4_prot_type, 0x1, 1);
MLX5_FIELD(rx_hash_field_select, selected_fields, 0x2, 30);

MLX5_LAYOUT(create_tir_in, 0x880);
MLX5_FIELD(create_tir_in, ctx, 0x100, 1920);

MLX5_LAYOUT(modify_tir_in, 0x880);
MLX5_FIELD(modify_tir_in, bitmask, 0x80, 64);
MLX5_FIELD(modify_tir_in, ctx, 0x100, 1920);

MLX5_LAYOUT(modify_tir_bitmask, 0x40);
MLX5_FIELD(modify_tir_bitmask, self_lb_en, 0x3b, 1);
MLX5_FIELD(modify_tir_bitmask, hash, 0x3d, 1);
MLX5_FIELD(modify_tir_bitmask, packet_merge, 0x3f, 1);

/* inline_hdr is a length of 16 bits, and the first two bytes of the frame. */
MLX5_STRUCT(wqe_eth_seg, 16);
MLX5_MEMBER(wqe_eth_seg, cs_flags, 4, 1);
MLX5_MEMBER(wqe_eth_seg, mss, 6, 2);
MLX5_MEMBER(wqe_eth_seg, flow_table_metadata, 8, 4);
MLX5_MEMBER(wqe_eth_seg, inline_hdr, 12, 4);

enum {
    MLX5_ETH_WQE_L3_CSUM = 0x40,
    MLX5_ETH_WQE_L4_CSUM = 0x80,
};

MLX5_MEMBER(cqe64, rss_hash_result, 12, 4);
MLX5_MEMBER(cqe64, rss_hash_type, 16, 1);
MLX5_MEMBER(cqe64, check_sum, 20, 2);
MLX5_MEMBER(cqe64, hds_ip_ext, 28, 1);
MLX5_MEMBER(cqe64, ft_metadata, 36, 4);

/* The bits of a received frame's CQE. */
enum {
    MLX5_CQE_HASHED_IPV4 = 0x04, /* in rss_hash_type */
    MLX5_CQE_HASHED_IPV6 = 0x08,
    MLX5_CQE_HASHED_TCP = 0x40,
    MLX5_CQE_HASHED_UDP = 0x80,
    MLX5_CQE_HASHED_IPSEC = 0xc0,

    MLX5_CQE_L2_OK = 0x1, /* in hds_ip_ext */
    MLX5_CQE_L3_OK = 0x2,
    MLX5_CQE_L4_OK = 0x4,

    MLX5_CQE_VLAN_STRIPPED = 0x01, /* in l4_l3_hdr_type */
    MLX5_CQE_IS_IPV6 = 0x04,
    MLX5_CQE_IS_IPV4 = 0x08,
    MLX5_CQE_IS_TCP = 0x10,
    MLX5_CQE_IS_UDP = 0x20,
};

#endif
