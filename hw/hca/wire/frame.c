/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet, IP and UDP headers of a frame. */
#include "wire/frame.h"

#define MAX_VLAN_TAGS 8 /* as deep as Linux stacks devices */
#define MAX_EXTENSION_HEADERS 8

enum {
    IPV6_HOP_BY_HOP = 0,
    IPV6_ROUTING = 43,
    IPV6_FRAGMENT = 44,
    IPV6_DESTINATION = 60,
};

#define MPLS_LABEL_BYTES 4
#define MPLS_LAST_LABEL 0x100

#define IPV6_EXTENSION_UNIT 8
#define IPV6_FRAGMENT_OFFSET_MASK 0xfff8

static void find_transport(QhcaFrame *frame, size_t offset, size_t available)
{
    if (offset + QHCA_UDP_HEADER_BYTES <= available) {
        frame->transport = frame->ip + offset;
    }
}

static void dissect_ipv4(QhcaFrame *frame, size_t available)
{
    const uint8_t *ip = frame->ip;
    size_t header_bytes = (size_t)(ip[0] & 0xf) * 4;
    uint16_t fragment = qhca_get_be16(ip + QHCA_IPV4_FRAGMENT);

    frame->ipv4 = true;
    frame->has_options = header_bytes != QHCA_IPV4_HEADER_BYTES;
    frame->fragment =
        fragment & (QHCA_IPV4_MORE_FRAGMENTS | QHCA_IPV4_FRAGMENT_OFFSET_MASK);
    frame->ip_length = qhca_get_be16(ip + QHCA_IPV4_LENGTH);
    frame->protocol = ip[QHCA_IPV4_PROTOCOL];
    qhca_gid_from_ipv4(frame->sgid, ip + QHCA_IPV4_SOURCE);
    qhca_gid_from_ipv4(frame->dgid, ip + QHCA_IPV4_SOURCE + QHCA_IPV4_BYTES);
    if (!(fragment & QHCA_IPV4_FRAGMENT_OFFSET_MASK)) {
        find_transport(frame, MAX(header_bytes, QHCA_IPV4_HEADER_BYTES),
                       available);
    }
}

static bool is_extension_header(uint8_t protocol)
{
    return protocol == IPV6_HOP_BY_HOP || protocol == IPV6_ROUTING ||
           protocol == IPV6_FRAGMENT || protocol == IPV6_DESTINATION;
}

static void dissect_ipv6(QhcaFrame *frame, size_t available)
{
    const uint8_t *ip = frame->ip;
    size_t offset = QHCA_IPV6_HEADER_BYTES;

    frame->ip_length = offset + qhca_get_be16(ip + QHCA_IPV6_LENGTH);
    frame->protocol = ip[QHCA_IPV6_NEXT_HEADER];
    memcpy(frame->sgid, ip + QHCA_IPV6_SOURCE, QHCA_GID_BYTES);
    memcpy(frame->dgid, ip + QHCA_IPV6_SOURCE + QHCA_GID_BYTES, QHCA_GID_BYTES);

    for (unsigned i = 0; is_extension_header(frame->protocol); i++) {
        const uint8_t *header;

        if (i == MAX_EXTENSION_HEADERS ||
            offset + IPV6_EXTENSION_UNIT > available) {
            return;
        }
        header = ip + offset;
        offset += IPV6_EXTENSION_UNIT;
        if (frame->protocol == IPV6_FRAGMENT) {
            frame->fragment = true;
            if (qhca_get_be16(header + 2) & IPV6_FRAGMENT_OFFSET_MASK) {
                return;
            }
        } else {
            frame->has_options = true;
            if (frame->protocol == IPV6_ROUTING) {
                frame->routing = header;
            }
            offset += (size_t)header[1] * IPV6_EXTENSION_UNIT;
        }
        frame->protocol = header[0];
    }
    find_transport(frame, offset, available);
}

static void dissect_ip(QhcaFrame *frame, size_t offset, uint16_t type)
{
    size_t available = frame->length - offset;

    if (type == QHCA_ETHERTYPE_IPV4 && available >= QHCA_IPV4_HEADER_BYTES) {
        frame->ip = frame->bytes + offset;
        dissect_ipv4(frame, available);
    } else if (type == QHCA_ETHERTYPE_IPV6 &&
               available >= QHCA_IPV6_HEADER_BYTES) {
        frame->ip = frame->bytes + offset;
        dissect_ipv6(frame, available);
    }
}

