/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue, which runs in slices. */
#include "face/native/command.h"
#include "face/native/operations.h"
#include "fault/match.h"
#include "fault/points.h"
#include "verbs/slice.h"

static enum qhca_cmd_status status_of(QhcaReason reason)
{
    switch (reason) {
    case QHCA_OK:
        return QHCA_CMD_OK;
    case QHCA_REASON_CMD_UNKNOWN_OPCODE:
        return QHCA_CMD_UNKNOWN_OPCODE;
    case QHCA_REASON_CMD_OBJECT_LIMIT:
    case QHCA_REASON_CONTEXT_MEMORY_LIMIT:
    case QHCA_REASON_CARD_MEMORY_LIMIT:
        return QHCA_CMD_NO_RESOURCES;
    case QHCA_REASON_CMD_OBJECT_BUSY:
    case QHCA_REASON_KEY_HAS_WINDOWS:
        return QHCA_CMD_BUSY;
    case QHCA_REASON_FEATURE_DISABLED:
    case QHCA_REASON_CMD_BAD_VERSION:
        return QHCA_CMD_UNSUPPORTED;
    case QHCA_REASON_DMA_FAILED:
        return QHCA_CMD_DMA_FAILED;
    case QHCA_REASON_CMD_CONNECTION_IN_USE:
        return QHCA_CMD_IN_USE;
    case QHCA_REASON_INJECTED_FAULT:
    case QHCA_REASON_MACSEC_CIPHER_FAILED:
        return QHCA_CMD_INTERNAL;
    default:
        return QHCA_CMD_INVALID;
    }
}

static uint64_t descriptor_addr(const QhcaCommandQueue *cmdq)
{
    return cmdq->addr + (cmdq->consumer & (cmdq->entries - 1)) *
                            sizeof(struct qhca_cmd_desc);
}

static void complete(QhcaCard *card, uint64_t desc_addr, QhcaReason reason)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;
    QhcaReplyHead head = {
        .status = GUINT32_TO_LE(QHCA_CMD_DONE | status_of(reason)),
        .reason = GUINT32_TO_LE(reason),
    };

    if (qhca_fault_waits_at(card, QHCA_FAULT_AT_REPLY)) {
        qhca_call_corrupt_reply(card, cmdq->opcode, &head,
                                reason ? NULL : cmdq->call);
    }
    if (qhca_dma_write(card, desc_addr + offsetof(struct qhca_cmd_desc, reason),
                       &head.reason, sizeof(head.reason)) ||
        qhca_dma_write(card, desc_addr + offsetof(struct qhca_cmd_desc, status),
                       &head.status, sizeof(head.status))) {
        qhca_fail_after_dma(card, "the command queue cannot be written");
    }
}

static void forget_command(QhcaCard *card)
{
    qhca_native(card)->cmdq.begun = false;
    g_clear_pointer(&qhca_native(card)->cmdq.call, qhca_call_free);
    qhca_page_copy_discard(card, &qhca_native(card)->cmdq.page_copy);
}

static void finish(QhcaCard *card, QhcaReason reason)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;
    const char *name = card->command.name;
    uint64_t addr = descriptor_addr(cmdq);

    cmdq->consumer++;
    card->counters[QHCA_COUNTER_COMMANDS]++;
    QHCA_TRACE(card, COMMAND, "%s (0x%x): %s", name ? name : "unknown",
               cmdq->opcode, reason ? qhca_reason_name(reason) : "ok");
    if (qhca_is_running(card)) {
        complete(card, addr, reason);
    }
    forget_command(card);
}

/* Sets cmdq->call, unless the command is refused or hangs before it runs. */
static void begin(QhcaCard *card)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;
    QhcaReason reason = QHCA_REASON_INJECTED_FAULT;
    QhcaCommandFault fault = QHCA_COMMAND_RUNS;
    struct qhca_cmd_desc desc;

    if (qhca_dma_read(card, descriptor_addr(cmdq), &desc, sizeof(desc))) {
        qhca_fail_after_dma(card, "the command queue cannot be read");
        return;
    }
    cmdq->opcode = GUINT16_FROM_LE(desc.opcode);
    card->command.name = qhca_command_name(card->face, cmdq->opcode);
    if (!cmdq->begun) {
        fault = qhca_fault_command(card, cmdq->opcode);
    }
    if (fault == QHCA_COMMAND_HANGS) {
        cmdq->hung = true;
        return;
    }
    if (fault != QHCA_COMMAND_FAILS) {
        cmdq->call = qhca_call_new(card, &desc, &reason);
    }
    cmdq->begun = true;
    if (!cmdq->call) {
        finish(card, reason);
    }
}

