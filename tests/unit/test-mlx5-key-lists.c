/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists of keys, by which the kernel's storage protocols join scattered
 * buffers. */
#include "memory/indirect.h"
#include "mlx5-fixture.h"
#include "scene.h"

#define PIECES 40
#define IOVA 0x12345

/* End b is a user in the kernel, and has a free list. */
typedef struct Stage {
    Pair *p;
    DrvMr list; /* its buffer has a page for each piece */
    struct qhca_sge pieces[PIECES];
} Stage;

static uint32_t new_list(const Pair *p, uint32_t room)
{
    return mlx_key_make(
        mlx_indirect_key_cmd(p->b.pd, MLX5_MKC_ACCESS_MODE_KLMS, room));
}

static Stage stage_new(void)
{
    Stage s = { pair_new_on(2, fixture_mlx5_config()) };
    End *b = &s.p->b;

    mlx_connect_to_kernel(b, &s.p->a);
    s.list = (DrvMr){ drv_buf_new(b->drv, PIECES * DRV_PAGE, 0),
                      new_list(s.p, PIECES), IOVA };
    for (unsigned i = 0; i < PIECES; i++) {
        /* Some are empty, some have a byte, and some more than a packet. */
        s.pieces[i] = (struct qhca_sge){ s.list.buf->pages[i] + i,
                                         i % 4 * (i % 4 * i * 11 % 1300 + 1),
                                         b->drv->mlx->physical_key };
    }
    return s;
}

