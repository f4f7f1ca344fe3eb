/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet SQs of the mlx5 face: what they send, and what they refuse. */
#include "mlx5-nic.h"

#define CHECKSUMS (MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM)

static const NicPacket plain = { .outbound = true, .length = 100 };

static unsigned state_of(Nic *nic, const NicQueue *sq)
{
    MlxCmd *cmd = mlx_cmd_for(nic->drv, MLX5_CMD_OP_QUERY_SQ, sq->number, 0,
                              MLX5_BYTES(query_sq_out));

    DRV_OK(mlx_run(cmd));
    return MLX5_GET(sqc, MLX5_AT(query_sq_out, cmd->out, sq_context), state);
}

static void check_sends(Nic *nic, NicQueue *sq)
{
    NicFrame frame = nic_frame(plain);

    NIC_DONE(sq, nic_post(nic, sq, nic_send_wqe(nic, &frame)));
    nic_expect_sent(nic, &frame);
}

/* On an SQ of its own, which must end in error with nothing sent. */
static void check_fails(const char *where, Nic *nic, NicQueue sq, MlxWqe wqe,
                        unsigned syndrome, enum qhca_reason reason)
{
    const uint8_t *cqe =
        nic_check_cqe(where, &sq, nic_post(nic, &sq, wqe), syndrome);

    drv_check_reason(where, MLX5_GET(err_cqe, cqe, vendor_err_synd), reason);
    g_assert_cmpuint(state_of(nic, &sq), ==, MLX5_SQC_STATE_ERR);
    g_assert_cmpuint(nic->host->tx.sent, ==, 0);
}

#define FAILS_ON(sq, wqe, SYNDROME, REASON)                           \
    check_fails(G_STRLOC, nic, sq, wqe, MLX5_CQE_SYNDROME_##SYNDROME, \
                QHCA_REASON_##REASON)
#define FAILS(wqe, SYNDROME, REASON) \
    FAILS_ON(nic_sq_new(nic, nic->pd, nic->tis), wqe, SYNDROME, REASON)
#define MALFORMED(wqe) FAILS(wqe, LOCAL_QP_OP_ERR, WQE_MALFORMED)

/* The WQEs have every size from one block to three, and wrap the ring. */
static void test_inline_and_gather(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);

    for (size_t split = 0; split <= frame.length; split++) {
        MlxWqe wqe = nic_wqe(MLX5_OPCODE_SEND, frame.bytes, split);

        if (split < frame.length) {
            mlx_wqe_add_sge(
                &wqe, nic_sge(nic, frame.bytes + split, frame.length - split));
        }
        NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, wqe));
        nic_expect_sent(nic, &frame);
    }
    nic_post(nic, &nic->sq, mlx_wqe(MLX5_OPCODE_NOP, 0, 0));
    g_assert_false(nic_take_cqe(&nic->sq));
    check_idle(nic->sim);
}

static void test_full_link(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue control = nic_sq_new(nic, nic->pd, 0);
    NicFrame headers = nic_frame((NicPacket){ .outbound = true });
    uint16_t index;

    nic->host->tx.capacity = 3;
    nic->host->tx.stalled = true;
    index = nic_post(nic, &nic->sq, nic_large_wqe(nic, &headers, 10000, 100));
    g_assert_false(nic_take_cqe(&nic->sq));
    g_assert_cmpuint(nic->host->tx.sent, ==, 3);

    /* Receiving, which Linux starts with a NOP, does not wait for the link. */
    NIC_DONE(&control,
             nic_post(nic, &control,
                      mlx_wqe(MLX5_OPCODE_NOP, MLX5_WQE_CTRL_CQ_UPDATE, 0)));

    nic->host->tx.stalled = false;
    NIC_DONE(&nic->sq, index);
    for (uint16_t n = 0; n < 100; n++) {
        NicFrame frame = nic_frame((NicPacket){
            .outbound = true, .id = n, .from = n * 100, .length = 100 });

        nic_expect_sent(nic, &frame);
    }
}

static void test_work_is_bounded(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue other = nic_sq_new(nic, nic->pd, nic->tis);
    NicFrame frame = nic_frame(plain);

    nic->host->tx.capacity = UINT_MAX;
    nic_post(nic, &nic->sq, nic_large_wqe(nic, &frame, 5000, 1));
    nic_post(nic, &other, nic_send_wqe(nic, &frame));
    sim_run_card(nic->host);
    g_assert_cmpuint(nic->host->tx.sent, <=, 32);
    g_assert_true(mlx_poll_raw(other.cq, (uint8_t[MLX_ENTRY_BYTES]){ 0 }));
}

