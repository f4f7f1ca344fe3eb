/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The message that a QP is receiving, and the answers that it owes. */
#include "state/codec.h"
#include "transport/internal.h"

static void code_receive(QhcaCodec *c, QhcaQp *qp)
{
    QhcaRecvWqe *wqe = qp->recv_wqe;
    size_t room = qhca_qp_receive_room(c->card, qp);

    qhca_codec_require(c, qp->recv_cq || qp->xrcd,
                       "it holds a receive, but has no queue for one");
    qhca_codec_u64(c, &wqe->wr_id);
    qhca_codec_u32(c, &wqe->index);
    qhca_codec_reason(c, &wqe->reason);
    if (!wqe->reason) {
        wqe->length = qhca_codec_sges(c, wqe->sges, &wqe->num_sge, room);
    }
}

static void code_message(QhcaCodec *c, QhcaQp *qp)
{
    QhcaResponder *resp = &qp->responder;

    if (qhca_codec_present(c, resp->message)) {
        resp->message = qhca_codec_present(c, resp->message == QHCA_IS_WRITE) ?
                            QHCA_IS_WRITE :
                            QHCA_IS_SEND;
    }
    qhca_codec_u32(c, &resp->received);
    qhca_codec_u32(c, &resp->write_length);
    qhca_codec_u32(c, &resp->write_rkey);
    qhca_codec_u64(c, &resp->write_addr);
    qhca_codec_u32(c, &resp->xrc_srqn);
    qhca_codec_bool(c, &resp->has_wqe);
    if (resp->has_wqe) {
        code_receive(c, qp);
    }
}

static bool may_answer(const QhcaQp *qp)
{
    return qhca_qp_is_reliable(qp) && qp->type != QHCA_QP_XRC_INITIATOR &&
           qp->attr.path.source.serial;
}

static bool is_possible_reply(const QhcaCard *card, const QhcaQp *qp,
                              const QhcaReply *reply)
{
    if (!may_answer(qp) || reply->start > reply->next ||
        reply->next > reply->packets || reply->end > reply->length ||
        (qhca_reply_is_due(reply) &&
         reply->end < (uint64_t)reply->next * qp->attr.path_mtu)) {
        return false;
    }
    switch (reply->operation) {
    case QHCA_OP_READ_REQUEST:
        return reply->length <= card->config.max_message_size &&
               reply->packets == qhca_packets_for(qp, reply->length);
    case QHCA_OP_COMPARE_SWAP:
    case QHCA_OP_FETCH_ADD:
    case QHCA_OP_ATOMIC_WRITE:
    case QHCA_OP_FLUSH:
        return reply->packets == 1 && !reply->length;
    default:
        return false;
    }
}

static void code_reply(QhcaCodec *c, QhcaQp *qp, QhcaReply *reply)
{
    qhca_codec_u32(c, &reply->packets);
    if (!reply->packets) {
        return;
    }
    qhca_codec_u64(c, &reply->first_psn);
    qhca_codec_u64(c, &reply->value);
    qhca_codec_u32(c, &reply->rkey);
    qhca_codec_u32(c, &reply->length);
    qhca_codec_u32(c, &reply->pd);
    qhca_codec_u32(c, &reply->msn);
    qhca_codec_u32(c, &reply->start);
    qhca_codec_u32(c, &reply->next);
    qhca_codec_u8(c, &reply->operation);
    qhca_codec_bool(c, &reply->answered);
    if (c->version >= 3) {
        qhca_codec_u32(c, &reply->end);
    } else {
        reply->end = reply->length;
    }
    if (qhca_codec_builds(c)) {
        qhca_codec_require(c, is_possible_reply(c->card, qp, reply),
                           "it keeps an impossible reply");
        qp->responder.replies_due += qhca_reply_is_due(reply);
    }
}

/* Any piece is harmless: it is cut to its reply when its pass begins. */
static void code_pieces(QhcaCodec *c, QhcaResponder *resp)
{
    resp->num_pieces =
        qhca_codec_count(c, resp->num_pieces, G_N_ELEMENTS(resp->pieces));
    for (unsigned i = 0; i < resp->num_pieces; i++) {
        qhca_codec_u64(c, &resp->pieces[i].psn);
        qhca_codec_u32(c, &resp->pieces[i].length);
    }
}

void qhca_codec_responder(QhcaCodec *c, QhcaQp *qp)
{
    QhcaResponder *resp = &qp->responder;

    qhca_codec_u64(c, &resp->expected_psn);
    qhca_codec_u32(c, &resp->msn);
    qhca_codec_bool(c, &resp->established);
    code_message(c, qp);

    qhca_codec_bool(c, &resp->ack_owed);
    qhca_codec_u8(c, &resp->syndrome);
    qhca_codec_bool(c, &resp->nak_sent);
    qhca_codec_bool(c, &resp->wants_resend);
    qhca_codec_bool(c, &resp->failing);
    qhca_codec_u64(c, &resp->failed_psn);
    if (c->version >= 3) {
        qhca_codec_bool(c, &resp->wait_owed);
    }
    qhca_codec_require(c,
                       may_answer(qp) || !(resp->ack_owed || resp->wait_owed ||
                                           resp->wants_resend || resp->failing),
                       "it owes an answer that it cannot give");

    resp->newest_reply =
        qhca_codec_count(c, resp->newest_reply, QHCA_MAX_RD_ATOMIC - 1);
    for (unsigned i = 0; i < QHCA_MAX_RD_ATOMIC; i++) {
        code_reply(c, qp, &resp->replies[i]);
    }
    if (c->version >= 3) {
        code_pieces(c, resp);
    }
}
