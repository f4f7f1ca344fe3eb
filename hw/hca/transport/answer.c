/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that a responder sends: ACKs, NAKs, and the responses to READs and
 * atomics.
 *
 * A responder that waits for an on-demand page says so with a "wait": an ACK of
 * all that it has answered, with a credit count of 0. Any requester takes that
 * for a plain ACK. Ours also charges no retry for the silence or the sequence
 * NAK that follows it. An RNR NAK would not do, as it uses up an RNR retry.
 */
#include "transport/internal.h"

static bool may_answer(const QhcaQp *qp)
{
    return qhca_qp_is_receiving(qp) || qp->responder.failing;
}

static void send_acknowledge(QhcaCard *card, QhcaQp *qp, uint64_t psn,
                             uint8_t syndrome)
{
    QhcaPacket packet = qhca_packet_from(qp, QHCA_OP_ACK, psn);

    packet.syndrome = syndrome;
    packet.msn = qp->responder.msn & QHCA_NUMBER_MASK;
    packet.payload = qhca_port_payload_buffer(card);
    qhca_port_send(card, &qp->attr.path, &packet);
}

static bool awaits_page(const QhcaQp *qp)
{
    return qp->page_faults[QHCA_RESPONDER].waiting;
}

static QhcaReply *oldest_due(QhcaResponder *resp)
{
    unsigned age = QHCA_MAX_RD_ATOMIC - 1;

    while (age && !qhca_reply_is_due(qhca_reply_at(resp, age))) {
        age--;
    }
    return qhca_reply_at(resp, age);
}

/* Within the packets that answer one request, or one repeat of it. */
static uint32_t position_in_response(const QhcaReply *reply)
{
    return reply->next - reply->start;
}

void qhca_answer_owe_wait(QhcaCard *card, QhcaQp *qp)
{
    if (awaits_page(qp) || qp->responder.wants_resend) {
        qp->responder.wait_owed = true;
        qhca_schedule_ack(card, qp);
    }
}

void qhca_answer_make_way(QhcaQp *qp)
{
    QhcaReply *reply = oldest_due(&qp->responder);

    if (awaits_page(qp) && qhca_reply_is_due(reply) && reply->answered &&
        !qhca_repeat_has_piece(&qp->responder, reply)) {
        reply->start = reply->next;
    }
}

/* An ACK between two packets of one response is an error to Soft-RoCE. */
static bool may_send_wait(QhcaQp *qp)
{
    return !qp->responder.replies_due ||
           (awaits_page(qp) &&
            !position_in_response(oldest_due(&qp->responder)));
}

static void send_wait(QhcaCard *card, QhcaQp *qp)
{
    QhcaResponder *resp = &qp->responder;
    const QhcaReply *reply = oldest_due(resp);
    uint64_t unanswered = resp->failing ? resp->failed_psn : resp->expected_psn;

    if (resp->replies_due) {
        unanswered = reply->first_psn + reply->next;
    }
    send_acknowledge(card, qp, unanswered - 1, QHCA_ACK_WAIT);
    resp->wait_owed = false;
    if (resp->wants_resend) {
        qhca_schedule_ack(card, qp);
    }
}

static void send_owed(QhcaCard *card, QhcaQp *qp)
{
    QhcaResponder *resp = &qp->responder;
    uint64_t psn = resp->expected_psn - (resp->syndrome == QHCA_ACK_NO_CREDITS);

    send_acknowledge(card, qp, resp->failing ? resp->failed_psn : psn,
                     resp->syndrome);
    resp->ack_owed = false;
    resp->failing = false;
    /*
     * The requester takes any other ACK as the end of our page fault. If that
     * still lasts, tell it again.
     */
    qhca_answer_owe_wait(card, qp);
}

void qhca_answer_send_ack(QhcaCard *card, QhcaQp *qp)
{
    QhcaResponder *resp = &qp->responder;

    if (!may_answer(qp)) {
        return;
    }
    /* An ACK that overtook a response would tell the peer that this is lost. */
    if (resp->ack_owed && !resp->replies_due) {
        send_owed(card, qp);
    } else if (resp->wait_owed && may_send_wait(qp)) {
        send_wait(card, qp);
    } else if (resp->wants_resend && !resp->replies_due && !awaits_page(qp)) {
        send_acknowledge(card, qp, resp->expected_psn, QHCA_NAK_SEQUENCE);
        resp->wants_resend = false;
    }
}

