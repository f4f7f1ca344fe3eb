/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues and event queues. */
#include "fixture.h"

/* Both queues of a new QP of a complete on one CQ. */
static DrvCq *connect_on_cq(Pair *p, DrvCq *cq)
{
    p->a.qp = drv_qp_new(p->a.pd, (DrvQpInit){ .send_cq = cq, .recv_cq = cq });
    p->b.qp = drv_qp_new(p->b.pd, (DrvQpInit){ 0 });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    return cq;
}

static void complete(Pair *p, unsigned first_id, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        DRV_POST(p->a.qp, WRITE, .id = first_id + i);
    }
    sim_settle(p->sim);
}

static void test_arm(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->a.qp->send_cq;
    Drv *drv = p->a.drv;

    complete(p, 0, 1);
    DRV_EXPECT(cq, 0, SUCCESS);
    drv_cq_arm(cq, QHCA_ARM_ANY);
    DRV_EXPECT_NO_EVENT(drv, DRV_COMPLETION_EQ);
    complete(p, 1, 2);
    g_assert_cmpuint(p->a.host->interrupts[DRV_COMPLETION_EQ], ==, 1);
    DRV_EXPECT_EVENT(drv, COMPLETION, cq->number);
    DRV_EXPECT_NO_EVENT(drv, DRV_COMPLETION_EQ);
    DRV_EXPECT(cq, 1, SUCCESS);
    DRV_EXPECT(cq, 2, SUCCESS);

    /* A repeated doorbell is no new request. */
    drv_doorbell(drv, cq->uar, QHCA_UAR_CQ_ARM, cq->number);
    complete(p, 3, 1);
    DRV_EXPECT_NO_EVENT(drv, DRV_COMPLETION_EQ);

    /* An entry that slipped in before the arming is not missed... */
    drv_cq_arm(cq, QHCA_ARM_ANY);
    DRV_EXPECT_EVENT(drv, COMPLETION, cq->number);
    /* ...and is announced only once. */
    drv_cq_arm(cq, QHCA_ARM_ANY);
    DRV_EXPECT_NO_EVENT(drv, DRV_COMPLETION_EQ);
}

static void send_with_flags(Pair *p, unsigned flags)
{
    drv_post_recv(p->b.qp, flags, drv_sge(p->b.mr, 0, 2 * MTU));
    DRV_POST(p->a.qp, SEND, .flags = flags, .unsignaled = true,
             .sge = drv_sge(p->a.mr, 0, 2 * MTU));
    g_assert_cmpint(!(DRV_EXPECT(p->b.qp->recv_cq, flags, SUCCESS).flags &
                      QHCA_CQE_SOLICITED),
                    ==, !flags);
}

static void test_solicited(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->b.qp->recv_cq;
    Drv *drv = p->b.drv;

    drv_cq_arm(cq, QHCA_ARM_SOLICITED);
    send_with_flags(p, 0);
    DRV_EXPECT_NO_EVENT(drv, DRV_COMPLETION_EQ);
    send_with_flags(p, QHCA_WQE_SOLICITED);
    DRV_EXPECT_EVENT(drv, COMPLETION, cq->number);

    /* A request for any entry outranks one for solicited entries. */
    drv_cq_arm(cq, QHCA_ARM_ANY);
    drv_cq_arm(cq, QHCA_ARM_SOLICITED);
    send_with_flags(p, 0);
    DRV_EXPECT_EVENT(drv, COMPLETION, cq->number);

    /* An error counts as solicited. */
    drv_cq_arm(cq, QHCA_ARM_SOLICITED);
    drv_post_recv_list(p->b.qp, 1, NULL, 0);
    DRV_OK(drv_qp_move(p->b.qp, QHCA_QPS_ERR));
    DRV_EXPECT_EVENT(drv, COMPLETION, cq->number);
}

static void test_resize(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvCq *cq = connect_on_cq(p, drv_cq_new(p->a.pd, 3));

    complete(p, 0, 6);
    for (unsigned id = 0; id < 6; id++) {
        DRV_EXPECT(cq, id, SUCCESS);
    }
    complete(p, 0, 5);
    DRV_OK(drv_cq_resize(cq, 4));
    g_assert_cmpint(drv_cq_resize(cq, 1), !=, QHCA_OK);
    g_assert_cmpuint(p->a.drv->status, ==, QHCA_CMD_INVALID);
    complete(p, 5, 11);
    for (unsigned id = 0; id < 14; id++) {
        DRV_EXPECT(cq, id, SUCCESS);
    }
    DRV_OK(drv_cq_resize(cq, 1));
    DRV_EXPECT(cq, 14, SUCCESS);
    DRV_EXPECT(cq, 15, SUCCESS);
    pair_check_works(p);
}

static void test_overrun(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    Pair other = *p;
    DrvCq *cq = connect_on_cq(p, drv_cq_new(p->a.pd, 2));

    complete(p, 0, 4);
    DRV_EXPECT_NO_EVENT(p->a.drv, QHCA_ASYNC_EQ);
    complete(p, 4, 3);
    DRV_EXPECT_EVENT(p->a.drv, CQ_ERROR, cq->number);
    DRV_EXPECT_EVENT(p->a.drv, QP_FATAL, p->a.qp->number);
    DRV_EXPECT_NO_EVENT(p->a.drv, QHCA_ASYNC_EQ);
    EXPECT_STATE(p->a.qp, ERR);
    for (unsigned id = 0; id < 4; id++) {
        DRV_EXPECT(cq, id, SUCCESS);
    }
    complete(p, 7, 1);
    DRV_EXPECT_NONE(cq);
    g_assert_cmpuint(DRV_REFUSALS(p->a.drv, CQ_OVERRUN), ==, 1);
    pair_check_works(&other);
}

