/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the counters of flow entries. */
#include "face/mlx5/eth/flow.h"
#include "face/mlx5/eth/port.h"

G_STATIC_ASSERT(MLX5_BYTES(query_flow_counter_out) +
                    QHCA_MLX5_MAX_QUERIED_COUNTERS *
                        MLX5_BYTES(traffic_counter) <=
                QHCA_MLX5_MIN_MESSAGE_BYTES);

static QhcaReason alloc_counter(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaFlowCounter *counter;

    if (MLX5_GET(alloc_flow_counter_in, call->in, flow_counter_bulk) ||
        MLX5_GET(alloc_flow_counter_in, call->in, flow_counter_bulk_log_size)) {
        return qhca_mlx5_lacks(card, "many counters at once");
    }
    counter =
        qhca_mlx5_new(card, QHCA_MLX5_FLOW_COUNTER, sizeof(*counter), &reason);
    return qhca_mlx5_out_object(call, counter, reason);
}

static QhcaReason dealloc_counter(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaFlowCounter *counter = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_FLOW_COUNTER, qhca_mlx5_in_number(call), &reason);

    if (counter) {
        qhca_mlx5_free(card, QHCA_MLX5_FLOW_COUNTER, counter);
    }
    return reason;
}

/* Linux asks for aligned ranges, in which some numbers have no counter. */
static QhcaReason query_counters(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint8_t *out = MLX5_AT(query_flow_counter_out, call->out, flow_statistics);
    uint32_t first = MLX5_GET(query_flow_counter_in, call->in, flow_counter_id);
    uint32_t count = MLX5_GET(query_flow_counter_in, call->in, num_of_counters);
    QhcaReason reason =
        qhca_check_range(card, "the number of flow counters", count, 0,
                         QHCA_MLX5_MAX_QUERIED_COUNTERS);

    if (!reason && MLX5_GET(query_flow_counter_in, call->in, clear)) {
        reason = qhca_mlx5_lacks(card, "counters that can be cleared");
    }
    if (!reason && !count) {
        qhca_mlx5_lookup(card, QHCA_MLX5_FLOW_COUNTER, first, &reason);
    }
    for (uint32_t i = 0; !reason && i < MAX(count, 1); i++) {
        const QhcaFlowCounter *counter =
            qhca_mlx5_find(card, QHCA_MLX5_FLOW_COUNTER, first + i);

        if (counter) {
            qhca_mlx5_put_traffic(out, counter->traffic);
        }
        out += MLX5_BYTES(traffic_counter);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_flow_counter_commands[] = {
    { MLX5_CMD_OP_ALLOC_FLOW_COUNTER, alloc_counter },
    { MLX5_CMD_OP_DEALLOC_FLOW_COUNTER, dealloc_counter },
    { MLX5_CMD_OP_QUERY_FLOW_COUNTER, query_counters },
    { 0 },
};
