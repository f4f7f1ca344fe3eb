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
} QhcaShmRing;

void qhca_shm_ring_init(QhcaShmRing *ring, uint8_t *memory, uint32_t size);

/* False if there is no room. The reader will wake us when it has made some. */
bool qhca_shm_ring_write(QhcaShmRing *ring, const uint8_t *frame,
                         uint32_t length);

/*
 * Copies the next frame, of at most QHCA_SHM_MAX_FRAME bytes, and returns its
 * length. After -EAGAIN the ring is empty, and the writer will wake us when it
 * has added a frame. After -EBADMSG the ring was damaged, and all that it held
 * is dropped.
 */
ssize_t qhca_shm_ring_read(QhcaShmRing *ring, uint8_t *frame);

/* Whether that end waits, and the caller must wake it. True once per wait. */
bool qhca_shm_ring_reader_is_due(QhcaShmRing *ring);
bool qhca_shm_ring_writer_is_due(QhcaShmRing *ring);

#endif
