/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making and destroying objects: what is refused, and what pins what. */
#include "fixture.h"

/* Sends the command @good with one change, and expects a refusal. */
#define REFUSE(drv, NAME, good, change, REASON)                   \
    do {                                                          \
        __typeof__(good) changed = good;                          \
        changed.change;                                           \
        DRV_REFUSED(DRV_MAKE(drv, NAME, &changed, NULL), REASON); \
    } while (0)

static void test_bad_regions(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    struct qhca_cmd_create_mr good = drv_mr_cmd(
        p->a.pd, drv_buf_new(drv, 2UL * DRV_PAGE, 1), DRV_ACCESS_ALL);

    REFUSE(drv, CREATE_MR, good, pd ^= 1, CMD_NO_SUCH_OBJECT);
    REFUSE(drv, CREATE_MR, good, kind = 0, CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, kind = QHCA_MR_ON_DEMAND + 1,
           CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, reserved[5] = 1, CMD_RESERVED_BITS);
    REFUSE(drv, CREATE_MR, good, access |= 1U << 31, CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, access |= QHCA_ACCESS_FLUSH_PERSISTENT,
           CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, access = QHCA_ACCESS_REMOTE_WRITE,
           CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, access = QHCA_ACCESS_REMOTE_ATOMIC,
           CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, iova = UINT64_MAX - DRV_PAGE + 2,
           CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_MR, good, length += DRV_PAGE, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.count = 0, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.count--, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.count++, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.offset = DRV_PAGE, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.page_shift = 11, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.page_shift = 64, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_MR, good, pages.first_block = SIM_NO_RAM, DMA_FAILED);
    drv_mem_write(drv, good.pages.first_block + 8, "\x08", 1);
    REFUSE(drv, CREATE_MR, good, flags = 0, CMD_BAD_PAGE_LIST);
    g_assert_cmpuint(DRV_OBJECTS(drv, MR), ==, 1);
}

static void test_bad_rings(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    DrvRing ring = drv_ring_new(drv, 6, QHCA_CQE_LOG_STRIDE);
    struct qhca_cmd_create_cq good = { p->a.pd->uar, DRV_COMPLETION_EQ,
                                       drv_ring_desc(&ring) };

    REFUSE(drv, CREATE_CQ, good, ring.pages.count = 0, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_CQ, good, ring.pages.count--, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_CQ, good,
           ring.pages.count = drv->caps.max_list_pages + 1, CMD_BAD_PAGE_LIST);
    REFUSE(drv, CREATE_CQ, good, ring.pages.offset = 32, CMD_BAD_RING);
    REFUSE(drv, CREATE_CQ, good, ring.log_stride--, CMD_BAD_RING);
    REFUSE(drv, CREATE_CQ, good, ring.log_stride++, CMD_BAD_RING);
    REFUSE(drv, CREATE_CQ, good, ring.log_entries = 32 + 6, CMD_BAD_RING);
    REFUSE(drv, CREATE_CQ, good, ring.log_entries = 255, CMD_BAD_RING);
    REFUSE(drv, CREATE_CQ, good, uar++, CMD_NO_SUCH_OBJECT);
    REFUSE(drv, CREATE_CQ, good, eq = 2, CMD_NO_SUCH_OBJECT);
    REFUSE(drv, CREATE_CQ, good, eq = QHCA_NUM_EQS, CMD_BAD_PARAMETER);
    g_assert_cmpuint(DRV_OBJECTS(drv, CQ), ==, 0);
    DRV_OK(DRV_MAKE(drv, CREATE_CQ, &good, NULL));
}

