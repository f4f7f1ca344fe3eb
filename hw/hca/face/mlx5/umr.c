/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UMR, the WQE that changes a key. memory/change.c has its rules. */
#include "face/mlx5/layout/objects.h"
#include "face/mlx5/operations.h"
#include "face/mlx5/wqe.h"

#define OCTOWORD_BYTES 16

/* The bits of mkey_mask, as fields and rights of a QhcaKeyChange. */
static const struct {
    uint32_t bit;
    uint8_t field;
    uint8_t right;
} mask_bits[] = {
    { MLX5_MKEY_MASK_FREE, QHCA_KEY_FIELD_VALID },
    { MLX5_MKEY_MASK_KEY, QHCA_KEY_FIELD_TAG },
    { MLX5_MKEY_MASK_PD, QHCA_KEY_FIELD_PD },
    { MLX5_MKEY_MASK_START_ADDR, QHCA_KEY_FIELD_IOVA },
    { MLX5_MKEY_MASK_LEN, QHCA_KEY_FIELD_LENGTH },
    { MLX5_MKEY_MASK_PAGE_SIZE, QHCA_KEY_FIELD_PAGE_SHIFT },
    { MLX5_MKEY_MASK_EN_RINVAL, QHCA_KEY_FIELD_PEER_MAY_INVALIDATE },
    { MLX5_MKEY_MASK_LW, .right = QHCA_ACCESS_LOCAL_WRITE },
    { MLX5_MKEY_MASK_RW, .right = QHCA_ACCESS_REMOTE_WRITE },
    { MLX5_MKEY_MASK_RR, .right = QHCA_ACCESS_REMOTE_READ },
    { MLX5_MKEY_MASK_A, .right = QHCA_ACCESS_REMOTE_ATOMIC },
    /* Every key can be read locally, and a READ's data is always in order. */
    { MLX5_MKEY_MASK_LR },
    { MLX5_MKEY_MASK_SMALL_FENCE },
};

/* The low bits of an entry are rights, which only on-demand keys use. */
void qhca_mlx5_decode_addresses(uint64_t *addrs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        addrs[i] = GUINT64_FROM_BE(addrs[i]) >> QHCA_MIN_PAGE_SHIFT
                                                    << QHCA_MIN_PAGE_SHIFT;
    }
}

uint32_t qhca_mlx5_key_rights(const uint8_t *mkc)
{
    return (MLX5_GET(mkc, mkc, lw) ? QHCA_ACCESS_LOCAL_WRITE : 0) |
           (MLX5_GET(mkc, mkc, rw) ? QHCA_ACCESS_REMOTE_WRITE : 0) |
           (MLX5_GET(mkc, mkc, rr) ? QHCA_ACCESS_REMOTE_READ : 0) |
           (MLX5_GET(mkc, mkc, a) ? QHCA_ACCESS_REMOTE_ATOMIC : 0);
}

static QhcaReason parse_change(QhcaCard *card, const QhcaQp *qp,
                               const uint8_t *control, const uint8_t *mkc,
                               QhcaKeyChange *change)
{
    uint64_t mask = MLX5_GET64(wqe_umr_ctrl_seg, control, mkey_mask);
    uint8_t flags = MLX5_GET(wqe_umr_ctrl_seg, control, flags);

    for (size_t i = 0; i < G_N_ELEMENTS(mask_bits); i++) {
        if (mask & mask_bits[i].bit) {
            change->fields |= mask_bits[i].field;
            change->access_mask |= mask_bits[i].right;
            mask -= mask_bits[i].bit;
        }
    }
    if (mask) {
        return qhca_wqe_malformed(
            card, qp,
            "the bits 0x%" PRIx64
            " in its mkey mask, for fields that keys lack here",
            mask);
    }
    change->must_be_invalid = flags & MLX5_UMR_CHECK_NOT_FREE;
    change->must_be_valid = flags & MLX5_UMR_CHECK_FREE;
    change->valid = !MLX5_GET(mkc, mkc, free);
    change->tag = MLX5_GET(mkc, mkc, mkey_7_0);
    change->pd = MLX5_GET(mkc, mkc, pd);
    change->iova = MLX5_GET64(mkc, mkc, start_addr);
    change->length = MLX5_GET64(mkc, mkc, len);
    change->page_shift = MLX5_GET(mkc, mkc, log_page_size);
    change->peer_may_invalidate = MLX5_GET(mkc, mkc, en_rinval);
    change->access = qhca_mlx5_key_rights(mkc);
    return QHCA_OK;
}

