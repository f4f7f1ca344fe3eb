/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CQs that moderate their events, and CQs that ignore overruns. */
#include "scene.h"

#define PERIOD_US 100
#define PERIOD_NS (PERIOD_US * INT64_C(1000))
#define LOG_SMALL 2
#define SMALL (1U << LOG_SMALL)

#define EXPECT_WAKE_UP(cq) DRV_EXPECT_EVENT((cq)->drv, COMPLETION, (cq)->number)
#define EXPECT_NO_WAKE_UP(cq) DRV_EXPECT_NO_EVENT((cq)->drv, DRV_COMPLETION_EQ)

static enum qhca_reason moderate(DrvCq *cq, unsigned count, unsigned period_us)
{
    struct qhca_cmd_moderate_cq cmd = { cq->number, count, period_us };

    return DRV_CMD(cq->drv, MODERATE_CQ, &cmd);
}

/* The send CQ of a, moderated and armed. */
static DrvCq *moderated(Pair *p, unsigned count)
{
    DrvCq *cq = p->a.qp->send_cq;

    DRV_OK(moderate(cq, count, PERIOD_US));
    drv_cq_arm(cq, QHCA_ARM_ANY);
    return cq;
}

static void write_nothing(Pair *p, unsigned first_id, unsigned count)
{
    for (unsigned id = first_id; id < first_id + count; id++) {
        DRV_POST(p->a.qp, WRITE, .id = id);
        sim_settle(p->sim);
    }
}

static void expect_wake_up_after(Pair *p, DrvCq *cq, int64_t ns)
{
    sim_advance(p->sim, ns - 1);
    EXPECT_NO_WAKE_UP(cq);
    sim_advance(p->sim, 1);
    EXPECT_WAKE_UP(cq);
}

static void test_count(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = moderated(p, 4);

    for (unsigned round = 0; round < 2; round++) {
        write_nothing(p, 0, 3);
        EXPECT_NO_WAKE_UP(cq);
        write_nothing(p, 3, 1);
        EXPECT_WAKE_UP(cq);
        drv_cq_arm(cq, QHCA_ARM_ANY);
    }
    sim_advance(p->sim, 2 * PERIOD_NS);
    EXPECT_NO_WAKE_UP(cq);
}

/* It runs from the first entry, and neither entries nor arming put it off. */
static void test_period(void)
{
    for (unsigned count = 0; count <= 8; count += 8) {
        g_autoptr(Pair) p = pair_new_rc();
        DrvCq *cq = moderated(p, count);

        sim_advance(p->sim, 3 * PERIOD_NS);
        write_nothing(p, 0, 1);
        sim_advance(p->sim, PERIOD_NS / 2);
        write_nothing(p, 1, 4);
        drv_cq_arm(cq, QHCA_ARM_ANY);
        expect_wake_up_after(p, cq, PERIOD_NS / 2);
    }
}

static void test_entries_before_arming(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->a.qp->send_cq;

    DRV_OK(moderate(cq, 3, PERIOD_US));
    write_nothing(p, 0, 2);
    sim_advance(p->sim, 2 * PERIOD_NS);
    drv_cq_arm(cq, QHCA_ARM_ANY);
    expect_wake_up_after(p, cq, PERIOD_NS);
    write_nothing(p, 2, 3);
    drv_cq_arm(cq, QHCA_ARM_ANY);
    EXPECT_WAKE_UP(cq);
}

static void test_solicited(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->b.qp->recv_cq;

    DRV_OK(moderate(cq, 2, PERIOD_US));
    drv_cq_arm(cq, QHCA_ARM_SOLICITED);
    for (unsigned id = 0; id < 4; id++) {
        drv_post_recv_list(p->b.qp, id, NULL, 0);
        DRV_POST(p->a.qp, SEND, .flags = id == 3 ? QHCA_WQE_SOLICITED : 0);
        EXPECT_NO_WAKE_UP(cq);
    }
    expect_wake_up_after(p, cq, PERIOD_NS);
}

