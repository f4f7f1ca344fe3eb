/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The init segment, capabilities, and the commands for the function as a whole.
 */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_FUNCTION_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_FUNCTION_H

#include "face/mlx5/layout/field.h"

/* The start of BAR 0. */
MLX5_MEMBER(init_seg, fw_rev, 0x0, 4);
MLX5_MEMBER(init_seg, cmdif_rev_fw_sub, 0x4, 4);
MLX5_MEMBER(init_seg, cmdq_addr_h, 0x10, 4);
MLX5_MEMBER(init_seg, cmdq_addr_l_sz, 0x14, 4);
MLX5_MEMBER(init_seg, cmd_dbell, 0x18, 4);
MLX5_MEMBER(init_seg, health, 0x200, 64);
MLX5_MEMBER(init_seg, internal_timer_h, 0x1000, 4);
MLX5_MEMBER(init_seg, internal_timer_l, 0x1004, 4);
MLX5_MEMBER(init_seg, health_counter, 0x1010, 4);

enum {
    MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED = 1,
    MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET = 7,
};

/* Groups of capabilities. */
enum {
    MLX5_CAP_GENERAL = 0,
    MLX5_CAP_ETHERNET_OFFLOADS = 1,
    MLX5_CAP_ODP = 2,
    MLX5_CAP_ATOMIC = 3,
    MLX5_CAP_ROCE = 4,
    MLX5_CAP_FLOW_TABLE = 7,
    MLX5_CAP_DEV_MEM = 15,
};

MLX5_LAYOUT(query_hca_cap_in, 0x80);
MLX5_FIELD(query_hca_cap_in, other_function, 0x40, 1);

MLX5_LAYOUT(query_hca_cap_out, 0x8080);
MLX5_FIELD(query_hca_cap_out, capability, 0x80, 32768);

MLX5_LAYOUT(set_hca_cap_in, 0x8080);
MLX5_FIELD(set_hca_cap_in, other_function, 0x40, 1);
MLX5_FIELD(set_hca_cap_in, capability, 0x80, 32768);

