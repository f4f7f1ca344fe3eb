/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "mlx5-scene.h"

#include "face/mlx5/eth/queue.h"
#include "face/mlx5/mlx5.h"
#include "mlx5-macsec.h"

#define RECEIVE_SGES 32
#define WAITING_SLOT 1
#define FIRST_PRODDING_SLOT 2

MlxWqe mlx_write_with_header(const DrvQp *qp, struct qhca_wqe_remote remote,
                             const char *header, struct qhca_sge sge)
{
    MlxWqe wqe = mlx_encode_send(
        qp, &(DrvWr){ QHCA_WQE_WRITE, .remote = remote, .inline_data = header,
                      .inline_length = strlen(header) });

    mlx_wqe_add_sge(&wqe, sge);
    return wqe;
}

void mlx_post_fenced_umr(DrvQp *qp, MlxUmr umr)
{
    MlxWqe wqe = mlx_encode_umr(qp->drv, &umr);

    MLX5_SET(wqe_ctrl_seg, wqe.bytes, fm_ce_se,
             MLX5_WQE_CTRL_CQ_UPDATE | MLX5_FENCE_MODE_FENCE);
    mlx_post_wqe(qp, wqe, MLX_UMR_ID);
}

static void add_receiving(MlxScene *scene)
{
    Peer *peer = &scene->peer;
    End *end = &peer->card;
    struct qhca_sge sges[RECEIVE_SGES];
    MlxCmd *count;

    end->qp = scene_qp_new(end->pd, (DrvQpInit){ 0 }, PEER_QPN);
    count = mlx_modify_cmd(end->qp, MLX5_CMD_OP_RTS2RTS_QP, drv_default_attr());
    MLX5_SET(rst2init_qp_in, count->in, opt_param_mask,
             MLX5_QP_OPTPAR_COUNTER_SET_ID);
    MLX5_SET(qpc, QPC(count), counter_set_id, scene->nic.counter_set);
    DRV_OK(mlx_run(count));
    peer_send(peer, peer_packet(peer, ROCE_RC | ROCE_WRITE_ONLY, DRV_PSN, 8));
    for (unsigned i = 0; i < RECEIVE_SGES; i++) {
        sges[i] = drv_sge(end->mr, i * MTU / 16, MTU / 16);
    }
    mlx_push_recv(&end->qp->rq, 1, sges, RECEIVE_SGES);
    peer_send(peer,
              peer_packet(peer, ROCE_RC | ROCE_SEND_FIRST, DRV_PSN + 1, MTU));
}

static void add_sending(MlxScene *scene)
{
    Nic *nic = &scene->nic;
    DrvQp *qp = scene_qp_new(
        nic->pd, (DrvQpInit){ .flags = QHCA_QUEUE_PRIVILEGED }, PEER_QPN + 1);
    struct qhca_wqe_remote remote = drv_remote(scene->peer.card.mr, 0);
    struct qhca_sge sge = nic_sge(nic, scene->peer.payload, 100);
    DrvBuf *buf = drv_buf_new(nic->drv, 5000, 8);

    scene->sending = qp;
    scene->fast_key = mlx_key_make(mlx_free_key_cmd(nic->pd, 8));
    mlx_post_wqe(qp, mlx_write_with_header(qp, remote, SCENE_HEADER, sge), 1);
    mlx_post_nops(qp, 2, 1);
    mlx_post_umr(
        qp, mlx_umr_fast_register(mlx_key_make(mlx_free_key_cmd(nic->pd, 8)),
                                  buf, DRV_ACCESS_ALL));
    MLX_POST(qp, READ, .id = 3, .sge = sge, .remote = remote);
    mlx_post_fenced_umr(
        qp, mlx_umr_register(nic->pd, scene->fast_key, buf, DRV_ACCESS_ALL));
}

