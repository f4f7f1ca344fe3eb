/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injected faults. */
#include "fault.h"
#include "wire.h"

#define HELD_FRAMES 2048U /* the most that one direction holds */

static void add_fault_for(SimHost *host, const char *start, uint32_t object)
{
    g_autofree char *spec = g_strdup_printf("%s=0x%x", start, object);

    add_fault(host, spec);
}

/* Datagrams that carry their own numbers, as letters from 'a' on. */
static Pair *letters_new(QhcaConfig config)
{
    Pair *p = pair_new_on(2, config);

    end_open_datagram(&p->a, QHCA_QP_UD);
    end_open_datagram(&p->b, QHCA_QP_UD);
    return p;
}

static void send_letters(Pair *p, unsigned count)
{
    struct qhca_wqe_datagram datagram = end_datagram(&p->a, &p->b, 0);

    for (unsigned i = 0; i < 32; i++) {
        drv_post_recv(p->b.qp, 0, drv_sge(p->b.mr, 0, GRH_BYTES + MTU));
    }
    for (unsigned i = 0; i < count; i++) {
        DRV_POST(p->a.qp, SEND_IMM, .immediate = 'a' + i, .datagram = datagram,
                 .sge = drv_sge(p->a.mr, 0, i));
    }
    sim_settle(p->sim);
}

static char *take_letters(Pair *p)
{
    GString *letters = g_string_new(NULL);
    struct qhca_cqe cqe;

    while (drv_poll(p->b.qp->recv_cq, &cqe)) {
        g_string_append_c(letters, (char)GUINT32_FROM_BE(cqe.immediate));
    }
    return g_string_free(letters, FALSE);
}

#define EXPECT_LETTERS(p, wanted)                   \
    do {                                            \
        g_autofree char *letters = take_letters(p); \
        g_assert_cmpstr(letters, ==, wanted);       \
    } while (0)

static const struct {
    const char *spec;
    const char *at_once;
    const char *after_5_ms;
} effects[] = {
    { "drop", "", "" },
    { "drop,nth=3", "abdef", "" },
    { "drop,nth=2,count=3", "aef", "" },
    { "drop,count=2", "cdef", "" },
    { "drop,every=2", "ace", "" },
    { "drop,nth=1,every=3", "bcef", "" },
    { "drop,probability=100%,nth=5", "abcd", "" },
    { "drop,opcode=send-only-imm,nth=1", "bcdef", "" },
    { "drop,opcode=send,nth=1", "bcdef", "" },
    { "drop,opcode=write", "abcdef", "" },
    { "drop,qp=1", "abcdef", "" },
    { "corrupt,every=2", "ace", "" },
    { "duplicate,nth=2", "abbcdef", "" },
    { "reorder,nth=2", "acbdef", "" },
    { "reorder", "badcfe", "" },
    { "reorder,nth=6", "abcde", "f" },
    { "delay,ms=5", "", "abcdef" },
    { "delay,ms=5,every=2", "ace", "bdf" },
    { "delay,ms=6", "", "" },
};

static void test_effects(const void *data)
{
    bool rx = GPOINTER_TO_UINT(data);

    for (size_t i = 0; i < G_N_ELEMENTS(effects); i++) {
        g_autofree char *spec =
            g_strconcat(effects[i].spec, rx ? ",dir=rx" : "", NULL);
        g_autoptr(Pair) p = letters_new(fixture_config());

        g_test_message("%s", spec);
        add_fault(p->a.host, rx ? "drop,dir=rx" : "drop,dir=both,qp=1");
        add_fault(rx ? p->b.host : p->a.host, spec);
        p->a.host->tx.capacity = 1;
        send_letters(p, 6);
        EXPECT_LETTERS(p, effects[i].at_once);
        sim_advance(p->sim, 5 * DRV_MS);
        EXPECT_LETTERS(p, effects[i].after_5_ms);
        g_assert_cmpuint(DRV_REFUSALS(p->b.drv, BAD_ICRC), ==,
                         g_str_has_prefix(spec, "corrupt") ? 3 : 0);
    }
}

static char *survivors(const char *spec, unsigned resets)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Pair) p = NULL;

    config.loss_ppm = spec ? 0 : QHCA_PPM / 2;
    p = pair_new_on(2, config);
    /* The simulated host has another seed for each reset. */
    while (resets--) {
        qhca_reset(p->a.host->card);
        drv_start(p->a.drv, 1);
        p->a = end_new(p->a.host);
    }
    end_open_datagram(&p->a, QHCA_QP_UD);
    end_open_datagram(&p->b, QHCA_QP_UD);
    if (spec) {
        add_fault(p->a.host, spec);
    }
    send_letters(p, 26);
    return take_letters(p);
}

