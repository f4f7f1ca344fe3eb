/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the card shows of a guest's habits, and the guesses made from that. */
#include "fixture.h"
#include "habits.h"

#define US INT64_C(1000)
#define WAIT_NS (100 * US)

/* A guest, and a host that does as it is told. */
typedef struct Guest {
    QhcaHabits habits;
    QhcaActivity activity;
    int64_t now_ns;
    int64_t lease_end_ns;
    int64_t longest_lease_ns;
} Guest;

static Guest guest_new(void)
{
    Guest guest = { .activity.qpn = 7, .now_ns = DRV_SECOND };

    qhca_habits_init(&guest.habits, WAIT_NS);
    return guest;
}

static void leave(Guest *guest)
{
    int64_t lease_ns = qhca_habits_leave(&guest->habits, guest->now_ns,
                                         guest->now_ns < guest->lease_end_ns);

    if (lease_ns) {
        guest->lease_end_ns = guest->now_ns + lease_ns;
        guest->longest_lease_ns = MAX(guest->longest_lease_ns, lease_ns);
    }
}

static QhcaDoorbellPlan ring(Guest *guest, uint32_t outstanding)
{
    QhcaDoorbellPlan plan;

    guest->now_ns += US;
    guest->activity.deliveries_at_doorbell = guest->activity.deliveries;
    guest->activity.was_busy = outstanding > 1;
    guest->activity.outstanding = outstanding;
    plan =
        qhca_habits_doorbell(&guest->habits, &guest->activity, guest->now_ns);
    if (plan != QHCA_PLAN_HOLD) {
        leave(guest);
    }
    return plan;
}

static bool waits(Guest *guest)
{
    return qhca_habits_waits(&guest->habits, &guest->activity);
}

static void start_stream(Guest *guest)
{
    while (!qhca_habits_streams(&guest->habits)) {
        ring(guest, 2);
    }
}

static void test_exchange_awaits_as_much_as_before(void)
{
    Guest guest = guest_new();

    for (int round = 0; round < 2; round++) {
        ring(&guest, 1);
        guest.activity.deliveries += 2;
    }
    for (int round = 0; round < 100; round++) {
        g_assert_cmpint(ring(&guest, 1), ==, QHCA_PLAN_STAY);
        for (int answer = 0; answer < 2; answer++) {
            g_assert_true(waits(&guest));
            guest.activity.deliveries++;
        }
        g_assert_false(waits(&guest));
    }
    g_assert_cmpint(guest.longest_lease_ns, ==, 0);
}

static unsigned count_stays(Guest *guest, unsigned rounds, bool answered)
{
    unsigned stays = 0;

    while (rounds--) {
        guest->activity.deliveries++;
        if (ring(guest, 1) == QHCA_PLAN_STAY) {
            qhca_habits_stayed(&guest->habits, answered);
            stays++;
        }
    }
    return stays;
}

static void test_slow_peer_is_seldom_awaited(void)
{
    Guest guest = guest_new();

    g_assert_cmpuint(count_stays(&guest, 10000, false), <, 50);
    g_assert_cmpuint(count_stays(&guest, 1000, true), >, 700);
}

static void test_stream_is_worked_off_in_batches(void)
{
    Guest guest = guest_new();
    unsigned held = 0;
    unsigned longest = 0;

    start_stream(&guest);
    for (int i = 0; i < 100000; i++) {
        held = ring(&guest, 2) == QHCA_PLAN_HOLD ? held + 1 : 0;
        longest = MAX(longest, held);
        g_assert_cmpint(guest.now_ns, <, guest.lease_end_ns);
    }
    g_assert_cmpuint(longest, ==, WAIT_NS / 4 / US - 1);
    g_assert_cmpint(guest.longest_lease_ns, ==, 4 * WAIT_NS);
    g_assert_false(waits(&guest));
    guest.activity.has_backlog = true;
    g_assert_true(waits(&guest));
}

