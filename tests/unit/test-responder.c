/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's responder, against an odd or hostile peer. */
#include "inspect/inspect.h"
#include "fixture.h"
#include "queue/qp.h"

#define PSN DRV_PSN

static void request(Peer *peer, unsigned opcode, uint32_t psn, size_t length)
{
    peer_send(peer, peer_packet(peer, opcode, psn, length));
}

static RocePacket fetch_add(Peer *peer, uint32_t psn)
{
    RocePacket packet = peer_packet(peer, ROCE_FETCH_ADD, psn, 0);

    packet.swap_add = 1;
    return packet;
}

static void test_only_its_peer(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;
    const RocePacket good = peer_packet(peer, ROCE_WRITE_ONLY, PSN, 8);
    struct qhca_cmd_set_gid second = drv_gid_entry(1, DRV_GID_IPV4);
    RocePacket bad;

    second.index = DRV_NUM_GIDS;
    second.gid[15] = 9;
    DRV_OK(DRV_CMD(card->drv, SET_GID, &second));
#define TRY(change, REASON)                                      \
    do {                                                         \
        bad = good;                                              \
        bad.change;                                              \
        EXPECT_COUNTED(card->drv, REASON, peer_send(peer, bad)); \
    } while (0)
    TRY(sgid[15] = 3, WRONG_PEER);
    TRY(dgid[15] = 9, WRONG_GID_ENTRY);
    TRY(pkey = 0x8001, WRONG_PKEY);
    TRY(pkey = 0, WRONG_PKEY);
    TRY(dest_qpn ^= 0x800000, NO_SUCH_QP);
    TRY(dest_qpn = 0, NO_SUCH_QP);
    TRY(opcode |= ROCE_UC, WRONG_TRANSPORT);
    TRY(opcode |= ROCE_XRC, WRONG_TRANSPORT);
    TRY(opcode = ROCE_UD | ROCE_SEND_ONLY, WRONG_TRANSPORT);
#undef TRY
    PEER_EXPECT_SILENCE(peer);
    DRV_EXPECT_BYTES(card->mr->buf, 0, 8, 0);

    /* Nor may a stranger answer its requests. */
    DRV_POST(card->qp, SEND, .id = 1);
    peer_drain(peer);
    bad = peer_packet(peer, ROCE_ACK, PSN, 0);
    bad.sgid[15] = 3;
    peer_send(peer, bad);
    DRV_EXPECT_NONE(card->qp->send_cq);
    peer_send(peer, good);
    PEER_EXPECT_ACK(peer, ACK, PSN);
}

static void test_one_ack_for_a_burst(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (unsigned i = 0; i < 10; i++) {
        peer_inject(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN + i, 8));
    }
    g_assert_cmpuint(PEER_EXPECT_ACK(peer, ACK, PSN + 9).msn, ==, 10);
    PEER_EXPECT_SILENCE(peer);
}

static void test_out_of_sequence(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (uint32_t psn = PSN; psn < PSN + 2; psn++) {
        drv_fill(peer->card.mr->buf, 0, 8, 0);
        request(peer, ROCE_WRITE_ONLY, psn + 1, 8);
        PEER_EXPECT_ACK(peer, SEQUENCE, psn);
        request(peer, ROCE_WRITE_ONLY, psn + 2, 8);
        request(peer, ROCE_WRITE_ONLY, psn + 0x7fffff, 8);
        PEER_EXPECT_SILENCE(peer);
        DRV_EXPECT_BYTES(peer->card.mr->buf, 0, 8, 0);
        request(peer, ROCE_WRITE_ONLY, psn, 8);
        PEER_EXPECT_ACK(peer, ACK, psn);
    }
    g_assert_cmpuint(DRV_REFUSALS(peer->card.drv, OUT_OF_SEQUENCE), ==, 6);
}

static void test_duplicates(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *card = &peer->card;

    drv_post_recv(card->qp, 1, drv_sge(card->mr, 0, 8));
    drv_post_recv(card->qp, 2, drv_sge(card->mr, 0, 8));
    request(peer, ROCE_SEND_ONLY, PSN, 8);
    request(peer, ROCE_WRITE_ONLY, PSN + 1, 8);
    peer_drain(peer);
    DRV_EXPECT(card->qp->recv_cq, 1, SUCCESS);
    drv_fill(card->mr->buf, 0, 8, 0);

    request(peer, ROCE_SEND_ONLY, PSN, 8);
    PEER_EXPECT_ACK(peer, ACK, PSN + 1);
    request(peer, ROCE_WRITE_ONLY, PSN + 1, 8);
    PEER_EXPECT_ACK(peer, ACK, PSN + 1);
    DRV_EXPECT_NONE(card->qp->recv_cq);
    DRV_EXPECT_BYTES(card->mr->buf, 0, 8, 0);
    g_assert_cmpuint(DRV_REFUSALS(card->drv, DUPLICATE_REQUEST), ==, 2);
}

