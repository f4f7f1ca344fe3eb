/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Placing SENDs and WRITEs. A packet that is refused changes no state. */
#include "transport/internal.h"

QhcaReason qhca_receive_check(QhcaCard *card, const QhcaQp *qp, uint64_t end)
{
    const QhcaRecvWqe *wqe = qp->recv_wqe;

    if (wqe->reason) {
        return wqe->reason;
    }
    if (end > card->config.max_message_size && end <= wqe->length) {
        return qhca_refuse(card, QHCA_REASON_RECEIVE_TOO_SMALL,
                           "QP 0x%x: a message of at least %" PRIu64
                           " bytes exceeds the card's limit of %u",
                           qp->object.number, end,
                           card->config.max_message_size);
    }
    if (end > wqe->length) {
        return qhca_refuse(card, QHCA_REASON_RECEIVE_TOO_SMALL,
                           "QP 0x%x: a message of at least %" PRIu64
                           " bytes%s does not fit the %" PRIu64
                           " bytes of receive 0x%" PRIx64,
                           qp->object.number, end,
                           qhca_qp_is_datagram(qp) ? " with its GRH" : "",
                           wqe->length, wqe->wr_id);
    }
    return QHCA_OK;
}

enum qhca_cqe_status qhca_receive_status(QhcaReason reason)
{
    switch (reason) {
    case QHCA_REASON_PAGE_NOT_PRESENT:
        return QHCA_WC_SUCCESS; /* the receive waits */
    case QHCA_REASON_RECEIVE_TOO_SMALL:
        return QHCA_WC_LOC_LEN_ERR;
    case QHCA_REASON_WQE_MALFORMED:
        return QHCA_WC_LOC_QP_OP_ERR;
    default:
        return QHCA_WC_LOC_PROT_ERR;
    }
}

QhcaCompletion qhca_receive_completion(const QhcaPacket *packet,
                                       uint32_t length)
{
    uint32_t flags = qhca_opcode_flags(packet->opcode);
    QhcaCompletion cqe = {
        .opcode =
            flags & QHCA_IS_WRITE ? QHCA_CQE_RECV_WRITE_IMM : QHCA_CQE_RECV,
        .length = length,
        .flags = packet->solicited ? QHCA_CQE_SOLICITED : 0,
    };

    if (flags & QHCA_HAS_IMMDT) {
        cqe.flags |= QHCA_CQE_WITH_IMM;
        cqe.immediate = packet->immediate;
    } else if (flags & QHCA_HAS_IETH) {
        cqe.flags |= QHCA_CQE_WITH_INV;
        cqe.invalidated_key = packet->invalidate_key;
    }
    return cqe;
}

static bool take_receive(QhcaCard *card, QhcaQp *qp)
{
    QhcaReason reason = qhca_rq_take(card, qp);

    if (reason) {
        qhca_responder_reject(card, qp, reason, QHCA_NAK_OPERATION,
                              QHCA_WC_SUCCESS);
    }
    return !reason;
}

static bool invalidate(QhcaCard *card, QhcaQp *qp, uint32_t key)
{
    QhcaAccessor who = qhca_remote_accessor(card, qp, "remote invalidation");
    QhcaReason reason = qhca_key_invalidate(card, &who, key);

    if (reason) {
        qhca_responder_reject(card, qp, reason, QHCA_NAK_ACCESS,
                              QHCA_WC_LOC_ACCESS_ERR);
    }
    return !reason;
}

static QhcaReason scatter_payload(QhcaCard *card, QhcaQp *qp,
                                  const QhcaPacket *packet, uint32_t offset,
                                  bool last)
{
    QhcaBuffers buffers = { qhca_receive_accessor(card, qp), qp->recv_wqe->sges,
                            qp->recv_wqe->num_sge };
    QhcaReason reason = QHCA_OK;

    if (!packet->num_views) {
        return qhca_buffers_scatter(card, &buffers, offset, packet->payload,
                                    packet->payload_length, last);
    }
    for (uint32_t i = 0; i < packet->num_views && !reason; i++) {
        const QhcaView *view = &packet->views[i];

        reason = qhca_buffers_scatter(card, &buffers, offset, view->bytes,
                                      view->length, false);
        offset += view->length;
    }
    return reason;
}

static QhcaReason write_payload(QhcaCard *card, const QhcaAccessor *who,
                                QhcaSpan *span, const QhcaPacket *packet,
                                bool last)
{
    QhcaReason reason = QHCA_OK;

    if (!packet->num_views) {
        return qhca_span_write(card, who, span, packet->payload,
                               packet->payload_length, last);
    }
    for (uint32_t i = 0; i < packet->num_views && !reason; i++) {
        reason = qhca_span_write(card, who, span, packet->views[i].bytes,
                                 packet->views[i].length, false);
    }
    return reason;
}

static bool place_send(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                       uint32_t flags, uint32_t offset)
{
    QhcaReason reason;

    if (!take_receive(card, qp)) {
        return false;
    }
    reason =
        qhca_receive_check(card, qp, (uint64_t)offset + packet->payload_length);
    if (!reason) {
        reason =
            scatter_payload(card, qp, packet, offset, flags & QHCA_IS_LAST);
    }
    if (reason) {
        qhca_responder_reject(card, qp, reason,
                              reason == QHCA_REASON_RECEIVE_TOO_SMALL ?
                                  QHCA_NAK_INVALID_REQUEST :
                                  QHCA_NAK_OPERATION,
                              qhca_receive_status(reason));
        return false;
    }
    return !(flags & QHCA_HAS_IETH) ||
           invalidate(card, qp, packet->invalidate_key);
}

