/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ACCESS_ASO, the WQE by which the driver reads an SA's packet number after an
 * event, and asks for the next event.
 */
#include "ethernet/ethernet.h"
#include "face/mlx5/macsec/macsec.h"
#include "memory/buffers.h"

#define ARM_BIT (UINT64_C(1) << (63 - MLX5_macsec_aso_epn_event_arm_AT))

static QhcaReason check_wqe(QhcaCard *card, const QhcaQp *qp,
                            const QhcaMlx5Wqe *raw, const uint8_t *segment)
{
    uint8_t modifier =
        MLX5_GET(wqe_ctrl_seg, raw->bytes, opmod_idx_opcode) >> 24;
    uint32_t operation = qhca_get_be32(segment + MLX5_ASO_OPERATION_OFFSET);
    uint64_t mask = qhca_get_be64(segment + MLX5_ASO_MASK_OFFSET);

    /* On an SQ that sends nothing, no earlier WQE can still be running. */
    if (modifier != MLX5_ASO_OPCODE_MODIFIER_MACSEC || !qp->raw.sends_nothing) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_BAD_OPCODE,
            "QP 0x%x: ACCESS_ASO has modifier %u, but runs only for MACsec, on an SQ without a TIS",
            qp->object.number, modifier);
    }
    if (mask && (mask != ARM_BIT || operation != MLX5_ASO_ALWAYS_SETS_BITS)) {
        return qhca_wqe_malformed(
            card, qp, "a change of an SA that does more than arm its event");
    }
    return QHCA_OK;
}

/* The driver makes this SQ before its PD has become the kernel's. */
static QhcaSecy *find_secy(QhcaCard *card, const QhcaQp *qp, uint32_t number,
                           QhcaReason *reason)
{
    const QhcaMlx5Sa *sa = qhca_mlx5_find(card, QHCA_MLX5_MACSEC_SA, number);

    if (!qp->pd || !qhca_mlx5_is_kernel_pd(qp->pd)) {
        *reason = qhca_refuse(card, QHCA_REASON_WQE_NOT_PRIVILEGED,
                              "QP 0x%x: only the kernel's PDs may access an SA",
                              qp->object.number);
        return NULL;
    }
    if (!sa || sa->pd != qp->pd->object.number) {
        *reason = qhca_wqe_malformed(
            card, qp, "the number 0x%x, which no SA of its PD has", number);
        return NULL;
    }
    return qhca_secy_find(card, sa->flow.secy);
}

static QhcaReason report(QhcaCard *card, const QhcaQp *qp, QhcaSecy *secy,
                         const uint8_t *segment)
{
    uint8_t aso[MLX5_BYTES(macsec_aso)] = { 0 };
    uint64_t address = qhca_get_be64(segment + MLX5_ASO_ADDRESS_OFFSET);
    QhcaSge sge = {
        .addr = address & ~(uint64_t)MLX5_ASO_READS,
        .length = sizeof(aso),
        .key = qhca_get_be32(segment + MLX5_ASO_KEY_OFFSET),
    };
    QhcaBuffers buffers = { qhca_frame_accessor(qp, "ACCESS_ASO"), &sge, 1 };

    if (!(address & MLX5_ASO_READS)) {
        return QHCA_OK;
    }
    buffers.who.privileged = true;
    qhca_mlx5_encode_aso(card, secy, aso);
    return qhca_buffers_scatter(card, &buffers, 0, aso, sizeof(aso), false);
}

QhcaReason qhca_mlx5_access_aso(QhcaCard *card, const QhcaQp *qp,
                                QhcaMlx5Wqe *raw)
{
    const uint8_t *segment = qhca_mlx5_wqe_next(raw, MLX5_ASO_SEGMENT_BYTES);
    QhcaReason reason;
    QhcaSecy *secy;

    if (!segment) {
        return qhca_wqe_malformed(card, qp, "no room for its ASO segment");
    }
    reason = check_wqe(card, qp, raw, segment);
    secy = reason ? NULL :
                    find_secy(card, qp, MLX5_GET(wqe_ctrl_seg, raw->bytes, imm),
                              &reason);
    if (!secy) {
        return reason;
    }
    reason = report(card, qp, secy, segment);
    if (!reason && qhca_get_be64(segment + MLX5_ASO_MASK_OFFSET)) {
        secy->watches_pn =
            secy->flags & QHCA_SECY_XPN &&
            qhca_get_be64(segment + MLX5_ASO_DATA_OFFSET) & ARM_BIT;
    }
    return reason;
}
