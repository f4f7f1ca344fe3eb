/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encoding the work that a process or a kernel user posts. */
#include "side.h"

#define UNKNOWN_OPCODE 0x2f
#define HEADER_BYTES 10
/* Leaves room for the headers of any WQE, and for all its SGEs. */
#define MAX_HEADER_BYTES 400

void mlx_post_edited(DrvRing *sq, uint32_t number, const MlxWqe *wqe,
                     const Patch *patch, unsigned copies)
{
    uint8_t bytes[UINT8_MAX + 1];
    size_t length = MIN(wqe->length, sizeof(bytes));

    for (unsigned i = 0; i < copies; i++) {
        uint32_t first = sq->index;

        mlx_push(sq, number, *wqe, 0);
        if (patch->how % 8) {
            /* Only the block that the edit falls into needs copying. */
            size_t at =
                patch->at % length / MLX5_SEND_WQE_BB * MLX5_SEND_WQE_BB;
            uint64_t slot = drv_ring_slot(sq, first + at / MLX5_SEND_WQE_BB);

            drv_buf_read(sq->buf, slot, bytes + at, MLX5_SEND_WQE_BB);
            patch_apply(patch, bytes, length);
            drv_buf_write(sq->buf, slot, bytes + at, MLX5_SEND_WQE_BB);
        }
    }
}

/* The inline flag chooses the form of the other type of window, or of key. */
static MlxUmr umr_for(Side *side, const Object *qp, const DrvWr *wr,
                      struct qhca_sge *range)
{
    uint32_t key = wr->opcode == QHCA_WQE_BIND_MW ? wr->bind.new_key :
                   wr->opcode == QHCA_WQE_REG_MR  ? wr->reg.new_key :
                                                    wr->invalidate_key;
    bool type_1 =
        (key ^ SIDE_PICK(side, MR, KEY_WINDOW_1)->number) <= QHCA_KEY_TAG_MASK;
    bool other_form = wr->inline_data;
    unsigned type = type_1 != other_form ? 1 : 2;
    MlxUmr umr;

    if (wr->opcode == QHCA_WQE_LOCAL_INV) {
        return (side_owner(side, qp) == OWNER_KERNEL) != other_form ?
                   mlx_umr_invalidate(key) :
                   mlx_umr_bind(key, type_1 ? 1 : 2, NULL, 0);
    }
    if (wr->opcode == QHCA_WQE_BIND_MW) {
        *range = (struct qhca_sge){ wr->bind.addr, wr->bind.length,
                                    wr->bind.mr_key };
        return mlx_umr_bind(key, type, range->length ? range : NULL,
                            wr->bind.access);
    }
    umr = mlx_umr_fast_register(key, SIDE_PICK(side, MR, KEY_FAST)->mr->buf,
                                wr->reg.access);
    umr.iova = wr->reg.iova;
    umr.length = wr->reg.length;
    umr.flags ^= other_form ? MLX5_UMR_INLINE : 0;
    return umr;
}

/* Also those of no bytes, which the drivers leave out. */
static void add_sges(MlxWqe *wqe, const struct qhca_sge *sges, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        mlx_wqe_add_sge(wqe, sges[i]);
    }
}

/* As UCX does: inline bytes, and then pointers. */
static MlxWqe send_with_header(const DrvQp *qp, DrvWr wr)
{
    static const uint8_t header[HEADER_BYTES];
    MlxWqe wqe;

    wr.opcode = wr.av ? QHCA_WQE_SEND : QHCA_WQE_WRITE;
    wr.inline_length = wr.inline_data ?
                           MIN(wr.inline_length, MAX_HEADER_BYTES) :
                           sizeof(header);
    wr.inline_data = wr.inline_data ? wr.inline_data : header;
    wqe = mlx_encode_send(qp, &wr);
    add_sges(&wqe, wr.sges, wr.num_sge);
    return wqe;
}

/* What this face lacks of the native opcodes stands for what only it has. */
static MlxWqe encode(Side *side, const Object *qp, DrvWr wr)
{
    unsigned flags =
        (wr.unsignaled ? 0 : MLX5_WQE_CTRL_CQ_UPDATE) |
        (wr.flags & QHCA_WQE_SOLICITED ? MLX5_WQE_CTRL_SOLICITED : 0) |
        (wr.flags & QHCA_WQE_FENCE ? MLX5_FENCE_MODE_FENCE : 0);
    struct qhca_sge range;
    MlxWqe wqe;
    MlxUmr umr;

    switch (wr.opcode) {
    case QHCA_WQE_SEND ... QHCA_WQE_FETCH_ADD:
        return mlx_encode_send(qp->qp, &wr);
    case QHCA_WQE_LOCAL_INV ... QHCA_WQE_REG_MR:
        umr = umr_for(side, qp, &wr, &range);
        wqe = mlx_encode_umr(side->drv, &umr);
        MLX5_SET(wqe_ctrl_seg, wqe.bytes, fm_ce_se, flags);
        return wqe;
    case QHCA_WQE_FLUSH:
        NARRATE("      as a NOP");
        return mlx_wqe(MLX5_OPCODE_NOP, flags, 0);
    case QHCA_WQE_ATOMIC_WRITE:
        NARRATE("      as a message with an inline header");
        return send_with_header(qp->qp, wr);
    default:
        NARRATE("      as an opcode that the card lacks");
        return mlx_wqe(wr.opcode ? UNKNOWN_OPCODE : MLX5_OPCODE_LSO, flags, 0);
    }
}

