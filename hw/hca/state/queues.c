/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings, and the queues that are no part of a QP. */
#include "cmd/command.h"
#include "state/codec.h"

#define RING_ALIGNMENT 64

static void code_ring(QhcaCodec *c, QhcaUar *owner, QhcaRing *ring,
                      QhcaRingLimits limits)
{
    qhca_code_u32(c, &ring->first_index);
    qhca_code_u8(c, &ring->log_entries);
    qhca_code_u8(c, &ring->log_stride);
    if (qhca_code_require(c,
                          ring->log_entries < 32 &&
                              qhca_ring_entries(ring) <= limits.max_entries &&
                              ring->log_stride >= limits.min_log_stride &&
                              ring->log_stride <= limits.max_log_stride,
                          "a ring's size is impossible")) {
        qhca_code_pages(c, owner, &ring->pages,
                        qhca_ring_bytes(ring->log_entries, ring->log_stride));
        qhca_code_require(c, ring->pages.offset % RING_ALIGNMENT == 0,
                          "a ring is not aligned");
    }
}

static void code_indexes(QhcaCodec *c, const QhcaRing *ring, uint32_t *producer,
                         uint32_t *consumer)
{
    qhca_code_u32(c, producer);
    qhca_code_u32(c, consumer);
    if (qhca_code_ok(c)) {
        qhca_code_at_most(c, "a ring holds more than its size: its fill",
                          *producer - *consumer, qhca_ring_entries(ring));
    }
}

void qhca_code_work_ring(QhcaCodec *c, QhcaUar *owner, QhcaWorkRing *work,
                         QhcaRingLimits limits)
{
    code_ring(c, owner, &work->ring, limits);
    code_indexes(c, &work->ring, &work->producer, &work->fetched);
}

void qhca_code_eq(QhcaCodec *c, QhcaEq *eq)
{
    if (qhca_code_present(c, qhca_ring_exists(&eq->ring))) {
        code_ring(c, NULL, &eq->ring, qhca_eq_limits());
        code_indexes(c, &eq->ring, &eq->producer, &eq->consumer);
        qhca_code_bool(c, &eq->armed);
    }
}

static void code_cq_options(QhcaCodec *c, QhcaCq *cq)
{
    QhcaModeration *moderation = &cq->moderation;

    qhca_code_bool(c, &cq->ignores_overrun);
    qhca_code_u16(c, &moderation->count);
    qhca_code_u16(c, &moderation->period_us);
    if (qhca_code_timer(c, &moderation->timer)) {
        qhca_code_u32(c, &moderation->entries);
        qhca_code_require(c, cq->armed && moderation->period_us,
                          "it holds back an event that cannot be due");
    }
}

void qhca_code_cq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaCq *cq = object;
    QhcaUar *uar =
        qhca_code_name(c, QHCA_OBJECT_UAR, cq ? cq->object.owner : NULL, NULL);
    uint8_t eq = cq ? cq->completion_events.eq : 0;

    qhca_code_u8(c, &eq);
    qhca_code_require(
        c, eq < QHCA_NUM_EQS && qhca_ring_exists(&c->card->eqs[eq].ring),
        "its EQ does not exist");
    cq = qhca_code_object(c, QHCA_OBJECT_CQ, uar, number, cq, sizeof(*cq));
    if (!cq) {
        return;
    }
    qhca_cq_prepare(cq, eq);
    code_ring(c, uar, &cq->ring, qhca_cq_limits(c->card));
    code_indexes(c, &cq->ring, &cq->producer, &cq->consumer);
    qhca_code_u32(c, &cq->arm_word);
    qhca_code_u32(c, &cq->last_solicited);
    qhca_code_u8(c, &cq->armed);
    qhca_code_require(c, cq->armed <= QHCA_ARM_ANY,
                      "it is armed for nothing known");
    qhca_code_bool(c, &cq->unreported);
    qhca_code_bool(c, &cq->unreported_solicited);
    qhca_code_bool(c, &cq->failed);
    qhca_code_events(c, &cq->completion_events, QHCA_EVENT_COMPLETION,
                     QHCA_EVENT_COMPLETION);
    qhca_code_events(c, &cq->error_events, QHCA_EVENT_CQ_ERROR,
                     QHCA_EVENT_CQ_ERROR);
    if (c->version >= 3) {
        code_cq_options(c, cq);
    }
}

/* It gets both or neither, as its release expects. */
static void code_xrc_parts(QhcaCodec *c, QhcaSrq *srq)
{
    QhcaXrcd *xrcd = qhca_code_name(c, QHCA_OBJECT_XRCD, srq->xrcd, NULL);

    srq->cq = qhca_code_use(c, QHCA_OBJECT_CQ, srq->cq, srq->object.owner);
    if (srq->cq && c->loading) {
        srq->xrcd = xrcd;
        xrcd->object.users++;
    }
    qhca_code_u32(c, &srq->handle);
}

void qhca_code_srq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaSrq *srq = object;
    QhcaPd *pd = qhca_code_name(c, QHCA_OBJECT_PD, srq ? srq->pd : NULL, NULL);

    srq = pd ? qhca_code_object(c, QHCA_OBJECT_SRQ, pd->object.owner, number,
                                srq, sizeof(*srq)) :
               NULL;
    if (!srq) {
        return;
    }
    if (c->loading) {
        srq->pd = pd;
        pd->object.users++;
        srq->events.object = number;
    }
    if (qhca_code_present(c, srq->xrcd)) {
        code_xrc_parts(c, srq);
    }
    qhca_code_work_ring(c, pd->object.owner, &srq->work,
                        qhca_rq_limits(c->card));
    qhca_code_u32(c, &srq->limit);
    qhca_code_bool(c, &srq->privileged);
    qhca_code_bool(c, &srq->failed);
    qhca_code_events(c, &srq->events, QHCA_EVENT_SRQ_LIMIT,
                     QHCA_EVENT_SRQ_ERROR);
}