static void test_repeated_atomics(void)
{
    const uint64_t start = 0x0102030405060708;
    const unsigned count = QHCA_MAX_RD_ATOMIC + 4;
    g_autoptr(Peer) peer = peer_new_rc();

    write_u64(peer->card.mr->buf, 0, start);
    for (unsigned i = 0; i < count; i++) {
        peer_send(peer, fetch_add(peer, PSN + i));
        g_assert_cmphex(PEER_EXPECT(peer, ROCE_ATOMIC_ACK, PSN + i).original,
                        ==, start + i);
    }
    EXPECT_COUNTED(peer->card.drv, STALE_DUPLICATE,
                   peer_send(peer, fetch_add(peer, PSN)));
    PEER_EXPECT_SILENCE(peer);
    for (unsigned i = count - QHCA_MAX_RD_ATOMIC; i < count; i++) {
        peer_send(peer, fetch_add(peer, PSN + i));
        g_assert_cmphex(PEER_EXPECT(peer, ROCE_ATOMIC_ACK, PSN + i).original,
                        ==, start + i);
        peer_drain(peer);
    }
    g_assert_cmphex(read_u64(peer->card.mr->buf, 0), ==, start + count);
}

static void test_repeated_read(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket packet = peer_packet(peer, ROCE_READ_REQUEST, PSN + 1, MTU + 1);

    request(peer, ROCE_READ_REQUEST, PSN, 2 * MTU + 1);
    PEER_EXPECT(peer, ROCE_READ_FIRST, PSN);
    PEER_EXPECT(peer, ROCE_READ_MIDDLE, PSN + 1);
    g_assert_cmpuint(PEER_EXPECT(peer, ROCE_READ_LAST, PSN + 2).msn, ==, 1);

    drv_fill(peer->card.mr->buf, MTU, MTU + 1, PATTERN);
    packet.addr += MTU;
    peer_send(peer, packet);
    packet = PEER_EXPECT(peer, ROCE_READ_FIRST, PSN + 1);
    g_assert_cmpmem(packet.payload, packet.length, peer->payload, MTU);
    PEER_EXPECT(peer, ROCE_READ_LAST, PSN + 2);
    request(peer, ROCE_WRITE_ONLY, PSN + 3, 8);
    PEER_EXPECT_ACK(peer, ACK, PSN + 3);
}

/* A duplicate's PSN is no licence to read something else. */
static void test_forged_duplicate(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    DrvMr *secret = drv_mr_new(peer->card.pd, MTU, QHCA_ACCESS_LOCAL_WRITE);
    RocePacket forged = peer_packet(peer, ROCE_READ_REQUEST, PSN, 8);
    RocePacket answer;

    drv_fill(secret->buf, 0, MTU, 2);
    peer_send(peer, forged);
    peer_drain(peer);
    peer_send(peer, fetch_add(peer, PSN));
    request(peer, ROCE_READ_REQUEST, PSN, MR_BYTES);
    forged.rkey = secret->key;
    peer_send(peer, forged);
    while (peer_take(peer, &answer)) {
        g_assert_cmphex(answer.psn, <=, PSN + 1);
        g_assert_cmpuint(answer.opcode, !=, ROCE_ATOMIC_ACK);
        g_assert_true(answer.length == 0 || answer.payload[0] == 0);
    }
    DRV_EXPECT_BYTES(peer->card.mr->buf, 0, 8, 0);
}

static void test_responses_keep_order(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket bad = peer_packet(peer, ROCE_WRITE_ONLY, PSN + 4, 8);

    bad.rkey ^= 1;
    peer_inject(peer, peer_packet(peer, ROCE_READ_REQUEST, PSN, 2 * MTU));
    peer_inject(peer, fetch_add(peer, PSN + 2));
    peer_inject(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN + 3, 0));
    PEER_EXPECT(peer, ROCE_READ_FIRST, PSN);
    PEER_EXPECT(peer, ROCE_READ_LAST, PSN + 1);
    PEER_EXPECT(peer, ROCE_ATOMIC_ACK, PSN + 2);
    PEER_EXPECT_ACK(peer, ACK, PSN + 3);

    /* A NAK, too, waits for the answers to the requests before it. */
    peer_inject(peer, peer_packet(peer, ROCE_READ_REQUEST, bad.psn++, 8));
    peer_inject(peer, bad);
    PEER_EXPECT(peer, ROCE_READ_ONLY, PSN + 4);
    PEER_EXPECT_ACK(peer, ACCESS, PSN + 5);
}

