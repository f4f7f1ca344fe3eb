/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stream of an mlx5 card: stored, foreign and damaged ones.
 * QHCA_SEEDS=FIRST:COUNT damages it in other ways.
 */
#include <stdio.h>

#include "mlx5-scene.h"

#define STORED_STREAM "state-mlx5-v" G_STRINGIFY(QHCA_STATE_VERSION) ".bin"
#define STRIDE 61
#define CORRUPTIONS_PER_SEED 100

static void test_other_face(void)
{
    g_autoptr(Pair) mlx5 = mlx_pair_new(QHCA_QP_RC);
    g_autoptr(Pair) native = pair_new_rc();
    Pair *pairs[] = { mlx5, native };

    for (unsigned i = 0; i < 2; i++) {
        g_autoptr(GBytes) stream = state_save(pairs[!i]->a.host->card);
        g_autoptr(GError) error = NULL;
        QhcaCard *card = pairs[i]->a.host->card;

        g_assert_false(state_load(card, stream, QHCA_LOAD_HANDOVER, &error));
        g_assert_cmpstr(error->message, ==,
                        "the state was saved by a card with another face");
        qhca_set_paused(card, false);
        pair_check_works(pairs[i]);
    }
}

static void test_truncated(void)
{
    g_autoptr(MlxScene) scene = mlx_scene_new();

    scene_check_truncated(&scene->peer, STRIDE, mlx_scene_prod);
}

/* Most of a stream is zeroes that nothing reads, so aim near what is not. */
static void corrupt(GRand *rand, GByteArray *stream)
{
    int last = (int)stream->len - 8;
    uint8_t *at;

    do {
        at = stream->data + g_rand_int_range(rand, 0, last);
    } while (qhca_is_zero(at, 8));
    switch (g_rand_int_range(rand, 0, 4)) {
    case 0:
        memmove(at, stream->data + g_rand_int_range(rand, 0, last), 4);
        break;
    case 1:
        *at = g_rand_int_range(rand, -1, 9);
        break;
    default:
        *at ^= 1 << g_rand_int_range(rand, 0, 8);
        break;
    }
}

static void test_corrupted(void)
{
    g_autoptr(MlxScene) scene = mlx_scene_new();
    g_autoptr(GBytes) sound = state_save(scene->nic.host->card);
    const char *range = g_getenv("QHCA_SEEDS");
    unsigned first = 1, count = 5;
    unsigned outcomes[2] = { 0 };

    g_assert_true(!range || sscanf(range, "%u:%u", &first, &count) == 2);
    for (unsigned seed = first; seed < first + count; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);

        g_test_message("seed %u", seed);
        for (unsigned i = 0; i < CORRUPTIONS_PER_SEED; i++) {
            g_autoptr(GByteArray) stream =
                g_bytes_unref_to_array(g_bytes_ref(sound));

            do {
                corrupt(rand, stream);
            } while (g_rand_boolean(rand));
            outcomes[scene_try_with(&scene->peer, stream->data, stream->len,
                                    mlx_scene_prod)]++;
        }
    }
    g_test_message("%u refused, %u taken", outcomes[false], outcomes[true]);
    g_assert_true(outcomes[false] && outcomes[true]);
}

static void test_format_is_unchanged(void)
{
    g_autoptr(MlxScene) scene = mlx_scene_new();

    state_check_format(scene->nic.host->card, STORED_STREAM);
}

/* Without its RAM, only what lies in the card itself can be asked for. */
static void test_version_3(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    g_autoptr(GBytes) stream = state_read_stored("state-mlx5-v3.bin");
    NicFrame dropped = nic_frame((NicPacket){ .dest_port = SCENE_PORT + 2 });
    SimHost *host = sim->host;

    state_must_load(host->card, stream, QHCA_LOAD_HANDOVER);
    g_assert_cmpuint(qhca_table_count(host->card, QHCA_OBJECT_QP), ==, 11);
    /* If objects grew dearer, a card that was at a limit would not load. */
    g_assert_cmpuint(card_memory(host), ==, 98176);
    qhca_set_paused(host->card, false);
    EXPECT_REFUSAL(host, ETH_FILTERED,
                   sim_inject(host, dropped.bytes, dropped.length));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mlx5-stream/other-face", test_other_face);
    g_test_add_func("/mlx5-stream/truncated", test_truncated);
    g_test_add_func("/mlx5-stream/corrupted", test_corrupted);
    g_test_add_func("/mlx5-stream/format-is-unchanged",
                    test_format_is_unchanged);
    g_test_add_func("/mlx5-stream/version-3", test_version_3);
    return g_test_run();
}
