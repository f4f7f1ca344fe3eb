/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults that make the card tell its guest something untrue. */
#ifndef QHCA_HCA_FAULT_LIES_H
#define QHCA_HCA_FAULT_LIES_H

#include "fault/match.h"

/* When an entry is to be written. All zero: once, and now. */
typedef struct QhcaEntryTiming {
    int64_t delay_ns;
    int64_t reorder_ns; /* the longest wait for the next of its work queue */
    bool repeats;
    int64_t repeat_ns; /* from the entry to its copy */
} QhcaEntryTiming;

/* Asked once for each CQE or event of @ring. */
QhcaEntryTiming qhca_fault_time_entry(QhcaCard *card, const QhcaRing *ring,
                                      const QhcaEntry *entry);

/* These change bytes that are about to be written, and say whether they did. */
bool qhca_fault_corrupt_entry(QhcaCard *card, const QhcaRing *ring,
                              QhcaEntry *entry);
bool qhca_fault_corrupt_reply(QhcaCard *card, uint16_t opcode, uint8_t *reply,
                              uint32_t length);
/* It has QHCA_FAULT_DESCRIPTOR_BYTES. */
bool qhca_fault_corrupt_descriptor(QhcaCard *card, void *descriptor);

#endif
