/* SPDX-License-Identifier: GPL-2.0-or-later */
/* READs, atomics and their like, and all that a responder sends. */
#include "transport/internal.h"

#define ATOMIC_BYTES sizeof(uint64_t)

/* @age 0 is the newest. */
static QhcaReply *reply_at(QhcaResponder *resp, unsigned age)
{
    return &resp->replies[(resp->newest_reply + QHCA_MAX_RD_ATOMIC - age) %
                          QHCA_MAX_RD_ATOMIC];
}

static bool is_due(const QhcaReply *reply)
{
    return reply->next < reply->packets;
}

static QhcaReason check_room(QhcaCard *card, QhcaQp *qp,
                             const QhcaPacket *packet)
{
    unsigned limit = qp->attr.max_dest_rd_atomic;
    const QhcaReply *oldest =
        limit ? reply_at(&qp->responder, limit - 1) : NULL;

    if (!oldest || (oldest->packets && !oldest->answered)) {
        return qhca_refuse(
            card, QHCA_REASON_TOO_MANY_READS,
            "QP 0x%x: %s exceeds max_dest_rd_atomic, which is %u",
            qp->object.number, qhca_operation_name(packet->opcode), limit);
    }
    return QHCA_OK;
}

static QhcaReason check_feature(QhcaCard *card, const QhcaAccessor *who,
                                uint64_t feature)
{
    if (!(card->features & feature)) {
        return qhca_key_refuse(card, who, QHCA_REASON_UNSUPPORTED_REQUEST,
                               "it is not enabled on this card");
    }
    return QHCA_OK;
}

static QhcaReason check_word(QhcaCard *card, const QhcaAccessor *who,
                             const QhcaPacket *packet, uint64_t feature,
                             uint32_t rights, QhcaSpan *span)
{
    QhcaReason reason = check_feature(card, who, feature);

    if (reason) {
        return reason;
    }
    if (packet->addr % ATOMIC_BYTES) {
        return qhca_key_refuse(card, who, QHCA_REASON_MISALIGNED_ATOMIC,
                               "address 0x%" PRIx64 " is not a multiple of 8",
                               packet->addr);
    }
    return qhca_remote_check(card, who, packet->rkey, packet->addr,
                             ATOMIC_BYTES, rights, span);
}

static QhcaReason run_read(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                           QhcaReply *reply)
{
    QhcaAccessor who = qhca_remote_accessor(card, qp, "remote READ");
    QhcaSpan span;

    if (packet->dma_length > card->config.max_message_size) {
        return qhca_key_refuse(card, &who, QHCA_REASON_BAD_PACKET_LENGTH,
                               "%u bytes exceed the limit of %u",
                               packet->dma_length,
                               card->config.max_message_size);
    }
    reply->value = packet->addr;
    reply->rkey = packet->rkey;
    reply->length = packet->dma_length;
    reply->pd = who.pd;
    reply->packets = qhca_packets_for(qp, packet->dma_length);
    return qhca_remote_check(card, &who, packet->rkey, packet->addr,
                             packet->dma_length, QHCA_ACCESS_REMOTE_READ,
                             &span);
}

/* Atomic among this card's QPs, since the card does one thing at a time. */
static QhcaReason run_atomic(QhcaCard *card, QhcaQp *qp,
                             const QhcaPacket *packet, QhcaReply *reply)
{
    QhcaAccessor who = qhca_remote_accessor(card, qp, "remote atomic");
    QhcaSpan span = { 0 };
    QhcaSpan source;
    uint64_t word = 0;
    QhcaReason reason = check_word(card, &who, packet, QHCA_FEATURE_ATOMICS,
                                   QHCA_ACCESS_REMOTE_ATOMIC, &span);

    if (reason) {
        return reason;
    }
    source = span;
    reason = qhca_span_read(card, &who, &source, &word, sizeof(word));
    reply->value = GUINT64_FROM_LE(word);
    if (reason || (reply->operation == QHCA_OP_COMPARE_SWAP &&
                   reply->value != packet->compare)) {
        return reason;
    }
    word = GUINT64_TO_LE(
        packet->swap_add +
        (reply->operation == QHCA_OP_FETCH_ADD ? reply->value : 0));
    return qhca_span_write(card, &who, &span, &word, sizeof(word), false);
}

