/* SPDX-License-Identifier: GPL-2.0-or-later */
/* No call from the host does more than a slice of the commands' work. */
#include "core/card.h"
#include "fault.h"
#include "scene.h"

#define MAX_DMAS_IN_A_CALL 600
#define CHUNK_BYTES ((uint64_t)QHCA_MAX_MAP_PAGES * DRV_PAGE)
#define LONG_PAGES 400000 /* several slices */
#define DONE_OK (QHCA_CMD_DONE | QHCA_CMD_OK)

#define EXPECT_BOUNDED(host, ...)                                             \
    do {                                                                      \
        uint64_t before = (host)->dma_count;                                  \
        __VA_ARGS__;                                                          \
        g_assert_cmpuint((host)->dma_count - before, <=, MAX_DMAS_IN_A_CALL); \
    } while (0)

static struct qhca_cmd_desc descriptor_at(Drv *drv, uint64_t addr)
{
    struct qhca_cmd_desc desc;

    drv_mem_read(drv, addr, &desc, sizeof(desc));
    return desc;
}

static uint32_t number_made(Drv *drv)
{
    uint32_t number;

    drv_mem_read(drv, drv->out_addr, &number, sizeof(number));
    return number;
}

/* Returns how many runs it took the card to come to rest. */
static unsigned run_in_slices(SimHost *host)
{
    unsigned runs = 0;

    while (host->scheduled) {
        EXPECT_BOUNDED(host, sim_run_card(host));
        runs++;
    }
    return runs;
}

/* Puts a command in a queue of the largest size, without ringing. */
static uint64_t stage(Drv *drv, unsigned opcode, const void *in, size_t length)
{
    struct qhca_cmd_desc desc = { .opcode = opcode,
                                  .port = QHCA_PORT_NUMBER,
                                  .in_addr = drv_mem_dup(drv, in, length),
                                  .out_addr = drv->out_addr,
                                  .in_length = length,
                                  .out_length = QHCA_CMD_MAX_LENGTH };
    uint64_t addr = drv->cmdq_addr +
                    drv->cmdq_producer++ % QHCA_CMDQ_MAX_ENTRIES * sizeof(desc);

    drv_mem_write(drv, addr, &desc, sizeof(desc));
    return addr;
}

static void ring(Drv *drv)
{
    drv_reg_write(drv, QHCA_REG_CMDQ_PRODUCER, drv->cmdq_producer);
}

/* Starts a card with a queue of the largest size, and a PD of the kernel. */
static DrvPd start_with_large_queue(Drv *drv)
{
    struct qhca_cmd_enable enable = { .version = QHCA_HW_VERSION };
    struct qhca_cmd_alloc_uar uar = { .flags = QHCA_UAR_KERNEL };
    struct qhca_cmd_object first_uar = { 0 };

    drv->cmdq_addr = drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE);
    drv->out_addr = drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE);
    drv_reg_write(drv, QHCA_REG_CMDQ_ADDR_LO, drv->cmdq_addr);
    drv_reg_write(drv, QHCA_REG_CMDQ_ADDR_HI, drv->cmdq_addr >> 32);
    drv_reg_write(drv, QHCA_REG_CMDQ_ENTRIES, QHCA_CMDQ_MAX_ENTRIES);
    stage(drv, QHCA_CMD_ENABLE, &enable, sizeof(enable));
    stage(drv, QHCA_CMD_ALLOC_UAR, &uar, sizeof(uar));
    stage(drv, QHCA_CMD_ALLOC_PD, &first_uar, sizeof(first_uar));
    ring(drv);
    return (DrvPd){ drv, first_uar.number, number_made(drv) };
}

/* Returns the runs that a queue full of such regions took. */
static unsigned check_full_queue(uint32_t pages, unsigned that_fit)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    SimHost *host = &sim->host[0];
    DrvPd pd = start_with_large_queue(host->drv);
    struct qhca_cmd_create_mr cmd = drv_huge_mr_cmd(&pd, SIM_RAM_BASE, pages);
    uint64_t descs[QHCA_CMDQ_MAX_ENTRIES];
    unsigned runs;

    for (size_t i = 0; i < G_N_ELEMENTS(descs); i++) {
        descs[i] = stage(pd.drv, QHCA_CMD_CREATE_MR, &cmd, sizeof(cmd));
    }
    EXPECT_BOUNDED(host, ring(pd.drv));
    runs = run_in_slices(host);
    for (size_t i = 0; i < G_N_ELEMENTS(descs); i++) {
        g_assert_cmphex(descriptor_at(pd.drv, descs[i]).status, ==,
                        i < that_fit ? DONE_OK :
                                       QHCA_CMD_DONE | QHCA_CMD_NO_RESOURCES);
    }
    return runs;
}

