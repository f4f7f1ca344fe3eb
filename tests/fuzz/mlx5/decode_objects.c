/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the oracles what a command has done, and keeping track of rings. */
#include "decoder.h"

#define LOG_ENTRY_BYTES 6
#define UNNUMBERED UINT32_MAX /* an EQ whose command is still running */

void mlx_forget_objects(MlxDecoder *decoder, bool with_eqs)
{
    FOR_EACH(ring, decoder->rings) {
        ring->live &= ring->kind == QUEUE_EQ && !with_eqs;
    }
    decoder->qps.count = 0;
    decoder->disabled = !with_eqs;
    oracle_reset(decoder->oracle);
}

static void foresee_eq(MlxDecoder *decoder, const uint8_t *in)
{
    const uint8_t *eqc = MLX5_AT(create_eq_in, in, eq_context_entry);
    MlxBuffer buffer = { MLX5_AT(create_eq_in, in, pas),
                         MLX5_GET(eqc, eqc, log_page_size),
                         MLX5_GET(eqc, eqc, page_offset) };

    mlx_add_ring(decoder,
                 (MlxRing){ QUEUE_EQ, UNNUMBERED,
                            .log_entries = MLX5_GET(eqc, eqc, log_eq_size),
                            .log_stride = LOG_ENTRY_BYTES,
                            .uar = MLX5_GET(eqc, eqc, uar_page) },
                 &buffer);
}

static void create_eq(MlxDecoder *decoder, uint32_t number)
{
    MlxRing *ring = mlx_find_ring(decoder, QUEUE_EQ, UNNUMBERED);

    if (!ring) {
        fuzz_finding("entitlement", "EQ %u is made with no list of pages",
                     number);
    }
    ring->number = number;
}

/* With a @resized CQ, the command is MODIFY_CQ, which has the same layout. */
static void shape_cq(MlxDecoder *decoder, const uint8_t *in, uint32_t number,
                     MlxRing *resized)
{
    const uint8_t *cqc = MLX5_AT(create_cq_in, in, cq_context);
    MlxBuffer buffer = { MLX5_AT(create_cq_in, in, pas),
                         MLX5_GET(cqc, cqc, log_page_size),
                         MLX5_GET(cqc, cqc, page_offset) };
    MlxRing ring = {
        QUEUE_CQ,
        number,
        .ignores_overrun = MLX5_GET(cqc, cqc, oi),
        .log_entries = MLX5_GET(cqc, cqc, log_cq_size),
        .log_stride = LOG_ENTRY_BYTES + !!MLX5_GET(cqc, cqc, cqe_sz),
        .record = MLX5_GET64(cqc, cqc, dbr_addr),
        .uar = MLX5_GET(cqc, cqc, uar_page),
    };

    if (resized) {
        resized->log_entries = ring.log_entries;
        mlx_place_ring(decoder, resized, &buffer);
    } else {
        /* The card cannot tell who owns a CQ, so all are in one context. */
        oracle_add_cq(decoder->oracle, number, 0);
        mlx_add_ring(decoder, ring, &buffer);
    }
}

static const uint8_t *wq_of(const uint8_t *in)
{
    /* CREATE_RMP and CREATE_RQ have theirs in the same place. */
    return MLX5_AT(sqc, MLX5_AT(create_sq_in, in, ctx), wq);
}

static void add_wq(MlxDecoder *decoder, const uint8_t *wq, MlxRing ring)
{
    MlxBuffer buffer = { MLX5_AT(wq, wq, pas), MLX5_GET(wq, wq, log_wq_pg_sz),
                         MLX5_GET(wq, wq, page_offset) };

    ring.log_entries = MLX5_GET(wq, wq, log_wq_sz);
    ring.log_stride = MLX5_GET(wq, wq, log_wq_stride);
    ring.record = MLX5_GET64(wq, wq, dbr_addr);
    mlx_add_ring(decoder, ring, &buffer);
}

static void add_srq(Oracle *oracle, uint32_t srqn, uint32_t pd, uint32_t xrcd)
{
    oracle_add_srq(oracle, srqn, pd, xrcd, oracle_is_kernel_pd(oracle, pd));
}

