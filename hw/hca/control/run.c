/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host's calls that set the card to work: frames, link and qhca_run(). */
#include "control/control.h"
#include "ethernet/ethernet.h"
#include "port/impair.h"
#include "transport/scheduler.h"
#include "transport/transport.h"

/* What one qhca_run() may do. */
#define RUN_TIMERS 256
#define RUN_STEPS 64
#define RUN_FRAMES 32

static bool has_work(const QhcaCard *card)
{
    if (!qhca_is_running(card)) {
        return card->resetting && !card->paused;
    }
    return qhca_scheduler_has_work(card) || qhca_fault_frames_due(card) ||
           card->face->has_work(card) || card->dead_page_tables.head ||
           card->eqs_behind;
}

void qhca_reschedule(QhcaCard *card)
{
    if (qhca_is_running(card)) {
        qhca_timers_sync(card);
    }
    if (!card->run_scheduled && has_work(card)) {
        card->run_scheduled = true;
        card->ops->schedule(card->host);
    }
}

/* Delivers up to @budget received frames that faults held. Returns how many. */
static unsigned receive_due(QhcaCard *card, unsigned budget)
{
    unsigned taken = 0;

    for (; taken < budget; taken++) {
        g_autofree QhcaHeldFrame *held =
            qhca_fault_take_due(card, QHCA_FAULT_RX);
        QhcaReceived received;

        if (!held) {
            break;
        }
        if (qhca_steer_held(card, held, &received)) {
            qhca_transport_receive(card, &received);
        }
    }
    return taken;
}

/* Held frames have a share for each direction, and Ethernet gets the rest. */
static void run_frames(QhcaCard *card)
{
    const unsigned share = RUN_FRAMES / 3 + 1;
    unsigned used = receive_due(card, share);

    used += qhca_fault_send_due(card, share);
    if (card->face->send_frames) {
        card->face->send_frames(card, RUN_FRAMES - used);
    }
    qhca_scheduler_run_interface(card, RUN_FRAMES - used);
}

void qhca_run(QhcaCard *card)
{
    bool rdma_first = card->scheduler.rdma_first;

    card->run_scheduled = false;
    qhca_continue_reset(card);
    if (qhca_is_running(card)) {
        qhca_eqs_catch_up(card);
        card->face->run_commands(card);
        qhca_timers_run(card, RUN_TIMERS);
    }
    /* RDMA and Ethernet can each fill the link, so each goes first in turn. */
    if (qhca_port_can_send(card)) {
        card->scheduler.rdma_first = !rdma_first;
    }
    if (rdma_first) {
        qhca_scheduler_run(card, RUN_STEPS);
    }
    if (qhca_is_running(card)) {
        run_frames(card);
    }
    if (!rdma_first) {
        qhca_scheduler_run(card, RUN_STEPS);
    }
    qhca_reschedule(card);
}

void qhca_receive(QhcaCard *card, const uint8_t *frame, size_t length)
{
    QhcaDestination destination;
    QhcaInbound in;

    if (!qhca_is_running(card)) {
        qhca_refuse_quietly(card, QHCA_REASON_CARD_FATAL, 0);
        return;
    }
    destination = qhca_steer_frame(card, frame, length, &in);
    if (destination == QHCA_FOR_ETHERNET) {
        destination = qhca_ethernet_receive(card, &in);
    }
    switch (destination) {
    case QHCA_FOR_TRANSPORT:
        qhca_transport_receive(card, &in.roce);
        break;
    case QHCA_FOR_LATER:
        receive_due(card, QHCA_MAX_FRAMES_DUE_AT_ONCE);
        break;
    case QHCA_FOR_ETHERNET:
    case QHCA_FOR_NOBODY:
        break;
    }
    qhca_reschedule(card);
}

void qhca_link_writable(QhcaCard *card)
{
    qhca_port_writable(card);
    qhca_reschedule(card);
}

void qhca_set_link(QhcaCard *card, bool up)
{
    qhca_port_set_link(card, up);
    qhca_reschedule(card);
}

void qhca_set_batching(QhcaCard *card, bool batching)
{
    card->batching = batching;
}

void qhca_set_paused(QhcaCard *card, bool paused)
{
    if (card->paused == paused) {
        return;
    }
    card->paused = paused;
    if (paused) {
        return;
    }
    card->run_scheduled = false;
    card->timers.host_deadline_ns = QHCA_NO_DEADLINE;
    if (card->fatal) {
        card->face->report_fatal(card);
    }
    for (unsigned i = 0; i < card->face->num_eqs; i++) {
        qhca_eq_deliver(card, i);
    }
    qhca_reschedule(card);
}
