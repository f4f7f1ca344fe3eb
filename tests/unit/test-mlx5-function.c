/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mlx5 face as a whole: its init segment, its life, and its tables. */
#include "face/mlx5/objects.h"
#include "mlx5-fixture.h"
#include "properties.h"

#define READ(drv, field) mlx_reg_read(drv, MLX5_OFFSET(init_seg, field))
#define HEALTH_SYNDROME 0x23d
#define RUNNING 0

static unsigned interface_state(Drv *drv)
{
    return READ(drv, cmdq_addr_l_sz) >> 8 & 7;
}

static void test_init_segment(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;
    QhcaCard *card = sim->host->card;

    g_assert_cmpuint(READ(drv, cmdif_rev_fw_sub) >> 16, ==, 5);
    g_assert_cmpuint(interface_state(drv), ==,
                     MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED);
    mlx_start_cmdq(drv);
    g_assert_cmphex(READ(drv, cmdq_addr_h), ==, drv->cmdq_addr >> 32);
    /* Running, with 2^5 slots of 2^6 bytes. */
    g_assert_cmphex(READ(drv, cmdq_addr_l_sz), ==,
                    (uint32_t)drv->cmdq_addr | 0x56);
    for (unsigned size = 1; size < 8; size *= 2) {
        uint64_t whole = qhca_bar_read(card, 0, 0x10, 8), pieces = 0;

        for (unsigned at = 0; at < 8; at += size) {
            pieces |= qhca_bar_read(card, 0, 0x10 + at, size) << 8 * at;
        }
        g_assert_cmphex(pieces, ==, whole);
    }
    /* The card is never "initializing", and has no time-outs of its own. */
    g_assert_cmphex(mlx_reg_read(drv, 0x1fc), ==, 0);
    g_assert_cmphex(mlx_reg_read(drv, 0xffc), ==, 0);
    g_assert_cmpuint(SIM_REFUSALS(sim->host, BAD_REGISTER), ==, 0);
}

static void test_clock_and_health(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;
    uint32_t before = 0;

    /* Around the end of the counter's 24 bits. */
    sim->now_ns = 0xfffffa * DRV_MS;
    for (unsigned i = 0; i < 10; i++) {
        uint32_t counter = READ(drv, health_counter);

        g_assert_true(counter && counter < 0xffffff && counter != before);
        g_assert_cmpint((uint64_t)READ(drv, internal_timer_h) << 32 |
                            READ(drv, internal_timer_l),
                        ==, sim->now_ns);
        before = counter;
        sim_advance(sim, DRV_MS);
    }
}

static void test_bad_registers(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    SimHost *host = sim->host;
    QhcaCard *card = host->card;
    const uint64_t queue = MLX5_OFFSET(init_seg, cmdq_addr_l_sz);

    sim_start(sim);
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_read(card, 0, 2, 4));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_read(card, 0, 0, 3));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_read(card, 0, 0, 0));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_read(card, 0, 0, 16));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_read(card, 2, 0, 4));
    EXPECT_REFUSAL(
        host, BAD_REGISTER,
        qhca_bar_read(card, 0, (uint64_t)host->drv->mlx->uar * DRV_PAGE, 4));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_write(card, 0, 0, 1, 4));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_write(card, 0, queue, 0, 2));
    EXPECT_REFUSAL(host, BAD_REGISTER, qhca_bar_write(card, 2, queue, 0, 4));
    DRV_OK(MLX_ON(host->drv, NOP, 0));
}

