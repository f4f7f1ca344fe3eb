/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * RoCEv2 congestion control. The sender's part follows DCQCN: a CNP cuts the
 * QP's rate by up to half, and each calm period takes it halfway back to a
 * target, which starts as the rate before the cut and later grows.
 */
#include "transport/congestion.h"

#include "transport/internal.h"
#include "wire/roce.h"

/* A QP sends at most one CNP, and cuts its rate at most once, in this time. */
#define CNP_GAP_NS 50000
#define PERIOD_NS 300000
/* The periods before the target grows; then by this much more in each. */
#define FAST_RECOVERY_PERIODS 5
#define TARGET_STEP 40
#define ALPHA_WEIGHT 16
/* How far a QP may run ahead of its rate, and catch up after a late timer. */
#define SLACK_NS 100000
#define NS_PER_BYTE_AT_1_MBPS 8000
#define DATAGRAM_HOP_LIMIT 64

/* A datagram QP has no path of its own to its sender. */
static QhcaPath path_back(const QhcaArrival *arrival)
{
    QhcaPath path = {
        .source = arrival->entry,
        .sl = arrival->vlan_tci >> QHCA_VLAN_PRIORITY_SHIFT,
        .hop_limit = DATAGRAM_HOP_LIMIT,
    };

    memcpy(path.sgid, arrival->dgid, sizeof(path.sgid));
    memcpy(path.dgid, arrival->sgid, sizeof(path.dgid));
    memcpy(path.dmac, arrival->smac, sizeof(path.dmac));
    return path;
}

void qhca_congestion_notice(QhcaCard *card, QhcaQp *qp,
                            const QhcaPacket *packet,
                            const QhcaArrival *arrival)
{
    QhcaCongestion *cc = &qp->congestion;
    bool datagram = qhca_qp_is_datagram(qp);
    int64_t now = qhca_now_ns(card);

    card->counters[QHCA_COUNTER_NP_ECN_MARKED]++;
    /* Each member of a group would answer the same packet. */
    if (arrival->multicast || (cc->has_notified && now < cc->next_cnp_ns)) {
        return;
    }
    cc->has_notified = true;
    cc->next_cnp_ns = now + CNP_GAP_NS;
    cc->cnp_path = datagram ? path_back(arrival) : qp->attr.path;
    cc->cnp_qpn = datagram ? packet->source_qpn : qp->attr.dest_qpn;
    qhca_schedule_ack(card, qp);
}

bool qhca_congestion_send_cnp(QhcaCard *card, QhcaQp *qp)
{
    QhcaCongestion *cc = &qp->congestion;
    QhcaPacket packet;

    if (!cc->cnp_path.source.serial) {
        return false;
    }
    packet = (QhcaPacket){
        .opcode = QHCA_OPCODE_CNP,
        .pkey = QHCA_DEFAULT_PKEY,
        .dest_qpn = cc->cnp_qpn,
        .source_qpn = qp->object.number,
        .payload = qhca_port_payload_buffer(card),
    };
    if (!qhca_port_send(card, &cc->cnp_path, &packet)) {
        card->counters[QHCA_COUNTER_NP_CNP_SENT]++;
    }
    cc->cnp_path = (QhcaPath){ 0 };
    return true;
}

/* Makes up for the periods since the last call, so that none needs a timer. */
static void recover(QhcaRate *rate, int64_t now)
{
    while (rate->limit && now - rate->since_ns >= PERIOD_NS) {
        rate->since_ns += PERIOD_NS;
        rate->alpha -= rate->alpha / ALPHA_WEIGHT;
        rate->calm_periods = MIN(rate->calm_periods + 1, UINT8_MAX);
        if (rate->calm_periods > FAST_RECOVERY_PERIODS) {
            rate->target +=
                TARGET_STEP * (rate->calm_periods - FAST_RECOVERY_PERIODS);
        }
        rate->limit = (rate->limit + rate->target) / 2;
        if (rate->limit >= QHCA_FULL_RATE) {
            *rate = (QhcaRate){ 0 };
        }
    }
}

void qhca_congestion_slow_down(QhcaCard *card, QhcaQp *qp)
{
    QhcaRate *rate = &qp->congestion.rate;
    int64_t now = qhca_now_ns(card);

    card->counters[QHCA_COUNTER_RP_CNP_HANDLED]++;
    recover(rate, now);
    if (!rate->limit) {
        *rate = (QhcaRate){ .limit = QHCA_FULL_RATE,
                            .alpha = QHCA_ALPHA_ONE,
                            .free_ns = now };
    } else if (!rate->calm_periods && now - rate->since_ns < CNP_GAP_NS) {
        return;
    }
    rate->target = rate->limit;
    rate->limit -= rate->limit * rate->alpha / (2 * QHCA_ALPHA_ONE);
    rate->limit = MAX(rate->limit, QHCA_MIN_RATE);
    rate->alpha += (QHCA_ALPHA_ONE - rate->alpha) / ALPHA_WEIGHT;
    rate->calm_periods = 0;
    rate->since_ns = now;
}

static void charge(QhcaCard *card, QhcaQp *qp, const QhcaPacket *packet)
{
    QhcaRate *rate = &qp->congestion.rate;
    int64_t bytes = (int64_t)qhca_roce_ip_length(&qp->attr.path, packet);
    int64_t now = qhca_now_ns(card);

    recover(rate, now);
    if (!rate->limit) {
        return;
    }
    rate->free_ns = MAX(rate->free_ns, now - SLACK_NS) +
                    bytes * NS_PER_BYTE_AT_1_MBPS / rate->limit;
    if (rate->free_ns > now + SLACK_NS) {
        qhca_timer_start(card, &qp->congestion.pause, rate->free_ns);
    }
}

QhcaReason qhca_congestion_send(QhcaCard *card, QhcaQp *qp,
                                const QhcaPacket *packet)
{
    if (qp->congestion.rate.limit) {
        charge(card, qp, packet);
    }
    return qhca_port_send(card, &qp->attr.path, packet);
}

uint32_t qhca_congestion_limit(const QhcaCard *card, const QhcaQp *qp)
{
    QhcaRate rate = qp->congestion.rate;

    recover(&rate, qhca_now_ns(card));
    return rate.limit;
}

static void end_pause(QhcaCard *card, QhcaTimer *timer)
{
    qhca_schedule_turn(card,
                       QHCA_CONTAINER_OF(timer, QhcaQp, congestion.pause));
}

void qhca_congestion_reset(QhcaCard *card, QhcaQp *qp)
{
    qhca_timer_stop(card, &qp->congestion.pause);
    qp->congestion = (QhcaCongestion){ .pause.expired = end_pause };
}
