/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The responder: the sequence of requests, and how one is refused. */
#include "core/names.h"
#include "transport/internal.h"

#define MESSAGE_KINDS (QHCA_IS_SEND | QHCA_IS_WRITE)

void qhca_responder_set_psn(QhcaQp *qp, uint32_t psn)
{
    /* Start above 2^24, so that a duplicate's PSN never falls below 0. */
    qp->responder.expected_psn = QHCA_PSN_SPACE + psn;
}

QhcaAccessor qhca_receive_accessor(QhcaCard *card, QhcaQp *qp)
{
    const QhcaSrq *srq = qhca_qp_srq(card, qp);

    return (QhcaAccessor){
        .qp = qp,
        .pd = (srq ? srq->pd : qp->pd)->object.number,
        .privileged = srq ? srq->privileged : qp->privileged,
        .side = QHCA_RESPONDER,
        .action = "receive",
    };
}

QhcaAccessor qhca_remote_accessor(QhcaCard *card, QhcaQp *qp,
                                  const char *action)
{
    const QhcaPd *pd = qp->pd ? qp->pd : qhca_qp_srq(card, qp)->pd;

    return (QhcaAccessor){ .qp = qp,
                           .pd = pd->object.number,
                           .privileged = qp->privileged,
                           .side = QHCA_RESPONDER,
                           .action = action };
}

QhcaReason qhca_remote_check(QhcaCard *card, const QhcaAccessor *who,
                             uint32_t rkey, uint64_t addr, uint64_t length,
                             uint32_t rights, QhcaSpan *span)
{
    if (rights & ~who->qp->attr.access) {
        return qhca_key_refuse(
            card, who, QHCA_REASON_QP_NO_RIGHTS,
            "the QP's access flags lack %s",
            qhca_access_text(rights & ~who->qp->attr.access).text);
    }
    return length ?
               qhca_key_check(card, who, rkey, addr, length, rights, span) :
               QHCA_OK;
}

static void owe(QhcaCard *card, QhcaQp *qp, uint8_t syndrome)
{
    qp->responder.ack_owed = true;
    qp->responder.syndrome = syndrome;
    qhca_schedule_ack(card, qp);
}

void qhca_responder_owe_ack(QhcaCard *card, QhcaQp *qp)
{
    /* A NAK that is still to be sent acknowledges the same packets. */
    if (!qp->responder.ack_owed) {
        owe(card, qp, QHCA_ACK_NO_CREDITS);
    }
}

static void owe_nak(QhcaCard *card, QhcaQp *qp, uint8_t syndrome)
{
    qp->responder.nak_sent = true;
    owe(card, qp, syndrome);
}

void qhca_responder_accept(QhcaQp *qp, uint32_t packets)
{
    QhcaResponder *resp = &qp->responder;

    resp->expected_psn += packets;
    resp->nak_sent = false;
    resp->wants_resend = false;
    resp->wait_owed &= qp->page_faults[QHCA_RESPONDER].waiting;
    if ((resp->syndrome & QHCA_AETH_KIND_MASK) == QHCA_AETH_RNR) {
        resp->syndrome = QHCA_ACK_NO_CREDITS;
    }
}

void qhca_responder_fail(QhcaCard *card, QhcaQp *qp, uint64_t psn, uint8_t nak,
                         bool reported)
{
    if (reported) {
        qhca_qp_enter_error(card, qp);
    } else {
        qhca_qp_fail(card, qp,
                     nak == QHCA_NAK_ACCESS ? QHCA_EVENT_QP_ACCESS_ERROR :
                     nak == QHCA_NAK_INVALID_REQUEST ?
                                              QHCA_EVENT_QP_REQUEST_ERROR :
                                              QHCA_EVENT_QP_FATAL);
    }
    qp->responder.failing = true;
    qp->responder.failed_psn = psn;
    owe(card, qp, nak);
}

/*
 * The sender hears nothing, and only the receiver's own fault stops the QP. A
 * message that is too long leaves its receive for the next one (the
 * specification's class D), unless that is an SRQ's (class E).
 */
