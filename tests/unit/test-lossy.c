/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The property test of model.h. QHCA_SEEDS=FIRST:COUNT runs other seeds. */
#include <stdio.h>

#include "model.h"

#define REQUESTS 100

static ModelResult run_seeds(ModelOptions options, unsigned count)
{
    const char *range = g_getenv("QHCA_SEEDS");
    ModelResult total = { 0 };
    unsigned first = 1;

    g_assert_true(!range || sscanf(range, "%u:%u", &first, &count) == 2);
    options.requests = REQUESTS;
    for (options.seed = first; options.seed < first + count; options.seed++) {
        ModelResult result;

        g_test_message("seed %u", options.seed);
        result = model_run(&options);
        g_assert_cmpuint(result.completions, >, REQUESTS);
        total.retransmitted += result.retransmitted;
    }
    return total;
}

static void test_clean(void)
{
    run_seeds((ModelOptions){ 0 }, 5);
}

static void test_bad_link(void)
{
    ModelOptions options = { .loss_percent = 5,
                             .duplicate_percent = 5,
                             .reorder_percent = 5 };

    g_assert_cmpuint(run_seeds(options, 25).retransmitted, >, 0);
}

static void test_no_loss_much_disorder(void)
{
    run_seeds((ModelOptions){ .duplicate_percent = 30, .reorder_percent = 15 },
              5);
}

static void test_reproducible(void)
{
    ModelOptions options = { 1, REQUESTS, 5, 5, 5 };
    uint64_t digest = model_run(&options).digest;

    g_assert_cmphex(model_run(&options).digest, ==, digest);
    options.seed++;
    g_assert_cmphex(model_run(&options).digest, !=, digest);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lossy/clean", test_clean);
    g_test_add_func("/lossy/bad-link", test_bad_link);
    g_test_add_func("/lossy/no-loss-much-disorder", test_no_loss_much_disorder);
    g_test_add_func("/lossy/reproducible", test_reproducible);
    return g_test_run();
}
