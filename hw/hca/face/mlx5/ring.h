/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings: 2^n slots of 2^m bytes, and a doorbell record elsewhere in memory. */
#ifndef QHCA_HCA_FACE_MLX5_RING_H
#define QHCA_HCA_FACE_MLX5_RING_H

#include "face/mlx5/layout/entries.h"
#include "memory/pages.h"

#define QHCA_MLX5_MAX_LOG_EQ_ENTRIES 22
#define QHCA_MLX5_MAX_LOG_RQ_STRIDE 9
#define QHCA_MLX5_MAX_WQE_BYTES 1024

/* What a command says of a ring. The engine hands it to open_ring(). */
typedef struct QhcaMlx5RingInit {
    const uint8_t *page_list; /* of the whole buffer, big-endian */
    uint32_t num_pages;
    uint8_t log_page_size; /* in units of 4 KiB */
    uint8_t page_offset;   /* of the buffer, in 64ths of a page */
    uint32_t offset;       /* of the ring in the buffer */
    uint8_t log_entries;
    uint8_t log_stride;
    uint64_t record;
    uint32_t uar;
} QhcaMlx5RingInit;

typedef struct QhcaMlx5Ring {
    QhcaRing ring;
    QhcaPages pages; /* none: the QP was made without this queue */
    uint64_t record;
    /* A process may name any page here, so it says nothing of the owner. */
    uint32_t uar;
    uint8_t log_stride;
    /* The next block of an SQ, counted as in its record; or slot of an SRQ. */
    uint16_t head;
    /* Of an RQ whose QP is in ERR: see receive_wqe.c. */
    QhcaTimer watch;
    int64_t watch_period_ns;
} QhcaMlx5Ring;

static inline QhcaMlx5Ring *qhca_mlx5_ring(const QhcaRing *ring)
{
    return QHCA_CONTAINER_OF(ring, QhcaMlx5Ring, ring);
}

/* A NULL @description of an SQ or RQ gives one that is always empty. */
QhcaRing *qhca_mlx5_open_ring(QhcaCard *card, QhcaRingUse use,
                              const void *description, const QhcaRing *replaced,
                              QhcaReason *reason);
void qhca_mlx5_close_ring(QhcaCard *card, QhcaRing *ring);
/* Gives an empty ring all that @init says of it, except for its pages. */
QhcaReason qhca_mlx5_shape_ring(QhcaCard *card, const QhcaMlx5RingInit *init,
                                const QhcaRing *replaced, QhcaMlx5Ring *ring);

/* Copies from the start of a slot, and on through the next ones. */
QhcaReason qhca_mlx5_ring_read(QhcaCard *card, const QhcaRing *ring,
                               uint32_t index, void *data, size_t length);
/* The stamp of a CQE or EQE is the parity of its lap, in its last byte. */
void qhca_mlx5_stamp_entry(const QhcaRing *ring, uint32_t index,
                           uint8_t *entry);
QhcaReason qhca_mlx5_write_entry(QhcaCard *card, const QhcaRing *ring,
                                 uint32_t index, uint8_t *entry);
QhcaReason qhca_mlx5_read_record(QhcaCard *card, const QhcaRing *ring,
                                 unsigned word, uint32_t *value);

/* Sets work->posted: in blocks for an SQ, and else in WQEs. */
QhcaReason qhca_mlx5_read_producer(QhcaCard *card, QhcaWorkQueue *work);

/* The first index at or after @from that has these 24 low bits. */
static inline uint32_t qhca_mlx5_widen_index(uint32_t from, uint32_t low_bits)
{
    return from + ((low_bits - from) & QHCA_NUMBER_MASK);
}

/* Makes addresses of a command's page list, in place. */
void qhca_mlx5_decode_addresses(uint64_t *addrs, uint32_t count);

#endif