static void test_too_many_reads(void)
{
    struct qhca_qp_attr attr = drv_default_attr();
    g_autoptr(Peer) peer = NULL;
    RocePacket last = { 0 };

    attr.max_dest_rd_atomic = 2;
    peer = peer_new(QHCA_QP_RC, attr);
    for (unsigned i = 0; i < 3; i++) {
        peer_inject(peer, peer_packet(peer, ROCE_READ_REQUEST, PSN + i, 8));
    }
    for (RocePacket packet; peer_take(peer, &packet);) {
        last = packet;
    }
    g_assert_cmphex(last.syndrome, ==, ROCE_SYNDROME_INVALID);
    g_assert_cmpuint(DRV_REFUSALS(peer->card.drv, TOO_MANY_READS), ==, 1);
}

typedef struct Invalid {
    int first; /* a good packet of one MTU that comes before, or -1 */
    unsigned opcode;
    size_t length;
    uint32_t dma_length; /* of whichever packet has one */
    enum qhca_reason reason;
} Invalid;

static const Invalid invalid_requests[] = {
    { -1, ROCE_SEND_MIDDLE, MTU, 0, QHCA_REASON_BAD_OPCODE_SEQUENCE },
    { -1, ROCE_WRITE_LAST, 8, 0, QHCA_REASON_BAD_OPCODE_SEQUENCE },
    { ROCE_SEND_FIRST, ROCE_SEND_ONLY, 8, 0, QHCA_REASON_BAD_OPCODE_SEQUENCE },
    { ROCE_SEND_FIRST, ROCE_WRITE_LAST, 8, 0, QHCA_REASON_BAD_OPCODE_SEQUENCE },
    { ROCE_WRITE_FIRST, ROCE_SEND_LAST, 8, MTU + 8,
      QHCA_REASON_BAD_OPCODE_SEQUENCE },
    { ROCE_WRITE_FIRST, ROCE_READ_REQUEST, 0, MTU + 8,
      QHCA_REASON_BAD_OPCODE_SEQUENCE },
    { -1, ROCE_SEND_FIRST, MTU - 4, 0, QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_SEND_ONLY, MTU + 4, 0, QHCA_REASON_BAD_PACKET_LENGTH },
    { ROCE_SEND_FIRST, ROCE_SEND_MIDDLE, MTU - 4, 0,
      QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_WRITE_ONLY, 12, 8, QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_WRITE_ONLY, 8, 0, QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_WRITE_ONLY, 8, 12, QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_WRITE_FIRST, MTU, 8, QHCA_REASON_BAD_PACKET_LENGTH },
    { ROCE_WRITE_FIRST, ROCE_WRITE_LAST, 12, MTU + 8,
      QHCA_REASON_BAD_PACKET_LENGTH },
    { ROCE_WRITE_FIRST, ROCE_WRITE_LAST, 4, MTU + 8,
      QHCA_REASON_BAD_PACKET_LENGTH },
    { ROCE_WRITE_FIRST, ROCE_WRITE_MIDDLE, MTU, MTU + 8,
      QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_READ_REQUEST, 0, (1U << 31) + 1, QHCA_REASON_BAD_PACKET_LENGTH },
    { -1, ROCE_ATOMIC_WRITE, 12, 8, QHCA_REASON_BAD_PACKET_LENGTH },
};

