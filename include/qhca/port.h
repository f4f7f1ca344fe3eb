/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The inputs and outputs of the commands for the port. */
#ifndef QHCA_PORT_H
#define QHCA_PORT_H

#include "qhca/constants.h"
#include "qhca/types.h"

#define QHCA_LINK_ETHERNET 1

struct qhca_port_attr {
    uint8_t permanent_mac[6];
    uint8_t link_layer;
    uint8_t link_up;
    qhca_le32 speed_mbps;
    uint8_t reserved[52];
};
QHCA_ASSERT_SIZE(qhca_port_attr, 64);

struct qhca_cmd_set_port {
    uint8_t mac[6];
    qhca_le16 mtu; /* Ethernet; sets the MTU of UD */
    qhca_le32 flags;
    qhca_le32 reserved;
};
QHCA_ASSERT_SIZE(qhca_cmd_set_port, 16);

/*
 * Setting an index again stops the QPs and address handles that were bound to
 * it, unless only the MAC differs. An entry whose SecY is deleted carries
 * nothing, and never becomes a plain one.
 */
struct qhca_cmd_set_gid {
    qhca_le16 index;
    qhca_le16 flags;
    qhca_le16 vlan_id;
    qhca_le16 secy;
    uint8_t mac[6];
    uint8_t reserved[2];
    uint8_t gid[16];
};
QHCA_ASSERT_SIZE(qhca_cmd_set_gid, 32);

/* Each ring is contiguous, and its size is a power of two. */
struct qhca_cmd_start_eth {
    qhca_le64 tx_addr;
    qhca_le64 rx_addr;
    qhca_le32 tx_entries;
    qhca_le32 rx_entries;
};
QHCA_ASSERT_SIZE(qhca_cmd_start_eth, 24);

#endif
