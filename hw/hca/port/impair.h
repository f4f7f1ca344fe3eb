/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults on the wire. */
#ifndef QHCA_HCA_PORT_IMPAIR_H
#define QHCA_HCA_PORT_IMPAIR_H

#include "fault/rules.h"

/* In each direction. Then sending waits, and the oldest received one goes on.
 */
#define QHCA_MAX_HELD_FRAMES 2048

static inline unsigned qhca_delay_line_length(const QhcaDelayLine *line)
{
    return line->waiting.length + line->due.length;
}

/* Whether RoCE frames in this direction must go through qhca_fault_frame(). */
static inline bool qhca_fault_watches(const QhcaCard *card,
                                      QhcaFaultPoint direction)
{
    return card->faults->points & QHCA_FAULT_POINT(direction) ||
           qhca_delay_line_length(&card->faults->lines[direction]);
}

/* The rate limit says "wait". */
static inline bool qhca_fault_throttled(const QhcaCard *card)
{
    return qhca_timer_running(&card->faults->throttle);
}

/* Held frames must leave before any new one. */
static inline bool qhca_fault_backlogged(const QhcaCard *card)
{
    const QhcaDelayLine *line = &card->faults->lines[QHCA_FAULT_TX];

    return line->due.length || line->waiting.length >= QHCA_MAX_HELD_FRAMES;
}

/* Whether a fault sets CE in this packet. Ask before qhca_fault_frame(). */
bool qhca_fault_marks(QhcaCard *card, QhcaFaultPoint direction,
                      const QhcaPacket *packet);

/*
 * Passes a frame on, to the link or the transport, when and as often as the
 * faults say. A received one is in clear, and was admitted by @entry.
 */
void qhca_fault_frame(QhcaCard *card, QhcaFaultPoint direction,
                      const QhcaPacket *packet, const uint8_t *bytes,
                      size_t length, QhcaGidBinding entry);

bool qhca_fault_frames_due(const QhcaCard *card);
/* Returns what is left of the budget. */
unsigned qhca_fault_release_frames(QhcaCard *card, unsigned budget);

/* Charges a frame that has left to the rate limit. */
void qhca_fault_pace(QhcaCard *card, size_t length);

void qhca_fault_init_frames(QhcaCard *card);
void qhca_fault_discard_frames(QhcaCard *card);
/* After faults were removed: ends the waits that no fault asks for any more. */
void qhca_fault_relax(QhcaCard *card);

#endif