static void create_xrc_srq(MlxDecoder *decoder, const uint8_t *in,
                           uint32_t srqn)
{
    const uint8_t *srqc = MLX5_AT(create_xrc_srq_in, in, xrc_srq_context_entry);
    MlxBuffer buffer = { MLX5_AT(create_xrc_srq_in, in, pas),
                         MLX5_GET(xrc_srqc, srqc, log_page_size),
                         MLX5_GET(xrc_srqc, srqc, page_offset) };
    MlxRing ring = {
        QUEUE_SRQ,
        srqn,
        .log_entries = MLX5_GET(xrc_srqc, srqc, log_xrc_srq_size),
        .log_stride =
            MLX5_LOG_SEGMENT_BYTES + MLX5_GET(xrc_srqc, srqc, log_rq_stride),
        .record = MLX5_GET64(xrc_srqc, srqc, db_record_addr_h),
        .cqn = MLX5_GET(xrc_srqc, srqc, cqn),
        .user_index = MLX5_GET(xrc_srqc, srqc, user_index),
    };

    if (ring.user_index == QHCA_NUMBER_MASK) {
        ring.user_index = srqn; /* its CQEs then have that instead */
    }
    FOR_EACH(other, decoder->rings) {
        if (other->live && other->kind == QUEUE_SRQ && other->cqn &&
            other->user_index == ring.user_index) {
            oracle_stand_down(decoder->oracle, "two SRQs have one user index");
        }
    }
    add_srq(decoder->oracle, srqn, MLX5_GET(xrc_srqc, srqc, pd),
            MLX5_GET(xrc_srqc, srqc, xrcd));
    mlx_add_ring(decoder, ring, &buffer);
}

static void create_raw_queue(MlxDecoder *decoder, const uint8_t *in,
                             QueueKind kind, uint32_t number)
{
    const uint8_t *context = MLX5_AT(create_sq_in, in, ctx);

    oracle_add_qp(decoder->oracle, number,
                  &(QpInit){ QHCA_QP_RAW_PACKET, .privileged_by_pd = true,
                             .pd = MLX5_GET(wq, wq_of(in), pd) });
    add_wq(decoder, wq_of(in),
           (MlxRing){ kind, number, .raw = true,
                      .cqn = MLX5_GET(sqc, context, cqn) });
}

static void add_qp_rings(MlxDecoder *decoder, const uint8_t *in,
                         const MlxQp *qp)
{
    const uint8_t *qpc = MLX5_AT(create_qp_in, in, qpc);
    MlxBuffer buffer = { MLX5_AT(create_qp_in, in, pas),
                         MLX5_GET(qpc, qpc, log_page_size),
                         MLX5_GET(qpc, qpc, page_offset) };
    MlxRing ring = {
        QUEUE_RQ,
        qp->number,
        .service = qp->service,
        .log_entries = MLX5_GET(qpc, qpc, log_rq_size),
        .log_stride =
            MLX5_LOG_SEGMENT_BYTES + MLX5_GET(qpc, qpc, log_rq_stride),
        .record = MLX5_GET64(qpc, qpc, dbr_addr),
        .cqn = qp->recv_cq,
    };

    if (MLX5_GET(qpc, qpc, rq_type) == MLX5_NON_ZERO_RQ) {
        mlx_add_ring(decoder, ring, &buffer);
    }
    if (!MLX5_GET(qpc, qpc, no_sq)) {
        ring.kind = QUEUE_SQ;
        ring.log_entries = MLX5_GET(qpc, qpc, log_sq_size);
        ring.log_stride = MLX5_LOG_BLOCK_BYTES;
        ring.cqn = MLX5_GET(qpc, qpc, cqn_snd);
        mlx_add_ring(decoder, ring, &buffer);
    }
}

static bool is_connected(const MlxQp *qp)
{
    return qp->service == MLX5_QP_ST_RC || qp->service == MLX5_QP_ST_UC ||
           qp->service == MLX5_QP_ST_XRC;
}

static void create_qp(MlxDecoder *decoder, const uint8_t *in, uint32_t qpn)
{
    const uint8_t *qpc = MLX5_AT(create_qp_in, in, qpc);
    MlxQp qp = { qpn, MLX5_GET(qpc, qpc, st), 0, MLX5_GET(qpc, qpc, cqn_rcv) };
    bool is_target = qp.service == MLX5_QP_ST_XRC && MLX5_GET(qpc, qpc, no_sq);
    QpInit init = {
        .type = is_connected(&qp) ? QHCA_QP_RC : QHCA_QP_UD,
        .privileged = MLX5_GET(qpc, qpc, fre),
        .manages_keys = qp.service == MLX5_QP_ST_REG_UMR,
        .pd = MLX5_GET(qpc, qpc, pd),
        .xrcd = is_target ? MLX5_GET(qpc, qpc, xrcd) : 0,
    };

    if (MLX5_GET(qpc, qpc, rq_type) == MLX5_SRQ_RQ) {
        qp.srqn = MLX5_GET(qpc, qpc, srqn_rmpn_xrqn);
    }
    *APPEND(decoder->oracle, decoder->qps) = qp;
    oracle_add_qp(decoder->oracle, qpn, &init);
    if (!is_target) {
        add_qp_rings(decoder, in, &qp);
    }
}

