/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A repeated READ gets just the part that it asks for. */
#include "fixture.h"

#define PSN DRV_PSN
#define PACKETS 6

static RocePacket part(Peer *peer, unsigned first, uint32_t length)
{
    RocePacket packet =
        peer_packet(peer, ROCE_READ_REQUEST, PSN + first, length);

    packet.addr += first * MTU;
    return packet;
}

static Peer *peer_after_read(void)
{
    Peer *peer = peer_new_rc();

    drv_fill(peer->card.mr->buf, 0, MR_BYTES, PATTERN);
    peer_send(peer, part(peer, 0, PACKETS * MTU));
    g_assert_cmpuint(peer_drain(peer), ==, PACKETS);
    return peer;
}

static void expect_part(Peer *peer, unsigned first, uint32_t length)
{
    for (uint32_t done = 0, index = first; done < length; index++) {
        uint32_t bytes = MIN(length - done, MTU);
        bool last = done + bytes == length;
        unsigned opcode = done ? (last ? ROCE_READ_LAST : ROCE_READ_MIDDLE) :
                                 (last ? ROCE_READ_ONLY : ROCE_READ_FIRST);
        RocePacket packet = PEER_EXPECT(peer, opcode, PSN + index);

        g_assert_cmpmem(packet.payload, packet.length,
                        peer->payload + index * MTU, bytes);
        done += bytes;
    }
}

static void test_each_part(void)
{
    g_autoptr(Peer) peer = peer_after_read();

    for (unsigned first = 0; first < PACKETS; first++) {
        for (uint32_t length = MTU / 2; length <= (PACKETS - first) * MTU;
             length += MTU / 2) {
            peer_send(peer, part(peer, first, length));
            expect_part(peer, first, length);
            PEER_EXPECT_SILENCE(peer);
        }
    }
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, PSN + PACKETS, 8));
    PEER_EXPECT_ACK(peer, ACK, PSN + PACKETS);
}

/* Bit N of @cuts begins a piece at packet N. It ends where the next begins. */
static uint32_t piece_length(unsigned cuts, unsigned first)
{
    return (g_bit_nth_lsf(cuts | 1U << PACKETS, (int)first) - first) * MTU;
}

static void check_pieces(unsigned cuts, unsigned asked)
{
    g_autoptr(Peer) peer = peer_after_read();

    for (unsigned first = 0; first < PACKETS; first++) {
        if (asked >> first & 1) {
            peer_inject(peer, part(peer, first, piece_length(cuts, first)));
        }
    }
    for (unsigned first = 0; first < PACKETS; first++) {
        if (asked >> first & 1) {
            expect_part(peer, first, piece_length(cuts, first));
        }
    }
    PEER_EXPECT_SILENCE(peer);
}

static void test_pieces_at_once(void)
{
    for (unsigned cuts = 1; cuts < 1U << PACKETS; cuts++) {
        check_pieces(cuts, cuts);
        check_pieces(cuts, cuts & 0x2b);
    }
}

static void test_going_back_drops_later_pieces(void)
{
    g_autoptr(Peer) peer = peer_after_read();

    peer_inject(peer, part(peer, 0, MTU));
    peer_inject(peer, part(peer, 2, MTU));
    peer_inject(peer, part(peer, 4, MTU));
    peer_inject(peer, part(peer, 2, 2 * MTU));
    expect_part(peer, 0, MTU);
    expect_part(peer, 2, 2 * MTU);
    PEER_EXPECT_SILENCE(peer);
}

static void test_too_many_pieces(void)
{
    const unsigned answered = QHCA_MAX_RD_ATOMIC + 1;
    g_autoptr(Peer) peer = peer_new_rc();

    peer_send(peer, part(peer, 0, (answered + 2) * MTU));
    peer_drain(peer);
    for (unsigned first = 0; first < answered + 2; first++) {
        peer_inject(peer, part(peer, first, MTU));
    }
    g_assert_cmpuint(peer_drain(peer), ==, answered);
    g_assert_cmpuint(DRV_REFUSALS(peer->card.drv, BAD_DUPLICATE), ==, 2);
    EXPECT_STATE(peer->card.qp, RTS);
}

static void test_outside_the_original(void)
{
    g_autoptr(Peer) peer = peer_after_read();
    RocePacket wrong[] = { part(peer, 1, (PACKETS - 1) * MTU + 1),
                           part(peer, 1, UINT32_MAX), part(peer, 1, MTU),
                           part(peer, 1, MTU) };

    wrong[2].addr++;
    wrong[3].rkey = drv_mr_new(peer->card.pd, MR_BYTES, DRV_ACCESS_ALL)->key;
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        EXPECT_COUNTED(peer->card.drv, BAD_DUPLICATE,
                       peer_send(peer, wrong[i]));
        PEER_EXPECT_SILENCE(peer);
    }
    EXPECT_STATE(peer->card.qp, RTS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/repeats/each-part", test_each_part);
    g_test_add_func("/repeats/pieces-at-once", test_pieces_at_once);
    g_test_add_func("/repeats/going-back-drops-later-pieces",
                    test_going_back_drops_later_pieces);
    g_test_add_func("/repeats/too-many-pieces", test_too_many_pieces);
    g_test_add_func("/repeats/outside-the-original", test_outside_the_original);
    return g_test_run();
}
