/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the card does for every host: seeds, properties, fault lists and the PCI
 * layout. Users depend on the values that are written out here.
 */
#include "fault_list.h"
#include "fixture.h"
#include "pci_layout.h"
#include "properties.h"
#include "seed.h"

static void expect_seed(QhcaSeedSource *source, const QhcaConfig *config,
                        const char *expected)
{
    g_autoptr(GString) hex = g_string_new(NULL);
    uint8_t seed[QHCA_SEED_BYTES];

    qhca_seed_next(source, config, seed);
    for (size_t i = 0; i < sizeof(seed); i++) {
        g_string_append_printf(hex, "%02x", seed[i]);
    }
    g_assert_cmpstr(hex->str, ==, expected);
}

/* SHA-256 of the MAC address and the little-endian value. */
static void test_given_seed(void)
{
    static const char first[] =
        "299b93b90b3e1fed736bef266c1248b44c7cc841f6e767bdd86aab229050aed9";
    QhcaSeedSource source = { .given = true, .value = 0x0102030405060708 };
    QhcaConfig config;

    qhca_config_init(&config);
    expect_seed(&source, &config, first);
    source.entropy[0] = 1;
    expect_seed(&source, &config, first);
    config.mac[5]++;
    expect_seed(
        &source, &config,
        "15a4c9c81551841212b211b09c4f5f64c6a34832fe93608083e6b467bb03502d");
}

/* SHA-256 of the entropy and a little-endian count. */
static void test_drawn_seed(void)
{
    QhcaSeedSource source = { 0 };
    QhcaConfig config;

    qhca_config_init(&config);
    for (size_t i = 0; i < sizeof(source.entropy); i++) {
        source.entropy[i] = i;
    }
    expect_seed(
        &source, &config,
        "a9d6e500293a88bd38cbe213d07ab71f8cb2258552072a01bdf1c40be527f4d0");
    expect_seed(
        &source, &config,
        "04ef472dd8b73b3f173309f3a009ee1699a5397553244fc06590c665345eeb45");
}

static void test_property_table(void)
{
    static const struct {
        const char *name;
        QhcaPropertyKind kind;
        uint32_t initial;
    } samples[] = {
        { "gid-twins", QHCA_PROPERTY_SWITCH, 0 },
        { "loss", QHCA_PROPERTY_PERCENT, 0 },
        { "max-uars", QHCA_PROPERTY_NUMBER, 1024 },
        { "max-message-size", QHCA_PROPERTY_NUMBER, 1U << 31 },
        { "min-ack-timeout-ms", QHCA_PROPERTY_NUMBER, 500 },
        { "uc", QHCA_PROPERTY_FEATURE, 1 },
        { "command-event", QHCA_PROPERTY_FEATURE, 1 },
    };
    QhcaConfig config;

    qhca_config_init(&config);
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        const QhcaProperty *property = qhca_property_find(samples[i].name);

        g_assert_cmpint(property->kind, ==, samples[i].kind);
        g_assert_cmpuint(qhca_property_get(property, &config), ==,
                         samples[i].initial);
    }
    g_assert_cmpint(qhca_property_find("mac")->kind, ==, QHCA_PROPERTY_MAC);
    g_assert_cmpint(qhca_property_find("seed")->kind, ==, QHCA_PROPERTY_SEED);
    g_assert_cmpint(qhca_property_find("fault")->kind, ==,
                    QHCA_PROPERTY_FAULTS);
    g_assert_null(qhca_property_find("max_qps"));

    /* No name occurs twice. */
    for (unsigned i = 0; qhca_property_at(i); i++) {
        const QhcaProperty *property = qhca_property_at(i);

        g_assert_true(qhca_property_find(property->name) == property);
        g_assert_cmpstr(property->help, !=, "");
    }
}

static void set(QhcaConfig *config, const char *name, uint32_t value)
{
    const QhcaProperty *property = qhca_property_find(name);

    qhca_property_set(property, config, value);
    g_assert_cmpuint(qhca_property_get(property, config), ==, value);
}

static void test_set_properties(void)
{
    QhcaConfig config;
    QhcaConfig expected;

    qhca_config_init(&config);
    set(&config, "max-qps", 7);
    set(&config, "loss", 1);
    set(&config, "duplicate", 2);
    set(&config, "reorder", 3);
    set(&config, "gid-twins", true);
    set(&config, "xrc", false);
    set(&config, "odp", false);
    set(&config, "odp", true);

    qhca_config_init(&expected);
    expected.max_qps = 7;
    expected.loss_ppm = 1;
    expected.duplicate_ppm = 2;
    expected.reorder_ppm = 3;
    expected.gid_twins = true;
    expected.features &= ~(uint64_t)QHCA_FEATURE_XRC;
    g_assert_cmpmem(&config, sizeof(config), &expected, sizeof(expected));
}

static void expect_error(GError **error, const char *message)
{
    g_assert_error(*error, QHCA_ERROR, QHCA_ERROR_INVALID);
    g_assert_cmpstr((*error)->message, ==, message);
    g_clear_error(error);
}

