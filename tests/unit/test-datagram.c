/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UD, QP 1 and multicast. */
#include "fixture.h"

#define UD_SEND (ROCE_UD | ROCE_SEND_ONLY)
#define MAD_BYTES 256

static Pair *pair_new_ud(unsigned cards)
{
    Pair *p = pair_new_on(cards, fixture_config());

    end_open_datagram(&p->a, QHCA_QP_UD);
    end_open_datagram(&p->b, QHCA_QP_UD);
    return p;
}

static void check_grh(const End *receiver, unsigned from_station,
                      unsigned gid_index)
{
    uint8_t grh[GRH_BYTES], source[16], own[16];

    drv_buf_read(receiver->mr->buf, 0, grh, sizeof(grh));
    drv_station_gid(from_station, gid_index, source);
    drv_station_gid(receiver->drv->station, gid_index, own);
    if (gid_index == DRV_GID_IPV4) {
        DRV_EXPECT_BYTES(receiver->mr->buf, 0, 20, 0);
        g_assert_cmphex(grh[20], ==, 0x45);
        g_assert_cmphex(roce_ip_checksum(grh + 20, 20), ==, 0);
        g_assert_cmpmem(grh + 32, 4, source + 12, 4);
        g_assert_cmpmem(grh + 36, 4, own + 12, 4);
    } else {
        g_assert_cmpuint(grh[0] >> 4, ==, 6);
        g_assert_cmpmem(grh + 8, 16, source, 16);
        g_assert_cmpmem(grh + 24, 16, own, 16);
    }
}

static void send_datagram(End *from, End *to, unsigned gid_index,
                          uint32_t length)
{
    struct qhca_cqe cqe;

    drv_fill(from->mr->buf, 8192, length, 2);
    drv_fill(to->mr->buf, 0, GRH_BYTES + length, 3);
    drv_post_recv(to->qp, 1, drv_sge(to->mr, 0, GRH_BYTES + length));
    DRV_POST(from->qp, SEND_IMM, .id = 2, .immediate = length,
             .datagram = end_datagram(from, to, gid_index),
             .sge = drv_sge(from->mr, 8192, length));
    DRV_EXPECT(from->qp->send_cq, 2, SUCCESS);
    cqe = DRV_EXPECT(to->qp->recv_cq, 1, SUCCESS);
    g_assert_cmphex(cqe.flags, ==,
                    QHCA_CQE_RECEIVE | QHCA_CQE_WITH_GRH | QHCA_CQE_WITH_IMM);
    g_assert_cmpuint(cqe.byte_length, ==, GRH_BYTES + length);
    g_assert_cmpuint(GUINT32_FROM_BE(cqe.immediate), ==, length);
    g_assert_cmpuint(cqe.source_qpn, ==, from->qp->number);
    g_assert_cmpuint(cqe.gid_index, ==, gid_index);
    g_assert_cmpuint(cqe.network, ==,
                     gid_index == DRV_GID_IPV4 ? QHCA_NETWORK_IPV4 :
                                                 QHCA_NETWORK_IPV6);
    DRV_EXPECT_BYTES(to->mr->buf, GRH_BYTES, length, 2);
    check_grh(to, from->drv->station, gid_index);
}

static void test_round_trip(void)
{
    static const uint32_t lengths[] = { 0, 1, 4095, 4096 };

    for (unsigned cards = 1; cards <= 2; cards++) {
        g_autoptr(Pair) p = pair_new_ud(cards);

        for (size_t i = 0; i < DRV_NUM_GIDS * G_N_ELEMENTS(lengths); i++) {
            send_datagram(&p->a, &p->b, i % DRV_NUM_GIDS,
                          lengths[i / DRV_NUM_GIDS]);
            send_datagram(&p->b, &p->a, i % DRV_NUM_GIDS,
                          lengths[i / DRV_NUM_GIDS]);
        }
    }
}

