/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings: 2^n slots of 2^m bytes, and then a record with their indexes. */
#include "face/native/ring.h"

#include "face/native/operations.h"
#include "face/native/page_list.h"
#include "qhca/cqe.h"
#include "qhca/event.h"

#define STAMP_BYTES sizeof(uint32_t)
#define BODY_BYTES (QHCA_ENTRY_BYTES - STAMP_BYTES) /* of a CQE or an event */

QhcaRingLimits qhca_ring_limits(const QhcaCard *card, QhcaRingKind kind)
{
    switch (kind) {
    case QHCA_RING_SQ:
        return (QhcaRingLimits){ card->config.max_wrs, QHCA_MIN_SQ_LOG_STRIDE,
                                 QHCA_MAX_SQ_LOG_STRIDE,
                                 sizeof(struct qhca_send_wqe) };
    case QHCA_RING_CQ:
        return (QhcaRingLimits){ card->config.max_cqes, QHCA_CQE_LOG_STRIDE,
                                 QHCA_CQE_LOG_STRIDE };
    case QHCA_RING_EQ:
        return (QhcaRingLimits){ 1U << QHCA_EQ_MAX_LOG_ENTRIES,
                                 QHCA_EVENT_LOG_STRIDE, QHCA_EVENT_LOG_STRIDE };
    default:
        return (QhcaRingLimits){ card->config.max_wrs, QHCA_MIN_RQ_LOG_STRIDE,
                                 QHCA_MAX_RQ_LOG_STRIDE,
                                 sizeof(struct qhca_recv_wqe) };
    }
}

QhcaNativeRing *qhca_ring_new(const QhcaCard *card, QhcaRingUse use,
                              uint8_t log_entries, uint8_t log_stride)
{
    QhcaNativeRing *native = g_new0(QhcaNativeRing, 1);

    native->ring.use = use;
    native->ring.entries = 1U << log_entries;
    native->ring.entry_bytes = 1U << log_stride;
    native->ring.data_bytes = native->ring.entry_bytes -
                              qhca_ring_limits(card, use.kind).header_bytes;
    native->log_entries = log_entries;
    native->log_stride = log_stride;
    return native;
}

static QhcaReason check_description(QhcaCard *card,
                                    const struct qhca_ring_desc *desc,
                                    const QhcaRingLimits *limits)
{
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
    if (GUINT32_FROM_LE(desc->pages.offset) % QHCA_RING_ALIGNMENT) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "a ring starts at offset %u, which is no multiple of %d",
            GUINT32_FROM_LE(desc->pages.offset), QHCA_RING_ALIGNMENT);
    }
    return QHCA_OK;
}

QhcaRing *qhca_native_open_ring(QhcaCard *card, QhcaRingUse use,
                                const void *description,
                                const QhcaRing *replaced, QhcaReason *reason)
{
    static const struct qhca_ring_desc missing;
    const struct qhca_ring_desc *desc = description ? description : &missing;
    QhcaRingLimits limits = qhca_ring_limits(card, use.kind);
    QhcaNativeRing *native;

    if (replaced) {
        limits.min_log_stride = qhca_native_ring(replaced)->log_stride;
        limits.max_log_stride = qhca_native_ring(replaced)->log_stride;
    }
    *reason = check_description(card, desc, &limits);
    if (*reason) {
        return NULL;
    }
    native = qhca_ring_new(card, use, desc->log_entries, desc->log_stride);
    native->ring.first_index = GUINT32_FROM_LE(desc->first_index);
    *reason = qhca_pages_load(
        card, qhca_ring_context(&native->ring), &desc->pages,
        qhca_ring_bytes(desc->log_entries, desc->log_stride), &native->pages);
    if (*reason) {
        g_free(native);
        return NULL;
    }
    return &native->ring;
}

void qhca_native_close_ring(QhcaCard *card, QhcaRing *ring)
{
    QhcaNativeRing *native = qhca_native_ring(ring);

    qhca_pages_free(card, qhca_ring_context(ring), &native->pages);
    g_free(native);
}

static const QhcaPages *pages_of(const QhcaRing *ring)
{
    return &qhca_native_ring(ring)->pages;
}

static uint64_t slot_offset(const QhcaRing *ring, uint32_t index)
{
    return (uint64_t)(index & (ring->entries - 1))
           << qhca_native_ring(ring)->log_stride;
}

static uint64_t record_offset(const QhcaRing *ring, size_t field)
{
    const QhcaNativeRing *native = qhca_native_ring(ring);

    return qhca_ring_record_offset(native->log_entries, native->log_stride) +
           field;
}

static QhcaReason write_word(QhcaCard *card, const QhcaRing *ring,
                             uint64_t offset, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    return qhca_pages_copy(card, pages_of(ring), QHCA_TO_GUEST, offset, &value,
                           sizeof(value));
}

static QhcaReason read_word(QhcaCard *card, const QhcaRing *ring,
                            uint64_t offset, uint32_t *value)
{
    uint32_t word = 0;
    QhcaReason reason = qhca_pages_copy(card, pages_of(ring), QHCA_FROM_GUEST,
                                        offset, &word, sizeof(word));

    *value = GUINT32_FROM_LE(word);
    return reason;
}

QhcaReason qhca_ring_read_slot(QhcaCard *card, const QhcaRing *ring,
                               uint32_t index, uint32_t offset, void *data,
                               size_t length)
{
    return qhca_pages_copy(card, pages_of(ring), QHCA_FROM_GUEST,
                           slot_offset(ring, index) + offset, data, length);
}

void qhca_native_stamp_entry(const QhcaRing *ring, uint32_t index,
                             uint8_t *entry)
{
    uint32_t stamp = GUINT32_TO_LE(qhca_stamp(index));

    memcpy(entry + BODY_BYTES, &stamp, sizeof(stamp));
}

QhcaReason qhca_native_write_entry(QhcaCard *card, const QhcaRing *ring,
                                   uint32_t index, uint8_t *entry)
{
    uint64_t offset = slot_offset(ring, index);
    QhcaReason reason = qhca_pages_copy(card, pages_of(ring), QHCA_TO_GUEST,
                                        offset, entry, BODY_BYTES);

    return reason ? reason :
                    qhca_pages_copy(card, pages_of(ring), QHCA_TO_GUEST,
                                    offset + BODY_BYTES, entry + BODY_BYTES,
                                    STAMP_BYTES);
}

QhcaReason qhca_ring_withdraw(QhcaCard *card, const QhcaRing *ring,
                              uint32_t index)
{
    return write_word(
        card, ring, slot_offset(ring, index) + ring->entry_bytes - STAMP_BYTES,
        0);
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
