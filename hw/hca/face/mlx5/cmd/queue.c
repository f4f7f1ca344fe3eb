/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue, which runs in slices. */
#include "face/mlx5/cmd/command.h"
#include "fault/lies.h"
#include "fault/points.h"
#include "verbs/slice.h"

#define NUM_SLOTS (1 << QHCA_MLX5_LOG_COMMAND_SLOTS)
#define OWNED_BY_CARD 0x1 /* in status_own */

static uint8_t status_of(QhcaReason reason)
{
    switch (reason) {
    case QHCA_OK:
        return MLX5_CMD_STAT_OK;
    case QHCA_REASON_CMD_UNKNOWN_OPCODE:
        return MLX5_CMD_STAT_BAD_OP_ERR;
    case QHCA_REASON_CMD_NOT_ENABLED:
        return MLX5_CMD_STAT_BAD_SYS_STATE_ERR;
    case QHCA_REASON_CMD_NO_SUCH_OBJECT:
        return MLX5_CMD_STAT_BAD_RES_ERR;
    case QHCA_REASON_CMD_OBJECT_BUSY:
    case QHCA_REASON_CMD_CONNECTION_IN_USE:
        return MLX5_CMD_STAT_RES_BUSY;
    case QHCA_REASON_CMD_OBJECT_LIMIT:
    case QHCA_REASON_CONTEXT_MEMORY_LIMIT:
    case QHCA_REASON_CARD_MEMORY_LIMIT:
        return MLX5_CMD_STAT_LIM_ERR;
    case QHCA_REASON_CMD_BAD_TRANSITION:
        return MLX5_CMD_STAT_BAD_RES_STATE_ERR;
    case QHCA_REASON_CMD_BAD_LENGTH:
        return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
    case QHCA_REASON_DMA_FAILED:
    case QHCA_REASON_INJECTED_FAULT:
        return MLX5_CMD_STAT_INT_ERR;
    default:
        return MLX5_CMD_STAT_BAD_PARAM_ERR;
    }
}

/* Writes the head of the output, and then gives the slot back. */
static void complete(QhcaCard *card, uint64_t slot_addr,
                     const QhcaMlx5Call *call, QhcaReason reason)
{
    uint8_t head[MLX5_BYTES(nop_out)] = { 0 };
    uint8_t delivered = 0;

    if (!reason) {
        if (qhca_fault_corrupt_reply(card, call->opcode, call->out,
                                     call->out_length)) {
            qhca_mlx5_call_store(card, call);
        }
        memcpy(head, call->out, sizeof(head));
    } else {
        /* Linux prints the syndrome, so it is the reason's number. */
        MLX5_SET(nop_out, head, status, status_of(reason));
        MLX5_SET(nop_out, head, syndrome, reason);
        qhca_fault_corrupt_reply(card, call->opcode, head, sizeof(head));
    }
    if (qhca_dma_write(card, slot_addr + MLX5_OFFSET(cmd_layout, out), head,
                       sizeof(head)) ||
        qhca_dma_write(card, slot_addr + MLX5_OFFSET(cmd_layout, status_own),
                       &delivered, sizeof(delivered))) {
        qhca_fail_after_dma(card, "the command queue cannot be written");
    }
}

static QhcaReason execute(QhcaCard *card, const uint8_t *slot,
                          QhcaMlx5Call *call)
{
    int64_t memory_before = (int64_t)card->memory_used;
    QhcaReason reason = qhca_mlx5_call_load(card, slot, call);

    if (!reason) {
        reason = qhca_mlx5_dispatch(card, call);
    }
    card->command.budget -=
        ABS((int64_t)card->memory_used - memory_before) >> QHCA_MIN_PAGE_SHIFT;
    return reason || !qhca_is_running(card) ? reason :
                                              qhca_mlx5_call_store(card, call);
}

