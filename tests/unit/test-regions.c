/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The smallest region, of no bytes, and the largest: the global rkey. */
#include "scene.h"

#define GLOBAL_ACCESS (QHCA_ACCESS_LOCAL_WRITE | DRV_ACCESS_REMOTE)

/* With an offset in its page, a driver may list that page or none. */
static void check_empty_region(uint32_t pages)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvBuf *buf = drv_buf_new(p->b.drv, 64, 100);
    struct qhca_cmd_create_mr cmd = drv_mr_cmd(p->b.pd, buf, DRV_ACCESS_ALL);
    DrvMr *empty;

    cmd.length = 0;
    cmd.pages.count = pages;
    empty = drv_mr_make(p->b.pd, &cmd, buf);
    state_migrate(p->b.host, QHCA_LOAD_HANDOVER);
    DRV_POST(p->a.qp, WRITE, .remote = drv_remote(empty, 0));
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, 1),
             .remote = drv_remote(empty, 0));
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_ACCESS_ERR);
    g_assert_cmpuint(DRV_REFUSALS(p->b.drv, KEY_OUT_OF_RANGE), ==, 1);
    DRV_EXPECT_BYTES(buf, 0, 64, 0);

    pair_reconnect(p);
    DRV_POST(p->b.qp, WRITE, .sge = drv_sge(empty, 0, 1),
             .remote = drv_remote(p->a.mr, 0));
    EXPECT_FAILURE(p->b.qp->send_cq, 0, LOC_PROT_ERR, KEY_OUT_OF_RANGE);
    DRV_OK(drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_MR, empty->key));
}

static void test_empty(void)
{
    check_empty_region(0);
    check_empty_region(1);
}

static DrvPd *kernel_pd_new(Drv *drv)
{
    return drv_pd_new(drv, drv_uar_new(drv, QHCA_UAR_KERNEL));
}

static enum qhca_reason make_physical(DrvPd *pd, uint32_t access, uint32_t *key)
{
    struct qhca_cmd_create_mr cmd = { .kind = QHCA_MR_PHYSICAL,
                                      .pd = pd->number,
                                      .access = access };

    return DRV_MAKE(pd->drv, CREATE_MR, &cmd, key);
}

/* Connects a to a QP of b's kernel, and names b's region by a global rkey. */
static struct qhca_wqe_remote open_kernel(Pair *p, uint32_t qp_flags,
                                          uint32_t access)
{
    struct qhca_wqe_remote remote = { .addr = drv_buf_addr(p->b.mr->buf, 0) };
    DrvPd *pd = kernel_pd_new(p->b.drv);

    DRV_OK(make_physical(pd, access, &remote.rkey));
    p->a.qp = drv_qp_new(p->a.pd, (DrvQpInit){ 0 });
    p->b.qp = drv_qp_new(pd, (DrvQpInit){ .flags = qp_flags });
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    return remote;
}

static void test_global_rkey(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_wqe_remote remote =
        open_kernel(p, QHCA_QUEUE_PRIVILEGED, GLOBAL_ACCESS);
    DrvMr *back = drv_mr_new(p->a.pd, 3 * MTU, DRV_ACCESS_ALL);
    DrvCq *cq = p->a.qp->send_cq;
    uint64_t word = read_u64(p->a.mr->buf, 0);

    state_migrate(p->b.host, QHCA_LOAD_HANDOVER);
    DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, 3 * MTU),
             .remote = remote);
    DRV_EXPECT(cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 3 * MTU, PATTERN);
    DRV_POST(p->a.qp, READ, .sge = drv_sge(back, 0, 3 * MTU), .remote = remote);
    DRV_EXPECT(cq, 0, SUCCESS);
    DRV_EXPECT_BYTES(back->buf, 0, 3 * MTU, PATTERN);
    remote.swap_add = 5;
    DRV_POST(p->a.qp, FETCH_ADD, .sge = drv_sge(back, 0, 8), .remote = remote);
    DRV_EXPECT(cq, 0, SUCCESS);
    g_assert_cmphex(read_u64(p->b.mr->buf, 0), ==, word + 5);

    remote.addr = SIM_NO_RAM;
    DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, 8), .remote = remote);
    DRV_EXPECT(cq, 0, REM_OP_ERR);
}

