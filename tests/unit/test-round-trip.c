/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a requester makes of the time that its answers take. */
#include "fixture.h"

#define MS (DRV_SECOND / 1000)
#define FAR_NS (20 * MS)
#define FULL_WINDOW 256

typedef struct Link {
    Peer *peer;
    uint32_t psn; /* the first that is not acknowledged */
} Link;

/* Keeps the card supplied with work, and returns how many packets it sends. */
static unsigned take_window(Link *link)
{
    End *card = &link->peer->card;
    struct qhca_cqe cqe;

    while (drv_poll(card->qp->send_cq, &cqe)) {
        g_assert_cmpuint(cqe.status, ==, QHCA_WC_SUCCESS);
    }

    while (qhca_activity(card->host->card).outstanding < 8) {
        DRV_POST(card->qp, WRITE, .sge = drv_sge(card->mr, 0, MR_BYTES));
    }
    return peer_drain(link->peer);
}

static void pass_window(Link *link, int64_t round_trip_ns)
{
    link->psn += take_window(link);
    drv_advance(link->peer->card.drv, round_trip_ns);
    peer_ack(link->peer, ROCE_SYNDROME_ACK, link->psn - 1);
}

/* The whole window is lost. The next take_window() has its repeat. */
static void lose_window(Link *link)
{
    take_window(link);
    peer_ack(link->peer, ROCE_SYNDROME_SEQUENCE, link->psn);
}

static unsigned window_after_loss(int64_t first_ns, int64_t later_ns)
{
    g_autoptr(Peer) peer = peer_new_rc();
    Link link = { peer, DRV_PSN };

    pass_window(&link, first_ns);
    for (int i = 0; i < 12; i++) {
        pass_window(&link, later_ns);
    }
    lose_window(&link);
    return take_window(&link);
}

static void test_near_link_halves_its_window(void)
{
    g_assert_cmpuint(window_after_loss(MS / 10, MS / 10), ==, FULL_WINDOW / 2);
}

static void test_far_link_keeps_its_window(void)
{
    g_assert_cmpuint(window_after_loss(FAR_NS, FAR_NS), ==,
                     FULL_WINDOW * 7 / 8);
}

static void test_queue_on_a_far_link_is_given_up(void)
{
    g_assert_cmpuint(window_after_loss(2 * MS, FAR_NS), ==, FULL_WINDOW / 2);
}

static void test_no_probe_before_an_answer_can_come(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    Link link = { peer, DRV_PSN };
    unsigned sent = take_window(&link);

    /* The answers to a window come close together, long after it has left. */
    drv_advance(peer->card.drv, FAR_NS);
    for (unsigned done = 0; done < sent; done += 4) {
        link.psn += 4;
        peer_ack(peer, ROCE_SYNDROME_ACK, link.psn - 1);
    }
    lose_window(&link);
    take_window(&link);
    drv_advance(peer->card.drv, FAR_NS + MS);
    PEER_EXPECT_SILENCE(peer);
    drv_advance(peer->card.drv, FAR_NS);
    g_assert_cmpuint(peer_drain(peer), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/round-trip/near", test_near_link_halves_its_window);
    g_test_add_func("/round-trip/far", test_far_link_keeps_its_window);
    g_test_add_func("/round-trip/queue", test_queue_on_a_far_link_is_given_up);
    g_test_add_func("/round-trip/probe",
                    test_no_probe_before_an_answer_can_come);
    return g_test_run();
}
