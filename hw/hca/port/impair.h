/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults on the wire, which lose, change, hold back or slow down frames. */
#ifndef QHCA_HCA_PORT_IMPAIR_H
#define QHCA_HCA_PORT_IMPAIR_H

#include "fault/match.h"
#include "port/state.h"

/*
 * The limit of each direction. At the limit, sending waits, and the oldest
 * received frame is released early.
 */
#define QHCA_MAX_HELD_FRAMES 2048
/* What one frame can make due: itself, its copy, and one that it overtook. */
#define QHCA_MAX_FRAMES_DUE_AT_ONCE 3

static inline unsigned qhca_delay_line_length(const QhcaDelayLine *line)
{
    return line->waiting.length + line->due.length;
}

/* Whether RoCE frames in this direction must go through qhca_fault_frame(). */
static inline bool qhca_fault_watches(const QhcaCard *card,
                                      QhcaFaultPoint direction)
{
    return card->faults->points & QHCA_FAULT_POINT(direction) ||
           qhca_delay_line_length(&card->port->impairments.lines[direction]);
}

/* The rate limit says "wait". */
static inline bool qhca_fault_throttled(const QhcaCard *card)
{
    return qhca_timer_running(&card->port->impairments.throttle);
}

/* Held frames must leave before any new one. */
static inline bool qhca_fault_backlogged(const QhcaCard *card)
{
    const QhcaDelayLine *line = &card->port->impairments.lines[QHCA_FAULT_TX];

    return line->due.length || line->waiting.length >= QHCA_MAX_HELD_FRAMES;
}

/* Whether a fault sets CE in this packet. Ask before qhca_fault_frame(). */
bool qhca_fault_marks(QhcaCard *card, QhcaFaultPoint direction,
                      const QhcaPacket *packet);

typedef enum QhcaFaultOutcome {
    QHCA_FRAME_PASSES, /* as it is, at once */
    QHCA_FRAME_IS_LOST,
    QHCA_FRAME_IS_HELD, /* in the delay line, where it may be due already */
} QhcaFaultOutcome;

/* Asks the faults about a frame. A received one is in clear, from @entry. */
QhcaFaultOutcome qhca_fault_frame(QhcaCard *card, QhcaFaultPoint direction,
                                  const QhcaPacket *packet,
                                  const uint8_t *bytes, size_t length,
                                  QhcaGidBinding entry);

bool qhca_fault_frames_due(const QhcaCard *card);
/* The next held frame that can go on now, for the caller to free; or NULL. */
QhcaHeldFrame *qhca_fault_take_due(QhcaCard *card, QhcaFaultPoint direction);
/* Sends up to @budget of those that are due for the link. Returns how many. */
unsigned qhca_fault_send_due(QhcaCard *card, unsigned budget);

/* Charges a frame that has left to the rate limit. */
void qhca_fault_pace(QhcaCard *card, size_t length);

void qhca_fault_init_frames(QhcaCard *card);
void qhca_fault_discard_frames(QhcaCard *card);
/* After faults were removed: ends the waits that no fault asks for any more. */
void qhca_fault_relax(QhcaCard *card);

#endif