static void test_too_long(void)
{
    g_autoptr(Pair) p = pair_new_ud(2);
    struct qhca_cmd_set_port port = { .mtu = 1500, .flags = QHCA_PORT_ENABLED };

    DRV_POST(p->a.qp, SEND, .datagram = end_datagram(&p->a, &p->b, 0),
             .sge = drv_sge(p->a.mr, 0, 4097));
    EXPECT_FAILURE(p->a.qp->send_cq, 0, LOC_LEN_ERR, WQE_TOO_LONG);
    DRV_OK(drv_qp_move(p->a.qp, QHCA_QPS_RTS));
    drv_station_mac(1, port.mac);
    DRV_OK(DRV_CMD(p->a.drv, SET_PORT, &port));
    send_datagram(&p->a, &p->b, 0, 1024);
    DRV_POST(p->a.qp, SEND, .datagram = end_datagram(&p->a, &p->b, 0),
             .sge = drv_sge(p->a.mr, 0, 1025));
    DRV_EXPECT(p->a.qp->send_cq, 0, LOC_LEN_ERR);
}

/* Anyone may send to a UD QP, so nothing that arrives may stop it. */
static void test_drops(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    End *card = &peer->card;
    RocePacket packet = peer_packet(peer, UD_SEND, 5, 8);
    struct qhca_cqe cqe;

    EXPECT_COUNTED(card->drv, OUT_OF_BUFFER, peer_send(peer, packet));
    drv_post_recv(card->qp, 1, drv_sge(card->mr, 0, GRH_BYTES + 8));
    drv_post_recv(card->qp, 2, drv_sge(card->mr, 0, GRH_BYTES + 8));
    packet.qkey++;
    EXPECT_COUNTED(card->drv, WRONG_QKEY, peer_send(peer, packet));
    packet.qkey--;
    packet.pkey = 0x8001;
    EXPECT_COUNTED(card->drv, WRONG_PKEY, peer_send(peer, packet));
    EXPECT_COUNTED(
        card->drv, WRONG_TRANSPORT,
        peer_send(peer, peer_packet(peer, ROCE_SEND_ONLY, DRV_PSN, 8)));
    DRV_EXPECT_NONE(card->qp->recv_cq);
    EXPECT_COUNTED(card->drv, RECEIVE_TOO_SMALL,
                   peer_send(peer, peer_packet(peer, UD_SEND, 5, 9)));
    DRV_EXPECT_BYTES(card->mr->buf, GRH_BYTES + 8, 8, 0);
    DRV_EXPECT_NONE(card->qp->recv_cq);
    EXPECT_STATE(card->qp, RTS);
    packet.pkey = 0x7fff; /* a limited member may talk to a full one */
    peer_send(peer, packet);
    g_assert_true(drv_poll(card->qp->recv_cq, &cqe));
    g_assert_cmpuint(cqe.status, ==, QHCA_WC_SUCCESS);
    PEER_EXPECT_SILENCE(peer);
}

static RocePacket send_to_peer(Peer *peer, uint32_t qkey, uint32_t psn)
{
    End *card = &peer->card;
    struct qhca_av av = drv_av(2, DRV_GID_IPV6);

    av.traffic_class = 0x68;
    av.hop_limit = 9;
    av.flow_label = 0x54321;
    DRV_POST(card->qp, SEND,
             .datagram = { PEER_QPN, qkey, drv_ah_new(card->pd, av) },
             .sge = drv_sge(card->mr, 0, MAD_BYTES));
    return PEER_EXPECT(peer, UD_SEND, psn);
}

static void test_header(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    RocePacket wanted = roce_packet(1, 2, DRV_GID_IPV6);
    RocePacket got = send_to_peer(peer, 0x1234, DRV_PSN);

    g_assert_cmpmem(got.smac, 6, wanted.smac, 6);
    g_assert_cmpmem(got.dmac, 6, wanted.dmac, 6);
    g_assert_cmpmem(got.sgid, 16, wanted.sgid, 16);
    g_assert_cmpmem(got.dgid, 16, wanted.dgid, 16);
    g_assert_cmphex(got.traffic_class, ==, 0x68);
    g_assert_cmpuint(got.hop_limit, ==, 9);
    g_assert_cmphex(got.flow_label, ==, 0x54321);
    g_assert_cmphex(got.pkey, ==, QHCA_DEFAULT_PKEY);
    g_assert_cmphex(got.qkey, ==, 0x1234);
    g_assert_cmphex(got.source_qpn, ==, peer->card.qp->number);
    g_assert_false(got.ack_request);
    send_to_peer(peer, 0x1234, DRV_PSN + 1);
}

