/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings: 2^n slots of 2^m bytes, and a doorbell record elsewhere in memory. */
#include "face/mlx5/ring.h"

#define RECORD_BYTES 8

typedef struct Limits {
    uint32_t max_entries;
    uint8_t min_log_stride;
    uint8_t max_log_stride;
} Limits;

static Limits limits_of(const QhcaCard *card, QhcaRingKind kind)
{
    switch (kind) {
    case QHCA_RING_SQ:
        return (Limits){ card->config.max_wrs, 6, 6 };
    case QHCA_RING_CQ:
        return (Limits){ card->config.max_cqes, 6, 7 };
    case QHCA_RING_EQ:
        return (Limits){ 1U << QHCA_MLX5_MAX_LOG_EQ_ENTRIES, 6, 6 };
    default:
        return (Limits){ card->config.max_wrs, 4, QHCA_MLX5_MAX_LOG_RQ_STRIDE };
    }
}

static QhcaReason check_shape(QhcaCard *card, const QhcaMlx5RingInit *init,
                              Limits limits)
{
    if (init->log_entries >= 32 ||
        1U << init->log_entries > limits.max_entries) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_RING,
                           "%s: a ring of 2^%u slots exceeds the limit of %u",
                           card->command.name, init->log_entries,
                           limits.max_entries);
    }
    if (init->log_stride < limits.min_log_stride ||
        init->log_stride > limits.max_log_stride) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "%s: a ring's slots of 2^%u bytes are not from 2^%u to 2^%u",
            card->command.name, init->log_stride, limits.min_log_stride,
            limits.max_log_stride);
    }
    /* Else a process could make the card read past the page that it pinned. */
    if (init->record % RECORD_BYTES) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_RING,
                           "%s: the doorbell record at 0x%" PRIx64
                           " is not aligned to %d bytes",
                           card->command.name, init->record, RECORD_BYTES);
    }
    return qhca_check_page_shift(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                                 "a ring's page",
                                 QHCA_MIN_PAGE_SHIFT + init->log_page_size);
}

/* Keeps those pages of the buffer that the ring lies in. */
static QhcaReason load_pages(QhcaCard *card, const QhcaMlx5RingInit *init,
                             QhcaMlx5Ring *ring)
{
    unsigned shift = QHCA_MIN_PAGE_SHIFT + init->log_page_size;
    uint64_t start =
        ((uint64_t)init->page_offset << (shift - 6)) + init->offset;
    uint64_t bytes = (uint64_t)ring->ring.entries << ring->log_stride;
    uint64_t first = start >> shift;
    QhcaPages pages = { .offset = start - (first << shift), .shift = shift };
    QhcaReason reason;

    pages.count = qhca_pages_needed(pages.offset, bytes, shift);
    if (first + pages.count > init->num_pages) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_PAGE_LIST,
            "%s: a ring ends in page %" PRIu64 ", but the list has %u",
            card->command.name, first + pages.count, init->num_pages);
    }
    reason = qhca_pages_allocate(card, qhca_ring_context(&ring->ring), &pages,
                                 bytes);
    if (reason) {
        return reason;
    }
    memcpy(pages.addrs, init->page_list + first * sizeof(uint64_t),
           pages.count * sizeof(uint64_t));
    qhca_mlx5_decode_addresses(pages.addrs, pages.count);
    ring->pages = pages;
    return QHCA_OK;
}

static void describe_entries(QhcaRing *ring, unsigned log_entries,
                             unsigned log_stride)
{
    ring->entries = 1U << log_entries;
    ring->entry_bytes = ring->use.kind == QHCA_RING_SQ ?
                            QHCA_MLX5_MAX_WQE_BYTES :
                            1U << log_stride;
    /* Send WQEs and the slots of an SRQ start with a segment of their own. */
    ring->data_bytes = ring->entry_bytes -
                       (ring->use.kind == QHCA_RING_RQ ? 0 : MLX5_SEND_WQE_DS);
}

QhcaReason qhca_mlx5_shape_ring(QhcaCard *card, const QhcaMlx5RingInit *init,
                                const QhcaRing *replaced, QhcaMlx5Ring *ring)
{
    Limits limits = limits_of(card, ring->ring.use.kind);
    QhcaReason reason;

    if (replaced) {
        limits.min_log_stride = qhca_mlx5_ring(replaced)->log_stride;
        limits.max_log_stride = qhca_mlx5_ring(replaced)->log_stride;
    }
    reason = check_shape(card, init, limits);
    if (reason) {
        return reason;
    }
    describe_entries(&ring->ring, init->log_entries, init->log_stride);
    ring->log_stride = init->log_stride;
    ring->record = init->record;
    ring->uar = init->uar;
    return QHCA_OK;
}

