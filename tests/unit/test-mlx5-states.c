/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making QPs on the mlx5 face, their transitions, and their flushes. */
#include "mlx5-fixture.h"

#define MODIFY(qp, NAME, attr) mlx_modify_cmd(qp, MLX5_CMD_OP_##NAME##_QP, attr)

static MlxCmd *with_options(MlxCmd *cmd, uint32_t options)
{
    MLX5_SET(rst2init_qp_in, cmd->in, opt_param_mask, options);
    return cmd;
}

static void test_refused_kinds(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp qp;
    MlxCmd *cmd = mlx_qp_prepare(p->a.pd, (DrvQpInit){ 0 }, &qp);
    uint64_t memory = card_memory(p->a.host);
    uint8_t *qpc = QPC(cmd);

    /* 5 is the initiator of DC. */
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, st, 5, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, wq_signature, 1, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, rq_type, 2, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, rq_type, MLX5_SRQ_RQ, CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, pd, 7, CMD_NO_SUCH_OBJECT);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, cqn_snd, 7, CMD_NO_SUCH_OBJECT);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, cqn_rcv, 0, CMD_NO_SUCH_OBJECT);
    g_assert_cmpuint(card_memory(p->a.host), ==, memory);
    /* Linux names placeholders for the parts that a QP lacks. */
    MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, 7);
    MLX5_SET(qpc, qpc, xrcd, 7);
    DRV_OK(mlx_run(cmd));
}

static void test_without_queues(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *sender = mlx_qp_new(p->b.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr attr = drv_default_attr();
    DrvQp qp;
    MlxCmd *cmd = mlx_qp_prepare(p->a.pd, (DrvQpInit){ 0 }, &qp);

    MLX5_SET(qpc, QPC(cmd), no_sq, 1);
    MLX5_SET(qpc, QPC(cmd), rq_type, MLX5_ZERO_LEN_RQ);
    qp.number = mlx_make(cmd);
    attr.rnr_retry = 0;
    drv_connect(sender, &qp, attr);
    EXPECT_REFUSAL(p->a.host, DOORBELL_NO_SUCH_QUEUE, mlx_post_nops(&qp, 1, 1));
    mlx_post_recv(&qp, 1, drv_sge(p->a.mr, 0, 8));
    MLX_POST(sender, WRITE, .id = 1, .remote = drv_remote(p->a.mr, 0),
             .sge = drv_sge(p->b.mr, 0, 8));
    MLX_POST(sender, SEND, .id = 2);
    DRV_EXPECT(sender->send_cq, 1, SUCCESS);
    DRV_EXPECT(sender->send_cq, 2, RNR_RETRY_EXC_ERR);
    DRV_OK(MLX_ON(qp.drv, 2ERR_QP, qp.number));
    DRV_EXPECT_NONE(qp.send_cq);
    DRV_EXPECT_NONE(qp.recv_cq);
}

static void test_each_command_has_one_state(void)
{
    /* In an order in which each can follow the one before. */
    static const struct {
        uint16_t opcode;
        uint8_t from;
    } steps[] = {
        { MLX5_CMD_OP_RST2INIT_QP, QHCA_QPS_RESET },
        { MLX5_CMD_OP_INIT2INIT_QP, QHCA_QPS_INIT },
        { MLX5_CMD_OP_INIT2RTR_QP, QHCA_QPS_INIT },
        { MLX5_CMD_OP_RTR2RTS_QP, QHCA_QPS_RTR },
        { MLX5_CMD_OP_RTS2RTS_QP, QHCA_QPS_RTS },
    };
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 2, PEER_QPN);

    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        for (size_t other = 0; other < G_N_ELEMENTS(steps); other++) {
            if (steps[other].from != steps[i].from) {
                DRV_REFUSED(
                    mlx_run(mlx_modify_cmd(qp, steps[other].opcode, attr)),
                    CMD_BAD_TRANSITION);
            }
        }
        DRV_REFUSED(mlx_run(MODIFY(qp, SQERR2RTS, attr)), CMD_BAD_TRANSITION);
        g_assert_cmphex(qp->drv->mlx->status, ==,
                        MLX5_CMD_STAT_BAD_RES_STATE_ERR);
        EXPECT_MLX_STATE(qp, steps[i].from);
        DRV_OK(mlx_run(mlx_modify_cmd(qp, steps[i].opcode, attr)));
    }
    DRV_OK(MLX_ON(qp->drv, 2ERR_QP, qp->number));
    EXPECT_MLX_STATE(qp, QHCA_QPS_ERR);
    mlx_qp_reset(qp);
    EXPECT_MLX_STATE(qp, QHCA_QPS_RESET);
}

