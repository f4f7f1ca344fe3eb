/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which QP a packet is for, and whether that may take it. */
#include "port/state.h"
#include "queue/mcast.h"
#include "transport/internal.h"
#include "wire/roce.h"

#define PKEY_BASE_MASK 0x7fff

static bool takes_opcode(const QhcaQp *qp, uint8_t opcode)
{
    bool response = qhca_opcode_flags(opcode) & QHCA_IS_RESPONSE;

    if (qhca_qp_is_raw(qp)) {
        return false;
    }
    if (opcode == QHCA_OPCODE_CNP) {
        return true;
    }
    return (opcode & QHCA_SERVICE_MASK) == qhca_qp_service(qp) &&
           qp->type != (response ? QHCA_QP_XRC_TARGET : QHCA_QP_XRC_INITIATOR);
}

static bool came_by_entry_of(const QhcaPath *path, const QhcaArrival *arrival)
{
    return !arrival->multicast && arrival->entry.serial == path->source.serial;
}

static bool came_from_end_of(const QhcaPath *path, const QhcaArrival *arrival)
{
    return memcmp(arrival->sgid, path->dgid, QHCA_GID_BYTES) == 0;
}

static QhcaReason check_peer(QhcaCard *card, const QhcaQp *qp,
                             const QhcaArrival *arrival)
{
    const QhcaPath *path = &qp->attr.path;

    if (!came_by_entry_of(path, arrival)) {
        return qhca_refuse(
            card, QHCA_REASON_WRONG_GID_ENTRY,
            "QP 0x%x: a packet came by GID index %u (%s), but the QP is bound to index %u (%s)",
            qp->object.number, arrival->entry.index,
            qhca_address_text(arrival->dgid).text, path->source.index,
            qhca_address_text(path->sgid).text);
    }
    if (!came_from_end_of(path, arrival)) {
        return qhca_refuse(card, QHCA_REASON_WRONG_PEER,
                           "QP 0x%x: a packet came from %s, but its peer is %s",
                           qp->object.number,
                           qhca_address_text(arrival->sgid).text,
                           qhca_address_text(path->dgid).text);
    }
    return QHCA_OK;
}

/* A CNP has no Q_Key, so it is taken only from the QP's last destination. */
static QhcaReason check_datagram_cnp(QhcaCard *card, const QhcaQp *qp,
                                     const QhcaArrival *arrival)
{
    const QhcaPath *path = &qp->attr.path;

    if (!came_by_entry_of(path, arrival) || !came_from_end_of(path, arrival)) {
        return qhca_refuse(
            card, QHCA_REASON_WRONG_PEER,
            "QP 0x%x: a CNP came from %s by GID index %u, which is not the way of its last datagram",
            qp->object.number, qhca_address_text(arrival->sgid).text,
            arrival->entry.index);
    }
    return QHCA_OK;
}

static QhcaReason check_qp(QhcaCard *card, const QhcaQp *qp,
                           const QhcaPacket *packet, const QhcaArrival *arrival)
{
    /* Quietly, or late packets would push the QP's error out of the log. */
    if (qp->state == QHCA_QPS_ERR) {
        return qhca_refuse_quietly(card, QHCA_REASON_QP_NOT_RECEIVING,
                                   qp->object.number);
    }
    if (!qhca_qp_is_receiving(qp)) {
        return qhca_refuse(card, QHCA_REASON_QP_NOT_RECEIVING,
                           "QP 0x%x: a packet came in state %s",
                           qp->object.number, qhca_qp_state_name(qp->state));
    }
    if (!takes_opcode(qp, packet->opcode)) {
        return qhca_refuse(card, QHCA_REASON_WRONG_TRANSPORT,
                           "QP 0x%x: a QP of type %s takes no %s %s",
                           qp->object.number, qhca_qp_type_name(qp->type),
                           qhca_service_name(packet->opcode),
                           qhca_operation_name(packet->opcode));
    }
    if ((packet->pkey ^ QHCA_DEFAULT_PKEY) & PKEY_BASE_MASK) {
        return qhca_refuse(card, QHCA_REASON_WRONG_PKEY,
                           "QP 0x%x: a packet has P_Key 0x%x, not 0x%x",
                           qp->object.number, packet->pkey, QHCA_DEFAULT_PKEY);
    }
    if (!qhca_qp_is_datagram(qp)) {
        return check_peer(card, qp, arrival);
    }
    return packet->opcode == QHCA_OPCODE_CNP ?
               check_datagram_cnp(card, qp, arrival) :
               qhca_ud_check(card, qp, packet);
}

