/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When the card runs, and what it asks of its host. All of it happens under
 * the big lock: on a vCPU thread, on the main thread, or on the thread of a
 * shared-memory link.
 */
#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "qapi/error.h"
#include "qemu/defer-call.h"
#include "qemu/guest-random.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"

#include "device.h"
#include "trace.h"

/* While a vCPU looks at the deadline, the timer is only for when that stops. */
#define QHCA_BACKSTOP_NS SCALE_MS

/* A round of the main loop costs as much as copying a megabyte. */
#define QHCA_BH_NS (250 * SCALE_US)

void qhca_host_enter(QhcaDevice *s)
{
    assert(!s->busy);
    s->busy = true;
    /* Keeps the memory of a view, even if the card's frames change the map. */
    rcu_read_lock();
    /* Lets a back end wake its peer once for all the frames of this call. */
    defer_call_begin();
}

static void qhca_host_release(QhcaDevice *s)
{
    defer_call_end();
    rcu_read_unlock();
    s->busy = false;
    if (s->reset_held) {
        qhca_host_reset(s);
    }
    /* Work that a doorbell has held goes too: others may now depend on it. */
    if (s->net.rx_held || s->run_due) {
        qhca_host_run_soon(s);
    }
}

void qhca_host_leave(QhcaDevice *s)
{
    qhca_host_release(s);
    if (s->held_vectors) {
        qhca_host_run_soon(s);
    }
}

void qhca_host_leave_and_interrupt(QhcaDevice *s)
{
    qhca_host_release(s);
    /* An interrupt may reset or unplug us, which clears held_vectors. */
    while (s->held_vectors) {
        unsigned vector = ctz64(s->held_vectors);

        s->held_vectors &= ~BIT_ULL(vector);
        trace_qhca_interrupt(qhca_device_name(s), vector);
        msix_notify(&s->parent_obj, vector);
    }
}

static void qhca_host_interrupt(void *host, unsigned vector)
{
    QhcaDevice *s = host;

    assert(vector < s->layout.msix.vectors);
    if (!s->unplugged) {
        s->held_vectors |= BIT_ULL(vector);
    }
}

void qhca_host_run(QhcaDevice *s)
{
    qhca_net_release_frames(s);
    qhca_host_enter(s);
    qhca_net_update(s);
    s->run_due = false;
    qhca_run(s->card);
    qhca_host_leave_and_interrupt(s);
}

static void qhca_host_bh(void *opaque)
{
    QhcaDevice *s = (QhcaDevice *)object_ref(opaque);
    int64_t end_ns = get_clock() + QHCA_BH_NS;

    s->run_due = true;
    s->runs_itself = true;
    /* Bottom halves run in a stopped VM too. Resuming schedules another. */
    while (s->card && s->run_due && runstate_is_running()) {
        qhca_host_run(s);
        if (s->card && s->run_due && get_clock() > end_ns) {
            qemu_bh_schedule(s->bh);
            break;
        }
    }
    s->runs_itself = false;
    object_unref(s);
}

void qhca_host_run_soon(QhcaDevice *s)
{
    s->run_due = true;
    if (!s->runs_itself) {
        qemu_bh_schedule(s->bh);
    }
}

static void qhca_host_schedule(void *host)
{
    qhca_host_run_soon(host);
}

static int64_t qhca_host_now_ns(void *host)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

/*
 * Traffic moves the deadline later all the time, and changing a timer is slow.
 * So the timer is only ever moved earlier; if it fires too soon, it is set
 * again.
 */
static void qhca_host_set_timer(void *host, int64_t deadline_ns)
{
    QhcaDevice *s = host;

    s->deadline_ns = deadline_ns;
    if (qhca_polling_watches_deadline(s)) {
        deadline_ns = MAX(deadline_ns, qhca_host_now_ns(s) + QHCA_BACKSTOP_NS);
    }
    if (deadline_ns != QHCA_NO_DEADLINE &&
        (!timer_pending(s->timer) ||
         deadline_ns < (int64_t)timer_expire_time_ns(s->timer))) {
        timer_mod_ns(s->timer, deadline_ns);
    }
}

/*
 * A timer runs outside the re-entrancy guard, so it leaves the work to the
 * bottom half.
 */
static void qhca_host_timer(void *opaque)
{
    QhcaDevice *s = opaque;

    if (!qhca_host_check_deadline(s)) {
        qhca_host_set_timer(s, s->deadline_ns);
    }
}

int64_t qhca_host_time_left(QhcaDevice *s)
{
    return s->deadline_ns - qhca_host_now_ns(s);
}

bool qhca_host_check_deadline(QhcaDevice *s)
{
    if (qhca_host_time_left(s) > 0) {
        return false;
    }
    s->deadline_ns = QHCA_NO_DEADLINE;
    qhca_host_run_soon(s);
    return true;
}