static DrvQp *empty_qp_new(DrvPd *pd)
{
    DrvQp *qp = drv_own(pd->drv, sizeof(*qp));
    MlxCmd *cmd = mlx_qp_prepare(pd, (DrvQpInit){ .log_entries = 1 }, qp);

    MLX5_SET(qpc, QPC(cmd), no_sq, 1);
    MLX5_SET(qpc, QPC(cmd), rq_type, MLX5_ZERO_LEN_RQ);
    MLX5_SET(qpc, QPC(cmd), block_lb_mc, 1);
    qp->number = mlx_make(cmd);
    return qp;
}

static void add_other_kinds(MlxScene *scene)
{
    Drv *drv = scene->nic.drv;
    DrvPd *pd = mlx_context_new(drv);
    DrvQpInit shared = { .srq = mlx_srq_new(pd, 2, 0, NULL) };
    DrvQpInit target = { QHCA_QP_XRC_TARGET, .xrcd = mlx_xrcd_new(drv) };
    DrvQp *ud = scene_qp_new(pd, (DrvQpInit){ QHCA_QP_UD }, 0);
    MlxCmd *join = mlx_cmd_for(drv, MLX5_CMD_OP_ATTACH_TO_MCG, ud->number,
                               MLX5_BYTES(attach_to_mcg_in), 0);
    DrvCq *cq = drv_own(drv, sizeof(*cq));
    MlxCmd *overruns = mlx_cq_prepare(pd, 2, 7, cq);

    memcpy(MLX5_AT(attach_to_mcg_in, join->in, multicast_gid),
           (uint8_t[16]){ 0xff, 0x0e, [15] = 1 }, 16);
    DRV_OK(mlx_run(join));
    MLX5_SET(cqc, CQC(overruns), oi, 1);
    cq->number = mlx_make(overruns);
    mlx_cq_arm(cq, QHCA_ARM_SOLICITED);
    mlx_srq_new(pd, 2, target.xrcd, cq);
    mlx_post_srq(shared.srq, 1, drv_sge(scene->peer.card.mr, 0, 8));
    scene_qp_new(pd, target, PEER_QPN + 2);
    scene_qp_new(pd, (DrvQpInit){ QHCA_QP_XRC_INITIATOR }, PEER_QPN + 3);
    scene_qp_new(pd, shared, PEER_QPN + 4);
    scene_qp_new(scene->nic.pd, (DrvQpInit){ QHCA_QP_GSI }, 0);
    mlx_make(mlx_filled_key_cmd(pd, drv_buf_new(drv, 5000, 8), DRV_ACCESS_ALL));
    scene->empty = empty_qp_new(pd);
    scene->draining = scene_qp_new(pd, (DrvQpInit){ QHCA_QP_UC }, PEER_QPN + 5);
    DRV_OK(MLX_ON(drv, 2ERR_QP, scene->draining->number));
}

