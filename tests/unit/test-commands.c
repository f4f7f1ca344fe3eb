/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers, the command queue, and what every command must check. */
#include "fixture.h"

static enum qhca_reason query_caps(Drv *drv)
{
    return drv_cmd(drv, QHCA_CMD_QUERY_CAPS, NULL, 0, &drv->caps,
                   sizeof(drv->caps));
}

static uint64_t refusals(const SimHost *host, enum qhca_reason reason)
{
    return qhca_reason_count(host->card, reason);
}

static void test_registers(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    SimHost *host = sim->host;

    g_assert_cmphex(drv_reg_read(host->drv, QHCA_REG_MAGIC), ==, QHCA_MAGIC);
    g_assert_cmphex(drv_reg_read(host->drv, QHCA_REG_VERSION), ==,
                    QHCA_HW_VERSION);
    g_assert_cmphex(drv_reg_read(host->drv, QHCA_REG_STATUS), ==, 0);
    g_assert_cmpuint(qhca_bar_size(host->card, QHCA_BAR_UAR), >=,
                     (uint64_t)host->config.max_uars * QHCA_UAR_STRIDE);

    qhca_bar_read(host->card, QHCA_BAR_REGS, QHCA_REG_MAGIC, 2);
    qhca_bar_read(host->card, QHCA_BAR_REGS, QHCA_REG_MAGIC + 1, 4);
    qhca_bar_write(host->card, QHCA_BAR_REGS, QHCA_REG_RESET, 1, 8);
    drv_reg_write(host->drv, QHCA_REG_MAGIC, 0);
    drv_reg_write(host->drv, QHCA_REG_EQ_CONSUMER(QHCA_NUM_EQS), 0);
    drv_reg_write(host->drv, UINT64_MAX - 3, 0);
    g_assert_cmpuint(refusals(host, QHCA_REASON_BAD_REGISTER), ==, 6);
    g_assert_cmphex(drv_reg_read(host->drv, QHCA_REG_MAGIC), ==, QHCA_MAGIC);
}

static void test_queue_not_ready(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    SimHost *host = sim->host;

    for (unsigned boot = 0; boot < 2; boot++) {
        uint64_t before = refusals(host, QHCA_REASON_CMDQ_NOT_READY);
        uint64_t dma_count = host->dma_count;

        drv_reg_write(host->drv, QHCA_REG_CMDQ_PRODUCER, 1);
        sim_settle(sim);
        g_assert_cmpuint(refusals(host, QHCA_REASON_CMDQ_NOT_READY), ==,
                         before + 1);
        g_assert_cmpuint(host->dma_count, ==, dma_count);
        sim_start(sim);
        drv_reg_write(host->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
        g_assert_cmphex(drv_reg_read(host->drv, QHCA_REG_STATUS), ==, 0);
    }
}

static void test_queue_bad_setup(void)
{
    static const uint32_t sizes[] = { 0, 3, 2 * QHCA_CMDQ_MAX_ENTRIES,
                                      1U << 31 };
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    SimHost *host = sim->host;

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        drv_reg_write(host->drv, QHCA_REG_CMDQ_ENTRIES, sizes[i]);
        g_assert_cmpuint(refusals(host, QHCA_REASON_CMDQ_BAD_SETUP), ==, i + 1);
        g_assert_cmphex(drv_reg_read(host->drv, QHCA_REG_STATUS), ==, 0);
    }
    sim_start(sim);
}

static void test_queue_bad_producer(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    uint64_t commands =
        qhca_counter_value(p->a.host->card, QHCA_COUNTER_COMMANDS);

    drv_reg_write(drv, QHCA_REG_CMDQ_PRODUCER,
                  drv->cmdq_producer + DRV_CMDQ_ENTRIES + 1);
    drv_reg_write(drv, QHCA_REG_CMDQ_PRODUCER, drv->cmdq_producer - 1);
    sim_settle(p->sim);
    g_assert_cmpuint(qhca_counter_value(p->a.host->card, QHCA_COUNTER_COMMANDS),
                     ==, commands);
    g_assert_cmpuint(DRV_REFUSALS(drv, CMDQ_BAD_PRODUCER), ==, 2);
}

