/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where packets go to, and where they came from. */
#ifndef QHCA_HCA_WIRE_PATH_H
#define QHCA_HCA_WIRE_PATH_H

#include "wire/address.h"

#define QHCA_GRH_BYTES 40
#define QHCA_MAX_SL 7
#define QHCA_MAX_VLAN_ID 4094

#define QHCA_NO_SECY 0xffff /* in place of a SecY's index: in clear */
#define QHCA_STEERED_SECY \
    0xfffc /* likewise: under one that flow tables choose */

typedef struct QhcaGidEntry QhcaGidEntry;

struct QhcaGidEntry {
    /* 0: empty. Entries that differ in nothing share a serial. */
    uint64_t serial;
    uint8_t gid[QHCA_GID_BYTES];
    uint8_t mac[QHCA_MAC_BYTES];
    bool has_vlan;
    bool orphaned;    /* its SecY was deleted */
    uint16_t vlan_id; /* 0 without a VLAN */
    uint16_t secy;
    /* Of an empty entry: it was plain, and still has its address and VLAN. */
    bool withdrawn;

    /* qhca_gids_reindex() derives the rest. */
    uint16_t index;
    bool takes_mads;
    /*
     * Of a plain entry: the one that has the same address under MACsec, its
     * twin, and so keeps it from being used. One on the same VLAN is preferred.
     */
    const QhcaGidEntry *shadow;
};

/* Names a GID entry as it is now. If that is set anew, this names nothing. */
typedef struct QhcaGidBinding {
    uint64_t serial; /* never 0, and never used twice */
    uint16_t index;
} QhcaGidBinding;

/* Where a QP or an address handle sends. */
typedef struct QhcaPath {
    QhcaGidBinding source;
    uint8_t sgid[QHCA_GID_BYTES];
    uint8_t dgid[QHCA_GID_BYTES];
    uint8_t dmac[6];
    uint8_t sl;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint16_t udp_source_port; /* 0: derived from the packet's QP numbers */
    uint32_t flow_label;
} QhcaPath;

/* How a packet came. */
typedef struct QhcaArrival {
    QhcaGidBinding entry;
    uint8_t sgid[QHCA_GID_BYTES];
    uint8_t dgid[QHCA_GID_BYTES];
    bool multicast;
    bool congested;  /* a switch has marked it CE */
    uint8_t smac[6]; /* if congested */
    bool has_vlan;
    uint16_t vlan_tci;
    uint8_t network; /* QHCA_NETWORK_* */
    /* UD only: the IPv6 header, or 20 zeroes and the IPv4 header. */
    uint8_t grh[QHCA_GRH_BYTES];
} QhcaArrival;

#endif
