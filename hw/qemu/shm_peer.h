/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The way to one other QEMU: a ring each way, and a socket for wake-ups. */
#ifndef HW_QHCA_SHM_PEER_H
#define HW_QHCA_SHM_PEER_H

#include "shm_ring.h"

typedef struct QhcaShmPeer {
    QhcaShmRing in;
    QhcaShmRing out;
    int socket;
    bool gone;         /* it has closed the socket */
    bool being_read;   /* one of our threads keeps reading its frames */
    bool owed_wake_up; /* we have cleared its flag, but sent no byte yet */
    /* See shm_switch.c. */
    bool filled;
    bool stalled;
} QhcaShmPeer;

/* @memory and @socket name file descriptors, as the properties do. */
bool qhca_shm_peer_open(QhcaShmPeer *peer, const char *memory,
                        const char *socket, unsigned side, Error **errp);

/* Another process may have had this end since we last used it. */
void qhca_shm_peer_resume(QhcaShmPeer *peer);

void qhca_shm_peer_set_being_read(QhcaShmPeer *peer, bool being_read);

/*
 * Wakes the peer, if it sleeps, at the end of the defer_call() section, or at
 * the latest once we stop reading its frames.
 */
void qhca_shm_peer_send(QhcaShmPeer *peer, const uint8_t *frame, size_t length);
/* We have read frames: wakes the peer if it waits for room. */
void qhca_shm_peer_made_room(QhcaShmPeer *peer);
/*
 * Empties the socket, and notices its end. Returns whether the peer seems to
 * have woken us from the host CPU that we run on.
 */
bool qhca_shm_peer_take_wake_ups(QhcaShmPeer *peer);

#endif
