/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys that work requests change: windows and fast registration. */
#include "fixture.h"

#define START 1000
#define SPAN 5000

static struct qhca_wqe_bind binding(const DrvMr *mr, uint32_t window)
{
    return (struct qhca_wqe_bind){ mr->iova + START, SPAN, drv_next_key(window),
                                   mr->key, QHCA_ACCESS_REMOTE_WRITE };
}

/* Through the QP of b. Returns the new key. */
static uint32_t bind_window(Pair *p, struct qhca_wqe_bind segment)
{
    DRV_POST(p->b.qp, BIND_MW, .bind = segment);
    DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
    return segment.new_key;
}

static void invalidate(DrvQp *qp, uint32_t key)
{
    DRV_POST(qp, LOCAL_INV, .invalidate_key = key);
    DRV_EXPECT(qp->send_cq, 0, SUCCESS);
}

/* The work fails, and b gets a new connection. */
static void check_fails(const char *where, Pair *p, DrvWr wr,
                        enum qhca_reason reason)
{
    struct qhca_cqe cqe;

    drv_post(p->b.qp, &wr);
    g_assert_true(drv_wait(p->b.qp->send_cq, &cqe));
    drv_check_reason(where, cqe.reason, reason);
    g_assert_cmpuint(cqe.status, !=, QHCA_WC_SUCCESS);
    g_assert_true(wr.opcode != QHCA_WQE_BIND_MW ||
                  cqe.status == QHCA_WC_MW_BIND_ERR);
    ends_connect(&p->a, &p->b,
                 (DrvQpInit){ .flags = wr.opcode == QHCA_WQE_REG_MR ?
                                           QHCA_QUEUE_PRIVILEGED :
                                           0 },
                 drv_default_attr());
}

