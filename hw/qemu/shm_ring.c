/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ring of a shared-memory link. docs/networking.md gives the format. */
#include "qemu/osdep.h"
#include "qemu/atomic.h"

#include "shm_ring.h"

/* Each word and each record has cache lines of its own. */
#define LINE_BYTES 64

struct QhcaShmHeader {
    uint32_t written QEMU_ALIGNED(LINE_BYTES);
    uint32_t read QEMU_ALIGNED(LINE_BYTES);
    uint32_t reader_waits QEMU_ALIGNED(LINE_BYTES);
    uint32_t writer_waits QEMU_ALIGNED(LINE_BYTES);
};

void qhca_shm_ring_init(QhcaShmRing *ring, uint8_t *memory, uint32_t size)
{
    ring->header = (QhcaShmHeader *)memory;
    ring->bytes = memory + QHCA_SHM_HEADER_BYTES;
    ring->size = size;
}

static uint32_t record_bytes(uint32_t frame_length)
{
    return ROUND_UP(sizeof(uint32_t) + frame_length, LINE_BYTES);
}

static uint32_t *record_at(const QhcaShmRing *ring, uint32_t position)
{
    return (uint32_t *)(ring->bytes + (position & (ring->size - LINE_BYTES)));
}

/* How many bytes of the frame after @record lie before the end of the ring. */
static size_t unwrapped(const QhcaShmRing *ring, const uint32_t *record,
                        size_t length)
{
    return MIN(length, ring->bytes + ring->size - (uint8_t *)(record + 1));
}

static bool has_room(const QhcaShmRing *ring, uint32_t written, uint32_t bytes)
{
    uint32_t used = written - qatomic_load_acquire(&ring->header->read);

    return used <= ring->size - bytes;
}

bool qhca_shm_ring_write(QhcaShmRing *ring, const uint8_t *frame,
                         uint32_t length)
{
    QhcaShmHeader *header = ring->header;
    uint32_t written = qatomic_read(&header->written);
    uint32_t *record = record_at(ring, written);
    size_t first = unwrapped(ring, record, length);

    if (!has_room(ring, written, record_bytes(length))) {
        /* Pairs with the barrier in take_flag(). */
        qatomic_set_mb(&header->writer_waits, 1);
        if (!has_room(ring, written, record_bytes(length))) {
            return false;
        }
    }
    qatomic_set(record, length);
    memcpy(record + 1, frame, first);
    memcpy(ring->bytes, frame + first, length - first);
    qatomic_store_release(&header->written, written + record_bytes(length));
    return true;
}

ssize_t qhca_shm_ring_read(QhcaShmRing *ring, uint8_t *frame)
{
    QhcaShmHeader *header = ring->header;
    uint32_t read = qatomic_read(&header->read);
    uint32_t used = qatomic_load_acquire(&header->written) - read;
    const uint32_t *record = record_at(ring, read);
    uint32_t length;
    size_t first;

    if (!used) {
        /* Pairs with the barrier in take_flag(). */
        qatomic_set_mb(&header->reader_waits, 1);
        used = qatomic_load_acquire(&header->written) - read;
        if (!used) {
            return -EAGAIN;
        }
    }
    length = qatomic_read(record);
    if (used > ring->size || !length || length > QHCA_SHM_MAX_FRAME ||
        record_bytes(length) > used) {
        qatomic_store_release(&header->read, read + used);
        return -EBADMSG;
    }
    first = unwrapped(ring, record, length);
    memcpy(frame, record + 1, first);
    memcpy(frame + first, ring->bytes, length - first);
    qatomic_store_release(&header->read, read + record_bytes(length));
    return length;
}

static bool take_flag(uint32_t *flag)
{
    /*
     * Either the other end sees our new index before it sleeps, or we see the
     * flag that it has set.
     */
    smp_mb();
    return qatomic_read(flag) && qatomic_xchg(flag, 0);
}

bool qhca_shm_ring_reader_is_due(QhcaShmRing *ring)
{
    return take_flag(&ring->header->reader_waits);
}

bool qhca_shm_ring_writer_is_due(QhcaShmRing *ring)
{
    return take_flag(&ring->header->writer_waits);
}
