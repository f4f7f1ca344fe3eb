/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv2 congestion control: marks draw CNPs, and CNPs slow a QP down. */
#ifndef QHCA_HCA_TRANSPORT_CONGESTION_H
#define QHCA_HCA_TRANSPORT_CONGESTION_H

#include "queue/qp.h"

/* Rates are in Mbit/s. A limit that has grown back to the full rate ends. */
#define QHCA_FULL_RATE 10000
#define QHCA_MIN_RATE 10
#define QHCA_ALPHA_ONE 1024

void qhca_congestion_reset(QhcaCard *card, QhcaQp *qp);

/* The QP has taken a packet with a CE mark. */
void qhca_congestion_notice(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet,
                            const QhcaArrival *arrival);
/* Sends the CNP that the QP owes, if any, and returns whether it did. */
bool qhca_congestion_send_cnp(QhcaCard *card, QhcaQp *qp);

/* A CNP has come for the QP. */
void qhca_congestion_slow_down(QhcaCard *card, QhcaQp *qp);
/* Sends a request or a response, and charges it to the QP's rate. */
QhcaReason qhca_congestion_send(QhcaCard *card, QhcaQp *qp,
                                const QhcaPacket *packet);
/* The QP's limit now; 0 if it has none. */
uint32_t qhca_congestion_limit(const QhcaCard *card, const QhcaQp *qp);

/* The QP is ahead of its rate. It gets a turn when the pause ends. */
static inline bool qhca_congestion_pauses(const QhcaQp *qp)
{
    return qhca_timer_running(&qp->congestion.pause);
}

#endif
