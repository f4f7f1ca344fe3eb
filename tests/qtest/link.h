/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The test's end of a shared-memory link. */
#ifndef QHCA_QTEST_LINK_H
#define QHCA_QTEST_LINK_H

#include <stdatomic.h>

#include "flood.h"

#define SHM " -device qhca-shm,id=wire%d,side=%d,memory=%d,socket=%d"
#define HEADER_BYTES 4096
#define RING_BYTES (128U << 10)
#define LINE_BYTES 64
#define SHORT_FRAME 60

/* As docs/networking.md has it. */
typedef struct Ring {
    _Alignas(LINE_BYTES) _Atomic uint32_t written;
    _Alignas(LINE_BYTES) _Atomic uint32_t read;
    _Alignas(LINE_BYTES) _Atomic uint32_t reader_waits;
    _Alignas(LINE_BYTES) _Atomic uint32_t writer_waits;
    _Alignas(HEADER_BYTES) uint8_t bytes[RING_BYTES];
} Ring;

typedef struct Link {
    Flood flood;
    int memory;
    size_t half_bytes;
    int wake[2]; /* QEMU's, and ours */
    Ring *from_card;
    Ring *to_card;
} Link;

int memory_new(off_t bytes, int seals);
void link_open(Link *link);
/* The records of longer rings go on past the end of the type. */
void link_open_with(Link *link, uint32_t ring_bytes);
void link_close(Link *link);
void wake_qemu(Link *link);
/* Sleeps and wakes only as the protocol says, so a lost wake-up hangs. */
void expect_frames(Link *link, unsigned first, unsigned end);
void expect_link_counter(Machine *machine, const char *name, unsigned count);
/* Whether QEMU, as side 0 or 1, has a wake-up to take or reads its ring. */
bool link_end_is_awake(const Link *link, unsigned side);

#endif
