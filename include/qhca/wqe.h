/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Work queue entries. */
#ifndef QHCA_WQE_H
#define QHCA_WQE_H

#include "qhca/constants.h"
#include "qhca/types.h"

/* Address vector. The GID entry gives source address, MAC, VLAN and SecY. */
struct qhca_av {
    uint8_t type; /* QHCA_AV_ROCE */
    uint8_t sl;   /* 0 to 7: the VLAN priority */
    uint8_t traffic_class;
    uint8_t hop_limit;
    qhca_le32 flow_label;
    qhca_le16 gid_index;
    qhca_le16 udp_source_port; /* 0: the card derives one from the QPs */
    uint8_t dmac[6];
    uint8_t reserved[14];
    uint8_t dgid[16]; /* IPv4 as ::ffff:a.b.c.d */
};
QHCA_ASSERT_SIZE(qhca_av, 48);

/*
 * A flag beside those of constants.h, for raw packet QPs: fill in the frame's
 * IPv4, TCP and UDP checksums. It needs QHCA_FEATURE_CHECKSUM.
 */
#define QHCA_WQE_CHECKSUM 0x20

struct qhca_wqe_ctrl {
    qhca_le32 stamp;
    uint8_t opcode;
    uint8_t flags;
    uint8_t num_sge;
    uint8_t reserved0;
    qhca_le64 wr_id;
    qhca_be32 immediate;      /* as on the wire */
    qhca_le32 invalidate_key; /* SEND_INV, LOCAL_INV */
    qhca_le32 xrc_srqn;
    qhca_le16 inline_length;
    qhca_le16 reserved1;
};
QHCA_ASSERT_SIZE(qhca_wqe_ctrl, 32);

/* WRITE, READ, the atomics and ATOMIC_WRITE. */
struct qhca_wqe_remote {
    qhca_le64 addr;
    qhca_le32 rkey;
    qhca_le32 reserved;
    qhca_le64 swap_add; /* ATOMIC_WRITE: the eight bytes, in memory order */
    qhca_le64 compare;
};
QHCA_ASSERT_SIZE(qhca_wqe_remote, 32);

struct qhca_wqe_flush {
    qhca_le64 addr;
    qhca_le32 rkey;
    qhca_le32 length;
    uint8_t placement;   /* QHCA_FLUSH_GLOBAL, QHCA_FLUSH_PERSISTENT */
    uint8_t selectivity; /* QHCA_FLUSH_RANGE or QHCA_FLUSH_WHOLE_MR */
    uint8_t reserved[14];
};
QHCA_ASSERT_SIZE(qhca_wqe_flush, 32);

/* Sends on UD and GSI QPs. */
struct qhca_wqe_datagram {
    qhca_le32 dest_qpn;
    qhca_le32 qkey;
    qhca_le32 ah; /* 0 with QHCA_WQE_INLINE_AV */
    uint8_t reserved[20];
};
QHCA_ASSERT_SIZE(qhca_wqe_datagram, 32);

/* Both window types. Length 0 unbinds a type 1 window, and needs no region. */
struct qhca_wqe_bind {
    qhca_le64 addr;
    qhca_le64 length;
    qhca_le32 new_key; /* names the window, and gives it its new low byte */
    qhca_le32 mr_key;
    qhca_le32 access;
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_wqe_bind, 32);

/*
 * Fast registration. The region starts in its first page at the low bits of
 * iova. The card copies the page addresses when it runs the WQE.
 */
struct qhca_wqe_reg {
    qhca_le64 iova;
    qhca_le64 length;
    qhca_le64 pages_addr; /* one flat array of le64 */
    qhca_le32 new_key;
    qhca_le16 access;
    uint8_t page_shift;
    uint8_t reserved;
};
QHCA_ASSERT_SIZE(qhca_wqe_reg, 32);

struct qhca_sge {
    qhca_le64 addr;
    qhca_le32 length; /* 0 is empty, and its key is not checked */
    qhca_le32 lkey;
};
QHCA_ASSERT_SIZE(qhca_sge, 16);

/*
 * A send WQE fills one slot: this header, an AV under QHCA_WQE_INLINE_AV, then
 * SGEs or inline bytes. Zero the header before filling it.
 */
struct qhca_send_wqe {
    struct qhca_wqe_ctrl ctrl;
    union {
        struct qhca_wqe_remote remote;
        struct qhca_wqe_flush flush;
        struct qhca_wqe_datagram datagram;
        struct qhca_wqe_bind bind;
        struct qhca_wqe_reg reg;
    };
};
QHCA_ASSERT_SIZE(qhca_send_wqe, 64);

/* A receive WQE fills one slot: this header, then SGEs. */
struct qhca_recv_wqe {
    qhca_le32 stamp;
    uint8_t num_sge;
    uint8_t reserved[3];
    qhca_le64 wr_id;
};
QHCA_ASSERT_SIZE(qhca_recv_wqe, 16);

#define QHCA_MIN_SQ_LOG_STRIDE 6
#define QHCA_MAX_SQ_LOG_STRIDE 10
#define QHCA_MIN_RQ_LOG_STRIDE 5
#define QHCA_MAX_RQ_LOG_STRIDE 9

#endif