static void reject_unreliable(QhcaCard *card, QhcaQp *qp, QhcaReason reason,
                              enum qhca_cqe_status status)
{
    qp->responder.message = 0;
    if (status && (status != QHCA_WC_LOC_LEN_ERR || qp->srq)) {
        qhca_rq_complete_in_error(card, qp, status, reason);
    }
    if (status && status != QHCA_WC_LOC_LEN_ERR) {
        qhca_qp_enter_error(card, qp);
    }
}

void qhca_responder_reject(QhcaCard *card, QhcaQp *qp, QhcaReason reason,
                           uint8_t nak, enum qhca_cqe_status status)
{
    QhcaResponder *resp = &qp->responder;

    if (!qhca_qp_is_reliable(qp)) {
        reject_unreliable(card, qp, reason, status);
    } else if (reason == QHCA_REASON_PAGE_NOT_PRESENT) {
        resp->nak_sent = true;
        resp->wants_resend = true;
    } else if (reason == QHCA_REASON_OUT_OF_BUFFER) {
        owe_nak(card, qp, QHCA_AETH_RNR | qp->attr.min_rnr_timer);
    } else {
        if (!status && resp->has_wqe && nak == QHCA_NAK_INVALID_REQUEST) {
            status = QHCA_WC_REM_INV_REQ_ERR;
        }
        if (status) {
            qhca_rq_complete_in_error(card, qp, status, reason);
        }
        qhca_responder_fail(card, qp, resp->expected_psn, nak, status);
    }
}

uint8_t qhca_access_nak(QhcaReason reason)
{
    switch (reason) {
    case QHCA_REASON_DMA_FAILED:
        return QHCA_NAK_OPERATION;
    case QHCA_REASON_QP_NO_RIGHTS:
    case QHCA_REASON_BAD_PACKET_LENGTH:
    case QHCA_REASON_MISALIGNED_ATOMIC:
    case QHCA_REASON_TOO_MANY_READS:
    case QHCA_REASON_UNSUPPORTED_REQUEST:
    case QHCA_REASON_BAD_OPCODE_SEQUENCE:
    case QHCA_REASON_BAD_XRC_SRQ:
        return QHCA_NAK_INVALID_REQUEST;
    default:
        return QHCA_NAK_ACCESS;
    }
}

void qhca_responder_reject_access(QhcaCard *card, QhcaQp *qp, QhcaReason reason)
{
    qhca_responder_reject(card, qp, reason, qhca_access_nak(reason),
                          QHCA_WC_SUCCESS);
}

static void refuse_gap(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                       QhcaReason reason)
{
    qhca_refuse(card, reason,
                "QP 0x%x: a request has PSN 0x%x, but 0x%x is expected",
                qp->object.number, packet->psn,
                (uint32_t)qp->responder.expected_psn & QHCA_NUMBER_MASK);
}

static void take_duplicate(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                           uint32_t flags, uint64_t psn)
{
    /* Before any request was taken, this is a connection with a wrong PSN. */
    if (!qp->responder.msn && !qp->responder.message) {
        refuse_gap(card, qp, packet, QHCA_REASON_DUPLICATE_REQUEST);
    } else {
        qhca_refuse_quietly(card, QHCA_REASON_DUPLICATE_REQUEST,
                            qp->object.number);
    }
    if (flags & MESSAGE_KINDS) {
        qhca_responder_owe_ack(card, qp);
    } else {
        qhca_reply_repeat(card, qp, packet, psn);
    }
    qhca_answer_make_way(qp);
    qhca_answer_owe_wait(card, qp);
}

static bool in_reliable_sequence(QhcaCard *card, QhcaQp *qp,
                                 const QhcaPacket *packet, uint32_t flags)
{
    QhcaResponder *resp = &qp->responder;
    uint32_t distance = qhca_psn_distance(resp->expected_psn, packet->psn);

    if (distance) {
        qhca_qp_tally(qp, distance >= QHCA_PSN_HALF ?
                              QHCA_TALLY_DUPLICATES :
                              QHCA_TALLY_OUT_OF_SEQUENCE);
    }
    if (distance >= QHCA_PSN_HALF) {
        take_duplicate(card, qp, packet, flags,
                       resp->expected_psn + distance - QHCA_PSN_SPACE);
    } else if (distance && resp->nak_sent) {
        qhca_refuse_quietly(card, QHCA_REASON_OUT_OF_SEQUENCE,
                            qp->object.number);
    } else if (distance) {
        refuse_gap(card, qp, packet, QHCA_REASON_OUT_OF_SEQUENCE);
        owe_nak(card, qp, QHCA_NAK_SEQUENCE);
    }
    return !distance;
}

