/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What most unit tests start from. */
#ifndef QHCA_TEST_FIXTURE_H
#define QHCA_TEST_FIXTURE_H

#include "roce.h"
#include "sim.h"

#define MR_BYTES 0x10000U
#define MTU 1024U                            /* of drv_default_attr() */
#define ACK_TIMEOUT_NS (INT64_C(4096) << 14) /* likewise */
#define GRH_BYTES 40U
#define PATTERN 1 /* what the sender's region holds */

/* The default properties, but with exact timers. */
QhcaConfig fixture_config(void);
/* The same with the mlx5 face, which Ends and Pairs can have too. */
QhcaConfig fixture_mlx5_config(void);

/* One user context. Its region has every right. */
typedef struct End {
    SimHost *host;
    Drv *drv;
    DrvPd *pd;
    DrvMr *mr;
    DrvQp *qp;
} End;

/* A new context on a started card, with a zeroed region and no QP. */
End end_new(SimHost *host);
/* Gives the end a new datagram QP, in RTS. */
void end_open_datagram(End *end, enum qhca_qp_type type);
/* A UD segment for the QP of @to, with a new address handle. */
struct qhca_wqe_datagram end_datagram(const End *from, const End *to,
                                      unsigned gid_index);
/* Gives each end a new QP, and connects them. */
void ends_connect(End *a, End *b, DrvQpInit init, struct qhca_qp_attr attr);

/* The region of a holds PATTERN, and that of b zeroes. */
typedef struct Pair {
    Sim *sim;
    End a;
    End b;
} Pair;

/* Without QPs. Both ends are on one card if @cards is 1. */
Pair *pair_new_on(unsigned cards, QhcaConfig config);
Pair *pair_new(void);
void pair_connect(Pair *pair, enum qhca_qp_type type, struct qhca_qp_attr attr);
/* New RC QPs with the default attributes, in place of any earlier ones. */
void pair_reconnect(Pair *pair);
Pair *pair_new_rc(void);
/* One verified SEND from a to b, at the end of the regions. */
void pair_check_works(Pair *pair);
void pair_free(Pair *pair);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

/* Far more than one command may flush. */
#define LEFTOVER_WQES 8000U
DrvQpInit leftover_qp_init(void);
/* Takes such a QP from RTS to SQE, with that many WQEs, nearly all unflushed.
 */
void fail_before_leftovers(Sim *sim, DrvQp *qp);

/* After at most one needless wake-up, no card has a timer or any work. */
void check_idle(Sim *sim);

/* Makes @host lose the frames whose bits are set, counting from now. */
void drop_frames(SimHost *host, uint64_t mask);

/* Which refusal counter of @drv goes up while a statement runs and settles. */
#define EXPECT_COUNTED(drv, NAME, ...)                         \
    do {                                                       \
        uint64_t counted = DRV_REFUSALS(drv, NAME);            \
        __VA_ARGS__;                                           \
        drv_settle(drv);                                       \
        g_assert_cmpuint(DRV_REFUSALS(drv, NAME), >, counted); \
    } while (0)

#define EXPECT_FAILURE(cq, id, STATUS, NAME) \
    DRV_REFUSED(DRV_EXPECT(cq, id, STATUS).reason, NAME)
#define EXPECT_STATE(qp, STATE) \
    g_assert_cmpuint(drv_qp_query(qp).state, ==, QHCA_QPS_##STATE)

/* One card, station 1, whose peer on the wire is the test, as station 2. */
typedef struct Peer {
    Sim *sim;
    End card;          /* its region holds zeroes */
    GByteArray *frame; /* backs the payload of the packet last taken */
    uint8_t payload[ROCE_MAX_PAYLOAD]; /* PATTERN */
} Peer;

#define PEER_QPN 0x4242U

Peer *peer_new(enum qhca_qp_type type, struct qhca_qp_attr attr);
Peer *peer_new_rc(void);
/* Gives the card a new QP, and forgets what the card has sent. */
void peer_reconnect(Peer *peer, DrvQpInit init, struct qhca_qp_attr attr);
void peer_free(Peer *peer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Peer, peer_free)

/*
 * A packet for the card's QP that asks for an ACK, carries @length bytes of
 * PATTERN, and names the start of the card's region and the same length.
 */
RocePacket peer_packet(Peer *peer, unsigned opcode, uint32_t psn,
                       size_t length);
/* The card's answers wait for the next settling. */
void peer_inject(Peer *peer, RocePacket packet);
void peer_send(Peer *peer, RocePacket packet);
void peer_ack(Peer *peer, unsigned syndrome, uint32_t psn);
/* Settles, and parses the next frame that the card has sent, if any. */
bool peer_take(Peer *peer, RocePacket *packet);
/* Discards all that the card has sent, and returns how many packets. */
unsigned peer_drain(Peer *peer);

RocePacket peer_check(const char *where, Peer *peer, unsigned opcode,
                      uint32_t psn);
#define PEER_EXPECT(peer, opcode, psn) peer_check(G_STRLOC, peer, opcode, psn)
/* ROCE_SYNDROME_ACK matches any credit count. */
RocePacket peer_check_ack(const char *where, Peer *peer, unsigned syndrome,
                          uint32_t psn);
#define PEER_EXPECT_ACK(peer, KIND, psn) \
    peer_check_ack(G_STRLOC, peer, ROCE_SYNDROME_##KIND, psn)
#define PEER_EXPECT_SILENCE(peer) g_assert_cmpuint(peer_drain(peer), ==, 0)

/* Returns its id. */
uint32_t add_fault(SimHost *host, const char *spec);

uint64_t read_u64(const DrvBuf *buf, uint64_t at);
void write_u64(const DrvBuf *buf, uint64_t at, uint64_t value);

#endif
