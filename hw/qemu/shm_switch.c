/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which of a link's peers get a frame that its NIC sends. Every QEMU of a
 * network has rings to every other, so a received frame is never passed on.
 *
 * A peer without room makes the NIC wait, and so holds up the frames for the
 * others too. If that lasts, shm_link.c marks the peer as stalled: its frames
 * are then dropped until it has room again. A ring that has filled has room
 * again only once it is half empty, or a peer that takes a frame now and then
 * would hold us up for ever.
 */
#include "qemu/osdep.h"

#include "shm_switch.h"

/* Two addresses may share an entry. Frames for the other one go to all. */
static QhcaShmStation *qhca_shm_station(QhcaShmSwitch *sw, const uint8_t *mac)
{
    unsigned hash = 0;

    for (unsigned i = 0; i < ETH_ALEN; i++) {
        hash = hash * 31 + mac[i];
    }
    return &sw->stations[hash % QHCA_SHM_STATIONS];
}

void qhca_shm_switch_learn(QhcaShmSwitch *sw, QhcaShmPeer *from,
                           const uint8_t *frame, size_t length)
{
    const uint8_t *source = frame + ETH_ALEN;

    if (sw->count > 1 && length >= ETH_HLEN &&
        !is_multicast_ether_addr(source)) {
        QhcaShmStation *station = qhca_shm_station(sw, source);

        memcpy(station->mac, source, ETH_ALEN);
        station->peer = from;
    }
}

/* NULL if the frame is for all peers. */
static QhcaShmPeer *qhca_shm_switch_find(QhcaShmSwitch *sw,
                                         const uint8_t *frame, size_t length)
{
    const QhcaShmStation *station;

    if (length < ETH_HLEN) {
        return NULL;
    }
    station = qhca_shm_station(sw, frame);
    return memcmp(station->mac, frame, ETH_ALEN) ? NULL : station->peer;
}

static bool qhca_shm_switch_has_room(const QhcaShmSwitch *sw, QhcaShmPeer *peer,
                                     size_t length)
{
    size_t needed = peer->filled && sw->count > 1 ? peer->out.size / 2 : length;

    peer->filled = !qhca_shm_ring_has_room(&peer->out, needed);
    return !peer->filled;
}

bool qhca_shm_switch_send(QhcaShmSwitch *sw, const uint8_t *frame,
                          size_t length)
{
    QhcaShmPeer *only = qhca_shm_switch_find(sw, frame, length);
    QhcaShmPeer *first = only ? only : sw->peers;
    QhcaShmPeer *end = only ? only + 1 : sw->peers + sw->count;

    sw->full = NULL;
    for (QhcaShmPeer *peer = first; peer < end; peer++) {
        if (peer->gone || qhca_shm_switch_has_room(sw, peer, length)) {
            peer->stalled = false;
        } else if (!peer->stalled) {
            sw->full = peer;
            return false;
        }
    }
    for (QhcaShmPeer *peer = first; peer < end; peer++) {
        if (peer->stalled) {
            sw->dropped++;
        } else if (!peer->gone) {
            qhca_shm_peer_send(peer, frame, length);
        }
    }
    return true;
}
