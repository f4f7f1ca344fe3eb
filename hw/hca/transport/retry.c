/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time-outs, RNR waits, and how much a requester has in flight. */
#include "transport/internal.h"
#include "wire/address.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define TIMEOUT_UNIT_NS INT64_C(4096)
#define RNR_RETRY_FOREVER 7

/*
 * Every loss makes a QP resend all that followed it, so the window halves at a
 * loss, and grows back by one packet for every WINDOW_SCALE that arrive.
 */
#define WINDOW_SCALE 16
#define MIN_WINDOW (16 * WINDOW_SCALE)
#define MAX_WINDOW (256 * WINDOW_SCALE)
/* On a shorter round trip, resending costs more CPU time than link time. */
#define LONG_LINK_NS NS_PER_MS

#define MIN_PROBE_NS (250 * NS_PER_US)
#define PROBE_GAPS 4
#define GAP_WEIGHT 8

/* By the five bits of an RNR NAK. */
static const uint32_t rnr_wait_us[QHCA_AETH_VALUE_MASK + 1] = {
    655360, 10,    20,    30,     40,     60,     80,     120,
    160,    240,   320,   480,    640,    960,    1280,   1920,
    2560,   3840,  5120,  7680,   10240,  15360,  20480,  30720,
    40960,  61440, 81920, 122880, 163840, 245760, 327680, 491520,
};

uint32_t qhca_retry_window(const QhcaQp *qp)
{
    return qp->requester.probing ? 1 : qp->requester.window / WINDOW_SCALE;
}

/*
 * A long link needs its window to stay full, and a loss costs one round trip
 * with any window. So it keeps the part that was not waiting in queues, which
 * is the least round trip over the mean. An eighth always goes, in case even
 * the least one has met a queue.
 */
static void shrink_window(QhcaRequester *req)
{
    QhcaRoundTrip *trip = &req->round_trip;
    uint32_t kept = req->window / 2;

    if (trip->least_ns >= LONG_LINK_NS) {
        int64_t mean_us = MAX(trip->mean_ns, trip->least_ns) / NS_PER_US;
        int64_t least_us = trip->least_ns / NS_PER_US;

        kept = MAX(kept, MIN(req->window, MAX_WINDOW) * least_us / mean_us);
    }
    req->window = MAX(MIN(kept, req->window - req->window / 8), MIN_WINDOW);
    /* The link may have grown longer. */
    trip->least_ns = trip->mean_ns;
}

static int64_t timeout_ns(const QhcaCard *card, const QhcaQp *qp)
{
    return MAX(TIMEOUT_UNIT_NS << qp->attr.timeout,
               card->config.min_ack_timeout_ms * NS_PER_MS);
}

/*
 * No NAK follows the loss of a burst's last packets, or of a NAK. A QP that has
 * seen loss of late therefore probes early, at doubling intervals, which uses
 * up no retry. On a clean link nothing is resent before the time-out.
 */
static void arm(QhcaCard *card, QhcaQp *qp, int64_t now)
{
    QhcaRequester *req = &qp->requester;
    int64_t deadline = req->waiting_since_ns + timeout_ns(card, qp);

    if (req->window < MAX_WINDOW && !req->timed_out) {
        int64_t interval = MAX(PROBE_GAPS * req->answer_gap_ns, MIN_PROBE_NS);

        interval = MAX(interval, req->round_trip.mean_ns * 3 / 2);
        interval = MAX(interval, now - req->waiting_since_ns);
        deadline = MIN(deadline, now + interval);
    }
    qhca_timer_start(card, &req->timer, deadline);
}

static void start_waiting(QhcaCard *card, QhcaQp *qp, int64_t now)
{
    /* Time-out 0 is endless. */
    if (qp->attr.timeout) {
        qp->requester.waiting_since_ns = now;
        arm(card, qp, now);
    }
}

void qhca_retry_await(QhcaCard *card, QhcaQp *qp, uint64_t end_psn)
{
    QhcaRequester *req = &qp->requester;

    /* The answer to a resent packet may be meant for its first copy. */
    if (!req->round_trip.timing && req->send_psn == req->sent_psn) {
        req->round_trip.timing = true;
        req->round_trip.timed_psn = req->send_psn;
        req->round_trip.timed_since_ns = qhca_now_ns(card);
    }
    req->awaited_psn = end_psn;
    if (!qhca_timer_running(&qp->requester.timer)) {
        start_waiting(card, qp, qhca_now_ns(card));
    }
}

