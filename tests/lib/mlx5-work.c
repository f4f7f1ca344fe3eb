/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Posting work to an mlx5 card, and polling for its completion. */
#include "mlx5.h"

#define GID_INDEX_SHIFT 20
#define CQE_SOLICITED 0x2
#define CQE_HAS_VLAN 0x1
#define CQE_HAS_GRH (1U << 28)

typedef struct MlxOwner {
    struct MlxOwner *next;
    uint32_t user_index;
    DrvQp *qp;
    DrvSrq *srq;
} MlxOwner;

static const uint8_t opcodes[] = {
    [QHCA_WQE_SEND] = MLX5_OPCODE_SEND,
    [QHCA_WQE_SEND_IMM] = MLX5_OPCODE_SEND_IMM,
    [QHCA_WQE_SEND_INV] = MLX5_OPCODE_SEND_INVAL,
    [QHCA_WQE_WRITE] = MLX5_OPCODE_RDMA_WRITE,
    [QHCA_WQE_WRITE_IMM] = MLX5_OPCODE_RDMA_WRITE_IMM,
    [QHCA_WQE_READ] = MLX5_OPCODE_RDMA_READ,
    [QHCA_WQE_COMPARE_SWAP] = MLX5_OPCODE_ATOMIC_CS,
    [QHCA_WQE_FETCH_ADD] = MLX5_OPCODE_ATOMIC_FA,
};

uint8_t *mlx_wqe_add(MlxWqe *wqe, size_t length)
{
    uint8_t *segment = wqe->bytes + wqe->length;

    wqe->length +=
        (length + MLX5_SEND_WQE_DS - 1) / MLX5_SEND_WQE_DS * MLX5_SEND_WQE_DS;
    g_assert_cmpuint(wqe->length, <=, sizeof(wqe->bytes));
    return segment;
}

MlxWqe mlx_wqe(unsigned opcode, unsigned flags, uint32_t immediate)
{
    MlxWqe wqe = { MLX5_BYTES(wqe_ctrl_seg) };

    MLX5_SET(wqe_ctrl_seg, wqe.bytes, opmod_idx_opcode, opcode);
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, fm_ce_se, flags);
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, imm, immediate);
    return wqe;
}

void mlx_wqe_add_sge(MlxWqe *wqe, struct qhca_sge sge)
{
    uint8_t *segment = mlx_wqe_add(wqe, MLX5_BYTES(wqe_data_seg));

    MLX5_SET(wqe_data_seg, segment, byte_count, sge.length);
    MLX5_SET(wqe_data_seg, segment, lkey, sge.lkey);
    MLX5_SET64(wqe_data_seg, segment, addr, sge.addr);
}

void mlx_wqe_add_inline(MlxWqe *wqe, const void *data, size_t length)
{
    uint8_t *segment = mlx_wqe_add(wqe, sizeof(uint32_t) + length);

    qhca_put_be32(segment, MLX5_DATA_IS_INLINE | length);
    memcpy(segment + sizeof(uint32_t), data, length);
}

static void add_datagram(MlxWqe *wqe, const DrvWr *wr)
{
    uint8_t *av = mlx_wqe_add(wqe, MLX5_BYTES(av));

    qhca_put_be32(MLX5_AT(av, av, key), wr->datagram.qkey);
    MLX5_SET(av, av, dqp_dct, MLX5_AV_IS_WHOLE | wr->datagram.dest_qpn);
    MLX5_SET(av, av, stat_rate_sl, wr->av->sl << 1);
    MLX5_SET(av, av, udp_sport, wr->av->udp_source_port);
    MLX5_SET(av, av, tclass, wr->av->traffic_class);
    MLX5_SET(av, av, hop_limit, wr->av->hop_limit);
    MLX5_SET(av, av, grh_gid_fl,
             wr->av->gid_index << GID_INDEX_SHIFT | wr->av->flow_label);
    memcpy(MLX5_AT(av, av, rmac), wr->av->dmac, sizeof(wr->av->dmac));
    memcpy(MLX5_AT(av, av, rgid), wr->av->dgid, sizeof(wr->av->dgid));
}

