/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Send WQEs. Each is copied from the guest once, and decoded from that copy. */
#include "face/mlx5/operations.h"
#include "face/mlx5/wqe.h"

#define FENCE_MASK 0xe0
#define GID_INDEX_SHIFT 20
#define GID_INDEX_MASK 0x3ff

static uint32_t claimed_length(const QhcaMlx5Wqe *raw)
{
    uint8_t segments = MLX5_GET(wqe_ctrl_seg, raw->bytes, qpn_ds);

    /* The longest WQE overflows the field, and rdma-core posts it so. */
    if (segments != QHCA_MLX5_MAX_WQE_BYTES / MLX5_SEND_WQE_DS) {
        segments &= MLX5_WQE_CTRL_DS_MASK;
    }
    return segments * MLX5_SEND_WQE_DS;
}

static uint16_t claimed_index(const QhcaMlx5Wqe *raw)
{
    return MLX5_GET(wqe_ctrl_seg, raw->bytes, opmod_idx_opcode) >> 8;
}

static uint32_t claimed_queue(const QhcaMlx5Wqe *raw)
{
    return MLX5_GET(wqe_ctrl_seg, raw->bytes, qpn_ds) >> 8;
}

static bool is_in_place(const QhcaWorkQueue *work, const QhcaMlx5Wqe *raw)
{
    return claimed_index(raw) == raw->index &&
           claimed_queue(raw) == qhca_work_queue_number(work);
}

QhcaReason qhca_mlx5_take_wqe(QhcaCard *card, QhcaWorkQueue *work,
                              QhcaMlx5Wqe *raw)
{
    QhcaMlx5Ring *ring = qhca_mlx5_ring(work->ring);
    QhcaReason reason = qhca_mlx5_ring_read(card, work->ring, ring->head,
                                            raw->bytes, MLX5_SEND_WQE_BB);
    uint32_t blocks = 1;

    if (reason) {
        return reason;
    }
    raw->index = ring->head;
    raw->opcode = MLX5_OPCODE_NOP;
    /*
     * Linux lets a process describe a ring that ends past its pinned pages. So
     * nothing of a block that is no WQE may show in a CQE.
     */
    if (is_in_place(work, raw)) {
        raw->opcode = MLX5_GET(wqe_ctrl_seg, raw->bytes, opmod_idx_opcode);
        blocks =
            (claimed_length(raw) + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
    }
    /* An impossible size is refused later. Here it must only make progress. */
    blocks = CLAMP(blocks, 1, work->posted);
    reason = qhca_mlx5_ring_read(card, work->ring, ring->head + 1,
                                 raw->bytes + MLX5_SEND_WQE_BB,
                                 (blocks - 1) * MLX5_SEND_WQE_BB);
    if (reason) {
        return reason;
    }
    raw->position = MLX5_BYTES(wqe_ctrl_seg);
    raw->length =
        CLAMP(claimed_length(raw), raw->position, blocks * MLX5_SEND_WQE_BB);
    ring->head += blocks;
    work->posted -= blocks;
    return QHCA_OK;
}

QhcaReason qhca_mlx5_check_wqe(QhcaCard *card, const QhcaWorkQueue *work,
                               const QhcaMlx5Wqe *raw)
{
    uint32_t number = qhca_work_queue_number(work);

    if (!is_in_place(work, raw)) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_WQE_STAMP,
            "%s 0x%x: the WQE at block %u says that it is at block %u of 0x%x",
            qhca_work_queue_name(work), number, raw->index, claimed_index(raw),
            claimed_queue(raw));
    }
    if (claimed_length(raw) != raw->length) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_MALFORMED,
            "%s 0x%x: the WQE at block %u claims %u bytes, which is %s",
            qhca_work_queue_name(work), number, raw->index, claimed_length(raw),
            claimed_length(raw) ? "more than was posted" :
                                  "less than its control segment");
    }
    return QHCA_OK;
}

static const uint8_t opcodes[] = {
    [MLX5_OPCODE_NOP] = QHCA_WQE_NOP,
    [MLX5_OPCODE_SEND_INVAL] = QHCA_WQE_SEND_INV,
    [MLX5_OPCODE_RDMA_WRITE] = QHCA_WQE_WRITE,
    [MLX5_OPCODE_RDMA_WRITE_IMM] = QHCA_WQE_WRITE_IMM,
    [MLX5_OPCODE_SEND] = QHCA_WQE_SEND,
    [MLX5_OPCODE_SEND_IMM] = QHCA_WQE_SEND_IMM,
    [MLX5_OPCODE_RDMA_READ] = QHCA_WQE_READ,
    [MLX5_OPCODE_ATOMIC_CS] = QHCA_WQE_COMPARE_SWAP,
    [MLX5_OPCODE_ATOMIC_FA] = QHCA_WQE_FETCH_ADD,
    [MLX5_OPCODE_UMR] = QHCA_WQE_CHANGE_KEY,
};