static uint32_t rss_tir_new(MlxScene *scene)
{
    Nic *nic = &scene->nic;
    MlxCmd *cmd = nic_tir_cmd(nic, 0);
    uint8_t *tirc = NIC_CONTEXT(cmd);
    uint8_t *select = MLX5_AT(tirc, tirc, rx_hash_field_selector_outer);

    scene->rqs[0] = nic_rq_new(nic, nic->pd);
    scene->rqs[1] = nic_rq_new(nic, nic->pd);
    MLX5_SET(tirc, tirc, disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
    MLX5_SET(tirc, tirc, indirect_table,
             mlx_make(nic_rqt_cmd(nic, 8, 4, scene->rqs, 2)));
    MLX5_SET(tirc, tirc, rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
    MLX5_SET(tirc, tirc, self_lb_block,
             MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST);
    memcpy(MLX5_AT(tirc, tirc, rx_hash_toeplitz_key), scene->peer.payload,
           QHCA_HASH_KEY_BYTES);
    MLX5_SET(rx_hash_field_select, select, l4_prot_type,
             !MLX5_L4_PROT_TYPE_TCP);
    MLX5_SET(rx_hash_field_select, select, selected_fields,
             MLX5_HASH_FIELD_SEL_SRC_IP | MLX5_HASH_FIELD_SEL_DST_IP |
                 MLX5_HASH_FIELD_SEL_L4_SPORT | MLX5_HASH_FIELD_SEL_L4_DPORT);
    return mlx_make(cmd);
}

/* A new root sorts frames by their UDP port, and else leads to the old one. */
static void add_steering(MlxScene *scene)
{
    Nic *nic = &scene->nic;
    uint32_t root = mlx_make(nic_table_cmd(nic, 3, nic->table));
    MlxCmd *group = nic_group_cmd(nic, root, 4, 9);
    MlxCmd *entries[] = {
        nic_entry_cmd(nic, root, 4, 4, TO_TIR, rss_tir_new(scene)),
        nic_entry_cmd(nic, root, 4, 5, TO_TABLE, nic->table),
        nic_entry_cmd(nic, root, 4, 6, TO_TIR, 0),
    };

    MLX5_SET(fte_match_set_lyr_2_4, NIC_MASK(group), udp_dport, UINT16_MAX);
    DRV_OK(mlx_run(group));
    DRV_OK(mlx_run(nic_group_cmd(nic, root, 10, 10)));
    MLX5_SET(flow_context, NIC_FLOW(entries[0]), flow_tag, SCENE_FLOW_TAG);
    MLX5_SET(flow_context, NIC_FLOW(entries[2]), action,
             MLX5_FLOW_CONTEXT_ACTION_DROP);
    scene->flow_counter = MLX_ALLOC(nic->drv, ALLOC_FLOW_COUNTER);
    nic_entry_count(entries[1], scene->flow_counter);
    for (unsigned i = 0; i < G_N_ELEMENTS(entries); i++) {
        MLX5_SET(fte_match_set_lyr_2_4, NIC_VALUE(entries[i]), udp_dport,
                 SCENE_PORT + i);
        DRV_OK(mlx_run(entries[i]));
    }
    DRV_OK(mlx_run(nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, root)));
    DRV_OK(mlx_run(nic_list_cmd(nic, MLX5_NVPRT_LIST_TYPE_UC + 1, 3)));
    scene->root = root;
}

/* Its tables go in front of those, and protect the IPv6 address. */
static void add_macsec(MlxScene *scene)
{
    uint8_t gid[16];
    Sec sec;

    sec_open(&sec, &scene->nic, scene->root);
    for (unsigned station = 1; station <= 2; station++) {
        SecSa sa = sec_sa_new(&sec, association(station, 0, 0), station == 1);

        sec_use(&sec, &sa, true);
    }
    drv_station_gid(1, DRV_GID_IPV6, gid);
    sec_protect(&sec, gid, true);
}

static void inject_for_each_entry(SimHost *host)
{
    g_autoptr(Frame) roce = frame_from_packet(roce_packet(2, 1, DRV_GID_IPV6));
    Association peer = association(2, 0, 0);

    frame_protect(roce, &peer);
    sim_inject(host, roce->data, roce->len);
    for (unsigned i = 0; i < 4; i++) {
        NicFrame frame =
            nic_frame((NicPacket){ .dest_port = SCENE_PORT + i, .length = 10 });

        sim_inject(host, frame.bytes, frame.length);
    }
}

/* Nobody rings these slots but mlx_scene_prod(). */
static void stage_prodding(MlxScene *scene)
{
    Nic *nic = &scene->nic;
    Drv *drv = nic->drv;
    MlxCmd *cmds[] = {
        mlx_cmd_for(drv, MLX5_CMD_OP_QUERY_QP, scene->sending->number, 0, 600),
        mlx_cmd_for(drv, MLX5_CMD_OP_QUERY_SQ, nic->sq.number, 0, 600),
        mlx_cmd_for(drv, MLX5_CMD_OP_2ERR_QP, scene->sending->number, 0, 0),
        mlx_cmd_for(drv, MLX5_CMD_OP_DESTROY_TIR, scene->rqs[0].tir, 0, 0),
        mlx_cmd_for(drv, MLX5_CMD_OP_DESTROY_SQ, nic->sq.number, 0, 0),
        mlx_cmd_for(drv, MLX5_CMD_OP_DESTROY_MKEY, scene->fast_key >> 8, 0, 0),
        mlx_cmd_for(drv, MLX5_CMD_OP_DEALLOC_PD, mlx_context_new(drv)->number,
                    0, 0),
        mlx_cq_prepare(nic->pd, 1, 6, drv_own(drv, sizeof(DrvCq))),
        mlx_cmd(drv, MLX5_CMD_OP_ALLOC_UAR, 0, 0),
        nic_group_cmd(nic, scene->root, 20, 30),
    };

    for (unsigned i = 0; i < G_N_ELEMENTS(cmds); i++) {
        mlx_cmd_stage(cmds[i], FIRST_PRODDING_SLOT + i);
    }
}

static void pause_in_mid_work(MlxScene *scene)
{
    Nic *nic = &scene->nic;
    NicFrame headers = nic_frame((NicPacket){ .outbound = true, .tcp = true });
    DrvBuf *buf = drv_buf_new(nic->drv, 5000, 8);

    scene->cached_key = mlx_key_make(mlx_free_key_cmd(nic->pd, buf->count));
    peer_drain(&scene->peer);
    nic_post(
        nic, &nic->sq,
        nic_large_wqe(nic, &headers, SCENE_MSS * SCENE_SEGMENTS, SCENE_MSS));
    nic_post(nic, &nic->sq, mlx_nop());
    sim_run_card(nic->host);
    qhca_set_batching(nic->host->card, true);
    mlx_post_umr(mlx_umr_qp(nic->drv),
                 mlx_umr_register(scene->peer.card.pd, scene->cached_key, buf,
                                  DRV_ACCESS_ALL));
    qhca_set_paused(nic->host->card, true);
    scene->waiting = mlx_cmd(nic->drv, MLX5_CMD_OP_ALLOC_PD, 0, 0);
    mlx_cmd_stage(scene->waiting, WAITING_SLOT);
    mlx_cmd_ring(nic->drv, 1 << WAITING_SLOT);
}

MlxScene *mlx_scene_new(void)
{
    MlxScene *scene = g_new0(MlxScene, 1);
    Sim *sim = mlx_sim_new(fixture_config());

    sim_start(sim);
    sim->host[0].tx.capturing = true;
    nic_open(&scene->nic, sim->host);
    scene->peer.sim = sim;
    scene->peer.card = end_new(sim->host);
    for (size_t i = 0; i < sizeof(scene->peer.payload); i++) {
        scene->peer.payload[i] = drv_pattern_byte(PATTERN, i);
    }
    add_receiving(scene);
    add_sending(scene);
    add_other_kinds(scene);
    add_steering(scene);
    add_macsec(scene);
    mlx_scene_add_memory(scene);
    nic_post_buffer(&scene->nic, &scene->nic.rq);
    inject_for_each_entry(sim->host);
    stage_prodding(scene);
    pause_in_mid_work(scene);
    return scene;
}

void mlx_scene_free(MlxScene *scene)
{
    G_STATIC_ASSERT(offsetof(MlxScene, peer) == 0);

    peer_free(&scene->peer);
}

static void ring_sq(Drv *drv, const QhcaRing *ring)
{
    if (ring) {
        mlx_ring_sq(drv, qhca_mlx5_ring(ring)->uar, ring->use.object->number);
    }
}

void mlx_scene_prod(Peer *scene, unsigned round)
{
    SimHost *host = scene->card.host;
    g_autoptr(GPtrArray) qps = qhca_table_list(host->card, QHCA_OBJECT_QP);
    const QhcaMlx5Queue *sq = NULL;

    for (unsigned i = 0; i < qps->len; i++) {
        ring_sq(host->drv, ((QhcaQp *)qps->pdata[i])->sq.work.ring);
    }
    while ((sq = qhca_mlx5_next(host->card, QHCA_MLX5_SQ, sq))) {
        ring_sq(host->drv, sq->qp.sq.work.ring);
    }
    inject_for_each_entry(host);
    mlx_scene_use_keys(scene);
    if (round == 2) {
        mlx_cmd_ring(host->drv, UINT32_MAX << FIRST_PRODDING_SLOT);
    }
}
