/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CE marks, CNPs, and the rate of a QP. */
#include "fault.h"
#include "scene.h"
#include "wire.h"

#define PSN DRV_PSN
#define CE 3
#define CNP_GAP_NS 50000
#define US INT64_C(1000)

static RocePacket marked(Peer *peer, unsigned opcode, uint32_t psn)
{
    RocePacket packet = peer_packet(peer, opcode, psn, 8);

    packet.traffic_class = CE;
    return packet;
}

static RocePacket cnp_for(Peer *peer)
{
    RocePacket packet = roce_packet(2, 1, DRV_GID_IPV4);

    packet.opcode = ROCE_CNP;
    packet.becn = true;
    packet.dest_qpn = peer->card.qp->number;
    packet.length = ROCE_CNP_BYTES;
    return packet;
}

static RocePacket expect_cnp(Peer *peer)
{
    static const uint8_t zeroes[ROCE_CNP_BYTES];
    RocePacket cnp = PEER_EXPECT(peer, ROCE_CNP, 0);

    g_assert_true(cnp.becn);
    g_assert_false(cnp.migrated || cnp.solicited || cnp.ack_request);
    g_assert_cmpmem(cnp.payload, cnp.length, zeroes, sizeof(zeroes));
    return cnp;
}

static void test_mark_draws_cnp(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket capable = peer_packet(peer, ROCE_WRITE_ONLY, PSN + 2, 8);

    peer_send(peer, marked(peer, ROCE_WRITE_ONLY, PSN));
    expect_cnp(peer);
    PEER_EXPECT_ACK(peer, ACK, PSN);

    sim_advance(peer->sim, CNP_GAP_NS - 1);
    peer_send(peer, marked(peer, ROCE_WRITE_ONLY, PSN + 1));
    PEER_EXPECT_ACK(peer, ACK, PSN + 1);
    sim_advance(peer->sim, 1);
    capable.traffic_class = 106;
    peer_send(peer, capable);
    PEER_EXPECT_ACK(peer, ACK, PSN + 2);
    peer_send(peer, marked(peer, ROCE_WRITE_ONLY, PSN + 3));
    expect_cnp(peer);

    g_assert_cmpuint(DRV_COUNTER(peer->card.drv, NP_ECN_MARKED), ==, 3);
    g_assert_cmpuint(DRV_COUNTER(peer->card.drv, NP_CNP_SENT), ==, 2);
    DRV_EXPECT_BYTES(peer->card.mr->buf, 0, 8, PATTERN);
}

static void test_datagram_draws_cnp(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UD, drv_default_attr());
    RocePacket packet = roce_packet(7, 1, DRV_GID_IPV6);
    RocePacket cnp;

    packet.opcode = ROCE_UD | ROCE_SEND_ONLY;
    packet.traffic_class = CE;
    packet.dest_qpn = peer->card.qp->number;
    packet.source_qpn = PEER_QPN;
    EXPECT_COUNTED(peer->card.drv, WRONG_QKEY, peer_send(peer, packet));
    PEER_EXPECT_SILENCE(peer);

    packet.qkey = DRV_QKEY;
    peer_inject(peer, packet);
    state_migrate(peer->card.host, QHCA_LOAD_HANDOVER);
    cnp = expect_cnp(peer);
    g_assert_cmpmem(cnp.dgid, 16, packet.sgid, 16);
    g_assert_cmpmem(cnp.sgid, 16, packet.dgid, 16);
    g_assert_cmpmem(cnp.dmac, 6, packet.smac, 6);
}

static void test_cnp_draws_none(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket cnp = cnp_for(peer);

    cnp.traffic_class = CE;
    peer_send(peer, cnp);
    PEER_EXPECT_SILENCE(peer);
    g_assert_cmpuint(DRV_COUNTER(peer->card.drv, RP_CNP_HANDLED), ==, 1);
    g_assert_cmpuint(DRV_REFUSALS(peer->card.drv, BAD_BTH_OPCODE), ==, 0);
    check_idle(peer->sim);
}

static void send_cnps(Peer *peer, RocePacket cnp, unsigned count)
{
    while (count--) {
        sim_advance(peer->sim, CNP_GAP_NS);
        peer_send(peer, cnp);
    }
}

#define BURST 16

/* How many packets of a burst leave @qp before any time has passed. */
static unsigned burst(Peer *peer, DrvQp *qp)
{
    DrvWr wr = { QHCA_WQE_SEND, .sge = drv_sge(peer->card.mr, 0, MTU),
                 .unsignaled = true };
    unsigned at_once;

    if (qp->type == QHCA_QP_UD) {
        wr.datagram = (struct qhca_wqe_datagram){
            .dest_qpn = PEER_QPN,
            .ah = drv_ah_new(qp->pd, drv_av(2, DRV_GID_IPV4)),
        };
    }
    for (unsigned i = 0; i < BURST; i++) {
        drv_post(qp, &wr);
    }
    at_once = peer_drain(peer);
    sim_advance(peer->sim, 20 * DRV_MS);
    g_assert_cmpuint(at_once + peer_drain(peer), ==, BURST);
    return at_once;
}