static void deliver(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                    const QhcaArrival *arrival)
{
    if (!qhca_is_running(card) || check_qp(card, qp, packet, arrival)) {
        return;
    }
    if (packet->opcode == QHCA_OPCODE_CNP) {
        qhca_congestion_slow_down(card, qp);
        return;
    }
    if (arrival->congested) {
        qhca_congestion_notice(card, qp, packet, arrival);
    }
    if (qhca_qp_is_datagram(qp)) {
        qhca_ud_receive(card, qp, packet, arrival);
    } else if (qhca_opcode_flags(packet->opcode) & QHCA_IS_RESPONSE) {
        qhca_completer_receive(card, qp, packet);
    } else {
        qhca_responder_receive(card, qp, packet);
    }
}

static bool skips_as_own(const QhcaCard *card, const QhcaQp *qp,
                         const QhcaPacket *packet, const QhcaArrival *arrival)
{
    return qp->skips_own_multicast && packet->source_qpn == qp->object.number &&
           qhca_gid_is_local(card, arrival->sgid, NULL);
}

static void deliver_to_group(QhcaCard *card, const QhcaPacket *packet,
                             const QhcaArrival *arrival)
{
    const QhcaGroup *group = qhca_group_find(card, arrival->dgid);

    if (!group) {
        qhca_refuse(card, QHCA_REASON_NO_SUCH_GROUP,
                    "a packet came for group %s, which no QP has joined",
                    qhca_address_text(arrival->dgid).text);
        return;
    }
    if (packet->dest_qpn != QHCA_MULTICAST_QPN) {
        qhca_refuse(card, QHCA_REASON_NO_SUCH_GROUP,
                    "a packet for group %s names QP 0x%x, but must name 0x%x",
                    qhca_address_text(arrival->dgid).text, packet->dest_qpn,
                    QHCA_MULTICAST_QPN);
        return;
    }
    for (unsigned i = 0; i < group->qps->len; i++) {
        QhcaQp *qp = group->qps->pdata[i];

        if (!skips_as_own(card, qp, packet, arrival) &&
            !qhca_group_check_member(card, group, i, arrival)) {
            deliver(card, qp, packet, arrival);
        }
    }
}

void qhca_transport_receive(QhcaCard *card, const QhcaReceived *received)
{
    const QhcaPacket *packet = &received->packet;
    const QhcaArrival *arrival = &received->arrival;
    QhcaQp *qp;

    QHCA_TRACE(card, PACKET_RX, "%s from %s gid %u",
               qhca_packet_text(packet).text,
               qhca_address_text(arrival->sgid).text, arrival->entry.index);
    if (arrival->multicast) {
        deliver_to_group(card, packet, arrival);
        return;
    }
    qp = qhca_table_find(card, QHCA_OBJECT_QP, packet->dest_qpn);
    if (!qp) {
        qhca_refuse(card, QHCA_REASON_NO_SUCH_QP,
                    "a packet came from %s for QP 0x%x, which does not exist",
                    qhca_address_text(arrival->sgid).text, packet->dest_qpn);
        return;
    }
    deliver(card, qp, packet, arrival);
}

void qhca_transport_receive_looped(QhcaCard *card)
{
    QhcaPort *port = card->port;

    for (unsigned i = 0; i < port->looped && !card->fatal;
         i += 1 + port->slots[i].packet.coalesced) {
        qhca_transport_receive(card, &port->slots[i]);
    }
    port->looped = 0;
}
