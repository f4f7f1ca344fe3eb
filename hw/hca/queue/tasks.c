/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Round robin among contexts, and within each among its QPs. */
#include "queue/tasks.h"

static void schedule(QhcaCard *card, QhcaQp *qp, QhcaTask task)
{
    QhcaContext *context = qp->object.context;

    qhca_enqueue(&context->tasks[task].qps, &qp->task_links[task], qp);
    qhca_enqueue(&card->scheduler.contexts[task], &context->tasks[task].link,
                 context);
}

void qhca_schedule_turn(QhcaCard *card, QhcaQp *qp)
{
    schedule(card, qp,
             qhca_qp_needs_no_link(qp) ? QHCA_TASK_FLUSH : qhca_send_task(qp));
}

void qhca_schedule_flush(QhcaCard *card, QhcaQp *qp)
{
    schedule(card, qp, QHCA_TASK_FLUSH);
}

void qhca_schedule_ack(QhcaCard *card, QhcaQp *qp)
{
    schedule(card, qp, QHCA_TASK_ACK);
}

void qhca_unschedule(QhcaCard *card, QhcaQp *qp)
{
    QhcaContext *context = qp->object.context;

    for (QhcaTask task = 0; task < QHCA_NUM_TASKS; task++) {
        qhca_unlink(&context->tasks[task].qps, &qp->task_links[task]);
        if (!context->tasks[task].qps.head) {
            qhca_unlink(&card->scheduler.contexts[task],
                        &context->tasks[task].link);
        }
    }
}

QhcaQp *qhca_task_next(QhcaCard *card, QhcaTask task)
{
    GQueue *contexts = &card->scheduler.contexts[task];
    QhcaContext *context = qhca_dequeue(contexts);
    QhcaQp *qp = qhca_dequeue(&context->tasks[task].qps);

    if (context->tasks[task].qps.head) {
        qhca_enqueue(contexts, &context->tasks[task].link, context);
    }
    return qp;
}
