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

static bool has_possible_state(const QhcaQp *qp)
{
    return qp->state == QHCA_QPS_RESET || qp->state == QHCA_QPS_ERR ||
           qp->state == qhca_mlx5_ready_state(qp) ||
           (qp->state == QHCA_QPS_SQE && qp->send_cq);
}

/* The engine's raw packet QPs can be more than an SQ or an RQ can. */
static void check_queue(QhcaCodec *c, QhcaMlx5Kind kind, const QhcaQp *qp)
{
    uint32_t events = kind == QHCA_MLX5_SQ ? 1U << QHCA_EVENT_QP_FATAL : 0;
    const QhcaPd *pd = qp->pd;
    const QhcaContext *context =
        pd ? pd->object.context : qhca_mlx5(c->card)->common;

    qhca_codec_require(
        c,
        !(kind == QHCA_MLX5_SQ ? qp->recv_cq : qp->send_cq) &&
            qhca_mlx5_ring(qhca_mlx5_work_of(qp)->ring)->pages.count,
        "it has not just the ring of its kind");
    qhca_codec_require(c, has_possible_state(qp), "its state is impossible");
    qhca_codec_require(
        c,
        qp->object.context == context &&
            (!pd || !qp->privileged || qhca_mlx5_is_kernel_pd(pd)),
        "its context or its privilege is not its PD's");
    qhca_codec_require(c, !(qp->events.pending & ~events) && !qp->last_wqe_owed,
                       "it has events that a queue cannot raise");
    qhca_mlx5_check_saved_work(c, qp);
    if (qhca_codec_ok(c)) {
        qhca_codec_accept(c, qhca_mlx5_check_share(c->card, kind, pd));
    }
}

static void code_queue(QhcaCodec *c, QhcaMlx5Kind kind, QhcaQp *qp)
{
    if (qhca_codec_ok(c)) {
        qhca_codec_opened_qp(c, qp);
    }
    if (qhca_codec_builds(c)) {
        check_queue(c, kind, qp);
    }
}

static void code_sq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Queue *sq =
        qhca_mlx5_code_object(c, QHCA_MLX5_SQ, number, object, sizeof(*sq));

    if (!sq) {
        return;
    }
    /* First, since it says what WQEs the QP may hold. */
    sq->tis = qhca_mlx5_code_optional(c, QHCA_MLX5_TIS, sq->tis);
    sq->qp.raw.sends_nothing = !sq->tis;
    code_queue(c, QHCA_MLX5_SQ, &sq->qp);
    if (qhca_codec_builds(c)) {
        qhca_mlx5_sq_apply_tis(sq);
    }
}

static void code_rq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Queue *rq =
        qhca_mlx5_code_object(c, QHCA_MLX5_RQ, number, object, sizeof(*rq));

    if (rq) {
        qhca_mlx5_rq_silence(rq);
        code_queue(c, QHCA_MLX5_RQ, &rq->qp);
        qhca_codec_bool(c, &rq->qp.raw.keeps_receives);
        rq->qp.counter_set = qhca_mlx5_code_optional(c, QHCA_MLX5_COUNTER_SET,
                                                     rq->qp.counter_set);
    }
}

static void code_rqt(QhcaCodec *c, uint32_t number, void *object)
{
    uint32_t numbers[QHCA_MAX_RQ_TABLE_ENTRIES];
    QhcaRqTable *rqt = object;
    uint32_t room = rqt ? rqt->room : 0;
    QhcaReason reason = QHCA_OK;
    uint32_t count;

    qhca_codec_u32(c, &room);
    count = qhca_codec_rq_numbers(c, rqt, numbers);
    if (qhca_codec_builds(c)) {
        rqt = qhca_mlx5_rqt_new(c->card, number, room, &reason);
        qhca_codec_accept(
            c, rqt ? qhca_mlx5_rqt_fill(c->card, rqt, numbers, count) : reason);
    }
}

static void code_tir(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaMlx5Tir *tir =
        qhca_mlx5_code_object(c, QHCA_MLX5_TIR, number, object, sizeof(*tir));
    QhcaReceiver *receiver;

    if (!tir) {
        return;
    }
    receiver = &tir->shared.receiver;
    tir->domain =
        qhca_mlx5_code_use(c, QHCA_MLX5_TRANSPORT_DOMAIN, tir->domain);
    receiver->domain = tir->domain ? tir->domain->number : 0;
    receiver->table =
        qhca_mlx5_code_optional(c, QHCA_MLX5_RQT, receiver->table);
    if (!receiver->table) {
        receiver->qp = qhca_mlx5_code_use(c, QHCA_MLX5_RQ, receiver->qp);
    }
    receiver->own_frames = qhca_codec_count(
        c, receiver->own_frames, QHCA_OWN_UNICAST | QHCA_OWN_MULTICAST);
    qhca_codec_hash(c, &receiver->hash);
}

void qhca_mlx5_code_queues(QhcaCodec *c)
{
    qhca_mlx5_code_table(c, QHCA_MLX5_TIS, code_tis);
    qhca_mlx5_code_table(c, QHCA_MLX5_SQ, code_sq);
    qhca_mlx5_code_table(c, QHCA_MLX5_RQ, code_rq);
    qhca_mlx5_code_table(c, QHCA_MLX5_RQT, code_rqt);
    qhca_mlx5_code_table(c, QHCA_MLX5_TIR, code_tir);
}