/* Each takes an eighth of the card's memory, and a little more. */
static void test_largest_regions(void)
{
    check_full_queue(fixture_config().max_list_pages, 7);
}

static void test_many_middling_regions(void)
{
    check_full_queue(100 * QHCA_PAGES_PER_BLOCK, QHCA_CMDQ_MAX_ENTRIES);
}

/* Each command frees a list as long as the one that it copies. */
static void test_lists_that_are_not_kept(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    SimHost *host = &sim->host[0];
    DrvPd pd = start_with_large_queue(host->drv);
    struct qhca_cmd_create_mr cmd =
        drv_huge_mr_cmd(&pd, SIM_RAM_BASE, 100 * QHCA_PAGES_PER_BLOCK);
    uint32_t keys[QHCA_CMDQ_MAX_ENTRIES];
    uint64_t last = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        stage(pd.drv, QHCA_CMD_CREATE_MR, &cmd, sizeof(cmd));
        ring(pd.drv);
        keys[i] = number_made(pd.drv);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        cmd.old_key = keys[i];
        last = stage(pd.drv, QHCA_CMD_REPLACE_MR, &cmd, sizeof(cmd));
    }
    EXPECT_BOUNDED(host, ring(pd.drv));
    run_in_slices(host);
    g_assert_cmphex(descriptor_at(pd.drv, last).status, ==, DONE_OK);
}

static void test_short_commands_finish_at_once(void)
{
    g_assert_cmpuint(check_full_queue(16, QHCA_CMDQ_MAX_ENTRIES), ==, 0);
}

/* Posts the registration of a region at b that takes several slices. */
static uint64_t post_long(Pair *p, DrvBuf *buf)
{
    struct qhca_cmd_create_mr cmd = drv_mr_cmd(p->b.pd, buf, DRV_ACCESS_ALL);
    uint64_t desc =
        drv_cmd_post(p->b.drv, QHCA_CMD_CREATE_MR, &cmd, sizeof(cmd));

    g_assert_cmphex(descriptor_at(p->b.drv, desc).status, ==, 0);
    return desc;
}

/* A prime number of pages, over and over: a misplaced block would show. */
static DrvBuf *long_buffer(Drv *drv)
{
    DrvBuf *buf = drv_own(drv, sizeof(*buf));
    uint64_t ram = drv_mem_alloc(drv, 97 * DRV_PAGE, DRV_PAGE);

    *buf = (DrvBuf){ drv,        (uint64_t)LONG_PAGES * DRV_PAGE,
                     0,          QHCA_MIN_PAGE_SHIFT,
                     LONG_PAGES, drv_own(drv, LONG_PAGES * sizeof(uint64_t)) };
    for (uint32_t i = 0; i < LONG_PAGES; i++) {
        buf->pages[i] = ram + i % 97 * DRV_PAGE;
    }
    return buf;
}

static void check_pages(Pair *p, DrvBuf *buf, uint32_t key)
{
    DrvMr mr = { buf, key, DRV_IOVA };
    unsigned pattern = 0;

    for (uint64_t page = LONG_PAGES - 1; page < LONG_PAGES; page -= 30011) {
        drv_fill(p->a.mr->buf, 0, 8, ++pattern);
        DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, 8),
                 .remote = drv_remote(&mr, page * DRV_PAGE));
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        DRV_EXPECT_BYTES(buf, page * DRV_PAGE, 8, pattern);
    }
}

static void test_traffic_goes_on(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvBuf *buf = long_buffer(p->b.drv);
    uint64_t desc = post_long(p, buf);
    struct qhca_cqe cqe;

    DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, 8),
             .remote = drv_remote(p->b.mr, 0));
    while (!drv_poll(p->a.qp->send_cq, &cqe)) {
        g_assert_true(sim_step(p->sim));
    }
    g_assert_cmphex(descriptor_at(p->b.drv, desc).status, ==, 0);
    sim_settle(p->sim);
    g_assert_cmphex(descriptor_at(p->b.drv, desc).status, ==, DONE_OK);
    check_pages(p, buf, number_made(p->b.drv));
}