MLX5_LAYOUT(cmd_hca_cap, 0x800);
MLX5_FIELD(cmd_hca_cap, log_max_srq_sz, 0x80, 8);
MLX5_FIELD(cmd_hca_cap, log_max_qp_sz, 0x88, 8);
MLX5_FIELD(cmd_hca_cap, log_max_qp, 0x9b, 5);
MLX5_FIELD(cmd_hca_cap, log_max_srq, 0xab, 5);
MLX5_FIELD(cmd_hca_cap, log_max_cq_sz, 0xc8, 8);
MLX5_FIELD(cmd_hca_cap, log_max_cq, 0xdb, 5);
MLX5_FIELD(cmd_hca_cap, log_max_eq_sz, 0xe0, 8);
MLX5_FIELD(cmd_hca_cap, log_max_mkey, 0xea, 6);
MLX5_FIELD(cmd_hca_cap, log_max_eq, 0xfc, 4);
MLX5_FIELD(cmd_hca_cap, max_indirection, 0x100, 8);
MLX5_FIELD(cmd_hca_cap, fixed_buffer_size, 0x108, 1);
MLX5_FIELD(cmd_hca_cap, log_max_mrw_sz, 0x109, 7);
MLX5_FIELD(cmd_hca_cap, umr_extended_translation_offset, 0x118, 1);
MLX5_FIELD(cmd_hca_cap, null_mkey, 0x119, 1);
MLX5_FIELD(cmd_hca_cap, log_max_klm_list_size, 0x11a, 6);
MLX5_FIELD(cmd_hca_cap, log_max_ra_req_qp, 0x14a, 6);
MLX5_FIELD(cmd_hca_cap, log_max_ra_res_qp, 0x15a, 6);
MLX5_FIELD(cmd_hca_cap, rts2rts_qp_counters_set_id, 0x169, 1);
MLX5_FIELD(cmd_hca_cap, out_of_seq_cnt, 0x180, 1);
MLX5_FIELD(cmd_hca_cap, retransmission_q_counters, 0x182, 1);
MLX5_FIELD(cmd_hca_cap, max_qp_cnt, 0x186, 10);
MLX5_FIELD(cmd_hca_cap, device_memory, 0x1a8, 1);
MLX5_FIELD(cmd_hca_cap, local_ca_ack_delay, 0x1ab, 5);
MLX5_FIELD(cmd_hca_cap, port_type, 0x1b6, 2);
MLX5_FIELD(cmd_hca_cap, num_ports, 0x1b8, 8);
MLX5_FIELD(cmd_hca_cap, log_max_msg, 0x1c3, 5);
MLX5_FIELD(cmd_hca_cap, cqe_version, 0x1fc, 4);
MLX5_FIELD(cmd_hca_cap, umr_indirect_mkey_disabled, 0x209, 1);
MLX5_FIELD(cmd_hca_cap, umr_fence, 0x20a, 2);
MLX5_FIELD(cmd_hca_cap, roce, 0x21d, 1);
MLX5_FIELD(cmd_hca_cap, atomic, 0x21e, 1);
MLX5_FIELD(cmd_hca_cap, cq_oi, 0x220, 1);
MLX5_FIELD(cmd_hca_cap, cq_resize, 0x221, 1);
MLX5_FIELD(cmd_hca_cap, cq_moderation, 0x222, 1);
MLX5_FIELD(cmd_hca_cap, pg, 0x227, 1);
MLX5_FIELD(cmd_hca_cap, block_lb_mc, 0x228, 1);
MLX5_FIELD(cmd_hca_cap, imaicl, 0x231, 1);
MLX5_FIELD(cmd_hca_cap, qkv, 0x236, 1);
MLX5_FIELD(cmd_hca_cap, pkv, 0x237, 1);
MLX5_FIELD(cmd_hca_cap, xrc, 0x23c, 1);
MLX5_FIELD(cmd_hca_cap, ud, 0x23d, 1);
MLX5_FIELD(cmd_hca_cap, uc, 0x23e, 1);
MLX5_FIELD(cmd_hca_cap, rc, 0x23f, 1);
MLX5_FIELD(cmd_hca_cap, uar_sz, 0x24a, 6);
MLX5_FIELD(cmd_hca_cap, log_pg_sz, 0x258, 8);
MLX5_FIELD(cmd_hca_cap, log_bf_reg_size, 0x26b, 5);
MLX5_FIELD(cmd_hca_cap, max_wqe_sz_sq, 0x290, 16);
MLX5_FIELD(cmd_hca_cap, max_wqe_sz_rq, 0x2b0, 16);
MLX5_FIELD(cmd_hca_cap, max_qp_mcg, 0x2e7, 25);
MLX5_FIELD(cmd_hca_cap, log_max_mcg, 0x318, 8);
MLX5_FIELD(cmd_hca_cap, log_max_transport_domain, 0x323, 5);
MLX5_FIELD(cmd_hca_cap, log_max_pd, 0x32b, 5);
MLX5_FIELD(cmd_hca_cap, log_max_xrcd, 0x33b, 5);
MLX5_FIELD(cmd_hca_cap, log_max_rmp, 0x383, 5);
MLX5_FIELD(cmd_hca_cap, max_num_eqs, 0x470, 16);
MLX5_FIELD(cmd_hca_cap, log_uar_page_sz, 0x490, 16);
MLX5_FIELD(cmd_hca_cap, device_frequency_mhz, 0x4c0, 32);
MLX5_FIELD(cmd_hca_cap, device_frequency_khz, 0x4e0, 32);
MLX5_FIELD(cmd_hca_cap, cqe_128_always, 0x5bd, 1);

MLX5_LAYOUT(roce_cap, 0x800);
MLX5_FIELD(roce_cap, sw_r_roce_src_udp_port, 0x4, 1);
MLX5_FIELD(roce_cap, l3_type, 0x8c, 4);
MLX5_FIELD(roce_cap, roce_version, 0x98, 8);
MLX5_FIELD(roce_cap, r_roce_dest_udp_port, 0xb0, 16);
MLX5_FIELD(roce_cap, r_roce_max_src_udp_port, 0xc0, 16);
MLX5_FIELD(roce_cap, r_roce_min_src_udp_port, 0xd0, 16);
MLX5_FIELD(roce_cap, roce_address_table_size, 0xf0, 16);

MLX5_LAYOUT(atomic_caps, 0x800);
MLX5_FIELD(atomic_caps, atomic_req_8B_endianness_mode, 0x40, 2);
MLX5_FIELD(atomic_caps, supported_atomic_req_8B_endianness_mode_1, 0x46, 1);
MLX5_FIELD(atomic_caps, atomic_operations, 0x90, 16);
MLX5_FIELD(atomic_caps, atomic_size_qp, 0xb0, 16);