void mlx_post_send(Side *side, const Object *qp, const DrvWr *wr,
                   const SendStep *step)
{
    bool datagram = qp->qp->type == QHCA_QP_UD || qp->qp->type == QHCA_QP_GSI;
    DrvWr addressed = *wr;
    struct qhca_av av;
    MlxWqe wqe;

    if (datagram && !wr->av) {
        av = side_av(side, wr->datagram.ah);
        addressed.av = &av;
    }
    wqe = encode(side, qp, addressed);
    mlx_post_edited(&qp->qp->sq, qp->number, &wqe, &step->patch,
                    1 + step->copies % MAX_COPIES);
    if (step->no_doorbell % 2 == 0) {
        mlx_ring_sq(side->drv, qp->uar, qp->number);
    }
}

/* A link may lead on, back to its own slot, past a slot or out of the ring. */
void mlx_post_receive(Side *side, const Object *qp, const SgeList *buffers,
                      const ReceiveStep *step)
{
    static const uint16_t links[] = { 1, 0, 2, 0x101, UINT16_MAX };
    DrvRing *ring = receive_ring(side, qp);

    for (unsigned copy = 0; copy <= step->copies % MAX_COPIES; copy++) {
        MlxWqe slot = { 0 };
        size_t length;

        if (!qp->qp->rq.buf) {
            MLX5_SET(wqe_srq_next_seg,
                     mlx_wqe_add(&slot, MLX5_BYTES(wqe_srq_next_seg)),
                     next_wqe_index,
                     ring->index + PICK(links, step->sges / 10));
        }
        add_sges(&slot, buffers->at, buffers->count);
        mlx_wqe_add_sge(&slot, (struct qhca_sge){ .lkey = MLX5_LIST_END_KEY });
        length = MIN(slot.length, 1U << ring->log_stride);
        patch_apply(&step->patch, slot.bytes, length);
        drv_buf_write(ring->buf, drv_ring_slot(ring, ring->index++), slot.bytes,
                      length);
    }
    mlx_record_set(ring, MLX5_RCV_DBR, ring->index & UINT16_MAX);
}

/* By default, all of a frame's headers are inline. */
static MlxWqe encode_frame(Side *side, const Object *sq, const NicFrame *frame,
                           const FrameStep *step)
{
    bool segments = step->action % NUM_FRAME_ACTIONS == FRAME_SEGMENT;
    size_t inlined =
        step->headers ? MIN(step->headers - 1, frame->length) : frame->payload;
    SgeList sges = frame_store(side, sq, step, frame, inlined);
    MlxWqe wqe = nic_wqe(segments ? MLX5_OPCODE_LSO : MLX5_OPCODE_SEND,
                         frame->bytes, inlined);

    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), cs_flags, step->flags << 6);
    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), mss,
             (step->flags / 8 + 1) % 32 * 200);
    /* rdma-core puts what a program wants inline into a segment of its own. */
    if (step->sges >= 128) {
        mlx_wqe_add_inline(&wqe, frame->bytes, step->sges - 128);
    }
    add_sges(&wqe, sges.at, sges.count);
    return wqe;
}

void mlx_post_frames(Side *side, const Object *sq, const NicFrame *frame,
                     const FrameStep *step)
{
    MlxWqe wqe = step->action % NUM_FRAME_ACTIONS == FRAME_NOP ?
                     mlx_wqe(MLX5_OPCODE_NOP, 0, 0) :
                     encode_frame(side, sq, frame, step);

    MLX5_SET(wqe_ctrl_seg, wqe.bytes, fm_ce_se,
             step->flags & FRAME_UNSIGNALED ? 0 : MLX5_WQE_CTRL_CQ_UPDATE);
    mlx_post_edited(&sq->qp->sq, sq->number, &wqe, &step->wqe,
                    1 + step->copies % MAX_COPIES);
    if (step->copies < FRAME_NO_DOORBELL) {
        mlx_ring_sq(side->drv, sq->uar, sq->number);
    }
}
