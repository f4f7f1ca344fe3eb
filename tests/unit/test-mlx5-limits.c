/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The capabilities of the mlx5 face, and the limits that they promise. */
#include "mlx5-fixture.h"

#define EXPECT_CAP(caps, field, wanted) \
    EXPECT_FIELD(cmd_hca_cap, caps, field, wanted)

static Sim *started(QhcaConfig config)
{
    Sim *sim = mlx_sim_new(config);

    sim_start(sim);
    return sim;
}

static void test_numbers_follow_properties(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = NULL;
    const uint8_t *caps;

    config.max_pds = 2;
    config.max_xrcds = 7;
    config.max_qps = 8;
    config.max_cqs = 31;
    config.max_srqs = 32;
    config.max_mrs = 100;
    config.max_wrs = 128;
    config.max_cqes = 256;
    config.max_fast_reg_pages = 512;
    config.max_mcast_groups = 1024;
    config.max_mcast_qps = 11;
    config.max_message_size = 5000;
    config.max_rd_atomic = 15;
    config.max_gids = 1000;
    config.max_uars = 1021;
    sim = started(config);
    caps = mlx_caps(sim->host->drv, MLX5_CAP_GENERAL);
    EXPECT_CAP(caps, log_max_pd, 1);
    EXPECT_CAP(caps, log_max_xrcd, 2);
    EXPECT_CAP(caps, log_max_qp, 3);
    EXPECT_CAP(caps, log_max_cq, 4);
    EXPECT_CAP(caps, log_max_srq, 5);
    EXPECT_CAP(caps, log_max_mkey, 6);
    EXPECT_CAP(caps, log_max_qp_sz, 7);
    EXPECT_CAP(caps, log_max_srq_sz, 7);
    EXPECT_CAP(caps, log_max_cq_sz, 8);
    EXPECT_CAP(caps, log_max_klm_list_size, 9);
    EXPECT_CAP(caps, log_max_mcg, 10);
    EXPECT_CAP(caps, max_qp_mcg, 11);
    EXPECT_CAP(caps, log_max_msg, 12);
    EXPECT_CAP(caps, log_max_ra_req_qp, 3);
    EXPECT_CAP(caps, log_max_ra_res_qp, 3);
    /* With the init segment's four pages, one more than 4 MiB holds. */
    EXPECT_CAP(caps, uar_sz, 3);
    g_assert_cmphex(qhca_bar_size(sim->host->card, 0), ==, 8 << 20);
    /* A QP can name no more. */
    EXPECT_FIELD(roce_cap, mlx_caps(sim->host->drv, MLX5_CAP_ROCE),
                 roce_address_table_size, 256);
}

static void check_features(bool on)
{
    QhcaConfig config = fixture_config();
    enum qhca_reason wanted = on ? QHCA_OK : QHCA_REASON_FEATURE_DISABLED;
    g_autoptr(Sim) sim = NULL;
    const uint8_t *caps;
    MlxCmd *cmd;
    DrvPd *pd;
    DrvQp qp;
    DrvCq cq;

    if (!on) {
        config.features &=
            ~(QHCA_FEATURE_UC | QHCA_FEATURE_ATOMICS | QHCA_FEATURE_RESIZE |
              QHCA_FEATURE_CQ_MODERATION | QHCA_FEATURE_CQ_IGNORE_OVERRUN |
              QHCA_FEATURE_GLOBAL_RKEY);
    }
    sim = started(config);
    pd = mlx_context_new(sim->host->drv);
    caps = mlx_caps(pd->drv, MLX5_CAP_GENERAL);
    EXPECT_FIELD(atomic_caps, mlx_caps(pd->drv, MLX5_CAP_ATOMIC),
                 atomic_size_qp, on ? 8 : 0);
    EXPECT_CAP(caps, uc, on);
    cmd = mlx_qp_prepare(pd, (DrvQpInit){ QHCA_QP_UC }, &qp);
    drv_check_reason(G_STRLOC, mlx_run(cmd), wanted);
    EXPECT_CAP(caps, cq_resize, on);
    drv_check_reason(G_STRLOC, mlx_cq_resize(qp.send_cq, 6), wanted);
    EXPECT_CAP(caps, cq_oi, on);
    cmd = mlx_cq_prepare(pd, 2, 6, &cq);
    MLX5_SET(cqc, CQC(cmd), oi, 1);
    drv_check_reason(G_STRLOC, mlx_run(cmd), wanted);
    EXPECT_CAP(caps, cq_moderation, on);
    cmd = mlx_cq_prepare(pd, 2, 6, &cq);
    MLX5_SET(cqc, CQC(cmd), cq_period, 1);
    drv_check_reason(G_STRLOC, mlx_run(cmd), wanted);
    cmd = mlx_physical_key_cmd(pd, QHCA_ACCESS_REMOTE_READ);
    drv_check_reason(G_STRLOC, mlx_run(cmd), wanted);
}

