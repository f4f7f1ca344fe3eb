/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looking into a card, breaking it and tracing it, through the monitor. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "machine.h"
#include "qhca/macsec.h"

static const char *table(Card *card, const char *name)
{
    g_autofree char *property = g_strconcat("inspect-", name, NULL);

    return card_get(card, property);
}

static void expect_number(const char *json, const char *name, uint64_t value)
{
    g_autofree char *pattern =
        g_strdup_printf("\"%s\": %" G_GUINT64_FORMAT "[,}]", name, value);

    if (!g_regex_match_simple(pattern, json, 0, 0)) {
        g_error("no %s in: %s", pattern, json);
    }
}

static void test_tables(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];
    Drv *drv = card->drv;
    struct qhca_cmd_mcast join = { .group = { 0xff, 0x0e, [15] = 1 } };
    Pair pair;
    DrvPd *pd;

    EXPECT_TEXT(table(card, "card"), "\"state\": \"reset\"");
    EXPECT_TEXT(table(card, "qp"), "\"rows\": []");
    machine_start_drivers(machine);
    pair = pair_new(drv, drv);
    pd = pair.qp[0]->pd;
    pair_exercise(&pair);
    join.qpn = drv_qp_new(pd, (DrvQpInit){ .type = QHCA_QP_UD })->number;
    DRV_OK(DRV_CMD(drv, ATTACH_MCAST, &join));

    EXPECT_TEXT(table(card, "card"), "\"state\": \"enabled\"");
    expect_number(table(card, "qp"), "dest_qpn", pair.qp[1]->number);
    expect_number(table(card, "qp"), "sq_completed", 4);
    EXPECT_TEXT(table(card, "qp"), "\"dest_gid\": \"::ffff:10.0.0.1\"");
    expect_number(table(card, "cq"), "producer", 4);
    expect_number(table(card, "mr"), "key", pair.mr[0]->key);
    EXPECT_TEXT(table(card, "mr"), "\"iova\": \"0x7f00000003e8\"");
    EXPECT_TEXT(table(card, "mr"), "\"remote-atomic\", \"mw-bind\"]");
    expect_number(table(card, "pd"), "pd", pd->number);
    expect_number(table(card, "uar"), "total", 2);
    expect_number(table(card, "eq"), "total", 2);
    expect_number(table(card, "mcast"), "qp", join.qpn);
    EXPECT_TEXT(table(card, "gid"), "\"gid\": \"fd00::1\"");

    drv_mw_new(pd, 2);
    expect_number(table(card, "mw"), "type", 2);
    drv_srq_new(pd, 3, drv_xrcd_new(drv), pair.qp[0]->send_cq);
    expect_number(table(card, "srq"), "entries", 8);
    expect_number(table(card, "xrcd"), "total", 1);
    drv_ah_new(pd, drv_av(7, DRV_GID_IPV6));
    EXPECT_TEXT(table(card, "ah"), "\"dest_mac\": \"02:00:00:00:00:07\"");
    drv_dm_new(pd, 100);
    expect_number(table(card, "dm"), "length", 100);
    EXPECT_TEXT(table(card, "dm"), "[\"offset\", \"uar\", \"length\"]");
}

static void test_long_table_comes_in_pages(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];
    g_autofree char *first = NULL;
    uint32_t highest = 0;

    machine_start_drivers(machine);
    for (int i = 0; i < 1025; i++) {
        uint32_t number = drv_xrcd_new(card->drv);

        highest = MAX(highest, number);
    }
    first = g_strdup_printf("\"rows\": [{\"xrcd\": %u}]", highest);
    card_set(card, "inspect-offset", "1024");
    EXPECT_TEXT(table(card, "xrcd"), first);
    g_free(first);
    first = g_strdup_printf("\"xrcd\": %u}", highest);
    g_assert_null(strstr(table(card, "xrcd"), first));
    expect_number(table(card, "xrcd"), "total", 1025);
    card_set(card, "inspect-offset", "4294967295");
    EXPECT_TEXT(table(card, "xrcd"), "\"rows\": []");
}

