/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands and contexts of CQs, QPs, SRQs, keys and addresses. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_OBJECTS_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_OBJECTS_H

#include "face/mlx5/layout/field.h"

/* Sizes in a context are logarithms, counted from these. */
#define MLX5_LOG_MTU_BASE 7
#define MLX5_LOG_SEGMENT_BYTES 4
#define MLX5_LOG_BLOCK_BYTES 6

enum {
    MLX5_QP_ST_RC = 0x0,
    MLX5_QP_ST_UC = 0x1,
    MLX5_QP_ST_UD = 0x2,
    MLX5_QP_ST_XRC = 0x3,
    MLX5_QP_ST_QP1 = 0x8,
    MLX5_QP_ST_REG_UMR = 0xc,

    MLX5_QP_STATE_SQER = 4,
    MLX5_QP_PM_MIGRATED = 3,

    MLX5_NON_ZERO_RQ = 0,
    MLX5_SRQ_RQ = 1,
    MLX5_ZERO_LEN_RQ = 3,

    MLX5_QP_OPTPAR_RRE = 0x2,
    MLX5_QP_OPTPAR_RAE = 0x4,
    MLX5_QP_OPTPAR_RWE = 0x8,
    MLX5_QP_OPTPAR_PKEY_INDEX = 0x10,
    MLX5_QP_OPTPAR_Q_KEY = 0x20,
    MLX5_QP_OPTPAR_RNR_TIMEOUT = 0x40,
    MLX5_QP_OPTPAR_PM_STATE = 0x400,
    MLX5_QP_OPTPAR_PRI_PORT = 0x10000,
    MLX5_QP_OPTPAR_COUNTER_SET_ID = 0x2000000,

    MLX5_CQE_STRIDE_128_PAD = 2,
    MLX5_CQ_OPMOD_RESIZE = 1,
    MLX5_CQ_MODIFY_PERIOD = 0x1,
    MLX5_CQ_MODIFY_COUNT = 0x2,
    MLX5_CQ_MODIFY_PERIOD_MODE = 0x10,

    MLX5_RMPC_STATE_RDY = 1,
    MLX5_RMPC_STATE_ERR = 3,
    MLX5_XRC_SRQC_STATE_ERROR = 1,

    MLX5_MKC_ACCESS_MODE_PA = 0,
    MLX5_MKC_ACCESS_MODE_MTT = 1,
    MLX5_MKC_ACCESS_MODE_KLMS = 2,
    MLX5_MKC_ACCESS_MODE_KSM = 3,
    MLX5_MKC_ACCESS_MODE_MEMIC = 5,

    MLX5_ROCE_VERSION_2 = 2,
};

MLX5_LAYOUT(cqc, 0x200);
MLX5_FIELD(cqc, cqe_sz, 0x8, 3);
MLX5_FIELD(cqc, oi, 0xe, 1);
MLX5_FIELD(cqc, cq_period_mode, 0xf, 2);
MLX5_FIELD(cqc, cqe_comp_en, 0x11, 1);
MLX5_FIELD(cqc, page_offset, 0x54, 6);
MLX5_FIELD(cqc, log_cq_size, 0x63, 5);
MLX5_FIELD(cqc, uar_page, 0x68, 24);
MLX5_FIELD(cqc, cq_period, 0x84, 12);
MLX5_FIELD(cqc, cq_max_count, 0x90, 16);
MLX5_FIELD(cqc, c_eqn_or_apu_element, 0xa0, 32);
MLX5_FIELD(cqc, log_page_size, 0xc3, 5);
MLX5_FIELD(cqc, consumer_counter, 0x148, 24);
MLX5_FIELD(cqc, producer_counter, 0x168, 24);
MLX5_FIELD(cqc, dbr_addr, 0x1c0, 64);

MLX5_LAYOUT(create_cq_in, 0x880);
MLX5_FIELD(create_cq_in, cq_context, 0x80, 512);
MLX5_FIELD(create_cq_in, pas, 0x880, 0);

MLX5_LAYOUT(modify_cq_in, 0x880);
MLX5_FIELD(modify_cq_in, modify_field_select_resize_field_select, 0x60, 32);
MLX5_FIELD(modify_cq_in, cq_context, 0x80, 512);
MLX5_FIELD(modify_cq_in, pas, 0x880, 0);

MLX5_LAYOUT(query_cq_out, 0x880);
MLX5_FIELD(query_cq_out, cq_context, 0x80, 512);

