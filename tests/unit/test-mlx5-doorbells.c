/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On the mlx5 face, a doorbell counts only from its queue's own UAR. */
#include "mlx5-fixture.h"

static void stage_nop(DrvQp *qp)
{
    mlx_push(&qp->sq, qp->number, mlx_nop(), 1);
}

static void test_other_uar_send(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *victims[] = { p->a.qp, mlx_umr_qp(p->a.drv) };

    for (size_t i = 0; i < G_N_ELEMENTS(victims); i++) {
        DrvQp *qp = victims[i];

        stage_nop(qp);
        EXPECT_REFUSAL(p->a.host, DOORBELL_WRONG_UAR,
                       mlx_ring_sq(qp->drv, p->b.pd->uar, qp->number));
        DRV_EXPECT_NONE(qp->send_cq);
        mlx_ring_sq(qp->drv, qp->pd->uar, qp->number);
        DRV_EXPECT(qp->send_cq, 1, SUCCESS);
    }
}

static void test_other_uar_arm(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvCq *cq = p->a.qp->send_cq;

    mlx_post_nops(p->a.qp, 1, 2);
    /* Neither does it arm, nor count the entries as polled. */
    EXPECT_REFUSAL(
        p->a.host, DOORBELL_WRONG_UAR,
        mlx_doorbell(cq->drv, p->b.pd->uar, MLX5_CQ_DOORBELL, 2, cq->number));
    MLX_EXPECT_NO_EVENT(cq->drv->mlx->completions);
    mlx_cq_arm(cq, QHCA_ARM_ANY);
    MLX_EXPECT_EVENT(cq->drv, COMP, cq->number);
}

/* A process could otherwise make the card overwrite the kernel's events. */
static void test_other_uar_eq(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    MlxEq forged = *p->a.drv->mlx->completions;
    const char *before;

    mlx_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
    mlx_post_nops(p->a.qp, 1, 1);
    before = inspect_table(p->a.host, "eq");
    forged.uar = p->b.pd->uar;
    forged.ring.index = 1;
    EXPECT_REFUSAL(p->a.host, DOORBELL_WRONG_UAR, mlx_eq_update(&forged, true));
    EXPECT_REFUSAL(p->a.host, DOORBELL_WRONG_UAR,
                   mlx_eq_update(&forged, false));
    g_assert_cmpstr(inspect_table(p->a.host, "eq"), ==, before);
}

static void test_freed_uar(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();

    DRV_OK(MLX_ON(p->a.drv, DEALLOC_UAR, p->a.pd->uar));
    EXPECT_REFUSAL(p->a.host, DOORBELL_BAD_ACCESS,
                   mlx_post_nops(p->a.qp, 1, 1));
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    g_assert_cmpuint(MLX_ALLOC(p->a.drv, ALLOC_UAR), !=, p->a.pd->uar);
}

/* The kernel passes on whichever page a process names. */
static void test_naming_the_kernels_uar_gains_nothing(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    Drv *drv = p->a.drv;
    DrvPd pd = { drv, drv->mlx->uar, p->a.pd->number };
    DrvQp *qp = mlx_qp_new(&pd, (DrvQpInit){ 0 });

    mlx_restart_looped(qp);
    mlx_push(&qp->sq, qp->number,
             mlx_encode_umr(drv, &(MlxUmr){ p->a.mr->key }), 1);
    EXPECT_REFUSAL(p->a.host, DOORBELL_WRONG_UAR,
                   mlx_ring_sq(drv, p->a.pd->uar, qp->number));
    mlx_ring_sq(drv, pd.uar, qp->number);
    EXPECT_FAILURE(qp->send_cq, 1, LOC_QP_OP_ERR, WQE_NOT_PRIVILEGED);

    pd.uar = p->b.pd->uar;
    mlx_qp_new(&pd, (DrvQpInit){ 0 });
    DRV_OK(MLX_ON(drv, DEALLOC_UAR, p->b.pd->uar));
}

static void test_no_such_queue(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    SimHost *host = p->a.host;
    Drv *drv = p->a.drv;
    DrvQp *target = mlx_qp_new(
        p->a.pd, (DrvQpInit){ QHCA_QP_XRC_TARGET, .xrcd = mlx_xrcd_new(drv) });
    MlxEq eq = *drv->mlx->completions;
    uint32_t uar = p->a.pd->uar;

    EXPECT_REFUSAL(host, DOORBELL_NO_SUCH_QUEUE, mlx_ring_sq(drv, uar, 7));
    EXPECT_REFUSAL(host, DOORBELL_NO_SUCH_QUEUE,
                   mlx_ring_sq(drv, uar, target->number));
    EXPECT_REFUSAL(host, DOORBELL_NO_SUCH_QUEUE,
                   mlx_doorbell(drv, uar, MLX5_CQ_DOORBELL, 0, 7));
    for (eq.number = 31; eq.number <= UINT8_MAX; eq.number++) {
        EXPECT_REFUSAL(host, DOORBELL_NO_SUCH_QUEUE, mlx_eq_update(&eq, true));
    }
}

