/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Who reads a shared-memory link. That is a thread of its own, which sleeps on
 * the peers' sockets alone, and so wakes for a fraction of what the main loop
 * costs. It reads in turns, and may hand a turn to a vCPU.
 */
#include "qemu/osdep.h"
#include <poll.h>
#include <sched.h>
#include <sys/timerfd.h>
#include "hw/core/cpu.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"
#include "system/cpu-throttle.h"
#include "system/cpus.h"

#include "shm_link.h"

/* How long the thread waits awake for a frame, and how long a vCPU does. */
#define QHCA_SHM_SPIN_NS (50 * SCALE_US)
#define QHCA_SHM_VCPU_SPIN_NS (20 * SCALE_US)
/*
 * The big lock is not fair: a thread that takes it again at once wins against
 * one that has to wake first. So after a turn, the thread sleeps for a moment.
 * A vCPU returns to its guest for longer, which has completions to see to.
 */
#define QHCA_SHM_TURN_NS (600 * SCALE_US)
#define QHCA_SHM_PAUSE_NS (10 * SCALE_US)
#define QHCA_SHM_GUEST_NS (QHCA_SHM_TURN_NS / 5)
/* A link is busy once it has lately had work for so much longer than none. */
#define QHCA_SHM_BUSY_NS (500 * SCALE_US)
/* The thread changes its host CPU no more often than this. */
#define QHCA_SHM_MOVE_NS (200 * SCALE_US)

/*
 * One link at a time has the help of vCPUs. Two could take turns on one vCPU,
 * and never let it return to its guest.
 */
static const QhcaShm *qhca_shm_helped_link;
static int64_t qhca_shm_helped_until_ns;

static void qhca_shm_add_load(QhcaShm *s, bool was_busy)
{
    QhcaShmThread *t = &s->thread;
    int64_t now = get_clock();

    t->load_ns += was_busy ? now - t->load_since_ns : t->load_since_ns - now;
    t->load_ns = CLAMP(t->load_ns, 0, 2 * QHCA_SHM_BUSY_NS);
    t->load_since_ns = now;
}

/* Ends a turn, and leaves the link alone for @pause_ns. */
static void qhca_shm_end_turn(QhcaShm *s, int64_t pause_ns)
{
    qhca_shm_add_load(s, true);
    /* The pause begins after the wake-ups that we owe, which take time. */
    s->thread.leased |= pause_ns > 0;
    qhca_shm_unwatch(s);
    if (pause_ns) {
        qhca_shm_lease(s, pause_ns);
        s->thread.pausing = true;
    }
}

/* Short turns add up, unless the thread sleeps for a pause between them. */
static void qhca_shm_turn_on_thread(QhcaShm *s)
{
    int64_t now = get_clock();
    int64_t end_ns = now + QHCA_SHM_TURN_NS - s->thread.used_ns;

    while (now <= end_ns) {
        bool more = s->thread.step(s->thread.step_opaque);

        now = get_clock();
        if (more || now > end_ns) {
            continue;
        }
        /* A spin must not take a CPU that the guest wants. */
        if (!all_cpu_threads_idle() ||
            !qhca_shm_spin(s, now + QHCA_SHM_SPIN_NS)) {
            s->thread.used_ns = QHCA_SHM_TURN_NS - (end_ns - now);
            qhca_shm_end_turn(s, 0);
            return;
        }
        /* The lock was free, so a spin of full length earns a whole turn. */
        end_ns += QHCA_SHM_TURN_NS / QHCA_SHM_SPIN_NS * (get_clock() - now);
        end_ns = MIN(end_ns, now + QHCA_SHM_TURN_NS);
    }
    s->thread.used_ns = 0;
    qhca_shm_end_turn(s, QHCA_SHM_PAUSE_NS);
}

/* Short turns add up, unless the guest gets its share between them. */
static void qhca_shm_turn_on_vcpu(CPUState *cpu, run_on_cpu_data data)
{
    QhcaShm *s = data.host_ptr;
    int64_t now = get_clock();
    int64_t earned_ns =
        (now - s->thread.vcpu_left_ns) * (QHCA_SHM_TURN_NS / QHCA_SHM_GUEST_NS);
    int64_t end_ns =
        now + MIN(s->thread.vcpu_credit_ns + earned_ns, QHCA_SHM_TURN_NS);
    bool more = true;

    while (more && now <= end_ns) {
        more = s->thread.step(s->thread.step_opaque) ||
               qhca_shm_spin(s, get_clock() + QHCA_SHM_VCPU_SPIN_NS);
        now = get_clock();
    }
    s->thread.vcpu_left_ns = now;
    s->thread.vcpu_credit_ns = MAX(end_ns - now, 0);
    qhca_shm_helped_until_ns = now + QHCA_SHM_GUEST_NS;
    qhca_shm_end_turn(s, now > end_ns ? QHCA_SHM_GUEST_NS : 0);
}

/* A vCPU that migration throttles may sleep for a second before our work. */
bool qhca_shm_may_use_vcpus(const QhcaShm *s)
{
    return s->thread.may_use_vcpus && !cpu_throttle_active();
}

/*
 * Where the host has no CPU to spare, a busy link and a guest that spins for
 * its frames would take turns of milliseconds, and stall the sender. So the
 * guest's own vCPU then does the work. Returns NULL if the thread is to.
 */
