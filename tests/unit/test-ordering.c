/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What other CPUs see, and when; fences; and counters that wrap. */
#include "fixture.h"

#define LENGTH (3 * MTU + 100)

/* A CPU that looks at memory before each of the card's writes. */
typedef struct Watcher {
    const DrvBuf *target;
    DrvCq *cq;
    bool last_byte_seen;
    bool stamp_seen;
    bool interrupted;
} Watcher;

static bool covers(uint64_t addr, size_t length, uint64_t byte)
{
    return byte - addr < length;
}

/* The bytes of one DMA may land in any order, unless it is one small store. */
static bool watch_dma(SimHost *host, uint64_t addr, const void *written,
                      size_t length)
{
    Watcher *w = host->hooks.data;
    const DrvRing *ring = &w->cq->ring;
    uint64_t slot = drv_buf_addr(ring->buf, drv_ring_slot(ring, ring->index));

    if (!written) {
        return true;
    }
    if (covers(addr, length, drv_buf_addr(w->target, LENGTH - 1))) {
        g_assert_cmpuint(length, <=, 8);
        DRV_EXPECT_BYTES(w->target, 0, LENGTH - length, PATTERN);
        w->last_byte_seen = true;
    } else if (covers(addr, length, slot + offsetof(struct qhca_cqe, stamp))) {
        g_assert_cmpuint(length, ==, 4);
        g_assert_true(w->last_byte_seen);
        g_assert_cmpuint(read_u64(ring->buf, drv_ring_slot(ring, ring->index)),
                         ==, 9);
        w->stamp_seen = true;
    } else if (covers(slot, sizeof(struct qhca_cqe), addr)) {
        g_assert_false(w->stamp_seen);
    }
    return true;
}

static void watch_interrupt(SimHost *host, unsigned vector)
{
    Watcher *w = host->hooks.data;
    DrvRing events = host->drv->eq[DRV_COMPLETION_EQ];
    struct qhca_event event;

    g_assert_cmpuint(vector, ==, DRV_COMPLETION_EQ);
    g_assert_true(w->stamp_seen);
    g_assert_true(drv_ring_pop(&events, &event));
    w->interrupted = true;
}

static void check_write_order(enum qhca_wqe_opcode opcode)
{
    g_autoptr(Pair) p = pair_new_rc();
    Watcher w = { p->b.mr->buf, opcode == QHCA_WQE_READ ? p->b.qp->send_cq :
                                                          p->b.qp->recv_cq };

    drv_cq_arm(w.cq, QHCA_ARM_ANY);
    p->b.host->hooks = (SimHooks){ .dma = watch_dma,
                                   .interrupt = watch_interrupt,
                                   .data = &w };
    drv_post_recv(p->b.qp, 9, drv_sge(p->b.mr, 0, LENGTH));
    if (opcode == QHCA_WQE_READ) {
        DRV_POST(p->b.qp, READ, .id = 9, .remote = drv_remote(p->a.mr, 0),
                 .sge = drv_sge(p->b.mr, 0, LENGTH));
    } else if (opcode == QHCA_WQE_SEND) {
        DRV_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, LENGTH));
    } else {
        DRV_POST(p->a.qp, WRITE_IMM, .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, LENGTH));
    }
    sim_settle(p->sim);
    g_assert_true(w.interrupted);
}

static void test_last_bytes_last(void)
{
    check_write_order(QHCA_WQE_WRITE_IMM);
    check_write_order(QHCA_WQE_SEND);
    check_write_order(QHCA_WQE_READ);
}

static void test_fence(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    RocePacket write;

    DRV_POST(card->qp, READ, .id = 1, .sge = drv_sge(card->mr, 0, 64));
    DRV_POST(card->qp, SEND, .id = 2);
    DRV_POST(card->qp, WRITE, .id = 3, .flags = QHCA_WQE_FENCE,
             .sge = drv_sge(card->mr, 0, 64));
    DRV_POST(card->qp, SEND, .id = 4);
    PEER_EXPECT(peer, ROCE_READ_REQUEST, DRV_PSN);
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN + 1);
    PEER_EXPECT_SILENCE(peer);

    peer_send(peer, peer_packet(peer, ROCE_READ_ONLY, DRV_PSN, 64));
    write = PEER_EXPECT(peer, ROCE_WRITE_ONLY, DRV_PSN + 2);
    g_assert_cmpmem(write.payload, write.length, peer->payload, 64);
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN + 3);
}

