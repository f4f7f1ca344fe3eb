/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A reset acts at once, though it frees many objects in slices. */
#include "core/card.h"
#include "scene.h"

#define MANY_REGIONS 10000

/* Resets a card with too many objects for one slice, and work to do. */
static void reset_crowded(Pair *p)
{
    SimHost *host = p->a.host;
    uint32_t dm = drv_dm_new(p->a.pd, DRV_PAGE);
    uint64_t dma_count;

    for (unsigned i = 0; i < MANY_REGIONS; i++) {
        drv_physical_mr_new(p->a.pd);
    }
    qhca_bar_write(host->card, QHCA_BAR_DM, dm, 7, 1);
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 8));
    drv_reg_write(host->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    g_assert_cmpuint(qhca_table_count(host->card, QHCA_OBJECT_MR), >, 0);

    dma_count = host->dma_count;
    g_assert_cmpuint(qhca_bar_read(host->card, QHCA_BAR_DM, dm, 1), ==, 0);
    drv_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
    g_assert_cmpuint(host->dma_count, ==, dma_count);
}

static void check_starts_empty(Pair *p)
{
    drv_start(p->a.drv, 1);
    g_assert_cmpuint(DRV_OBJECTS(p->a.drv, MR), ==, 0);
    g_assert_cmpuint(DRV_OBJECTS(p->a.drv, UAR), ==, 0);
    p->a = end_new(p->a.host);
    drv_fill(p->a.mr->buf, 0, MR_BYTES, PATTERN);
    pair_reconnect(p);
    pair_check_works(p);
}

static void test_many_objects(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    reset_crowded(p);
    check_starts_empty(p);
    reset_crowded(p);
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    check_starts_empty(p);
    /* The sanitizer reports it if a card that ends now leaks the rest. */
    reset_crowded(p);
}

/* So many that the first slice leaves QPs, whose doorbells must be dead. */
static void test_many_qps(void)
{
    g_autoptr(Pair) p = pair_new();
    SimHost *host = p->a.host;
    DrvQpInit init = { .log_entries = 1,
                       .sq_log_stride = QHCA_MIN_SQ_LOG_STRIDE };
    DrvQp *qps[2500];
    uint64_t dma_count;

    init.send_cq = init.recv_cq = drv_cq_new(p->a.pd, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(qps); i++) {
        qps[i] = drv_qp_new(p->a.pd, init);
        DRV_OK(drv_qp_move(qps[i], QHCA_QPS_ERR));
    }
    drv_reg_write(host->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    g_assert_cmpuint(qhca_table_count(host->card, QHCA_OBJECT_QP), >, 0);
    dma_count = host->dma_count;
    for (size_t i = 0; i < G_N_ELEMENTS(qps); i++) {
        DRV_POST(qps[i], SEND);
    }
    sim_settle(p->sim);
    g_assert_cmpuint(host->dma_count, ==, dma_count);
    g_assert_cmpuint(host->card->memory_used, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reset/many-objects", test_many_objects);
    g_test_add_func("/reset/many-qps", test_many_qps);
    return g_test_run();
}