static void qhca_host_get_seed(void *host, uint8_t seed[QHCA_SEED_BYTES])
{
    QhcaDevice *s = host;

    qhca_seed_next(&s->seed, &s->config, seed);
}

static const QhcaHostOps qhca_host_ops = {
    .dma_read = qhca_host_dma_read,
    .dma_write = qhca_host_dma_write,
    .interrupt = qhca_host_interrupt,
    .send_frame = qhca_net_send,
    .schedule = qhca_host_schedule,
    .now_ns = qhca_host_now_ns,
    .set_timer = qhca_host_set_timer,
    .get_seed = qhca_host_get_seed,
    .dma_view = qhca_host_dma_view,
    .mac_changed = qhca_net_set_mac,
    .tracing = qhca_host_tracing,
    .trace = qhca_host_trace,
    .capturing = qhca_net_capturing,
    .capture = qhca_net_capture,
    .dma_obstacle = qhca_host_dma_obstacle,
};

static void qhca_host_set_running(QhcaDevice *s, bool running)
{
    qhca_set_paused(s->card, !running);
    if (running) {
        qhca_monitor_start_faults(s);
        qemu_bh_schedule(s->bh);
    }
}

/*
 * Raises the held interrupts when the VM stops, because held_vectors is not
 * part of the saved state.
 */
static void qhca_host_vm_state_changed(void *opaque, bool running,
                                       RunState state)
{
    QhcaDevice *s = opaque;

    qhca_host_enter(s);
    qhca_host_set_running(s, running);
    qhca_host_leave_and_interrupt(s);
}

void qhca_host_reset(QhcaDevice *s)
{
    /*
     * A reset can come from within the card: it sends a frame to another NIC on
     * the same hub, whose DMA writes our function level reset bit. The reset
     * then waits until the card has returned.
     */
    s->reset_held = s->busy;
    if (s->reset_held || !s->card) {
        return;
    }
    s->held_vectors = 0;
    qhca_net_set_mac(s, s->config.mac);
    s->busy = true;
    qhca_reset(s->card);
    s->busy = false;
}

bool qhca_host_realize(QhcaDevice *s, Error **errp)
{
    DeviceState *dev = DEVICE(s);
    g_autoptr(GError) error = NULL;

    if (s->net.conf.peers.queues > 1) {
        error_setg(errp, "netdev must have one queue, not %d",
                   s->net.conf.peers.queues);
        return false;
    }
    /*
     * Drawn here and not at each reset: a reset may come from any thread, and
     * -seed makes random numbers reproducible only within one thread.
     */
    if (qemu_guest_getrandom(s->seed.entropy, sizeof(s->seed.entropy), errp) <
        0) {
        return false;
    }
    s->unplugged = false;
    s->deadline_ns = QHCA_NO_DEADLINE;
    s->bh = qemu_bh_new_guarded(qhca_host_bh, s, &dev->mem_reentrancy_guard);
    s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, qhca_host_timer, s);
    s->vm_state = qhca_add_vm_state_handler(dev, qhca_host_vm_state_changed, s);
    qhca_ram_realize(&s->ram);
    qhca_net_realize(s);
    qhca_batching_realize(s);
    qhca_polling_realize(s);

    s->card = qhca_new(&s->config, &qhca_host_ops, s, &error);
    if (!s->card) {
        error_setg(errp, "%s", error->message);
        qhca_host_unrealize(s);
        return false;
    }
    qhca_pci_layout(&s->config, &s->layout);
    qhca_host_enter(s);
    qhca_host_set_running(s, runstate_is_running());
    qhca_net_update(s);
    qhca_host_leave(s);
    return true;
}

static void qhca_host_finish_unplug(void *opaque)
{
    qhca_host_unrealize(opaque);
    object_unref(opaque);
}

void qhca_host_unrealize(QhcaDevice *s)
{
    s->held_vectors = 0;
    s->unplugged = true;
    /* This cannot wait: the address space ends with the PCI device. */
    qhca_ram_unrealize(&s->ram);
    /*
     * Like a reset, an unplug can come from within the card, when another NIC's
     * DMA powers our slot off.
     */
    if (s->busy) {
        aio_bh_schedule_oneshot(qemu_get_aio_context(), qhca_host_finish_unplug,
                                object_ref(OBJECT(s)));
        return;
    }
    g_clear_pointer(&s->card, qhca_free);
    /*
     * Before the bottom half is deleted: purging our frames calls
     * qhca_net_sent(), which schedules it.
     */
    qhca_net_unrealize(s);
    qemu_del_vm_change_state_handler(s->vm_state);
    qhca_batching_unrealize(s);
    qhca_polling_unrealize(s);
    timer_free(s->timer);
    qemu_bh_delete(s->bh);
}
