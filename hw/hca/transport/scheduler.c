/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Round robin among contexts, and within each among its QPs. */
#include "transport/scheduler.h"
#include "transport/congestion.h"
#include "transport/transport.h"
#include "port/port.h"

#define TURN_STEPS 16

static void schedule(QhcaCard *card, QhcaQp *qp, QhcaTask task)
{
    QhcaContext *context = qp->object.context;

    qhca_enqueue(&context->tasks[task].qps, &qp->task_links[task], qp);
    qhca_enqueue(&card->scheduler.contexts[task], &context->tasks[task].link, context);
}

void qhca_schedule_turn(QhcaCard *card, QhcaQp *qp)
{
    schedule(card, qp, QHCA_TASK_SEND);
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
            qhca_unlink(&card->scheduler.contexts[task], &context->tasks[task].link);
        }
    }
}

static bool is_due(const QhcaCard *card, QhcaTask task)
{
    return card->scheduler.contexts[task].head;
}

/* Of a task that is due. Its context goes to the back. */
static QhcaQp *next_qp(QhcaCard *card, QhcaTask task)
{
    GQueue *contexts = &card->scheduler.contexts[task];
    QhcaContext *context = qhca_dequeue(contexts);
    QhcaQp *qp = qhca_dequeue(&context->tasks[task].qps);

    if (context->tasks[task].qps.head) {
        qhca_enqueue(contexts, &context->tasks[task].link, context);
    }
    return qp;
}

static bool can_send(const QhcaCard *card)
{
    return qhca_is_running(card) && qhca_port_can_send(card);
}

void qhca_send_last_ack(QhcaCard *card, QhcaQp *qp)
{
    if (qp->responder.ack_owed && can_send(card)) {
        qhca_reply_send_ack(card, qp);
        qhca_port_deliver_loopback(card);
    }
}

bool qhca_scheduler_has_work(const QhcaCard *card)
{
    return is_due(card, QHCA_TASK_FLUSH) ||
           ((is_due(card, QHCA_TASK_ACK) || is_due(card, QHCA_TASK_SEND)) &&
            qhca_port_can_send(card));
}

static unsigned flush_turn(QhcaCard *card)
{
    unsigned steps = 0;
    QhcaQp *qp;

    if (!is_due(card, QHCA_TASK_FLUSH)) {
        return 0;
    }
    qp = next_qp(card, QHCA_TASK_FLUSH);
    while (qhca_is_running(card) && qhca_qp_flush_one(card, qp)) {
        if (++steps == TURN_STEPS) {
            qhca_schedule_flush(card, qp);
            break;
        }
    }
    return MAX(steps, 1);
}

static unsigned ack_turn(QhcaCard *card)
{
    unsigned steps = 0;

    while (steps < TURN_STEPS && is_due(card, QHCA_TASK_ACK) &&
           can_send(card)) {
        QhcaQp *qp = next_qp(card, QHCA_TASK_ACK);

        if (qhca_congestion_send_cnp(card, qp)) {
            qhca_schedule_ack(card, qp);
        } else {
            qhca_reply_send_ack(card, qp);
        }
        steps++;
    }
    return steps;
}

/* Answers and requests take turns, so that neither starves the other. */
static unsigned run_qp(QhcaCard *card, QhcaQp *qp)
{
    unsigned steps = 0;

    while (steps < TURN_STEPS && can_send(card)) {
        unsigned done;

        if (qhca_congestion_pauses(qp)) {
            return steps;
        }
        done = qhca_reply_step(card, qp);
        if (!can_send(card)) {
            steps += done;
            break;
        }
        done += qhca_requester_step(card, qp);
        if (!done) {
            return steps;
        }
        steps += done;
    }
    qhca_schedule_turn(card, qp);
    return steps;
}

static unsigned send_turn(QhcaCard *card)
{
    unsigned steps;

    if (!is_due(card, QHCA_TASK_SEND) || !can_send(card)) {
        return 0;
    }
    steps = run_qp(card, next_qp(card, QHCA_TASK_SEND));
    return MAX(steps, 1);
}

void qhca_scheduler_run(QhcaCard *card, unsigned steps)
{
    unsigned done = 0;

    while (done < steps && qhca_is_running(card)) {
        unsigned round = ack_turn(card);

        round += send_turn(card);
        qhca_port_deliver_loopback(card);
        round += flush_turn(card);
        if (!round) {
            break;
        }
        done += round;
    }
}