static void test_bad_event_queues(void)
{
    g_autoptr(Pair) p = pair_new();
    DrvRing ring = drv_ring_new(p->a.drv, QHCA_EQ_MAX_LOG_ENTRIES + 1,
                                QHCA_EVENT_LOG_STRIDE);
    struct qhca_cmd_create_eq cmd = { .index = 2,
                                      .ring = drv_ring_desc(&ring) };

    DRV_REFUSED(DRV_CMD(p->a.drv, CREATE_EQ, &cmd), CMD_BAD_RING);
    cmd.ring = drv_ring_desc(&p->a.drv->eq[0]);
    REFUSE(p->a.drv, CREATE_EQ, cmd, index = QHCA_ASYNC_EQ, CMD_OBJECT_BUSY);
    REFUSE(p->a.drv, CREATE_EQ, cmd, index = QHCA_NUM_EQS, CMD_BAD_PARAMETER);
    drv_eq_new(p->a.drv, QHCA_NUM_EQS - 1);
}

static void test_bad_qps(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    struct qhca_cmd_create_qp good;

    drv_qp_prepare(p->a.pd, (DrvQpInit){ 0 }, &good);
    REFUSE(drv, CREATE_QP, good, type = 0, CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_QP, good, type = QHCA_QP_XRC_TARGET + 1,
           CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_QP, good, type = QHCA_QP_GSI, CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_QP, good, flags = 0x80, CMD_BAD_PARAMETER);
    REFUSE(drv, CREATE_QP, good, pd = 0, CMD_NO_SUCH_OBJECT);
    REFUSE(drv, CREATE_QP, good, send_cq = 0, CMD_NO_SUCH_OBJECT);
    REFUSE(drv, CREATE_QP, good, recv_cq ^= 0x800000, CMD_NO_SUCH_OBJECT);
    REFUSE(drv, CREATE_QP, good, sq.log_stride = QHCA_MAX_SQ_LOG_STRIDE + 1,
           CMD_BAD_RING);
    REFUSE(drv, CREATE_QP, good, sq.log_stride = QHCA_MIN_SQ_LOG_STRIDE - 1,
           CMD_BAD_RING);
    REFUSE(drv, CREATE_QP, good, rq.log_stride = QHCA_MAX_RQ_LOG_STRIDE + 1,
           CMD_BAD_RING);
    REFUSE(drv, CREATE_QP, good, rq.pages.first_block = SIM_NO_RAM, DMA_FAILED);
    /* None of these may have kept a hold on anything. */
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_CQ, good.send_cq));
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_CQ, good.recv_cq));
    g_assert_cmpuint(DRV_OBJECTS(drv, QP), ==, 0);
}

static void test_one_gsi_qp(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_cmd_create_qp cmd;

    drv_qp_prepare(p->a.pd, (DrvQpInit){ .type = QHCA_QP_GSI }, &cmd);
    g_assert_cmpuint(
        drv_qp_new(p->a.pd, (DrvQpInit){ .type = QHCA_QP_GSI })->number, ==, 1);
    g_assert_cmpint(DRV_MAKE(p->a.drv, CREATE_QP, &cmd, NULL), !=, QHCA_OK);
    DRV_OK(drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_QP, 1));
    DRV_OK(DRV_MAKE(p->a.drv, CREATE_QP, &cmd, NULL));
}

static void test_one_owner(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    Drv *drv = p->a.drv;
    DrvCq *other_cq = drv_cq_new(p->b.pd, 1);
    DrvSrq *srq = drv_srq_new(p->a.pd, 1, 0, NULL);
    struct qhca_cmd_create_srq xrc = { p->a.pd->number,
                                       .xrcd = drv_xrcd_new(drv),
                                       .ring = drv_ring_desc(&srq->ring) };
    struct qhca_cmd_create_qp good;

    drv_qp_prepare(p->a.pd, (DrvQpInit){ .srq = srq }, &good);
    REFUSE(drv, CREATE_QP, good, uar = p->b.pd->uar, CMD_WRONG_OWNER);
    REFUSE(drv, CREATE_QP, good, pd = p->b.pd->number, CMD_WRONG_OWNER);
    REFUSE(drv, CREATE_QP, good, send_cq = other_cq->number, CMD_WRONG_OWNER);
    REFUSE(drv, CREATE_QP, good, recv_cq = other_cq->number, CMD_WRONG_OWNER);
    REFUSE(drv, CREATE_QP, good, srq = drv_srq_new(p->b.pd, 1, 0, NULL)->number,
           CMD_WRONG_OWNER);
    REFUSE(drv, CREATE_SRQ, xrc, cq = other_cq->number, CMD_WRONG_OWNER);
    DRV_OK(DRV_MAKE(drv, CREATE_QP, &good, NULL));
}

