/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which QPs have something to do. transport/scheduler.c does it. */
#ifndef QHCA_HCA_QUEUE_TASKS_H
#define QHCA_HCA_QUEUE_TASKS_H

#include "queue/qp.h"

static inline QhcaTask qhca_send_task(const QhcaQp *qp)
{
    return qhca_qp_serves_interface(qp) ? QHCA_TASK_INTERFACE : QHCA_TASK_SEND;
}

/* The QP may have packets to send. */
void qhca_schedule_turn(QhcaCard *card, QhcaQp *qp);
/* The QP may have WQEs to flush. */
void qhca_schedule_flush(QhcaCard *card, QhcaQp *qp);
/* The QP owes an ACK or a NAK. */
void qhca_schedule_ack(QhcaCard *card, QhcaQp *qp);
void qhca_unschedule(QhcaCard *card, QhcaQp *qp);

static inline bool qhca_task_is_due(const QhcaCard *card, QhcaTask task)
{
    return card->scheduler.contexts[task].head;
}

/* Takes the next QP of a task that is due. Its context goes to the back. */
QhcaQp *qhca_task_next(QhcaCard *card, QhcaTask task);

#endif
