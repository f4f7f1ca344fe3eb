/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each form of WQE of a connected QP on the mlx5 face, and its completions. */
#include "mlx5-fixture.h"

#define IMMEDIATE 0x01020304U
#define MOST_INLINE (1024 - 16 - 4) /* of a SEND */

static const uint8_t *pattern(Drv *drv, size_t length)
{
    uint8_t *bytes = drv_own(drv, length + 1);

    for (size_t i = 0; i < length; i++) {
        bytes[i] = drv_pattern_byte(PATTERN, i);
    }
    return bytes;
}

/* Posts a SEND of the start of PATTERN, and sees it arrive. */
static void check_send(Pair *p, MlxWqe wqe, uint32_t length)
{
    uint16_t block = p->a.qp->sq.index;

    drv_fill(p->b.mr->buf, 0, length + 1, 0);
    mlx_post_recv(p->b.qp, 2, drv_sge(p->b.mr, 0, MR_BYTES));
    mlx_post_wqe(p->a.qp, wqe, 1);
    g_assert_cmpuint(DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS).wqe_index, ==,
                     block);
    g_assert_cmpuint(DRV_EXPECT(p->b.qp->recv_cq, 2, SUCCESS).byte_length, ==,
                     length);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, length, PATTERN);
    DRV_EXPECT_BYTES(p->b.mr->buf, length, 1, 0);
}

static MlxWqe empty_send(void)
{
    return mlx_wqe(MLX5_OPCODE_SEND, MLX5_WQE_CTRL_CQ_UPDATE, 0);
}

static MlxWqe inline_send(Drv *drv, size_t length)
{
    MlxWqe wqe = empty_send();

    mlx_wqe_add_inline(&wqe, pattern(drv, length), length);
    return wqe;
}

static void test_immediates(void)
{
    for (unsigned type = QHCA_QP_RC; type <= QHCA_QP_UC; type++) {
        g_autoptr(Pair) p = mlx_pair_new(type);
        struct qhca_cqe cqe;

        for (unsigned id = 1; id <= 2; id++) {
            mlx_post_recv(p->b.qp, id, drv_sge(p->b.mr, 0, 3000));
        }
        MLX_POST(p->a.qp, SEND_IMM, .id = 1, .immediate = IMMEDIATE,
                 .sge = drv_sge(p->a.mr, 0, 3000));
        MLX_POST(p->a.qp, WRITE_IMM, .id = 2, .immediate = IMMEDIATE,
                 .remote = drv_remote(p->b.mr, 5000),
                 .sge = drv_sge(p->a.mr, 0, 3000));
        for (unsigned id = 1; id <= 2; id++) {
            cqe = DRV_EXPECT(p->a.qp->send_cq, id, SUCCESS);
            g_assert_cmphex(cqe.opcode, ==,
                            id == 1 ? MLX5_OPCODE_SEND_IMM :
                                      MLX5_OPCODE_RDMA_WRITE_IMM);
            cqe = DRV_EXPECT(p->b.qp->recv_cq, id, SUCCESS);
            g_assert_cmphex(cqe.opcode, ==,
                            id == 1 ? QHCA_CQE_RECV : QHCA_CQE_RECV_WRITE_IMM);
            g_assert_cmphex(GUINT32_FROM_BE(cqe.immediate), ==, IMMEDIATE);
            g_assert_cmpuint(cqe.byte_length, ==, 3000);
        }
        DRV_EXPECT_BYTES(p->b.mr->buf, 0, 3000, PATTERN);
        DRV_EXPECT_BYTES(p->b.mr->buf, 5000, 3000, PATTERN);
    }
}

static void test_read_and_atomics(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    const uint64_t start = 0x0102030405060708;
    struct qhca_wqe_remote cell = drv_remote(p->a.mr, 8192);
    DrvQp *qp = p->b.qp;

    MLX_POST(qp, READ, .id = 1, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(p->b.mr, 100, 5000));
    g_assert_cmpuint(DRV_EXPECT(qp->send_cq, 1, SUCCESS).byte_length, ==, 5000);
    DRV_EXPECT_BYTES(p->b.mr->buf, 100, 5000, PATTERN);

    /* Operands are big-endian, and results are in the host's order. */
    write_u64(p->a.mr->buf, 8192, start);
    cell.swap_add = 0xf9;
    MLX_POST(qp, FETCH_ADD, .id = 2, .remote = cell,
             .sge = drv_sge(p->b.mr, 0, 8));
    cell.compare = start + 0xf9;
    cell.swap_add = 42;
    MLX_POST(qp, COMPARE_SWAP, .id = 3, .remote = cell,
             .sge = drv_sge(p->b.mr, 8, 8));
    DRV_EXPECT(qp->send_cq, 2, SUCCESS);
    DRV_EXPECT(qp->send_cq, 3, SUCCESS);
    g_assert_cmphex(read_u64(p->b.mr->buf, 0), ==, start);
    g_assert_cmphex(read_u64(p->b.mr->buf, 8), ==, start + 0xf9);
    g_assert_cmphex(read_u64(p->a.mr->buf, 8192), ==, 42);
}