static void stage_clear(Stage *s)
{
    pair_free(s->p);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

static MlxUmr registration(const Stage *s, uint32_t count)
{
    return mlx_umr_list(s->p->b.drv, s->list.key, IOVA, s->pieces, count,
                        DRV_ACCESS_ALL);
}

static enum qhca_reason run(const Stage *s, MlxUmr umr)
{
    enum qhca_reason reason = mlx_umr(s->p->b.qp, umr);

    if (reason) {
        mlx_reconnect(s->p);
    }
    return reason;
}

/* The pieces hold PATTERN, end to end. The byte after each is untouched. */
static void check_pieces(const Stage *s, uint32_t count)
{
    uint64_t from = 0;

    for (unsigned i = 0; i < count; from += s->pieces[i++].length) {
        uint64_t at = i * DRV_PAGE + i;

        drv_check_bytes(G_STRLOC, s->list.buf, at, s->pieces[i].length, PATTERN,
                        from);
        DRV_EXPECT_BYTES(s->list.buf, at + s->pieces[i].length, 1, 0);
    }
}

static void check_carries(const Stage *s, uint32_t count)
{
    const Pair *p = s->p;
    uint64_t length = registration(s, count).length;

    drv_fill(s->list.buf, 0, s->list.buf->length, 0);
    MLX_POST(p->a.qp, WRITE, .id = 1, .remote = drv_remote(&s->list, 0),
             .sge = drv_sge(p->a.mr, 0, length));
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    check_pieces(s, count);

    /* The list also serves as the kernel's own buffer. */
    drv_fill(p->a.mr->buf, 0, length, 0);
    MLX_POST(p->b.qp, WRITE, .id = 2, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(&s->list, 0, length));
    DRV_EXPECT(p->b.qp->send_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(p->a.mr->buf, 0, length, PATTERN);
    EXPECT_WRITE_REFUSED(p, &s->list, length, KEY_OUT_OF_RANGE);
}

static void test_carries_data(void)
{
    g_auto(Stage) s = stage_new();

    DRV_OK(run(&s, registration(&s, PIECES)));
    check_carries(&s, PIECES);
    EXPECT_IN_TABLE(s.p->b.host, "mr", "\"keys\":%d", PIECES / 4 * 3);
    state_check_round_trip(s.p->b.host);
    check_carries(&s, PIECES);
    DRV_REFUSED(run(&s, registration(&s, 3)), KEY_STILL_VALID);
    DRV_OK(run(&s, mlx_umr_invalidate(s.list.key)));
    EXPECT_WRITE_REFUSED(s.p, &s.list, 0, KEY_NOT_VALID);
    DRV_OK(run(&s, registration(&s, 3)));
    check_carries(&s, 3);
}

/* Linux pads a list with whatever its buffer held before. */
static void test_padding_is_ignored(void)
{
    g_auto(Stage) s = stage_new();
    MlxUmr umr = registration(&s, 6);

    s.pieces[6].lkey = 0xbad00;
    umr.count = 8;
    DRV_OK(run(&s, umr));
    check_carries(&s, 6);
}

static void test_bad_lists(void)
{
    g_auto(Stage) s = stage_new();
    Drv *drv = s.p->b.drv;
    DrvMr *read_only = mlx_mr_register(s.p->b.pd, s.list.buf, 0);
    DrvMr other = { .key = new_list(s.p, 4), .iova = IOVA };
    uint64_t memory;
    MlxUmr umr;

    DRV_OK(run(
        &s, mlx_umr_list(drv, other.key, IOVA, s.pieces, 4, DRV_ACCESS_ALL)));
    memory = card_memory(s.p->b.host);
    umr = registration(&s, 8);
    umr.length++;
    DRV_REFUSED(run(&s, umr), KEY_OUT_OF_RANGE);
    umr.length--;
    umr.first_page = 4;
    DRV_REFUSED(run(&s, umr), WQE_MALFORMED);
    umr = registration(&s, 8);
    umr.key = new_list(s.p, 4);
    DRV_REFUSED(run(&s, umr), KEY_OUT_OF_RANGE);
    DRV_OK(MLX_ON(drv, DESTROY_MKEY, umr.key >> 8));

#define REFUSED_WITH(piece, NAME) \
    s.pieces[5] = (piece);        \
    DRV_REFUSED(run(&s, registration(&s, 8)), NAME)
    REFUSED_WITH(((struct qhca_sge){ 0, 1, 0xbad00 }), KEY_UNKNOWN);
    REFUSED_WITH(drv_sge(s.p->b.mr, 0, 1), KEY_WRONG_PD);
    REFUSED_WITH(drv_sge(read_only, 0, 1), KEY_NO_RIGHTS);
    REFUSED_WITH(drv_sge(&other, 0, 1), KEY_WRONG_KIND);
    REFUSED_WITH(drv_sge(&s.list, 0, 1), KEY_WRONG_KIND);
#undef REFUSED_WITH
    g_assert_cmpuint(card_memory(s.p->b.host), ==, memory);
    EXPECT_WRITE_REFUSED(s.p, &s.list, 0, KEY_NOT_VALID);
}

static void test_length_stays_within_the_entries(void)
{
    g_auto(Stage) s = stage_new();
    MlxUmr longer = { s.list.key, MLX5_UMR_INLINE, MLX5_MKEY_MASK_LEN,
                      .length = registration(&s, 4).length + 1 };

    DRV_OK(run(&s, registration(&s, 4)));
    DRV_REFUSED(run(&s, longer), KEY_OUT_OF_RANGE);
    check_carries(&s, 4);
}

static void test_entry_dies_with_its_region(void)
{
    g_auto(Stage) s = stage_new();
    DrvMr *mr = mlx_mr_register(s.p->b.pd, s.list.buf, QHCA_ACCESS_LOCAL_WRITE);

    s.pieces[1] = drv_sge(mr, DRV_PAGE + 1, 7);
    DRV_OK(run(&s, registration(&s, 4)));
    check_carries(&s, 4);
    DRV_OK(run(&s, mlx_umr_invalidate(mr->key)));
    DRV_OK(run(&s, mlx_umr_fast_register(mr->key, mr->buf, DRV_ACCESS_ALL)));
    EXPECT_WRITE_REFUSED(s.p, &s.list, 0, KEY_NOT_VALID);
}

/* A list may lead to physical memory, so no process's QP may use it. */
static void test_needs_privilege(void)
{
    g_auto(Stage) s = stage_new();
    Pair user = *s.p;

    DRV_OK(run(&s, registration(&s, 4)));
    pair_reconnect(&user);
    EXPECT_WRITE_REFUSED(&user, &s.list, 0, WQE_NOT_PRIVILEGED);
}

static void test_memory_comes_back(void)
{
    g_auto(Stage) s = stage_new();
    SimHost *host = s.p->b.host;
    uint64_t memory;

    DRV_OK(mlx_change_key(&s.p->b, mlx_umr_revoke(host->drv, s.list.key)));
    memory = card_memory(host);
    DRV_OK(run(&s, registration(&s, PIECES)));
    g_assert_cmpuint(card_memory(host), >, memory);
    DRV_OK(mlx_change_key(&s.p->b, mlx_umr_revoke(host->drv, s.list.key)));
    g_assert_cmpuint(card_memory(host), ==, memory);
    DRV_OK(run(&s, registration(&s, PIECES)));
    DRV_OK(MLX_ON(host->drv, DESTROY_MKEY, s.list.key >> 8));
    g_assert_cmpuint(card_memory(host), ==, memory - QHCA_PRICE_MPT);
}

static void test_saved_entries(void)
{
    g_auto(Stage) s = stage_new();
    SimHost *host = s.p->b.host;
    QhcaMpt *list = qhca_mpt_find(host->card, s.list.key);

    DRV_OK(run(&s, registration(&s, 4)));
    STATE_REFUSED(host, list->indirect.entries[1].length, 0,
                  "an entry is empty");
    STATE_REFUSED(host, list->length, list->length + 1, "its keys give it");
    STATE_REFUSED(host, list->max_pages, 2, "exceeds its limit");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-key-lists/carries-data", test_carries_data);
    g_test_add_func("/mlx5-key-lists/padding-is-ignored",
                    test_padding_is_ignored);
    g_test_add_func("/mlx5-key-lists/bad-lists", test_bad_lists);
    g_test_add_func("/mlx5-key-lists/length-stays-within-the-entries",
                    test_length_stays_within_the_entries);
    g_test_add_func("/mlx5-key-lists/entry-dies-with-its-region",
                    test_entry_dies_with_its_region);
    g_test_add_func("/mlx5-key-lists/needs-privilege", test_needs_privilege);
    g_test_add_func("/mlx5-key-lists/memory-comes-back",
                    test_memory_comes_back);
    g_test_add_func("/mlx5-key-lists/saved-entries", test_saved_entries);
    return g_test_run();
}
