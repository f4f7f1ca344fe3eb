/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's requester, against a peer that the test plays. */
#include "fixture.h"

#define PSN DRV_PSN

static void post_write(Peer *peer, uint64_t id, uint32_t length)
{
    DRV_POST(peer->card.qp, WRITE, .id = id,
             .remote = { 0x1122334455667788, 0xaabbccdd },
             .sge = drv_sge(peer->card.mr, 0, length));
}

static void post_read(Peer *peer, uint64_t id, uint32_t length)
{
    DRV_POST(peer->card.qp, READ, .id = id, .remote = { 0x8000, 0xaabbccdd },
             .sge = drv_sge(peer->card.mr, 0, length));
}

static void respond(Peer *peer, unsigned opcode, uint32_t psn, size_t length)
{
    peer_send(peer, peer_packet(peer, opcode, psn, length));
}

static void reconnect(Peer *peer)
{
    peer_reconnect(peer, (DrvQpInit){ 0 }, drv_default_attr());
}

static void test_headers(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    RocePacket packet;

    drv_fill(card->mr->buf, 0, MTU + 1, PATTERN);
    DRV_POST(card->qp, WRITE_IMM, .flags = QHCA_WQE_SOLICITED,
             .immediate = 0x01020304,
             .remote = { 0x1122334455667788, 0xaabbccdd },
             .sge = drv_sge(card->mr, 0, MTU + 1));
    packet = PEER_EXPECT(peer, ROCE_WRITE_FIRST, PSN);
    g_assert_cmphex(packet.addr, ==, 0x1122334455667788);
    g_assert_cmphex(packet.rkey, ==, 0xaabbccdd);
    g_assert_cmpuint(packet.dma_length, ==, MTU + 1);
    g_assert_cmpmem(packet.payload, packet.length, peer->payload, MTU);
    g_assert_cmphex(packet.source_port, >=, 0xc000);
    g_assert_false(packet.solicited);
    packet = PEER_EXPECT(peer, ROCE_WRITE_LAST_IMM, PSN + 1);
    g_assert_cmphex(packet.immediate, ==, 0x01020304);
    g_assert_true(packet.solicited && packet.ack_request);

    DRV_POST(card->qp, SEND_INV, .invalidate_key = 0x0a0b0c0d);
    g_assert_cmphex(PEER_EXPECT(peer, ROCE_SEND_ONLY_INV, PSN + 2).immediate,
                    ==, 0x0a0b0c0d);
    DRV_POST(card->qp, FLUSH,
             .flush = { 8, 9, 10, QHCA_FLUSH_PERSISTENT, QHCA_FLUSH_WHOLE_MR });
    g_assert_cmphex(PEER_EXPECT(peer, ROCE_FLUSH, PSN + 3).flush, ==, 0x12);
}

static void test_atomic_byte_order(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    RocePacket packet;

    DRV_POST(card->qp, COMPARE_SWAP,
             .remote = { 8, 9, 0, 0x0102030405060708, 0x1112131415161718 },
             .sge = drv_sge(card->mr, 0, 8));
    packet = PEER_EXPECT(peer, ROCE_COMPARE_SWAP, PSN);
    g_assert_cmphex(packet.swap_add, ==, 0x0102030405060708);
    g_assert_cmphex(packet.compare, ==, 0x1112131415161718);
    packet = peer_packet(peer, ROCE_ATOMIC_ACK, PSN, 0);
    packet.original = 0x2122232425262728;
    peer_send(peer, packet);
    DRV_EXPECT(card->qp->send_cq, 0, SUCCESS);
    g_assert_cmphex(read_u64(card->mr->buf, 0), ==, packet.original);
}

static void test_acknowledgements(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvCq *cq = peer->card.qp->send_cq;

    post_write(peer, 1, 8);
    post_write(peer, 2, 8);
    post_write(peer, 3, 2 * MTU);
    g_assert_cmpuint(peer_drain(peer), ==, 4);
    EXPECT_COUNTED(peer->card.drv, STALE_RESPONSE,
                   peer_ack(peer, ROCE_SYNDROME_ACK, PSN + 4));
    peer_ack(peer, ROCE_SYNDROME_ACCESS, PSN + 4);
    peer_ack(peer, ROCE_SYNDROME_ACCESS, PSN - 1);
    peer_ack(peer, ROCE_SYNDROME_ACK, PSN - 1);
    DRV_EXPECT_NONE(cq);

    peer_ack(peer, 5, PSN + 2); /* with a credit count */
    DRV_EXPECT(cq, 1, SUCCESS);
    DRV_EXPECT(cq, 2, SUCCESS);
    peer_ack(peer, ROCE_SYNDROME_SEQUENCE, PSN);
    DRV_EXPECT_NONE(cq);
    PEER_EXPECT_SILENCE(peer);
    peer_ack(peer, ROCE_SYNDROME_ACK, PSN + 3);
    DRV_EXPECT(cq, 3, SUCCESS);
    check_idle(peer->sim);
}

