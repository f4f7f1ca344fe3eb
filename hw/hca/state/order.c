/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The order of the card's queues and timers. Each member saves its rank, and is
 * queued when all have loaded. Links are never read from the stream, so no
 * stream can corrupt a list.
 */
#include "queue/tasks.h"
#include "state/codec.h"

typedef void Restore(QhcaCard *card, void *object);

typedef struct Place {
    uint32_t rank;
    Restore *restore;
    void *object;
} Place;

static void rank(QhcaCodec *c, void *member)
{
    g_hash_table_insert(c->ranks, member,
                        GUINT_TO_POINTER(g_hash_table_size(c->ranks) + 1));
}

static void rank_queue(QhcaCodec *c, const GQueue *queue)
{
    for (GList *link = queue->head; link; link = link->next) {
        rank(c, link);
    }
}

void qhca_codec_rank_all(QhcaCodec *c)
{
    const QhcaCard *card = c->card;

    for (unsigned i = 0; i < card->face->num_eqs; i++) {
        rank_queue(c, &card->eqs[i].waiting);
    }
    for (QhcaTask task = 0; task < QHCA_NUM_TASKS; task++) {
        for (GList *link = card->scheduler.contexts[task].head; link;
             link = link->next) {
            rank_queue(c, &((QhcaContext *)link->data)->tasks[task].qps);
        }
    }
    /* Started in this order they form the same heap, which also breaks ties. */
    for (unsigned i = 0; i < card->timers.heap->len; i++) {
        rank(c, card->timers.heap->pdata[i]);
    }
}

/* Returns whether @member has a place. */
static bool code_place(QhcaCodec *c, const void *member, Restore *restore,
                       void *object)
{
    Place place = { .restore = restore, .object = object };

    if (!c->loading) {
        place.rank = GPOINTER_TO_UINT(g_hash_table_lookup(c->ranks, member));
    }
    qhca_codec_u32(c, &place.rank);
    if (place.rank && c->loading) {
        g_array_append_val(c->places, place);
    }
    return place.rank != 0;
}

static int compare_places(const void *a, const void *b)
{
    uint32_t first = ((const Place *)a)->rank;
    uint32_t second = ((const Place *)b)->rank;

    return (first > second) - (first < second);
}

void qhca_codec_begin_places(QhcaCodec *c)
{
    c->places = g_array_new(false, false, sizeof(Place));
}

void qhca_codec_end_places(QhcaCodec *c)
{
    g_array_sort(c->places, compare_places);
    for (unsigned i = 0; i < c->places->len && qhca_codec_ok(c); i++) {
        const Place *place = &g_array_index(c->places, Place, i);

        place->restore(c->card, place->object);
    }
    g_clear_pointer(&c->places, g_array_unref);
}

static void restore_timer(QhcaCard *card, void *object)
{
    QhcaTimer *timer = object;

    qhca_timer_start(card, timer, timer->deadline_ns);
}

bool qhca_codec_timer(QhcaCodec *c, QhcaTimer *timer)
{
    if (c->loading) {
        qhca_timer_stop(c->card, timer);
    }
    if (!code_place(c, timer, restore_timer, timer)) {
        return false;
    }
    qhca_codec_time(c, &timer->deadline_ns);
    return true;
}

static void restore_events(QhcaCard *card, void *object)
{
    QhcaEventSource *source = object;

    qhca_enqueue(&card->eqs[source->eq].waiting, &source->link, source);
}

void qhca_codec_events(QhcaCodec *c, QhcaEventSource *source,
                       enum qhca_event_type first, enum qhca_event_type last)
{
    uint32_t possible = (2U << last) - (1U << first);

    if (code_place(c, &source->link, restore_events, source)) {
        qhca_codec_u32(c, &source->pending);
        qhca_codec_require(c, source->pending && !(source->pending & ~possible),
                           "it cannot raise these events");
    }
}

static void restore_turn(QhcaCard *card, void *qp)
{
    qhca_schedule_turn(card, qp);
}

static void restore_flush(QhcaCard *card, void *qp)
{
    qhca_schedule_flush(card, qp);
}

static void restore_ack(QhcaCard *card, void *qp)
{
    qhca_schedule_ack(card, qp);
}

void qhca_codec_turns(QhcaCodec *c, QhcaQp *qp)
{
    bool flushing;

    code_place(c, &qp->task_links[qhca_send_task(qp)], restore_turn, qp);
    flushing =
        code_place(c, &qp->task_links[QHCA_TASK_FLUSH], restore_flush, qp);
    code_place(c, &qp->task_links[QHCA_TASK_ACK], restore_ack, qp);
    qhca_codec_require(c, flushing || !qp->sq.flush_pending,
                       "it has no turn to flush what is left over");
}
