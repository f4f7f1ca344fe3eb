/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card whose link is full, because the test does not read its end of it. */
#ifndef QHCA_QTEST_FLOOD_H
#define QHCA_QTEST_FLOOD_H

#include "machine.h"

#define FLOOD_LOG_FRAMES 9
#define FLOOD_FRAMES (1U << FLOOD_LOG_FRAMES)
#define FLOOD_PAYLOAD 4096
#define FLOOD_MAX_FRAME (2 * FLOOD_PAYLOAD)

typedef struct Flood {
    Machine *machine;
    Drv *drv;
    DrvQp *qp;
    DrvWr last;
    int fd;
} Flood;

/* Starts the drivers, and posts FLOOD_FRAMES datagrams; the last is signaled.
 */
void flood_start(Flood *flood);
void flood_check_frame(const uint8_t *frame, size_t length, unsigned number);

#endif