static void check_invalid(Peer *peer, const Invalid *invalid)
{
    End *card = &peer->card;
    uint64_t before = qhca_reason_count(card->host->card, invalid->reason);
    size_t written = invalid->first < 0 ? 0 : MTU;
    uint32_t psn = PSN;
    RocePacket packet;

    peer_reconnect(peer, (DrvQpInit){ 0 }, drv_default_attr());
    drv_fill(card->mr->buf, 0, MTU, 0);
    drv_post_recv(card->qp, 1, drv_sge(card->mr, 0, 4 * MTU));
    if (invalid->first >= 0) {
        packet = peer_packet(peer, invalid->first, psn++, MTU);
        packet.dma_length = invalid->dma_length;
        peer_send(peer, packet);
        PEER_EXPECT_ACK(peer, ACK, PSN);
    }
    packet = peer_packet(peer, invalid->opcode, psn, invalid->length);
    packet.dma_length = invalid->dma_length;
    peer_send(peer, packet);
    PEER_EXPECT_ACK(peer, INVALID, psn);
    g_assert_cmpuint(qhca_reason_count(card->host->card, invalid->reason), ==,
                     before + 1);
    EXPECT_STATE(card->qp, ERR);
    DRV_EXPECT_BYTES(card->mr->buf, written, 2 * MTU, 0);
}

static void test_invalid_requests(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    for (size_t i = 0; i < G_N_ELEMENTS(invalid_requests); i++) {
        g_test_message("case %zu", i);
        check_invalid(peer, &invalid_requests[i]);
    }
}

static void test_misaligned_atomic(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket packet = fetch_add(peer, PSN);

    packet.addr += 4;
    EXPECT_COUNTED(peer->card.drv, MISALIGNED_ATOMIC, peer_send(peer, packet));
    PEER_EXPECT_ACK(peer, INVALID, PSN);
    DRV_EXPECT_EVENT(peer->card.drv, QP_REQUEST_ERROR, peer->card.qp->number);
    DRV_EXPECT_BYTES(peer->card.mr->buf, 0, 16, 0);
}

static void test_rnr_nak(void)
{
    g_autoptr(Peer) peer = peer_new_rc();

    request(peer, ROCE_SEND_FIRST, PSN, MTU);
    peer_check_ack(G_STRLOC, peer, ROCE_SYNDROME_RNR + 12, PSN);
    /* A sequence NAK now would cut the requester's wait short. */
    request(peer, ROCE_SEND_LAST, PSN + 1, 8);
    PEER_EXPECT_SILENCE(peer);
    request(peer, ROCE_SEND_FIRST, PSN, MTU);
    peer_check_ack(G_STRLOC, peer, ROCE_SYNDROME_RNR + 12, PSN);
}

/* The link is full, and requests must still be taken. */
static void test_receives_on_a_full_link(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    SimLink *link = &peer->card.host->tx;

    link->capacity = 1;
    link->stalled = true;
    for (unsigned i = 1; i <= 5; i++) {
        request(peer, ROCE_WRITE_ONLY, PSN + i - 1, 8 * i);
        DRV_EXPECT_BYTES(peer->card.mr->buf, 0, 8 * i, PATTERN);
    }
    link->stalled = false;
    PEER_EXPECT_ACK(peer, ACK, PSN);
    PEER_EXPECT_ACK(peer, ACK, PSN + 4);
}

static bool has_record(const QhcaCard *card, const char *part)
{
    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        if (g_str_equal(qhca_inspect_name(table), "refusals")) {
            g_autofree char *json = qhca_inspect(card, table, 0);

            return strstr(json, part);
        }
    }
    return false;
}

static void test_uc_loss(void)
{
    g_autoptr(Peer) peer = peer_new(QHCA_QP_UC, drv_default_attr());
    End *card = &peer->card;
    RocePacket bad = peer_packet(peer, ROCE_UC | ROCE_WRITE_ONLY, PSN + 20, 8);

    request(peer, ROCE_UC | ROCE_SEND_ONLY, PSN, 8);
    drv_post_recv(card->qp, 1, drv_sge(card->mr, 0, 4 * MTU));
    request(peer, ROCE_UC | ROCE_SEND_FIRST, PSN + 1, MTU);
    request(peer, ROCE_UC | ROCE_SEND_MIDDLE, PSN + 3, MTU);
    request(peer, ROCE_UC | ROCE_SEND_LAST, PSN + 4, 8);
    request(peer, ROCE_UC | ROCE_SEND_FIRST, PSN + 5, MTU);
    DRV_EXPECT_NONE(card->qp->recv_cq);
    g_assert_true(has_record(card->host->card, "a message is lost at PSN"));
    /* The next whole message gets the same receive, from its start. */
    request(peer, ROCE_UC | ROCE_SEND_ONLY, PSN + 9, 5);
    g_assert_cmpuint(DRV_EXPECT(card->qp->recv_cq, 1, SUCCESS).byte_length, ==,
                     5);

    drv_fill(card->mr->buf, 0, 8, 0);
    bad.rkey ^= 1;
    EXPECT_COUNTED(card->drv, KEY_UNKNOWN, peer_send(peer, bad));
    request(peer, ROCE_UC | ROCE_READ_REQUEST, PSN + 21, 8);
    bad = fetch_add(peer, PSN + 21);
    bad.opcode |= ROCE_UC;
    peer_send(peer, bad);
    DRV_EXPECT_BYTES(card->mr->buf, 0, 8, 0);
    EXPECT_STATE(card->qp, RTS);
    PEER_EXPECT_SILENCE(peer);
}

