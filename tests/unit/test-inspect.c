/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading a long table, page by page. */
#include <sanitizer/asan_interface.h>

#include "fixture.h"
#include "inspect/inspect.h"
#include "core/table.h"

#define ROWS (3 * QHCA_INSPECT_MAX_ROWS + 100)

static unsigned table_named(const char *name)
{
    unsigned table = 0;

    while (!g_str_equal(qhca_inspect_name(table), name)) {
        table++;
    }
    return table;
}

/* Appends the value of each field of this name. */
static void collect(GArray *values, const char *json, const char *name)
{
    g_autofree char *key = g_strdup_printf("\"%s\":", name);

    while ((json = strstr(json, key))) {
        uint32_t value;

        json += strlen(key);
        value = g_ascii_strtoull(json, NULL, 10);
        g_array_append_val(values, value);
    }
}

static void expect_total(const char *json, unsigned total)
{
    g_autofree char *end = g_strdup_printf("\"total\":%u}", total);

    g_assert_true(g_str_has_suffix(json, end));
}

/* The sanitizer stops a page that so much as looks at another's object. */
static void test_page_visits_only_its_rows(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GPtrArray) all = NULL;
    QhcaCard *card = p->a.host->card;

    for (unsigned i = 0; i < ROWS; i++) {
        DRV_OK(
            drv_cmd_on(p->a.drv, QHCA_CMD_FREE_XRCD, drv_xrcd_new(p->a.drv)));
        drv_xrcd_new(p->a.drv);
    }
    all = qhca_table_list(card, QHCA_OBJECT_XRCD);
    for (unsigned first = 0; first < ROWS + QHCA_INSPECT_MAX_ROWS;
         first += QHCA_INSPECT_MAX_ROWS) {
        g_autofree char *json = NULL;

        for (unsigned i = 0; i < ROWS; i++) {
            if (i - first >= QHCA_INSPECT_MAX_ROWS) {
                ASAN_POISON_MEMORY_REGION(all->pdata[i], sizeof(QhcaXrcd));
            }
        }
        json = qhca_inspect(card, table_named("xrcd"), first);
        for (unsigned i = 0; i < ROWS; i++) {
            ASAN_UNPOISON_MEMORY_REGION(all->pdata[i], sizeof(QhcaXrcd));
        }
        collect(seen, json, "xrcd");
        expect_total(json, ROWS);
    }
    g_assert_cmpuint(seen->len, ==, ROWS);
    for (unsigned i = 0; i < ROWS; i++) {
        uint32_t number = g_array_index(seen, uint32_t, i);

        g_assert_true(qhca_table_find(card, QHCA_OBJECT_XRCD, number) ==
                      all->pdata[i]);
        g_assert_true(!i || number > g_array_index(seen, uint32_t, i - 1));
    }
}

/* Groups of seven members straddle the pages. */
static void test_members_of_groups(void)
{
    g_autoptr(Pair) p = pair_new_on(1, fixture_config());
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    uint32_t qpns[7];

    for (size_t i = 0; i < G_N_ELEMENTS(qpns); i++) {
        qpns[i] =
            drv_qp_new(p->a.pd, (DrvQpInit){ .type = QHCA_QP_UD })->number;
    }
    for (unsigned i = 0; i < ROWS; i++) {
        unsigned group = i / G_N_ELEMENTS(qpns);
        struct qhca_cmd_mcast join = {
            .qpn = qpns[i % G_N_ELEMENTS(qpns)],
            .group = { 0xff, 0x0e, [14] = group >> 8, group },
        };

        DRV_OK(DRV_CMD(p->a.drv, ATTACH_MCAST, &join));
    }
    for (unsigned first = 0; first < ROWS; first += QHCA_INSPECT_MAX_ROWS) {
        g_autofree char *json =
            qhca_inspect(p->a.host->card, table_named("mcast"), first);

        collect(seen, json, "qp");
        expect_total(json, ROWS);
    }
    g_assert_cmpuint(seen->len, ==, ROWS);
    for (unsigned i = 0; i < ROWS; i++) {
        g_assert_cmpuint(g_array_index(seen, uint32_t, i), ==,
                         qpns[i % G_N_ELEMENTS(qpns)]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/inspect/page-visits-only-its-rows",
                    test_page_visits_only_its_rows);
    g_test_add_func("/inspect/members-of-groups", test_members_of_groups);
    return g_test_run();
}
