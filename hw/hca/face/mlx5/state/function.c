/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The init segment and the command queue, and the order of the face's objects.
 */
#include "face/mlx5/state/state.h"

/*
 * A command runs to its end once it has begun, and is in the guest's memory
 * until then. So its bit in `waiting` is all that the card has of it.
 */
static void code_command_queue(QhcaCodec *c, QhcaMlx5CommandQueue *cmdq)
{
    qhca_codec_u32(c, &cmdq->addr_high);
    qhca_codec_bool(c, &cmdq->started);
    if (!cmdq->started) {
        return;
    }
    qhca_codec_u64(c, &cmdq->addr);
    qhca_codec_require(c, cmdq->addr % QHCA_MLX5_COMMAND_QUEUE_ALIGNMENT == 0,
                       "the command queue is not aligned");
    qhca_codec_bool(c, &cmdq->hung);
    qhca_codec_u32(c, &cmdq->waiting);
    cmdq->next_slot = qhca_codec_count(c, cmdq->next_slot,
                                       (1 << QHCA_MLX5_LOG_COMMAND_SLOTS) - 1);
}

void qhca_mlx5_code_function(QhcaCodec *c)
{
    QhcaCard *card = c->card;
    QhcaMlx5Card *mlx5 = qhca_mlx5(card);

    qhca_codec_require(
        c, card->features == (card->enabled ? qhca_mlx5_features(card) : 0),
        "its features are not those of this face");
    mlx5->issi = qhca_codec_count(c, mlx5->issi, QHCA_MLX5_ISSI);
    code_command_queue(c, &mlx5->cmdq);
    qhca_codec_bool(c, &card->scheduler.rdma_first);
}

static void code_command_events(QhcaCodec *c, QhcaMlx5CommandQueue *cmdq)
{
    uint32_t eq = cmdq->events.eq;

    qhca_codec_enter(c, "function", 0);
    if (!qhca_codec_present(c, cmdq->has_eq)) {
        return;
    }
    qhca_codec_u32(c, &eq);
    if (qhca_codec_builds(c) &&
        qhca_codec_accept(c, qhca_eq_check_exists(c->card, eq))) {
        qhca_mlx5_cmdq_use_eq(c->card, eq);
    }
    qhca_codec_u32(c, &cmdq->done);
    qhca_codec_events(c, &cmdq->events, QHCA_EVENT_COMMAND, QHCA_EVENT_COMMAND);
}

void qhca_mlx5_code_objects(QhcaCodec *c)
{
    code_command_events(c, &qhca_mlx5(c->card)->cmdq);
    qhca_mlx5_code_plain_tables(c);
    qhca_mlx5_code_engine(c);
    qhca_mlx5_code_queues(c);
    qhca_mlx5_code_macsec(c);
    qhca_mlx5_code_flow_tables(c);
}
