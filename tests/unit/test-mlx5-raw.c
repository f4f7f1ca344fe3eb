/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The SQs, RQs and flow rules of processes, beside the kernel's interface. */
#include "face/mlx5/mlx5.h"
#include "mlx5-fixture.h"
#include "mlx5-nic.h"
#include "scene.h"

#define TAG 0x1234

static const NicPacket outbound = { .outbound = true, .length = 100 };

/* What Linux makes of a raw packet QP. */
typedef struct User {
    End end;
    NicQueue sq;
    NicQueue rq;
} User;

static User user_new(Nic *nic)
{
    User user = { end_new(nic->host) };
    Nic own = *nic;
    MlxCmd *cmd =
        mlx_cmd(nic->drv, MLX5_CMD_OP_CREATE_TIS, MLX5_BYTES(create_tis_in), 0);

    own.domain = MLX_ALLOC(nic->drv, ALLOC_TRANSPORT_DOMAIN);
    MLX5_SET(tisc, NIC_CONTEXT(cmd), transport_domain, own.domain);
    user.sq = nic_sq_new(nic, user.end.pd, mlx_make(cmd));
    cmd = nic_rq_prepare(nic, user.end.pd, &user.rq);
    MLX5_SET(rqc, NIC_CONTEXT(cmd), flush_in_error_en, 1);
    user.rq.number = mlx_make(cmd);
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, user.rq.number, RST, RDY)));
    user.rq.tir = mlx_make(nic_tir_cmd(&own, user.rq.number));
    return user;
}

static void post_receive(User *user)
{
    struct qhca_sge sge = drv_sge(user->end.mr, 0, NIC_BUFFER_BYTES);

    mlx_push_recv(&user->rq.ring, 0, &sge, 1);
}

/* The one entry of a new root, which matches every frame. */
static MlxCmd *rule_cmd(Nic *nic, uint32_t tir)
{
    uint32_t table = mlx_make(nic_table_cmd(nic, 0, nic->table));

    DRV_OK(mlx_run(nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, table)));
    return nic_entry_cmd(nic, table, mlx_make(nic_group_cmd(nic, table, 0, 0)),
                         0, TO_TIR, tir);
}

static void test_inline_data(void)
{
    g_autoptr(Nic) nic = nic_new();
    User user = user_new(nic);
    NicFrame frame = nic_frame(outbound);
    MlxWqe wqe;

    drv_buf_write(user.end.mr->buf, 0, frame.bytes, frame.length);
    for (size_t end = 18; end <= frame.length; end++) {
        wqe = nic_wqe(MLX5_OPCODE_SEND, frame.bytes, 18);
        mlx_wqe_add_inline(&wqe, frame.bytes + 18, end - 18);
        if (end < frame.length) {
            mlx_wqe_add_sge(&wqe,
                            drv_sge(user.end.mr, end, frame.length - end));
        }
        NIC_DONE(&user.sq, nic_post(nic, &user.sq, wqe));
        nic_expect_sent(nic, &frame);
    }

    wqe = nic_wqe(MLX5_OPCODE_SEND, "", 0);
    qhca_put_be32(mlx_wqe_add(&wqe, 16), MLX5_DATA_IS_INLINE | 13);
    NIC_FAILED(&user.sq, nic_post(nic, &user.sq, wqe), LOCAL_QP_OP_ERR);
    /* As Linux does when it destroys the QP. */
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, user.sq.number, RDY, RST)));
}

static void test_copies(void)
{
    g_autoptr(Nic) nic = nic_new();
    User users[] = { user_new(nic), user_new(nic) };
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    MlxCmd *rule = rule_cmd(nic, users[0].rq.tir);

    nic_entry_add(rule, TO_TABLE, nic->table);
    nic_entry_add(rule, TO_TIR, users[1].rq.tir);
    MLX5_SET(flow_context, NIC_FLOW(rule), flow_tag, TAG);
    DRV_OK(mlx_run(rule));
    state_migrate(nic->host, QHCA_LOAD_HANDOVER);
    qhca_set_paused(nic->host->card, false);
    post_receive(&users[0]);
    post_receive(&users[1]);

    /* A tag would become the mark of the kernel's packet. */
    g_assert_cmphex(
        MLX5_GET(cqe64, nic_receive(nic, &nic->rq, &frame), sop_drop_qpn), ==,
        0);
    for (unsigned i = 0; i < G_N_ELEMENTS(users); i++) {
        g_assert_cmphex(
            MLX5_GET(cqe64, NIC_DONE(&users[i].rq, 0), sop_drop_qpn), ==, TAG);
        DRV_REFUSED(MLX_ON(nic->drv, DESTROY_TIR, users[i].rq.tir),
                    CMD_OBJECT_BUSY);
    }

    /* A frame must meet each table at most once. */
    MLX5_SET(nop_in, rule->in, op_mod, 1);
    nic_entry_add(rule, TO_TABLE, nic->table);
    NIC_REFUSED(nic, rule, FEATURE_DISABLED);
}

