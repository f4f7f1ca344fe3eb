/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for completion queues and shared receive queues. */
#include "verbs/queues.h"

#include "verbs/object.h"
#include "verbs/slice.h"

/* Opens a successor of @ring that has room for its @occupied entries. */
static QhcaRing *open_resized(QhcaCard *card, const QhcaRing *ring,
                              const void *description, uint32_t occupied,
                              QhcaReason *reason)
{
    QhcaRing *resized =
        card->face->open_ring(card, ring->use, description, ring, reason);

    if (!resized) {
        return NULL;
    }
    if (resized->entries < occupied) {
        *reason = qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "the new ring has %u entries, but the queue needs %u for what it holds, or for an SRQ's limit",
            resized->entries, occupied);
        qhca_ring_close(card, resized);
        return NULL;
    }
    resized->first_index = ring->first_index;
    return resized;
}

static QhcaReason check_cq(QhcaCard *card, const QhcaCqInit *init)
{
    QhcaReason reason =
        qhca_check_flags(card, init->flags, QHCA_CQ_IGNORE_OVERRUN);

    if (!reason && init->flags & QHCA_CQ_IGNORE_OVERRUN) {
        reason = qhca_require_features(card, QHCA_FEATURE_CQ_IGNORE_OVERRUN);
    }
    return reason ? reason : qhca_eq_check_exists(card, init->eq);
}

QhcaCq *qhca_cq_create(QhcaCard *card, const QhcaCqInit *init,
                       QhcaReason *reason)
{
    QhcaContext *context;
    QhcaCq *cq;

    *reason = check_cq(card, init);
    if (*reason) {
        return NULL;
    }
    context =
        qhca_table_get(card, QHCA_OBJECT_CONTEXT, init->context, NULL, reason);
    cq = context ? qhca_object_new(card, QHCA_OBJECT_CQ, context,
                                   QHCA_ANY_NUMBER, sizeof(*cq), 0, reason) :
                   NULL;
    if (!cq) {
        return NULL;
    }
    qhca_cq_prepare(cq, init->eq);
    cq->ignores_overrun = init->flags & QHCA_CQ_IGNORE_OVERRUN;
    cq->untracked = cq->ignores_overrun && init->untracked;
    cq->ring =
        qhca_ring_open(card, QHCA_RING_CQ, &cq->object, init->ring, reason);
    if (cq->ring) {
        cq->producer = cq->ring->first_index;
        cq->consumer = cq->ring->first_index;
    }
    return qhca_object_keep_unless(card, QHCA_OBJECT_CQ, cq, *reason);
}

/* Shows a guest that polls the old ring where to change to the new one. */
static QhcaReason mark_resize(QhcaCard *card, QhcaCq *cq)
{
    QhcaReason reason;

    if (cq->producer - cq->consumer >= cq->ring->entries) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "CQ 0x%x is full, so the entry that marks a resize has no room",
            cq->object.number);
    }
    reason = card->face->write_resize_mark(card, cq);
    cq->producer += !reason;
    return reason;
}

QhcaReason qhca_cq_resize(QhcaCard *card, QhcaCq *cq, const void *ring)
{
    bool marked = card->face->write_resize_mark;
    QhcaReason reason = QHCA_OK;
    QhcaRing *resized;

    /* The command must not overtake work whose doorbell came before it. */
    qhca_slice_run_queues(card);
    qhca_cq_settle(card, cq);
    qhca_cq_refresh(card, cq);
    resized = open_resized(card, cq->ring, ring,
                           cq->producer - cq->consumer + marked, &reason);
    if (resized && marked) {
        reason = mark_resize(card, cq);
    }
    qhca_ring_close(card, reason ? resized : cq->ring);
    if (!reason) {
        cq->ring = resized;
    }
    return reason;
}

static QhcaReason join_xrcd(QhcaCard *card, QhcaSrq *srq,
                            const QhcaSrqInit *init)
{
    QhcaReason reason;

    if (!init->xrcd) {
        return init->cq || init->handle ?
                   QHCA_BAD_PARAMETER(card,
                                      "only an XRC SRQ has a CQ and a handle") :
                   QHCA_OK;
    }
    reason = qhca_require_features(card, QHCA_FEATURE_XRC);
    if (!reason) {
        srq->xrcd =
            qhca_table_use(card, QHCA_OBJECT_XRCD, init->xrcd, NULL, &reason);
    }
    if (!reason) {
        srq->cq = qhca_table_use(card, QHCA_OBJECT_CQ, init->cq,
                                 srq->object.context, &reason);
    }
    srq->handle = init->handle;
    return reason;
}

QhcaSrq *qhca_srq_create(QhcaCard *card, const QhcaSrqInit *init,
                         QhcaReason *reason)
{
    QhcaSrq *srq;
    QhcaPd *pd;

    *reason = qhca_check_flags(card, init->flags, QHCA_QUEUE_PRIVILEGED);
    if (*reason) {
        return NULL;
    }
    pd = qhca_table_get(card, QHCA_OBJECT_PD, init->pd, NULL, reason);
    srq = pd ? qhca_object_new(card, QHCA_OBJECT_SRQ, pd->object.context,
                               QHCA_ANY_NUMBER, sizeof(*srq), 0, reason) :
               NULL;
    if (!srq) {
        return NULL;
    }
    srq->pd = pd;
    pd->object.users++;
    srq->privileged = init->flags & QHCA_QUEUE_PRIVILEGED;
    srq->events.object = srq->object.number;
    srq->events.eq = QHCA_DEFAULT_EQ;
    *reason = join_xrcd(card, srq, init);
    if (!*reason) {
        srq->work.ring = qhca_ring_open(card, QHCA_RING_SRQ, &srq->object,
                                        init->ring, reason);
    }
    qhca_work_queue_rewind(&srq->work);
    return qhca_object_keep_unless(card, QHCA_OBJECT_SRQ, srq, *reason);
}

QhcaReason qhca_srq_resize(QhcaCard *card, QhcaSrq *srq, const void *ring)
{
    QhcaReason reason = QHCA_OK;
    QhcaRing *resized;

    qhca_srq_refresh(card, srq);
    resized = open_resized(card, srq->work.ring, ring,
                           MAX(srq->work.posted, srq->limit), &reason);
    if (resized) {
        qhca_ring_close(card, srq->work.ring);
        srq->work.ring = resized;
        /* The card may have fetched since the guest prepared the new ring. */
        card->face->report_fetched(card, &srq->work);
    }
    return reason;
}

QhcaReason qhca_srq_arm(QhcaCard *card, QhcaSrq *srq, uint32_t limit)
{
    if (limit > srq->work.ring->entries) {
        return QHCA_BAD_PARAMETER(
            card, "SRQ 0x%x: limit %u exceeds its %u entries",
            srq->object.number, limit, srq->work.ring->entries);
    }
    srq->limit = limit;
    return QHCA_OK;
}
