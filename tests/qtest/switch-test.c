/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A shared-memory link with two peers, both played by the test. */
#include <sys/socket.h>

#include "link.h"

#define JOINING " -device qhca-shm,joins=%s,memory=%d,socket=%d"
#define STALL_NS (DRV_SECOND / 4)
#define MAX_PEERS 15

typedef struct Network {
    Flood flood; /* its frames are for station 9 */
    Link peers[2];
} Network;

static void network_set_up(Network *net, const void *unused)
{
    Link *peers = net->peers;

    link_open(&peers[0]);
    link_open(&peers[1]);
    net->flood.machine = machine_new(SHM JOINING CARD0 ",netdev=wire0", 0, 0,
                                     peers[0].memory, peers[0].wake[0], "wire0",
                                     peers[1].memory, peers[1].wake[0]);
}

static void network_tear_down(Network *net, const void *unused)
{
    machine_free(net->flood.machine);
    link_close(&net->peers[0]);
    link_close(&net->peers[1]);
}

static void send_as_station_9(Link *peer)
{
    struct qhca_av av = drv_av(9, DRV_GID_IPV4);
    Ring *ring = peer->to_card;
    uint8_t *record = ring->bytes + ring->written % RING_BYTES;

    record[0] = SHORT_FRAME;
    memcpy(record + sizeof(uint32_t) + sizeof(av.dmac), av.dmac,
           sizeof(av.dmac));
    ring->written += LINE_BYTES;
    wake_qemu(peer);
    AWAIT(ring->read == ring->written);
}

static bool has_frames(const Link *peer)
{
    return peer->from_card->read != peer->from_card->written;
}

static void expect_dropped(Network *net, unsigned frames)
{
    expect_link_counter(net->flood.machine, "dropped-frames", frames);
}

static void expect_flood_to_end(Network *net)
{
    DRV_EXPECT(net->flood.qp->send_cq, FLOOD_FRAMES, SUCCESS);
}

static void test_unknown_station_gets_all_peers(Network *net,
                                                const void *unused)
{
    flood_start(&net->flood);
    for (unsigned frame = 0; frame < FLOOD_FRAMES; frame++) {
        expect_frames(&net->peers[0], frame, frame + 1);
        expect_frames(&net->peers[1], frame, frame + 1);
    }
    expect_flood_to_end(net);
    expect_dropped(net, 0);
}

static void test_station_is_where_it_last_sent(Network *net, const void *unused)
{
    send_as_station_9(&net->peers[0]);
    send_as_station_9(&net->peers[1]);
    flood_start(&net->flood);
    expect_frames(&net->peers[1], 0, FLOOD_FRAMES);
    g_assert_false(has_frames(&net->peers[0]));
}

static void test_stalled_peer_is_left_behind(Network *net, const void *unused)
{
    const Ring *stalled = net->peers[1].from_card;
    unsigned fit;

    flood_start(&net->flood);
    fit = DRV_COUNTER(net->flood.drv, TX_PACKETS) - 1;
    expect_frames(&net->peers[0], 0, fit);
    AWAIT(!link_end_is_awake(&net->peers[0], 0));
    machine_advance(net->flood.machine, STALL_NS - 1);
    g_assert_false(has_frames(&net->peers[0]));

    machine_advance(net->flood.machine, 1);
    expect_frames(&net->peers[0], fit, FLOOD_FRAMES);
    expect_flood_to_end(net);
    expect_dropped(net, FLOOD_FRAMES - fit);

    /* A little room is not enough. */
    expect_frames(&net->peers[1], 0, 2);
    drv_post(net->flood.qp, &net->flood.last);
    expect_flood_to_end(net);
    expect_dropped(net, FLOOD_FRAMES - fit + 1);

    expect_frames(&net->peers[1], 2, fit);
    drv_post(net->flood.qp, &net->flood.last);
    AWAIT(stalled->read != stalled->written);
    expect_dropped(net, FLOOD_FRAMES - fit + 1);
}

static void test_link_outlasts_a_peer(Network *net, const void *unused)
{
    flood_start(&net->flood);
    g_assert_no_errno(shutdown(net->peers[0].wake[1], SHUT_RDWR));
    expect_frames(&net->peers[1], 0, FLOOD_FRAMES);
    expect_flood_to_end(net);
    g_assert_cmpuint(DRV_COUNTER(net->flood.drv, LINK_DOWNED), ==, 0);
}

static void expect_refusal(const Link *link, const char *last_joins,
                           unsigned more, const char *part)
{
    g_autoptr(GString) words = g_string_new(NULL);
    g_autofree char *complaint = NULL;

    g_string_printf(words, SHM JOINING ",id=second", 0, 0, link->memory,
                    link->wake[0], "wire0", link->memory, link->wake[0]);
    while (more--) {
        g_string_append_printf(words, JOINING, last_joins, link->memory,
                               link->wake[0]);
    }
    complaint = machine_refusal(words->str);
    EXPECT_TEXT(complaint, part);
}

static void test_bad_joins(void)
{
    Link link;

    link_open(&link);
    expect_refusal(&link, "nothing", 1, "'nothing'");
    expect_refusal(&link, "second", 1, "a link that joins none");
    expect_refusal(&link, "wire0", MAX_PEERS - 1, "at most 15 peers");
    link_close(&link);
}

static void add(const char *path, void (*test)(Network *, const void *))
{
    g_test_add(path, Network, NULL, network_set_up, test, network_tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("/switch/unknown-station", test_unknown_station_gets_all_peers);
    add("/switch/known-station", test_station_is_where_it_last_sent);
    add("/switch/stalled-peer", test_stalled_peer_is_left_behind);
    add("/switch/peer-ends", test_link_outlasts_a_peer);
    g_test_add_func("/switch/bad-joins", test_bad_joins);
    return g_test_run();
}
