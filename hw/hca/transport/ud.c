/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receiving datagrams. */
#include "transport/internal.h"

#define GSI_QKEY 0x80010000U
#define MAD_BYTES 256

QhcaReason qhca_ud_check(QhcaCard *card, const QhcaQp *qp,
                         const QhcaPacket *packet)
{
    uint32_t qkey = qp->type == QHCA_QP_GSI ? GSI_QKEY : qp->attr.qkey;

    if (packet->qkey != qkey) {
        return qhca_refuse(
            card, QHCA_REASON_WRONG_QKEY,
            "QP 0x%x: a datagram from QP 0x%x has Q_Key 0x%x, not 0x%x",
            qp->object.number, packet->source_qpn, packet->qkey, qkey);
    }
    /* Linux checks no length, and never reposts a receive that failed. */
    if (qp->type == QHCA_QP_GSI && packet->payload_length != MAD_BYTES) {
        return qhca_refuse(card, QHCA_REASON_BAD_MAD_LENGTH,
                           "QP 1: a management datagram has %u bytes, not %d",
                           packet->payload_length, MAD_BYTES);
    }
    return QHCA_OK;
}

static QhcaReason place(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                        const QhcaArrival *arrival)
{
    QhcaBuffers buffers = { qhca_receive_accessor(card, qp), qp->recv_wqe->sges,
                            qp->recv_wqe->num_sge };
    uint32_t length = QHCA_GRH_BYTES + packet->payload_length;
    QhcaReason reason = qhca_receive_check(card, qp, length);

    if (!reason) {
        reason = qhca_buffers_check(card, &buffers, 0, length,
                                    QHCA_ACCESS_LOCAL_WRITE);
    }
    if (!reason) {
        reason = qhca_buffers_scatter(card, &buffers, 0, arrival->grh,
                                      QHCA_GRH_BYTES, false);
    }
    if (!reason) {
        reason =
            qhca_buffers_scatter(card, &buffers, QHCA_GRH_BYTES,
                                 packet->payload, packet->payload_length, true);
    }
    return reason;
}

void qhca_ud_receive(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                     const QhcaArrival *arrival)
{
    QhcaCompletion cqe;
    QhcaReason reason;

    if (qhca_rq_take(card, qp)) {
        return;
    }
    reason = place(card, qp, packet, arrival);
    if (reason) {
        qhca_responder_reject(card, qp, reason, QHCA_NAK_OPERATION,
                              qhca_receive_status(reason));
        return;
    }
    cqe = qhca_receive_completion(packet,
                                  QHCA_GRH_BYTES + packet->payload_length);
    cqe.flags |= QHCA_CQE_WITH_GRH;
    cqe.source_qpn = packet->source_qpn;
    cqe.gid_index = arrival->entry.index;
    cqe.network = arrival->network;
    if (arrival->has_vlan) {
        cqe.flags |= QHCA_CQE_WITH_VLAN;
        cqe.vlan_tci = arrival->vlan_tci;
    }
    card->counters[QHCA_COUNTER_RX_SEND_REQUESTS]++;
    qhca_rq_complete(card, qp, &cqe);
}
