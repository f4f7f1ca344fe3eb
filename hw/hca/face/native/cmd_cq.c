/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for completion queues. */
#include "face/native/command.h"
#include "queue/cq.h"

QhcaRingLimits qhca_cq_limits(const QhcaCard *card)
{
    return (QhcaRingLimits){ card->config.max_cqes, QHCA_CQE_LOG_STRIDE,
                             QHCA_CQE_LOG_STRIDE };
}

static QhcaReason create_cq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_cq *cmd = input;
    uint32_t eq = GUINT32_FROM_LE(cmd->eq);
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaRingLimits limits = qhca_cq_limits(card);
    QhcaReason reason = qhca_check_flags(card, flags, QHCA_CQ_IGNORE_OVERRUN);
    QhcaContext *uar;
    QhcaCq *cq;

    if (!reason && flags & QHCA_CQ_IGNORE_OVERRUN) {
        reason = qhca_require_features(card, QHCA_FEATURE_CQ_IGNORE_OVERRUN);
    }
    if (reason) {
        return reason;
    }
    if (eq >= QHCA_NUM_EQS) {
        return QHCA_BAD_PARAMETER(card, "there is no EQ %u: the last is %u", eq,
                                  QHCA_NUM_EQS - 1);
    }
    if (!qhca_ring_exists(&card->eqs[eq].ring)) {
        return qhca_refuse(card, QHCA_REASON_CMD_NO_SUCH_OBJECT,
                           "EQ %u has not been created", eq);
    }
    uar = qhca_table_get(card, QHCA_OBJECT_CONTEXT, GUINT32_FROM_LE(cmd->uar), NULL,
                         &reason);
    cq = uar ? qhca_object_new(card, QHCA_OBJECT_CQ, uar, QHCA_ANY_NUMBER,
                               sizeof(*cq), &reason) :
               NULL;
    if (!cq) {
        return reason;
    }
    qhca_cq_prepare(cq, eq);
    cq->ignores_overrun = flags & QHCA_CQ_IGNORE_OVERRUN;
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
    qhca_command_run_queues(card);
    qhca_cq_refresh(card, cq);
    return qhca_command_resize(card, cq->object.context, &cq->ring, &cmd->ring,
                               &limits, cq->producer - cq->consumer);
}

static QhcaReason moderate_cq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_moderate_cq *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaCq *cq = qhca_table_get(card, QHCA_OBJECT_CQ, GUINT32_FROM_LE(cmd->cqn),
                                NULL, &reason);

    if (cq) {
        qhca_cq_moderate(card, cq, GUINT16_FROM_LE(cmd->count),
                         GUINT16_FROM_LE(cmd->period_us));
    }
    return reason;
}

static QhcaReason destroy_cq(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_CQ, qhca_input_number(input));
}

const QhcaCommand qhca_cq_commands[] = {
    { QHCA_CMD_CREATE_CQ, create_cq, QHCA_INPUT(qhca_cmd_create_cq),
      .shortest_input = offsetof(struct qhca_cmd_create_cq, flags),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_RESIZE_CQ, resize_cq, QHCA_INPUT(qhca_cmd_resize),
      .features = QHCA_FEATURE_RESIZE },
    { QHCA_CMD_MODERATE_CQ, moderate_cq,
      .input_size = sizeof(struct qhca_cmd_moderate_cq),
      .features = QHCA_FEATURE_CQ_MODERATION },
    { QHCA_CMD_DESTROY_CQ, destroy_cq, QHCA_INPUT(qhca_cmd_object) },
    { 0 },
};