static void test_percentages(void)
{
    static const struct {
        const char *text;
        uint32_t ppm;
        const char *shown;
    } cases[] = {
        { "0", 0, "0%" },
        { "2", 20000, "2%" },
        { "0.5%", 5000, "0.5%" },
        { "100%", 1000000, "100%" },
        { "0.0001", 1, "0.0001%" },
        { "0.00014", 1, "0.0001%" },
        { "0.00016", 2, "0.0002%" },
        { "0.07", 700, "0.07%" },
        { "99.9999", 999999, "99.9999%" },
        { "1e-2", 100, "0.01%" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shown = qhca_percent_format(cases[i].ppm);
        uint32_t ppm = UINT32_MAX;

        g_assert_true(qhca_percent_parse(cases[i].text, &ppm, NULL));
        g_assert_cmpuint(ppm, ==, cases[i].ppm);
        g_assert_cmpstr(shown, ==, cases[i].shown);
    }
}

static void test_bad_percentages(void)
{
    static const char *const texts[] = {
        "",    "%",   "-1",  "101", "0.00001", "1e-999",
        "nan", "inf", "1%%", "1 ",  "5ppm",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *message = g_strdup_printf(
            "must be 0 or a percentage from 0.0001 to 100, not '%s'", texts[i]);
        GError *error = NULL;
        uint32_t ppm = 42;

        g_assert_false(qhca_percent_parse(texts[i], &ppm, &error));
        expect_error(&error, message);
        g_assert_cmpuint(ppm, ==, 42);
    }
}

static void expect_faults(const QhcaCard *card, const char *expected)
{
    g_autoptr(GString) specs = g_string_new(NULL);
    QhcaFaultInfo info;

    for (unsigned i = 0; qhca_fault_get(card, i, &info); i++) {
        g_string_append_printf(specs, "%s%s", i ? ";" : "", info.spec);
    }
    g_assert_cmpstr(specs->str, ==, expected);
}

static void test_add_and_remove_faults(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    QhcaCard *card = sim->host[0].card;
    GError *error = NULL;

    g_assert_true(qhca_fault_list_add(card, "rnr;drop", NULL));
    g_assert_false(qhca_fault_list_add(card, "", &error));
    expect_error(&error, "fault: the spec is empty");
    g_assert_false(qhca_fault_list_add(card, "drop;explode", &error));
    g_assert_true(g_pattern_match_simple("fault: *explode*", error->message));
    g_clear_error(&error);
    g_assert_false(qhca_fault_list_add(card, "drop;", NULL));
    expect_faults(card, "rnr;drop");

    g_assert_false(qhca_fault_list_remove(card, "first", &error));
    expect_error(&error, "clear-fault takes an id or 'all', not 'first'");
    g_assert_false(qhca_fault_list_remove(card, "4294967297", NULL));
    g_assert_false(qhca_fault_list_remove(card, "3", NULL));
    g_assert_true(qhca_fault_list_remove(card, "1", NULL));
    expect_faults(card, "drop");
    g_assert_true(qhca_fault_list_add(card, "rnr", NULL));
    g_assert_true(qhca_fault_list_remove(card, " +2", NULL));
    expect_faults(card, "rnr");
    g_assert_true(qhca_fault_list_remove(card, "all", NULL));
    expect_faults(card, "");
}

static void test_fault_limit(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    QhcaCard *card = sim->host[0].card;
    g_autofree char *pending = NULL;
    GError *error = NULL;

    for (unsigned i = 0; i < 62; i++) {
        g_assert_true(qhca_fault_list_add(card, "rnr", NULL));
    }
    g_assert_true(qhca_fault_list_append(&pending, "drop", &sim->host[0].config,
                                         card, NULL));
    g_assert_false(qhca_fault_list_append(&pending, "rnr;rnr",
                                          &sim->host[0].config, card, &error));
    expect_error(&error, "fault: a card holds at most 64");
    g_assert_true(qhca_fault_list_append(&pending, "rnr", &sim->host[0].config,
                                         card, NULL));

    g_assert_false(qhca_fault_list_add(card, "rnr;rnr;rnr", &error));
    expect_error(&error, "fault: a card holds at most 64");
    g_assert_true(qhca_fault_list_add(card, pending, NULL));
}

static void test_pending_faults(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    QhcaCard *card = sim->host[0].card;
    g_autofree char *pending = NULL;
    GError *error = NULL;

    g_assert_true(qhca_fault_list_append(&pending, "drop", &sim->host[0].config,
                                         NULL, NULL));
    g_assert_true(qhca_fault_list_append(&pending, "rnr;drop",
                                         &sim->host[0].config, NULL, NULL));
    g_assert_false(qhca_fault_list_append(&pending, "rnr;explode",
                                          &sim->host[0].config, NULL, NULL));
    g_assert_false(qhca_fault_list_append(&pending, "", &sim->host[0].config,
                                          NULL, &error));
    expect_error(&error, "fault: the spec is empty");
    g_assert_cmpstr(pending, ==, "drop;rnr;drop");

    g_assert_true(qhca_fault_list_add(card, "rnr", NULL));
    qhca_fault_list_drop_known(&pending, card);
    g_assert_cmpstr(pending, ==, "drop;drop");
    g_assert_true(qhca_fault_list_add(card, "drop", NULL));
    qhca_fault_list_drop_known(&pending, card);
    g_assert_null(pending);
}

static void expect_bar(const QhcaPciBar *bar, const char *name, uint64_t size,
                       bool prefetchable)
{
    g_assert_cmpstr(bar->name, ==, name);
    g_assert_cmphex(bar->size, ==, size);
    g_assert_cmpint(bar->prefetchable, ==, prefetchable);
    g_assert_true(bar->is_64bit);
    g_assert_true(bar->reaches_card);
    g_assert_cmpuint(bar->min_access_size, ==, 1);
    g_assert_cmpuint(bar->max_access_size, ==, 8);
}

static void test_pci_layout(void)
{
    QhcaConfig config;
    QhcaPciLayout layout;

    qhca_config_init(&config);
    qhca_pci_layout(&config, &layout);
    g_assert_cmphex(layout.vendor_id, ==, 0x1af4);
    g_assert_cmphex(layout.device_id, ==, 0x10f8);
    g_assert_cmphex(layout.subsystem_vendor_id, ==, 0x1af4);
    g_assert_cmphex(layout.subsystem_id, ==, 0x1100);
    g_assert_cmphex(layout.class_id, ==, 0x0200);
    g_assert_cmphex(layout.revision, ==, 1);
    expect_bar(&layout.bars[0], "qhca-regs", 0x4000, false);
    expect_bar(&layout.bars[2], "qhca-uar", 64 << 20, true);
    expect_bar(&layout.bars[4], "qhca-dm", 1 << 20, true);
    g_assert_cmpuint(layout.msix.vectors, ==, 16);
    g_assert_cmphex(layout.msix.cap_offset, ==, 0x40);
    g_assert_cmpuint(layout.msix.bar, ==, 0);
    g_assert_cmphex(layout.msix.table_offset, ==, 0x2000);
    g_assert_cmphex(layout.msix.pba_offset, ==, 0x3000);
    g_assert_cmphex(layout.express_cap_offset, ==, 0x80);
}

static void expect_bar_sizes(const QhcaConfig *config, uint64_t uar,
                             uint64_t dm)
{
    const uint64_t sizes[QHCA_PCI_NUM_BARS] = { 0x4000, 0, uar, 0, dm, 0 };
    g_autoptr(Sim) sim = sim_new(1, config, 1);
    QhcaPciLayout layout;

    qhca_pci_layout(config, &layout);
    for (unsigned bar = 0; bar < QHCA_PCI_NUM_BARS; bar++) {
        g_assert_cmphex(layout.bars[bar].size, ==, sizes[bar]);
        g_assert_cmphex(qhca_bar_size(sim->host[0].card, bar), ==, sizes[bar]);
    }
}

static void test_bar_sizes(void)
{
    QhcaConfig config;

    qhca_config_init(&config);
    config.max_uars = 1;
    config.dm_kib = 64;
    expect_bar_sizes(&config, 0x10000, 0x10000);
    config.max_uars = 16384;
    config.dm_kib = 65536;
    expect_bar_sizes(&config, 1 << 30, 64 << 20);
    config.max_uars = 3;
    config.features &= ~(uint64_t)QHCA_FEATURE_DEVICE_MEMORY;
    expect_bar_sizes(&config, 0x40000, 0);
}

static void test_send_doorbell(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 1);
    const QhcaCard *card = sim->host[0].card;

    g_assert_true(qhca_is_send_doorbell(card, 2, 0));
    g_assert_true(qhca_is_send_doorbell(card, 2, 0x30000));
    g_assert_false(qhca_is_send_doorbell(card, 2, 0x30008));
    g_assert_false(qhca_is_send_doorbell(card, 0, 0));
    g_assert_false(qhca_is_send_doorbell(card, 4, 0));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hosts/seed/given", test_given_seed);
    g_test_add_func("/hosts/seed/drawn", test_drawn_seed);
    g_test_add_func("/hosts/properties/table", test_property_table);
    g_test_add_func("/hosts/properties/set", test_set_properties);
    g_test_add_func("/hosts/percent/good", test_percentages);
    g_test_add_func("/hosts/percent/bad", test_bad_percentages);
    g_test_add_func("/hosts/faults/add-and-remove", test_add_and_remove_faults);
    g_test_add_func("/hosts/faults/limit", test_fault_limit);
    g_test_add_func("/hosts/faults/pending", test_pending_faults);
    g_test_add_func("/hosts/pci/layout", test_pci_layout);
    g_test_add_func("/hosts/pci/bar-sizes", test_bar_sizes);
    g_test_add_func("/hosts/pci/send-doorbell", test_send_doorbell);
    return g_test_run();
}
