/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow tables: their capabilities, commands and matches. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_STEERING_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_STEERING_H

#include "face/mlx5/layout/field.h"

enum {
    MLX5_FLOW_TABLE_TYPE_NIC_RX = 0,
    MLX5_FLOW_TABLE_TYPE_NIC_TX = 1,
    MLX5_FLOW_TABLE_TYPE_RDMA_RX = 7,
    MLX5_FLOW_TABLE_TYPE_RDMA_TX = 8,
    MLX5_FLOW_TABLE_MISS_ACTION_FWD = 1,
    MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN = 2,
    MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID = 0x1,
    MLX5_MATCH_OUTER_HEADERS = 0x1,
    MLX5_MATCH_MISC_PARAMETERS = 0x2,
    MLX5_MATCH_MISC_PARAMETERS_2 = 0x8,
    MLX5_MATCH_MISC_PARAMETERS_5 = 0x40,

    MLX5_FLOW_CONTEXT_ACTION_ALLOW = 0x1,
    MLX5_FLOW_CONTEXT_ACTION_DROP = 0x2,
    MLX5_FLOW_CONTEXT_ACTION_FWD_DEST = 0x4,
    MLX5_FLOW_CONTEXT_ACTION_COUNT = 0x8,
    MLX5_FLOW_CONTEXT_ACTION_PACKET_REFORMAT = 0x10,
    MLX5_FLOW_CONTEXT_ACTION_MOD_HDR = 0x40,
    MLX5_FLOW_CONTEXT_ACTION_CRYPTO_DECRYPT = 0x1000,
    MLX5_FLOW_CONTEXT_ACTION_CRYPTO_ENCRYPT = 0x2000,
    MLX5_FLOW_CONTEXT_ENCRYPT_DECRYPT_TYPE_MACSEC = 1,

    MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE = 1,
    MLX5_IFC_FLOW_DESTINATION_TYPE_TIR = 2,
    MLX5_IFC_FLOW_DESTINATION_TYPE_TABLE_TYPE = 0xa,

    MLX5_REFORMAT_TYPE_ADD_MACSEC = 0x11,
    MLX5_REFORMAT_TYPE_DEL_MACSEC = 0x12,

    MLX5_ACTION_TYPE_SET = 1,
    MLX5_ACTION_TYPE_COPY = 3,
    MLX5_ACTION_IN_FIELD_METADATA_REG_A = 0x49,
    MLX5_ACTION_IN_FIELD_METADATA_REG_B = 0x50,
    MLX5_ACTION_IN_FIELD_METADATA_REG_C_4 = 0x55,
    MLX5_ACTION_IN_FIELD_METADATA_REG_C_5 = 0x56,
};

MLX5_FIELD(cmd_hca_cap, log_max_flow_counter_bulk, 0x348, 8);
MLX5_FIELD(cmd_hca_cap, max_flow_counter_15_0, 0x350, 16);

MLX5_LAYOUT(flow_table_nic_cap, 0x8000);
MLX5_FIELD(flow_table_nic_cap, nic_rx_multi_path_tirs, 0x0, 1);
MLX5_FIELD(flow_table_nic_cap, log_max_packet_reformat_context, 0x2b, 5);
MLX5_FIELD(flow_table_nic_cap, max_encap_header_size, 0x36, 10);
MLX5_FIELD(flow_table_nic_cap, flow_table_properties_nic_receive, 0x200, 512);
MLX5_FIELD(flow_table_nic_cap, flow_table_properties_nic_receive_rdma, 0x400,
           512);
MLX5_FIELD(flow_table_nic_cap, flow_table_properties_nic_transmit, 0x800, 512);
MLX5_FIELD(flow_table_nic_cap, flow_table_properties_nic_transmit_rdma, 0xa00,
           512);

