/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Datagrams, GIDs and multicast on the mlx5 face. */
#include "mlx5-fixture.h"

#define LENGTH 256 /* as QP 1 demands */

static const uint8_t group[16] = { 0xff, 0x0e, [15] = 9 };

static Pair *datagram_pair_new(unsigned cards, enum qhca_qp_type type)
{
    Pair *p = pair_new_on(cards, fixture_mlx5_config());

    end_open_datagram(&p->a, type);
    end_open_datagram(&p->b, type);
    return p;
}

static void post_receive(const End *end)
{
    mlx_post_recv(end->qp, 2, drv_sge(end->mr, 8192, GRH_BYTES + LENGTH));
}

static void send_to(const End *from, struct qhca_av av, uint32_t qpn,
                    uint32_t qkey)
{
    MLX_POST(from->qp, SEND, .id = 1, .av = &av, .datagram = { qpn, qkey },
             .sge = drv_sge(from->mr, 0, LENGTH));
}

static void test_both_families(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_UD);

    for (unsigned index = 0; index < DRV_NUM_GIDS; index++) {
        struct qhca_cqe cqe;

        post_receive(&p->b);
        send_to(&p->a, drv_av(2, index), p->b.qp->number, DRV_QKEY);
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
        cqe = DRV_EXPECT(p->b.qp->recv_cq, 2, SUCCESS);
        g_assert_cmphex(cqe.source_qpn, ==, p->a.qp->number);
        g_assert_cmpuint(cqe.byte_length, ==, GRH_BYTES + LENGTH);
        g_assert_cmphex(cqe.flags, ==, QHCA_CQE_RECEIVE | QHCA_CQE_WITH_GRH);
        g_assert_cmpuint(cqe.network, ==, index == DRV_GID_IPV4 ? 2 : 1);
        DRV_EXPECT_BYTES(p->b.mr->buf, 8192 + GRH_BYTES, LENGTH, PATTERN);
    }
    post_receive(&p->b);
    EXPECT_REFUSAL(p->b.host, WRONG_QKEY,
                   send_to(&p->a, drv_av(2, 0), p->b.qp->number, DRV_QKEY + 1));
}

/* The receiver has the sender's own Q_Key, so it would refuse any other. */
static void test_controlled_qkey(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_UD);

    post_receive(&p->b);
    send_to(&p->a, drv_av(2, 0), p->b.qp->number, DRV_GSI_QKEY);
    DRV_EXPECT(p->b.qp->recv_cq, 2, SUCCESS);
}

/* Each of a batch goes where its own vector says. */
static void test_address_vector(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_UD);
    struct qhca_av av = drv_av(2, DRV_GID_IPV6);

    p->a.host->tx.capturing = true;
    qhca_set_batching(p->a.host->card, true);
    av.traffic_class = 0x68;
    av.flow_label = 0xfedcb;
    av.udp_source_port = 0xc123;
    for (av.hop_limit = 1; av.hop_limit <= 3; av.hop_limit++) {
        send_to(&p->a, av, PEER_QPN + av.hop_limit, DRV_QKEY);
    }
    sim_settle(p->sim);
    for (unsigned i = 1; i <= 3; i++) {
        g_autoptr(GByteArray) frame = sim_take_frame(p->a.host);
        const uint8_t *ip = frame->data + 14, *udp = ip + 40, *bth = udp + 8;

        g_assert_cmpmem(frame->data, 6, av.dmac, 6);
        g_assert_cmphex(qhca_get_be32(ip), ==, 0x668fedcb);
        g_assert_cmpuint(ip[7], ==, i);
        g_assert_cmpmem(ip + 24, 16, av.dgid, 16);
        g_assert_cmphex(qhca_get_be16(udp), ==, av.udp_source_port);
        g_assert_cmphex(qhca_get_be32(bth + 4), ==, PEER_QPN + i);
    }
}