static void test_end_amid_large_send(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue destroyed = nic_sq_new(nic, nic->pd, nic->tis);
    NicQueue reset = nic_sq_new(nic, nic->pd, nic->tis);
    NicFrame frame = nic_frame(plain);
    MlxWqe wqe = nic_large_wqe(nic, &frame, 5000, 100);

    nic->host->tx.capacity = 6;
    nic->host->tx.stalled = true;
    nic_post(nic, &nic->sq, wqe);
    nic_post(nic, &destroyed, wqe);
    nic_post(nic, &reset, wqe);
    sim_settle(nic->sim);
    DRV_OK(MLX_ON(nic->drv, DESTROY_SQ, destroyed.number));
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, reset.number, RDY, RST)));
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, reset.number, RST, RDY)));
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, nic->sq.number, RDY, ERR)));
    NIC_FAILED(&nic->sq, 0, WR_FLUSH_ERR);
    nic->host->tx.stalled = false;
    g_assert_false(nic_take_cqe(&reset));
    g_assert_cmpuint(nic->host->tx.sent, ==, 6);
}

/* As Linux does after an error CQE. */
static void test_recovery(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);

    nic_post(nic, &nic->sq, mlx_wqe(MLX5_OPCODE_RDMA_WRITE, 0, 0));
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame));
    NIC_FAILED(&nic->sq, 0, LOCAL_QP_OP_ERR);
    NIC_FAILED(&nic->sq, 1, WR_FLUSH_ERR);
    nic_post(nic, &nic->sq, mlx_wqe(MLX5_OPCODE_NOP, 0, 0));
    NIC_FAILED(&nic->sq, 2, WR_FLUSH_ERR);
    g_assert_cmpuint(nic->host->tx.sent, ==, 0);

    NIC_REFUSED(nic, NIC_MOVE(nic, SQ, nic->sq.number, ERR, RDY),
                CMD_BAD_TRANSITION);
    NIC_REFUSED(nic, NIC_MOVE(nic, SQ, nic->sq.number, RDY, RDY),
                CMD_BAD_TRANSITION);
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, nic->sq.number, ERR, RST)));
    mlx_ring_sq(nic->drv, nic->pd->uar, nic->sq.number);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, DOORBELL_WRONG_STATE), ==, 1);
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, nic->sq.number, RST, RDY)));
    nic->sq.ring.index = 0;
    check_sends(nic, &nic->sq);
}

static void test_bad_wqes(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);
    MlxWqe wqe = nic_send_wqe(nic, &frame);

    FAILS_ON(nic_sq_new(nic, nic->pd, 0), wqe, LOCAL_QP_OP_ERR, WQE_BAD_OPCODE);
    FAILS(nic_wqe(MLX5_OPCODE_UMR, frame.bytes, 60), LOCAL_QP_OP_ERR,
          WQE_BAD_OPCODE);
    MALFORMED(mlx_wqe(MLX5_OPCODE_SEND, 0, 0));

    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), cs_flags, CHECKSUMS | 0x10);
    MALFORMED(wqe);

    wqe = nic_wqe(MLX5_OPCODE_SEND, frame.bytes, 18);
    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), inline_hdr, 19 << 16);
    MALFORMED(wqe);

    wqe = nic_send_wqe(nic, &frame);
    mlx_wqe_add_inline(&wqe, "data", 4);
    MALFORMED(wqe);

    /* Their sum has 33 bits. */
    wqe = nic_send_wqe(nic, &frame);
    for (unsigned i = 0; i < 4; i++) {
        mlx_wqe_add_sge(&wqe, (struct qhca_sge){ .length = 1 << 30 });
    }
    FAILS(wqe, LOCAL_LENGTH_ERR, WQE_TOO_LONG);
}

