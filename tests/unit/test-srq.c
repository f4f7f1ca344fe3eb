/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues, and XRC. */
#include "fixture.h"

#define SLOT (4 * MTU)

/* Connects a new QP of a to a new one of b that receives from @srq. */
static Pair connect_to_srq(Pair *p, DrvSrq *srq)
{
    p->a.qp = drv_qp_new(p->a.pd, (DrvQpInit){ 0 });
    p->b.qp = drv_qp_new(p->b.pd, (DrvQpInit){ .srq = srq });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    return *p;
}

static void post_slots(DrvSrq *srq, const DrvMr *mr, unsigned first,
                       unsigned count)
{
    for (uint64_t id = first; id < first + count; id++) {
        drv_post_srq(srq, id, drv_sge(mr, id * SLOT, SLOT));
    }
}

static struct qhca_cqe deliver(Pair *p, uint64_t id)
{
    struct qhca_cqe cqe;

    DRV_POST(p->a.qp, SEND, .id = id, .sge = drv_sge(p->a.mr, 0, SLOT));
    DRV_EXPECT(p->a.qp->send_cq, id, SUCCESS);
    cqe = DRV_EXPECT(p->b.qp->recv_cq, id, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, id * SLOT, SLOT, PATTERN);
    return cqe;
}

static void test_shared(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvSrq *srq = drv_srq_new(p->b.pd, 2, 0, NULL);
    Pair links[] = { connect_to_srq(p, srq), connect_to_srq(p, srq) };

    for (unsigned id = 0; id < 12; id++) {
        struct qhca_cqe cqe;

        post_slots(srq, p->b.mr, id, id % 4 ? 0 : 4);
        cqe = deliver(&links[id % 2], id);
        g_assert_cmpuint(cqe.qpn, ==, links[id % 2].b.qp->number);
        g_assert_true(cqe.flags & QHCA_CQE_FROM_SRQ);
        g_assert_cmpuint(drv_record_get(&srq->ring, DRV_RECORD(fetched)), ==,
                         id + 1);
    }
    EXPECT_COUNTED(p->b.drv, OUT_OF_BUFFER, DRV_POST(p->a.qp, SEND, .id = 1));
    post_slots(srq, p->b.mr, 12, 1);
    DRV_EXPECT(p->b.qp->recv_cq, 12, SUCCESS);
}

/* A receive stays with its QP while another QP's message overtakes it. */
static void test_interleaved(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvSrq *srq = drv_srq_new(p->b.pd, 0, 0, NULL);
    Pair slow = connect_to_srq(p, srq), fast = connect_to_srq(p, srq);

    post_slots(srq, p->b.mr, 0, 1);
    drop_frames(p->a.host, 0xe);
    DRV_POST(slow.a.qp, SEND, .sge = drv_sge(p->a.mr, 0, SLOT));
    sim_settle(p->sim);
    post_slots(srq, p->b.mr, 1, 1);
    deliver(&fast, 1);
    DRV_EXPECT(slow.b.qp->recv_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, SLOT, PATTERN);
}

static uint32_t query_limit(DrvSrq *srq)
{
    struct qhca_cmd_object in = { .number = srq->number };
    struct qhca_cmd_srq_limit out = { 0 };

    DRV_OK(drv_cmd(srq->pd->drv, QHCA_CMD_QUERY_SRQ, &in, sizeof(in), &out,
                   sizeof(out)));
    return out.limit;
}

