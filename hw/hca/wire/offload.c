/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a card does to a frame for its sender: checksums and segmentation. */
#include "wire/offload.h"

#define TCP_HEADER_BYTES 20
#define TCP_SEQUENCE 4
#define TCP_DATA_OFFSET 12
#define TCP_FLAGS 13
#define TCP_CHECKSUM 16
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_CWR 0x80

#define ROUTING_LENGTH 1 /* in units of 8 bytes, without the first */
#define ROUTING_TYPE 2
#define ROUTING_SEGMENTS_LEFT 3
#define ROUTING_ADDRESSES 8
#define ROUTING_TYPE_HOME 2
#define ROUTING_TYPE_SEGMENTS 4

static void dissect(QhcaFrame *frame, const uint8_t *bytes, size_t length)
{
    qhca_frame_dissect(frame, bytes, length);
    qhca_frame_skip_labels(frame);
}

/* 0 if the header is too short, or the frame ends in it. */
static size_t ipv4_header_bytes(const QhcaFrame *frame)
{
    size_t length = (size_t)(frame->ip[0] & 0xf) * 4;

    return length >= QHCA_IPV4_HEADER_BYTES &&
                   length <= frame->length - (frame->ip - frame->bytes) ?
               length :
               0;
}

bool qhca_ip_header_ok(const QhcaFrame *frame)
{
    if (!frame->ip || qhca_frame_ip_end(frame) > frame->length) {
        return false;
    }
    return !frame->ipv4 ||
           (ipv4_header_bytes(frame) &&
            qhca_checksum(frame->ip, ipv4_header_bytes(frame)) == 0);
}

/* 0 unless the frame starts a TCP or UDP packet that is no fragment. */
static size_t least_transport_bytes(const QhcaFrame *frame)
{
    if (!frame->transport || frame->fragment) {
        return 0;
    }
    return frame->protocol == QHCA_PROTOCOL_TCP ? TCP_HEADER_BYTES :
           frame->protocol == QHCA_PROTOCOL_UDP ? QHCA_UDP_HEADER_BYTES :
                                                  0;
}

/* The pseudo-header has the end of the route, which these types list first. */
static void use_final_destination(QhcaFrame *frame)
{
    const uint8_t *routing = frame->routing;

    if (routing && routing[ROUTING_SEGMENTS_LEFT] &&
        routing[ROUTING_LENGTH] >= QHCA_GID_BYTES / 8 &&
        (routing[ROUTING_TYPE] == ROUTING_TYPE_HOME ||
         routing[ROUTING_TYPE] == ROUTING_TYPE_SEGMENTS)) {
        memcpy(frame->dgid, routing + ROUTING_ADDRESSES, QHCA_GID_BYTES);
    }
}

static void fill_transport(uint8_t *bytes, QhcaFrame *frame)
{
    bool udp = frame->protocol == QHCA_PROTOCOL_UDP;
    size_t start = frame->transport - frame->bytes;
    size_t end = qhca_frame_ip_end(frame);
    uint16_t checksum;
    uint8_t *field;

    if (end > frame->length || end < start + least_transport_bytes(frame)) {
        return;
    }
    field = bytes + start + (udp ? QHCA_UDP_CHECKSUM : TCP_CHECKSUM);
    use_final_destination(frame);
    qhca_put_be16(field, 0);
    checksum = qhca_transport_checksum(frame, end - start);
    /* To UDP, zero means that there is none. */
    qhca_put_be16(field, udp && !checksum ? UINT16_MAX : checksum);
}

static void fill(uint8_t *bytes, QhcaFrame *frame, unsigned wanted)
{
    if (wanted & QHCA_CHECKSUM_IP && frame->ipv4 && ipv4_header_bytes(frame)) {
        uint8_t *field = bytes + (frame->ip - bytes) + QHCA_IPV4_CHECKSUM;

        qhca_put_be16(field, 0);
        qhca_put_be16(field,
                      qhca_checksum(frame->ip, ipv4_header_bytes(frame)));
    }
    if (wanted & QHCA_CHECKSUM_TRANSPORT && least_transport_bytes(frame)) {
        fill_transport(bytes, frame);
    }
}

void qhca_fill_checksums(uint8_t *bytes, size_t length, unsigned wanted)
{
    QhcaFrame frame;

    if (wanted) {
        dissect(&frame, bytes, length);
        fill(bytes, &frame, wanted);
    }
}

bool qhca_can_segment(const uint8_t *headers, size_t length)
{
    QhcaFrame frame;
    size_t rest;

    if (length < QHCA_ETH_HEADER_BYTES) {
        return false;
    }
    dissect(&frame, headers, length);
    if (!least_transport_bytes(&frame)) {
        return false;
    }
    rest = length - (frame.transport - headers);
    if (frame.protocol == QHCA_PROTOCOL_UDP) {
        return rest == QHCA_UDP_HEADER_BYTES;
    }
    return rest >= TCP_HEADER_BYTES &&
           rest == (size_t)(frame.transport[TCP_DATA_OFFSET] >> 4) * 4;
}

static void finish_tcp(uint8_t *tcp, QhcaSegment segment)
{
    qhca_put_be32(tcp + TCP_SEQUENCE,
                  qhca_get_be32(tcp + TCP_SEQUENCE) + segment.offset);
    if (segment.index) {
        tcp[TCP_FLAGS] &= ~TCP_CWR;
    }
    if (!segment.last) {
        tcp[TCP_FLAGS] &= ~(TCP_FIN | TCP_PSH);
    }
}

void qhca_finish_segment(uint8_t *bytes, size_t length, QhcaSegment segment)
{
    QhcaFrame frame;
    uint8_t *transport;
    uint8_t *ip;

    dissect(&frame, bytes, length);
    ip = bytes + (frame.ip - bytes);
    transport = bytes + (frame.transport - bytes);
    frame.ip_length = bytes + length - ip;
    if (frame.ipv4) {
        qhca_put_be16(ip + QHCA_IPV4_LENGTH, frame.ip_length);
        qhca_put_be16(ip + QHCA_IPV4_ID,
                      qhca_get_be16(ip + QHCA_IPV4_ID) + segment.index);
    } else {
        qhca_put_be16(ip + QHCA_IPV6_LENGTH,
                      frame.ip_length - QHCA_IPV6_HEADER_BYTES);
    }
    if (frame.protocol == QHCA_PROTOCOL_TCP) {
        finish_tcp(transport, segment);
    } else {
        qhca_put_be16(transport + QHCA_UDP_LENGTH, bytes + length - transport);
    }
    fill(bytes, &frame, QHCA_CHECKSUM_IP | QHCA_CHECKSUM_TRANSPORT);
}