static void test_order_of_start(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;
    MlxCmd *issi =
        mlx_cmd(drv, MLX5_CMD_OP_QUERY_ISSI, 0, MLX5_BYTES(query_issi_out));
    MlxCmd *pages = mlx_cmd(drv, MLX5_CMD_OP_MANAGE_PAGES, 0, 0);

    EXPECT_REFUSAL(sim->host, CMDQ_NOT_READY, mlx_cmd_ring(drv, 1));
    mlx_start_cmdq(drv);
    DRV_REFUSED(MLX_ON(drv, INIT_HCA, 0), CMD_NOT_ENABLED);
    g_assert_cmphex(drv->mlx->status, ==, MLX5_CMD_STAT_BAD_SYS_STATE_ERR);
    DRV_REFUSED(MLX_ON(drv, ENABLE_HCA, 1), FEATURE_DISABLED);
    DRV_OK(MLX_ON(drv, ENABLE_HCA, 0));
    DRV_REFUSED(MLX_ON(drv, SET_ISSI, 2), CMD_BAD_VERSION);
    DRV_OK(MLX_ON(drv, SET_ISSI, 1));
    DRV_OK(mlx_run(issi));
    EXPECT_FIELD(query_issi_out, issi->out, current_issi, 1);
    EXPECT_FIELD(query_issi_out, issi->out, supported_issi_dw0, 1 << 1);
    DRV_OK(MLX_ON(drv, QUERY_PAGES, 0));
    DRV_OK(mlx_run(pages));
    EXPECT_REFUSED_WITH(pages, manage_pages_in, pages->in, input_num_entries, 1,
                        CMD_BAD_PARAMETER);

    DRV_REFUSED(MLX_ON(drv, ALLOC_XRCD, 0), CMD_NOT_ENABLED);
    DRV_REFUSED(MLX_ON(drv, CREATE_CQ, 0), CMD_NOT_ENABLED);
    DRV_OK(MLX_ON(drv, INIT_HCA, 0));
    DRV_REFUSED(MLX_ON(drv, INIT_HCA, 0), CMD_OBJECT_BUSY);
    DRV_OK(MLX_ON(drv, DEALLOC_XRCD, mlx_xrcd_new(drv)));
    DRV_OK(MLX_ON(drv, TEARDOWN_HCA, 0));
    DRV_REFUSED(MLX_ON(drv, ALLOC_XRCD, 0), CMD_NOT_ENABLED);
}

static void test_orderly_end(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;
    uint32_t command_eq;
    DrvPd *pd;
    DrvQp *qp;

    sim_start(sim);
    pd = mlx_context_new(drv);
    qp = mlx_qp_new(pd, (DrvQpInit){ 0 });
    DRV_REFUSED(MLX_ON(drv, DEALLOC_PD, pd->number), CMD_OBJECT_BUSY);
    g_assert_cmphex(drv->mlx->status, ==, MLX5_CMD_STAT_RES_BUSY);
    DRV_REFUSED(MLX_ON(drv, DESTROY_CQ, qp->send_cq->number), CMD_OBJECT_BUSY);
    DRV_OK(MLX_ON(drv, DESTROY_QP, qp->number));
    DRV_REFUSED(MLX_ON(drv, DESTROY_QP, qp->number), CMD_NO_SUCH_OBJECT);
    g_assert_cmphex(drv->mlx->status, ==, MLX5_CMD_STAT_BAD_RES_ERR);
    DRV_OK(MLX_ON(drv, DESTROY_CQ, qp->send_cq->number));
    DRV_OK(MLX_ON(drv, DESTROY_CQ, qp->recv_cq->number));
    DRV_OK(MLX_ON(drv, DEALLOC_PD, pd->number));
    DRV_OK(MLX_ON(drv, DEALLOC_UAR, pd->uar));
    DRV_OK(MLX_ON(drv, DESTROY_EQ, drv->mlx->completions->number));
    DRV_OK(MLX_ON(drv, DESTROY_EQ, drv->mlx->events->number));
    command_eq = drv->mlx->commands->number;
    drv->mlx->commands = NULL;
    DRV_OK(MLX_ON(drv, DESTROY_EQ, command_eq));
    DRV_OK(MLX_ON(drv, DEALLOC_UAR, drv->mlx->uar));
    DRV_OK(MLX_ON(drv, TEARDOWN_HCA, 0));
    g_assert_cmpuint(card_memory(sim->host), ==, 0);
    DRV_OK(MLX_ON(drv, DISABLE_HCA, 0));
    g_assert_cmpuint(SIM_REFUSALS(sim->host, CMD_OBJECT_BUSY), ==, 2);
    /* The command queue stays. */
    DRV_REFUSED(MLX_ON(drv, NOP, 0), CMD_NOT_ENABLED);
    DRV_OK(MLX_ON(drv, ENABLE_HCA, 0));
}