static void test_features_follow_properties(void)
{
    check_features(true);
    check_features(false);
}

static void test_setting_changes_nothing(void)
{
    g_autoptr(Sim) sim = started(fixture_config());
    Drv *drv = sim->host->drv;
    const uint8_t *before = mlx_caps(drv, MLX5_CAP_GENERAL);
    MlxCmd *cmd =
        mlx_cmd(drv, MLX5_CMD_OP_SET_HCA_CAP, MLX5_BYTES(set_hca_cap_in), 0);

    DRV_OK(mlx_run(cmd));
    g_assert_cmpmem(mlx_caps(drv, MLX5_CAP_GENERAL), MLX5_BYTES(cmd_hca_cap),
                    before, MLX5_BYTES(cmd_hca_cap));
    MLX5_SET(nop_in, cmd->in, op_mod, MLX5_CAP_ATOMIC << 1);
    DRV_REFUSED(mlx_run(cmd), FEATURE_DISABLED);
    MLX5_SET(atomic_caps, MLX5_AT(set_hca_cap_in, cmd->in, capability),
             atomic_req_8B_endianness_mode, 1);
    DRV_OK(mlx_run(cmd));
}

/* The command succeeds @count times, and then once for each that is freed. */
static void check_limit(MlxCmd *cmd, unsigned count, unsigned destroy_opcode)
{
    uint32_t last = 0;

    while (count--) {
        last = mlx_make(cmd);
    }
    DRV_REFUSED(mlx_run(cmd), CMD_OBJECT_LIMIT);
    g_assert_cmphex(cmd->drv->mlx->status, ==, MLX5_CMD_STAT_LIM_ERR);
    DRV_OK(mlx_run(mlx_cmd_for(cmd->drv, destroy_opcode, last, 0, 0)));
    DRV_OK(mlx_run(cmd));
    DRV_REFUSED(mlx_run(cmd), CMD_OBJECT_LIMIT);
}