/* A SEND whose completion is lost must not be acknowledged as received. */
static void test_receive_overrun(void)
{
    g_autoptr(Pair) p = pair_new();

    connect_on_cq(p, drv_cq_new(p->a.pd, 0));
    for (unsigned id = 0; id < 2; id++) {
        drv_post_recv_list(p->a.qp, id, NULL, 0);
        DRV_POST(p->b.qp, SEND, .id = id);
        sim_settle(p->sim);
    }
    DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
    sim_advance(p->sim, DRV_SECOND);
    EXPECT_STATE(p->a.qp, ERR);
    EXPECT_STATE(p->b.qp, ERR);
}

static void test_hostile_consumer(void)
{
    static const uint32_t lies[] = { 5, 0x80000000, UINT32_MAX };

    for (size_t i = 0; i < G_N_ELEMENTS(lies); i++) {
        g_autoptr(Pair) p = pair_new();
        DrvCq *cq = connect_on_cq(p, drv_cq_new(p->a.pd, 2));

        complete(p, 0, 4);
        drv_record_set(&cq->ring, DRV_RECORD(consumer), lies[i]);
        EXPECT_COUNTED(p->a.drv, BAD_CONSUMER_INDEX, complete(p, 4, 1));
        DRV_EXPECT_EVENT(p->a.drv, CQ_ERROR, cq->number);
        DRV_EXPECT(cq, 0, SUCCESS);
    }
}

static void test_entry_holds_no_old_data(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->a.qp->send_cq;
    struct qhca_cqe got, wanted = {
        .wr_id = UINT64_MAX - 1,
        .timestamp_ns = p->sim->now_ns + DRV_SECOND,
        .qpn = p->a.qp->number,
        .handle = p->a.qp->handle,
        .opcode = QHCA_WQE_WRITE,
        .stamp = qhca_stamp(0),
    };

    drv_fill(cq->ring.buf, 0, sizeof(got), 2);
    sim_advance(p->sim, DRV_SECOND);
    DRV_POST(p->a.qp, WRITE, .id = wanted.wr_id);
    got = DRV_EXPECT(cq, wanted.wr_id, SUCCESS);
    g_assert_cmpmem(&got, sizeof(got), &wanted, sizeof(wanted));
    g_assert_cmpuint(
        qhca_bar_read(p->a.host->card, QHCA_BAR_UAR,
                      (uint64_t)cq->uar * QHCA_UAR_STRIDE + QHCA_UAR_CLOCK, 8),
        ==, p->sim->now_ns);
}

#define NUM_CQS 200

/* More events than the queue holds. */
static void raise_events(End *end, DrvQp **qps)
{
    for (unsigned i = 0; i < NUM_CQS; i++) {
        qps[i] = drv_qp_new(end->pd, (DrvQpInit){ .log_entries = 1 });
        DRV_OK(drv_qp_step(qps[i], drv_default_attr(), QHCA_QPS_INIT));
        DRV_OK(drv_qp_move(qps[i], QHCA_QPS_ERR));
        drv_cq_arm(qps[i]->send_cq, QHCA_ARM_ANY);
        DRV_POST(qps[i], SEND, .id = i);
        drv_settle(end->drv);
    }
}

static void test_full_event_queue(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    DrvQp *qps[NUM_CQS];
    DrvQp *gone, *twice;

    raise_events(&p->a, qps);
    g_assert_cmpuint(p->a.host->interrupts[DRV_COMPLETION_EQ], ==, 1);
    twice = qps[NUM_CQS - 2];
    drv_cq_arm(twice->send_cq, QHCA_ARM_ANY);
    DRV_POST(twice, SEND, .id = 0);
    gone = qps[NUM_CQS - 1];
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_QP, gone->number));
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_CQ, gone->send_cq->number));
    drv_settle(drv);

    EXPECT_COUNTED(
        drv, BAD_CONSUMER_INDEX,
        drv_reg_write(drv, QHCA_REG_EQ_CONSUMER(DRV_COMPLETION_EQ), NUM_CQS));
    for (unsigned i = 0; i < NUM_CQS - 1; i++) {
        DRV_EXPECT_EVENT(drv, COMPLETION, qps[i]->send_cq->number);
    }
    DRV_EXPECT_NO_EVENT(drv, DRV_COMPLETION_EQ);
    g_assert_cmpuint(p->a.host->interrupts[DRV_COMPLETION_EQ], >=, NUM_CQS - 1);
    g_assert_cmpuint(p->a.host->interrupts[QHCA_ASYNC_EQ], ==, 0);
}

static void test_port_change(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    qhca_set_link(p->a.host->card, false);
    DRV_EXPECT_EVENT(p->a.drv, PORT_CHANGE, 0);
    complete(p, 1, 1);
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    qhca_set_link(p->a.host->card, true);
    DRV_EXPECT_EVENT(p->a.drv, PORT_CHANGE, 0);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cq/arm", test_arm);
    g_test_add_func("/cq/solicited", test_solicited);
    g_test_add_func("/cq/resize", test_resize);
    g_test_add_func("/cq/overrun", test_overrun);
    g_test_add_func("/cq/receive-overrun", test_receive_overrun);
    g_test_add_func("/cq/hostile-consumer", test_hostile_consumer);
    g_test_add_func("/cq/entry-holds-no-old-data",
                    test_entry_holds_no_old_data);
    g_test_add_func("/cq/full-event-queue", test_full_event_queue);
    g_test_add_func("/cq/port-change", test_port_change);
    return g_test_run();
}