static CPUState *qhca_shm_find_helper(const QhcaShm *s)
{
    CPUState *helper = NULL;
    unsigned threads = 1;
    CPUState *cpu;

    if (!qhca_shm_may_use_vcpus(s) || s->thread.load_ns < QHCA_SHM_BUSY_NS ||
        (qhca_shm_helped_link != s && get_clock() < qhca_shm_helped_until_ns)) {
        return NULL;
    }
    CPU_FOREACH(cpu)
    {
        threads++;
        if (!cpu_thread_is_idle(cpu) && !cpu->stop) {
            helper = cpu;
        }
    }
    /* We take the peers to be guests like ours. */
    return threads * (1 + s->sw.count) > s->thread.host_cpus ? helper : NULL;
}

/*
 * Linux likes to wake a thread on the waker's CPU, and on a busy host looks no
 * further, even if another is free. The two ends would then take turns where
 * they could overlap.
 */
static void qhca_shm_leave_cpu(QhcaShm *s)
{
    int64_t now = get_clock();
    cpu_set_t allowed;
    cpu_set_t others;

    if (now - s->thread.moved_ns < QHCA_SHM_MOVE_NS ||
        sched_getaffinity(0, sizeof(allowed), &allowed)) {
        return;
    }
    s->thread.moved_ns = now;
    others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    bql_unlock();
    if (!sched_setaffinity(0, sizeof(others), &others)) {
        sched_setaffinity(0, sizeof(allowed), &allowed);
    }
    bql_lock();
}

static void qhca_shm_start_turn(QhcaShm *s, bool shares_cpu)
{
    CPUState *helper;

    qhca_shm_add_load(s, false);
    qhca_shm_watch(s);
    if (shares_cpu) {
        qhca_shm_leave_cpu(s);
    }
    helper = qhca_shm_has_frames(s) ? qhca_shm_find_helper(s) : NULL;
    if (helper) {
        qhca_shm_helped_link = s;
        qhca_shm_helped_until_ns = INT64_MAX;
        async_run_on_cpu(helper, qhca_shm_turn_on_vcpu, RUN_ON_CPU_HOST_PTR(s));
    } else {
        qhca_shm_turn_on_thread(s);
    }
}

/* Returns whether a peer has woken us from the host CPU that we run on. */
static bool qhca_shm_sleep(QhcaShm *s)
{
    struct pollfd fds[1 + QHCA_SHM_MAX_PEERS];
    unsigned count = s->sw.count;
    bool listens = s->thread.listening && !s->thread.pausing;
    bool shares_cpu = false;
    uint64_t expiries;
    int64_t rested_ns;

    fds[0] = (struct pollfd){ .fd = s->thread.alarm, .events = POLLIN };
    for (unsigned i = 0; i < count; i++) {
        const QhcaShmPeer *peer = &s->sw.peers[i];

        fds[1 + i] = (struct pollfd){
            .fd = listens && !peer->gone ? peer->socket : -1,
            .events = POLLIN,
        };
    }
    bql_unlock();
    rested_ns = get_clock() + QHCA_SHM_PAUSE_NS;
    RETRY_ON_EINTR(poll(fds, 1 + count, -1));
    if (get_clock() >= rested_ns) {
        s->thread.used_ns = 0;
    }
    bql_lock();

    if (fds[0].revents &&
        read(s->thread.alarm, &expiries, sizeof(expiries)) > 0) {
        s->thread.leased = false;
        s->thread.pausing = false;
    }
    for (unsigned i = 0; i < count && s->thread.listening; i++) {
        shares_cpu |=
            fds[1 + i].revents && qhca_shm_peer_take_wake_ups(&s->sw.peers[i]);
    }
    return shares_cpu;
}

static void *qhca_shm_thread(void *opaque)
{
    QhcaShm *s = opaque;

    rcu_register_thread();
    bql_lock();
    while (s->nc) {
        bool shares_cpu = qhca_shm_sleep(s);

        s->thread.was_woken = true;
        if (runstate_is_running() && !s->thread.watchers &&
            !s->thread.pausing) {
            qhca_shm_start_turn(s, shares_cpu);
        }
    }
    bql_unlock();
    rcu_unregister_thread();
    return NULL;
}

static bool qhca_shm_plain_step(void *opaque)
{
    return qhca_shm_deliver(opaque);
}

void qhca_shm_set_step(QhcaShm *s, QhcaShmStep *step, void *opaque,
                       bool may_use_vcpus)
{
    s->thread.may_use_vcpus = may_use_vcpus;
    s->thread.step = step ? step : qhca_shm_plain_step;
    s->thread.step_opaque = step ? opaque : s;
}

bool qhca_shm_thread_start(QhcaShm *s, Error **errp)
{
    s->thread.alarm =
        timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (s->thread.alarm < 0) {
        error_setg_errno(errp, errno, "cannot create the link's timer");
        return false;
    }
    s->thread.host_cpus = g_get_num_processors();
    qhca_shm_set_step(s, NULL, NULL, false);
    qemu_thread_create(&s->thread.thread, TYPE_QHCA_SHM, qhca_shm_thread, s,
                       QEMU_THREAD_DETACHED);
    return true;
}
