/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The WQEs of Ethernet's SQs. */
#include "face/mlx5/eth/queue.h"
#include "face/mlx5/macsec/macsec.h"
#include "wire/offload.h"

#define HEADER_BYTES_IN_SEGMENT 2
#define INLINE_LENGTH_BYTES 4
#define CHECKSUM_FLAGS (MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM)

/* The start of the frame, as far as the WQE itself holds it. */
typedef struct InlineBytes {
    uint32_t length;
    uint8_t bytes[QHCA_MLX5_MAX_WQE_BYTES];
} InlineBytes;

/*
 * Takes @length bytes, of which the first @in_segment end the segment that was
 * just read. The rest follow it, and are padded to whole segments.
 */
static QhcaReason take_inline(QhcaCard *card, const QhcaQp *qp,
                              QhcaMlx5Wqe *raw, uint32_t length,
                              uint32_t in_segment, InlineBytes *start)
{
    uint32_t beyond = length + MLX5_SEND_WQE_DS - 1 - in_segment;
    const uint8_t *rest =
        qhca_mlx5_wqe_next(raw, beyond - beyond % MLX5_SEND_WQE_DS);

    if (!rest) {
        return qhca_wqe_malformed(card, qp,
                                  "%u bytes, too few for %u inline ones",
                                  raw->length, length);
    }
    memcpy(start->bytes + start->length, rest - in_segment, length);
    start->length += length;
    return QHCA_OK;
}

static QhcaReason parse_offloads(QhcaCard *card, const QhcaQp *qp,
                                 const uint8_t *eth, bool large,
                                 QhcaSendWqe *wqe)
{
    uint32_t flags = MLX5_GET(wqe_eth_seg, eth, cs_flags);

    if (flags & ~CHECKSUM_FLAGS) {
        return qhca_wqe_malformed(
            card, qp, "the checksum flags 0x%x, which the card lacks",
            flags & ~CHECKSUM_FLAGS);
    }
    wqe->frame.checksums =
        (flags & MLX5_ETH_WQE_L3_CSUM ? QHCA_CHECKSUM_IP : 0) |
        (flags & MLX5_ETH_WQE_L4_CSUM ? QHCA_CHECKSUM_TRANSPORT : 0);
    /* A process could otherwise send under the kernel's SAs. */
    if (qp->privileged) {
        wqe->frame.metadata = MLX5_GET(wqe_eth_seg, eth, flow_table_metadata);
        wqe->frame.needs_macsec =
            wqe->frame.metadata & MLX5_ETH_WQE_FT_META_MACSEC;
    }
    wqe->frame.mss = large ? MLX5_GET(wqe_eth_seg, eth, mss) : 0;
    return large && !wqe->frame.mss ?
               qhca_wqe_malformed(card, qp, "the opcode LSO, but an MSS of 0") :
               QHCA_OK;
}

static QhcaReason parse_data(QhcaCard *card, const QhcaQp *qp, QhcaMlx5Wqe *raw,
                             InlineBytes *start, QhcaSendWqe *wqe)
{
    QhcaReason reason = QHCA_OK;
    const uint8_t *segment;
    uint64_t length = 0;

    while (!reason &&
           (segment = qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_data_seg)))) {
        QhcaSge sge = qhca_mlx5_sge(segment);

        if (!(MLX5_GET(wqe_data_seg, segment, byte_count) &
              MLX5_DATA_IS_INLINE)) {
            wqe->sges[wqe->num_sge++] = sge;
            length += sge.length;
        } else if (wqe->num_sge || wqe->frame.mss) {
            reason = qhca_wqe_malformed(
                card, qp, "inline data after a pointer, or in an LSO");
        } else {
            reason = take_inline(card, qp, raw, sge.length,
                                 MLX5_SEND_WQE_DS - INLINE_LENGTH_BYTES, start);
        }
    }
    if (reason) {
        return reason;
    }
    wqe->header_bytes = start->length;
    memcpy(&wqe->sges[wqe->num_sge], start->bytes, start->length);
    return qhca_wqe_set_length(card, qp, wqe, length + start->length);
}

static QhcaReason parse_frames(QhcaCard *card, const QhcaQp *qp,
                               QhcaMlx5Wqe *raw, QhcaSendWqe *wqe)
{
    const uint8_t *eth = qhca_mlx5_wqe_next(raw, MLX5_BYTES(wqe_eth_seg));
    InlineBytes start;
    QhcaReason reason;

    if (!eth) {
        return qhca_wqe_malformed(card, qp, "no Ethernet segment");
    }
    start.length = 0;
    reason = parse_offloads(card, qp, eth, raw->opcode == MLX5_OPCODE_LSO, wqe);
    if (!reason) {
        reason = take_inline(
            card, qp, raw, qhca_get_be16(MLX5_AT(wqe_eth_seg, eth, inline_hdr)),
            HEADER_BYTES_IN_SEGMENT, &start);
    }
    return reason ? reason : parse_data(card, qp, raw, &start, wqe);
}

static QhcaReason parse(QhcaCard *card, const QhcaQp *qp, QhcaMlx5Wqe *raw,
                        QhcaSendWqe *wqe)
{
    QhcaReason reason = qhca_mlx5_check_wqe(card, &qp->sq.work, raw);

    if (reason) {
        return reason;
    }
    if (MLX5_GET(wqe_ctrl_seg, raw->bytes, fm_ce_se) &
        MLX5_WQE_CTRL_CQ_UPDATE) {
        wqe->flags = QHCA_WQE_SIGNALED;
    }
    switch (raw->opcode) {
    case MLX5_OPCODE_NOP:
        wqe->opcode = QHCA_WQE_NOP;
        return QHCA_OK;
    case MLX5_OPCODE_ACCESS_ASO:
        /* It is done here and now, which leaves only its completion. */
        wqe->opcode = QHCA_WQE_NOP;
        return qhca_mlx5_access_aso(card, qp, raw);
    case MLX5_OPCODE_SEND:
    case MLX5_OPCODE_LSO:
        wqe->opcode = QHCA_WQE_SEND;
        return parse_frames(card, qp, raw, wqe);
    default:
        return qhca_refuse(card, QHCA_REASON_WQE_BAD_OPCODE,
                           "QP 0x%x: an SQ of Ethernet cannot run opcode 0x%x",
                           qp->object.number, raw->opcode);
    }
}

QhcaReason qhca_mlx5_fetch_frames(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    QhcaMlx5Wqe raw;
    QhcaReason reason = qhca_mlx5_take_wqe(card, &qp->sq.work, &raw);

    if (!reason) {
        wqe->wr_id =
            (uint64_t)raw.opcode << QHCA_MLX5_WR_ID_OPCODE_SHIFT | raw.index;
        wqe->reason = parse(card, qp, &raw, wqe);
    }
    return reason;
}
