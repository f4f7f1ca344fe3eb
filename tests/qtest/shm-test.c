/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shared-memory link, with the test as its other end. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link.h"

static void link_set_up(Link *link, const void *unused)
{
    link_open(link);
    link->flood.machine = machine_new(SHM CARD0 ",netdev=wire0", 0, 0,
                                      link->memory, link->wake[0]);
    flood_start(&link->flood);
}

static void link_tear_down(Link *link, const void *unused)
{
    machine_free(link->flood.machine);
    link_close(link);
}

static void test_full_ring_loses_nothing(Link *link, const void *unused)
{
    g_assert_cmpuint(link->from_card->written - link->from_card->read, >,
                     RING_BYTES - FLOOD_MAX_FRAME);
    expect_frames(link, 0, FLOOD_FRAMES);
    DRV_EXPECT(link->flood.qp->send_cq, FLOOD_FRAMES, SUCCESS);
}

static void test_stop_on_a_full_ring(Link *link, const void *unused)
{
    for (unsigned done = 0; done < FLOOD_FRAMES; done += 64) {
        drv_settle(link->flood.drv);
        QMP_OK(link->flood.machine, "{'execute':'stop'}");
        QMP_OK(link->flood.machine, "{'execute':'cont'}");
        expect_frames(link, done, done + 64);
    }
    DRV_EXPECT(link->flood.qp->send_cq, FLOOD_FRAMES, SUCCESS);
}

/* A frame of zeroes, which the card counts as one for another address. */
static void put_record(Link *link, uint32_t length, uint32_t advance)
{
    Ring *ring = link->to_card;

    memcpy(ring->bytes + ring->written % RING_BYTES, &length, sizeof(length));
    ring->written += advance;
    wake_qemu(link);
    machine_advance(link->flood.machine, 0);
}

static void deliver_record(Link *link, uint32_t length, uint32_t advance)
{
    put_record(link, length, advance);
    AWAIT(link->to_card->read == link->to_card->written);
}

static void test_stopped_vm_takes_nothing(Link *link, const void *unused)
{
    char wake_up;

    QMP_OK(link->flood.machine, "{'execute':'stop'}");
    put_record(link, SHORT_FRAME, LINE_BYTES);
    g_assert_cmpuint(link->to_card->read, ==, 0);
    g_assert_cmpint(recv(link->wake[0], &wake_up, 1, MSG_DONTWAIT), ==, 1);

    QMP_OK(link->flood.machine, "{'execute':'cont'}");
    AWAIT(link->to_card->read == link->to_card->written);
    g_assert_cmpuint(DRV_REFUSALS(link->flood.drv, WRONG_MAC), ==, 1);
}

static void test_frame_in_s3(Link *link, const void *unused)
{
    char wake_up;

    machine_suspend(link->flood.machine);
    put_record(link, SHORT_FRAME, LINE_BYTES);
    AWAIT(recv(link->wake[0], &wake_up, 1, MSG_PEEK | MSG_DONTWAIT) < 0);
    QMP_OK(link->flood.machine, "{'execute':'system_wakeup'}");
    AWAIT(link->to_card->read == link->to_card->written);
}

static void test_damaged_ring(Link *link, const void *unused)
{
    static const struct {
        uint32_t length;
        uint32_t advance;
    } damage[] = {
        { 0, LINE_BYTES },
        { LINE_BYTES, LINE_BYTES },
        { 65537, RING_BYTES },
        { UINT32_MAX, LINE_BYTES },
        { SHORT_FRAME, RING_BYTES + LINE_BYTES },
        { SHORT_FRAME, -LINE_BYTES },
    };

    for (unsigned i = 0; i < G_N_ELEMENTS(damage); i++) {
        deliver_record(link, damage[i].length, damage[i].advance);
        expect_link_counter(link->flood.machine, "bad-records", i + 1);
        deliver_record(link, SHORT_FRAME, LINE_BYTES);
        g_assert_cmpuint(DRV_REFUSALS(link->flood.drv, WRONG_MAC), ==, i + 1);
    }
}

