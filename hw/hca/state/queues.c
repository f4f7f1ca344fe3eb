/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings, and the queues that are no part of a QP. */
#include "face/native/command.h"
#include "state/codec.h"

#define RING_ALIGNMENT 64

static void code_ring(QhcaCodec *c, QhcaContext *context, QhcaRing *ring,
                      QhcaRingLimits limits)
{
    qhca_codec_u32(c, &ring->first_index);
    qhca_codec_u8(c, &ring->log_entries);
    qhca_codec_u8(c, &ring->log_stride);
    if (qhca_codec_require(c,
                          ring->log_entries < 32 &&
                              qhca_ring_entries(ring) <= limits.max_entries &&
                              ring->log_stride >= limits.min_log_stride &&
                              ring->log_stride <= limits.max_log_stride,
                          "a ring's size is impossible")) {
        qhca_codec_pages(c, context, &ring->pages,
                        qhca_ring_bytes(ring->log_entries, ring->log_stride));
        qhca_codec_require(c, ring->pages.offset % RING_ALIGNMENT == 0,
                          "a ring is not aligned");
    }
}

static void code_indexes(QhcaCodec *c, const QhcaRing *ring, uint32_t *producer,
                         uint32_t *consumer)
{
    qhca_codec_u32(c, producer);
    qhca_codec_u32(c, consumer);
    if (qhca_codec_ok(c)) {
        qhca_codec_at_most(c, "a ring holds more than its size: its fill",
                          *producer - *consumer, qhca_ring_entries(ring));
    }
}

void qhca_codec_work_ring(QhcaCodec *c, QhcaContext *context, QhcaWorkRing *work,
                         QhcaRingLimits limits)
{
    code_ring(c, context, &work->ring, limits);
    code_indexes(c, &work->ring, &work->producer, &work->fetched);
}

void qhca_codec_eq(QhcaCodec *c, QhcaEq *eq)
{
    if (qhca_codec_present(c, qhca_ring_exists(&eq->ring))) {
        code_ring(c, NULL, &eq->ring, qhca_eq_limits());
        code_indexes(c, &eq->ring, &eq->producer, &eq->consumer);
        qhca_codec_bool(c, &eq->armed);
    }
}

static void code_cq_options(QhcaCodec *c, QhcaCq *cq)
{
    QhcaModeration *moderation = &cq->moderation;

    qhca_codec_bool(c, &cq->ignores_overrun);
    qhca_codec_u16(c, &moderation->count);
    qhca_codec_u16(c, &moderation->period_us);
    if (qhca_codec_timer(c, &moderation->timer)) {
        qhca_codec_u32(c, &moderation->entries);
        qhca_codec_require(c, cq->armed && moderation->period_us,
                          "it holds back an event that cannot be due");
    }
}

void qhca_codec_cq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaCq *cq = object;
    QhcaContext *context =
        qhca_codec_name(c, QHCA_OBJECT_CONTEXT, cq ? cq->object.context : NULL, NULL);
    uint8_t eq = cq ? cq->completion_events.eq : 0;

    qhca_codec_u8(c, &eq);
    qhca_codec_require(
        c, eq < QHCA_NUM_EQS && qhca_ring_exists(&c->card->eqs[eq].ring),
        "its EQ does not exist");
    cq = qhca_codec_object(c, QHCA_OBJECT_CQ, context, number, cq, sizeof(*cq));
    if (!cq) {
        return;
    }
    qhca_cq_prepare(cq, eq);
    code_ring(c, context, &cq->ring, qhca_cq_limits(c->card));
    code_indexes(c, &cq->ring, &cq->producer, &cq->consumer);
    qhca_codec_u32(c, &cq->arm_word);
    qhca_codec_u32(c, &cq->last_solicited);
    qhca_codec_u8(c, &cq->armed);
    qhca_codec_require(c, cq->armed <= QHCA_ARM_ANY,
                      "it is armed for nothing known");
    qhca_codec_bool(c, &cq->unreported);
    qhca_codec_bool(c, &cq->unreported_solicited);
    qhca_codec_bool(c, &cq->failed);
    qhca_codec_events(c, &cq->completion_events, QHCA_EVENT_COMPLETION,
                     QHCA_EVENT_COMPLETION);
    qhca_codec_events(c, &cq->error_events, QHCA_EVENT_CQ_ERROR,
                     QHCA_EVENT_CQ_ERROR);
    if (c->version >= 3) {
        code_cq_options(c, cq);
    }
}

/* It gets both or neither, as its release expects. */
static void code_xrc_parts(QhcaCodec *c, QhcaSrq *srq)
{
    QhcaXrcd *xrcd = qhca_codec_name(c, QHCA_OBJECT_XRCD, srq->xrcd, NULL);

    srq->cq = qhca_codec_use(c, QHCA_OBJECT_CQ, srq->cq, srq->object.context);
    if (srq->cq && c->loading) {
        srq->xrcd = xrcd;
        xrcd->object.users++;
    }
    qhca_codec_u32(c, &srq->handle);
}

void qhca_codec_srq(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaSrq *srq = object;
    QhcaPd *pd = qhca_codec_name(c, QHCA_OBJECT_PD, srq ? srq->pd : NULL, NULL);

    srq = pd ? qhca_codec_object(c, QHCA_OBJECT_SRQ, pd->object.context, number,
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
    if (qhca_codec_present(c, srq->xrcd)) {
        code_xrc_parts(c, srq);
    }
    qhca_codec_work_ring(c, pd->object.context, &srq->work,
                        qhca_rq_limits(c->card));
    qhca_codec_u32(c, &srq->limit);
    qhca_codec_bool(c, &srq->privileged);
    qhca_codec_bool(c, &srq->failed);
    qhca_codec_events(c, &srq->events, QHCA_EVENT_SRQ_LIMIT,
                     QHCA_EVENT_SRQ_ERROR);
}
