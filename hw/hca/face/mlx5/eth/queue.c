/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for Ethernet's SQs and RQs, and for the TISes that SQs send by. */
#include "face/mlx5/eth/queue.h"
#include "face/mlx5/layout/objects.h"
#include "queue/cq.h"

#define RQ_CHANGES                          \
    (MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD | \
     MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID)

/* So the fields of an SQ's commands serve for both kinds. */
#define SAME_PLACE(sq_layout, sq_field, rq_layout, rq_field)   \
    G_STATIC_ASSERT((int)MLX5_##sq_layout##_##sq_field##_AT == \
                    (int)MLX5_##rq_layout##_##rq_field##_AT)
SAME_PLACE(sqc, state, rqc, state);
SAME_PLACE(sqc, hairpin, rqc, hairpin);
SAME_PLACE(sqc, user_index, rqc, user_index);
SAME_PLACE(sqc, cqn, rqc, cqn);
SAME_PLACE(sqc, wq, rqc, wq);
SAME_PLACE(modify_sq_in, sq_state, modify_rq_in, rq_state);
SAME_PLACE(modify_sq_in, modify_bitmask, modify_rq_in, modify_bitmask);
SAME_PLACE(modify_sq_in, ctx, modify_rq_in, ctx);

const char *qhca_mlx5_queue_state_name(uint8_t state)
{
    return state == MLX5_SQC_STATE_RST ? "RST" :
           state == MLX5_SQC_STATE_RDY ? "RDY" :
           state == MLX5_SQC_STATE_ERR ? "ERR" :
                                         "an unknown state";
}

QhcaAccessor qhca_mlx5_queue_accessor(const QhcaMlx5Queue *queue)
{
    bool sends = queue->work.ring->use.kind == QHCA_RING_SQ;

    return (QhcaAccessor){
        .queue_kind = qhca_work_queue_name(&queue->work),
        .queue_number = queue->object.number,
        .pd = queue->pd ? queue->pd->object.number : 0,
        .privileged = queue->pd && qhca_mlx5_is_kernel_pd(queue->pd),
        .action = sends ? "sending a frame" : "receiving a frame",
    };
}

QhcaReason qhca_mlx5_check_share(QhcaCard *card, QhcaMlx5Kind kind,
                                 const QhcaPd *pd)
{
    uint32_t share = qhca_mlx5_limit(card, kind) / 2;

    if (pd && !qhca_mlx5_is_kernel_pd(pd) &&
        qhca_mlx5_count(card, kind) > share) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_OBJECT_LIMIT,
            "%u %ss are in use, and the rest are the kernel's, which PD 0x%x is not",
            qhca_mlx5_count(card, kind) - 1, qhca_mlx5_kind_name(kind),
            pd->object.number);
    }
    return QHCA_OK;
}

void qhca_mlx5_queue_complete(QhcaCard *card, QhcaMlx5Queue *queue,
                              QhcaCompletion *completion)
{
    completion->qpn = queue->object.number;
    completion->handle = queue->user_index;
    if (!qhca_cq_post(card, queue->cq, completion)) {
        queue->state = MLX5_SQC_STATE_ERR;
    }
}

void qhca_mlx5_queue_release(QhcaCard *card, QhcaMlx5Queue *queue)
{
    qhca_ring_close(card, queue->work.ring);
    qhca_stop_using(queue->cq);
    qhca_stop_using(queue->pd);
}

static QhcaReason check_queue(QhcaCard *card, const uint8_t *context)
{
    const uint8_t *wq = MLX5_AT(sqc, context, wq);

    if (MLX5_GET(wq, wq, wq_type) != MLX5_WQ_TYPE_CYCLIC) {
        return qhca_mlx5_lacks(card, "a ring of type %u",
                               MLX5_GET(wq, wq, wq_type));
    }
    if (MLX5_GET(wq, wq, wq_signature) || MLX5_GET(sqc, context, hairpin)) {
        return qhca_mlx5_lacks(card, "signatures in WQEs, or a hairpin");
    }
    return qhca_check_range(card, "a new queue's state",
                            MLX5_GET(sqc, context, state), MLX5_SQC_STATE_RST,
                            MLX5_SQC_STATE_RST);
}