#define FAILS(p, REASON, OPCODE, ...)                                \
    check_fails(G_STRLOC, p,                                         \
                (DrvWr){ .opcode = QHCA_WQE_##OPCODE, __VA_ARGS__ }, \
                QHCA_REASON_##REASON)
#define WRITES(p, key, addr, length, STATUS)                \
    do {                                                    \
        DRV_POST((p)->a.qp, WRITE, .remote = { addr, key }, \
                 .sge = drv_sge((p)->a.mr, 0, length));     \
        DRV_EXPECT((p)->a.qp->send_cq, 0, STATUS);          \
    } while (0)

static void test_range_and_rights(void)
{
    for (unsigned type = 1; type <= 2; type++) {
        g_autoptr(Pair) p = pair_new();
        /* The region itself has no remote right. */
        DrvMr *mr =
            drv_mr_register(p->b.pd, p->b.mr->buf,
                            QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_MW_BIND);
        const struct {
            enum qhca_wqe_opcode opcode;
            int at;
            uint32_t length;
            enum qhca_cqe_status status;
        } cases[] = {
            { QHCA_WQE_WRITE, 0, SPAN, QHCA_WC_SUCCESS },
            { QHCA_WQE_WRITE, -1, 2, QHCA_WC_REM_ACCESS_ERR },
            { QHCA_WQE_WRITE, 1, SPAN, QHCA_WC_REM_ACCESS_ERR },
            { QHCA_WQE_READ, 0, 8, QHCA_WC_REM_ACCESS_ERR },
            { QHCA_WQE_FETCH_ADD, 0, 8, QHCA_WC_REM_ACCESS_ERR },
        };

        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
            DrvWr wr = { cases[i].opcode, i,
                         .remote = drv_remote(mr, START + cases[i].at),
                         .sge = drv_sge(p->a.mr, 0, cases[i].length) };

            pair_reconnect(p);
            wr.remote.rkey =
                bind_window(p, binding(mr, drv_mw_new(p->b.pd, type)));
            drv_post(p->a.qp, &wr);
            drv_check_cqe(G_STRLOC, p->a.qp->send_cq, i, cases[i].status);
        }
        DRV_EXPECT_BYTES(mr->buf, 0, START, 0);
        DRV_EXPECT_BYTES(mr->buf, START, SPAN, PATTERN);
        DRV_EXPECT_BYTES(mr->buf, START + SPAN, MTU, 0);
    }
}

static void test_bad_binds(void)
{
    for (unsigned type = 1; type <= 2; type++) {
        g_autoptr(Pair) p = pair_new_rc();
        DrvBuf *buf = p->b.mr->buf;
        DrvPd *other = drv_pd_new(p->b.drv, p->b.pd->uar);
        const struct qhca_wqe_bind good =
            binding(p->b.mr, drv_mw_new(p->b.pd, type));
        struct qhca_wqe_bind bad;

#define TRY(change, REASON)                     \
    do {                                        \
        bad = good;                             \
        bad.change;                             \
        FAILS(p, REASON, BIND_MW, .bind = bad); \
    } while (0)
        TRY(mr_key = 0, KEY_UNKNOWN);
        TRY(mr_key ^= 1, KEY_UNKNOWN);
        TRY(mr_key = drv_mr_register(other, buf, DRV_ACCESS_ALL)->key,
            KEY_WRONG_PD);
        TRY(mr_key = drv_mr_register(p->b.pd, buf,
                                     DRV_ACCESS_ALL & ~QHCA_ACCESS_MW_BIND)
                         ->key,
            KEY_NO_RIGHTS);
        TRY(mr_key = drv_mr_register(p->b.pd, buf, QHCA_ACCESS_MW_BIND)->key,
            KEY_NO_RIGHTS);
        TRY(mr_key = bind_window(p, binding(p->b.mr, drv_mw_new(p->b.pd, 1))),
            KEY_WRONG_KIND);
        TRY(new_key = drv_mw_new(other, type), KEY_WRONG_PD);
        TRY(new_key = p->b.mr->key, KEY_WRONG_KIND);
        TRY(new_key ^= 1U << 31, KEY_UNKNOWN);
        TRY(addr -= START + 1, KEY_OUT_OF_RANGE);
        TRY(length = MR_BYTES - START + 1, KEY_OUT_OF_RANGE);
        TRY(length = UINT64_MAX, KEY_OUT_OF_RANGE);
        TRY(access |= QHCA_ACCESS_MW_BIND, BIND_INVALID);
        if (type == 1) {
            TRY(access |= QHCA_ACCESS_ZERO_BASED, BIND_INVALID);
        }
#undef TRY
        WRITES(p, good.new_key, good.addr, 8, REM_ACCESS_ERR);
        DRV_EXPECT_BYTES(buf, START, 8, 0);
    }
}

static void test_unbound(void)
{
    for (unsigned type = 1; type <= 2; type++) {
        g_autoptr(Pair) p = pair_new_rc();

        WRITES(p, drv_mw_new(p->b.pd, type), 0, 1, REM_ACCESS_ERR);
    }
}

static void test_no_lkey(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    uint32_t key = bind_window(p, binding(p->b.mr, drv_mw_new(p->b.pd, 1)));

    FAILS(p, KEY_WRONG_KIND, WRITE, .remote = drv_remote(p->a.mr, 0),
          .sge = { DRV_IOVA + START, 8, key });
}

static void test_type1(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvPd *own = p->b.pd;
    struct qhca_wqe_bind second;
    uint32_t key = bind_window(p, binding(p->b.mr, drv_mw_new(own, 1)));

    /* Any QP of its PD will do, and no other. */
    p->b.pd = drv_pd_new(p->b.drv, own->uar);
    pair_reconnect(p);
    EXPECT_COUNTED(p->b.drv, KEY_WRONG_PD,
                   WRITES(p, key, DRV_IOVA + START, 8, REM_ACCESS_ERR));
    p->b.pd = own;
    pair_reconnect(p);
    WRITES(p, key, DRV_IOVA + START, 8, SUCCESS);
    FAILS(p, KEY_WRONG_KIND, LOCAL_INV, .invalidate_key = key);

    second = binding(drv_mr_new(own, MR_BYTES, DRV_ACCESS_ALL), key);
    bind_window(p, second);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_MR, p->b.mr->key));
    WRITES(p, second.new_key, second.addr, 8, SUCCESS);
    WRITES(p, key, second.addr, 8, REM_ACCESS_ERR);

    pair_reconnect(p);
    key = bind_window(p, (struct qhca_wqe_bind){ .new_key = second.new_key });
    WRITES(p, key, second.addr, 8, REM_ACCESS_ERR);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_MR, second.mr_key));
}

