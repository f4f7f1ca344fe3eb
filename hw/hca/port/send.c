/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sending the transport's packets: to the link, or back into the card. */
#include "port/capture.h"
#include "port/egress.h"
#include "port/impair.h"
#include "port/link.h"
#include "port/macsec.h"
#include "port/steer.h"
#include "wire/roce.h"

G_STATIC_ASSERT(QHCA_HEADROOM >= QHCA_ETH_HEADER_BYTES + QHCA_SECTAG_BYTES +
                                     QHCA_SCI_BYTES + QHCA_VLAN_TAG_BYTES +
                                     QHCA_ROCE_OVERHEAD - QHCA_ICRC_BYTES);

/* A packet on its way out. */
typedef struct Departure {
    const QhcaPath *path;
    const QhcaPacket *packet;
    const QhcaGidEntry *source;
    QhcaSecy *secy; /* NULL: in clear, or as the flow tables say */
    uint8_t *payload;
} Departure;

bool qhca_port_can_send(const QhcaCard *card)
{
    return card->port->looped < QHCA_LOOPBACK_SLOTS &&
           !qhca_port_link_blocked(card);
}

uint8_t *qhca_port_payload_buffer(QhcaCard *card)
{
    uint8_t *buffers = card->port->slot_buffers;

    buffers += -(uintptr_t)buffers % QHCA_SLOT_ALIGNMENT;
    return buffers + (size_t)card->port->looped * QHCA_SLOT_BYTES +
           QHCA_HEADROOM;
}

/* A SEND with invalidate may, and so may the last response to a READ_INV. */
static bool may_invalidate_key(const QhcaPacket *packet)
{
    uint32_t flags = qhca_opcode_flags(packet->opcode);

    return flags & QHCA_HAS_IETH ||
           (flags & QHCA_IS_RESPONSE && flags & QHCA_HAS_PAYLOAD);
}

QhcaView *qhca_port_view_buffer(QhcaCard *card)
{
    QhcaPort *port = card->port;

    /* The bytes are read after earlier packets: their key must hold then. */
    for (unsigned i = 0; i < port->looped;
         i += 1 + port->slots[i].packet.coalesced) {
        if (may_invalidate_key(&port->slots[i].packet)) {
            return NULL;
        }
    }
    return qhca_capture_is_on(card) ? NULL : port->slot_views[port->looped];
}

static void loop_back(QhcaCard *card, const Departure *out, const uint8_t *dmac)
{
    QhcaReceived *slot = &card->port->slots[card->port->looped];
    QhcaArrival *arrival = &slot->arrival;

    card->counters[QHCA_COUNTER_LOOPBACK_PACKETS] += 1 + out->packet->coalesced;
    memcpy(arrival->sgid, out->path->sgid, QHCA_GID_BYTES);
    memcpy(arrival->dgid, out->path->dgid, QHCA_GID_BYTES);
    arrival->vlan_tci =
        out->source->has_vlan ? qhca_roce_vlan_tci(out->source, out->path) : 0;
    if (!qhca_steer_admit(card, out->packet, dmac, out->source->secy,
                          arrival)) {
        return;
    }
    if ((out->packet->opcode & QHCA_SERVICE_MASK) == QHCA_SERVICE_UD) {
        qhca_roce_build_grh(arrival->grh, out->path, out->packet);
    }
    slot->packet = *out->packet;
    slot->packet.payload = out->payload;
    card->port->looped += 1 + out->packet->coalesced;
}

static QhcaReason check_length(QhcaCard *card, const Departure *out)
{
    size_t length = qhca_roce_ip_length(out->path, out->packet);

    if (out->secy) {
        length += qhca_macsec_overhead(out->secy->flags & QHCA_SECY_SEND_SCI) +
                  (out->source->has_vlan ? QHCA_VLAN_TAG_BYTES : 0);
    }
    if (length <= card->port->mtu) {
        return QHCA_OK;
    }
    if (out->secy) {
        out->secy->out_too_long++;
    }
    return qhca_refuse(card, QHCA_REASON_FRAME_TOO_LONG,
                       "QP 0x%x: a payload of %u bytes needs an Ethernet MTU "
                       "of %zu%s, but the port's is %u",
                       out->packet->source_qpn, out->packet->payload_length,
                       length, out->secy ? " with MACsec" : "",
                       card->port->mtu);
}

static QhcaReason protect(QhcaCard *card, const Departure *out, uint8_t **frame,
                          size_t *length)
{
    QhcaEgress egress = {
        .domain = QHCA_FLOW_RDMA_SEND,
        .source = out->source->gid,
        .needs_macsec = out->source->secy == QHCA_STEERED_SECY,
        .max_length = card->port->mtu + QHCA_ETH_HEADER_BYTES +
                      (out->source->has_vlan ? QHCA_VLAN_TAG_BYTES : 0),
    };

    if (out->secy) {
        return qhca_macsec_protect(
            card, out->secy, qhca_macsec_sectag(out->secy), frame, length);
    }
    return egress.needs_macsec || card->steering.roots[egress.domain] ?
               qhca_egress(card, &egress, frame, length) :
               QHCA_OK;
}

