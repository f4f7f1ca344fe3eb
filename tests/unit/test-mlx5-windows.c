/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory windows on the mlx5 face, which a process binds by UMR. */
#include "memory/mpt.h"
#include "mlx5-fixture.h"
#include "scene.h"

#define AT 5000
#define BYTES 9000
#define WRITES QHCA_ACCESS_REMOTE_WRITE

/* On the QP of b. After a failure, it joins the QPs again. */
static enum qhca_reason run(const Pair *p, MlxUmr umr)
{
    enum qhca_reason reason = mlx_umr(p->b.qp, umr);

    if (reason) {
        mlx_reconnect(p);
    }
    return reason;
}

/* The window as the peer sees it. Its buffer is the whole region's. */
static DrvMr bound(const Pair *p, unsigned type, const DrvMr *mr,
                   uint32_t access)
{
    struct qhca_sge range = drv_sge(mr, AT, BYTES);
    uint32_t key = mlx_key_make(mlx_window_cmd(p->b.pd, type)) ^ 1;

    DRV_OK(run(p, mlx_umr_bind(key, type, &range, access)));
    return (DrvMr){ mr->buf, key,
                    access & QHCA_ACCESS_ZERO_BASED ? 0 : range.addr };
}

static void check_open(const Pair *p, const DrvMr *window)
{
    drv_fill(window->buf, 0, window->buf->length, 0);
    MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(window, 0),
             .sge = drv_sge(p->a.mr, 0, BYTES));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(window->buf, 0, AT, 0);
    DRV_EXPECT_BYTES(window->buf, AT, BYTES, PATTERN);
    DRV_EXPECT_BYTES(window->buf, AT + BYTES, DRV_PAGE, 0);
}

static void test_type_1(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr *mr = mlx_mr_register(p->b.pd, p->b.mr->buf, QHCA_ACCESS_LOCAL_WRITE);
    uint64_t memory = card_memory(p->b.host);
    DrvMr window = bound(p, 1, mr, WRITES | QHCA_ACCESS_LOCAL_WRITE);

    check_open(p, &window);
    EXPECT_IN_TABLE(p->b.host, "mw", "\"mr\":%u", mr->key);
    EXPECT_WRITE_REFUSED(p, &window, BYTES, KEY_OUT_OF_RANGE);
    EXPECT_WRITE_REFUSED(p, &window, -1, KEY_OUT_OF_RANGE);
    EXPECT_WRITE_REFUSED(p, mr, AT, KEY_NO_RIGHTS);
    state_check_round_trip(p->b.host);
    check_open(p, &window);

    DRV_REFUSED(run(p, mlx_umr_bind(window.key, 2, NULL, 0)), KEY_WRONG_KIND);
    DRV_OK(run(p, mlx_umr_bind(window.key, 1, NULL, 0)));
    EXPECT_WRITE_REFUSED(p, &window, 0, KEY_NOT_VALID);
    DRV_OK(MLX_ON(p->b.drv, DESTROY_MKEY, window.key >> 8));
    g_assert_cmpuint(card_memory(p->b.host), ==, memory);
}

static void test_type_2(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr window = bound(p, 2, p->b.mr, WRITES | QHCA_ACCESS_ZERO_BASED);
    struct qhca_sge range = drv_sge(p->b.mr, 0, 1);
    Pair other = *p;

    check_open(p, &window);
    DRV_REFUSED(run(p, mlx_umr_bind(window.key, 2, &range, 0)),
                KEY_STILL_VALID);
    pair_reconnect(&other);
    EXPECT_WRITE_REFUSED(&other, &window, 0, KEY_WRONG_QP);
    DRV_REFUSED(run(&other, mlx_umr_bind(window.key, 2, NULL, 0)),
                KEY_WRONG_QP);
    check_open(p, &window);
    DRV_OK(run(p, mlx_umr_bind(window.key, 2, NULL, 0)));
    EXPECT_WRITE_REFUSED(p, &window, 0, KEY_NOT_VALID);
}