#define CHECK_ALLOC_LIMIT(drv, KIND, count)                          \
    check_limit(mlx_cmd(drv, MLX5_CMD_OP_ALLOC_##KIND, 0, 0), count, \
                MLX5_CMD_OP_DEALLOC_##KIND)

static void test_counts(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = NULL;
    DrvSrq srq;
    MlxEq eq;
    DrvPd *pd;
    DrvQp qp;
    DrvCq cq;

    config.max_uars = config.max_pds = config.max_xrcds = config.max_qps = 4;
    config.max_cqs = config.max_srqs = config.max_mrs = 4;
    sim = started(config);
    pd = mlx_context_new(sim->host->drv);
    /* Less those that exist by then. */
    CHECK_ALLOC_LIMIT(pd->drv, UAR, 4 - 2);
    CHECK_ALLOC_LIMIT(pd->drv, PD, 4 - 1);
    EXPECT_IN_TABLE(sim->host, "refusals", "all 4 PDs are in use");
    CHECK_ALLOC_LIMIT(pd->drv, XRCD, 4);
    CHECK_ALLOC_LIMIT(
        pd->drv, Q_COUNTER,
        MLX5_GET(cmd_hca_cap, mlx_caps(pd->drv, MLX5_CAP_GENERAL), max_qp_cnt));
    check_limit(mlx_qp_prepare(pd, (DrvQpInit){ 0 }, &qp), 4,
                MLX5_CMD_OP_DESTROY_QP);
    check_limit(mlx_cq_prepare(pd, 1, 6, &cq), 4 - 2, MLX5_CMD_OP_DESTROY_CQ);
    check_limit(mlx_srq_prepare(pd, 1, 0, NULL, &srq), 4,
                MLX5_CMD_OP_DESTROY_RMP);
    check_limit(mlx_free_key_cmd(pd, 1), 4, MLX5_CMD_OP_DESTROY_MKEY);
    /* Three exist, and one more is kept for page faults. */
    check_limit(mlx_eq_prepare(pd->drv, 0, 1, &eq), 32 - 4,
                MLX5_CMD_OP_DESTROY_EQ);
}

static void test_ring_shapes(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = NULL;
    uint64_t memory;
    MlxCmd *cmd;
    DrvPd *pd;
    DrvQp qp;
    DrvCq cq;

    config.max_wrs = config.max_cqes = 128;
    sim = started(config);
    pd = mlx_context_new(sim->host->drv);
    cmd = mlx_cq_prepare(pd, 7, 6, &cq);
    DRV_OK(mlx_run(cmd));
    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), log_cq_size, 8, CMD_BAD_RING);
    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), cqe_sz, 3, CMD_BAD_RING);
    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), log_page_size, 31,
                        CMD_BAD_PAGE_LIST);

    cmd = mlx_qp_prepare(pd, (DrvQpInit){ .log_entries = 7, 6, 4 }, &qp);
    memory = card_memory(sim->host);
    EXPECT_REFUSED_WITH(cmd, qpc, QPC(cmd), log_sq_size, 8, CMD_BAD_RING);
    EXPECT_REFUSED_WITH(cmd, qpc, QPC(cmd), log_rq_size, 8, CMD_BAD_RING);
    g_assert_cmpuint(card_memory(sim->host), ==, memory);
    DRV_OK(mlx_run(cmd));
}

/* The card copies a whole slot to its stack. */
static void test_widest_receive(void)
{
    g_autoptr(Sim) sim = started(fixture_config());
    DrvPd *pd = mlx_context_new(sim->host->drv);
    DrvQp qp;

    EXPECT_CAP(mlx_caps(pd->drv, MLX5_CAP_GENERAL), max_wqe_sz_rq, 1 << 9);
    DRV_OK(mlx_run(mlx_qp_prepare(pd, (DrvQpInit){ .rq_log_stride = 9 }, &qp)));
    DRV_REFUSED(
        mlx_run(mlx_qp_prepare(pd, (DrvQpInit){ .rq_log_stride = 10 }, &qp)),
        CMD_BAD_RING);
}

static void test_ring_within_its_pages(void)
{
    g_autoptr(Sim) sim = started(fixture_config());
    DrvPd *pd = mlx_context_new(sim->host->drv);
    DrvCq cq;
    MlxCmd *cmd = mlx_cq_prepare(pd, 7, 6, &cq);

    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), page_offset, 1, CMD_BAD_PAGE_LIST);
    EXPECT_REFUSED_WITH(cmd, cqc, CQC(cmd), cqe_sz, 1, CMD_BAD_PAGE_LIST);
    cmd->in_length--;
    DRV_REFUSED(mlx_run(cmd), CMD_BAD_PAGE_LIST);
    cmd->in_length = MLX5_BYTES(create_cq_in) - 8;
    DRV_REFUSED(mlx_run(cmd), CMD_BAD_PAGE_LIST);
}

