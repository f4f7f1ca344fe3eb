/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A frame's way through the flow tables, in any domain. */
#ifndef QHCA_HCA_PORT_FLOW_WALK_H
#define QHCA_HCA_PORT_FLOW_WALK_H

#include "port/flow_table.h"

typedef struct QhcaFlowWalk {
    const QhcaFlowTable *table; /* the next one; NULL: the walk is over */
    const QhcaFlowTable *last;  /* the one before that */
    QhcaHeaders headers;
    size_t length;
    /* What the last table has said. Without tables, all is allowed. */
    bool dropped;
    bool missed;
} QhcaFlowWalk;

/* Shows the walk its frame, at first or after a change. The registers stay. */
void qhca_flow_walk_show(QhcaFlowWalk *walk, const QhcaFrame *frame);
/*
 * Goes through one table, counts and sets registers. Gives the entry that was
 * hit, or NULL. Its MACsec and its receivers are left to the caller.
 */
const QhcaFlowEntry *qhca_flow_walk_step(QhcaFlowWalk *walk);
/* Counts a frame that the walk has dropped. */
QhcaReason qhca_flow_walk_refuse(QhcaCard *card, const QhcaFlowWalk *walk);

#endif
