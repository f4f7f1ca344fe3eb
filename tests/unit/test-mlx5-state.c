/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An mlx5 card that has been saved and loaded goes on where it was. */
#include "face/mlx5/mlx5.h"
#include "mlx5-scene.h"

/* The scene, running on a card that has loaded it. */
static MlxScene *moved_scene_new(void)
{
    MlxScene *scene = mlx_scene_new();
    SimHost *host = scene->nic.host;
    uint64_t memory = card_memory(host);

    state_check_round_trip(host);
    g_assert_cmpuint(card_memory(host), ==, memory);
    qhca_set_paused(host->card, false);
    return scene;
}

/* It must be the first use of the card's commands. */
static void finish_waiting_command(MlxScene *scene)
{
    uint8_t eqe[MLX_ENTRY_BYTES];

    DRV_OK(mlx_cmd_collect(scene->waiting));
    g_assert_true(mlx_poll_event(scene->nic.drv->mlx->commands, eqe));
    EXPECT_FIELD(eqe_cmd, MLX5_AT(eqe, eqe, data), vector, 1 << 1);
}

static void test_commands_go_on(void)
{
    g_autoptr(MlxScene) scene = moved_scene_new();
    Nic *nic = &scene->nic;
    uint64_t interrupts = nic->host->interrupts[MLX_CONTROL_VECTOR];
    const uint8_t *qpc;

    for (QhcaMlx5Kind kind = 0; kind < QHCA_MLX5_NUM_KINDS; kind++) {
        g_assert_cmpuint(qhca_mlx5_count(nic->host->card, kind), >, 0);
    }
    finish_waiting_command(scene);
    g_assert_cmpuint(nic->host->interrupts[MLX_CONTROL_VECTOR], >, interrupts);
    DRV_OK(MLX_ON(nic->drv, DEALLOC_PD,
                  MLX5_GET(alloc_pd_out, scene->waiting->out, pd)));
    DRV_REFUSED(MLX_ON(nic->drv, DESTROY_TIS, nic->tis), CMD_OBJECT_BUSY);
    g_assert_cmpuint(MLX_ALLOC(nic->drv, ALLOC_Q_COUNTER), ==,
                     nic->counter_set + 1);
    qpc = mlx_qp_query(scene->peer.card.qp);
    EXPECT_FIELD(qpc, qpc, counter_set_id, nic->counter_set);
    EXPECT_FIELD(qpc, mlx_qp_query(scene->empty), block_lb_mc, 1);
}

/* Each query gives the same answer on the new card. */
static void test_queries(void)
{
    g_autoptr(MlxScene) scene = mlx_scene_new();
    Nic *nic = &scene->nic;
    MlxCmd *queries[] = {
        mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_VPORT_COUNTER, 32, 600),
        mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_VNIC_ENV, 32, 600),
        mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, 32, 600),
        mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_Q_COUNTER, 32, 600),
        mlx_cmd(nic->drv, MLX5_CMD_OP_ACCESS_REG, 600, 600),
        mlx_cmd(nic->drv, MLX5_CMD_OP_ACCESS_REG, 600, 600),
        mlx_cmd_for(nic->drv, MLX5_CMD_OP_QUERY_SQ, nic->sq.number, 0, 600),
        mlx_cmd_for(nic->drv, MLX5_CMD_OP_QUERY_RQ, nic->rq.number, 0, 600),
        mlx_cmd_for(nic->drv, MLX5_CMD_OP_QUERY_CQ, nic->rq.cq->number, 0, 600),
        nic_counter_cmd(nic, scene->flow_counter, 0),
    };

    MLX5_SET(query_nic_vport_context_in, queries[2]->in, allowed_list_type, 1);
    MLX5_SET(query_q_counter_in, queries[3]->in, counter_set_id,
             nic->counter_set);
    for (unsigned i = 4; i < 6; i++) {
        MLX5_SET(nop_in, queries[i]->in, op_mod,
                 MLX5_ACCESS_REGISTER_IN_OP_MOD_READ);
        MLX5_SET(access_register_in, queries[i]->in, register_id,
                 i == 4 ? MLX5_REG_PPCNT : MLX5_REG_NODE_DESC);
    }
    qhca_set_paused(nic->host->card, false);
    finish_waiting_command(scene);
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        MlxCmd *query = queries[i];
        g_autofree uint8_t *before = NULL;

        DRV_OK(mlx_run(query));
        g_assert_false(qhca_is_zero(query->out, query->out_length));
        before = g_memdup2(query->out, query->out_length);
        state_migrate(nic->host, QHCA_LOAD_HANDOVER);
        DRV_OK(mlx_run(query));
        g_assert_cmpmem(query->out, query->out_length, before,
                        query->out_length);
    }
}