static void test_limit(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvSrq *srq = drv_srq_new(p->b.pd, 3, 0, NULL);
    struct qhca_cmd_srq_limit limit = { srq->number, 9 };

    connect_to_srq(p, srq);
    post_slots(srq, p->b.mr, 0, 5);
    DRV_REFUSED(DRV_CMD(p->b.drv, ARM_SRQ, &limit), CMD_BAD_PARAMETER);
    limit.limit = 4;
    DRV_OK(DRV_CMD(p->b.drv, ARM_SRQ, &limit));
    for (unsigned id = 0; id < 6; id++) {
        g_assert_cmpuint(query_limit(srq), ==, id < 5 ? 4 : 0);
        deliver(p, id);
        /* With no doorbell: the card must look before it raises the event. */
        post_slots(srq, p->b.mr, 5, id ? 0 : 3);
        if (id == 4) {
            DRV_EXPECT_EVENT(p->b.drv, SRQ_LIMIT, srq->number);
        }
        DRV_EXPECT_NO_EVENT(p->b.drv, QHCA_ASYNC_EQ);
    }
}

static void test_last_wqe(gconstpointer fault)
{
    g_autoptr(Pair) p = pair_new();
    DrvSrq *srq = drv_srq_new(p->b.pd, 3, 0, NULL);
    Pair failing = connect_to_srq(p, srq), other = connect_to_srq(p, srq);

    if (fault) {
        add_fault(p->b.host, fault);
    }
    post_slots(srq, p->b.mr, 0, 3);
    drop_frames(p->a.host, 0xe);
    DRV_POST(failing.a.qp, SEND, .sge = drv_sge(p->a.mr, 0, SLOT));
    sim_settle(p->sim);
    DRV_OK(drv_qp_move(failing.b.qp, QHCA_QPS_ERR));
    DRV_EXPECT_EVENT(p->b.drv, LAST_WQE_REACHED, failing.b.qp->number);
    DRV_EXPECT(failing.b.qp->recv_cq, 0, WR_FLUSH_ERR);
    DRV_OK(drv_qp_move(failing.b.qp, QHCA_QPS_ERR));
    DRV_POST(failing.b.qp, SEND, .id = 1);
    DRV_EXPECT_NO_EVENT(p->b.drv, QHCA_ASYNC_EQ);
    DRV_EXPECT_NONE(failing.b.qp->recv_cq);
    deliver(&other, 1);
}

static void test_resize(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvSrq *srq = drv_srq_new(p->b.pd, 2, 0, NULL);

    connect_to_srq(p, srq);
    post_slots(srq, p->b.mr, 0, 3);
    deliver(p, 0);
    post_slots(srq, p->b.mr, 3, 2);
    g_assert_cmpint(drv_srq_resize(srq, 1), !=, QHCA_OK);
    DRV_OK(drv_srq_resize(srq, 3));
    post_slots(srq, p->b.mr, 5, 4);
    for (unsigned id = 1; id < 9; id++) {
        deliver(p, id);
    }
}

/* It is the SRQ's PD that counts for a receive, not the QP's. */
static void test_own_pd(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvPd *pd = drv_pd_new(p->b.drv, p->b.pd->uar);
    DrvSrq *srq = drv_srq_new(pd, 2, 0, NULL);
    DrvMr *of_qp = p->b.mr;

    connect_to_srq(p, srq);
    p->b.mr = drv_mr_new(pd, SLOT, DRV_ACCESS_ALL);
    post_slots(srq, p->b.mr, 0, 1);
    post_slots(srq, of_qp, 1, 1);
    deliver(p, 0);
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 8));
    EXPECT_FAILURE(p->b.qp->recv_cq, 1, LOC_PROT_ERR, KEY_WRONG_PD);
}

static void test_unreachable_ring(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvRing ring = drv_ring_new(p->b.drv, 1, QHCA_MIN_RQ_LOG_STRIDE);
    struct qhca_cmd_create_srq cmd = { .pd = p->b.pd->number };
    DrvSrq srq = { .pd = p->b.pd };

    ring.buf->pages[0] = SIM_NO_RAM;
    cmd.ring = drv_ring_desc(&ring);
    DRV_OK(DRV_MAKE(p->b.drv, CREATE_SRQ, &cmd, &srq.number));
    connect_to_srq(p, &srq);
    DRV_POST(p->a.qp, SEND, .id = 1);
    DRV_EXPECT_EVENT(p->b.drv, SRQ_ERROR, srq.number);
    EXPECT_STATE(p->b.qp, ERR);
    DRV_EXPECT(p->a.qp->send_cq, 1, REM_OP_ERR);
}

