/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Verbs for indirection tables and flows. The queues that they lead to are QPs
 * of the type RAW_PACKET. qhca_destroy() ends both kinds.
 */
#ifndef QHCA_HCA_VERBS_ETHERNET_H
#define QHCA_HCA_VERBS_ETHERNET_H

#include "ethernet/flow.h"

/* @qpns is read only if @count is at most QHCA_MAX_RQ_TABLE_ENTRIES. */
QhcaRqTable *qhca_rq_table_create(QhcaCard *card, uint32_t context,
                                  const uint32_t *qpns, uint32_t count,
                                  QhcaReason *reason);

/* It names a QP, or a table and a hash; with QHCA_FLOW_DROP, neither. */
typedef struct QhcaFlowInit {
    uint32_t context;
    uint32_t flags;    /* QHCA_FLOW_* */
    uint32_t priority; /* the lowest comes first */
    uint32_t tag;      /* comes back in each completion */
    QhcaHeaders value;
    QhcaHeaders mask;
    uint32_t qpn;
    uint32_t table;
    QhcaHash hash;
} QhcaFlowInit;

QhcaFlow *qhca_flow_create(QhcaCard *card, const QhcaFlowInit *init,
                           QhcaReason *reason);

/* For loading saved state: the same, with a given number that is free. */
QhcaRqTable *qhca_rq_table_create_at(QhcaCard *card, uint32_t number,
                                     uint32_t context, const uint32_t *qpns,
                                     uint32_t count, QhcaReason *reason);
QhcaFlow *qhca_flow_create_at(QhcaCard *card, uint32_t number,
                              const QhcaFlowInit *init, QhcaReason *reason);

#endif
