/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The way to one other QEMU: a ring each way, and a socket for wake-ups. */
#include "qemu/osdep.h"
#include <sched.h>
#include "monitor/monitor.h"
#include "qapi/error.h"
#include "qemu/defer-call.h"
#include "qemu/host-utils.h"
#include "qemu/sockets.h"

#include "shm_peer.h"

/* We read this much in about the time that a peer needs to wake. */
#define QHCA_SHM_BACKLOG_BYTES 65536
/* More than this is data, which the peer should read while we work. */
#define QHCA_SHM_ANSWER_BYTES 4096

/* Never 0, which a peer sends that does not tell its CPU. */
static uint8_t qhca_shm_cpu_tag(void)
{
    return 1 + (unsigned)sched_getcpu() % UINT8_MAX;
}

/*
 * A wake-up is one byte on a socket. With an eventfd, the peer could clear
 * O_NONBLOCK and block us. If the socket is full, the peer will wake anyway.
 */
static void qhca_shm_peer_wake(QhcaShmPeer *peer)
{
    uint8_t tag = qhca_shm_cpu_tag();

    peer->owed_wake_up = false;
    RETRY_ON_EINTR(send(peer->socket, &tag, 1, MSG_DONTWAIT | MSG_NOSIGNAL));
}

/*
 * A peer that is far ahead of us can do without our ACKs for a while, and
 * waking it for each would interrupt its guest. So it gets them in one go.
 */
static void qhca_shm_peer_wake_if_owed(QhcaShmPeer *peer)
{
    if (peer->owed_wake_up &&
        (!peer->being_read ||
         qhca_shm_ring_used(&peer->in) < QHCA_SHM_BACKLOG_BYTES ||
         qhca_shm_ring_used(&peer->out) > QHCA_SHM_ANSWER_BYTES)) {
        qhca_shm_peer_wake(peer);
    }
}

void qhca_shm_peer_set_being_read(QhcaShmPeer *peer, bool being_read)
{
    peer->being_read = being_read;
    qhca_shm_peer_wake_if_owed(peer);
}

static void qhca_shm_peer_wake_reader(void *opaque)
{
    QhcaShmPeer *peer = opaque;

    qhca_shm_ring_publish(&peer->out);
    peer->owed_wake_up |= qhca_shm_ring_reader_is_due(&peer->out);
    qhca_shm_peer_wake_if_owed(peer);
}

void qhca_shm_peer_send(QhcaShmPeer *peer, const uint8_t *frame, size_t length)
{
    qhca_shm_ring_write(&peer->out, frame, length);
    defer_call(qhca_shm_peer_wake_reader, peer);
}

void qhca_shm_peer_made_room(QhcaShmPeer *peer)
{
    if (qhca_shm_ring_writer_is_due(&peer->in)) {
        qhca_shm_peer_wake(peer);
    }
    qhca_shm_peer_wake_if_owed(peer);
}

bool qhca_shm_peer_take_wake_ups(QhcaShmPeer *peer)
{
    uint8_t wake_ups[64];
    ssize_t count =
        recv(peer->socket, wake_ups, sizeof(wake_ups), MSG_DONTWAIT);

    peer->gone = !count || (count < 0 && errno != EAGAIN && errno != EINTR);
    return count > 0 && wake_ups[count - 1] == qhca_shm_cpu_tag();
}

void qhca_shm_peer_resume(QhcaShmPeer *peer)
{
    qhca_shm_ring_resume(&peer->in);
    qhca_shm_ring_resume(&peer->out);
    /* That process may have died before waking the peer. */
    qhca_shm_peer_wake(peer);
}

static int qhca_shm_get_fd(const char *property, const char *value,
                           Error **errp)
{
    int fd = value ? monitor_fd_param(monitor_cur(), value, NULL) : -1;

    if (fd < 0 || fcntl(fd, F_GETFD) < 0) {
        error_setg(errp, "property '%s' must be an open file descriptor",
                   property);
        return -1;
    }
    return fd;
}

static bool qhca_shm_open_socket(QhcaShmPeer *peer, const char *name,
                                 Error **errp)
{
    peer->socket = qhca_shm_get_fd("socket", name, errp);
    if (peer->socket >= 0 && !fd_is_socket(peer->socket)) {
        error_setg(errp, "property 'socket' must be a socket");
        return false;
    }
    return peer->socket >= 0;
}

static bool qhca_shm_map(QhcaShmPeer *peer, const char *name, unsigned side,
                         Error **errp)
{
    int fd = qhca_shm_get_fd("memory", name, errp);
    int seals;
    off_t half;
    off_t ring_bytes;
    uint8_t *memory;

    if (fd < 0) {
        return false;
    }
    /*
     * Unless the file is sealed, the peer could shrink it and end this process
     * with SIGBUS.
     */
    seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK)) {
        error_setg(errp,
                   "property 'memory' must be a memfd with F_SEAL_SHRINK");
        return false;
    }
    half = lseek(fd, 0, SEEK_END) / 2;
    ring_bytes = half - QHCA_SHM_HEADER_BYTES;
    if (ring_bytes < QHCA_SHM_MIN_RING_BYTES ||
        ring_bytes > QHCA_SHM_MAX_RING_BYTES || !is_power_of_2(ring_bytes)) {
        error_setg(errp,
                   "property 'memory' must hold two rings, each of %d bytes "
                   "and a power of two from %d to %d",
                   QHCA_SHM_HEADER_BYTES, QHCA_SHM_MIN_RING_BYTES,
                   QHCA_SHM_MAX_RING_BYTES);
        return false;
    }
    memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        error_setg_errno(errp, errno, "cannot map property 'memory'");
        return false;
    }
    qhca_shm_ring_init(&peer->out, memory + side * half, ring_bytes);
    qhca_shm_ring_init(&peer->in, memory + !side * half, ring_bytes);
    return true;
}

bool qhca_shm_peer_open(QhcaShmPeer *peer, const char *memory,
                        const char *socket, unsigned side, Error **errp)
{
    if (side > 1) {
        error_setg(errp, "property 'side' must be 0 or 1");
        return false;
    }
    return qhca_shm_open_socket(peer, socket, errp) &&
           qhca_shm_map(peer, memory, side, errp);
}