static bool same_survivors(const char *spec_a, const char *spec_b,
                           unsigned resets)
{
    g_autofree char *a = survivors(spec_a, 0);
    g_autofree char *b = survivors(spec_b, resets);

    g_assert_cmpuint(strlen(a), >, 4);
    g_assert_cmpuint(strlen(a), <, 22);
    return strcmp(a, b) == 0;
}

static void test_seeds(void)
{
    const char *unseeded = "drop,probability=0.5";
    const char *seeded = "drop,probability=50%,seed=1";

    g_assert_true(same_survivors(NULL, NULL, 0));
    g_assert_true(same_survivors(unseeded, unseeded, 0));
    g_assert_false(same_survivors(unseeded, unseeded, 1));
    g_assert_true(same_survivors(seeded, seeded, 1));
    g_assert_false(same_survivors(seeded, "drop,probability=50%,seed=2", 0));
}

static void test_one_qp(void)
{
    g_autoptr(Pair) p = pair_new_rc();
    DrvQp *victim = p->a.qp;
    QhcaFaultInfo info;

    add_fault_for(p->a.host, "drop,opcode=write-first,nth=1,qp",
                  victim->number);
    pair_reconnect(p);
    for (unsigned i = 0; i < 2; i++) {
        DrvQp *qp = i ? victim : p->a.qp;

        DRV_POST(qp, WRITE, .id = 1, .remote = drv_remote(p->b.mr, 0),
                 .sge = drv_sge(p->a.mr, 0, 3 * MTU));
        DRV_EXPECT(qp->send_cq, 1, SUCCESS);
        g_assert_true(qhca_fault_get(p->a.host->card, 0, &info));
        g_assert_cmpuint(info.hits, ==, i);
        g_assert_cmpint(info.spent, ==, i);
    }
    g_assert_cmpuint(DRV_REFUSALS(p->a.drv, INJECTED_FAULT), ==, 1);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, RETRANSMITTED_PACKETS), >, 0);
}

/* Posts UC WRITEs of 256 packets each. */
static Pair *flood(unsigned messages)
{
    struct qhca_qp_attr attr = drv_default_attr();
    Pair *p = pair_new();

    attr.path_mtu = 256;
    pair_connect(p, QHCA_QP_UC, attr);
    while (messages--) {
        drv_stage(p->a.qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE,
                                     .remote = drv_remote(p->b.mr, 0),
                                     .sge = drv_sge(p->a.mr, 0, MR_BYTES) });
    }
    return p;
}

static void test_held_frames_are_bounded(void)
{
    g_autoptr(Pair) p = flood(24);
    uint32_t id = add_fault(p->a.host, "delay,ms=1000");

    add_fault(p->b.host, "delay,dir=rx,ms=5000");
    drv_ring_sq(p->a.qp);
    sim_settle(p->sim);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, TX_PACKETS), ==, HELD_FRAMES);
    g_assert_cmpuint(p->a.host->tx.sent, ==, 0);

    g_assert_true(qhca_fault_remove(p->a.host->card, id, NULL));
    sim_settle(p->sim);
    g_assert_cmpuint(p->a.host->tx.sent, ==, 3 * (uint64_t)HELD_FRAMES);
    g_assert_cmpuint(DRV_COUNTER(p->b.drv, RX_WRITE_REQUESTS), ==, 16);
    sim_advance(p->sim, 5 * DRV_SECOND);
    g_assert_cmpuint(DRV_COUNTER(p->b.drv, RX_WRITE_REQUESTS), ==, 24);
}

static void test_held_frames_outlast_other_faults(void)
{
    g_autoptr(Pair) p = letters_new(fixture_config());
    uint32_t other = add_fault(p->a.host, "fail-command,command=alloc-pd");

    add_fault(p->a.host, "delay,ms=5,count=1");
    send_letters(p, 1);
    g_assert_true(qhca_fault_remove(p->a.host->card, other, NULL));
    sim_settle(p->sim);
    g_assert_cmpuint(p->a.host->tx.sent, ==, 0);
    sim_advance(p->sim, 5 * DRV_MS);
    EXPECT_LETTERS(p, "a");
}

static void test_held_frames_meet_changes(void)
{
    g_autoptr(Pair) p = letters_new(fixture_config());

    add_fault(p->b.host, "delay,dir=rx,ms=5");
    add_fault(p->a.host, "delay,ms=5,nth=2");
    send_letters(p, 2);
    install_secy(p->b.drv, 0, 1);
    set_own_gid(p->b.drv, 5, DRV_GID_IPV4, 0, 0);
    qhca_reset(p->a.host->card);
    drv_start(p->a.drv, 1);
    sim_advance(p->sim, DRV_SECOND);
    EXPECT_LETTERS(p, "");
    g_assert_cmpuint(p->a.host->tx.sent, ==, 1);
}