static void test_fatal_naks(void)
{
    static const enum qhca_cqe_status statuses[] = { QHCA_WC_REM_INV_REQ_ERR,
                                                     QHCA_WC_REM_ACCESS_ERR,
                                                     QHCA_WC_REM_OP_ERR };
    g_autoptr(Peer) peer = peer_new_rc();

    for (unsigned i = 0; i < G_N_ELEMENTS(statuses); i++) {
        reconnect(peer);
        for (unsigned id = 0; id < 3; id++) {
            post_write(peer, id, 2 * MTU);
        }
        peer_drain(peer);
        peer_ack(peer, ROCE_SYNDROME_INVALID + i, PSN + 3);
        DRV_EXPECT(peer->card.qp->send_cq, 0, SUCCESS);
        drv_check_cqe(G_STRLOC, peer->card.qp->send_cq, 1, statuses[i]);
        DRV_EXPECT(peer->card.qp->send_cq, 2, WR_FLUSH_ERR);
    }
}

static void test_sequence_nak(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket packet;

    post_write(peer, 1, 8);
    post_write(peer, 2, 3 * MTU);
    peer_drain(peer);
    drv_fill(peer->card.mr->buf, MTU, MTU, PATTERN);
    peer_ack(peer, ROCE_SYNDROME_SEQUENCE, PSN + 2);
    DRV_EXPECT(peer->card.qp->send_cq, 1, SUCCESS);
    packet = PEER_EXPECT(peer, ROCE_WRITE_MIDDLE, PSN + 2);
    g_assert_cmpmem(packet.payload, packet.length, peer->payload, MTU);
    PEER_EXPECT(peer, ROCE_WRITE_LAST, PSN + 3);
    g_assert_cmpuint(DRV_COUNTER(peer->card.drv, RETRANSMITTED_PACKETS), ==, 2);
}

/* A peer that always asks for the same packet again cannot do so for ever. */
static void test_endless_naks(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    unsigned sent = 0;

    post_write(peer, 1, 8);
    for (unsigned i = 0; i < 100; i++) {
        sent += peer_drain(peer);
        peer_ack(peer, ROCE_SYNDROME_SEQUENCE, PSN);
    }
    g_assert_cmpuint(sent, <=, 8);
    DRV_EXPECT(peer->card.qp->send_cq, 1, RETRY_EXC_ERR);
}

static void check_gives_up(unsigned retry_count, uint32_t floor_ms,
                           int64_t period_ns)
{
    QhcaConfig config = fixture_config();
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Pair) p = NULL;
    int64_t start_ns;

    config.min_ack_timeout_ms = floor_ms;
    attr.retry_count = retry_count;
    p = pair_new_on(2, config);
    pair_connect(p, QHCA_QP_RC, attr);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_QP, p->b.qp->number));
    start_ns = p->sim->now_ns;
    for (unsigned id = 0; id < 3; id++) {
        DRV_POST(p->a.qp, SEND, .id = id);
    }
    g_assert_cmpint(
        DRV_EXPECT(p->a.qp->send_cq, 0, RETRY_EXC_ERR).timestamp_ns - start_ns,
        ==, (retry_count + 1) * period_ns);
    DRV_EXPECT(p->a.qp->send_cq, 1, WR_FLUSH_ERR);
    DRV_EXPECT(p->a.qp->send_cq, 2, WR_FLUSH_ERR);
    EXPECT_STATE(p->a.qp, ERR);
    g_assert_cmpuint(DRV_REFUSALS(p->b.drv, NO_SUCH_QP), >=, retry_count + 1);
}

static void test_retry_count(void)
{
    check_gives_up(0, 0, ACK_TIMEOUT_NS);
    check_gives_up(2, 0, ACK_TIMEOUT_NS);
    check_gives_up(7, 0, ACK_TIMEOUT_NS);
    check_gives_up(2, 500, 500 * DRV_MS);
}

static void test_timeout_zero(void)
{
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Peer) peer = NULL;

    attr.timeout = 0;
    peer = peer_new(QHCA_QP_RC, attr);
    post_write(peer, 1, 8);
    sim_advance(peer->sim, 3600 * DRV_SECOND);
    g_assert_cmpuint(peer_drain(peer), ==, 1);
    DRV_EXPECT_NONE(peer->card.qp->send_cq);
}

