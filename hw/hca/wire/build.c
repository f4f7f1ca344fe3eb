/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Building RoCEv2 frames. */
#include "wire/roce.h"

#define SOURCE_PORT_BASE 0xc000

static size_t pad_bytes(const QhcaPacket *packet)
{
    return -packet->payload_length & QHCA_BTH_PAD_MASK;
}

size_t qhca_roce_ip_length(const QhcaPath *path, const QhcaPacket *packet)
{
    return qhca_ip_header_bytes(qhca_gid_is_ipv4(path->sgid)) +
           QHCA_UDP_HEADER_BYTES +
           qhca_roce_header_bytes(qhca_opcode_flags(packet->opcode)) +
           packet->payload_length + pad_bytes(packet) + QHCA_ICRC_BYTES;
}

uint16_t qhca_roce_vlan_tci(const QhcaGidEntry *source, const QhcaPath *path)
{
    return (uint16_t)(path->sl << QHCA_VLAN_PRIORITY_SHIFT | source->vlan_id);
}

static uint8_t *put_ethernet(uint8_t *at, const QhcaGidEntry *source,
                             const QhcaPath *path, bool ipv4)
{
    at = qhca_put_bytes(at, path->dmac, QHCA_MAC_BYTES);
    at = qhca_put_bytes(at, source->mac, QHCA_MAC_BYTES);
    if (source->has_vlan) {
        at = qhca_put_be16(at, QHCA_ETHERTYPE_VLAN);
        at = qhca_put_be16(at, qhca_roce_vlan_tci(source, path));
    }
    return qhca_put_be16(at, ipv4 ? QHCA_ETHERTYPE_IPV4 : QHCA_ETHERTYPE_IPV6);
}

/* CE is a switch's to set. A QP that sent it would slow itself down. */
static uint8_t class_to_send(const QhcaPath *path)
{
    if ((path->traffic_class & QHCA_ECN_CE) == QHCA_ECN_CE) {
        return (path->traffic_class & ~QHCA_ECN_CE) | QHCA_ECN_ECT0;
    }
    return path->traffic_class;
}

static uint8_t *put_ipv4(uint8_t *ip, const QhcaPath *path, size_t ip_length)
{
    uint8_t *at = ip;

    *at++ = 4 << 4 | QHCA_IPV4_HEADER_BYTES / 4;
    *at++ = class_to_send(path);
    at = qhca_put_be16(at, (uint16_t)ip_length);
    at = qhca_put_be16(at, 0);
    at = qhca_put_be16(at, QHCA_IPV4_DONT_FRAGMENT);
    *at++ = path->hop_limit;
    *at++ = QHCA_PROTOCOL_UDP;
    at = qhca_put_be16(at, 0);
    at = qhca_put_bytes(at, path->sgid + QHCA_GID_IPV4_OFFSET, QHCA_IPV4_BYTES);
    at = qhca_put_bytes(at, path->dgid + QHCA_GID_IPV4_OFFSET, QHCA_IPV4_BYTES);
    qhca_put_be16(ip + QHCA_IPV4_CHECKSUM,
                  qhca_checksum(ip, QHCA_IPV4_HEADER_BYTES));
    return at;
}

static uint8_t *put_ipv6(uint8_t *at, const QhcaPath *path, size_t ip_length)
{
    at = qhca_put_be32(at, 6U << 28 | (uint32_t)class_to_send(path) << 20 |
                               path->flow_label);
    at = qhca_put_be16(at, (uint16_t)(ip_length - QHCA_IPV6_HEADER_BYTES));
    *at++ = QHCA_PROTOCOL_UDP;
    *at++ = path->hop_limit;
    at = qhca_put_bytes(at, path->sgid, QHCA_GID_BYTES);
    return qhca_put_bytes(at, path->dgid, QHCA_GID_BYTES);
}

void qhca_roce_build_grh(uint8_t grh[QHCA_GRH_BYTES], const QhcaPath *path,
                         const QhcaPacket *packet)
{
    const size_t unused = QHCA_GRH_BYTES - QHCA_IPV4_HEADER_BYTES;
    size_t ip_length = qhca_roce_ip_length(path, packet);

    if (qhca_gid_is_ipv4(path->sgid)) {
        memset(grh, 0, unused);
        put_ipv4(grh + unused, path, ip_length);
    } else {
        put_ipv6(grh, path, ip_length);
    }
}

/* The same for all packets of a connection, so that they share one route. */
static uint16_t source_port(const QhcaPath *path, const QhcaPacket *packet)
{
    uint32_t mixed = packet->source_qpn ^ packet->dest_qpn;

    if (path->udp_source_port) {
        return path->udp_source_port;
    }
    return (uint16_t)(SOURCE_PORT_BASE | (mixed ^ mixed >> 14));
}