static void test_rate(void)
{
    g_autoptr(Pair) p = flood(8);

    add_fault(p->a.host, "rate,mbps=8");
    add_fault(p->a.host, "rate,mbps=80");
    drv_ring_sq(p->a.qp);
    sim_advance(p->sim, 100 * DRV_MS);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, TX_BYTES), >=, 99000);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, TX_BYTES), <=, 103000);
    qhca_fault_clear(p->a.host->card);
    sim_settle(p->sim);
    g_assert_cmpuint(DRV_COUNTER(p->b.drv, RX_WRITE_REQUESTS), ==, 8);
}

static void test_commands(void)
{
    g_autoptr(Pair) p = pair_new();
    struct qhca_cmd_object uar = { p->a.pd->uar };

    add_fault(p->a.host, "fail-command,command=alloc-pd,nth=2");
    add_fault(p->a.host, "hang-command,command=alloc-pd,nth=4");
    DRV_OK(DRV_MAKE(p->a.drv, ALLOC_PD, &uar, NULL));
    drv_xrcd_new(p->a.drv);
    DRV_REFUSED(DRV_MAKE(p->a.drv, ALLOC_PD, &uar, NULL), INJECTED_FAULT);
    DRV_OK(DRV_MAKE(p->a.drv, ALLOC_PD, &uar, NULL));
    g_assert_cmpuint(DRV_OBJECTS(p->a.drv, PD), ==, 3);
    DRV_REFUSED(DRV_MAKE(p->a.drv, ALLOC_PD, &uar, NULL), CARD_FATAL);
    qhca_reset(p->a.host->card);
    drv_start(p->a.drv, 1);
    drv_context_new(p->a.drv);
}

static void test_wqe(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    add_fault(p->a.host, "fail-wqe,nth=2,status=rem-access-err");
    pair_check_works(p);
    DRV_POST(p->a.qp, SEND, .id = 1);
    EXPECT_FAILURE(p->a.qp->send_cq, 1, REM_ACCESS_ERR, INJECTED_FAULT);
    EXPECT_STATE(p->a.qp, ERR);
}

static void test_rnr(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    add_fault_for(p->b.host, "rnr,count=3,qp", p->b.qp->number);
    pair_check_works(p);
    g_assert_cmpuint(DRV_REFUSALS(p->a.drv, RNR_NAK), ==, 3);
}

static void test_cq_overrun(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    add_fault_for(p->a.host, "cq-overrun,nth=2,cq", p->a.qp->send_cq->number);
    pair_check_works(p);
    DRV_POST(p->a.qp, WRITE, .id = 1);
    DRV_EXPECT_EVENT(p->a.drv, CQ_ERROR, p->a.qp->send_cq->number);
}

static void test_lost_interrupt(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    add_fault(p->a.host, "lose-interrupt,vector=1,nth=1");
    for (unsigned i = 0; i < 2; i++) {
        struct qhca_event event;

        drv_cq_arm(p->a.qp->send_cq, QHCA_ARM_ANY);
        pair_check_works(p);
        g_assert_cmpuint(p->a.host->interrupts[DRV_COMPLETION_EQ], ==, i);
        g_assert_true(drv_poll_event(p->a.drv, DRV_COMPLETION_EQ, &event));
    }
}

static void test_flap(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    add_fault(p->a.host, "flap,after-ms=10,ms=100,every-ms=1000,count=2");
    sim_advance(p->sim, 9 * DRV_MS);
    DRV_EXPECT_NO_EVENT(p->a.drv, QHCA_ASYNC_EQ);
    sim_advance(p->sim, DRV_MS);
    DRV_EXPECT_EVENT(p->a.drv, PORT_CHANGE, 0);
    pair_check_works(p);
    g_assert_cmpint(p->sim->now_ns, >=, 110 * DRV_MS);
    sim_advance(p->sim, 10 * DRV_SECOND);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, LINK_DOWNED), ==, 2);

    add_fault(p->a.host, "flap,ms=60000");
    sim_settle(p->sim);
    qhca_fault_clear(p->a.host->card);
    pair_check_works(p);
    g_assert_cmpuint(DRV_COUNTER(p->a.drv, LINK_DOWNED), ==, 3);
}

static bool is_fatal(const End *end)
{
    drv_settle(end->drv);
    return drv_reg_read(end->drv, QHCA_REG_STATUS) & QHCA_STATUS_FATAL;
}