static void test_large_send_goes_on(void)
{
    g_autoptr(MlxScene) scene = moved_scene_new();
    Nic *nic = &scene->nic;

    g_assert_cmpuint(nic->host->tx.captured.length, >, 0);
    g_assert_cmpuint(nic->host->tx.captured.length, <, SCENE_SEGMENTS);
    for (unsigned i = 0; i < SCENE_SEGMENTS; i++) {
        NicFrame frame = nic_frame((NicPacket){ .outbound = true,
                                                .tcp = true,
                                                .id = i,
                                                .sequence = i * SCENE_MSS,
                                                .from = i * SCENE_MSS,
                                                .length = SCENE_MSS });

        nic_expect_sent(nic, &frame);
    }
    g_assert_null(sim_take_frame(nic->host));
    g_assert_true(nic_take_cqe(&nic->sq));
    g_assert_true(nic_take_cqe(&nic->sq));
    g_assert_false(nic_take_cqe(&nic->sq));
}

/* For some flows: the RQ that each goes to, its hash and its tag. */
static GArray *steer_flows(MlxScene *scene)
{
    GArray *seen = g_array_new(false, false, sizeof(uint32_t[3]));
    Nic *nic = &scene->nic;
    unsigned used = 0;

    for (unsigned port = 0; port < 8; port++) {
        NicFrame frame = nic_frame(
            (NicPacket){ .source_port = port, .dest_port = SCENE_PORT });
        uint8_t cqe[MLX_ENTRY_BYTES];
        uint32_t row[3];

        nic_post_buffer(nic, &scene->rqs[0]);
        nic_post_buffer(nic, &scene->rqs[1]);
        nic_inject(nic, &frame);
        row[0] = !mlx_poll_raw(scene->rqs[0].cq, cqe);
        g_assert_true(!row[0] || mlx_poll_raw(scene->rqs[1].cq, cqe));
        row[1] = MLX5_GET(cqe64, cqe, rss_hash_result);
        row[2] = MLX5_GET(cqe64, cqe, sop_drop_qpn);
        g_assert_cmphex(row[2], ==, SCENE_FLOW_TAG);
        g_array_append_val(seen, row);
        used |= 1U << row[0];
    }
    g_assert_cmphex(used, ==, 3);
    return seen;
}

static void test_steering_stays(void)
{
    g_autoptr(MlxScene) stayed = mlx_scene_new();
    g_autoptr(MlxScene) moved = moved_scene_new();
    g_autoptr(GArray) before = NULL;
    g_autoptr(GArray) after = steer_flows(moved);
    Nic *nic = &moved->nic;
    NicFrame frame = nic_frame((NicPacket){ .dest_port = SCENE_PORT + 2 });
    size_t bytes = after->len * sizeof(uint32_t[3]);

    qhca_set_paused(stayed->nic.host->card, false);
    before = steer_flows(stayed);
    g_assert_cmpmem(after->data, bytes, before->data, bytes);

    EXPECT_REFUSAL(nic->host, ETH_FILTERED, nic_inject(nic, &frame));
    g_assert_true(nic_take_cqe(&nic->rq));
    for (unsigned port = SCENE_PORT + 1; port <= SCENE_PORT + 3; port += 2) {
        frame = nic_frame((NicPacket){ .dest_port = port, .length = 100 });
        nic_receive(nic, &nic->rq, &frame);
    }
}

static void forget_frames(MlxScene *scene)
{
    sim_settle(scene->nic.sim);
    sim_link_clear(&scene->nic.host->tx);
}

