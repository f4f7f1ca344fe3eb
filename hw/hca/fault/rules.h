/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The faults that are set, and the frames that they hold. */
#ifndef QHCA_HCA_FAULT_RULES_H
#define QHCA_HCA_FAULT_RULES_H

#include "core/card.h"
#include "fault/spec.h"
#include "wire/packet.h"

#define QHCA_NS_PER_MS INT64_C(1000000)

typedef struct QhcaRule {
    uint32_t id;
    char text[QHCA_MAX_FAULT_SPEC + 1];
    QhcaFaultSpec spec; /* parsed from the text */
    uint64_t matches;
    uint64_t hits;
    QhcaTimer trigger; /* of a flap or a fatal error */
    QhcaTimer link_back;
} QhcaRule;

typedef struct QhcaHeldFrame {
    GList link;
    int64_t release_ns;
    QhcaGidBinding entry; /* that admitted a received frame */
    size_t length;
    uint8_t bytes[];
} QhcaHeldFrame;

/* The held frames of one direction. */
typedef struct QhcaDelayLine {
    GQueue waiting; /* by release time */
    GQueue due;
    QhcaHeldFrame *overtaken; /* waits only until the next frame has passed */
    QhcaTimer timer;
} QhcaDelayLine;

struct QhcaFaults {
    GPtrArray *rules; /* oldest first */
    uint32_t last_id;
    QhcaDelayLine lines[QHCA_FAULT_RX + 1];
    int64_t link_free_ns; /* under the rate limit */
    QhcaTimer throttle;

    /* Derived from the rules. */
    uint32_t points; /* of those that are not spent */
    QhcaRule *slowest;
};

/* What a fault is asked about. */
typedef struct QhcaFaultQuery {
    QhcaFaultPoint point;
    uint32_t object;          /* the card's own QP, for a packet */
    const QhcaPacket *packet; /* or NULL */
} QhcaFaultQuery;

/* Counts a match, and counts and records a hit. */
bool qhca_rule_hits(QhcaCard *card, QhcaRule *rule,
                    const QhcaFaultQuery *query);
/* A number that follows from the seed, the spec and the count of matches. */
uint64_t qhca_rule_draw(const QhcaCard *card, const QhcaRule *rule);
/* Starts the wait before a flap or a fatal error. */
void qhca_rule_arm(QhcaCard *card, QhcaRule *rule);

#endif
