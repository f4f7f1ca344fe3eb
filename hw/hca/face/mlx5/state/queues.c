/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet's queues, and the objects that lead frames to and from them. */
#include "face/mlx5/eth/queue.h"
#include "face/mlx5/state/state.h"

static void code_tis(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Tis *tis =
        qhca_mlx5_code_object(c, QHCA_MLX5_TIS, number, object, sizeof(*tis));

    if (tis) {
        tis->domain =
            qhca_mlx5_code_use(c, QHCA_MLX5_TRANSPORT_DOMAIN, tis->domain);
    }
}

static void code_queue(QhcaCodec *c, QhcaMlx5Kind kind, QhcaMlx5Queue *queue)
{
    QhcaRingUse use = { kind == QHCA_MLX5_SQ ? QHCA_RING_SQ : QHCA_RING_RQ,
                        &queue->object };

    if (qhca_codec_present(c, queue->pd)) {
        queue->pd = qhca_codec_use(c, QHCA_OBJECT_PD, queue->pd, NULL);
    }
    if (qhca_codec_builds(c)) {
        queue->object.context = queue->pd ? queue->pd->object.context : NULL;
        qhca_codec_accept(c, qhca_mlx5_check_share(c->card, kind, queue->pd));
    }
    queue->cq = qhca_codec_use(c, QHCA_OBJECT_CQ, queue->cq, NULL);
    queue->user_index =
        qhca_codec_count(c, queue->user_index, QHCA_NUMBER_MASK);
    qhca_codec_u8(c, &queue->state);
    qhca_codec_require(c,
                       queue->state == MLX5_SQC_STATE_RST ||
                           queue->state == MLX5_SQC_STATE_RDY ||
                           queue->state == MLX5_SQC_STATE_ERR,
                       "its state is impossible");
    queue->work.ring = qhca_mlx5_code_plain_ring(c, use, queue->work.ring);
    if (queue->work.ring) {
        queue->work.ring->of_ethernet = true;
    }
    qhca_codec_work_indexes(c, &queue->work);
}

/* Decodes the WQE anew, and moves on past the frames that have left. */
static void resume_send(QhcaCodec *c, QhcaMlx5Sq *sq, uint32_t frames)
{
    QhcaMlx5Send *send = &sq->send;
    QhcaMlx5Wqe *raw = &send->raw;
    uint64_t offset;

    raw->opcode = MLX5_GET(wqe_ctrl_seg, raw->bytes, opmod_idx_opcode);
    raw->position = MLX5_BYTES(wqe_ctrl_seg);
    if (!qhca_codec_require(
            c, raw->length >= raw->position && raw->opcode != MLX5_OPCODE_NOP,
            "its WQE has no frame to send") ||
        !qhca_codec_accept(c, qhca_mlx5_sq_parse(c->card, sq))) {
        return;
    }
    offset = (uint64_t)frames * send->mss;
    qhca_codec_require(c,
                       !frames || (send->mss && offset < send->payload_bytes),
                       "it has sent more than its WQE holds");
    send->next = (QhcaSegment){ .index = frames, .offset = offset };
}

static void code_send(QhcaCodec *c, QhcaMlx5Sq *sq)
{
    QhcaMlx5Wqe *raw = &sq->send.raw;
    uint32_t frames = sq->send.next.index;

    qhca_codec_u16(c, &raw->index);
    raw->length = qhca_codec_count(c, raw->length, sizeof(raw->bytes));
    qhca_codec_bytes(c, raw->bytes, raw->length);
    qhca_codec_u32(c, &frames);
    if (qhca_codec_builds(c)) {
        resume_send(c, sq, frames);
    }
}

static void code_sq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Sq *sq =
        qhca_mlx5_code_object(c, QHCA_MLX5_SQ, number, object, sizeof(*sq));

    if (!sq) {
        return;
    }
    code_queue(c, QHCA_MLX5_SQ, &sq->queue);
    sq->tis = qhca_mlx5_code_optional(c, QHCA_MLX5_TIS, sq->tis);
    qhca_codec_bool(c, &sq->sending);
    if (sq->sending) {
        code_send(c, sq);
    }
}

/* Only an SQ that has work gets a place in the line. */
static void restore_turn(QhcaCard *card, QhcaMlx5Sq *sq, GQueue *line)
{
    qhca_mlx5_sq_schedule(card, sq);
    if (sq->line) {
        qhca_unlink(sq->line, &sq->link);
        qhca_enqueue(line, &sq->link, sq);
        sq->line = line;
    }
}

