/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The keys of the mlx5 face, as the kernel makes and changes them. */
#include "mlx5-fixture.h"

#define PAGES 40
#define BYTES (PAGES * DRV_PAGE - 300)
#define OFFSET 100

static DrvMr free_region(DrvPd *pd, uint64_t length)
{
    DrvBuf *buf = drv_buf_new(pd->drv, length, OFFSET);

    return (DrvMr){ buf, mlx_key_make(mlx_free_key_cmd(pd, buf->count)),
                    DRV_IOVA + OFFSET };
}

static MlxUmr registration(const End *end, const DrvMr *mr)
{
    return mlx_umr_register(end->pd, mr->key, mr->buf, DRV_ACCESS_ALL);
}

static void test_filled_by_command(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr mr = { drv_buf_new(p->b.drv, BYTES, OFFSET), 0, DRV_IOVA + OFFSET };
    MlxCmd *cmd = mlx_filled_key_cmd(p->b.pd, mr.buf, DRV_ACCESS_ALL);
    uint64_t memory = card_memory(p->b.host);

    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), log_page_size, 11,
                        CMD_BAD_PAGE_LIST);
    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), log_page_size, 63,
                        CMD_BAD_PAGE_LIST);
    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), lw, 0, CMD_BAD_PARAMETER);
    /* Only UMR can fill an indirect key, and there are no signatures. */
    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), access_mode_1_0, 2,
                        FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), access_mode_4_2, 2,
                        FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), bsf_en, 1, FEATURE_DISABLED);
    cmd->in_length -= 8;
    DRV_REFUSED(mlx_run(cmd), CMD_BAD_PAGE_LIST);
    cmd->in_length += 8;

    mr.key = mlx_key_make(cmd);
    mlx_check_reaches(p, &mr);
    EXPECT_WRITE_REFUSED(p, &mr, BYTES, KEY_OUT_OF_RANGE);
    DRV_OK(MLX_ON(p->b.drv, DESTROY_MKEY, mr.key >> 8));
    EXPECT_WRITE_REFUSED(p, &mr, 0, KEY_UNKNOWN);
    g_assert_cmpuint(card_memory(p->b.host), ==, memory);
}

static void test_only_changeable_keys_change(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    const uint32_t keys[] = {
        mlx_key_make(mlx_filled_key_cmd(p->b.pd, p->b.mr->buf, 0)),
        p->b.drv->mlx->physical_key,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        DRV_REFUSED(mlx_change_key(&p->b, mlx_umr_revoke(p->b.drv, keys[i])),
                    KEY_WRONG_KIND);
    }
    DRV_REFUSED(mlx_change_key(&p->b, mlx_umr_invalidate(keys[1])),
                KEY_WRONG_KIND);
    DRV_REFUSED(mlx_change_key(&p->b, mlx_umr_revoke(p->b.drv, 0)),
                KEY_UNKNOWN);
}

static void test_physical_key_covers_all_or_is_refused(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    MlxCmd *cmd = mlx_physical_key_cmd(mlx_kernel_pd(p->a.drv), 0);

    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), length64, 0, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, mkc, MKC(cmd), free, 1, FEATURE_DISABLED);
    MLX5_SET64(mkc, MKC(cmd), start_addr, SIM_RAM_BASE);
    DRV_REFUSED(mlx_run(cmd), FEATURE_DISABLED);
}

/* Only the last chunk sets the fields, and makes the key valid. */
static void test_chunks(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr mr = free_region(mlx_kernel_pd(p->b.drv), BYTES);
    MlxUmr umr = registration(&p->b, &mr);
    uint64_t last_mask = umr.mask;

    for (; umr.first_page < PAGES; umr.first_page += 16, umr.pages += 16) {
        EXPECT_WRITE_REFUSED(p, &mr, 0, KEY_WRONG_PD);
        umr.count = MIN(16, PAGES - umr.first_page);
        umr.mask = umr.count < 16 ? last_mask : 0;
        DRV_OK(mlx_change_key(&p->b, umr));
    }
    mlx_check_reaches(p, &mr);
    EXPECT_WRITE_REFUSED(p, &mr, BYTES, KEY_OUT_OF_RANGE);
    EXPECT_WRITE_REFUSED(p, &mr, -1, KEY_OUT_OF_RANGE);
}

