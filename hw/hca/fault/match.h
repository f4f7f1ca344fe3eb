/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The faults that are set, and whether one hits. */
#ifndef QHCA_HCA_FAULT_MATCH_H
#define QHCA_HCA_FAULT_MATCH_H

#include "core/card.h"
#include "fault/spec.h"
#include "wire/packet.h"

#define QHCA_NS_PER_MS INT64_C(1000000)

/* One fault that is set. */
typedef struct QhcaFault {
    uint32_t id;
    char text[QHCA_MAX_FAULT_SPEC + 1];
    QhcaFaultSpec spec; /* parsed from the text */
    uint64_t matches;
    uint64_t hits;
    QhcaTimer trigger;   /* starts a flap or a fatal error */
    QhcaTimer link_back; /* ends a flap */
} QhcaFault;

struct QhcaFaults {
    GPtrArray *list; /* oldest first */
    uint32_t last_id;
    GQueue held; /* of all queues, oldest first: see fault/held.h */

    /* Derived from the faults. */
    uint32_t points;    /* at which a fault can still hit */
    QhcaFault *slowest; /* the rate limit that applies */
};

/* Something that the card is about to do, and that a fault may hit. */
typedef struct QhcaFaultQuery {
    QhcaFaultPoint point;
    uint32_t object;          /* the card's own QP, for a packet */
    const QhcaPacket *packet; /* or NULL */
    bool only_if_named;       /* a spec must name the object to match */
    uint32_t cq;
    uint8_t event;      /* its type */
    uint32_t length;    /* of what may be corrupted */
    const char *effect; /* or NULL: what a hit has done, for the log */
} QhcaFaultQuery;

/* It has hit as often as its spec allows. */
static inline bool qhca_fault_is_spent(const QhcaFault *fault)
{
    return fault->spec.count && fault->hits >= fault->spec.count;
}

/* Call after a fault was added or removed. */
void qhca_faults_summarize(QhcaFaults *faults);

/* Whether any fault can still hit at this point. */
static inline bool qhca_fault_waits_at(const QhcaCard *card,
                                       QhcaFaultPoint point)
{
    return card->faults->points & QHCA_FAULT_POINT(point);
}

/* Whether the fault is to hit. Counts only the match. */
bool qhca_fault_chooses(QhcaCard *card, QhcaFault *fault,
                        const QhcaFaultQuery *query);
/* Counts and logs a hit. @query is NULL if the clock has caused it. */
void qhca_fault_count_hit(QhcaCard *card, QhcaFault *fault,
                          const QhcaFaultQuery *query);
/* Whether the fault hits. Counts the match, and the hit. */
bool qhca_fault_hits(QhcaCard *card, QhcaFault *fault,
                     const QhcaFaultQuery *query);
/* A number that follows from the seed, the spec and the count of matches. */
uint64_t qhca_fault_draw(const QhcaCard *card, const QhcaFault *fault);
/* Starts the wait before a flap or a fatal error. */
void qhca_fault_arm(QhcaCard *card, QhcaFault *fault);

#endif
