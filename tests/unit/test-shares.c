/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each context gets its share of the card's time, link and memory. */
#include "wire.h"

#define LONG_BYTES (1U << 20)

static DrvMr *long_mr(const End *end)
{
    return drv_mr_new(end->pd, LONG_BYTES, DRV_ACCESS_ALL);
}

/* Steps until a 256 KiB WRITE completes; returns the steps and the frames. */
static unsigned time_write(Pair *p, uint64_t *frames)
{
    uint64_t before = p->a.host->tx.sent;
    struct qhca_cqe cqe;
    unsigned steps = 0;

    for (unsigned i = 0; i < 4; i++) {
        DRV_POST(p->a.qp, WRITE, .unsignaled = i < 3,
                 .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    }
    while (!drv_poll(p->a.qp->send_cq, &cqe)) {
        p->sim->now_ns += 10000; /* the shortest RNR wait */
        g_assert_true(sim_step(p->sim));
        steps++;
    }
    g_assert_cmpuint(cqe.status, ==, QHCA_WC_SUCCESS);
    *frames = p->a.host->tx.sent - before;
    return steps;
}

typedef enum Nuisance {
    WRITES,
    READS,
    RNR_WAITS,
    ERRORS
} Nuisance;

/* One context keeps 100 QPs busy, and the other must get its half. */
static void check_fair(Nuisance nuisance)
{
    g_autoptr(Pair) p = pair_new_rc();
    End hog = end_new(p->a.host), far = end_new(p->b.host);
    struct qhca_qp_attr attr = drv_default_attr();
    uint64_t frames_alone, frames;
    unsigned steps_alone = time_write(p, &frames_alone);

    hog.mr = long_mr(&hog);
    far.mr = long_mr(&far);
    attr.min_rnr_timer = 1;
    for (unsigned i = 0; i < 100; i++) {
        ends_connect(&hog, &far,
                     (DrvQpInit){ .log_entries = 8,
                                  .sq_log_stride = 7,
                                  .rq_log_stride = 5 },
                     attr);
        if (nuisance == READS) {
            DRV_POST(far.qp, READ, .remote = drv_remote(hog.mr, 0),
                     .sge = drv_sge(far.mr, 0, LONG_BYTES));
        } else if (nuisance == ERRORS) {
            for (unsigned j = 0; j < 256; j++) {
                drv_stage(hog.qp, &(DrvWr){ .opcode = 0 });
            }
            drv_ring_sq(hog.qp);
        } else {
            drv_post(
                hog.qp,
                &(DrvWr){ nuisance == WRITES ? QHCA_WQE_WRITE : QHCA_WQE_SEND,
                          .remote = nuisance == WRITES ?
                                        drv_remote(far.mr, 0) :
                                        (struct qhca_wqe_remote){ 0 },
                          .sge = drv_sge(hog.mr, 0, LONG_BYTES) });
        }
    }
    g_assert_cmpuint(time_write(p, &frames), <=, 4 * steps_alone);
    g_assert_cmpuint(frames, <=, 3 * frames_alone);
}

static void test_fair_between_contexts(void)
{
    for (Nuisance nuisance = WRITES; nuisance <= ERRORS; nuisance++) {
        g_test_message("nuisance %d", nuisance);
        check_fair(nuisance);
    }
}

static void start_flush(End *end, End *far, unsigned log_entries)
{
    ends_connect(end, far, (DrvQpInit){ .log_entries = log_entries },
                 drv_default_attr());
    for (unsigned id = 0; id < 1U << log_entries; id++) {
        drv_stage(end->qp, &(DrvWr){ .id = id });
    }
    drv_ring_sq(end->qp);
}

static void test_fair_flushes(void)
{
    const unsigned log_entries = 8, hog_qps = 100;
    g_autoptr(Pair) p = pair_new();
    End hog = end_new(p->a.host), far = end_new(p->b.host);
    struct qhca_cqe cqe = { 0 };
    uint64_t before;

    for (unsigned i = 0; i < hog_qps; i++) {
        start_flush(&hog, &far, log_entries);
    }
    start_flush(&p->a, &p->b, log_entries);
    before = DRV_COUNTER(p->a.drv, COMPLETIONS);
    while (cqe.wr_id + 1 < 1U << log_entries) {
        g_assert_true(drv_poll(p->a.qp->send_cq, &cqe) || sim_step(p->sim));
    }
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, COMPLETIONS) - before, <,
                     hog_qps / 10 << log_entries);
}

/* While the link is full, one context comes to owe 100 ACKs and another one. */
static void test_fair_acks(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    End hog = end_new(p->b.host), far = end_new(p->a.host);
    SimLink *link = &p->b.host->tx;
    RocePacket ack = { 0 };

    link->capacity = 1;
    link->stalled = true;
    for (unsigned i = 0; i < 100; i++) {
        ends_connect(&far, &hog, (DrvQpInit){ 0 }, drv_default_attr());
        DRV_POST(far.qp, WRITE, .id = i);
    }
    DRV_POST(p->a.qp, WRITE, .id = 0);
    sim_settle(p->sim);

    link->stalled = false;
    link->capturing = true;
    sim_settle(p->sim);
    for (unsigned place = 0; ack.dest_qpn != p->a.qp->number; place++) {
        g_autoptr(GByteArray) frame = sim_take_frame(p->b.host);

        g_assert_true(frame && roce_parse(frame->data, frame->len, &ack));
        g_assert_cmpuint(place, <, 4);
    }
}

