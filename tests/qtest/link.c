/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The test's end of a shared-memory link. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link.h"

int memory_new(off_t bytes, int seals)
{
    int fd = memfd_create("link", MFD_ALLOW_SEALING);

    g_assert_no_errno(ftruncate(fd, bytes));
    g_assert_no_errno(fcntl(fd, F_ADD_SEALS, seals));
    return fd;
}

void link_open_with(Link *link, uint32_t ring_bytes)
{
    uint8_t *memory;

    link->half_bytes = (size_t)HEADER_BYTES + ring_bytes;
    link->memory = memory_new((off_t)(2 * link->half_bytes), F_SEAL_SHRINK);
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, link->wake));
    memory = mmap(NULL, 2 * link->half_bytes, PROT_READ | PROT_WRITE,
                  MAP_SHARED, link->memory, 0);
    g_assert_true(memory != MAP_FAILED);
    link->from_card = (Ring *)memory;
    link->to_card = (Ring *)(memory + link->half_bytes);
}

void link_open(Link *link)
{
    link_open_with(link, RING_BYTES);
    /* So that the indexes wrap. */
    link->from_card->written = link->from_card->read = -RING_BYTES;
}

static void sleep_until_woken(Link *link)
{
    char wake_ups[4096];

    g_assert_cmpint(recv(link->wake[1], wake_ups, sizeof(wake_ups), 0), >, 0);
}

void wake_qemu(Link *link)
{
    g_assert_no_errno(send(link->wake[1], "", 1, 0));
}

void expect_frames(Link *link, unsigned first, unsigned end)
{
    Ring *ring = link->from_card;

    for (unsigned number = first; number < end; number++) {
        uint8_t frame[FLOOD_MAX_FRAME];
        uint32_t at = ring->read;
        uint32_t length;

        while (ring->written == at) {
            ring->reader_waits = 1;
            if (ring->written == at) {
                sleep_until_woken(link);
            }
        }
        memcpy(&length, ring->bytes + at % RING_BYTES, sizeof(length));
        g_assert_cmpuint(length, <, sizeof(frame));
        for (uint32_t i = 0; i < length; i++) {
            frame[i] = ring->bytes[(at + sizeof(length) + i) % RING_BYTES];
        }
        flood_check_frame(frame, length, number);
        ring->read += (sizeof(length) + length + LINE_BYTES - 1) & -LINE_BYTES;
        if (atomic_exchange(&ring->writer_waits, 0)) {
            wake_qemu(link);
        }
    }
}

void expect_link_counter(Machine *machine, const char *name, unsigned count)
{
    g_autofree char *reply = g_strdup_printf("{\"return\": %u}", count);

    EXPECT_TEXT(machine_qmp(machine,
                            "{'execute':'qom-get','arguments':"
                            "{'path':'wire0','property':'%s'}}",
                            name),
                reply);
}

void link_close(Link *link)
{
    munmap(link->from_card, 2 * link->half_bytes);
    close(link->memory);
    close(link->wake[0]);
    close(link->wake[1]);
}

bool link_end_is_awake(const Link *link, unsigned side)
{
    const Ring *in = side ? link->from_card : link->to_card;
    char wake_up;

    return recv(link->wake[side], &wake_up, 1, MSG_PEEK | MSG_DONTWAIT) > 0 ||
           !in->reader_waits || in->read != in->written;
}
