/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands that make, describe and destroy queue pairs. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "verbs/qp.h"

/* By the engine's types. Of the two for XRC, a target is the one with no SQ. */
static const uint8_t services[] = {
    [QHCA_QP_RC] = MLX5_QP_ST_RC,
    [QHCA_QP_UC] = MLX5_QP_ST_UC,
    [QHCA_QP_UD] = MLX5_QP_ST_UD,
    [QHCA_QP_GSI] = MLX5_QP_ST_QP1,
    [QHCA_QP_XRC_INITIATOR] = MLX5_QP_ST_XRC,
    [QHCA_QP_XRC_TARGET] = MLX5_QP_ST_XRC,
    [QHCA_QP_KEYS] = MLX5_QP_ST_REG_UMR,
};

static QhcaReason choose_type(QhcaCard *card, const uint8_t *qpc,
                              uint32_t *type)
{
    uint32_t service = MLX5_GET(qpc, qpc, st);
    uint32_t rq_type = MLX5_GET(qpc, qpc, rq_type);

    if (MLX5_GET(qpc, qpc, wq_signature)) {
        return qhca_mlx5_lacks(card, "signatures in WQEs");
    }
    if (rq_type != MLX5_NON_ZERO_RQ && rq_type != MLX5_SRQ_RQ &&
        rq_type != MLX5_ZERO_LEN_RQ) {
        return qhca_mlx5_lacks(card, "a receive queue of type %u", rq_type);
    }
    if (service == MLX5_QP_ST_XRC && MLX5_GET(qpc, qpc, no_sq)) {
        *type = QHCA_QP_XRC_TARGET;
        return QHCA_OK;
    }
    for (*type = QHCA_QP_RC; *type < G_N_ELEMENTS(services); ++*type) {
        if (services[*type] == service) {
            return QHCA_OK;
        }
    }
    return qhca_mlx5_lacks(card, "a QP of service type 0x%x", service);
}

/* One buffer holds the RQ, if there is one, and then the SQ. */
static void describe_rings(const QhcaMlx5Call *call, const uint8_t *qpc,
                           QhcaMlx5RingInit *rq, QhcaMlx5RingInit *sq)
{
    const uint8_t *pages = MLX5_AT(create_qp_in, call->in, pas);

    *rq = (QhcaMlx5RingInit){
        .page_list = pages,
        .num_pages = qhca_mlx5_list_length(call, pages),
        .log_page_size = MLX5_GET(qpc, qpc, log_page_size),
        .page_offset = MLX5_GET(qpc, qpc, page_offset),
        .log_entries = MLX5_GET(qpc, qpc, log_rq_size),
        .log_stride =
            MLX5_LOG_SEGMENT_BYTES + MLX5_GET(qpc, qpc, log_rq_stride),
        .record = MLX5_GET64(qpc, qpc, dbr_addr),
        .uar = MLX5_GET(qpc, qpc, uar_page),
    };
    *sq = *rq;
    sq->log_entries = MLX5_GET(qpc, qpc, log_sq_size);
    sq->log_stride = MLX5_LOG_BLOCK_BYTES;
    if (MLX5_GET(qpc, qpc, rq_type) == MLX5_NON_ZERO_RQ) {
        sq->offset = 1U << (rq->log_entries + rq->log_stride);
    }
}

/* A part that the type lacks is named all the same, by a placeholder. */
static void name_parts(const uint8_t *qpc, const QhcaMlx5RingInit *rq,
                       const QhcaMlx5RingInit *sq, QhcaQpInit *init)
{
    uint32_t rq_type = MLX5_GET(qpc, qpc, rq_type);

    if (init->type == QHCA_QP_XRC_TARGET) {
        init->xrcd = MLX5_GET(qpc, qpc, xrcd);
        return;
    }
    init->pd = init->type == QHCA_QP_KEYS ? 0 : MLX5_GET(qpc, qpc, pd);
    init->send_cq = MLX5_GET(qpc, qpc, cqn_snd);
    init->sq = MLX5_GET(qpc, qpc, no_sq) ? NULL : sq;
    if (init->type != QHCA_QP_XRC_INITIATOR && init->type != QHCA_QP_KEYS) {
        init->recv_cq = MLX5_GET(qpc, qpc, cqn_rcv);
        init->srq =
            rq_type == MLX5_SRQ_RQ ? MLX5_GET(qpc, qpc, srqn_rmpn_xrqn) : 0;
        init->rq = rq_type == MLX5_NON_ZERO_RQ ? rq : NULL;
    }
}

/* An XRC target has no PD. Its domain gets a context with the first one. */
static QhcaContext *choose_context(QhcaCard *card, const QhcaQpInit *init,
                                   QhcaReason *reason)
{
    const QhcaPd *pd = qhca_table_find(card, QHCA_OBJECT_PD, init->pd);
    QhcaXrcd *xrcd = qhca_table_find(card, QHCA_OBJECT_XRCD, init->xrcd);

    if (!xrcd) {
        return pd ? pd->object.context : qhca_mlx5(card)->common;
    }
    if (!xrcd->targets) {
        xrcd->targets = qhca_context_create(card, false, reason);
    }
    return xrcd->targets;
}

