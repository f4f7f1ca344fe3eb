/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups. */
#ifndef QHCA_HCA_TABLE_MCAST_H
#define QHCA_HCA_TABLE_MCAST_H

#include "table/qpc.h"

typedef struct QhcaGroup {
    uint8_t address[QHCA_GID_BYTES];
    GPtrArray *qps; /* never empty */
} QhcaGroup;

/* The groups, by address. */
GTree *qhca_groups_new(void);
QhcaGroup *qhca_group_find(const QhcaCard *card,
                           const uint8_t address[QHCA_GID_BYTES]);

/* Only a UD QP joins, and only a group address. Twice is the same as once. */
QhcaReason qhca_group_join(QhcaCard *card, QhcaQp *qp,
                           const uint8_t address[QHCA_GID_BYTES]);
QhcaReason qhca_group_leave(QhcaCard *card, QhcaQp *qp,
                            const uint8_t address[QHCA_GID_BYTES]);
void qhca_groups_leave_all(QhcaCard *card, QhcaQp *qp);

#endif