static void test_queue_outside_ram(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    Drv *drv = sim->host->drv;

    drv_reg_write(drv, QHCA_REG_CMDQ_ADDR_LO, SIM_NO_RAM);
    drv_reg_write(drv, QHCA_REG_CMDQ_ENTRIES, 1);
    drv_reg_write(drv, QHCA_REG_CMDQ_PRODUCER, 1);
    sim_settle(sim);
    g_assert_true(drv_reg_read(drv, QHCA_REG_STATUS) & QHCA_STATUS_FATAL);
    g_assert_cmpuint(sim->host->interrupts[0], ==, 1);
    drv_reg_write(drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    sim_start(sim);
}

static void test_enable(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    struct qhca_cmd_enable enable = { .version = (QHCA_HW_VERSION_MAJOR + 1)
                                                 << 16 };
    Drv *drv = sim->host->drv;

    drv_start_cmdq(drv);
    DRV_OK(query_caps(drv));
    DRV_REFUSED(
        DRV_MAKE(drv, ALLOC_UAR, &(struct qhca_cmd_alloc_uar){ 0 }, NULL),
        CMD_NOT_ENABLED);
    DRV_REFUSED(DRV_CMD(drv, ENABLE, &enable), CMD_BAD_VERSION);
    enable = (struct qhca_cmd_enable){ UINT64_C(1) << 63, QHCA_HW_VERSION };
    g_assert_cmpint(DRV_CMD(drv, ENABLE, &enable), !=, QHCA_OK);
    enable = (struct qhca_cmd_enable){ 0, QHCA_HW_VERSION + 1 };
    DRV_OK(DRV_CMD(drv, ENABLE, &enable));
    g_assert_cmpint(DRV_CMD(drv, ENABLE, &enable), !=, QHCA_OK);
    drv_uar_new(drv, 0);
}

static void test_descriptor(void)
{
    g_autoptr(Pair) p = pair_new();
    Drv *drv = p->a.drv;
    const struct qhca_cmd_desc good = {
        .opcode = QHCA_CMD_ALLOC_UAR,
        .port = QHCA_PORT_NUMBER,
        .in_addr = drv_mem_alloc(drv, 2UL * QHCA_CMD_MAX_LENGTH, 8),
        .out_addr = drv->out_addr,
        .in_length = sizeof(struct qhca_cmd_alloc_uar),
        .out_length = sizeof(struct qhca_cmd_object),
    };
    struct qhca_cmd_desc desc;

#define TRY(change, REASON, STATUS)                           \
    do {                                                      \
        desc = good;                                          \
        desc.change;                                          \
        DRV_REFUSED(drv_cmd_desc(drv, &desc), REASON);        \
        g_assert_cmpuint(drv->status, ==, QHCA_CMD_##STATUS); \
        g_assert_cmpuint(DRV_OBJECTS(drv, UAR), ==, 1);       \
    } while (0)
    TRY(opcode = 0, CMD_UNKNOWN_OPCODE, UNKNOWN_OPCODE);
    TRY(opcode |= 0x100, CMD_UNKNOWN_OPCODE, UNKNOWN_OPCODE);
    TRY(port = 2, CMD_BAD_PARAMETER, INVALID);
    TRY(reserved0[4] = 1, CMD_RESERVED_BITS, INVALID);
    TRY(reserved1[23] = 1, CMD_RESERVED_BITS, INVALID);
    TRY(in_length--, CMD_BAD_LENGTH, INVALID);
    TRY(out_length--, CMD_BAD_LENGTH, INVALID);
    TRY(in_length = QHCA_CMD_MAX_LENGTH + 1, CMD_BAD_LENGTH, INVALID);
    TRY(out_length = UINT32_MAX, CMD_BAD_LENGTH, INVALID);
    TRY(in_addr = SIM_NO_RAM, DMA_FAILED, DMA_FAILED);
    TRY(out_addr = SIM_NO_RAM, DMA_FAILED, DMA_FAILED);
    drv_mem_write(drv, good.in_addr + 100, "x", 1);
    TRY(in_length = 101, CMD_RESERVED_BITS, INVALID);
#undef TRY
    desc = good;
    desc.in_length = 100;
    DRV_OK(drv_cmd_desc(drv, &desc));
}

/* No command may crash on, or make anything from, an input of all ones. */
static void test_all_ones(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    uint8_t in[128], out[QHCA_CMD_MAX_LENGTH];

    memset(in, 0xff, sizeof(in));
    for (unsigned opcode = 0; opcode < 0x100; opcode++) {
        for (size_t length = 8; length <= sizeof(in); length += 8) {
            g_assert_cmpint(
                drv_cmd(p->a.drv, opcode, in, length, out, sizeof(out)), !=,
                QHCA_OK);
        }
    }
    pair_check_works(p);
}

static void test_counters(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    struct qhca_cmd_query_counters in = { QHCA_COUNTERS_TRAFFIC, 0, 512 };
    uint64_t values[512];

    pair_check_works(p);
    DRV_OK(drv_cmd(p->a.drv, QHCA_CMD_QUERY_COUNTERS, &in, sizeof(in), values,
                   sizeof(values)));
    g_assert_cmpuint(values[QHCA_COUNTER_TX_PACKETS], ==, 1);
    g_assert_cmpuint(values[QHCA_COUNTER_RX_PACKETS], ==, 1);
    g_assert_cmpuint(values[QHCA_COUNTER_WQES], ==, 1);
    g_assert_cmpuint(values[QHCA_COUNTER_DOORBELLS], ==, 1);
    g_assert_cmpuint(values[QHCA_COUNTER_COMPLETIONS], ==, 1);
    g_assert_cmpuint(values[QHCA_NUM_COUNTERS], ==, 0);
    g_assert_cmpuint(DRV_COUNTER(p->b.drv, RX_SEND_REQUESTS), ==, 1);
    g_assert_cmpuint(
        drv_query_counter(p->a.drv, QHCA_COUNTERS_OBJECTS, UINT16_MAX), ==, 0);
    for (unsigned reason = 0; reason <= QHCA_REASON_LIMIT; reason++) {
        g_assert_cmpuint(
            drv_query_counter(p->a.drv, QHCA_COUNTERS_REASONS, reason), ==, 0);
    }
    g_assert_cmpint(
        drv_cmd(p->a.drv, QHCA_CMD_QUERY_COUNTERS, &in, sizeof(in), values, 8),
        !=, QHCA_OK);
    in.count++;
    g_assert_cmpint(drv_cmd(p->a.drv, QHCA_CMD_QUERY_COUNTERS, &in, sizeof(in),
                            values, sizeof(values)),
                    !=, QHCA_OK);
}

static void test_features_off(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    Drv *drv = sim->host->drv;
    struct qhca_cmd_create_mr mr = { .kind = QHCA_MR_FAST, .max_pages = 1 };
    struct qhca_cmd_create_qp qp;
    End end;

    drv->features = 0;
    sim_start(sim);
    end = end_new(sim->host);
    mr.pd = end.pd->number;
    DRV_REFUSED(drv_cmd_make(drv, QHCA_CMD_ALLOC_XRCD, NULL, 0, NULL),
                FEATURE_DISABLED);
    g_assert_cmpuint(drv->status, ==, QHCA_CMD_UNSUPPORTED);
    DRV_REFUSED(DRV_MAKE(drv, CREATE_MR, &mr, NULL), FEATURE_DISABLED);
    DRV_REFUSED(DRV_MAKE(drv, ALLOC_MW,
                         (&(struct qhca_cmd_alloc_mw){ mr.pd, 1 }), NULL),
                FEATURE_DISABLED);
    DRV_REFUSED(DRV_MAKE(drv, ALLOC_DM,
                         (&(struct qhca_cmd_alloc_dm){ end.pd->uar, 8, 12 }),
                         NULL),
                FEATURE_DISABLED);
    drv_qp_prepare(end.pd, (DrvQpInit){ .type = QHCA_QP_UC }, &qp);
    DRV_REFUSED(DRV_MAKE(drv, CREATE_QP, &qp, NULL), FEATURE_DISABLED);
    DRV_REFUSED(drv_cq_resize(drv_cq_new(end.pd, 1), 2), FEATURE_DISABLED);
}

static void test_reset_under_load(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    uint64_t dma_count;

    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    DRV_POST(p->b.qp, READ, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(p->b.mr, 0, MR_BYTES));
    sim_step(p->sim);
    drv_reg_write(p->a.drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    dma_count = p->a.host->dma_count;
    sim_advance(p->sim, 10 * DRV_SECOND);
    g_assert_cmpuint(p->a.host->dma_count, ==, dma_count);
    drv_start(p->a.drv, 1);
    for (unsigned kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        g_assert_cmpuint(
            drv_query_counter(p->a.drv, QHCA_COUNTERS_OBJECTS, kind), ==, 0);
    }
}

static void test_pause(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    uint64_t dma_count;

    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    DRV_POST(p->b.qp, WRITE, .remote = drv_remote(p->a.mr, 0));
    qhca_set_paused(p->a.host->card, true);
    dma_count = p->a.host->dma_count;
    sim_advance(p->sim, ACK_TIMEOUT_NS);
    g_assert_cmpuint(p->a.host->dma_count, ==, dma_count);
    qhca_set_paused(p->a.host->card, false);
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES, PATTERN);
}

static void check_bad_property(const QhcaConfig *config, const char *property)
{
    g_autoptr(GError) error = NULL;

    g_assert_null(qhca_new(config, &sim_host_ops, NULL, &error));
    g_assert_error(error, QHCA_ERROR, QHCA_ERROR_INVALID);
    g_assert_nonnull(strstr(error->message, property));
}

static void test_bad_properties(void)
{
    static const struct {
        const char *name;
        size_t offset;
        uint32_t min, max;
    } properties[] = {
#define PROPERTY(field, name, value, min, max, text) \
    { name, offsetof(QhcaConfig, field), min, max },
        QHCA_CONFIG_NUMBERS(PROPERTY)
#undef PROPERTY
    };
    QhcaConfig config;

    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++) {
        config = fixture_config();
        G_STRUCT_MEMBER(uint32_t, &config, properties[i].offset) =
            properties[i].max + 1;
        check_bad_property(&config, properties[i].name);
        G_STRUCT_MEMBER(uint32_t, &config, properties[i].offset) =
            properties[i].min - 1;
        check_bad_property(&config, properties[i].name);
    }
    config = fixture_config();
    config.max_wrs = 100;
    check_bad_property(&config, "max-wrs");
}

static void test_features_off_for_work(void)
{
    g_autoptr(Pair) p = pair_new();
    const struct qhca_sge result = drv_sge(p->a.mr, 0, 8);

    drv_reg_write(p->b.drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    p->b.drv->features = 0;
    drv_start(p->b.drv, 2);
    p->b = end_new(p->b.host);
    pair_reconnect(p);
    DRV_POST(p->b.qp, FETCH_ADD, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(p->b.mr, 0, 8));
    EXPECT_FAILURE(p->b.qp->send_cq, 0, LOC_QP_OP_ERR, FEATURE_DISABLED);
    pair_reconnect(p);
    EXPECT_COUNTED(p->b.drv, UNSUPPORTED_REQUEST,
                   DRV_POST(p->a.qp, FETCH_ADD,
                            .remote = drv_remote(p->b.mr, 0), .sge = result));
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_INV_REQ_ERR);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/commands/registers", test_registers);
    g_test_add_func("/commands/queue-not-ready", test_queue_not_ready);
    g_test_add_func("/commands/queue-bad-setup", test_queue_bad_setup);
    g_test_add_func("/commands/queue-bad-producer", test_queue_bad_producer);
    g_test_add_func("/commands/queue-outside-ram", test_queue_outside_ram);
    g_test_add_func("/commands/enable", test_enable);
    g_test_add_func("/commands/descriptor", test_descriptor);
    g_test_add_func("/commands/all-ones", test_all_ones);
    g_test_add_func("/commands/counters", test_counters);
    g_test_add_func("/commands/features-off", test_features_off);
    g_test_add_func("/commands/reset-under-load", test_reset_under_load);
    g_test_add_func("/commands/pause", test_pause);
    g_test_add_func("/commands/bad-properties", test_bad_properties);
    g_test_add_func("/commands/features-off-for-work",
                    test_features_off_for_work);
    return g_test_run();
}
