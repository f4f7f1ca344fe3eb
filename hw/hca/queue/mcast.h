/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups. */
#ifndef QHCA_HCA_QUEUE_MCAST_H
#define QHCA_HCA_QUEUE_MCAST_H

#include "queue/qp.h"

/* Beside QHCA_NO_SECY: the member's SecY was deleted, so it takes nothing. */
#define QHCA_DELETED_SECY 0xfffe

typedef struct QhcaGroup {
    uint8_t address[QHCA_GID_BYTES];
    GPtrArray *qps; /* never empty */
    GArray *secys;  /* uint16_t: the protection that each of them joined with */
} QhcaGroup;

/* The groups, by address. */
GTree *qhca_groups_new(void);
QhcaGroup *qhca_group_find(const QhcaCard *card,
                           const uint8_t address[QHCA_GID_BYTES]);

/* Only a UD QP joins, and only a group address. Twice changes only @secy. */
QhcaReason qhca_group_join(QhcaCard *card, QhcaQp *qp,
                           const uint8_t address[QHCA_GID_BYTES],
                           uint16_t secy);
QhcaReason qhca_group_leave(QhcaCard *card, QhcaQp *qp,
                            const uint8_t address[QHCA_GID_BYTES]);
void qhca_groups_leave_all(QhcaCard *card, QhcaQp *qp);
void qhca_groups_orphan(QhcaCard *card, uint16_t secy);

/* Refuses a packet that came under another protection than the member's. */
QhcaReason qhca_group_check_member(QhcaCard *card, const QhcaGroup *group,
                                   unsigned member, const QhcaArrival *arrival);

#endif