/* The SRQ belongs to b; the target QP to a third context. */
static DrvSrq *connect_xrc(Pair *p, uint32_t xrcd, DrvCq **cq)
{
    p->a.qp = drv_qp_new(p->a.pd, (DrvQpInit){ .type = QHCA_QP_XRC_INITIATOR });
    p->b.qp =
        drv_qp_new(drv_context_new(p->b.drv),
                   (DrvQpInit){ .type = QHCA_QP_XRC_TARGET, .xrcd = xrcd });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    *cq = drv_cq_new(p->b.pd, 3);
    return drv_srq_new(p->b.pd, 3, xrcd, *cq);
}

static void test_xrc_send(void)
{
    g_autoptr(Pair) p = pair_new();
    uint32_t xrcd = drv_xrcd_new(p->b.drv);
    End ends[] = { p->b, end_new(p->b.host) };
    DrvCq *cqs[] = { NULL, drv_cq_new(ends[1].pd, 1) };
    DrvSrq *srqs[] = { connect_xrc(p, xrcd, &cqs[0]),
                       drv_srq_new(ends[1].pd, 1, xrcd, cqs[1]) };

    drop_frames(p->a.host, 0x42);
    for (unsigned i = 0; i < 2; i++) {
        post_slots(srqs[i], ends[i].mr, i, 1);
        DRV_POST(p->a.qp, SEND_IMM, .id = i, .immediate = 5,
                 .xrc_srqn = srqs[i]->number, .sge = drv_sge(p->a.mr, 0, SLOT));
    }
    for (uint64_t i = 0; i < 2; i++) {
        struct qhca_cqe cqe = DRV_EXPECT(cqs[i], i, SUCCESS);

        g_assert_cmpuint(cqe.srqn, ==, srqs[i]->number);
        g_assert_cmpuint(cqe.handle, ==, srqs[i]->handle);
        g_assert_cmpuint(cqe.qpn, ==, p->b.qp->number);
        DRV_EXPECT_BYTES(ends[i].mr->buf, i * SLOT, SLOT, PATTERN);
        DRV_EXPECT(p->a.qp->send_cq, i, SUCCESS);
    }
}

static void test_xrc_rdma(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvCq *cq;
    uint32_t srqn = connect_xrc(p, drv_xrcd_new(p->b.drv), &cq)->number;
    DrvMr *foreign = end_new(p->b.host).mr;
    struct qhca_wqe_remote add = drv_remote(p->b.mr, SLOT);

    add.swap_add = 3;
    DRV_POST(p->a.qp, WRITE, .id = 0, .xrc_srqn = srqn,
             .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, SLOT));
    DRV_POST(p->a.qp, READ, .id = 1, .xrc_srqn = srqn,
             .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, SLOT, SLOT));
    DRV_POST(p->a.qp, FETCH_ADD, .id = 2, .xrc_srqn = srqn, .remote = add,
             .sge = drv_sge(p->a.mr, MR_BYTES - 8, 8));
    DRV_POST(p->a.qp, WRITE, .id = 3, .xrc_srqn = srqn,
             .remote = drv_remote(foreign, 0), .sge = drv_sge(p->a.mr, 0, 8));
    for (unsigned id = 0; id < 3; id++) {
        DRV_EXPECT(p->a.qp->send_cq, id, SUCCESS);
    }
    DRV_EXPECT(p->a.qp->send_cq, 3, REM_ACCESS_ERR);
    DRV_EXPECT_BYTES(p->a.mr->buf, SLOT, SLOT, PATTERN);
    g_assert_cmpuint(read_u64(p->b.mr->buf, SLOT), ==, 3);
    DRV_EXPECT_BYTES(foreign->buf, 0, 8, 0);
}

