/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making the domains and queues of an mlx5 card, and connecting its QPs. */
#include "mlx5.h"

#define DEFAULT_LOG_ENTRIES 5
#define LOG_CQE_BYTES 6

static unsigned log_page_size(const DrvRing *ring)
{
    return ring->buf->page_shift - QHCA_MIN_PAGE_SHIFT;
}

DrvPd *mlx_pd_new(Drv *drv, uint32_t uar)
{
    DrvPd *pd = drv_own(drv, sizeof(*pd));

    *pd = (DrvPd){ drv, uar, MLX_ALLOC(drv, ALLOC_PD) };
    return pd;
}

DrvPd *mlx_context_new(Drv *drv)
{
    return mlx_pd_new(drv, MLX_ALLOC(drv, ALLOC_UAR));
}

uint32_t mlx_xrcd_new(Drv *drv)
{
    return MLX_ALLOC(drv, ALLOC_XRCD);
}

/* CREATE_CQ and MODIFY_CQ have their context and pages in the same places. */
static MlxCmd *cq_ring_cmd(unsigned opcode, const DrvRing *ring)
{
    MlxCmd *cmd = mlx_cmd_with_pages(ring->buf->drv, opcode,
                                     MLX5_BYTES(create_cq_in), ring->buf);
    uint8_t *cqc = MLX5_AT(create_cq_in, cmd->in, cq_context);

    MLX5_SET(cqc, cqc, log_cq_size, ring->log_entries);
    MLX5_SET(cqc, cqc, cqe_sz, ring->log_stride - LOG_CQE_BYTES);
    MLX5_SET(cqc, cqc, log_page_size, log_page_size(ring));
    return cmd;
}

MlxCmd *mlx_cq_prepare(DrvPd *pd, unsigned log_entries, unsigned log_stride,
                       DrvCq *cq)
{
    MlxCmd *cmd;
    uint8_t *cqc;

    *cq = (DrvCq){ .drv = pd->drv,
                   .uar = pd->uar,
                   .ring = mlx_entries_new(pd->drv, log_entries, log_stride) };
    cmd = cq_ring_cmd(MLX5_CMD_OP_CREATE_CQ, &cq->ring);
    cqc = MLX5_AT(create_cq_in, cmd->in, cq_context);
    MLX5_SET(cqc, cqc, uar_page, pd->uar);
    MLX5_SET(cqc, cqc, c_eqn_or_apu_element, pd->drv->mlx->completions->number);
    MLX5_SET64(cqc, cqc, dbr_addr, cq->ring.record);
    return cmd;
}

DrvCq *mlx_cq_new(DrvPd *pd, unsigned log_entries)
{
    DrvCq *cq = drv_own(pd->drv, sizeof(*cq));
    MlxCmd *cmd = mlx_cq_prepare(pd, log_entries, LOG_CQE_BYTES, cq);

    cq->number = mlx_make(cmd);
    return cq;
}

/* Each CQE before the mark moves up by one, so that the mark is skipped. */
static void copy_unpolled(DrvRing *from, DrvRing *to)
{
    uint8_t cqe[MLX_ENTRY_BYTES];

    to->index = from->index + 1;
    for (;;) {
        g_assert_true(mlx_ring_pop(from, cqe));
        if (MLX5_GET(cqe64, cqe, op_own) >> 4 == MLX5_CQE_RESIZE_CQ) {
            return;
        }
        cqe[MLX_ENTRY_BYTES - 1] &= ~1;
        cqe[MLX_ENTRY_BYTES - 1] |= from->index >> to->log_entries & 1;
        drv_buf_write(to->buf,
                      drv_ring_slot(to, from->index) + (1U << to->log_stride) -
                          sizeof(cqe),
                      cqe, sizeof(cqe));
    }
}

enum qhca_reason mlx_cq_resize(DrvCq *cq, unsigned log_entries)
{
    DrvRing ring = mlx_entries_new(cq->drv, log_entries, cq->ring.log_stride);
    MlxCmd *cmd = cq_ring_cmd(MLX5_CMD_OP_MODIFY_CQ, &ring);
    enum qhca_reason reason;

    MLX5_SET(nop_in, cmd->in, op_mod, MLX5_CQ_OPMOD_RESIZE);
    MLX5_SET(dealloc_pd_in, cmd->in, pd, cq->number);
    reason = mlx_run(cmd);
    if (reason == QHCA_OK) {
        ring.record = cq->ring.record;
        copy_unpolled(&cq->ring, &ring);
        cq->ring = ring;
    }
    return reason;
}

