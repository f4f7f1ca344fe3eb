/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flows, as verbs has them: one list, in the order of their priorities. Each
 * flow that matches gets a copy, up to and including the first priority at
 * which one traps the frame.
 */
#ifndef QHCA_HCA_ETHERNET_FLOW_H
#define QHCA_HCA_ETHERNET_FLOW_H

#include "ethernet/deliver.h"
#include "wire/match.h"

typedef struct QhcaFlow {
    QhcaObject object;
    uint32_t flags; /* QHCA_FLOW_* */
    uint32_t priority;
    uint32_t tag;
    QhcaHeaders value; /* under the mask */
    QhcaHeaders mask;
    QhcaReceiver receiver; /* of a flow that drops, only the domain */
} QhcaFlow;

/* Puts a flow that is filled in to work. */
void qhca_flow_attach(QhcaCard *card, QhcaFlow *flow);
void qhca_flow_release(QhcaCard *card, QhcaFlow *flow);

/* Returns whether a flow has trapped the frame. */
bool qhca_flows_steer(QhcaCard *card, QhcaDelivery *delivery,
                      const QhcaHeaders *headers);

#endif
