/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An owner may write anything to its doorbells, indexes and rings. */
#include "fixture.h"

static void stage_send(Peer *peer, uint64_t id)
{
    drv_stage(
        peer->card.qp,
        &(DrvWr){ .opcode = QHCA_WQE_SEND_IMM, .id = id, .immediate = id });
}

/* The card sends these requests, the first at DRV_PSN + first, and no more. */
static void check_sends(Peer *peer, unsigned first, unsigned count)
{
    for (unsigned id = first; id < first + count; id++) {
        g_assert_cmpuint(
            PEER_EXPECT(peer, ROCE_SEND_ONLY_IMM, DRV_PSN + id).immediate, ==,
            id);
    }
    PEER_EXPECT_SILENCE(peer);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN + first + count - 1);
    for (unsigned id = first; id < first + count; id++) {
        DRV_EXPECT(peer->card.qp->send_cq, id, SUCCESS);
    }
    DRV_EXPECT_NONE(peer->card.qp->send_cq);
}

static void ring_from_elsewhere(const End *end, unsigned doorbell,
                                uint32_t number)
{
    const uint32_t uars[] = { drv_uar_new(end->drv, 0),
                              drv_uar_new(end->drv, QHCA_UAR_KERNEL),
                              end->drv->caps.max_uars - 1 };

    for (size_t i = 0; i < G_N_ELEMENTS(uars); i++) {
        uint64_t before =
            qhca_reason_count(end->host->card, QHCA_REASON_DOORBELL_WRONG_UAR);
        uint64_t dma_count = end->host->dma_count;

        drv_doorbell(end->drv, uars[i], doorbell, number);
        drv_settle(end->drv);
        g_assert_cmpuint(end->host->dma_count, ==, dma_count);
        g_assert_cmpuint(
            qhca_reason_count(end->host->card, QHCA_REASON_DOORBELL_WRONG_UAR),
            ==, before + 1);
    }
}

static void test_other_uar_send(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    stage_send(peer, 0);
    ring_from_elsewhere(&peer->card, QHCA_UAR_SQ, peer->card.qp->number);
    drv_ring_sq(peer->card.qp);
    check_sends(peer, 0, 1);
}

static void test_other_uar_receive(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvQp *qp = p->a.qp;

    DRV_OK(drv_qp_move(qp, QHCA_QPS_ERR));
    sim_settle(p->sim);
    drv_ring_push(&qp->rq, &(struct qhca_recv_wqe){ .wr_id = 1 },
                  sizeof(struct qhca_recv_wqe));
    ring_from_elsewhere(&p->a, QHCA_UAR_RQ, qp->number);
    drv_doorbell(p->a.drv, p->a.pd->uar, QHCA_UAR_RQ, qp->number);
    DRV_EXPECT(qp->recv_cq, 1, WR_FLUSH_ERR);
}

static void test_other_uar_srq(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvSrq *srq = drv_srq_new(p->a.pd, 1, 0, NULL);

    drv_record_set(&srq->ring, DRV_RECORD(producer), 3);
    ring_from_elsewhere(&p->a, QHCA_UAR_SRQ, srq->number);
    EXPECT_COUNTED(
        p->a.drv, BAD_PRODUCER_INDEX,
        drv_doorbell(p->a.drv, p->a.pd->uar, QHCA_UAR_SRQ, srq->number));
}

static void test_other_uar_arm(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->a.qp->send_cq;

    DRV_POST(p->a.qp, WRITE, .id = 1);
    sim_settle(p->sim);
    drv_record_set(&cq->ring, DRV_RECORD(arm), QHCA_ARM(1, QHCA_ARM_ANY));
    ring_from_elsewhere(&p->a, QHCA_UAR_CQ_ARM, cq->number);
    drv_cq_arm(cq, QHCA_ARM_ANY);
    DRV_EXPECT_EVENT(p->a.drv, COMPLETION, cq->number);
}