static void test_local_work_completes_in_order(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    uint32_t window = drv_next_key(drv_mw_new(card->pd, 2));

    DRV_POST(card->qp, SEND, .id = 1);
    DRV_POST(card->qp, BIND_MW, .id = 2,
             .bind = { card->mr->iova, 8, window, card->mr->key,
                       QHCA_ACCESS_REMOTE_READ });
    DRV_EXPECT_NONE(card->qp->send_cq);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN);
    DRV_EXPECT(card->qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(card->qp->send_cq, 2, SUCCESS);
}

static void test_read_sees_earlier_write(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    DRV_POST(p->a.qp, WRITE, .unsignaled = true,
             .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, LENGTH));
    DRV_POST(p->a.qp, READ, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, LENGTH, LENGTH));
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->a.mr->buf, LENGTH, LENGTH, PATTERN);
}

static void test_fenced_atomic_follows_read(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvWr add = { .opcode = QHCA_WQE_FETCH_ADD,
                  .id = 2,
                  .flags = QHCA_WQE_FENCE,
                  .remote = drv_remote(p->b.mr, 8192),
                  .sge = drv_sge(p->a.mr, 9000, 8) };

    add.remote.swap_add = 1;
    DRV_POST(p->a.qp, READ, .id = 1, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, 8200));
    drv_post(p->a.qp, &add);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(p->a.mr->buf, 0, 8200, 0);
}

static void run_across_wrap(uint32_t first_index, uint64_t requests_lost,
                            uint64_t answers_lost)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_qp_attr attr = drv_default_attr();

    p->a.drv->first_index = p->b.drv->first_index = first_index;
    attr.sq_psn = 0xfffffe;
    ends_connect(&p->a, &p->b, (DrvQpInit){ .log_entries = 2 }, attr);
    drop_frames(p->a.host, requests_lost);
    drop_frames(p->b.host, answers_lost);
    for (uint32_t i = 0; i < 6; i++) {
        drv_post_recv(p->b.qp, i, drv_sge(p->b.mr, 0, LENGTH));
        DRV_POST(p->a.qp, READ, .id = 10 + i,
                 .remote = drv_remote(p->b.mr, LENGTH),
                 .sge = drv_sge(p->a.mr, LENGTH, i % 2 ? 1 : LENGTH));
        DRV_POST(p->a.qp, SEND, .id = i, .sge = drv_sge(p->a.mr, 0, LENGTH));
        DRV_EXPECT(p->a.qp->send_cq, 10 + i, SUCCESS);
        g_assert_cmphex(DRV_EXPECT(p->a.qp->send_cq, i, SUCCESS).wqe_index, ==,
                        first_index + 2 * i + 1);
        g_assert_cmphex(DRV_EXPECT(p->b.qp->recv_cq, i, SUCCESS).wqe_index, ==,
                        first_index + i);
    }
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    DRV_EXPECT_NONE(p->b.qp->recv_cq);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, LENGTH, PATTERN);
    DRV_EXPECT_BYTES(p->a.mr->buf, LENGTH, LENGTH, 0);
}

static void test_wrap(void)
{
    run_across_wrap(UINT32_MAX - 2, 0, 0);
    run_across_wrap(INT32_MAX - 2, 0, 0);
    for (unsigned i = 0; i < 5; i++) {
        run_across_wrap(UINT32_MAX - 2, 1U << i, 0);
        run_across_wrap(UINT32_MAX - 2, 0, 1U << i);
    }
}

/* The repeated READ must not disturb the WRITE that is in progress. */
static void test_read_repeated_inside_write(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    drv_fill(p->b.mr->buf, 8192, 3 * MTU, 2);
    drop_frames(p->a.host, 0xc);
    drop_frames(p->b.host, 0x1);
    DRV_POST(p->a.qp, READ, .id = 1, .remote = drv_remote(p->b.mr, 8192),
             .sge = drv_sge(p->a.mr, 8192, 3 * MTU));
    DRV_POST(p->a.qp, WRITE, .id = 2, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, 3 * MTU));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(p->a.mr->buf, 8192, 3 * MTU, 2);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 3 * MTU, PATTERN);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ordering/last-bytes-last", test_last_bytes_last);
    g_test_add_func("/ordering/fence", test_fence);
    g_test_add_func("/ordering/local-work-completes-in-order",
                    test_local_work_completes_in_order);
    g_test_add_func("/ordering/read-sees-earlier-write",
                    test_read_sees_earlier_write);
    g_test_add_func("/ordering/fenced-atomic-follows-read",
                    test_fenced_atomic_follows_read);
    g_test_add_func("/ordering/wrap", test_wrap);
    g_test_add_func("/ordering/read-repeated-inside-write",
                    test_read_repeated_inside_write);
    return g_test_run();
}
