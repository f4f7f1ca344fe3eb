/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flows, as verbs has them. */
#include "ethernet/flow.h"

/* Numbers break ties, so that a loaded card has the same order. */
static int compare_flows(const void *a, const void *b)
{
    const QhcaFlow *first = a;
    const QhcaFlow *second = b;

    if (first->priority != second->priority) {
        return first->priority < second->priority ? -1 : 1;
    }
    return (int)first->object.number - (int)second->object.number;
}

void qhca_flow_attach(QhcaCard *card, QhcaFlow *flow)
{
    card->steering.flows =
        g_slist_insert_sorted(card->steering.flows, flow, compare_flows);
}

void qhca_flow_release(QhcaCard *card, QhcaFlow *flow)
{
    card->steering.flows = g_slist_remove(card->steering.flows, flow);
    qhca_receiver_release(&flow->receiver);
}

static bool matches(const QhcaFlow *flow, const QhcaHeaders *headers)
{
    QhcaHeaders masked = qhca_headers_masked(headers, &flow->mask);

    return memcmp(&masked, &flow->value, sizeof(masked)) == 0;
}

bool qhca_flows_steer(QhcaCard *card, QhcaDelivery *delivery,
                      const QhcaHeaders *headers)
{
    const QhcaFlow *trap = NULL;

    for (const GSList *link = card->steering.flows; link; link = link->next) {
        const QhcaFlow *flow = link->data;

        if (trap && flow->priority > trap->priority) {
            break;
        }
        if (!matches(flow, headers) ||
            !qhca_receiver_takes(&flow->receiver, delivery)) {
            continue;
        }
        if (!(flow->flags & QHCA_FLOW_DROP)) {
            qhca_deliver(card, delivery, &flow->receiver, flow->tag);
        }
        if (!(flow->flags & QHCA_FLOW_DONT_TRAP)) {
            trap = flow;
        }
    }
    return trap;
}
