/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The loader of saved state. An input is a stream; see scene_try(). */
#include "../unit/scene.h"
#include "fuzz.h"

static Peer *the_scene(void)
{
    static Peer *scene;

    if (!scene) {
        scene = scene_new();
    }
    return scene;
}

static void run(const FuzzTarget *target, const uint8_t *data, size_t size)
{
    bool taken = scene_try(the_scene(), data, size);

    NARRATE("the stream was %s", taken ? "loaded" : "refused");
}

static void add_seed(const Peer *peer)
{
    g_autoptr(GBytes) stream = state_save(peer->card.host->card);

    fuzz_add_seed(g_bytes_get_data(stream, NULL), g_bytes_get_size(stream));
}

static void make_seeds(const FuzzTarget *target)
{
    g_autoptr(Peer) peer = peer_new_rc();
    End *end = &peer->card;

    add_seed(the_scene());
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

const FuzzTarget fuzz_state = {
    .name = "state",
    .run = run,
    .make_seeds = make_seeds,
};
