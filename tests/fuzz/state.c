/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The loader of saved state. An input is a stream; see scene_try(). */
#include "../unit/mlx5-scene.h"
#include "face.h"

static Peer *the_scene(const FuzzFace *face)
{
    static Peer *scene;

    if (!scene) {
        scene = face == &fuzz_mlx5 ? &mlx_scene_new()->peer : scene_new();
    }
    return scene;
}

static void run(const FuzzTarget *target, const uint8_t *data, size_t size)
{
    bool taken =
        scene_try_with(the_scene(target->face), data, size,
                       target->face == &fuzz_mlx5 ? mlx_scene_prod : NULL);

    NARRATE("the stream was %s", taken ? "loaded" : "refused");
}

static void add_seed(const Peer *peer)
{
    g_autoptr(GBytes) stream = state_save(peer->card.host->card);

    fuzz_add_seed(g_bytes_get_data(stream, NULL), g_bytes_get_size(stream));
}

static void make_native_seeds(void)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *end = &peer->card;

    add_seed(peer);
    DRV_POST(end->qp, SEND, .inline_data = "inline", .inline_length = 6);
    DRV_POST(end->qp, READ, .sge = drv_sge(end->mr, 0, 2 * MTU));
    peer_ack(peer, ROCE_SYNDROME_RNR, DRV_PSN);
    add_seed(peer);

    peer_reconnect(peer, leftover_qp_init(), drv_default_attr());
    fail_before_leftovers(peer->sim, end->qp);
    DRV_OK(drv_qp_move(end->qp, QHCA_QPS_RTS));
    add_seed(peer);
}

/* Short streams, in which more of the mutations meet each field. */
static void make_mlx5_seeds(void)
{
    g_autoptr(Sim) sim = mlx_sim_new(fixture_config());
    Peer peer = { sim, { .host = sim->host } };
    Nic nic;

    add_seed(&peer);
    sim_start(sim);
    nic_open(&nic, sim->host);
    add_seed(&peer);
}

static void make_seeds(const FuzzTarget *target)
{
    add_seed(the_scene(target->face));
    if (target->face == &fuzz_mlx5) {
        make_mlx5_seeds();
    } else {
        make_native_seeds();
    }
}

const FuzzTarget fuzz_state = {
    .name = "state",
    .run = run,
    .make_seeds = make_seeds,
};