static void add_remote(MlxWqe *wqe, const DrvWr *wr)
{
    uint8_t *segment = mlx_wqe_add(wqe, MLX5_BYTES(wqe_raddr_seg));

    MLX5_SET64(wqe_raddr_seg, segment, raddr, wr->remote.addr);
    MLX5_SET(wqe_raddr_seg, segment, rkey, wr->remote.rkey);
    if (wr->opcode > QHCA_WQE_READ) {
        segment = mlx_wqe_add(wqe, MLX5_BYTES(wqe_atomic_seg));
        MLX5_SET64(wqe_atomic_seg, segment, swap_add, wr->remote.swap_add);
        MLX5_SET64(wqe_atomic_seg, segment, compare, wr->remote.compare);
    }
}

/* An SGE of no bytes is left out, since to hardware that length is 2 GiB. */
static void add_sges(MlxWqe *wqe, const struct qhca_sge *sges, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (sges[i].length) {
            mlx_wqe_add_sge(wqe, sges[i]);
        }
    }
}

MlxWqe mlx_encode_send(const DrvQp *qp, const DrvWr *wr)
{
    MlxWqe wqe = mlx_wqe(
        opcodes[wr->opcode],
        (wr->unsignaled ? 0 : MLX5_WQE_CTRL_CQ_UPDATE) |
            (wr->flags & QHCA_WQE_SOLICITED ? MLX5_WQE_CTRL_SOLICITED : 0) |
            (wr->flags & QHCA_WQE_FENCE ? MLX5_FENCE_MODE_FENCE : 0),
        wr->opcode == QHCA_WQE_SEND_INV ? wr->invalidate_key : wr->immediate);

    if (qp->type == QHCA_QP_XRC_INITIATOR) {
        MLX5_SET(wqe_xrc_seg, mlx_wqe_add(&wqe, MLX5_BYTES(wqe_xrc_seg)),
                 xrc_srqn, wr->xrc_srqn);
    }
    if (wr->av) {
        add_datagram(&wqe, wr);
    } else if (wr->opcode >= QHCA_WQE_WRITE) {
        add_remote(&wqe, wr);
    }
    if (wr->inline_data) {
        mlx_wqe_add_inline(&wqe, wr->inline_data, wr->inline_length);
    } else {
        add_sges(&wqe, wr->sges ? wr->sges : &wr->sge,
                 wr->sges ? wr->num_sge : 1);
    }
    return wqe;
}

static uint64_t *id_of(const DrvRing *ring, uint32_t index)
{
    return &ring->ids[index & ((1U << ring->log_entries) - 1)];
}

void mlx_push(DrvRing *sq, uint32_t number, MlxWqe wqe, uint64_t id)
{
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, opmod_idx_opcode,
             MLX5_GET(wqe_ctrl_seg, wqe.bytes, opmod_idx_opcode) |
                 (sq->index & UINT16_MAX) << 8);
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, qpn_ds,
             number << 8 | wqe.length / MLX5_SEND_WQE_DS);
    *id_of(sq, sq->index) = id;
    for (uint32_t done = 0; done < wqe.length; done += MLX5_SEND_WQE_BB) {
        drv_buf_write(sq->buf, drv_ring_slot(sq, sq->index++), wqe.bytes + done,
                      MIN(wqe.length - done, MLX5_SEND_WQE_BB));
    }
    mlx_record_set(sq, MLX5_SND_DBR, sq->index & UINT16_MAX);
}

void mlx_ring_sq(Drv *drv, uint32_t uar, uint32_t number)
{
    mlx_doorbell(drv, uar, MLX5_BF_OFFSET, 0, number << 8);
}

void mlx_post_wqe(DrvQp *qp, MlxWqe wqe, uint64_t id)
{
    mlx_push(&qp->sq, qp->number, wqe, id);
    mlx_ring_sq(qp->drv, qp->pd->uar, qp->number);
}

void mlx_post(DrvQp *qp, const DrvWr *wr)
{
    mlx_post_wqe(qp, mlx_encode_send(qp, wr), wr->id);
}