static void test_inline_lengths(void)
{
    static const uint32_t lengths[] = { 0, 1, 12, 13, 44, 45, MOST_INLINE };
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    check_send(p, empty_send(), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        check_send(p, inline_send(p->a.drv, lengths[i]), lengths[i]);
    }
}

/* As UCX posts them. The header ends before, at and after a packet's end. */
static void test_inline_then_pointers(void)
{
    static const uint32_t headers[] = { 1, 255, 256, 257, 700, 972 };
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
    struct qhca_qp_attr attr = drv_default_attr();

    attr.path_mtu = 256;
    pair_connect(p, QHCA_QP_RC, attr);
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        MlxWqe wqe = inline_send(p->a.drv, headers[i]);

        mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, headers[i], 3));
        mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, headers[i] + 3, 9000));
        check_send(p, wqe, headers[i] + 9003);
        /* A resend starts within the header. */
        drop_frames(p->a.host, 1 << 1);
        check_send(p, wqe, headers[i] + 9003);
    }
}

static void test_most_pointers(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    MlxWqe wqe = empty_send();
    struct qhca_sge sges[32];

    for (unsigned i = 0; i < 63; i++) {
        mlx_wqe_add_sge(&wqe, drv_sge(p->a.mr, i * 32, 32));
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(sges); i++) {
        sges[i] = drv_sge(p->b.mr, i * 63, 63);
    }
    /* A list that fills its slot has no end mark, and the next is not read. */
    mlx_push_recv(&p->b.qp->rq, 1, sges, G_N_ELEMENTS(sges));
    mlx_push_recv(&p->b.qp->rq, 2, sges, G_N_ELEMENTS(sges));
    mlx_push_recv(&p->b.qp->rq, 3, sges, 1);
    mlx_post_wqe(p->a.qp, wqe, 1);
    DRV_EXPECT(p->b.qp->recv_cq, 1, SUCCESS);
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, 63 * 32, PATTERN);
    MLX_POST(p->a.qp, SEND, .sge = drv_sge(p->a.mr, 0, 63 * 32 + 1));
    DRV_EXPECT(p->b.qp->recv_cq, 2, LOC_LEN_ERR);
}

static void test_receive_ends_at_its_mark(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    struct qhca_sge sges[] = { drv_sge(p->b.mr, 0, 10),
                               { .length = 10, .lkey = MLX5_LIST_END_KEY },
                               drv_sge(p->b.mr, 10, 10) };

    mlx_push_recv(&p->b.qp->rq, 1, sges, G_N_ELEMENTS(sges));
    MLX_POST(p->a.qp, SEND, .id = 1, .sge = drv_sge(p->a.mr, 0, 11));
    DRV_EXPECT(p->b.qp->recv_cq, 1, LOC_LEN_ERR);
    DRV_EXPECT(p->a.qp->send_cq, 1, REM_INV_REQ_ERR);
}

/* Three blocks each, in a ring of eight that follows an RQ of 32 bytes. */
static void test_wqe_wraps_at_the_end_of_the_ring(void)
{
    g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());

    ends_connect(&p->a, &p->b, (DrvQpInit){ .log_entries = 1, 8, 4 },
                 drv_default_attr());
    for (unsigned i = 0; i < 8; i++) {
        check_send(p, inline_send(p->a.drv, 150 + i), 150 + i);
    }
}

static void test_send_counter_wraps(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    MlxWqe filler = mlx_wqe(MLX5_OPCODE_NOP, 0, 0);

    mlx_wqe_add(&filler, 14 * MLX5_SEND_WQE_BB);
    while (p->a.qp->sq.index < UINT16_MAX - 30) {
        mlx_post_wqe(p->a.qp, filler, 0);
    }
    for (unsigned i = 0; i < 8; i++) {
        check_send(p, inline_send(p->a.drv, 400), 400);
    }
    g_assert_cmpuint(p->a.qp->sq.index, >, UINT16_MAX);
}

/* Flushing is the quickest way through them. */
static void test_receive_counter_wraps(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = mlx_qp_new(p->a.pd, (DrvQpInit){ .log_entries = 10, 6, 4 });

    for (uint32_t first = 0; first <= UINT16_MAX; first += 1000) {
        for (uint32_t id = first; id < first + 1000; id++) {
            mlx_post_recv(qp, id, (struct qhca_sge){ 0 });
        }
        DRV_OK(MLX_ON(qp->drv, 2ERR_QP, qp->number));
        for (uint32_t id = first; id < first + 1000; id++) {
            g_assert_cmpuint(
                DRV_EXPECT(qp->recv_cq, id, WR_FLUSH_ERR).wqe_index, ==,
                id & UINT16_MAX);
        }
    }
}