static MlxCmd *rmp_cmd(const DrvSrq *srq)
{
    MlxCmd *cmd = mlx_cmd_with_pages(srq->pd->drv, MLX5_CMD_OP_CREATE_RMP,
                                     MLX5_BYTES(create_rmp_in), srq->ring.buf);
    uint8_t *rmpc = MLX5_AT(create_rmp_in, cmd->in, ctx);
    uint8_t *wq = MLX5_AT(rmpc, rmpc, wq);

    MLX5_SET(rmpc, rmpc, state, MLX5_RMPC_STATE_RDY);
    MLX5_SET(wq, wq, pd, srq->pd->number);
    MLX5_SET(wq, wq, log_wq_sz, srq->ring.log_entries);
    MLX5_SET(wq, wq, log_wq_stride, srq->ring.log_stride);
    MLX5_SET(wq, wq, log_wq_pg_sz, log_page_size(&srq->ring));
    MLX5_SET64(wq, wq, dbr_addr, srq->ring.record);
    return cmd;
}

static MlxCmd *xrc_srq_cmd(const DrvSrq *srq, uint32_t xrcd, const DrvCq *cq)
{
    MlxCmd *cmd =
        mlx_cmd_with_pages(srq->pd->drv, MLX5_CMD_OP_CREATE_XRC_SRQ,
                           MLX5_BYTES(create_xrc_srq_in), srq->ring.buf);
    uint8_t *srqc = MLX5_AT(create_xrc_srq_in, cmd->in, xrc_srq_context_entry);

    MLX5_SET(xrc_srqc, srqc, pd, srq->pd->number);
    MLX5_SET(xrc_srqc, srqc, xrcd, xrcd);
    MLX5_SET(xrc_srqc, srqc, cqn, cq->number);
    MLX5_SET(xrc_srqc, srqc, user_index, srq->handle);
    MLX5_SET(xrc_srqc, srqc, log_xrc_srq_size, srq->ring.log_entries);
    MLX5_SET(xrc_srqc, srqc, log_rq_stride,
             srq->ring.log_stride - MLX5_LOG_SEGMENT_BYTES);
    MLX5_SET(xrc_srqc, srqc, log_page_size, log_page_size(&srq->ring));
    MLX5_SET64(xrc_srqc, srqc, db_record_addr_h, srq->ring.record);
    return cmd;
}

MlxCmd *mlx_srq_prepare(DrvPd *pd, unsigned log_entries, uint32_t xrcd,
                        DrvCq *cq, DrvSrq *srq)
{
    *srq = (DrvSrq){
        .pd = pd,
        .handle = cq ? mlx_new_user_index(pd->drv, NULL, srq) : 0,
        .ring = mlx_ring_new(pd->drv, log_entries + 1, QHCA_MAX_RQ_LOG_STRIDE),
    };
    for (uint32_t slot = 1; slot < 2U << log_entries; slot++) {
        mlx_srq_free_slot(srq, slot);
    }
    return cq ? xrc_srq_cmd(srq, xrcd, cq) : rmp_cmd(srq);
}

DrvSrq *mlx_srq_new(DrvPd *pd, unsigned log_entries, uint32_t xrcd, DrvCq *cq)
{
    DrvSrq *srq = drv_own(pd->drv, sizeof(*srq));
    MlxCmd *cmd = mlx_srq_prepare(pd, log_entries, xrcd, cq, srq);

    srq->number = mlx_make(cmd);
    return srq;
}

static unsigned or_default(unsigned value, unsigned fallback)
{
    return value ? value : fallback;
}

/* The rings share a record and a buffer, in which the RQ comes first. */
static void make_rings(DrvQp *qp, DrvQpInit init, bool with_rq)
{
    unsigned log_blocks =
        init.log_entries - MLX5_LOG_BLOCK_BYTES +
        or_default(init.sq_log_stride, QHCA_MAX_SQ_LOG_STRIDE);
    unsigned log_stride =
        or_default(init.rq_log_stride, QHCA_MAX_RQ_LOG_STRIDE);
    uint32_t rq_bytes = with_rq ? 1U << (init.log_entries + log_stride) : 0;

    qp->sq = mlx_ring_new(qp->drv, log_blocks, MLX5_LOG_BLOCK_BYTES);
    qp->sq.buf = drv_buf_new(qp->drv, qp->sq.buf->length, rq_bytes);
    if (with_rq) {
        qp->rq = mlx_ring_new(qp->drv, init.log_entries, log_stride);
        qp->rq.buf->pages = qp->sq.buf->pages;
        qp->rq.record = qp->sq.record;
    }
}