static void code_line(QhcaCodec *c, GQueue *line)
{
    const GList *link = c->loading ? NULL : line->head;
    uint32_t count = qhca_codec_count(c, line->length,
                                      qhca_mlx5_count(c->card, QHCA_MLX5_SQ));

    for (uint32_t i = 0; i < count; i++, link = g_list_next(link)) {
        QhcaMlx5Sq *sq =
            qhca_mlx5_code_name(c, QHCA_MLX5_SQ, link ? link->data : NULL);

        if (sq && c->loading) {
            restore_turn(c->card, sq, line);
        }
    }
}

static void code_turns(QhcaCodec *c)
{
    QhcaMlx5Sq *sq = NULL;

    qhca_codec_enter(c, "line of SQs", 0);
    code_line(c, &qhca_mlx5(c->card)->eth.blocked);
    code_line(c, &qhca_mlx5(c->card)->eth.ready);
    while ((sq = qhca_mlx5_next(c->card, QHCA_MLX5_SQ, sq))) {
        qhca_codec_enter(c, "SQ", sq->queue.object.number);
        qhca_codec_require(c,
                           sq->line || !(sq->sending || sq->queue.work.posted),
                           "it has work, but no turn");
    }
}

static void code_rq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Rq *rq =
        qhca_mlx5_code_object(c, QHCA_MLX5_RQ, number, object, sizeof(*rq));

    if (rq) {
        code_queue(c, QHCA_MLX5_RQ, &rq->queue);
        rq->counter_set =
            qhca_mlx5_code_optional(c, QHCA_MLX5_COUNTER_SET, rq->counter_set);
        qhca_codec_bool(c, &rq->strips_vlan);
    }
}

static void code_rqt(QhcaCodec *c, uint32_t number, void *object)
{
    /* In the form of a command's. */
    uint8_t list[sizeof(number) << QHCA_MLX5_LOG_MAX_RQT_ENTRIES];
    QhcaMlx5Rqt *rqt = object;
    uint32_t room = rqt ? rqt->room : 0;
    QhcaReason reason = QHCA_OK;
    uint32_t count;

    qhca_codec_u32(c, &room);
    count = qhca_codec_count(c, rqt ? rqt->count : 0,
                             1U << QHCA_MLX5_LOG_MAX_RQT_ENTRIES);
    for (uint32_t i = 0; rqt && i < count; i++) {
        qhca_put_be32(list + i * sizeof(number),
                      rqt->rqs[i]->queue.object.number);
    }
    qhca_codec_bytes(c, list, count * sizeof(number));
    if (qhca_codec_builds(c)) {
        rqt = qhca_mlx5_rqt_new(c->card, number, room, &reason);
        qhca_codec_accept(
            c, rqt ? qhca_mlx5_rqt_fill(c->card, rqt, list, count) : reason);
    }
}

static void code_hash(QhcaCodec *c, QhcaMlx5Hash *hash)
{
    qhca_codec_u8(c, &hash->function);
    qhca_codec_u32(c, &hash->fields);
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(
            c, qhca_mlx5_check_hash(c->card, hash->function, hash->fields));
    }
    qhca_codec_bool(c, &hash->symmetric);
    qhca_codec_bool(c, &hash->ipv4);
    hash->protocol =
        qhca_codec_present(c, hash->protocol == QHCA_PROTOCOL_TCP) ?
            QHCA_PROTOCOL_TCP :
            QHCA_PROTOCOL_UDP;
    qhca_codec_bytes(c, hash->key, sizeof(hash->key));
}

static void code_tir(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Tir *tir =
        qhca_mlx5_code_object(c, QHCA_MLX5_TIR, number, object, sizeof(*tir));

    if (!tir) {
        return;
    }
    tir->domain =
        qhca_mlx5_code_use(c, QHCA_MLX5_TRANSPORT_DOMAIN, tir->domain);
    tir->rqt = qhca_mlx5_code_optional(c, QHCA_MLX5_RQT, tir->rqt);
    if (!tir->rqt) {
        tir->rq = qhca_mlx5_code_use(c, QHCA_MLX5_RQ, tir->rq);
    }
    tir->own_frames = qhca_codec_count(
        c, tir->own_frames, (1U << MLX5_tirc_self_lb_block_BITS) - 1);
    code_hash(c, &tir->hash);
}

void qhca_mlx5_code_queues(QhcaCodec *c)
{
    qhca_mlx5_code_table(c, QHCA_MLX5_TIS, code_tis);
    qhca_mlx5_code_table(c, QHCA_MLX5_SQ, code_sq);
    code_turns(c);
    qhca_mlx5_code_table(c, QHCA_MLX5_RQ, code_rq);
    qhca_mlx5_code_table(c, QHCA_MLX5_RQT, code_rqt);
    qhca_mlx5_code_table(c, QHCA_MLX5_TIR, code_tir);
}
