/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings in guest memory. */
#include "core/card.h"

#define RING_ALIGNMENT 64
#define STAMP_BYTES sizeof(uint32_t)

QhcaReason qhca_ring_load(QhcaCard *card, QhcaContext *context,
                          const struct qhca_ring_desc *desc,
                          const QhcaRingLimits *limits, QhcaRing *ring)
{
    QhcaReason reason;

    if (!QHCA_IS_ZERO(desc->reserved)) {
        return qhca_refuse(card, QHCA_REASON_CMD_RESERVED_BITS,
                           "a ring's description has reserved bits set");
    }
    if (desc->log_entries >= 32 ||
        1U << desc->log_entries > limits->max_entries) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_RING,
                           "a ring has 2^%u slots, but may have at most %u",
                           desc->log_entries, limits->max_entries);
    }
    if (desc->log_stride < limits->min_log_stride ||
        desc->log_stride > limits->max_log_stride) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "a ring's slots have 2^%u bytes, but must have 2^%u to 2^%u",
            desc->log_stride, limits->min_log_stride, limits->max_log_stride);
    }
    if (GUINT32_FROM_LE(desc->pages.offset) % RING_ALIGNMENT) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "a ring starts at offset %u, which is no multiple of %d",
            GUINT32_FROM_LE(desc->pages.offset), RING_ALIGNMENT);
    }
    reason = qhca_pages_load(
        card, context, &desc->pages,
        qhca_ring_bytes(desc->log_entries, desc->log_stride), &ring->pages);
    if (!reason) {
        ring->first_index = GUINT32_FROM_LE(desc->first_index);
        ring->log_entries = desc->log_entries;
        ring->log_stride = desc->log_stride;
    }
    return reason;
}

static uint64_t slot_offset(const QhcaRing *ring, uint32_t index)
{
    return (uint64_t)(index & (qhca_ring_entries(ring) - 1))
           << ring->log_stride;
}

static uint64_t record_offset(const QhcaRing *ring, size_t field)
{
    return qhca_ring_record_offset(ring->log_entries, ring->log_stride) + field;
}

static QhcaReason write_word(QhcaCard *card, const QhcaRing *ring,
                             uint64_t offset, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    return qhca_pages_copy(card, &ring->pages, QHCA_TO_GUEST, offset, &value,
                           sizeof(value));
}

static QhcaReason read_word(QhcaCard *card, const QhcaRing *ring,
                            uint64_t offset, uint32_t *value)
{
    uint32_t word = 0;
    QhcaReason reason = qhca_pages_copy(card, &ring->pages, QHCA_FROM_GUEST,
                                        offset, &word, sizeof(word));

    *value = GUINT32_FROM_LE(word);
    return reason;
}

QhcaReason qhca_ring_read_slot(QhcaCard *card, const QhcaRing *ring,
                               uint32_t index, uint32_t offset, void *data,
                               size_t length)
{
    return qhca_pages_copy(card, &ring->pages, QHCA_FROM_GUEST,
                           slot_offset(ring, index) + offset, data, length);
}

QhcaReason qhca_ring_publish(QhcaCard *card, const QhcaRing *ring,
                             uint32_t index, void *entry)
{
    uint64_t offset = slot_offset(ring, index);
    size_t body = qhca_ring_stride(ring) - STAMP_BYTES;
    QhcaReason reason =
        qhca_pages_copy(card, &ring->pages, QHCA_TO_GUEST, offset, entry, body);

    return reason ? reason :
                    write_word(card, ring, offset + body, qhca_stamp(index));
}

QhcaReason qhca_ring_withdraw(QhcaCard *card, const QhcaRing *ring,
                              uint32_t index)
{
    return write_word(
        card, ring,
        slot_offset(ring, index) + qhca_ring_stride(ring) - STAMP_BYTES, 0);
}

QhcaReason qhca_ring_read_record(QhcaCard *card, const QhcaRing *ring,
                                 size_t field, uint32_t *value)
{
    return read_word(card, ring, record_offset(ring, field), value);
}

QhcaReason qhca_ring_write_record(QhcaCard *card, const QhcaRing *ring,
                                  size_t field, uint32_t value)
{
    return write_word(card, ring, record_offset(ring, field), value);
}

void qhca_work_ring_rewind(QhcaWorkRing *work)
{
    work->producer = work->ring.first_index;
    work->fetched = work->ring.first_index;
}

QhcaReason qhca_work_ring_refresh(QhcaCard *card, QhcaWorkRing *work,
                                  const char *name, uint32_t number)
{
    uint32_t producer;
    QhcaReason reason = qhca_ring_read_record(
        card, &work->ring, QHCA_RECORD_FIELD(producer), &producer);

    if (reason) {
        return reason;
    }
    if (producer - work->fetched > qhca_ring_entries(&work->ring)) {
        return qhca_refuse(
            card, QHCA_REASON_BAD_PRODUCER_INDEX,
            "%s 0x%x: producer index %u is not within %u of the next WQE, %u",
            name, number, producer, qhca_ring_entries(&work->ring),
            work->fetched);
    }
    work->producer = producer;
    return QHCA_OK;
}

QhcaReason qhca_work_ring_read_header(QhcaCard *card, QhcaWorkRing *work,
                                      const char *name, uint32_t number,
                                      void *header, size_t length)
{
    uint32_t index = work->fetched;
    uint32_t stamp;
    /* The stamp first, alone: its owner wrote it last. */
    QhcaReason reason =
        read_word(card, &work->ring, slot_offset(&work->ring, index), &stamp);

    if (!reason && stamp != qhca_stamp(index)) {
        reason = qhca_refuse(card, QHCA_REASON_BAD_WQE_STAMP,
                             "%s 0x%x: WQE %u has stamp 0x%x, not 0x%x", name,
                             number, index, stamp, qhca_stamp(index));
    }
    if (!reason) {
        reason = qhca_ring_read_slot(card, &work->ring, index, STAMP_BYTES,
                                     (uint8_t *)header + STAMP_BYTES,
                                     length - STAMP_BYTES);
    }
    if (reason) {
        work->producer = work->fetched;
    }
    return reason;
}