static void test_rdma_goes_on(void)
{
    g_autoptr(MlxScene) scene = moved_scene_new();
    Peer *peer = &scene->peer;
    End *end = &peer->card;
    DrvCq *cq = scene->sending->send_cq;
    RocePacket packet;

    DRV_EXPECT(mlx_umr_qp(end->drv)->send_cq, MLX_UMR_ID, SUCCESS);
    g_assert_true(qhca_mpt_find(end->host->card, scene->cached_key)->valid);
    peer_send(peer,
              peer_packet(peer, ROCE_RC | ROCE_SEND_LAST, DRV_PSN + 2, MTU));
    g_assert_cmpuint(DRV_EXPECT(end->qp->recv_cq, 1, SUCCESS).byte_length, ==,
                     2 * MTU);
    DRV_EXPECT_BYTES(end->mr->buf, MTU, MTU, PATTERN);

    forget_frames(scene);
    sim_advance(peer->sim, ACK_TIMEOUT_NS);
    g_assert_true(peer_take(peer, &packet));
    g_assert_cmpuint(packet.length, ==, strlen(SCENE_HEADER) + 100);
    g_assert_cmpmem(packet.payload, strlen(SCENE_HEADER), SCENE_HEADER,
                    strlen(SCENE_HEADER));
    g_assert_cmpmem(packet.payload + strlen(SCENE_HEADER), 100, peer->payload,
                    100);

    g_assert_false(qhca_mpt_find(end->host->card, scene->fast_key)->valid);
    packet = peer_packet(peer, ROCE_RC | ROCE_READ_ONLY, DRV_PSN + 1, 100);
    packet.dest_qpn = scene->sending->number;
    peer_send(peer, packet);
    DRV_EXPECT(cq, 1, SUCCESS);
    DRV_EXPECT(cq, 2, SUCCESS);
    DRV_EXPECT(cq, MLX_UMR_ID, SUCCESS);
    DRV_EXPECT(cq, 3, SUCCESS);
    DRV_EXPECT(cq, MLX_UMR_ID, SUCCESS);
    g_assert_cmpuint(qhca_mpt_find(end->host->card, scene->fast_key)->length,
                     ==, 5000);
}

static void test_drain_goes_on(void)
{
    g_autoptr(MlxScene) scene = moved_scene_new();

    sim_settle(scene->nic.sim);
    mlx_post_recv(scene->draining, 7, drv_sge(scene->peer.card.mr, 0, 8));
    DRV_EXPECT(scene->draining->recv_cq, 7, WR_FLUSH_ERR);
}

/* The face cannot withdraw a CQE, so such a CQ must come back untracked. */
static void test_overruns_stay_ignored(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    DrvCq cq;
    MlxCmd *cmd = mlx_cq_prepare(p->a.pd, 1, 6, &cq);
    DrvQp *qp;

    MLX5_SET(cqc, CQC(cmd), oi, 1);
    cq.number = mlx_make(cmd);
    qp = mlx_qp_new(p->a.pd, (DrvQpInit){ .send_cq = &cq });
    mlx_restart_looped(qp);
    state_migrate(p->a.host, QHCA_LOAD_HANDOVER);
    mlx_post_nops(qp, 0, 5);
    sim_settle(p->sim);
    EXPECT_MLX_STATE(qp, QHCA_QPS_RTS);
}

static void test_vectors_stay(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    SimHost *host = p->a.host;
    uint64_t before = host->interrupts[MLX_COMPLETION_VECTOR];

    state_migrate(host, QHCA_LOAD_HANDOVER);
    mlx_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
    pair_check_works(p);
    MLX_EXPECT_EVENT(host->drv, COMP, p->a.qp->send_cq->number);
    g_assert_cmpuint(host->interrupts[MLX_COMPLETION_VECTOR], ==, before + 1);
}

static void test_each_step_of_the_start(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    SimHost *host = sim->host;
    Drv *drv = host->drv;

    state_check_round_trip(host);
    mlx_reg_write(drv, MLX5_OFFSET(init_seg, cmdq_addr_h), 7);
    state_check_round_trip(host);
    mlx_reg_write(drv, MLX5_OFFSET(init_seg, cmdq_addr_l_sz), 0);
    g_assert_cmphex(mlx_reg_read(drv, MLX5_OFFSET(init_seg, cmdq_addr_h)), ==,
                    7);
    mlx_start_cmdq(drv);
    state_check_round_trip(host);
    DRV_REFUSED(MLX_ON(drv, INIT_HCA, 0), CMD_NOT_ENABLED);
    DRV_OK(MLX_ON(drv, ENABLE_HCA, 0));
    state_check_round_trip(host);
    DRV_REFUSED(MLX_ON(drv, ALLOC_UAR, 0), CMD_NOT_ENABLED);
    DRV_OK(MLX_ON(drv, INIT_HCA, 0));
    state_check_round_trip(host);
    DRV_OK(MLX_ON(drv, ALLOC_UAR, 0));

    add_fault(host, "hang-command,nth=1");
    DRV_REFUSED(MLX_ON(drv, NOP, 0), CARD_FATAL);
    state_check_round_trip(host);
    DRV_REFUSED(MLX_ON(drv, NOP, 0), CARD_FATAL);
}

