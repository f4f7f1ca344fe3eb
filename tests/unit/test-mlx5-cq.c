/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CQs of the mlx5 face. */
#include "mlx5-fixture.h"
#include "queue/cq.h"

#define LOG_ENTRIES 2
#define ENTRIES (1U << LOG_ENTRIES)
#define US (DRV_MS / 1000)

/* A QP that loops back to itself, and completes all its work in one CQ. */
typedef struct Rig {
    Pair *pair;
    SimHost *host;
    Drv *drv;
    MlxCmd *create;
    DrvCq *cq;
    DrvQp *qp;
} Rig;

static Rig rig_prepare(unsigned log_stride)
{
    Pair *p = pair_new_on(1, fixture_mlx5_config());
    Rig rig = { p, p->a.host, p->a.drv,
                .cq = drv_own(p->a.drv, sizeof(DrvCq)) };

    rig.create = mlx_cq_prepare(p->a.pd, LOG_ENTRIES, log_stride, rig.cq);
    return rig;
}

static void rig_start(Rig *rig)
{
    rig->cq->number = mlx_make(rig->create);
    rig->qp = mlx_qp_new(rig->pair->a.pd,
                         (DrvQpInit){ .send_cq = rig->cq, .recv_cq = rig->cq });
    mlx_restart_looped(rig->qp);
}

static Rig rig_new(bool ignores_overrun)
{
    Rig rig = rig_prepare(6);

    MLX5_SET(cqc, CQC(rig.create), oi, ignores_overrun);
    rig_start(&rig);
    return rig;
}

static void rig_clear(Rig *rig)
{
    pair_free(rig->pair);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

#define EXPECT_WAKEUP(rig) MLX_EXPECT_EVENT((rig).drv, COMP, (rig).cq->number)
#define EXPECT_NO_WAKEUP(rig) MLX_EXPECT_NO_EVENT((rig).drv->mlx->completions)

static void expect_ids(const Rig *rig, uint64_t first, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        DRV_EXPECT(rig->cq, first + i, SUCCESS);
    }
    DRV_EXPECT_NONE(rig->cq);
}

/* As if an even number of laps had passed, which would take too long. */
static void skip_to(const Rig *rig, uint32_t index)
{
    QhcaCq *cq =
        qhca_table_find(rig->host->card, QHCA_OBJECT_CQ, rig->cq->number);

    cq->producer = cq->consumer = rig->cq->ring.index = index;
}

static void test_arming(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_nops(rig.qp, 1, 1);
    EXPECT_NO_WAKEUP(rig);
    /* Linux does not look again after it arms. */
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_WAKEUP(rig);
    mlx_post_nops(rig.qp, 2, 1);
    expect_ids(&rig, 1, 2);
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_NO_WAKEUP(rig);
    mlx_post_nops(rig.qp, 3, 2);
    EXPECT_WAKEUP(rig);
    EXPECT_NO_WAKEUP(rig);
}

/* mlx5e does so when its interrupt has moved to another CPU. */
static void test_arming_with_entries_left(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_nops(rig.qp, 1, 3);
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_WAKEUP(rig);
    DRV_EXPECT(rig.cq, 1, SUCCESS);
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_WAKEUP(rig);
    /* Without polling, it would be woken for ever. */
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_NO_WAKEUP(rig);
}

/* One thread arms with the index that it read before another polled on. */
static void test_arming_with_an_old_index(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_nops(rig.qp, 1, 2);
    expect_ids(&rig, 1, 2);
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    mlx_doorbell(rig.drv, rig.cq->uar, MLX5_CQ_DOORBELL, 1, rig.cq->number);
    EXPECT_NO_WAKEUP(rig);
    mlx_post_nops(rig.qp, 3, ENTRIES);
    EXPECT_WAKEUP(rig);
    expect_ids(&rig, 3, ENTRIES);
    g_assert_cmpuint(SIM_REFUSALS(rig.host, BAD_CONSUMER_INDEX), ==, 0);
}