static void test_xrc_wrong_domain(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvCq *cq = drv_cq_new(p->b.pd, 1);
    const uint32_t srqns[] = {
        drv_srq_new(p->b.pd, 1, drv_xrcd_new(p->b.drv), cq)->number,
        drv_srq_new(p->b.pd, 1, 0, NULL)->number,
        0,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(srqns); i++) {
        connect_xrc(p, drv_xrcd_new(p->b.drv), &cq);
        EXPECT_COUNTED(p->b.drv, BAD_XRC_SRQ,
                       DRV_POST(p->a.qp, WRITE, .xrc_srqn = srqns[i],
                                .remote = drv_remote(p->b.mr, 0),
                                .sge = drv_sge(p->a.mr, 0, 8)));
        DRV_EXPECT(p->a.qp->send_cq, 0, REM_INV_REQ_ERR);
        DRV_EXPECT_BYTES(p->b.mr->buf, 0, 8, 0);
    }
}

/* No object holds an XRC SRQ, so it can go in the middle of a message. */
static void test_xrc_srq_destroyed(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvCq *cq;
    DrvSrq *srq = connect_xrc(p, drv_xrcd_new(p->b.drv), &cq);

    post_slots(srq, p->b.mr, 0, 1);
    drop_frames(p->a.host, 0xe);
    DRV_POST(p->a.qp, SEND, .xrc_srqn = srq->number,
             .sge = drv_sge(p->a.mr, 0, SLOT));
    sim_settle(p->sim);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_SRQ, srq->number));
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_CQ, cq->number));
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_INV_REQ_ERR);
    DRV_EXPECT_BYTES(p->b.mr->buf, MTU, SLOT - MTU, 0);
}

static void test_unreliable(void)
{
    for (enum qhca_qp_type type = QHCA_QP_UC; type <= QHCA_QP_UD; type++) {
        g_autoptr(Peer) peer = peer_new_rc();
        End *card = &peer->card;
        DrvSrq *srq = drv_srq_new(card->pd, 1, 0, NULL);
        unsigned opcode =
            (type == QHCA_QP_UD ? ROCE_UD : ROCE_UC) | ROCE_SEND_ONLY;

        peer_reconnect(peer, (DrvQpInit){ type, .srq = srq },
                       drv_default_attr());
        post_slots(srq, card->mr, 0, 1);
        peer_send(peer, peer_packet(peer, opcode, DRV_PSN, 8));
        g_assert_true(DRV_EXPECT(card->qp->recv_cq, 0, SUCCESS).flags &
                      QHCA_CQE_FROM_SRQ);
        DRV_EXPECT_BYTES(card->mr->buf, type == QHCA_QP_UD ? GRH_BYTES : 0, 8,
                         PATTERN);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/srq/shared", test_shared);
    g_test_add_func("/srq/interleaved", test_interleaved);
    g_test_add_func("/srq/limit", test_limit);
    g_test_add_data_func("/srq/last-wqe", NULL, test_last_wqe);
    g_test_add_data_func("/srq/last-wqe-late", "delay-cqe,ms=60000,nth=1",
                         test_last_wqe);
    g_test_add_func("/srq/resize", test_resize);
    g_test_add_func("/srq/own-pd", test_own_pd);
    g_test_add_func("/srq/unreachable-ring", test_unreachable_ring);
    g_test_add_func("/srq/xrc-send", test_xrc_send);
    g_test_add_func("/srq/xrc-rdma", test_xrc_rdma);
    g_test_add_func("/srq/xrc-wrong-domain", test_xrc_wrong_domain);
    g_test_add_func("/srq/xrc-srq-destroyed", test_xrc_srq_destroyed);
    g_test_add_func("/srq/unreliable", test_unreliable);
    return g_test_run();
}
