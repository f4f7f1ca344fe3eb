/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Flows and indirection tables, which lead frames to raw packet QPs. */
#ifndef QHCA_FLOW_H
#define QHCA_FLOW_H

#include "qhca/caps.h"
#include "qhca/constants.h"
#include "qhca/types.h"

/* Each entry names a raw packet QP of the UAR that has a receive queue. */
struct qhca_cmd_create_rq_table {
    qhca_le32 uar;
    qhca_le32 count; /* a power of two; the entries after it are ignored */
    qhca_le32 qpns[QHCA_MAX_RQ_TABLE_ENTRIES];
};
QHCA_ASSERT_SIZE(qhca_cmd_create_rq_table, 1032);

#define QHCA_MATCH_8021Q 0x1
#define QHCA_MATCH_8021AD 0x2

#define QHCA_MATCH_MORE_FRAGMENTS 0x1
#define QHCA_MATCH_DONT_FRAGMENT 0x2

#define QHCA_MATCH_IPV4_OFFSET 12

/* A frame's headers, or a mask of them. A field that the frame lacks is 0. */
struct qhca_match {
    uint8_t dmac[6];
    uint8_t smac[6];
    /* An IPv4 address has zeroes before QHCA_MATCH_IPV4_OFFSET. */
    uint8_t source[16];
    uint8_t destination[16];
    qhca_le32 flow_label;
    qhca_le16 ethertype; /* after the tags */
    qhca_le16 vlan_tci;  /* of the first tag */
    qhca_le16 tcp_source_port;
    qhca_le16 tcp_dest_port;
    qhca_le16 udp_source_port;
    qhca_le16 udp_dest_port;
    uint8_t tag_kind;   /* of the first tag: QHCA_MATCH_8021* */
    uint8_t ip_version; /* 4 or 6 */
    uint8_t protocol;   /* after IPv6's extension headers */
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t fragment;   /* 1 for any part of a fragmented packet */
    uint8_t ipv4_flags; /* the three bits of its header */
    uint8_t tcp_flags;
    uint8_t reserved[12];
};
QHCA_ASSERT_SIZE(qhca_match, 80);

/* It names a QP or a table of the UAR; with QHCA_FLOW_DROP, neither. */
struct qhca_cmd_create_flow {
    qhca_le32 uar;
    qhca_le32 flags;
    qhca_le32 priority; /* the lowest comes first */
    qhca_le32 tag;      /* comes back in each CQE */
    qhca_le32 qpn;
    qhca_le32 table;
    /* With a table: the Toeplitz hash that chooses its entry. Else 0. */
    qhca_le32 hash_fields; /* QHCA_HASH_* */
    uint8_t hash_key[QHCA_HASH_KEY_BYTES];
    qhca_le32 reserved;
    struct qhca_match value;
    struct qhca_match mask;
};
QHCA_ASSERT_SIZE(qhca_cmd_create_flow, 232);

#endif
