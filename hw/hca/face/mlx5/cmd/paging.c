/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for on-demand paging. The pages themselves come and go by UMR. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/memory.h"
#include "verbs/qp.h"

static void fill_reliable(const QhcaCard *card, uint8_t *caps)
{
#define SET(field, value) \
    MLX5_SET(odp_per_transport_service_cap, caps, field, value)
    SET(send, 1);
    SET(receive, 1);
    SET(srq_receive, 1);
    SET(write, 1);
    SET(read, 1);
    SET(atomic, !!(card->features & QHCA_FEATURE_ATOMICS));
#undef SET
}

/* A datagram that meets a fault is lost, so only sending is offered for UD. */
void qhca_mlx5_paging_caps(const QhcaCard *card, uint8_t *caps)
{
    fill_reliable(card, MLX5_AT(odp_scheme_cap, caps, rc_odp_caps));
    fill_reliable(card, MLX5_AT(odp_scheme_cap, caps, xrc_odp_caps));
    MLX5_SET(odp_per_transport_service_cap,
             MLX5_AT(odp_scheme_cap, caps, ud_odp_caps), send, 1);
}

static QhcaReason query_special_contexts(QhcaCard *card,
                                         const QhcaMlx5Call *call)
{
    MLX5_SET(query_special_contexts_out, call->out, null_mkey,
             QHCA_MLX5_NULL_KEY);
    return QHCA_OK;
}

/* Linux also answers for a QP that has been destroyed since its fault. */
static QhcaReason page_fault_resume(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *info =
        MLX5_AT(page_fault_resume_in, call->in, page_fault_info);
    uint32_t type = MLX5_GET(trans_page_fault_info, info, page_fault_type);
    QhcaQp *qp =
        qhca_table_find(card, QHCA_OBJECT_QP,
                        MLX5_GET(trans_page_fault_info, info, fault_token));
    QhcaReason reason = qhca_require_features(card, QHCA_FEATURE_ODP);

    if (qp && !reason) {
        qhca_qp_resume(card, qp,
                       type & MLX5_PFAULT_REQUESTOR ? QHCA_REQUESTER :
                                                      QHCA_RESPONDER,
                       MLX5_GET(trans_page_fault_info, info, error));
    }
    return reason;
}

const QhcaMlx5Command qhca_mlx5_paging_commands[] = {
    { MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS, query_special_contexts },
    { MLX5_CMD_OP_PAGE_FAULT_RESUME, page_fault_resume },
    { 0 },
};
