/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Doorbells. The page that a ring came by is its only authority. */
#include "face/native/uar.h"
#include "transport/scheduler.h"

#define DOORBELL_SPACING 8

typedef struct QhcaDoorbell {
    const char *name;
    QhcaKind kind;
    void (*ring)(QhcaCard *card, void *queue);
} QhcaDoorbell;

static bool has_ring(QhcaCard *card, const QhcaQp *qp, const QhcaRing *ring,
                     const char *name)
{
    if (!qhca_ring_exists(ring)) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_NO_SUCH_QUEUE,
                    "QP 0x%x of type %s has no %s queue of its own to ring",
                    qp->object.number, qhca_qp_type_name(qp->type), name);
        return false;
    }
    return true;
}

static void ring_sq(QhcaCard *card, void *queue)
{
    QhcaQp *qp = queue;

    if (!has_ring(card, qp, &qp->sq.work.ring, "send")) {
        return;
    }
    if (qp->state < QHCA_QPS_RTS) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_WRONG_STATE,
                    "QP 0x%x: a send was posted in state %s, before RTS",
                    qp->object.number, qhca_qp_state_name(qp->state));
        return;
    }
    qp->sq.doorbell_pending = true;
    qp->sq.doorbells++;
    if (qhca_qp_is_sending(qp)) {
        qhca_schedule_turn(card, qp);
    } else {
        qhca_schedule_flush(card, qp);
    }
    /*
     * An idle QP wants latency, so it runs in the guest's own exit. A busy one
     * wants rate: its rings merge, and the guest goes on posting meanwhile.
     */
    if (!qhca_sq_held(&qp->sq) && !card->batching) {
        qhca_scheduler_run(card, QHCA_INLINE_STEPS);
    }
    /* The owner was waiting in this write while the card read its index. */
    if (!qp->sq.doorbell_pending && !card->ops->posts_writes) {
        qp->sq.doorbells_due = 0;
    }
}

static void ring_rq(QhcaCard *card, void *queue)
{
    QhcaQp *qp = queue;

    if (has_ring(card, qp, &qp->rq.ring, "receive") &&
        qp->state == QHCA_QPS_ERR) {
        qp->rq_doorbell_pending = true;
        qhca_schedule_flush(card, qp);
        qhca_scheduler_run(card, QHCA_INLINE_STEPS);
    }
}

static void ring_srq(QhcaCard *card, void *queue)
{
    qhca_srq_refresh(card, queue);
}

static void ring_cq(QhcaCard *card, void *queue)
{
    qhca_cq_arm(card, queue);
}

static const QhcaDoorbell doorbells[] = {
    [QHCA_UAR_SQ / DOORBELL_SPACING] = { "send", QHCA_OBJECT_QP, ring_sq },
    [QHCA_UAR_RQ / DOORBELL_SPACING] = { "receive", QHCA_OBJECT_QP, ring_rq },
    [QHCA_UAR_SRQ / DOORBELL_SPACING] = { "SRQ", QHCA_OBJECT_SRQ, ring_srq },
    [QHCA_UAR_CQ_ARM / DOORBELL_SPACING] = { "arm", QHCA_OBJECT_CQ, ring_cq },
};

static void refuse_access(QhcaCard *card, const char *verb, uint64_t offset,
                          unsigned size, const char *cause)
{
    qhca_refuse(card, QHCA_REASON_DOORBELL_BAD_ACCESS,
                "UAR %" PRIu64 ": cannot %s %u bytes at 0x%x: %s",
                offset / QHCA_UAR_STRIDE, verb, size,
                (unsigned)(offset % QHCA_UAR_STRIDE), cause);
}

uint64_t qhca_uar_read(QhcaCard *card, uint64_t offset, unsigned size)
{
    if (offset % QHCA_UAR_STRIDE != QHCA_UAR_CLOCK ||
        size != sizeof(uint64_t)) {
        refuse_access(card, "read", offset, size,
                      "only the clock can be read, as 8 bytes at " G_STRINGIFY(
                          QHCA_UAR_CLOCK));
        return 0;
    }
    return qhca_now_ns(card);
}

void qhca_uar_write(QhcaCard *card, uint64_t offset, uint64_t value,
                    unsigned size)
{
    uint64_t page = offset / QHCA_UAR_STRIDE;
    uint32_t within = offset % QHCA_UAR_STRIDE;
    uint32_t number = value;
    const QhcaDoorbell *doorbell;
    QhcaObject *queue;

    if (size != sizeof(uint32_t) || within % DOORBELL_SPACING ||
        within / DOORBELL_SPACING >= G_N_ELEMENTS(doorbells)) {
        refuse_access(card, "write", offset, size,
                      size == sizeof(uint32_t) ? "no doorbell is there" :
                                                 "a doorbell has 4 bytes");
        return;
    }
    doorbell = &doorbells[within / DOORBELL_SPACING];
    card->counters[QHCA_COUNTER_DOORBELLS]++;
    QHCA_TRACE(card, DOORBELL, "UAR %" PRIu64 ": %s 0x%x", page, doorbell->name,
               number);

    queue = qhca_table_find(card, doorbell->kind, number);
    if (!queue) {
        qhca_refuse(
            card, QHCA_REASON_DOORBELL_NO_SUCH_QUEUE,
            "UAR %" PRIu64 ": %s doorbell for %s 0x%x, which does not exist",
            page, doorbell->name, qhca_kind_name(doorbell->kind), number);
    } else if (queue->context->object.number != page) {
        qhca_refuse(card, QHCA_REASON_DOORBELL_WRONG_UAR,
                    "UAR %" PRIu64
                    ": %s doorbell for %s 0x%x, which belongs to UAR %u",
                    page, doorbell->name, qhca_kind_name(doorbell->kind),
                    number, queue->context->object.number);
    } else if (!qhca_is_running(card)) {
        qhca_refuse_quietly(card, QHCA_REASON_CARD_FATAL, number);
    } else {
        doorbell->ring(card, queue);
    }
}
