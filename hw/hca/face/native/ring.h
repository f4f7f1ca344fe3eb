/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings: 2^n slots of 2^m bytes, and then a record with their indexes. */
#ifndef QHCA_HCA_FACE_NATIVE_RING_H
#define QHCA_HCA_FACE_NATIVE_RING_H

#include "memory/pages.h"
#include "qhca/uar.h"

#define QHCA_RING_ALIGNMENT 64

typedef struct QhcaNativeRing {
    QhcaRing ring;
    QhcaPages pages;
    uint8_t log_entries;
    uint8_t log_stride;
} QhcaNativeRing;

typedef struct QhcaRingLimits {
    uint32_t max_entries;
    uint8_t min_log_stride;
    uint8_t max_log_stride;
    uint8_t header_bytes; /* of a WQE, before its SGEs */
} QhcaRingLimits;

#define QHCA_RECORD_FIELD(field) offsetof(struct qhca_ring_record, field)

static inline QhcaNativeRing *qhca_native_ring(const QhcaRing *ring)
{
    return QHCA_CONTAINER_OF(ring, QhcaNativeRing, ring);
}

QhcaRingLimits qhca_ring_limits(const QhcaCard *card, QhcaRingKind kind);
/* A ring with no pages yet. Its sizes are within the limits. */
QhcaNativeRing *qhca_ring_new(const QhcaCard *card, QhcaRingUse use,
                              uint8_t log_entries, uint8_t log_stride);

/* The range lies within one slot. */
QhcaReason qhca_ring_read_slot(QhcaCard *card, const QhcaRing *ring,
                               uint32_t index, uint32_t offset, void *data,
                               size_t length);
/* Zeroes the stamp of a published slot, whose reader may be copying it. */
QhcaReason qhca_ring_withdraw(QhcaCard *card, const QhcaRing *ring,
                              uint32_t index);
QhcaReason qhca_ring_read_record(QhcaCard *card, const QhcaRing *ring,
                                 size_t field, uint32_t *value);
QhcaReason qhca_ring_write_record(QhcaCard *card, const QhcaRing *ring,
                                  size_t field, uint32_t value);

#endif