/* All packets after one gap give the same text, and so share one log entry. */
static void refuse_unreliable_gap(QhcaCard *card, const QhcaQp *qp)
{
    qhca_qp_tally(qp, QHCA_TALLY_OUT_OF_SEQUENCE);
    qhca_refuse(card, QHCA_REASON_OUT_OF_SEQUENCE,
                "QP 0x%x: a message is lost at PSN 0x%x", qp->object.number,
                (uint32_t)qp->responder.expected_psn & QHCA_NUMBER_MASK);
}

/* A gap drops the rest of its message; any first packet starts afresh. */
static bool in_unreliable_sequence(QhcaCard *card, QhcaQp *qp,
                                   const QhcaPacket *packet, uint32_t flags)
{
    QhcaResponder *resp = &qp->responder;
    uint32_t distance = qhca_psn_distance(resp->expected_psn, packet->psn);

    if (flags & QHCA_IS_FIRST) {
        if (distance || resp->message) {
            refuse_unreliable_gap(card, qp);
        }
        resp->message = 0;
        qhca_responder_set_psn(qp, packet->psn);
        return true;
    }
    if (distance || !resp->message) {
        refuse_unreliable_gap(card, qp);
        resp->message = 0;
        return false;
    }
    return true;
}

static QhcaReason check_order(QhcaCard *card, const QhcaQp *qp,
                              const QhcaPacket *packet, uint32_t flags)
{
    uint32_t continued = flags & QHCA_IS_FIRST ? 0 : flags & MESSAGE_KINDS;

    if (continued != qp->responder.message) {
        return qhca_refuse(card, QHCA_REASON_BAD_OPCODE_SEQUENCE,
                           "QP 0x%x: %s came %s a message", qp->object.number,
                           qhca_operation_name(packet->opcode),
                           qp->responder.message ? "within" : "outside");
    }
    return QHCA_OK;
}

static QhcaReason choose_xrc_srq(QhcaCard *card, QhcaQp *qp,
                                 const QhcaPacket *packet)
{
    QhcaResponder *resp = &qp->responder;

    if (!resp->message && !resp->has_wqe) {
        resp->xrc_srqn = packet->xrc_srqn;
    }
    if (resp->xrc_srqn != packet->xrc_srqn) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_XRC_SRQ,
            "QP 0x%x: a packet names SRQ 0x%x, but its message began on SRQ 0x%x",
            qp->object.number, packet->xrc_srqn, resp->xrc_srqn);
    }
    if (!qhca_qp_srq(card, qp)) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_XRC_SRQ,
            "QP 0x%x: a packet names SRQ 0x%x, which is not in XRCD 0x%x",
            qp->object.number, packet->xrc_srqn, qp->xrcd->object.number);
    }
    return QHCA_OK;
}

void qhca_responder_receive(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet)
{
    uint32_t flags = qhca_opcode_flags(packet->opcode);
    QhcaReason reason;

    if (qp->state == QHCA_QPS_RTR && !qp->responder.established) {
        qp->responder.established = true;
        qhca_event_raise(card, &qp->events, QHCA_EVENT_COMM_ESTABLISHED);
    }
    if (!(qhca_qp_is_reliable(qp) ?
              in_reliable_sequence(card, qp, packet, flags) :
              in_unreliable_sequence(card, qp, packet, flags))) {
        return;
    }
    reason = check_order(card, qp, packet, flags);
    if (!reason && qp->type == QHCA_QP_XRC_TARGET) {
        reason = choose_xrc_srq(card, qp, packet);
    }
    if (reason) {
        qhca_responder_reject_access(card, qp, reason);
    } else if (flags & MESSAGE_KINDS) {
        qhca_message_receive(card, qp, packet, flags);
    } else {
        qhca_reply_receive(card, qp, packet);
    }
    if (qhca_qp_is_reliable(qp)) {
        qhca_answer_owe_wait(card, qp);
    }
}
