/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who gets what the port receives: the transport or the Ethernet function. */
#include "port/steer.h"

#include "port/impair.h"
#include "port/link.h"
#include "port/macsec.h"
#include "wire/roce.h"

static void set_entry(QhcaArrival *arrival, const QhcaGidEntry *entry)
{
    arrival->entry = qhca_gid_binding(entry);
    arrival->multicast = qhca_gid_is_group(arrival->dgid);
    arrival->has_vlan = entry->has_vlan;
    arrival->network =
        qhca_gid_is_ipv4(arrival->dgid) ? QHCA_NETWORK_IPV4 : QHCA_NETWORK_IPV6;
}

bool qhca_steer_admit(QhcaCard *card, const QhcaPacket *packet,
                      const uint8_t *dmac, uint16_t secy, QhcaArrival *arrival)
{
    uint16_t vlan_id = arrival->vlan_tci & QHCA_VLAN_ID_MASK;
    const QhcaGidEntry *entry =
        qhca_gid_is_group(arrival->dgid) ?
            qhca_gid_steer_group(card, arrival->dgid, vlan_id, secy) :
            qhca_gid_steer(card, arrival->dgid, dmac, vlan_id, secy);

    if (!entry) {
        return false;
    }
    if (packet->dest_qpn == QHCA_GSI_QPN && !entry->takes_mads) {
        qhca_refuse(card, QHCA_REASON_MAD_WRONG_TWIN,
                    "QP 1: datagram for %s came by GID %u, but a lower index "
                    "would answer it under another protection",
                    qhca_address_text(entry->gid).text, entry->index);
        return false;
    }
    set_entry(arrival, entry);
    return true;
}

static void describe_arrival(QhcaArrival *arrival, const QhcaFrame *frame,
                             const QhcaPacket *packet)
{
    *arrival = (QhcaArrival){ .vlan_tci = frame->vlan_tci };
    memcpy(arrival->sgid, frame->sgid, QHCA_GID_BYTES);
    memcpy(arrival->dgid, frame->dgid, QHCA_GID_BYTES);
    if (qhca_frame_is_marked(frame)) {
        arrival->congested = true;
        memcpy(arrival->smac, frame->bytes + QHCA_MAC_BYTES, QHCA_MAC_BYTES);
    }
    if ((packet->opcode & QHCA_SERVICE_MASK) == QHCA_SERVICE_UD) {
        size_t header_bytes = qhca_ip_header_bytes(frame->ipv4);

        memcpy(arrival->grh + QHCA_GRH_BYTES - header_bytes, frame->ip,
               header_bytes);
    }
}

/* Parses an admitted frame anew, since a fault may have changed it. */
static bool readmit(QhcaCard *card, const uint8_t *bytes, size_t length,
                    QhcaGidBinding entry, QhcaReceived *received)
{
    QhcaReason reason;
    const QhcaGidEntry *live = qhca_gid_resolve(card, entry, &reason);
    QhcaFrame frame;

    qhca_frame_dissect(&frame, bytes, length);
    if (!live || !qhca_frame_is_roce(&frame) ||
        qhca_roce_parse(card, &frame, &received->packet)) {
        return false;
    }
    describe_arrival(&received->arrival, &frame, &received->packet);
    set_entry(&received->arrival, live);
    return true;
}

bool qhca_steer_held(QhcaCard *card, const QhcaHeldFrame *held,
                     QhcaReceived *received)
{
    return !qhca_link_check(card) &&
           readmit(card, held->bytes, held->length, held->entry, received);
}

static QhcaDestination receive_through_faults(QhcaCard *card, QhcaInbound *in)
{
    const uint8_t *bytes = in->frame.bytes;
    size_t length = qhca_frame_ip_end(&in->frame);
    QhcaGidBinding entry = in->roce.arrival.entry;

    if (qhca_fault_marks(card, QHCA_FAULT_RX, &in->roce.packet)) {
        bytes = memcpy(card->port->scratch, bytes, length);
        qhca_frame_mark(card->port->scratch, length);
    }
    switch (qhca_fault_frame(card, QHCA_FAULT_RX, &in->roce.packet, bytes,
                             length, entry)) {
    case QHCA_FRAME_PASSES:
        return readmit(card, bytes, length, entry, &in->roce) ?
                   QHCA_FOR_TRANSPORT :
                   QHCA_FOR_NOBODY;
    case QHCA_FRAME_IS_HELD:
        return QHCA_FOR_LATER;
    default:
        return QHCA_FOR_NOBODY;
    }
}

/* @walk is at a table of RDMA. */
static QhcaDestination filter(QhcaCard *card, QhcaFlowWalk *walk)
{
    while (walk->table) {
        qhca_flow_walk_step(walk);
    }
    if (walk->dropped) {
        qhca_flow_walk_refuse(card, walk);
        return QHCA_FOR_NOBODY;
    }
    return walk->missed && walk->last->misses_to_ethernet ? QHCA_FOR_ETHERNET :
                                                            QHCA_FOR_TRANSPORT;
}

