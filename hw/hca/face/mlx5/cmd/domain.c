/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for UARs and for the three kinds of domain. */
#include "face/mlx5/cmd/command.h"

static QhcaMlx5Kind plain_kind(const QhcaMlx5Call *call)
{
    return call->opcode == MLX5_CMD_OP_ALLOC_UAR ||
                   call->opcode == MLX5_CMD_OP_DEALLOC_UAR ?
               QHCA_MLX5_UAR :
               QHCA_MLX5_TRANSPORT_DOMAIN;
}

static QhcaReason alloc_plain(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaObject *object =
        qhca_mlx5_new(card, plain_kind(call), sizeof(*object), &reason);

    return qhca_mlx5_out_object(call, object, reason);
}

/* Queues are no users of a UAR, or a process could pin another's by naming it.
 */
static QhcaReason dealloc_plain(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaObject *object = qhca_mlx5_lookup_unused(
        card, plain_kind(call), qhca_mlx5_in_number(call), &reason);

    if (object) {
        qhca_mlx5_free(card, plain_kind(call), object);
    }
    return reason;
}

static QhcaReason alloc_pd(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = qhca_table_check_room(card, QHCA_OBJECT_PD);
    QhcaContext *context =
        reason ? NULL : qhca_context_create(card, false, &reason);
    QhcaPd *pd;

    if (!context) {
        return reason;
    }
    pd = qhca_pd_create(card, context->object.number, &reason);
    qhca_object_keep_unless(card, QHCA_OBJECT_CONTEXT, context, reason);
    return qhca_mlx5_out_object(call, pd, reason);
}

static QhcaReason destroy_with_context(QhcaCard *card, QhcaKind kind,
                                       const QhcaObject *domain,
                                       const QhcaContext *context)
{
    QhcaReason reason = qhca_destroy(card, kind, domain->number);

    return reason || !context ?
               reason :
               qhca_destroy(card, QHCA_OBJECT_CONTEXT, context->object.number);
}

static QhcaReason dealloc_pd(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaPd *pd = qhca_table_get(card, QHCA_OBJECT_PD, qhca_mlx5_in_number(call),
                                NULL, &reason);

    return pd ? destroy_with_context(card, QHCA_OBJECT_PD, &pd->object,
                                     pd->object.context) :
                reason;
}

static QhcaReason alloc_xrcd(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaXrcd *xrcd = qhca_xrcd_create(card, &reason);

    return qhca_mlx5_out_object(call, xrcd, reason);
}

static QhcaReason dealloc_xrcd(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;
    QhcaXrcd *xrcd = qhca_table_get(card, QHCA_OBJECT_XRCD,
                                    qhca_mlx5_in_number(call), NULL, &reason);

    return xrcd ? destroy_with_context(card, QHCA_OBJECT_XRCD, &xrcd->object,
                                       xrcd->targets) :
                  reason;
}

const QhcaMlx5Command qhca_mlx5_domain_commands[] = {
    { MLX5_CMD_OP_ALLOC_UAR, alloc_plain },
    { MLX5_CMD_OP_DEALLOC_UAR, dealloc_plain },
    { MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN, alloc_plain },
    { MLX5_CMD_OP_DEALLOC_TRANSPORT_DOMAIN, dealloc_plain },
    { MLX5_CMD_OP_ALLOC_PD, alloc_pd },
    { MLX5_CMD_OP_DEALLOC_PD, dealloc_pd },
    { MLX5_CMD_OP_ALLOC_XRCD, alloc_xrcd },
    { MLX5_CMD_OP_DEALLOC_XRCD, dealloc_xrcd },
    { 0 },
};
