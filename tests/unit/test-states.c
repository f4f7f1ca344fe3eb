/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QP states: their transitions, and what a QP does in each. */
#include "fixture.h"

static const enum qhca_qp_type types[] = {
    QHCA_QP_RC,         QHCA_QP_UC, QHCA_QP_UD, QHCA_QP_XRC_INITIATOR,
    QHCA_QP_XRC_TARGET,
};

static struct qhca_qp_attr attr_to_nobody(void)
{
    static uint32_t qpn = PEER_QPN;

    return drv_attr_to(drv_default_attr(), 2, qpn++);
}

static DrvQp *qp_in_state(End *end, enum qhca_qp_type type,
                          enum qhca_qp_state state)
{
    DrvQpInit init = { .type = type, .log_entries = 2 };
    DrvQp *qp;

    init.xrcd = type == QHCA_QP_XRC_TARGET ? drv_xrcd_new(end->drv) : 0;
    qp = drv_qp_new(end->pd, init);
    for (unsigned step = QHCA_QPS_INIT; step <= MIN(state, QHCA_QPS_RTS);
         step++) {
        DRV_OK(drv_qp_step(qp, attr_to_nobody(), step));
    }
    if (state > QHCA_QPS_RTS) {
        DRV_OK(drv_qp_move(qp, state));
    }
    g_assert_cmpuint(drv_qp_query(qp).state, ==, state);
    return qp;
}

static void check_transition(End *end, enum qhca_qp_type type, unsigned from,
                             unsigned to)
{
    static const char *const allowed[] = {
        /* To RESET, INIT, RTR, RTS, SQD, SQE, ERR, and no state at all. */
        [QHCA_QPS_RESET] = "yy....?.", [QHCA_QPS_INIT] = "yyy...y.",
        [QHCA_QPS_RTR] = "y..y..y.",   [QHCA_QPS_RTS] = "y..yy.y.",
        [QHCA_QPS_SQD] = "y..yy.y.",   [QHCA_QPS_ERR] = "y.....y.",
    };
    DrvQp *qp = qp_in_state(end, type, from);
    bool up = to == from + 1 && to <= QHCA_QPS_RTS;
    enum qhca_reason reason =
        up ? drv_qp_step(qp, attr_to_nobody(), to) : drv_qp_move(qp, to);

    if (allowed[from][to] != '?' &&
        (allowed[from][to] == 'y') != (reason == QHCA_OK)) {
        g_error("type %u, state %u to %u: %s", type, from, to,
                drv_reason_name(reason));
    }
    g_assert_cmpuint(drv_qp_query(qp).state, ==, reason == QHCA_OK ? to : from);
}

static void test_transitions(void)
{
    g_autoptr(Pair) p = pair_new();

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        for (unsigned from = 0; from <= QHCA_QPS_ERR; from++) {
            for (unsigned to = 0;
                 from != QHCA_QPS_SQE && to <= QHCA_QPS_ERR + 1; to++) {
                check_transition(&p->a, types[i], from, to);
            }
        }
    }
}

static void test_required_attributes(void)
{
    g_autoptr(Pair) p = pair_new();

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        for (unsigned to = QHCA_QPS_INIT; to <= QHCA_QPS_RTS; to++) {
            DrvQp *qp = qp_in_state(&p->a, types[i], to - 1);
            uint32_t required = drv_required_mask(types[i], to);
            struct qhca_qp_attr attr = attr_to_nobody();

            attr.state = to;
            for (uint32_t bit = QHCA_QP_ATTR_ACCESS; bit <= required;
                 bit <<= 1) {
                attr.mask = required & ~bit;
                if (required & bit) {
                    DRV_REFUSED(drv_qp_modify(qp, attr), CMD_BAD_TRANSITION);
                }
            }
            attr.mask = required | (to == QHCA_QPS_RTS ? QHCA_QP_ATTR_DEST_QPN :
                                                         QHCA_QP_ATTR_SQ_PSN);
            DRV_REFUSED(drv_qp_modify(qp, attr), CMD_BAD_TRANSITION);
            g_assert_cmpuint(drv_qp_query(qp).state, ==, to - 1);
        }
    }
}

