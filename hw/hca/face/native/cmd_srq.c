/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for shared receive queues. */
#include "face/native/command.h"
#include "verbs/queues.h"

static QhcaReason create_srq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_srq *cmd = input;
    QhcaSrqInit init = {
        .pd = GUINT32_FROM_LE(cmd->pd),
        .flags = GUINT32_FROM_LE(cmd->flags),
        .xrcd = GUINT32_FROM_LE(cmd->xrcd),
        .cq = GUINT32_FROM_LE(cmd->cq),
        .handle = GUINT32_FROM_LE(cmd->handle),
        .ring = &cmd->ring,
    };
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = qhca_srq_create(card, &init, &reason);

    return qhca_output_object(output, srq, reason);
}

static QhcaReason arm_srq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_srq_limit *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = qhca_table_get(card, QHCA_OBJECT_SRQ,
                                  GUINT32_FROM_LE(cmd->srqn), NULL, &reason);

    return srq ? qhca_srq_arm(card, srq, GUINT32_FROM_LE(cmd->limit)) : reason;
}

static QhcaReason resize_srq(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_resize *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaSrq *srq = qhca_table_get(card, QHCA_OBJECT_SRQ,
                                  GUINT32_FROM_LE(cmd->number), NULL, &reason);

    return srq ? qhca_srq_resize(card, srq, &cmd->ring) : reason;
}

static QhcaReason query_srq(QhcaCard *card, const void *input, void *output)
{
    struct qhca_cmd_srq_limit *answer = output;
    QhcaReason reason = QHCA_OK;
    const QhcaSrq *srq = qhca_table_get(
        card, QHCA_OBJECT_SRQ, qhca_input_number(input), NULL, &reason);

    if (srq) {
        answer->srqn = GUINT32_TO_LE(srq->object.number);
        answer->limit = GUINT32_TO_LE(srq->limit);
    }
    return reason;
}

static QhcaReason destroy_srq(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_SRQ, qhca_input_number(input));
}

const QhcaCommand qhca_srq_commands[] = {
    { QHCA_CMD_CREATE_SRQ, create_srq, QHCA_INPUT(qhca_cmd_create_srq),
      QHCA_OUTPUT(qhca_cmd_object), .features = QHCA_FEATURE_SRQ },
    { QHCA_CMD_ARM_SRQ, arm_srq,
      .input_size = sizeof(struct qhca_cmd_srq_limit),
      .features = QHCA_FEATURE_SRQ },
    { QHCA_CMD_RESIZE_SRQ, resize_srq, QHCA_INPUT(qhca_cmd_resize),
      .features = QHCA_FEATURE_SRQ | QHCA_FEATURE_RESIZE },
    { QHCA_CMD_QUERY_SRQ, query_srq, QHCA_INPUT(qhca_cmd_object),
      QHCA_OUTPUT(qhca_cmd_srq_limit), .features = QHCA_FEATURE_SRQ },
    { QHCA_CMD_DESTROY_SRQ, destroy_srq, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_SRQ },
    { 0 },
};
