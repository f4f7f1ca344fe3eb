/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mlx5 face copies each WQE once, and refuses what it cannot run. */
#include "mlx5-fixture.h"

#define ANY_OPCODE MLX5_OPCODE_SEND

/* Request 1 fails and sends nothing. The QP then starts afresh. */
static void check_refused(const char *where, Pair *p,
                          enum qhca_cqe_status status, enum qhca_reason reason)
{
    DrvQp *qp = p->a.qp;
    struct qhca_cqe cqe;

    mlx_ring_sq(qp->drv, qp->pd->uar, qp->number);
    drv_check_reason(where, drv_check_cqe(where, qp->send_cq, 1, status).reason,
                     reason);
    g_assert_cmpuint(p->a.host->tx.sent, ==, 0);
    sim_settle(p->sim);
    while (mlx_poll(qp->send_cq, &cqe)) {
        g_assert_cmpuint(cqe.status, ==, QHCA_WC_WR_FLUSH_ERR);
    }
    mlx_qp_reset(qp);
    mlx_qp_start(qp, drv_attr_to(drv_default_attr(), 2, PEER_QPN));
}

#define EXPECT_POSTED_FAILS(p, STATUS, NAME) \
    check_refused(G_STRLOC, p, QHCA_WC_##STATUS, QHCA_REASON_##NAME)
#define EXPECT_WQE_FAILS(p, wqe, STATUS, NAME)               \
    do {                                                     \
        mlx_push(&(p)->a.qp->sq, (p)->a.qp->number, wqe, 1); \
        EXPECT_POSTED_FAILS(p, STATUS, NAME);                \
    } while (0)
#define EXPECT_MALFORMED(p, wqe) \
    EXPECT_WQE_FAILS(p, wqe, LOC_QP_OP_ERR, WQE_MALFORMED)

/* With this many bytes of zeroes after its control segment. */
static MlxWqe blank(unsigned opcode, size_t length)
{
    MlxWqe wqe = mlx_wqe(opcode, 0, 0);

    mlx_wqe_add(&wqe, length);
    return wqe;
}

static uint8_t *first_slot(const Pair *p)
{
    return sim_ram(p->a.host, drv_buf_addr(p->a.qp->sq.buf, 0),
                   MLX5_SEND_WQE_BB);
}

static void test_opcodes(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_UC);

    EXPECT_WQE_FAILS(p, blank(MLX5_OPCODE_LSO, 0), LOC_QP_OP_ERR,
                     WQE_BAD_OPCODE);
    EXPECT_WQE_FAILS(p, blank(0xff, 0), LOC_QP_OP_ERR, WQE_BAD_OPCODE);
    EXPECT_WQE_FAILS(p, blank(1 << 24 | MLX5_OPCODE_SEND, 0), LOC_QP_OP_ERR,
                     WQE_BAD_OPCODE);
    EXPECT_WQE_FAILS(p, blank(MLX5_OPCODE_RDMA_READ, 16), LOC_QP_OP_ERR,
                     WQE_BAD_OPCODE);
    p->a.qp = mlx_umr_qp(p->a.drv);
    mlx_restart_looped(p->a.qp);
    EXPECT_WQE_FAILS(p, blank(MLX5_OPCODE_SEND, 0), LOC_QP_OP_ERR,
                     WQE_BAD_OPCODE);
}

/* A record that runs ahead would otherwise send the last lap's WQEs again. */
static void test_stale_wqe(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    p->a.qp->sq.index = 1U << p->a.qp->sq.log_entries;
    mlx_push(&p->a.qp->sq, p->a.qp->number, blank(ANY_OPCODE, 0), 1);
    mlx_record_set(&p->a.qp->sq, MLX5_SND_DBR, 1);
    EXPECT_POSTED_FAILS(p, LOC_QP_OP_ERR, BAD_WQE_STAMP);
    mlx_push(&p->a.qp->sq, p->a.qp->number ^ 1, blank(ANY_OPCODE, 0), 1);
    EXPECT_POSTED_FAILS(p, LOC_QP_OP_ERR, BAD_WQE_STAMP);
}

