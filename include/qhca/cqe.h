/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Completion queue entries. */
#ifndef QHCA_CQE_H
#define QHCA_CQE_H

#include "qhca/types.h"

#define QHCA_CQE_LOG_STRIDE 6

/* A send completes with its WQE's opcode; these are the others. */
enum qhca_cqe_opcode {
    QHCA_CQE_RECV = 0x80,
    QHCA_CQE_RECV_WRITE_IMM = 0x81,
};

/* Numbered as in the verbs API. */
enum qhca_cqe_status {
    QHCA_WC_SUCCESS = 0,
    QHCA_WC_LOC_LEN_ERR = 1,
    QHCA_WC_LOC_QP_OP_ERR = 2,
    QHCA_WC_LOC_PROT_ERR = 4,
    QHCA_WC_WR_FLUSH_ERR = 5,
    QHCA_WC_MW_BIND_ERR = 6,
    QHCA_WC_BAD_RESP_ERR = 7,
    QHCA_WC_LOC_ACCESS_ERR = 8,
    QHCA_WC_REM_INV_REQ_ERR = 9,
    QHCA_WC_REM_ACCESS_ERR = 10,
    QHCA_WC_REM_OP_ERR = 11,
    QHCA_WC_RETRY_EXC_ERR = 12,
    QHCA_WC_RNR_RETRY_EXC_ERR = 13,
    QHCA_WC_FATAL_ERR = 19,
    QHCA_WC_GENERAL_ERR = 21,
};

#define QHCA_CQE_WITH_IMM 0x01
#define QHCA_CQE_WITH_INV 0x02
#define QHCA_CQE_WITH_GRH 0x04
#define QHCA_CQE_WITH_VLAN 0x08
#define QHCA_CQE_SOLICITED 0x10
#define QHCA_CQE_FROM_SRQ 0x20 /* frees no slot of the QP */
#define QHCA_CQE_RECEIVE 0x40  /* of a receive queue; valid on errors too */

#define QHCA_NETWORK_IPV6 1
#define QHCA_NETWORK_IPV4 2

struct qhca_cqe {
    qhca_le64 wr_id;
    qhca_le64 timestamp_ns;
    qhca_le32 qpn;
    qhca_le32 handle;    /* as given when the QP (for XRC, the SRQ) was made */
    qhca_le32 wqe_index; /* frees this slot and those before it */
    qhca_le32 byte_length;
    union {
        qhca_be32 immediate;
        qhca_le32 invalidated_key;
    };
    qhca_le32 source_qpn;
    qhca_le32 srqn;
    qhca_le16 reason; /* enum qhca_reason */
    qhca_le16 vlan_tci;
    qhca_le16 gid_index;
    qhca_le16 pkey_index;
    uint8_t opcode;
    uint8_t status;
    uint8_t flags;
    uint8_t network; /* QHCA_NETWORK_*, with QHCA_CQE_WITH_GRH */
    qhca_le32 reserved;
    qhca_le32 stamp;
};
QHCA_ASSERT_SIZE(qhca_cqe, 64);

#endif
