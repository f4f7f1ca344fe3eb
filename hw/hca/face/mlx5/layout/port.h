/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port: its vport, registers and counters. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_PORT_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_PORT_H

#include "face/mlx5/layout/field.h"

enum {
    MLX5_NVPRT_LIST_TYPE_UC = 0,
    MLX5_NVPRT_LIST_TYPE_MC = 1,
    MLX5_NVPRT_LIST_TYPE_VLAN = 2,

    MLX5_REG_PMLP = 0x5002,
    MLX5_REG_PMTU = 0x5003,
    MLX5_REG_PTYS = 0x5004,
    MLX5_REG_PAOS = 0x5006,
    MLX5_REG_PFCC = 0x5007,
    MLX5_REG_PPCNT = 0x5008,
    MLX5_REG_PDDR = 0x5031,
    MLX5_REG_NODE_DESC = 0x6001,
    MLX5_REG_MCIA = 0x9014,
    MLX5_REG_MCQS = 0x9060,
    MLX5_REG_MCQI = 0x9061,
    MLX5_REG_MCAM = 0x907f,
    MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE = 0,
    MLX5_ACCESS_REGISTER_IN_OP_MOD_READ = 1,

    MLX5_PORT_UP = 1,
    MLX5_PORT_DOWN = 2,
    MLX5_PTYS_EN = 0x4,

    MLX5_IEEE_802_3_COUNTERS_GROUP = 0x0,
    MLX5_RFC_2863_COUNTERS_GROUP = 0x1,
    MLX5_RFC_2819_COUNTERS_GROUP = 0x2,
    MLX5_PER_PRIORITY_COUNTERS_GROUP = 0x10,
    MLX5_PHYSICAL_LAYER_COUNTERS_GROUP = 0x12,
    MLX5_INFINIBAND_PORT_COUNTERS_GROUP = 0x20,
};

/* Every command for a vport names it as this one does. */
MLX5_LAYOUT(query_nic_vport_context_in, 0x80);
MLX5_FIELD(query_nic_vport_context_in, other_vport, 0x40, 1);
MLX5_FIELD(query_nic_vport_context_in, vport_number, 0x50, 16);
MLX5_FIELD(query_nic_vport_context_in, allowed_list_type, 0x65, 3);

MLX5_LAYOUT(query_nic_vport_context_out, 0x880);
MLX5_FIELD(query_nic_vport_context_out, nic_vport_context, 0x80, 2048);

MLX5_LAYOUT(modify_nic_vport_context_in, 0x1000);
MLX5_FIELD(modify_nic_vport_context_in, field_select, 0x60, 32);
MLX5_FIELD(modify_nic_vport_context_in, nic_vport_context, 0x800, 2048);

MLX5_LAYOUT(modify_nic_vport_field_select, 0x20);
MLX5_FIELD(modify_nic_vport_field_select, mtu, 0x19, 1);
MLX5_FIELD(modify_nic_vport_field_select, promisc, 0x1b, 1);
MLX5_FIELD(modify_nic_vport_field_select, addresses_list, 0x1d, 1);
MLX5_FIELD(modify_nic_vport_field_select, roce_en, 0x1e, 1);

MLX5_LAYOUT(nic_vport_context, 0x800);
MLX5_FIELD(nic_vport_context, roce_en, 0x1f, 1);
MLX5_FIELD(nic_vport_context, mtu, 0x130, 16);
MLX5_FIELD(nic_vport_context, system_image_guid, 0x140, 64);
MLX5_FIELD(nic_vport_context, port_guid, 0x180, 64);
MLX5_FIELD(nic_vport_context, node_guid, 0x1c0, 64);
MLX5_FIELD(nic_vport_context, qkey_violation_counter, 0x340, 16);
MLX5_FIELD(nic_vport_context, promisc_uc, 0x780, 1);
MLX5_FIELD(nic_vport_context, promisc_mc, 0x781, 1);
MLX5_FIELD(nic_vport_context, promisc_all, 0x782, 1);
MLX5_FIELD(nic_vport_context, allowed_list_type, 0x785, 3);
MLX5_FIELD(nic_vport_context, allowed_list_size, 0x794, 12);
MLX5_FIELD(nic_vport_context, permanent_address, 0x7a0, 64);
MLX5_FIELD(nic_vport_context, current_uc_mac_address, 0x800, 0);

MLX5_LAYOUT(mac_address_layout, 0x40);
MLX5_FIELD(mac_address_layout, mac_addr_47_32, 0x10, 16);

MLX5_LAYOUT(query_vport_state_out, 0x80);
MLX5_FIELD(query_vport_state_out, admin_state, 0x78, 4);
MLX5_FIELD(query_vport_state_out, state, 0x7c, 4);