static void test_longest_list(void)
{
    g_autoptr(Nic) nic = nic_new();
    MlxCmd *rule = rule_cmd(nic, nic->rq.tir);

    for (unsigned i = 1; i < 32; i++) {
        nic_entry_add(rule, TO_TIR, nic->rq.tir);
    }
    DRV_OK(mlx_run(rule));
    nic_entry_add(rule, TO_TIR, nic->rq.tir);
    NIC_REFUSED(nic, rule, FEATURE_DISABLED);
}

static void test_counters(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    uint32_t counter = MLX_ALLOC(nic->drv, ALLOC_FLOW_COUNTER);
    MlxCmd *rule = rule_cmd(nic, nic->rq.tir);
    MlxCmd *query = nic_counter_cmd(nic, 0, 4);
    const uint8_t *counted =
        MLX5_AT(query_flow_counter_out, query->out, flow_statistics) +
        (size_t)counter * MLX5_BYTES(traffic_counter);

    nic_entry_count(rule, counter);
    DRV_OK(mlx_run(rule));
    nic_receive(nic, &nic->rq, &frame);
    nic_receive(nic, &nic->rq, &frame);
    DRV_OK(mlx_run(query));
    g_assert_cmpuint(MLX5_GET64(traffic_counter, counted, packets), ==, 2);
    g_assert_cmpuint(MLX5_GET64(traffic_counter, counted, octets), ==,
                     2 * (frame.length + 4));

    DRV_REFUSED(MLX_ON(nic->drv, DEALLOC_FLOW_COUNTER, counter),
                CMD_OBJECT_BUSY);
    NIC_REFUSED(nic, nic_counter_cmd(nic, counter + 1, 0), CMD_NO_SUCH_OBJECT);
    NIC_REFUSED(nic, nic_counter_cmd(nic, 0, 129), CMD_BAD_PARAMETER);
}

static void test_flush(void)
{
    g_autoptr(Nic) nic = nic_new();
    User user = user_new(nic);

    post_receive(&user);
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, user.rq.number, RDY, ERR)));
    NIC_FAILED(&user.rq, 0, WR_FLUSH_ERR);
    post_receive(&user);
    sim_advance(nic->sim, DRV_SECOND);
    NIC_FAILED(&user.rq, 1, WR_FLUSH_ERR);
}

static void test_queues_fail_with_their_cqs(void)
{
    g_autoptr(Nic) nic = nic_new();
    User user = user_new(nic);
    NicFrame frame = nic_frame((NicPacket){ .length = 100 });
    uint8_t eqe[MLX_ENTRY_BYTES];
    const uint8_t *data = MLX5_AT(eqe, eqe, data);

    add_fault(nic->host, "cq-overrun");
    DRV_OK(mlx_run(rule_cmd(nic, user.rq.tir)));
    post_receive(&user);
    nic_inject(nic, &frame);
    MLX_EXPECT_EVENT(nic->drv, CQ_ERROR, user.rq.cq->number);
    /* An event for an RQ would hang Linux. */
    MLX_EXPECT_NO_EVENT(nic->drv->mlx->events);
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, user.rq.number, ERR, RST)));

    nic_post(nic, &user.sq, mlx_nop());
    MLX_EXPECT_EVENT(nic->drv, CQ_ERROR, user.sq.cq->number);
    g_assert_true(mlx_poll_event(nic->drv->mlx->events, eqe));
    EXPECT_FIELD(eqe, eqe, type, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
    EXPECT_FIELD(eqe_qp_srq, data, qp_srq_n, user.sq.number);
    EXPECT_FIELD(eqe_qp_srq, data, type, MLX5_EVENT_QUEUE_TYPE_SQ);
}

