/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for event queues. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/operations.h"

#define LOG_EQE_BYTES 6
#define COMMAND_EVENTS (1U << QHCA_EVENT_COMMAND)

/* The EQ that asks for the events of objects becomes the engine's default. */
static QhcaReason choose_index(QhcaCard *card, uint32_t events, uint32_t *index)
{
    if (events & COMMAND_EVENTS && qhca_mlx5(card)->cmdq.has_eq) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "EQ %u already takes the events of commands",
                           qhca_mlx5(card)->cmdq.events.eq);
    }
    if (events & QHCA_MLX5_PAGING_EVENTS) {
        *index = QHCA_MLX5_PAGING_EQ;
        return events == QHCA_MLX5_PAGING_EVENTS ?
                   QHCA_OK :
                   qhca_mlx5_lacks(card,
                                   "an EQ for page faults and other events");
    }
    if (events & ~COMMAND_EVENTS) {
        *index = QHCA_DEFAULT_EQ;
        return QHCA_OK;
    }
    for (*index = QHCA_DEFAULT_EQ + 1; *index < QHCA_MLX5_PAGING_EQ; ++*index) {
        if (!card->eqs[*index].ring) {
            return QHCA_OK;
        }
    }
    return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                       "all %d EQs for completions and commands are in use",
                       QHCA_MLX5_PAGING_EQ - 1);
}

static QhcaReason create_eq(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *eqc = MLX5_AT(create_eq_in, call->in, eq_context_entry);
    const uint8_t *pages = MLX5_AT(create_eq_in, call->in, pas);
    uint32_t events =
        qhca_mlx5_events_in(MLX5_GET64(create_eq_in, call->in, event_bitmask));
    QhcaMlx5RingInit ring = {
        .page_list = pages,
        .num_pages = qhca_mlx5_list_length(call, pages),
        .log_page_size = MLX5_GET(eqc, eqc, log_page_size),
        .page_offset = MLX5_GET(eqc, eqc, page_offset),
        .log_entries = MLX5_GET(eqc, eqc, log_eq_size),
        .log_stride = LOG_EQE_BYTES,
        .uar = MLX5_GET(eqc, eqc, uar_page),
    };
    QhcaEqInit init = {
        .vector = MLX5_GET(eqc, eqc, intr),
        .ignored = ~(events | 1U << QHCA_EVENT_COMPLETION),
        .ring = &ring,
    };
    QhcaReason reason = choose_index(card, events, &init.index);

    if (!reason) {
        reason = qhca_eq_create(card, &init);
    }
    if (reason) {
        return reason;
    }
    if (events & COMMAND_EVENTS) {
        qhca_mlx5_cmdq_use_eq(card, init.index);
    }
    MLX5_SET(create_eq_out, call->out, eq_number, init.index);
    return QHCA_OK;
}

static QhcaReason destroy_eq(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t index = MLX5_GET(destroy_eq_in, call->in, eq_number);
    QhcaReason reason = qhca_eq_destroy(card, index);

    if (!reason) {
        qhca_mlx5_cmdq_forget_eq(card, index);
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_eq_commands[] = {
    { MLX5_CMD_OP_CREATE_EQ, create_eq },
    { MLX5_CMD_OP_DESTROY_EQ, destroy_eq },
    { 0 },
};