MLX5_LAYOUT(query_vport_counter_in, 0x100);
MLX5_FIELD(query_vport_counter_in, clear, 0xc0, 1);

MLX5_LAYOUT(query_vport_counter_out, 0x1080);
MLX5_FIELD(query_vport_counter_out, received_errors, 0x80, 128);
MLX5_FIELD(query_vport_counter_out, transmit_errors, 0x100, 128);
MLX5_FIELD(query_vport_counter_out, received_ib_unicast, 0x180, 128);
MLX5_FIELD(query_vport_counter_out, transmitted_ib_unicast, 0x200, 128);
MLX5_FIELD(query_vport_counter_out, received_ib_multicast, 0x280, 128);
MLX5_FIELD(query_vport_counter_out, transmitted_ib_multicast, 0x300, 128);
MLX5_FIELD(query_vport_counter_out, received_eth_broadcast, 0x380, 128);
MLX5_FIELD(query_vport_counter_out, transmitted_eth_broadcast, 0x400, 128);
MLX5_FIELD(query_vport_counter_out, received_eth_unicast, 0x480, 128);
MLX5_FIELD(query_vport_counter_out, transmitted_eth_unicast, 0x500, 128);
MLX5_FIELD(query_vport_counter_out, received_eth_multicast, 0x580, 128);
MLX5_FIELD(query_vport_counter_out, transmitted_eth_multicast, 0x600, 128);

MLX5_LAYOUT(traffic_counter, 0x80);
MLX5_FIELD(traffic_counter, packets, 0x0, 64);
MLX5_FIELD(traffic_counter, octets, 0x40, 64);

MLX5_LAYOUT(query_vnic_env_out, 0x1080);
MLX5_FIELD(query_vnic_env_out, vport_env, 0x80, 4096);

MLX5_LAYOUT(vnic_diagnostic_statistics, 0x1000);
MLX5_FIELD(vnic_diagnostic_statistics, nic_receive_steering_discard, 0x80, 64);

MLX5_LAYOUT(access_register_in, 0x80);
MLX5_FIELD(access_register_in, register_id, 0x50, 16);
MLX5_FIELD(access_register_in, register_data, 0x80, 0);

MLX5_LAYOUT(access_register_out, 0x80);
MLX5_FIELD(access_register_out, register_data, 0x80, 0);

/* Every register of a port names it as this one does. */
MLX5_LAYOUT(paos_reg, 0x80);
MLX5_FIELD(paos_reg, local_port, 0x8, 8);
MLX5_FIELD(paos_reg, admin_status, 0x14, 4);
MLX5_FIELD(paos_reg, oper_status, 0x1c, 4);
MLX5_FIELD(paos_reg, ase, 0x20, 1);

MLX5_LAYOUT(pmtu_reg, 0x80);
MLX5_FIELD(pmtu_reg, max_mtu, 0x20, 16);
MLX5_FIELD(pmtu_reg, admin_mtu, 0x40, 16);
MLX5_FIELD(pmtu_reg, oper_mtu, 0x60, 16);

MLX5_LAYOUT(ptys_reg, 0x200);
MLX5_FIELD(ptys_reg, an_disable_admin, 0x1, 1);
MLX5_FIELD(ptys_reg, proto_mask, 0x1d, 3);
MLX5_FIELD(ptys_reg, eth_proto_capability, 0x60, 32);
MLX5_FIELD(ptys_reg, eth_proto_admin, 0xc0, 32);
MLX5_FIELD(ptys_reg, eth_proto_oper, 0x120, 32);

MLX5_LAYOUT(pfcc_reg, 0x100);
MLX5_FIELD(pfcc_reg, pptx, 0x40, 1);
MLX5_FIELD(pfcc_reg, pfctx, 0x48, 8);
MLX5_FIELD(pfcc_reg, pprx, 0x60, 1);
MLX5_FIELD(pfcc_reg, pfcrx, 0x68, 8);

MLX5_LAYOUT(pddr_reg, 0x800);
MLX5_FIELD(pddr_reg, page_select, 0x38, 8);
MLX5_FIELD(pddr_reg, page_data, 0x40, 1984);

MLX5_LAYOUT(pddr_troubleshooting_page, 0x7c0);
MLX5_FIELD(pddr_troubleshooting_page, status_opcode, 0x20, 32);

MLX5_LAYOUT(pmlp_reg, 0x200);
MLX5_FIELD(pmlp_reg, width, 0x18, 8);
MLX5_FIELD(pmlp_reg, lane0_module_mapping, 0x20, 32);

MLX5_LAYOUT(mcia_reg, 0x480);
MLX5_FIELD(mcia_reg, module, 0x8, 8);
MLX5_FIELD(mcia_reg, i2c_device_address, 0x20, 8);
MLX5_FIELD(mcia_reg, device_address, 0x30, 16);
MLX5_FIELD(mcia_reg, size, 0x50, 16);
MLX5_FIELD(mcia_reg, dwords, 0x80, 1024);