static void check_path(const uint8_t *path, const struct qhca_qp_attr *attr)
{
    EXPECT_FIELD(ads, path, vhca_port_num, 1);
    EXPECT_FIELD(ads, path, ack_timeout, attr->timeout);
    EXPECT_FIELD(ads, path, src_addr_index, attr->av.gid_index);
    EXPECT_FIELD(ads, path, hop_limit, attr->av.hop_limit);
    EXPECT_FIELD(ads, path, tclass, attr->av.traffic_class);
    EXPECT_FIELD(ads, path, flow_label, attr->av.flow_label);
    EXPECT_FIELD(ads, path, udp_sport, attr->av.udp_source_port);
    EXPECT_FIELD(ads, path, eth_prio, attr->av.sl);
    g_assert_cmpmem(MLX5_AT(ads, path, rgid_rip), 16, attr->av.dgid, 16);
    g_assert_cmpmem(MLX5_AT(ads, path, rmac_47_32), 6, attr->av.dmac, 6);
}

static void test_query(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr attr = {
        .access = QHCA_ACCESS_REMOTE_READ | QHCA_ACCESS_REMOTE_ATOMIC,
        .rq_psn = 0xabcdef,
        .sq_psn = 0x123456,
        .path_mtu = 2048,
        .timeout = 19,
        .retry_count = 5,
        .rnr_retry = 6,
        .min_rnr_timer = 17,
        .max_rd_atomic = 2,
        .max_dest_rd_atomic = 8,
        .av = { QHCA_AV_ROCE, 3, 0x68, 33, 0xfedcb, DRV_GID_IPV6, 0xc123 },
    };
    const uint8_t *qpc;

    attr = drv_attr_to(attr, 2, PEER_QPN);
    mlx_qp_start(qp, attr);
    qpc = mlx_qp_query(qp);
    check_path(MLX5_AT(qpc, qpc, primary_address_path), &attr);
    EXPECT_FIELD(qpc, qpc, st, MLX5_QP_ST_RC);
    EXPECT_FIELD(qpc, qpc, fre, 0);
    EXPECT_FIELD(qpc, qpc, rre, 1);
    EXPECT_FIELD(qpc, qpc, rwe, 0);
    EXPECT_FIELD(qpc, qpc, rae, 1);
    EXPECT_FIELD(qpc, qpc, next_rcv_psn, attr.rq_psn);
    EXPECT_FIELD(qpc, qpc, next_send_psn, attr.sq_psn);
    EXPECT_FIELD(qpc, qpc, mtu, 4);
    EXPECT_FIELD(qpc, qpc, retry_count, 5);
    EXPECT_FIELD(qpc, qpc, rnr_retry, 6);
    EXPECT_FIELD(qpc, qpc, min_rnr_nak, 17);
    EXPECT_FIELD(qpc, qpc, log_sra_max, 1);
    EXPECT_FIELD(qpc, qpc, log_rra_max, 3);
    EXPECT_FIELD(qpc, qpc, remote_qpn, PEER_QPN);
    EXPECT_FIELD(qpc, qpc, pd, qp->pd->number);
    EXPECT_FIELD(qpc, qpc, cqn_snd, qp->send_cq->number);
    EXPECT_FIELD(qpc, qpc, cqn_rcv, qp->recv_cq->number);
    EXPECT_FIELD(qpc, qpc, user_index, qp->handle);
}

/* Linux sends a context that is blank but for what it changes. */
static void test_only_masked_fields_change(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    struct qhca_qp_attr blank = { .path_mtu = 256, .min_rnr_timer = 3 };
    const uint8_t *before = mlx_qp_query(p->b.qp), *qpc;

    DRV_OK(mlx_run(MODIFY(p->b.qp, RTS2RTS, blank)));
    g_assert_cmpmem(mlx_qp_query(p->b.qp), MLX5_BYTES(qpc), before,
                    MLX5_BYTES(qpc));
    DRV_OK(
        mlx_run(with_options(MODIFY(p->b.qp, RTS2RTS, blank),
                             MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_RNR_TIMEOUT)));
    qpc = mlx_qp_query(p->b.qp);
    EXPECT_FIELD(qpc, qpc, rre, 1);
    EXPECT_FIELD(qpc, qpc, rae, 1);
    EXPECT_FIELD(qpc, qpc, min_rnr_nak, 3);
    pair_check_works(p);
    EXPECT_REFUSAL(p->a.host, QP_NO_RIGHTS,
                   MLX_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
                            .sge = drv_sge(p->a.mr, 0, 8)));

    end_open_datagram(&p->a, QHCA_QP_UD);
    blank.qkey = 0x77;
    DRV_OK(mlx_run(MODIFY(p->a.qp, RTS2RTS, blank)));
    EXPECT_FIELD(qpc, mlx_qp_query(p->a.qp), q_key, DRV_QKEY);
    DRV_OK(mlx_run(
        with_options(MODIFY(p->a.qp, RTS2RTS, blank), MLX5_QP_OPTPAR_Q_KEY)));
    EXPECT_FIELD(qpc, mlx_qp_query(p->a.qp), q_key, 0x77);
}