/* A guest with pages of 64 KiB gives a process all of one. */
static void test_largest_guest_page(void)
{
    const uint64_t page_size = 64 * 1024;
    g_autoptr(Peer) peer = peer_new_rc();
    End *end = &peer->card;
    uint64_t own = (uint64_t)end->pd->uar * QHCA_UAR_STRIDE;

    stage_send(peer, 0);
    for (uint64_t at = 0; at < 8 * page_size; at += DRV_PAGE) {
        if (at != own) {
            qhca_bar_write(end->host->card, QHCA_BAR_UAR, at + QHCA_UAR_SQ,
                           end->qp->number, 4);
        }
    }
    PEER_EXPECT_SILENCE(peer);
    /* Only the start of each page is any UAR's doorbell. */
    g_assert_cmpuint(
        qhca_reason_count(end->host->card, QHCA_REASON_DOORBELL_WRONG_UAR), ==,
        8 - (own < 8 * page_size));
    drv_ring_sq(end->qp);
    check_sends(peer, 0, 1);
}

static void test_nonsense(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    uint64_t page = (uint64_t)card->pd->uar * QHCA_UAR_STRIDE;
    uint32_t qpn = card->qp->number;
    DrvQp *bare =
        drv_qp_new(card->pd, (DrvQpInit){ .type = QHCA_QP_XRC_TARGET,
                                          .xrcd = drv_xrcd_new(card->drv) });

    stage_send(peer, 0);
    drv_qp_start(bare, drv_attr_to(drv_default_attr(), 3, PEER_QPN));
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned doorbell = QHCA_UAR_SQ; doorbell <= QHCA_UAR_CQ_ARM;
             doorbell += 8) {
            EXPECT_COUNTED(card->drv, DOORBELL_NO_SUCH_QUEUE,
                           drv_doorbell(card->drv, card->pd->uar, doorbell,
                                        qpn | 1U << 24));
            EXPECT_COUNTED(
                card->drv, DOORBELL_NO_SUCH_QUEUE,
                drv_doorbell(card->drv, card->pd->uar, doorbell, bare->number));
        }
        DRV_OK(drv_qp_move(bare, QHCA_QPS_ERR));
    }
    for (unsigned size = 1; size <= 8; size *= size == 2 ? 4 : 2) {
        EXPECT_COUNTED(
            card->drv, DOORBELL_BAD_ACCESS,
            qhca_bar_write(card->host->card, QHCA_BAR_UAR, page, qpn, size));
    }
    for (unsigned offset = 1; offset < QHCA_UAR_STRIDE; offset *= 4) {
        EXPECT_COUNTED(card->drv, DOORBELL_BAD_ACCESS,
                       drv_doorbell(card->drv, card->pd->uar,
                                    offset == QHCA_UAR_SRQ ? 0x20 : offset,
                                    qpn));
    }
    qhca_bar_write(card->host->card, QHCA_BAR_UAR,
                   page + ((uint64_t)QHCA_UAR_STRIDE << 32), qpn, 4);
    PEER_EXPECT_SILENCE(peer);
}

static void test_repeated_ring(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (unsigned id = 0; id < 2; id++) {
        stage_send(peer, id);
        drv_ring_sq(peer->card.qp);
        sim_settle(peer->sim);
        drv_ring_sq(peer->card.qp);
        check_sends(peer, id, 1);
        drv_ring_sq(peer->card.qp);
    }
    PEER_EXPECT_SILENCE(peer);
}

static void test_impossible_producer(void)
{
    static const uint32_t jumps[] = { 33, 1U << 31, UINT32_MAX,
                                      UINT32_MAX - 31 };
    g_autoptr(Peer) peer = peer_new_rc();
    DrvQp *qp = peer->card.qp;

    for (unsigned id = 0; id < G_N_ELEMENTS(jumps); id++) {
        stage_send(peer, id);
        drv_record_set(&qp->sq, DRV_RECORD(producer), id + jumps[id]);
        EXPECT_COUNTED(qp->drv, BAD_PRODUCER_INDEX, drv_ring_sq(qp));
        PEER_EXPECT_SILENCE(peer);
        drv_record_set(&qp->sq, DRV_RECORD(producer), qp->sq.index);
        drv_ring_sq(qp);
        check_sends(peer, id, 1);
    }
}