static void measure_gap(QhcaRequester *req, int64_t now)
{
    /* After a probe or an RNR wait, the gap was our timer's, not the peer's. */
    if (qhca_timer_running(&req->timer) && !req->rnr_waiting && !req->probing) {
        req->answer_gap_ns +=
            (now - req->waiting_since_ns - req->answer_gap_ns) / GAP_WEIGHT;
    }
}

static void measure_round_trip(QhcaRequester *req, int64_t now)
{
    QhcaRoundTrip *trip = &req->round_trip;
    int64_t sample_ns = MAX(now - trip->timed_since_ns, 1);

    if (!trip->timing || req->acked_psn <= trip->timed_psn) {
        return;
    }
    trip->timing = false;
    if (trip->mean_ns <= 0) {
        trip->mean_ns = trip->least_ns = sample_ns;
    }
    trip->mean_ns += (sample_ns - trip->mean_ns) / GAP_WEIGHT;
    trip->least_ns = MIN(trip->least_ns, sample_ns);
}

void qhca_retry_progress(QhcaCard *card, QhcaQp *qp, uint32_t packets)
{
    QhcaRequester *req = &qp->requester;
    int64_t now = qhca_now_ns(card);

    measure_gap(req, now);
    measure_round_trip(req, now);
    req->window = MIN(req->window + packets, MAX_WINDOW);
    if (req->timed_out) {
        shrink_window(req);
    }
    req->retries_used = 0;
    req->rnr_retries_used = 0;
    req->peer_was_asked = false;
    req->rnr_waiting = false;
    req->recovering = false;
    req->probing = false;
    req->timed_out = false;
    if (req->acked_psn < req->awaited_psn) {
        start_waiting(card, qp, now);
    } else {
        qhca_timer_stop(card, &req->timer);
    }
    qhca_schedule_turn(card, qp);
}

static void go_back(QhcaCard *card, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;

    req->send_psn = req->acked_psn;
    req->awaited_psn = req->acked_psn;
    req->cursor = qp->sq.completed;
    req->recovering = true;
    req->round_trip.timing = false;
    req->rnr_waiting = false;
    qhca_timer_stop(card, &req->timer);
    qhca_schedule_turn(card, qp);
}

static void give_up(QhcaCard *card, QhcaQp *qp)
{
    const QhcaRequester *req = &qp->requester;
    QhcaReason cause = req->path_reason;

    qhca_refuse(
        card, QHCA_REASON_RETRY_EXCEEDED,
        "QP 0x%x: QP 0x%x at %s did not acknowledge PSN 0x%x from GID index %u after %u retries%s%s",
        qp->object.number, qp->attr.dest_qpn,
        qhca_address_text(qp->attr.path.dgid).text,
        (uint32_t)req->acked_psn & QHCA_NUMBER_MASK, qp->attr.path.source.index,
        qp->attr.retry_count, cause ? ": " : "",
        cause ? qhca_reason_sentence(cause) : "");
    qhca_requester_fail(card, qp, QHCA_WC_RETRY_EXC_ERR,
                        cause ? cause : QHCA_REASON_RETRY_EXCEEDED);
}

static void retry(QhcaCard *card, QhcaQp *qp)
{
    if (qp->requester.retries_used >= qp->attr.retry_count) {
        give_up(card, qp);
        return;
    }
    qp->requester.retries_used++;
    go_back(card, qp);
}

static void after_loss(QhcaCard *card, QhcaQp *qp, QhcaReason reason)
{
    qhca_refuse_quietly(card, reason, qp->object.number);
    /* What was already under way reports the same loss many times. */
    if (!qp->requester.recovering) {
        shrink_window(&qp->requester);
        retry(card, qp);
    }
}

void qhca_retry_after_own_fault(QhcaCard *card, QhcaQp *qp)
{
    qp->requester.dropped_psn = qp->requester.sent_psn;
    qp->requester.peer_was_asked = false;
    go_back(card, qp);
}