static void test_cnp_slows_its_qp(void)
{
    static const enum qhca_qp_type types[] = { QHCA_QP_RC, QHCA_QP_UC,
                                               QHCA_QP_UD };
    struct qhca_qp_attr attr = drv_default_attr();

    attr.timeout = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        g_autoptr(Peer) peer = peer_new(types[i], attr);
        DrvQpInit init = { types[i], .log_entries = 7 };
        DrvQp *qp, *other = drv_qp_new(peer->card.pd, init);

        peer_reconnect(peer, init, attr);
        qp = peer->card.qp;
        drv_qp_start(other, drv_attr_to(attr, 2, PEER_QPN));
        g_assert_cmpuint(burst(peer, qp), ==, BURST);
        send_cnps(peer, cnp_for(peer), 6);
        g_assert_cmpuint(burst(peer, qp), <, BURST / 2);
        g_assert_cmpuint(burst(peer, qp), ==, BURST);
        send_cnps(peer, cnp_for(peer), 6);
        g_assert_cmpuint(burst(peer, other), ==, BURST);
        check_idle(peer->sim);
    }
}

/* ACKs do not wait, but the responses to a READ do. */
static void test_cnp_slows_responses(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    send_cnps(peer, cnp_for(peer), 100);
    peer_send(peer, peer_packet(peer, ROCE_READ_REQUEST, PSN, 8 + MTU));
    g_assert_cmpuint(peer_drain(peer), ==, 1);
    sim_advance(peer->sim, DRV_MS);
    PEER_EXPECT(peer, ROCE_READ_LAST, PSN + 1);

    send_cnps(peer, cnp_for(peer), 100);
    peer_send(peer, peer_packet(peer, ROCE_READ_REQUEST, PSN + 2, MTU));
    PEER_EXPECT(peer, ROCE_READ_ONLY, PSN + 2);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN + 3, 8));
    PEER_EXPECT_ACK(peer, ACK, PSN + 3);
    DRV_OK(
        drv_cmd_on(peer->card.drv, QHCA_CMD_DESTROY_QP, peer->card.qp->number));
    check_idle(peer->sim);
}

static void test_only_its_peer(void)
{
    for (unsigned datagram = 0; datagram < 2; datagram++) {
        g_autoptr(Peer) peer =
            peer_new(datagram ? QHCA_QP_UD : QHCA_QP_UC, drv_default_attr());
        RocePacket stranger = cnp_for(peer), cut = cnp_for(peer);

        burst(peer, peer->card.qp);
        stranger.sgid[15] = 9;
        cut.length = 0;
        EXPECT_COUNTED(peer->card.drv, BAD_PAYLOAD_LENGTH,
                       send_cnps(peer, cut, 10));
        EXPECT_COUNTED(peer->card.drv, WRONG_PEER,
                       send_cnps(peer, stranger, 10));
        g_assert_cmpuint(burst(peer, peer->card.qp), ==, BURST);
    }
}

static void test_mark_fault(void)
{
    for (unsigned family = 0; family < DRV_NUM_GIDS; family++) {
        struct qhca_qp_attr attr = drv_default_attr();
        g_autoptr(Peer) peer = NULL;

        attr.av.gid_index = family;
        attr.av.traffic_class = 104;
        peer = peer_new(QHCA_QP_RC, attr);
        add_fault(peer->card.host, "mark,nth=2");
        for (unsigned i = 0; i < 3; i++) {
            DRV_POST(peer->card.qp, WRITE, .id = i);
            g_assert_cmpuint(
                PEER_EXPECT(peer, ROCE_WRITE_ONLY, PSN + i).traffic_class, ==,
                i == 1 ? 104 | CE : 104);
        }
    }
}

static void test_sender_never_marks(void)
{
    static const struct {
        uint8_t given, sent;
    } classes[] = {
        { 104, 104 }, { 105, 105 }, { 106, 106 }, { 107, 106 }, { 255, 254 },
    };

    for (unsigned family = 0; family < DRV_NUM_GIDS; family++) {
        for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
            struct qhca_qp_attr attr = drv_default_attr();
            g_autoptr(Peer) peer = NULL;

            attr.av.gid_index = family;
            attr.av.traffic_class = classes[i].given;
            peer = peer_new(QHCA_QP_RC, attr);
            DRV_POST(peer->card.qp, WRITE, .id = 0);
            g_assert_cmpuint(
                PEER_EXPECT(peer, ROCE_WRITE_ONLY, PSN).traffic_class, ==,
                classes[i].sent);
        }
    }
}

