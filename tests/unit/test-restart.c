/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A move from SQE to RTS, with more to flush than one command may. */
#include "scene.h"

/* Ids below this one were posted before the error. */
#define NEXT_ID LEFTOVER_WQES

/* A @log_cqes of 0 gives a CQ as large as the ring. */
static Pair *pair_in_send_error(unsigned log_cqes)
{
    Pair *p = pair_new();
    DrvQpInit init = leftover_qp_init();

    p->b.qp = drv_qp_new(p->b.pd, init);
    init.send_cq = log_cqes ? drv_cq_new(p->a.pd, log_cqes) : NULL;
    p->a.qp = drv_qp_new(p->a.pd, init);
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    fail_before_leftovers(p->sim, p->a.qp);
    return p;
}

static Pair *pair_restarted(void)
{
    Pair *p = pair_in_send_error(0);

    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RTS));
    DRV_POST(p->a.qp, WRITE, .id = NEXT_ID);
    return p;
}

static void expect_leftovers(Pair *p)
{
    DRV_EXPECT(p->a.qp->send_cq, 0, LOC_QP_OP_ERR);
    for (unsigned id = 1; id < LEFTOVER_WQES; id++) {
        DRV_EXPECT(p->a.qp->send_cq, id, WR_FLUSH_ERR);
    }
}

static void test_bounded_work(void)
{
    g_autoptr(Pair) p = pair_in_send_error(0);
    uint64_t dma_count = p->a.host->dma_count;

    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RTS));
    g_assert_cmpuint(p->a.host->dma_count - dma_count, <, LEFTOVER_WQES / 2);
    EXPECT_STATE(p->a.qp, RTS);
}

static void test_old_work_never_runs(void)
{
    g_autoptr(Pair) p = pair_in_send_error(0);

    DRV_POST(p->a.qp, WRITE, .id = NEXT_ID);
    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RTS));
    DRV_POST(p->a.qp, WRITE, .id = NEXT_ID + 1);
    expect_leftovers(p);
    DRV_EXPECT(p->a.qp->send_cq, NEXT_ID, WR_FLUSH_ERR);
    DRV_EXPECT(p->a.qp->send_cq, NEXT_ID + 1, SUCCESS);
    pair_check_works(p);
}

static void test_then_drain(void)
{
    const struct qhca_qp_attr drain = { .mask = QHCA_QP_ATTR_STATE |
                                                QHCA_QP_ATTR_NOTIFY_DRAINED,
                                        .state = QHCA_QPS_SQD };
    g_autoptr(Pair) p = pair_restarted();
    struct qhca_event event;

    DRV_OK(drv_qp_modify(p->a.qp, drain));
    g_assert_true(drv_qp_query(p->a.qp).sq_draining);
    g_assert_false(drv_poll_event(p->a.drv, QHCA_ASYNC_EQ, &event));
    expect_leftovers(p);
    DRV_EXPECT_EVENT(p->a.drv, SQ_DRAINED, p->a.qp->number);
    g_assert_false(drv_qp_query(p->a.qp).sq_draining);
    DRV_EXPECT_NONE(p->a.qp->send_cq);

    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RTS));
    DRV_EXPECT(p->a.qp->send_cq, NEXT_ID, SUCCESS);
    check_idle(p->sim);
}

static void test_then_error(void)
{
    g_autoptr(Pair) p = pair_restarted();

    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_ERR));
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    expect_leftovers(p);
    DRV_EXPECT(p->a.qp->send_cq, NEXT_ID, WR_FLUSH_ERR);
    check_idle(p->sim);
}

static void test_then_reset(void)
{
    g_autoptr(Pair) p = pair_restarted();
    struct qhca_cqe cqe;

    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RESET));
    DRV_OK(drv_qp_move(p->b.qp, QHCA_QPS_RESET));
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    while (drv_poll(p->a.qp->send_cq, &cqe)) {
    }
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    pair_check_works(p);
}

static void test_then_migrate(void)
{
    g_autoptr(Pair) p = pair_restarted();

    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    expect_leftovers(p);
    DRV_EXPECT(p->a.qp->send_cq, NEXT_ID, SUCCESS);
}

/* The CQ takes what is flushed before the command, but not all within it. */
static void test_overrun(void)
{
    g_autoptr(Pair) p = pair_in_send_error(7);

    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RTS));
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    EXPECT_STATE(p->a.qp, ERR);
}