static void test_peer_that_takes_no_wake_ups(Link *link, const void *unused)
{
    while (send(link->wake[0], "", 1, MSG_DONTWAIT) == 1) {
    }
    QMP_OK(link->flood.machine, "{'execute':'stop'}");
    QMP_OK(link->flood.machine, "{'execute':'cont'}");
    deliver_record(link, SHORT_FRAME, LINE_BYTES);
    g_assert_cmpuint(DRV_REFUSALS(link->flood.drv, WRONG_MAC), ==, 1);
}

static void test_peer_ends_on_a_full_ring(Link *link, const void *unused)
{
    Ring *ring = link->to_card;

    ring->bytes[0] = SHORT_FRAME;
    ring->written = LINE_BYTES;
    g_assert_no_errno(shutdown(link->wake[1], SHUT_RDWR));
    AWAIT(DRV_COUNTER(link->flood.drv, LINK_DOWNED));
    g_assert_cmpuint(DRV_REFUSALS(link->flood.drv, WRONG_MAC), ==, 1);
    g_assert_cmpuint(DRV_COUNTER(link->flood.drv, LINK_DOWNED), ==, 1);
    DRV_EXPECT(link->flood.qp->send_cq, FLOOD_FRAMES, SUCCESS);
}

static bool an_end_is_awake(void *link)
{
    return link_end_is_awake(link, 0) || link_end_is_awake(link, 1);
}

static void test_two_cards(void)
{
    Link link;
    Pair pair;

    link_open(&link);
    link.flood.machine =
        machine_new(SHM SHM CARD0 ",netdev=wire0" CARD1 ",netdev=wire1", 0, 0,
                    link.memory, link.wake[0], 1, 1, link.memory, link.wake[1]);
    link.flood.machine->is_busy = an_end_is_awake;
    link.flood.machine->busy_opaque = &link;
    machine_start_drivers(link.flood.machine);
    pair = pair_new(link.flood.machine->card[0].drv,
                    link.flood.machine->card[1].drv);
    pair_exercise(&pair);
    link_tear_down(&link, NULL);
}

static void expect_refusal(int side, int memory, int wake, const char *part)
{
    g_autofree char *arguments = g_strdup_printf(SHM, 0, side, memory, wake);
    g_autofree char *complaint = machine_refusal(arguments);

    EXPECT_TEXT(complaint, part);
    close(memory);
}

static void test_bad_properties(void)
{
    off_t bytes = 2 * sizeof(Ring);
    int wake = socket(AF_UNIX, SOCK_STREAM, 0);
    int file = memory_new(0, 0);

    expect_refusal(2, memory_new(bytes, F_SEAL_SHRINK), wake, "'side'");
    expect_refusal(0, memory_new(bytes, F_SEAL_SHRINK), 999, "'socket'");
    expect_refusal(0, memory_new(bytes, F_SEAL_SHRINK), file, "be a socket");
    expect_refusal(0, memory_new(bytes, 0), wake, "F_SEAL_SHRINK");
    expect_refusal(0, memory_new(bytes + 8192, F_SEAL_SHRINK), wake,
                   "power of two");
    expect_refusal(0, memory_new(bytes - RING_BYTES, F_SEAL_SHRINK), wake,
                   "power of two");
    close(wake);
    close(file);
}

static void add_link_test(const char *path, void (*test)(Link *, const void *))
{
    g_test_add(path, Link, NULL, link_set_up, test, link_tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shm/two-cards", test_two_cards);
    g_test_add_func("/shm/bad-properties", test_bad_properties);
    add_link_test("/shm/full/loses-nothing", test_full_ring_loses_nothing);
    add_link_test("/shm/full/stop", test_stop_on_a_full_ring);
    add_link_test("/shm/stopped-vm", test_stopped_vm_takes_nothing);
    add_link_test("/shm/frame-in-s3", test_frame_in_s3);
    add_link_test("/shm/damaged-ring", test_damaged_ring);
    add_link_test("/shm/peer/deaf", test_peer_that_takes_no_wake_ups);
    add_link_test("/shm/peer/ends", test_peer_ends_on_a_full_ring);
    return g_test_run();
}