static void test_record_within_its_page(void)
{
    g_autoptr(Sim) sim = started(fixture_config());
    DrvPd *pd = mlx_context_new(sim->host->drv);
    uint64_t page = drv_mem_alloc(pd->drv, DRV_PAGE, DRV_PAGE);
    DrvQp qp;
    MlxCmd *cmd = mlx_qp_prepare(pd, (DrvQpInit){ 0 }, &qp);

    MLX5_SET64(qpc, QPC(cmd), dbr_addr, page + DRV_PAGE - 4);
    DRV_REFUSED(mlx_run(cmd), CMD_BAD_RING);
    MLX5_SET64(qpc, QPC(cmd), dbr_addr, page + DRV_PAGE - 8);
    DRV_OK(mlx_run(cmd));
}

/* Makes QPs until the card refuses one. */
static enum qhca_reason exhaust(DrvPd *pd)
{
    DrvQp *qp = drv_own(pd->drv, sizeof(*qp));
    MlxCmd *cmd = mlx_qp_prepare(pd, (DrvQpInit){ .log_entries = 1 }, qp);
    enum qhca_reason reason;

    do {
        reason = mlx_run(cmd);
    } while (!reason);
    return reason;
}

static void test_share_of_each_pd(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = NULL;
    Drv *drv;

    config.context_memory_mib = 1;
    config.memory_mib = 4;
    sim = started(config);
    drv = sim->host->drv;
    DRV_REFUSED(exhaust(mlx_context_new(drv)), CONTEXT_MEMORY_LIMIT);
    DRV_REFUSED(exhaust(mlx_context_new(drv)), CONTEXT_MEMORY_LIMIT);
    g_assert_cmphex(drv->mlx->status, ==, MLX5_CMD_STAT_LIM_ERR);
    g_assert_cmpuint(card_memory(sim->host), >, 3 << 19);
    DRV_REFUSED(exhaust(mlx_kernel_pd(drv)), CARD_MEMORY_LIMIT);
    g_assert_cmpuint(card_memory(sim->host), <=, 4 << 20);
}

static void test_kernel_registers_on_a_full_card(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Sim) sim = NULL;
    DrvPd *kernel, *user;
    uint32_t key;
    DrvBuf *buf;
    DrvQp *qp;

    config.memory_mib = 4;
    sim = started(config);
    kernel = mlx_kernel_pd(sim->host->drv);
    user = mlx_context_new(kernel->drv);
    qp = mlx_umr_qp(kernel->drv);
    buf = drv_buf_new(kernel->drv, 20000 * DRV_PAGE, 0);
    key = mlx_key_make(mlx_free_key_cmd(kernel, buf->count));
    DRV_REFUSED(exhaust(user), CARD_MEMORY_LIMIT);

    DRV_REFUSED(mlx_umr(qp, mlx_umr_register(user, key, buf, 0)),
                CARD_MEMORY_LIMIT);
    mlx_restart_looped(qp);
    DRV_OK(mlx_umr(qp, mlx_umr_register(kernel, key, buf, 0)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-limits/numbers-follow-properties",
                    test_numbers_follow_properties);
    g_test_add_func("/mlx5-limits/features-follow-properties",
                    test_features_follow_properties);
    g_test_add_func("/mlx5-limits/setting-changes-nothing",
                    test_setting_changes_nothing);
    g_test_add_func("/mlx5-limits/counts", test_counts);
    g_test_add_func("/mlx5-limits/ring-shapes", test_ring_shapes);
    g_test_add_func("/mlx5-limits/widest-receive", test_widest_receive);
    g_test_add_func("/mlx5-limits/ring-within-its-pages",
                    test_ring_within_its_pages);
    g_test_add_func("/mlx5-limits/record-within-its-page",
                    test_record_within_its_page);
    g_test_add_func("/mlx5-limits/share-of-each-pd", test_share_of_each_pd);
    g_test_add_func("/mlx5-limits/kernel-registers-on-a-full-card",
                    test_kernel_registers_on_a_full_card);
    return g_test_run();
}
