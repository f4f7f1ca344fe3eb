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
        total.losses += result.losses;
        total.page_faults += result.page_faults;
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

    g_assert_cmpuint(run_seeds(options, 15).retransmitted, >, 0);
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

static void test_xrc(void)
{
    ModelOptions options = { 0, 0, 5, 5, 5, .xrc = true };

    g_assert_cmpuint(run_seeds(options, 5).retransmitted, >, 0);
}

static void test_on_demand(void)
{
    ModelOptions options = { 0, 0, 5, 5, 5, .on_demand = true };

    g_assert_cmpuint(run_seeds(options, 10).page_faults, >, 0);
}

static void test_page_storm(void)
{
    ModelOptions options = { .on_demand = true, .page_storm = true };
    ModelResult total = run_seeds(options, 16);

    g_assert_cmpuint(total.page_faults, >, 16 * REQUESTS);
    g_assert_cmpuint(total.losses, ==, 0);
    options.xrc = true;
    g_assert_cmpuint(run_seeds(options, 8).losses, ==, 0);
}

static void test_marks(void)
{
    run_seeds((ModelOptions){ 0, 0, 5, 5, 5, .mark_percent = 20 }, 5);
}

/* The links and QPs of the tests above, between an mlx5 card and this @peer. */
static void test_mlx5(const void *peer)
{
    const ModelOptions kinds[] = {
        { 0 },
        { .duplicate_percent = 30, .reorder_percent = 15 },
        { 0, 0, 5, 5, 5 },
        { 0, 0, 5, 5, 5, .xrc = true },
        { 0, 0, 5, 5, 5, .mark_percent = 20 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        ModelOptions options = kinds[i];
        ModelResult total;

        options.faces[0] = QHCA_FACE_MLX5;
        options.faces[1] = GPOINTER_TO_UINT(peer);
        total = run_seeds(options, options.loss_percent ? 4 : 2);
        g_assert_true(total.retransmitted || !options.loss_percent);
    }
}

static unsigned traced_kinds;

static void note_kind(SimHost *host, QhcaTraceKind kind, const char *text)
{
    g_assert_cmpuint(strlen(text), >, 0);
    traced_kinds |= 1U << kind;
}

static void start_tracing(Sim *sim, void *data)
{
    sim->host[0].hooks.trace = note_kind;
}

static void test_tracing_changes_nothing(void)
{
    ModelOptions options = { 1, REQUESTS, 5, 5, 5, .on_demand = true };
    uint64_t digest = model_run(&options).digest;

    options.between_steps = start_tracing;
    g_assert_cmphex(model_run(&options).digest, ==, digest);
    g_assert_cmphex(traced_kinds, ==, (2U << QHCA_TRACE_REFUSAL) - 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lossy/clean", test_clean);
    g_test_add_func("/lossy/bad-link", test_bad_link);
    g_test_add_func("/lossy/no-loss-much-disorder", test_no_loss_much_disorder);
    g_test_add_func("/lossy/reproducible", test_reproducible);
    g_test_add_func("/lossy/xrc", test_xrc);
    g_test_add_func("/lossy/on-demand", test_on_demand);
    g_test_add_func("/lossy/page-storm", test_page_storm);
    g_test_add_func("/lossy/marks", test_marks);
    g_test_add_data_func("/lossy/mlx5", GUINT_TO_POINTER(QHCA_FACE_MLX5),
                         test_mlx5);
    g_test_add_data_func("/lossy/mlx5-against-native",
                         GUINT_TO_POINTER(QHCA_FACE_NATIVE), test_mlx5);
    g_test_add_func("/lossy/tracing-changes-nothing",
                    test_tracing_changes_nothing);
    return g_test_run();
}