/* Its second chunk's offset needs more than 16 bits. */
static void test_long_list(void)
{
    const uint32_t chunk = 1 << 16;
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr mr = free_region(p->b.pd, (uint64_t)(2 * chunk + 7) * DRV_PAGE);
    MlxUmr umr = registration(&p->b, &mr);
    uint64_t last_mask = umr.mask;

    for (; umr.first_page <= 2 * chunk;
         umr.first_page += chunk, umr.pages += chunk) {
        umr.count = MIN(chunk, mr.buf->count - umr.first_page);
        umr.mask = umr.count < chunk ? last_mask : 0;
        DRV_OK(mlx_change_key(&p->b, umr));
    }
    MLX_POST(p->a.qp, WRITE, .id = 1,
             .remote = drv_remote(&mr, mr.buf->length - MR_BYTES),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(mr.buf, mr.buf->length - MR_BYTES, MR_BYTES, PATTERN);
}

static void test_large_pages(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    p->b.drv->page_shift = 21;
    mlx_check_reaches(
        p, mlx_mr_register(p->b.pd, drv_buf_new(p->b.drv, 9000, (2 << 20) - 77),
                           DRV_ACCESS_ALL));
}

static void test_list_has_no_gap_and_fits(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvMr mr = free_region(p->b.pd, BYTES);
    MlxUmr umr = registration(&p->b, &mr);

    umr.mask = 0;
    umr.count = 16;
    DRV_OK(mlx_change_key(&p->b, umr));
    umr.first_page = 18;
    DRV_REFUSED(mlx_change_key(&p->b, umr), KEY_OUT_OF_RANGE);
    umr.first_page = UINT32_MAX - 1;
    DRV_REFUSED(mlx_change_key(&p->b, umr), KEY_OUT_OF_RANGE);
    umr.first_page = 16;
    umr.count = PAGES - 16 + 1;
    DRV_REFUSED(mlx_change_key(&p->b, umr), KEY_OUT_OF_RANGE);
    umr.count--;
    DRV_OK(mlx_change_key(&p->b, umr));
}

static void test_valid_key_has_all_its_pages(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvMr mr = free_region(p->b.pd, BYTES);
    MlxUmr umr = registration(&p->b, &mr);

    umr.length = PAGES * DRV_PAGE - OFFSET + 1;
    DRV_REFUSED(mlx_change_key(&p->b, umr), KEY_OUT_OF_RANGE);
    umr.length--;
    DRV_OK(mlx_change_key(&p->b, umr));
    /* Nor can it grow or move past them later. */
    DRV_REFUSED(
        mlx_change_key(&p->b, (MlxUmr){ mr.key, .mask = MLX5_MKEY_MASK_LEN,
                                        .length = UINT64_MAX }),
        KEY_OUT_OF_RANGE);
    DRV_REFUSED(mlx_change_key(
                    &p->b, (MlxUmr){ mr.key, .mask = MLX5_MKEY_MASK_START_ADDR,
                                     .iova = mr.iova + 1 }),
                KEY_OUT_OF_RANGE);
    mlx_check_reaches(p, &mr);
}

static void test_refused_fields(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvMr mr = free_region(p->b.pd, BYTES);
    const MlxUmr right = registration(&p->b, &mr);
    uint64_t memory = card_memory(p->b.host);
    MlxUmr umr;

#define EXPECT_REFUSED_UMR(field, value, NAME) \
    umr = right;                               \
    umr.field = value;                         \
    DRV_REFUSED(mlx_change_key(&p->b, umr), NAME)
    EXPECT_REFUSED_UMR(page_shift, 11, WQE_MALFORMED);
    EXPECT_REFUSED_UMR(page_shift, 32, WQE_MALFORMED);
    EXPECT_REFUSED_UMR(iova, -UINT64_C(4096), WQE_MALFORMED);
    EXPECT_REFUSED_UMR(access, QHCA_ACCESS_REMOTE_WRITE, WQE_MALFORMED);
    EXPECT_REFUSED_UMR(mask, right.mask | UINT64_C(1) << 40, WQE_MALFORMED);
    EXPECT_REFUSED_UMR(pd, 7, KEY_WRONG_PD);
    EXPECT_REFUSED_UMR(flags, MLX5_UMR_CHECK_FREE, KEY_NOT_VALID);
    g_assert_cmpuint(card_memory(p->b.host), ==, memory);
    EXPECT_WRITE_REFUSED(p, &mr, 0, KEY_NOT_VALID);
    DRV_OK(mlx_change_key(&p->b, right));
    DRV_REFUSED(mlx_change_key(&p->b, right), KEY_STILL_VALID);
}

static void test_list_is_within_its_wqe_or_buffer(void)
{
    for (unsigned is_inline = 0; is_inline < 2; is_inline++) {
        g_autoptr(Pair) p = mlx_neighbours_new();
        DrvMr mr = free_region(p->b.pd, BYTES);
        MlxUmr umr = registration(&p->b, &mr);
        DrvQp *qp = mlx_umr_qp(p->b.drv);
        MlxWqe wqe;

        umr.flags |= is_inline ? MLX5_UMR_INLINE : 0;
        umr.count -= 8;
        wqe = mlx_encode_umr(qp->drv, &umr);
        MLX5_SET(wqe_umr_ctrl_seg, wqe.bytes + MLX5_BYTES(wqe_ctrl_seg),
                 xlt_octowords, PAGES / 2);
        mlx_post_wqe(qp, wqe, 1);
        EXPECT_FAILURE(qp->send_cq, 1, LOC_QP_OP_ERR, WQE_MALFORMED);
    }
}

static void test_revoke(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvMr *mr = p->b.mr;
    MlxUmr again = registration(&p->b, mr);
    MlxUmr half = again;

    DRV_OK(mlx_change_key(&p->b, mlx_umr_revoke(p->b.drv, mr->key)));
    EXPECT_WRITE_REFUSED(p, mr, 0, KEY_WRONG_PD);
    /* Its next user gets none of the old pages. */
    again.count = 0;
    DRV_REFUSED(mlx_change_key(&p->b, again), KEY_OUT_OF_RANGE);
    /* Nor those of a registration that was never finished. */
    half.mask = 0;
    DRV_OK(mlx_change_key(&p->b, half));
    DRV_OK(mlx_change_key(&p->b, mlx_umr_revoke(p->b.drv, mr->key)));
    DRV_REFUSED(mlx_change_key(&p->b, again), KEY_OUT_OF_RANGE);
    mr->buf = drv_buf_new(p->b.drv, MR_BYTES, 0);
    DRV_OK(mlx_change_key(&p->b, registration(&p->b, mr)));
    mlx_check_reaches(p, mr);
}

static void test_reregistration(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvPd *other = mlx_context_new(p->b.drv);
    MlxUmr umr = { p->b.mr->key, MLX5_UMR_CHECK_FREE | MLX5_UMR_INLINE,
                   MLX_MASK_RIGHTS | MLX5_MKEY_MASK_PD, .pd = p->b.pd->number,
                   .access = QHCA_ACCESS_LOCAL_WRITE };

    DRV_OK(mlx_change_key(&p->b, umr));
    EXPECT_WRITE_REFUSED(p, p->b.mr, 0, KEY_NO_RIGHTS);
    umr.pd = other->number;
    umr.access = DRV_ACCESS_ALL;
    DRV_OK(mlx_change_key(&p->b, umr));
    EXPECT_WRITE_REFUSED(p, p->b.mr, 0, KEY_WRONG_PD);
    p->b.pd = other;
    pair_reconnect(p);
    mlx_check_reaches(p, p->b.mr);
    /* A right that the mask leaves out stays. */
    umr.mask = MLX5_MKEY_MASK_RR;
    umr.access = 0;
    DRV_OK(mlx_change_key(&p->b, umr));
    mlx_check_reaches(p, p->b.mr);
}

/* With a list in the WQE and one outside it, each time under a new key. */
static void test_fast_registration(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvMr mr, old;

    mlx_connect_to_kernel(&p->b, &p->a);
    mr = free_region(p->b.pd, BYTES);
    for (unsigned i = 0; i < 4; i++) {
        old = mr;
        mr.key = drv_next_key(mr.key);
        mr.buf = drv_buf_new(p->b.drv, i % 2 ? 9000 : BYTES, OFFSET);
        DRV_OK(mlx_umr(p->b.qp,
                       mlx_umr_fast_register(mr.key, mr.buf, DRV_ACCESS_ALL)));
        mlx_check_reaches(p, &mr);
        EXPECT_WRITE_REFUSED(p, &old, 0, KEY_UNKNOWN);
        if (i < 2) {
            DRV_OK(mlx_umr(p->b.qp, mlx_umr_invalidate(mr.key)));
        } else {
            mlx_post_recv(p->b.qp, 2, (struct qhca_sge){ 0 });
            MLX_POST(p->a.qp, SEND_INV, .id = 1, .invalidate_key = mr.key);
            DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
            g_assert_cmphex(
                DRV_EXPECT(p->b.qp->recv_cq, 2, SUCCESS).invalidated_key, ==,
                mr.key);
        }
        EXPECT_WRITE_REFUSED(p, &mr, 0, KEY_NOT_VALID);
    }
}

/* A resend may still need the key. */
static void test_invalidation_waits(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvMr mr;

    mlx_connect_to_kernel(&p->a, &p->b);
    mr = free_region(p->a.pd, 100);
    drv_fill(mr.buf, 0, 100, PATTERN);
    drop_frames(p->a.host, 1);
    mlx_post_umr(p->a.qp, mlx_umr_fast_register(mr.key, mr.buf, 0));
    MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(&mr, 0, 100));
    mlx_post_umr(p->a.qp, mlx_umr_invalidate(mr.key));
    DRV_EXPECT(p->a.qp->send_cq, MLX_UMR_ID, SUCCESS);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    g_assert_cmphex(DRV_EXPECT(p->a.qp->send_cq, MLX_UMR_ID, SUCCESS).opcode,
                    ==, MLX5_OPCODE_UMR);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 100, PATTERN);
}

