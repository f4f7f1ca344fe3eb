/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deadlines, all behind the host's one timer. */
#ifndef QHCA_HCA_CORE_TIMER_H
#define QHCA_HCA_CORE_TIMER_H

#include "core/base.h"

typedef struct QhcaTimer QhcaTimer;

struct QhcaTimer {
    int64_t deadline_ns;
    uint32_t position; /* in the heap, from 1; 0 when stopped */
    void (*expired)(QhcaCard *card, QhcaTimer *timer);
};

typedef struct QhcaTimers {
    GPtrArray *heap;
    int64_t host_deadline_ns;
} QhcaTimers;

static inline bool qhca_timer_running(const QhcaTimer *timer)
{
    return timer->position != 0;
}

/* Also moves a running timer. Stop a timer before freeing it. */
void qhca_timer_start(QhcaCard *card, QhcaTimer *timer, int64_t deadline_ns);
/* The same, with a deadline counted from now. */
void qhca_timer_start_in(QhcaCard *card, QhcaTimer *timer, int64_t delay_ns);
void qhca_timer_stop(QhcaCard *card, QhcaTimer *timer);

/* Runs at most @budget expired timers. */
void qhca_timers_run(QhcaCard *card, unsigned budget);
/* Tells the host of the next deadline. */
void qhca_timers_sync(QhcaCard *card);

#endif
