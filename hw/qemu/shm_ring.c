/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ring of a shared-memory link. docs/networking.md gives the format. */
#include "qemu/osdep.h"
#include "qemu/atomic.h"

#include "shm_ring.h"

/* Each word and each record has cache lines of its own. */
#define LINE_BYTES 64
/* Each store to the index takes its cache line from a watching reader. */
#define MAX_UNPUBLISHED_BYTES 4096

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

void qhca_shm_ring_resume(QhcaShmRing *ring)
{
    ring->knows_other_index = false;
}

static void refresh(QhcaShmRing *ring, const uint32_t *other_index)
{
    ring->other_index = qatomic_load_acquire(other_index);
    ring->knows_other_index = true;
}

static uint32_t write_position(const QhcaShmRing *ring)
{
    return qatomic_read(&ring->header->written) + ring->unpublished;
}

static bool fits(const QhcaShmRing *ring, uint32_t length)
{
    uint32_t used = write_position(ring) - ring->other_index;

    return ring->knows_other_index && used <= ring->size - record_bytes(length);
}

bool qhca_shm_ring_has_room(QhcaShmRing *ring, uint32_t length)
{
    if (!fits(ring, length)) {
        refresh(ring, &ring->header->read);
    }
    if (!fits(ring, length)) {
        /* Pairs with the barrier in take_flag(). */
        qatomic_set_mb(&ring->header->writer_waits, 1);
        refresh(ring, &ring->header->read);
    }
    return fits(ring, length);
}

void qhca_shm_ring_write(QhcaShmRing *ring, const uint8_t *frame,
                         uint32_t length)
{
    uint32_t *record = record_at(ring, write_position(ring));
    size_t first = unwrapped(ring, record, length);

    qatomic_set(record, length);
    memcpy(record + 1, frame, first);
    memcpy(ring->bytes, frame + first, length - first);
    ring->unpublished += record_bytes(length);
    if (ring->unpublished >= MAX_UNPUBLISHED_BYTES) {
        qhca_shm_ring_publish(ring);
    }
}

void qhca_shm_ring_publish(QhcaShmRing *ring)
{
    if (ring->unpublished) {
        qatomic_store_release(&ring->header->written, write_position(ring));
        ring->unpublished = 0;
    }
}

bool qhca_shm_ring_writer_waits(const QhcaShmRing *ring)
{
    return qatomic_read(&ring->header->writer_waits);
}

uint32_t qhca_shm_ring_used(const QhcaShmRing *ring)
{
    return qatomic_read(&ring->header->written) -
           qatomic_read(&ring->header->read);
}

bool qhca_shm_ring_is_empty(const QhcaShmRing *ring)
{
    return !qhca_shm_ring_used(ring);
}

void qhca_shm_ring_want_wake_up(QhcaShmRing *ring, bool wanted)
{
    if (wanted) {
        /* Pairs with the barrier in take_flag(). */
        qatomic_set_mb(&ring->header->reader_waits, 1);
    } else if (qatomic_read(&ring->header->reader_waits)) {
        qatomic_set(&ring->header->reader_waits, 0);
    }
}

ssize_t qhca_shm_ring_read(QhcaShmRing *ring, uint8_t *frame)
{
    QhcaShmHeader *header = ring->header;
    uint32_t read = qatomic_read(&header->read);
    const uint32_t *record = record_at(ring, read);
    uint32_t used;
    uint32_t length;
    size_t first;

    if (!ring->knows_other_index || ring->other_index == read) {
        refresh(ring, &header->written);
    }
    used = ring->other_index - read;
    if (!used) {
        return -EAGAIN;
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