static void test_solicited_only(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_recv(rig.qp, 1, (struct qhca_sge){ 0 });
    mlx_post_recv(rig.qp, 2, (struct qhca_sge){ 0 });
    mlx_cq_arm(rig.cq, QHCA_ARM_SOLICITED);
    MLX_POST(rig.qp, SEND, .unsignaled = true);
    EXPECT_NO_WAKEUP(rig);
    MLX_POST(rig.qp, SEND, .unsignaled = true, .flags = QHCA_WQE_SOLICITED);
    EXPECT_WAKEUP(rig);
    g_assert_false(DRV_EXPECT(rig.cq, 1, SUCCESS).flags & QHCA_CQE_SOLICITED);
    g_assert_true(DRV_EXPECT(rig.cq, 2, SUCCESS).flags & QHCA_CQE_SOLICITED);
    mlx_cq_arm(rig.cq, QHCA_ARM_SOLICITED);
    mlx_post_wqe(rig.qp, mlx_wqe(0xff, 0, 0), 3);
    EXPECT_WAKEUP(rig);
}

static void test_wide_entries(void)
{
    g_auto(Rig) rig = rig_prepare(7);

    rig_start(&rig);
    for (unsigned lap = 0; lap < 3; lap++) {
        mlx_post_nops(rig.qp, 1, ENTRIES);
        expect_ids(&rig, 1, ENTRIES);
    }
    DRV_EXPECT_BYTES(rig.cq->ring.buf, 128, 64, 0);
    mlx_post_nops(rig.qp, 1, 2);
    DRV_OK(mlx_cq_resize(rig.cq, LOG_ENTRIES + 1));
    mlx_post_nops(rig.qp, 3, 2);
    expect_ids(&rig, 1, 4);
    /* The size of an entry is for good. */
    rig.cq->ring.log_stride = 6;
    DRV_REFUSED(mlx_cq_resize(rig.cq, LOG_ENTRIES), CMD_BAD_RING);
}

/* The ring starts at five 64ths of a page of 64 KiB. */
static void test_offset_in_large_page(void)
{
    g_auto(Rig) rig = rig_prepare(6);

    rig.drv->page_shift = 16;
    rig.create = mlx_cq_prepare(rig.pair->a.pd, LOG_ENTRIES, 6, rig.cq);
    MLX5_SET(cqc, CQC(rig.create), page_offset, 5);
    rig.cq->ring.buf->offset = 5 << 10;
    rig_start(&rig);
    mlx_post_nops(rig.qp, 1, ENTRIES);
    expect_ids(&rig, 1, ENTRIES);
}

static bool note_write(SimHost *host, uint64_t addr, const void *written,
                       size_t length)
{
    if (written) {
        g_string_append_printf(host->hooks.data, "%" PRIu64 "+%zu ", addr % 64,
                               length);
    }
    return true;
}

static void test_owner_is_written_last(void)
{
    g_auto(Rig) rig = rig_new(false);
    g_autoptr(GString) writes = g_string_new(NULL);

    rig.host->hooks = (SimHooks){ .dma = note_write, .data = writes };
    mlx_post_nops(rig.qp, 1, 1);
    g_assert_cmpstr(writes->str, ==, "0+63 63+1 ");
    g_assert_cmpint(DRV_EXPECT(rig.cq, 1, SUCCESS).timestamp_ns, ==,
                    rig.pair->sim->now_ns);
}

static void test_overrun(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_nops(rig.qp, 1, ENTRIES);
    MLX_EXPECT_NO_EVENT(rig.drv->mlx->events);
    EXPECT_REFUSAL(rig.host, CQ_OVERRUN, mlx_post_nops(rig.qp, 9, 1));
    MLX_EXPECT_EVENT(rig.drv, CQ_ERROR, rig.cq->number);
    MLX_EXPECT_EVENT(rig.drv, WQ_CATAS_ERROR, rig.qp->number);
    expect_ids(&rig, 1, ENTRIES);
}

static void test_record_ahead_of_the_card(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_nops(rig.qp, 1, ENTRIES);
    mlx_record_set(&rig.cq->ring, MLX5_RCV_DBR, ENTRIES + 1);
    EXPECT_REFUSAL(rig.host, BAD_CONSUMER_INDEX, mlx_post_nops(rig.qp, 9, 1));
    MLX_EXPECT_EVENT(rig.drv, CQ_ERROR, rig.cq->number);
}

