/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page faults use up no retry, however many and however slow they are. */
#include "fixture.h"

#define PSN DRV_PSN
#define WRITABLE (QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE)
#define LENGTH (3 * DRV_PAGE)
#define SLOW_NS (20 * ACK_TIMEOUT_NS)

static struct qhca_qp_attr no_retries(void)
{
    struct qhca_qp_attr attr = drv_default_attr();

    attr.retry_count = 0;
    attr.rnr_retry = 0;
    return attr;
}

static Pair *pair_without_retries(unsigned cards)
{
    Pair *p = pair_new_on(cards, fixture_config());

    pair_connect(p, QHCA_QP_RC, no_retries());
    return p;
}

static DrvMr *on_demand(End *end, uint64_t length)
{
    return drv_on_demand_mr_new(end->pd, length, DRV_ACCESS_ALL);
}

/*
 * Serves each fault after @delay_ns, until none comes. The first @undone pages
 * vanish again before the card can use them.
 */
static unsigned serve(const DrvMr *mr, int64_t delay_ns, unsigned undone)
{
    Drv *drv = mr->buf->drv;
    struct qhca_event event;
    unsigned faults = 0;

    for (drv_settle(drv); drv_poll_event(drv, QHCA_ASYNC_EQ, &event);
         drv_settle(drv)) {
        drv_advance(drv, delay_ns);
        drv_serve_fault(mr, &event);
        if (faults++ < undone) {
            DRV_OK(drv_unmap_pages(mr, event.fault_iova, 1));
        }
    }
    return faults;
}

static void test_a_page_for_each_sge(void)
{
    for (unsigned cards = 1; cards <= 2; cards++) {
        g_autoptr(Pair) p = pair_without_retries(cards);
        DrvMr *mr = on_demand(&p->b, QHCA_MAX_SGE * DRV_PAGE);
        struct qhca_sge sges[QHCA_MAX_SGE];
        int64_t start_ns = p->sim->now_ns;

        for (unsigned i = 0; i < QHCA_MAX_SGE; i++) {
            sges[i] = drv_sge(mr, i * DRV_PAGE, 32);
        }
        drv_post_recv_list(p->b.qp, 1, sges, QHCA_MAX_SGE);
        DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, QHCA_MAX_SGE * 32));
        g_assert_cmpuint(serve(mr, 0, 0), ==, QHCA_MAX_SGE);
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
        g_assert_cmpint(p->sim->now_ns, ==, start_ns);
        for (unsigned i = 0; i < QHCA_MAX_SGE; i++) {
            drv_check_bytes(G_STRLOC, mr->buf, i * DRV_PAGE, 32, PATTERN,
                            i * 32);
        }
    }
}

/* The faults are at the source's or the target's first page, or its second. */
static void check_transfer(enum qhca_wqe_opcode opcode, bool at_source,
                           bool midway, int64_t delay_ns)
{
    g_autoptr(Pair) p = pair_without_retries(2);
    End *faulting = at_source ? &p->a : &p->b;
    End *poster = opcode == QHCA_WQE_READ ? &p->b : &p->a;
    End *other = opcode == QHCA_WQE_READ ? &p->a : &p->b;
    DrvWr wr = { .opcode = opcode, .id = 1 };

    faulting->mr = on_demand(faulting, MR_BYTES);
    if (midway) {
        DRV_OK(drv_map_pages(faulting->mr, DRV_IOVA, 1, WRITABLE));
    }
    drv_fill(p->a.mr->buf, 0, LENGTH, 2);
    wr.sge = drv_sge(poster->mr, 0, LENGTH);
    if (opcode == QHCA_WQE_SEND) {
        drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, LENGTH));
    } else {
        wr.remote = drv_remote(other->mr, 0);
    }
    /* The work around it shares its ACKs, and its resends. */
    drv_stage(poster->qp, &(DrvWr){ QHCA_WQE_WRITE, 0 });
    drv_stage(poster->qp, &wr);
    drv_stage(poster->qp, &(DrvWr){ QHCA_WQE_READ, 2 });
    DRV_POST(poster->qp, WRITE, .id = 3);
    g_assert_cmpuint(serve(faulting->mr, delay_ns, 10), ==, 11);
    for (unsigned id = 0; id <= 3; id++) {
        DRV_EXPECT(poster->qp->send_cq, id, SUCCESS);
    }
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, LENGTH, 2);
    g_assert_cmpuint(DRV_REFUSALS(poster->drv, PACKET_SEQ_ERR) +
                         DRV_REFUSALS(poster->drv, IMPLIED_NAK_SEQ_ERR) +
                         DRV_REFUSALS(poster->drv, LOCAL_ACK_TIMEOUT_ERR),
                     ==, 0);
    check_idle(p->sim);
}

