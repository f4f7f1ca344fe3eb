/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for completion queues. */
#include "face/native/command.h"
#include "verbs/queues.h"

static QhcaReason create_cq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_cq *cmd = input;
    QhcaCqInit init = {
        .context = GUINT32_FROM_LE(cmd->uar),
        .eq = GUINT32_FROM_LE(cmd->eq),
        .flags = GUINT32_FROM_LE(cmd->flags),
        .ring = &cmd->ring,
    };
    QhcaReason reason = QHCA_OK;
    QhcaCq *cq = qhca_cq_create(card, &init, &reason);

    return qhca_output_object(output, cq, reason);
}

static QhcaReason resize_cq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_resize *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaCq *cq = qhca_table_get(card, QHCA_OBJECT_CQ,
                                GUINT32_FROM_LE(cmd->number), NULL, &reason);

    return cq ? qhca_cq_resize(card, cq, &cmd->ring) : reason;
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
    return qhca_destroy(card, QHCA_OBJECT_CQ, qhca_input_number(input));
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
