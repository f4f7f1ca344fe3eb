/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for Ethernet's SQs and RQs, and for the TISes that SQs send by. */
#include "face/mlx5/eth/queue.h"
#include "face/mlx5/layout/objects.h"
#include "verbs/qp.h"

#define RQ_CHANGES                          \
    (MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD | \
     MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID)

/* So the fields of an SQ's commands serve for both kinds. */
#define SAME_PLACE(sq_layout, sq_field, rq_layout, rq_field)   \
    G_STATIC_ASSERT((int)MLX5_##sq_layout##_##sq_field##_AT == \
                    (int)MLX5_##rq_layout##_##rq_field##_AT)
SAME_PLACE(create_sq_in, ctx, create_rq_in, ctx);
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

uint8_t qhca_mlx5_queue_state(const QhcaQp *qp)
{
    return qp->state == QHCA_QPS_RESET ? MLX5_SQC_STATE_RST :
           qp->state >= QHCA_QPS_SQE   ? MLX5_SQC_STATE_ERR :
                                         MLX5_SQC_STATE_RDY;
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

/* A process's queue is in its PD's context, and the rest are privileged. */
static QhcaReason find_owner(QhcaCard *card, QhcaMlx5Kind kind,
                             QhcaQpInit *init)
{
    QhcaReason reason = QHCA_OK;
    const QhcaPd *pd = init->pd ? qhca_table_get(card, QHCA_OBJECT_PD, init->pd,
                                                 NULL, &reason) :
                                  NULL;

    if (reason) {
        return reason;
    }
    init->context =
        (pd ? pd->object.context : qhca_mlx5(card)->common)->object.number;
    if (!pd || qhca_mlx5_is_kernel_pd(pd)) {
        init->flags |= QHCA_QUEUE_PRIVILEGED;
    }
    return qhca_mlx5_check_share(card, kind, pd);
}

/* The caller frees the queue after a refusal. */
static QhcaReason open_queue(QhcaCard *card, const QhcaMlx5Call *call,
                             QhcaMlx5Kind kind, QhcaQp *qp)
{
    const uint8_t *context = MLX5_AT(create_sq_in, call->in, ctx);
    const uint8_t *wq = MLX5_AT(sqc, context, wq);
    QhcaMlx5RingInit ring = qhca_mlx5_wq_ring(call, wq);
    QhcaQpInit init = {
        .type = QHCA_QP_RAW_PACKET,
        .pd = MLX5_GET(wq, wq, pd),
        .handle = MLX5_GET(sqc, context, user_index),
    };
    QhcaReason reason = check_queue(card, context);

    if (kind == QHCA_MLX5_SQ) {
        init.send_cq = MLX5_GET(sqc, context, cqn);
        init.sq = &ring;
    } else {
        init.recv_cq = MLX5_GET(rqc, context, cqn);
        init.rq = &ring;
        init.flags = MLX5_GET(rqc, context, vsd) ? 0 : QHCA_QUEUE_STRIP_VLAN;
    }
    if (!reason) {
        reason = find_owner(card, kind, &init);
    }
    return reason ? reason : qhca_qp_open(card, qp, &init);
}

static void free_queue(QhcaCard *card, QhcaMlx5Kind kind, QhcaMlx5Queue *queue)
{
    qhca_qp_close(card, &queue->qp);
    qhca_stop_using(queue->tis);
    qhca_mlx5_free(card, kind, queue);
}

static QhcaReason destroy_queue(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaMlx5Kind kind =
        call->opcode == MLX5_CMD_OP_DESTROY_SQ ? QHCA_MLX5_SQ : QHCA_MLX5_RQ;
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Queue *queue =
        qhca_mlx5_lookup_unused(card, kind, qhca_mlx5_in_number(call), &reason);

    if (queue) {
        free_queue(card, kind, queue);
    }
    return reason;
}

/* A MODIFY_SQ or MODIFY_RQ may name @changes beside the state. */
static QhcaReason check_change(QhcaCard *card, const QhcaMlx5Call *call,
                               const QhcaQp *qp, uint64_t changes)
{
    uint64_t named = MLX5_GET64(modify_sq_in, call->in, modify_bitmask);
    uint8_t from = MLX5_GET(modify_sq_in, call->in, sq_state);
    uint8_t to = MLX5_GET(sqc, MLX5_AT(modify_sq_in, call->in, ctx), state);
    uint8_t state = qhca_mlx5_queue_state(qp);
    bool possible = to == MLX5_SQC_STATE_RST || to == MLX5_SQC_STATE_ERR ||
                    (to == MLX5_SQC_STATE_RDY && from != MLX5_SQC_STATE_ERR);
    /* Linux stops a process's queue without asking whether that has failed. */
    bool outdated = from == MLX5_SQC_STATE_RDY && to != MLX5_SQC_STATE_RDY &&
                    state == MLX5_SQC_STATE_ERR;

    if (named & ~changes) {
        return qhca_mlx5_lacks(card, "the changes 0x%" PRIx64,
                               named & ~changes);
    }
    if ((from != state && !outdated) || !possible) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_TRANSITION,
                           "%s 0x%x is in %s, and cannot go from %s to %s",
                           qp->send_cq ? "SQ" : "RQ", qp->object.number,
                           qhca_mlx5_queue_state_name(state),
                           qhca_mlx5_queue_state_name(from),
                           qhca_mlx5_queue_state_name(to));
    }
    return QHCA_OK;
}

