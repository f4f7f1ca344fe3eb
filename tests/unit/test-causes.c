/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sentences of refused commands, WQEs and doorbells name their cause. */
#include "core/card.h"
#include "fault.h"
#include "fixture.h"

static void check_said(const char *where, const End *end, const char *part)
{
    const QhcaRefusalLog *records = &end->host->card->refusals;

    drv_settle(end->drv);
    for (uint64_t i = 0; i < MIN(records->count, QHCA_LOGGED_REFUSALS); i++) {
        if (strstr(records->entries[i].text, part)) {
            return;
        }
        g_test_message("the card said: %s", records->entries[i].text);
    }
    g_error("%s: the card did not say \"%s\"", where, part);
}

#define EXPECT_SAID(end, part) check_said(G_STRLOC, end, part)

static void test_dma(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_cmd_desc desc = { .opcode = QHCA_CMD_FREE_PD,
                                  .port = QHCA_PORT_NUMBER,
                                  .in_addr = SIM_NO_RAM,
                                  .in_length = 8 };

    DRV_REFUSED(drv_cmd_desc(p->a.drv, &desc), DMA_FAILED);
    EXPECT_SAID(&p->a,
                "8 bytes of guest memory at 0x40000000: no RAM is there");
    desc.in_addr = UINT64_MAX;
    DRV_REFUSED(drv_cmd_desc(p->a.drv, &desc), DMA_FAILED);
    EXPECT_SAID(&p->a, "the range wraps around");
}

static void test_attributes(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvQp *qp = drv_qp_new(p->a.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 2, PEER_QPN);
    uint32_t required = drv_required_mask(QHCA_QP_RC, QHCA_QPS_RTR);

    DRV_OK(drv_qp_step(qp, attr, QHCA_QPS_INIT));
    attr.state = QHCA_QPS_RTR;
    attr.mask = required & ~QHCA_QP_ATTR_MIN_RNR_TIMER;
    DRV_REFUSED(drv_qp_modify(qp, attr), CMD_BAD_TRANSITION);
    EXPECT_SAID(&p->a, "of type RC, from INIT to RTR: it needs MIN_RNR_TIMER");
    attr.mask = (required & ~QHCA_QP_ATTR_AV) | QHCA_QP_ATTR_QKEY |
                QHCA_QP_ATTR_SQ_PSN | 1U << 20;
    DRV_REFUSED(drv_qp_modify(qp, attr), CMD_BAD_TRANSITION);
    EXPECT_SAID(&p->a, "it needs AV; it does not take QKEY, SQ_PSN, 0x100000");
    attr.mask = required;
    attr.path_mtu = 1500;
    DRV_REFUSED(drv_qp_modify(qp, attr), CMD_BAD_PARAMETER);
    EXPECT_SAID(&p->a, "1500: it is a power of two from 256 to 4096");
}