static void test_saved_after_any_slice(void)
{
    bool finished = false;

    for (unsigned slices = 0; !finished; slices++) {
        g_autoptr(Pair) p = pair_new_rc();
        SimHost *host = p->b.host;
        DrvBuf *buf = long_buffer(host->drv);
        uint64_t desc;

        /* It would strike if the command counted again after the load. */
        g_assert_true(qhca_fault_add(
            host->card, "fail-command,command=create-mr,nth=2", NULL));
        desc = post_long(p, buf);
        drv_reg_write(host->drv, QHCA_REG_CMDQ_ARM, 1);
        for (unsigned i = 0; i < slices; i++) {
            sim_run_card(host);
        }
        finished = descriptor_at(host->drv, desc).status;
        state_migrate(host, QHCA_LOAD_HANDOVER);
        DRV_EXPECT_EVENT(host->drv, COMMAND, 0);
        g_assert_cmphex(descriptor_at(host->drv, desc).status, ==, DONE_OK);
        check_pages(p, buf, number_made(host->drv));
        g_assert_cmpuint(DRV_OBJECTS(host->drv, MR), ==, 2);
    }
}

static void test_late_failure_changes_nothing(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvBuf *buf = long_buffer(p->b.drv);
    uint64_t memory = p->b.host->card->memory_used;
    struct qhca_cmd_create_mr cmd;

    buf->pages[LONG_PAGES - 1]++;
    cmd = drv_mr_cmd(p->b.pd, buf, DRV_ACCESS_ALL);
    cmd.old_key = p->b.mr->key;
    DRV_REFUSED(DRV_MAKE(p->b.drv, REPLACE_MR, &cmd, NULL), CMD_BAD_PAGE_LIST);
    g_assert_cmpuint(p->b.host->card->memory_used, ==, memory);
    pair_check_works(p);
}

