/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whether peers have to wake a shared-memory link's thread. A wake-up costs
 * more than a dozen frames. So a thread that has nothing better to do may watch
 * the rings instead, and peers then wake nobody.
 */
#include "qemu/osdep.h"
#include <sys/timerfd.h>
#include "qemu/main-loop.h"
#include "qemu/processor.h"
#include "qemu/timer.h"

#include "shm_link.h"

/* Nothing cuts a pause short, or a peer could keep the big lock taken. */
static void qhca_shm_set_alarm(QhcaShm *s, int64_t delay_ns)
{
    struct itimerspec when = {
        .it_value.tv_sec = delay_ns / NANOSECONDS_PER_SECOND,
        .it_value.tv_nsec = delay_ns % NANOSECONDS_PER_SECOND,
    };

    if (!s->thread.pausing) {
        timerfd_settime(s->thread.alarm, 0, &when, NULL);
    }
}

void qhca_shm_thread_kick(QhcaShm *s)
{
    s->thread.leased = s->thread.pausing;
    qhca_shm_set_alarm(s, 1);
}

static bool qhca_shm_is_watched(const QhcaShm *s)
{
    return s->thread.watchers || s->thread.leased;
}

bool qhca_shm_has_frames(const QhcaShm *s)
{
    for (unsigned i = 0; i < s->sw.count; i++) {
        if (!qhca_shm_ring_is_empty(&s->sw.peers[i].in)) {
            return true;
        }
    }
    return false;
}

static bool qhca_shm_got_room(const QhcaShmPeer *full)
{
    return full && !qhca_shm_ring_writer_waits(&full->out);
}

/* A stopped VM leaves the memory alone: another QEMU may take this end over. */
static void qhca_shm_want_wake_ups(QhcaShm *s, bool wanted)
{
    for (unsigned i = 0; i < s->sw.count && runstate_is_running(); i++) {
        qhca_shm_ring_want_wake_up(&s->sw.peers[i].in, wanted);
    }
}

/* Hands the link back to the thread, unless somebody still watches it. */
static void qhca_shm_release(QhcaShm *s)
{
    if (qhca_shm_is_watched(s) || !runstate_is_running()) {
        return;
    }
    qhca_shm_want_wake_ups(s, true);
    if (s->thread.was_woken ||
        (qhca_shm_can_deliver(s) && qhca_shm_has_frames(s))) {
        qhca_shm_thread_kick(s);
    }
}

static void qhca_shm_set_watchers(QhcaShm *s, unsigned watchers)
{
    s->thread.watchers = watchers;
    for (unsigned i = 0; i < s->sw.count; i++) {
        qhca_shm_peer_set_being_read(&s->sw.peers[i], watchers);
    }
}

void qhca_shm_watch(QhcaShm *s)
{
    qhca_shm_set_watchers(s, s->thread.watchers + 1);
    qhca_shm_want_wake_ups(s, false);
}

void qhca_shm_unwatch(QhcaShm *s)
{
    qhca_shm_set_watchers(s, s->thread.watchers - 1);
    qhca_shm_release(s);
}

void qhca_shm_lease(QhcaShm *s, int64_t length_ns)
{
    s->thread.leased = true;
    qhca_shm_want_wake_ups(s, false);
    qhca_shm_set_alarm(s, length_ns);
}

void qhca_shm_end_lease(QhcaShm *s)
{
    if (s->thread.leased && !s->thread.pausing) {
        /* The alarm stays: it may be the thread's own, with work to go on. */
        s->thread.leased = false;
        qhca_shm_release(s);
    }
}

bool qhca_shm_spin(QhcaShm *s, int64_t deadline_ns)
{
    const QhcaShmPeer *full = s->sw.full;
    bool ready = false;

    if (!qhca_shm_can_deliver(s)) {
        return false;
    }
    bql_unlock();
    while (!ready && get_clock() < deadline_ns) {
        cpu_relax();
        ready = qhca_shm_has_frames(s) || qhca_shm_got_room(full);
    }
    bql_lock();
    return ready;
}