static void describe_queues(const DrvQp *qp, uint8_t *qpc)
{
    MLX5_SET(qpc, qpc, uar_page, qp->pd->uar);
    MLX5_SET(qpc, qpc, user_index, qp->handle);
    MLX5_SET(qpc, qpc, cqn_snd, qp->send_cq->number);
    MLX5_SET(qpc, qpc, cqn_rcv, qp->recv_cq ? qp->recv_cq->number : 0);
    MLX5_SET(qpc, qpc, log_sq_size, qp->sq.log_entries);
    MLX5_SET(qpc, qpc, log_page_size, log_page_size(&qp->sq));
    MLX5_SET64(qpc, qpc, dbr_addr, qp->sq.record);
    if (qp->rq.buf) {
        MLX5_SET(qpc, qpc, rq_type, MLX5_NON_ZERO_RQ);
        MLX5_SET(qpc, qpc, log_rq_size, qp->rq.log_entries);
        MLX5_SET(qpc, qpc, log_rq_stride,
                 qp->rq.log_stride - MLX5_LOG_SEGMENT_BYTES);
    } else if (qp->srq) {
        MLX5_SET(qpc, qpc, rq_type, MLX5_SRQ_RQ);
        MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, qp->srq->number);
    }
}

MlxCmd *mlx_qp_prepare(DrvPd *pd, DrvQpInit init, DrvQp *qp)
{
    static const uint8_t services[] = {
        [QHCA_QP_RC] = MLX5_QP_ST_RC,
        [QHCA_QP_UC] = MLX5_QP_ST_UC,
        [QHCA_QP_UD] = MLX5_QP_ST_UD,
        [QHCA_QP_GSI] = MLX5_QP_ST_QP1,
        [QHCA_QP_XRC_INITIATOR] = MLX5_QP_ST_XRC,
        [QHCA_QP_XRC_TARGET] = MLX5_QP_ST_XRC,
        [MLX_QP_UMR] = MLX5_QP_ST_REG_UMR,
    };
    enum qhca_qp_type type = or_default(init.type, QHCA_QP_RC);
    bool sends = type != QHCA_QP_XRC_TARGET;
    bool receives = type <= QHCA_QP_GSI;
    MlxCmd *cmd;
    uint8_t *qpc;

    init.log_entries = or_default(init.log_entries, DEFAULT_LOG_ENTRIES);
    *qp = (DrvQp){ .drv = pd->drv, .pd = pd, .type = type, .srq = init.srq };
    if (sends) {
        qp->handle = mlx_new_user_index(pd->drv, qp, NULL);
        qp->send_cq =
            init.send_cq ? init.send_cq : mlx_cq_new(pd, init.log_entries);
        make_rings(qp, init, receives && !init.srq);
    }
    if (receives) {
        qp->recv_cq =
            init.recv_cq ? init.recv_cq : mlx_cq_new(pd, init.log_entries);
    }
    cmd = mlx_cmd_with_pages(pd->drv, MLX5_CMD_OP_CREATE_QP,
                             MLX5_BYTES(create_qp_in), qp->sq.buf);
    qpc = MLX5_AT(create_qp_in, cmd->in, qpc);
    MLX5_SET(qpc, qpc, st, services[type]);
    MLX5_SET(qpc, qpc, pd, type == MLX_QP_UMR ? 0 : pd->number);
    MLX5_SET(qpc, qpc, fre,
             init.flags & QHCA_QUEUE_PRIVILEGED || type == QHCA_QP_GSI);
    MLX5_SET(qpc, qpc, xrcd, init.xrcd);
    MLX5_SET(qpc, qpc, no_sq, !sends);
    MLX5_SET(qpc, qpc, rq_type, MLX5_ZERO_LEN_RQ);
    if (sends) {
        describe_queues(qp, qpc);
    }
    return cmd;
}

DrvQp *mlx_qp_new(DrvPd *pd, DrvQpInit init)
{
    DrvQp *qp = drv_own(pd->drv, sizeof(*qp));
    MlxCmd *cmd = mlx_qp_prepare(pd, init, qp);

    qp->number = mlx_make(cmd);
    return qp;
}