static void test_refused_values(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *qp = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 2, PEER_QPN);
    MlxCmd *cmd =
        with_options(MODIFY(qp, INIT2RTR, attr), MLX5_QP_OPTPAR_PKEY_INDEX |
                                                     MLX5_QP_OPTPAR_PRI_PORT |
                                                     MLX5_QP_OPTPAR_PM_STATE);
    uint8_t *qpc = QPC(cmd), *path = MLX5_AT(qpc, qpc, primary_address_path);

    DRV_OK(mlx_run(MODIFY(qp, RST2INIT, attr)));
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, mtu, 0, CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, mtu, 6, CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, log_rra_max, 7, CMD_BAD_PARAMETER);
    EXPECT_REFUSED_WITH(cmd, qpc, qpc, pm_state, 0, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, ads, path, src_addr_index, 255, GID_NOT_SET);
    EXPECT_REFUSED_WITH(cmd, ads, path, pkey_index, 1, FEATURE_DISABLED);
    EXPECT_REFUSED_WITH(cmd, ads, path, vhca_port_num, 2, FEATURE_DISABLED);
    /* An alternate path. */
    EXPECT_REFUSED_WITH(cmd, rst2init_qp_in, cmd->in, opt_param_mask, 1,
                        FEATURE_DISABLED);
    DRV_OK(mlx_run(cmd));
}

static void test_reset_rewinds_the_rings(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    pair_check_works(p);
    mlx_qp_reset(p->a.qp);
    mlx_qp_reset(p->b.qp);
    drv_connect(p->a.qp, p->b.qp, drv_default_attr());
    pair_check_works(p);
}

static void test_send_error(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_UC);

    MLX_POST(p->a.qp, SEND, .id = 1, .sge = drv_sge(p->a.mr, MR_BYTES, 1));
    MLX_POST(p->a.qp, SEND, .id = 2, .inline_data = &(uint8_t[200]){ 0 },
             .inline_length = 200);
    DRV_EXPECT(p->a.qp->send_cq, 1, LOC_PROT_ERR);
    DRV_EXPECT(p->a.qp->send_cq, 2, WR_FLUSH_ERR);
    EXPECT_MLX_STATE(p->a.qp, MLX5_QP_STATE_SQER);
    DRV_OK(mlx_run(MODIFY(p->a.qp, SQERR2RTS, drv_default_attr())));
    pair_check_works(p);
}

static void test_flush(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *qp = p->a.qp;

    p->a.host->tx.stalled = true;
    MLX_POST(qp, WRITE, .id = 1, .unsignaled = true);
    mlx_push(&qp->sq, qp->number, mlx_encode_umr(qp->drv, &(MlxUmr){ 0 }), 2);
    mlx_post_recv(qp, 3, drv_sge(p->a.mr, 0, 8));
    DRV_OK(MLX_ON(qp->drv, 2ERR_QP, qp->number));
    /* Linux looks at the opcode even then. */
    g_assert_cmphex(DRV_EXPECT(qp->send_cq, 1, WR_FLUSH_ERR).opcode, ==,
                    MLX5_OPCODE_RDMA_WRITE);
    g_assert_cmphex(DRV_EXPECT(qp->send_cq, 2, WR_FLUSH_ERR).opcode, ==,
                    MLX5_OPCODE_UMR);
    DRV_EXPECT(qp->recv_cq, 3, WR_FLUSH_ERR);
    mlx_post_wqe(qp, mlx_wqe(0xff, 0, 0), 4);
    DRV_EXPECT(qp->send_cq, 4, WR_FLUSH_ERR);
}