/* Even when the link would take all of a message at once. */
static void test_fair_between_qps(void)
{
    g_autoptr(Pair) p = pair_new();
    SimLink *link = &p->a.host->tx;
    uint32_t last_qpn = 0;
    unsigned run = 0;

    link->capacity = 1;
    link->stalled = true;
    for (unsigned i = 0; i < 2; i++) {
        pair_reconnect(p);
        DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    }
    link->capacity = UINT_MAX;
    link->stalled = false;
    link->capturing = true;
    sim_settle(p->sim);
    for (unsigned i = 0; i < MR_BYTES / MTU; i++) {
        g_autoptr(GByteArray) frame = sim_take_frame(p->a.host);
        RocePacket packet;

        g_assert_true(frame && roce_parse(frame->data, frame->len, &packet));
        run = packet.dest_qpn == last_qpn ? run + 1 : 1;
        last_qpn = packet.dest_qpn;
        g_assert_cmpuint(run, <=, 16);
    }
}

/* The link of a is full whenever a timer expires, but it does move. */
static void trickle(Pair *p, unsigned frames)
{
    for (unsigned i = 0; i < frames; i++) {
        sim_advance(p->sim, ACK_TIMEOUT_NS / 2);
        p->a.host->tx.stalled = false;
        sim_link_deliver(p->a.host, 1);
        p->a.host->tx.stalled = true;
        sim_settle(p->sim);
    }
}

static void test_resend_on_a_full_link(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvQp *unlucky = p->a.qp;

    drop_frames(p->a.host, 1);
    DRV_POST(unlucky, WRITE, .id = 1);
    pair_reconnect(p);
    p->a.host->tx.capacity = 1;
    p->a.host->tx.stalled = true;
    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    trickle(p, 8);
    DRV_EXPECT(unlucky->send_cq, 1, SUCCESS);
}

static void test_ethernet_shares_the_link(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    g_autoptr(Frame) frame = frame_between(1, 2, 100);
    Eth eth = eth_start(p->a.drv, 8);
    struct qhca_eth_tx_desc desc = {
        .addr = drv_mem_dup(p->a.drv, frame->data, frame->len),
        .length = frame->len,
        .flags = QHCA_ETH_LAST,
    };

    p->a.host->tx.capacity = 1;
    p->a.host->tx.stalled = true;
    for (unsigned i = 0; i < 8; i++) {
        eth_post(&eth, desc);
    }
    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    trickle(p, 6);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, TX_PACKETS), >=, 3);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, ETH_TX_PACKETS), >=, 3);
}

/* One call into the card does only so much, however much is posted. */
static void test_bounded_work(void)
{
    const unsigned log_entries = 14;
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    SimHost *host = p->a.host;

    ends_connect(&p->a, &p->b,
                 (DrvQpInit){ .log_entries = log_entries,
                              .sq_log_stride = 6,
                              .rq_log_stride = 5 },
                 drv_default_attr());
    for (unsigned i = 0; i < 1U << log_entries; i++) {
        drv_stage(p->a.qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE });
        drv_stage(p->b.qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE });
        drv_post_recv_list(p->a.qp, i, NULL, 0);
    }
    host->dma_count = 0;
    drv_ring_sq(p->b.qp);
    drv_ring_sq(p->a.qp);
    for (unsigned step = 0; sim_step(p->sim); step++) {
        if (step == 3) {
            DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_ERR));
        }
        g_assert_cmpuint(host->dma_count, <, 1U << (log_entries - 2));
        host->dma_count = 0;
    }
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, COMPLETIONS), >=, 2U << log_entries);
}

/* Registers the region again and again, until the card refuses. */
static enum qhca_reason exhaust(DrvPd *pd, DrvBuf *buf, uint32_t *last_key)
{
    struct qhca_cmd_create_mr cmd = drv_mr_cmd(pd, buf, 0);
    enum qhca_reason reason = QHCA_OK;

    for (unsigned i = 0; i < 1000 && reason == QHCA_OK; i++) {
        reason = DRV_MAKE(pd->drv, CREATE_MR, &cmd, last_key);
    }
    return reason;
}

static void test_context_memory(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;
    DrvBuf *buf;
    uint32_t key = 0;

    config.context_memory_mib = 1;
    config.memory_mib = 4;
    p = pair_new_on(1, config);
    buf = drv_buf_new(p->a.drv, 4096 * DRV_PAGE, 0);
    pair_reconnect(p);
    DRV_REFUSED(exhaust(p->a.pd, buf, &key), CONTEXT_MEMORY_LIMIT);
    g_assert_cmpuint(p->a.drv->status, ==, QHCA_CMD_NO_RESOURCES);
    g_assert_cmpuint(DRV_OBJECTS(p->a.drv, MR), <, 2 + 32);
    drv_mr_register(p->b.pd, buf, 0);
    DRV_OK(drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_MR, key));
    drv_mr_register(p->a.pd, buf, 0);
    DRV_REFUSED(
        exhaust(drv_pd_new(p->a.drv, drv_uar_new(p->a.drv, QHCA_UAR_KERNEL)),
                buf, &key),
        CARD_MEMORY_LIMIT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shares/fair-between-contexts",
                    test_fair_between_contexts);
    g_test_add_func("/shares/fair-flushes", test_fair_flushes);
    g_test_add_func("/shares/fair-acks", test_fair_acks);
    g_test_add_func("/shares/fair-between-qps", test_fair_between_qps);
    g_test_add_func("/shares/bounded-work", test_bounded_work);
    g_test_add_func("/shares/context-memory", test_context_memory);
    g_test_add_func("/shares/resend-on-a-full-link",
                    test_resend_on_a_full_link);
    g_test_add_func("/shares/ethernet-shares-the-link",
                    test_ethernet_shares_the_link);
    return g_test_run();
}