static void test_what_does_not_wait(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = moderated(p, 8);

    write_nothing(p, 0, 1);
    DRV_OK(moderate(cq, 8, 0));
    EXPECT_WAKE_UP(cq);
    drv_cq_arm(cq, QHCA_ARM_ANY);
    write_nothing(p, 1, 1);
    EXPECT_WAKE_UP(cq);

    moderated(p, 8);
    DRV_POST(p->a.qp, SEND, .sge = { .length = 1 });
    EXPECT_WAKE_UP(cq);
}

static void test_destroyed_while_waiting(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = moderated(p, 8);

    write_nothing(p, 0, 1);
    DRV_OK(drv_cmd_on(cq->drv, QHCA_CMD_DESTROY_QP, p->a.qp->number));
    DRV_OK(drv_cmd_on(cq->drv, QHCA_CMD_DESTROY_CQ, cq->number));
    sim_advance(p->sim, 2 * PERIOD_NS);
    EXPECT_NO_WAKE_UP(cq);
    DRV_REFUSED(moderate(cq, 1, 1), CMD_NO_SUCH_OBJECT);
}

static void test_moderation_migrates(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = moderated(p, 3);

    write_nothing(p, 0, 1);
    sim_advance(p->sim, PERIOD_NS / 4);
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    expect_wake_up_after(p, cq, 3 * PERIOD_NS / 4);

    drv_cq_arm(cq, QHCA_ARM_ANY);
    write_nothing(p, 1, 2);
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    EXPECT_NO_WAKE_UP(cq);
    write_nothing(p, 3, 1);
    EXPECT_WAKE_UP(cq);
}

/* An owner that polls only when woken gets every entry within a period. */
static void test_no_lost_wake_up(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = moderated(p, 3);
    unsigned posted = 0, polled = 0;
    struct qhca_event event;
    struct qhca_cqe cqe;

    for (unsigned round = 0; round < 500; round++) {
        unsigned early = g_rand_int_range(rand, 1, 4);
        unsigned late = g_rand_int_range(rand, 0, 3);

        write_nothing(p, posted, early);
        posted += early;
        if (g_rand_boolean(rand)) {
            DRV_OK(moderate(cq, g_rand_int_range(rand, 0, 6),
                            g_rand_int_range(rand, 0, PERIOD_US + 1)));
        }
        while (polled < posted) {
            sim_advance(p->sim, PERIOD_NS);
            g_assert_true(drv_poll_event(cq->drv, DRV_COMPLETION_EQ, &event));
            while (drv_poll(cq, &cqe)) {
                g_assert_cmpuint(cqe.wr_id, ==, polled++);
            }
            /* These slip in between the last poll and the arming. */
            write_nothing(p, posted, late);
            posted += late;
            late = 0;
            drv_cq_arm(cq, QHCA_ARM_ANY);
        }
    }
}

static DrvCq *connect_overwriting(Pair *p)
{
    DrvCq *cq = drv_cq_new_with(p->a.pd, LOG_SMALL, QHCA_CQ_IGNORE_OVERRUN);

    p->a.qp = drv_qp_new(p->a.pd, (DrvQpInit){ .send_cq = cq });
    p->b.qp = drv_qp_new(p->b.pd, (DrvQpInit){ 0 });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    return cq;
}

static uint32_t stamp_at(const DrvRing *ring, uint32_t index)
{
    struct qhca_cqe cqe;

    drv_buf_read(ring->buf, drv_ring_slot(ring, index), &cqe, sizeof(cqe));
    return cqe.stamp;
}

static void expect_only(DrvCq *cq, unsigned first_id, unsigned end_id)
{
    DrvRing *ring = &cq->ring;
    uint32_t index;

    do {
        index = ring->index;
        ring->index =
            qhca_cq_skip_overwritten(index, stamp_at(ring, index), SMALL);
    } while (ring->index != index);
    for (unsigned id = first_id; id < end_id; id++) {
        DRV_EXPECT(cq, id, SUCCESS);
    }
    DRV_EXPECT_NONE(cq);
}