/* The producer index runs ahead into slots that hold the last lap's WQEs. */
static void test_stale_wqes(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvQp *qp;

    peer_reconnect(peer, (DrvQpInit){ .log_entries = 2 }, drv_default_attr());
    qp = peer->card.qp;
    for (unsigned id = 0; id < 8; id += 2) {
        stage_send(peer, id);
        stage_send(peer, id + 1);
        drv_record_set(&qp->sq, DRV_RECORD(producer), id + 4);
        EXPECT_COUNTED(qp->drv, BAD_WQE_STAMP, drv_ring_sq(qp));
        check_sends(peer, id, 2);
    }
    check_idle(peer->sim);
}

static void test_stale_receives(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;

    peer_reconnect(peer, (DrvQpInit){ .log_entries = 1 }, drv_default_attr());
    for (unsigned id = 0; id < 4; id++) {
        RocePacket send = peer_packet(peer, ROCE_SEND_ONLY, DRV_PSN + id, 8);

        drv_record_set(&card->qp->rq, DRV_RECORD(producer), id + 3);
        EXPECT_COUNTED(card->drv, BAD_PRODUCER_INDEX, peer_send(peer, send));
        drv_record_set(&card->qp->rq, DRV_RECORD(producer), id + 1);
        EXPECT_COUNTED(card->drv, BAD_WQE_STAMP, peer_send(peer, send));
        DRV_EXPECT_NONE(card->qp->recv_cq);
        drv_post_recv(card->qp, id, drv_sge(card->mr, 0, 8));
        peer_send(peer, send);
        DRV_EXPECT(card->qp->recv_cq, id, SUCCESS);
    }
}

static void test_rewritten_wqe(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    RocePacket again;

    drv_post_recv(card->qp, 2, drv_sge(card->mr, 0, 2 * MTU));
    peer_send(peer, peer_packet(peer, ROCE_SEND_FIRST, DRV_PSN, MTU));
    DRV_POST(card->qp, WRITE, .id = 1, .remote = { 8, 9 },
             .inline_data = "honest", .inline_length = 6);
    peer_drain(peer);

    card->qp->sq.index--;
    card->qp->rq.index--;
    DRV_POST(card->qp, WRITE, .id = 3, .remote = { 16, 17 },
             .inline_data = "forged!", .inline_length = 7);
    drv_post_recv(card->qp, 4, drv_sge(card->mr, 4 * MTU, 2 * MTU));
    sim_advance(peer->sim, ACK_TIMEOUT_NS);
    again = PEER_EXPECT(peer, ROCE_WRITE_ONLY, DRV_PSN);
    g_assert_cmpuint(again.addr, ==, 8);
    g_assert_cmpmem(again.payload, again.length, "honest", 6);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN);
    DRV_EXPECT(card->qp->send_cq, 1, SUCCESS);
    peer_send(peer, peer_packet(peer, ROCE_SEND_LAST, DRV_PSN + 1, 8));
    DRV_EXPECT(card->qp->recv_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(card->mr->buf, MTU, 8, PATTERN);
}

/* Once a byte of a WQE has been read, it is never read again. */
typedef struct ReadOnce {
    uint64_t slots[2];
    bool read[2][128];
} ReadOnce;

static bool check_read_once(SimHost *host, uint64_t addr, const void *written,
                            size_t length)
{
    ReadOnce *once = host->hooks.data;

    for (size_t i = 0; !written && i < 2 * length; i++) {
        uint64_t at = addr + i / 2 - once->slots[i % 2];

        if (at < sizeof(once->read[0])) {
            g_assert_false(once->read[i % 2][at]);
            /* Before the stamp was seen, the rest may have been half written.
             */
            g_assert_true(at < sizeof(uint32_t) ? length == sizeof(uint32_t) :
                                                  once->read[i % 2][0]);
            once->read[i % 2][at] = true;
        }
    }
    return true;
}

static void test_single_fetch(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    ReadOnce once = { 0 };

    pair_reconnect(p);
    once.slots[0] = drv_buf_addr(p->a.qp->sq.buf, 0);
    once.slots[1] = drv_buf_addr(p->b.qp->rq.buf, 0);
    p->a.host->hooks = (SimHooks){ .dma = check_read_once, .data = &once };
    DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    sim_advance(p->sim, 5 * DRV_MS);
    drv_post_recv(p->b.qp, 0, drv_sge(p->b.mr, 0, MR_BYTES));
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    g_assert_true(once.read[0][0] && once.read[1][0]);
}

