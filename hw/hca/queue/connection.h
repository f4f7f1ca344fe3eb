/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who may speak to which remote QP. */
#ifndef QHCA_HCA_QUEUE_CONNECTION_H
#define QHCA_HCA_QUEUE_CONNECTION_H

#include "queue/qp.h"

/*
 * A packet names its source only by address. So from one address, the QPs that
 * are connected to one remote QP must all be one context's.
 */
GTree *qhca_connections_new(void);

/* Replaces the QP's earlier claim, which stays if this one is refused. */
QhcaReason qhca_connection_claim(QhcaCard *card, QhcaQp *qp,
                                 const QhcaPath *path, uint32_t dest_qpn);
void qhca_connection_release(QhcaCard *card, QhcaQp *qp);

#endif
