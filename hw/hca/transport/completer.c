/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Acknowledgements and responses, and the completions that follow. */
#include "transport/internal.h"

static QhcaSendWqe *oldest(const QhcaQp *qp)
{
    return qhca_sq_wqe(&qp->sq, qp->sq.completed);
}

static uint64_t end_psn(const QhcaSendWqe *wqe)
{
    return wqe->first_psn + wqe->packets;
}

static void invalidate_after_read(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaAccessor who = qhca_requester_accessor(qp, wqe);
    QhcaReason reason = qhca_key_invalidate(card, &who, wqe->sges[0].key);

    if (reason) {
        qhca_wqe_fail(wqe, QHCA_WC_MW_BIND_ERR, reason);
    }
}

/* Afterwards the oldest WQE, if one has begun, holds acked_psn. */
void qhca_requester_retire(QhcaCard *card, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;

    while (qhca_requester_is_busy(qp)) {
        QhcaSendWqe *wqe = oldest(qp);

        if (!wqe->status && req->acked_psn < end_psn(wqe)) {
            return;
        }
        if (!wqe->status && wqe->opcode == QHCA_WQE_READ_INV) {
            invalidate_after_read(card, qp, wqe);
        }
        req->reads -= qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY);
        req->cursor += req->cursor == qp->sq.completed;
        qhca_sq_complete(card, qp);
        if (wqe->status) {
            qhca_qp_enter_send_error(card, qp);
        }
    }
    qhca_requester_check_drained(card, qp);
}

void qhca_requester_fail(QhcaCard *card, QhcaQp *qp,
                         enum qhca_cqe_status status, QhcaReason reason)
{
    qhca_wqe_fail(oldest(qp), status, reason);
    qhca_requester_retire(card, qp);
}

static void advance(QhcaCard *card, QhcaQp *qp, uint64_t psn)
{
    QhcaRequester *req = &qp->requester;

    req->acked_psn = psn;
    req->send_psn = MAX(req->send_psn, psn);
    qhca_requester_retire(card, qp);
}

/* An ACK cannot stand in for a response. Returns whether @psn was reached. */
static bool acknowledge_before(QhcaCard *card, QhcaQp *qp, uint64_t psn)
{
    while (qp->requester.acked_psn < psn && qhca_requester_is_busy(qp) &&
           !qhca_wqe_has(oldest(qp), QHCA_WQE_AWAITS_REPLY)) {
        advance(card, qp, MIN(psn, end_psn(oldest(qp))));
    }
    return qp->requester.acked_psn == psn;
}

static QhcaReason check_response(QhcaCard *card, const QhcaQp *qp,
                                 const QhcaSendWqe *wqe,
                                 const QhcaPacket *packet, uint32_t offset)
{
    bool atomic = (packet->opcode & QHCA_OPERATION_MASK) == QHCA_OP_ATOMIC_ACK;
    bool last = qhca_opcode_flags(packet->opcode) & QHCA_IS_LAST;
    uint32_t length = atomic ? 0 : MIN(wqe->length - offset, qp->attr.path_mtu);

    if (!qhca_wqe_has(wqe, QHCA_WQE_AWAITS_REPLY) ||
        atomic != qhca_wqe_has(wqe, QHCA_WQE_IS_ATOMIC) ||
        last != (qp->requester.acked_psn + 1 == end_psn(wqe)) ||
        packet->payload_length != length) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_RESPONSE,
            "QP 0x%x: %s of %u bytes does not fit at offset %u of a %s of %u bytes, with path MTU %u",
            qp->object.number, qhca_operation_name(packet->opcode),
            packet->payload_length, offset, qhca_wqe_kind(wqe->opcode)->name,
            wqe->length, qp->attr.path_mtu);
    }
    return QHCA_OK;
}

/* Returns false if its page is missing, so that it has to come again. */
static bool take_response(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet)
{
    QhcaRequester *req = &qp->requester;
    const QhcaSendWqe *wqe = oldest(qp);
    QhcaBuffers buffers = { qhca_requester_accessor(qp, wqe), wqe->sges,
                            wqe->num_sge };
    uint32_t offset = (req->acked_psn - wqe->first_psn) * qp->attr.path_mtu;
    uint64_t original = GUINT64_TO_LE(packet->original);
    QhcaReason reason = check_response(card, qp, wqe, packet, offset);

    if (reason) {
        qhca_requester_fail(card, qp, QHCA_WC_BAD_RESP_ERR, reason);
        return true;
    }
    if (qhca_wqe_has(wqe, QHCA_WQE_IS_ATOMIC)) {
        reason = qhca_buffers_scatter(card, &buffers, 0, (uint8_t *)&original,
                                      sizeof(original), true);
    } else {
        reason = qhca_buffers_scatter(card, &buffers, offset, packet->payload,
                                      packet->payload_length,
                                      req->acked_psn + 1 == end_psn(wqe));
    }
    if (reason == QHCA_REASON_PAGE_NOT_PRESENT) {
        return false;
    }
    if (reason) {
        qhca_requester_fail(card, qp, QHCA_WC_LOC_PROT_ERR, reason);
    } else {
        advance(card, qp, req->acked_psn + 1);
    }
    return true;
}