MLX5_LAYOUT(qpc, 0x740);
MLX5_FIELD(qpc, state, 0x0, 4);
MLX5_FIELD(qpc, st, 0x8, 8);
MLX5_FIELD(qpc, pm_state, 0x13, 2);
MLX5_FIELD(qpc, wq_signature, 0x20, 1);
MLX5_FIELD(qpc, block_lb_mc, 0x21, 1);
MLX5_FIELD(qpc, pd, 0x28, 24);
MLX5_FIELD(qpc, mtu, 0x40, 3);
MLX5_FIELD(qpc, log_msg_max, 0x43, 5);
MLX5_FIELD(qpc, log_rq_size, 0x49, 4);
MLX5_FIELD(qpc, log_rq_stride, 0x4d, 3);
MLX5_FIELD(qpc, no_sq, 0x50, 1);
MLX5_FIELD(qpc, log_sq_size, 0x51, 4);
MLX5_FIELD(qpc, counter_set_id, 0x60, 8);
MLX5_FIELD(qpc, uar_page, 0x68, 24);
MLX5_FIELD(qpc, user_index, 0x88, 24);
MLX5_FIELD(qpc, log_page_size, 0xa3, 5);
MLX5_FIELD(qpc, remote_qpn, 0xa8, 24);
MLX5_FIELD(qpc, primary_address_path, 0xc0, 352);
MLX5_FIELD(qpc, log_sra_max, 0x388, 3);
MLX5_FIELD(qpc, retry_count, 0x38d, 3);
MLX5_FIELD(qpc, rnr_retry, 0x390, 3);
MLX5_FIELD(qpc, fre, 0x394, 1);
MLX5_FIELD(qpc, next_send_psn, 0x3c8, 24);
MLX5_FIELD(qpc, cqn_snd, 0x3e8, 24);
MLX5_FIELD(qpc, log_rra_max, 0x488, 3);
MLX5_FIELD(qpc, rre, 0x490, 1);
MLX5_FIELD(qpc, rwe, 0x491, 1);
MLX5_FIELD(qpc, rae, 0x492, 1);
MLX5_FIELD(qpc, page_offset, 0x494, 6);
MLX5_FIELD(qpc, min_rnr_nak, 0x4a3, 5);
MLX5_FIELD(qpc, next_rcv_psn, 0x4a8, 24);
MLX5_FIELD(qpc, xrcd, 0x4c8, 24);
MLX5_FIELD(qpc, cqn_rcv, 0x4e8, 24);
MLX5_FIELD(qpc, dbr_addr, 0x500, 64);
MLX5_FIELD(qpc, q_key, 0x540, 32);
MLX5_FIELD(qpc, rq_type, 0x565, 3);
MLX5_FIELD(qpc, srqn_rmpn_xrqn, 0x568, 24);

MLX5_LAYOUT(ads, 0x160);
MLX5_FIELD(ads, pkey_index, 0x10, 16);
MLX5_FIELD(ads, ack_timeout, 0x40, 5);
MLX5_FIELD(ads, src_addr_index, 0x48, 8);
MLX5_FIELD(ads, hop_limit, 0x58, 8);
MLX5_FIELD(ads, tclass, 0x64, 8);
MLX5_FIELD(ads, flow_label, 0x6c, 20);
MLX5_FIELD(ads, rgid_rip, 0x80, 128);
MLX5_FIELD(ads, dscp, 0x10a, 6);
MLX5_FIELD(ads, udp_sport, 0x110, 16);
MLX5_FIELD(ads, eth_prio, 0x121, 3);
MLX5_FIELD(ads, sl, 0x124, 4);
MLX5_FIELD(ads, vhca_port_num, 0x128, 8);
MLX5_FIELD(ads, rmac_47_32, 0x130, 16);

MLX5_LAYOUT(create_qp_in, 0x880);
MLX5_FIELD(create_qp_in, qpc, 0xc0, 1856);
MLX5_FIELD(create_qp_in, pas, 0x880, 0);

MLX5_LAYOUT(rst2init_qp_in, 0x880);
MLX5_FIELD(rst2init_qp_in, opt_param_mask, 0x80, 32);
MLX5_FIELD(rst2init_qp_in, qpc, 0xc0, 1856);

MLX5_LAYOUT(query_qp_out, 0xe80);
MLX5_FIELD(query_qp_out, qpc, 0xc0, 1856);

MLX5_LAYOUT(wq, 0x600);
MLX5_FIELD(wq, wq_type, 0x0, 4);
MLX5_FIELD(wq, wq_signature, 0x4, 1);
MLX5_FIELD(wq, page_offset, 0x2b, 5);
MLX5_FIELD(wq, lwm, 0x30, 16);
MLX5_FIELD(wq, pd, 0x48, 24);
MLX5_FIELD(wq, uar_page, 0x68, 24);
MLX5_FIELD(wq, dbr_addr, 0x80, 64);
MLX5_FIELD(wq, hw_counter, 0xc0, 32);
MLX5_FIELD(wq, sw_counter, 0xe0, 32);
MLX5_FIELD(wq, log_wq_stride, 0x10c, 4);
MLX5_FIELD(wq, log_wq_pg_sz, 0x113, 5);
MLX5_FIELD(wq, log_wq_sz, 0x11b, 5);
MLX5_FIELD(wq, pas, 0x600, 0);

MLX5_LAYOUT(rmpc, 0x780);
MLX5_FIELD(rmpc, state, 0x8, 4);
MLX5_FIELD(rmpc, wq, 0x180, 1536);

MLX5_LAYOUT(create_rmp_in, 0x880);
MLX5_FIELD(create_rmp_in, ctx, 0x100, 1920);

