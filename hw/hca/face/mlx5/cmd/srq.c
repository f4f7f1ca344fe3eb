/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for shared receive queues. A plain one is called an RMP here. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "verbs/queues.h"

#define MODIFY_LIMIT 0x1 /* in the bitmask of MODIFY_RMP */

static QhcaReason create(QhcaCard *card, const QhcaMlx5Call *call,
                         QhcaSrqInit *init, bool has_signatures, uint32_t limit)
{
    const QhcaPd *pd = qhca_table_find(card, QHCA_OBJECT_PD, init->pd);
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq;

    if (has_signatures) {
        return qhca_mlx5_lacks(card, "signatures in WQEs");
    }
    init->flags = pd && qhca_mlx5_is_kernel_pd(pd) ? QHCA_QUEUE_PRIVILEGED : 0;
    srq = qhca_srq_create(card, init, &reason);
    if (srq) {
        reason = qhca_srq_arm(card, srq, limit);
        srq = qhca_object_keep_unless(card, QHCA_OBJECT_SRQ, srq, reason);
    }
    return qhca_mlx5_out_object(call, srq, reason);
}

static QhcaReason create_rmp(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *wq =
        MLX5_AT(rmpc, MLX5_AT(create_rmp_in, call->in, ctx), wq);
    QhcaMlx5RingInit ring = qhca_mlx5_wq_ring(call, wq);
    QhcaSrqInit init = { .pd = MLX5_GET(wq, wq, pd), .ring = &ring };

    if (MLX5_GET(wq, wq, wq_type)) {
        return qhca_mlx5_lacks(card, "an RMP that is not a linked list");
    }
    return create(card, call, &init, MLX5_GET(wq, wq, wq_signature),
                  MLX5_GET(wq, wq, lwm));
}

static QhcaReason create_xrc_srq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *srqc =
        MLX5_AT(create_xrc_srq_in, call->in, xrc_srq_context_entry);
    const uint8_t *pages = MLX5_AT(create_xrc_srq_in, call->in, pas);
    QhcaMlx5RingInit ring = {
        .page_list = pages,
        .num_pages = qhca_mlx5_list_length(call, pages),
        .log_page_size = MLX5_GET(xrc_srqc, srqc, log_page_size),
        .page_offset = MLX5_GET(xrc_srqc, srqc, page_offset),
        .log_entries = MLX5_GET(xrc_srqc, srqc, log_xrc_srq_size),
        .log_stride =
            MLX5_LOG_SEGMENT_BYTES + MLX5_GET(xrc_srqc, srqc, log_rq_stride),
        .record = MLX5_GET64(xrc_srqc, srqc, db_record_addr_h),
    };
    QhcaSrqInit init = {
        .pd = MLX5_GET(xrc_srqc, srqc, pd),
        .xrcd = MLX5_GET(xrc_srqc, srqc, xrcd),
        .cq = MLX5_GET(xrc_srqc, srqc, cqn),
        .handle = MLX5_GET(xrc_srqc, srqc, user_index),
        .ring = &ring,
    };

    return create(card, call, &init, MLX5_GET(xrc_srqc, srqc, wq_signature),
                  MLX5_GET(xrc_srqc, srqc, lwm));
}

static QhcaSrq *named_srq(QhcaCard *card, const QhcaMlx5Call *call,
                          QhcaReason *reason)
{
    return qhca_table_get(card, QHCA_OBJECT_SRQ, qhca_mlx5_in_number(call),
                          NULL, reason);
}

static QhcaReason destroy_srq(QhcaCard *card, const QhcaMlx5Call *call)
{
    return qhca_destroy(card, QHCA_OBJECT_SRQ, qhca_mlx5_in_number(call));
}

static QhcaReason modify_rmp(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *rmpc = MLX5_AT(modify_rmp_in, call->in, ctx);
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = named_srq(card, call, &reason);

    if (!srq) {
        return reason;
    }
    if (MLX5_GET64(modify_rmp_in, call->in, bitmask) != MODIFY_LIMIT ||
        MLX5_GET(rmpc, rmpc, state) != MLX5_RMPC_STATE_RDY) {
        return qhca_mlx5_lacks(card, "a change other than of the limit");
    }
    return qhca_srq_arm(card, srq, MLX5_GET(wq, MLX5_AT(rmpc, rmpc, wq), lwm));
}

static QhcaReason arm_xrc_srq(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = named_srq(card, call, &reason);

    return srq ? qhca_srq_arm(card, srq,
                              MLX5_GET(arm_xrc_srq_in, call->in, lwm)) :
                 reason;
}

static QhcaReason query_rmp(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *rmpc = MLX5_AT(query_rmp_out, call->out, rmp_context);
    uint8_t *wq = MLX5_AT(rmpc, rmpc, wq);
    QhcaReason reason = QHCA_OK;
    const QhcaSrq *srq = named_srq(card, call, &reason);

    if (srq) {
        MLX5_SET(rmpc, rmpc, state,
                 srq->failed ? MLX5_RMPC_STATE_ERR : MLX5_RMPC_STATE_RDY);
        MLX5_SET(wq, wq, lwm, srq->limit);
        MLX5_SET(wq, wq, pd, srq->pd->object.number);
        MLX5_SET(wq, wq, log_wq_sz, qhca_log2(srq->work.ring->entries));
        MLX5_SET(wq, wq, log_wq_stride,
                 qhca_mlx5_ring(srq->work.ring)->log_stride);
    }
    return reason;
}

static QhcaReason query_xrc_srq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *srqc =
        MLX5_AT(query_xrc_srq_out, call->out, xrc_srq_context_entry);
    QhcaReason reason = QHCA_OK;
    const QhcaSrq *srq = named_srq(card, call, &reason);

    if (srq) {
        MLX5_SET(xrc_srqc, srqc, state,
                 srq->failed ? MLX5_XRC_SRQC_STATE_ERROR : 0);
        MLX5_SET(xrc_srqc, srqc, lwm, srq->limit);
        MLX5_SET(xrc_srqc, srqc, pd, srq->pd->object.number);
        MLX5_SET(xrc_srqc, srqc, log_xrc_srq_size,
                 qhca_log2(srq->work.ring->entries));
        MLX5_SET(xrc_srqc, srqc, log_rq_stride,
                 qhca_mlx5_ring(srq->work.ring)->log_stride -
                     MLX5_LOG_SEGMENT_BYTES);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_srq_commands[] = {
    { MLX5_CMD_OP_CREATE_RMP, create_rmp },
    { MLX5_CMD_OP_MODIFY_RMP, modify_rmp },
    { MLX5_CMD_OP_QUERY_RMP, query_rmp },
    { MLX5_CMD_OP_DESTROY_RMP, destroy_srq },
    { MLX5_CMD_OP_CREATE_XRC_SRQ, create_xrc_srq },
    { MLX5_CMD_OP_ARM_XRC_SRQ, arm_xrc_srq },
    { MLX5_CMD_OP_QUERY_XRC_SRQ, query_xrc_srq },
    { MLX5_CMD_OP_DESTROY_XRC_SRQ, destroy_srq },
    { 0 },
};