static void test_source_is_a_live_gid(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_UD);
    static const unsigned indexes[] = { DRV_GID_IPV4, 5, 255 };

    DRV_OK(mlx_run(mlx_gid_cmd(p->a.drv, DRV_GID_IPV4, (uint8_t[16]){ 0 })));
    for (size_t i = 0; i < G_N_ELEMENTS(indexes); i++) {
        struct qhca_av av = drv_av(2, DRV_GID_IPV6);

        /* It must not take the way of the datagram before it either. */
        mlx_restart_looped(p->a.qp);
        send_to(&p->a, av, PEER_QPN, DRV_QKEY);
        DRV_EXPECT(p->a.qp->send_cq, 1, SUCCESS);
        av.gid_index = indexes[i];
        EXPECT_REFUSAL(p->a.host, GID_NOT_SET,
                       send_to(&p->a, av, PEER_QPN, DRV_QKEY));
        DRV_EXPECT(p->a.qp->send_cq, 1, LOC_QP_OP_ERR);
    }
    g_assert_cmpuint(p->a.host->tx.sent, ==, G_N_ELEMENTS(indexes));
}

static void test_gid_with_vlan(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_UD);
    struct qhca_av av = drv_av(2, DRV_GID_IPV4);
    struct qhca_cqe cqe;

    av.gid_index = 5;
    av.sl = 3;
    for (unsigned i = 0; i < 2; i++) {
        MlxCmd *cmd = mlx_gid_cmd(p->sim->host[i].drv, av.gid_index,
                                  drv_gid_entry(i + 1, DRV_GID_IPV4).gid);
        uint8_t *entry = MLX5_AT(set_roce_address_in, cmd->in, roce_address);

        MLX5_SET(roce_addr_layout, entry, vlan_valid, 1);
        MLX5_SET(roce_addr_layout, entry, vlan_id, 100);
        EXPECT_REFUSED_WITH(cmd, roce_addr_layout, entry, roce_version, 0,
                            FEATURE_DISABLED);
        EXPECT_REFUSED_WITH(cmd, set_roce_address_in, cmd->in,
                            roce_address_index, 128, CMD_BAD_PARAMETER);
        DRV_OK(mlx_run(cmd));
    }
    post_receive(&p->b);
    send_to(&p->a, av, p->b.qp->number, DRV_QKEY);
    cqe = DRV_EXPECT(p->b.qp->recv_cq, 2, SUCCESS);
    g_assert_true(cqe.flags & QHCA_CQE_WITH_VLAN);
    g_assert_cmphex(cqe.vlan_tci, ==, 3 << 13 | 100);
}

static void test_longer_than_the_mtu(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_UD);
    struct qhca_av av = drv_av(2, DRV_GID_IPV4);

    for (unsigned extra = 0; extra < 2; extra++) {
        MLX_POST(p->a.qp, SEND, .id = extra, .av = &av,
                 .sge = drv_sge(p->a.mr, 0, 4096 + extra));
    }
    DRV_EXPECT(p->a.qp->send_cq, 0, SUCCESS);
    EXPECT_FAILURE(p->a.qp->send_cq, 1, LOC_LEN_ERR, WQE_TOO_LONG);
}

static void test_qp_1(void)
{
    g_autoptr(Pair) p = datagram_pair_new(2, QHCA_QP_GSI);
    MlxCmd *query = mlx_cmd(p->b.drv, MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY, 0, 20);
    uint8_t *pkey = MLX5_AT(query_hca_vport_pkey_out, query->out, pkey);
    uint8_t cqe[MLX_ENTRY_BYTES];
    DrvQp second;

    g_assert_cmpuint(p->a.qp->number, ==, 1);
    DRV_REFUSED(
        mlx_run(mlx_qp_prepare(p->a.pd, (DrvQpInit){ QHCA_QP_GSI }, &second)),
        CMD_OBJECT_BUSY);
    post_receive(&p->b);
    send_to(&p->a, drv_av(2, DRV_GID_IPV4), 1, DRV_GSI_QKEY);
    sim_settle(p->sim);
    /* Linux looks the P_Key of each CQE up in the table. */
    g_assert_true(mlx_poll_raw(p->b.qp->recv_cq, cqe));
    EXPECT_FIELD(cqe64, cqe, immediate, 0xffff);
    DRV_OK(mlx_run(query));
    EXPECT_FIELD(pkey, pkey, pkey, 0xffff);
    MLX5_SET(query_hca_vport_pkey_in, query->in, pkey_index, 127);
    DRV_OK(mlx_run(query));
    EXPECT_FIELD(pkey, pkey, pkey, 0);
    EXPECT_REFUSED_WITH(query, query_hca_vport_pkey_in, query->in, pkey_index,
                        128, CMD_BAD_PARAMETER);
}