static void test_progress_renews_retries(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    post_write(peer, 1, 4 * MTU);
    for (unsigned i = 0; i < 4; i++) {
        sim_advance(peer->sim, 7 * ACK_TIMEOUT_NS);
        peer_ack(peer, ROCE_SYNDROME_ACK, PSN + i);
    }
    DRV_EXPECT(peer->card.qp->send_cq, 1, SUCCESS);
}

/* New requests must not put off the retry of an old one. */
static void test_timer_follows_oldest(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (unsigned id = 0; id < 4; id++) {
        post_write(peer, id, 8);
        g_assert_cmpuint(peer_drain(peer), ==, 1);
        sim_advance(peer->sim, ACK_TIMEOUT_NS / 4);
    }
    PEER_EXPECT(peer, ROCE_WRITE_ONLY, PSN);
}

static void test_timer_starts_at_departure(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    Pair first = *p;

    p->a.host->tx.capacity = 1;
    p->a.host->tx.stalled = true;
    DRV_POST(first.a.qp, WRITE, .id = 1);
    sim_settle(p->sim);
    pair_reconnect(p);
    DRV_POST(p->a.qp, WRITE, .id = 2);
    sim_advance(p->sim, 10 * DRV_SECOND);
    p->a.host->tx.stalled = false;
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
}

/* Returns how long the delivery took. The receive is posted after 50 ms. */
static int64_t send_unready(Pair *p, unsigned rnr_retry, unsigned min_rnr_timer)
{
    struct qhca_qp_attr attr = drv_default_attr();
    int64_t start_ns = p->sim->now_ns;
    struct qhca_cqe cqe;

    attr.rnr_retry = rnr_retry;
    attr.min_rnr_timer = min_rnr_timer;
    attr.retry_count = 0;
    pair_connect(p, QHCA_QP_RC, attr);
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 3 * MTU));
    sim_advance(p->sim, 50 * DRV_MS);
    drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, 3 * MTU));
    drv_post_recv(p->b.qp, 2, drv_sge(p->b.mr, 0, 3 * MTU));
    if (rnr_retry == 7) {
        cqe = DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    } else {
        cqe = DRV_EXPECT(p->a.qp->send_cq, 0, RNR_RETRY_EXC_ERR);
    }
    sim_advance(p->sim, DRV_SECOND);
    DRV_EXPECT_NONE(p->b.qp->recv_cq);
    return cqe.timestamp_ns - start_ns;
}

static void test_rnr(void)
{
    const int64_t timer12_ns = 640000;
    g_autoptr(Pair) p = pair_new();

    g_assert_cmpint(send_unready(p, 7, 0), ==, 655360000);
    g_assert_cmpint(send_unready(p, 7, 12), ==,
                    (50 * DRV_MS / timer12_ns + 1) * timer12_ns);
    g_assert_cmpint(send_unready(p, 0, 12), ==, 0);
    g_assert_cmpint(send_unready(p, 6, 12), ==, 6 * timer12_ns);
    g_assert_cmpint(send_unready(p, 1, 1), ==, 10000);
    g_assert_cmpint(send_unready(p, 7, 31), ==, 491520000);
}

static void test_rnr_on_write_with_immediate(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    DRV_POST(p->a.qp, WRITE_IMM, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, 3 * MTU));
    sim_advance(p->sim, 5 * DRV_MS);
    drv_post_recv_list(p->b.qp, 1, NULL, 0);
    g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS).byte_length, ==,
                     3 * MTU);
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 3 * MTU, PATTERN);
}