static void check_malformed(const char *where, Peer *peer, const DrvWqe *wqe,
                            enum qhca_reason reason)
{
    DrvQp *qp = peer->card.qp;
    bool too_long = reason == QHCA_REASON_WQE_TOO_LONG;

    drv_ring_push(&qp->sq, wqe, sizeof(*wqe));
    drv_ring_sq(qp);
    drv_check_reason(
        where,
        drv_check_cqe(where, qp->send_cq, 0,
                      too_long ? QHCA_WC_LOC_LEN_ERR : QHCA_WC_LOC_QP_OP_ERR)
            .reason,
        reason);
    PEER_EXPECT_SILENCE(peer);
}

#define TRY(TYPE, log_stride, change, REASON)                                 \
    do {                                                                      \
        DrvWqe wqe = good;                                                    \
        wqe.send.change;                                                      \
        peer_reconnect(                                                       \
            peer, (DrvQpInit){ QHCA_QP_##TYPE, .sq_log_stride = log_stride }, \
            drv_default_attr());                                              \
        check_malformed(G_STRLOC, peer, &wqe, QHCA_REASON_##REASON);          \
    } while (0)

static void test_malformed_sends(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvMr *mr = peer->card.mr;
    struct qhca_sge huge[] = { drv_sge(mr, 0, 1U << 31),
                               drv_sge(mr, 0, 1U << 31) };
    DrvWqe good = { 0 };

    drv_encode_send(&(DrvWr){ QHCA_WQE_WRITE, .unsignaled = true,
                              .sge = drv_sge(mr, 0, 12) },
                    &good);
    TRY(RC, 10, ctrl.opcode = 0, WQE_BAD_OPCODE);
    TRY(RC, 10, ctrl.opcode = QHCA_WQE_READ_INV + 1, WQE_BAD_OPCODE);
    TRY(RC, 10, ctrl.opcode = 0xff, WQE_BAD_OPCODE);
    TRY(UC, 10, ctrl.opcode = QHCA_WQE_READ, WQE_BAD_OPCODE);
    TRY(UC, 10, ctrl.opcode = QHCA_WQE_FETCH_ADD, WQE_BAD_OPCODE);
    TRY(UD, 10, ctrl.opcode = QHCA_WQE_WRITE, WQE_BAD_OPCODE);
    TRY(RC, 10, ctrl.flags = 0x80, WQE_MALFORMED);
    TRY(RC, 10, ctrl.reserved0 = 1, WQE_MALFORMED);
    TRY(RC, 10, ctrl.num_sge = QHCA_MAX_SGE + 1, WQE_MALFORMED);
    TRY(RC, 7, ctrl.num_sge = 5, WQE_MALFORMED);
    TRY(RC, 6, ctrl.num_sge = 1, WQE_MALFORMED);
    TRY(RC, 10, ctrl.opcode = QHCA_WQE_FETCH_ADD, WQE_TOO_LONG);

    drv_encode_send(
        &(DrvWr){ QHCA_WQE_WRITE, .inline_data = "x", .inline_length = 1 },
        &good);
    TRY(RC, 10, ctrl.inline_length = QHCA_MAX_INLINE + 1, WQE_MALFORMED);
    TRY(RC, 7, ctrl.inline_length = 65, WQE_MALFORMED);
    TRY(RC, 10, ctrl.opcode = QHCA_WQE_READ, WQE_MALFORMED);

    /* The first sum wraps around to 0 in 32 bits. */
    drv_encode_send(&(DrvWr){ QHCA_WQE_WRITE, .sges = huge, .num_sge = 2 },
                    &good);
    TRY(RC, 10, ctrl.num_sge = 2, WQE_TOO_LONG);
    drv_encode_send(
        &(DrvWr){ QHCA_WQE_WRITE, .sge = drv_sge(mr, 0, (1U << 31) + 1) },
        &good);
    TRY(RC, 10, ctrl.num_sge = 1, WQE_TOO_LONG);
}

static void test_malformed_after_good(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvQp *qp = peer->card.qp;

    stage_send(peer, 0);
    drv_stage(qp, &(DrvWr){ .opcode = 0, .id = 1 });
    stage_send(peer, 2);
    drv_ring_sq(qp);
    g_assert_cmpuint(peer_drain(peer), ==, 1);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN);
    DRV_EXPECT(qp->send_cq, 0, SUCCESS);
    DRV_EXPECT(qp->send_cq, 1, LOC_QP_OP_ERR);
    DRV_EXPECT(qp->send_cq, 2, WR_FLUSH_ERR);
}

static void test_malformed_receives(void)
{
    static const struct {
        unsigned log_stride;
        struct qhca_recv_wqe wqe;
    } cases[] = { { 5, { .num_sge = 2 } },
                  { 9, { .num_sge = QHCA_MAX_SGE + 1 } },
                  { 9, { .reserved[2] = 1 } } };
    g_autoptr(Peer) peer = peer_new_rc();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        peer_reconnect(peer,
                       (DrvQpInit){ .rq_log_stride = cases[i].log_stride },
                       drv_default_attr());
        drv_ring_push(&peer->card.qp->rq, &cases[i].wqe, sizeof(cases[i].wqe));
        peer_send(peer, peer_packet(peer, ROCE_SEND_ONLY, DRV_PSN, 0));
        EXPECT_FAILURE(peer->card.qp->recv_cq, 0, LOC_QP_OP_ERR, WQE_MALFORMED);
        PEER_EXPECT_ACK(peer, OPERATION, DRV_PSN);
    }
}