/* A key costs only the pages that it holds, and its PD of the time pays. */
static void test_accounts(void)
{
    QhcaConfig config = fixture_mlx5_config();
    const uint32_t pages = 100000;
    g_autoptr(Pair) p = NULL;
    uint64_t memory;
    DrvMr mrs[2];
    End user;

    config.context_memory_mib = 1;
    p = pair_new_on(1, config);
    user = (End){ p->a.host, p->a.drv, mlx_context_new(p->a.drv) };
    for (size_t i = 0; i < G_N_ELEMENTS(mrs); i++) {
        mrs[i] = free_region(mlx_kernel_pd(user.drv),
                             (uint64_t)pages * DRV_PAGE - OFFSET);
    }
    memory = card_memory(user.host);
    g_assert_cmpuint(memory, <, pages);

    DRV_OK(mlx_change_key(&user, registration(&user, &mrs[0])));
    g_assert_cmpuint(card_memory(user.host), ==, memory + pages * 8);
    DRV_REFUSED(mlx_change_key(&user, registration(&user, &mrs[1])),
                CONTEXT_MEMORY_LIMIT);
    DRV_OK(mlx_change_key(&p->b, registration(&p->b, &mrs[1])));
    DRV_REFUSED(MLX_ON(user.drv, DEALLOC_PD, user.pd->number), CMD_OBJECT_BUSY);
    for (size_t i = 0; i < G_N_ELEMENTS(mrs); i++) {
        DRV_OK(mlx_change_key(&user, mlx_umr_revoke(user.drv, mrs[i].key)));
    }
    g_assert_cmpuint(card_memory(user.host), ==, memory);
    DRV_OK(MLX_ON(user.drv, DEALLOC_PD, user.pd->number));
}

