/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand paging on the mlx5 face, with the test in the place of mlx5_ib. */
#include "face/mlx5/mlx5.h"
#include "memory/indirect.h"
#include "mlx5-fixture.h"
#include "scene.h"

#define PAGES 16U
#define BYTES (PAGES * DRV_PAGE)
#define BOTH (QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE)
/* Of a directory. Linux has slots of 1 GiB, and as many. */
#define SLOT_SHIFT 16
#define SLOTS (1U << 17)
#define SLOT 70000U

G_STATIC_ASSERT(BYTES == 1 << SLOT_SHIFT);

/* End b has an on-demand region with no page yet, and an EQ for its faults. */
typedef struct Stage {
    Pair *p;
    MlxEq *eq;
    DrvMr mr;
} Stage;

static const uint64_t no_pages[PAGES];

static DrvMr absent_region(const End *end, uint64_t iova, bool spans_list)
{
    DrvMr mr = { drv_buf_new(end->drv, BYTES, 0),
                 mlx_key_make(mlx_free_key_cmd(mlx_kernel_pd(end->drv), PAGES)),
                 iova };
    MlxUmr umr = mlx_umr_register(end->pd, mr.key, mr.buf, DRV_ACCESS_ALL);

    umr.iova = iova;
    umr.pages = no_pages;
    umr.on_demand = true;
    umr.spans_list = spans_list;
    umr.length = spans_list ? 0 : BYTES;
    DRV_OK(mlx_change_key(end, umr));
    return mr;
}

static Stage stage_with(QhcaConfig config)
{
    Stage s = { pair_new_on(2, config) };

    pair_reconnect(s.p);
    s.eq = mlx_paging_eq_new(s.p->b.drv);
    s.mr = absent_region(&s.p->b, DRV_IOVA, false);
    return s;
}

static Stage stage_new(void)
{
    return stage_with(fixture_mlx5_config());
}