static void run_call(QhcaCard *card)
{
    int64_t memory_before = (int64_t)card->memory_used;
    int64_t budget_before = card->command.budget;
    QhcaReason reason = qhca_call_run(card, qhca_native(card)->cmdq.call);
    int64_t bytes = (int64_t)card->memory_used - memory_before;

    if (reason == QHCA_UNFINISHED) {
        card->command.budget = 0;
        return;
    }
    /* It costs the work that it counted or the memory that moved, if more. */
    card->command.budget =
        MIN(card->command.budget,
            budget_before - (ABS(bytes) >> QHCA_MIN_PAGE_SHIFT));
    finish(card, reason);
}

static void tell_if_idle(QhcaCard *card)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;

    if (cmdq->armed && cmdq->producer == cmdq->consumer) {
        cmdq->armed = false;
        qhca_event_raise(card, &cmdq->events, QHCA_EVENT_COMMAND);
    }
}

bool qhca_cmdq_is_possible(uint64_t addr, uint32_t entries)
{
    return qhca_is_power_of_2(entries) && entries <= QHCA_CMDQ_MAX_ENTRIES &&
           addr % sizeof(struct qhca_cmd_desc) == 0;
}

void qhca_cmdq_start(QhcaCard *card, uint32_t entries)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;

    if (cmdq->entries) {
        qhca_refuse(card, QHCA_REASON_CMDQ_BAD_SETUP,
                    "the command queue already runs");
    } else if (!qhca_cmdq_is_possible(0, entries)) {
        qhca_refuse(card, QHCA_REASON_CMDQ_BAD_SETUP,
                    "CMDQ_ENTRIES is %u, but must be a power of two up to %u",
                    entries, QHCA_CMDQ_MAX_ENTRIES);
    } else if (!qhca_cmdq_is_possible(cmdq->addr, entries)) {
        qhca_refuse(card, QHCA_REASON_CMDQ_BAD_SETUP,
                    "CMDQ_ADDR is 0x%" PRIx64 ", but must be a multiple of %zu",
                    cmdq->addr, sizeof(struct qhca_cmd_desc));
    } else {
        cmdq->entries = entries;
    }
}

void qhca_cmdq_set_producer(QhcaCard *card, uint32_t producer)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;
    uint32_t pending = producer - cmdq->consumer;

    if (!cmdq->entries) {
        qhca_refuse(card, QHCA_REASON_CMDQ_NOT_READY,
                    "a command came before its queue was started");
    } else if (pending > cmdq->entries ||
               pending < cmdq->producer - cmdq->consumer) {
        qhca_refuse(
            card, QHCA_REASON_CMDQ_BAD_PRODUCER,
            "CMDQ_PRODUCER is %u, but must be from %u, its last value, to %u, where the queue's %u entries are full",
            producer, cmdq->producer, cmdq->consumer + cmdq->entries,
            cmdq->entries);
    } else {
        if (producer == cmdq->producer) {
            qhca_refuse(card, QHCA_REASON_DOORBELL_NOTHING_NEW,
                        "CMDQ_PRODUCER was written, but is still %u", producer);
        }
        cmdq->producer = producer;
        qhca_native_run_commands(card);
    }
}

void qhca_cmdq_arm(QhcaCard *card)
{
    if (!qhca_require_features(card, QHCA_FEATURE_COMMAND_EVENT)) {
        qhca_native(card)->cmdq.armed = true;
        tell_if_idle(card);
    }
}

void qhca_native_run_commands(QhcaCard *card)
{
    QhcaCommandQueue *cmdq = &qhca_native(card)->cmdq;

    for (qhca_slice_begin(card);
         qhca_slice_make_room(card) && qhca_cmdq_has_command(cmdq);
         card->command.budget--) {
        if (!cmdq->call) {
            begin(card);
        }
        if (cmdq->call) {
            run_call(card);
        }
    }
    tell_if_idle(card);
}

void qhca_cmdq_reset(QhcaCard *card)
{
    forget_command(card);
    qhca_event_cancel(card, &qhca_native(card)->cmdq.events);
    memset(&qhca_native(card)->cmdq, 0, sizeof(qhca_native(card)->cmdq));
}
