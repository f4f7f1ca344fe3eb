/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv2 framing, and the link. */
#include "wire.h"

#define IP 14    /* where the IP header starts */
#define UDP 34   /* over IPv4 */
#define BTH 42   /* likewise */
#define LENGTH 6 /* of the payload, which needs a pad */

static RocePacket write_packet(Peer *peer, unsigned family)
{
    RocePacket packet = peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN, LENGTH);

    drv_station_gid(2, family, packet.sgid);
    drv_station_gid(1, family, packet.dgid);
    return packet;
}

static void connect_over(Peer *peer, unsigned family, enum qhca_qp_type type)
{
    struct qhca_qp_attr attr = drv_default_attr();

    attr.av.gid_index = family;
    peer_reconnect(peer, (DrvQpInit){ .type = type }, attr);
    drv_fill(peer->card.mr->buf, 0, LENGTH, 0);
}

static void test_header_fields(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (unsigned family = 0; family < DRV_NUM_GIDS; family++) {
        struct qhca_qp_attr attr = drv_default_attr();
        DrvQp *qp = drv_qp_new(peer->card.pd, (DrvQpInit){ 0 });
        RocePacket packet;

        set_own_gid(peer->card.drv, 5, family, 100, CLEAR);
        attr = drv_attr_to(attr, 2, PEER_QPN + family + 1);
        attr.av = drv_av(2, family);
        attr.av.gid_index = 5;
        attr.av.sl = 5;
        attr.av.traffic_class = 0xb8;
        attr.av.hop_limit = 9;
        attr.av.flow_label = 0xabcde;
        attr.av.udp_source_port = 50000;
        drv_qp_start(qp, attr);
        DRV_POST(qp, SEND, .sge = drv_sge(peer->card.mr, 0, 1));

        g_assert_true(peer_take(peer, &packet));
        g_assert_true(packet.tagged);
        g_assert_cmphex(packet.vlan_tci, ==, 5 << 13 | 100);
        g_assert_cmpmem(packet.dmac, 6, attr.av.dmac, 6);
        g_assert_cmpmem(packet.dgid, 16, attr.av.dgid, 16);
        g_assert_cmphex(packet.traffic_class, ==, 0xb8);
        g_assert_cmpuint(packet.hop_limit, ==, 9);
        g_assert_cmphex(packet.flow_label, ==, family ? 0xabcde : 0);
        g_assert_cmpuint(packet.source_port, ==, 50000);
    }
}

static void test_padding(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UC, drv_default_attr());
    RocePacket packet;

    drv_fill(peer->card.mr->buf, 0, MTU, PATTERN);
    for (unsigned length = 8; length-- > 0;) {
        DRV_POST(peer->card.qp, SEND, .sge = drv_sge(peer->card.mr, 0, MTU));
        g_assert_true(peer_take(peer, &packet));
        DRV_POST(peer->card.qp, SEND, .sge = drv_sge(peer->card.mr, 0, length));
        g_assert_true(peer_take(peer, &packet));
        g_assert_cmpuint(packet.length, ==, length);
        for (unsigned i = length; i % 4; i++) {
            g_assert_cmpuint(packet.payload[i], ==, 0);
        }
    }
    g_assert_cmpuint(peer->frame->len, ==, 60);
    g_assert_cmpmem(peer->frame->data + 58, 2, "\0\0", 2);
}