/* Returns whether the slot held a command, which is now complete. */
static bool run_slot(QhcaCard *card, unsigned index)
{
    QhcaMlx5CommandQueue *cmdq = &qhca_mlx5(card)->cmdq;
    uint64_t addr = cmdq->addr + (index << QHCA_MLX5_LOG_SLOT_BYTES);
    uint8_t slot[MLX5_BYTES(cmd_layout)];
    QhcaMlx5Call call = { 0 };
    QhcaCommandFault fault;
    QhcaReason reason;
    const char *name;

    if (qhca_dma_read(card, addr, slot, sizeof(slot))) {
        qhca_fail_after_dma(card, "the command queue cannot be read");
        return false;
    }
    if (!(MLX5_GET(cmd_layout, slot, status_own) & OWNED_BY_CARD) ||
        MLX5_GET(cmd_layout, slot, type) != MLX5_PCI_CMD_XPORT) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_NOTHING_NEW,
            "a doorbell came for command slot %u, which does not have type %d and the owner bit",
            index, MLX5_PCI_CMD_XPORT);
        return false;
    }
    call.opcode = MLX5_GET(nop_in, MLX5_AT(cmd_layout, slot, in), opcode);
    name = qhca_command_name(card->face, call.opcode);
    card->command.name = name ? name : "an unknown command";
    fault = qhca_fault_command(card, call.opcode);
    if (fault == QHCA_COMMAND_HANGS) {
        cmdq->hung = true;
        return false;
    }
    reason = fault == QHCA_COMMAND_FAILS ? QHCA_REASON_INJECTED_FAULT :
                                           execute(card, slot, &call);
    card->counters[QHCA_COUNTER_COMMANDS]++;
    QHCA_TRACE(card, COMMAND, "%s (0x%x): %s", card->command.name, call.opcode,
               reason ? qhca_reason_name(reason) : "ok");
    if (qhca_is_running(card)) {
        complete(card, addr, &call, reason);
    }
    qhca_mlx5_call_clear(&call);
    return qhca_is_running(card);
}

static unsigned take_slot(QhcaMlx5CommandQueue *cmdq)
{
    unsigned index = cmdq->next_slot;

    while (!(cmdq->waiting >> index & 1)) {
        index = (index + 1) % NUM_SLOTS;
    }
    cmdq->waiting &= ~(1U << index);
    cmdq->next_slot = (index + 1) % NUM_SLOTS;
    return index;
}

/* The queue itself stays, with the commands that wait in it. */
static void restart(QhcaCard *card)
{
    QhcaMlx5CommandQueue *cmdq = &qhca_mlx5(card)->cmdq;
    uint32_t waiting = cmdq->waiting;
    uint64_t addr = cmdq->addr;

    qhca_reset(card);
    qhca_mlx5_cmdq_start(card, addr);
    cmdq->waiting = waiting;
}

void qhca_mlx5_run_commands(QhcaCard *card)
{
    QhcaMlx5CommandQueue *cmdq = &qhca_mlx5(card)->cmdq;

    for (qhca_slice_begin(card);
         qhca_slice_make_room(card) && qhca_mlx5_cmdq_has_command(cmdq);
         card->command.budget--) {
        unsigned index = take_slot(cmdq);
        /*
         * Linux polls for the commands that make and destroy the EQ, and would
         * crash on an event that it does not wait for.
         */
        bool had_eq = cmdq->has_eq;

        if (run_slot(card, index) && had_eq && cmdq->has_eq) {
            cmdq->done |= 1U << index;
            qhca_event_raise(card, &cmdq->events, QHCA_EVENT_COMMAND);
        }
        if (cmdq->restarts) {
            restart(card);
        }
    }
}

void qhca_mlx5_cmdq_start(QhcaCard *card, uint64_t addr)
{
    qhca_mlx5(card)->cmdq.addr = addr;
    qhca_mlx5(card)->cmdq.started = true;
}

void qhca_mlx5_cmdq_doorbell(QhcaCard *card, uint32_t slots)
{
    if (!qhca_mlx5(card)->cmdq.started) {
        qhca_refuse(card, QHCA_REASON_CMDQ_NOT_READY,
                    "a command came before the address of its queue");
        return;
    }
    qhca_mlx5(card)->cmdq.waiting |= slots;
    qhca_mlx5_run_commands(card);
}

void qhca_mlx5_cmdq_use_eq(QhcaCard *card, unsigned index)
{
    qhca_mlx5(card)->cmdq.has_eq = true;
    qhca_mlx5(card)->cmdq.events.eq = index;
}

void qhca_mlx5_cmdq_forget_eq(QhcaCard *card, unsigned index)
{
    QhcaMlx5CommandQueue *cmdq = &qhca_mlx5(card)->cmdq;

    if (cmdq->events.eq == index) {
        qhca_event_cancel(card, &cmdq->events);
        cmdq->has_eq = false;
        cmdq->done = 0;
    }
}

void qhca_mlx5_cmdq_reset(QhcaCard *card)
{
    qhca_event_cancel(card, &qhca_mlx5(card)->cmdq.events);
    qhca_mlx5(card)->cmdq = (QhcaMlx5CommandQueue){ 0 };
}
