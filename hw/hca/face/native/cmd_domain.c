/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for contexts, domains, address handles and device memory. */
#include "face/native/command.h"
#include "memory/dm.h"
#include "queue/qp.h"
#include "port/port.h"

static QhcaReason alloc_uar(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_alloc_uar *cmd = input;
    uint32_t flags = GUINT32_FROM_LE(cmd->flags);
    QhcaReason reason = qhca_check_flags(card, flags, QHCA_UAR_KERNEL);
    QhcaContext *uar;

    if (reason) {
        return reason;
    }
    uar = qhca_object_new(card, QHCA_OBJECT_CONTEXT, NULL, QHCA_ANY_NUMBER,
                          sizeof(*uar), &reason);
    if (!uar) {
        return reason;
    }
    uar->kernel = flags & QHCA_UAR_KERNEL;
    return qhca_output_number(output, uar->object.number);
}

static QhcaReason free_uar(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_CONTEXT,
                                qhca_input_number(input));
}

static QhcaReason alloc_pd(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason = QHCA_OK;
    QhcaContext *uar = qhca_table_get(card, QHCA_OBJECT_CONTEXT,
                                  qhca_input_number(input), NULL, &reason);
    QhcaPd *pd;

    if (!uar) {
        return reason;
    }
    pd = qhca_object_new(card, QHCA_OBJECT_PD, uar, QHCA_ANY_NUMBER,
                         sizeof(*pd), &reason);
    return pd ? qhca_output_number(output, pd->object.number) : reason;
}

static QhcaReason free_pd(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_PD, qhca_input_number(input));
}

static QhcaReason alloc_xrcd(QhcaCard *card, const void *input, void *output)
{
    QhcaReason reason = QHCA_OK;
    QhcaXrcd *xrcd = qhca_object_new(card, QHCA_OBJECT_XRCD, NULL,
                                     QHCA_ANY_NUMBER, sizeof(*xrcd), &reason);

    return xrcd ? qhca_output_number(output, xrcd->object.number) : reason;
}

static QhcaReason free_xrcd(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_XRCD,
                                qhca_input_number(input));
}

static QhcaReason create_ah(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_ah *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaPd *pd = qhca_table_get(card, QHCA_OBJECT_PD, GUINT32_FROM_LE(cmd->pd),
                                NULL, &reason);
    QhcaAh *ah;

    if (!pd) {
        return reason;
    }
    ah = qhca_object_new(card, QHCA_OBJECT_AH, pd->object.context,
                         QHCA_ANY_NUMBER, sizeof(*ah), &reason);
    if (!ah) {
        return reason;
    }
    ah->pd = pd;
    pd->object.users++;
    reason = qhca_path_bind(card, &cmd->av, &ah->path);
    return qhca_command_created(card, QHCA_OBJECT_AH, ah, reason, output);
}

static QhcaReason destroy_ah(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_AH, qhca_input_number(input));
}

static QhcaReason alloc_dm(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_alloc_dm *cmd = input;
    uint32_t length = GUINT32_FROM_LE(cmd->length);
    uint32_t log_align = GUINT32_FROM_LE(cmd->log_align);
    uint32_t size = qhca_dm_size(card);
    QhcaReason reason = QHCA_OK;
    QhcaContext *uar = qhca_table_get(card, QHCA_OBJECT_CONTEXT,
                                  GUINT32_FROM_LE(cmd->uar), NULL, &reason);
    QhcaDm *dm;

    if (!uar) {
        return reason;
    }
    if (!length) {
        return QHCA_BAD_PARAMETER(card, "a block of device memory is empty");
    }
    reason = qhca_check_range(card, "log_align of device memory", log_align,
                              QHCA_MIN_PAGE_SHIFT, g_bit_nth_msf(size, -1));
    if (reason) {
        return reason;
    }
    if (length > size) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "%u bytes exceed dm-kib=%u", length,
                           card->config.dm_kib);
    }
    dm = qhca_dm_new(card, uar, length, 1U << log_align, &reason);
    return dm ? qhca_output_number(output, dm->object.number) : reason;
}

static QhcaReason free_dm(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_DM, qhca_input_number(input));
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
