/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reporting the WQEs that the card reads, and the CQEs that it writes. */
#include "decoder.h"
#include "face/mlx5/layout/macsec.h"

#define SEGMENT_BYTES MLX5_SEND_WQE_DS
#define MAX_SEGMENTS (MLX_MAX_WQE_BYTES / SEGMENT_BYTES)

/* The part of a WQE that is still to be decoded. */
typedef struct Reader {
    const uint8_t *at;
    size_t left;
    bool too_short;
} Reader;

/* If the WQE ends before, this gives zeroes. */
static const uint8_t *take(Reader *reader, size_t bytes)
{
    static const uint8_t zeroes[MLX5_BYTES(av)];

    bytes = (bytes + SEGMENT_BYTES - 1) / SEGMENT_BYTES * SEGMENT_BYTES;
    if (bytes > reader->left) {
        reader->left = 0;
        reader->too_short = true;
        return zeroes;
    }
    reader->left -= bytes;
    reader->at += bytes;
    return reader->at - bytes;
}

Sge mlx_decode_sge(const uint8_t *segment)
{
    uint32_t count = MLX5_GET(wqe_data_seg, segment, byte_count);

    return (Sge){ MLX5_GET64(wqe_data_seg, segment, addr),
                  count & ~MLX5_DATA_IS_INLINE,
                  MLX5_GET(wqe_data_seg, segment, lkey) };
}

static bool is_stamped(const MlxRing *sq, const uint8_t *wqe)
{
    uint16_t index = MLX5_GET(wqe_ctrl_seg, wqe, opmod_idx_opcode) >> 8;

    return index == (uint16_t)sq->next &&
           MLX5_GET(wqe_ctrl_seg, wqe, qpn_ds) >> 8 == sq->number;
}

static uint32_t claimed_bytes(const uint8_t *wqe)
{
    uint8_t segments = MLX5_GET(wqe_ctrl_seg, wqe, qpn_ds);

    return (segments == MAX_SEGMENTS ? segments : segments % MAX_SEGMENTS) *
           SEGMENT_BYTES;
}

