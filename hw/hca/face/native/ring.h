/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings in guest memory. */
#ifndef QHCA_HCA_FACE_NATIVE_RING_H
#define QHCA_HCA_FACE_NATIVE_RING_H

#include "qhca/uar.h"
#include "memory/pages.h"

typedef struct QhcaRing {
    QhcaPages pages;
    uint32_t first_index;
    uint8_t log_entries;
    uint8_t log_stride;
} QhcaRing;

typedef struct QhcaRingLimits {
    uint32_t max_entries;
    uint8_t min_log_stride;
    uint8_t max_log_stride;
} QhcaRingLimits;

/* A ring of WQEs: the owner produces, and the card fetches. */
typedef struct QhcaWorkRing {
    QhcaRing ring;
    uint32_t producer; /* the last credible one */
    uint32_t fetched;
} QhcaWorkRing;

#define QHCA_RECORD_FIELD(field) offsetof(struct qhca_ring_record, field)

static inline uint32_t qhca_ring_entries(const QhcaRing *ring)
{
    return 1U << ring->log_entries;
}

static inline uint32_t qhca_ring_stride(const QhcaRing *ring)
{
    return 1U << ring->log_stride;
}

static inline bool qhca_ring_exists(const QhcaRing *ring)
{
    return ring->pages.count != 0;
}

QhcaReason qhca_ring_load(QhcaCard *card, QhcaContext *context,
                          const struct qhca_ring_desc *desc,
                          const QhcaRingLimits *limits, QhcaRing *ring);

/* The range lies within one slot. */
QhcaReason qhca_ring_read_slot(QhcaCard *card, const QhcaRing *ring,
                               uint32_t index, uint32_t offset, void *data,
                               size_t length);
/* Writes a whole slot, whose last word is the stamp: this sets it, last. */
QhcaReason qhca_ring_publish(QhcaCard *card, const QhcaRing *ring,
                             uint32_t index, void *entry);
/* Zeroes the stamp of a published slot, whose reader may be copying it. */
QhcaReason qhca_ring_withdraw(QhcaCard *card, const QhcaRing *ring,
                              uint32_t index);
QhcaReason qhca_ring_read_record(QhcaCard *card, const QhcaRing *ring,
                                 size_t field, uint32_t *value);
QhcaReason qhca_ring_write_record(QhcaCard *card, const QhcaRing *ring,
                                  size_t field, uint32_t value);

static inline uint32_t qhca_work_ring_pending(const QhcaWorkRing *work)
{
    return work->producer - work->fetched;
}

void qhca_work_ring_rewind(QhcaWorkRing *work);

/* Takes the owner's producer index, if it is possible. @name is for records. */
QhcaReason qhca_work_ring_refresh(QhcaCard *card, QhcaWorkRing *work,
                                  const char *name, uint32_t number);

/*
 * Copies the header of the next WQE, if that has the right stamp. If not, the
 * ring counts as empty until the next refresh.
 */
QhcaReason qhca_work_ring_read_header(QhcaCard *card, QhcaWorkRing *work,
                                      const char *name, uint32_t number,
                                      void *header, size_t length);

#endif