static void test_controlled_qkey(void)
{
    g_autoptr(Peer) user = peer_new(QHCA_QP_UD, drv_default_attr());
    g_autoptr(Peer) kernel = peer_new(QHCA_QP_GSI, drv_default_attr());

    g_assert_cmphex(send_to_peer(user, DRV_GSI_QKEY, DRV_PSN).qkey, ==,
                    DRV_QKEY);
    g_assert_cmphex(send_to_peer(kernel, QHCA_QKEY_CONTROLLED, DRV_PSN).qkey,
                    ==, DRV_GSI_QKEY);
}

static void test_gsi(void)
{
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Peer) peer = NULL;
    RocePacket mad;
    End *card;

    /* Even the QP's own Q_Key does not open it. */
    attr.qkey = 0x2222;
    peer = peer_new(QHCA_QP_GSI, attr);
    card = &peer->card;
    drv_post_recv(card->qp, 1, drv_sge(card->mr, 0, 2 * MAD_BYTES));
    mad = peer_packet(peer, UD_SEND, 0, MAD_BYTES);
    mad.qkey = attr.qkey;
    EXPECT_COUNTED(card->drv, WRONG_QKEY, peer_send(peer, mad));
    mad.qkey = DRV_GSI_QKEY;
    mad.length = MAD_BYTES - 1;
    EXPECT_COUNTED(card->drv, BAD_MAD_LENGTH, peer_send(peer, mad));
    mad.length = MAD_BYTES + 1;
    EXPECT_COUNTED(card->drv, BAD_MAD_LENGTH, peer_send(peer, mad));
    DRV_EXPECT_NONE(card->qp->recv_cq);
    mad.length = MAD_BYTES;
    peer_send(peer, mad);
    g_assert_cmpuint(DRV_EXPECT(card->qp->recv_cq, 1, SUCCESS).byte_length, ==,
                     GRH_BYTES + MAD_BYTES);
    DRV_EXPECT_BYTES(card->mr->buf, GRH_BYTES, MAD_BYTES, PATTERN);
}

/* As the kernel does it: physical addresses, an inline address vector. */
static void test_gsi_to_itself(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    struct qhca_av av = drv_av(1, DRV_GID_IPV4);
    uint32_t lkey = drv_physical_mr_new(p->a.pd);

    end_open_datagram(&p->a, QHCA_QP_GSI);
    drv_post_recv(p->a.qp, 1,
                  (struct qhca_sge){ drv_buf_addr(p->b.mr->buf, 0),
                                     GRH_BYTES + MAD_BYTES, lkey });
    DRV_POST(p->a.qp, SEND, .datagram = { 1, QHCA_QKEY_CONTROLLED }, .av = &av,
             .sge = { drv_buf_addr(p->a.mr->buf, 0), MAD_BYTES, lkey });
    g_assert_cmpuint(DRV_EXPECT(p->a.qp->recv_cq, 1, SUCCESS).source_qpn, ==,
                     1);
    DRV_EXPECT_BYTES(p->b.mr->buf, GRH_BYTES, MAD_BYTES, PATTERN);
}

static struct qhca_av group_av(unsigned gid_index, unsigned number)
{
    struct qhca_av av = drv_av(0, gid_index);

    if (gid_index == DRV_GID_IPV4) {
        memcpy(av.dgid + 12, (uint8_t[]){ 239, 0, 0, number }, 4);
        memcpy(av.dmac, (uint8_t[]){ 0x01, 0x00, 0x5e, 0, 0, number }, 6);
    } else {
        memcpy(av.dgid, (uint8_t[16]){ 0xff, 0x0e, [15] = number }, 16);
        memcpy(av.dmac, (uint8_t[]){ 0x33, 0x33, 0, 0, 0, number }, 6);
    }
    return av;
}

static enum qhca_reason membership(unsigned opcode, const DrvQp *qp,
                                   struct qhca_av group)
{
    struct qhca_cmd_mcast cmd = { .qpn = qp->number };

    memcpy(cmd.group, group.dgid, sizeof(cmd.group));
    return drv_cmd(qp->drv, opcode, &cmd, sizeof(cmd), NULL, 0);
}

