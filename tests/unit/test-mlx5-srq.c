/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The SRQs of the mlx5 face, which are linked lists; and XRC. */
#include "mlx5-fixture.h"

#define LOG_ENTRIES 2
#define SLOTS (2U << LOG_ENTRIES)
#define LENGTH 100

/* Connects the pair anew, so that b receives through @srq. */
static void connect_with(Pair *p, DrvSrq *srq)
{
    p->a.qp = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    p->b.qp = mlx_qp_new(p->b.pd, (DrvQpInit){ .srq = srq });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
}

static DrvSrq *connect_with_new(Pair *p)
{
    DrvSrq *srq = mlx_srq_new(p->b.pd, LOG_ENTRIES, 0, NULL);

    connect_with(p, srq);
    return srq;
}

/* Gives the new domain. */
static uint32_t connect_xrc(Pair *p)
{
    uint32_t xrcd = mlx_xrcd_new(p->b.drv);

    p->a.qp = mlx_qp_new(p->a.pd, (DrvQpInit){ QHCA_QP_XRC_INITIATOR });
    p->b.qp =
        mlx_qp_new(p->b.pd, (DrvQpInit){ QHCA_QP_XRC_TARGET, .xrcd = xrcd });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    return xrcd;
}

static void post(const Pair *p, DrvSrq *srq, unsigned id)
{
    mlx_post_srq(srq, id, drv_sge(p->b.mr, (uint64_t)id * LENGTH, LENGTH));
}

static void send_to(const Pair *p, const DrvSrq *srq)
{
    MLX_POST(p->a.qp, SEND, .id = 1, .xrc_srqn = srq->number,
             .sge = drv_sge(p->a.mr, 0, LENGTH));
}

static void set_link(const DrvSrq *srq, uint32_t slot, uint16_t next)
{
    next = GUINT16_TO_BE(next);
    drv_buf_write(srq->ring.buf,
                  drv_ring_slot(&srq->ring, slot) +
                      MLX5_OFFSET(wqe_srq_next_seg, next_wqe_index),
                  &next, sizeof(next));
}

static void test_follows_the_links(void)
{
    static const unsigned order[] = { 0, 5, 2, 7, 1, 3 };
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvSrq *srq = connect_with_new(p);

    /* UCX keeps data of its own around each link. */
    drv_fill(srq->ring.buf, 0, srq->ring.buf->length, 2);
    srq->last_free = 0;
    for (size_t i = 1; i < G_N_ELEMENTS(order); i++) {
        set_link(srq, order[i - 1], order[i]);
        srq->last_free = order[i];
    }
    for (unsigned id = 0; id < 3 * SLOTS; id++) {
        post(p, srq, id);
        send_to(p, srq);
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
        g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, id, SUCCESS).wqe_index,
                         ==, order[id % G_N_ELEMENTS(order)]);
        DRV_EXPECT_BYTES(p->b.mr->buf, (uint64_t)id * LENGTH, LENGTH, PATTERN);
    }
}

/* The drivers index an array by what the CQE says. */
static void test_link_stays_in_the_ring(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvSrq *srq = connect_with_new(p);

    post(p, srq, 0);
    post(p, srq, 1);
    set_link(srq, 0, 0x8000 + SLOTS + 1);
    for (unsigned id = 0; id < 2; id++) {
        send_to(p, srq);
        g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, id, SUCCESS).wqe_index,
                         ==, id);
    }
}

static void test_most_pointers(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvSrq *srq = connect_with_new(p);
    MlxWqe list = { 0 };

    for (unsigned i = 0; i < 31; i++) {
        mlx_wqe_add_sge(&list, drv_sge(p->b.mr, i * 10, 10));
    }
    post(p, srq, 0);
    drv_buf_write(srq->ring.buf, MLX5_BYTES(wqe_srq_next_seg), list.bytes,
                  list.length);
    MLX_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 310));
    DRV_EXPECT(p->b.qp->recv_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 310, PATTERN);
}

static enum qhca_reason arm(const DrvSrq *srq, unsigned limit)
{
    MlxCmd *cmd = mlx_cmd_for(srq->pd->drv,
                              srq->handle ? MLX5_CMD_OP_ARM_XRC_SRQ :
                                            MLX5_CMD_OP_MODIFY_RMP,
                              srq->number, MLX5_BYTES(modify_rmp_in), 0);
    uint8_t *rmpc = MLX5_AT(modify_rmp_in, cmd->in, ctx);

