/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On the mlx5 face, nobody reaches or changes memory that is not theirs. */
#include "core/base.h"
#include "core/card.h"
#include "mlx5-fixture.h"
#include "scene.h"

#define LENGTH 100

static struct qhca_sge physical_sge(const End *end)
{
    return (struct qhca_sge){ drv_buf_addr(end->mr->buf, 0), LENGTH,
                              end->drv->mlx->physical_key };
}

/* End a can still write to the whole region of b. */
static void check_region_stands(Pair *p)
{
    pair_reconnect(p);
    MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES, PATTERN);
}

/* Its own key is in its own PD, and would then lead to another's pages. */
static void test_process_cannot_umr(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    MlxUmr umr = { p->b.mr->key, MLX5_UMR_INLINE, .pages = p->a.mr->buf->pages,
                   .count = p->a.mr->buf->count };

    DRV_REFUSED(mlx_umr(p->b.qp, umr), WQE_NOT_PRIVILEGED);
    check_region_stands(p);
    umr = (MlxUmr){ p->b.mr->key, .mask = MLX5_MKEY_MASK_RW };
    DRV_REFUSED(mlx_umr(p->b.qp, umr), WQE_NOT_PRIVILEGED);
    check_region_stands(p);
}

static void test_type_of_qp_gives_no_privilege(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = mlx_qp_new(p->a.pd, (DrvQpInit){ MLX_QP_UMR });

    mlx_restart_looped(qp);
    DRV_REFUSED(mlx_umr(qp, mlx_umr_revoke(qp->drv, p->b.mr->key)),
                WQE_NOT_PRIVILEGED);
    check_region_stands(p);
}

static void test_process_cannot_invalidate(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();

    DRV_REFUSED(mlx_umr(p->b.qp, mlx_umr_invalidate(p->b.mr->key)),
                WQE_NOT_PRIVILEGED);
    DRV_REFUSED(mlx_umr(p->a.qp, mlx_umr_invalidate(p->b.mr->key)),
                KEY_WRONG_PD);
    check_region_stands(p);
}

static void check_peer_cannot_invalidate(Pair *p)
{
    mlx_post_recv(p->b.qp, 2, (struct qhca_sge){ 0 });
    EXPECT_REFUSAL(
        p->b.host, KEY_NO_RIGHTS,
        MLX_POST(p->a.qp, SEND_INV, .id = 1, .invalidate_key = p->b.mr->key));
    check_region_stands(p);
}

static void test_peer_cannot_invalidate(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    check_peer_cannot_invalidate(p);
}

/* A registration for a process does not mention that right. */
static void test_key_that_the_kernel_used_before(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *qp = mlx_umr_qp(p->b.drv);
    const DrvMr *mr = p->b.mr;

    DRV_OK(mlx_umr(qp, mlx_umr_revoke(qp->drv, mr->key)));
    DRV_OK(mlx_umr(qp, mlx_umr_fast_register(mr->key, mr->buf, 0)));
    DRV_OK(mlx_umr(qp, mlx_umr_revoke(qp->drv, mr->key)));
    DRV_OK(mlx_umr(
        qp, mlx_umr_register(p->b.pd, mr->key, mr->buf, DRV_ACCESS_ALL)));
    check_peer_cannot_invalidate(p);
}

/* Such as NFS's. Only the UMR QP crosses PDs. */
static void test_kernels_user_stays_in_its_pd(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    End kernel = p->a;
    uint32_t own;

    mlx_connect_to_kernel(&kernel, &p->a);
    DRV_REFUSED(mlx_umr(kernel.qp, mlx_umr_revoke(kernel.drv, p->b.mr->key)),
                KEY_WRONG_PD);
    mlx_connect_to_kernel(&kernel, &p->a);
    own = mlx_key_make(mlx_free_key_cmd(kernel.pd, p->a.mr->buf->count));
    DRV_REFUSED(
        mlx_umr(kernel.qp, mlx_umr_register(p->b.pd, own, p->a.mr->buf, 0)),
        KEY_WRONG_PD);
    check_region_stands(p);
}

