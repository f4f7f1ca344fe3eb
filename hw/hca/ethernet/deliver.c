/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Handing copies of a frame to raw packet QPs. No frame stops a QP whose
 * receives are sound: one that finds no room is lost.
 */
#include "ethernet/deliver.h"

#include "ethernet/ethernet.h"
#include "memory/buffers.h"

/* Leaves the QP holding a receive that has room for @length bytes. */
static QhcaReason find_room(QhcaCard *card, QhcaQp *qp, size_t length)
{
    uint32_t qpn = qp->object.number;

    if (!qhca_qp_is_receiving(qp)) {
        return qhca_refuse_quietly(card, QHCA_REASON_ETH_NOT_STARTED, qpn);
    }
    if (!qhca_rq_take_if_posted(card, qp)) {
        qhca_qp_tally(qp, QHCA_TALLY_OUT_OF_BUFFER);
        return qhca_refuse_quietly(card, QHCA_REASON_ETH_NO_BUFFER, qpn);
    }
    if (!qp->recv_wqe->reason && qp->recv_wqe->length < length) {
        return qhca_refuse(
            card, QHCA_REASON_RECEIVE_TOO_SMALL,
            "QP 0x%x: a frame of %zu bytes is lost: the next receive holds %" PRIu64,
            qpn, length, qp->recv_wqe->length);
    }
    return QHCA_OK;
}

/* Leaves out the @stripped bytes that follow the addresses. */
static QhcaReason scatter(QhcaCard *card, QhcaQp *qp, const QhcaFrame *frame,
                          size_t stripped)
{
    QhcaBuffers buffers = { qhca_frame_accessor(qp, "receiving a frame"),
                            qp->recv_wqe->sges, qp->recv_wqe->num_sge };
    size_t before = stripped ? QHCA_ETHERTYPE_OFFSET : 0;
    QhcaReason reason =
        qhca_buffers_scatter(card, &buffers, 0, frame->bytes, before, false);

    return reason ?
               reason :
               qhca_buffers_scatter(card, &buffers, before,
                                    frame->bytes + before + stripped,
                                    frame->length - before - stripped, false);
}

static QhcaReason place(QhcaCard *card, QhcaQp *qp,
                        const QhcaFrameReport *report)
{
    const QhcaFrame *frame = report->frame;
    bool strips = qp->raw.strips_vlan && frame->has_vlan &&
                  qhca_get_be16(frame->bytes + QHCA_ETHERTYPE_OFFSET) ==
                      QHCA_ETHERTYPE_VLAN;
    size_t stripped = strips ? QHCA_VLAN_TAG_BYTES : 0;
    QhcaCompletion cqe = { .opcode = QHCA_CQE_RECV,
                           .length = frame->length - stripped,
                           .report = report };
    QhcaReason reason = find_room(card, qp, cqe.length);
    QhcaReason malformed;

    if (reason) {
        return reason;
    }
    malformed = qp->recv_wqe->reason;
    reason = malformed ? malformed : scatter(card, qp, frame, stripped);
    if (reason) {
        qhca_rq_complete_in_error(
            card, qp, malformed ? QHCA_WC_LOC_QP_OP_ERR : QHCA_WC_LOC_PROT_ERR,
            reason);
        qhca_qp_enter_error(card, qp);
        return reason;
    }
    if (strips) {
        cqe.flags = QHCA_CQE_WITH_VLAN;
        cqe.vlan_tci = qhca_get_be16(frame->bytes + QHCA_ETH_HEADER_BYTES);
    }
    return qhca_rq_complete(card, qp, &cqe) ? QHCA_OK : QHCA_REASON_CQ_FAILED;
}

bool qhca_receiver_takes(const QhcaReceiver *receiver,
                         const QhcaDelivery *delivery)
{
    QhcaOwnFrames cast = qhca_mac_is_group(delivery->frame->bytes) ?
                             QHCA_OWN_MULTICAST :
                             QHCA_OWN_UNICAST;

    return !delivery->sender ||
           delivery->sender->raw.domain != receiver->domain ||
           receiver->own_frames & cast;
}

/*
 * The transport has taken its packets before steering. But one that came to
 * another MAC address, or with foreign tags, still holds a connection's data.
 */
static bool is_for_a_connection(const QhcaCard *card, const QhcaFrame *frame)
{
    return qhca_frame_is_roce(frame) &&
           qhca_gid_is_local(card, frame->dgid, NULL);
}

/*
 * Only the kernel can tell its users which SecY a frame came by. And it would
 * verify a frame itself if the card had not: past the card's replay window, and
 * with RoCE going to its IP stack, whose ICMP errors quote the payload.
 */
static QhcaReason check_protection(QhcaCard *card, const QhcaDelivery *delivery,
                                   const QhcaQp *qp)
{
    bool for_kernel = qhca_qp_serves_interface(qp);

    if (delivery->protection == QHCA_VERIFIED && !for_kernel) {
        return qhca_refuse_quietly(card, QHCA_REASON_MACSEC_WITHHELD,
                                   qp->object.number);
    }
    if (delivery->protection == QHCA_UNVERIFIED && for_kernel) {
        return qhca_refuse(
            card, QHCA_REASON_MACSEC_NO_RULE,
            "a frame is lost: it is from a receive channel, but no flow entry leads it through an SA now");
    }
    return QHCA_OK;
}

static bool was_served(const QhcaDelivery *delivery, const QhcaQp *qp)
{
    for (unsigned i = 0; i < delivery->copies; i++) {
        if (delivery->served[i] == qp) {
            return true;
        }
    }
    return false;
}

void qhca_deliver(QhcaCard *card, QhcaDelivery *delivery,
                  const QhcaReceiver *receiver, uint32_t flow_tag)
{
    QhcaEthStatistics *received = &card->port->statistics.eth_received;
    const QhcaFrame *frame = delivery->frame;
    QhcaFrameReport report = { .frame = frame, .flow_tag = flow_tag };
    QhcaQp *qp;

    if (delivery->offers++ >= QHCA_MAX_FRAME_COPIES) {
        qhca_refuse_quietly(card, QHCA_REASON_ETH_TOO_MANY_COPIES, 0);
        return;
    }
    qp = qhca_receiver_choose(receiver, &report);
    if (was_served(delivery, qp)) {
        return;
    }
    delivery->served[delivery->copies++] = qp;
    if (check_protection(card, delivery, qp)) {
        return;
    }
    /* The kernel knows a verified frame by this, which a process could set. */
    if (delivery->protection == QHCA_VERIFIED ||
        !qhca_qp_serves_interface(qp)) {
        report.metadata = delivery->metadata;
    }
    if (!qhca_qp_serves_interface(qp) && is_for_a_connection(card, frame)) {
        qhca_refuse_quietly(card, QHCA_REASON_ETH_ROCE_WITHHELD,
                            qp->object.number);
    } else if (!qhca_is_running(card) || place(card, qp, &report)) {
        qhca_traffic_add(&received->lost, frame->length);
    } else {
        qhca_count_frame(received->passed, frame->bytes, frame->length);
        card->counters[QHCA_COUNTER_ETH_RX_PACKETS]++;
        card->counters[QHCA_COUNTER_ETH_RX_BYTES] += frame->length;
    }
}
