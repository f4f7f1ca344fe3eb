/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completions and events that faults make come late, twice or out of order. */
#include "fault/held.h"
#include "fault/match.h"
#include "liar.h"
#include "scene.h"

#define HOLD_NS (5 * DRV_MS)

static const struct {
    const char *spec;
    const char *at_once;
    const char *later;
} effects[] = {
    { "repeat-cqe,nth=2", "abbcd", "" },
    { "repeat-cqe,every=2,count=1", "abbcd", "" },
    { "repeat-cqe,ms=5,every=2", "abcd", "bd" },
    { "repeat-cqe,ms=6", "abcd", "" },
    { "repeat-cqe,qp=1", "abcd", "" },
    { "repeat-cqe,cq=1", "abcd", "" },
    { "delay-cqe,ms=5", "", "abcd" },
    { "delay-cqe,ms=5,nth=2", "a", "bcd" },
    { "delay-cqe,ms=6,probability=100%", "", "" },
    { "reorder-cqe,nth=2", "acbd", "" },
    { "reorder-cqe", "badc", "" },
    { "reorder-cqe,nth=4", "abc", "d" },
    { "reorder-cqe,nth=4,ms=6", "abc", "" },
};

static void test_effects(Pair *model)
{
    for (size_t i = 0; i < G_N_ELEMENTS(effects); i++) {
        g_autoptr(Pair) p = liar_twin_new(model);

        g_test_message("%s", effects[i].spec);
        add_fault(p->a.host, effects[i].spec);
        write_letters(p, "abcd");
        EXPECT_LETTERS(p, effects[i].at_once);
        sim_advance(p->sim, HOLD_NS);
        EXPECT_LETTERS(p, effects[i].later);
    }
}

static void test_filters(Pair *p)
{
    uint32_t qpn = p->a.qp->number, cqn = p->a.qp->send_cq->number;

    liar_add(p, "repeat-cqe,qp=%u,cq=%u", qpn, p->a.qp->recv_cq->number);
    liar_add(p, "repeat-cqe,qp=%u,cq=%u,nth=2", qpn, cqn);
    liar_add(p, "repeat-event,event=cq-error");
    liar_add(p, "repeat-event,qp=%u", cqn);
    liar_arm(p);
    write_letters(p, "abc");
    EXPECT_LETTERS(p, "abbc");
    g_assert_cmpuint(liar_count_events(p), ==, 1);
    EXPECT_IN_TABLE(p->a.host, "refusals",
                    "hit a CQE of QP 0x%x in CQ 0x%x: it comes again", qpn,
                    cqn);
}

static void test_late_entry_raises_its_event_then(Pair *p)
{
    liar_add(p, "delay-cqe,ms=2");
    liar_add(p, "delay-cqe,ms=3");
    liar_arm(p);
    write_letters(p, "a");
    sim_advance(p->sim, HOLD_NS - 1);
    g_assert_cmpuint(liar_count_events(p), ==, 0);
    sim_advance(p->sim, 1);
    g_assert_cmpuint(liar_count_events(p), ==, 1);
}

static void test_events(Pair *model)
{
    static const struct {
        const char *spec;
        unsigned at_once;
        unsigned later;
    } rows[] = {
        { "repeat-event", 2, 0 },
        { "repeat-event,ms=5,event=completion", 1, 1 },
        { "delay-event,ms=5", 0, 1 },
        { "delay-event,ms=6", 0, 0 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Pair) p = liar_twin_new(model);

        liar_add(p, "%s,cq=%u", rows[i].spec, p->a.qp->send_cq->number);
        liar_arm(p);
        write_letters(p, "a");
        g_assert_cmpuint(liar_count_events(p), ==, rows[i].at_once);
        sim_advance(p->sim, HOLD_NS);
        g_assert_cmpuint(liar_count_events(p), ==, rows[i].later);
    }
}

