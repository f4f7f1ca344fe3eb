/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A frame's way through the flow tables, in any domain. */
#include "port/flow_walk.h"

void qhca_flow_walk_show(QhcaFlowWalk *walk, const QhcaFrame *frame)
{
    QhcaHeaders headers = qhca_headers_of(frame);

    memcpy(headers.registers, walk->headers.registers,
           sizeof(headers.registers));
    walk->headers = headers;
    walk->length = frame->length;
}

static const QhcaFlowEntry *look_up(const QhcaFlowTable *table,
                                    const QhcaHeaders *headers)
{
    const QhcaFlowEntry *entry = NULL;

    for (const GList *link = table->groups; link && !entry; link = link->next) {
        entry = qhca_flow_group_look_up(link->data, headers);
    }
    return entry;
}

static void assign(uint32_t *registers, const QhcaFlowAssignment *assignment)
{
    registers[assignment->target] =
        assignment->copies ? registers[assignment->source] : assignment->value;
}

const QhcaFlowEntry *qhca_flow_walk_step(QhcaFlowWalk *walk)
{
    const QhcaFlowTable *table = walk->table;
    const QhcaFlowEntry *entry = look_up(table, &walk->headers);

    walk->last = table;
    walk->table = entry ? entry->next : table->on_miss;
    walk->missed = !entry;
    walk->dropped = entry && !entry->next && !entry->allows;
    if (entry && entry->counter) {
        qhca_traffic_add(&entry->counter->traffic,
                         walk->length + QHCA_FCS_BYTES);
    }
    if (entry && entry->assignment) {
        assign(walk->headers.registers, entry->assignment);
    }
    return entry;
}

QhcaReason qhca_flow_walk_refuse(QhcaCard *card, const QhcaFlowWalk *walk)
{
    return qhca_refuse(card, QHCA_REASON_FLOW_DROPPED,
                       "flow table 0x%x, in the domain %s, drops a frame",
                       walk->last->object.number,
                       qhca_flow_domain_name(walk->last->domain));
}
