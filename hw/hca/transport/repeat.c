/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Repeated READs and atomics. A requester may repeat a READ in pieces, and ask
 * for one before the last is answered. Such a piece waits for a pass of its
 * own.
 */
#include "transport/internal.h"

static QhcaReason check_repeated_read(QhcaCard *card, const QhcaQp *qp,
                                      const QhcaPacket *packet,
                                      const QhcaReply *reply, uint32_t offset)
{
    uint32_t left = reply->length - offset;

    /* An empty READ names no memory. */
    if (packet->dma_length <= left &&
        (!packet->dma_length || (packet->rkey == reply->rkey &&
                                 packet->addr == reply->value + offset))) {
        return QHCA_OK;
    }
    return qhca_refuse(
        card, QHCA_REASON_BAD_DUPLICATE,
        "QP 0x%x: a repeated READ asks for %u bytes at 0x%" PRIx64
        " with key 0x%x, but from its PSN 0x%x the original has %u at 0x%" PRIx64
        " with key 0x%x",
        qp->object.number, packet->dma_length, packet->addr, packet->rkey,
        packet->psn, left, reply->value + offset, reply->rkey);
}

static bool holds(const QhcaReply *reply, uint64_t psn)
{
    return psn - reply->first_psn < reply->packets;
}

static void remove_piece(QhcaResponder *resp, unsigned index)
{
    resp->num_pieces--;
    memmove(&resp->pieces[index], &resp->pieces[index + 1],
            (resp->num_pieces - index) * sizeof(resp->pieces[0]));
}

void qhca_repeat_forget(QhcaResponder *resp, const QhcaReply *reply,
                        uint64_t from_psn)
{
    for (unsigned i = resp->num_pieces; i--;) {
        if (holds(reply, resp->pieces[i].psn) &&
            resp->pieces[i].psn >= from_psn) {
            remove_piece(resp, i);
        }
    }
}

static void begin_pass(const QhcaQp *qp, QhcaReply *reply, QhcaReadPiece piece)
{
    uint32_t start = piece.psn - reply->first_psn;
    uint32_t offset = start * qp->attr.path_mtu;

    reply->start = start;
    reply->next = start;
    reply->end = offset + MIN(piece.length, reply->length - offset);
}

static unsigned first_piece_of(const QhcaResponder *resp,
                               const QhcaReply *reply)
{
    unsigned i = 0;

    while (i < resp->num_pieces && !holds(reply, resp->pieces[i].psn)) {
        i++;
    }
    return i;
}

bool qhca_repeat_has_piece(const QhcaResponder *resp, const QhcaReply *reply)
{
    return first_piece_of(resp, reply) < resp->num_pieces;
}

bool qhca_repeat_next_pass(QhcaQp *qp, QhcaReply *reply)
{
    QhcaResponder *resp = &qp->responder;
    unsigned index = first_piece_of(resp, reply);

    if (index == resp->num_pieces) {
        return false;
    }
    begin_pass(qp, reply, resp->pieces[index]);
    remove_piece(resp, index);
    return true;
}

static void queue_piece(QhcaCard *card, QhcaQp *qp, QhcaReadPiece piece)
{
    QhcaResponder *resp = &qp->responder;

    if (resp->num_pieces == G_N_ELEMENTS(resp->pieces)) {
        qhca_refuse(
            card, QHCA_REASON_BAD_DUPLICATE,
            "QP 0x%x: the repeated READ of PSN 0x%x is dropped, since %u others wait",
            qp->object.number, (uint32_t)piece.psn & QHCA_NUMBER_MASK,
            resp->num_pieces);
        return;
    }
    resp->pieces[resp->num_pieces++] = piece;
}

static void repeat(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                   QhcaReply *reply, uint64_t psn)
{
    QhcaReadPiece piece = { psn, packet->dma_length };
    uint32_t start = psn - reply->first_psn;
    uint32_t offset = start * qp->attr.path_mtu;

    if (reply->operation == QHCA_OP_READ_REQUEST &&
        check_repeated_read(card, qp, packet, reply, offset)) {
        return;
    }
    /* A requester that goes back asks again for all that follows. */
    qhca_repeat_forget(&qp->responder, reply, psn);
    if (start > reply->next && offset >= reply->end) {
        queue_piece(card, qp, piece);
        return;
    }
    qp->responder.replies_due += !qhca_reply_is_due(reply);
    begin_pass(qp, reply, piece);
    qhca_schedule_turn(card, qp);
}

/* Answers from the kept reply: an atomic never runs twice. */
void qhca_reply_repeat(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet,
                       uint64_t psn)
{
    for (unsigned age = 0; age < QHCA_MAX_RD_ATOMIC; age++) {
        QhcaReply *reply = qhca_reply_at(&qp->responder, age);

        if (holds(reply, psn) &&
            reply->operation == (packet->opcode & QHCA_OPERATION_MASK)) {
            repeat(card, qp, packet, reply, psn);
            return;
        }
    }
    qhca_refuse_quietly(card, QHCA_REASON_STALE_DUPLICATE, qp->object.number);
}