static int64_t time_to_flush_receive(Pair *p)
{
    int64_t start_ns = p->sim->now_ns;

    mlx_post_recv(p->a.qp, 7, (struct qhca_sge){ 0 });
    DRV_EXPECT(p->a.qp->recv_cq, 7, WR_FLUSH_ERR);
    return p->sim->now_ns - start_ns;
}

/* No doorbell tells the card of it, and Linux waits for it without end. */
static void test_receive_posted_in_error(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    uint64_t dma_count;

    mlx_post_wqe(p->a.qp, mlx_wqe(0xff, 0, 0), 1);
    DRV_EXPECT(p->a.qp->send_cq, 1, LOC_QP_OP_ERR);
    g_assert_cmpint(time_to_flush_receive(p), <, DRV_MS);

    dma_count = p->a.host->dma_count;
    sim_advance(p->sim, 100 * DRV_SECOND);
    g_assert_cmpuint(p->a.host->dma_count - dma_count, <, 250);
    g_assert_cmpint(time_to_flush_receive(p), <, DRV_SECOND);

    /* A drain starts with this command, however long the QP has been in ERR. */
    sim_advance(p->sim, 100 * DRV_SECOND);
    DRV_OK(MLX_ON(p->a.drv, 2ERR_QP, p->a.qp->number));
    g_assert_cmpint(time_to_flush_receive(p), <, DRV_MS);
}

/* Their timers all expire in one run of the card. */
static void test_flush_of_many_qps_is_bounded(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    const unsigned qps = 100, receives = 32;
    uint64_t before = SIM_COUNTER(p->a.host, COMPLETIONS);

    for (unsigned i = 0; i < qps; i++) {
        DrvQp *qp = mlx_qp_new(p->a.pd, (DrvQpInit){ .log_entries = 5, 6, 4 });

        DRV_OK(MLX_ON(qp->drv, 2ERR_QP, qp->number));
        for (unsigned id = 0; id < receives; id++) {
            mlx_post_recv(qp, id, (struct qhca_sge){ 0 });
        }
    }
    p->sim->now_ns += DRV_MS;
    sim_run_card(p->a.host);
    g_assert_cmpuint(SIM_COUNTER(p->a.host, COMPLETIONS) - before, <=, 128);
    sim_settle(p->sim);
    g_assert_cmpuint(SIM_COUNTER(p->a.host, COMPLETIONS) - before, ==,
                     qps * receives);
}

static void test_watch_for_receives_ends(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvQp *garbled = mlx_qp_new(p->a.pd, (DrvQpInit){ 0 });

    DRV_OK(MLX_ON(p->a.drv, 2ERR_QP, p->a.qp->number));
    DRV_OK(MLX_ON(p->a.drv, 2ERR_QP, p->b.qp->number));
    DRV_OK(MLX_ON(p->a.drv, 2ERR_QP, garbled->number));
    mlx_restart_looped(p->a.qp);
    mlx_post_recv(p->a.qp, 1, (struct qhca_sge){ 0 });
    DRV_OK(MLX_ON(p->a.drv, DESTROY_QP, p->b.qp->number));
    mlx_record_set(&garbled->rq, MLX5_RCV_DBR, 1000);
    EXPECT_REFUSAL(p->a.host, BAD_PRODUCER_INDEX,
                   sim_advance(p->sim, DRV_SECOND));
    check_idle(p->sim);
    DRV_EXPECT_NONE(p->a.qp->recv_cq);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-states/refused-kinds", test_refused_kinds);
    g_test_add_func("/mlx5-states/without-queues", test_without_queues);
    g_test_add_func("/mlx5-states/each-command-has-one-state",
                    test_each_command_has_one_state);
    g_test_add_func("/mlx5-states/query", test_query);
    g_test_add_func("/mlx5-states/only-masked-fields-change",
                    test_only_masked_fields_change);
    g_test_add_func("/mlx5-states/refused-values", test_refused_values);
    g_test_add_func("/mlx5-states/reset-rewinds-the-rings",
                    test_reset_rewinds_the_rings);
    g_test_add_func("/mlx5-states/send-error", test_send_error);
    g_test_add_func("/mlx5-states/flush", test_flush);
    g_test_add_func("/mlx5-states/receive-posted-in-error",
                    test_receive_posted_in_error);
    g_test_add_func("/mlx5-states/flush-of-many-qps-is-bounded",
                    test_flush_of_many_qps_is_bounded);
    g_test_add_func("/mlx5-states/watch-for-receives-ends",
                    test_watch_for_receives_ends);
    return g_test_run();
}
