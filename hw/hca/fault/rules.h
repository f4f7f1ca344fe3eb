/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The faults that are set, and what they hit. */
#ifndef QHCA_HCA_FAULT_RULES_H
#define QHCA_HCA_FAULT_RULES_H

#include "core/card.h"
#include "fault/spec.h"
#include "wire/packet.h"

#define QHCA_NS_PER_MS INT64_C(1000000)

/* One fault that is set. */
typedef struct QhcaRule {
    uint32_t id;
    char text[QHCA_MAX_FAULT_SPEC + 1];
    QhcaFaultSpec spec; /* parsed from the text */
    uint64_t matches;
    uint64_t hits;
    QhcaTimer trigger;   /* starts a flap or a fatal error */
    QhcaTimer link_back; /* ends a flap */
} QhcaRule;

struct QhcaFaults {
    GPtrArray *rules; /* oldest first */
    uint32_t last_id;

    /* Derived from the rules. */
    uint32_t points;   /* at which a rule can still hit */
    QhcaRule *slowest; /* the rate limit that applies */
};

/* Something that the card is about to do, and that a fault may hit. */
typedef struct QhcaFaultQuery {
    QhcaFaultPoint point;
    uint32_t object;          /* the card's own QP, for a packet */
    const QhcaPacket *packet; /* or NULL */
} QhcaFaultQuery;

/* It has hit as often as its spec allows. */
static inline bool qhca_rule_is_spent(const QhcaRule *rule)
{
    return rule->spec.count && rule->hits >= rule->spec.count;
}

/* Call after a rule was added or removed. */
void qhca_faults_summarize(QhcaFaults *faults);

/* Counts and logs a hit. @query is NULL if the clock has caused it. */
void qhca_rule_count_hit(QhcaCard *card, QhcaRule *rule,
                         const QhcaFaultQuery *query);
/* Whether the rule hits. Counts the match, and the hit. */
bool qhca_rule_hits(QhcaCard *card, QhcaRule *rule,
                    const QhcaFaultQuery *query);
/* A number that follows from the seed, the spec and the count of matches. */
uint64_t qhca_rule_draw(const QhcaCard *card, const QhcaRule *rule);
/* Starts the wait before a flap or a fatal error. */
void qhca_rule_arm(QhcaCard *card, QhcaRule *rule);

#endif