static void test_peer_invalidates(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr window = bound(p, 2, p->b.mr, WRITES);

    mlx_post_recv(p->b.qp, 2, drv_sge(p->b.mr, 0, 1));
    MLX_POST(p->a.qp, SEND_INV, .id = 1, .invalidate_key = window.key);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT(p->b.qp->recv_cq, 2, SUCCESS);
    EXPECT_WRITE_REFUSED(p, &window, 0, KEY_NOT_VALID);
}

static void test_bad_binds(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    uint32_t key = mlx_key_make(mlx_window_cmd(p->b.pd, 1));
    uint32_t foreign = mlx_key_make(mlx_window_cmd(p->a.pd, 1));
    DrvMr *read_only = mlx_mr_register(p->b.pd, p->b.mr->buf, 0);
    DrvMr window = bound(p, 1, p->b.mr, WRITES);
    struct qhca_sge range = drv_sge(p->b.mr, 0, BYTES);
    MlxUmr umr = mlx_umr_bind(key, 1, &range, WRITES);

    DRV_REFUSED(run(p, mlx_umr_bind(foreign, 1, &range, 0)), KEY_WRONG_PD);
    DRV_REFUSED(run(p, mlx_umr_bind(read_only->key, 1, &range, WRITES)),
                KEY_WRONG_KIND);
    DRV_REFUSED(run(p, mlx_umr_bind(p->b.mr->key, 1, NULL, 0)), KEY_WRONG_KIND);
    DRV_REFUSED(run(p, mlx_umr_bind(p->b.mr->key, 2, NULL, 0)),
                WQE_NOT_PRIVILEGED);
    range = drv_sge(p->a.mr, 0, BYTES);
    DRV_REFUSED(run(p, umr), KEY_WRONG_PD);
    range = drv_sge(read_only, 0, BYTES);
    DRV_REFUSED(run(p, umr), KEY_NO_RIGHTS);
    range.lkey = p->b.drv->mlx->physical_key;
    DRV_REFUSED(run(p, umr), KEY_WRONG_PD);
    range = drv_sge(&window, 0, BYTES);
    DRV_REFUSED(run(p, mlx_umr_bind(key, 1, &range, 0)), KEY_WRONG_KIND);
    range = drv_sge(p->b.mr, MR_BYTES - 1, 2);
    DRV_REFUSED(run(p, mlx_umr_bind(key, 1, &range, 0)), KEY_OUT_OF_RANGE);
}

/* What rdma-core would not post is malformed, or work for the kernel alone. */
static void test_other_forms(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    struct qhca_sge range = drv_sge(p->b.mr, 0, BYTES);
    const MlxUmr good = mlx_umr_bind(mlx_key_make(mlx_window_cmd(p->b.pd, 1)),
                                     1, &range, WRITES);
    MlxUmr umr;

#define REFUSED_WITH(field, value, NAME) \
    umr = good;                          \
    umr.field = (value);                 \
    DRV_REFUSED(run(p, umr), NAME)
    REFUSED_WITH(length, BYTES + 1, WQE_MALFORMED);
    REFUSED_WITH(iova, range.addr + 1, WQE_MALFORMED);
    REFUSED_WITH(first_page, 4, WQE_MALFORMED);
    REFUSED_WITH(mask, good.mask | MLX5_MKEY_MASK_PD, WQE_NOT_PRIVILEGED);
    REFUSED_WITH(flags, 0, WQE_NOT_PRIVILEGED);
    REFUSED_WITH(count, 0, WQE_NOT_PRIVILEGED);
    REFUSED_WITH(free, true, WQE_NOT_PRIVILEGED);
#undef REFUSED_WITH
    DRV_OK(run(p, good));
}