/* The caller releases the queue after a refusal. */
static QhcaReason open_queue(QhcaCard *card, const QhcaMlx5Call *call,
                             const uint8_t *context, QhcaRingKind kind,
                             QhcaMlx5Queue *queue)
{
    const uint8_t *wq = MLX5_AT(sqc, context, wq);
    QhcaMlx5RingInit ring = qhca_mlx5_wq_ring(call, wq);
    uint32_t pd = MLX5_GET(wq, wq, pd);
    QhcaReason reason = check_queue(card, context);

    /* Linux names no PD for the RQ that drops frames while it has no other. */
    if (!reason && pd) {
        queue->pd = qhca_table_use(card, QHCA_OBJECT_PD, pd, NULL, &reason);
    }
    if (!reason) {
        reason = qhca_mlx5_check_share(
            card, kind == QHCA_RING_SQ ? QHCA_MLX5_SQ : QHCA_MLX5_RQ,
            queue->pd);
    }
    if (!reason) {
        queue->cq = qhca_table_use(card, QHCA_OBJECT_CQ,
                                   MLX5_GET(sqc, context, cqn), NULL, &reason);
    }
    if (reason) {
        return reason;
    }
    queue->object.context = queue->pd ? queue->pd->object.context : NULL;
    queue->user_index = MLX5_GET(sqc, context, user_index);
    queue->work.ring =
        qhca_ring_open(card, kind, &queue->object, &ring, &reason);
    if (queue->work.ring) {
        queue->work.ring->of_ethernet = true;
    }
    return reason;
}

/* A MODIFY_SQ or MODIFY_RQ may name @changes beside the state. */
static QhcaReason check_change(QhcaCard *card, const QhcaMlx5Call *call,
                               const QhcaMlx5Queue *queue, uint64_t changes)
{
    uint64_t named = MLX5_GET64(modify_sq_in, call->in, modify_bitmask);
    uint8_t from = MLX5_GET(modify_sq_in, call->in, sq_state);
    uint8_t to = MLX5_GET(sqc, MLX5_AT(modify_sq_in, call->in, ctx), state);
    bool possible = to == MLX5_SQC_STATE_RST || to == MLX5_SQC_STATE_ERR ||
                    (to == MLX5_SQC_STATE_RDY && from != MLX5_SQC_STATE_ERR);

    if (named & ~changes) {
        return qhca_mlx5_lacks(card, "the changes 0x%" PRIx64,
                               named & ~changes);
    }
    if (from != queue->state || !possible) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_TRANSITION,
            "%s 0x%x is in %s, and cannot go from %s to %s",
            qhca_work_queue_name(&queue->work), queue->object.number,
            qhca_mlx5_queue_state_name(queue->state),
            qhca_mlx5_queue_state_name(from), qhca_mlx5_queue_state_name(to));
    }
    return QHCA_OK;
}

static void change_state(const QhcaMlx5Call *call, QhcaMlx5Queue *queue)
{
    queue->state = MLX5_GET(sqc, MLX5_AT(modify_sq_in, call->in, ctx), state);
    if (queue->state == MLX5_SQC_STATE_RST) {
        qhca_work_queue_rewind(&queue->work);
        qhca_mlx5_ring(queue->work.ring)->head = 0;
    }
}

static void encode_queue(uint8_t *context, const QhcaMlx5Queue *queue,
                         uint16_t next)
{
    const QhcaMlx5Ring *ring = qhca_mlx5_ring(queue->work.ring);
    uint8_t *wq = MLX5_AT(sqc, context, wq);

    MLX5_SET(sqc, context, state, queue->state);
    MLX5_SET(sqc, context, user_index, queue->user_index);
    MLX5_SET(sqc, context, cqn, queue->cq->object.number);
    MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
    MLX5_SET(wq, wq, pd, queue->pd ? queue->pd->object.number : 0);
    MLX5_SET(wq, wq, uar_page, ring->uar);
    MLX5_SET64(wq, wq, dbr_addr, ring->record);
    MLX5_SET(wq, wq, hw_counter, next);
    MLX5_SET(wq, wq, sw_counter, (uint16_t)(next + queue->work.posted));
    MLX5_SET(wq, wq, log_wq_stride, ring->log_stride);
    MLX5_SET(wq, wq, log_wq_sz, qhca_log2(ring->ring.entries));
}