static void test_foreign_bytes_do_not_show(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    uint8_t cqe[MLX_ENTRY_BYTES];
    DrvQp *qp = p->a.qp;

    mlx_push(&qp->sq, qp->number ^ 1, blank(0x5a, MLX5_SEND_WQE_BB), 1);
    mlx_ring_sq(qp->drv, qp->pd->uar, qp->number);
    sim_settle(p->sim);
    /* The first fails, and the second is flushed. */
    for (unsigned block = 0; block < 2; block++) {
        g_assert_true(mlx_poll_raw(qp->send_cq, cqe));
        g_assert_cmpuint(MLX5_GET(cqe64, cqe, wqe_counter), ==, block);
        g_assert_cmphex(MLX5_GET(cqe64, cqe, sop_drop_qpn), ==, qp->number);
    }
}

static void test_size(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *qp = p->a.qp;

    mlx_push(&qp->sq, qp->number, blank(ANY_OPCODE, 0), 1);
    MLX5_SET(wqe_ctrl_seg, first_slot(p), qpn_ds, qp->number << 8);
    EXPECT_POSTED_FAILS(p, LOC_QP_OP_ERR, WQE_MALFORMED);
    /* More than the longest, in bits that are reserved. */
    mlx_push(&qp->sq, qp->number, blank(ANY_OPCODE, 0), 1);
    MLX5_SET(wqe_ctrl_seg, first_slot(p), qpn_ds, qp->number << 8 | 0x80);
    mlx_record_set(&qp->sq, MLX5_SND_DBR, 32);
    EXPECT_POSTED_FAILS(p, LOC_QP_OP_ERR, WQE_MALFORMED);
    /* Two blocks, of which the record has only one. */
    mlx_push(&qp->sq, qp->number, blank(ANY_OPCODE, 64), 1);
    mlx_record_set(&qp->sq, MLX5_SND_DBR, 1);
    EXPECT_POSTED_FAILS(p, LOC_QP_OP_ERR, WQE_MALFORMED);
}

/* The ring has one block, and the card must read nothing beside it. */
static void test_larger_than_the_ring(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    DrvQp *qp = p->a.qp = drv_own(p->a.drv, sizeof(*qp));
    MlxCmd *cmd = mlx_qp_prepare(p->a.pd, (DrvQpInit){ .log_entries = 1 }, qp);

    MLX5_SET(qpc, QPC(cmd), log_sq_size, 0);
    qp->number = mlx_make(cmd);
    mlx_restart_looped(qp);
    mlx_push(&qp->sq, qp->number, blank(MLX5_OPCODE_NOP, 992), 1);
    mlx_record_set(&qp->sq, MLX5_SND_DBR, 1);
    EXPECT_POSTED_FAILS(p, LOC_QP_OP_ERR, WQE_MALFORMED);
}

static void test_missing_segments(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    EXPECT_MALFORMED(p, blank(MLX5_OPCODE_RDMA_WRITE, 0));
    EXPECT_MALFORMED(p, blank(MLX5_OPCODE_ATOMIC_FA, 16));
    EXPECT_MALFORMED(p, blank(MLX5_OPCODE_UMR, 96));
    EXPECT_WQE_FAILS(p, blank(MLX5_OPCODE_ATOMIC_FA, 32), LOC_LEN_ERR,
                     WQE_TOO_LONG);
    end_open_datagram(&p->a, QHCA_QP_UD);
    EXPECT_MALFORMED(p, blank(MLX5_OPCODE_SEND, 32));
    /* A compact address vector. */
    EXPECT_MALFORMED(p, blank(MLX5_OPCODE_SEND, 48));
    p->a.qp = mlx_qp_new(p->a.pd, (DrvQpInit){ QHCA_QP_XRC_INITIATOR });
    mlx_restart_looped(p->a.qp);
    EXPECT_MALFORMED(p, blank(MLX5_OPCODE_SEND, 0));
}

/* Else the card would send bytes of its own stack. */
static void test_inline_beyond_the_wqe(void)
{
    static const uint32_t lengths[] = { 29, 1000, INT32_MAX };
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        MlxWqe wqe = mlx_wqe(MLX5_OPCODE_SEND, 0, 0);

        qhca_put_be32(mlx_wqe_add(&wqe, 32), MLX5_DATA_IS_INLINE | lengths[i]);
        EXPECT_MALFORMED(p, wqe);
    }
}

static void test_misplaced_inline(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    MlxWqe wqe = blank(MLX5_OPCODE_RDMA_READ, 16);

    mlx_wqe_add_inline(&wqe, "data", 4);
    EXPECT_MALFORMED(p, wqe);
    wqe = blank(MLX5_OPCODE_SEND, 0);
    mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, 0, 8));
    mlx_wqe_add_inline(&wqe, "data", 4);
    EXPECT_MALFORMED(p, wqe);
}