static char *macsec_table_with_key(Card *card, uint8_t byte)
{
    struct qhca_cmd_set_secy secy = { .mac = { 2 }, .key_length = 32 };
    struct qhca_cmd_set_sa sa = { .path.level = QHCA_MACSEC_TX_SA,
                                  .next_pn = 77,
                                  .flags = QHCA_SA_SET_KEY | QHCA_SA_SET_PN };

    memset(sa.key, byte, sizeof(sa.key));
    DRV_OK(DRV_CMD(card->drv, SET_SECY, &secy));
    DRV_OK(DRV_CMD(card->drv, SET_SA, &sa));
    return g_strdup(table(card, "macsec"));
}

static void test_keys_stay_secret(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0 CARD1);
    g_autofree char *one = NULL;
    g_autofree char *other = NULL;

    machine_start_drivers(machine);
    one = macsec_table_with_key(&machine->card[0], 0x11);
    other = macsec_table_with_key(&machine->card[1], 0xee);
    expect_number(one, "next_pn", 77);
    g_assert_cmpstr(one, ==, other);
}

static void test_refusals(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];

    machine_start_drivers(machine);
    for (uint32_t number = 1; number <= 300; number++) {
        drv_cmd_on(card->drv, QHCA_CMD_DESTROY_CQ, number);
    }
    drv_cmd_on(card->drv, QHCA_CMD_DESTROY_CQ, 300);
    drv_reg_write(card->drv, QHCA_REG_RESET, QHCA_RESET_CARD);

    expect_number(table(card, "refusals"), "total", 256);
    expect_number(table(card, "refusals"), "serial", 45);
    expect_number(table(card, "refusals"), "count", 2);
    EXPECT_TEXT(table(card, "refusals"), "there is no CQ 0x12c");
    expect_number(table(card, "counters"), "value", 301);
}

static void test_faults(void)
{
    g_autoptr(Machine) machine = machine_new(
        CARD0 ",fault=fail-command,,command=alloc-xrcd,,nth=2;drop");
    Card *card = &machine->card[0];
    uint64_t target = drv_mem_alloc(card->drv, 4, 4);

    machine_start_drivers(machine);
    drv_xrcd_new(card->drv);
    DRV_REFUSED(drv_cmd_make(card->drv, QHCA_CMD_ALLOC_XRCD, NULL, 0, NULL),
                INJECTED_FAULT);
    expect_number(table(card, "faults"), "hits", 1);

    EXPECT_TEXT(card_set(card, "fault", "'fatal;drip'"), "'drip'");
    EXPECT_TEXT(card_set(card, "fault", "''"), "empty");
    EXPECT_TEXT(card_set(card, "clear-fault", "'first'"), "'first'");
    EXPECT_TEXT(card_set(card, "clear-fault", "'99'"), "99");
    expect_number(table(card, "faults"), "total", 2);
    card_set(card, "clear-fault", "'1'");
    expect_number(table(card, "faults"), "total", 1);
    card_set(card, "clear-fault", "'all'");
    expect_number(table(card, "faults"), "total", 0);

    card_route_vector(card, QHCA_ASYNC_EQ, target, 1);
    card_set(card, "fault", "'fatal'");
    machine_advance(machine, DRV_MS);
    g_assert_true(drv_reg_read(card->drv, QHCA_REG_STATUS) & QHCA_STATUS_FATAL);
    g_assert_cmpuint(machine_read(machine, target, 4), ==, 1);
}

static void test_bad_fault_stops_qemu(void)
{
    g_autofree char *complaint =
        machine_refusal(CARD0 ",fault=drop,,sometimes");

    EXPECT_TEXT(complaint, "'sometimes'");
    EXPECT_TEXT(complaint, "probability");
}