typedef struct Destruction {
    unsigned opcode;
    uint32_t number;
} Destruction;

/* Each object is the last thing that holds the next. */
static void check_chain(Drv *drv, const Destruction *chain, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (i + 1 < length) {
            DRV_REFUSED(
                drv_cmd_on(drv, chain[i + 1].opcode, chain[i + 1].number),
                CMD_OBJECT_BUSY);
            g_assert_cmpuint(drv->status, ==, QHCA_CMD_BUSY);
        }
        DRV_OK(drv_cmd_on(drv, chain[i].opcode, chain[i].number));
        DRV_REFUSED(drv_cmd_on(drv, chain[i].opcode, chain[i].number),
                    CMD_NO_SUCH_OBJECT);
    }
}

#define CHAIN(drv, ...)                               \
    do {                                              \
        const Destruction chain[] = { __VA_ARGS__ };  \
        check_chain(drv, chain, G_N_ELEMENTS(chain)); \
    } while (0)
#define CONTEXT(pd)                     \
    { QHCA_CMD_FREE_PD, (pd)->number }, \
    {                                   \
        QHCA_CMD_FREE_UAR, (pd)->uar    \
    }

static void test_in_use(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    Drv *drv = sim->host->drv;
    DrvPd *pd;
    DrvSrq *srq;
    DrvCq *cq;
    DrvQp *qp;
    uint32_t xrcd;

    sim_start(sim);
    pd = drv_context_new(drv);
    CHAIN(drv, { QHCA_CMD_DESTROY_MR, drv_next_key(drv_mr_new(pd, 1, 0)->key) },
          CONTEXT(pd));
    pd = drv_context_new(drv);
    CHAIN(drv, { QHCA_CMD_FREE_MW, drv_mw_new(pd, 1) }, CONTEXT(pd));
    pd = drv_context_new(drv);
    CHAIN(drv, { QHCA_CMD_DESTROY_AH, drv_ah_new(pd, drv_av(2, 0)) },
          CONTEXT(pd));

    pd = drv_context_new(drv);
    cq = drv_cq_new(pd, 1);
    srq = drv_srq_new(pd, 1, 0, NULL);
    qp =
        drv_qp_new(pd, (DrvQpInit){ .send_cq = cq, .recv_cq = cq, .srq = srq });
    DRV_REFUSED(drv_cmd_on(drv, QHCA_CMD_DESTROY_CQ, cq->number),
                CMD_OBJECT_BUSY);
    CHAIN(drv, { QHCA_CMD_DESTROY_QP, qp->number },
          { QHCA_CMD_DESTROY_SRQ, srq->number });
    xrcd = drv_xrcd_new(drv);
    srq = drv_srq_new(pd, 1, xrcd, cq);
    DRV_REFUSED(drv_cmd_on(drv, QHCA_CMD_DESTROY_CQ, cq->number),
                CMD_OBJECT_BUSY);
    DRV_REFUSED(drv_cmd_on(drv, QHCA_CMD_FREE_XRCD, xrcd), CMD_OBJECT_BUSY);
    CHAIN(drv, { QHCA_CMD_DESTROY_SRQ, srq->number },
          { QHCA_CMD_FREE_PD, pd->number });
    qp =
        drv_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_XRC_TARGET, .xrcd = xrcd });
    CHAIN(drv, { QHCA_CMD_DESTROY_QP, qp->number },
          { QHCA_CMD_FREE_XRCD, xrcd });
    CHAIN(drv, { QHCA_CMD_DESTROY_CQ, cq->number },
          { QHCA_CMD_FREE_UAR, pd->uar });
    for (unsigned kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        g_assert_cmpuint(drv_query_counter(drv, QHCA_COUNTERS_OBJECTS, kind),
                         ==, 0);
    }
}