void qhca_retry_after_gap(QhcaCard *card, QhcaQp *qp)
{
    QhcaRequester *req = &qp->requester;

    if (req->acked_psn >= req->dropped_psn) {
        qhca_qp_tally(qp, QHCA_TALLY_IMPLIED_NAKS);
        after_loss(card, qp, QHCA_REASON_IMPLIED_NAK_SEQ_ERR);
        return;
    }
    /* Our own page fault made the gap, and this packet is lost to it too. */
    qhca_refuse_quietly(card, QHCA_REASON_PAGE_NOT_PRESENT, qp->object.number);
    req->dropped_psn = req->sent_psn;
    if (!req->recovering) {
        go_back(card, qp);
    }
}

void qhca_retry_after_nak(QhcaCard *card, QhcaQp *qp, bool paged)
{
    if (paged) {
        qhca_refuse_quietly(card, QHCA_REASON_REQ_REMOTE_PAGE_FAULT,
                            qp->object.number);
        go_back(card, qp);
    } else {
        qhca_qp_tally(qp, QHCA_TALLY_SEQUENCE_NAKS);
        after_loss(card, qp, QHCA_REASON_PACKET_SEQ_ERR);
    }
}

void qhca_retry_after_rnr(QhcaCard *card, QhcaQp *qp, unsigned timer_code)
{
    QhcaRequester *req = &qp->requester;

    qhca_qp_tally(qp, QHCA_TALLY_RNR_NAKS);
    qhca_refuse_quietly(card, QHCA_REASON_RNR_NAK, qp->object.number);
    /* Nothing was resent since the last RNR NAK, so this is a copy of it. */
    if (req->send_psn == req->acked_psn) {
        return;
    }
    if (qp->attr.rnr_retry != RNR_RETRY_FOREVER &&
        req->rnr_retries_used++ >= qp->attr.rnr_retry) {
        qhca_requester_fail(
            card, qp, QHCA_WC_RNR_RETRY_EXC_ERR,
            qhca_refuse(
                card, QHCA_REASON_RNR_NAK_RETRY_ERR,
                "QP 0x%x: remote QP 0x%x has no receive posted, after %u RNR retries",
                qp->object.number, qp->attr.dest_qpn, qp->attr.rnr_retry));
        return;
    }
    go_back(card, qp);
    req->retries_used = 0;
    req->timed_out = false;
    req->probing = true;
    req->rnr_waiting = true;
    qhca_timer_start_in(card, &req->timer, rnr_wait_us[timer_code] * NS_PER_US);
}

static void expired(QhcaCard *card, QhcaTimer *timer)
{
    QhcaQp *qp = QHCA_CONTAINER_OF(timer, QhcaQp, requester.timer);
    QhcaRequester *req = &qp->requester;
    int64_t now = qhca_now_ns(card);

    if (req->rnr_waiting) {
        req->rnr_waiting = false;
        qhca_schedule_turn(card, qp);
    } else if (qp->page_faults[QHCA_REQUESTER].waiting) {
        start_waiting(card, qp, now);
    } else if (now - req->waiting_since_ns < timeout_ns(card, qp)) {
        go_back(card, qp);
        req->probing = true;
        arm(card, qp, now);
    } else if (req->peer_may_page && !req->peer_was_asked) {
        /* A free resend: a peer that still pages answers it with a wait. */
        req->peer_was_asked = true;
        go_back(card, qp);
        req->probing = true;
    } else if (qhca_port_link_blocked(card) && !req->timed_out) {
        /*
         * The delay may be ours, so this resend is free. The timer starts again
         * when it leaves, which shows that the link moves.
         */
        go_back(card, qp);
        req->probing = true;
        req->timed_out = true;
    } else {
        qhca_qp_tally(qp, QHCA_TALLY_TIMEOUTS);
        qhca_refuse_quietly(card, QHCA_REASON_LOCAL_ACK_TIMEOUT_ERR,
                            qp->object.number);
        /* Resend one packet, or a peer's stall ends in a storm from all QPs. */
        req->probing = true;
        req->timed_out = true;
        retry(card, qp);
    }
}

/* The time-out starts anew: our own page fault was not the peer's delay. */
void qhca_requester_resume(QhcaCard *card, QhcaQp *qp)
{
    if (qhca_timer_running(&qp->requester.timer) &&
        !qp->requester.rnr_waiting) {
        start_waiting(card, qp, qhca_now_ns(card));
    }
}

void qhca_requester_reset(QhcaCard *card, QhcaQp *qp)
{
    qhca_timer_stop(card, &qp->requester.timer);
    qp->requester =
        (QhcaRequester){ .window = MAX_WINDOW, .timer.expired = expired };
    qhca_requester_restart(qp);
}