/* Fills a slot from byte @at on, and counts it in the record. */
static void write_receive(DrvRing *ring, uint32_t slot, uint32_t at,
                          uint64_t id, const struct qhca_sge *sges,
                          unsigned num_sge)
{
    MlxWqe list = { 0 };

    add_sges(&list, sges, num_sge);
    mlx_wqe_add_sge(&list, (struct qhca_sge){ .lkey = MLX5_LIST_END_KEY });
    drv_buf_write(ring->buf, drv_ring_slot(ring, slot) + at, list.bytes,
                  MIN(list.length, (1U << ring->log_stride) - at));
    *id_of(ring, slot) = id;
    mlx_record_set(ring, MLX5_RCV_DBR, ++ring->index & UINT16_MAX);
}

void mlx_push_recv(DrvRing *rq, uint64_t id, const struct qhca_sge *sges,
                   unsigned num_sge)
{
    write_receive(rq, rq->index, 0, id, sges, num_sge);
}

void mlx_post_recv(DrvQp *qp, uint64_t id, struct qhca_sge sge)
{
    mlx_push_recv(&qp->rq, id, &sge, 1);
}

void mlx_post_srq(DrvSrq *srq, uint64_t id, struct qhca_sge sge)
{
    uint8_t link[MLX5_BYTES(wqe_srq_next_seg)];
    uint32_t slot = srq->first_free;

    g_assert_cmpuint(slot, !=, srq->last_free);
    drv_buf_read(srq->ring.buf, drv_ring_slot(&srq->ring, slot), link,
                 sizeof(link));
    srq->first_free = MLX5_GET(wqe_srq_next_seg, link, next_wqe_index);
    write_receive(&srq->ring, slot, sizeof(link), id, &sge, 1);
}

void mlx_srq_free_slot(DrvSrq *srq, uint32_t slot)
{
    uint8_t link[MLX5_BYTES(wqe_srq_next_seg)] = { 0 };

    /* The drivers trust this number too. */
    g_assert_cmpuint(slot, <, 1U << srq->ring.log_entries);
    MLX5_SET(wqe_srq_next_seg, link, next_wqe_index, slot);
    drv_buf_write(srq->ring.buf, drv_ring_slot(&srq->ring, srq->last_free),
                  link, sizeof(link));
    srq->last_free = slot;
}

uint32_t mlx_new_user_index(Drv *drv, DrvQp *qp, DrvSrq *srq)
{
    MlxOwner *owner = drv_own(drv, sizeof(*owner));

    *owner = (MlxOwner){ drv->mlx->owners, ++drv->next_handle, qp, srq };
    drv->mlx->owners = owner;
    return owner->user_index;
}

bool mlx_poll_raw(DrvCq *cq, uint8_t cqe[MLX_ENTRY_BYTES])
{
    if (!mlx_ring_pop(&cq->ring, cqe)) {
        return false;
    }
    mlx_record_set(&cq->ring, MLX5_RCV_DBR, cq->ring.index & QHCA_NUMBER_MASK);
    return true;
}

