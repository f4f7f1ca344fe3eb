/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sets of counters that the QPs of the mlx5 face count into. */
#include "mlx5-fixture.h"

#define EXPECT_COUNT(counts, field, wanted) \
    EXPECT_FIELD(query_q_counter_out, counts, field, wanted)

static enum qhca_reason count_into(DrvQp *qp, uint32_t set)
{
    MlxCmd *cmd =
        mlx_modify_cmd(qp, MLX5_CMD_OP_RTS2RTS_QP, drv_default_attr());

    MLX5_SET(rst2init_qp_in, cmd->in, opt_param_mask,
             MLX5_QP_OPTPAR_COUNTER_SET_ID);
    MLX5_SET(qpc, QPC(cmd), counter_set_id, set);
    return mlx_run(cmd);
}

static uint32_t set_for(const End *end)
{
    uint32_t set = MLX_ALLOC(end->drv, ALLOC_Q_COUNTER);

    DRV_OK(count_into(end->qp, set));
    return set;
}

static const uint8_t *query(const End *end, uint32_t set, bool clear)
{
    MlxCmd *cmd = mlx_cmd(end->drv, MLX5_CMD_OP_QUERY_Q_COUNTER,
                          MLX5_BYTES(query_q_counter_in),
                          MLX5_BYTES(query_q_counter_out));

    MLX5_SET(query_q_counter_in, cmd->in, counter_set_id, set);
    MLX5_SET(query_q_counter_in, cmd->in, clear, clear);
    DRV_OK(mlx_run(cmd));
    return cmd->out;
}

static void run(const Pair *p, enum qhca_wqe_opcode opcode, uint32_t length)
{
    mlx_post(p->a.qp, &(DrvWr){ opcode, 1, .remote = drv_remote(p->b.mr, 0),
                                .sge = drv_sge(p->a.mr, 0, length) });
    DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
}

static void test_requests(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    uint32_t set = set_for(&p->b);
    const uint8_t *counts;

    for (unsigned i = 0; i < 3; i++) {
        run(p, QHCA_WQE_WRITE, 3 * MTU);
    }
    run(p, QHCA_WQE_READ, 3 * MTU);
    run(p, QHCA_WQE_FETCH_ADD, 8);
    run(p, QHCA_WQE_COMPARE_SWAP, 8);
    query(&p->b, set, false);
    counts = query(&p->b, set, true);
    EXPECT_COUNT(counts, rx_write_requests, 3);
    EXPECT_COUNT(counts, rx_read_requests, 1);
    EXPECT_COUNT(counts, rx_atomic_requests, 2);
    EXPECT_COUNT(query(&p->b, set, false), rx_write_requests, 0);
}

static void test_trouble(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    uint32_t sender = set_for(&p->a), receiver = set_for(&p->b);

    drop_frames(p->b.host, 1);
    run(p, QHCA_WQE_WRITE, 8);
    EXPECT_COUNT(query(&p->a, sender, true), local_ack_timeout_err, 1);
    EXPECT_COUNT(query(&p->b, receiver, true), duplicate_request, 1);

    drop_frames(p->a.host, 1);
    run(p, QHCA_WQE_WRITE, 2 * MTU);
    EXPECT_COUNT(query(&p->a, sender, true), packet_seq_err, 1);
    EXPECT_COUNT(query(&p->b, receiver, true), out_of_sequence, 1);

    drop_frames(p->b.host, 1);
    run(p, QHCA_WQE_READ, 2 * MTU);
    EXPECT_COUNT(query(&p->a, sender, true), implied_nak_seq_err, 1);

    add_fault(p->b.host, "rnr,count=2");
    mlx_post_recv(p->b.qp, 1, drv_sge(p->b.mr, 0, 8));
    run(p, QHCA_WQE_SEND, 8);
    EXPECT_COUNT(query(&p->a, sender, true), rnr_nak_retry_err, 2);
    EXPECT_COUNT(query(&p->b, receiver, true), out_of_buffer, 2);
}

static void test_set_outlives_its_qps(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    uint32_t first = set_for(&p->b), second;
    Drv *drv = p->b.drv;

    DRV_REFUSED(MLX_ON(drv, DEALLOC_Q_COUNTER, first), CMD_OBJECT_BUSY);
    DRV_REFUSED(count_into(p->b.qp, 200), CMD_NO_SUCH_OBJECT);
    EXPECT_FIELD(qpc, mlx_qp_query(p->b.qp), counter_set_id, first);
    second = set_for(&p->b);
    run(p, QHCA_WQE_WRITE, 8);
    EXPECT_COUNT(query(&p->b, first, false), rx_write_requests, 0);
    EXPECT_COUNT(query(&p->b, second, false), rx_write_requests, 1);
    DRV_OK(MLX_ON(drv, DEALLOC_Q_COUNTER, first));
    mlx_qp_reset(p->b.qp);
    DRV_OK(MLX_ON(drv, DEALLOC_Q_COUNTER, second));

    first = set_for(&p->a);
    DRV_OK(MLX_ON(p->a.drv, DESTROY_QP, p->a.qp->number));
    DRV_OK(MLX_ON(p->a.drv, DEALLOC_Q_COUNTER, first));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-counters/requests", test_requests);
    g_test_add_func("/mlx5-counters/trouble", test_trouble);
    g_test_add_func("/mlx5-counters/set-outlives-its-qps",
                    test_set_outlives_its_qps);
    return g_test_run();
}
