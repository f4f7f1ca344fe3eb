/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Verbs for completion queues and shared receive queues. Each @ring is the
 * face's own description, which comes back to its open_ring().
 */
#ifndef QHCA_HCA_VERBS_QUEUES_H
#define QHCA_HCA_VERBS_QUEUES_H

#include "queue/rq.h"

typedef struct QhcaCqInit {
    uint32_t context;
    uint32_t eq;    /* takes its completion events */
    uint32_t flags; /* QHCA_CQ_* */
    bool untracked; /* with QHCA_CQ_IGNORE_OVERRUN: see QhcaCq */
    const void *ring;
} QhcaCqInit;

/* An SRQ belongs to its PD's context. */
typedef struct QhcaSrqInit {
    uint32_t pd;
    uint32_t flags; /* QHCA_QUEUE_PRIVILEGED */
    uint32_t xrcd;  /* with cq and handle: XRC; else all three are 0 */
    uint32_t cq;
    uint32_t handle;
    const void *ring;
} QhcaSrqInit;

QhcaCq *qhca_cq_create(QhcaCard *card, const QhcaCqInit *init,
                       QhcaReason *reason);
/* The indexes go on in the new ring. One that is too small is refused. */
QhcaReason qhca_cq_resize(QhcaCard *card, QhcaCq *cq, const void *ring);

QhcaSrq *qhca_srq_create(QhcaCard *card, const QhcaSrqInit *init,
                         QhcaReason *reason);
QhcaReason qhca_srq_resize(QhcaCard *card, QhcaSrq *srq, const void *ring);
QhcaReason qhca_srq_arm(QhcaCard *card, QhcaSrq *srq, uint32_t limit);

#endif