/* UCX flushes with a NOP, and keeps alive with an empty WRITE to key 0. */
static void test_nop_completes_in_order(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    p->a.host->tx.stalled = true;
    MLX_POST(p->a.qp, WRITE, .unsignaled = true);
    mlx_post_nops(p->a.qp, 2, 1);
    DRV_EXPECT_NONE(p->a.qp->send_cq);
    p->a.host->tx.stalled = false;
    g_assert_cmphex(DRV_EXPECT(p->a.qp->send_cq, 2, SUCCESS).opcode, ==,
                    MLX5_OPCODE_NOP);
    g_assert_cmpuint(p->a.host->tx.sent, ==, 1);
}

static void test_fences(void)
{
    static const struct {
        uint8_t mode;
        bool waits;
    } fences[] = {
        { 0 }, { 0x20 }, { 0x40, true }, { 0x60, true }, { 0x80, true }
    };

    for (size_t i = 0; i < G_N_ELEMENTS(fences); i++) {
        g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

        p->a.host->tx.stalled = true;
        MLX_POST(p->a.qp, READ, .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, 8));
        mlx_post_wqe(p->a.qp, mlx_wqe(MLX5_OPCODE_SEND, fences[i].mode, 0), 1);
        sim_settle(p->sim);
        g_assert_cmpuint(p->a.host->tx.sent, ==, fences[i].waits ? 1 : 2);
    }
}

/* The drivers do not clear a slot before they use it again. */
static void test_reserved_bytes_are_ignored(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    MlxWqe wqe = inline_send(p->a.drv, 1);

    drv_fill(p->a.qp->sq.buf, 0, p->a.qp->sq.buf->length, 2);
    memset(wqe.bytes + 8, 0xff, 3);
    MLX5_SET(wqe_ctrl_seg, wqe.bytes, imm, UINT32_MAX);
    memset(wqe.bytes + 21, 0xff, 11);
    check_send(p, wqe, 1);
}

static void test_statuses(void)
{
    static const struct {
        const char *name;
        enum qhca_cqe_status status;
    } faults[] = {
        { "loc-len-err", QHCA_WC_LOC_LEN_ERR },
        { "loc-qp-op-err", QHCA_WC_LOC_QP_OP_ERR },
        { "loc-prot-err", QHCA_WC_LOC_PROT_ERR },
        { "mw-bind-err", QHCA_WC_MW_BIND_ERR },
        { "bad-resp-err", QHCA_WC_BAD_RESP_ERR },
        { "loc-access-err", QHCA_WC_LOC_ACCESS_ERR },
        { "rem-inv-req-err", QHCA_WC_REM_INV_REQ_ERR },
        { "rem-access-err", QHCA_WC_REM_ACCESS_ERR },
        { "rem-op-err", QHCA_WC_REM_OP_ERR },
        { "retry-exc-err", QHCA_WC_RETRY_EXC_ERR },
        { "rnr-retry-exc-err", QHCA_WC_RNR_RETRY_EXC_ERR },
        { "general-err", QHCA_WC_GENERAL_ERR },
    };
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autofree char *spec =
            g_strdup_printf("fail-wqe,count=1,status=%s", faults[i].name);

        mlx_restart_looped(p->a.qp);
        add_fault(p->a.host, spec);
        MLX_POST(p->a.qp, WRITE, .id = i);
        DRV_REFUSED(
            drv_check_cqe(G_STRLOC, p->a.qp->send_cq, i, faults[i].status)
                .reason,
            INJECTED_FAULT);
    }
}

static void test_wire_faults(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    add_fault(p->a.host, "drop,opcode=send,nth=1");
    add_fault(p->b.host, "corrupt,dir=rx,nth=1");
    pair_check_works(p);
    g_assert_cmpuint(SIM_REFUSALS(p->b.host, BAD_ICRC), ==, 1);
    g_assert_cmpuint(SIM_COUNTER(p->a.host, RETRANSMITTED_PACKETS), ==, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-transfer/immediates", test_immediates);
    g_test_add_func("/mlx5-transfer/read-and-atomics", test_read_and_atomics);
    g_test_add_func("/mlx5-transfer/inline-lengths", test_inline_lengths);
    g_test_add_func("/mlx5-transfer/inline-then-pointers",
                    test_inline_then_pointers);
    g_test_add_func("/mlx5-transfer/most-pointers", test_most_pointers);
    g_test_add_func("/mlx5-transfer/receive-ends-at-its-mark",
                    test_receive_ends_at_its_mark);
    g_test_add_func("/mlx5-transfer/wqe-wraps-at-the-end-of-the-ring",
                    test_wqe_wraps_at_the_end_of_the_ring);
    g_test_add_func("/mlx5-transfer/send-counter-wraps",
                    test_send_counter_wraps);
    g_test_add_func("/mlx5-transfer/receive-counter-wraps",
                    test_receive_counter_wraps);
    g_test_add_func("/mlx5-transfer/nop-completes-in-order",
                    test_nop_completes_in_order);
    g_test_add_func("/mlx5-transfer/fences", test_fences);
    g_test_add_func("/mlx5-transfer/reserved-bytes-are-ignored",
                    test_reserved_bytes_are_ignored);
    g_test_add_func("/mlx5-transfer/statuses", test_statuses);
    g_test_add_func("/mlx5-transfer/wire-faults", test_wire_faults);
    return g_test_run();
}