static void test_address_vector(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvQp *qp = drv_qp_new(p->a.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr good = drv_attr_to(drv_default_attr(), 2, PEER_QPN);
    struct qhca_qp_attr attr;

    DRV_OK(drv_qp_step(qp, good, QHCA_QPS_INIT));
    good.state = QHCA_QPS_RTR;
    good.mask = drv_required_mask(QHCA_QP_RC, QHCA_QPS_RTR);
    attr = good;
    attr.av.type = 7;
    DRV_REFUSED(drv_qp_modify(qp, attr), BAD_ADDRESS_VECTOR);
    EXPECT_SAID(&p->a, "has type 7, but the only one is 1");
    attr = good;
    memset(&attr.av.reserved, 1, sizeof(attr.av.reserved));
    DRV_REFUSED(drv_qp_modify(qp, attr), BAD_ADDRESS_VECTOR);
    EXPECT_SAID(&p->a, "an address vector has reserved bits set");
}

static void test_sges_and_inline(void)
{
    static const struct qhca_sge sges[5];
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;
    DrvQpInit narrow = { .sq_log_stride = QHCA_MIN_SQ_LOG_STRIDE };
    DrvWr wr = { .opcode = QHCA_WQE_SEND };
    DrvWqe wqe;

    config.max_sges = 4;
    config.max_inline = 70;
    p = pair_new_on(2, config);
    pair_reconnect(p);
    DRV_POST(p->a.qp, SEND, .sges = sges, .num_sge = 5);
    EXPECT_SAID(&p->a, "WQE 0 has 5 SGEs, more than max-sges=4");
    pair_reconnect(p);
    drv_post_recv_list(p->b.qp, 0, sges, 5);
    drv_post(p->a.qp, &wr);
    EXPECT_SAID(&p->b, "WQE 0 has 5 SGEs, more than max-sges=4");
    pair_reconnect(p);
    DRV_POST(p->a.qp, SEND, .inline_data = sges, .inline_length = 71);
    EXPECT_SAID(&p->a, "71 inline bytes, more than max-inline=70");
    pair_reconnect(p);
    DRV_POST(p->a.qp, READ, .inline_data = sges, .inline_length = 1);
    EXPECT_SAID(&p->a, "inline data, which READ cannot have");

    ends_connect(&p->a, &p->b, narrow, drv_default_attr());
    drv_encode_send(&wr, &wqe);
    wqe.send.ctrl.num_sge = 1;
    drv_ring_push(&p->a.qp->sq, &wqe, sizeof(wqe.send));
    drv_ring_sq(p->a.qp);
    EXPECT_SAID(&p->a, "has 1 SGEs, but its slot of 64 bytes holds 0");
}

static void test_regions(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_cmd_create_mr good =
        drv_mr_cmd(p->a.pd, drv_buf_new(p->a.drv, 5000, 0), 0);
    struct qhca_cmd_create_mr cmd;

#define REFUSED(field, value, sentence)                           \
    do {                                                          \
        cmd = good;                                               \
        cmd.field = (value);                                      \
        g_assert_true(DRV_MAKE(p->a.drv, CREATE_MR, &cmd, NULL)); \
        EXPECT_SAID(&p->a, sentence);                             \
    } while (0)
    REFUSED(access, QHCA_ACCESS_REMOTE_WRITE,
            "with REMOTE_WRITE needs LOCAL_WRITE too");
    REFUSED(access, QHCA_ACCESS_FLUSH_PERSISTENT,
            "cannot have the rights FLUSH_PERSISTENT");
    REFUSED(pages.count, 3, "take 2 pages of 2^12 bytes, but the list has 3");
    REFUSED(pages.page_shift, 9, "2^9 bytes, but must be from 2^12 to 2^30");
    REFUSED(pages.offset, DRV_PAGE, "offset 4096 lies beyond a first page");
    REFUSED(reserved[2], 1, "bytes 66 to 71 of the input are reserved");
#undef REFUSED
}

static void test_limits_and_features(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = NULL;
    struct qhca_cmd_alloc_mw mw = { .type = 1 };
    struct qhca_cmd_object uar = { 0 };
    End end;

    config.max_pds = 1;
    config.features &= ~QHCA_FEATURE_WINDOWS;
    sim = sim_new(1, &config, 1);
    sim->host[0].drv->features = ~QHCA_FEATURE_XRC;
    sim_start(sim);
    end = end_new(&sim->host[0]);
    DRV_REFUSED(DRV_MAKE(end.drv, ALLOC_PD, &uar, NULL), CMD_OBJECT_LIMIT);
    EXPECT_SAID(&end, "the limit is max-pds");
    DRV_REFUSED(DRV_MAKE(end.drv, ALLOC_MW, &mw, NULL), FEATURE_DISABLED);
    EXPECT_SAID(&end, "feature windows, but the card's property is off");
    DRV_REFUSED(drv_cmd_on(end.drv, QHCA_CMD_FREE_XRCD, 2), FEATURE_DISABLED);
    EXPECT_SAID(&end, "feature xrc, but the driver did not enable it");
}

static void test_receive_that_is_hidden(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    g_assert_true(qhca_fault_add(p->b.host->card, "rnr,count=1", NULL));
    drv_post_recv_list(p->b.qp, 0, NULL, 0);
    DRV_POST(p->a.qp, SEND);
    EXPECT_SAID(&p->b, "an injected fault hides the receives");
}

#define NOTHING_NEW "the producer index in the ring's record is still "

static void test_doorbell_with_nothing_new(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvCq *cq = p->a.qp->send_cq;

    drv_ring_sq(p->a.qp);
    EXPECT_SAID(&p->a, NOTHING_NEW "0");
    for (unsigned i = 0; i < 3; i++) {
        drv_stage(p->a.qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE });
    }
    drv_ring_sq(p->a.qp);
    drv_ring_sq(p->a.qp);
    EXPECT_SAID(&p->a, NOTHING_NEW "3");

    drv_doorbell(cq->drv, cq->uar, QHCA_UAR_CQ_ARM, cq->number);
    EXPECT_SAID(&p->a, "the arm word in the ring's record is still 0x0");
    drv_reg_write(cq->drv, QHCA_REG_CMDQ_PRODUCER, cq->drv->cmdq_producer);
    EXPECT_SAID(&p->a, "CMDQ_PRODUCER was written, but is still");
}

/* The card reads the index between the owner's store and its doorbell. */
static void test_doorbell_that_was_overtaken(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    for (unsigned round = 0; round < 3; round++) {
        for (unsigned i = 0; i < 3; i++) {
            DRV_POST(p->a.qp, WRITE);
        }
        drv_stage(p->a.qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE });
        sim_settle(p->sim);
        drv_ring_sq(p->a.qp);
        sim_settle(p->sim);
    }
    g_assert_cmpuint(p->a.host->card->refusals.count, ==, 0);
}

/* With posted writes, any number of doorbells may trail their WQEs. */
static void test_posted_doorbells(void)
{
    QhcaHostOps ops = sim_host_ops;
    g_autoptr(Pair) p = pair_new_rc();

    ops.posts_writes = true;
    p->a.host->card->ops = &ops;
    for (unsigned i = 0; i < 5; i++) {
        drv_stage(p->a.qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE });
    }
    for (unsigned i = 0; i < 5; i++) {
        drv_ring_sq(p->a.qp);
        sim_settle(p->sim);
    }
    g_assert_cmpuint(p->a.host->card->refusals.count, ==, 0);
    drv_ring_sq(p->a.qp);
    EXPECT_SAID(&p->a, NOTHING_NEW "5");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/causes/dma", test_dma);
    g_test_add_func("/causes/attributes", test_attributes);
    g_test_add_func("/causes/address-vector", test_address_vector);
    g_test_add_func("/causes/sges-and-inline", test_sges_and_inline);
    g_test_add_func("/causes/regions", test_regions);
    g_test_add_func("/causes/limits-and-features", test_limits_and_features);
    g_test_add_func("/causes/receive-that-is-hidden",
                    test_receive_that_is_hidden);
    g_test_add_func("/causes/doorbell-with-nothing-new",
                    test_doorbell_with_nothing_new);
    g_test_add_func("/causes/doorbell-that-was-overtaken",
                    test_doorbell_that_was_overtaken);
    g_test_add_func("/causes/posted-doorbells", test_posted_doorbells);
    return g_test_run();
}