static void test_again_and_again(const void *slow)
{
    for (unsigned i = 0; i < 4; i++) {
        check_transfer(QHCA_WQE_SEND, i & 1, i & 2, slow ? SLOW_NS : 0);
        check_transfer(QHCA_WQE_WRITE, i & 1, i & 2, slow ? SLOW_NS : 0);
        check_transfer(QHCA_WQE_READ, i & 1, i & 2, slow ? SLOW_NS : 0);
    }
}

static void test_atomic(void)
{
    for (unsigned local = 0; local < 2; local++) {
        g_autoptr(Pair) p = pair_without_retries(2);
        End *faulting = local ? &p->a : &p->b;

        faulting->mr = on_demand(faulting, MR_BYTES);
        write_u64(p->b.mr->buf, 0, 40);
        DRV_POST(p->a.qp, FETCH_ADD,
                 .remote = { DRV_IOVA, p->b.mr->key, .swap_add = 2 },
                 .sge = drv_sge(p->a.mr, 0, 8));
        g_assert_cmpuint(serve(faulting->mr, SLOW_NS, 10), ==, 11);
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        g_assert_cmpuint(read_u64(p->a.mr->buf, 0), ==, 40);
        g_assert_cmpuint(read_u64(p->b.mr->buf, 0), ==, 42);
    }
}

/* A wait is good for one time-out, so a peer that dies meanwhile is noticed. */
static void test_peer_dies_while_paging(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_RC, no_retries());
    DrvCq *cq = peer->card.qp->send_cq;

    DRV_POST(peer->card.qp, WRITE, .id = 1);
    PEER_EXPECT(peer, ROCE_WRITE_ONLY, PSN);
    peer_ack(peer, ROCE_SYNDROME_WAIT, PSN - 1);
    sim_advance(peer->sim, 2 * ACK_TIMEOUT_NS - 1);
    PEER_EXPECT(peer, ROCE_WRITE_ONLY, PSN);
    DRV_EXPECT_NONE(cq);
    sim_advance(peer->sim, 1);
    g_assert_cmpuint(drv_qp_query(peer->card.qp).state, ==, QHCA_QPS_ERR);
    DRV_EXPECT(cq, 1, RETRY_EXC_ERR);
}

static void test_loss_still_counts(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_RC, no_retries());

    DRV_POST(peer->card.qp, WRITE, .id = 1);
    DRV_POST(peer->card.qp, WRITE, .id = 2);
    peer_ack(peer, ROCE_SYNDROME_WAIT, PSN - 1);
    EXPECT_COUNTED(peer->card.drv, REQ_REMOTE_PAGE_FAULT,
                   peer_ack(peer, ROCE_SYNDROME_SEQUENCE, PSN));
    DRV_EXPECT_NONE(peer->card.qp->send_cq);
    peer_ack(peer, ROCE_SYNDROME_SEQUENCE, PSN + 1);
    DRV_EXPECT(peer->card.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(peer->card.qp->send_cq, 2, RETRY_EXC_ERR);
}

