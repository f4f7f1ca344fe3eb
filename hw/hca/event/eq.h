/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues. */
#ifndef QHCA_HCA_EVENT_EQ_H
#define QHCA_HCA_EVENT_EQ_H

#include "qhca/event.h"
#include "face/native/ring.h"

/*
 * Embedded in whatever raises events. An event waits here, as a bit, while its
 * queue is full; so the queue cannot overflow.
 */
typedef struct QhcaEventSource {
    GList link;
    uint32_t object;
    uint32_t pending; /* bits by enum qhca_event_type */
    uint8_t eq;
} QhcaEventSource;

typedef struct QhcaEq {
    QhcaRing ring;
    uint32_t producer;
    uint32_t consumer;
    bool armed;
    GQueue waiting;
} QhcaEq;

void qhca_event_raise(QhcaCard *card, QhcaEventSource *source,
                      enum qhca_event_type type);
/* Call before freeing the source. */
void qhca_event_cancel(QhcaCard *card, QhcaEventSource *source);

/* Writes a batch of the waiting events that fit, and interrupts if armed. */
void qhca_eq_deliver(QhcaCard *card, unsigned index);
/* Writes the next batch of each queue for which one was too few. */
void qhca_eqs_catch_up(QhcaCard *card);
void qhca_eq_set_consumer(QhcaCard *card, unsigned index, uint32_t consumer);

void qhca_interrupt(QhcaCard *card, unsigned vector);

#endif