static enum qhca_reason change_group(const End *end, unsigned opcode)
{
    MlxCmd *cmd = mlx_cmd_for(end->drv, opcode, end->qp->number,
                              MLX5_BYTES(attach_to_mcg_in), 0);

    memcpy(MLX5_AT(attach_to_mcg_in, cmd->in, multicast_gid), group,
           sizeof(group));
    return mlx_run(cmd);
}

static End member_new(SimHost *host, bool blocks_own)
{
    End end = end_new(host);
    MlxCmd *cmd;

    end.qp = drv_own(end.drv, sizeof(*end.qp));
    cmd = mlx_qp_prepare(end.pd, (DrvQpInit){ QHCA_QP_UD }, end.qp);
    MLX5_SET(qpc, QPC(cmd), block_lb_mc, blocks_own);
    end.qp->number = mlx_make(cmd);
    mlx_qp_start(end.qp, drv_default_attr());
    DRV_OK(change_group(&end, MLX5_CMD_OP_ATTACH_TO_MCG));
    post_receive(&end);
    return end;
}

static void send_to_group(const End *from)
{
    struct qhca_av av = drv_av(0, DRV_GID_IPV6);

    memcpy(av.dgid, group, sizeof(group));
    memcpy(av.dmac, (uint8_t[6]){ 0x33, 0x33, 0, 0, 0, 9 }, sizeof(av.dmac));
    send_to(from, av, 0xffffff, DRV_QKEY);
}

static void test_multicast(void)
{
    for (unsigned blocks_own = 0; blocks_own < 2; blocks_own++) {
        g_autoptr(Pair) p = pair_new_on(2, fixture_mlx5_config());
        End sender = member_new(p->a.host, blocks_own);
        End near = member_new(p->a.host, true);
        End far = member_new(p->b.host, true);

        send_to_group(&sender);
        DRV_EXPECT(near.qp->recv_cq, 2, SUCCESS);
        DRV_EXPECT(far.qp->recv_cq, 2, SUCCESS);
        if (!blocks_own) {
            DRV_EXPECT(sender.qp->recv_cq, 2, SUCCESS);
        }
        DRV_EXPECT_NONE(sender.qp->recv_cq);

        post_receive(&far);
        DRV_REFUSED(change_group(&far, MLX5_CMD_OP_ATTACH_TO_MCG),
                    CMD_OBJECT_BUSY);
        DRV_OK(change_group(&far, MLX5_CMD_OP_DETACH_FROM_MCG));
        send_to_group(&sender);
        DRV_EXPECT_NONE(far.qp->recv_cq);
    }
}

/* A QP of another card may have the member's own number. */
static void test_blocking_spares_a_namesake(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_mlx5_config());
    End member = member_new(p->a.host, true);
    RocePacket packet = roce_packet(2, 1, DRV_GID_IPV6);
    uint8_t frame[ROCE_MAX_FRAME];

    memcpy(packet.dgid, group, sizeof(group));
    memcpy(packet.dmac, (uint8_t[6]){ 0x33, 0x33, 0, 0, 0, 9 }, 6);
    packet.opcode = ROCE_UD | ROCE_SEND_ONLY;
    packet.dest_qpn = 0xffffff;
    packet.source_qpn = member.qp->number;
    packet.qkey = DRV_QKEY;
    sim_inject(p->a.host, frame, roce_build(&packet, frame));
    DRV_EXPECT(member.qp->recv_cq, 2, SUCCESS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-datagram/both-families", test_both_families);
    g_test_add_func("/mlx5-datagram/address-vector", test_address_vector);
    g_test_add_func("/mlx5-datagram/source-is-a-live-gid",
                    test_source_is_a_live_gid);
    g_test_add_func("/mlx5-datagram/gid-with-vlan", test_gid_with_vlan);
    g_test_add_func("/mlx5-datagram/longer-than-the-mtu",
                    test_longer_than_the_mtu);
    g_test_add_func("/mlx5-datagram/qp-1", test_qp_1);
    g_test_add_func("/mlx5-datagram/multicast", test_multicast);
    g_test_add_func("/mlx5-datagram/blocking-spares-a-namesake",
                    test_blocking_spares_a_namesake);
    g_test_add_func("/mlx5-datagram/controlled-qkey", test_controlled_qkey);
    return g_test_run();
}