/* Each pass ends within the response, as if the peer had met a page fault. */
static void test_read_that_never_gets_further(void)
{
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Peer) peer = peer_new(QHCA_QP_RC, attr);
    unsigned requests = 0;

    DRV_POST(peer->card.qp, READ, .id = 1,
             .sge = drv_sge(peer->card.mr, 0, 3 * MTU));
    for (unsigned i = 0; i < attr.retry_count + 2U; i++) {
        requests += peer_drain(peer);
        peer_send(peer, peer_packet(peer, ROCE_READ_MIDDLE, PSN + 1, MTU));
        sim_advance(peer->sim, ACK_TIMEOUT_NS);
    }
    g_assert_cmpuint(requests, >, attr.retry_count);
    g_assert_cmpuint(drv_qp_query(peer->card.qp).state, ==, QHCA_QPS_ERR);
    DRV_EXPECT(peer->card.qp->send_cq, 1, RETRY_EXC_ERR);
}

#define EXPECT_WAIT(peer, psn)                                     \
    g_assert_cmphex(PEER_EXPECT(peer, ROCE_ACK, psn).syndrome, ==, \
                    ROCE_SYNDROME_WAIT)

/* Other cards' requesters see only ACKs and a sequence NAK. */
static void test_request_on_the_wire(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvMr *mr = peer->card.mr = on_demand(&peer->card, MR_BYTES);

    for (unsigned i = 0; i < 2; i++) {
        peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN, 8));
        peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN + 1, 8));
        EXPECT_WAIT(peer, PSN - 1);
        PEER_EXPECT_SILENCE(peer);
    }
    g_assert_cmpuint(serve(mr, 0, 0), ==, 1);
    EXPECT_WAIT(peer, PSN - 1);
    PEER_EXPECT_ACK(peer, SEQUENCE, PSN);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN, 8));
    g_assert_cmphex(PEER_EXPECT(peer, ROCE_ACK, PSN).syndrome, ==,
                    ROCE_SYNDROME_ACK);
    PEER_EXPECT_SILENCE(peer);
}

/* A peer whose READ of two pages has had the responses of the first. */
static Peer *peer_with_stalled_read(bool repeated)
{
    Peer *peer = peer_new_rc();
    DrvMr *mr = peer->card.mr = on_demand(&peer->card, MR_BYTES);
    RocePacket read = peer_packet(peer, ROCE_READ_REQUEST, PSN, 2 * DRV_PAGE);

    DRV_OK(drv_map_pages(mr, mr->iova, 2 * DRV_PAGE, WRITABLE));
    if (repeated) {
        peer_send(peer, read);
        peer_drain(peer);
    }
    DRV_OK(drv_unmap_pages(mr, mr->iova + DRV_PAGE, 1));
    peer_send(peer, read);
    PEER_EXPECT(peer, ROCE_READ_FIRST, PSN);
    for (unsigned i = 1; i < DRV_PAGE / MTU; i++) {
        PEER_EXPECT(peer, ROCE_READ_MIDDLE, PSN + i);
    }
    PEER_EXPECT_SILENCE(peer);
    return peer;
}

static void test_no_ack_within_a_response(void)
{
    const uint32_t stalled = PSN + DRV_PAGE / MTU;
    g_autoptr(Peer) peer = peer_with_stalled_read(false);
    RocePacket rest = peer_packet(peer, ROCE_READ_REQUEST, stalled, DRV_PAGE);

    rest.addr += DRV_PAGE;
    peer_send(peer, rest);
    EXPECT_WAIT(peer, stalled - 1);
    serve(peer->card.mr, 0, 0);
    PEER_EXPECT(peer, ROCE_READ_FIRST, stalled);
}

