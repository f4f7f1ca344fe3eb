/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for completion queues. */
#include "cmd/command.h"
#include "scheduler.h"

QhcaRingLimits qhca_cq_limits(const QhcaCard *card)
{
    return (QhcaRingLimits){ card->config.max_cqes, QHCA_CQE_LOG_STRIDE,
                             QHCA_CQE_LOG_STRIDE };
}

static QhcaReason create_cq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_cq *cmd = input;
    uint32_t eq = GUINT32_FROM_LE(cmd->eq);
    QhcaRingLimits limits = qhca_cq_limits(card);
    QhcaReason reason = QHCA_OK;
    QhcaUar *uar;
    QhcaCq *cq;

    if (eq >= QHCA_NUM_EQS) {
        return QHCA_BAD_PARAMETER(card, "there is no EQ %u", eq);
    }
    if (!qhca_ring_exists(&card->eqs[eq].ring)) {
        return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                           "EQ %u has not been created", eq);
    }
    uar = qhca_table_get(card, QHCA_OBJECT_UAR, GUINT32_FROM_LE(cmd->uar), NULL,
                         &reason);
    cq = uar ? qhca_object_new(card, QHCA_OBJECT_CQ, uar, QHCA_ANY_NUMBER,
                               sizeof(*cq), &reason) :
               NULL;
    if (!cq) {
        return reason;
    }
    cq->completion_events.object = cq->object.number;
    cq->completion_events.eq = eq;
    cq->error_events.object = cq->object.number;
    cq->error_events.eq = QHCA_ASYNC_EQ;
    reason = qhca_ring_load(card, uar, &cmd->ring, &limits, &cq->ring);
    cq->producer = cq->ring.first_index;
    cq->consumer = cq->ring.first_index;
    return qhca_command_created(card, QHCA_OBJECT_CQ, cq, reason, output);
}

static QhcaReason resize_cq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_resize *cmd = input;
    QhcaRingLimits limits = qhca_cq_limits(card);
    QhcaReason reason = QHCA_OK;
    QhcaCq *cq = qhca_table_get(card, QHCA_OBJECT_CQ,
                                GUINT32_FROM_LE(cmd->number), NULL, &reason);

    if (!cq) {
        return reason;
    }
    /* The command must not overtake work that was rung before it. */
    qhca_scheduler_run(card, QHCA_INLINE_STEPS);
    qhca_cq_refresh(card, cq);
    return qhca_command_resize(card, cq->object.owner, &cq->ring, &cmd->ring,
                               &limits, cq->producer - cq->consumer);
}

static QhcaReason destroy_cq(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_CQ, qhca_input_number(input));
}

const QhcaCommand qhca_cq_commands[] = {
    { QHCA_CMD_CREATE_CQ, create_cq,
      .input_size = sizeof(struct qhca_cmd_create_cq),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_RESIZE_CQ, resize_cq, QHCA_INPUT(qhca_cmd_resize),
      .features = QHCA_FEATURE_RESIZE },
    { QHCA_CMD_DESTROY_CQ, destroy_cq, QHCA_INPUT(qhca_cmd_object) },
    { 0 },
};