static void test_roce_passes_by(void)
{
    g_autoptr(Nic) nic = nic_new();
    User user = user_new(nic);
    NicFrame frame = nic_frame((NicPacket){ .dest_port = ROCE_UDP_PORT });
    MlxCmd *rule = rule_cmd(nic, user.rq.tir);

    nic_entry_add(rule, TO_TABLE, nic->table);
    DRV_OK(mlx_run(rule));
    post_receive(&user);
    nic_inject(nic, &frame);
    frame.bytes[5] ^= 0x40;
    nic_receive(nic, &nic->rq, &frame);
    g_assert_false(nic_take_cqe(&user.rq));
    g_assert_cmpuint(SIM_REFUSALS(nic->host, ETH_ROCE_WITHHELD), ==, 1);
}

static uint16_t post_inline(Nic *nic, NicQueue *sq, const NicFrame *frame)
{
    return nic_post(nic, sq,
                    nic_wqe(MLX5_OPCODE_SEND, frame->bytes, frame->length));
}

static void test_cannot_speak_for_qps(void)
{
    g_autoptr(Nic) nic = nic_new();
    User user = user_new(nic);
    NicFrame frame =
        nic_frame((NicPacket){ .outbound = true, .dest_port = ROCE_UDP_PORT });
    const QhcaMlx5NextHop *hop = &qhca_mlx5(nic->host->card)->eth.next_hops[2];

    NIC_DONE(&user.sq, post_inline(nic, &user.sq, &frame));
    g_assert_cmpuint(nic->host->tx.sent, ==, 0);

    frame = nic_frame(outbound);
    NIC_DONE(&user.sq, post_inline(nic, &user.sq, &frame));
    g_assert_true(QHCA_IS_ZERO(hop->mac));
    NIC_DONE(&nic->sq, post_inline(nic, &nic->sq, &frame));
    g_assert_false(QHCA_IS_ZERO(hop->mac));
}

/* A frame for each of the region's bytes. */
static void flood(Nic *nic, User *user)
{
    NicFrame frame = nic_frame(outbound);
    MlxWqe wqe = nic_wqe(MLX5_OPCODE_LSO, frame.bytes, frame.payload);

    MLX5_SET(wqe_eth_seg, NIC_ETH_SEGMENT(wqe), mss, 1);
    mlx_wqe_add_sge(&wqe, drv_sge(user->end.mr, 0, MR_BYTES));
    nic_post(nic, &user->sq, wqe);
}

/* Gives how many frames leave until the CQ has an entry. */
static uint64_t frames_before(Nic *nic, DrvCq *cq)
{
    uint64_t before = nic->host->tx.sent;

    while (!mlx_poll_raw(cq, (uint8_t[MLX_ENTRY_BYTES]){ 0 })) {
        g_assert_true(sim_step(nic->sim));
    }
    return nic->host->tx.sent - before;
}

/* The interface has half of the link, however many contexts want the rest. */
static void test_fair_shares(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(outbound);
    End rdma = end_new(nic->host);
    User users[16];

    nic->host->tx.capturing = false;
    nic->host->tx.capacity = 16;
    rdma.qp = scene_qp_new(rdma.pd, (DrvQpInit){ QHCA_QP_UC }, PEER_QPN);
    for (unsigned i = 0; i < G_N_ELEMENTS(users); i++) {
        users[i] = user_new(nic);
    }
    for (unsigned i = 0; i < G_N_ELEMENTS(users); i++) {
        flood(nic, &users[i]);
    }
    post_inline(nic, &nic->sq, &frame);
    g_assert_cmpuint(frames_before(nic, nic->sq.cq), <=, 3 * 16);
    MLX_POST(rdma.qp, SEND);
    g_assert_cmpuint(frames_before(nic, rdma.qp->send_cq), <=, 18 * 16);
}

static void test_doorbell_runs_no_others(void)
{
    g_autoptr(Nic) nic = nic_new();
    NicFrame frame = nic_frame(outbound);
    User user = user_new(nic);
    uint64_t before;

    nic->host->tx.capturing = false;
    flood(nic, &user);
    before = nic->host->tx.sent;
    post_inline(nic, &nic->sq, &frame);
    g_assert_cmpuint(nic->host->tx.sent, ==, before);
}

