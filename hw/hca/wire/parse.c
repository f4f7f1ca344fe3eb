/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checking and parsing RoCEv2 frames. */
#include "core/reason.h"
#include "wire/roce.h"

#define REFUSE(card, frame, id, format, ...)                       \
    qhca_refuse(card, QHCA_REASON_##id, "packet from %s: " format, \
                qhca_address_text((frame)->sgid).text, ##__VA_ARGS__)

static QhcaReason check_ip(QhcaCard *card, const QhcaFrame *frame)
{
    unsigned version = frame->ip[0] >> 4;

    if (version != (frame->ipv4 ? 4 : 6)) {
        return REFUSE(card, frame, BAD_IP_VERSION,
                      "IP version %u under the EtherType of IPv%d", version,
                      frame->ipv4 ? 4 : 6);
    }
    if (frame->fragment) {
        return REFUSE(card, frame, IP_FRAGMENT, "RoCE cannot be fragmented");
    }
    if (frame->has_options) {
        return REFUSE(card, frame, IP_OPTIONS, "RoCE takes no IP options");
    }
    if (frame->ipv4 && qhca_checksum(frame->ip, QHCA_IPV4_HEADER_BYTES) != 0) {
        return REFUSE(card, frame, BAD_IP_CHECKSUM, "wrong IPv4 checksum");
    }
    if (qhca_gid_is_group(frame->sgid)) {
        return REFUSE(card, frame, BAD_IP_ADDRESS, "the source is a group");
    }
    /* Else an IPv6 packet could pass for one of an IPv4 peer. */
    if (!frame->ipv4 &&
        (qhca_gid_is_ipv4(frame->sgid) || qhca_gid_is_ipv4(frame->dgid))) {
        return REFUSE(card, frame, BAD_IP_ADDRESS,
                      "an IPv4 address in an IPv6 header");
    }
    return QHCA_OK;
}

static QhcaReason check_lengths(QhcaCard *card, const QhcaFrame *frame)
{
    size_t header_bytes = qhca_ip_header_bytes(frame->ipv4);
    size_t least =
        header_bytes + QHCA_UDP_HEADER_BYTES + QHCA_BTH_BYTES + QHCA_ICRC_BYTES;
    size_t udp_length = qhca_get_be16(frame->transport + QHCA_UDP_LENGTH);

    if (qhca_frame_ip_end(frame) > frame->length) {
        return REFUSE(card, frame, FRAME_MALFORMED,
                      "IP length %zu runs past the frame's %zu bytes",
                      frame->ip_length, frame->length);
    }
    if (frame->ip_length < least) {
        return REFUSE(card, frame, FRAME_MALFORMED,
                      "IP length %zu is below the %zu bytes of RoCE's headers",
                      frame->ip_length, least);
    }
    if (udp_length != frame->ip_length - header_bytes) {
        return REFUSE(card, frame, BAD_UDP_LENGTH,
                      "UDP length %zu in an IP payload of %zu bytes",
                      udp_length, frame->ip_length - header_bytes);
    }
    return QHCA_OK;
}

static QhcaReason check_icrc(QhcaCard *card, const QhcaFrame *frame)
{
    size_t covered = frame->ip_length - QHCA_ICRC_BYTES;
    uint32_t icrc;

    memcpy(&icrc, frame->ip + covered, sizeof(icrc));
    if (GUINT32_FROM_LE(icrc) != qhca_icrc(frame->ip, covered, frame->ipv4)) {
        return REFUSE(card, frame, BAD_ICRC, "wrong ICRC over %zu bytes",
                      covered);
    }
    return QHCA_OK;
}

static uint32_t take32(const uint8_t **at)
{
    *at += sizeof(uint32_t);
    return qhca_get_be32(*at - sizeof(uint32_t));
}

static uint64_t take64(const uint8_t **at)
{
    *at += sizeof(uint64_t);
    return qhca_get_be64(*at - sizeof(uint64_t));
}

static void take_bth(const uint8_t **at, QhcaPacket *packet)
{
    const uint8_t *bth = *at;
    uint32_t word;

    packet->opcode = bth[0];
    packet->solicited = bth[1] & QHCA_BTH_SOLICITED;
    packet->pkey = (uint16_t)take32(at);
    packet->dest_qpn = take32(at) & QHCA_NUMBER_MASK;
    word = take32(at);
    packet->ack_request = word & QHCA_BTH_ACK_REQUEST;
    packet->psn = word & QHCA_NUMBER_MASK;
}

static void take_extended_headers(const uint8_t **at, uint32_t flags,
                                  QhcaPacket *packet)
{
    if (flags & QHCA_HAS_DETH) {
        packet->qkey = take32(at);
        packet->source_qpn = take32(at) & QHCA_NUMBER_MASK;
    }
    if (flags & QHCA_HAS_XRCETH) {
        packet->xrc_srqn = take32(at) & QHCA_NUMBER_MASK;
    }
    if (flags & QHCA_HAS_FETH) {
        uint32_t word = take32(at);

        packet->flush_placement = word & QHCA_FETH_PLACEMENT_MASK;
        packet->flush_selectivity =
            word >> QHCA_FETH_SELECTIVITY_SHIFT & QHCA_FETH_SELECTIVITY_MASK;
    }
    if (flags & (QHCA_HAS_RETH | QHCA_HAS_ATOMICETH)) {
        packet->addr = take64(at);
        packet->rkey = take32(at);
    }
    if (flags & QHCA_HAS_RETH) {
        packet->dma_length = take32(at);
    }
    if (flags & QHCA_HAS_ATOMICETH) {
        packet->swap_add = take64(at);
        packet->compare = take64(at);
    }
    if (flags & QHCA_HAS_AETH) {
        packet->syndrome = **at;
        packet->msn = take32(at) & QHCA_NUMBER_MASK;
    }
    if (flags & QHCA_HAS_ATOMICACKETH) {
        packet->original = take64(at);
    }
    if (flags & QHCA_HAS_IMMDT) {
        packet->immediate = take32(at);
    }
    if (flags & QHCA_HAS_IETH) {
        packet->invalidate_key = take32(at);
    }
}

static QhcaReason parse_transport(QhcaCard *card, const QhcaFrame *frame,
                                  QhcaPacket *packet)
{
    const uint8_t *at = frame->transport + QHCA_UDP_HEADER_BYTES;
    size_t length =
        (size_t)(frame->ip + frame->ip_length - at) - QHCA_ICRC_BYTES;
    uint32_t flags = qhca_opcode_flags(at[0]);
    size_t header_bytes = qhca_roce_header_bytes(flags);
    size_t pad = at[1] >> QHCA_BTH_PAD_SHIFT & QHCA_BTH_PAD_MASK;
    size_t room = flags & QHCA_HAS_PAYLOAD ? QHCA_MAX_PATH_MTU : 0;

    if (at[1] & QHCA_BTH_VERSION_MASK) {
        return REFUSE(card, frame, BAD_BTH_VERSION,
                      "its transport version is %d, not 0",
                      at[1] & QHCA_BTH_VERSION_MASK);
    }
    if (!flags) {
        return REFUSE(card, frame, BAD_BTH_OPCODE,
                      "opcode 0x%02x is none that this card knows", at[0]);
    }
    if (length % 4 || length < header_bytes + pad ||
        length > header_bytes + room) {
        return REFUSE(card, frame, BAD_PAYLOAD_LENGTH,
                      "%s cannot have %zu bytes after its BTH, %zu of them pad",
                      qhca_operation_name(at[0]), length - QHCA_BTH_BYTES, pad);
    }

    *packet = (QhcaPacket){ 0 };
    take_bth(&at, packet);
    take_extended_headers(&at, flags, packet);
    packet->payload = at;
    packet->payload_length = (uint32_t)(length - header_bytes - pad);
    return QHCA_OK;
}

QhcaReason qhca_roce_parse(QhcaCard *card, const QhcaFrame *frame,
                           QhcaPacket *packet)
{
    QhcaReason reason = check_ip(card, frame);

    if (!reason) {
        reason = check_lengths(card, frame);
    }
    if (!reason) {
        reason = check_icrc(card, frame);
    }
    return reason ? reason : parse_transport(card, frame, packet);
}