/* 0 for one that the card lacks. */
static uint8_t engine_opcode(uint8_t opcode)
{
    return opcode < G_N_ELEMENTS(opcodes) ? opcodes[opcode] : 0;
}

bool qhca_mlx5_has_opcode(uint8_t opcode)
{
    /* These two have no opcodes of their own, but are forms of UMR. */
    return opcode == QHCA_WQE_LOCAL_INV || opcode == QHCA_WQE_BIND_MW ||
           memchr(opcodes, opcode, sizeof(opcodes));
}

/* A small fence waits only for work on keys, which is done when it starts. */
static uint8_t engine_flags(const QhcaMlx5Wqe *raw)
{
    uint8_t flags = MLX5_GET(wqe_ctrl_seg, raw->bytes, fm_ce_se);

    return (flags & MLX5_WQE_CTRL_CQ_UPDATE ? QHCA_WQE_SIGNALED : 0) |
           (flags & MLX5_WQE_CTRL_SOLICITED ? QHCA_WQE_SOLICITED : 0) |
           ((flags & FENCE_MASK) >= MLX5_FENCE_MODE_FENCE ? QHCA_WQE_FENCE : 0);
}

static QhcaReason lacks(QhcaCard *card, const QhcaQp *qp, const char *segment)
{
    return qhca_wqe_malformed(card, qp, "no room for its %s", segment);
}

static QhcaReason parse_datagram(QhcaCard *card, QhcaQp *qp, QhcaMlx5Wqe *raw,
                                 QhcaSendWqe *wqe)
{
    const uint8_t *segment = qhca_mlx5_wqe_next(raw, MLX5_BYTES(av));
    uint32_t route;
    QhcaAv av;

    if (!segment) {
        return lacks(card, qp, "address vector");
    }
    if (!(MLX5_GET(av, segment, dqp_dct) & MLX5_AV_IS_WHOLE)) {
        return qhca_wqe_malformed(
            card, qp, "a compact address vector, which holds no IP address");
    }
    route = MLX5_GET(av, segment, grh_gid_fl);
    av = (QhcaAv){
        .type = QHCA_AV_ROCE,
        .sl = MLX5_GET(av, segment, stat_rate_sl) >> 1 & QHCA_MAX_SL,
        .traffic_class = MLX5_GET(av, segment, tclass),
        .hop_limit = MLX5_GET(av, segment, hop_limit),
        .flow_label = route & QHCA_FLOW_LABEL_MASK,
        .gid_index = route >> GID_INDEX_SHIFT & GID_INDEX_MASK,
        .udp_source_port = MLX5_GET(av, segment, udp_sport),
    };
    memcpy(av.dmac, MLX5_AT(av, segment, rmac), sizeof(av.dmac));
    memcpy(av.dgid, MLX5_AT(av, segment, rgid), sizeof(av.dgid));
    wqe->datagram.dest_qpn = MLX5_GET(av, segment, dqp_dct) & QHCA_NUMBER_MASK;
    wqe->datagram.qkey = qhca_get_be32(MLX5_AT(av, segment, key));
    return qhca_path_bind(card, &av, &qp->attr.path);
}

static QhcaReason parse_remote(QhcaCard *card, const QhcaQp *qp,
                               QhcaMlx5Wqe *raw, QhcaSendWqe *wqe)
{
    const uint8_t *segment = qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_raddr_seg));

    if (!segment) {
        return lacks(card, qp, "remote address");
    }
    wqe->remote.addr = MLX5_GET64(wqe_raddr_seg, segment, raddr);
    wqe->remote.rkey = MLX5_GET(wqe_raddr_seg, segment, rkey);
    if (!qhca_wqe_has(wqe, QHCA_WQE_IS_ATOMIC)) {
        return QHCA_OK;
    }
    segment = qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_atomic_seg));
    if (!segment) {
        return lacks(card, qp, "operands");
    }
    wqe->remote.swap_add = MLX5_GET64(wqe_atomic_seg, segment, swap_add);
    wqe->remote.compare = MLX5_GET64(wqe_atomic_seg, segment, compare);
    return QHCA_OK;
}

static bool is_inline(const uint8_t *segment)
{
    return qhca_get_be32(segment) & MLX5_DATA_IS_INLINE;
}

/* Takes an inline segment, if one is next. Its bytes follow its length. */
static QhcaReason take_inline(QhcaCard *card, const QhcaQp *qp,
                              QhcaMlx5Wqe *raw, QhcaSendWqe *wqe)
{
    const uint8_t *segment = raw->bytes + raw->position;
    uint32_t length;

    if (raw->position == raw->length || !is_inline(segment)) {
        return QHCA_OK;
    }
    length = qhca_get_be32(segment) & ~MLX5_DATA_IS_INLINE;
    if (!qhca_mlx5_wqe_next(raw,
                            (sizeof(length) + length + MLX5_SEND_WQE_DS - 1) /
                                MLX5_SEND_WQE_DS * MLX5_SEND_WQE_DS)) {
        return qhca_wqe_malformed(card, qp,
                                  "%u inline bytes, but %u bytes in all",
                                  length, raw->length);
    }
    wqe->header_bytes = length;
    return qhca_wqe_check_gathers(card, qp, wqe);
}