/* A driver takes its entries away for each change of key: no QP may fail. */
static bool is_mere_loss(QhcaReason reason)
{
    return reason == QHCA_REASON_MACSEC_NO_RULE ||
           reason == QHCA_REASON_FLOW_DROPPED;
}

static QhcaReason send_to_link(QhcaCard *card, const Departure *out)
{
    QhcaReason reason = check_length(card, out);
    QhcaFaultOutcome outcome = QHCA_FRAME_PASSES;
    uint8_t *frame;
    size_t length;

    if (reason || qhca_link_check(card)) {
        return reason;
    }
    frame = qhca_roce_build(out->payload, out->source, out->path, out->packet,
                            &length);
    /* Before MACsec, which hides the IP header. */
    if (qhca_fault_watches(card, QHCA_FAULT_TX) &&
        qhca_fault_marks(card, QHCA_FAULT_TX, out->packet)) {
        qhca_frame_mark(frame, length);
    }
    reason = protect(card, out, &frame, &length);
    if (reason) {
        return is_mere_loss(reason) ? QHCA_OK : reason;
    }
    card->counters[QHCA_COUNTER_TX_PACKETS]++;
    card->counters[QHCA_COUNTER_TX_BYTES] += length;
    card->counters[QHCA_COUNTER_TX_MULTICAST] +=
        qhca_gid_is_group(out->path->dgid);
    qhca_count_on_wire(&card->port->statistics.sent, frame, length);
    qhca_count_frame(card->port->statistics.sent.roce, frame, length);

    if (qhca_fault_watches(card, QHCA_FAULT_TX)) {
        outcome = qhca_fault_frame(card, QHCA_FAULT_TX, out->packet, frame,
                                   length, out->path->source);
    }
    if (outcome == QHCA_FRAME_PASSES) {
        qhca_link_send(card, frame, length);
    } else if (outcome == QHCA_FRAME_IS_HELD) {
        qhca_fault_send_due(card, QHCA_MAX_FRAMES_DUE_AT_ONCE);
    }
    return QHCA_OK;
}

static QhcaReason send_to_group(QhcaCard *card, const Departure *out)
{
    Departure copy = *out;
    QhcaReason reason;

    if (!qhca_port_has_group(card, out->path->dgid)) {
        return send_to_link(card, out);
    }
    /* Encryption works in place, and the local members need the payload. */
    copy.payload = memcpy(card->port->scratch + QHCA_HEADROOM, out->payload,
                          out->packet->payload_length);
    reason = send_to_link(card, &copy);
    if (!reason) {
        loop_back(card, out, NULL);
    }
    return reason;
}

uint32_t qhca_port_coalescing_room(QhcaCard *card, const QhcaPath *path)
{
    return !qhca_gid_is_group(path->dgid) &&
                   qhca_gid_is_local(card, path->dgid, path->dmac) ?
               QHCA_LOOPBACK_SLOTS - card->port->looped :
               1;
}

QhcaReason qhca_port_send(QhcaCard *card, const QhcaPath *path,
                          const QhcaPacket *packet)
{
    QhcaReason reason;
    Departure out = {
        .path = path,
        .packet = packet,
        .source = qhca_gid_resolve(card, path->source, &reason),
        .payload = qhca_port_payload_buffer(card),
    };

    if (!out.source) {
        return reason;
    }
    if (out.source->secy != QHCA_NO_SECY &&
        out.source->secy != QHCA_STEERED_SECY) {
        out.secy = qhca_macsec_sender(card, out.source->secy, &reason);
        if (!out.secy) {
            return reason;
        }
    }
    QHCA_TRACE(card, PACKET_TX, "%s to %s gid %u",
               qhca_packet_text(packet).text,
               qhca_address_text(path->dgid).text, path->source.index);

    if (qhca_gid_is_group(path->dgid)) {
        return send_to_group(card, &out);
    }
    if (qhca_gid_is_local(card, path->dgid, path->dmac)) {
        loop_back(card, &out, path->dmac);
    } else if (qhca_mac_equal(path->dmac, out.source->mac) &&
               qhca_gid_is_local(card, path->dgid, NULL)) {
        /* Linux resolves each of its own addresses to the sender's MAC. */
        loop_back(card, &out, NULL);
    } else {
        return send_to_link(card, &out);
    }
    qhca_capture_loopback(card, out.source, path, packet, out.payload);
    return QHCA_OK;
}
