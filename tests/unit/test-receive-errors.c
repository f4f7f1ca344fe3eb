/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What becomes of the posted receive when its message is refused. */
#include "fixture.h"

#define PSN DRV_PSN

static void post_receives(Peer *peer, DrvSrq *srq, uint32_t length)
{
    for (unsigned id = 1; id <= 2; id++) {
        struct qhca_sge sge = drv_sge(peer->card.mr, 0, length);

        if (srq) {
            drv_post_srq(srq, id, sge);
        } else {
            drv_post_recv(peer->card.qp, id, sge);
        }
    }
}

static Peer *peer_with_receives(enum qhca_qp_type type, bool shared,
                                uint32_t length)
{
    Peer *peer = peer_new(type, drv_default_attr());
    DrvQpInit init = { type };

    init.srq = shared ? drv_srq_new(peer->card.pd, 2, 0, NULL) : NULL;
    peer_reconnect(peer, init, drv_default_attr());
    post_receives(peer, init.srq, length);
    return peer;
}

/* The specification's class D keeps the receive, and class E spends it. */
static void test_unreliable_too_long(void)
{
    for (unsigned i = 0; i < 4; i++) {
        bool datagram = i & 1, shared = i & 2;
        g_autoptr(Peer) peer =
            peer_with_receives(datagram ? QHCA_QP_UD : QHCA_QP_UC, shared, 100);
        unsigned send = (datagram ? ROCE_UD : ROCE_UC) | ROCE_SEND_ONLY;
        DrvCq *cq = peer->card.qp->recv_cq;

        EXPECT_COUNTED(peer->card.drv, RECEIVE_TOO_SMALL,
                       peer_send(peer, peer_packet(peer, send, PSN, 500)));
        if (shared) {
            DRV_EXPECT(cq, 1, LOC_LEN_ERR);
        }
        DRV_EXPECT_NONE(cq);
        peer_send(peer, peer_packet(peer, send, PSN + 1, 8));
        g_assert_cmpuint(DRV_EXPECT(cq, 1 + shared, SUCCESS).byte_length, ==,
                         datagram ? GRH_BYTES + 8 : 8);
    }
}

static void test_unreliable_too_long_midway(void)
{
    g_autoptr(Peer) peer = peer_with_receives(QHCA_QP_UC, false, MTU + 8);
    DrvCq *cq = peer->card.qp->recv_cq;

    peer_send(peer, peer_packet(peer, ROCE_UC | ROCE_SEND_FIRST, PSN, MTU));
    peer_send(peer,
              peer_packet(peer, ROCE_UC | ROCE_SEND_MIDDLE, PSN + 1, MTU));
    peer_send(peer, peer_packet(peer, ROCE_UC | ROCE_SEND_LAST, PSN + 2, 8));
    DRV_EXPECT_NONE(cq);
    peer_send(peer, peer_packet(peer, ROCE_UC | ROCE_SEND_ONLY, PSN + 3, 8));
    g_assert_cmpuint(DRV_EXPECT(cq, 1, SUCCESS).byte_length, ==, 8);
}

static RocePacket write_with_bad_key(Peer *peer, unsigned transport)
{
    RocePacket packet =
        peer_packet(peer, transport | ROCE_WRITE_ONLY_IMM, PSN, 8);

    packet.rkey ^= 1;
    return packet;
}

static void test_write_imm_bad_key(void)
{
    for (unsigned shared = 0; shared < 2; shared++) {
        g_autoptr(Peer) peer = peer_with_receives(QHCA_QP_RC, shared, 0);
        DrvCq *cq = peer->card.qp->recv_cq;

        peer_send(peer, write_with_bad_key(peer, ROCE_RC));
        PEER_EXPECT_ACK(peer, ACCESS, PSN);
        EXPECT_FAILURE(cq, 1, LOC_ACCESS_ERR, KEY_UNKNOWN);
        if (!shared) {
            DRV_EXPECT(cq, 2, WR_FLUSH_ERR);
        }
        DRV_EXPECT_NONE(cq);
    }
}

static void test_write_imm_key_dies_midway(void)
{
    g_autoptr(Peer) peer = peer_with_receives(QHCA_QP_RC, false, 0);
    RocePacket first = peer_packet(peer, ROCE_WRITE_FIRST, PSN, MTU);

    first.dma_length = MTU + 8;
    peer_send(peer, first);
    DRV_OK(drv_cmd_on(peer->card.drv, QHCA_CMD_DESTROY_MR, first.rkey));
    peer_send(peer, peer_packet(peer, ROCE_WRITE_LAST_IMM, PSN + 1, 8));
    DRV_EXPECT(peer->card.qp->recv_cq, 1, LOC_ACCESS_ERR);
}

static void test_write_imm_bad_key_no_receive(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    peer_send(peer, write_with_bad_key(peer, ROCE_RC));
    PEER_EXPECT_ACK(peer, ACCESS, PSN);
    DRV_EXPECT_EVENT(peer->card.drv, QP_ACCESS_ERROR, peer->card.qp->number);
    g_assert_cmpuint(DRV_REFUSALS(peer->card.drv, OUT_OF_BUFFER), ==, 0);
}

static void test_write_imm_bad_key_unreliable(void)
{
    g_autoptr(Peer) peer = peer_with_receives(QHCA_QP_UC, false, 0);

    peer_send(peer, write_with_bad_key(peer, ROCE_UC));
    DRV_EXPECT_NONE(peer->card.qp->recv_cq);
    EXPECT_STATE(peer->card.qp, RTS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/receive-errors/unreliable-too-long",
                    test_unreliable_too_long);
    g_test_add_func("/receive-errors/unreliable-too-long-midway",
                    test_unreliable_too_long_midway);
    g_test_add_func("/receive-errors/write-imm-bad-key",
                    test_write_imm_bad_key);
    g_test_add_func("/receive-errors/write-imm-key-dies-midway",
                    test_write_imm_key_dies_midway);
    g_test_add_func("/receive-errors/write-imm-bad-key-no-receive",
                    test_write_imm_bad_key_no_receive);
    g_test_add_func("/receive-errors/write-imm-bad-key-unreliable",
                    test_write_imm_bad_key_unreliable);
    return g_test_run();
}