static QhcaReason run_atomic_write(QhcaCard *card, QhcaQp *qp,
                                   const QhcaPacket *packet)
{
    QhcaAccessor who = qhca_remote_accessor(card, qp, "remote atomic WRITE");
    QhcaSpan span = { 0 };
    QhcaReason reason;

    if (packet->dma_length != ATOMIC_BYTES ||
        packet->payload_length != ATOMIC_BYTES) {
        return qhca_key_refuse(card, &who, QHCA_REASON_BAD_PACKET_LENGTH,
                               "it announces %u bytes and has %u, not 8",
                               packet->dma_length, packet->payload_length);
    }
    reason = check_word(card, &who, packet, QHCA_FEATURE_ATOMIC_WRITE,
                        QHCA_ACCESS_REMOTE_WRITE, &span);
    return reason ? reason :
                    qhca_span_write(card, &who, &span, packet->payload,
                                    ATOMIC_BYTES, false);
}

/* Earlier writes are already visible to every CPU, so only rights matter. */
static QhcaReason run_flush(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet)
{
    QhcaAccessor who = qhca_remote_accessor(card, qp, "remote FLUSH");
    uint32_t rights = (packet->flush_placement & QHCA_FLUSH_GLOBAL ?
                           QHCA_ACCESS_FLUSH_GLOBAL :
                           0) |
                      (packet->flush_placement & QHCA_FLUSH_PERSISTENT ?
                           QHCA_ACCESS_FLUSH_PERSISTENT :
                           0);
    QhcaReason reason = check_feature(card, &who, QHCA_FEATURE_FLUSH);
    const QhcaMpt *mpt;
    QhcaSpan span;

    if (reason) {
        return reason;
    }
    if (!rights || packet->flush_selectivity > QHCA_FLUSH_WHOLE_MR) {
        return qhca_key_refuse(card, &who, QHCA_REASON_UNSUPPORTED_REQUEST,
                               "placement 0x%x with selectivity %u",
                               packet->flush_placement,
                               packet->flush_selectivity);
    }
    if (packet->flush_selectivity == QHCA_FLUSH_RANGE) {
        return qhca_remote_check(card, &who, packet->rkey, packet->addr,
                                 packet->dma_length, rights, &span);
    }
    mpt = qhca_key_find(card, &who, packet->rkey, &reason);
    return mpt ? qhca_remote_check(card, &who, packet->rkey, mpt->iova,
                                   MAX(mpt->length, 1), rights, &span) :
                 reason;
}

static QhcaReason run(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                      QhcaReply *reply)
{
    switch (reply->operation) {
    case QHCA_OP_READ_REQUEST:
        return run_read(card, qp, packet, reply);
    case QHCA_OP_ATOMIC_WRITE:
        return run_atomic_write(card, qp, packet);
    case QHCA_OP_FLUSH:
        return run_flush(card, qp, packet);
    default:
        return run_atomic(card, qp, packet, reply);
    }
}

void qhca_reply_receive(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet)
{
    QhcaResponder *resp = &qp->responder;
    QhcaReply reply = {
        .first_psn = resp->expected_psn,
        .msn = resp->msn + 1,
        .packets = 1,
        .operation = packet->opcode & QHCA_OPERATION_MASK,
    };
    QhcaReason reason = check_room(card, qp, packet);

    if (!reason) {
        reason = run(card, qp, packet, &reply);
    }
    if (reason) {
        qhca_responder_reject_access(card, qp, reason);
        return;
    }
    if (reply.operation != QHCA_OP_FLUSH) {
        card->counters[reply.operation == QHCA_OP_READ_REQUEST ?
                           QHCA_COUNTER_RX_READ_REQUESTS :
                           QHCA_COUNTER_RX_ATOMIC_REQUESTS]++;
    }
    resp->newest_reply = (resp->newest_reply + 1) % QHCA_MAX_RD_ATOMIC;
    resp->replies_due += !is_due(reply_at(resp, 0));
    *reply_at(resp, 0) = reply;
    resp->msn++;
    qhca_responder_accept(qp, reply.packets);
    /* The reply acknowledges all before it. */
    if (resp->syndrome == QHCA_ACK_NO_CREDITS) {
        resp->ack_owed = false;
    }
    qhca_schedule_turn(card, qp);
}