/* Linux gives a revoked key to the next registration, with the same 32 bits. */
static void test_dies_with_its_region(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr *mr = p->b.mr;
    DrvMr window = bound(p, 1, mr, WRITES);

    DRV_OK(mlx_change_key(&p->b, mlx_umr_revoke(p->b.drv, mr->key)));
    EXPECT_WRITE_REFUSED(p, &window, 0, KEY_NOT_VALID);
    DRV_OK(mlx_change_key(
        &p->b, mlx_umr_register(p->b.pd, mr->key, mr->buf, DRV_ACCESS_ALL)));
    state_check_round_trip(p->b.host);
    EXPECT_WRITE_REFUSED(p, &window, 0, KEY_NOT_VALID);
    mlx_check_reaches(p, mr);
    DRV_OK(MLX_ON(p->b.drv, DESTROY_MKEY, mr->key >> 8));
    EXPECT_WRITE_REFUSED(p, &window, 0, KEY_NOT_VALID);
}

static void test_pins_a_fixed_region(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr mr = *p->b.mr;
    DrvMr window;

    mr.key = mlx_key_make(
        mlx_filled_key_cmd(p->b.pd, mr.buf, QHCA_ACCESS_LOCAL_WRITE));
    window = bound(p, 1, &mr, WRITES);
    state_check_round_trip(p->b.host);
    check_open(p, &window);
    DRV_REFUSED(MLX_ON(p->b.drv, DESTROY_MKEY, mr.key >> 8), CMD_OBJECT_BUSY);
    DRV_OK(MLX_ON(p->b.drv, DESTROY_MKEY, window.key >> 8));
    DRV_OK(MLX_ON(p->b.drv, DESTROY_MKEY, mr.key >> 8));
}

static void test_saved_rights(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    QhcaMpt *window =
        qhca_mpt_find(p->b.host->card, bound(p, 1, p->b.mr, WRITES).key);

    STATE_REFUSED(p->b.host, window->access, QHCA_ACCESS_MW_BIND,
                  "cannot be bound");
}

static void test_properties(void)
{
    QhcaConfig config = fixture_mlx5_config();
    Pair *p;

    config.max_mws = 1;
    p = pair_new_on(1, config);
    EXPECT_FIELD(cmd_hca_cap, mlx_caps(p->a.drv, MLX5_CAP_GENERAL), imaicl, 1);
    DRV_OK(mlx_run(mlx_window_cmd(p->a.pd, 1)));
    DRV_REFUSED(mlx_run(mlx_window_cmd(p->a.pd, 2)), CMD_OBJECT_LIMIT);
    pair_free(p);

    config.features &= ~(uint64_t)QHCA_FEATURE_WINDOWS;
    p = pair_new_on(1, config);
    EXPECT_FIELD(cmd_hca_cap, mlx_caps(p->a.drv, MLX5_CAP_GENERAL), imaicl, 0);
    DRV_REFUSED(mlx_run(mlx_window_cmd(p->a.pd, 1)), FEATURE_DISABLED);
    DRV_REFUSED(mlx_run(mlx_window_cmd(mlx_kernel_pd(p->a.drv), 1)),
                FEATURE_DISABLED);
    pair_free(p);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-windows/type-1", test_type_1);
    g_test_add_func("/mlx5-windows/type-2", test_type_2);
    g_test_add_func("/mlx5-windows/peer-invalidates", test_peer_invalidates);
    g_test_add_func("/mlx5-windows/bad-binds", test_bad_binds);
    g_test_add_func("/mlx5-windows/other-forms", test_other_forms);
    g_test_add_func("/mlx5-windows/dies-with-its-region",
                    test_dies_with_its_region);
    g_test_add_func("/mlx5-windows/pins-a-fixed-region",
                    test_pins_a_fixed_region);
    g_test_add_func("/mlx5-windows/saved-rights", test_saved_rights);
    g_test_add_func("/mlx5-windows/properties", test_properties);
    return g_test_run();
}