/* @walk is NULL if no flow table is to see the packet. */
static QhcaDestination receive_roce(QhcaCard *card, QhcaInbound *in,
                                    uint16_t secy, QhcaFlowWalk *walk)
{
    QhcaDestination destination;
    QhcaArrival *arrival = &in->roce.arrival;
    QhcaPacket *packet = &in->roce.packet;

    if (qhca_roce_parse(card, &in->frame, packet)) {
        return QHCA_FOR_NOBODY;
    }
    describe_arrival(arrival, &in->frame, packet);
    if (!qhca_steer_admit(card, packet, in->frame.bytes, secy, arrival)) {
        return QHCA_FOR_NOBODY;
    }
    destination = walk ? filter(card, walk) : QHCA_FOR_TRANSPORT;
    if (destination != QHCA_FOR_TRANSPORT) {
        return destination;
    }
    card->counters[QHCA_COUNTER_RX_PACKETS]++;
    card->counters[QHCA_COUNTER_RX_BYTES] += in->wire_length;
    card->counters[QHCA_COUNTER_RX_MULTICAST] += arrival->multicast;
    qhca_count_frame(card->port->statistics.received.roce, in->frame.bytes,
                     in->wire_length);

    return qhca_fault_watches(card, QHCA_FAULT_RX) ?
               receive_through_faults(card, in) :
               QHCA_FOR_TRANSPORT;
}

static bool is_for_transport(const QhcaCard *card, const QhcaFrame *frame)
{
    if (!qhca_frame_is_roce(frame) || frame->foreign_tags) {
        return false;
    }
    if (qhca_gid_is_group(frame->dgid)) {
        return qhca_mac_is_group(frame->bytes) &&
               qhca_port_has_group(card, frame->dgid);
    }
    return qhca_gid_is_local(card, frame->dgid, frame->bytes);
}

QhcaDestination qhca_steer_verified(QhcaCard *card, QhcaInbound *in,
                                    QhcaFlowWalk *walk)
{
    return is_for_transport(card, &in->frame) ?
               receive_roce(card, in, QHCA_STEERED_SECY, walk) :
               QHCA_FOR_ETHERNET;
}

static QhcaDestination receive_from_root(QhcaCard *card, QhcaInbound *in)
{
    QhcaFlowWalk walk = { .table =
                              card->steering.roots[QHCA_FLOW_RDMA_RECEIVE] };

    qhca_flow_walk_show(&walk, &in->frame);
    return receive_roce(card, in, QHCA_NO_SECY, &walk);
}

static bool is_for_interface(const QhcaCard *card, const uint8_t *dmac,
                             const QhcaRxSc *verifier)
{
    return qhca_mac_equal(dmac, card->port->mac) || qhca_mac_is_group(dmac) ||
           card->port->flags & QHCA_PORT_PROMISCUOUS ||
           (verifier &&
            qhca_mac_equal(dmac, qhca_secy_find(card, verifier->secy)->mac));
}

/* Some links hand a multicast frame back, which the card has looped itself. */
static bool is_echo(const QhcaCard *card, const QhcaFrame *frame)
{
    const uint8_t *smac = frame->bytes + QHCA_MAC_BYTES;

    return qhca_mac_is_group(frame->bytes) &&
           (qhca_mac_equal(smac, card->port->mac) ||
            (qhca_frame_is_roce(frame) &&
             qhca_gid_is_local(card, frame->sgid, smac)));
}

static QhcaReason check_frame(QhcaCard *card, size_t length)
{
    QhcaReason reason = qhca_link_check(card);

    if (reason) {
        return reason;
    }
    if (length < QHCA_ETH_HEADER_BYTES) {
        card->port->statistics.too_short++;
        return qhca_refuse(card, QHCA_REASON_FRAME_MALFORMED,
                           "received a frame of only %zu bytes", length);
    }
    if (length > qhca_port_max_frame(card->port)) {
        card->port->statistics.too_long++;
        return qhca_refuse(card, QHCA_REASON_FRAME_TOO_LONG,
                           "received a frame of %zu bytes, but the MTU is %u",
                           length, card->port->mtu);
    }
    return QHCA_OK;
}

/* Only a note: the frame still goes to Ethernet, where it may have a use. */
static void note_wrong_mac(QhcaCard *card, const QhcaFrame *frame)
{
    if (qhca_frame_is_roce(frame) && !frame->foreign_tags &&
        qhca_gid_is_local(card, frame->dgid, NULL)) {
        qhca_refuse(
            card, QHCA_REASON_WRONG_MAC,
            "packet for %s came to the MAC address of another interface, which may have answered ARP for it",
            qhca_address_text(frame->dgid).text);
    }
}

QhcaDestination qhca_steer_frame(QhcaCard *card, const uint8_t *bytes,
                                 size_t length, QhcaInbound *in)
{
    QhcaRxSc *verifier = NULL;
    size_t clear_length = length;

    if (check_frame(card, length)) {
        return QHCA_FOR_NOBODY;
    }
    qhca_count_on_wire(&card->port->statistics.received, bytes, length);
    if (!card->face->steered_secys) {
        verifier = qhca_macsec_channel(card, bytes, length);
    }
    if (verifier) {
        if (qhca_macsec_verify(card, verifier, bytes, &clear_length,
                               card->port->decrypted)) {
            return QHCA_FOR_NOBODY;
        }
        bytes = card->port->decrypted;
    }
    in->verifier = verifier;
    in->wire_length = length;
    in->for_interface = false;

    qhca_frame_dissect(&in->frame, bytes, clear_length);
    if (is_echo(card, &in->frame)) {
        qhca_refuse_quietly(card, QHCA_REASON_OWN_ECHO, 0);
        return QHCA_FOR_NOBODY;
    }
    if (is_for_transport(card, &in->frame)) {
        return card->steering.roots[QHCA_FLOW_RDMA_RECEIVE] ?
                   receive_from_root(card, in) :
                   receive_roce(card, in,
                                verifier ? verifier->secy : QHCA_NO_SECY, NULL);
    }
    in->for_interface = is_for_interface(card, bytes, verifier);
    if (in->for_interface) {
        note_wrong_mac(card, &in->frame);
    }
    return QHCA_FOR_ETHERNET;
}
