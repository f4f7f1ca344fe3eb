/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the sets of counters that queues count into. */
#include "face/mlx5/cmd/command.h"

#define PLACE(field) MLX5_OFFSET(query_q_counter_out, field)

static const uint16_t places[QHCA_NUM_TALLIES] = {
    [QHCA_TALLY_WRITES] = PLACE(rx_write_requests),
    [QHCA_TALLY_READS] = PLACE(rx_read_requests),
    [QHCA_TALLY_ATOMICS] = PLACE(rx_atomic_requests),
    [QHCA_TALLY_OUT_OF_BUFFER] = PLACE(out_of_buffer),
    [QHCA_TALLY_OUT_OF_SEQUENCE] = PLACE(out_of_sequence),
    [QHCA_TALLY_DUPLICATES] = PLACE(duplicate_request),
    [QHCA_TALLY_RNR_NAKS] = PLACE(rnr_nak_retry_err),
    [QHCA_TALLY_SEQUENCE_NAKS] = PLACE(packet_seq_err),
    [QHCA_TALLY_IMPLIED_NAKS] = PLACE(implied_nak_seq_err),
    [QHCA_TALLY_TIMEOUTS] = PLACE(local_ack_timeout_err),
};

static QhcaReason alloc_set(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaCounterSet *set =
        qhca_mlx5_new(card, QHCA_MLX5_COUNTER_SET, sizeof(*set), &reason);

    return qhca_mlx5_out_object(call, set, reason);
}

static QhcaReason dealloc_set(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaCounterSet *set = qhca_mlx5_lookup_unused(
        card, QHCA_MLX5_COUNTER_SET,
        MLX5_GET(dealloc_q_counter_in, call->in, counter_set_id), &reason);

    if (set) {
        qhca_mlx5_free(card, QHCA_MLX5_COUNTER_SET, set);
    }
    return reason;
}

static QhcaReason query_set(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaCounterSet *set;

    if (MLX5_GET(query_q_counter_in, call->in, other_vport)) {
        return qhca_mlx5_lacks(card, "another vport");
    }
    set = qhca_mlx5_lookup(
        card, QHCA_MLX5_COUNTER_SET,
        MLX5_GET(query_q_counter_in, call->in, counter_set_id), &reason);
    if (!set) {
        return reason;
    }
    for (QhcaTally tally = 0; tally < QHCA_NUM_TALLIES; tally++) {
        qhca_put_be32(call->out + places[tally], set->counts[tally]);
    }
    if (MLX5_GET(query_q_counter_in, call->in, clear)) {
        memset(set->counts, 0, sizeof(set->counts));
    }
    return QHCA_OK;
}

const QhcaMlx5Command qhca_mlx5_counter_commands[] = {
    { MLX5_CMD_OP_ALLOC_Q_COUNTER, alloc_set },
    { MLX5_CMD_OP_DEALLOC_Q_COUNTER, dealloc_set },
    { MLX5_CMD_OP_QUERY_Q_COUNTER, query_set },
    { 0 },
};
