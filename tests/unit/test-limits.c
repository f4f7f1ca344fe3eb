/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stated limits, one past each, and what an idle card costs. */
#include "fixture.h"

#define MIB (1U << 20)

/* From the sanitizer runtime, whose header GCC does not ship. */
size_t __sanitizer_get_current_allocated_bytes(void);

static void fill_table(Drv *drv, unsigned opcode, const void *in, size_t length,
                       enum qhca_object_kind kind, uint32_t limit,
                       unsigned destroy)
{
    uint32_t number = 0;

    for (uint64_t n = drv_query_counter(drv, QHCA_COUNTERS_OBJECTS, kind);
         n < limit; n++) {
        DRV_OK(drv_cmd_make(drv, opcode, in, length, &number));
    }
    DRV_REFUSED(drv_cmd_make(drv, opcode, in, length, NULL), CMD_OBJECT_LIMIT);
    g_assert_cmpuint(drv->status, ==, QHCA_CMD_NO_RESOURCES);
    DRV_OK(drv_cmd_on(drv, destroy, number));
    DRV_OK(drv_cmd_make(drv, opcode, in, length, NULL));
}

/* Every object of a kind uses the same ring or pages, to keep this quick. */
static void fill_tables(Pair *p, bool all)
{
    Drv *drv = p->a.drv;
    const struct qhca_caps *caps = &drv->caps;
    DrvPd *pd = p->a.pd;
    DrvRing ring = drv_ring_new(drv, 1, QHCA_CQE_LOG_STRIDE);
    struct qhca_cmd_create_cq cq = { pd->uar, DRV_COMPLETION_EQ,
                                     drv_ring_desc(&ring) };
    struct qhca_cmd_create_srq srq = { pd->number, .ring = cq.ring };
    struct qhca_cmd_create_mr mr = drv_mr_cmd(pd, ring.buf, 0);
    struct qhca_cmd_create_ah ah = { pd->number, .av = drv_av(2, 0) };
    struct qhca_cmd_alloc_mw mw = { pd->number, 2 };
    struct qhca_cmd_object uar = { pd->uar };
    struct qhca_cmd_alloc_uar user = { 0 };
    struct qhca_cmd_create_qp qp;

    drv_qp_prepare(pd, (DrvQpInit){ .log_entries = 1 }, &qp);
#define FILL(MAKE, in, KIND, limit, DESTROY)                                \
    fill_table(drv, QHCA_CMD_##MAKE, &(in), sizeof(in), QHCA_OBJECT_##KIND, \
               limit, QHCA_CMD_##DESTROY)
    FILL(CREATE_QP, qp, QP, caps->max_qps, DESTROY_QP);
    FILL(CREATE_CQ, cq, CQ, caps->max_cqs, DESTROY_CQ);
    FILL(CREATE_MR, mr, MR, caps->max_mrs, DESTROY_MR);
    FILL(ALLOC_UAR, user, UAR, caps->max_uars, FREE_UAR);
    if (all) {
        FILL(CREATE_SRQ, srq, SRQ, caps->max_srqs, DESTROY_SRQ);
        FILL(CREATE_AH, ah, AH, caps->max_ahs, DESTROY_AH);
        FILL(ALLOC_MW, mw, MW, caps->max_mws, FREE_MW);
        FILL(ALLOC_PD, uar, PD, caps->max_pds, FREE_PD);
        fill_table(drv, QHCA_CMD_ALLOC_XRCD, NULL, 0, QHCA_OBJECT_XRCD,
                   caps->max_xrcds, QHCA_CMD_FREE_XRCD);
    }
#undef FILL
}

/* One user context can have the promised numbers, all at once. */
static void test_promised_objects(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;

    g_assert_cmpuint(MIN(config.max_qps, config.max_cqs), >=, 65536);
    g_assert_cmpuint(config.max_mrs, >=, 262144);
    config.max_qps = config.max_cqs = 65536;
    config.max_mrs = 262144;
    p = pair_new_on(2, config);
    pair_reconnect(p);
    fill_tables(p, false);
    pair_check_works(p);
}

static void test_small_tables(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;
    DrvCq *cq;

    config.max_uars = config.max_pds = config.max_xrcds = config.max_qps =
        config.max_srqs = 3;
    config.max_cqs = config.max_mrs = config.max_mws = config.max_ahs = 5;
    p = pair_new_on(1, config);
    cq = drv_cq_new(p->a.pd, 1);
    fill_tables(p, true);
    /* QP 1 is not counted. */
    drv_qp_new(p->a.pd,
               (DrvQpInit){ QHCA_QP_GSI, .send_cq = cq, .recv_cq = cq });
}

static enum qhca_reason try_cq(DrvPd *pd, unsigned log_entries)
{
    DrvRing ring = drv_ring_new(pd->drv, log_entries, QHCA_CQE_LOG_STRIDE);
    struct qhca_cmd_create_cq cmd = { pd->uar, DRV_COMPLETION_EQ,
                                      drv_ring_desc(&ring) };

    return DRV_MAKE(pd->drv, CREATE_CQ, &cmd, NULL);
}

static void test_ring_sizes(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    Drv *drv = p->a.drv;
    struct qhca_cmd_create_qp qp;

    g_assert_cmpuint(drv->caps.max_cqes, ==, 1U << 22);
    g_assert_cmpuint(drv->caps.max_wrs, ==, 1U << 15);
    DRV_OK(try_cq(p->a.pd, 22));
    DRV_REFUSED(try_cq(p->a.pd, 23), CMD_BAD_RING);
    drv_qp_new(p->a.pd, (DrvQpInit){ .log_entries = 15 });
    drv_qp_prepare(p->a.pd, (DrvQpInit){ .log_entries = 16 }, &qp);
    DRV_REFUSED(DRV_MAKE(drv, CREATE_QP, &qp, NULL), CMD_BAD_RING);
}

static void test_lowered_limits(void)
{
    QhcaConfig config = fixture_config();
    const uint8_t bytes[9] = { 0 };
    struct qhca_cmd_create_mr mr;
    struct qhca_sge sges[3];
    g_autoptr(Pair) p = NULL;

    config.max_sges = 2;
    config.max_inline = 8;
    config.max_message_size = 4096;
    config.max_list_pages = 16;
    config.max_fast_reg_pages = 4;
    p = pair_new_on(2, config);
    sges[0] = sges[1] = sges[2] = drv_sge(p->a.mr, 0, 1);
    for (unsigned i = 0; i < 6; i++) {
        const unsigned past = i % 2;
        DrvWr wrs[] = {
            { .sges = sges, .num_sge = 2 + past },
            { .inline_data = bytes, .inline_length = 8 + past },
            { .sge = drv_sge(p->a.mr, 0, 4096 + past) },
        };
        struct qhca_cqe cqe;

        pair_reconnect(p);
        wrs[i / 2].opcode = QHCA_WQE_WRITE;
        wrs[i / 2].remote = drv_remote(p->b.mr, 0);
        drv_post(p->a.qp, &wrs[i / 2]);
        g_assert_true(drv_wait(p->a.qp->send_cq, &cqe));
        g_assert_cmpuint(cqe.status != QHCA_WC_SUCCESS, ==, past);
    }
    mr = drv_mr_cmd(p->a.pd, drv_buf_new(p->a.drv, 17 * DRV_PAGE, 0), 0);
    g_assert_cmpint(DRV_MAKE(p->a.drv, CREATE_MR, &mr, NULL), !=, QHCA_OK);
    drv_fast_mr_new(p->a.pd, 4);
    mr = (struct qhca_cmd_create_mr){ p->a.pd->number, .max_pages = 5,
                                      .kind = QHCA_MR_FAST };
    DRV_REFUSED(DRV_MAKE(p->a.drv, CREATE_MR, &mr, NULL), CMD_BAD_PARAMETER);
}

/* At the smallest MTU, it takes half of all PSNs. */
static void test_longest_message(void)
{
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Peer) peer = NULL;
    struct qhca_sge sges[2];
    RocePacket read;
    End *card;

    attr.path_mtu = 256;
    peer = peer_new(QHCA_QP_RC, attr);
    card = &peer->card;
    card->drv->page_shift = 21;
    card->mr = drv_mr_new(card->pd, 1U << 30, DRV_ACCESS_ALL);
    sges[0] = sges[1] = drv_sge(card->mr, 0, 1U << 30);
    DRV_POST(card->qp, WRITE, .sges = sges, .num_sge = 2);
    g_assert_cmphex(PEER_EXPECT(peer, ROCE_WRITE_FIRST, DRV_PSN).dma_length, ==,
                    1U << 31);
    g_assert_cmpuint(peer_drain(peer), >, 0);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN + 1);
    DRV_EXPECT_NONE(card->qp->send_cq);

    peer_reconnect(peer, (DrvQpInit){ 0 }, attr);
    DRV_POST(card->qp, READ, .sges = sges, .num_sge = 2);
    read = PEER_EXPECT(peer, ROCE_READ_REQUEST, DRV_PSN);
    g_assert_cmpuint(read.dma_length, >, 256);
    peer_send(peer, peer_packet(peer, ROCE_READ_FIRST, DRV_PSN, 256));
    DRV_EXPECT_BYTES(card->mr->buf, 0, 256, PATTERN);
    DRV_EXPECT_NONE(card->qp->send_cq);
}