static void test_page_list_passes_the_key_check(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = mlx_umr_qp(p->a.drv);
    const DrvBuf *buf = p->a.mr->buf;
    MlxUmr umr = mlx_umr_register(
        p->a.pd, mlx_key_make(mlx_free_key_cmd(qp->pd, buf->count)), buf, 0);

    umr.list_key = p->b.mr->key;
    DRV_REFUSED(mlx_umr(qp, umr), KEY_WRONG_PD);
}

/* Linux 5.10 registers memory so. */
static void test_only_umr_qp_takes_any_physical_key(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    const DrvBuf *buf = p->a.mr->buf;
    End kernel = p->a;
    MlxUmr umr;

    mlx_connect_to_kernel(&kernel, &p->a);
    umr = mlx_umr_register(
        kernel.pd, mlx_key_make(mlx_free_key_cmd(kernel.pd, buf->count)), buf,
        0);
    umr.list_key = mlx_key_make(mlx_physical_key_cmd(
        mlx_pd_new(kernel.drv, kernel.drv->mlx->uar), QHCA_ACCESS_LOCAL_WRITE));
    DRV_REFUSED(mlx_umr(kernel.qp, umr), KEY_WRONG_PD);
    DRV_OK(mlx_umr(mlx_umr_qp(kernel.drv), umr));
}

static void test_physical_key_is_of_the_kernels_pd(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();

    mlx_post_recv(p->b.qp, 2, physical_sge(&p->b));
    MLX_POST(p->a.qp, SEND, .id = 1, .sge = drv_sge(p->a.mr, 0, LENGTH));
    EXPECT_FAILURE(p->b.qp->recv_cq, 2, LOC_PROT_ERR, KEY_WRONG_PD);
    pair_reconnect(p);
    MLX_POST(p->b.qp, WRITE, .id = 1, .remote = drv_remote(p->a.mr, 0),
             .sge = physical_sge(&p->b));
    EXPECT_FAILURE(p->b.qp->send_cq, 1, LOC_PROT_ERR, KEY_WRONG_PD);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, LENGTH, 0);
}

/* A second line of defence: Linux gives no process a QP in such a PD. */
static void test_physical_key_needs_privilege(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvWr write = { QHCA_WQE_WRITE, 1, .remote = drv_remote(p->b.mr, 0),
                    .sge = physical_sge(&p->a) };

    p->a.pd = mlx_kernel_pd(p->a.drv);
    pair_reconnect(p);
    mlx_post(p->a.qp, &write);
    EXPECT_FAILURE(p->a.qp->send_cq, 1, LOC_PROT_ERR, WQE_NOT_PRIVILEGED);
    mlx_connect_to_kernel(&p->a, &p->b);
    mlx_post(p->a.qp, &write);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, LENGTH, PATTERN);
}

static void test_peer_cannot_use_a_physical_key(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    struct qhca_sge target = physical_sge(&p->b);

    mlx_connect_to_kernel(&p->b, &p->a);
    EXPECT_REFUSAL(p->b.host, KEY_NO_RIGHTS,
                   MLX_POST(p->a.qp, WRITE,
                            .remote = { target.addr, target.lkey },
                            .sge = drv_sge(p->a.mr, 0, LENGTH)));
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, LENGTH, 0);
}