static void test_type2(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    Pair binder = *p;
    struct qhca_wqe_bind segment = binding(p->b.mr, drv_mw_new(p->b.pd, 2));
    uint32_t key;

    segment.access |= QHCA_ACCESS_ZERO_BASED;
    key = bind_window(p, segment);
    pair_reconnect(p);
    EXPECT_COUNTED(p->b.drv, KEY_WRONG_QP,
                   WRITES(p, key, 0, 8, REM_ACCESS_ERR));
    pair_reconnect(p);
    FAILS(p, KEY_STILL_VALID, BIND_MW, .bind = binding(p->b.mr, key));
    FAILS(p, KEY_UNKNOWN, LOCAL_INV, .invalidate_key = drv_next_key(key));
    FAILS(p, KEY_WRONG_QP, LOCAL_INV, .invalidate_key = key);
    DRV_POST(p->a.qp, SEND_INV, .invalidate_key = key);
    drv_post_recv_list(p->b.qp, 0, NULL, 0);
    EXPECT_COUNTED(p->b.drv, KEY_WRONG_QP, sim_settle(p->sim));

    WRITES(&binder, key, 0, SPAN, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, START, SPAN, PATTERN);
    invalidate(binder.b.qp, key);
    key = bind_window(&binder, binding(p->b.mr, key));
    WRITES(&binder, key, DRV_IOVA + START, 8, SUCCESS);
    invalidate(binder.b.qp, key);
    EXPECT_COUNTED(p->b.drv, KEY_NOT_VALID,
                   WRITES(&binder, key, DRV_IOVA + START, 8, REM_ACCESS_ERR));
}

static void test_pins_region(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    Drv *drv = p->b.drv;
    struct qhca_cmd_create_mr replace = drv_mr_cmd(p->b.pd, p->b.mr->buf, 0);
    uint32_t first = bind_window(p, binding(p->b.mr, drv_mw_new(p->b.pd, 1)));
    uint32_t second = bind_window(p, binding(p->b.mr, drv_mw_new(p->b.pd, 2)));

    replace.old_key = p->b.mr->key;
    g_assert_cmpint(DRV_MAKE(drv, REPLACE_MR, &replace, NULL), !=, QHCA_OK);
    g_assert_cmpuint(drv->status, ==, QHCA_CMD_BUSY);
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_FREE_MW, first));
    g_assert_cmpint(drv_cmd_on(drv, QHCA_CMD_DESTROY_MR, p->b.mr->key), !=,
                    QHCA_OK);
    g_assert_cmpuint(drv->status, ==, QHCA_CMD_BUSY);
    invalidate(p->b.qp, second);
    DRV_OK(drv_cmd_on(drv, QHCA_CMD_DESTROY_MR, p->b.mr->key));
}

static void test_type2_outlives_its_qp(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    uint32_t key = bind_window(p, binding(p->b.mr, drv_mw_new(p->b.pd, 2)));

    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_QP, p->b.qp->number));
    pair_reconnect(p);
    WRITES(p, key, DRV_IOVA + START, 8, REM_ACCESS_ERR);
    pair_reconnect(p);
    FAILS(p, KEY_WRONG_QP, LOCAL_INV, .invalidate_key = key);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_FREE_MW, key));
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_MR, p->b.mr->key));
}

/* The bind must not run again when the requests around it are resent. */
static void test_bind_runs_once(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    struct qhca_wqe_bind segment = binding(p->b.mr, drv_mw_new(p->b.pd, 2));

    drop_frames(p->b.host, 0x3);
    DRV_POST(p->b.qp, WRITE, .id = 0);
    DRV_POST(p->b.qp, BIND_MW, .id = 1, .bind = segment);
    DRV_POST(p->b.qp, WRITE, .id = 2);
    for (unsigned id = 0; id < 3; id++) {
        DRV_EXPECT(p->b.qp->send_cq, id, SUCCESS);
    }
    WRITES(p, segment.new_key, segment.addr, 8, SUCCESS);
}

static Pair *pair_new_kernel(void)
{
    Pair *p = pair_new();

    ends_connect(&p->a, &p->b, (DrvQpInit){ .flags = QHCA_QUEUE_PRIVILEGED },
                 drv_default_attr());
    return p;
}

static DrvMr fast_register(Pair *p, uint32_t old_key, uint32_t access)
{
    DrvBuf *buf = drv_buf_new(p->b.drv, SPAN, 4000);
    struct qhca_wqe_reg reg = drv_reg(buf, drv_next_key(old_key), access);

    DRV_POST(p->b.qp, REG_MR, .reg = reg);
    DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
    /* The card has its own copy of the list by now. */
    drv_mem_write(p->b.drv, reg.pages_addr, (uint64_t[]){ SIM_NO_RAM }, 8);
    return (DrvMr){ buf, reg.new_key, reg.iova };
}