static void test_idle_card(void)
{
    size_t before = __sanitizer_get_current_allocated_bytes();
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());

    size_t bytes = __sanitizer_get_current_allocated_bytes() - before;

    g_test_message("an idle card takes %zu KiB", bytes / 1024);
    g_assert_cmpuint(bytes, <, 8 * MIB);
    pair_reconnect(p);
    pair_check_works(p);
    check_idle(p->sim);
}

/* Every QP gets its WRITEs through, on default timers, and then is idle. */
static void check_many_qps(unsigned count, unsigned log_writes, uint32_t length)
{
    g_autoptr(Pair) p = pair_new();
    DrvCq *cq = drv_cq_new(p->a.pd, 14), *far_cq = drv_cq_new(p->b.pd, 1);
    DrvQpInit near = { .send_cq = cq,
                       .recv_cq = cq,
                       .log_entries = log_writes,
                       .rq_log_stride = 5 };
    DrvQpInit far = { .send_cq = far_cq, .recv_cq = far_cq, .log_entries = 1 };
    g_autofree bool *done = g_new0(bool, count);
    struct qhca_cqe cqe;
    size_t bytes;

    p->a.host->tx.stalled = true;
    for (unsigned i = 0; i < count; i++) {
        DrvQp *qp = drv_qp_new(p->a.pd, near);

        drv_connect(qp, drv_qp_new(p->b.pd, far), drv_default_attr());
        for (unsigned left = 1U << log_writes; left--;) {
            drv_stage(qp, &(DrvWr){ QHCA_WQE_WRITE, i, .unsignaled = left,
                                    .remote = drv_remote(p->b.mr, 0),
                                    .sge = drv_sge(p->a.mr, 0, length) });
        }
        drv_ring_sq(qp);
    }
    p->a.host->tx.stalled = false;
    /* The link is so slow that all of it takes several timeouts. */
    while (sim_step(p->sim)) {
        p->sim->now_ns += DRV_MS;
    }
    for (unsigned i = 0; i < count; i++) {
        g_assert_true(drv_poll(cq, &cqe));
        g_assert_cmpuint(cqe.status, ==, QHCA_WC_SUCCESS);
        g_assert_false(done[cqe.wr_id]);
        done[cqe.wr_id] = true;
    }
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);

    bytes = __sanitizer_get_current_allocated_bytes();
    qhca_reset(p->a.host->card);
    bytes -= __sanitizer_get_current_allocated_bytes();
    g_test_message("%u idle QPs take %zu KiB", count, bytes / 1024);
    g_assert_cmpuint(bytes, <, (64 - 8) * MIB);
}

static void test_ten_thousand_qps(void)
{
    check_many_qps(10000, 3, 0);
}

static void test_no_resend_storm(void)
{
    check_many_qps(1000, 1, 10 * MTU);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/limits/promised-objects", test_promised_objects);
    g_test_add_func("/limits/small-tables", test_small_tables);
    g_test_add_func("/limits/ring-sizes", test_ring_sizes);
    g_test_add_func("/limits/lowered-limits", test_lowered_limits);
    g_test_add_func("/limits/longest-message", test_longest_message);
    g_test_add_func("/limits/idle-card", test_idle_card);
    g_test_add_func("/limits/ten-thousand-qps", test_ten_thousand_qps);
    g_test_add_func("/limits/no-resend-storm", test_no_resend_storm);
    return g_test_run();
}
