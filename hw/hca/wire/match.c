/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of a frame that steering can match. */
#include "wire/match.h"

#define IPV4_FLAGS_SHIFT 5 /* in the first byte of the fragment field */
#define TCP_FLAGS 13

static void describe_link(QhcaHeaders *headers, const QhcaFrame *frame)
{
    uint16_t type = qhca_get_be16(frame->bytes + QHCA_ETHERTYPE_OFFSET);

    memcpy(headers->dmac, frame->bytes, QHCA_MAC_BYTES);
    memcpy(headers->smac, frame->bytes + QHCA_MAC_BYTES, QHCA_MAC_BYTES);
    headers->ethertype = frame->ethertype;
    if (frame->has_vlan) {
        headers->tag_kind =
            type == QHCA_ETHERTYPE_VLAN ? QHCA_TAG_CUSTOMER : QHCA_TAG_SERVICE;
        headers->vlan_tci = qhca_get_be16(frame->bytes + QHCA_ETH_HEADER_BYTES);
    }
}

static void describe_ip(QhcaHeaders *headers, const QhcaFrame *frame)
{
    size_t skip = frame->ipv4 ? QHCA_GID_IPV4_OFFSET : 0;
    const uint8_t *ip = frame->ip;

    memcpy(headers->source + skip, frame->sgid + skip, QHCA_GID_BYTES - skip);
    memcpy(headers->destination + skip, frame->dgid + skip,
           QHCA_GID_BYTES - skip);
    headers->protocol = frame->protocol;
    headers->fragment = frame->fragment;
    if (frame->ipv4) {
        headers->ip_version = 4;
        headers->traffic_class = ip[QHCA_IPV4_TOS];
        headers->hop_limit = ip[QHCA_IPV4_TTL];
        headers->ipv4_flags = ip[QHCA_IPV4_FRAGMENT] >> IPV4_FLAGS_SHIFT;
    } else {
        headers->ip_version = 6;
        headers->traffic_class = qhca_get_be16(ip) >> QHCA_IPV6_ECN_SHIFT;
        headers->hop_limit = ip[QHCA_IPV6_HOP_LIMIT];
        headers->flow_label = qhca_get_be32(ip) & QHCA_FLOW_LABEL_MASK;
    }
}

static void describe_transport(QhcaHeaders *headers, const QhcaFrame *frame)
{
    const uint8_t *transport = frame->transport;
    uint16_t source = qhca_get_be16(transport);
    uint16_t destination = qhca_get_be16(transport + QHCA_UDP_DEST_PORT);

    if (frame->protocol == QHCA_PROTOCOL_TCP) {
        headers->tcp_source_port = source;
        headers->tcp_dest_port = destination;
        if (frame->bytes + frame->length - transport > TCP_FLAGS) {
            headers->tcp_flags = transport[TCP_FLAGS];
        }
    } else if (frame->protocol == QHCA_PROTOCOL_UDP) {
        headers->udp_source_port = source;
        headers->udp_dest_port = destination;
    }
}

static void describe_sectag(QhcaHeaders *headers, const QhcaFrame *frame)
{
    size_t start = frame->header_bytes - sizeof(frame->ethertype);
    size_t left = frame->length - start;

    if (left >= QHCA_SECTAG_BYTES) {
        const uint8_t *sectag = frame->bytes + start;

        memcpy(headers->sectag, sectag,
               MIN(left, qhca_sectag_bytes(sectag[QHCA_SECTAG_TCI])));
    }
}

QhcaHeaders qhca_headers_of(const QhcaFrame *frame)
{
    QhcaHeaders headers = { 0 };

    describe_link(&headers, frame);
    if (frame->ethertype == QHCA_ETHERTYPE_MACSEC) {
        describe_sectag(&headers, frame);
    }
    if (frame->ip) {
        describe_ip(&headers, frame);
    }
    if (frame->transport) {
        describe_transport(&headers, frame);
    }
    return headers;
}

QhcaHeaders qhca_headers_masked(const QhcaHeaders *headers,
                                const QhcaHeaders *mask)
{
    QhcaHeaders masked = *headers;

    for (size_t i = 0; i < sizeof(masked); i++) {
        ((uint8_t *)&masked)[i] &= ((const uint8_t *)mask)[i];
    }
    return masked;
}