MLX5_LAYOUT(flow_table_prop_layout, 0x200);
MLX5_FIELD(flow_table_prop_layout, ft_support, 0x0, 1);
MLX5_FIELD(flow_table_prop_layout, flow_counter, 0x2, 1);
MLX5_FIELD(flow_table_prop_layout, flow_modify_en, 0x3, 1);
MLX5_FIELD(flow_table_prop_layout, modify_root, 0x4, 1);
MLX5_FIELD(flow_table_prop_layout, identified_miss_table_mode, 0x5, 1);
MLX5_FIELD(flow_table_prop_layout, flow_table_modify, 0x6, 1);
MLX5_FIELD(flow_table_prop_layout, table_miss_action_domain, 0x17, 1);
MLX5_FIELD(flow_table_prop_layout, log_max_ft_size, 0x22, 6);
MLX5_FIELD(flow_table_prop_layout, log_max_modify_header_context, 0x28, 8);
MLX5_FIELD(flow_table_prop_layout, max_modify_header_actions, 0x30, 8);
MLX5_FIELD(flow_table_prop_layout, max_ft_level, 0x38, 8);
MLX5_FIELD(flow_table_prop_layout, macsec_encrypt, 0x64, 1);
MLX5_FIELD(flow_table_prop_layout, macsec_decrypt, 0x65, 1);
MLX5_FIELD(flow_table_prop_layout, reformat_add_macsec, 0x68, 1);
MLX5_FIELD(flow_table_prop_layout, reformat_remove_macsec, 0x69, 1);
MLX5_FIELD(flow_table_prop_layout, log_max_ft_num, 0x78, 8);
MLX5_FIELD(flow_table_prop_layout, log_max_destination, 0x98, 8);
MLX5_FIELD(flow_table_prop_layout, log_max_flow, 0xb8, 8);
MLX5_FIELD(flow_table_prop_layout, ft_field_support, 0x100, 128);

MLX5_LAYOUT(flow_table_fields_supported, 0x80);
MLX5_FIELD(flow_table_fields_supported, outer_dmac, 0x0, 1);
MLX5_FIELD(flow_table_fields_supported, outer_smac, 0x1, 1);
MLX5_FIELD(flow_table_fields_supported, outer_ether_type, 0x2, 1);
MLX5_FIELD(flow_table_fields_supported, outer_ip_version, 0x3, 1);
MLX5_FIELD(flow_table_fields_supported, outer_first_prio, 0x4, 1);
MLX5_FIELD(flow_table_fields_supported, outer_first_cfi, 0x5, 1);
MLX5_FIELD(flow_table_fields_supported, outer_first_vid, 0x6, 1);
MLX5_FIELD(flow_table_fields_supported, outer_ipv4_ttl, 0x7, 1);
MLX5_FIELD(flow_table_fields_supported, outer_sip, 0xc, 1);
MLX5_FIELD(flow_table_fields_supported, outer_dip, 0xd, 1);
MLX5_FIELD(flow_table_fields_supported, outer_frag, 0xe, 1);
MLX5_FIELD(flow_table_fields_supported, outer_ip_protocol, 0xf, 1);
MLX5_FIELD(flow_table_fields_supported, outer_ip_ecn, 0x10, 1);
MLX5_FIELD(flow_table_fields_supported, outer_ip_dscp, 0x11, 1);
MLX5_FIELD(flow_table_fields_supported, outer_udp_sport, 0x12, 1);
MLX5_FIELD(flow_table_fields_supported, outer_udp_dport, 0x13, 1);
MLX5_FIELD(flow_table_fields_supported, outer_tcp_sport, 0x14, 1);
MLX5_FIELD(flow_table_fields_supported, outer_tcp_dport, 0x15, 1);
MLX5_FIELD(flow_table_fields_supported, outer_tcp_flags, 0x16, 1);

/* Every command for flow tables has these fields in the same places. */
MLX5_LAYOUT(destroy_flow_table_in, 0x200);
MLX5_FIELD(destroy_flow_table_in, other_vport, 0x40, 1);
MLX5_FIELD(destroy_flow_table_in, table_type, 0x80, 8);
MLX5_FIELD(destroy_flow_table_in, table_id, 0xa8, 24);

MLX5_LAYOUT(flow_table_context, 0x140);
MLX5_FIELD(flow_table_context, reformat_en, 0x0, 1);
MLX5_FIELD(flow_table_context, decap_en, 0x1, 1);
MLX5_FIELD(flow_table_context, sw_owner, 0x2, 1);
MLX5_FIELD(flow_table_context, termination_table, 0x3, 1);
MLX5_FIELD(flow_table_context, table_miss_action, 0x4, 4);
MLX5_FIELD(flow_table_context, level, 0x8, 8);
MLX5_FIELD(flow_table_context, log_size, 0x18, 8);
MLX5_FIELD(flow_table_context, table_miss_id, 0x28, 24);

MLX5_LAYOUT(create_flow_table_in, 0x200);
MLX5_FIELD(create_flow_table_in, flow_table_context, 0xc0, 320);

