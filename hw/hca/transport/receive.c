/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which QP a packet is for, and whether that may take it. */
#include "table/mcast.h"
#include "transport/internal.h"
#include "wire/address.h"

#define PKEY_BASE_MASK 0x7fff

static bool takes_opcode(const QhcaQp *qp, uint8_t opcode)
{
    bool response = qhca_opcode_flags(opcode) & QHCA_IS_RESPONSE;

    return (opcode & QHCA_SERVICE_MASK) == qhca_qp_service(qp) &&
           qp->type != (response ? QHCA_QP_XRC_TARGET : QHCA_QP_XRC_INITIATOR);
}

static QhcaReason check_peer(QhcaCard *card, const QhcaQp *qp,
                             const QhcaArrival *arrival)
{
    const QhcaPath *path = &qp->attr.path;

    if (arrival->multicast || arrival->entry.serial != path->source.serial) {
        return qhca_refuse(
            card, QHCA_REASON_WRONG_GID_ENTRY,
            "QP 0x%x: a packet came by GID index %u (%s), but the QP is bound to index %u (%s)",
            qp->object.number, arrival->entry.index,
            qhca_address_text(arrival->dgid).text, path->source.index,
            qhca_address_text(path->sgid).text);
    }
    if (memcmp(arrival->sgid, path->dgid, QHCA_GID_BYTES) != 0) {
        return qhca_refuse(card, QHCA_REASON_WRONG_PEER,
                           "QP 0x%x: a packet came from %s, but its peer is %s",
                           qp->object.number,
                           qhca_address_text(arrival->sgid).text,
                           qhca_address_text(path->dgid).text);
    }
    return QHCA_OK;
}

static QhcaReason check_qp(QhcaCard *card, const QhcaQp *qp,
                           const QhcaPacket *packet, const QhcaArrival *arrival)
{
    /* What was under way when a QP failed must not crowd out the cause. */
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
                           "QP 0x%x: a QP of type %s takes no opcode 0x%02x",
                           qp->object.number, qhca_qp_type_name(qp->type),
                           packet->opcode);
    }
    if ((packet->pkey ^ QHCA_DEFAULT_PKEY) & PKEY_BASE_MASK) {
        return qhca_refuse(card, QHCA_REASON_WRONG_PKEY,
                           "QP 0x%x: a packet has P_Key 0x%x, not 0x%x",
                           qp->object.number, packet->pkey, QHCA_DEFAULT_PKEY);
    }
    return qhca_qp_is_datagram(qp) ? QHCA_OK : check_peer(card, qp, arrival);
}

static void deliver(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                    const QhcaArrival *arrival)
{
    if (!qhca_is_running(card) || check_qp(card, qp, packet, arrival)) {
        return;
    }
    if (qhca_qp_is_datagram(qp)) {
        qhca_ud_receive(card, qp, packet, arrival);
    } else if (qhca_opcode_flags(packet->opcode) & QHCA_IS_RESPONSE) {
        qhca_completer_receive(card, qp, packet);
    } else {
        qhca_responder_receive(card, qp, packet);
    }
}

static void deliver_to_group(QhcaCard *card, const QhcaPacket *packet,
                             const QhcaArrival *arrival)
{
    const QhcaGroup *group = qhca_group_find(card, arrival->dgid);

    if (!group || packet->dest_qpn != QHCA_MULTICAST_QPN) {
        qhca_refuse(card, QHCA_REASON_NO_SUCH_GROUP,
                    "a packet came for QP 0x%x of group %s", packet->dest_qpn,
                    qhca_address_text(arrival->dgid).text);
        return;
    }
    for (unsigned i = 0; i < group->qps->len; i++) {
        if (!qhca_group_check_member(card, group, i, arrival)) {
            deliver(card, group->qps->pdata[i], packet, arrival);
        }
    }
}

void qhca_transport_receive(QhcaCard *card, const QhcaPacket *packet,
                            const QhcaArrival *arrival)
{
    QhcaQp *qp;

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
