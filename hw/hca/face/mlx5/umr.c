/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * UMR, the WQE that changes a key. memory/change.c has its rules, and
 * memory/remap.c those of the forms that bind a window or invalidate.
 */
#include "face/mlx5/layout/objects.h"
#include "face/mlx5/operations.h"
#include "face/mlx5/wqe.h"
#include "memory/mpt.h"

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
    /* Every key can be read locally, and no bit keeps windows off it. */
    { MLX5_MKEY_MASK_LR, .right = QHCA_ACCESS_MW_BIND },
    /* A READ's data is always in order. */
    { MLX5_MKEY_MASK_SMALL_FENCE },
};

/* The two low bits of an entry say that the page can be read, and written. */
void qhca_mlx5_decode_pages(uint64_t *addrs, uint32_t count)
{
    G_STATIC_ASSERT(QHCA_PAGE_PRESENT == 1 && QHCA_PAGE_WRITABLE == 2);

    for (uint32_t i = 0; i < count; i++) {
        addrs[i] = GUINT64_FROM_BE(addrs[i]) &
                   (UINT64_MAX << QHCA_MIN_PAGE_SHIFT | QHCA_PAGE_FLAGS);
    }
}

static QhcaSge decode_key(const uint8_t *klm)
{
    QhcaSge range = {
        .addr = MLX5_GET64(klm, klm, va),
        .length = MLX5_GET(klm, klm, bcount),
        .key = MLX5_GET(klm, klm, key),
    };

    return range.key == QHCA_MLX5_NULL_KEY ? (QhcaSge){ 0 } : range;
}

void qhca_mlx5_decode_keys(QhcaSge *ranges, uint32_t count)
{
    G_STATIC_ASSERT(sizeof(*ranges) == MLX5_BYTES(klm));

    for (uint32_t i = 0; i < count; i++) {
        ranges[i] = decode_key((const uint8_t *)&ranges[i]);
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
    change->access = qhca_mlx5_key_rights(mkc) | QHCA_ACCESS_MW_BIND;
    change->spans_list =
        change->fields & QHCA_KEY_FIELD_LENGTH && MLX5_GET(mkc, mkc, length64);
    return QHCA_OK;
}

static uint32_t list_offset(const uint8_t *control)
{
    uint64_t octowords =
        (uint64_t)MLX5_GET(wqe_umr_ctrl_seg, control, xlt_offset_47_16) << 16 |
        MLX5_GET(wqe_umr_ctrl_seg, control, xlt_offset);

    if (!(MLX5_GET(wqe_umr_ctrl_seg, control, flags) &
          MLX5_UMR_TRANSLATION_OFFSET_EN)) {
        return 0;
    }
    /* No list is that long, so the engine refuses it. */
    return MIN(octowords * OCTOWORD_BYTES, UINT32_MAX);
}

static QhcaReason parse_list(QhcaCard *card, const QhcaQp *qp, QhcaMlx5Wqe *raw,
                             const uint8_t *control, QhcaSendWqe *wqe)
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
            card, qp, "less than the %u bytes of list that it claims", length);
    }
    if (is_inline) {
        wqe->flags |= QHCA_WQE_INLINE;
        memcpy(wqe->sges, segment, length);
    } else {
        wqe->sges[wqe->num_sge++] = qhca_mlx5_sge(segment);
    }
    wqe->length = length;
    wqe->change.list_offset = list_offset(control);
    return QHCA_OK;
}

/* What rdma-core sets to unbind a window, and what it adds to bind one. */
#define UNBIND_MASK (MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_KEY)
#define BIND_MASK                                                   \
    (UNBIND_MASK | MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_START_ADDR | \
     MLX5_MKEY_MASK_LW | MLX5_MKEY_MASK_RR | MLX5_MKEY_MASK_RW |    \
     MLX5_MKEY_MASK_A)

/*
 * Some forms of UMR are other opcodes of the engine. Those of a process must
 * be, since only the kernel may run a CHANGE_KEY.
 */
static uint8_t choose_opcode(const QhcaQp *qp, const uint8_t *control,
                             const uint8_t *mkc)
{
    uint64_t mask = MLX5_GET64(wqe_umr_ctrl_seg, control, mkey_mask);
    uint8_t flags = MLX5_GET(wqe_umr_ctrl_seg, control, flags);
    bool has_list = MLX5_GET(wqe_umr_ctrl_seg, control, xlt_octowords);
    bool frees = MLX5_GET(mkc, mkc, free);

    if (frees && !has_list && mask == MLX5_MKEY_MASK_FREE &&
        flags == MLX5_UMR_INLINE) {
        return QHCA_WQE_LOCAL_INV;
    }
    if (qp->privileged || !(flags & MLX5_UMR_INLINE) || frees == has_list) {
        return QHCA_WQE_CHANGE_KEY;
    }
    /* The work on a type 2 window also sets its QP. */
    if (frees && mask == (UNBIND_MASK | MLX5_MKEY_MASK_QPN)) {
        return QHCA_WQE_LOCAL_INV;
    }
    return (frees ? mask == UNBIND_MASK :
                    (mask & ~(uint64_t)MLX5_MKEY_MASK_QPN) == BIND_MASK) ?
               QHCA_WQE_BIND_MW :
               QHCA_WQE_CHANGE_KEY;
}

/* The list's first entry is the window's range. The rest is padding. */
static QhcaReason parse_bind(QhcaCard *card, const QhcaQp *qp, QhcaMlx5Wqe *raw,
                             const uint8_t *control, const uint8_t *mkc,
                             QhcaSendWqe *wqe)
{
    uint64_t start = MLX5_GET64(mkc, mkc, start_addr);
    const uint8_t *klm;
    QhcaSge range;

    wqe->mapping.new_key =
        (MLX5_GET(wqe_ctrl_seg, raw->bytes, imm) & ~QHCA_KEY_TAG_MASK) |
        MLX5_GET(mkc, mkc, mkey_7_0);
    if (MLX5_GET(mkc, mkc, free)) {
        return QHCA_OK;
    }
    klm = qhca_mlx5_wqe_next(raw, MLX5_BYTES(klm));
    if (!klm || list_offset(control)) {
        return qhca_wqe_malformed(card, qp, "no first entry for its window");
    }
    range = decode_key(klm);
    if (range.length != MLX5_GET64(mkc, mkc, len) ||
        (start && start != range.addr)) {
        return qhca_wqe_malformed(
            card, qp,
            "a window that is not one range of a region, at its address or at 0");
    }
    wqe->mapping.addr = range.addr;
    wqe->mapping.length = range.length;
    wqe->mapping.mr_key = range.key;
    wqe->mapping.access = (qhca_mlx5_key_rights(mkc) & QHCA_WINDOW_RIGHTS) |
                          (start != range.addr ? QHCA_ACCESS_ZERO_BASED : 0);
    return QHCA_OK;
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
    reason =
        qhca_wqe_set_opcode(card, qp, wqe, choose_opcode(qp, control, mkc));
    if (!reason) {
        reason = qhca_wqe_set_flags(card, qp, wqe, flags);
    }
    if (reason || wqe->opcode == QHCA_WQE_LOCAL_INV) {
        wqe->invalidate_key = key;
        return reason;
    }
    if (wqe->opcode == QHCA_WQE_BIND_MW) {
        return parse_bind(card, qp, raw, control, mkc, wqe);
    }
    wqe->change.key = key;
    reason = parse_change(card, qp, control, mkc, &wqe->change);
    return reason ? reason : parse_list(card, qp, raw, control, wqe);
}