static void test_read_resumes(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket packet;

    post_read(peer, 1, 3 * MTU + 5);
    g_assert_cmpuint(PEER_EXPECT(peer, ROCE_READ_REQUEST, PSN).dma_length, ==,
                     3 * MTU + 5);
    respond(peer, ROCE_READ_FIRST, PSN, MTU);
    EXPECT_COUNTED(peer->card.drv, IMPLIED_NAK_SEQ_ERR,
                   respond(peer, ROCE_READ_MIDDLE, PSN + 2, MTU));
    respond(peer, ROCE_READ_LAST, PSN + 3, 5);
    packet = PEER_EXPECT(peer, ROCE_READ_REQUEST, PSN + 1);
    g_assert_cmphex(packet.addr, ==, 0x8000 + MTU);
    g_assert_cmpuint(packet.dma_length, ==, 2 * MTU + 5);
    PEER_EXPECT_SILENCE(peer);
    respond(peer, ROCE_READ_FIRST, PSN + 1, MTU);
    respond(peer, ROCE_READ_MIDDLE, PSN + 2, MTU);
    respond(peer, ROCE_READ_LAST, PSN + 3, 5);
    DRV_EXPECT(peer->card.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(peer->card.mr->buf, 3 * MTU, 5, PATTERN);
}

static void test_ack_does_not_finish_read(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    post_write(peer, 1, 8);
    post_read(peer, 2, 8);
    post_write(peer, 3, 8);
    peer_drain(peer);
    peer_ack(peer, ROCE_SYNDROME_ACK, PSN + 2);
    DRV_EXPECT(peer->card.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_NONE(peer->card.qp->send_cq);
    PEER_EXPECT(peer, ROCE_READ_REQUEST, PSN + 1);
}

static void test_bad_responses(void)
{
    static const struct {
        enum qhca_wqe_opcode request;
        uint32_t length;
        unsigned response;
        size_t response_length;
    } cases[] = {
        { QHCA_WQE_READ, 8, ROCE_READ_ONLY, 12 },
        { QHCA_WQE_READ, 8, ROCE_READ_ONLY, 4 },
        { QHCA_WQE_READ, 8, ROCE_READ_FIRST, MTU },
        { QHCA_WQE_READ, 2 * MTU, ROCE_READ_FIRST, MTU - 4 },
        { QHCA_WQE_READ, 2 * MTU, ROCE_READ_ONLY, 2 * MTU },
        { QHCA_WQE_READ, 8, ROCE_ATOMIC_ACK, 0 },
        { QHCA_WQE_FETCH_ADD, 8, ROCE_READ_ONLY, 8 },
        /* These would write into what was meant only to be read. */
        { QHCA_WQE_WRITE, 8, ROCE_READ_ONLY, 8 },
        { QHCA_WQE_WRITE, 8, ROCE_ATOMIC_ACK, 0 },
    };
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;

    drv_fill(card->mr->buf, 0, 2 * MTU, 2);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        reconnect(peer);
        drv_post(card->qp,
                 &(DrvWr){ cases[i].request, i,
                           .sge = drv_sge(card->mr, 0, cases[i].length) });
        peer_drain(peer);
        respond(peer, cases[i].response, PSN, cases[i].response_length);
        EXPECT_FAILURE(card->qp->send_cq, i, BAD_RESP_ERR, BAD_RESPONSE);
        DRV_EXPECT_BYTES(card->mr->buf, 0, 2 * MTU, 2);
    }
}

static void test_max_rd_atomic(void)
{
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Peer) peer = NULL;

    attr.max_rd_atomic = 2;
    peer = peer_new(QHCA_QP_RC, attr);
    for (unsigned id = 0; id < 4; id++) {
        post_read(peer, id, 8);
    }
    g_assert_cmpuint(peer_drain(peer), ==, 2);
    respond(peer, ROCE_READ_ONLY, PSN, 8);
    PEER_EXPECT(peer, ROCE_READ_REQUEST, PSN + 2);
    PEER_EXPECT_SILENCE(peer);

    attr.max_rd_atomic = 0;
    peer_reconnect(peer, (DrvQpInit){ 0 }, attr);
    post_read(peer, 1, 8);
    EXPECT_FAILURE(peer->card.qp->send_cq, 1, LOC_QP_OP_ERR,
                   WQE_NO_READ_CREDIT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/requester/headers", test_headers);
    g_test_add_func("/requester/atomic-byte-order", test_atomic_byte_order);
    g_test_add_func("/requester/acknowledgements", test_acknowledgements);
    g_test_add_func("/requester/fatal-naks", test_fatal_naks);
    g_test_add_func("/requester/sequence-nak", test_sequence_nak);
    g_test_add_func("/requester/endless-naks", test_endless_naks);
    g_test_add_func("/requester/retry-count", test_retry_count);
    g_test_add_func("/requester/timeout-zero", test_timeout_zero);
    g_test_add_func("/requester/progress-renews-retries",
                    test_progress_renews_retries);
    g_test_add_func("/requester/timer-follows-oldest",
                    test_timer_follows_oldest);
    g_test_add_func("/requester/timer-starts-at-departure",
                    test_timer_starts_at_departure);
    g_test_add_func("/requester/rnr", test_rnr);
    g_test_add_func("/requester/rnr-on-write-with-immediate",
                    test_rnr_on_write_with_immediate);
    g_test_add_func("/requester/read-resumes", test_read_resumes);
    g_test_add_func("/requester/ack-does-not-finish-read",
                    test_ack_does_not_finish_read);
    g_test_add_func("/requester/bad-responses", test_bad_responses);
    g_test_add_func("/requester/max-rd-atomic", test_max_rd_atomic);
    return g_test_run();
}