static const struct {
    unsigned family;
    unsigned at;
    uint8_t flip;
    bool seal;
    enum qhca_reason reason;
} edits[] = {
    /* What routers and switches may change. */
    { DRV_GID_IPV4, IP + 1, 0xff, true, QHCA_OK },
    { DRV_GID_IPV4, UDP + 6, 0x12, false, QHCA_OK },
    { DRV_GID_IPV4, BTH + 4, 0xc0, false, QHCA_OK },
    { DRV_GID_IPV6, IP, 0x0f, false, QHCA_OK },
    { DRV_GID_IPV6, IP + 3, 0xff, false, QHCA_OK },
    { DRV_GID_IPV6, IP + 7, 0x0f, false, QHCA_OK },

    { DRV_GID_IPV4, IP, 0x20, true, QHCA_REASON_BAD_IP_VERSION },
    { DRV_GID_IPV6, IP, 0x20, false, QHCA_REASON_BAD_IP_VERSION },
    { DRV_GID_IPV4, IP, 0x01, false, QHCA_REASON_IP_OPTIONS },
    { DRV_GID_IPV4, IP + 6, 0x20, true, QHCA_REASON_IP_FRAGMENT },
    { DRV_GID_IPV4, IP + 10, 0x01, false, QHCA_REASON_BAD_IP_CHECKSUM },
    { DRV_GID_IPV4, IP + 12, 0xea, true, QHCA_REASON_BAD_IP_ADDRESS },
    { DRV_GID_IPV6, IP + 4, 0x01, false, QHCA_REASON_FRAME_MALFORMED },
    { DRV_GID_IPV6, IP + 5, 0x30, false, QHCA_REASON_FRAME_MALFORMED },
    { DRV_GID_IPV4, UDP + 5, 0x04, true, QHCA_REASON_BAD_UDP_LENGTH },
    { DRV_GID_IPV4, UDP, 0x01, false, QHCA_REASON_BAD_ICRC },
    { DRV_GID_IPV4, BTH + 28, 0x01, false, QHCA_REASON_BAD_ICRC },
    { DRV_GID_IPV4, BTH + 39, 0x80, false, QHCA_REASON_BAD_ICRC },
    { DRV_GID_IPV4, BTH + 1, 0x01, true, QHCA_REASON_BAD_BTH_VERSION },
    { DRV_GID_IPV4, BTH, 0x40, true, QHCA_REASON_BAD_BTH_OPCODE },
    /* A READ with a payload; an atomic without room for its header. */
    { DRV_GID_IPV4, BTH, 0x06, true, QHCA_REASON_BAD_PAYLOAD_LENGTH },
    { DRV_GID_IPV4, BTH, 0x19, true, QHCA_REASON_BAD_PAYLOAD_LENGTH },
};

static void test_edits(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
        g_autoptr(Frame) frame = NULL;

        g_test_message("edit %zu", i);
        connect_over(peer, edits[i].family, QHCA_QP_RC);
        frame = frame_from_packet(write_packet(peer, edits[i].family));
        frame->data[edits[i].at] ^= edits[i].flip;
        if (edits[i].seal) {
            g_assert_true(roce_seal(frame->data, frame->len));
        }
        drv_check_reason(G_STRLOC, inject_frame(peer->card.host, frame),
                         edits[i].reason);
        DRV_EXPECT_BYTES(peer->card.mr->buf, 0, LENGTH,
                         edits[i].reason ? 0 : PATTERN);
    }
}

static void test_lengths(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    SimHost *host = peer->card.host;
    g_autoptr(Frame) huge = frame_from_packet(
        peer_packet(peer, ROCE_WRITE_MIDDLE, DRV_PSN, 4096 + 4));
    g_autoptr(Frame) jumbo = frame_between(2, 1, 70000);
    g_autoptr(Frame) headless =
        frame_from_packet(peer_packet(peer, ROCE_SEND_ONLY, DRV_PSN, 0));

    headless->data[BTH] = ROCE_WRITE_ONLY;
    g_assert_true(roce_seal(headless->data, headless->len));
    DRV_REFUSED(inject_frame(host, headless), BAD_PAYLOAD_LENGTH);
    DRV_REFUSED(inject_frame(host, huge), BAD_PAYLOAD_LENGTH);
    DRV_REFUSED(inject_frame(host, jumbo), FRAME_TOO_LONG);
    for (unsigned family = 0; family < DRV_NUM_GIDS; family++) {
        g_autoptr(Frame) frame = NULL;

        connect_over(peer, family, QHCA_QP_RC);
        frame = frame_from_packet(write_packet(peer, family));
        for (size_t length = 0; length < frame->len; length++) {
            g_autoptr(Frame) cut = frame_new(frame->data, length);

            g_assert_cmpuint(inject_frame(host, cut), !=, QHCA_OK);
        }
        DRV_EXPECT_BYTES(peer->card.mr->buf, 0, LENGTH, 0);

        frame_insert(frame, frame->len, "trailer", 7);
        DRV_OK(inject_frame(host, frame));
        DRV_EXPECT_BYTES(peer->card.mr->buf, 0, LENGTH, PATTERN);
    }
}