static void test_bad_values(void)
{
    g_autoptr(Pair) p = pair_new();

#define TRY(STATE, change)                                                     \
    do {                                                                       \
        DrvQp *qp = qp_in_state(&p->a, QHCA_QP_RC, QHCA_QPS_##STATE - 1);      \
        struct qhca_qp_attr before = drv_qp_query(qp),                         \
                            attr = attr_to_nobody();                           \
        attr.change;                                                           \
        g_assert_cmpint(drv_qp_step(qp, attr, QHCA_QPS_##STATE), !=, QHCA_OK); \
        attr = drv_qp_query(qp);                                               \
        g_assert_cmpmem(&attr, sizeof(attr), &before, sizeof(before));         \
    } while (0)
    TRY(INIT, access = 1U << 20);
    TRY(RTR, path_mtu = 0);
    TRY(RTR, path_mtu = 128);
    TRY(RTR, path_mtu = 1000);
    TRY(RTR, path_mtu = 8192);
    TRY(RTR, dest_qpn = 1U << 24);
    TRY(RTR, min_rnr_timer = 32);
    TRY(RTR, max_dest_rd_atomic = QHCA_MAX_RD_ATOMIC + 1);
    TRY(RTR, av.type = 0);
    TRY(RTR, av.gid_index = DRV_NUM_GIDS);
    TRY(RTR, av.gid_index = UINT16_MAX);
    TRY(RTR, av.gid_index = DRV_GID_IPV6);
    TRY(RTS, timeout = 32);
    TRY(RTS, retry_count = 8);
    TRY(RTS, rnr_retry = 8);
    TRY(RTS, max_rd_atomic = QHCA_MAX_RD_ATOMIC + 1);
#undef TRY
}

static void test_query(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvQp *qp = qp_in_state(&p->a, QHCA_QP_RC, QHCA_QPS_RESET);
    struct qhca_qp_attr set = {
        .qpn = qp->number,
        .access = QHCA_ACCESS_REMOTE_READ,
        .dest_qpn = 0xabcdef,
        .rq_psn = 0x123456,
        .sq_psn = 0x654321,
        .path_mtu = 512,
        .state = QHCA_QPS_RTS,
        .timeout = 9,
        .retry_count = 3,
        .rnr_retry = 4,
        .min_rnr_timer = 5,
        .max_rd_atomic = 2,
        .max_dest_rd_atomic = 8,
        .av = drv_av(2, DRV_GID_IPV6),
    };
    struct qhca_qp_attr got;

    set.av.sl = 3;
    set.av.traffic_class = 0x68;
    set.av.flow_label = 0x12345;
    drv_qp_start(qp, set);
    got = drv_qp_query(qp);
    got.mask = 0;
    g_assert_cmpmem(&got, sizeof(got), &set, sizeof(set));
}

static void test_no_work_before_rts(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 2, PEER_QPN);

    DRV_OK(drv_qp_move(card->qp, QHCA_QPS_RESET));
    for (unsigned state = QHCA_QPS_INIT; state <= QHCA_QPS_RTR; state++) {
        EXPECT_COUNTED(
            card->drv, QP_NOT_RECEIVING,
            peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN, 8)));
        DRV_OK(drv_qp_step(card->qp, attr, state));
        EXPECT_COUNTED(card->drv, DOORBELL_WRONG_STATE,
                       DRV_POST(card->qp, SEND, .id = state));
    }
    PEER_EXPECT_SILENCE(peer);
    DRV_EXPECT_BYTES(card->mr->buf, 0, 8, 0);

    for (unsigned i = 0; i < 2; i++) {
        peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN + i, 8));
        PEER_EXPECT_ACK(peer, ACK, DRV_PSN + i);
    }
    DRV_EXPECT_EVENT(card->drv, COMM_ESTABLISHED, card->qp->number);
    DRV_EXPECT_NO_EVENT(card->drv, QHCA_ASYNC_EQ);
}

