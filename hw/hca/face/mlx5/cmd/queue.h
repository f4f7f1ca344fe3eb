/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue: a page of slots, and a doorbell with a bit for each. */
#ifndef QHCA_HCA_FACE_MLX5_CMD_QUEUE_H
#define QHCA_HCA_FACE_MLX5_CMD_QUEUE_H

#include "bus/eq.h"

#define QHCA_MLX5_LOG_COMMAND_SLOTS 5
#define QHCA_MLX5_LOG_SLOT_BYTES 6
#define QHCA_MLX5_COMMAND_QUEUE_ALIGNMENT 4096U

typedef struct QhcaMlx5CommandQueue {
    uint64_t addr;
    uint32_t addr_high; /* as written, until the low half follows */
    bool started;
    bool hung;         /* by an injected fault, until a reset */
    bool restarts;     /* the running command ends in a reset */
    bool has_eq;       /* events.eq takes the events of commands */
    uint32_t waiting;  /* bits by slot, as the next */
    uint32_t done;     /* and not yet reported by an event */
    uint8_t next_slot; /* slots take turns */
    QhcaEventSource events;
} QhcaMlx5CommandQueue;

static inline bool qhca_mlx5_cmdq_has_command(const QhcaMlx5CommandQueue *cmdq)
{
    return cmdq->waiting && !cmdq->hung;
}

void qhca_mlx5_cmdq_start(QhcaCard *card, uint64_t addr);
void qhca_mlx5_cmdq_doorbell(QhcaCard *card, uint32_t slots);
void qhca_mlx5_run_commands(QhcaCard *card);
void qhca_mlx5_cmdq_reset(QhcaCard *card);

/* These start and stop the events of commands. */
void qhca_mlx5_cmdq_use_eq(QhcaCard *card, unsigned index);
void qhca_mlx5_cmdq_forget_eq(QhcaCard *card, unsigned index);

/* The slots that the event which is being written reports. */
static inline uint32_t qhca_mlx5_cmdq_take_done(QhcaMlx5CommandQueue *cmdq)
{
    uint32_t done = cmdq->done;

    cmdq->done = 0;
    return done;
}

#endif