MLX5_LAYOUT(modify_flow_table_in, 0x200);
MLX5_FIELD(modify_flow_table_in, modify_field_select, 0x70, 16);
MLX5_FIELD(modify_flow_table_in, flow_table_context, 0xc0, 320);

MLX5_LAYOUT(create_flow_group_in, 0x2000);
MLX5_FIELD(create_flow_group_in, group_type, 0x8c, 4);
MLX5_FIELD(create_flow_group_in, start_flow_index, 0xe0, 32);
MLX5_FIELD(create_flow_group_in, end_flow_index, 0x120, 32);
MLX5_FIELD(create_flow_group_in, match_criteria_enable, 0x1f8, 8);
MLX5_FIELD(create_flow_group_in, match_criteria, 0x200, 4096);

MLX5_LAYOUT(create_flow_group_out, 0x80);
MLX5_FIELD(create_flow_group_out, group_id, 0x48, 24);

MLX5_LAYOUT(destroy_flow_group_in, 0x200);
MLX5_FIELD(destroy_flow_group_in, group_id, 0xc0, 32);

MLX5_LAYOUT(set_fte_in, 0x1a00);
MLX5_FIELD(set_fte_in, flow_index, 0x100, 32);
MLX5_FIELD(set_fte_in, flow_context, 0x200, 6144);

MLX5_LAYOUT(delete_fte_in, 0x200);
MLX5_FIELD(delete_fte_in, flow_index, 0x100, 32);

MLX5_LAYOUT(flow_context, 0x1800);
MLX5_FIELD(flow_context, group_id, 0x20, 32);
MLX5_FIELD(flow_context, flow_tag, 0x48, 24);
MLX5_FIELD(flow_context, action, 0x70, 16);
MLX5_FIELD(flow_context, extended_destination, 0x80, 1);
MLX5_FIELD(flow_context, encrypt_decrypt_type, 0x84, 4);
MLX5_FIELD(flow_context, destination_list_size, 0x88, 24);
MLX5_FIELD(flow_context, flow_counter_list_size, 0xa8, 24);
MLX5_FIELD(flow_context, packet_reformat_id, 0xc0, 32);
MLX5_FIELD(flow_context, modify_header_id, 0xe0, 32);
MLX5_FIELD(flow_context, encrypt_decrypt_obj_id, 0x120, 32);
MLX5_FIELD(flow_context, match_value, 0x200, 4096);
MLX5_FIELD(flow_context, destination, 0x1800, 0);

MLX5_LAYOUT(dest_format_struct, 0x40);
MLX5_FIELD(dest_format_struct, destination_type, 0x0, 8);
MLX5_FIELD(dest_format_struct, destination_id, 0x8, 24);
MLX5_FIELD(dest_format_struct, destination_table_type, 0x28, 8);

/* These follow the destinations, in entries of the same size. */
MLX5_LAYOUT(flow_counter_list, 0x40);
MLX5_FIELD(flow_counter_list, flow_counter_id, 0x0, 32);

MLX5_LAYOUT(alloc_flow_counter_in, 0x80);
MLX5_FIELD(alloc_flow_counter_in, flow_counter_bulk_log_size, 0x73, 5);
MLX5_FIELD(alloc_flow_counter_in, flow_counter_bulk, 0x78, 8);

MLX5_LAYOUT(query_flow_counter_in, 0x100);
MLX5_FIELD(query_flow_counter_in, clear, 0xc0, 1);
MLX5_FIELD(query_flow_counter_in, num_of_counters, 0xd0, 16);
MLX5_FIELD(query_flow_counter_in, flow_counter_id, 0xe0, 32);

MLX5_LAYOUT(query_flow_counter_out, 0x80);
MLX5_FIELD(query_flow_counter_out, flow_statistics, 0x80, 0);

MLX5_LAYOUT(alloc_packet_reformat_context_in, 0x120);
MLX5_FIELD(alloc_packet_reformat_context_in, packet_reformat_context, 0xe0, 64);

MLX5_LAYOUT(packet_reformat_context_in, 0x40);
MLX5_FIELD(packet_reformat_context_in, reformat_type, 0x0, 8);
MLX5_FIELD(packet_reformat_context_in, reformat_param_0, 0xc, 4);
MLX5_FIELD(packet_reformat_context_in, reformat_data_size, 0x16, 10);
MLX5_FIELD(packet_reformat_context_in, reformat_data, 0x30, 16);