static uint8_t status_of(uint8_t syndrome)
{
    static const uint8_t statuses[UINT8_MAX + 1] = {
        [MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = QHCA_WC_LOC_LEN_ERR,
        [MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = QHCA_WC_LOC_QP_OP_ERR,
        [MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = QHCA_WC_LOC_PROT_ERR,
        [MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = QHCA_WC_WR_FLUSH_ERR,
        [MLX5_CQE_SYNDROME_MW_BIND_ERR] = QHCA_WC_MW_BIND_ERR,
        [MLX5_CQE_SYNDROME_BAD_RESP_ERR] = QHCA_WC_BAD_RESP_ERR,
        [MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = QHCA_WC_LOC_ACCESS_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = QHCA_WC_REM_INV_REQ_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = QHCA_WC_REM_ACCESS_ERR,
        [MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = QHCA_WC_REM_OP_ERR,
        [MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = QHCA_WC_RETRY_EXC_ERR,
        [MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = QHCA_WC_RNR_RETRY_EXC_ERR,
    };

    return statuses[syndrome] ? statuses[syndrome] : QHCA_WC_GENERAL_ERR;
}

static void decode_message(const uint8_t *raw, unsigned kind,
                           struct qhca_cqe *cqe)
{
    uint32_t source = MLX5_GET(cqe64, raw, flags_rqpn);
    uint32_t word = MLX5_GET(cqe64, raw, immediate);

    cqe->opcode =
        kind == MLX5_CQE_RESP_WR_IMM ? QHCA_CQE_RECV_WRITE_IMM : QHCA_CQE_RECV;
    cqe->source_qpn = source & QHCA_NUMBER_MASK;
    cqe->network = source >> 24 & 3;
    cqe->vlan_tci = MLX5_GET(cqe64, raw, vlan_info);
    cqe->flags |=
        (source & CQE_HAS_GRH ? QHCA_CQE_WITH_GRH : 0) |
        (MLX5_GET(cqe64, raw, op_own) & CQE_SOLICITED ? QHCA_CQE_SOLICITED :
                                                        0) |
        (MLX5_GET(cqe64, raw, l4_l3_hdr_type) & CQE_HAS_VLAN ?
             QHCA_CQE_WITH_VLAN :
             0);
    if (kind == MLX5_CQE_RESP_SEND_INV) {
        cqe->flags |= QHCA_CQE_WITH_INV;
        cqe->invalidated_key = word;
    } else if (kind != MLX5_CQE_RESP_SEND) {
        cqe->flags |= QHCA_CQE_WITH_IMM;
        cqe->immediate = GUINT32_TO_BE(word);
    }
}

/* A CQE has no id of the request, but says where that was posted. */
static void find_request(Drv *drv, struct qhca_cqe *cqe)
{
    const MlxOwner *owner = drv->mlx->owners;
    bool receive = cqe->flags & QHCA_CQE_RECEIVE;
    DrvSrq *srq;

    while (owner && owner->user_index != cqe->handle) {
        owner = owner->next;
    }
    if (!owner || (owner->qp && owner->qp->number != cqe->qpn)) {
        g_error("a CQE names QP 0x%x and user index 0x%x", cqe->qpn,
                cqe->handle);
    }
    srq = owner->qp ? owner->qp->srq : owner->srq;
    if (receive && srq) {
        cqe->wr_id = *id_of(&srq->ring, cqe->wqe_index);
        mlx_srq_free_slot(srq, cqe->wqe_index);
    } else if (owner->qp) {
        cqe->wr_id =
            *id_of(receive ? &owner->qp->rq : &owner->qp->sq, cqe->wqe_index);
    } else {
        g_error("the CQE of a send names an SRQ");
    }
}

bool mlx_poll(DrvCq *cq, struct qhca_cqe *cqe)
{
    uint8_t raw[MLX_ENTRY_BYTES];
    unsigned kind;

    if (!mlx_poll_raw(cq, raw)) {
        return false;
    }
    kind = MLX5_GET(cqe64, raw, op_own) >> 4;
    *cqe = (struct qhca_cqe){
        .qpn = MLX5_GET(cqe64, raw, sop_drop_qpn) & QHCA_NUMBER_MASK,
        .handle = MLX5_GET(cqe64, raw, srqn),
        .wqe_index = MLX5_GET(cqe64, raw, wqe_counter),
        .byte_length = MLX5_GET(cqe64, raw, byte_cnt),
        .opcode = MLX5_GET(cqe64, raw, sop_drop_qpn) >> 24,
    };
    if (kind != MLX5_CQE_REQ && kind != MLX5_CQE_REQ_ERR) {
        cqe->flags = QHCA_CQE_RECEIVE;
    }
    if (kind == MLX5_CQE_REQ_ERR || kind == MLX5_CQE_RESP_ERR) {
        cqe->status = status_of(MLX5_GET(err_cqe, raw, syndrome));
        cqe->reason = MLX5_GET(err_cqe, raw, vendor_err_synd);
    } else {
        cqe->timestamp_ns = MLX5_GET64(cqe64, raw, timestamp_h);
        if (kind != MLX5_CQE_REQ) {
            decode_message(raw, kind, cqe);
        }
    }
    find_request(cq->drv, cqe);
    return true;
}

void mlx_cq_arm(DrvCq *cq, unsigned kind)
{
    uint32_t word = (cq->arm_sequence++ & 3) << 28 |
                    (kind == QHCA_ARM_SOLICITED ? MLX5_CQ_DB_REQ_NOT_SOL : 0) |
                    (cq->ring.index & QHCA_NUMBER_MASK);

    mlx_record_set(&cq->ring, MLX5_SND_DBR, word);
    mlx_doorbell(cq->drv, cq->uar, MLX5_CQ_DOORBELL, word, cq->number);
}