    if (srq->handle) {
        MLX5_SET(arm_xrc_srq_in, cmd->in, lwm, limit);
    } else {
        MLX5_SET64(modify_rmp_in, cmd->in, bitmask, 1);
        MLX5_SET(rmpc, rmpc, state, MLX5_RMPC_STATE_RDY);
        MLX5_SET(wq, MLX5_AT(rmpc, rmpc, wq), lwm, limit);
    }
    return mlx_run(cmd);
}

/* Gives an xrc_srqc or an rmpc. */
static const uint8_t *query(const DrvSrq *srq)
{
    MlxCmd *cmd = mlx_cmd_for(srq->pd->drv,
                              srq->handle ? MLX5_CMD_OP_QUERY_XRC_SRQ :
                                            MLX5_CMD_OP_QUERY_RMP,
                              srq->number, 0, MLX5_BYTES(query_rmp_out));

    DRV_OK(mlx_run(cmd));
    return srq->handle ?
               MLX5_AT(query_xrc_srq_out, cmd->out, xrc_srq_context_entry) :
               MLX5_AT(query_rmp_out, cmd->out, rmp_context);
}

static unsigned limit_of(const DrvSrq *srq)
{
    return srq->handle ? MLX5_GET(xrc_srqc, query(srq), lwm) :
                         MLX5_GET(wq, MLX5_AT(rmpc, query(srq), wq), lwm);
}

static void test_limit(void)
{
    for (unsigned xrc = 0; xrc < 2; xrc++) {
        g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
        DrvSrq *srq = xrc ? mlx_srq_new(p->b.pd, LOG_ENTRIES, connect_xrc(p),
                                        mlx_cq_new(p->b.pd, 4)) :
                            connect_with_new(p);

        for (unsigned id = 0; id < 4; id++) {
            post(p, srq, id);
        }
        DRV_REFUSED(arm(srq, SLOTS + 1), CMD_BAD_PARAMETER);
        DRV_OK(arm(srq, 3));
        send_to(p, srq);
        MLX_EXPECT_NO_EVENT(p->b.drv->mlx->events);
        g_assert_cmpuint(limit_of(srq), ==, 3);
        send_to(p, srq);
        MLX_EXPECT_EVENT(p->b.drv, SRQ_RQ_LIMIT, srq->number);
        g_assert_cmpuint(limit_of(srq), ==, 0);
    }
}

/* UCX frees a QP only after this event. */
static void test_last_wqe(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvSrq *srq = connect_with_new(p);

    post(p, srq, 0);
    DRV_OK(MLX_ON(p->b.drv, 2ERR_QP, p->b.qp->number));
    MLX_EXPECT_EVENT(p->b.drv, SRQ_LAST_WQE, p->b.qp->number);
    DRV_EXPECT_NONE(p->b.qp->recv_cq);
    check_idle(p->sim);
    DRV_REFUSED(MLX_ON(p->b.drv, DESTROY_RMP, srq->number), CMD_OBJECT_BUSY);
    connect_with(p, srq);
    send_to(p, srq);
    DRV_EXPECT(p->b.qp->recv_cq, 0, SUCCESS);
}

static uint8_t *wq_of(const MlxCmd *cmd)
{
    return MLX5_AT(rmpc, MLX5_AT(create_rmp_in, cmd->in, ctx), wq);
}

static void test_refused_kinds(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_mlx5_config());
    uint64_t memory = card_memory(p->b.host);
    DrvSrq srq;
    MlxCmd *cmd = mlx_srq_prepare(p->b.pd, LOG_ENTRIES, 0, NULL, &srq);
    uint8_t *wq = wq_of(cmd);

    EXPECT_REFUSED_WITH(cmd, wq, wq, wq_type, 1, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, wq, wq, wq_signature, 1, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, wq, wq, log_wq_stride, 3, CMD_BAD_RING);
    EXPECT_REFUSED_WITH(cmd, wq, wq, lwm, SLOTS + 1, CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, wq, wq, pd, 7, CMD_NO_SUCH_OBJECT);
    DRV_OK(MLX_ON(p->b.drv, DESTROY_RMP, mlx_make(cmd)));
    g_assert_cmpuint(card_memory(p->b.host), ==, memory);
}