static bool ends_pass(const QhcaQp *qp, const QhcaReply *reply)
{
    return reply->end - reply->next * qp->attr.path_mtu <= qp->attr.path_mtu;
}

static QhcaOperation response_operation(const QhcaQp *qp,
                                        const QhcaReply *reply)
{
    bool first = position_in_response(reply) == 0;

    if (reply->operation == QHCA_OP_COMPARE_SWAP ||
        reply->operation == QHCA_OP_FETCH_ADD) {
        return QHCA_OP_ATOMIC_ACK;
    }
    if (ends_pass(qp, reply)) {
        return first ? QHCA_OP_READ_RESPONSE_ONLY : QHCA_OP_READ_RESPONSE_LAST;
    }
    return first ? QHCA_OP_READ_RESPONSE_FIRST : QHCA_OP_READ_RESPONSE_MIDDLE;
}

static QhcaReason read_payload(QhcaCard *card, QhcaQp *qp,
                               const QhcaReply *reply, QhcaPacket *packet)
{
    QhcaAccessor who = { .qp = qp,
                         .pd = reply->pd,
                         .privileged = qp->privileged,
                         .side = QHCA_RESPONDER,
                         .action = "remote READ" };
    uint32_t offset = reply->next * qp->attr.path_mtu;
    uint8_t *payload = qhca_port_payload_buffer(card);
    QhcaSpan span = { 0 };
    QhcaReason reason;

    packet->payload = payload;
    if (reply->end == offset) {
        return QHCA_OK;
    }
    packet->payload_length = MIN(reply->end - offset, qp->attr.path_mtu);
    reason =
        qhca_remote_check(card, &who, reply->rkey, reply->value + offset,
                          reply->end - offset, QHCA_ACCESS_REMOTE_READ, &span);
    return reason ? reason :
                    qhca_span_read(card, &who, &span, payload,
                                   packet->payload_length);
}

static void end_pass(QhcaCard *card, QhcaQp *qp, QhcaReply *reply)
{
    reply->next = reply->packets;
    reply->answered |= reply->end == reply->length;
    if (!qhca_repeat_next_pass(qp, reply)) {
        qp->responder.replies_due--;
    }
    if (!qp->responder.replies_due && qp->responder.ack_owed) {
        qhca_schedule_ack(card, qp);
    }
    qhca_answer_owe_wait(card, qp);
}

static void refuse_read(QhcaCard *card, QhcaQp *qp, QhcaReply *reply,
                        QhcaReason reason)
{
    QhcaResponder *resp = &qp->responder;
    uint64_t psn = reply->first_psn + reply->next;

    /* A stray copy of a READ that has long completed must not stop the QP. */
    if (reply->answered) {
        send_acknowledge(card, qp, psn, qhca_access_nak(reason));
        end_pass(card, qp, reply);
        return;
    }
    for (unsigned age = 0; age < QHCA_MAX_RD_ATOMIC; age++) {
        resp->replies[age].next = resp->replies[age].packets;
    }
    resp->replies_due = 0;
    qhca_responder_fail(card, qp, psn, qhca_access_nak(reason), false);
}

bool qhca_reply_step(QhcaCard *card, QhcaQp *qp)
{
    QhcaReply *reply;
    QhcaPacket packet;
    QhcaReason reason;

    if (!qp->responder.replies_due || !may_answer(qp) || awaits_page(qp)) {
        return false;
    }
    reply = oldest_due(&qp->responder);
    packet = qhca_packet_from(qp, response_operation(qp, reply),
                              reply->first_psn + reply->next);
    packet.syndrome = QHCA_ACK_NO_CREDITS;
    packet.msn = reply->msn & QHCA_NUMBER_MASK;
    packet.original = reply->value;
    reason = read_payload(card, qp, reply, &packet);
    if (reason == QHCA_REASON_PAGE_NOT_PRESENT) {
        qhca_answer_owe_wait(card, qp);
        return false;
    }
    if (reason) {
        refuse_read(card, qp, reply, reason);
        return true;
    }
    qhca_congestion_send(card, qp, &packet);
    if (ends_pass(qp, reply)) {
        end_pass(card, qp, reply);
    } else {
        reply->next++;
    }
    return true;
}

void qhca_responder_resume(QhcaCard *card, QhcaQp *qp)
{
    qp->responder.wait_owed = false;
    qhca_answer_owe_wait(card, qp);
}