static void test_bad_accesses(void)
{
    static const struct {
        unsigned offset;
        unsigned size;
    } writes[] = { { 0, 8 },    { 0x20, 4 },  { 0x28, 8 }, { 0x40, 8 },
                   { 0x44, 4 }, { 0x800, 4 }, { 0x800, 1 } };
    g_autoptr(Pair) p = mlx_neighbours_new();
    QhcaCard *card = p->a.host->card;
    uint64_t page = (uint64_t)p->a.pd->uar * DRV_PAGE;
    uint64_t value = GUINT64_TO_BE(p->a.qp->number << 8);

    stage_nop(p->a.qp);
    for (size_t i = 0; i < G_N_ELEMENTS(writes); i++) {
        EXPECT_REFUSAL(p->a.host, DOORBELL_BAD_ACCESS,
                       qhca_bar_write(card, 0, page + writes[i].offset, value,
                                      writes[i].size));
    }
    /* A page whose number is the right one in 32 bits. */
    EXPECT_REFUSAL(p->a.host, DOORBELL_BAD_ACCESS,
                   qhca_bar_write(card, 0,
                                  (UINT64_C(1) << 44) + page + MLX5_BF_OFFSET,
                                  value, 8));
    DRV_EXPECT_NONE(p->a.qp->send_cq);
}

/* The first eight bytes ring, and the rest of the copy does nothing. */
static void test_blueflame(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = p->a.qp;

    for (unsigned half = MLX5_BF_OFFSET; half < DRV_PAGE; half += 0x100) {
        stage_nop(qp);
        for (unsigned at = 0x100; at;) {
            DRV_EXPECT_NONE(qp->send_cq);
            at -= 8;
            g_assert_cmpint(
                qhca_is_send_doorbell(p->a.host->card, 0,
                                      qp->pd->uar * DRV_PAGE + half + at),
                ==, at == 0);
            mlx_doorbell(qp->drv, qp->pd->uar, half + at, UINT32_MAX,
                         qp->number << 8 | 0xff);
        }
        DRV_EXPECT(qp->send_cq, 1, SUCCESS);
    }
    EXPECT_IN_TABLE(p->a.host, "refusals", "\"total\":0}");
}

static void test_needless_doorbells(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = p->a.qp;

    pair_check_works(p);
    EXPECT_REFUSAL(p->a.host, DOORBELL_NOTHING_NEW,
                   mlx_ring_sq(qp->drv, qp->pd->uar, qp->number));
    DRV_EXPECT_NONE(qp->send_cq);
    mlx_qp_reset(qp);
    EXPECT_REFUSAL(p->a.host, DOORBELL_WRONG_STATE, mlx_post_nops(qp, 1, 1));
}

static void test_paused_card(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    uint64_t dma_count;

    mlx_post_nops(p->a.qp, 1, 1);
    dma_count = p->a.host->dma_count;
    qhca_set_paused(p->a.host->card, true);
    mlx_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
    mlx_post_nops(p->a.qp, 2, 1);
    sim_settle(p->sim);
    g_assert_cmpuint(p->a.host->dma_count, ==, dma_count);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-doorbells/other-uar-send", test_other_uar_send);
    g_test_add_func("/mlx5-doorbells/other-uar-arm", test_other_uar_arm);
    g_test_add_func("/mlx5-doorbells/other-uar-eq", test_other_uar_eq);
    g_test_add_func("/mlx5-doorbells/freed-uar", test_freed_uar);
    g_test_add_func("/mlx5-doorbells/naming-the-kernels-uar-gains-nothing",
                    test_naming_the_kernels_uar_gains_nothing);
    g_test_add_func("/mlx5-doorbells/no-such-queue", test_no_such_queue);
    g_test_add_func("/mlx5-doorbells/bad-accesses", test_bad_accesses);
    g_test_add_func("/mlx5-doorbells/blueflame", test_blueflame);
    g_test_add_func("/mlx5-doorbells/needless-doorbells",
                    test_needless_doorbells);
    g_test_add_func("/mlx5-doorbells/paused-card", test_paused_card);
    return g_test_run();
}