static void test_reset_in_slices(void)
{
    g_autoptr(Nic) nic = nic_new();
    QhcaCard *card = nic->host->card;
    MlxCmd *cmd = nic_table_cmd(nic, 0, nic->table);
    uint32_t table, group;

    MLX5_SET(flow_table_context,
             MLX5_AT(create_flow_table_in, cmd->in, flow_table_context),
             log_size, 12);
    table = mlx_make(cmd);
    group = mlx_make(nic_group_cmd(nic, table, 0, 4095));
    for (unsigned i = 0; i < 4096; i++) {
        DRV_OK(
            mlx_run(nic_entry_cmd(nic, table, group, i, TO_TIR, nic->rq.tir)));
    }
    qhca_reset(card);
    g_assert_cmpuint(card->steering.entries, >, 0);
    g_assert_nonnull(qhca_mlx5_next(card, QHCA_MLX5_SQ, NULL));
    sim_settle(nic->sim);
    g_assert_cmpuint(card->steering.entries, ==, 0);
    g_assert_cmpuint(card->memory_used, ==, 0);
}

static void test_charged_to_the_pd(void)
{
    g_autoptr(Nic) nic = nic_new();
    DrvPd *pd = mlx_context_new(nic->drv);
    const QhcaObject *own =
        qhca_table_find(nic->host->card, QHCA_OBJECT_PD, pd->number);
    uint64_t before = own->context->memory_used;
    NicQueue sq = nic_sq_new(nic, pd, nic->tis);

    g_assert_cmpuint(own->context->memory_used, >, before + QHCA_PRICE_QP);
    DRV_OK(MLX_ON(nic->drv, DESTROY_SQ, sq.number));
    g_assert_cmpuint(own->context->memory_used, ==, before);
}

static void test_kernel_keeps_tirs(void)
{
    g_autoptr(Nic) nic = nic_new();
    User user = user_new(nic);
    MlxCmd *cmd = nic_tir_cmd(nic, user.rq.number);

    for (unsigned i = 2; i < 512; i++) {
        mlx_make(cmd);
    }
    NIC_REFUSED(nic, cmd, CMD_OBJECT_LIMIT);
    mlx_make(nic_tir_cmd(nic, nic->rq.number));
}

static void test_property(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Nic) nic = NULL;
    NicFrame frame = nic_frame(outbound);
    NicQueue queue;

    config.features &= ~QHCA_FEATURE_RAW_PACKET;
    nic = nic_new_with(config);
    DRV_REFUSED(
        mlx_run(nic_sq_prepare(mlx_context_new(nic->drv), nic->tis, &queue)),
        FEATURE_DISABLED);
    NIC_DONE(&nic->sq, post_inline(nic, &nic->sq, &frame));
    nic_expect_sent(nic, &frame);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-raw/inline-data", test_inline_data);
    g_test_add_func("/mlx5-raw/copies", test_copies);
    g_test_add_func("/mlx5-raw/longest-list", test_longest_list);
    g_test_add_func("/mlx5-raw/counters", test_counters);
    g_test_add_func("/mlx5-raw/flush", test_flush);
    g_test_add_func("/mlx5-raw/queues-fail-with-their-cqs",
                    test_queues_fail_with_their_cqs);
    g_test_add_func("/mlx5-raw/roce-passes-by", test_roce_passes_by);
    g_test_add_func("/mlx5-raw/cannot-speak-for-qps",
                    test_cannot_speak_for_qps);
    g_test_add_func("/mlx5-raw/fair-shares", test_fair_shares);
    g_test_add_func("/mlx5-raw/doorbell-runs-no-others",
                    test_doorbell_runs_no_others);
    g_test_add_func("/mlx5-raw/reset-in-slices", test_reset_in_slices);
    g_test_add_func("/mlx5-raw/charged-to-the-pd", test_charged_to_the_pd);
    g_test_add_func("/mlx5-raw/kernel-keeps-tirs", test_kernel_keeps_tirs);
    g_test_add_func("/mlx5-raw/property", test_property);
    return g_test_run();
}
