/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rings, as the engine knows them. A ring is a queue's array of entries in
 * guest memory. Only the face knows where it lies and what its entries look
 * like.
 */
#ifndef QHCA_HCA_CORE_RING_H
#define QHCA_HCA_CORE_RING_H

#include "core/table.h"

typedef enum QhcaRingKind {
    QHCA_RING_SQ,
    QHCA_RING_RQ,
    QHCA_RING_SRQ,
    QHCA_RING_CQ,
    QHCA_RING_EQ,
} QhcaRingKind;

/* What a ring is for. */
typedef struct QhcaRingUse {
    QhcaRingKind kind;
    const QhcaObject *object; /* its QP, SRQ or CQ; NULL for an EQ */
} QhcaRingUse;

/* The face embeds this in a struct of its own, and fills it in. */
typedef struct QhcaRing {
    QhcaRingUse use;
    uint32_t entries;     /* a power of two, in the unit of work->posted */
    uint32_t entry_bytes; /* the size of its largest entry */
    uint32_t data_bytes;  /* a WQE's room for SGEs or inline bytes */
    uint32_t first_index; /* where the engine starts to count its entries */
} QhcaRing;

#define QHCA_ENTRY_BYTES 64

/* A CQE or an event, as a face has encoded it, and what it is about. */
typedef struct QhcaEntry {
    uint8_t bytes[QHCA_ENTRY_BYTES]; /* without the stamp of any index */
    uint32_t object;                 /* the event's, or the CQE's QP */
    uint8_t event;                   /* its type; 0 for a CQE */
    /* These are for a CQE. */
    bool of_receive;
    bool of_driver; /* see qhca_qp_is_drivers() */
    bool solicited;
    bool failed;
} QhcaEntry;

/* A ring of WQEs: the guest posts them, and the card fetches them. */
typedef struct QhcaWorkQueue {
    QhcaRing *ring;   /* NULL if the QP has no such queue */
    uint32_t fetched; /* the index of the next WQE */
    /*
     * What the face has seen posted, and not fetched yet. It counts WQEs, but
     * for a send queue it may count any smaller unit.
     */
    uint32_t posted;
} QhcaWorkQueue;

/* Who pays for the ring; NULL if only the card's total counts. */
static inline QhcaContext *qhca_ring_context(const QhcaRing *ring)
{
    return ring->use.object ? ring->use.object->context : NULL;
}

/* These two name a work queue in a sentence, as in "%s 0x%x". */
static inline const char *qhca_work_queue_name(const QhcaWorkQueue *work)
{
    return work->ring->use.kind == QHCA_RING_SQ ? "SQ of QP" :
           work->ring->use.kind == QHCA_RING_RQ ? "RQ of QP" :
                                                  "SRQ";
}

static inline uint32_t qhca_work_queue_number(const QhcaWorkQueue *work)
{
    return work->ring->use.object->number;
}

static inline void qhca_work_queue_rewind(QhcaWorkQueue *work)
{
    work->fetched = work->ring ? work->ring->first_index : 0;
    work->posted = 0;
}

/* The next WQE was not there: count the queue as empty until the next look. */
static inline void qhca_work_queue_forget_posted(QhcaWorkQueue *work)
{
    work->posted = 0;
}

#endif