static void test_copy_needs_room(Pair *p)
{
    char full[33] = "";

    memset(full, 'x', 32);
    liar_add(p, "repeat-cqe,ms=5,nth=1");
    write_letters(p, full);
    sim_advance(p->sim, HOLD_NS);
    g_assert_cmpuint(SIM_REFUSALS(p->a.host, CQ_OVERRUN), ==, 1);
    EXPECT_LETTERS(p, full);
}

static void test_event_copies_wait_for_room(Pair *p)
{
    const unsigned count = 300;
    unsigned events;

    liar_add(p, "repeat-event,event=completion");
    for (unsigned i = 0; i < count; i++) {
        liar_arm(p);
        write_letters(p, "a");
        EXPECT_LETTERS(p, "a");
    }
    /* Events that wait for room are merged, and none is left without its copy.
     */
    events = liar_count_events(p);
    g_assert_cmpuint(liar_hits(p), <, count);
    g_assert_cmpuint(events, ==, 2 * liar_hits(p));
}

static void test_bounded(Pair *p)
{
    const unsigned count = QHCA_MAX_HELD_ENTRIES + 1;
    g_autoptr(GString) letters = g_string_new(NULL);

    ends_connect(&p->a, &p->b, (DrvQpInit){ .log_entries = 11 },
                 drv_default_attr());
    for (unsigned i = 0; i < count; i++) {
        g_string_append_c(letters, (char)('a' + i % 26));
    }
    liar_add(p, "delay-cqe,ms=60000");
    write_letters(p, letters->str);
    EXPECT_LETTERS(p, letters->str);
}

static void test_removal_releases(Pair *p)
{
    liar_add(p, "delay-cqe,ms=60000,count=2");
    liar_add(p, "drop,qp=1");
    write_letters(p, "abc");
    g_assert_true(qhca_fault_remove(p->a.host->card, 2, NULL));
    sim_settle(p->sim);
    EXPECT_LETTERS(p, "");
    qhca_fault_clear(p->a.host->card);
    sim_settle(p->sim);
    EXPECT_LETTERS(p, "abc");
}

static void test_only_copies_outlive_their_qp(Pair *p)
{
    liar_add(p, "delay-cqe,ms=2");
    liar_add(p, "repeat-cqe,ms=3,nth=1");
    write_letters(p, "ab");
    liar_destroy_qp(p);
    EXPECT_LETTERS(p, "ab");
    sim_advance(p->sim, HOLD_NS);
    EXPECT_LETTERS(p, "a");
}

static void test_cq_takes_its_entries_along(Pair *p)
{
    uint64_t dmas;

    liar_add(p, "repeat-cqe,ms=5");
    liar_add(p, "delay-event,ms=5,event=completion");
    liar_arm(p);
    write_letters(p, "a");
    liar_destroy_qp(p);
    g_assert_cmpuint(liar_count_events(p), ==, 0);
    liar_destroy_cq(p);
    g_assert_cmpuint(liar_count_events(p), ==, 1);
    dmas = p->a.host->dma_count;
    sim_advance(p->sim, HOLD_NS);
    g_assert_cmpuint(p->a.host->dma_count, ==, dmas);
}

static void test_eq_takes_its_events_along(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);

    liar_add(p, "repeat-event,ms=5,event=completion");
    liar_arm(p);
    write_letters(p, "a");
    DRV_OK(MLX_ON(p->a.drv, DESTROY_EQ, p->a.drv->mlx->completions->number));
    g_assert_cmpuint(p->a.host->card->faults->held.length, ==, 0);
}

static void test_resize(Pair *p)
{
    liar_add(p, "delay-cqe,ms=2");
    liar_add(p, "repeat-cqe,ms=3,nth=1");
    write_letters(p, "ab");
    liar_resize_cq(p, 7);
    EXPECT_LETTERS(p, "ab");
    sim_advance(p->sim, HOLD_NS);
    EXPECT_LETTERS(p, "a");
}

/* Leaves "ba", "c" and a copy of that, and two events, to come within HOLD_NS.
 */