MLX5_LAYOUT(mcam_reg, 0x240);
MLX5_FIELD(mcam_reg, access_reg_group, 0x18, 8);
MLX5_FIELD(mcam_reg, mng_access_reg_cap_mask, 0x40, 128);

MLX5_LAYOUT(mcam_access_reg, 0x80);
MLX5_FIELD(mcam_access_reg, mcqi, 0x1e, 1);
MLX5_FIELD(mcam_access_reg, mcqs, 0x1f, 1);

MLX5_LAYOUT(mcqs_reg, 0x80);
MLX5_FIELD(mcqs_reg, last_index_flag, 0x0, 1);
MLX5_FIELD(mcqs_reg, component_index, 0x10, 16);
MLX5_FIELD(mcqs_reg, identifier, 0x30, 16);

MLX5_LAYOUT(mcqi_reg, 0xc0);
MLX5_FIELD(mcqi_reg, read_pending_component, 0x0, 1);
MLX5_FIELD(mcqi_reg, component_index, 0x10, 16);
MLX5_FIELD(mcqi_reg, info_type, 0x5b, 5);
MLX5_FIELD(mcqi_reg, offset, 0x80, 32);
MLX5_FIELD(mcqi_reg, data, 0xc0, 0);

MLX5_LAYOUT(mcqi_version, 0x3e0);
MLX5_FIELD(mcqi_version, version, 0x20, 32);

MLX5_LAYOUT(ppcnt_reg, 0x800);
MLX5_FIELD(ppcnt_reg, grp, 0x1a, 6);
MLX5_FIELD(ppcnt_reg, clr, 0x20, 1);
MLX5_FIELD(ppcnt_reg, prio_tc, 0x3b, 5);
MLX5_FIELD(ppcnt_reg, counter_set, 0x40, 1984);

/* A counter of 64 bits starts at its high half. */
MLX5_LAYOUT(eth_802_3_cntrs_grp_data_layout, 0x7c0);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_frames_transmitted_ok_high, 0x0,
           32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_frames_received_ok_high, 0x40,
           32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_octets_transmitted_ok_high, 0x100,
           32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_octets_received_ok_high, 0x140,
           32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_multicast_frames_xmitted_ok_high,
           0x180, 32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_broadcast_frames_xmitted_ok_high,
           0x1c0, 32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_multicast_frames_received_ok_high,
           0x200, 32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_broadcast_frames_received_ok_high,
           0x240, 32);
MLX5_FIELD(eth_802_3_cntrs_grp_data_layout, a_frame_too_long_errors_high, 0x300,
           32);

MLX5_LAYOUT(eth_2863_cntrs_grp_data_layout, 0x7c0);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_in_octets_high, 0x0, 32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_in_ucast_pkts_high, 0x40, 32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_in_errors_high, 0xc0, 32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_out_octets_high, 0x140, 32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_out_ucast_pkts_high, 0x180, 32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_out_discards_high, 0x1c0, 32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_in_multicast_pkts_high, 0x240,
           32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_in_broadcast_pkts_high, 0x280,
           32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_out_multicast_pkts_high, 0x2c0,
           32);
MLX5_FIELD(eth_2863_cntrs_grp_data_layout, if_out_broadcast_pkts_high, 0x300,
           32);

MLX5_LAYOUT(eth_2819_cntrs_grp_data_layout, 0x7c0);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_octets_high, 0x40, 32);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_pkts_high, 0x80, 32);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_broadcast_pkts_high,
           0xc0, 32);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_multicast_pkts_high,
           0x100, 32);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_undersize_pkts_high,
           0x180, 32);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_oversize_pkts_high,
           0x1c0, 32);
MLX5_FIELD(eth_2819_cntrs_grp_data_layout, ether_stats_pkts64octets_high, 0x2c0,
           32);

MLX5_LAYOUT(eth_per_prio_grp_data_layout, 0x7c0);
MLX5_FIELD(eth_per_prio_grp_data_layout, rx_octets_high, 0x0, 32);
MLX5_FIELD(eth_per_prio_grp_data_layout, rx_frames_high, 0x100, 32);
MLX5_FIELD(eth_per_prio_grp_data_layout, tx_octets_high, 0x140, 32);
MLX5_FIELD(eth_per_prio_grp_data_layout, tx_frames_high, 0x240, 32);

MLX5_LAYOUT(phys_layer_cntrs, 0x7c0);
MLX5_FIELD(phys_layer_cntrs, link_down_events, 0x600, 32);

MLX5_LAYOUT(ib_port_cntrs_grp_data_layout, 0x140);
MLX5_FIELD(ib_port_cntrs_grp_data_layout, link_downed_counter, 0x18, 8);

#endif