static void enter_state(QhcaCard *card, QhcaQp *qp, uint8_t state)
{
    qhca_qp_modify(card, qp, QHCA_QP_ATTR_STATE,
                   &(QhcaQpValues){ .state = state });
}

/* Makes a change that check_change() has passed. */
static void change_state(QhcaCard *card, const QhcaMlx5Call *call, QhcaQp *qp)
{
    switch (MLX5_GET(sqc, MLX5_AT(modify_sq_in, call->in, ctx), state)) {
    case MLX5_SQC_STATE_RST:
        enter_state(card, qp, QHCA_QPS_RESET);
        qhca_mlx5_ring(qhca_mlx5_work_of(qp)->ring)->head = 0;
        break;
    case MLX5_SQC_STATE_RDY:
        for (uint8_t state = qp->state + 1; state <= qhca_mlx5_ready_state(qp);
             state++) {
            enter_state(card, qp, state);
        }
        break;
    default:
        enter_state(card, qp, QHCA_QPS_ERR);
        break;
    }
}

static void encode_queue(uint8_t *context, const QhcaQp *qp, const QhcaCq *cq,
                         uint16_t next)
{
    const QhcaWorkQueue *work = qhca_mlx5_work_of(qp);
    const QhcaMlx5Ring *ring = qhca_mlx5_ring(work->ring);
    uint8_t *wq = MLX5_AT(sqc, context, wq);

    MLX5_SET(sqc, context, state, qhca_mlx5_queue_state(qp));
    MLX5_SET(sqc, context, user_index, qp->handle);
    MLX5_SET(sqc, context, cqn, cq->object.number);
    MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
    MLX5_SET(wq, wq, pd, qp->pd ? qp->pd->object.number : 0);
    MLX5_SET(wq, wq, uar_page, ring->uar);
    MLX5_SET64(wq, wq, dbr_addr, ring->record);
    MLX5_SET(wq, wq, hw_counter, next);
    MLX5_SET(wq, wq, sw_counter, (uint16_t)(next + work->posted));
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

static QhcaReason create_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *sqc = MLX5_AT(create_sq_in, call->in, ctx);
    uint32_t tises = MLX5_GET(sqc, sqc, tis_lst_sz);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Queue *sq;

    if (tises > 1 || MLX5_GET(sqc, sqc, packet_pacing_rate_limit_index)) {
        return qhca_mlx5_lacks(card, "an SQ with several TISes, or a rate");
    }
    sq = qhca_mlx5_new(card, QHCA_MLX5_SQ, sizeof(*sq), &reason);
    if (!sq) {
        return reason;
    }
    reason = open_queue(card, call, QHCA_MLX5_SQ, &sq->qp);
    if (!reason && tises) {
        sq->tis = qhca_mlx5_use(card, QHCA_MLX5_TIS,
                                MLX5_GET(sqc, sqc, tis_num_0), &reason);
    }
    if (reason) {
        free_queue(card, QHCA_MLX5_SQ, sq);
        return reason;
    }
    qhca_mlx5_sq_apply_tis(sq);
    return qhca_mlx5_out_object(call, sq, reason);
}

static QhcaReason modify_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_mlx5_lookup(card, QHCA_MLX5_SQ, qhca_mlx5_in_number(call),
                                  &reason);

    if (qp) {
        reason = check_change(card, call, qp, 0);
    }
    if (qp && !reason) {
        change_state(card, call, qp);
    }
    return reason;
}

