/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queues, and the queues that are no part of a QP. */
#include "state/codec.h"

static QhcaRing *code_ring(QhcaCodec *c, QhcaRingKind kind,
                           const QhcaObject *object, QhcaRing *ring)
{
    return c->card->face->code_ring(c, (QhcaRingUse){ kind, object }, ring);
}

static void code_indexes(QhcaCodec *c, const QhcaRing *ring, uint32_t *producer,
                         uint32_t *consumer)
{
    qhca_codec_u32(c, producer);
    qhca_codec_u32(c, consumer);
    if (ring) {
        qhca_codec_at_most(c, "a ring holds more than its size: its fill",
                           *producer - *consumer, ring->entries);
    }
}

void qhca_codec_work_indexes(QhcaCodec *c, QhcaWorkQueue *work)
{
    uint32_t producer = work->fetched + work->posted;

    code_indexes(c, work->ring, &producer, &work->fetched);
    work->posted = producer - work->fetched;
}

void qhca_codec_work_queue(QhcaCodec *c, QhcaRingKind kind,
                           const QhcaObject *object, QhcaWorkQueue *work)
{
    work->ring = code_ring(c, kind, object, work->ring);
    qhca_codec_work_indexes(c, work);
}

void qhca_codec_eq(QhcaCodec *c, QhcaEq *eq)
{
    if (qhca_codec_present(c, eq->ring)) {
        eq->ring = code_ring(c, QHCA_RING_EQ, NULL, eq->ring);
        code_indexes(c, eq->ring, &eq->producer, &eq->consumer);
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
    QhcaContext *context = qhca_codec_name(
        c, QHCA_OBJECT_CONTEXT, cq ? cq->object.context : NULL, NULL);
    uint8_t eq = cq ? cq->completion_events.eq : 0;

    qhca_codec_u8(c, &eq);
    qhca_codec_require(
        c,
        eq < c->card->face->num_eqs &&
            (c->card->eqs[eq].ring || c->card->face->destroys_eqs),
        "its EQ does not exist");
    cq = qhca_codec_object(c, QHCA_OBJECT_CQ, context, number, cq, sizeof(*cq));
    if (!cq) {
        return;
    }
    qhca_cq_prepare(cq, eq);
    cq->ring = code_ring(c, QHCA_RING_CQ, &cq->object, cq->ring);
    code_indexes(c, cq->ring, &cq->producer, &cq->consumer);
    qhca_codec_u32(c, &cq->last_arm_request);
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

static void code_xrc_parts(QhcaCodec *c, QhcaSrq *srq)
{
    srq->xrcd = qhca_codec_use(c, QHCA_OBJECT_XRCD, srq->xrcd, NULL);
    srq->cq = qhca_codec_use(c, QHCA_OBJECT_CQ, srq->cq, srq->object.context);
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
    qhca_codec_work_queue(c, QHCA_RING_SRQ, &srq->object, &srq->work);
    qhca_codec_u32(c, &srq->limit);
    qhca_codec_bool(c, &srq->privileged);
    qhca_codec_bool(c, &srq->failed);
    qhca_codec_events(c, &srq->events, QHCA_EVENT_SRQ_LIMIT,
                      QHCA_EVENT_SRQ_ERROR);
}
