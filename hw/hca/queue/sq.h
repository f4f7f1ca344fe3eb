/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Send queues, and the WQEs that the card holds until they complete. */
#ifndef QHCA_HCA_QUEUE_SQ_H
#define QHCA_HCA_QUEUE_SQ_H

#include "queue/wqe.h"

#define QHCA_SQ_MAX_HELD 128

/* The WQEs from completed up to work.fetched are held. */
typedef struct QhcaSendQueue {
    QhcaWorkQueue work;
    uint32_t completed;
    bool doorbell_pending; /* the producer index is still to be read */
    /* All in work.posted was posted in SQE, and is to be flushed, not run. */
    bool flush_pending;
    /* These two only help to notice an empty doorbell, and are not saved. */
    uint32_t doorbells;     /* since the producer index was last read */
    uint32_t doorbells_due; /* at most, for WQEs that the card saw early */
    /* Complete since the last CQE. Only a hint for the host, and not saved. */
    uint32_t unsignaled;
    /* The cache of held WQEs. */
    uint32_t capacity; /* a power of two; it grows on demand */
    uint32_t slot_bytes;
    uint8_t *slots;
} QhcaSendQueue;

static inline uint32_t qhca_sq_held(const QhcaSendQueue *sq)
{
    return sq->work.fetched - sq->completed;
}

/* The pointer lasts until the next fetch. */
static inline QhcaSendWqe *qhca_sq_wqe(const QhcaSendQueue *sq, uint32_t index)
{
    size_t slot = index & (sq->capacity - 1);

    return (QhcaSendWqe *)(void *)(sq->slots + slot * sq->slot_bytes);
}

QhcaReason qhca_sq_prepare(QhcaCard *card, QhcaQp *qp);
/* Doubles the cache, unless it is at its limit or memory is short. */
bool qhca_sq_grow(QhcaCard *card, QhcaQp *qp);
void qhca_sq_free(QhcaCard *card, QhcaQp *qp);
void qhca_sq_rewind(QhcaSendQueue *sq);

/* Takes one more WQE into the cache, if there is one and it fits. */
bool qhca_sq_fetch(QhcaCard *card, QhcaQp *qp);
/* Completes the oldest held WQE, with its status. */
void qhca_sq_complete(QhcaCard *card, QhcaQp *qp);
/* Reads the producer index now. What is posted so far is only to be flushed. */
void qhca_sq_mark_for_flush(QhcaCard *card, QhcaQp *qp);
bool qhca_sq_flush_one(QhcaCard *card, QhcaQp *qp);

#endif
