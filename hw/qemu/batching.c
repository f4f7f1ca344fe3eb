/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Doorbell batching. A send that leaves in its own doorbell wakes the peer,
 * which costs more than posting it did. So when sends come fast, their work is
 * held for a moment and leaves in one burst.
 *
 * Only trying tells a stream from a program that waits for each answer. A hold
 * that lowers the rate of rings ends, and the next try comes twice as late.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"

#include "device.h"
#include "trace.h"

#define QHCA_MIN_SAMPLE_RINGS 16
#define QHCA_MAX_SAMPLE_RINGS 1024
/* A stream that has gained may pause for this many holds. */
#define QHCA_MAX_GAIN_HOLDS 4
/* Then the rate without holds is measured again. */
#define QHCA_MAX_HOLDS 256

/* What is saved is the host's time, so the guest's clock will not do. */
static int64_t qhca_batching_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_REALTIME);
}

static int64_t qhca_batching_hold_ns(const QhcaBatching *b)
{
    return (int64_t)b->hold_us * SCALE_US;
}

static void qhca_batching_begin(QhcaDevice *s, bool hold, int64_t now)
{
    QhcaBatching *b = &s->batching;

    b->holds = hold ? b->holds + 1 : 0;
    b->rings = 0;
    b->since_ns = now;
    qhca_set_batching(s->card, hold);
    if (hold) {
        timer_mod_ns(b->timer, now + qhca_batching_hold_ns(b));
    }
}

void qhca_batching_count_ring(QhcaDevice *s)
{
    QhcaBatching *b = &s->batching;
    int64_t now;

    if (++b->rings < b->sample_rings || b->holds || !b->hold_us) {
        return;
    }
    now = qhca_batching_now();
    b->gain_ns = 0;
    b->ring_gap_ns = (now - b->since_ns) / b->rings;
    qhca_batching_begin(s, b->ring_gap_ns < qhca_batching_hold_ns(b) / 2, now);
}

static void qhca_batching_release(void *opaque)
{
    QhcaDevice *s = opaque;
    QhcaBatching *b = &s->batching;
    int64_t now = qhca_batching_now();

    trace_qhca_batch(qhca_device_name(s), b->rings);
    b->gain_ns =
        MIN(b->gain_ns + b->rings * b->ring_gap_ns - (now - b->since_ns),
            QHCA_MAX_GAIN_HOLDS * qhca_batching_hold_ns(b));
    if (b->gain_ns > 0) {
        b->sample_rings = QHCA_MIN_SAMPLE_RINGS;
    } else if (b->holds == 1) {
        b->sample_rings = MIN(2 * b->sample_rings, QHCA_MAX_SAMPLE_RINGS);
    }
    qhca_batching_begin(s, b->gain_ns > 0 && b->holds < QHCA_MAX_HOLDS, now);
    qemu_bh_schedule(s->bh);
}

void qhca_batching_realize(QhcaDevice *s)
{
    s->batching.sample_rings = QHCA_MIN_SAMPLE_RINGS;
    s->batching.timer =
        timer_new_ns(QEMU_CLOCK_REALTIME, qhca_batching_release, s);
}

void qhca_batching_unrealize(QhcaDevice *s)
{
    timer_free(s->batching.timer);
}
