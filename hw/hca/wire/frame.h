/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet, IP and UDP headers of a frame. */
#ifndef QHCA_HCA_WIRE_FRAME_H
#define QHCA_HCA_WIRE_FRAME_H

#include "wire/address.h"
#include "wire/bytes.h"

#define QHCA_ETHERTYPE_OFFSET 12
#define QHCA_ETH_HEADER_BYTES 14
#define QHCA_VLAN_TAG_BYTES 4
#define QHCA_MIN_FRAME_BYTES 60
/* What a frame may have beside its MTU: the header and two tags. */
#define QHCA_FRAME_OVERHEAD (QHCA_ETH_HEADER_BYTES + 2 * QHCA_VLAN_TAG_BYTES)
#define QHCA_MAX_FRAME_BYTES (QHCA_ETH_MAX_MTU + QHCA_FRAME_OVERHEAD)

#define QHCA_ETHERTYPE_IPV4 0x0800
#define QHCA_ETHERTYPE_VLAN 0x8100
#define QHCA_ETHERTYPE_IPV6 0x86dd
#define QHCA_ETHERTYPE_MPLS 0x8847
#define QHCA_ETHERTYPE_SERVICE_VLAN 0x88a8
#define QHCA_ETHERTYPE_MACSEC 0x88e5

#define QHCA_VLAN_ID_MASK 0xfff
#define QHCA_VLAN_PRIORITY_SHIFT 13

#define QHCA_IPV4_HEADER_BYTES 20
#define QHCA_IPV4_TOS 1
#define QHCA_IPV4_LENGTH 2
#define QHCA_IPV4_ID 4
#define QHCA_IPV4_FRAGMENT 6
#define QHCA_IPV4_DONT_FRAGMENT 0x4000
#define QHCA_IPV4_MORE_FRAGMENTS 0x2000
#define QHCA_IPV4_FRAGMENT_OFFSET_MASK 0x1fff
#define QHCA_IPV4_TTL 8
#define QHCA_IPV4_PROTOCOL 9
#define QHCA_IPV4_CHECKSUM 10
#define QHCA_IPV4_SOURCE 12

#define QHCA_IPV6_HEADER_BYTES 40
#define QHCA_IPV6_LENGTH 4
#define QHCA_IPV6_NEXT_HEADER 6
#define QHCA_IPV6_HOP_LIMIT 7
#define QHCA_IPV6_SOURCE 8
#define QHCA_FLOW_LABEL_MASK 0xfffffU

/* The low two bits of the traffic class: "congestion experienced". */
#define QHCA_ECN_ECT0 0x2
#define QHCA_ECN_CE 0x3
#define QHCA_IPV6_ECN_SHIFT 4 /* in the header's second byte */

#define QHCA_PROTOCOL_TCP 6
#define QHCA_PROTOCOL_UDP 17
#define QHCA_PROTOCOL_ESP 50
#define QHCA_PROTOCOL_AH 51

#define QHCA_UDP_HEADER_BYTES 8
#define QHCA_UDP_DEST_PORT 2
#define QHCA_UDP_LENGTH 4
#define QHCA_UDP_CHECKSUM 6
#define QHCA_ROCE_UDP_PORT 4791

/* Where the headers of a frame lie. Only that they are there is checked. */
typedef struct QhcaFrame {
    const uint8_t *bytes;
    size_t length;
    bool has_vlan;
    bool foreign_tags; /* any but one 802.1Q tag */
    uint16_t vlan_tci;
    uint16_t ethertype;    /* after the tags */
    uint16_t header_bytes; /* with the tags */
    /* The rest holds if there is an IP header. */
    const uint8_t *ip;
    bool ipv4;
    bool has_options; /* or extension headers, or an impossible length */
    bool fragment;
    size_t ip_length; /* with its header, as that claims */
    uint8_t sgid[QHCA_GID_BYTES];
    uint8_t dgid[QHCA_GID_BYTES];
    uint8_t protocol;
    const uint8_t *routing;   /* NULL, or 8 bytes of IPv6's routing header */
    const uint8_t *transport; /* NULL, or at least a UDP header's bytes */
} QhcaFrame;

/* @length is at least QHCA_ETH_HEADER_BYTES. */
void qhca_frame_dissect(QhcaFrame *frame, const uint8_t *bytes, size_t length);

/* Goes on to the IP packet under the MPLS labels, if the frame has those. */
void qhca_frame_skip_labels(QhcaFrame *frame);

static inline bool qhca_frame_is_roce(const QhcaFrame *frame)
{
    return frame->transport && frame->protocol == QHCA_PROTOCOL_UDP &&
           qhca_get_be16(frame->transport + QHCA_UDP_DEST_PORT) ==
               QHCA_ROCE_UDP_PORT;
}

/* Where the IP packet claims to end; the link may have added padding. */
static inline size_t qhca_frame_ip_end(const QhcaFrame *frame)
{
    return (size_t)(frame->ip - frame->bytes) + frame->ip_length;
}

static inline size_t qhca_ip_header_bytes(bool ipv4)
{
    return ipv4 ? QHCA_IPV4_HEADER_BYTES : QHCA_IPV6_HEADER_BYTES;
}

static inline bool qhca_frame_is_marked(const QhcaFrame *frame)
{
    unsigned shift = frame->ipv4 ? 0 : QHCA_IPV6_ECN_SHIFT;

    return (frame->ip[QHCA_IPV4_TOS] >> shift & QHCA_ECN_CE) == QHCA_ECN_CE;
}

/* Sets CE in a sound RoCE frame, as a congested switch does. */
void qhca_frame_mark(uint8_t *bytes, size_t length);

/* The Internet checksum; 0 over bytes that hold the right one. */
uint16_t qhca_checksum(const uint8_t *data, size_t length);
/* The same, for @length bytes of TCP or UDP and their pseudo-header. */
uint16_t qhca_transport_checksum(const QhcaFrame *frame, size_t length);
/* Whether it is a whole TCP or UDP packet with the right checksum. */
bool qhca_frame_checksum_ok(const QhcaFrame *frame);

#endif