/* What it keeps is no longer than the WQE's segments, and so fits wqe->sges. */
static QhcaReason parse_payload(QhcaCard *card, const QhcaQp *qp,
                                QhcaMlx5Wqe *raw, QhcaSendWqe *wqe)
{
    const uint8_t *inline_bytes = raw->bytes + raw->position + sizeof(uint32_t);
    QhcaReason reason = take_inline(card, qp, raw, wqe);
    uint64_t length = wqe->header_bytes;
    const uint8_t *segment;

    if (reason) {
        return reason;
    }
    while ((segment = qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_data_seg)))) {
        if (is_inline(segment)) {
            return qhca_wqe_malformed(card, qp, "inline data after other data");
        }
        wqe->sges[wqe->num_sge] = qhca_mlx5_sge(segment);
        length += wqe->sges[wqe->num_sge++].length;
    }
    memcpy(&wqe->sges[wqe->num_sge], inline_bytes, wqe->header_bytes);
    return qhca_wqe_set_length(card, qp, wqe, length);
}

static QhcaReason parse_message(QhcaCard *card, QhcaQp *qp, QhcaMlx5Wqe *raw,
                                QhcaSendWqe *wqe)
{
    bool is_send = wqe->opcode == QHCA_WQE_SEND ||
                   wqe->opcode == QHCA_WQE_SEND_IMM ||
                   wqe->opcode == QHCA_WQE_SEND_INV;
    QhcaReason reason = QHCA_OK;

    /* One word is either, and the opcode says which is sent. */
    wqe->immediate = MLX5_GET(wqe_ctrl_seg, raw->bytes, imm);
    wqe->invalidate_key = wqe->immediate;
    if (qp->type == QHCA_QP_XRC_INITIATOR) {
        const uint8_t *segment =
            qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_xrc_seg));

        if (!segment) {
            return lacks(card, qp, "SRQ number");
        }
        wqe->xrc_srqn =
            MLX5_GET(wqe_xrc_seg, segment, xrc_srqn) & QHCA_NUMBER_MASK;
    }
    if (qhca_qp_is_datagram(qp)) {
        reason = parse_datagram(card, qp, raw, wqe);
    } else if (!is_send) {
        reason = parse_remote(card, qp, raw, wqe);
    }
    return reason ? reason : parse_payload(card, qp, raw, wqe);
}

static QhcaReason parse(QhcaCard *card, QhcaQp *qp, QhcaMlx5Wqe *raw,
                        QhcaSendWqe *wqe)
{
    uint8_t modifier =
        MLX5_GET(wqe_ctrl_seg, raw->bytes, opmod_idx_opcode) >> 24;
    uint8_t opcode = engine_opcode(raw->opcode);
    QhcaReason reason = qhca_mlx5_check_wqe(card, &qp->sq.work, raw);

    if (reason) {
        return reason;
    }
    if (!opcode || modifier) {
        return qhca_refuse(
            card, QHCA_REASON_WQE_BAD_OPCODE,
            "QP 0x%x: the card has no opcode 0x%x with modifier 0x%x",
            qp->object.number, raw->opcode, modifier);
    }
    if (opcode == QHCA_WQE_CHANGE_KEY) {
        return qhca_mlx5_parse_umr(card, qp, raw, engine_flags(raw), wqe);
    }
    reason = qhca_wqe_set_opcode(card, qp, wqe, opcode);
    if (!reason) {
        reason = qhca_wqe_set_flags(card, qp, wqe, engine_flags(raw));
    }
    return reason || opcode == QHCA_WQE_NOP ? reason :
                                              parse_message(card, qp, raw, wqe);
}

static QhcaReason take(QhcaCard *card, QhcaQp *qp, QhcaMlx5Wqe *raw,
                       QhcaSendWqe *wqe)
{
    QhcaReason reason = qhca_mlx5_take_wqe(card, &qp->sq.work, raw);

    if (!reason) {
        wqe->wr_id =
            (uint64_t)raw->opcode << QHCA_MLX5_WR_ID_OPCODE_SHIFT | raw->index;
    }
    return reason;
}

QhcaReason qhca_mlx5_fetch_send(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaMlx5Wqe raw;
    QhcaReason reason = take(card, qp, &raw, wqe);

    if (!reason) {
        wqe->reason = parse(card, qp, &raw, wqe);
    }
    return reason;
}

QhcaReason qhca_mlx5_fetch_send_to_flush(QhcaCard *card, QhcaQp *qp,
                                         QhcaSendWqe *wqe)
{
    QhcaMlx5Wqe raw;
    QhcaReason reason = take(card, qp, &raw, wqe);

    if (!reason) {
        wqe->opcode = engine_opcode(raw.opcode);
    }
    return reason;
}