static void test_msn_wrap(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    /* No command sets it, and 2^32 messages would take too long. */
    QhcaQp *inside = qhca_table_find(peer->card.host->card, QHCA_OBJECT_QP,
                                     peer->card.qp->number);

    inside->responder.msn = UINT32_MAX - 1;
    for (uint32_t i = 0; i < 4; i++) {
        uint32_t msn = (UINT32_MAX + i) & ROCE_PSN_MASK;

        request(peer, i % 2 ? ROCE_READ_REQUEST : ROCE_WRITE_ONLY, PSN + i, 8);
        g_assert_cmphex(
            PEER_EXPECT(peer, i % 2 ? ROCE_READ_ONLY : ROCE_ACK, PSN + i).msn,
            ==, msn);
    }
}

/* Lengths and ICRC are right, but the opcode promises more than there is. */
static void test_missing_headers(void)
{
    static const uint8_t starts[][2] = {
        { ROCE_WRITE_ONLY },
        { ROCE_FETCH_ADD },
        { ROCE_SEND_ONLY_IMM },
        { ROCE_SEND_ONLY, 0x30 /* 3 pad bytes */ },
    };
    g_autoptr(Peer) peer = peer_new_rc();
    RocePacket bare = peer_packet(peer, ROCE_SEND_ONLY, PSN, 0);
    uint8_t frame[ROCE_MAX_FRAME];
    size_t length = roce_build(&bare, frame);
    uint8_t *bth = frame + length - 16; /* it and the ICRC */

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        memcpy(bth, starts[i], sizeof(starts[i]));
        g_assert_true(roce_seal(frame, length));
        EXPECT_COUNTED(peer->card.drv, BAD_PAYLOAD_LENGTH,
                       sim_inject(peer->card.host, frame, length));
    }
    PEER_EXPECT_SILENCE(peer);
}

/* A program may tear down as soon as it has polled its last message. */
static void test_ack_before_stopping(void)
{
    for (unsigned way = 0; way < 3; way++) {
        g_autoptr(Peer) peer = peer_new_rc();
        DrvQp *qp = peer->card.qp;

        peer_inject(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN, 8));
        if (way == 2) {
            DRV_OK(drv_cmd_on(peer->card.drv, QHCA_CMD_DESTROY_QP, qp->number));
        } else {
            DRV_OK(drv_qp_move(qp, way ? QHCA_QPS_RESET : QHCA_QPS_ERR));
        }
        PEER_EXPECT_ACK(peer, ACK, PSN);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/responder/only-its-peer", test_only_its_peer);
    g_test_add_func("/responder/one-ack-for-a-burst", test_one_ack_for_a_burst);
    g_test_add_func("/responder/ack-before-stopping", test_ack_before_stopping);
    g_test_add_func("/responder/out-of-sequence", test_out_of_sequence);
    g_test_add_func("/responder/duplicates", test_duplicates);
    g_test_add_func("/responder/repeated-atomics", test_repeated_atomics);
    g_test_add_func("/responder/repeated-read", test_repeated_read);
    g_test_add_func("/responder/forged-duplicate", test_forged_duplicate);
    g_test_add_func("/responder/responses-keep-order",
                    test_responses_keep_order);
    g_test_add_func("/responder/too-many-reads", test_too_many_reads);
    g_test_add_func("/responder/invalid-requests", test_invalid_requests);
    g_test_add_func("/responder/misaligned-atomic", test_misaligned_atomic);
    g_test_add_func("/responder/rnr-nak", test_rnr_nak);
    g_test_add_func("/responder/receives-on-a-full-link",
                    test_receives_on_a_full_link);
    g_test_add_func("/responder/uc-loss", test_uc_loss);
    g_test_add_func("/responder/msn-wrap", test_msn_wrap);
    g_test_add_func("/responder/missing-headers", test_missing_headers);
    return g_test_run();
}
