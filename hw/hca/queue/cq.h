/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#ifndef QHCA_HCA_QUEUE_CQ_H
#define QHCA_HCA_QUEUE_CQ_H

#include "core/card.h"
#include "qhca/cqe.h"

/* Holds a completion event back, so that it covers more entries. */
typedef struct QhcaModeration {
    uint16_t count;     /* 0: only the period ends the wait */
    uint16_t period_us; /* 0: events do not wait */
    uint32_t entries;   /* that the waiting event covers */
    QhcaTimer timer;    /* runs while an event waits */
} QhcaModeration;

typedef struct QhcaCq {
    QhcaObject object;
    QhcaRing ring;
    uint32_t producer;
    uint32_t consumer; /* the last credible one */
    uint32_t arm_word; /* as at the last doorbell */
    uint32_t last_solicited;
    uint8_t armed; /* 0 or QHCA_ARM_* */
    /* Such a CQE came after the last event. */
    bool unreported;
    bool unreported_solicited;
    bool failed;
    bool ignores_overrun;
    QhcaModeration moderation;
    QhcaEventSource completion_events;
    QhcaEventSource error_events;
} QhcaCq;

/* Gives a new CQ the sources of its events, and its timer. */
void qhca_cq_prepare(QhcaCq *cq, unsigned eq);
void qhca_cq_release(QhcaCard *card, void *object);

/* Takes the owner's consumer index, if it is possible. */
void qhca_cq_refresh(QhcaCard *card, QhcaCq *cq);
void qhca_cq_arm(QhcaCard *card, QhcaCq *cq);
/* An event that waits under the old values comes at once. */
void qhca_cq_moderate(QhcaCard *card, QhcaCq *cq, uint16_t count,
                      uint16_t period_us);

/* Adds the timestamp. Returns false if the CQ is, or now goes, in error. */
bool qhca_cq_post(QhcaCard *card, QhcaCq *cq, struct qhca_cqe *cqe);

#endif