/* In 32 bits, these lengths would add up to 1. */
static void test_sum_of_lengths(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    MlxWqe wqe = blank(MLX5_OPCODE_SEND, 0);

    mlx_wqe_add_inline(&wqe, "abc", 3);
    mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, 0, INT32_MAX));
    mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, 0, INT32_MAX));
    EXPECT_WQE_FAILS(p, wqe, LOC_LEN_ERR, WQE_TOO_LONG);
}

static void test_producer_within_the_ring(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *qp = p->a.qp;
    const uint32_t wrong[] = { (1U << qp->sq.log_entries) + 1, UINT16_MAX };

    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        mlx_record_set(&qp->sq, MLX5_SND_DBR, wrong[i]);
        EXPECT_REFUSAL(p->a.host, BAD_PRODUCER_INDEX,
                       mlx_ring_sq(qp->drv, qp->pd->uar, qp->number));
        DRV_EXPECT_NONE(qp->send_cq);
    }
    mlx_record_set(&p->b.qp->rq, MLX5_RCV_DBR, 33);
    EXPECT_REFUSAL(p->b.host, BAD_PRODUCER_INDEX, MLX_POST(qp, SEND, .id = 1));
    /* A record that is mended counts again. */
    mlx_post_recv(p->b.qp, 2, (struct qhca_sge){ 0 });
    DRV_EXPECT(qp->send_cq, 1, SUCCESS);
}

typedef struct Watch {
    uint64_t start;
    uint8_t reads[512]; /* of each byte */
} Watch;

static bool count_reads(SimHost *host, uint64_t addr, const void *written,
                        size_t length)
{
    Watch *watch = host->hooks.data;

    for (uint64_t at = addr - watch->start; length--; at++) {
        if (at < sizeof(watch->reads)) {
            watch->reads[at]++;
        }
    }
    return true;
}

static void watch_ring(SimHost *host, const DrvRing *ring, Watch *watch)
{
    *watch = (Watch){ drv_buf_addr(ring->buf, 0) };
    host->hooks.dma = count_reads;
    host->hooks.data = watch;
}

static void check_read_once(const Watch *watch, size_t length)
{
    for (size_t at = 0; at < sizeof(watch->reads); at++) {
        g_assert_cmpuint(watch->reads[at], ==, at < length);
    }
}

static void test_single_fetch(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    MlxWqe wqe = mlx_wqe(MLX5_OPCODE_SEND, MLX5_WQE_CTRL_CQ_UPDATE, 0);
    uint8_t header[100];
    Watch send, receive;

    watch_ring(p->a.host, &p->a.qp->sq, &send);
    watch_ring(p->b.host, &p->b.qp->rq, &receive);
    drv_buf_read(p->a.mr->buf, 0, header, sizeof(header));
    mlx_wqe_add_inline(&wqe, header, sizeof(header));
    mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, sizeof(header), 3000));
    mlx_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, MR_BYTES));
    add_fault(p->a.host, "drop,nth=1");
    mlx_post_wqe(p->a.qp, wqe, 1);
    /* Not even the resend looks at the ring. */
    drv_fill(p->a.qp->sq.buf, 0, wqe.length, 2);
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 3100, PATTERN);
    check_read_once(&send, 3 * MLX5_SEND_WQE_BB);
    check_read_once(&receive, 512);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-wqes/opcodes", test_opcodes);
    g_test_add_func("/mlx5-wqes/stale-wqe", test_stale_wqe);
    g_test_add_func("/mlx5-wqes/foreign-bytes-do-not-show",
                    test_foreign_bytes_do_not_show);
    g_test_add_func("/mlx5-wqes/size", test_size);
    g_test_add_func("/mlx5-wqes/larger-than-the-ring",
                    test_larger_than_the_ring);
    g_test_add_func("/mlx5-wqes/missing-segments", test_missing_segments);
    g_test_add_func("/mlx5-wqes/inline-beyond-the-wqe",
                    test_inline_beyond_the_wqe);
    g_test_add_func("/mlx5-wqes/misplaced-inline", test_misplaced_inline);
    g_test_add_func("/mlx5-wqes/sum-of-lengths", test_sum_of_lengths);
    g_test_add_func("/mlx5-wqes/producer-within-the-ring",
                    test_producer_within_the_ring);
    g_test_add_func("/mlx5-wqes/single-fetch", test_single_fetch);
    return g_test_run();
}
