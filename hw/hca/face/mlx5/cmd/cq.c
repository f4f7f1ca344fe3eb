/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for completion queues. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "verbs/queues.h"

#define LOG_CQE_BYTES 6 /* cqe_sz 1 doubles it */

/*
 * Padding makes hardware write all of a 128-byte entry, for the sake of caches.
 * The driver sees no difference.
 */
static uint8_t log_stride_of(const uint8_t *cqc)
{
    uint32_t size = MLX5_GET(cqc, cqc, cqe_sz);

    return LOG_CQE_BYTES + (size == MLX5_CQE_STRIDE_128_PAD ? 1 : size);
}

static QhcaMlx5RingInit ring_of(const QhcaMlx5Call *call, const uint8_t *cqc,
                                const uint8_t *pages)
{
    return (QhcaMlx5RingInit){
        .page_list = pages,
        .num_pages = qhca_mlx5_list_length(call, pages),
        .log_page_size = MLX5_GET(cqc, cqc, log_page_size),
        .page_offset = MLX5_GET(cqc, cqc, page_offset),
        .log_entries = MLX5_GET(cqc, cqc, log_cq_size),
        .log_stride = log_stride_of(cqc),
        .record = MLX5_GET64(cqc, cqc, dbr_addr),
        .uar = MLX5_GET(cqc, cqc, uar_page),
    };
}

static QhcaReason check_moderation(QhcaCard *card, const uint8_t *cqc)
{
    if (MLX5_GET(cqc, cqc, cq_period_mode)) {
        return qhca_mlx5_lacks(card,
                               "a moderation period that each CQE restarts");
    }
    return MLX5_GET(cqc, cqc, cq_period) ?
               qhca_require_features(card, QHCA_FEATURE_CQ_MODERATION) :
               QHCA_OK;
}

static QhcaReason create_cq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *cqc = MLX5_AT(create_cq_in, call->in, cq_context);
    QhcaMlx5RingInit ring =
        ring_of(call, cqc, MLX5_AT(create_cq_in, call->in, pas));
    QhcaCqInit init = {
        .context = qhca_mlx5(card)->common->object.number,
        .eq = MLX5_GET(cqc, cqc, c_eqn_or_apu_element),
        .flags = MLX5_GET(cqc, cqc, oi) ? QHCA_CQ_IGNORE_OVERRUN : 0,
        .untracked = true,
        .ring = &ring,
    };
    QhcaReason reason = MLX5_GET(cqc, cqc, cqe_comp_en) ?
                            qhca_mlx5_lacks(card, "compressed CQEs") :
                            check_moderation(card, cqc);
    QhcaCq *cq = reason ? NULL : qhca_cq_create(card, &init, &reason);

    if (cq) {
        qhca_cq_moderate(card, cq, MLX5_GET(cqc, cqc, cq_max_count),
                         MLX5_GET(cqc, cqc, cq_period));
    }
    return qhca_mlx5_out_object(call, cq, reason);
}

static QhcaReason destroy_cq(QhcaCard *card, const QhcaMlx5Call *call)
{
    return qhca_destroy(card, QHCA_OBJECT_CQ, qhca_mlx5_in_number(call));
}

/* The record and the UAR stay. */
static QhcaReason resize(QhcaCard *card, QhcaCq *cq, const QhcaMlx5Call *call)
{
    QhcaMlx5RingInit ring =
        ring_of(call, MLX5_AT(modify_cq_in, call->in, cq_context),
                MLX5_AT(modify_cq_in, call->in, pas));
    QhcaReason reason = qhca_require_features(card, QHCA_FEATURE_RESIZE);

    ring.record = qhca_mlx5_ring(cq->ring)->record;
    ring.uar = qhca_mlx5_ring(cq->ring)->uar;
    return reason ? reason : qhca_cq_resize(card, cq, &ring);
}

static QhcaReason moderate(QhcaCard *card, QhcaCq *cq, const QhcaMlx5Call *call)
{
    const uint8_t *cqc = MLX5_AT(modify_cq_in, call->in, cq_context);
    uint32_t fields = MLX5_GET(modify_cq_in, call->in,
                               modify_field_select_resize_field_select);
    QhcaReason reason =
        qhca_check_flags(card, fields,
                         MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT |
                             MLX5_CQ_MODIFY_PERIOD_MODE);

    if (!reason) {
        reason = check_moderation(card, cqc);
    }
    if (!reason) {
        qhca_cq_moderate(
            card, cq,
            fields & MLX5_CQ_MODIFY_COUNT ? MLX5_GET(cqc, cqc, cq_max_count) :
                                            cq->moderation.count,
            fields & MLX5_CQ_MODIFY_PERIOD ? MLX5_GET(cqc, cqc, cq_period) :
                                             cq->moderation.period_us);
    }
    return reason;
}

static QhcaReason modify_cq(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = qhca_check_range(card, "the modifier of MODIFY_CQ",
                                         call->op_mod, 0, MLX5_CQ_OPMOD_RESIZE);
    QhcaCq *cq = reason ?
                     NULL :
                     qhca_table_get(card, QHCA_OBJECT_CQ,
                                    qhca_mlx5_in_number(call), NULL, &reason);

    if (!cq) {
        return reason;
    }
    return call->op_mod == MLX5_CQ_OPMOD_RESIZE ? resize(card, cq, call) :
                                                  moderate(card, cq, call);
}

static QhcaReason query_cq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *cqc = MLX5_AT(query_cq_out, call->out, cq_context);
    QhcaReason reason = QHCA_OK;
    const QhcaCq *cq = qhca_table_get(card, QHCA_OBJECT_CQ,
                                      qhca_mlx5_in_number(call), NULL, &reason);
    const QhcaMlx5Ring *ring;

    if (!cq) {
        return reason;
    }
    ring = qhca_mlx5_ring(cq->ring);
    MLX5_SET(cqc, cqc, cqe_sz, ring->log_stride - LOG_CQE_BYTES);
    MLX5_SET(cqc, cqc, oi, cq->ignores_overrun);
    MLX5_SET(cqc, cqc, log_cq_size, qhca_log2(cq->ring->entries));
    MLX5_SET(cqc, cqc, uar_page, ring->uar);
    MLX5_SET(cqc, cqc, cq_period, cq->moderation.period_us);
    MLX5_SET(cqc, cqc, cq_max_count, cq->moderation.count);
    MLX5_SET(cqc, cqc, c_eqn_or_apu_element, cq->completion_events.eq);
    MLX5_SET(cqc, cqc, log_page_size, ring->pages.shift - QHCA_MIN_PAGE_SHIFT);
    MLX5_SET(cqc, cqc, consumer_counter, cq->consumer);
    MLX5_SET(cqc, cqc, producer_counter, cq->producer);
    MLX5_SET64(cqc, cqc, dbr_addr, ring->record);
    return QHCA_OK;
}

const QhcaMlx5Command qhca_mlx5_cq_commands[] = {
    { MLX5_CMD_OP_CREATE_CQ, create_cq },
    { MLX5_CMD_OP_DESTROY_CQ, destroy_cq },
    { MLX5_CMD_OP_MODIFY_CQ, modify_cq },
    { MLX5_CMD_OP_QUERY_CQ, query_cq },
    { 0 },
};