static void stage_clear(Stage *s)
{
    pair_free(s->p);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

/* Gives the first @count pages these flags, and takes the others away. */
static void map(const Stage *s, const DrvMr *mr, unsigned count, uint64_t flags)
{
    MlxUmr umr = mlx_umr_update(s->p->b.drv, mr->key, 0, PAGES);
    uint64_t pages[PAGES] = { 0 };

    for (unsigned i = 0; i < count; i++) {
        pages[i] = mr->buf->pages[i] | flags;
    }
    umr.pages = pages;
    DRV_OK(mlx_change_key(&s->p->b, umr));
}

static MlxPageFault next_fault(const Stage *s, uint32_t key, uint64_t iova,
                               uint8_t type)
{
    MlxPageFault fault;

    sim_settle(s->p->sim);
    g_assert_true(mlx_poll_page_fault(s->eq, &fault));
    g_assert_cmphex(fault.qpn, ==, s->p->b.qp->number);
    g_assert_cmphex(fault.key, ==, key);
    g_assert_cmphex(fault.iova, ==, iova);
    g_assert_cmphex(fault.type, ==, type | MLX5_PFAULT_RDMA);
    MLX_EXPECT_NO_EVENT(s->eq);
    return fault;
}

static void resume(const Stage *s, MlxPageFault fault, bool failed)
{
    DRV_OK(mlx_run(mlx_resume_cmd(s->p->b.drv, &fault, failed)));
}

static void peer_writes(const Stage *s, const DrvMr *mr, uint64_t at,
                        uint32_t length)
{
    MLX_POST(s->p->a.qp, WRITE, .id = 1, .remote = drv_remote(mr, at),
             .sge = drv_sge(s->p->a.mr, 0, length));
}

static void test_responder(void)
{
    g_auto(Stage) s = stage_new();
    MlxPageFault fault;

    map(&s, &s.mr, 3, BOTH);
    peer_writes(&s, &s.mr, 100, BYTES - 100);
    fault =
        next_fault(&s, s.mr.key, DRV_IOVA + 3 * DRV_PAGE, MLX5_PFAULT_WRITE);
    g_assert_cmpuint(fault.length, ==, BYTES - 3 * DRV_PAGE);
    MLX_EXPECT_NO_EVENT(s.p->b.drv->mlx->events);
    DRV_EXPECT_NONE(s.p->a.qp->send_cq);
    state_check_round_trip(s.p->b.host);
    map(&s, &s.mr, PAGES, BOTH);
    resume(&s, fault, false);
    DRV_EXPECT(s.p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(s.mr.buf, 100, BYTES - 100, PATTERN);
}

static void test_requester(void)
{
    g_auto(Stage) s = stage_new();
    MlxPageFault fault;

    drv_fill(s.mr.buf, 0, BYTES, 7);
    MLX_POST(s.p->b.qp, WRITE, .id = 1, .remote = drv_remote(s.p->a.mr, 0),
             .sge = drv_sge(&s.mr, 0, BYTES));
    fault = next_fault(&s, s.mr.key, DRV_IOVA, MLX5_PFAULT_REQUESTOR);
    map(&s, &s.mr, PAGES, QHCA_PAGE_PRESENT);
    resume(&s, fault, false);
    DRV_EXPECT(s.p->b.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(s.p->a.mr->buf, 0, BYTES, 7);
}

static void test_read_only_page_is_not_written(void)
{
    g_auto(Stage) s = stage_new();

    map(&s, &s.mr, PAGES, QHCA_PAGE_PRESENT);
    peer_writes(&s, &s.mr, 0, 8);
    next_fault(&s, s.mr.key, DRV_IOVA, MLX5_PFAULT_WRITE);
    DRV_EXPECT_BYTES(s.mr.buf, 0, 8, 0);
}

static void test_page_that_was_taken_is_not_touched(void)
{
    g_auto(Stage) s = stage_new();

    map(&s, &s.mr, PAGES, BOTH);
    mlx_check_reaches(s.p, &s.mr);
    map(&s, &s.mr, 0, 0);
    drv_fill(s.mr.buf, 0, BYTES, 0);
    peer_writes(&s, &s.mr, 0, BYTES);
    next_fault(&s, s.mr.key, DRV_IOVA, MLX5_PFAULT_WRITE);
    DRV_EXPECT_BYTES(s.mr.buf, 0, BYTES, 0);
}

/* Loads 8 KiB more into a key of the kernel's PD. */
static enum qhca_reason grow(const Stage *s, MlxUmr *umr)
{
    static const uint64_t chunk[1024];
    enum qhca_reason reason;

    umr->pages = chunk;
    umr->count = G_N_ELEMENTS(chunk);
    reason = mlx_change_key(&s->p->b, *umr);
    umr->first_page += reason ? 0 : umr->count;
    return reason;
}

/* Linux frees the pages whether or not the card lets go of them. */
static void test_full_card_gives_pages_up(void)
{
    const uint64_t all = 1 << 20;
    QhcaConfig config = fixture_mlx5_config();
    g_auto(Stage) s = { 0 };
    Drv *drv;
    MlxUmr umr;

    config.memory_mib = 1;
    s = stage_with(config);
    drv = s.p->b.drv;
    map(&s, &s.mr, PAGES, BOTH);

    /* So Linux loads a process's list. Only a valid key gets the reserve. */
    umr = mlx_umr_update(
        drv, mlx_key_make(mlx_free_key_cmd(mlx_kernel_pd(drv), all)), 0, 0);
    umr.flags = 0;
    while (!grow(&s, &umr)) {
    }
    g_assert_cmpuint(card_memory(s.p->b.host), <=, all - all / 16);
    umr.mask = MLX5_MKEY_MASK_FREE;
    while (!grow(&s, &umr)) {
    }
    g_assert_cmpuint(card_memory(s.p->b.host), >, all - all / 16);

    map(&s, &s.mr, 0, 0);
    peer_writes(&s, &s.mr, 0, 8);
    next_fault(&s, s.mr.key, DRV_IOVA, MLX5_PFAULT_WRITE);
    DRV_OK(mlx_change_key(&s.p->b, mlx_umr_revoke(drv, s.mr.key)));
}

static void test_driver_has_no_page(void)
{
    g_auto(Stage) s = stage_new();

    peer_writes(&s, &s.mr, 0, 8);
    resume(&s, next_fault(&s, s.mr.key, DRV_IOVA, MLX5_PFAULT_WRITE), true);
    DRV_EXPECT(s.p->a.qp->send_cq, 1, REM_ACCESS_ERR);
    g_assert_cmpuint(SIM_REFUSALS(s.p->b.host, PAGE_FAULT_FAILED), ==, 1);
}

static void test_late_answer(void)
{
    g_auto(Stage) s = stage_new();
    MlxPageFault fault;

    peer_writes(&s, &s.mr, 0, 8);
    fault = next_fault(&s, s.mr.key, DRV_IOVA, MLX5_PFAULT_WRITE);
    DRV_OK(MLX_ON(s.p->b.drv, DESTROY_QP, s.p->b.qp->number));
    resume(&s, fault, false);
}

/* The EQ is full, so a fault waits in the card. */
static void test_waiting_event(void)
{
    g_auto(Stage) s = stage_new();
    SimHost *host = s.p->b.host;
    QhcaEq *eq = &host->card->eqs[QHCA_MLX5_PAGING_EQ];

    eq->consumer -= eq->ring->entries;
    peer_writes(&s, &s.mr, 0, 8);
    MLX_EXPECT_NO_EVENT(s.eq);
    state_check_round_trip(host);
    g_assert_cmpuint(host->card->eqs[QHCA_MLX5_PAGING_EQ].waiting.length, ==,
                     1);
    DRV_OK(MLX_ON(host->drv, DESTROY_QP, s.p->b.qp->number));
    g_assert_cmpuint(host->card->eqs[QHCA_MLX5_PAGING_EQ].waiting.length, ==,
                     0);
}

static void test_needs_its_own_eq(void)
{
    g_auto(Stage) s = stage_new();
    Drv *drv = s.p->b.drv;
    uint64_t faults = 1U << MLX5_EVENT_TYPE_PAGE_FAULT;
    MlxEq eq;

    DRV_REFUSED(mlx_run(mlx_eq_prepare(drv, faults, 0, &eq)), CMD_OBJECT_BUSY);
    DRV_OK(MLX_ON(drv, DESTROY_EQ, s.eq->number));
    DRV_REFUSED(mlx_run(mlx_eq_prepare(
                    drv, faults | 1U << MLX5_EVENT_TYPE_COMM_EST, 0, &eq)),
                FEATURE_DISABLED);
    EXPECT_WRITE_REFUSED(s.p, &s.mr, 0, PAGE_FAULT_FAILED);
}

static void test_properties(void)
{
    QhcaConfig config = fixture_mlx5_config();
    const uint8_t *caps;
    Stage s;

    config.max_list_pages = (1 << 18) - 1;
    s = stage_with(config);
    caps = mlx_caps(s.p->b.drv, MLX5_CAP_GENERAL);
    EXPECT_FIELD(cmd_hca_cap, caps, pg, 1);
    EXPECT_FIELD(cmd_hca_cap, caps, fixed_buffer_size, 0);
    stage_clear(&s);

    config.features &= ~(uint64_t)QHCA_FEATURE_ODP;
    s = stage_with(config);
    EXPECT_FIELD(cmd_hca_cap, mlx_caps(s.p->b.drv, MLX5_CAP_GENERAL), pg, 0);
    EXPECT_WRITE_REFUSED(s.p, &s.mr, 0, PAGE_FAULT_FAILED);
    DRV_REFUSED(
        mlx_run(mlx_indirect_key_cmd(s.p->b.pd, MLX5_MKC_ACCESS_MODE_KSM, 4)),
        FEATURE_DISABLED);
    stage_clear(&s);
}

/* As mlx5_ib makes an implicit region: all slots empty, and no length. */
static MlxUmr directory_registration(const Stage *s, uint32_t slots)
{
    Drv *drv = s->p->b.drv;
    uint32_t key = mlx_key_make(mlx_indirect_key_cmd(
        mlx_kernel_pd(drv), MLX5_MKC_ACCESS_MODE_KSM, slots));
    MlxUmr umr = mlx_umr_list(drv, key, 0, NULL, 0, DRV_ACCESS_ALL);

    umr.mask |= MLX5_MKEY_MASK_PD;
    umr.pd = s->p->b.pd->number;
    umr.page_shift = SLOT_SHIFT;
    umr.spans_list = true;
    return umr;
}

static DrvMr directory_new(const Stage *s)
{
    MlxUmr umr = directory_registration(s, SLOTS);

    DRV_OK(mlx_change_key(&s->p->b, umr));
    return (DrvMr){ .key = umr.key };
}

static DrvMr child_new(const Stage *s, uint64_t slot)
{
    return absent_region(&s->p->b, slot << SLOT_SHIFT, true);
}

/*
 * Sets four slots, of which the first two may get a child. Linux 7 gives a slot
 * no length, as the first has here; earlier ones do.
 */
static enum qhca_reason set_slots(const Stage *s, const DrvMr *directory,
                                  uint32_t first, const DrvMr *a,
                                  const DrvMr *b)
{
    MlxCmd *cmd = mlx_cmd(s->p->b.drv, MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS, 0,
                          MLX5_BYTES(query_special_contexts_out));
    MlxUmr umr = mlx_umr_update(s->p->b.drv, directory->key, first, 4);
    struct qhca_sge slots[4];

    DRV_OK(mlx_run(cmd));
    for (unsigned i = 0; i < G_N_ELEMENTS(slots); i++) {
        const DrvMr *child = i == 0 ? a : i == 1 ? b : NULL;

        slots[i] = child ?
                       drv_sge(child, 0, i * BYTES) :
                       (struct qhca_sge){ 0, BYTES,
                                          MLX5_GET(query_special_contexts_out,
                                                   cmd->out, null_mkey) };
    }
    umr.keys = slots;
    return mlx_change_key(&s->p->b, umr);
}

/* The driver knows only the directory's key, so each fault names that. */
static void test_implicit(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr directory = directory_new(&s);
    DrvMr low = child_new(&s, SLOT);
    DrvMr high = child_new(&s, SLOT + 1);
    uint64_t start = high.iova - 1500;
    MlxPageFault fault;

    peer_writes(&s, &directory, start, 9000);
    fault = next_fault(&s, directory.key, start, MLX5_PFAULT_WRITE);
    map(&s, &low, PAGES, BOTH);
    DRV_OK(set_slots(&s, &directory, SLOT, &low, NULL));
    resume(&s, fault, false);
    fault = next_fault(&s, directory.key, high.iova, MLX5_PFAULT_WRITE);
    map(&s, &high, 1, BOTH);
    DRV_OK(set_slots(&s, &directory, SLOT, &low, &high));
    resume(&s, fault, false);
    fault =
        next_fault(&s, directory.key, high.iova + DRV_PAGE, MLX5_PFAULT_WRITE);
    state_check_round_trip(s.p->b.host);
    map(&s, &high, PAGES, BOTH);
    resume(&s, fault, false);
    DRV_EXPECT(s.p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(low.buf, BYTES - 1500, 1500, PATTERN);
    drv_check_bytes(G_STRLOC, high.buf, 0, 7500, PATTERN, 1500);
    EXPECT_WRITE_REFUSED(s.p, &directory, (uint64_t)SLOTS << SLOT_SHIFT,
                         KEY_OUT_OF_RANGE);
}

static void test_slots_change_alone(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr directory = directory_new(&s);
    const uint32_t slots[] = { SLOT, 0, SLOTS - 4, SLOT + 4, SLOT - 4 };
    DrvMr children[G_N_ELEMENTS(slots)];
    uint64_t memory;

    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++) {
        children[i] = child_new(&s, slots[i]);
        map(&s, &children[i], PAGES, BOTH);
        DRV_OK(set_slots(&s, &directory, slots[i], &children[i], NULL));
    }
    memory = card_memory(s.p->b.host);
    DRV_OK(set_slots(&s, &directory, SLOT, NULL, NULL));
    g_assert_cmpuint(card_memory(s.p->b.host), ==,
                     memory - QHCA_PRICE_KEY_ENTRY);
    for (size_t i = 1; i < G_N_ELEMENTS(slots); i++) {
        mlx_check_reaches(
            s.p, &(DrvMr){ children[i].buf, directory.key, children[i].iova });
    }
    peer_writes(&s, &directory, children[0].iova, 1);
    next_fault(&s, directory.key, children[0].iova, MLX5_PFAULT_WRITE);
}

static void test_bad_directories(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr directory = directory_new(&s);
    DrvMr child = child_new(&s, 0);
    DrvMr filled = { .key = mlx_key_make(mlx_filled_key_cmd(
                         s.p->b.pd, child.buf, DRV_ACCESS_ALL)),
                     .iova = DRV_IOVA };
    End stranger = end_new(s.p->b.host);
    MlxUmr umr = directory_registration(&s, SLOTS);

    DRV_REFUSED(set_slots(&s, &directory, SLOTS, &child, NULL),
                KEY_OUT_OF_RANGE);
    DRV_REFUSED(set_slots(&s, &directory, 0, &directory, NULL), KEY_WRONG_KIND);
    DRV_REFUSED(set_slots(&s, &directory, 0, &filled, NULL), KEY_WRONG_KIND);
    DRV_REFUSED(set_slots(&s, &directory, 0, stranger.mr, NULL), KEY_WRONG_PD);
    umr.page_shift = 11;
    DRV_REFUSED(mlx_change_key(&s.p->b, umr), WQE_MALFORMED);
    umr.page_shift = 47;
    DRV_REFUSED(mlx_change_key(&s.p->b, umr), WQE_MALFORMED);
    umr.page_shift = 46;
    DRV_OK(mlx_change_key(&s.p->b, umr));
}

static void test_most_entries(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr directory = directory_new(&s);
    MlxUmr umr =
        mlx_umr_update(s.p->b.drv, directory.key, 0, QHCA_MAX_KEY_ENTRIES / 2);
    struct qhca_sge *slots = drv_own(s.p->b.drv, umr.count * sizeof(*slots));

    for (uint32_t i = 0; i < umr.count; i++) {
        slots[i] = drv_sge(&s.mr, 0, BYTES);
    }
    umr.keys = slots;
    for (; umr.first_page < QHCA_MAX_KEY_ENTRIES; umr.first_page += umr.count) {
        DRV_OK(mlx_change_key(&s.p->b, umr));
    }
    DRV_REFUSED(set_slots(&s, &directory, SLOT, &s.mr, NULL), KEY_OUT_OF_RANGE);
}

static void test_saved_slots(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr directory = directory_new(&s);
    QhcaMpt *saved = qhca_mpt_find(s.p->b.host->card, directory.key);

    DRV_OK(set_slots(&s, &directory, SLOT, &s.mr, &s.mr));
    STATE_REFUSED(s.p->b.host, saved->indirect.entries[1].start, SLOT,
                  "out of order");
    STATE_REFUSED(s.p->b.host, saved->indirect.entries[1].start, SLOTS,
                  "exceeds its limit");
    STATE_REFUSED(s.p->b.host, saved->indirect.shift, 64, "cannot have");
}

/* Pages that come and go are no change of the region, so the window lives. */
static void test_window(void)
{
    g_auto(Stage) s = stage_new();
    struct qhca_sge range = drv_sge(&s.mr, DRV_PAGE, DRV_PAGE);
    DrvMr window = { .key = mlx_key_make(mlx_window_cmd(s.p->b.pd, 2)) };
    MlxPageFault fault;

    DRV_OK(mlx_umr(s.p->b.qp, mlx_umr_bind(window.key, 2, &range,
                                           QHCA_ACCESS_REMOTE_WRITE |
                                               QHCA_ACCESS_ZERO_BASED)));
    peer_writes(&s, &window, 8, 8);
    fault = next_fault(&s, s.mr.key, range.addr + 8, MLX5_PFAULT_WRITE);
    map(&s, &s.mr, PAGES, BOTH);
    resume(&s, fault, false);
    DRV_EXPECT(s.p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(s.mr.buf, DRV_PAGE + 8, 8, PATTERN);
}

/* Linux gives no length for an empty region either. */
static void test_empty_region_spans_nothing(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr empty = absent_region(&s.p->b, DRV_IOVA + 1, true);

    map(&s, &empty, 1, BOTH);
    EXPECT_WRITE_REFUSED(s.p, &empty, 0, KEY_OUT_OF_RANGE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-paging/responder", test_responder);
    g_test_add_func("/mlx5-paging/requester", test_requester);
    g_test_add_func("/mlx5-paging/read-only-page-is-not-written",
                    test_read_only_page_is_not_written);
    g_test_add_func("/mlx5-paging/page-that-was-taken-is-not-touched",
                    test_page_that_was_taken_is_not_touched);
    g_test_add_func("/mlx5-paging/full-card-gives-pages-up",
                    test_full_card_gives_pages_up);
    g_test_add_func("/mlx5-paging/driver-has-no-page", test_driver_has_no_page);
    g_test_add_func("/mlx5-paging/late-answer", test_late_answer);
    g_test_add_func("/mlx5-paging/waiting-event", test_waiting_event);
    g_test_add_func("/mlx5-paging/needs-its-own-eq", test_needs_its_own_eq);
    g_test_add_func("/mlx5-paging/properties", test_properties);
    g_test_add_func("/mlx5-paging/implicit", test_implicit);
    g_test_add_func("/mlx5-paging/slots-change-alone", test_slots_change_alone);
    g_test_add_func("/mlx5-paging/bad-directories", test_bad_directories);
    g_test_add_func("/mlx5-paging/most-entries", test_most_entries);
    g_test_add_func("/mlx5-paging/saved-slots", test_saved_slots);
    g_test_add_func("/mlx5-paging/window", test_window);
    g_test_add_func("/mlx5-paging/empty-region-spans-nothing",
                    test_empty_region_spans_nothing);
    return g_test_run();
}