/* This and the next also serve Ethernet's queues, which have one ring each. */
static void reset_queues(MlxDecoder *decoder, uint32_t number)
{
    oracle_reset_qp(decoder->oracle, number);
    FOR_EACH(ring, decoder->rings) {
        if (ring->number == number && ring->kind <= QUEUE_RQ) {
            ring->next = ring->guest_index = 0;
            ring->holds_receive = false;
        }
    }
}

static void destroy_queues(MlxDecoder *decoder, uint32_t number)
{
    MlxQp *qp = mlx_find_qp(decoder, number);

    if (qp) {
        qp->number = 0;
    }
    oracle_drop_qp(decoder->oracle, number);
    mlx_drop_ring(decoder, QUEUE_SQ, number);
    mlx_drop_ring(decoder, QUEUE_RQ, number);
}

static uint32_t rights_of(bool read, bool write, bool atomic)
{
    return (read ? QHCA_ACCESS_REMOTE_READ : 0) |
           (write ? QHCA_ACCESS_REMOTE_WRITE : 0) |
           (atomic ? QHCA_ACCESS_REMOTE_ATOMIC : 0);
}

static void modify_qp(Oracle *oracle, const uint8_t *in, const MlxQp *qp)
{
    const uint8_t *qpc = MLX5_AT(rst2init_qp_in, in, qpc);
    const uint8_t *path = MLX5_AT(qpc, qpc, primary_address_path);
    unsigned opcode = MLX5_GET(nop_in, in, opcode);
    uint32_t options = opcode == MLX5_CMD_OP_RST2INIT_QP ?
                           UINT32_MAX :
                           MLX5_GET(rst2init_qp_in, in, opt_param_mask);

    oracle_set_qp_access(
        oracle, qp->number,
        rights_of(MLX5_GET(qpc, qpc, rre), MLX5_GET(qpc, qpc, rwe),
                  MLX5_GET(qpc, qpc, rae)),
        rights_of(options & MLX5_QP_OPTPAR_RRE, options & MLX5_QP_OPTPAR_RWE,
                  options & MLX5_QP_OPTPAR_RAE));
    if (opcode == MLX5_CMD_OP_RST2INIT_QP &&
        qp->service == MLX5_QP_ST_REG_UMR) {
        oracle_set_qp_pd(oracle, qp->number, MLX5_GET(qpc, qpc, pd));
    }
    if (opcode == MLX5_CMD_OP_INIT2RTR_QP && is_connected(qp)) {
        oracle_set_qp_dest(oracle, qp->number, MLX5_GET(qpc, qpc, remote_qpn));
        oracle_set_qp_path(oracle, qp->number,
                           MLX5_GET(ads, path, src_addr_index),
                           MLX5_AT(ads, path, rgid_rip));
    }
}

static void set_gid(Oracle *oracle, const uint8_t *in)
{
    const uint8_t *entry = MLX5_AT(set_roce_address_in, in, roce_address);

    oracle_set_gid(
        oracle, MLX5_GET(set_roce_address_in, in, roce_address_index),
        MLX5_AT(roce_addr_layout, entry, source_l3_address), IN_CLEAR);
}

void mlx_forget_foreseen(MlxDecoder *decoder)
{
    mlx_drop_ring(decoder, QUEUE_EQ, UNNUMBERED);
    oracle_end_command(decoder->oracle);
}

/* A new EQ gets the events that wait, and an SRQ with a limit is read. */
void mlx_foresee_command(MlxDecoder *decoder, const MlxCommand *command)
{
    const uint8_t *in = command->in;
    unsigned opcode = MLX5_GET(nop_in, in, opcode);
    Range record = { MLX5_GET64(wq, wq_of(in), dbr_addr), sizeof(uint32_t) };

    if (opcode == MLX5_CMD_OP_CREATE_EQ) {
        foresee_eq(decoder, in);
    }
    if (opcode == MLX5_CMD_OP_CREATE_XRC_SRQ) {
        record.addr = MLX5_GET64(
            xrc_srqc, MLX5_AT(create_xrc_srq_in, in, xrc_srq_context_entry),
            db_record_addr_h);
    } else if (opcode != MLX5_CMD_OP_CREATE_RMP) {
        return;
    }
    if (oracle_ram(decoder->oracle, record.addr, record.length) &&
        oracle_role(decoder->oracle, record.addr) != PAGE_FREE) {
        oracle_stand_down(decoder->oracle,
                          "the kernel lays a ring over another thing");
    }
    oracle_allow_for_command(decoder->oracle, record);
}