static void test_faults_on_receipt(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    add_fault(peer->card.host, "mark,dir=rx");
    add_fault(peer->card.host, "drop,opcode=send-middle");
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN, 8));
    expect_cnp(peer);
    PEER_EXPECT_ACK(peer, ACK, PSN);

    add_fault(peer->card.host, "drop,opcode=cnp");
    sim_advance(peer->sim, CNP_GAP_NS);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN + 1, 8));
    PEER_EXPECT_ACK(peer, ACK, PSN + 1);
    PEER_EXPECT_SILENCE(peer);
}

static void test_under_macsec(void)
{
    g_autoptr(Pair) p = pair_new();

    for (unsigned i = 0; i < 2; i++) {
        install_secy(p->sim->host[i].drv, 0, 2 - i);
        set_own_gid(p->sim->host[i].drv, 0, DRV_GID_IPV4, 10, 0);
    }
    pair_reconnect(p);
    add_fault(p->a.host, "mark,nth=1");
    pair_check_works(p);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RP_CNP_HANDLED), ==, 1);
}

/* The time that 16 MiB take, over a link that carries 4 KiB in a microsecond.
 */
static int64_t time_transfer(Pair *p)
{
    int64_t start_ns = p->sim->now_ns;
    struct qhca_cqe cqe;

    for (unsigned i = 0; i < 256; i++) {
        drv_fill(p->b.mr->buf, MR_BYTES - 8, 8, 0);
        DRV_POST(p->a.qp, WRITE, .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, MR_BYTES));
        while (!drv_poll(p->a.qp->send_cq, &cqe)) {
            p->sim->now_ns += US;
            sim_run_card(p->a.host);
            sim_link_deliver(p->a.host, 1);
            sim_run_card(p->b.host);
            sim_link_deliver(p->b.host, 1);
        }
        g_assert_cmpuint(cqe.status, ==, QHCA_WC_SUCCESS);
        g_assert_cmphex(read_u64(p->b.mr->buf, MR_BYTES - 8), ==,
                        read_u64(p->a.mr->buf, MR_BYTES - 8));
    }
    DRV_EXPECT_BYTES(p->b.mr->buf, 0, MR_BYTES - 8, PATTERN);
    return p->sim->now_ns - start_ns;
}

static void test_slows_and_recovers(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_qp_attr attr = drv_default_attr();
    int64_t clean_ns, marked_ns;

    attr.path_mtu = 4096;
    attr.retry_count = 0;
    pair_connect(p, QHCA_QP_RC, attr);
    clean_ns = time_transfer(p);
    add_fault(p->a.host, "mark,probability=1%,seed=1");
    marked_ns = time_transfer(p);
    g_test_message("clean %" G_GINT64_FORMAT " ns, marked %" G_GINT64_FORMAT,
                   clean_ns, marked_ns);
    g_assert_cmpint(marked_ns, >, 4 * clean_ns);
    g_assert_cmpint(marked_ns, <, 100 * clean_ns);

    qhca_fault_clear(p->a.host->card);
    time_transfer(p);
    g_assert_cmpint(time_transfer(p), ==, clean_ns);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RP_CNP_HANDLED), ==,
                     DRV_COUNTER(p->b.drv, NP_CNP_SENT));
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), ==, 0);
}

static void test_migrated_bit(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket packet;

    DRV_POST(peer->card.qp, WRITE, .id = 1);
    packet = PEER_EXPECT(peer, ROCE_WRITE_ONLY, PSN);
    g_assert_true(packet.migrated && !packet.becn);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN, 8));
    g_assert_true(PEER_EXPECT_ACK(peer, ACK, PSN).migrated);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/congestion/mark-draws-cnp", test_mark_draws_cnp);
    g_test_add_func("/congestion/datagram-draws-cnp", test_datagram_draws_cnp);
    g_test_add_func("/congestion/cnp-draws-none", test_cnp_draws_none);
    g_test_add_func("/congestion/cnp-slows-its-qp", test_cnp_slows_its_qp);
    g_test_add_func("/congestion/cnp-slows-responses",
                    test_cnp_slows_responses);
    g_test_add_func("/congestion/only-its-peer", test_only_its_peer);
    g_test_add_func("/congestion/mark-fault", test_mark_fault);
    g_test_add_func("/congestion/sender-never-marks", test_sender_never_marks);
    g_test_add_func("/congestion/faults-on-receipt", test_faults_on_receipt);
    g_test_add_func("/congestion/under-macsec", test_under_macsec);
    g_test_add_func("/congestion/slows-and-recovers", test_slows_and_recovers);
    g_test_add_func("/congestion/migrated-bit", test_migrated_bit);
    return g_test_run();
}
