/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deadlines, in a binary heap. */
#include "core/card.h"

static QhcaTimer *timer_at(const GPtrArray *heap, uint32_t position)
{
    return heap->pdata[position - 1];
}

static void place(GPtrArray *heap, QhcaTimer *timer, uint32_t position)
{
    heap->pdata[position - 1] = timer;
    timer->position = position;
}

static void sift(GPtrArray *heap, QhcaTimer *timer)
{
    uint32_t position = timer->position;

    while (position > 1 &&
           timer_at(heap, position / 2)->deadline_ns > timer->deadline_ns) {
        place(heap, timer_at(heap, position / 2), position);
        position /= 2;
    }
    while (2 * position <= heap->len) {
        uint32_t child = 2 * position;

        if (child < heap->len && timer_at(heap, child + 1)->deadline_ns <
                                     timer_at(heap, child)->deadline_ns) {
            child++;
        }
        if (timer_at(heap, child)->deadline_ns >= timer->deadline_ns) {
            break;
        }
        place(heap, timer_at(heap, child), position);
        position = child;
    }
    place(heap, timer, position);
}

void qhca_timer_start(QhcaCard *card, QhcaTimer *timer, int64_t deadline_ns)
{
    GPtrArray *heap = card->timers.heap;

    if (!qhca_timer_running(timer)) {
        g_ptr_array_add(heap, timer);
        timer->position = heap->len;
    }
    timer->deadline_ns = deadline_ns;
    sift(heap, timer);
}

void qhca_timer_start_in(QhcaCard *card, QhcaTimer *timer, int64_t delay_ns)
{
    qhca_timer_start(card, timer, qhca_now_ns(card) + delay_ns);
}

void qhca_timer_stop(QhcaCard *card, QhcaTimer *timer)
{
    GPtrArray *heap = card->timers.heap;
    QhcaTimer *last;

    if (!qhca_timer_running(timer)) {
        return;
    }
    last = g_ptr_array_remove_index_fast(heap, heap->len - 1);
    if (last != timer) {
        place(heap, last, timer->position);
        sift(heap, last);
    }
    timer->position = 0;
}

void qhca_timers_run(QhcaCard *card, unsigned budget)
{
    QhcaTimers *timers = &card->timers;
    int64_t now;

    if (timers->host_deadline_ns == QHCA_NO_DEADLINE) {
        return;
    }
    now = qhca_now_ns(card);
    if (now < timers->host_deadline_ns) {
        return;
    }
    timers->host_deadline_ns = QHCA_NO_DEADLINE;
    while (budget-- && timers->heap->len && qhca_is_running(card)) {
        QhcaTimer *timer = timer_at(timers->heap, 1);

        if (timer->deadline_ns > now) {
            break;
        }
        qhca_timer_stop(card, timer);
        timer->expired(card, timer);
    }
}

/*
 * Moving the host's timer can cost a system call, and every message starts and
 * stops one of ours. So it is only ever moved to an earlier time: a card that
 * goes idle wakes up once more.
 */
void qhca_timers_sync(QhcaCard *card)
{
    QhcaTimers *timers = &card->timers;

    if (timers->heap->len &&
        timer_at(timers->heap, 1)->deadline_ns < timers->host_deadline_ns) {
        timers->host_deadline_ns = timer_at(timers->heap, 1)->deadline_ns;
        card->ops->set_timer(card->host, timers->host_deadline_ns);
    }
}