static void test_error_flushes(void)
{
    for (size_t i = 0; i < 3; i++) {
        g_autoptr(Pair) p = pair_new();
        DrvQp *qp = qp_in_state(&p->a, types[i], QHCA_QPS_RTS);

        drv_post_recv(qp, 1, drv_sge(p->a.mr, 0, 8));
        drv_post_recv(qp, 2, drv_sge(p->a.mr, 0, 8));
        g_assert_cmphex(drv_record_get(&qp->rq, DRV_RECORD(flags)), ==, 0);
        DRV_OK(drv_qp_move(qp, QHCA_QPS_ERR));
        g_assert_true(DRV_EXPECT(qp->recv_cq, 1, WR_FLUSH_ERR).flags &
                      QHCA_CQE_RECEIVE);
        DRV_EXPECT(qp->recv_cq, 2, WR_FLUSH_ERR);
        /* This is how Linux drains a QP of any type. */
        drv_post_recv_list(qp, 3, NULL, 0);
        DRV_POST(qp, WRITE, .id = 4, .unsignaled = true);
        DRV_EXPECT(qp->recv_cq, 3, WR_FLUSH_ERR);
        g_assert_false(DRV_EXPECT(qp->send_cq, 4, WR_FLUSH_ERR).flags &
                       QHCA_CQE_RECEIVE);
        DRV_EXPECT_NO_EVENT(p->a.drv, QHCA_ASYNC_EQ);
        g_assert_cmpuint(p->a.host->tx.sent, ==, 0);
    }
}

static void test_error_in_mid_message(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;

    for (unsigned id = 0; id < 32; id++) {
        drv_post_recv(card->qp, id, drv_sge(card->mr, 0, 2 * MTU));
        DRV_POST(card->qp, SEND, .id = id, .unsignaled = id % 2);
    }
    peer_send(peer, peer_packet(peer, ROCE_SEND_FIRST, DRV_PSN, MTU));
    DRV_OK(drv_qp_move(card->qp, QHCA_QPS_ERR));
    peer_drain(peer);
    peer_send(peer, peer_packet(peer, ROCE_SEND_LAST, DRV_PSN + 1, MTU));
    for (unsigned id = 0; id < 32; id++) {
        DRV_EXPECT(card->qp->recv_cq, id, WR_FLUSH_ERR);
        DRV_EXPECT(card->qp->send_cq, id, WR_FLUSH_ERR);
    }
    DRV_EXPECT_BYTES(card->mr->buf, MTU, MTU, 0);
    sim_advance(peer->sim, DRV_SECOND);
    PEER_EXPECT_SILENCE(peer);
}

static void test_reset_forgets(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    pair_check_works(p);
    for (unsigned round = 0; round < 2; round++) {
        drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, MR_BYTES));
        DRV_POST(p->a.qp, SEND, .id = 2, .sge = drv_sge(p->a.mr, 0, MR_BYTES));
        p->a.host->tx.capacity = 2;
        sim_step(p->sim);
        if (round) {
            DRV_OK(drv_qp_move(p->b.qp, QHCA_QPS_ERR));
            DRV_EXPECT(p->b.qp->recv_cq, 1, WR_FLUSH_ERR);
        }
        DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RESET));
        DRV_OK(drv_qp_move(p->b.qp, QHCA_QPS_RESET));
        sim_advance(p->sim, DRV_SECOND);
        drv_connect(p->a.qp, p->b.qp, drv_default_attr());
        pair_check_works(p);
    }
}

static void test_drain(gconstpointer fault)
{
    const struct qhca_qp_attr drain = { .mask = QHCA_QP_ATTR_STATE |
                                                QHCA_QP_ATTR_NOTIFY_DRAINED,
                                        .state = QHCA_QPS_SQD };
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;

    if (fault) {
        add_fault(card->host, fault);
    }
    DRV_POST(card->qp, SEND, .id = 1);
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN);
    DRV_OK(drv_qp_modify(card->qp, drain));
    DRV_POST(card->qp, SEND, .id = 2);
    DRV_EXPECT_NO_EVENT(card->drv, QHCA_ASYNC_EQ);
    g_assert_true(drv_qp_query(card->qp).sq_draining);

    /* What has begun goes on, and so does the responder. */
    sim_advance(peer->sim, ACK_TIMEOUT_NS);
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN, 8));
    PEER_EXPECT_ACK(peer, ACK, DRV_PSN);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN);
    DRV_EXPECT(card->qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_EVENT(card->drv, SQ_DRAINED, card->qp->number);
    g_assert_false(drv_qp_query(card->qp).sq_draining);
    sim_advance(peer->sim, DRV_SECOND);
    PEER_EXPECT_SILENCE(peer);

    DRV_OK(drv_qp_modify(
        card->qp,
        (struct qhca_qp_attr){ .mask = QHCA_QP_ATTR_TIMEOUT, .timeout = 10 }));
    DRV_OK(drv_qp_move(card->qp, QHCA_QPS_RTS));
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN + 1);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN + 1);

    DRV_OK(drv_qp_move(card->qp, QHCA_QPS_SQD));
    DRV_EXPECT_NO_EVENT(card->drv, QHCA_ASYNC_EQ);
    DRV_OK(drv_qp_move(card->qp, QHCA_QPS_RTS));
    DRV_OK(drv_qp_modify(card->qp, drain));
    DRV_EXPECT_EVENT(card->drv, SQ_DRAINED, card->qp->number);
}