/* The specification has a receiver ignore the reserved bits of each header. */
static void test_reserved_deth(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    RocePacket packet = peer_packet(peer, ROCE_UD | ROCE_SEND_ONLY, 0, LENGTH);
    DrvQp *qp = peer->card.qp;

    drv_post_recv(qp, 1, drv_sge(peer->card.mr, 0, DRV_PAGE));
    packet.source_qpn |= ~ROCE_PSN_MASK;
    peer_send(peer, packet);
    g_assert_cmphex(DRV_EXPECT(qp->recv_cq, 1, SUCCESS).source_qpn, ==,
                    PEER_QPN);
}

static void test_reserved_xrceth(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvPd *pd = peer->card.pd;
    uint32_t xrcd = drv_xrcd_new(peer->card.drv);
    DrvSrq *srq = drv_srq_new(pd, 1, xrcd, drv_cq_new(pd, 1));
    RocePacket packet;

    peer_reconnect(peer,
                   (DrvQpInit){ .type = QHCA_QP_XRC_TARGET, .xrcd = xrcd },
                   drv_default_attr());
    packet = peer_packet(peer, ROCE_XRC | ROCE_WRITE_ONLY, DRV_PSN, LENGTH);
    packet.srqn = srq->number | ~ROCE_PSN_MASK;
    peer_send(peer, packet);
    DRV_EXPECT_BYTES(peer->card.mr->buf, 0, LENGTH, PATTERN);
}

static void test_reserved_feth(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvMr *mr = drv_mr_new(peer->card.pd, DRV_PAGE,
                           DRV_ACCESS_ALL | QHCA_ACCESS_FLUSH_GLOBAL);
    struct qhca_qp_attr attr = drv_default_attr();
    RocePacket packet;

    attr.access |= QHCA_ACCESS_FLUSH_GLOBAL;
    peer_reconnect(peer, (DrvQpInit){ .type = QHCA_QP_RC }, attr);
    packet = peer_packet(peer, ROCE_FLUSH, DRV_PSN, 0);
    packet.addr = mr->iova;
    packet.rkey = mr->key;
    packet.dma_length = LENGTH;
    packet.flush = 0xffffffc0 | QHCA_FLUSH_GLOBAL;
    peer_send(peer, packet);
    PEER_EXPECT(peer, ROCE_READ_ONLY, DRV_PSN);
}

static void test_ipv6_disguises(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket packet = write_packet(peer, DRV_GID_IPV6);
    g_autoptr(Frame) mapped = frame_from_packet(packet);
    g_autoptr(Frame) extended = frame_from_packet(packet);

    drv_station_gid(2, DRV_GID_IPV4, mapped->data + IP + 8);
    drv_station_gid(1, DRV_GID_IPV4, mapped->data + IP + 24);
    g_assert_true(roce_seal(mapped->data, mapped->len));
    DRV_REFUSED(inject_frame(peer->card.host, mapped), BAD_IP_ADDRESS);

    frame_insert(extended, IP + 40, (uint8_t[8]){ 17 }, 8);
    extended->data[IP + 5] += 8;
    extended->data[IP + 6] = 60;
    DRV_REFUSED(inject_frame(peer->card.host, extended), IP_OPTIONS);
    extended->data[IP + 6] = 44;
    DRV_REFUSED(inject_frame(peer->card.host, extended), IP_FRAGMENT);
}