static void expect_write_refused(Pair *p, struct qhca_wqe_remote remote)
{
    DRV_POST(p->a.qp, WRITE, .sge = drv_sge(p->a.mr, 0, 8), .remote = remote);
    DRV_EXPECT(p->a.qp->send_cq, 0, REM_ACCESS_ERR);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 8, 0);
}

static void test_global_rkey_needs_kernel_qp(void)
{
    g_autoptr(Pair) p = pair_new();

    expect_write_refused(p, open_kernel(p, 0, GLOBAL_ACCESS));
    g_assert_cmpuint(DRV_REFUSALS(p->b.drv, WQE_NOT_PRIVILEGED), ==, 1);
}

/* Every kernel PD has one such region, for its local work. */
static void test_local_physical_is_not_global(void)
{
    g_autoptr(Pair) p = pair_new();

    expect_write_refused(
        p, open_kernel(p, QHCA_QUEUE_PRIVILEGED, QHCA_ACCESS_LOCAL_WRITE));
    g_assert_cmpuint(DRV_REFUSALS(p->b.drv, KEY_NO_RIGHTS), ==, 1);
}

static void test_no_global_rkey_for_a_process(void)
{
    static const uint32_t rights[] = { QHCA_ACCESS_REMOTE_READ,
                                       QHCA_ACCESS_REMOTE_WRITE,
                                       QHCA_ACCESS_REMOTE_ATOMIC };
    g_autoptr(Pair) p = pair_new();
    struct qhca_cmd_create_mr change = { .flags = QHCA_MR_KEEP_BACKING,
                                         .pd = p->a.pd->number,
                                         .old_key =
                                             drv_physical_mr_new(p->a.pd) };

    for (size_t i = 0; i < G_N_ELEMENTS(rights); i++) {
        change.access = QHCA_ACCESS_LOCAL_WRITE | rights[i];
        DRV_REFUSED(make_physical(p->a.pd, change.access, NULL),
                    CMD_BAD_PARAMETER);
        DRV_REFUSED(DRV_MAKE(p->a.drv, REPLACE_MR, &change, NULL),
                    CMD_BAD_PARAMETER);
    }
    DRV_OK(
        make_physical(kernel_pd_new(p->a.drv), GLOBAL_ACCESS, &change.old_key));
    DRV_REFUSED(DRV_MAKE(p->a.drv, REPLACE_MR, &change, NULL), CMD_WRONG_OWNER);
}

static void test_global_rkey_has_no_windows(void)
{
    g_autoptr(Pair) p = pair_new();

    DRV_REFUSED(make_physical(kernel_pd_new(p->a.drv),
                              GLOBAL_ACCESS | QHCA_ACCESS_MW_BIND, NULL),
                CMD_BAD_PARAMETER);
}

static void test_global_rkey_can_be_off(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;
    DrvPd *pd;

    config.features &= ~QHCA_FEATURE_GLOBAL_RKEY;
    p = pair_new_on(1, config);
    pd = kernel_pd_new(p->a.drv);
    DRV_REFUSED(make_physical(pd, GLOBAL_ACCESS, NULL), FEATURE_DISABLED);
    DRV_OK(make_physical(pd, QHCA_ACCESS_LOCAL_WRITE, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/regions/empty", test_empty);
    g_test_add_func("/regions/global-rkey", test_global_rkey);
    g_test_add_func("/regions/global-rkey-needs-kernel-qp",
                    test_global_rkey_needs_kernel_qp);
    g_test_add_func("/regions/local-physical-is-not-global",
                    test_local_physical_is_not_global);
    g_test_add_func("/regions/no-global-rkey-for-a-process",
                    test_no_global_rkey_for_a_process);
    g_test_add_func("/regions/global-rkey-has-no-windows",
                    test_global_rkey_has_no_windows);
    g_test_add_func("/regions/global-rkey-can-be-off",
                    test_global_rkey_can_be_off);
    return g_test_run();
}