static void test_disable_names_leaks(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Drv *drv = sim->host->drv;

    mlx_start_function(drv);
    mlx_context_new(drv);
    DRV_OK(MLX_ON(drv, TEARDOWN_HCA, 0));
    DRV_OK(MLX_ON(drv, DISABLE_HCA, 0));
    EXPECT_IN_TABLE(sim->host, "refusals", "has left: 1 PD, 2 UAR");
    g_assert_cmpuint(card_memory(sim->host), ==, 0);
}

/* Objects of each kind, a request that waits for an answer, and a QP in ERR. */
static Pair *busy_pair_new(void)
{
    Pair *p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *failed = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    MlxCmd *init =
        mlx_modify_cmd(failed, MLX5_CMD_OP_RST2INIT_QP, drv_default_attr());

    MLX5_SET(qpc, QPC(init), counter_set_id,
             MLX_ALLOC(p->a.drv, ALLOC_Q_COUNTER));
    DRV_OK(mlx_run(init));
    DRV_OK(MLX_ON(p->a.drv, 2ERR_QP, failed->number));
    mlx_srq_new(p->a.pd, 2, mlx_xrcd_new(p->a.drv), failed->send_cq);
    MLX_ALLOC(p->a.drv, ALLOC_TRANSPORT_DOMAIN);
    MLX_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 100));
    sim_settle(p->sim);
    return p;
}

static void check_starts_again(Pair *p)
{
    mlx_start(p->a.drv, 1);
    g_assert_cmpuint(interface_state(p->a.drv), ==, RUNNING);
    p->a = end_new(p->a.host);
    drv_fill(p->a.mr->buf, 0, MR_BYTES, PATTERN);
    pair_reconnect(p);
    pair_check_works(p);
}

static void test_resets(void)
{
    for (unsigned by_guest = 0; by_guest < 2; by_guest++) {
        g_autoptr(Pair) p = busy_pair_new();

        if (by_guest) {
            mlx_reg_write(p->a.drv, MLX5_OFFSET(init_seg, cmdq_addr_l_sz),
                          MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET << 8);
        } else {
            qhca_reset(p->a.host->card);
        }
        check_idle(p->sim);
        g_assert_cmpuint(card_memory(p->a.host), ==, 0);
        g_assert_cmpuint(interface_state(p->a.drv), ==,
                         MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED);
        EXPECT_REFUSAL(p->a.host, DOORBELL_BAD_ACCESS,
                       mlx_post_nops(p->a.qp, 1, 1));
        check_starts_again(p);
    }
}

static void test_reset_in_slices(void)
{
    g_autoptr(Pair) p = busy_pair_new();
    QhcaCard *card = p->a.host->card;

    for (unsigned i = 0; i < 3000; i++) {
        MLX_ALLOC(p->a.drv, ALLOC_TRANSPORT_DOMAIN);
    }
    qhca_reset(card);
    g_assert_cmpuint(qhca_mlx5_count(card, QHCA_MLX5_TRANSPORT_DOMAIN), >, 0);
    sim_settle(p->sim);
    g_assert_cmpuint(card_memory(p->a.host), ==, 0);
    check_starts_again(p);
}

/* As after kexec. The old objects are too many to be freed in one go. */
static void test_new_queue_resets(void)
{
    g_autoptr(Pair) p = busy_pair_new();
    uint32_t xrcd = 0;

    for (unsigned i = 0; i < 3000; i++) {
        xrcd = mlx_xrcd_new(p->a.drv);
    }
    check_starts_again(p);
    DRV_REFUSED(MLX_ON(p->a.drv, DEALLOC_XRCD, xrcd), CMD_NO_SUCH_OBJECT);
}

