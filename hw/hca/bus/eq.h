/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events, their queues, and interrupts. */
#ifndef QHCA_HCA_BUS_EQ_H
#define QHCA_HCA_BUS_EQ_H

#include "fault/held.h"

/* Takes all of the engine's events that are not completions. */
#define QHCA_DEFAULT_EQ 0

typedef enum QhcaSide {
    QHCA_REQUESTER,
    QHCA_RESPONDER,
} QhcaSide;

/* An on-demand page that one side of a QP has asked the driver for. */
typedef struct QhcaPageFault {
    uint64_t iova;
    uint64_t length;
    uint32_t key;
    bool write;
    bool waiting;
    bool failed; /* the same fault again is an error */
} QhcaPageFault;

/* What the face is to write into an EQ. */
struct QhcaEvent {
    enum qhca_event_type type;
    uint32_t object;
    const QhcaPageFault *page_fault; /* or NULL */
};

/*
 * Embedded in whatever raises events. An event waits here, as a bit, while its
 * queue is full; so the queue cannot overflow.
 */
typedef struct QhcaEventSource {
    GList link;
    uint32_t object;
    uint32_t pending; /* bits by enum qhca_event_type */
    uint8_t eq;
    const QhcaPageFault *page_faults; /* of a QP, by QhcaSide */
} QhcaEventSource;

struct QhcaEq {
    QhcaRing *ring; /* NULL until the driver creates it */
    uint32_t producer;
    uint32_t consumer;
    bool armed;
    uint8_t vector;
    uint32_t ignored; /* bits by enum qhca_event_type */
    GQueue waiting;   /* the sources that have events pending */
    GQueue held;      /* the events that faults hold back */
};

void qhca_event_raise(QhcaCard *card, QhcaEventSource *source,
                      enum qhca_event_type type);
/* Call before freeing the source. What a fault only delays is written now. */
void qhca_event_cancel(QhcaCard *card, QhcaEventSource *source);

typedef struct QhcaEqInit {
    uint32_t index;
    uint32_t vector;
    uint32_t ignored; /* events that are not wanted, as in QhcaEq */
    const void *ring; /* the face's description */
} QhcaEqInit;

/* The queue starts out armed. */
QhcaReason qhca_eq_create(QhcaCard *card, const QhcaEqInit *init);
/* Events that wait for it go on waiting, for its successor. */
QhcaReason qhca_eq_destroy(QhcaCard *card, uint32_t index);
/* Refuses an EQ that has not been created. Any index is safe. */
QhcaReason qhca_eq_check_exists(QhcaCard *card, uint32_t index);
QhcaReason qhca_eq_check_vector(QhcaCard *card, uint32_t vector);
/* Takes the driver's consumer index, if it is possible, and may @arm the EQ. */
void qhca_eq_set_consumer(QhcaCard *card, unsigned index, uint32_t consumer,
                          bool arm);
/* Writes a batch of the waiting events that fit, and interrupts if armed. */
void qhca_eq_deliver(QhcaCard *card, unsigned index);
/* Writes the next batch of each queue that had more than one waiting. */
void qhca_eqs_catch_up(QhcaCard *card);
/* Destroys all queues, and forgets the events that wait for them. */
void qhca_eqs_reset(QhcaCard *card);

/* Holds an event of an EQ that exists. Its timer is not started yet. */
QhcaHeldEntry *qhca_eq_hold(QhcaCard *card, unsigned index,
                            const QhcaEntry *entry, QhcaHold hold);

void qhca_interrupt(QhcaCard *card, unsigned vector);

#endif
