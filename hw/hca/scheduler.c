/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Round robin among contexts, and within each among its QPs. */
#include "scheduler.h"
#include "transport/transport.h"
#include "wire/port.h"

#define TURN_STEPS 16

void qhca_schedule_turn(QhcaCard *card, QhcaQp *qp)
{
    QhcaUar *uar = qp->object.owner;

    qhca_enqueue(&uar->ready_qps, &qp->ready_link, qp);
    qhca_enqueue(&card->scheduler.ready_uars, &uar->ready_link, uar);
}

void qhca_schedule_flush(QhcaCard *card, QhcaQp *qp)
{
    qhca_enqueue(&card->scheduler.flushing_qps, &qp->flush_link, qp);
}

void qhca_schedule_ack(QhcaCard *card, QhcaQp *qp)
{
    qhca_enqueue(&card->scheduler.owing_qps, &qp->ack_link, qp);
}

void qhca_unschedule(QhcaCard *card, QhcaQp *qp)
{
    QhcaUar *uar = qp->object.owner;

    qhca_unlink(&card->scheduler.flushing_qps, &qp->flush_link);
    qhca_unlink(&card->scheduler.owing_qps, &qp->ack_link);
    qhca_unlink(&uar->ready_qps, &qp->ready_link);
    if (!uar->ready_qps.head) {
        qhca_unlink(&card->scheduler.ready_uars, &uar->ready_link);
    }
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
    const QhcaScheduler *scheduler = &card->scheduler;

    return scheduler->flushing_qps.head ||
           ((scheduler->owing_qps.head || scheduler->ready_uars.head) &&
            qhca_port_can_send(card));
}

static unsigned flush_turn(QhcaCard *card)
{
    QhcaQp *qp = qhca_dequeue(&card->scheduler.flushing_qps);
    unsigned steps = 0;

    while (qp && qhca_is_running(card) && qhca_qp_flush_one(card, qp)) {
        if (++steps == TURN_STEPS) {
            qhca_schedule_flush(card, qp);
            break;
        }
    }
    return qp ? MAX(steps, 1) : 0;
}

static unsigned ack_turn(QhcaCard *card)
{
    unsigned steps = 0;

    while (steps < TURN_STEPS && card->scheduler.owing_qps.head &&
           can_send(card)) {
        qhca_reply_send_ack(card, qhca_dequeue(&card->scheduler.owing_qps));
        steps++;
    }
    return steps;
}

/* Answers and requests take turns, so that neither starves the other. */
static unsigned run_qp(QhcaCard *card, QhcaQp *qp)
{
    unsigned steps = 0;

    while (steps < TURN_STEPS && can_send(card)) {
        unsigned done = qhca_reply_step(card, qp);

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
    QhcaScheduler *scheduler = &card->scheduler;
    QhcaUar *uar;
    unsigned steps;

    if (!scheduler->ready_uars.head || !can_send(card)) {
        return 0;
    }
    uar = qhca_dequeue(&scheduler->ready_uars);
    steps = run_qp(card, qhca_dequeue(&uar->ready_qps));
    if (uar->ready_qps.head) {
        qhca_enqueue(&scheduler->ready_uars, &uar->ready_link, uar);
    }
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