static QhcaReason create_tis(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *tisc = MLX5_AT(create_tis_in, call->in, ctx);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Tis *tis = NULL;
    QhcaObject *domain;

    if (MLX5_GET(tisc, tisc, tls_en) || MLX5_GET(tisc, tisc, underlay_qpn)) {
        return qhca_mlx5_lacks(card, "TLS or IP over InfiniBand");
    }
    domain = qhca_mlx5_lookup(card, QHCA_MLX5_TRANSPORT_DOMAIN,
                              MLX5_GET(tisc, tisc, transport_domain), &reason);
    if (domain) {
        tis = qhca_mlx5_new(card, QHCA_MLX5_TIS, sizeof(*tis), &reason);
    }
    if (tis) {
        tis->domain = domain;
        domain->users++;
    }
    return qhca_mlx5_out_object(call, tis, reason);
}

static QhcaReason destroy_tis(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Tis *tis = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_TIS, qhca_mlx5_in_number(call), &reason);

    if (tis) {
        qhca_stop_using(tis->domain);
        qhca_mlx5_free(card, QHCA_MLX5_TIS, tis);
    }
    return reason;
}

static void free_sq(QhcaCard *card, QhcaMlx5Sq *sq)
{
    sq->queue.state = MLX5_SQC_STATE_RST;
    qhca_mlx5_sq_schedule(card, sq);
    qhca_mlx5_queue_release(card, &sq->queue);
    qhca_stop_using(sq->tis);
    qhca_mlx5_free(card, QHCA_MLX5_SQ, sq);
}

static QhcaReason create_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *sqc = MLX5_AT(create_sq_in, call->in, ctx);
    uint32_t tises = MLX5_GET(sqc, sqc, tis_lst_sz);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Sq *sq;

    if (tises > 1 || MLX5_GET(sqc, sqc, packet_pacing_rate_limit_index)) {
        return qhca_mlx5_lacks(card, "an SQ with several TISes, or a rate");
    }
    sq = qhca_mlx5_new(card, QHCA_MLX5_SQ, sizeof(*sq), &reason);
    if (!sq) {
        return reason;
    }
    reason = open_queue(card, call, sqc, QHCA_RING_SQ, &sq->queue);
    if (!reason && tises) {
        sq->tis = qhca_mlx5_use(card, QHCA_MLX5_TIS,
                                MLX5_GET(sqc, sqc, tis_num_0), &reason);
    }
    if (reason) {
        free_sq(card, sq);
        return reason;
    }
    return qhca_mlx5_out_object(call, sq, reason);
}

static QhcaReason modify_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Sq *sq = qhca_mlx5_lookup(card, QHCA_MLX5_SQ,
                                      qhca_mlx5_in_number(call), &reason);

    if (sq) {
        reason = check_change(card, call, &sq->queue, 0);
    }
    if (sq && !reason) {
        change_state(call, &sq->queue);
        qhca_mlx5_sq_schedule(card, sq);
    }
    return reason;
}

static QhcaReason query_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *sqc = MLX5_AT(query_sq_out, call->out, sq_context);
    QhcaReason reason = QHCA_OK;
    const QhcaMlx5Sq *sq = qhca_mlx5_lookup(card, QHCA_MLX5_SQ,
                                            qhca_mlx5_in_number(call), &reason);

    if (sq) {
        encode_queue(sqc, &sq->queue,
                     qhca_mlx5_ring(sq->queue.work.ring)->head);
        MLX5_SET(sqc, sqc, tis_lst_sz, sq->tis != NULL);
        MLX5_SET(sqc, sqc, tis_num_0, sq->tis ? sq->tis->object.number : 0);
    }
    return reason;
}

static QhcaReason destroy_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Sq *sq = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_SQ, qhca_mlx5_in_number(call), &reason);

    if (sq) {
        free_sq(card, sq);
    }
    return reason;
}