/* Else a peer that stops reading would hang each process that exits. */
static void test_needs_no_link(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *qp = mlx_umr_qp(p->a.drv);

    p->a.host->tx.stalled = true;
    p->a.host->tx.capacity = 2;
    MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(p->b.mr, 0),
             .sge = drv_sge(p->a.mr, 0, MR_BYTES));
    g_assert_true(p->a.host->tx.full);
    /* More than one turn takes. */
    qhca_set_batching(p->a.host->card, true);
    mlx_post_nops(qp, 0, 30);
    mlx_post_umr(qp, mlx_umr_revoke(qp->drv, p->a.mr->key));
    for (unsigned id = 0; id < 30; id++) {
        DRV_EXPECT(qp->send_cq, id, SUCCESS);
    }
    DRV_EXPECT(qp->send_cq, MLX_UMR_ID, SUCCESS);
    /* The message that was under way gets no further. */
    p->a.host->tx.stalled = false;
    EXPECT_FAILURE(p->a.qp->send_cq, 1, LOC_PROT_ERR, KEY_WRONG_PD);
    DRV_EXPECT_BYTES(p->b.mr->buf, 32 * MTU, 32 * MTU, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-keys/filled-by-command", test_filled_by_command);
    g_test_add_func("/mlx5-keys/only-changeable-keys-change",
                    test_only_changeable_keys_change);
    g_test_add_func("/mlx5-keys/physical-key-covers-all-or-is-refused",
                    test_physical_key_covers_all_or_is_refused);
    g_test_add_func("/mlx5-keys/chunks", test_chunks);
    g_test_add_func("/mlx5-keys/long-list", test_long_list);
    g_test_add_func("/mlx5-keys/large-pages", test_large_pages);
    g_test_add_func("/mlx5-keys/list-has-no-gap-and-fits",
                    test_list_has_no_gap_and_fits);
    g_test_add_func("/mlx5-keys/valid-key-has-all-its-pages",
                    test_valid_key_has_all_its_pages);
    g_test_add_func("/mlx5-keys/refused-fields", test_refused_fields);
    g_test_add_func("/mlx5-keys/list-is-within-its-wqe-or-buffer",
                    test_list_is_within_its_wqe_or_buffer);
    g_test_add_func("/mlx5-keys/revoke", test_revoke);
    g_test_add_func("/mlx5-keys/reregistration", test_reregistration);
    g_test_add_func("/mlx5-keys/fast-registration", test_fast_registration);
    g_test_add_func("/mlx5-keys/invalidation-waits", test_invalidation_waits);
    g_test_add_func("/mlx5-keys/accounts", test_accounts);
    g_test_add_func("/mlx5-keys/needs-no-link", test_needs_no_link);
    return g_test_run();
}