/* The requester has that READ, and is waiting for the ACK that it holds up. */
static void test_stalled_needless_repeat(void)
{
    const uint32_t stalled = PSN + DRV_PAGE / MTU;
    const uint32_t next = PSN + 2 * DRV_PAGE / MTU;
    g_autoptr(Peer) peer = peer_with_stalled_read(true);

    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, next, 0));
    PEER_EXPECT_SILENCE(peer);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, next, 0));
    EXPECT_WAIT(peer, stalled - 1);
}

static void test_next_piece_does_not_break_a_response(void)
{
    const uint32_t per_page = DRV_PAGE / MTU;
    g_autoptr(Peer) peer = peer_new_rc();
    DrvMr *mr = peer->card.mr = on_demand(&peer->card, MR_BYTES);
    RocePacket last =
        peer_packet(peer, ROCE_READ_REQUEST, PSN + 2 * per_page, MTU);

    DRV_OK(drv_map_pages(mr, mr->iova, 3 * DRV_PAGE, WRITABLE));
    peer_send(peer, peer_packet(peer, ROCE_READ_REQUEST, PSN, 3 * DRV_PAGE));
    peer_drain(peer);
    DRV_OK(drv_unmap_pages(mr, mr->iova + DRV_PAGE, 1));
    peer_send(peer, peer_packet(peer, ROCE_READ_REQUEST, PSN, 2 * DRV_PAGE));
    g_assert_cmpuint(peer_drain(peer), ==, per_page);

    last.addr += 2 * DRV_PAGE;
    peer_send(peer, last);
    PEER_EXPECT_SILENCE(peer);
    serve(mr, 0, 0);
    PEER_EXPECT(peer, ROCE_READ_MIDDLE, PSN + per_page);
}

/* The card asks for all of an SGE at once, but a message may need less. */
static void test_hole_that_is_never_reached(void)
{
    g_autoptr(Pair) p = pair_without_retries(2);
    DrvMr *mr = on_demand(&p->b, MR_BYTES);
    struct qhca_cmd_resume_qp failed = {
        p->b.qp->number, QHCA_RESUME_RESPONDER | QHCA_RESUME_FAILED
    };
    struct qhca_event event;

    drv_post_recv(p->b.qp, 1, drv_sge(mr, 8, LENGTH));
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 100));
    event = DRV_EXPECT_EVENT(p->b.drv, RESPONDER_PAGE_FAULT, failed.qpn);
    g_assert_cmpuint(event.fault_length, ==, LENGTH);
    DRV_OK(DRV_CMD(p->b.drv, RESUME_QP, &failed));
    event = DRV_EXPECT_EVENT(p->b.drv, RESPONDER_PAGE_FAULT, failed.qpn);
    g_assert_cmpuint(event.fault_length, ==, DRV_PAGE - 8);
    drv_serve_fault(mr, &event);
    DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(mr->buf, 8, 100, PATTERN);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/page-faults/a-page-for-each-sge",
                    test_a_page_for_each_sge);
    g_test_add_data_func("/page-faults/again-and-again", NULL,
                         test_again_and_again);
    g_test_add_data_func("/page-faults/slow", "slow", test_again_and_again);
    g_test_add_func("/page-faults/atomic", test_atomic);
    g_test_add_func("/page-faults/peer-dies-while-paging",
                    test_peer_dies_while_paging);
    g_test_add_func("/page-faults/loss-still-counts", test_loss_still_counts);
    g_test_add_func("/page-faults/read-that-never-gets-further",
                    test_read_that_never_gets_further);
    g_test_add_func("/page-faults/request-on-the-wire",
                    test_request_on_the_wire);
    g_test_add_func("/page-faults/no-ack-within-a-response",
                    test_no_ack_within_a_response);
    g_test_add_func("/page-faults/stalled-needless-repeat",
                    test_stalled_needless_repeat);
    g_test_add_func("/page-faults/next-piece-does-not-break-a-response",
                    test_next_piece_does_not_break_a_response);
    g_test_add_func("/page-faults/hole-that-is-never-reached",
                    test_hole_that_is_never_reached);
    return g_test_run();
}