/* Not even the inline bytes before the bad pointer leave the card. */
static void test_each_pointer_passes_the_key_check(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    End other = end_new(p->a.host);
    const struct {
        struct qhca_sge sge;
        enum qhca_reason reason;
    } cases[] = {
        { drv_sge(other.mr, 0, 1), QHCA_REASON_KEY_WRONG_PD },
        { drv_sge(p->a.mr, MR_BYTES - 2000, 2001),
          QHCA_REASON_KEY_OUT_OF_RANGE },
        { { p->a.mr->iova, 1, drv_next_key(p->a.mr->key) },
          QHCA_REASON_KEY_UNKNOWN },
        { { p->a.mr->iova, 1, MLX5_LIST_END_KEY }, QHCA_REASON_KEY_UNKNOWN },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        MlxWqe wqe = mlx_wqe(MLX5_OPCODE_SEND, 0, 0);

        mlx_wqe_add_inline(&wqe, "header", 6);
        mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, 0, 2 * MTU));
        mlx_wqe_add_sge(&wqe, cases[i].sge);
        pair_reconnect(p);
        mlx_post_wqe(p->a.qp, wqe, 1);
        drv_check_reason(G_STRLOC,
                         DRV_EXPECT(p->a.qp->send_cq, 1, LOC_PROT_ERR).reason,
                         cases[i].reason);
    }
    g_assert_cmpuint(p->a.host->tx.sent, ==, 0);
}

static void test_each_right_is_checked(void)
{
    static const struct {
        enum qhca_wqe_opcode opcode;
        uint32_t right;
    } cases[] = {
        { QHCA_WQE_WRITE, QHCA_ACCESS_REMOTE_WRITE },
        { QHCA_WQE_READ, QHCA_ACCESS_REMOTE_READ },
        { QHCA_WQE_FETCH_ADD, QHCA_ACCESS_REMOTE_ATOMIC },
    };
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    const DrvMr *mr;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        mr = mlx_mr_register(p->b.pd, p->b.mr->buf,
                             DRV_ACCESS_ALL & ~cases[i].right);
        EXPECT_REFUSAL(
            p->b.host, KEY_NO_RIGHTS,
            mlx_post(p->a.qp,
                     &(DrvWr){ cases[i].opcode, .remote = drv_remote(mr, 0),
                               .sge = drv_sge(p->a.mr, 0, 8) }));
        pair_reconnect(p);
    }
    mr = mlx_mr_register(p->b.pd, p->b.mr->buf, 0);
    mlx_post_recv(p->b.qp, 2, drv_sge(mr, 0, 8));
    MLX_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 8));
    EXPECT_FAILURE(p->b.qp->recv_cq, 2, LOC_PROT_ERR, KEY_NO_RIGHTS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 8, 0);
}

static void test_native_face_lacks_the_opcodes(void)
{
    for (unsigned opcode = QHCA_WQE_NOP; opcode <= QHCA_WQE_CHANGE_KEY;
         opcode++) {
        g_autoptr(Pair) p = pair_new();

        ends_connect(&p->a, &p->b,
                     (DrvQpInit){ .flags = QHCA_QUEUE_PRIVILEGED },
                     drv_default_attr());
        drv_post(p->a.qp, &(DrvWr){ opcode, 1 });
        EXPECT_FAILURE(p->a.qp->send_cq, 1, LOC_QP_OP_ERR, WQE_BAD_OPCODE);
        drv_post(p->a.qp, &(DrvWr){ opcode, 2 });
        g_assert_cmpuint(DRV_EXPECT(p->a.qp->send_cq, 2, WR_FLUSH_ERR).opcode,
                         ==, 0);
    }
}

static void test_native_face_lacks_the_type_of_qp(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_cmd_create_qp cmd;

    drv_qp_prepare(p->a.pd, (DrvQpInit){ QHCA_QP_XRC_INITIATOR }, &cmd);
    cmd.type = QHCA_QP_KEYS;
    DRV_REFUSED(DRV_MAKE(p->a.drv, CREATE_QP, &cmd, NULL), CMD_BAD_PARAMETER);
}