static void test_other_qp_is_not_held(void)
{
    Guest guest = guest_new();

    start_stream(&guest);
    g_assert_cmpint(ring(&guest, 2), ==, QHCA_PLAN_HOLD);
    guest.activity.qpn++;
    g_assert_cmpint(ring(&guest, 2), !=, QHCA_PLAN_HOLD);
}

/* Posts up to @depth sends, and then waits, for the lease's end if it must. */
static int64_t post_burst(Guest *guest, uint32_t depth)
{
    QhcaDoorbellPlan plan = QHCA_PLAN_WORK;
    int64_t lost_ns = 0;

    for (uint32_t outstanding = 1; outstanding <= depth; outstanding++) {
        plan = ring(guest, outstanding);
    }
    if (qhca_habits_streams(&guest->habits) &&
        !(plan == QHCA_PLAN_STAY && waits(guest))) {
        lost_ns = guest->lease_end_ns - guest->now_ns;
    }
    guest->now_ns += lost_ns + 10 * US;
    guest->activity.deliveries++;
    return lost_ns;
}

static void test_depth_is_learnt(void)
{
    Guest guest = guest_new();
    unsigned losses = 0;

    for (int burst = 0; burst < 1000; burst++) {
        losses += post_burst(&guest, 40) > 0;
    }
    g_assert_cmpuint(losses, ==, 2);
}

static void test_wrong_guesses_cost_little(void)
{
    Guest guest = guest_new();
    int64_t lost_ns = 0;

    /* No depth can be learnt from this. */
    post_burst(&guest, 100);
    for (int burst = 0; burst < 100000; burst++) {
        lost_ns += post_burst(&guest, 20);
    }
    g_assert_cmpint(lost_ns, >, 0);
    g_assert_cmpint(lost_ns, <, (guest.now_ns - DRV_SECOND) / 50);
}

static void post_write(Peer *peer, uint32_t length, bool unsignaled)
{
    DRV_POST(peer->card.qp, WRITE, .unsignaled = unsignaled,
             .sge = drv_sge(peer->card.mr, 0, length));
    drv_settle(peer->card.drv);
}

static void test_card_shows_its_sends(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    const QhcaCard *card = peer->card.host->card;

    post_write(peer, 8, true);
    g_assert_cmpuint(qhca_activity(card).qpn, ==, peer->card.qp->number);
    g_assert_false(qhca_activity(card).was_busy);
    post_write(peer, 8, false);
    g_assert_true(qhca_activity(card).was_busy);

    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN);
    g_assert_cmpuint(qhca_activity(card).outstanding, ==, 2);
    g_assert_cmpuint(qhca_activity(card).deliveries, ==, 0);
    peer_ack(peer, ROCE_SYNDROME_ACK, DRV_PSN + 1);
    g_assert_cmpuint(qhca_activity(card).outstanding, ==, 0);
    g_assert_cmpuint(qhca_activity(card).deliveries, ==, 1);
    peer_send(peer, peer_packet(peer, ROCE_WRITE_ONLY, DRV_PSN, 8));
    g_assert_cmpuint(qhca_activity(card).deliveries, ==, 2);
    g_assert_cmpuint(qhca_activity(card).deliveries_at_doorbell, ==, 0);

    /* Four of these fill the window. */
    for (int i = 0; i < 5; i++) {
        g_assert_false(qhca_activity(card).has_backlog);
        post_write(peer, MR_BYTES, false);
    }
    g_assert_true(qhca_activity(card).has_backlog);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/habits/exchange", test_exchange_awaits_as_much_as_before);
    g_test_add_func("/habits/slow-peer", test_slow_peer_is_seldom_awaited);
    g_test_add_func("/habits/stream", test_stream_is_worked_off_in_batches);
    g_test_add_func("/habits/other-qp", test_other_qp_is_not_held);
    g_test_add_func("/habits/depth", test_depth_is_learnt);
    g_test_add_func("/habits/wrong-guesses", test_wrong_guesses_cost_little);
    g_test_add_func("/habits/activity", test_card_shows_its_sends);
    return g_test_run();
}