static void test_reset_in_the_middle(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    SimHost *host = p->b.host;
    uint64_t dma_count;

    post_long(p, long_buffer(host->drv));
    drv_reg_write(host->drv, QHCA_REG_CMDQ_ARM, 1);
    drv_reg_write(host->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    dma_count = host->dma_count;
    sim_settle(p->sim);
    g_assert_cmpuint(host->dma_count, ==, dma_count);
    g_assert_cmpuint(host->card->memory_used, ==, 0);
    drv_start(host->drv, 2);
    DRV_EXPECT_NO_EVENT(host->drv, QHCA_ASYNC_EQ);
}

static void test_event(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    SimHost *host = p->b.host;
    DrvBuf *buf = long_buffer(host->drv);
    uint64_t last;

    post_long(p, buf);
    DRV_EXPECT_NO_EVENT(host->drv, QHCA_ASYNC_EQ);

    post_long(p, buf);
    last = post_long(p, buf);
    drv_reg_write(host->drv, QHCA_REG_CMDQ_ARM, 1);
    while (!descriptor_at(host->drv, last).status) {
        g_assert_cmpuint(host->interrupts[QHCA_ASYNC_EQ], ==, 0);
        g_assert_true(sim_run_card(host));
    }
    g_assert_cmpuint(host->interrupts[QHCA_ASYNC_EQ], ==, 1);
    DRV_EXPECT_EVENT(host->drv, COMMAND, 0);
    drv_xrcd_new(host->drv);
    DRV_EXPECT_NO_EVENT(host->drv, QHCA_ASYNC_EQ);

    /* The command may have finished since the driver looked. */
    drv_reg_write(host->drv, QHCA_REG_CMDQ_ARM, 1);
    DRV_EXPECT_EVENT(host->drv, COMMAND, 0);
}

#define CHUNKS 1000

/* An on-demand region with one page in each of many parts of its table. */
static uint32_t sparse_region(End *end)
{
    struct qhca_cmd_create_mr cmd = { .kind = QHCA_MR_ON_DEMAND,
                                      .pd = end->pd->number,
                                      .length = UINT64_MAX,
                                      .pages.page_shift = QHCA_MIN_PAGE_SHIFT };
    uint64_t page = SIM_RAM_BASE | QHCA_PAGE_PRESENT;
    struct qhca_cmd_map_pages map = {
        .count = 1, .pages_addr = drv_mem_dup(end->drv, &page, sizeof(page))
    };

    DRV_OK(DRV_MAKE(end->drv, CREATE_MR, &cmd, &map.key));
    for (; map.iova < CHUNKS * CHUNK_BYTES; map.iova += CHUNK_BYTES) {
        DRV_OK(DRV_CMD(end->drv, MAP_PAGES, &map));
    }
    return map.key;
}

static void test_unmapping(void)
{
    g_autoptr(Pair) p = pair_new();
    SimHost *host = p->a.host;
    uint64_t memory = host->card->memory_used;
    struct qhca_cmd_unmap_pages cmd = { .key = sparse_region(&p->a),
                                        .length = UINT64_MAX };
    uint64_t desc =
        drv_cmd_post(host->drv, QHCA_CMD_UNMAP_PAGES, &cmd, sizeof(cmd));

    g_assert_cmphex(descriptor_at(host->drv, desc).status, ==, 0);
    state_migrate(host, QHCA_LOAD_HANDOVER);
    g_assert_cmpuint(run_in_slices(host), >=, CHUNKS / 256);
    g_assert_cmphex(descriptor_at(host->drv, desc).status, ==, DONE_OK);
    g_assert_cmpuint(host->card->memory_used - memory, <, DRV_PAGE);
}

static void test_destroying_a_page_table(void)
{
    g_autoptr(Pair) p = pair_new();
    SimHost *host = p->a.host;

    DRV_OK(drv_cmd_on(host->drv, QHCA_CMD_DESTROY_MR, sparse_region(&p->a)));
    g_assert_cmpuint(run_in_slices(host), >=, CHUNKS / 256);
    /* The sanitizer reports it if a card that ends now leaks the rest. */
    DRV_OK(drv_cmd_on(host->drv, QHCA_CMD_DESTROY_MR, sparse_region(&p->a)));
}

/* One write of the consumer index makes room for a whole ring of them. */
static void test_waiting_events(void)
{
    const unsigned log_events = 10;
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    SimHost *host = &sim->host[0];
    Drv *drv = host->drv;
    DrvQpInit init = { .log_entries = 1 };
    struct qhca_event event;
    DrvPd *pd;

    drv->log_eq_entries = log_events;
    sim_start(sim);
    pd = drv_context_new(drv);
    init.srq = drv_srq_new(pd, 1, 0, NULL);
    init.send_cq = init.recv_cq = drv_cq_new(pd, 1);
    for (unsigned i = 0; i < 2U << log_events; i++) {
        DRV_OK(drv_qp_move(drv_qp_new(pd, init), QHCA_QPS_ERR));
    }
    for (unsigned lap = 0; lap < 2; lap++) {
        for (unsigned i = 0; i < 1U << log_events; i++) {
            g_assert_true(drv_ring_pop(&drv->eq[QHCA_ASYNC_EQ], &event));
        }
        EXPECT_BOUNDED(host,
                       drv_reg_write(drv, QHCA_REG_EQ_CONSUMER(QHCA_ASYNC_EQ),
                                     drv->eq[QHCA_ASYNC_EQ].index));
        run_in_slices(host);
    }
    DRV_EXPECT_NO_EVENT(drv, QHCA_ASYNC_EQ);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/slices/largest-regions", test_largest_regions);
    g_test_add_func("/slices/many-middling-regions",
                    test_many_middling_regions);
    g_test_add_func("/slices/lists-that-are-not-kept",
                    test_lists_that_are_not_kept);
    g_test_add_func("/slices/short-commands-finish-at-once",
                    test_short_commands_finish_at_once);
    g_test_add_func("/slices/traffic-goes-on", test_traffic_goes_on);
    g_test_add_func("/slices/saved-after-any-slice",
                    test_saved_after_any_slice);
    g_test_add_func("/slices/late-failure-changes-nothing",
                    test_late_failure_changes_nothing);
    g_test_add_func("/slices/reset-in-the-middle", test_reset_in_the_middle);
    g_test_add_func("/slices/event", test_event);
    g_test_add_func("/slices/unmapping", test_unmapping);
    g_test_add_func("/slices/destroying-a-page-table",
                    test_destroying_a_page_table);
    g_test_add_func("/slices/waiting-events", test_waiting_events);
    return g_test_run();
}