/* As UCX does, which never writes the record. */
static void pop_silently(const Rig *rig)
{
    uint8_t cqe[MLX_ENTRY_BYTES];

    g_assert_true(mlx_ring_pop(&rig->cq->ring, cqe));
}

static void test_ignoring_overruns(void)
{
    g_auto(Rig) rig = rig_new(true);

    for (unsigned i = 0; i < 5 * ENTRIES; i++) {
        mlx_post_nops(rig.qp, i, 1);
        pop_silently(&rig);
    }
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_NO_WAKEUP(rig);
    mlx_post_nops(rig.qp, 1, 3 * ENTRIES);
    EXPECT_WAKEUP(rig);
    MLX_EXPECT_NO_EVENT(rig.drv->mlx->events);
    EXPECT_IN_TABLE(rig.host, "refusals", "\"total\":0}");
}

/* Once in 2^24 entries, a record that stays 0 looks up to date. */
static void test_unwritten_record_hides_nothing(void)
{
    g_auto(Rig) rig = rig_new(true);

    skip_to(&rig, (1U << 24) - 2 * ENTRIES);
    for (unsigned i = 1; i < 2 * ENTRIES; i++) {
        mlx_post_nops(rig.qp, i, 1);
        pop_silently(&rig);
    }
    mlx_post_nops(rig.qp, 1, 1);
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    EXPECT_WAKEUP(rig);
}

static void test_index_wraps(void)
{
    static const uint32_t ends[] = { 1U << 24, 0 };

    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        g_auto(Rig) rig = rig_new(false);

        skip_to(&rig, ends[i] - 2 * ENTRIES);
        mlx_record_set(&rig.cq->ring, MLX5_RCV_DBR,
                       rig.cq->ring.index & QHCA_NUMBER_MASK);
        for (unsigned round = 0; round < 6; round++) {
            mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
            EXPECT_NO_WAKEUP(rig);
            mlx_post_nops(rig.qp, 1, 3);
            EXPECT_WAKEUP(rig);
            expect_ids(&rig, 1, 3);
        }
        EXPECT_IN_TABLE(rig.host, "refusals", "\"total\":0}");
    }
}

static void test_resize(void)
{
    g_auto(Rig) rig = rig_new(false);

    mlx_post_nops(rig.qp, 1, 3);
    expect_ids(&rig, 1, 3);
    mlx_post_nops(rig.qp, 1, 3);
    DRV_OK(mlx_cq_resize(rig.cq, 4));
    mlx_post_nops(rig.qp, 4, 12);
    expect_ids(&rig, 1, 15);

    mlx_post_nops(rig.qp, 1, 2);
    /* The mark takes an entry too. */
    DRV_REFUSED(mlx_cq_resize(rig.cq, 1), CMD_BAD_RING);
    DRV_EXPECT(rig.cq, 1, SUCCESS);
    DRV_OK(mlx_cq_resize(rig.cq, 1));
    expect_ids(&rig, 2, 1);
    /* The record and the UAR are still the first ones. */
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    mlx_post_nops(rig.qp, 1, 2);
    EXPECT_WAKEUP(rig);
    DRV_REFUSED(mlx_cq_resize(rig.cq, 4), CMD_BAD_RING);
    expect_ids(&rig, 1, 2);
}

static const uint8_t *query(const Rig *rig)
{
    MlxCmd *cmd = mlx_cmd_for(rig->drv, MLX5_CMD_OP_QUERY_CQ, rig->cq->number,
                              0, MLX5_BYTES(query_cq_out));

    DRV_OK(mlx_run(cmd));
    return MLX5_AT(query_cq_out, cmd->out, cq_context);
}

