/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Completion queue entries. */
#ifndef QHCA_CQE_H
#define QHCA_CQE_H

#include "qhca/constants.h"
#include "qhca/types.h"

#define QHCA_CQE_LOG_STRIDE 6

/*
 * A flag beside those of constants.h, with QHCA_FEATURE_CHECKSUM: a raw packet
 * QP has got a TCP or UDP packet whose checksums are right.
 */
#define QHCA_CQE_CHECKSUM_OK 0x80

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
        qhca_le32 hash; /* of a frame that came by an indirection table */
    };
    qhca_le32 source_qpn;
    union {
        qhca_le32 srqn;     /* with QHCA_CQE_FROM_SRQ */
        qhca_le32 flow_tag; /* of the flow that a frame came by */
    };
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