static QhcaReason create_qp(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *qpc = MLX5_AT(create_qp_in, call->in, qpc);
    QhcaQpInit init = {
        /* Linux sets this bit for its own QPs, and for no process. */
        .flags = MLX5_GET(qpc, qpc, fre) ? QHCA_QUEUE_PRIVILEGED : 0,
        .handle = MLX5_GET(qpc, qpc, user_index),
        .skips_own_multicast = MLX5_GET(qpc, qpc, block_lb_mc),
    };
    QhcaReason reason = choose_type(card, qpc, &init.type);
    QhcaMlx5RingInit rq, sq;
    const QhcaContext *context;
    QhcaQp *qp;

    if (reason) {
        return reason;
    }
    describe_rings(call, qpc, &rq, &sq);
    name_parts(qpc, &rq, &sq, &init);
    if (init.recv_cq && !init.srq &&
        MLX5_GET(qpc, qpc, rq_type) == MLX5_SRQ_RQ) {
        return QHCA_BAD_PARAMETER(card,
                                  "CREATE_QP asks for an SRQ, but names none");
    }
    context = choose_context(card, &init, &reason);
    if (!context) {
        return reason;
    }
    init.context = context->object.number;
    qp = qhca_qp_create(card, &init, &reason);
    return qhca_mlx5_out_object(call, qp, reason);
}

static QhcaReason destroy_qp(QhcaCard *card, const QhcaMlx5Call *call)
{
    return qhca_destroy(card, QHCA_OBJECT_QP, qhca_mlx5_in_number(call));
}

static uint32_t number_of(const void *object)
{
    return object ? ((const QhcaObject *)object)->number : 0;
}

static void encode_path(uint8_t *path, const QhcaQpValues *values)
{
    const QhcaAv *av = &values->av;

    MLX5_SET(ads, path, vhca_port_num, QHCA_PORT_NUMBER);
    MLX5_SET(ads, path, ack_timeout, values->attr.timeout);
    MLX5_SET(ads, path, src_addr_index, av->gid_index);
    MLX5_SET(ads, path, hop_limit, av->hop_limit);
    MLX5_SET(ads, path, tclass, av->traffic_class);
    MLX5_SET(ads, path, dscp, av->traffic_class >> 2);
    MLX5_SET(ads, path, flow_label, av->flow_label);
    MLX5_SET(ads, path, udp_sport, av->udp_source_port);
    MLX5_SET(ads, path, eth_prio, av->sl);
    MLX5_SET(ads, path, sl, av->sl);
    memcpy(MLX5_AT(ads, path, rgid_rip), av->dgid, sizeof(av->dgid));
    memcpy(MLX5_AT(ads, path, rmac_47_32), av->dmac, sizeof(av->dmac));
}

static void encode_values(uint8_t *qpc, const QhcaQpValues *values)
{
    const QhcaQpAttr *attr = &values->attr;

    /* The states have the engine's numbers, but for this one. SQD never comes.
     */
    MLX5_SET(qpc, qpc, state,
             values->state == QHCA_QPS_SQE ? MLX5_QP_STATE_SQER :
                                             values->state);
    MLX5_SET(qpc, qpc, mtu,
             attr->path_mtu ? qhca_log2(attr->path_mtu) - MLX5_LOG_MTU_BASE :
                              0);
    MLX5_SET(qpc, qpc, remote_qpn, attr->dest_qpn);
    MLX5_SET(qpc, qpc, q_key, attr->qkey);
    MLX5_SET(qpc, qpc, next_send_psn, values->sq_psn);
    MLX5_SET(qpc, qpc, next_rcv_psn, values->rq_psn);
    MLX5_SET(qpc, qpc, rre, !!(attr->access & QHCA_ACCESS_REMOTE_READ));
    MLX5_SET(qpc, qpc, rwe, !!(attr->access & QHCA_ACCESS_REMOTE_WRITE));
    MLX5_SET(qpc, qpc, rae, !!(attr->access & QHCA_ACCESS_REMOTE_ATOMIC));
    MLX5_SET(qpc, qpc, log_sra_max, qhca_log2(attr->max_rd_atomic));
    MLX5_SET(qpc, qpc, log_rra_max, qhca_log2(attr->max_dest_rd_atomic));
    MLX5_SET(qpc, qpc, retry_count, attr->retry_count);
    MLX5_SET(qpc, qpc, rnr_retry, attr->rnr_retry);
    MLX5_SET(qpc, qpc, min_rnr_nak, attr->min_rnr_timer);
    encode_path(MLX5_AT(qpc, qpc, primary_address_path), values);
}

static QhcaReason query_qp(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *qpc = MLX5_AT(query_qp_out, call->out, qpc);
    QhcaReason reason = QHCA_OK;
    const QhcaQp *qp = qhca_table_get(card, QHCA_OBJECT_QP,
                                      qhca_mlx5_in_number(call), NULL, &reason);
    QhcaQpValues values;

    if (!qp) {
        return reason;
    }
    values = qhca_qp_query(card, qp);
    encode_values(qpc, &values);
    MLX5_SET(qpc, qpc, st, services[qp->type]);
    MLX5_SET(qpc, qpc, pm_state, MLX5_QP_PM_MIGRATED);
    MLX5_SET(qpc, qpc, fre, qp->privileged);
    MLX5_SET(qpc, qpc, block_lb_mc, qp->skips_own_multicast);
    MLX5_SET(qpc, qpc, user_index, qp->handle);
    MLX5_SET(qpc, qpc, pd, number_of(qp->pd));
    MLX5_SET(qpc, qpc, xrcd, number_of(qp->xrcd));
    MLX5_SET(qpc, qpc, cqn_snd, number_of(qp->send_cq));
    MLX5_SET(qpc, qpc, cqn_rcv, number_of(qp->recv_cq));
    MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, number_of(qp->srq));
    MLX5_SET(qpc, qpc, counter_set_id, number_of(qp->counter_set));
    return QHCA_OK;
}

const QhcaMlx5Command qhca_mlx5_qp_commands[] = {
    { MLX5_CMD_OP_CREATE_QP, create_qp },
    { MLX5_CMD_OP_DESTROY_QP, destroy_qp },
    { MLX5_CMD_OP_QUERY_QP, query_qp },
    { 0 },
};