static void hold_one_of_each(Pair *p)
{
    liar_add(p, "delay-event,ms=1,event=completion");
    liar_add(p, "repeat-event,ms=1,event=completion");
    liar_arm(p);
    write_letters(p, "x");
    EXPECT_LETTERS(p, "x");
    liar_add(p, "reorder-cqe,ms=5,nth=1");
    liar_add(p, "delay-cqe,ms=2,nth=2");
    liar_add(p, "repeat-cqe,ms=4,nth=3");
    write_letters(p, "abc");
    EXPECT_LETTERS(p, "");
}

static void test_reset(Pair *p)
{
    uint64_t dmas;

    hold_one_of_each(p);
    dmas = p->a.host->dma_count;
    qhca_reset(p->a.host->card);
    sim_advance(p->sim, HOLD_NS);
    g_assert_cmpuint(p->a.host->dma_count, ==, dmas);
    g_assert_cmpuint(p->a.host->card->faults->held.length, ==, 0);
}

static void test_migration(Pair *p)
{
    hold_one_of_each(p);
    state_check_round_trip(p->a.host);
    sim_settle(p->sim);
    EXPECT_LETTERS(p, "");
    g_assert_cmpuint(liar_count_events(p), ==, 0);
    sim_advance(p->sim, HOLD_NS);
    EXPECT_LETTERS(p, "bacc");
    g_assert_cmpuint(liar_count_events(p), ==, 2);
}

static void test_bad_streams(Pair *p)
{
    const GQueue *all = &p->a.host->card->faults->held;
    QhcaHeldEntry *event, *cqe;

    hold_one_of_each(p);
    event = all->head->data;
    cqe = all->tail->data;
    STATE_REFUSED(p->a.host, cqe->queue, 1, "its CQ does not exist");
    STATE_REFUSED(p->a.host, event->queue, 14, "its EQ does not exist");
    STATE_REFUSED(p->a.host, event->queue, 1000, "its EQ does not exist");
    STATE_REFUSED(p->a.host, event->entry.event, 16, "its event's type");
}

static void test_drivers_queues_are_spared(void)
{
    g_autoptr(Pair) p = mlx_pair_new(QHCA_QP_RC);
    DrvQp *umr = mlx_umr_qp(p->a.drv);

    liar_add(p, "delay-cqe,ms=1");
    mlx_post_nops(umr, 1, 1);
    DRV_EXPECT(umr->send_cq, 1, SUCCESS);
    g_assert_cmpuint(liar_hits(p), ==, 0);
    liar_add(p, "delay-cqe,ms=1,cq=%u", umr->send_cq->number);
    mlx_post_nops(umr, 2, 1);
    DRV_EXPECT(umr->send_cq, 2, SUCCESS);
    g_assert_cmpuint(liar_hits(p), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    liar_add_test("/lies/effects", test_effects);
    liar_add_test("/lies/filters", test_filters);
    liar_add_test("/lies/late-event", test_late_entry_raises_its_event_then);
    liar_add_test("/lies/events", test_events);
    liar_add_test("/lies/room/cq", test_copy_needs_room);
    liar_add_test("/lies/room/eq", test_event_copies_wait_for_room);
    liar_add_test("/lies/bounded", test_bounded);
    liar_add_test("/lies/removal", test_removal_releases);
    liar_add_test("/lies/destroy/qp", test_only_copies_outlive_their_qp);
    liar_add_test("/lies/destroy/cq", test_cq_takes_its_entries_along);
    g_test_add_func("/lies/destroy/eq", test_eq_takes_its_events_along);
    liar_add_test("/lies/resize", test_resize);
    liar_add_test("/lies/reset", test_reset);
    liar_add_test("/lies/migration", test_migration);
    liar_add_test("/lies/bad-streams", test_bad_streams);
    g_test_add_func("/lies/drivers-queues", test_drivers_queues_are_spared);
    return g_test_run();
}