static void test_kinds_stay_apart(void)
{
    g_autoptr(Pair) p = pair_new();

    DRV_REFUSED(drv_cmd_on(p->a.drv, QHCA_CMD_FREE_MW, p->a.mr->key),
                CMD_NO_SUCH_OBJECT);
    DRV_REFUSED(
        drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_MR, drv_mw_new(p->a.pd, 2)),
        CMD_NO_SUCH_OBJECT);
}

#define SAMPLES 1000

/* QP numbers and keys, each destroyed before the next is made. */
static void sample_numbers(Drv *drv, uint32_t *qpns, uint32_t *keys)
{
    DrvPd *pd = drv_context_new(drv);
    struct qhca_cmd_create_mr mr = drv_mr_cmd(pd, drv_buf_new(drv, 1, 0), 0);
    struct qhca_cmd_create_qp qp;

    drv_qp_prepare(pd, (DrvQpInit){ .log_entries = 1 }, &qp);
    for (unsigned i = 0; i < SAMPLES; i++) {
        DRV_OK(DRV_MAKE(drv, CREATE_QP, &qp, &qpns[i]));
        DRV_OK(DRV_MAKE(drv, CREATE_MR, &mr, &keys[i]));
        DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_QP, qpns[i]));
        DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_MR, keys[i]));
    }
}

/* No repeats, no usual step from one to the next, and every bit varies. */
static void check_unpredictable(const uint32_t *numbers, unsigned bits)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    g_autoptr(GHashTable) distinct_steps =
        g_hash_table_new(g_int_hash, g_int_equal);
    uint32_t steps[SAMPLES];

    for (unsigned i = 1; i < SAMPLES; i++) {
        steps[i] = numbers[i] - numbers[i - 1];
        g_hash_table_add(distinct_steps, &steps[i]);
        g_assert_true(g_hash_table_add(seen, (void *)&numbers[i]));
    }
    g_assert_cmpuint(g_hash_table_size(distinct_steps), >, SAMPLES * 9 / 10);
    for (unsigned bit = 0; bit < bits; bit++) {
        unsigned set = 0;

        for (unsigned i = 0; i < SAMPLES; i++) {
            set += numbers[i] >> bit & 1;
        }
        g_assert_cmpuint(set, >, SAMPLES * 4 / 10);
        g_assert_cmpuint(set, <, SAMPLES * 6 / 10);
    }
}

static void test_numbers(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 7);
    uint32_t first[2][SAMPLES], again[2][SAMPLES];

    sim_start(sim);
    sample_numbers(sim->host->drv, first[0], first[1]);
    check_unpredictable(first[0], 24);
    check_unpredictable(first[1], 32);

    sim_restart(sim, 7);
    sim_start(sim);
    sample_numbers(sim->host->drv, again[0], again[1]);
    g_assert_cmpmem(first, sizeof(first), again, sizeof(again));

    /* After a reset, and with another seed, they are all different. */
    for (unsigned other_seed = 0; other_seed < 2; other_seed++) {
        if (other_seed) {
            sim_restart(sim, 8);
        } else {
            drv_reg_write(sim->host->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
        }
        sim_start(sim);
        sample_numbers(sim->host->drv, again[0], again[1]);
        for (unsigned i = 0; i < SAMPLES; i++) {
            g_assert_cmphex(first[0][i], !=, again[0][i]);
            g_assert_cmphex(first[1][i], !=, again[1][i]);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/objects/bad-regions", test_bad_regions);
    g_test_add_func("/objects/bad-rings", test_bad_rings);
    g_test_add_func("/objects/bad-event-queues", test_bad_event_queues);
    g_test_add_func("/objects/bad-qps", test_bad_qps);
    g_test_add_func("/objects/one-gsi-qp", test_one_gsi_qp);
    g_test_add_func("/objects/one-owner", test_one_owner);
    g_test_add_func("/objects/in-use", test_in_use);
    g_test_add_func("/objects/kinds-stay-apart", test_kinds_stay_apart);
    g_test_add_func("/objects/numbers", test_numbers);
    return g_test_run();
}
