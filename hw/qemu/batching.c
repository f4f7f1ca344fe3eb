/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Doorbell batching. If the card sends a packet from within each doorbell
 * write, it wakes the peer each time, which costs more than posting the send
 * did. So when send doorbells come fast, their work waits for batch-us and then
 * leaves in one burst. Such a wait is a "hold".
 *
 * A hold speeds up a stream of sends, but slows down a program that waits for
 * each answer, and only trying tells the two apart. So we first sample the rate
 * of doorbells without a hold. Holds then follow each other as long as the rate
 * is higher than that. If the first one lowers it, the next sample is twice as
 * long.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"

#include "device.h"
#include "trace.h"

#define QHCA_MIN_SAMPLE_DOORBELLS 16
#define QHCA_MAX_SAMPLE_DOORBELLS 1024
/*
 * The saved time counts up to the length of this many holds. A stream can pause
 * for so long before holding ends.
 */
#define QHCA_MAX_GAIN_HOLDS 4
/* After this many holds in a row, the rate is sampled again. */
#define QHCA_MAX_HOLDS 256

/* Batching saves the host's time, so it is measured on the host's clock. */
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
    b->doorbells = 0;
    b->since_ns = now;
    qhca_set_batching(s->card, hold);
    if (hold) {
        timer_mod_ns(b->timer, now + qhca_batching_hold_ns(b));
    }
}

void qhca_batching_before_doorbell(QhcaDevice *s)
{
    QhcaBatching *b = &s->batching;
    int64_t now;

    if (++b->doorbells < b->sample_doorbells || b->holds || !b->hold_us) {
        return;
    }
    now = qhca_batching_now();
    b->gain_ns = 0;
    b->gap_ns = (now - b->since_ns) / b->doorbells;
    qhca_batching_begin(s, b->gap_ns < qhca_batching_hold_ns(b) / 2, now);
}

/* Only the QP that streams is held: another one's doorbell lets all work go. */
void qhca_batching_after_doorbell(QhcaDevice *s)
{
    QhcaBatching *b = &s->batching;
    uint32_t qpn = qhca_activity(s->card).qpn;

    if (s->run_due && (!b->holds || qpn != b->qpn)) {
        qemu_bh_schedule(s->bh);
    }
    b->qpn = qpn;
}

static void qhca_batching_release(void *opaque)
{
    QhcaDevice *s = opaque;
    QhcaBatching *b = &s->batching;
    int64_t now = qhca_batching_now();

    trace_qhca_batch(qhca_device_name(s), b->doorbells);
    b->gain_ns =
        MIN(b->gain_ns + b->doorbells * b->gap_ns - (now - b->since_ns),
            QHCA_MAX_GAIN_HOLDS * qhca_batching_hold_ns(b));
    if (b->gain_ns > 0) {
        b->sample_doorbells = QHCA_MIN_SAMPLE_DOORBELLS;
    } else if (b->holds == 1) {
        b->sample_doorbells =
            MIN(2 * b->sample_doorbells, QHCA_MAX_SAMPLE_DOORBELLS);
    }
    qhca_batching_begin(s, b->gain_ns > 0 && b->holds < QHCA_MAX_HOLDS, now);
    qemu_bh_schedule(s->bh);
}

void qhca_batching_realize(QhcaDevice *s)
{
    s->batching.sample_doorbells = QHCA_MIN_SAMPLE_DOORBELLS;
    s->batching.timer =
        timer_new_ns(QEMU_CLOCK_REALTIME, qhca_batching_release, s);
}

void qhca_batching_unrealize(QhcaDevice *s)
{
    timer_free(s->batching.timer);
}