MLX5_LAYOUT(enable_hca_in, 0x80);
MLX5_FIELD(enable_hca_in, function_id, 0x50, 16);

MLX5_LAYOUT(query_issi_out, 0x380);
MLX5_FIELD(query_issi_out, current_issi, 0x50, 16);
MLX5_FIELD(query_issi_out, supported_issi_dw0, 0x360, 32);

MLX5_LAYOUT(set_issi_in, 0x80);
MLX5_FIELD(set_issi_in, current_issi, 0x50, 16);

MLX5_LAYOUT(manage_pages_in, 0x80);
MLX5_FIELD(manage_pages_in, input_num_entries, 0x60, 32);

MLX5_LAYOUT(query_adapter_out, 0x880);
MLX5_FIELD(query_adapter_out, query_adapter_struct, 0x80, 2048);

MLX5_LAYOUT(query_adapter_param_block, 0x800);
MLX5_FIELD(query_adapter_param_block, ieee_vendor_id, 0xc8, 24);
MLX5_FIELD(query_adapter_param_block, vsd_vendor_id, 0xf0, 16);
MLX5_FIELD(query_adapter_param_block, vsd_contd_psid, 0x780, 128);

MLX5_LAYOUT(alloc_pd_out, 0x80);
MLX5_FIELD(alloc_pd_out, pd, 0x48, 24);

MLX5_LAYOUT(dealloc_pd_in, 0x80);
MLX5_FIELD(dealloc_pd_in, pd, 0x48, 24);

MLX5_LAYOUT(eqc, 0x200);
MLX5_FIELD(eqc, page_offset, 0x54, 6);
MLX5_FIELD(eqc, log_eq_size, 0x63, 5);
MLX5_FIELD(eqc, uar_page, 0x68, 24);
MLX5_FIELD(eqc, intr, 0xb4, 12);
MLX5_FIELD(eqc, log_page_size, 0xc3, 5);

MLX5_LAYOUT(create_eq_in, 0x880);
MLX5_FIELD(create_eq_in, eq_context_entry, 0x80, 512);
MLX5_FIELD(create_eq_in, event_bitmask, 0x2c0, 256);
MLX5_FIELD(create_eq_in, pas, 0x880, 0);

MLX5_LAYOUT(create_eq_out, 0x80);
MLX5_FIELD(create_eq_out, eq_number, 0x58, 8);

MLX5_LAYOUT(destroy_eq_in, 0x80);
MLX5_FIELD(destroy_eq_in, eq_number, 0x58, 8);

MLX5_LAYOUT(dealloc_q_counter_in, 0x80);
MLX5_FIELD(dealloc_q_counter_in, counter_set_id, 0x58, 8);

MLX5_LAYOUT(alloc_q_counter_out, 0x80);
MLX5_FIELD(alloc_q_counter_out, counter_set_id, 0x58, 8);

MLX5_LAYOUT(query_q_counter_in, 0x100);
MLX5_FIELD(query_q_counter_in, other_vport, 0x40, 1);
MLX5_FIELD(query_q_counter_in, clear, 0xc0, 1);
MLX5_FIELD(query_q_counter_in, counter_set_id, 0xf8, 8);

MLX5_LAYOUT(query_q_counter_out, 0x800);
MLX5_FIELD(query_q_counter_out, rx_write_requests, 0x80, 32);
MLX5_FIELD(query_q_counter_out, rx_read_requests, 0xc0, 32);
MLX5_FIELD(query_q_counter_out, rx_atomic_requests, 0x100, 32);
MLX5_FIELD(query_q_counter_out, out_of_buffer, 0x180, 32);
MLX5_FIELD(query_q_counter_out, out_of_sequence, 0x1c0, 32);
MLX5_FIELD(query_q_counter_out, duplicate_request, 0x200, 32);
MLX5_FIELD(query_q_counter_out, rnr_nak_retry_err, 0x240, 32);
MLX5_FIELD(query_q_counter_out, packet_seq_err, 0x280, 32);
MLX5_FIELD(query_q_counter_out, implied_nak_seq_err, 0x2c0, 32);
MLX5_FIELD(query_q_counter_out, local_ack_timeout_err, 0x300, 32);

#endif