#define LOG_RING 12
#define MAX_BURST 1500
#define ACTIONS 200
#define SEEDS 10

typedef struct Walk {
    Pair *pair;
    GRand *rand;
    bool is_bad[ACTIONS * MAX_BURST]; /* by id */
    unsigned restarts[ACTIONS + 1];   /* how many were posted before each */
    unsigned num_restarts;
    unsigned num_errors;
    unsigned long_flushes; /* restarts that left some of theirs for later */
    unsigned posted;
    unsigned completed;
} Walk;

static void post_burst(Walk *w)
{
    unsigned room = (1U << LOG_RING) - (w->posted - w->completed);
    unsigned count = g_rand_int_range(w->rand, 1, MAX_BURST);

    for (count = MIN(count, room); count; count--, w->posted++) {
        bool is_bad = !g_rand_int_range(w->rand, 0, 100);

        w->is_bad[w->posted] = is_bad;
        drv_stage(
            w->pair->a.qp,
            &(DrvWr){ is_bad ? QHCA_WQE_READ : QHCA_WQE_WRITE, w->posted });
    }
    drv_ring_sq(w->pair->a.qp);
}

static void check_completions(Walk *w)
{
    struct qhca_cqe cqe;

    while (drv_poll(w->pair->a.qp->send_cq, &cqe)) {
        unsigned id = w->completed++;
        enum qhca_cqe_status status = QHCA_WC_SUCCESS;

        if (w->num_errors > w->num_restarts ||
            id < w->restarts[w->num_errors]) {
            status = QHCA_WC_WR_FLUSH_ERR;
        } else if (w->is_bad[id]) {
            status = QHCA_WC_LOC_QP_OP_ERR;
            w->num_errors++;
        }
        g_assert_cmpuint(cqe.wr_id, ==, id);
        g_assert_cmpuint(cqe.status, ==, status);
    }
}

static void go_on(Walk *w, bool may_drain)
{
    DrvQp *qp = w->pair->a.qp;
    unsigned state = drv_qp_query(qp).state;

    if (state == QHCA_QPS_SQE) {
        w->restarts[++w->num_restarts] = w->posted;
        DRV_OK(drv_qp_move(qp, QHCA_QPS_RTS));
        check_completions(w);
        w->long_flushes += w->completed < w->posted;
    } else if (state == QHCA_QPS_SQD) {
        DRV_OK(drv_qp_move(qp, QHCA_QPS_RTS));
    } else if (may_drain) {
        /* It is refused if the QP has failed since the query. */
        drv_qp_move(qp, QHCA_QPS_SQD);
    }
}

static unsigned walk(unsigned seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(Pair) p = pair_new();
    g_autofree Walk *w = g_new0(Walk, 1);

    g_test_message("seed %u", seed);
    w->pair = p;
    w->rand = rand;
    ends_connect(&p->a, &p->b,
                 (DrvQpInit){ QHCA_QP_UC, .log_entries = LOG_RING },
                 drv_default_attr());
    for (unsigned i = 0; i < ACTIONS - 1; i++) {
        switch (g_rand_int_range(rand, 0, 5)) {
        case 0:
            post_burst(w);
            break;
        case 1:
            sim_step(p->sim);
            break;
        case 2:
            state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
            break;
        default:
            go_on(w, g_rand_boolean(rand));
            break;
        }
        check_completions(w);
    }
    go_on(w, false);
    sim_settle(p->sim);
    check_completions(w);
    g_assert_cmpuint(w->completed, ==, w->posted);
    return w->long_flushes;
}

/* Each WQE completes once, in order, and runs unless it was posted in error. */
static void test_random_walks(void)
{
    unsigned long_flushes = 0;

    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        long_flushes += walk(seed);
    }
    g_test_message("%u long flushes", long_flushes);
    g_assert_cmpuint(long_flushes, >, SEEDS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/restart/bounded-work", test_bounded_work);
    g_test_add_func("/restart/old-work-never-runs", test_old_work_never_runs);
    g_test_add_func("/restart/then-drain", test_then_drain);
    g_test_add_func("/restart/then-error", test_then_error);
    g_test_add_func("/restart/then-reset", test_then_reset);
    g_test_add_func("/restart/then-migrate", test_then_migrate);
    g_test_add_func("/restart/overrun", test_overrun);
    g_test_add_func("/restart/random-walks", test_random_walks);
    return g_test_run();
}
