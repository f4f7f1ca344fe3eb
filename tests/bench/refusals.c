/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a packet that the card does not want costs it, in a flood of 1,000 and
 * in one of 100,000. Nothing that a peer sends may make later work dearer.
 */
#include <stdio.h>
#include <time.h>

#include "fixture.h"

#define FEW 1000U
#define MANY 100000U
#define ROUNDS 7 /* the fastest counts: noise only ever adds time */
#define BURST 16 /* frames between two turns of the card */
#define FRAME_ROOM 128
#define HISTORY QHCA_MAX_RD_ATOMIC

/* Packet @i of a flood of @count. An RC QP has taken HISTORY READs before. */
typedef RocePacket Maker(Peer *peer, unsigned i, unsigned count);

static RocePacket reversed(Peer *peer, unsigned i, unsigned count)
{
    return peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN + HISTORY + count - i, 8);
}

static RocePacket after_uc_gap(Peer *peer, unsigned i, unsigned count)
{
    return peer_packet(peer, ROCE_UC | ROCE_WRITE_LAST, DRV_PSN + count - i, 8);
}

static RocePacket repeated_write(Peer *peer, unsigned i, unsigned count)
{
    return peer_packet(peer, ROCE_WRITE_ONLY, (DRV_PSN - i) & ROCE_PSN_MASK, 8);
}

static RocePacket repeated_read(Peer *peer, unsigned i, unsigned count)
{
    return peer_packet(peer, ROCE_READ_REQUEST, DRV_PSN + i * 7 % HISTORY, 8);
}

static RocePacket stray_ack(Peer *peer, unsigned i, unsigned count)
{
    return peer_packet(peer, ROCE_ACK, DRV_PSN + i, 0);
}

static RocePacket stranger(Peer *peer, unsigned i, unsigned count)
{
    RocePacket packet =
        peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN + HISTORY, 8);

    memcpy(packet.sgid + 12, (uint8_t[]){ 11, i >> 16, i >> 8, i }, 4);
    return packet;
}

static RocePacket guessed_qp(Peer *peer, unsigned i, unsigned count)
{
    RocePacket packet =
        peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN + HISTORY, 8);

    packet.dest_qpn ^= i + 1;
    return packet;
}

static RocePacket no_receive(Peer *peer, unsigned i, unsigned count)
{
    return peer_packet(peer, ROCE_SEND_ONLY, DRV_PSN + HISTORY, 8);
}

typedef struct Flood {
    const char *name;
    Maker *make;
    enum qhca_reason reason; /* that each packet must be counted under */
    bool unreliable;
} Flood;

static const Flood floods[] = {
    { "out of order", reversed, QHCA_REASON_OUT_OF_SEQUENCE },
    { "UC, after a gap", after_uc_gap, QHCA_REASON_OUT_OF_SEQUENCE, true },
    { "duplicate WRITE", repeated_write, QHCA_REASON_DUPLICATE_REQUEST },
    { "duplicate READ", repeated_read, QHCA_REASON_DUPLICATE_REQUEST },
    { "stray ACK", stray_ack, QHCA_REASON_STALE_RESPONSE },
    { "wrong peer", stranger, QHCA_REASON_WRONG_PEER },
    { "no such QP", guessed_qp, QHCA_REASON_NO_SUCH_QP },
    { "no receive", no_receive, QHCA_REASON_OUT_OF_BUFFER },
};

static double cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static double ns_per_packet(const Flood *flood, unsigned count)
{
    g_autoptr(Peer) peer = peer_new(flood->unreliable ? QHCA_QP_UC : QHCA_QP_RC,
                                    drv_default_attr());
    g_autofree uint8_t *frames =
        g_malloc((size_t)count * FRAME_ROOM + ROCE_MAX_FRAME);
    QhcaCard *card = peer->card.host->card;
    size_t length = 0;
    double start_ns, spent_ns;

    peer->card.host->tx.capturing = false;
    for (unsigned i = 0; i < HISTORY && !flood->unreliable; i++) {
        peer_send(peer, peer_packet(peer, ROCE_READ_REQUEST, DRV_PSN + i, 8));
    }
    for (size_t i = 0; i < count; i++) {
        RocePacket packet = flood->make(peer, i, count);

        length = roce_build(&packet, frames + i * FRAME_ROOM);
    }
    g_assert_cmpuint(length, <=, FRAME_ROOM);

    start_ns = cpu_ns();
    for (size_t i = 0; i < count; i++) {
        qhca_receive(card, frames + i * FRAME_ROOM, length);
        if (i % BURST == BURST - 1) {
            sim_settle(peer->sim);
        }
    }
    sim_settle(peer->sim);
    spent_ns = cpu_ns() - start_ns;
    g_assert_cmpuint(qhca_reason_count(card, flood->reason), ==, count);
    return spent_ns / count;
}

int main(void)
{
    printf("%-16s %10u %10u  ratio   (CPU ns for each packet)\n", "packets",
           FEW, MANY);
    for (size_t i = 0; i < G_N_ELEMENTS(floods); i++) {
        double few_ns = G_MAXDOUBLE, many_ns = G_MAXDOUBLE;

        for (unsigned round = 0; round < ROUNDS; round++) {
            double few = ns_per_packet(&floods[i], FEW);
            double many = ns_per_packet(&floods[i], MANY);

            few_ns = MIN(few_ns, few);
            many_ns = MIN(many_ns, many);
        }
        printf("%-16s %10.0f %10.0f %6.2f\n", floods[i].name, few_ns, many_ns,
               many_ns / few_ns);
    }
    return 0;
}