static QhcaReason query_sq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *sqc = MLX5_AT(query_sq_out, call->out, sq_context);
    QhcaReason reason = QHCA_OK;
    const QhcaMlx5Queue *sq = qhca_mlx5_lookup(
        card, QHCA_MLX5_SQ, qhca_mlx5_in_number(call), &reason);

    if (sq) {
        encode_queue(sqc, &sq->qp, sq->qp.send_cq,
                     qhca_mlx5_ring(sq->qp.sq.work.ring)->head);
        MLX5_SET(sqc, sqc, tis_lst_sz, sq->tis != NULL);
        MLX5_SET(sqc, sqc, tis_num_0, sq->tis ? sq->tis->object.number : 0);
    }
    return reason;
}

static QhcaReason count_into(QhcaCard *card, QhcaQp *qp, const uint8_t *rqc)
{
    uint32_t number = MLX5_GET(rqc, rqc, counter_set_id);
    QhcaReason reason = QHCA_OK;
    QhcaCounterSet *set = number ? qhca_mlx5_lookup(card, QHCA_MLX5_COUNTER_SET,
                                                    number, &reason) :
                                   NULL;

    if (!reason) {
        qhca_qp_count_into(qp, set);
    }
    return reason;
}

static QhcaReason create_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rqc = MLX5_AT(create_rq_in, call->in, ctx);
    QhcaReason reason = QHCA_OK;
    QhcaMlx5Queue *rq;

    if (MLX5_GET(rqc, rqc, mem_rq_type) || MLX5_GET(rqc, rqc, scatter_fcs) ||
        MLX5_GET(rqc, rqc, delay_drop_en)) {
        return qhca_mlx5_lacks(
            card, "an RQ that shares buffers, keeps the FCS or delays drops");
    }
    rq = qhca_mlx5_new(card, QHCA_MLX5_RQ, sizeof(*rq), &reason);
    if (!rq) {
        return reason;
    }
    reason = open_queue(card, call, QHCA_MLX5_RQ, &rq->qp);
    if (!reason) {
        reason = count_into(card, &rq->qp, rqc);
    }
    if (reason) {
        free_queue(card, QHCA_MLX5_RQ, rq);
        return reason;
    }
    qhca_mlx5_rq_silence(rq);
    rq->qp.raw.keeps_receives = !MLX5_GET(rqc, rqc, flush_in_error_en);
    return qhca_mlx5_out_object(call, rq, reason);
}

static QhcaReason modify_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rqc = MLX5_AT(modify_rq_in, call->in, ctx);
    uint64_t changes = MLX5_GET64(modify_rq_in, call->in, modify_bitmask);
    QhcaReason reason = QHCA_OK;
    QhcaQp *qp = qhca_mlx5_lookup(card, QHCA_MLX5_RQ, qhca_mlx5_in_number(call),
                                  &reason);

    if (!qp) {
        return reason;
    }
    reason = check_change(card, call, qp, RQ_CHANGES);
    if (!reason &&
        changes & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID) {
        reason = count_into(card, qp, rqc);
    }
    if (reason) {
        return reason;
    }
    if (changes & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD) {
        qp->raw.strips_vlan = !MLX5_GET(rqc, rqc, vsd);
    }
    change_state(card, call, qp);
    return QHCA_OK;
}

static QhcaReason query_rq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *rqc = MLX5_AT(query_rq_out, call->out, rq_context);
    QhcaReason reason = QHCA_OK;
    const QhcaQp *qp = qhca_mlx5_lookup(card, QHCA_MLX5_RQ,
                                        qhca_mlx5_in_number(call), &reason);

    if (qp) {
        encode_queue(rqc, qp, qp->recv_cq, qp->rq.fetched);
        MLX5_SET(rqc, rqc, vsd, !qp->raw.strips_vlan);
        MLX5_SET(rqc, rqc, flush_in_error_en, !qp->raw.keeps_receives);
        MLX5_SET(rqc, rqc, counter_set_id,
                 qp->counter_set ? qp->counter_set->object.number : 0);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_eth_queue_commands[] = {
    { MLX5_CMD_OP_CREATE_TIS, create_tis },
    { MLX5_CMD_OP_DESTROY_TIS, destroy_tis },
    { MLX5_CMD_OP_CREATE_SQ, create_sq },
    { MLX5_CMD_OP_MODIFY_SQ, modify_sq },
    { MLX5_CMD_OP_QUERY_SQ, query_sq },
    { MLX5_CMD_OP_DESTROY_SQ, destroy_queue },
    { MLX5_CMD_OP_CREATE_RQ, create_rq },
    { MLX5_CMD_OP_MODIFY_RQ, modify_rq },
    { MLX5_CMD_OP_QUERY_RQ, query_rq },
    { MLX5_CMD_OP_DESTROY_RQ, destroy_queue },
    { 0 },
};