static void test_fast_registration(void)
{
    g_autoptr(Pair) p = pair_new_kernel();
    DrvMr mr = { .key = drv_fast_mr_new(p->b.pd, 3) };
    struct qhca_cqe cqe;

    for (unsigned round = 0; round < 2; round++) {
        mr = fast_register(p, mr.key,
                           QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_REMOTE_WRITE);
        WRITES(p, mr.key, mr.iova, SPAN, SUCCESS);
        DRV_EXPECT_BYTES(mr.buf, 0, SPAN, PATTERN);
        drv_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, SPAN));
        DRV_POST(p->a.qp, SEND_INV, .invalidate_key = mr.key,
                 .sge = drv_sge(p->a.mr, 0, round ? SPAN : 1));
        DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
        cqe = DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
        g_assert_true(cqe.flags & QHCA_CQE_WITH_INV);
        g_assert_cmphex(cqe.invalidated_key, ==, mr.key);
    }
    EXPECT_COUNTED(p->b.drv, KEY_NOT_VALID,
                   WRITES(p, mr.key, mr.iova, 8, REM_ACCESS_ERR));
}

/* As the storage targets post it: in one go, with no fence. */
static void test_register_read_invalidate(void)
{
    g_autoptr(Pair) p = pair_new_kernel();
    DrvBuf *buf = drv_buf_new(p->b.drv, SPAN, 8);
    struct qhca_wqe_reg reg =
        drv_reg(buf, drv_fast_mr_new(p->b.pd, 2), QHCA_ACCESS_LOCAL_WRITE);
    struct qhca_sge sge = { reg.iova, SPAN, reg.new_key };

    drop_frames(p->a.host, 0x2);
    DRV_POST(p->b.qp, REG_MR, .unsignaled = true, .reg = reg);
    DRV_POST(p->b.qp, READ_INV, .remote = drv_remote(p->a.mr, 0), .sge = sge);
    DRV_EXPECT(p->b.qp->send_cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(buf, 0, SPAN, PATTERN);

    /* The invalidation must not take the pages from under a resent WRITE. */
    drop_frames(p->b.host, 0x2);
    DRV_POST(p->b.qp, REG_MR, .unsignaled = true, .reg = reg);
    DRV_POST(p->b.qp, WRITE, .unsignaled = true,
             .remote = drv_remote(p->a.mr, SPAN), .sge = sge);
    invalidate(p->b.qp, reg.new_key);
    DRV_EXPECT_BYTES(p->a.mr->buf, SPAN, SPAN, PATTERN);
    FAILS(p, KEY_NOT_VALID, SEND, .sge = sge);
}

static void test_no_remap_while_valid(void)
{
    g_autoptr(Pair) p = pair_new_kernel();
    DrvMr mr = fast_register(p, drv_fast_mr_new(p->b.pd, 3),
                             DRV_ACCESS_ALL & ~QHCA_ACCESS_MW_BIND);
    DrvBuf *other = drv_buf_new(p->b.drv, SPAN, 4000);

    FAILS(p, KEY_STILL_VALID, REG_MR,
          .reg = drv_reg(other, mr.key, QHCA_ACCESS_LOCAL_WRITE));
    WRITES(p, mr.key, mr.iova, SPAN, SUCCESS);
    DRV_EXPECT_BYTES(mr.buf, 0, SPAN, PATTERN);
}

static void test_bad_registrations(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    const struct qhca_wqe_reg good =
        drv_reg(drv_buf_new(p->b.drv, 2 * DRV_PAGE, 0),
                drv_fast_mr_new(p->b.pd, 2), QHCA_ACCESS_LOCAL_WRITE);
    struct qhca_wqe_reg bad;

    FAILS(p, WQE_NOT_PRIVILEGED, REG_MR, .reg = good);
#define TRY(change, REASON)                   \
    do {                                      \
        bad = good;                           \
        bad.change;                           \
        FAILS(p, REASON, REG_MR, .reg = bad); \
    } while (0)
    TRY(new_key = p->b.mr->key, KEY_WRONG_KIND);
    TRY(new_key = drv_fast_mr_new(drv_pd_new(p->b.drv, p->b.pd->uar), 2),
        KEY_WRONG_PD);
    TRY(length++, KEY_OUT_OF_RANGE);
    TRY(iova++, KEY_OUT_OF_RANGE);
    TRY(length = UINT64_MAX, WQE_MALFORMED);
    TRY(page_shift = 64, WQE_MALFORMED);
    TRY(access = QHCA_ACCESS_REMOTE_WRITE, WQE_MALFORMED);
    TRY(pages_addr = SIM_NO_RAM, DMA_FAILED);
#undef TRY
    FAILS(p, KEY_NOT_VALID, SEND, .sge = { good.iova, 8, good.new_key });
}

static void test_bad_invalidations(void)
{
    g_autoptr(Pair) p = pair_new_kernel();
    DrvMr mr = fast_register(p, drv_fast_mr_new(p->b.pd, 3),
                             DRV_ACCESS_ALL & ~QHCA_ACCESS_MW_BIND);
    DrvMr local =
        fast_register(p, drv_fast_mr_new(p->b.pd, 3), QHCA_ACCESS_LOCAL_WRITE);
    Pair owner = *p;
    const struct {
        DrvPd *pd;
        uint32_t key;
    } cases[] = {
        { drv_pd_new(p->b.drv, p->b.pd->uar), mr.key },
        { p->b.pd, drv_next_key(mr.key) },
        { p->b.pd, p->b.mr->key },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct qhca_cqe cqe;

        p->b.pd = cases[i].pd;
        pair_reconnect(p);
        DRV_POST(p->b.qp, LOCAL_INV, .invalidate_key = cases[i].key);
        g_assert_true(drv_wait(p->b.qp->send_cq, &cqe) &&
                      cqe.status != QHCA_WC_SUCCESS);
        pair_reconnect(p);
        drv_post_recv_list(p->b.qp, 1, NULL, 0);
        DRV_POST(p->a.qp, SEND_INV, .invalidate_key = cases[i].key);
        g_assert_true(drv_wait(p->b.qp->recv_cq, &cqe) &&
                      cqe.status != QHCA_WC_SUCCESS);
        g_assert_true(drv_wait(p->a.qp->send_cq, &cqe) &&
                      cqe.status != QHCA_WC_SUCCESS);
    }
    /* A peer may end only an access that it was given. */
    pair_reconnect(p);
    drv_post_recv_list(p->b.qp, 1, NULL, 0);
    DRV_POST(p->a.qp, SEND_INV, .invalidate_key = local.key);
    EXPECT_FAILURE(p->b.qp->recv_cq, 1, LOC_ACCESS_ERR, KEY_NO_RIGHTS);

    WRITES(&owner, mr.key, mr.iova, 8, SUCCESS);
    pair_check_works(&owner);
    invalidate(owner.b.qp, local.key);
}

static void test_pins_fast_region(void)
{
    g_autoptr(Pair) p = pair_new_kernel();
    DrvMr mr = fast_register(p, drv_fast_mr_new(p->b.pd, 3), DRV_ACCESS_ALL);
    struct qhca_wqe_bind segment = binding(&mr, drv_mw_new(p->b.pd, 1));

    segment.length = 8;
    bind_window(p, segment);
    FAILS(p, KEY_HAS_WINDOWS, LOCAL_INV, .invalidate_key = mr.key);
    WRITES(p, segment.new_key, segment.addr, 8, SUCCESS);
    DRV_EXPECT_BYTES(mr.buf, START, 8, PATTERN);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/windows/range-and-rights", test_range_and_rights);
    g_test_add_func("/windows/bad-binds", test_bad_binds);
    g_test_add_func("/windows/unbound", test_unbound);
    g_test_add_func("/windows/no-lkey", test_no_lkey);
    g_test_add_func("/windows/type1", test_type1);
    g_test_add_func("/windows/type2", test_type2);
    g_test_add_func("/windows/pins-region", test_pins_region);
    g_test_add_func("/windows/type2-outlives-its-qp",
                    test_type2_outlives_its_qp);
    g_test_add_func("/windows/bind-runs-once", test_bind_runs_once);
    g_test_add_func("/windows/fast-registration", test_fast_registration);
    g_test_add_func("/windows/register-read-invalidate",
                    test_register_read_invalidate);
    g_test_add_func("/windows/no-remap-while-valid", test_no_remap_while_valid);
    g_test_add_func("/windows/bad-registrations", test_bad_registrations);
    g_test_add_func("/windows/bad-invalidations", test_bad_invalidations);
    g_test_add_func("/windows/pins-fast-region", test_pins_fast_region);
    return g_test_run();
}