/* Commands allow these, which the native face's loader would refuse. */
static void test_odd_states(void)
{
    g_autoptr(Pair) p = mlx_neighbours_new();
    Drv *drv = p->a.drv;
    DrvBuf *buf = drv_buf_new(drv, 100, 0);
    MlxUmr umr = mlx_umr_invalidate(
        mlx_key_make(mlx_free_key_cmd(mlx_kernel_pd(drv), 8)));

    umr.mask |= MLX_MASK_RIGHTS | MLX5_MKEY_MASK_START_ADDR |
                MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_PAGE_SIZE;
    umr.access = QHCA_ACCESS_REMOTE_WRITE;
    umr.iova = umr.length = UINT64_MAX;
    DRV_OK(mlx_umr(mlx_umr_qp(drv), umr));
    buf->page_shift = 21;
    buf->pages[0] |= DRV_PAGE;
    mlx_make(mlx_filled_key_cmd(p->a.pd, buf, 0));
    mlx_qp_new(mlx_kernel_pd(drv),
               (DrvQpInit){ MLX_QP_UMR, QHCA_QUEUE_PRIVILEGED });
    DRV_OK(MLX_ON(drv, DESTROY_EQ, drv->mlx->completions->number));
    state_check_round_trip(p->a.host);
}

/* Gives whether the card had room for a region of this many pages. */
static bool register_pages(DrvPd *pd, uint32_t key, uint32_t count)
{
    DrvQp *qp = mlx_umr_qp(pd->drv);

    return !mlx_umr(
        qp,
        mlx_umr_register(
            pd, key, drv_buf_new(pd->drv, (uint64_t)count * DRV_PAGE, 0), 0));
}

static void test_reserve_in_use(void)
{
    QhcaConfig config = fixture_mlx5_config();
    g_autoptr(Pair) p = NULL;
    uint32_t keys[2];
    uint64_t memory;

    config.memory_mib = 1;
    p = pair_new_on(1, config);
    for (unsigned i = 0; i < 2; i++) {
        keys[i] =
            mlx_key_make(mlx_free_key_cmd(mlx_kernel_pd(p->a.drv), 1 << 17));
    }
    /* The kernel's key has the lower number, and so is first in the table. */
    g_assert_true(
        register_pages(p->a.pd, MAX(keys[0], keys[1]),
                       ((15 << 16) - card_memory(p->a.host)) / 64 * 8 - 8));
    g_assert_true(
        register_pages(mlx_kernel_pd(p->a.drv), MIN(keys[0], keys[1]), 8000));
    memory = card_memory(p->a.host);
    g_assert_cmpuint(memory, >, 15 << 16);
    state_check_round_trip(p->a.host);
    g_assert_cmpuint(card_memory(p->a.host), ==, memory);
}

/* A process got its RQ while the kernel had few. */
static void test_share_in_use(void)
{
    g_autoptr(Nic) nic = nic_new();
    uint32_t half = qhca_mlx5_limit(nic->host->card, QHCA_MLX5_RQ) / 2;
    NicQueue rq;
    MlxCmd *cmd = nic_rq_prepare(nic, nic->pd, &rq);

    for (uint32_t i = 0; i < half; i++) {
        DRV_OK(MLX_ON(nic->drv, DESTROY_RQ, mlx_make(cmd)));
    }
    nic_rq_new(nic, mlx_context_new(nic->drv));
    for (uint32_t i = 0; i < 2 * half - 2; i++) {
        mlx_make(cmd);
    }
    state_check_round_trip(nic->host);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-state/commands-go-on", test_commands_go_on);
    g_test_add_func("/mlx5-state/queries", test_queries);
    g_test_add_func("/mlx5-state/large-send-goes-on", test_large_send_goes_on);
    g_test_add_func("/mlx5-state/steering-stays", test_steering_stays);
    g_test_add_func("/mlx5-state/rdma-goes-on", test_rdma_goes_on);
    g_test_add_func("/mlx5-state/drain-goes-on", test_drain_goes_on);
    g_test_add_func("/mlx5-state/overruns-stay-ignored",
                    test_overruns_stay_ignored);
    g_test_add_func("/mlx5-state/vectors-stay", test_vectors_stay);
    g_test_add_func("/mlx5-state/each-step-of-the-start",
                    test_each_step_of_the_start);
    g_test_add_func("/mlx5-state/odd-states", test_odd_states);
    g_test_add_func("/mlx5-state/reserve-in-use", test_reserve_in_use);
    g_test_add_func("/mlx5-state/share-in-use", test_share_in_use);
    return g_test_run();
}
