/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Features and limits. */
#ifndef QHCA_CAPS_H
#define QHCA_CAPS_H

#include "qhca/types.h"

/* X(bit, NAME, name of the device property that switches it off) */
#define QHCA_FEATURES(X)                          \
    X(0, UC, "uc")                                \
    X(1, SRQ, "srq")                              \
    X(2, XRC, "xrc")                              \
    X(3, ATOMICS, "atomics")                      \
    X(4, FAST_REG, "fast-reg")                    \
    X(5, WINDOWS, "windows")                      \
    X(6, MULTICAST, "multicast")                  \
    X(7, RESIZE, "resize")                        \
    X(8, DEVICE_MEMORY, "dm")                     \
    X(9, ODP, "odp")                              \
    X(10, FLUSH, "flush")                         \
    X(11, ATOMIC_WRITE, "atomic-write")           \
    X(12, MACSEC, "macsec")                       \
    X(13, CHECKSUM, "checksum")                   \
    X(14, CQ_MODERATION, "cq-moderation")         \
    X(15, CQ_IGNORE_OVERRUN, "cq-ignore-overrun") \
    X(16, GLOBAL_RKEY, "global-rkey")             \
    X(17, COMMAND_EVENT, "command-event")         \
    X(18, RAW_PACKET, "raw-packet")

enum qhca_feature {
#define QHCA_FEATURE_ENUM(bit, id, name) QHCA_FEATURE_##id = 1 << (bit),
    QHCA_FEATURES(QHCA_FEATURE_ENUM)
#undef QHCA_FEATURE_ENUM
};

#define QHCA_PORT_NUMBER 1
#define QHCA_DEFAULT_PKEY 0xffff /* the only entry of the P_Key table */
#define QHCA_MIN_PAGE_SHIFT 12
#define QHCA_MAX_PAGE_SHIFT 30
#define QHCA_MAX_SGE 30
#define QHCA_MAX_INLINE 512
#define QHCA_MAX_RD_ATOMIC 16
/* With QHCA_FEATURE_CQ_MODERATION: all that the command's fields can hold. */
#define QHCA_MAX_CQ_MODERATION_COUNT 0xffff
#define QHCA_MAX_CQ_MODERATION_US 0xffff
/* With QHCA_FEATURE_RAW_PACKET. The first and the last bound a frame's work. */
#define QHCA_MAX_FLOWS 1024
#define QHCA_MAX_RQ_TABLE_ENTRIES 256
#define QHCA_MAX_FRAME_COPIES 64

/* Output of QHCA_CMD_QUERY_CAPS. Ring sizes are powers of two. */
struct qhca_caps {
    qhca_le64 features;
    qhca_le64 max_mr_size;
    qhca_le32 max_uars;
    qhca_le32 max_pds;
    qhca_le32 max_xrcds;
    qhca_le32 max_qps; /* QP 1 is not counted */
    qhca_le32 max_cqs;
    qhca_le32 max_srqs;
    qhca_le32 max_mrs;
    qhca_le32 max_mws;
    qhca_le32 max_ahs;
    qhca_le32 max_wrs;
    qhca_le32 max_cqes;
    qhca_le32 max_sges;
    qhca_le32 max_inline;
    qhca_le32 max_rd_atomic;
    qhca_le32 max_message_size;
    qhca_le32 max_list_pages;
    qhca_le32 max_fast_reg_pages;
    qhca_le32 max_gids;
    qhca_le32 max_mcast_groups;
    qhca_le32 max_mcast_qps; /* in one group */
    qhca_le32 dm_size;
    qhca_le32 max_secys;
    qhca_le32 max_rx_scs; /* of one SecY */
    qhca_le32 max_mtu;    /* Ethernet */
    uint8_t reserved[144];
};
QHCA_ASSERT_SIZE(qhca_caps, 256);

#endif