static QhcaReason fill_ring(QhcaCard *card, const QhcaMlx5RingInit *init,
                            const QhcaRing *replaced, QhcaMlx5Ring *ring)
{
    QhcaReason reason = qhca_mlx5_shape_ring(card, init, replaced, ring);

    return reason ? reason : load_pages(card, init, ring);
}

QhcaRing *qhca_mlx5_open_ring(QhcaCard *card, QhcaRingUse use,
                              const void *description, const QhcaRing *replaced,
                              QhcaReason *reason)
{
    QhcaMlx5Ring *ring = g_new0(QhcaMlx5Ring, 1);

    ring->ring.use = use;
    ring->ring.entries = 1;
    *reason =
        description ? fill_ring(card, description, replaced, ring) : QHCA_OK;
    if (*reason) {
        g_free(ring);
        return NULL;
    }
    return &ring->ring;
}

void qhca_mlx5_close_ring(QhcaCard *card, QhcaRing *ring)
{
    QhcaMlx5Ring *own = qhca_mlx5_ring(ring);

    qhca_timer_stop(card, &own->watch);
    qhca_pages_free(card, qhca_ring_context(ring), &own->pages);
    g_free(own);
}

QhcaReason qhca_mlx5_ring_read(QhcaCard *card, const QhcaRing *ring,
                               uint32_t index, void *data, size_t length)
{
    const QhcaMlx5Ring *own = qhca_mlx5_ring(ring);
    uint32_t slot = index & (ring->entries - 1);
    size_t before_end =
        MIN(length, (size_t)(ring->entries - slot) << own->log_stride);
    QhcaReason reason =
        qhca_pages_copy(card, &own->pages, QHCA_FROM_GUEST,
                        (uint64_t)slot << own->log_stride, data, before_end);

    return reason ? reason :
                    qhca_pages_copy(card, &own->pages, QHCA_FROM_GUEST, 0,
                                    (uint8_t *)data + before_end,
                                    length - before_end);
}

void qhca_mlx5_stamp_entry(const QhcaRing *ring, uint32_t index, uint8_t *entry)
{
    entry[QHCA_ENTRY_BYTES - 1] |= (index & ring->entries) != 0;
}

/* A larger slot has its padding first. */
QhcaReason qhca_mlx5_write_entry(QhcaCard *card, const QhcaRing *ring,
                                 uint32_t index, uint8_t *entry)
{
    const QhcaMlx5Ring *own = qhca_mlx5_ring(ring);
    uint64_t end = (uint64_t)((index & (ring->entries - 1)) + 1)
                   << own->log_stride;
    QhcaReason reason =
        qhca_pages_copy(card, &own->pages, QHCA_TO_GUEST,
                        end - QHCA_ENTRY_BYTES, entry, QHCA_ENTRY_BYTES - 1);

    return reason ? reason :
                    qhca_pages_copy(card, &own->pages, QHCA_TO_GUEST, end - 1,
                                    &entry[QHCA_ENTRY_BYTES - 1], 1);
}

QhcaReason qhca_mlx5_read_record(QhcaCard *card, const QhcaRing *ring,
                                 unsigned word, uint32_t *value)
{
    uint32_t raw = 0;
    QhcaReason reason =
        qhca_dma_read(card, qhca_mlx5_ring(ring)->record + word * sizeof(raw),
                      &raw, sizeof(raw));

    *value = GUINT32_FROM_BE(raw);
    return reason;
}

QhcaReason qhca_mlx5_read_producer(QhcaCard *card, QhcaWorkQueue *work)
{
    const QhcaMlx5Ring *own = qhca_mlx5_ring(work->ring);
    bool sends = work->ring->use.kind == QHCA_RING_SQ;
    uint16_t next = sends ? own->head : work->fetched;
    uint32_t producer;
    QhcaReason reason;
    uint16_t posted;

    if (!own->pages.count) {
        return QHCA_OK;
    }
    reason = qhca_mlx5_read_record(
        card, work->ring, sends ? MLX5_SND_DBR : MLX5_RCV_DBR, &producer);
    if (reason) {
        return reason;
    }
    posted = producer - next;
    if (posted > work->ring->entries) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_PRODUCER_INDEX,
            "%s 0x%x: the doorbell record has %u, which is not within %u after %u",
            qhca_work_queue_name(work), qhca_work_queue_number(work),
            (uint16_t)producer, work->ring->entries, next);
    }
    work->posted = posted;
    return QHCA_OK;
}

void qhca_mlx5_decode_addresses(uint64_t *addrs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        addrs[i] = GUINT64_FROM_BE(addrs[i]) & UINT64_MAX
                                                   << QHCA_MIN_PAGE_SHIFT;
    }
}