static void free_rq(QhcaCard *card, QhcaMlx5Rq *rq)
{
    qhca_mlx5_queue_release(card, &rq->queue);
    qhca_stop_using(rq->counter_set);
    qhca_mlx5_free(card, QHCA_MLX5_RQ, rq);
}

static QhcaReason count_into(QhcaCard *card, QhcaMlx5Rq *rq, const uint8_t *rqc)
{
    uint32_t number = MLX5_GET(rqc, rqc, counter_set_id);
    QhcaReason reason = QHCA_OK;
    QhcaCounterSet *set =
        number ? qhca_mlx5_use(card, QHCA_MLX5_COUNTER_SET, number, &reason) :
                 NULL;

    if (!reason) {
        qhca_stop_using(rq->counter_set);
        rq->counter_set = set;
    }
    return reason;
}

static QhcaReason create_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rqc = MLX5_AT(create_rq_in, call->in, ctx);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Rq *rq;

    if (MLX5_GET(rqc, rqc, mem_rq_type) || MLX5_GET(rqc, rqc, scatter_fcs) ||
        MLX5_GET(rqc, rqc, delay_drop_en)) {
        return qhca_mlx5_lacks(
            card, "an RQ that shares buffers, keeps the FCS or delays drops");
    }
    rq = qhca_mlx5_new(card, QHCA_MLX5_RQ, sizeof(*rq), &reason);
    if (!rq) {
        return reason;
    }
    rq->strips_vlan = !MLX5_GET(rqc, rqc, vsd);
    reason = open_queue(card, call, rqc, QHCA_RING_RQ, &rq->queue);
    if (!reason) {
        reason = count_into(card, rq, rqc);
    }
    if (reason) {
        free_rq(card, rq);
        return reason;
    }
    return qhca_mlx5_out_object(call, rq, reason);
}

static QhcaReason modify_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rqc = MLX5_AT(modify_rq_in, call->in, ctx);
    uint64_t changes = MLX5_GET64(modify_rq_in, call->in, modify_bitmask);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Rq *rq = qhca_mlx5_lookup(card, QHCA_MLX5_RQ,
                                      qhca_mlx5_in_number(call), &reason);

    if (!rq) {
        return reason;
    }
    reason = check_change(card, call, &rq->queue, RQ_CHANGES);
    if (!reason &&
        changes & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID) {
        reason = count_into(card, rq, rqc);
    }
    if (reason) {
        return reason;
    }
    if (changes & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD) {
        rq->strips_vlan = !MLX5_GET(rqc, rqc, vsd);
    }
    change_state(call, &rq->queue);
    return QHCA_OK;
}

static QhcaReason query_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *rqc = MLX5_AT(query_rq_out, call->out, rq_context);
    QhcaReason reason = QHCA_OK;
    const QhcaMlx5Rq *rq = qhca_mlx5_lookup(card, QHCA_MLX5_RQ,
                                            qhca_mlx5_in_number(call), &reason);

    if (rq) {
        encode_queue(rqc, &rq->queue, rq->queue.work.fetched);
        MLX5_SET(rqc, rqc, vsd, !rq->strips_vlan);
        MLX5_SET(rqc, rqc, counter_set_id,
                 rq->counter_set ? rq->counter_set->object.number : 0);
    }
    return reason;
}

static QhcaReason destroy_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Rq *rq = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_RQ, qhca_mlx5_in_number(call), &reason);

    if (rq) {
        free_rq(card, rq);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_eth_queue_commands[] = {
    { MLX5_CMD_OP_CREATE_TIS, create_tis },
    { MLX5_CMD_OP_DESTROY_TIS, destroy_tis },
    { MLX5_CMD_OP_CREATE_SQ, create_sq },
    { MLX5_CMD_OP_MODIFY_SQ, modify_sq },
    { MLX5_CMD_OP_QUERY_SQ, query_sq },
    { MLX5_CMD_OP_DESTROY_SQ, destroy_sq },
    { MLX5_CMD_OP_CREATE_RQ, create_rq },
    { MLX5_CMD_OP_MODIFY_RQ, modify_rq },
    { MLX5_CMD_OP_QUERY_RQ, query_rq },
    { MLX5_CMD_OP_DESTROY_RQ, destroy_rq },
    { 0 },
};