/* Answers from the record: an atomic never runs twice. */
void qhca_reply_repeat(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                       uint64_t psn)
{
    QhcaResponder *resp = &qp->responder;

    for (unsigned age = 0; age < QHCA_MAX_RD_ATOMIC; age++) {
        QhcaReply *reply = reply_at(resp, age);

        if (psn - reply->first_psn < reply->packets &&
            reply->operation == (packet->opcode & QHCA_OPERATION_MASK)) {
            resp->replies_due += !is_due(reply);
            reply->start = psn - reply->first_psn;
            reply->next = reply->start;
            qhca_schedule_turn(card, qp);
            return;
        }
    }
    qhca_refuse_quietly(card, QHCA_REASON_STALE_DUPLICATE, qp->object.number);
}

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

void qhca_reply_send_ack(QhcaCard *card, QhcaQp *qp)
{
    QhcaResponder *resp = &qp->responder;
    uint64_t psn = resp->expected_psn - (resp->syndrome == QHCA_ACK_NO_CREDITS);

    /* An ACK that overtook a reply would tell the peer that the reply is lost.
     */
    if (!resp->ack_owed || resp->replies_due || !may_answer(qp)) {
        return;
    }
    send_acknowledge(card, qp, resp->failing ? resp->failed_psn : psn,
                     resp->syndrome);
    resp->ack_owed = false;
    resp->failing = false;
}

static QhcaOperation response_operation(const QhcaReply *reply)
{
    bool first = reply->next == reply->start;

    if (reply->operation == QHCA_OP_COMPARE_SWAP ||
        reply->operation == QHCA_OP_FETCH_ADD) {
        return QHCA_OP_ATOMIC_ACK;
    }
    if (reply->next + 1 == reply->packets) {
        return first ? QHCA_OP_READ_RESPONSE_ONLY : QHCA_OP_READ_RESPONSE_LAST;
    }
    return first ? QHCA_OP_READ_RESPONSE_FIRST : QHCA_OP_READ_RESPONSE_MIDDLE;
}

static QhcaReason read_payload(QhcaCard *card, QhcaQp *qp,
                               const QhcaReply *reply, QhcaPacket *packet)
{
    QhcaAccessor who = { .qp = qp,
                         .pd = reply->pd,
                         .side = QHCA_RESPONDER,
                         .action = "remote READ" };
    uint32_t offset = reply->next * qp->attr.path_mtu;
    uint8_t *payload = qhca_port_payload_buffer(card);
    QhcaSpan span = { 0 };
    QhcaReason reason;

    packet->payload = payload;
    if (!reply->length) {
        return QHCA_OK;
    }
    packet->payload_length = MIN(reply->length - offset, qp->attr.path_mtu);
    reason = qhca_remote_check(card, &who, reply->rkey, reply->value + offset,
                               reply->length - offset, QHCA_ACCESS_REMOTE_READ,
                               &span);
    return reason ? reason :
                    qhca_span_read(card, &who, &span, payload,
                                   packet->payload_length);
}

static void end_pass(QhcaCard *card, QhcaQp *qp, QhcaReply *reply)
{
    reply->next = reply->packets;
    reply->answered = true;
    if (--qp->responder.replies_due == 0 && qp->responder.ack_owed) {
        qhca_schedule_ack(card, qp);
    }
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

static QhcaReply *oldest_due(QhcaResponder *resp)
{
    unsigned age = QHCA_MAX_RD_ATOMIC - 1;

    while (age && !is_due(reply_at(resp, age))) {
        age--;
    }
    return reply_at(resp, age);
}

bool qhca_reply_step(QhcaCard *card, QhcaQp *qp)
{
    QhcaReply *reply;
    QhcaPacket packet;
    QhcaReason reason;

    if (!qp->responder.replies_due || !may_answer(qp) ||
        qp->faults[QHCA_RESPONDER].waiting) {
        return false;
    }
    reply = oldest_due(&qp->responder);
    packet = qhca_packet_from(qp, response_operation(reply),
                              reply->first_psn + reply->next);
    packet.syndrome = QHCA_ACK_NO_CREDITS;
    packet.msn = reply->msn & QHCA_NUMBER_MASK;
    packet.original = reply->value;
    reason = read_payload(card, qp, reply, &packet);
    if (reason == QHCA_REASON_PAGE_NOT_PRESENT) {
        return false;
    }
    if (reason) {
        refuse_read(card, qp, reply, reason);
        return true;
    }
    qhca_port_send(card, &qp->attr.path, &packet);
    if (++reply->next == reply->packets) {
        end_pass(card, qp, reply);
    }
    return true;
}
