/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the QPs that have tasks their turns. */
#include "transport/scheduler.h"

#include "transport/congestion.h"
#include "transport/transport.h"

#define TURN_STEPS 16

static bool can_send(const QhcaCard *card)
{
    return qhca_is_running(card) && qhca_port_can_send(card);
}

void qhca_send_last_ack(QhcaCard *card, QhcaQp *qp)
{
    if (qp->responder.ack_owed && can_send(card)) {
        qhca_answer_send_ack(card, qp);
        qhca_transport_receive_looped(card);
    }
}

bool qhca_scheduler_has_work(const QhcaCard *card)
{
    return qhca_task_is_due(card, QHCA_TASK_FLUSH) ||
           ((qhca_task_is_due(card, QHCA_TASK_ACK) ||
             qhca_task_is_due(card, QHCA_TASK_SEND) ||
             qhca_task_is_due(card, QHCA_TASK_INTERFACE)) &&
            qhca_port_can_send(card));
}

static bool step_without_link(QhcaCard *card, QhcaQp *qp)
{
    return qhca_qp_needs_no_link(qp) && qhca_qp_is_sending(qp) ?
               qhca_requester_step(card, qp) :
               qhca_qp_flush_one(card, qp);
}

static unsigned flush_turn(QhcaCard *card)
{
    unsigned steps = 0;
    QhcaQp *qp;

    if (!qhca_task_is_due(card, QHCA_TASK_FLUSH)) {
        return 0;
    }
    qp = qhca_task_next(card, QHCA_TASK_FLUSH);
    while (qhca_is_running(card) && step_without_link(card, qp)) {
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

    while (steps < TURN_STEPS && qhca_task_is_due(card, QHCA_TASK_ACK) &&
           can_send(card)) {
        QhcaQp *qp = qhca_task_next(card, QHCA_TASK_ACK);

        if (qhca_congestion_send_cnp(card, qp)) {
            qhca_schedule_ack(card, qp);
        } else {
            qhca_answer_send_ack(card, qp);
        }
        steps++;
    }
    return steps;
}

/* Answers and requests take turns, so that neither starves the other. */
static unsigned run_qp(QhcaCard *card, QhcaQp *qp, unsigned limit)
{
    unsigned steps = 0;

    while (steps < limit && can_send(card)) {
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

static unsigned send_turn(QhcaCard *card, QhcaTask task, unsigned limit)
{
    unsigned steps;

    if (!qhca_task_is_due(card, task) || !can_send(card)) {
        return 0;
    }
    steps = run_qp(card, qhca_task_next(card, task), limit);
    return MAX(steps, 1);
}

void qhca_scheduler_run_interface(QhcaCard *card, unsigned steps)
{
    unsigned done = 1;

    for (; steps && done; steps -= done) {
        done = send_turn(card, QHCA_TASK_INTERFACE, MIN(steps, TURN_STEPS));
    }
}

void qhca_scheduler_run(QhcaCard *card, unsigned steps)
{
    unsigned done = 0;

    while (done < steps && qhca_is_running(card)) {
        unsigned round = ack_turn(card);

        round += send_turn(card, QHCA_TASK_SEND, TURN_STEPS);
        qhca_transport_receive_looped(card);
        round += flush_turn(card);
        if (!round) {
            break;
        }
        done += round;
    }
}
