/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * For a host that can do the card's work on the guest's own CPU: a guess, at
 * each send doorbell, whether the guest is about to wait. The guest does not
 * say so, and spins while it waits, so we go by what it did before.
 *
 * - In an "exchange", it rings only once its last send is answered. Its CPU
 *   should stay with the card until as much has come as the last time.
 * - In a "stream", it rings again and again without waiting. Its CPU works off
 *   several doorbells at once, and reads the link then. It stays only while
 *   sends cannot leave, or the guest has as many in flight as it ever has. In
 *   between, the CPU has a "lease" of the link: nobody else need look at that.
 *
 * A wrong guess costs a wait or a lease, and makes the next try come later.
 */
#ifndef QHCA_HCA_HABITS_H
#define QHCA_HCA_HABITS_H

#include "hca.h"

/* Times are on any clock of the host that is above 0. */
typedef struct QhcaHabits {
    int64_t wait_ns; /* the longest that the host waits for a frame */
    uint32_t qpn;    /* of the last doorbell */

    uint64_t deliveries;         /* the card's count, at the last doorbell */
    uint64_t last_answers;       /* its growth since the doorbell before */
    uint64_t awaited_deliveries; /* the count that ends this exchange */
    uint32_t skipped;            /* exchanges that are still to be sat out */
    uint32_t penalty;            /* so many, after the next wrong guess */

    uint32_t doorbells_ahead; /* those without a wait, less those with one */
    int64_t rest_ns;          /* from the last lease to the next stream */
    int64_t stream_since_ns;  /* 0 outside a stream */
    int64_t worked_ns;        /* when its doorbells were last worked off */
    int64_t left_ns;          /* when the guest last got its CPU back */
    int64_t lease_end_ns;

    /* These count sends of that QP that no completion has covered. */
    uint32_t outstanding;
    uint32_t most_outstanding;
    uint32_t paused_at; /* when the last stream ended */
    uint32_t depth;     /* with so many, the guest waits; 0: unknown */
} QhcaHabits;

typedef enum QhcaDoorbellPlan {
    QHCA_PLAN_HOLD, /* leave the work to a later doorbell, or the lease's end */
    QHCA_PLAN_WORK, /* do what can be done at once */
    QHCA_PLAN_STAY, /* the same, and go on while qhca_habits_waits() */
} QhcaDoorbellPlan;

void qhca_habits_init(QhcaHabits *habits, int64_t wait_ns);

/* Call after each send doorbell. */
QhcaDoorbellPlan qhca_habits_doorbell(QhcaHabits *habits,
                                      const QhcaActivity *activity,
                                      int64_t now_ns);
bool qhca_habits_waits(QhcaHabits *habits, const QhcaActivity *activity);
/* A stay has ended. If not @answered, nothing came for wait_ns. */
void qhca_habits_stayed(QhcaHabits *habits, bool answered);
/*
 * After work, the guest gets its CPU back. Returns the length of a new lease,
 * or 0 if there is to be none, or the one that @is_leased will do.
 */
int64_t qhca_habits_leave(QhcaHabits *habits, int64_t now_ns, bool is_leased);

static inline bool qhca_habits_streams(const QhcaHabits *habits)
{
    return habits->stream_since_ns;
}

#endif