/* On an unreliable QP, a failed send stops only the send queue. */
static void check_send_queue_error(enum qhca_qp_type type, unsigned transport)
{
    g_autoptr(Peer) peer = peer_new(type, drv_default_attr());
    End *card = &peer->card;
    size_t length = type == QHCA_QP_GSI ? 256 : 8;
    RocePacket packet =
        peer_packet(peer, transport | ROCE_SEND_ONLY, DRV_PSN, length);
    DrvWr send = { .opcode = QHCA_WQE_SEND,
                   .sge = drv_sge(card->mr, MR_BYTES, length) };

    if (transport == ROCE_UD) {
        send.datagram =
            (struct qhca_wqe_datagram){ PEER_QPN, DRV_QKEY,
                                        drv_ah_new(card->pd, drv_av(2, 0)) };
        packet.qkey = drv_qp_query(card->qp).qkey;
    }
    drv_post_recv(card->qp, 1, drv_sge(card->mr, 0, MTU));
    drv_post(card->qp, &send);
    send.sge.addr = card->mr->iova;
    drv_post(card->qp, &send);
    DRV_EXPECT(card->qp->send_cq, 0, LOC_PROT_ERR);
    DRV_EXPECT(card->qp->send_cq, 0, WR_FLUSH_ERR);
    EXPECT_STATE(card->qp, SQE);
    peer_send(peer, packet);
    DRV_EXPECT(card->qp->recv_cq, 1, SUCCESS);
    PEER_EXPECT_SILENCE(peer);

    DRV_REFUSED(drv_qp_move(card->qp, QHCA_QPS_SQD), CMD_BAD_TRANSITION);
    DRV_OK(drv_qp_move(card->qp, QHCA_QPS_RTS));
    drv_post(card->qp, &send);
    DRV_EXPECT(card->qp->send_cq, 0, SUCCESS);
    PEER_EXPECT(peer, transport | ROCE_SEND_ONLY, DRV_PSN);
}

static void test_send_queue_error(void)
{
    check_send_queue_error(QHCA_QP_UC, ROCE_UC);
    check_send_queue_error(QHCA_QP_UD, ROCE_UD);
    check_send_queue_error(QHCA_QP_GSI, ROCE_UD);
}

/* Work in flight was cut into packets by these. */
static void test_fixed_once_connected(void)
{
    static const uint32_t masks[] = { QHCA_QP_ATTR_PATH_MTU,
                                      QHCA_QP_ATTR_DEST_QPN,
                                      QHCA_QP_ATTR_RQ_PSN,
                                      QHCA_QP_ATTR_SQ_PSN };
    g_autoptr(Pair) p = pair_new();

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(types); i++) {
        DrvQp *qp = qp_in_state(&p->a, types[i / 2], QHCA_QPS_RTS + i % 2);
        struct qhca_qp_attr attr = attr_to_nobody();

        for (size_t j = 0; j < G_N_ELEMENTS(masks); j++) {
            attr.mask = masks[j];
            DRV_REFUSED(drv_qp_modify(qp, attr), CMD_BAD_TRANSITION);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/states/transitions", test_transitions);
    g_test_add_func("/states/required-attributes", test_required_attributes);
    g_test_add_func("/states/bad-values", test_bad_values);
    g_test_add_func("/states/query", test_query);
    g_test_add_func("/states/no-work-before-rts", test_no_work_before_rts);
    g_test_add_func("/states/error-flushes", test_error_flushes);
    g_test_add_func("/states/error-in-mid-message", test_error_in_mid_message);
    g_test_add_func("/states/reset-forgets", test_reset_forgets);
    g_test_add_data_func("/states/drain", NULL, test_drain);
    g_test_add_data_func("/states/drain-late", "delay-cqe,ms=60000,nth=1",
                         test_drain);
    g_test_add_func("/states/send-queue-error", test_send_queue_error);
    g_test_add_func("/states/fixed-once-connected", test_fixed_once_connected);
    return g_test_run();
}