static void test_counters(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    g_autoptr(Frame) frame = frame_from_packet(write_packet(peer, 0));
    Drv *drv = peer->card.drv;

    DRV_OK(inject_frame(peer->card.host, frame));
    PEER_EXPECT_ACK(peer, ACK, DRV_PSN);
    g_assert_cmpuint(DRV_COUNTER(drv, RX_PACKETS), ==, 1);
    g_assert_cmpuint(DRV_COUNTER(drv, RX_BYTES), ==, frame->len);
    g_assert_cmpuint(DRV_COUNTER(drv, TX_PACKETS), ==, 1);
    g_assert_cmpuint(DRV_COUNTER(drv, TX_BYTES), ==, peer->frame->len);
}

static void test_mtu(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UC, drv_default_attr());
    const unsigned exact = 20 + 8 + 12 + MTU + 4;
    End *card = &peer->card;

    DRV_OK(set_port(card->drv, exact, QHCA_PORT_ENABLED));
    DRV_POST(card->qp, SEND, .id = 1, .sge = drv_sge(card->mr, 0, MTU));
    DRV_EXPECT(card->qp->send_cq, 1, SUCCESS);
    g_assert_cmpuint(peer_drain(peer), ==, 1);

    DRV_OK(set_port(card->drv, exact - 1, QHCA_PORT_ENABLED));
    EXPECT_COUNTED(card->drv, FRAME_TOO_LONG,
                   DRV_POST(card->qp, SEND, .sge = drv_sge(card->mr, 0, MTU)));
    PEER_EXPECT_SILENCE(peer);

    DRV_REFUSED(set_port(card->drv, QHCA_ETH_MAX_MTU + 1, 0),
                CMD_BAD_PARAMETER);
    DRV_REFUSED(set_port(card->drv, 1500, 4), CMD_BAD_PARAMETER);
}

static bool link_is_up(Drv *drv)
{
    struct qhca_port_attr attr;

    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_PORT, NULL, 0, &attr, sizeof(attr)));
    return attr.link_up;
}

static void test_link(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    g_autoptr(Frame) frame = frame_from_packet(write_packet(peer, 0));
    End *card = &peer->card;

    qhca_set_link(card->host->card, false);
    DRV_EXPECT_EVENT(card->drv, PORT_CHANGE, 0);
    g_assert_false(link_is_up(card->drv));
    DRV_REFUSED(inject_frame(card->host, frame), LINK_DOWN);
    EXPECT_COUNTED(card->drv, LINK_DOWN, DRV_POST(card->qp, SEND, .id = 1));
    PEER_EXPECT_SILENCE(peer);

    qhca_set_link(card->host->card, true);
    DRV_EXPECT_EVENT(card->drv, PORT_CHANGE, 0);
    g_assert_true(link_is_up(card->drv));
    g_assert_cmpuint(DRV_COUNTER(card->drv, LINK_DOWNED), ==, 1);
    sim_advance(peer->sim, 2 * ACK_TIMEOUT_NS);
    PEER_EXPECT(peer, ROCE_SEND_ONLY, DRV_PSN);

    DRV_OK(set_port(card->drv, DRV_PORT_MTU, 0));
    DRV_REFUSED(inject_frame(card->host, frame), PORT_DISABLED);

    qhca_set_link(card->host->card, false);
    qhca_reset(card->host->card);
    drv_start(card->drv, 1);
    g_assert_false(link_is_up(card->drv));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/frames/header-fields", test_header_fields);
    g_test_add_func("/frames/padding", test_padding);
    g_test_add_func("/frames/edits", test_edits);
    g_test_add_func("/frames/lengths", test_lengths);
    g_test_add_func("/frames/reserved/deth", test_reserved_deth);
    g_test_add_func("/frames/reserved/xrceth", test_reserved_xrceth);
    g_test_add_func("/frames/reserved/feth", test_reserved_feth);
    g_test_add_func("/frames/ipv6-disguises", test_ipv6_disguises);
    g_test_add_func("/frames/counters", test_counters);
    g_test_add_func("/frames/mtu", test_mtu);
    g_test_add_func("/frames/link", test_link);
    return g_test_run();
}