static void test_fatal(void)
{
    g_autoptr(Pair) p = busy_pair_new();
    QhcaCard *card = p->a.host->card;
    uint64_t dma_count;

    g_assert_cmpuint(qhca_bar_read(card, 0, HEALTH_SYNDROME, 1), ==, 0);
    add_fault(p->a.host, "fatal");
    sim_settle(p->sim);
    dma_count = p->a.host->dma_count;
    g_assert_cmpuint(qhca_bar_read(card, 0, HEALTH_SYNDROME, 1), !=, 0);
    g_assert_cmpuint(interface_state(p->a.drv), ==,
                     MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED);
    DRV_REFUSED(MLX_ON(p->a.drv, NOP, 0), CARD_FATAL);
    mlx_post_nops(p->a.qp, 1, 1);
    mlx_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
    sim_advance(p->sim, DRV_SECOND);
    g_assert_cmpuint(p->a.host->dma_count, ==, dma_count);
    check_starts_again(p);
    g_assert_cmpuint(qhca_bar_read(card, 0, HEALTH_SYNDROME, 1), ==, 0);
}

static void test_tables(void)
{
    g_autoptr(Pair) p = busy_pair_new();
    g_autoptr(Pair) native = pair_new();
    SimHost *host = p->a.host;

    EXPECT_IN_TABLE(host, "face", "{\"kind\":\"UAR\",\"number\":%u,\"users\":0",
                    p->a.pd->uar);
    EXPECT_IN_TABLE(host, "face",
                    "{\"kind\":\"counter set\",\"number\":1,\"users\":1");
    EXPECT_IN_TABLE(host, "face", "\"total\":4}");
    EXPECT_IN_TABLE(host, "qp", "\"type\":\"KEYS\"");
    EXPECT_IN_TABLE(host, "mr", "\"kind\":\"changeable\"");
    EXPECT_IN_TABLE(native->a.host, "face", "\"total\":0}");
}

static unsigned traced_kinds;

static void note_kind(SimHost *host, QhcaTraceKind kind, const char *text)
{
    traced_kinds |= 1U << kind;
    if (kind == QHCA_TRACE_COMMAND) {
        g_assert_cmpstr(text, ==, "DESTROY_QP (0x501): cmd_no_such_object");
    }
}

static void test_traces(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    p->a.host->hooks.trace = note_kind;
    pair_check_works(p);
    DRV_REFUSED(MLX_ON(p->a.drv, DESTROY_QP, 0), CMD_NO_SUCH_OBJECT);
    g_assert_cmphex(traced_kinds, ==, (2U << QHCA_TRACE_REFUSAL) - 1);
}

/* All the capabilities that a driver reads of a card with this @config. */
static GBytes *capabilities_of(QhcaConfig config)
{
    g_autoptr(Sim) sim = mlx_sim_new(config);
    GByteArray *all = g_byte_array_new();

    mlx_start_cmdq(sim->host->drv);
    DRV_OK(MLX_ON(sim->host->drv, ENABLE_HCA, 0));
    for (unsigned group = 0; group <= MLX5_CAP_DEV_MEM; group++) {
        g_byte_array_append(all, mlx_caps(sim->host->drv, group),
                            MLX5_BYTES(cmd_hca_cap));
    }
    return g_byte_array_free_to_bytes(all);
}

static void test_each_property_shows(void)
{
    /* No capability can state these. Each has the test that is named. */
    static const char *const unstated[] = {
        "max-mws",            /* /mlx5-windows/properties */
        "context-memory-mib", /* /mlx5-limits/share-of-each-pd */
        "memory-mib",         /* the same */
        "global-rkey",        /* /mlx5-limits/features-follow-properties */
        "min-ack-timeout-ms", /* test_unstated_properties() */
        NULL,
    };
    g_autoptr(GBytes) usual = capabilities_of(fixture_config());
    const QhcaProperty *property;

    for (unsigned i = 0; (property = qhca_property_at(i)); i++) {
        QhcaConfig config = fixture_config();
        g_autoptr(GBytes) changed = NULL;
        uint32_t value;

        if (!qhca_property_applies(property, QHCA_FACE_MLX5) ||
            g_strv_contains(unstated, property->name) ||
            (property->kind != QHCA_PROPERTY_NUMBER &&
             property->kind != QHCA_PROPERTY_FEATURE)) {
            continue;
        }
        /* The lowest power of two that it takes; a feature is then off. */
        for (value = 0;; value = MAX(1, 2 * value)) {
            qhca_property_set(property, &config, value);
            config.mac[0] = 2;
            if (qhca_config_check(&config, NULL)) {
                break;
            }
        }
        changed = capabilities_of(config);
        if (g_bytes_equal(changed, usual)) {
            g_error("%s=%u changes no capability", property->name, value);
        }
    }
}