static uint32_t first_page(const uint8_t *control)
{
    uint64_t octowords =
        (uint64_t)MLX5_GET(wqe_umr_ctrl_seg, control, xlt_offset_47_16) << 16 |
        MLX5_GET(wqe_umr_ctrl_seg, control, xlt_offset);

    if (!(MLX5_GET(wqe_umr_ctrl_seg, control, flags) &
          MLX5_UMR_TRANSLATION_OFFSET_EN)) {
        return 0;
    }
    /* No list is that long, so the engine refuses it. */
    return MIN(octowords * OCTOWORD_BYTES / sizeof(uint64_t), UINT32_MAX);
}

static QhcaReason parse_page_list(QhcaCard *card, const QhcaQp *qp,
                                  QhcaMlx5Wqe *raw, const uint8_t *control,
                                  QhcaSendWqe *wqe)
{
    uint32_t length =
        MLX5_GET(wqe_umr_ctrl_seg, control, xlt_octowords) * OCTOWORD_BYTES;
    bool is_inline =
        MLX5_GET(wqe_umr_ctrl_seg, control, flags) & MLX5_UMR_INLINE;
    const uint8_t *segment;

    if (!length) {
        return QHCA_OK;
    }
    segment =
        qhca_mlx5_wqe_next(raw, is_inline ? length : MLX5_BYTES(wqe_data_seg));
    if (!segment || (!is_inline && qhca_mlx5_sge(segment).length < length)) {
        return qhca_wqe_malformed(
            card, qp, "less than the %u bytes of page list that it claims",
            length);
    }
    if (is_inline) {
        wqe->flags |= QHCA_WQE_INLINE;
        memcpy(wqe->sges, segment, length);
    } else {
        wqe->sges[wqe->num_sge++] = qhca_mlx5_sge(segment);
    }
    wqe->length = length;
    wqe->change.first_page = first_page(control);
    return QHCA_OK;
}

/* Such a UMR is a LOCAL_INV, which waits for the work that may use the key. */
static bool only_frees(const uint8_t *control, const uint8_t *mkc)
{
    return MLX5_GET64(wqe_umr_ctrl_seg, control, mkey_mask) ==
               MLX5_MKEY_MASK_FREE &&
           MLX5_GET(wqe_umr_ctrl_seg, control, flags) == MLX5_UMR_INLINE &&
           !MLX5_GET(wqe_umr_ctrl_seg, control, xlt_octowords) &&
           MLX5_GET(mkc, mkc, free);
}

QhcaReason qhca_mlx5_parse_umr(QhcaCard *card, const QhcaQp *qp,
                               QhcaMlx5Wqe *raw, uint8_t flags,
                               QhcaSendWqe *wqe)
{
    uint32_t key = MLX5_GET(wqe_ctrl_seg, raw->bytes, imm);
    const uint8_t *control =
        qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_umr_ctrl_seg) + MLX5_BYTES(mkc));
    const uint8_t *mkc;
    QhcaReason reason;

    if (!control) {
        return qhca_wqe_malformed(
            card, qp, "no room for its UMR segment and key context");
    }
    mkc = control + MLX5_BYTES(wqe_umr_ctrl_seg);
    reason = qhca_wqe_set_opcode(
        card, qp, wqe,
        only_frees(control, mkc) ? QHCA_WQE_LOCAL_INV : QHCA_WQE_CHANGE_KEY);
    if (!reason) {
        reason = qhca_wqe_set_flags(card, qp, wqe, flags);
    }
    if (reason || wqe->opcode == QHCA_WQE_LOCAL_INV) {
        wqe->invalidate_key = key;
        return reason;
    }
    wqe->change.key = key;
    reason = parse_change(card, qp, control, mkc, &wqe->change);
    return reason ? reason : parse_page_list(card, qp, raw, control, wqe);
}
