/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A peer that never lets its ring of a shared-memory link run empty. */
#include <sys/socket.h>

#include "link.h"

/* QEMU needs far longer to read this than the host may leave us waiting. */
#define LONG_RING_BYTES (64U << 20)

typedef struct BusyPeer {
    Machine *machine;
    Link link;
    GThread *thread;
    atomic_bool ends;
} BusyPeer;

static uint8_t *record_at(BusyPeer *peer, size_t position)
{
    return (uint8_t *)peer->link.to_card + HEADER_BYTES + position;
}

/* Offers the same records again and again; the first one's frame only once. */
static void *keep_ring_full(void *opaque)
{
    BusyPeer *peer = opaque;

    while (!peer->ends) {
        uint32_t read = peer->link.to_card->read;

        if (read) {
            memset(record_at(peer, sizeof(uint32_t)), 0, SHORT_FRAME);
        }
        peer->link.to_card->written = read + LONG_RING_BYTES;
        send(peer->link.wake[1], "", 1, MSG_DONTWAIT);
        g_usleep(100);
    }
    return NULL;
}

static void peer_open(BusyPeer *peer)
{
    uint32_t length = SHORT_FRAME;

    link_open_with(&peer->link, LONG_RING_BYTES);
    for (size_t at = 0; at < LONG_RING_BYTES; at += LINE_BYTES) {
        memcpy(record_at(peer, at), &length, sizeof(length));
    }
}

static void peer_start(BusyPeer *peer)
{
    peer->thread = g_thread_new("peer", keep_ring_full, peer);
    AWAIT(peer->link.to_card->read);
}

static void peer_close(BusyPeer *peer)
{
    machine_free(peer->machine);
    peer->ends = true;
    g_thread_join(peer->thread);
    link_close(&peer->link);
}

static void test_qemu_goes_on(void)
{
    BusyPeer peer = { 0 };

    peer_open(&peer);
    peer.machine = machine_new(SHM CARD0 ",netdev=wire0", 0, 0,
                               peer.link.memory, peer.link.wake[0]);
    peer_start(&peer);
    for (unsigned i = 0; i < 200; i++) {
        uint32_t read = peer.link.to_card->read;

        QMP_OK(peer.machine, "{'execute':'query-status'}");
        AWAIT(peer.link.to_card->read != read);
    }
    peer_close(&peer);
}

static bool was_woken(BusyPeer *peer)
{
    char wake_ups[64];

    return recv(peer->link.wake[1], wake_ups, sizeof(wake_ups), MSG_DONTWAIT) >
           0;
}

/* QEMU puts off the wake-up for a short answer, but not for ever. */
static void test_answer_wakes_it(void)
{
    static const char who_has_the_gateway[] =
        "\xff\xff\xff\xff\xff\xff\x52\x54\0\0\0\x01\x08\x06"
        "\0\x01\x08\0\x06\x04\0\x01"
        "\x52\x54\0\0\0\x01\x0a\0\x02\x0f"
        "\0\0\0\0\0\0\x0a\0\x02\x02";
    static const char *const hubbed[] = { "wire0", "gateway" };
    BusyPeer peer = { 0 };

    peer_open(&peer);
    peer.machine =
        machine_new(SHM " -netdev user,id=gateway,restrict=on,ipv6=off", 0, 0,
                    peer.link.memory, peer.link.wake[0]);
    for (unsigned i = 0; i < G_N_ELEMENTS(hubbed); i++) {
        QMP_OK(peer.machine,
               "{'execute':'netdev_add','arguments':"
               "{'type':'hubport','id':'port%u','hubid':0,'netdev':'%s'}}",
               i, hubbed[i]);
    }
    /* QEMU wakes its peers once, as the VM starts. */
    AWAIT(was_woken(&peer));

    memcpy(record_at(&peer, sizeof(uint32_t)), who_has_the_gateway,
           sizeof(who_has_the_gateway));
    peer.link.from_card->reader_waits = 1;
    peer_start(&peer);
    AWAIT(was_woken(&peer));
    g_assert_cmpuint(peer.link.from_card->written, >, 0);
    peer_close(&peer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/busy-peer/qemu-goes-on", test_qemu_goes_on);
    g_test_add_func("/busy-peer/answer-wakes-it", test_answer_wakes_it);
    return g_test_run();
}