static void test_trace_events(void)
{
    static const char *const events[] = {
        "command",    "doorbell", "wqe",       "packet_tx", "packet_rx",
        "completion", "event",    "interrupt", "refusal",
    };
    g_autofree char *path = NULL;
    g_autofree char *log = NULL;
    Machine *machine;
    Pair pair;

    close(g_file_open_tmp("qhca-trace-XXXXXX", &path, NULL));
    machine = machine_new("-trace qhca_* -D '%s'" CARD0, path);
    machine_start_drivers(machine);
    pair = pair_new(machine->card[0].drv, machine->card[0].drv);
    drv_cq_arm(pair.qp[0]->send_cq, QHCA_ARM_ANY);
    pair_post_write(&pair, 1);
    pair_expect_write(&pair, 1);
    drv_cmd_on(machine->card[0].drv, QHCA_CMD_DESTROY_CQ, 1);
    machine_free(machine);

    g_assert_true(g_file_get_contents(path, &log, NULL, NULL));
    g_unlink(path);
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        g_autofree char *start = g_strdup_printf("qhca_%s nic0: ", events[i]);

        EXPECT_TEXT(log, start);
    }
}

/* What QEMU logs with these items on, when a guest reads a register wrongly. */
static char *log_of_bad_read(const char *items)
{
    g_autofree char *path = NULL;
    char *log = NULL;
    Machine *machine;

    close(g_file_open_tmp("qhca-log-XXXXXX", &path, NULL));
    machine = machine_new("-d %s -D '%s'" CARD0, items, path);
    machine_read(machine, card_bar(&machine->card[0], QHCA_BAR_REGS), 2);
    machine_free(machine);

    g_assert_true(g_file_get_contents(path, &log, NULL, NULL));
    g_unlink(path);
    return log;
}

static void test_guest_errors(void)
{
    g_autofree char *on = log_of_bad_read("guest_errors");
    g_autofree char *off = log_of_bad_read("unimp");

    EXPECT_TEXT(on, "nic0: bad_register: cannot read 2 bytes at 0x0 of BAR 0");
    g_assert_null(strstr(off, "nic0"));
}

static uint64_t looped_packets(Card *card)
{
    const char *row = strstr(table(card, "counters"), "\"loopback_packets\"");

    while (*row != '{') {
        row--;
    }
    return g_ascii_strtoull(strstr(row, "\"value\":") + strlen("\"value\":"),
                            NULL, 10);
}

/* One large page, over and over. */
static DrvMr *long_region(DrvPd *pd, uint32_t length)
{
    DrvBuf *buf = drv_own(pd->drv, sizeof(*buf));
    uint64_t page = drv_mem_alloc(pd->drv, 1 << 21, 1 << 21);

    *buf = (DrvBuf){ pd->drv, length, .page_shift = 21, .count = length >> 21 };
    buf->pages = drv_own(pd->drv, buf->count * sizeof(*buf->pages));
    for (uint32_t i = 0; i < buf->count; i++) {
        buf->pages[i] = page;
    }
    return drv_mr_register(pd, buf, DRV_ACCESS_ALL);
}

static void test_answers_within_a_long_message(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];
    uint32_t length = 1U << 31;
    uint64_t message_packets = length / drv_default_attr().path_mtu;
    uint64_t before;
    uint64_t step;
    DrvWr wr = { .opcode = QHCA_WQE_WRITE };
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(card->drv, card->drv);
    wr.sge = drv_sge(long_region(pair.qp[0]->pd, length), 0, length);
    wr.remote = drv_remote(long_region(pair.qp[1]->pd, length), 0);
    /* Enough that a test which loses its CPU still finds one under way. */
    for (int i = 0; i < 100; i++) {
        drv_stage(pair.qp[0], &wr);
    }
    drv_ring_sq(pair.qp[0]);
    do {
        before = looped_packets(card);
        step = looped_packets(card) - before;
        g_assert_cmpuint(step, >, 0);
    } while (step > message_packets / 16);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/monitor/tables", test_tables);
    g_test_add_func("/monitor/pages", test_long_table_comes_in_pages);
    g_test_add_func("/monitor/keys-stay-secret", test_keys_stay_secret);
    g_test_add_func("/monitor/long-message",
                    test_answers_within_a_long_message);
    g_test_add_func("/monitor/refusals", test_refusals);
    g_test_add_func("/monitor/faults", test_faults);
    g_test_add_func("/monitor/bad-fault-stops-qemu", test_bad_fault_stops_qemu);
    g_test_add_func("/monitor/trace-events", test_trace_events);
    g_test_add_func("/monitor/guest-errors", test_guest_errors);
    return g_test_run();
}
