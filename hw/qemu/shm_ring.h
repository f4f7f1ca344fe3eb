/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One direction of a shared-memory link: frames in a ring of bytes, from one
 * process to another. The ring holds all of its state, so a new process can
 * take an end over. The other end may write anything to any of it.
 */
#ifndef HW_QHCA_SHM_RING_H
#define HW_QHCA_SHM_RING_H

#define QHCA_SHM_HEADER_BYTES 4096
#define QHCA_SHM_MAX_FRAME 65536
#define QHCA_SHM_MIN_RING_BYTES (2 * QHCA_SHM_MAX_FRAME)
#define QHCA_SHM_MAX_RING_BYTES (1 << 30)

typedef struct QhcaShmHeader QhcaShmHeader;

typedef struct QhcaShmRing {
    QhcaShmHeader *header;
    uint8_t *bytes;
    uint32_t size; /* a power of two */
    /*
     * The other end's index, when we last had to read it. Reading it for each
     * frame would move its cache line between two CPUs each time.
     */
    uint32_t other_index;
    bool knows_other_index;
    uint32_t unpublished; /* bytes of records that the reader cannot see yet */
} QhcaShmRing;

void qhca_shm_ring_init(QhcaShmRing *ring, uint8_t *memory, uint32_t size);

/* Another process may have had this end since we last used it. */
void qhca_shm_ring_resume(QhcaShmRing *ring);

/* After false, the reader will wake us when it has made room. */
bool qhca_shm_ring_has_room(QhcaShmRing *ring, uint32_t length);
/* Adds a frame for which there is room. Short ones wait to be published. */
void qhca_shm_ring_write(QhcaShmRing *ring, const uint8_t *frame,
                         uint32_t length);
void qhca_shm_ring_publish(QhcaShmRing *ring);
/* Whether the reader has yet to answer qhca_shm_ring_has_room()'s request. */
bool qhca_shm_ring_writer_waits(const QhcaShmRing *ring);

/*
 * Copies the next frame, of at most QHCA_SHM_MAX_FRAME bytes, and returns its
 * length. After -EAGAIN the ring is empty. After -EBADMSG it was damaged, and
 * all that it held is dropped.
 */
ssize_t qhca_shm_ring_read(QhcaShmRing *ring, uint8_t *frame);
/* Any thread may ask this. */
bool qhca_shm_ring_is_empty(const QhcaShmRing *ring);
/* Only a hint: the other end can make it anything. */
uint32_t qhca_shm_ring_used(const QhcaShmRing *ring);
/*
 * Whether the writer is to wake us for its next frame. A frame that came before
 * it saw the request wakes nobody, so look at the ring again before sleeping.
 */
void qhca_shm_ring_want_wake_up(QhcaShmRing *ring, bool wanted);

/* Whether that end waits, and the caller must wake it. True once per wait. */
bool qhca_shm_ring_reader_is_due(QhcaShmRing *ring);
bool qhca_shm_ring_writer_is_due(QhcaShmRing *ring);

#endif
