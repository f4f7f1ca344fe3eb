/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties that configure a card. */
#include "machine.h"

static void test_bad_values(void)
{
    static const char *const settings[] = {
        "max-qps=0",      "max-qps=many", "max-mrs=4294967297", "max-wrs=1000",
        "max-sges=31",    "srq=perhaps",  "loss=101",           "loss=-1",
        "duplicate=1%%",  "reorder=nan",  "reorder=",           "loss=0.00001",
        "seed=yesterday", "max-mice=3",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *setting = settings[i];
        g_autofree char *name = g_strndup(setting, strcspn(setting, "="));
        g_autofree char *arguments = g_strconcat(CARD0 ",", setting, NULL);
        g_autofree char *complaint = machine_refusal(arguments);

        /* QEMU's message starts with the option; look after that. */
        EXPECT_TEXT(strstr(complaint, setting) + strlen(setting), name);
    }
}

static void test_values_reach_the_card(void)
{
    g_autoptr(Machine) machine = machine_new(
        CARD0 ",max-qps=7,max-inline=64,xrc=off,loss=0.5%%,reorder=2" CARD1);
    Card *card = &machine->card[0];
    const struct qhca_caps *caps = &card->drv->caps;

    machine_start_drivers(machine);
    g_assert_cmpuint(caps->max_qps, ==, 7);
    g_assert_cmpuint(caps->max_inline, ==, 64);
    g_assert_cmphex(caps->features ^ machine->card[1].drv->caps.features, ==,
                    QHCA_FEATURE_XRC);
    EXPECT_TEXT(card_get(card, "loss"), "\"0.5%\"");
    EXPECT_TEXT(card_get(card, "reorder"), "\"2%\"");
    EXPECT_TEXT(card_set(card, "max-qps", "8"), "after it was realized");
}

static void test_mlx5_has_only_what_applies(void)
{
    g_autoptr(Machine) machine = machine_new(
        "-device qhca-mlx5,id=nic0,bus=slot0,max-qps=7,uc=off" CARD1);
    g_autofree char *complaint =
        machine_refusal("-device qhca-mlx5,bus=slot0,flush=on");

    EXPECT_TEXT(complaint, "Property 'qhca-mlx5.flush' not found");
    EXPECT_TEXT(card_get(&machine->card[0], "max-qps"), "7");
    EXPECT_TEXT(card_get(&machine->card[0], "uc"), "false");
}

static void test_lossy_link(void)
{
    g_autoptr(Machine) machine = machine_new(
        "-netdev hubport,id=wire0,hubid=0 -netdev hubport,id=wire1,hubid=0" CARD0
        ",netdev=wire0,seed=1,loss=2,duplicate=2,reorder=2" CARD1
        ",netdev=wire1");
    Drv *sender = machine->card[0].drv;
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(sender, machine->card[1].drv);
    pair_exercise(&pair);
    g_assert_cmpuint(DRV_COUNTER(sender, RETRANSMITTED_PACKETS), >, 0);
}

/* A QP's number and a key, before and after a reset. */
typedef struct Numbers {
    uint64_t first;
    uint64_t second;
} Numbers;

static uint64_t draw(Machine *machine)
{
    Drv *drv = machine->card[0].drv;
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(drv, drv);
    drv_reg_write(drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    return (uint64_t)pair.qp[0]->number << 32 | pair.mr[0]->key;
}

static Numbers numbers_with(const char *arguments)
{
    g_autoptr(Machine) machine = machine_new(CARD0 "%s", arguments);
    Numbers numbers;

    numbers.first = draw(machine);
    numbers.second = draw(machine);
    return numbers;
}

static void test_fresh_numbers(void)
{
    Numbers a = numbers_with("");
    Numbers b = numbers_with("");

    g_assert_cmphex(a.first, !=, b.first);
    g_assert_cmphex(a.first, !=, a.second);
}

static void test_seed_option(void)
{
    Numbers a = numbers_with(" -seed 1");
    Numbers b = numbers_with(" -seed 1");

    g_assert_cmpmem(&a, sizeof(a), &b, sizeof(b));
    g_assert_cmphex(a.first, !=, a.second);
    g_assert_cmphex(a.first, !=, numbers_with(" -seed 2").first);
}

static void test_seed_property(void)
{
    Numbers a = numbers_with(",seed=0");
    Numbers b = numbers_with(",seed=0");

    g_assert_cmpmem(&a, sizeof(a), &b, sizeof(b));
    g_assert_cmphex(a.first, !=, numbers_with(",seed=1").first);
    g_assert_cmphex(a.first, !=,
                    numbers_with(",seed=0,mac=02:00:00:00:00:07").first);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/props/bad-values", test_bad_values);
    g_test_add_func("/props/values-reach-the-card", test_values_reach_the_card);
    g_test_add_func("/props/mlx5", test_mlx5_has_only_what_applies);
    g_test_add_func("/props/lossy-link", test_lossy_link);
    g_test_add_func("/props/seed/fresh", test_fresh_numbers);
    g_test_add_func("/props/seed/option", test_seed_option);
    g_test_add_func("/props/seed/property", test_seed_property);
    return g_test_run();
}