static void test_bad_large_sends(void)
{
    g_autoptr(Nic) nic = nic_new();
    const NicFrame tcp = nic_frame((NicPacket){ .tcp = true });
    const NicFrame udp = nic_frame((NicPacket){ .ipv6 = true });
    NicFrame frame = tcp;
    MlxWqe wqe;

    MALFORMED(nic_large_wqe(nic, &tcp, 300, 0));
    for (frame.payload = 0; frame.payload <= tcp.payload + 1; frame.payload++) {
        if (frame.payload != tcp.payload) {
            MALFORMED(nic_large_wqe(nic, &frame, 300, 100));
        }
    }
    frame = udp;
    frame.payload++;
    MALFORMED(nic_large_wqe(nic, &frame, 300, 100));

    /* A TCP header that says that it ends before its checksum. */
    frame = tcp;
    frame.bytes[frame.transport + 12] = 4 << 4;
    frame.payload = frame.transport + 16;
    MALFORMED(nic_large_wqe(nic, &frame, 300, 100));

    frame = tcp;
    frame.bytes[frame.ip + 6] = 0x20; /* more fragments */
    MALFORMED(nic_large_wqe(nic, &frame, 300, 100));

    wqe = nic_large_wqe(nic, &tcp, 300, 100);
    mlx_wqe_add_sge(&wqe, (struct qhca_sge){ .length = 1, .lkey = 0x123 });
    FAILS(wqe, LOCAL_PROT_ERR, KEY_UNKNOWN);
}

static void test_keys(void)
{
    g_autoptr(Nic) nic = nic_new();
    End user = end_new(nic->host);
    NicQueue sq = nic_sq_new(nic, user.pd, nic->tis);
    NicFrame frame = nic_frame(plain);
    MlxWqe wqe = nic_wqe(MLX5_OPCODE_SEND, "", 0);
    MlxWqe beyond = wqe;

    FAILS_ON(nic_sq_new(nic, user.pd, nic->tis), nic_send_wqe(nic, &frame),
             LOCAL_PROT_ERR, KEY_WRONG_PD);
    mlx_wqe_add_sge(&beyond, drv_sge(user.mr, MR_BYTES - 99, 100));
    FAILS_ON(nic_sq_new(nic, user.pd, nic->tis), beyond, LOCAL_PROT_ERR,
             KEY_OUT_OF_RANGE);
    mlx_wqe_add_sge(&wqe, drv_sge(user.mr, 0, frame.length));
    FAILS(wqe, LOCAL_PROT_ERR, KEY_WRONG_PD);

    drv_buf_write(user.mr->buf, 0, frame.bytes, frame.length);
    NIC_DONE(&sq, nic_post(nic, &sq, wqe));
    nic_expect_sent(nic, &frame);
}

static void test_doorbells(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);

    mlx_push(&nic->sq.ring, nic->sq.number, nic_send_wqe(nic, &frame), 0);
    mlx_ring_sq(nic->drv, MLX_ALLOC(nic->drv, ALLOC_UAR), nic->sq.number);
    mlx_ring_sq(nic->drv, nic->pd->uar, nic->rq.number);
    mlx_record_set(&nic->sq.ring, MLX5_SND_DBR, (1 << NIC_LOG_ENTRIES) + 1);
    mlx_ring_sq(nic->drv, nic->pd->uar, nic->sq.number);
    g_assert_false(nic_take_cqe(&nic->sq));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, DOORBELL_WRONG_UAR), ==, 1);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, DOORBELL_NO_SUCH_QUEUE), ==, 1);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, BAD_PRODUCER_INDEX), ==, 1);

    /* A WQE that is left from the ring's last lap. */
    mlx_record_set(&nic->sq.ring, MLX5_SND_DBR, 2);
    mlx_ring_sq(nic->drv, nic->pd->uar, nic->sq.number);
    NIC_DONE(&nic->sq, 0);
    NIC_FAILED(&nic->sq, 1, LOCAL_QP_OP_ERR);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, BAD_WQE_STAMP), ==, 1);
}

/* They complete well, since an honest driver can post each of them. */
static void test_lost_frames(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);
    NicFrame roce =
        nic_frame((NicPacket){ .outbound = true, .dest_port = ROCE_UDP_PORT });

    frame.length = 13;
    NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame)));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, FRAME_MALFORMED), ==, 1);

    frame.length = DRV_PORT_MTU + 23;
    NIC_DONE(&nic->sq, nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame)));
    NIC_DONE(&nic->sq,
             nic_post(nic, &nic->sq, nic_large_wqe(nic, &frame, 70000, 65535)));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, FRAME_TOO_LONG), ==, 2);

    NIC_DONE(&nic->sq,
             nic_post(nic, &nic->sq, nic_large_wqe(nic, &roce, 200, 100)));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, ETH_FORGED_ROCE), ==, 2);
    g_assert_cmpuint(nic->host->tx.sent, ==, 0);
    check_sends(nic, &nic->sq);
}