MLX5_LAYOUT(modify_rmp_in, 0x880);
MLX5_FIELD(modify_rmp_in, bitmask, 0x80, 64);
MLX5_FIELD(modify_rmp_in, ctx, 0x100, 1920);

MLX5_LAYOUT(query_rmp_out, 0x880);
MLX5_FIELD(query_rmp_out, rmp_context, 0x100, 1920);

MLX5_LAYOUT(xrc_srqc, 0x200);
MLX5_FIELD(xrc_srqc, state, 0x0, 4);
MLX5_FIELD(xrc_srqc, log_xrc_srq_size, 0x4, 4);
MLX5_FIELD(xrc_srqc, wq_signature, 0x20, 1);
MLX5_FIELD(xrc_srqc, log_rq_stride, 0x25, 3);
MLX5_FIELD(xrc_srqc, xrcd, 0x28, 24);
MLX5_FIELD(xrc_srqc, page_offset, 0x40, 6);
MLX5_FIELD(xrc_srqc, cqn, 0x48, 24);
MLX5_FIELD(xrc_srqc, log_page_size, 0x82, 6);
MLX5_FIELD(xrc_srqc, user_index, 0x88, 24);
MLX5_FIELD(xrc_srqc, pd, 0xc8, 24);
MLX5_FIELD(xrc_srqc, lwm, 0xe0, 16);
MLX5_FIELD(xrc_srqc, db_record_addr_h, 0x140, 32);

MLX5_LAYOUT(create_xrc_srq_in, 0x880);
MLX5_FIELD(create_xrc_srq_in, xrc_srq_context_entry, 0x80, 512);
MLX5_FIELD(create_xrc_srq_in, pas, 0x880, 0);

MLX5_LAYOUT(query_xrc_srq_out, 0x880);
MLX5_FIELD(query_xrc_srq_out, xrc_srq_context_entry, 0x80, 512);

MLX5_LAYOUT(arm_xrc_srq_in, 0x80);
MLX5_FIELD(arm_xrc_srq_in, lwm, 0x70, 16);

MLX5_LAYOUT(mkc, 0x200);
MLX5_FIELD(mkc, free, 0x1, 1);
MLX5_FIELD(mkc, access_mode_4_2, 0x3, 3);
MLX5_FIELD(mkc, umr_en, 0x10, 1);
MLX5_FIELD(mkc, a, 0x11, 1);
MLX5_FIELD(mkc, rw, 0x12, 1);
MLX5_FIELD(mkc, rr, 0x13, 1);
MLX5_FIELD(mkc, lw, 0x14, 1);
MLX5_FIELD(mkc, access_mode_1_0, 0x16, 2);
MLX5_FIELD(mkc, mkey_7_0, 0x38, 8);
MLX5_FIELD(mkc, length64, 0x60, 1);
MLX5_FIELD(mkc, bsf_en, 0x61, 1);
MLX5_FIELD(mkc, en_rinval, 0x67, 1);
MLX5_FIELD(mkc, pd, 0x68, 24);
MLX5_FIELD(mkc, start_addr, 0x80, 64);
MLX5_FIELD(mkc, len, 0xc0, 64);
MLX5_FIELD(mkc, translations_octword_size, 0x1a0, 32);
MLX5_FIELD(mkc, log_page_size, 0x1da, 6);

MLX5_LAYOUT(create_mkey_in, 0x880);
MLX5_FIELD(create_mkey_in, pg_access, 0x60, 1);
MLX5_FIELD(create_mkey_in, memory_key_mkey_entry, 0x80, 512);
MLX5_FIELD(create_mkey_in, klm_pas_mtt, 0x880, 0);

MLX5_LAYOUT(set_roce_address_in, 0x180);
MLX5_FIELD(set_roce_address_in, roce_address_index, 0x40, 16);
MLX5_FIELD(set_roce_address_in, roce_address, 0x80, 256);

MLX5_LAYOUT(roce_addr_layout, 0x100);
MLX5_FIELD(roce_addr_layout, source_l3_address, 0x0, 128);
MLX5_FIELD(roce_addr_layout, vlan_valid, 0x83, 1);
MLX5_FIELD(roce_addr_layout, vlan_id, 0x84, 12);
MLX5_FIELD(roce_addr_layout, source_mac_47_32, 0x90, 16);
MLX5_FIELD(roce_addr_layout, roce_version, 0xd8, 8);

MLX5_LAYOUT(attach_to_mcg_in, 0x100);
MLX5_FIELD(attach_to_mcg_in, multicast_gid, 0x80, 128);

MLX5_LAYOUT(query_hca_vport_pkey_in, 0x80);
MLX5_FIELD(query_hca_vport_pkey_in, pkey_index, 0x70, 16);

MLX5_LAYOUT(query_hca_vport_pkey_out, 0x80);
MLX5_FIELD(query_hca_vport_pkey_out, pkey, 0x80, 0);

MLX5_LAYOUT(pkey, 0x20);
MLX5_FIELD(pkey, pkey, 0x10, 16);

#endif
