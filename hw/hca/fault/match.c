/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a fault hits. */
#include "fault/match.h"

#include "fault/words.h"

/* Later hits are only counted, so that the log has room for their effects. */
#define LOGGED_HITS 8

void qhca_faults_summarize(QhcaFaults *faults)
{
    faults->points = 0;
    faults->slowest = NULL;
    for (unsigned i = 0; i < faults->list->len; i++) {
        QhcaFault *fault = faults->list->pdata[i];

        if (!qhca_fault_is_spent(fault)) {
            faults->points |= (uint32_t)fault->spec.points;
        }
        if (fault->spec.kind == QHCA_FAULT_RATE &&
            (!faults->slowest ||
             fault->spec.mbps < faults->slowest->spec.mbps)) {
            faults->slowest = fault;
        }
    }
}

uint64_t qhca_fault_draw(const QhcaCard *card, const QhcaFault *fault)
{
    uint32_t name = g_str_hash(fault->text);
    uint64_t mixed;

    if (!fault->spec.has_seed) {
        return qhca_random(&card->random, QHCA_STREAM_FAULTS | name,
                           fault->matches);
    }
    /* SplitMix64 */
    mixed = (fault->spec.seed ^ (uint64_t)name << 32) +
            fault->matches * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static bool matches(const QhcaFaultSpec *spec, const QhcaFaultQuery *query)
{
    const QhcaPacket *packet = query->packet;

    return spec->points & QHCA_FAULT_POINT(query->point) &&
           (!spec->has_object || spec->object == query->object) &&
           (!spec->cq || spec->cq == query->cq) &&
           (spec->has_object || spec->cq || !query->only_if_named) &&
           (!spec->event || spec->event == query->event) &&
           spec->offset + spec->bytes <= query->length &&
           (!spec->operations || !packet ||
            spec->operations >> qhca_operation_index(packet->opcode) & 1);
}

static bool is_chosen(const QhcaCard *card, const QhcaFault *fault)
{
    const QhcaFaultSpec *spec = &fault->spec;
    uint64_t first = spec->nth ? spec->nth : spec->every;

    return fault->matches >= first &&
           (!spec->every || (fault->matches - first) % spec->every == 0) &&
           (!spec->probability_ppm ||
            qhca_fault_draw(card, fault) % QHCA_PPM < spec->probability_ppm);
}

static char *describe_event(const QhcaFaultQuery *query)
{
    const char *name = qhca_event_name(query->event);

    if (query->cq) {
        return g_strdup_printf("the event %s of CQ 0x%x", name, query->cq);
    }
    return query->object ?
               g_strdup_printf("the event %s of QP 0x%x", name, query->object) :
               g_strdup_printf("the event %s", name);
}

static char *describe_victim(const QhcaCard *card, const QhcaFaultQuery *query)
{
    const QhcaPacket *packet = query->packet;
    const char *name;

    if (packet) {
        return g_strdup_printf(
            "the %s with PSN 0x%x that QP 0x%x %s",
            qhca_operation_name(packet->opcode), packet->psn, query->object,
            query->point == QHCA_FAULT_TX ? "sent" : "received");
    }
    switch (query->point) {
    case QHCA_FAULT_AT_COMMAND:
    case QHCA_FAULT_AT_REPLY:
        name = qhca_command_name(card->face, query->object);
        return g_strdup_printf(
            "%s %s",
            query->point == QHCA_FAULT_AT_REPLY ? "the reply to" : "command",
            name ? name : "(unknown)");
    case QHCA_FAULT_AT_CQE_MADE:
    case QHCA_FAULT_AT_CQE_WRITTEN:
        return g_strdup_printf("a CQE of QP 0x%x in CQ 0x%x", query->object,
                               query->cq);
    case QHCA_FAULT_AT_EVENT_MADE:
    case QHCA_FAULT_AT_EVENT_WRITTEN:
        return describe_event(query);
    case QHCA_FAULT_AT_DESCRIPTOR:
        return g_strdup("an Ethernet receive descriptor");
    case QHCA_FAULT_AT_COMPLETION:
        return g_strdup_printf("CQ 0x%x", query->cq);
    case QHCA_FAULT_AT_INTERRUPT:
        return g_strdup_printf("vector %u", query->object);
    default:
        return g_strdup_printf("QP 0x%x", query->object);
    }
}

void qhca_fault_count_hit(QhcaCard *card, QhcaFault *fault,
                          const QhcaFaultQuery *query)
{
    if (++fault->hits <= LOGGED_HITS) {
        g_autofree char *victim = query ? describe_victim(card, query) : NULL;
        const char *effect = query ? query->effect : NULL;

        qhca_refuse(card, QHCA_REASON_INJECTED_FAULT,
                    "fault %u (%s) hit %s%s%s", fault->id, fault->text,
                    victim ? victim : "the card", effect ? ": " : "",
                    effect ? effect : "");
    } else {
        qhca_refuse_quietly(card, QHCA_REASON_INJECTED_FAULT,
                            query ? query->object : 0);
    }
    if (qhca_fault_is_spent(fault)) {
        qhca_faults_summarize(card->faults);
    }
}

bool qhca_fault_chooses(QhcaCard *card, QhcaFault *fault,
                        const QhcaFaultQuery *query)
{
    if (qhca_fault_is_spent(fault) || !matches(&fault->spec, query)) {
        return false;
    }
    fault->matches++;
    return is_chosen(card, fault);
}

bool qhca_fault_hits(QhcaCard *card, QhcaFault *fault,
                     const QhcaFaultQuery *query)
{
    if (!qhca_fault_chooses(card, fault, query)) {
        return false;
    }
    qhca_fault_count_hit(card, fault, query);
    return true;
}

void qhca_fault_arm(QhcaCard *card, QhcaFault *fault)
{
    if (!qhca_timer_running(&fault->trigger)) {
        qhca_timer_start_in(card, &fault->trigger,
                            (int64_t)fault->spec.after_ms * QHCA_NS_PER_MS);
    }
}
