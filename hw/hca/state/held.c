/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CQEs and events that faults hold back. Their work is done, so they move.
 */
#include "fault/match.h"
#include "state/codec.h"

static void code_entry(QhcaCodec *c, QhcaEntry *entry)
{
    qhca_codec_bytes(c, entry->bytes, sizeof(entry->bytes));
    qhca_codec_u32(c, &entry->object);
    qhca_codec_u8(c, &entry->event);
    qhca_codec_at_most(c, "its event's type", entry->event, QHCA_EVENT_COMMAND);
    qhca_codec_bool(c, &entry->of_receive);
    qhca_codec_bool(c, &entry->of_driver);
    qhca_codec_bool(c, &entry->solicited);
    qhca_codec_bool(c, &entry->failed);
}

/* NULL after an error. */
static QhcaHeldEntry *hold_again(QhcaCodec *c, const QhcaEntry *entry,
                                 QhcaHold hold, uint32_t queue)
{
    QhcaCard *card = c->card;
    QhcaCq *cq;

    if (entry->event) {
        return qhca_codec_require(
                   c, queue < card->face->num_eqs && card->eqs[queue].ring,
                   "its EQ does not exist") ?
                   qhca_eq_hold(card, queue, entry, hold) :
                   NULL;
    }
    cq = qhca_table_find(card, QHCA_OBJECT_CQ, queue);
    return qhca_codec_require(c, cq, "its CQ does not exist") ?
               qhca_cq_hold(card, cq, entry, hold) :
               NULL;
}

/* @held is NULL when loading. */
static void code_held(QhcaCodec *c, QhcaHeldEntry *held)
{
    QhcaEntry entry = held ? held->entry : (QhcaEntry){ 0 };
    uint32_t queue = held ? held->queue : 0;
    QhcaHold hold;

    code_entry(c, &entry);
    hold = qhca_codec_count(c, held ? held->hold : 0, QHCA_HOLD_COPY);
    qhca_codec_u32(c, &queue);
    if (qhca_codec_builds(c)) {
        held = hold_again(c, &entry, hold, queue);
    }
    if (held) {
        qhca_codec_timer(c, &held->timer);
    }
}

void qhca_codec_held_entries(QhcaCodec *c)
{
    const GQueue *all = &c->card->faults->held;
    GList *link = c->loading ? NULL : all->head;
    uint32_t count;

    qhca_codec_enter(c, "held entry", 0);
    count = qhca_codec_count(c, all->length, QHCA_MAX_HELD_ENTRIES);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        qhca_codec_enter(c, "held entry", i);
        code_held(c, link ? link->data : NULL);
        link = link ? link->next : NULL;
    }
}
