/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Doorbell pages (BAR 2), and the layout that all RDMA rings share. */
#ifndef QHCA_UAR_H
#define QHCA_UAR_H

#include "qhca/constants.h"
#include "qhca/types.h"

/* UAR n starts at n * QHCA_UAR_STRIDE, whatever the guest's page size. */
#define QHCA_UAR_STRIDE 0x10000

/* A doorbell is one 32-bit write of the queue's number. */
#define QHCA_UAR_SQ 0x00
#define QHCA_UAR_RQ 0x08  /* needed only under QHCA_RECORD_NEEDS_DOORBELL */
#define QHCA_UAR_SRQ 0x10 /* never needed: refreshes the producer index */
#define QHCA_UAR_CQ_ARM 0x18
/* One 64-bit read: the clock of CQE timestamps, in nanoseconds. */
#define QHCA_UAR_CLOCK 0x100

/*
 * A ring is 2^n slots of 2^m bytes, followed by its record. Indexes run freely
 * over 32 bits; index i lives in slot i mod 2^n.
 */
struct qhca_ring_record {
    /* Written by the owner. */
    qhca_le32 producer; /* SQ, RQ, SRQ */
    qhca_le32 consumer; /* CQ */
    qhca_le32 arm;      /* CQ: QHCA_ARM() */
    uint8_t reserved0[52];
    /* Written by the card. */
    qhca_le32 fetched; /* SRQ: the slots before this index are free */
    qhca_le32 flags;   /* RQ: QHCA_RECORD_* */
    uint8_t reserved1[56];
};
QHCA_ASSERT_SIZE(qhca_ring_record, 128);

/*
 * Set by the card when the QP is in error: it then flushes new receives only
 * after a doorbell. Test this after storing the producer index and a full
 * barrier.
 */
#define QHCA_RECORD_NEEDS_DOORBELL 0x1

/*
 * The arm word of a CQ's record. A CQ doorbell arms the CQ only if this word
 * has changed since the last doorbell, so count the sequence up for each
 * request. The event comes at once if a matching CQE is neither consumed nor
 * covered by an earlier event.
 */
#define QHCA_ARM_KIND_MASK 0x3
#define QHCA_ARM(sequence, kind) ((uint32_t)(sequence) << 2 | (kind))

/*
 * Each WQE, CQE and event holds the stamp of its index, which its writer stores
 * last. The reader takes an entry only if it has the expected stamp.
 */
static inline uint32_t qhca_stamp(uint32_t index)
{
    return index | 0x80000000U;
}

/*
 * For a CQ with QHCA_CQ_IGNORE_OVERRUN: the index from which to poll on, when
 * the slot of @index holds @stamp. That is @index unless it was overwritten.
 *
 * The card zeroes a stamp before it overwrites the entry. So copy an entry,
 * and use the copy only if the stamp is still the same after a read barrier.
 */
static inline uint32_t qhca_cq_skip_overwritten(uint32_t index, uint32_t stamp,
                                                uint32_t entries)
{
    uint32_t ahead = (stamp - index) & 0x7fffffffU;

    if (!(stamp & 0x80000000U) || ahead < entries || ahead >= 0x40000000U) {
        return index;
    }
    return index + ahead - entries + 1;
}

static inline uint64_t qhca_ring_record_offset(unsigned int log_entries,
                                               unsigned int log_stride)
{
    return (uint64_t)1 << (log_entries + log_stride);
}

static inline uint64_t qhca_ring_bytes(unsigned int log_entries,
                                       unsigned int log_stride)
{
    return qhca_ring_record_offset(log_entries, log_stride) +
           sizeof(struct qhca_ring_record);
}

#endif
