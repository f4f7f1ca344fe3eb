/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for UARs, domains, address handles and device memory. */
#include "face/native/av.h"
#include "face/native/command.h"

static QhcaReason alloc_uar(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_alloc_uar *cmd = input;
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaReason reason = qhca_check_flags(card, flags, QHCA_UAR_KERNEL);
    QhcaContext *context =
        reason ? NULL :
                 qhca_context_create(card, flags & QHCA_UAR_KERNEL, &reason);

    return qhca_output_object(output, context, reason);
}

static QhcaReason free_uar(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_CONTEXT, qhca_input_number(input));
}

static QhcaReason alloc_pd(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason = QHCA_OK;
    QhcaPd *pd = qhca_pd_create(card, qhca_input_number(input), &reason);

    return qhca_output_object(output, pd, reason);
}

static QhcaReason free_pd(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_PD, qhca_input_number(input));
}

static QhcaReason alloc_xrcd(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason = QHCA_OK;
    QhcaXrcd *xrcd = qhca_xrcd_create(card, &reason);

    return qhca_output_object(output, xrcd, reason);
}

static QhcaReason free_xrcd(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_XRCD, qhca_input_number(input));
}

static QhcaReason create_ah(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_ah *cmd = input;
    QhcaAv av = qhca_av_decode(&cmd->av);
    QhcaReason reason = QHCA_OK;
    QhcaAh *ah = qhca_ah_create(card, GUINT32_FROM_LE(cmd->pd), &av, &reason);

    return qhca_output_object(output, ah, reason);
}

static QhcaReason destroy_ah(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_AH, qhca_input_number(input));
}

static QhcaReason alloc_dm(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_alloc_dm *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaDm *dm = qhca_dm_create(card, GUINT32_FROM_LE(cmd->uar),
                                GUINT32_FROM_LE(cmd->length),
                                GUINT32_FROM_LE(cmd->log_align), &reason);

    return qhca_output_object(output, dm, reason);
}

static QhcaReason free_dm(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_DM, qhca_input_number(input));
}

const QhcaCommand qhca_domain_commands[] = {
    { QHCA_CMD_ALLOC_UAR, alloc_uar, QHCA_INPUT(qhca_cmd_alloc_uar),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_FREE_UAR, free_uar, QHCA_INPUT(qhca_cmd_object) },
    { QHCA_CMD_ALLOC_PD, alloc_pd, QHCA_INPUT(qhca_cmd_object),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_FREE_PD, free_pd, QHCA_INPUT(qhca_cmd_object) },
    { QHCA_CMD_ALLOC_XRCD, alloc_xrcd, QHCA_OUTPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_XRC },
    { QHCA_CMD_FREE_XRCD, free_xrcd, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_XRC },
    { QHCA_CMD_CREATE_AH, create_ah, QHCA_INPUT(qhca_cmd_create_ah),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_DESTROY_AH, destroy_ah, QHCA_INPUT(qhca_cmd_object) },
    { QHCA_CMD_ALLOC_DM, alloc_dm, QHCA_INPUT(qhca_cmd_alloc_dm),
      QHCA_OUTPUT(qhca_cmd_object), .features = QHCA_FEATURE_DEVICE_MEMORY },
    { QHCA_CMD_FREE_DM, free_dm, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_DEVICE_MEMORY },
    { 0 },
};