static void test_overwrites(void)
{
    static const uint32_t first_indexes[] = { 0, INT32_MAX - 5,
                                              UINT32_MAX - 5 };

    for (size_t i = 0; i < G_N_ELEMENTS(first_indexes); i++) {
        g_autoptr(Pair) p = pair_new();
        Drv *drv = p->a.drv;
        unsigned lost = 0;
        DrvCq *cq;

        drv->first_index = first_indexes[i];
        cq = connect_overwriting(p);
        for (unsigned count = 1; count <= 3 * SMALL; count++) {
            write_nothing(p, 0, count);
            expect_only(cq, count - MIN(count, SMALL), count);
            lost += count - MIN(count, SMALL);
            state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
        }
        g_assert_cmpuint(DRV_REFUSALS(drv, CQE_OVERWRITTEN), ==, lost);
        g_assert_cmpuint(DRV_REFUSALS(drv, BAD_CONSUMER_INDEX), ==, 0);
        DRV_EXPECT_NO_EVENT(drv, QHCA_ASYNC_EQ);
        EXPECT_STATE(p->a.qp, RTS);
    }
}

static bool check_stamp_is_gone(SimHost *host, uint64_t addr,
                                const void *written, size_t length)
{
    const DrvRing *ring = host->hooks.data;

    for (uint32_t i = 0; written && i < SMALL; i++) {
        if (addr == drv_buf_addr(ring->buf, drv_ring_slot(ring, i))) {
            g_assert_cmphex(stamp_at(ring, i), ==, 0);
        }
    }
    return true;
}

/* Or a reader could take half of each entry for the old one. */
static void test_stamp_goes_first(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvCq *cq = connect_overwriting(p);

    p->a.host->hooks.dma = check_stamp_is_gone;
    p->a.host->hooks.data = &cq->ring;
    write_nothing(p, 0, 2 * SMALL);
    expect_only(cq, SMALL, 2 * SMALL);
}

static void test_features_and_flags(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    Drv *drv = sim->host[0].drv;
    struct qhca_cmd_create_cq cmd = { .eq = DRV_COMPLETION_EQ };
    size_t released_length = offsetof(struct qhca_cmd_create_cq, flags);
    DrvRing ring;
    DrvPd *pd;

    drv->features =
        ~(QHCA_FEATURE_CQ_MODERATION | QHCA_FEATURE_CQ_IGNORE_OVERRUN);
    sim_start(sim);
    pd = drv_context_new(drv);
    DRV_REFUSED(moderate(drv_cq_new(pd, 1), 1, 1), FEATURE_DISABLED);
    ring = drv_ring_new(drv, 1, QHCA_CQE_LOG_STRIDE);
    cmd.uar = pd->uar;
    cmd.ring = drv_ring_desc(&ring);
    cmd.flags = QHCA_CQ_IGNORE_OVERRUN << 1;
    DRV_REFUSED(DRV_MAKE(drv, CREATE_CQ, &cmd, NULL), CMD_BAD_PARAMETER);
    cmd.flags = QHCA_CQ_IGNORE_OVERRUN;
    DRV_REFUSED(DRV_MAKE(drv, CREATE_CQ, &cmd, NULL), FEATURE_DISABLED);
    /* The mailbox still holds the flag, but it is not part of the input. */
    DRV_OK(drv_cmd_make(drv, QHCA_CMD_CREATE_CQ, &cmd, released_length, NULL));
    DRV_REFUSED(
        drv_cmd_make(drv, QHCA_CMD_CREATE_CQ, &cmd, released_length - 1, NULL),
        CMD_BAD_LENGTH);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cq-options/count", test_count);
    g_test_add_func("/cq-options/period", test_period);
    g_test_add_func("/cq-options/entries-before-arming",
                    test_entries_before_arming);
    g_test_add_func("/cq-options/solicited", test_solicited);
    g_test_add_func("/cq-options/what-does-not-wait", test_what_does_not_wait);
    g_test_add_func("/cq-options/destroyed-while-waiting",
                    test_destroyed_while_waiting);
    g_test_add_func("/cq-options/moderation-migrates",
                    test_moderation_migrates);
    g_test_add_func("/cq-options/no-lost-wake-up", test_no_lost_wake_up);
    g_test_add_func("/cq-options/overwrites", test_overwrites);
    g_test_add_func("/cq-options/stamp-goes-first", test_stamp_goes_first);
    g_test_add_func("/cq-options/features-and-flags", test_features_and_flags);
    return g_test_run();
}