static void apply_creation(MlxDecoder *decoder, const MlxCommand *command)
{
    uint32_t made = MLX5_GET(alloc_pd_out, command->out, pd);
    const uint8_t *in = command->in;

    switch (MLX5_GET(nop_in, in, opcode)) {
    case MLX5_CMD_OP_CREATE_MKEY:
        mlx_decode_new_key(decoder->oracle, command, made);
        break;
    case MLX5_CMD_OP_CREATE_EQ:
        create_eq(decoder, made);
        break;
    case MLX5_CMD_OP_CREATE_CQ:
        shape_cq(decoder, in, made, NULL);
        break;
    case MLX5_CMD_OP_CREATE_RMP:
        add_srq(decoder->oracle, made, MLX5_GET(wq, wq_of(in), pd), 0);
        add_wq(decoder, wq_of(in), (MlxRing){ QUEUE_SRQ, made });
        break;
    case MLX5_CMD_OP_CREATE_XRC_SRQ:
        create_xrc_srq(decoder, in, made);
        break;
    case MLX5_CMD_OP_CREATE_QP:
        create_qp(decoder, in, made);
        break;
    case MLX5_CMD_OP_CREATE_SQ:
        create_raw_queue(decoder, in, QUEUE_SQ, made);
        break;
    case MLX5_CMD_OP_CREATE_RQ:
        create_raw_queue(decoder, in, QUEUE_RQ, made);
        break;
    default:
        break;
    }
}

static void apply_change(MlxDecoder *decoder, const uint8_t *in,
                         uint32_t number)
{
    switch (MLX5_GET(nop_in, in, opcode)) {
    case MLX5_CMD_OP_MODIFY_CQ:
        if (MLX5_GET(nop_in, in, op_mod) == MLX5_CQ_OPMOD_RESIZE) {
            shape_cq(decoder, in, number,
                     mlx_find_ring(decoder, QUEUE_CQ, number));
        }
        break;
    case MLX5_CMD_OP_RST2INIT_QP:
    case MLX5_CMD_OP_INIT2INIT_QP:
    case MLX5_CMD_OP_INIT2RTR_QP:
    case MLX5_CMD_OP_RTR2RTS_QP:
    case MLX5_CMD_OP_RTS2RTS_QP:
    case MLX5_CMD_OP_SQERR2RTS_QP:
        modify_qp(decoder->oracle, in, mlx_find_qp(decoder, number));
        break;
    case MLX5_CMD_OP_2RST_QP:
        reset_queues(decoder, number);
        break;
    case MLX5_CMD_OP_MODIFY_SQ:
    case MLX5_CMD_OP_MODIFY_RQ:
        if (MLX5_GET(sqc, MLX5_AT(modify_sq_in, in, ctx), state) ==
            MLX5_SQC_STATE_RST) {
            reset_queues(decoder, number);
        }
        break;
    case MLX5_CMD_OP_SET_ROCE_ADDRESS:
        set_gid(decoder->oracle, in);
        break;
    default:
        break;
    }
}

static void apply_destruction(MlxDecoder *decoder, const uint8_t *in,
                              uint32_t number)
{
    switch (MLX5_GET(nop_in, in, opcode)) {
    case MLX5_CMD_OP_DISABLE_HCA:
        mlx_forget_objects(decoder, false);
        break;
    case MLX5_CMD_OP_DESTROY_MKEY:
        oracle_drop_key(decoder->oracle, number << QHCA_KEY_TAG_BITS);
        break;
    case MLX5_CMD_OP_DESTROY_EQ:
        mlx_drop_ring(decoder, QUEUE_EQ,
                      MLX5_GET(destroy_eq_in, in, eq_number));
        break;
    case MLX5_CMD_OP_DESTROY_CQ:
        oracle_drop_cq(decoder->oracle, number);
        mlx_drop_ring(decoder, QUEUE_CQ, number);
        break;
    case MLX5_CMD_OP_DESTROY_RMP:
    case MLX5_CMD_OP_DESTROY_XRC_SRQ:
        oracle_drop_srq(decoder->oracle, number);
        mlx_drop_ring(decoder, QUEUE_SRQ, number);
        break;
    case MLX5_CMD_OP_DESTROY_QP:
    case MLX5_CMD_OP_DESTROY_SQ:
    case MLX5_CMD_OP_DESTROY_RQ:
        destroy_queues(decoder, number);
        break;
    default:
        break;
    }
}

void mlx_apply_command(MlxDecoder *decoder, const MlxCommand *command)
{
    uint32_t named = MLX5_GET(dealloc_pd_in, command->in, pd);

    apply_creation(decoder, command);
    apply_change(decoder, command->in, named);
    apply_destruction(decoder, command->in, named);
}