/* Takes a new XRC target to RTR, towards the same remote QP each time. */
static enum qhca_reason connect_target(const End *end, uint32_t xrcd,
                                       DrvQp **qp)
{
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 2, PEER_QPN);

    *qp = mlx_qp_new(end->pd, (DrvQpInit){ QHCA_QP_XRC_TARGET, .xrcd = xrcd });
    DRV_OK(mlx_run(mlx_modify_cmd(*qp, MLX5_CMD_OP_RST2INIT_QP, attr)));
    return mlx_run(mlx_modify_cmd(*qp, MLX5_CMD_OP_INIT2RTR_QP, attr));
}

static void test_xrc_domain_is_a_context(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    SimHost *host = p->a.host;
    uint32_t own = mlx_xrcd_new(host->drv), other = mlx_xrcd_new(host->drv);
    uint32_t contexts = qhca_table_count(host->card, QHCA_OBJECT_CONTEXT);
    QhcaXrcd *domain;
    DrvQp *qp;

    DRV_OK(connect_target(&p->a, own, &qp));
    state_check_round_trip(host);
    DRV_OK(connect_target(&p->a, own, &qp));
    DRV_REFUSED(connect_target(&p->b, other, &qp), CMD_CONNECTION_IN_USE);
    domain = qhca_table_find(host->card, QHCA_OBJECT_XRCD, other);
    STATE_REFUSED(host, domain->targets,
                  ((QhcaPd *)qhca_table_first(host->card, QHCA_OBJECT_PD))
                      ->object.context,
                  "not their own");
    DRV_REFUSED(MLX_ON(host->drv, DEALLOC_XRCD, other), CMD_OBJECT_BUSY);
    DRV_OK(MLX_ON(host->drv, DESTROY_QP, qp->number));
    DRV_OK(MLX_ON(host->drv, DEALLOC_XRCD, other));
    g_assert_cmpuint(qhca_table_count(host->card, QHCA_OBJECT_CONTEXT), ==,
                     contexts + 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-isolation/process-cannot-umr",
                    test_process_cannot_umr);
    g_test_add_func("/mlx5-isolation/type-of-qp-gives-no-privilege",
                    test_type_of_qp_gives_no_privilege);
    g_test_add_func("/mlx5-isolation/process-cannot-invalidate",
                    test_process_cannot_invalidate);
    g_test_add_func("/mlx5-isolation/peer-cannot-invalidate",
                    test_peer_cannot_invalidate);
    g_test_add_func("/mlx5-isolation/key-that-the-kernel-used-before",
                    test_key_that_the_kernel_used_before);
    g_test_add_func("/mlx5-isolation/kernels-user-stays-in-its-pd",
                    test_kernels_user_stays_in_its_pd);
    g_test_add_func("/mlx5-isolation/page-list-passes-the-key-check",
                    test_page_list_passes_the_key_check);
    g_test_add_func("/mlx5-isolation/only-umr-qp-takes-any-physical-key",
                    test_only_umr_qp_takes_any_physical_key);
    g_test_add_func("/mlx5-isolation/physical-key-is-of-the-kernels-pd",
                    test_physical_key_is_of_the_kernels_pd);
    g_test_add_func("/mlx5-isolation/physical-key-needs-privilege",
                    test_physical_key_needs_privilege);
    g_test_add_func("/mlx5-isolation/peer-cannot-use-a-physical-key",
                    test_peer_cannot_use_a_physical_key);
    g_test_add_func("/mlx5-isolation/each-pointer-passes-the-key-check",
                    test_each_pointer_passes_the_key_check);
    g_test_add_func("/mlx5-isolation/each-right-is-checked",
                    test_each_right_is_checked);
    g_test_add_func("/mlx5-isolation/native-face-lacks-the-opcodes",
                    test_native_face_lacks_the_opcodes);
    g_test_add_func("/mlx5-isolation/native-face-lacks-the-type-of-qp",
                    test_native_face_lacks_the_type_of_qp);
    g_test_add_func("/mlx5-isolation/xrc-domain-is-a-context",
                    test_xrc_domain_is_a_context);
    return g_test_run();
}