void qhca_frame_dissect(QhcaFrame *frame, const uint8_t *bytes, size_t length)
{
    uint16_t type = qhca_get_be16(bytes + QHCA_ETHERTYPE_OFFSET);
    size_t offset = QHCA_ETH_HEADER_BYTES;

    *frame = (QhcaFrame){ .bytes = bytes, .length = length };
    for (unsigned tags = 0;
         type == QHCA_ETHERTYPE_VLAN || type == QHCA_ETHERTYPE_SERVICE_VLAN;
         tags++) {
        if (tags == MAX_VLAN_TAGS || offset + QHCA_VLAN_TAG_BYTES > length) {
            return;
        }
        frame->has_vlan = true;
        frame->foreign_tags = tags > 0 || type != QHCA_ETHERTYPE_VLAN;
        frame->vlan_tci = qhca_get_be16(bytes + offset);
        type = qhca_get_be16(bytes + offset + 2);
        offset += QHCA_VLAN_TAG_BYTES;
    }

    frame->ethertype = type;
    frame->header_bytes = offset;
    dissect_ip(frame, offset, type);
}

void qhca_frame_skip_labels(QhcaFrame *frame)
{
    size_t offset = frame->header_bytes;
    bool last = false;

    if (frame->ethertype != QHCA_ETHERTYPE_MPLS) {
        return;
    }
    for (; !last; offset += MPLS_LABEL_BYTES) {
        if (offset + MPLS_LABEL_BYTES >= frame->length) {
            return;
        }
        last = qhca_get_be32(frame->bytes + offset) & MPLS_LAST_LABEL;
    }
    /* No field says what follows, so the IP version must. */
    if (frame->bytes[offset] >> 4 == 4) {
        dissect_ip(frame, offset, QHCA_ETHERTYPE_IPV4);
    } else if (frame->bytes[offset] >> 4 == 6) {
        dissect_ip(frame, offset, QHCA_ETHERTYPE_IPV6);
    }
}

/* The sum is the same in either byte order (RFC 1071), so use the host's. */
static uint64_t add_words(uint64_t sum, const uint8_t *data, size_t length)
{
    size_t whole = length & ~(size_t)3;
    uint32_t word;

    for (size_t i = 0; i < whole; i += sizeof(word)) {
        memcpy(&word, data + i, sizeof(word));
        sum += word;
    }
    if (whole == length) {
        return sum;
    }
    word = 0;
    memcpy(&word, data + whole, length - whole);
    return sum + word;
}

static uint16_t fold(uint64_t sum)
{
    while (sum > UINT16_MAX) {
        sum = (sum & UINT16_MAX) + (sum >> 16);
    }
    return GUINT16_FROM_BE((uint16_t)~sum);
}

uint16_t qhca_checksum(const uint8_t *data, size_t length)
{
    return fold(add_words(0, data, length));
}

uint16_t qhca_transport_checksum(const QhcaFrame *frame, size_t length)
{
    uint64_t sum = GUINT32_TO_BE((uint32_t)(length + frame->protocol));

    /* The 0xffff of an IPv4 GID adds nothing to a ones' complement sum. */
    sum = add_words(sum, frame->sgid, QHCA_GID_BYTES);
    sum = add_words(sum, frame->dgid, QHCA_GID_BYTES);
    return fold(add_words(sum, frame->transport, length));
}

bool qhca_frame_checksum_ok(const QhcaFrame *frame)
{
    size_t header_bytes = qhca_ip_header_bytes(frame->ipv4);
    size_t length;

    if (!frame->transport || frame->has_options || frame->fragment ||
        frame->ip_length < header_bytes + QHCA_UDP_HEADER_BYTES ||
        qhca_frame_ip_end(frame) > frame->length) {
        return false;
    }
    length = frame->ip_length - header_bytes;
    if (frame->protocol == QHCA_PROTOCOL_UDP) {
        if (qhca_get_be16(frame->transport + QHCA_UDP_LENGTH) != length ||
            qhca_get_be16(frame->transport + QHCA_UDP_CHECKSUM) == 0) {
            return false;
        }
    } else if (frame->protocol != QHCA_PROTOCOL_TCP) {
        return false;
    }
    return qhca_transport_checksum(frame, length) == 0;
}

void qhca_frame_mark(uint8_t *bytes, size_t length)
{
    QhcaFrame frame;
    uint8_t *ip;

    qhca_frame_dissect(&frame, bytes, length);
    ip = bytes + (frame.ip - bytes);
    if (frame.ipv4) {
        ip[QHCA_IPV4_TOS] |= QHCA_ECN_CE;
        qhca_put_be16(ip + QHCA_IPV4_CHECKSUM, 0);
        qhca_put_be16(ip + QHCA_IPV4_CHECKSUM,
                      qhca_checksum(ip, QHCA_IPV4_HEADER_BYTES));
    } else {
        ip[QHCA_IPV4_TOS] |= QHCA_ECN_CE << QHCA_IPV6_ECN_SHIFT;
    }
}
