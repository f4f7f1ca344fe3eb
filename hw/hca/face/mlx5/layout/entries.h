/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Doorbells, and the entries of rings. */
#ifndef QHCA_HCA_FACE_MLX5_LAYOUT_ENTRIES_H
#define QHCA_HCA_FACE_MLX5_LAYOUT_ENTRIES_H

#include "face/mlx5/layout/field.h"

/* Within a UAR. A send doorbell is at each 0x100 bytes from MLX5_BF_OFFSET. */
enum {
    MLX5_CQ_DOORBELL = 0x20,
    MLX5_CQ_DB_REQ_NOT_SOL = 0x1000000,
    MLX5_BF_OFFSET = 0x800,
};

/* The words of a queue's doorbell record. */
enum {
    MLX5_RCV_DBR = 0, /* for a CQ, the consumer index */
    MLX5_SND_DBR = 1,
};

/* Send WQEs are made of 16-byte segments, and take whole 64-byte blocks. */
enum {
    MLX5_SEND_WQE_DS = 16,
    MLX5_SEND_WQE_BB = 64,
    MLX5_WQE_CTRL_DS_MASK = 0x3f,
    MLX5_WQE_CTRL_SOLICITED = 0x2,
    MLX5_WQE_CTRL_CQ_UPDATE = 0x8,
    MLX5_FENCE_MODE_FENCE = 0x40,
};

enum {
    MLX5_OPCODE_NOP = 0x00,
    MLX5_OPCODE_SEND_INVAL = 0x01,
    MLX5_OPCODE_RDMA_WRITE = 0x08,
    MLX5_OPCODE_RDMA_WRITE_IMM = 0x09,
    MLX5_OPCODE_SEND = 0x0a,
    MLX5_OPCODE_SEND_IMM = 0x0b,
    MLX5_OPCODE_LSO = 0x0e,
    MLX5_OPCODE_RDMA_READ = 0x10,
    MLX5_OPCODE_ATOMIC_CS = 0x11,
    MLX5_OPCODE_ATOMIC_FA = 0x12,
    MLX5_OPCODE_UMR = 0x25,
    MLX5_OPCODE_ACCESS_ASO = 0x2d,
};

MLX5_STRUCT(wqe_ctrl_seg, 16);
MLX5_MEMBER(wqe_ctrl_seg, opmod_idx_opcode, 0, 4);
MLX5_MEMBER(wqe_ctrl_seg, qpn_ds, 4, 4);
MLX5_MEMBER(wqe_ctrl_seg, fm_ce_se, 11, 1);
MLX5_MEMBER(wqe_ctrl_seg, imm, 12, 4);

MLX5_STRUCT(wqe_xrc_seg, 16);
MLX5_MEMBER(wqe_xrc_seg, xrc_srqn, 0, 4);

MLX5_STRUCT(wqe_raddr_seg, 16);
MLX5_MEMBER(wqe_raddr_seg, raddr, 0, 8);
MLX5_MEMBER(wqe_raddr_seg, rkey, 8, 4);

MLX5_STRUCT(wqe_atomic_seg, 16);
MLX5_MEMBER(wqe_atomic_seg, swap_add, 0, 8);
MLX5_MEMBER(wqe_atomic_seg, compare, 8, 8);

MLX5_STRUCT(av, 48);
MLX5_MEMBER(av, key, 0, 8);
MLX5_MEMBER(av, dqp_dct, 8, 4);
MLX5_MEMBER(av, stat_rate_sl, 12, 1);
MLX5_MEMBER(av, udp_sport, 14, 2);
MLX5_MEMBER(av, rmac, 20, 6);
MLX5_MEMBER(av, tclass, 26, 1);
MLX5_MEMBER(av, hop_limit, 27, 1);
MLX5_MEMBER(av, grh_gid_fl, 28, 4);
MLX5_MEMBER(av, rgid, 32, 16);

MLX5_STRUCT(wqe_data_seg, 16);
MLX5_MEMBER(wqe_data_seg, byte_count, 0, 4);
MLX5_MEMBER(wqe_data_seg, lkey, 4, 4);
MLX5_MEMBER(wqe_data_seg, addr, 8, 8);

/* In byte_count of a send: the bytes follow it. A receive ignores this bit. */
#define MLX5_DATA_IS_INLINE 0x80000000U
/* In dqp_dct: the address vector has all its 48 bytes. */
#define MLX5_AV_IS_WHOLE 0x80000000U
/* As an lkey, this ends the buffers of a receive. */
#define MLX5_LIST_END_KEY 0x100

MLX5_STRUCT(wqe_srq_next_seg, 16);
MLX5_MEMBER(wqe_srq_next_seg, next_wqe_index, 2, 2);

/* An entry of an indirect key's list. */
MLX5_STRUCT(klm, 16);
MLX5_MEMBER(klm, bcount, 0, 4);
MLX5_MEMBER(klm, key, 4, 4);
MLX5_MEMBER(klm, va, 8, 8);

/* A UMR WQE has this, then an mkc, then its list or a pointer to that. */
MLX5_STRUCT(wqe_umr_ctrl_seg, 48);
MLX5_MEMBER(wqe_umr_ctrl_seg, flags, 0, 1);
MLX5_MEMBER(wqe_umr_ctrl_seg, xlt_octowords, 4, 2);
MLX5_MEMBER(wqe_umr_ctrl_seg, xlt_offset, 6, 2);
MLX5_MEMBER(wqe_umr_ctrl_seg, mkey_mask, 8, 8);
MLX5_MEMBER(wqe_umr_ctrl_seg, xlt_offset_47_16, 16, 4);