static enum qhca_reason moderate(const Rig *rig, uint32_t fields,
                                 unsigned count, unsigned period_us)
{
    MlxCmd *cmd = mlx_cmd_for(rig->drv, MLX5_CMD_OP_MODIFY_CQ, rig->cq->number,
                              MLX5_BYTES(modify_cq_in), 0);

    MLX5_SET(modify_cq_in, cmd->in, modify_field_select_resize_field_select,
             fields);
    MLX5_SET(cqc, CQC(cmd), cq_max_count, count);
    MLX5_SET(cqc, CQC(cmd), cq_period, period_us);
    return mlx_run(cmd);
}

static void test_moderation(void)
{
    g_auto(Rig) rig = rig_prepare(6);

    MLX5_SET(cqc, CQC(rig.create), cq_max_count, 3);
    MLX5_SET(cqc, CQC(rig.create), cq_period, 100);
    rig_start(&rig);
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    mlx_post_nops(rig.qp, 1, 2);
    EXPECT_NO_WAKEUP(rig);
    mlx_post_nops(rig.qp, 3, 1);
    EXPECT_WAKEUP(rig);
    expect_ids(&rig, 1, 3);

    DRV_OK(moderate(&rig, MLX5_CQ_MODIFY_PERIOD, 1, 50));
    mlx_cq_arm(rig.cq, QHCA_ARM_ANY);
    mlx_post_nops(rig.qp, 1, 1);
    drv_advance(rig.drv, 49 * US);
    EXPECT_NO_WAKEUP(rig);
    drv_advance(rig.drv, US);
    EXPECT_WAKEUP(rig);

    DRV_OK(moderate(&rig, MLX5_CQ_MODIFY_COUNT, 2, 7));
    DRV_REFUSED(moderate(&rig, 0x4, 9, 9), CMD_BAD_PARAMETER);
    EXPECT_FIELD(cqc, query(&rig), cq_max_count, 2);
    EXPECT_FIELD(cqc, query(&rig), cq_period, 50);
}

static void test_query_and_options(void)
{
    g_auto(Rig) rig = rig_prepare(7);
    MlxCmd *cmd = rig.create;
    const uint8_t *cqc;

    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), cqe_comp_en, 1, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), cq_period_mode, 1,
                        FEATURE_DISABLED);
    rig_start(&rig);
    mlx_post_nops(rig.qp, 1, 3);
    cqc = query(&rig);
    EXPECT_FIELD(cqc, cqc, cqe_sz, 1);
    EXPECT_FIELD(cqc, cqc, log_cq_size, LOG_ENTRIES);
    EXPECT_FIELD(cqc, cqc, uar_page, rig.cq->uar);
    EXPECT_FIELD(cqc, cqc, c_eqn_or_apu_element,
                 rig.drv->mlx->completions->number);
    EXPECT_FIELD(cqc, cqc, producer_counter, 3);
    g_assert_cmphex(MLX5_GET64(cqc, cqc, dbr_addr), ==, rig.cq->ring.record);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-cq/arming", test_arming);
    g_test_add_func("/mlx5-cq/arming-with-entries-left",
                    test_arming_with_entries_left);
    g_test_add_func("/mlx5-cq/arming-with-an-old-index",
                    test_arming_with_an_old_index);
    g_test_add_func("/mlx5-cq/solicited-only", test_solicited_only);
    g_test_add_func("/mlx5-cq/wide-entries", test_wide_entries);
    g_test_add_func("/mlx5-cq/offset-in-large-page", test_offset_in_large_page);
    g_test_add_func("/mlx5-cq/owner-is-written-last",
                    test_owner_is_written_last);
    g_test_add_func("/mlx5-cq/overrun", test_overrun);
    g_test_add_func("/mlx5-cq/record-ahead-of-the-card",
                    test_record_ahead_of_the_card);
    g_test_add_func("/mlx5-cq/ignoring-overruns", test_ignoring_overruns);
    g_test_add_func("/mlx5-cq/unwritten-record-hides-nothing",
                    test_unwritten_record_hides_nothing);
    g_test_add_func("/mlx5-cq/index-wraps", test_index_wraps);
    g_test_add_func("/mlx5-cq/resize", test_resize);
    g_test_add_func("/mlx5-cq/moderation", test_moderation);
    g_test_add_func("/mlx5-cq/query-and-options", test_query_and_options);
    return g_test_run();
}
