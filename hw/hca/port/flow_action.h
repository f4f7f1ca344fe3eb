/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which actions a flow entry may have. */
#ifndef QHCA_HCA_PORT_FLOW_ACTION_H
#define QHCA_HCA_PORT_FLOW_ACTION_H

#include "port/flow_table.h"

QhcaReason qhca_flow_assignment_check(QhcaCard *card,
                                      const QhcaFlowAssignment *assignment);
QhcaReason qhca_flow_reformat_check(QhcaCard *card,
                                    const QhcaFlowReformat *reformat);
/* Whether the entry's actions suit each other, and the table's domain. */
QhcaReason qhca_flow_check_actions(QhcaCard *card, const QhcaFlowTable *table,
                                   const QhcaFlowEntry *entry);

#endif