MLX5_LAYOUT(alloc_modify_header_context_in, 0x80);
MLX5_FIELD(alloc_modify_header_context_in, table_type, 0x60, 8);
MLX5_FIELD(alloc_modify_header_context_in, num_of_actions, 0x78, 8);
MLX5_FIELD(alloc_modify_header_context_in, actions, 0x80, 0);

MLX5_LAYOUT(set_action_in, 0x40);
MLX5_FIELD(set_action_in, action_type, 0x0, 4);
MLX5_FIELD(set_action_in, field, 0x4, 12);
MLX5_FIELD(set_action_in, offset, 0x13, 5);
MLX5_FIELD(set_action_in, length, 0x1b, 5);
MLX5_FIELD(set_action_in, data, 0x20, 32);

/* Its first word is as above, and names the source. */
MLX5_LAYOUT(copy_action_in, 0x40);
MLX5_FIELD(copy_action_in, dst_field, 0x24, 12);
MLX5_FIELD(copy_action_in, dst_offset, 0x33, 5);

MLX5_LAYOUT(fte_match_param, 0x1000);
MLX5_FIELD(fte_match_param, misc_parameters, 0x200, 512);
MLX5_FIELD(fte_match_param, misc_parameters_2, 0x600, 512);
MLX5_FIELD(fte_match_param, misc_parameters_5, 0xc00, 512);

MLX5_LAYOUT(fte_match_set_misc, 0x200);
MLX5_FIELD(fte_match_set_misc, outer_ipv6_flow_label, 0xec, 20);

MLX5_LAYOUT(fte_match_set_misc2, 0x200);
MLX5_FIELD(fte_match_set_misc2, metadata_reg_c_5, 0xc0, 32);
MLX5_FIELD(fte_match_set_misc2, metadata_reg_c_4, 0xe0, 32);
MLX5_FIELD(fte_match_set_misc2, metadata_reg_a, 0x180, 32);
MLX5_FIELD(fte_match_set_misc2, macsec_syndrome, 0x1a8, 8);

/* A SecTAG, in this word and the next three. */
MLX5_LAYOUT(fte_match_set_misc5, 0x200);
MLX5_FIELD(fte_match_set_misc5, macsec_tag_0, 0x0, 32);

/* A match starts with this, for the outer headers. */
MLX5_LAYOUT(fte_match_set_lyr_2_4, 0x200);
MLX5_FIELD(fte_match_set_lyr_2_4, smac_47_16, 0x0, 32);
MLX5_FIELD(fte_match_set_lyr_2_4, ethertype, 0x30, 16);
MLX5_FIELD(fte_match_set_lyr_2_4, dmac_47_16, 0x40, 32);
MLX5_FIELD(fte_match_set_lyr_2_4, first_prio, 0x70, 3);
MLX5_FIELD(fte_match_set_lyr_2_4, first_cfi, 0x73, 1);
MLX5_FIELD(fte_match_set_lyr_2_4, first_vid, 0x74, 12);
MLX5_FIELD(fte_match_set_lyr_2_4, ip_protocol, 0x80, 8);
MLX5_FIELD(fte_match_set_lyr_2_4, ip_dscp, 0x88, 6);
MLX5_FIELD(fte_match_set_lyr_2_4, ip_ecn, 0x8e, 2);
MLX5_FIELD(fte_match_set_lyr_2_4, cvlan_tag, 0x90, 1);
MLX5_FIELD(fte_match_set_lyr_2_4, svlan_tag, 0x91, 1);
MLX5_FIELD(fte_match_set_lyr_2_4, frag, 0x92, 1);
MLX5_FIELD(fte_match_set_lyr_2_4, ip_version, 0x93, 4);
MLX5_FIELD(fte_match_set_lyr_2_4, tcp_flags, 0x97, 9);
MLX5_FIELD(fte_match_set_lyr_2_4, tcp_sport, 0xa0, 16);
MLX5_FIELD(fte_match_set_lyr_2_4, tcp_dport, 0xb0, 16);
MLX5_FIELD(fte_match_set_lyr_2_4, ttl_hoplimit, 0xd8, 8);
MLX5_FIELD(fte_match_set_lyr_2_4, udp_sport, 0xe0, 16);
MLX5_FIELD(fte_match_set_lyr_2_4, udp_dport, 0xf0, 16);
MLX5_FIELD(fte_match_set_lyr_2_4, src_ipv4_src_ipv6, 0x100, 128);
MLX5_FIELD(fte_match_set_lyr_2_4, dst_ipv4_dst_ipv6, 0x180, 128);

#endif
