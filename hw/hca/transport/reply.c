/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Taking READs, atomics and their like, and keeping a reply for each. */
#include "core/names.h"
#include "transport/internal.h"

#define ATOMIC_BYTES sizeof(uint64_t)

static QhcaReason check_room(QhcaCard *card, QhcaQp *qp,
                             const QhcaPacket *packet)
{
    unsigned limit = qp->attr.max_dest_rd_atomic;
    const QhcaReply *oldest =
        limit ? qhca_reply_at(&qp->responder, limit - 1) : NULL;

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
                               "the card's feature '%s' is not enabled",
                               qhca_feature_text(feature).text);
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
    reply->end = packet->dma_length;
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
    if (!rights) {
        return qhca_key_refuse(
            card, &who, QHCA_REASON_UNSUPPORTED_REQUEST,
            "placement 0x%x is neither global nor persistent",
            packet->flush_placement);
    }
    if (packet->flush_selectivity > QHCA_FLUSH_WHOLE_MR) {
        return qhca_key_refuse(
            card, &who, QHCA_REASON_UNSUPPORTED_REQUEST,
            "selectivity %u is neither a range nor the whole MR",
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
        bool read = reply.operation == QHCA_OP_READ_REQUEST;

        card->counters[read ? QHCA_COUNTER_RX_READ_REQUESTS :
                              QHCA_COUNTER_RX_ATOMIC_REQUESTS]++;
        qhca_qp_tally(qp, read ? QHCA_TALLY_READS : QHCA_TALLY_ATOMICS);
    }
    resp->newest_reply = (resp->newest_reply + 1) % QHCA_MAX_RD_ATOMIC;
    resp->replies_due += !qhca_reply_is_due(qhca_reply_at(resp, 0));
    qhca_repeat_forget(resp, qhca_reply_at(resp, 0), 0);
    *qhca_reply_at(resp, 0) = reply;
    resp->msn++;
    qhca_responder_accept(qp, reply.packets);
    /* The reply acknowledges all before it. */
    if (resp->syndrome == QHCA_ACK_NO_CREDITS) {
        resp->ack_owed = false;
    }
    qhca_schedule_turn(card, qp);
}