static QhcaReason check_write_length(QhcaCard *card, const QhcaQp *qp,
                                     uint32_t flags, uint64_t end)
{
    uint32_t length = qp->responder.write_length;

    if (length > card->config.max_message_size) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_PACKET_LENGTH,
            "QP 0x%x: a WRITE of %u bytes exceeds the card's limit of %u",
            qp->object.number, length, card->config.max_message_size);
    }
    if (flags & QHCA_IS_LAST ? end != length : end >= length) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_PACKET_LENGTH,
            "QP 0x%x: a WRITE announced %u bytes, and %s %" PRIu64,
            qp->object.number, length,
            flags & QHCA_IS_LAST ? "ends after" : "goes on after", end);
    }
    return QHCA_OK;
}

/* With an immediate, the receive that it would have used reports the error. */
static void reject_write(QhcaCard *card, QhcaQp *qp, uint32_t flags,
                         QhcaReason reason)
{
    uint8_t nak = qhca_access_nak(reason);
    bool reports = flags & QHCA_HAS_IMMDT && qhca_qp_is_reliable(qp) &&
                   nak == QHCA_NAK_ACCESS &&
                   reason != QHCA_REASON_PAGE_NOT_PRESENT &&
                   qhca_rq_take_if_posted(card, qp);

    qhca_responder_reject(card, qp, reason, nak,
                          reports ? QHCA_WC_LOC_ACCESS_ERR : QHCA_WC_SUCCESS);
}

static bool place_write(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                        uint32_t flags, uint32_t offset)
{
    QhcaResponder *resp = &qp->responder;
    QhcaAccessor who = qhca_remote_accessor(card, qp, "remote WRITE");
    QhcaSpan span = { 0 };
    QhcaReason reason;

    if (flags & QHCA_IS_FIRST) {
        resp->write_addr = packet->addr;
        resp->write_rkey = packet->rkey;
        resp->write_length = packet->dma_length;
    }
    reason = check_write_length(card, qp, flags,
                                (uint64_t)offset + packet->payload_length);
    if (!reason) {
        /* All that is left, so that a WRITE out of range moves no byte. */
        reason = qhca_remote_check(
            card, &who, resp->write_rkey, resp->write_addr + offset,
            resp->write_length - offset, QHCA_ACCESS_REMOTE_WRITE, &span);
    }
    if (!reason && (flags & QHCA_HAS_IMMDT)) {
        if (!take_receive(card, qp)) {
            return false;
        }
        reason = qhca_receive_check(card, qp, 0);
        if (reason) {
            qhca_responder_reject(card, qp, reason, QHCA_NAK_OPERATION,
                                  qhca_receive_status(reason));
            return false;
        }
    }
    if (!reason && packet->payload_length) {
        reason = write_payload(card, &who, &span, packet, flags & QHCA_IS_LAST);
    }
    if (reason) {
        reject_write(card, qp, flags, reason);
    }
    return !reason;
}

static QhcaReason check_payload(QhcaCard *card, const QhcaQp *qp,
                                const QhcaPacket *packet, uint32_t flags)
{
    uint32_t mtu = qhca_payload_room(qp, packet);

    if (flags & QHCA_IS_LAST ? packet->payload_length > mtu :
                               packet->payload_length != mtu) {
        return qhca_refuse(card, QHCA_REASON_BAD_PACKET_LENGTH,
                           "QP 0x%x: %s has %u bytes, but the path MTU is %u",
                           qp->object.number,
                           qhca_operation_name(packet->opcode),
                           packet->payload_length, mtu);
    }
    return QHCA_OK;
}

static bool finish(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                   uint32_t flags, uint32_t length)
{
    if (flags & (QHCA_IS_SEND | QHCA_HAS_IMMDT)) {
        QhcaCompletion cqe = qhca_receive_completion(packet, length);

        cqe.source_qpn = qp->attr.dest_qpn;
        if (!qhca_rq_complete(card, qp, &cqe)) {
            qhca_responder_reject(card, qp, QHCA_REASON_CQ_FAILED,
                                  QHCA_NAK_OPERATION, QHCA_WC_SUCCESS);
            return false;
        }
    }
    card->counters[flags & QHCA_IS_SEND ? QHCA_COUNTER_RX_SEND_REQUESTS :
                                          QHCA_COUNTER_RX_WRITE_REQUESTS]++;
    if (flags & QHCA_IS_WRITE) {
        qhca_qp_tally(qp, QHCA_TALLY_WRITES);
    }
    qp->responder.msn++;
    return true;
}

void qhca_message_receive(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                          uint32_t flags)
{
    QhcaResponder *resp = &qp->responder;
    uint32_t offset = flags & QHCA_IS_FIRST ? 0 : resp->received;
    bool last = flags & QHCA_IS_LAST;
    QhcaReason reason = check_payload(card, qp, packet, flags);

    if (reason) {
        qhca_responder_reject_access(card, qp, reason);
        return;
    }
    if (!(flags & QHCA_IS_SEND ?
              place_send(card, qp, packet, flags, offset) :
              place_write(card, qp, packet, flags, offset))) {
        return;
    }
    if (last &&
        !finish(card, qp, packet, flags, offset + packet->payload_length)) {
        return;
    }
    resp->message = last ? 0 : flags & (QHCA_IS_SEND | QHCA_IS_WRITE);
    resp->received = offset + packet->payload_length;
    qhca_responder_accept(qp, 1 + packet->coalesced);
    if (qhca_qp_is_reliable(qp) && (packet->ack_request || last)) {
        qhca_responder_owe_ack(card, qp);
    }
}
