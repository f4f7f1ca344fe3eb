/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC traffic that shows a card to be working. */
#include "machine.h"

/* So that no region starts or ends on a page boundary. */
#define REGION_OFFSET 1000

#define POST(pair, NAME, ...)      \
    (pair)->qp[0]->drv->ops->post( \
        (pair)->qp[0], &(DrvWr){ .opcode = QHCA_WQE_##NAME, __VA_ARGS__ })

void add_test_on_both_faces(const char *path, GTestDataFunc test)
{
    g_autofree char *mlx5_path = g_strconcat(path, "-mlx5", NULL);

    g_test_add_data_func(path, "qhca", test);
    g_test_add_data_func(mlx5_path, "qhca-mlx5", test);
}

Pair pair_new(Drv *a, Drv *b)
{
    Drv *drivers[] = { a, b };
    Pair pair;

    for (int side = 0; side < 2; side++) {
        const DrvOps *ops = drivers[side]->ops;
        DrvPd *pd = ops->context_new(drivers[side]);
        DrvBuf *buf = drv_buf_new(drivers[side], PAIR_BYTES, REGION_OFFSET);

        /* A ring of 128 KiB spans several pages of any size. */
        pair.qp[side] = ops->qp_new(pd, (DrvQpInit){ .log_entries = 7 });
        pair.mr[side] = ops->mr_register(pd, buf, DRV_ACCESS_ALL);
    }
    drv_connect(pair.qp[0], pair.qp[1], drv_default_attr());
    return pair;
}

void pair_post_write(const Pair *pair, unsigned id)
{
    drv_fill(pair->mr[0]->buf, 0, PAIR_BYTES, id);
    POST(pair, WRITE, .id = id, .sge = drv_sge(pair->mr[0], 0, PAIR_BYTES),
         .remote = drv_remote(pair->mr[1], 0));
}

void pair_expect_write(const Pair *pair, unsigned id)
{
    DRV_EXPECT(pair->qp[0]->send_cq, id, SUCCESS);
    DRV_EXPECT_BYTES(pair->mr[1]->buf, 0, PAIR_BYTES, id);
}

static void exercise_atomic(const Pair *pair)
{
    struct qhca_wqe_remote remote = drv_remote(pair->mr[1], 0);
    uint64_t value = UINT32_MAX;

    drv_buf_write(pair->mr[1]->buf, 0, &value, sizeof(value));
    remote.swap_add = 2;
    POST(pair, FETCH_ADD, .id = 4,
         .sge = drv_sge(pair->mr[0], 0, sizeof(value)), .remote = remote);
    DRV_EXPECT(pair->qp[0]->send_cq, 4, SUCCESS);
    drv_buf_read(pair->mr[0]->buf, 0, &value, sizeof(value));
    g_assert_cmphex(value, ==, UINT32_MAX);
    drv_buf_read(pair->mr[1]->buf, 0, &value, sizeof(value));
    g_assert_cmphex(value, ==, UINT64_C(0x100000001));
}

void pair_exercise(const Pair *pair)
{
    struct qhca_sge all = drv_sge(pair->mr[0], 0, PAIR_BYTES);

    pair_post_write(pair, 1);
    pair_expect_write(pair, 1);

    drv_fill(pair->mr[0]->buf, 0, PAIR_BYTES, 2);
    pair->qp[1]->drv->ops->post_recv(pair->qp[1], 2,
                                     drv_sge(pair->mr[1], 0, PAIR_BYTES));
    POST(pair, SEND, .id = 2, .sge = all);
    DRV_EXPECT(pair->qp[0]->send_cq, 2, SUCCESS);
    DRV_EXPECT(pair->qp[1]->recv_cq, 2, SUCCESS);
    DRV_EXPECT_BYTES(pair->mr[1]->buf, 0, PAIR_BYTES, 2);

    drv_fill(pair->mr[1]->buf, 0, PAIR_BYTES, 3);
    POST(pair, READ, .id = 3, .sge = all, .remote = drv_remote(pair->mr[1], 0));
    DRV_EXPECT(pair->qp[0]->send_cq, 3, SUCCESS);
    DRV_EXPECT_BYTES(pair->mr[0]->buf, 0, PAIR_BYTES, 3);

    exercise_atomic(pair);
}

void card_check_reset(Card *card)
{
    Pair pair;

    /* Starting mlx5's driver would reset the card too. */
    EXPECT_TEXT(card_get(card, "inspect-card"), "\"state\": \"reset\"");
    EXPECT_TEXT(card_get(card, "inspect-qp"), "\"total\": 0");
    g_assert_true(card->is_mlx5 || !drv_reg_read(card->drv, QHCA_REG_STATUS));
    card_start_driver(card);
    pair = pair_new(card->drv, card->drv);
    pair_exercise(&pair);
}