static bool fail_in_page(SimHost *host, uint64_t addr, const void *written,
                         size_t length)
{
    return addr - *(uint64_t *)host->hooks.data >= DRV_PAGE;
}

/* An IOMMU may refuse any access. That fails one QP, and not the card. */
static void test_unreachable_rings(void)
{
    for (unsigned which = 0; which < 4; which++) {
        g_autoptr(Pair) p = pair_new_rc();
        Pair bystander = *p;
        const DrvRing *ring;
        uint64_t page;

        pair_reconnect(p);
        ring = (const DrvRing *[]){ &p->a.qp->sq, &p->a.qp->sq, &p->a.qp->rq,
                                    &p->a.qp->send_cq->ring }[which];
        page = ring->buf->pages[which == 1 ? ring->buf->count - 1 : 0];
        p->a.host->hooks = (SimHooks){ .dma = fail_in_page, .data = &page };
        drv_post_recv_list(p->a.qp, 0, NULL, 0);
        DRV_POST(p->a.qp, WRITE, .id = 0);
        DRV_POST(p->b.qp, SEND, .id = 0);
        sim_advance(p->sim, DRV_SECOND);
        EXPECT_STATE(p->a.qp, ERR);
        pair_check_works(&bystander);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/doorbells/other-uar-send", test_other_uar_send);
    g_test_add_func("/doorbells/other-uar-receive", test_other_uar_receive);
    g_test_add_func("/doorbells/other-uar-srq", test_other_uar_srq);
    g_test_add_func("/doorbells/other-uar-arm", test_other_uar_arm);
    g_test_add_func("/doorbells/largest-guest-page", test_largest_guest_page);
    g_test_add_func("/doorbells/nonsense", test_nonsense);
    g_test_add_func("/doorbells/repeated-ring", test_repeated_ring);
    g_test_add_func("/doorbells/impossible-producer", test_impossible_producer);
    g_test_add_func("/doorbells/stale-wqes", test_stale_wqes);
    g_test_add_func("/doorbells/stale-receives", test_stale_receives);
    g_test_add_func("/doorbells/rewritten-wqe", test_rewritten_wqe);
    g_test_add_func("/doorbells/single-fetch", test_single_fetch);
    g_test_add_func("/doorbells/malformed-sends", test_malformed_sends);
    g_test_add_func("/doorbells/malformed-after-good",
                    test_malformed_after_good);
    g_test_add_func("/doorbells/malformed-receives", test_malformed_receives);
    g_test_add_func("/doorbells/unreachable-rings", test_unreachable_rings);
    return g_test_run();
}