static void test_ring_without_ram(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvSrq srq;
    MlxCmd *cmd = mlx_srq_prepare(p->b.pd, LOG_ENTRIES, 0, NULL, &srq);

    MLX5_SET64(wq, wq_of(cmd), dbr_addr, SIM_NO_RAM);
    srq.number = mlx_make(cmd);
    EXPECT_FIELD(rmpc, query(&srq), state, MLX5_RMPC_STATE_RDY);
    connect_with(p, &srq);
    send_to(p, &srq);
    MLX_EXPECT_EVENT(p->b.drv, SRQ_CATAS_ERROR, srq.number);
    EXPECT_FIELD(rmpc, query(&srq), state, MLX5_RMPC_STATE_ERR);
}

/* No flag says that an SRQ is the kernel's, as of NVMe-oF's target. */
static void test_kernels_takes_physical_memory(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvSrq *srq;

    p->b.pd = mlx_kernel_pd(p->b.drv);
    srq = connect_with_new(p);
    mlx_post_srq(srq, 1,
                 (struct qhca_sge){ drv_buf_addr(p->b.mr->buf, 0), LENGTH,
                                    p->b.drv->mlx->physical_key });
    send_to(p, srq);
    DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, LENGTH, PATTERN);
}

static void test_xrc(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    uint32_t xrcd = connect_xrc(p);
    DrvCq *cq = mlx_cq_new(p->b.pd, 4);
    DrvSrq *srqs[] = { mlx_srq_new(p->b.pd, LOG_ENTRIES, xrcd, cq),
                       mlx_srq_new(p->b.pd, LOG_ENTRIES, xrcd, cq) };
    DrvSrq *foreign =
        mlx_srq_new(p->b.pd, LOG_ENTRIES, mlx_xrcd_new(p->b.drv), cq);

    post(p, srqs[0], 0);
    post(p, srqs[1], 1);
    post(p, foreign, 2);
    for (unsigned id = 2; id--;) {
        send_to(p, srqs[id]);
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
        g_assert_cmphex(DRV_EXPECT(cq, id, SUCCESS).qpn, ==, p->b.qp->number);
    }
    EXPECT_REFUSAL(p->b.host, BAD_XRC_SRQ, send_to(p, foreign));
    DRV_EXPECT_NONE(cq);
}

/* The kernel's have no user index, and it finds them by their numbers. */
static void test_xrc_without_user_index(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvCq *cq = mlx_cq_new(p->b.pd, 4);
    uint8_t cqe[MLX_ENTRY_BYTES];
    DrvSrq srq;
    MlxCmd *cmd =
        mlx_srq_prepare(p->b.pd, LOG_ENTRIES, connect_xrc(p), cq, &srq);

    MLX5_SET(xrc_srqc,
             MLX5_AT(create_xrc_srq_in, cmd->in, xrc_srq_context_entry),
             user_index, 0xffffff);
    srq.number = mlx_make(cmd);
    post(p, &srq, 0);
    send_to(p, &srq);
    sim_settle(p->sim);
    g_assert_true(mlx_poll_raw(cq, cqe));
    EXPECT_FIELD(cqe64, cqe, srqn, srq.number);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-srq/follows-the-links", test_follows_the_links);
    g_test_add_func("/mlx5-srq/link-stays-in-the-ring",
                    test_link_stays_in_the_ring);
    g_test_add_func("/mlx5-srq/most-pointers", test_most_pointers);
    g_test_add_func("/mlx5-srq/limit", test_limit);
    g_test_add_func("/mlx5-srq/last-wqe", test_last_wqe);
    g_test_add_func("/mlx5-srq/refused-kinds", test_refused_kinds);
    g_test_add_func("/mlx5-srq/ring-without-ram", test_ring_without_ram);
    g_test_add_func("/mlx5-srq/kernels-takes-physical-memory",
                    test_kernels_takes_physical_memory);
    g_test_add_func("/mlx5-srq/xrc", test_xrc);
    g_test_add_func("/mlx5-srq/xrc-without-user-index",
                    test_xrc_without_user_index);
    return g_test_run();
}