static uint8_t *put_bth(uint8_t *at, const QhcaPacket *packet)
{
    bool cnp = packet->opcode == QHCA_OPCODE_CNP;

    *at++ = packet->opcode;
    *at++ = (uint8_t)((packet->solicited ? QHCA_BTH_SOLICITED : 0) |
                      (cnp ? 0 : QHCA_BTH_MIGRATED) |
                      pad_bytes(packet) << QHCA_BTH_PAD_SHIFT);
    at = qhca_put_be16(at, packet->pkey);
    at = qhca_put_be32(at, (cnp ? QHCA_BTH_BECN : 0) |
                               (packet->dest_qpn & QHCA_NUMBER_MASK));
    return qhca_put_be32(at, (packet->ack_request ? QHCA_BTH_ACK_REQUEST : 0) |
                                 (packet->psn & QHCA_NUMBER_MASK));
}

static void put_extended_headers(uint8_t *at, const QhcaPacket *packet)
{
    uint32_t flags = qhca_opcode_flags(packet->opcode);

    if (flags & QHCA_HAS_DETH) {
        at = qhca_put_be32(at, packet->qkey);
        at = qhca_put_be32(at, packet->source_qpn & QHCA_NUMBER_MASK);
    }
    if (flags & QHCA_HAS_XRCETH) {
        at = qhca_put_be32(at, packet->xrc_srqn & QHCA_NUMBER_MASK);
    }
    if (flags & QHCA_HAS_FETH) {
        uint32_t selectivity =
            packet->flush_selectivity & QHCA_FETH_SELECTIVITY_MASK;

        at = qhca_put_be32(
            at, selectivity << QHCA_FETH_SELECTIVITY_SHIFT |
                    (packet->flush_placement & QHCA_FETH_PLACEMENT_MASK));
    }
    if (flags & (QHCA_HAS_RETH | QHCA_HAS_ATOMICETH)) {
        at = qhca_put_be64(at, packet->addr);
        at = qhca_put_be32(at, packet->rkey);
    }
    if (flags & QHCA_HAS_RETH) {
        at = qhca_put_be32(at, packet->dma_length);
    }
    if (flags & QHCA_HAS_ATOMICETH) {
        at = qhca_put_be64(at, packet->swap_add);
        at = qhca_put_be64(at, packet->compare);
    }
    if (flags & QHCA_HAS_AETH) {
        at = qhca_put_be32(at, (uint32_t)packet->syndrome << 24 |
                                   (packet->msn & QHCA_NUMBER_MASK));
    }
    /* No opcode has two of these. */
    if (flags & QHCA_HAS_ATOMICACKETH) {
        qhca_put_be64(at, packet->original);
    } else if (flags & QHCA_HAS_IMMDT) {
        qhca_put_be32(at, packet->immediate);
    } else if (flags & QHCA_HAS_IETH) {
        qhca_put_be32(at, packet->invalidate_key);
    } else if (flags & QHCA_IS_CNP) {
        memset(at, 0, QHCA_CNP_RESERVED_BYTES);
    }
}

uint8_t *qhca_roce_build(uint8_t *payload, const QhcaGidEntry *source,
                         const QhcaPath *path, const QhcaPacket *packet,
                         size_t *length)
{
    bool ipv4 = qhca_gid_is_ipv4(path->sgid);
    size_t ip_length = qhca_roce_ip_length(path, packet);
    size_t link_bytes =
        QHCA_ETH_HEADER_BYTES + (source->has_vlan ? QHCA_VLAN_TAG_BYTES : 0);
    uint8_t *pad = payload + packet->payload_length;
    uint8_t *icrc = pad + pad_bytes(packet);
    uint8_t *ip = icrc + QHCA_ICRC_BYTES - ip_length;
    uint8_t *at = put_ethernet(ip - link_bytes, source, path, ipv4);
    uint32_t crc;

    at = ipv4 ? put_ipv4(at, path, ip_length) : put_ipv6(at, path, ip_length);
    at = qhca_put_be16(at, source_port(path, packet));
    at = qhca_put_be16(at, QHCA_ROCE_UDP_PORT);
    at = qhca_put_be16(at, (uint16_t)(ip_length - qhca_ip_header_bytes(ipv4)));
    at = qhca_put_be16(at, 0); /* the ICRC replaces the UDP checksum */
    put_extended_headers(put_bth(at, packet), packet);
    memset(pad, 0, QHCA_BTH_PAD_MASK);

    crc = GUINT32_TO_LE(qhca_icrc(ip, ip_length - QHCA_ICRC_BYTES, ipv4));
    memcpy(icrc, &crc, sizeof(crc));
    *length = link_bytes + ip_length;
    return ip - link_bytes;
}