static void encode_path(uint8_t *path, const struct qhca_qp_attr *attr)
{
    MLX5_SET(ads, path, vhca_port_num, QHCA_PORT_NUMBER);
    MLX5_SET(ads, path, ack_timeout, attr->timeout);
    MLX5_SET(ads, path, src_addr_index, attr->av.gid_index);
    MLX5_SET(ads, path, hop_limit, attr->av.hop_limit);
    MLX5_SET(ads, path, tclass, attr->av.traffic_class);
    MLX5_SET(ads, path, flow_label, attr->av.flow_label);
    MLX5_SET(ads, path, udp_sport, attr->av.udp_source_port);
    MLX5_SET(ads, path, eth_prio, attr->av.sl);
    memcpy(MLX5_AT(ads, path, rgid_rip), attr->av.dgid, sizeof(attr->av.dgid));
    memcpy(MLX5_AT(ads, path, rmac_47_32), attr->av.dmac,
           sizeof(attr->av.dmac));
}

MlxCmd *mlx_modify_cmd(DrvQp *qp, unsigned opcode, struct qhca_qp_attr attr)
{
    MlxCmd *cmd =
        mlx_cmd_for(qp->drv, opcode, qp->number, MLX5_BYTES(rst2init_qp_in), 0);
    uint8_t *qpc = MLX5_AT(rst2init_qp_in, cmd->in, qpc);

    MLX5_SET(qpc, qpc, pd, qp->pd->number);
    MLX5_SET(qpc, qpc, pm_state, MLX5_QP_PM_MIGRATED);
    MLX5_SET(qpc, qpc, q_key,
             qp->type == QHCA_QP_GSI ? DRV_GSI_QKEY : attr.qkey);
    MLX5_SET(qpc, qpc, rre, !!(attr.access & QHCA_ACCESS_REMOTE_READ));
    MLX5_SET(qpc, qpc, rwe, !!(attr.access & QHCA_ACCESS_REMOTE_WRITE));
    MLX5_SET(qpc, qpc, rae, !!(attr.access & QHCA_ACCESS_REMOTE_ATOMIC));
    MLX5_SET(qpc, qpc, mtu,
             g_bit_nth_msf(attr.path_mtu, -1) - MLX5_LOG_MTU_BASE);
    MLX5_SET(qpc, qpc, remote_qpn, attr.dest_qpn);
    MLX5_SET(qpc, qpc, next_rcv_psn, attr.rq_psn);
    MLX5_SET(qpc, qpc, next_send_psn, attr.sq_psn);
    MLX5_SET(qpc, qpc, log_rra_max, g_bit_nth_msf(attr.max_dest_rd_atomic, -1));
    MLX5_SET(qpc, qpc, log_sra_max, g_bit_nth_msf(attr.max_rd_atomic, -1));
    MLX5_SET(qpc, qpc, retry_count, attr.retry_count);
    MLX5_SET(qpc, qpc, rnr_retry, attr.rnr_retry);
    MLX5_SET(qpc, qpc, min_rnr_nak, attr.min_rnr_timer);
    encode_path(MLX5_AT(qpc, qpc, primary_address_path), &attr);
    return cmd;
}

void mlx_qp_start(DrvQp *qp, struct qhca_qp_attr attr)
{
    DRV_OK(mlx_run(mlx_modify_cmd(qp, MLX5_CMD_OP_RST2INIT_QP, attr)));
    DRV_OK(mlx_run(mlx_modify_cmd(qp, MLX5_CMD_OP_INIT2RTR_QP, attr)));
    DRV_OK(mlx_run(mlx_modify_cmd(qp, MLX5_CMD_OP_RTR2RTS_QP, attr)));
}

void mlx_qp_reset(DrvQp *qp)
{
    DRV_OK(MLX_ON(qp->drv, 2RST_QP, qp->number));
    if (qp->sq.buf) {
        qp->sq.index = 0;
        qp->rq.index = 0;
        mlx_record_set(&qp->sq, MLX5_RCV_DBR, 0);
        mlx_record_set(&qp->sq, MLX5_SND_DBR, 0);
    }
}

const uint8_t *mlx_qp_query(DrvQp *qp)
{
    MlxCmd *cmd = mlx_cmd_for(qp->drv, MLX5_CMD_OP_QUERY_QP, qp->number, 0,
                              MLX5_BYTES(query_qp_out));

    DRV_OK(mlx_run(cmd));
    return MLX5_AT(query_qp_out, cmd->out, qpc);
}
