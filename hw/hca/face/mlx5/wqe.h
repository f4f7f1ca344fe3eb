/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the decoders of WQEs share. */
#ifndef QHCA_HCA_FACE_MLX5_WQE_H
#define QHCA_HCA_FACE_MLX5_WQE_H

#include "face/mlx5/ring.h"
#include "queue/qp.h"

/* The card's own copy of a send WQE, and how far it has been decoded. */
typedef struct QhcaMlx5Wqe {
    uint16_t index; /* of its first block */
    uint8_t opcode;
    uint32_t length;
    uint32_t position;
    uint8_t bytes[QHCA_MLX5_MAX_WQE_BYTES];
} QhcaMlx5Wqe;

/*
 * Copies the next WQE of an SQ that has blocks posted, and takes it from the
 * ring. It refuses only if DMA fails. The position is after the control
 * segment.
 */
QhcaReason qhca_mlx5_take_wqe(QhcaCard *card, QhcaWorkQueue *work,
                              QhcaMlx5Wqe *raw);
/* Refuses a WQE whose control segment does not fit its place in the ring. */
QhcaReason qhca_mlx5_check_wqe(QhcaCard *card, const QhcaWorkQueue *work,
                               const QhcaMlx5Wqe *raw);

/* Moves past the next @bytes, and gives them; NULL if the WQE ends before. */
static inline const uint8_t *qhca_mlx5_wqe_next(QhcaMlx5Wqe *raw,
                                                uint32_t bytes)
{
    if (bytes > raw->length - raw->position) {
        return NULL;
    }
    raw->position += bytes;
    return raw->bytes + raw->position - bytes;
}

static inline QhcaSge qhca_mlx5_sge(const uint8_t *segment)
{
    return (QhcaSge){
        .addr = MLX5_GET64(wqe_data_seg, segment, addr),
        .length =
            MLX5_GET(wqe_data_seg, segment, byte_count) & ~MLX5_DATA_IS_INLINE,
        .key = MLX5_GET(wqe_data_seg, segment, lkey),
    };
}

/* Decodes the rest of a UMR WQE, with its opcode and @flags. */
QhcaReason qhca_mlx5_parse_umr(QhcaCard *card, const QhcaQp *qp,
                               QhcaMlx5Wqe *raw, uint8_t flags,
                               QhcaSendWqe *wqe);

/* The rights that an mkc gives. */
uint32_t qhca_mlx5_key_rights(const uint8_t *mkc);

/* Whether a send WQE of this face can decode to this opcode of the engine. */
bool qhca_mlx5_has_opcode(uint8_t opcode);
/* Readies a watch that has been loaded. False if its period is impossible. */
bool qhca_mlx5_restore_watch(QhcaMlx5Ring *ring);

/* A wr_id holds what the CQE must repeat: the opcode, and the WQE's place. */
#define QHCA_MLX5_WR_ID_OPCODE_SHIFT 16

#endif