enum {
    MLX5_UMR_TRANSLATION_OFFSET_EN = 0x10,
    MLX5_UMR_CHECK_NOT_FREE = 0x20, /* fails if the key is not free */
    MLX5_UMR_CHECK_FREE = 0x40,     /* fails if it is */
    MLX5_UMR_INLINE = 0x80,

    MLX5_MKEY_MASK_LEN = 0x1,
    MLX5_MKEY_MASK_PAGE_SIZE = 0x2,
    MLX5_MKEY_MASK_START_ADDR = 0x40,
    MLX5_MKEY_MASK_PD = 0x80,
    MLX5_MKEY_MASK_EN_RINVAL = 0x100,
    MLX5_MKEY_MASK_KEY = 0x2000,
    MLX5_MKEY_MASK_QPN = 0x4000,
    MLX5_MKEY_MASK_LR = 0x20000,
    MLX5_MKEY_MASK_LW = 0x40000,
    MLX5_MKEY_MASK_RR = 0x80000,
    MLX5_MKEY_MASK_RW = 0x100000,
    MLX5_MKEY_MASK_A = 0x200000,
    MLX5_MKEY_MASK_SMALL_FENCE = 0x800000,
    MLX5_MKEY_MASK_FREE = 0x20000000,
};

/* In a CQ with entries of 128 bytes, this is their second half. */
MLX5_STRUCT(cqe64, 64);
MLX5_MEMBER(cqe64, flags_rqpn, 24, 4);
MLX5_MEMBER(cqe64, l4_l3_hdr_type, 29, 1);
MLX5_MEMBER(cqe64, vlan_info, 30, 2);
MLX5_MEMBER(cqe64, srqn, 32, 4);
MLX5_MEMBER(cqe64, immediate, 36, 4);
MLX5_MEMBER(cqe64, byte_cnt, 44, 4);
MLX5_MEMBER(cqe64, timestamp_h, 48, 4);
MLX5_MEMBER(cqe64, sop_drop_qpn, 56, 4);
MLX5_MEMBER(cqe64, wqe_counter, 60, 2);
MLX5_MEMBER(cqe64, op_own, 63, 1);

MLX5_MEMBER(err_cqe, vendor_err_synd, 54, 1);
MLX5_MEMBER(err_cqe, syndrome, 55, 1);

/* The high half of op_own. */
enum {
    MLX5_CQE_REQ = 0,
    MLX5_CQE_RESP_WR_IMM = 1,
    MLX5_CQE_RESP_SEND = 2,
    MLX5_CQE_RESP_SEND_IMM = 3,
    MLX5_CQE_RESP_SEND_INV = 4,
    MLX5_CQE_RESIZE_CQ = 5,
    MLX5_CQE_REQ_ERR = 13,
    MLX5_CQE_RESP_ERR = 14,
};

enum {
    MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR = 0x01,
    MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR = 0x02,
    MLX5_CQE_SYNDROME_LOCAL_PROT_ERR = 0x04,
    MLX5_CQE_SYNDROME_WR_FLUSH_ERR = 0x05,
    MLX5_CQE_SYNDROME_MW_BIND_ERR = 0x06,
    MLX5_CQE_SYNDROME_BAD_RESP_ERR = 0x10,
    MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR = 0x11,
    MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR = 0x12,
    MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR = 0x13,
    MLX5_CQE_SYNDROME_REMOTE_OP_ERR = 0x14,
    MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR = 0x15,
    MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR = 0x16,
};

MLX5_STRUCT(eqe, 64);
MLX5_MEMBER(eqe, type, 1, 1);
MLX5_MEMBER(eqe, sub_type, 3, 1);
MLX5_MEMBER(eqe, data, 32, 28);

enum {
    MLX5_EVENT_QUEUE_TYPE_QP = 0,
    MLX5_EVENT_QUEUE_TYPE_SQ = 2,
};

MLX5_MEMBER(eqe_comp, cqn, 24, 4);
MLX5_MEMBER(eqe_qp_srq, type, 20, 1);
MLX5_MEMBER(eqe_qp_srq, qp_srq_n, 24, 4);
MLX5_MEMBER(eqe_cq_err, cqn, 0, 4);
MLX5_MEMBER(eqe_cq_err, syndrome, 11, 1);
MLX5_MEMBER(eqe_port_state, port, 8, 1);
MLX5_MEMBER(eqe_cmd, vector, 0, 4);
MLX5_MEMBER(eqe_obj_change, obj_type, 2, 2);
MLX5_MEMBER(eqe_obj_change, obj_id, 4, 4);

enum {
    MLX5_EVENT_TYPE_COMP = 0x00,
    MLX5_EVENT_TYPE_COMM_EST = 0x02,
    MLX5_EVENT_TYPE_SQ_DRAINED = 0x03,
    MLX5_EVENT_TYPE_CQ_ERROR = 0x04,
    MLX5_EVENT_TYPE_WQ_CATAS_ERROR = 0x05,
    MLX5_EVENT_TYPE_PORT_CHANGE = 0x09,
    MLX5_EVENT_TYPE_CMD = 0x0a,
    MLX5_EVENT_TYPE_PAGE_FAULT = 0x0c,
    MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR = 0x10,
    MLX5_EVENT_TYPE_WQ_ACCESS_ERROR = 0x11,
    MLX5_EVENT_TYPE_SRQ_CATAS_ERROR = 0x12,
    MLX5_EVENT_TYPE_SRQ_LAST_WQE = 0x13,
    MLX5_EVENT_TYPE_SRQ_RQ_LIMIT = 0x14,
    MLX5_EVENT_TYPE_OBJECT_CHANGE = 0x27,

    MLX5_PORT_CHANGE_SUBTYPE_DOWN = 1,
    MLX5_PORT_CHANGE_SUBTYPE_ACTIVE = 4,
};

#endif
