/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Guessing from its doorbells when a guest waits. */
#include "habits.h"

/* Doorbells without a wait that make a stream. */
#define STREAM_DOORBELLS 8
/* Each wrong guess doubles the rest before the next, up to so many waits. */
#define MAX_REST_WAITS 64
/* A stream was a good guess if it has lasted this many times wait_ns. */
#define GOOD_STREAM_WAITS 8
/* Its doorbells are worked off this many times in wait_ns. */
#define BATCHES_PER_WAIT 4
/* Renewing a lease costs a timer, so an old stream gets up to this length. */
#define MAX_LEASE_WAITS 4
#define MAX_SKIPPED_EXCHANGES 256

void qhca_habits_init(QhcaHabits *habits, int64_t wait_ns)
{
    *habits = (QhcaHabits){ .wait_ns = wait_ns };
}

static void end_stream(QhcaHabits *habits)
{
    bool was_good = habits->left_ns - habits->stream_since_ns >=
                    GOOD_STREAM_WAITS * habits->wait_ns;

    habits->rest_ns = was_good ? 0 :
                                 MIN(2 * habits->rest_ns + habits->wait_ns,
                                     MAX_REST_WAITS * habits->wait_ns);
    habits->stream_since_ns = 0;
    habits->doorbells_ahead = 0;
}

/*
 * An interrupt can pause the guest anywhere. But if it pauses twice with the
 * most that it ever had in flight, that is the depth of its pipeline.
 */
static void note_pause(QhcaHabits *habits)
{
    if (habits->outstanding == habits->most_outstanding) {
        if (habits->outstanding == habits->paused_at) {
            habits->depth = habits->outstanding;
        }
        habits->paused_at = habits->outstanding;
    }
    end_stream(habits);
}

static bool is_at_depth(const QhcaHabits *habits)
{
    return habits->depth && habits->outstanding >= habits->depth;
}

static void note_outstanding(QhcaHabits *habits, const QhcaActivity *activity)
{
    if (activity->qpn != habits->qpn) {
        habits->qpn = activity->qpn;
        habits->most_outstanding = 0;
        habits->paused_at = 0;
        habits->depth = 0;
    }
    habits->outstanding = activity->outstanding;
    habits->most_outstanding =
        MAX(habits->most_outstanding, habits->outstanding);
    if (habits->outstanding > habits->depth) {
        habits->depth = 0;
    }
}

/* Returns how many deliveries there were since the doorbell before. */
static uint64_t note_answers(QhcaHabits *habits, const QhcaActivity *activity)
{
    uint64_t answers = activity->deliveries_at_doorbell - habits->deliveries;

    habits->deliveries = activity->deliveries_at_doorbell;
    habits->awaited_deliveries =
        habits->deliveries + MIN(answers, habits->last_answers);
    habits->last_answers = answers;
    return answers;
}

static QhcaDoorbellPlan plan_exchange(QhcaHabits *habits)
{
    if (habits->doorbells_ahead) {
        habits->doorbells_ahead--;
    }
    if (habits->skipped) {
        habits->skipped--;
        return QHCA_PLAN_WORK;
    }
    return QHCA_PLAN_STAY;
}

static QhcaDoorbellPlan plan_stream(QhcaHabits *habits, bool is_same_qp,
                                    int64_t now_ns)
{
    if (is_same_qp && !is_at_depth(habits) &&
        now_ns - habits->worked_ns < habits->wait_ns / BATCHES_PER_WAIT) {
        return QHCA_PLAN_HOLD;
    }
    habits->worked_ns = now_ns;
    return QHCA_PLAN_STAY;
}

QhcaDoorbellPlan qhca_habits_doorbell(QhcaHabits *habits,
                                      const QhcaActivity *activity,
                                      int64_t now_ns)
{
    bool is_same_qp = activity->qpn == habits->qpn;
    uint64_t answers = note_answers(habits, activity);

    if (qhca_habits_streams(habits) && now_ns > habits->lease_end_ns) {
        note_pause(habits);
    }
    note_outstanding(habits, activity);
    if (qhca_habits_streams(habits)) {
        return plan_stream(habits, is_same_qp, now_ns);
    }
    if (answers && !activity->was_busy) {
        return plan_exchange(habits);
    }
    habits->doorbells_ahead =
        MIN(habits->doorbells_ahead + 1, STREAM_DOORBELLS);
    if (habits->doorbells_ahead == STREAM_DOORBELLS &&
        now_ns >= habits->lease_end_ns + habits->rest_ns) {
        habits->stream_since_ns = now_ns;
        habits->lease_end_ns = now_ns;
        return plan_stream(habits, false, now_ns);
    }
    return QHCA_PLAN_WORK;
}

bool qhca_habits_waits(QhcaHabits *habits, const QhcaActivity *activity)
{
    habits->outstanding = activity->outstanding;
    return qhca_habits_streams(habits) ?
               activity->has_backlog || is_at_depth(habits) :
               activity->deliveries < habits->awaited_deliveries;
}

void qhca_habits_stayed(QhcaHabits *habits, bool answered)
{
    if (qhca_habits_streams(habits)) {
        if (!answered) {
            end_stream(habits);
        }
    } else if (answered) {
        habits->penalty /= 2;
    } else {
        habits->skipped = habits->penalty;
        habits->penalty = MIN(2 * habits->penalty + 1, MAX_SKIPPED_EXCHANGES);
    }
}

int64_t qhca_habits_leave(QhcaHabits *habits, int64_t now_ns, bool is_leased)
{
    int64_t wait_ns = habits->wait_ns;
    int64_t length_ns;

    habits->left_ns = now_ns;
    if (!qhca_habits_streams(habits) ||
        (is_leased && habits->lease_end_ns - now_ns >= wait_ns / 2)) {
        return 0;
    }
    length_ns = (now_ns - habits->stream_since_ns) / GOOD_STREAM_WAITS;
    length_ns = CLAMP(length_ns, wait_ns, MAX_LEASE_WAITS * wait_ns);
    habits->lease_end_ns = now_ns + length_ns;
    return length_ns;
}