static void take_fatal_nak(QhcaCard *card, QhcaQp *qp, uint8_t syndrome)
{
    const QhcaSendWqe *wqe = oldest(qp);
    enum qhca_cqe_status status = QHCA_WC_BAD_RESP_ERR;
    QhcaReason reason = QHCA_REASON_BAD_RESPONSE;

    if (syndrome == QHCA_NAK_INVALID_REQUEST) {
        status = QHCA_WC_REM_INV_REQ_ERR;
        reason = QHCA_REASON_REQ_REMOTE_INVALID_REQUEST;
    } else if (syndrome == QHCA_NAK_ACCESS) {
        status = QHCA_WC_REM_ACCESS_ERR;
        reason = QHCA_REASON_REQ_REMOTE_ACCESS_ERRORS;
    } else if (syndrome == QHCA_NAK_OPERATION) {
        status = QHCA_WC_REM_OP_ERR;
        reason = QHCA_REASON_REQ_REMOTE_OPERATION_ERROR;
    }
    qhca_refuse(
        card, reason, "QP 0x%x: %s of %u bytes to QP 0x%x got NAK 0x%x: %s",
        qp->object.number, qhca_wqe_kind(wqe->opcode)->name, wqe->length,
        qp->attr.dest_qpn, syndrome, qhca_reason_sentence(reason));
    qhca_requester_fail(card, qp, status, reason);
}

static void take_nak(QhcaCard *card, QhcaQp *qp, uint8_t syndrome, bool paged)
{
    if ((syndrome & QHCA_AETH_KIND_MASK) == QHCA_AETH_RNR) {
        qhca_retry_after_rnr(card, qp, syndrome & QHCA_AETH_VALUE_MASK);
    } else if (syndrome == QHCA_NAK_SEQUENCE) {
        qhca_retry_after_nak(card, qp, paged);
    } else {
        take_fatal_nak(card, qp, syndrome);
    }
}

static void note_progress(QhcaCard *card, QhcaQp *qp, uint64_t since_psn)
{
    if (qhca_qp_is_sending(qp) && qp->requester.acked_psn != since_psn) {
        qhca_retry_progress(card, qp, qp->requester.acked_psn - since_psn);
    }
}

void qhca_completer_receive(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet)
{
    QhcaRequester *req = &qp->requester;
    uint64_t before = req->acked_psn;
    uint64_t psn = before + qhca_psn_distance(before, packet->psn);
    bool bare = (packet->opcode & QHCA_OPERATION_MASK) == QHCA_OP_ACK;
    bool nak =
        bare && (packet->syndrome & QHCA_AETH_KIND_MASK) != QHCA_AETH_ACK;
    /* A sequence NAK can be overtaken by the very packets that it asks for. */
    bool asks_for_next =
        nak && packet->syndrome == QHCA_NAK_SEQUENCE && psn == req->sent_psn;
    bool wait = bare && packet->syndrome == QHCA_ACK_WAIT;
    bool stale = psn >= req->sent_psn && !asks_for_next;
    bool paged = req->peer_may_page;
    bool placed = true;
    bool reached;

    /*
     * In the middle of a READ response, the peer can report a page fault only
     * if we ask again, so assume that it may have one.
     */
    req->peer_may_page =
        wait || !(qhca_opcode_flags(packet->opcode) & QHCA_IS_LAST);
    /*
     * Only these two renew the free resend. A response after a gap does not, or
     * its repeats could put off the time-out for ever.
     */
    if (wait || (stale && !bare)) {
        req->peer_was_asked = false;
    }
    if (!qhca_requester_is_busy(qp) || stale) {
        if (!wait) {
            qhca_refuse_quietly(card, QHCA_REASON_STALE_RESPONSE,
                                qp->object.number);
        }
        return;
    }
    reached = acknowledge_before(card, qp, bare && !nak ? psn + 1 : psn);
    if (reached && !bare && qhca_requester_is_busy(qp)) {
        placed = take_response(card, qp, packet);
    }
    note_progress(card, qp, before);
    if (!qhca_requester_is_busy(qp)) {
        return;
    }
    if (!reached) {
        qhca_retry_after_gap(card, qp);
    } else if (!placed) {
        qhca_retry_after_own_fault(card, qp);
    } else if (nak && !asks_for_next) {
        take_nak(card, qp, packet->syndrome, paged);
    }
}