static void test_bad_queues(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicQueue queue;
    MlxCmd *cmd = nic_sq_prepare(nic->pd, nic->tis + 1, &queue);

    NIC_REFUSED(nic, cmd, CMD_NO_SUCH_OBJECT);
    DRV_OK(MLX_ON(nic->drv, DESTROY_CQ, queue.cq->number));
    NIC_REFUSED(nic, cmd, CMD_NO_SUCH_OBJECT);

    cmd = nic_rq_prepare(nic, nic->pd, &queue);
    MLX5_SET(rqc, NIC_CONTEXT(cmd), state, MLX5_SQC_STATE_RDY);
    NIC_REFUSED(nic, cmd, CMD_BAD_PARAMETER);
    MLX5_SET(wq, MLX5_AT(rqc, NIC_CONTEXT(cmd), wq), wq_type, 0);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);

    cmd = NIC_MOVE(nic, SQ, nic->sq.number, RDY, RDY);
    MLX5_SET64(modify_sq_in, cmd->in, modify_bitmask, 1);
    NIC_REFUSED(nic, cmd, FEATURE_DISABLED);
}

static void test_parts_are_held(void)
{
    g_autoptr(Nic) nic = nic_new();
    DrvPd *pd = mlx_context_new(nic->drv);
    NicQueue sq = nic_sq_new(nic, pd, 0);

    DRV_REFUSED(MLX_ON(nic->drv, DEALLOC_PD, pd->number), CMD_OBJECT_BUSY);
    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_CQ, sq.cq->number), CMD_OBJECT_BUSY);
    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_TIS, nic->tis), CMD_OBJECT_BUSY);
    DRV_REFUSED(MLX_ON(nic->drv, DEALLOC_Q_COUNTER, nic->counter_set),
                CMD_OBJECT_BUSY);

    DRV_OK(MLX_ON(nic->drv, DESTROY_SQ, sq.number));
    DRV_OK(MLX_ON(nic->drv, DESTROY_CQ, sq.cq->number));
    DRV_OK(MLX_ON(nic->drv, DEALLOC_PD, pd->number));
    DRV_OK(MLX_ON(nic->drv, DESTROY_SQ, nic->sq.number));
    DRV_OK(MLX_ON(nic->drv, DESTROY_TIS, nic->tis));
}

static void test_reset(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(plain);

    nic_post_buffer(nic, &nic->rq);
    nic_post(nic, &nic->sq, nic_send_wqe(nic, &frame));
    qhca_reset(nic->host->card);
    sim_settle(nic->sim);
    g_assert_cmpuint(nic_memory_used(nic), ==, 0);

    mlx_start(nic->drv, 1);
    nic_inject(nic, &frame);
    g_assert_cmpuint(SIM_REFUSALS(nic->host, ETH_FILTERED), ==, 1);
    g_assert_cmpuint(nic->host->tx.sent, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-ethernet/inline-and-gather", test_inline_and_gather);
    g_test_add_func("/mlx5-ethernet/full-link", test_full_link);
    g_test_add_func("/mlx5-ethernet/work-is-bounded", test_work_is_bounded);
    g_test_add_func("/mlx5-ethernet/end-amid-large-send",
                    test_end_amid_large_send);
    g_test_add_func("/mlx5-ethernet/recovery", test_recovery);
    g_test_add_func("/mlx5-ethernet/bad-wqes", test_bad_wqes);
    g_test_add_func("/mlx5-ethernet/bad-large-sends", test_bad_large_sends);
    g_test_add_func("/mlx5-ethernet/keys", test_keys);
    g_test_add_func("/mlx5-ethernet/doorbells", test_doorbells);
    g_test_add_func("/mlx5-ethernet/lost-frames", test_lost_frames);
    g_test_add_func("/mlx5-ethernet/bad-queues", test_bad_queues);
    g_test_add_func("/mlx5-ethernet/parts-are-held", test_parts_are_held);
    g_test_add_func("/mlx5-ethernet/reset", test_reset);
    return g_test_run();
}
