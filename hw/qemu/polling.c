/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A vCPU that has rung a send doorbell does the card's work on a shared-memory
 * link. RDMA programs spin while they wait, so another thread would have to be
 * woken for that work, and then compete with them for a CPU. habits.c guesses
 * whether the guest is about to wait; this file acts on the guess.
 */
#include "qemu/osdep.h"
#include "hw/core/cpu.h"
#include "qemu/timer.h"

#include "device.h"
#include "shm_link.h"
#include "trace.h"

/* The guest gets its vCPU back after this long, even if work is left. */
#define QHCA_MAX_STAY_NS (500 * SCALE_US)

/* The caller holds the re-entrancy guard, and has set s->runs_itself. */
static bool qhca_polling_work(QhcaDevice *s, bool read_link)
{
    bool received = read_link && qhca_shm_deliver(s->polling.link);

    if (!s->card || !runstate_is_running()) {
        return false;
    }
    qhca_host_check_deadline(s);
    if (s->run_due) {
        qhca_host_run(s);
    }
    return received || s->run_due;
}

/* A QhcaShmStep, for callers outside the guard. It may unplug the device. */
static bool qhca_polling_step(void *opaque)
{
    QhcaDevice *s = (QhcaDevice *)object_ref(opaque);
    MemReentrancyGuard *guard = &s->parent_obj.qdev.mem_reentrancy_guard;
    bool more;

    guard->engaged_in_io = true;
    s->runs_itself = true;
    more = qhca_polling_work(s, true);
    s->runs_itself = false;
    guard->engaged_in_io = false;
    object_unref(s);
    return more;
}

static bool qhca_polling_guest_waits(QhcaDevice *s)
{
    QhcaActivity activity;

    if (!s->card) {
        return false;
    }
    activity = qhca_activity(s->card);
    return qhca_habits_waits(&s->polling.habits, &activity);
}

/* The vCPU returns to the guest. */
static void qhca_polling_leave(QhcaDevice *s, int64_t now)
{
    QhcaPolling *p = &s->polling;
    int64_t lease_ns =
        qhca_habits_leave(&p->habits, now, p->link->thread.leased);

    if (s->run_due) {
        qhca_shm_thread_kick(p->link);
    } else if (lease_ns) {
        qhca_shm_lease(p->link, lease_ns);
    } else if (!qhca_habits_streams(&p->habits)) {
        qhca_shm_end_lease(p->link);
    }
}

/* Returns false if it has waited in vain. */
static bool qhca_polling_serve(QhcaDevice *s)
{
    QhcaPolling *p = &s->polling;
    bool streams = qhca_habits_streams(&p->habits);
    int64_t end_ns =
        get_clock() + (streams ? QHCA_MAX_STAY_NS : p->habits.wait_ns);

    for (;;) {
        bool more = qhca_polling_step(s);
        int64_t now = get_clock();
        int64_t left_ns;

        if (!qhca_polling_guest_waits(s)) {
            return true;
        }
        /* A slow exchange gains little, and the guest may have other work. */
        if (now > end_ns) {
            return streams;
        }
        if (more) {
            continue;
        }
        /* After a loss, it may be the card's timer that gets things going. */
        left_ns = qhca_host_time_left(s);
        if (streams && left_ns < QHCA_MAX_STAY_NS) {
            qhca_shm_spin(p->link, MIN(now + left_ns, end_ns));
        } else if (!qhca_shm_spin(p->link,
                                  streams ? now + p->habits.wait_ns : end_ns)) {
            return false;
        }
    }
}

/*
 * Runs on the vCPU, just after its doorbell. Within the doorbell's own write it
 * could not let go of the big lock: the guard would refuse other vCPUs' access.
 */
static void qhca_polling_stay(CPUState *cpu, run_on_cpu_data data)
{
    QhcaDevice *s = data.host_ptr;
    QhcaPolling *p = &s->polling;
    bool answered = !s->card || qhca_polling_serve(s);

    trace_qhca_poll(qhca_device_name(s),
                    qhca_habits_streams(&p->habits) ? "stream" : "exchange",
                    answered ? "answered" : "in vain");
    p->staying = false;
    qhca_habits_stayed(&p->habits, answered);
    qhca_polling_leave(s, get_clock());
    qhca_shm_unwatch(p->link);
    object_unref(s);
}

bool qhca_polling_applies(const QhcaDevice *s)
{
    return current_cpu && s->polling.link &&
           qhca_shm_may_use_vcpus(s->polling.link);
}

bool qhca_polling_watches_deadline(const QhcaDevice *s)
{
    const QhcaPolling *p = &s->polling;

    return qhca_habits_streams(&p->habits) && p->link->thread.leased;
}

void qhca_polling_after_doorbell(QhcaDevice *s)
{
    QhcaPolling *p = &s->polling;
    QhcaActivity activity = qhca_activity(s->card);
    QhcaDoorbellPlan plan;
    int64_t now;

    /* The habits are those of another vCPU, which is reading the link. */
    if (p->staying) {
        if (qhca_polling_work(s, false)) {
            qemu_bh_schedule(s->bh);
        }
        return;
    }
    now = get_clock();
    plan = qhca_habits_doorbell(&p->habits, &activity, now);
    if (plan == QHCA_PLAN_HOLD && p->link->thread.leased) {
        return;
    }
    qhca_polling_work(s, qhca_habits_streams(&p->habits));
    if (plan == QHCA_PLAN_STAY && qhca_polling_guest_waits(s)) {
        p->staying = true;
        qhca_shm_watch(p->link);
        async_run_on_cpu(current_cpu, qhca_polling_stay,
                         RUN_ON_CPU_HOST_PTR(object_ref(s)));
    } else {
        qhca_polling_leave(s, now);
    }
}

void qhca_polling_realize(QhcaDevice *s)
{
    QhcaPolling *p = &s->polling;

    qhca_habits_init(&p->habits, (int64_t)p->wait_us * SCALE_US);
    p->link = qhca_shm_of(s->net.conf.peers.ncs[0]);
    if (p->link) {
        qhca_shm_set_step(p->link, qhca_polling_step, s, p->wait_us);
    }
}

void qhca_polling_unrealize(QhcaDevice *s)
{
    if (s->polling.link) {
        qhca_shm_set_step(s->polling.link, NULL, NULL, false);
    }
}