static void test_fatal(void)
{
    g_autoptr(Pair) p = pair_new_rc();

    add_fault(p->a.host, "fatal,nth=2");
    pair_check_works(p);
    g_assert_false(is_fatal(&p->a));
    DRV_POST(p->a.qp, WRITE, .id = 1);
    g_assert_true(is_fatal(&p->a));

    add_fault(p->b.host, "fatal");
    g_assert_true(is_fatal(&p->b));
    qhca_reset(p->b.host->card);
    drv_start(p->b.drv, 2);
    sim_advance(p->sim, DRV_SECOND);
    g_assert_false(is_fatal(&p->b));
}

static void test_wrong_specs(void)
{
    static const char *const rows[][2] = {
        { "", "unknown fault ''; choose from: drop, *, corrupt-descriptor" },
        { "dorp,nth=1", "unknown fault 'dorp'; *" },
        { "drop,ms=1", "unknown drop parameter 'ms'; choose from: dir, qp, *" },
        { "drop,", "unknown drop parameter ''; *" },
        { "drop,dir=up", "unknown dir 'up'; choose from: tx, rx, both" },
        { "drop,opcode=wirte", "*'wirte'*write-first*" },
        { "drop,nth", "invalid nth ''; give a number from 1 to *" },
        { "drop,nth=0", "invalid nth '0'*" },
        { "drop,nth=-1", "invalid nth '-1'*" },
        { "drop,nth=1,nth=2", "'nth' is given twice" },
        { "drop,qp=0x1000000", "invalid qp '0x1000000'*" },
        { "drop,probability=2", "invalid probability '2'*" },
        { "drop,probability=nan", "invalid probability 'nan'*" },
        { "drop,probability=1x", "invalid probability '1x'*" },
        { "delay", "'delay' needs the parameter 'ms'" },
        { "rate,mbps=0", "invalid mbps '0'*" },
        { "fail-command,command=qp", "*'qp'*create-qp*" },
        { "fail-wqe,status=success", "*'success'*rem-access-err*" },
        { "flap,every-ms=10", "'every-ms' must be above 'ms'*" },
        { "fatal,nth=1,every-ms=10", "'every-ms' goes by the clock*" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_false(qhca_fault_check(rows[i][0], &error));
        if (!g_pattern_match_simple(rows[i][1], error->message)) {
            g_error("%s: %s", rows[i][0], error->message);
        }
    }
}

static void test_list(void)
{
    g_autoptr(Pair) p = pair_new();
    g_autofree char *zeroes = g_strnfill(QHCA_MAX_FAULT_SPEC, '0');
    g_autofree char *too_long = g_strconcat("drop,seed=", zeroes, NULL);
    QhcaCard *card = p->a.host->card;
    QhcaFaultInfo info;

    g_assert_cmpuint(qhca_fault_add(card, too_long, NULL), ==, 0);
    for (unsigned i = 1; i <= QHCA_MAX_FAULTS; i++) {
        g_assert_cmpuint(add_fault(p->a.host, "rnr"), ==, i);
    }
    g_assert_cmpuint(qhca_fault_add(card, "rnr", NULL), ==, 0);
    g_assert_true(qhca_fault_remove(card, 1, NULL));
    g_assert_false(qhca_fault_remove(card, 1, NULL));
    qhca_reset(card);
    g_assert_true(qhca_fault_get(card, 0, &info));
    g_assert_cmpuint(info.id, ==, 2);
    g_assert_cmpstr(info.spec, ==, "rnr");
    qhca_fault_clear(card);
    g_assert_false(qhca_fault_get(card, 0, &info));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/faults/effects/tx", NULL, test_effects);
    g_test_add_data_func("/faults/effects/rx", GUINT_TO_POINTER(1),
                         test_effects);
    g_test_add_func("/faults/seeds", test_seeds);
    g_test_add_func("/faults/one-qp", test_one_qp);
    g_test_add_func("/faults/held/bounded", test_held_frames_are_bounded);
    g_test_add_func("/faults/held/others",
                    test_held_frames_outlast_other_faults);
    g_test_add_func("/faults/held/changes", test_held_frames_meet_changes);
    g_test_add_func("/faults/rate", test_rate);
    g_test_add_func("/faults/commands", test_commands);
    g_test_add_func("/faults/wqe", test_wqe);
    g_test_add_func("/faults/rnr", test_rnr);
    g_test_add_func("/faults/cq-overrun", test_cq_overrun);
    g_test_add_func("/faults/lost-interrupt", test_lost_interrupt);
    g_test_add_func("/faults/flap", test_flap);
    g_test_add_func("/faults/fatal", test_fatal);
    g_test_add_func("/faults/wrong-specs", test_wrong_specs);
    g_test_add_func("/faults/list", test_list);
    return g_test_run();
}