static void test_unstated_properties(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Pair) p = NULL;
    int64_t start_ns;

    config.loss_ppm = QHCA_PPM;
    config.min_ack_timeout_ms = 1000;
    p = pair_new_on(2, config);
    pair_reconnect(p);
    start_ns = p->sim->now_ns;
    MLX_POST(p->a.qp, WRITE, .id = 1);
    DRV_EXPECT(p->a.qp->send_cq, 1, RETRY_EXC_ERR);
    g_assert_cmpint(p->sim->now_ns - start_ns, >=, 8 * DRV_SECOND);
}

/* A driver may ignore a capability, so the card checks too. */
static void test_stated_limits_hold(void)
{
    QhcaConfig config = fixture_mlx5_config();
    struct qhca_qp_attr attr = drv_default_attr();
    const uint8_t gid[16] = { 0xfd, [15] = 9 };
    g_autoptr(Pair) p = NULL;
    DrvQp *qp;
    DrvBuf *buf;

    config.max_message_size = DRV_PAGE;
    config.max_rd_atomic = 2;
    config.max_gids = 3;
    config.max_list_pages = MR_BYTES / DRV_PAGE;
    p = pair_new_on(2, config);

    DRV_OK(mlx_run(mlx_gid_cmd(p->a.drv, 2, gid)));
    DRV_REFUSED(mlx_run(mlx_gid_cmd(p->a.drv, 3, gid)), CMD_BAD_PARAMETER);
    buf = drv_buf_new(p->a.drv, MR_BYTES + 1, 0);
    DRV_REFUSED(mlx_run(mlx_filled_key_cmd(p->a.pd, buf, 0)),
                CMD_BAD_PAGE_LIST);

    qp = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    attr = drv_attr_to(attr, 2, 9);
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 4;
    DRV_OK(mlx_run(mlx_modify_cmd(qp, MLX5_CMD_OP_RST2INIT_QP, attr)));
    DRV_REFUSED(mlx_run(mlx_modify_cmd(qp, MLX5_CMD_OP_INIT2RTR_QP, attr)),
                CMD_BAD_PARAMETER);

    attr.max_rd_atomic = attr.max_dest_rd_atomic = 2;
    pair_connect(p, QHCA_QP_RC, attr);
    pair_check_works(p);
    MLX_POST(p->a.qp, SEND, .id = 1, .sge = drv_sge(p->a.mr, 0, DRV_PAGE + 1));
    EXPECT_FAILURE(p->a.qp->send_cq, 1, LOC_LEN_ERR, WQE_TOO_LONG);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-function/init-segment", test_init_segment);
    g_test_add_func("/mlx5-function/clock-and-health", test_clock_and_health);
    g_test_add_func("/mlx5-function/bad-registers", test_bad_registers);
    g_test_add_func("/mlx5-function/order-of-start", test_order_of_start);
    g_test_add_func("/mlx5-function/orderly-end", test_orderly_end);
    g_test_add_func("/mlx5-function/disable-names-leaks",
                    test_disable_names_leaks);
    g_test_add_func("/mlx5-function/resets", test_resets);
    g_test_add_func("/mlx5-function/reset-in-slices", test_reset_in_slices);
    g_test_add_func("/mlx5-function/new-queue-resets", test_new_queue_resets);
    g_test_add_func("/mlx5-function/fatal", test_fatal);
    g_test_add_func("/mlx5-function/tables", test_tables);
    g_test_add_func("/mlx5-function/traces", test_traces);
    g_test_add_func("/mlx5-function/each-property-shows",
                    test_each_property_shows);
    g_test_add_func("/mlx5-function/unstated-properties",
                    test_unstated_properties);
    g_test_add_func("/mlx5-function/stated-limits-hold",
                    test_stated_limits_hold);
    return g_test_run();
}