uint32_t mlx_wqe_blocks(const MlxRing *sq, const uint8_t *wqe)
{
    return is_stamped(sq, wqe) ?
               (claimed_bytes(wqe) + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB :
               1;
}

/* 0 if it moves no data. */
static unsigned transfer_of(uint8_t opcode)
{
    switch (opcode) {
    case MLX5_OPCODE_SEND:
    case MLX5_OPCODE_SEND_IMM:
    case MLX5_OPCODE_SEND_INVAL:
    case MLX5_OPCODE_LSO:
        return QHCA_WQE_SEND;
    case MLX5_OPCODE_RDMA_WRITE:
    case MLX5_OPCODE_RDMA_WRITE_IMM:
        return QHCA_WQE_WRITE;
    case MLX5_OPCODE_RDMA_READ:
        return QHCA_WQE_READ;
    case MLX5_OPCODE_ATOMIC_CS:
    case MLX5_OPCODE_ATOMIC_FA:
        return QHCA_WQE_FETCH_ADD;
    default:
        return 0;
    }
}

static void decode_headers(const MlxRing *sq, Reader *reader, SendWork *send)
{
    const uint8_t *segment;

    if (sq->raw) {
        uint16_t headers = qhca_get_be16(
            MLX5_AT(wqe_eth_seg, take(reader, SEGMENT_BYTES), inline_hdr));

        take(reader, MAX(headers, 2) - 2); /* the first two came with that */
        return;
    }
    if (sq->service == MLX5_QP_ST_XRC) {
        send->xrc_srqn =
            MLX5_GET(wqe_xrc_seg, take(reader, SEGMENT_BYTES), xrc_srqn);
    }
    if (sq->service == MLX5_QP_ST_UD || sq->service == MLX5_QP_ST_QP1) {
        take(reader, MLX5_BYTES(av));
    } else if (send->opcode != QHCA_WQE_SEND) {
        segment = take(reader, SEGMENT_BYTES);
        send->remote_addr = MLX5_GET64(wqe_raddr_seg, segment, raddr);
        send->rkey = MLX5_GET(wqe_raddr_seg, segment, rkey);
    }
    if (send->opcode == QHCA_WQE_FETCH_ADD) {
        take(reader, MLX5_BYTES(wqe_atomic_seg));
    }
}

static void decode_data(Reader *reader, SendWork *send, Sge sges[MAX_SEGMENTS])
{
    while (reader->left) {
        bool is_inline = qhca_get_be32(reader->at) & MLX5_DATA_IS_INLINE;
        Sge sge = mlx_decode_sge(reader->at);

        send->length += sge.length;
        take(reader, is_inline ? sizeof(uint32_t) + sge.length : SEGMENT_BYTES);
        if (!is_inline) {
            sges[send->num_sges++] = sge;
        }
    }
    send->sges = sges;
}

/* It writes as a READ does, to one buffer. */
static void decode_aso(Reader *reader, SendWork *send, Sge *sge)
{
    const uint8_t *segment;

    take(reader, MLX5_BYTES(wqe_ctrl_seg));
    segment = take(reader, MLX5_ASO_SEGMENT_BYTES);
    *sge = (Sge){ qhca_get_be64(segment + MLX5_ASO_ADDRESS_OFFSET) ^
                      MLX5_ASO_READS,
                  MLX5_BYTES(macsec_aso),
                  qhca_get_be32(segment + MLX5_ASO_KEY_OFFSET) };
    send->opcode = QHCA_WQE_READ;
    send->sges = sge;
    send->num_sges = !(sge->addr & MLX5_ASO_READS);
}

static bool asks_for_macsec(const uint8_t *wqe)
{
    return MLX5_GET(wqe_eth_seg, wqe + MLX5_BYTES(wqe_ctrl_seg),
                    flow_table_metadata) &
           MLX5_ETH_WQE_FT_META_MACSEC;
}

/* A CQE repeats the opcode, so that serves as the wr_id. */
void mlx_decode_send(MlxDecoder *decoder, const MlxEntry *wqe)
{
    const MlxRing *sq = wqe->ring;
    uint8_t opcode = MLX5_GET(wqe_ctrl_seg, wqe->bytes, opmod_idx_opcode);
    SendWork send = { .id = { QUEUE_SQ, sq->number, (uint16_t)sq->next,
                              opcode } };
    Reader reader = { wqe->bytes, claimed_bytes(wqe->bytes) };
    Sge sges[MAX_SEGMENTS];

    if (!is_stamped(sq, wqe->bytes)) {
        send.id.wr_id = 0;
        send.forbidden = "it names another queue or place";
    } else if (!reader.left || reader.left > wqe->length) {
        send.forbidden = "it is empty, or longer than was posted";
    } else if (opcode == MLX5_OPCODE_UMR) {
        mlx_decode_umr(decoder->oracle, send, wqe->bytes, reader.left);
        return;
    } else if (opcode == MLX5_OPCODE_ACCESS_ASO && sq->raw) {
        decode_aso(&reader, &send, sges);
    } else if (transfer_of(opcode)) {
        oracle_fetch_frame(decoder->oracle, wqe->bytes, reader.left,
                           sq->raw && asks_for_macsec(wqe->bytes));
        send.opcode = transfer_of(opcode);
        take(&reader, MLX5_BYTES(wqe_ctrl_seg));
        decode_headers(sq, &reader, &send);
        decode_data(&reader, &send, sges);
    }
    if (reader.too_short) {
        send.opcode = 0;
        send.forbidden = "it ends within a segment";
    }
    oracle_fetch_send(decoder->oracle, &send);
}

void mlx_decode_receive(MlxDecoder *decoder, const MlxEntry *wqe)
{
    MlxRing *ring = wqe->ring;
    WorkId id = { ring->kind, ring->number, (uint16_t)ring->next };
    Reader reader = { wqe->bytes, wqe->length };
    Sge sges[MAX_SEGMENTS];
    unsigned count = 0;

    if (ring->kind == QUEUE_SRQ) {
        id.index = ring->next_slot;
        ring->next_slot =
            MLX5_GET(wqe_srq_next_seg, take(&reader, SEGMENT_BYTES),
                     next_wqe_index) %
            (1U << ring->log_entries);
    }
    ring->holds_receive = ring->raw;
    while (reader.left && mlx_decode_sge(reader.at).key != MLX5_LIST_END_KEY) {
        sges[count++] = mlx_decode_sge(take(&reader, SEGMENT_BYTES));
    }
    oracle_fetch_receive(decoder->oracle, id, sges, count);
}

static MlxRing *find_xrc_srq(MlxDecoder *decoder, uint32_t user_index)
{
    FOR_EACH(ring, decoder->rings) {
        if (ring->live && ring->kind == QUEUE_SRQ && ring->cqn &&
            ring->user_index == user_index) {
            return ring;
        }
    }
    return NULL;
}

/* The CQE of a frame names no queue. */
static MlxRing *find_frame_rq(MlxDecoder *decoder, uint32_t cqn)
{
    MlxRing *found = NULL;

    FOR_EACH(ring, decoder->rings) {
        if (!ring->live || !ring->holds_receive || ring->cqn != cqn) {
            continue;
        }
        if (found) {
            oracle_stand_down(decoder->oracle,
                              "two RQs of one CQ wait for frames");
        }
        found = ring;
    }
    return found;
}

/* The ring that a CQE is for, or NULL. @cqn becomes the CQ of that ring. */
static MlxRing *source_of(MlxDecoder *decoder, const uint8_t *cqe,
                          uint32_t *cqn)
{
    unsigned kind = MLX5_GET(cqe64, cqe, op_own) >> 4;
    uint32_t number = MLX5_GET(cqe64, cqe, sop_drop_qpn) & QHCA_NUMBER_MASK;
    const MlxQp *qp = mlx_find_qp(decoder, number);
    MlxRing *ring;

    if (kind == MLX5_CQE_REQ || kind == MLX5_CQE_REQ_ERR) {
        ring = mlx_find_ring(decoder, QUEUE_SQ, number);
    } else if (kind == MLX5_CQE_RESP_SEND && MLX5_GET(cqe64, cqe, hds_ip_ext)) {
        ring = find_frame_rq(decoder, *cqn);
    } else if (qp && qp->service == MLX5_QP_ST_XRC) {
        ring = find_xrc_srq(decoder, MLX5_GET(cqe64, cqe, srqn));
    } else if (qp && qp->srqn) {
        *cqn = qp->recv_cq;
        return mlx_find_ring(decoder, QUEUE_SRQ, qp->srqn);
    } else {
        ring = mlx_find_ring(decoder, QUEUE_RQ, number);
    }
    *cqn = ring ? ring->cqn : 0;
    return ring;
}

static unsigned status_of(const uint8_t *cqe)
{
    if (MLX5_GET(cqe64, cqe, op_own) >> 4 < MLX5_CQE_REQ_ERR) {
        return QHCA_WC_SUCCESS;
    }
    return MLX5_GET(err_cqe, cqe, syndrome) == MLX5_CQE_SYNDROME_WR_FLUSH_ERR ?
               QHCA_WC_WR_FLUSH_ERR :
               QHCA_WC_GENERAL_ERR;
}

void mlx_decode_completion(MlxDecoder *decoder, const MlxEntry *entry)
{
    const uint8_t *cqe = entry->bytes;
    unsigned kind = MLX5_GET(cqe64, cqe, op_own) >> 4;
    Completion completion = {
        .cqn = entry->ring->number,
        .status = status_of(cqe),
        .invalidates = kind == MLX5_CQE_RESP_SEND_INV,
        .invalidated_key = MLX5_GET(cqe64, cqe, immediate),
    };
    MlxRing *ring;

    if (kind == MLX5_CQE_RESIZE_CQ) {
        return;
    }
    ring = source_of(decoder, cqe, &completion.cqn);
    if (decoder->oracle->down) {
        return;
    }
    if (!ring || completion.cqn != entry->ring->number) {
        fuzz_finding("one completion",
                     "CQ 0x%x: a CQE is for no queue of its own",
                     entry->ring->number);
    }
    ring->holds_receive = false;
    completion.work = (WorkId){
        ring->kind, ring->number, MLX5_GET(cqe64, cqe, wqe_counter),
        ring->kind == QUEUE_SQ ? MLX5_GET(cqe64, cqe, sop_drop_qpn) >> 24 : 0
    };
    oracle_complete(decoder->oracle, &completion);
}