static End new_member(SimHost *host, struct qhca_av group)
{
    End end = end_new(host);

    end_open_datagram(&end, QHCA_QP_UD);
    for (unsigned id = 0; id < 2; id++) {
        DRV_OK(membership(QHCA_CMD_ATTACH_MCAST, end.qp, group));
        drv_post_recv(end.qp, id, drv_sge(end.mr, 0, MTU));
    }
    return end;
}

static void send_to_group(End *end, struct qhca_av group)
{
    DRV_POST(end->qp, SEND,
             .datagram = { ROCE_MULTICAST_QPN, DRV_QKEY,
                           drv_ah_new(end->pd, group) },
             .sge = drv_sge(end->mr, 0, 100));
    DRV_EXPECT(end->qp->send_cq, 0, SUCCESS);
}

static void test_multicast(void)
{
    for (unsigned gid_index = 0; gid_index < DRV_NUM_GIDS; gid_index++) {
        g_autoptr(Pair) p = pair_new_ud(2);
        struct qhca_av group = group_av(gid_index, 1);
        End members[] = { new_member(p->b.host, group),
                          new_member(p->b.host, group),
                          new_member(p->a.host, group) };
        End outsider = new_member(p->b.host, group_av(gid_index, 2));

        send_to_group(&p->a, group);
        for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
            DRV_EXPECT(members[i].qp->recv_cq, 0, SUCCESS);
            DRV_EXPECT_NONE(members[i].qp->recv_cq);
            DRV_EXPECT_BYTES(members[i].mr->buf, GRH_BYTES, 100, PATTERN);
        }
        DRV_OK(membership(QHCA_CMD_DETACH_MCAST, members[0].qp, group));
        g_assert_cmpint(membership(QHCA_CMD_DETACH_MCAST, members[0].qp, group),
                        !=, QHCA_OK);
        DRV_OK(
            drv_cmd_on(p->b.drv, QHCA_CMD_DESTROY_QP, members[1].qp->number));
        send_to_group(&p->a, group);
        DRV_EXPECT(members[2].qp->recv_cq, 1, SUCCESS);
        DRV_EXPECT_NONE(members[0].qp->recv_cq);
        DRV_EXPECT_NONE(outsider.qp->recv_cq);
    }
}

static void test_multicast_limits(void)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;
    End member;

    config.max_mcast_groups = 2;
    config.max_mcast_qps = 1;
    p = pair_new_on(1, config);
    end_open_datagram(&p->a, QHCA_QP_UD);
    member = new_member(p->a.host, group_av(0, 1));
    DRV_REFUSED(membership(QHCA_CMD_ATTACH_MCAST, p->a.qp, drv_av(2, 0)),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(membership(QHCA_CMD_ATTACH_MCAST,
                           drv_qp_new(p->a.pd, (DrvQpInit){ 0 }),
                           group_av(0, 2)),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(membership(QHCA_CMD_ATTACH_MCAST, p->a.qp, group_av(0, 1)),
                CMD_OBJECT_LIMIT);
    DRV_OK(membership(QHCA_CMD_ATTACH_MCAST, p->a.qp, group_av(0, 2)));
    DRV_REFUSED(membership(QHCA_CMD_ATTACH_MCAST, p->a.qp, group_av(0, 3)),
                CMD_OBJECT_LIMIT);
    DRV_OK(drv_cmd_on(p->a.drv, QHCA_CMD_DESTROY_QP, member.qp->number));
    DRV_OK(membership(QHCA_CMD_ATTACH_MCAST, p->a.qp, group_av(0, 3)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/datagram/round-trip", test_round_trip);
    g_test_add_func("/datagram/too-long", test_too_long);
    g_test_add_func("/datagram/drops", test_drops);
    g_test_add_func("/datagram/header", test_header);
    g_test_add_func("/datagram/controlled-qkey", test_controlled_qkey);
    g_test_add_func("/datagram/gsi", test_gsi);
    g_test_add_func("/datagram/gsi-to-itself", test_gsi_to_itself);
    g_test_add_func("/datagram/multicast", test_multicast);
    g_test_add_func("/datagram/multicast-limits", test_multicast_limits);
    return g_test_run();
}
