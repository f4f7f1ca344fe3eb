/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of a frame that steering can match. */
#ifndef QHCA_HCA_WIRE_MATCH_H
#define QHCA_HCA_WIRE_MATCH_H

#include "wire/frame.h"
#include "wire/sectag.h"

typedef enum QhcaTagKind {
    QHCA_TAG_CUSTOMER = 1 << 0, /* 802.1Q */
    QHCA_TAG_SERVICE = 1 << 1,  /* 802.1ad */
} QhcaTagKind;

/* Words that go with a frame through the flow tables. Each starts as 0. */
typedef enum QhcaRegister {
    QHCA_REGISTER_SENDER,   /* or as the WQE says */
    QHCA_REGISTER_RECEIVER, /* the completion reports it */
    QHCA_REGISTER_SCRATCH,
    QHCA_REGISTER_SA_FAILED, /* 1 once an SA has refused the frame */
    QHCA_NUM_REGISTERS,
} QhcaRegister;

/*
 * A frame's headers in host order, or a mask of them. A field that the frame
 * lacks is 0. There is no padding, so two of these compare as bytes.
 */
typedef struct QhcaHeaders {
    uint8_t dmac[QHCA_MAC_BYTES];
    uint8_t smac[QHCA_MAC_BYTES];
    /* An IPv4 address has the last four bytes, and zeroes before them. */
    uint8_t source[QHCA_GID_BYTES];
    uint8_t destination[QHCA_GID_BYTES];
    uint32_t flow_label;
    uint16_t ethertype; /* after the tags */
    uint16_t vlan_tci;  /* of the first tag */
    uint16_t tcp_source_port;
    uint16_t tcp_dest_port;
    uint16_t udp_source_port;
    uint16_t udp_dest_port;
    uint8_t tag_kind;   /* QhcaTagKind, of the first tag */
    uint8_t ip_version; /* 4 or 6 */
    uint8_t protocol;   /* after IPv6's extension headers */
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t fragment;   /* 1 for any part of a fragmented packet */
    uint8_t ipv4_flags; /* its header's three; 2 is "don't fragment" */
    uint8_t tcp_flags;
    /* Only flow tables match the rest. */
    uint8_t sectag[QHCA_SECTAG_BYTES + QHCA_SCI_BYTES]; /* as on the wire */
    uint32_t registers[QHCA_NUM_REGISTERS];
} QhcaHeaders;

G_STATIC_ASSERT(sizeof(QhcaHeaders) == 100);

QhcaHeaders qhca_headers_of(const QhcaFrame *frame);
QhcaHeaders qhca_headers_masked(const QhcaHeaders *headers,
                                const QhcaHeaders *mask);

#endif
