/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One walk over the card both writes and reads the stream, so the two cannot
 * drift apart. When saving, it must not change the card.
 */
#ifndef QHCA_HCA_STATE_CODEC_H
#define QHCA_HCA_STATE_CODEC_H

#include "wire/match.h"
#include "ethernet/rss.h"
#include "memory/pages.h"
#include "port/statistics.h"
#include "queue/qp.h"
#include "state.h"

struct QhcaCodec {
    QhcaCard *card;
    bool loading;
    uint32_t version; /* of the stream */
    QhcaLoadMode mode;
    int64_t now_ns;
    bool link_was_up;

    const uint8_t *input;
    uint8_t *output; /* NULL while a save only measures */
    size_t length;
    size_t position;

    GHashTable *ranks; /* saving: of each queued link and running timer */
    GArray *places;    /* loading: those to queue and start at the end */

    const char *part; /* with number, what an error is about */
    uint32_t number;
    GError *error; /* the first; later reads give zeroes */
};

/* codec.c */

void qhca_codec_bytes(QhcaCodec *c, void *data, size_t length);
void qhca_codec_u8(QhcaCodec *c, uint8_t *value);
void qhca_codec_u16(QhcaCodec *c, uint16_t *value);
void qhca_codec_u32(QhcaCodec *c, uint32_t *value);
void qhca_codec_u64(QhcaCodec *c, uint64_t *value);
void qhca_codec_bool(QhcaCodec *c, bool *value);
void qhca_codec_u64s(QhcaCodec *c, uint64_t *values, size_t count);
/* Within nine years either way, which keeps sums of them from overflowing. */
void qhca_codec_duration(QhcaCodec *c, int64_t *duration_ns);
/* Relative to now, since the next host's clock may differ. */
void qhca_codec_time(QhcaCodec *c, int64_t *time_ns);
/* What is loaded is printable, and fits @size with its NUL. */
void qhca_codec_text(QhcaCodec *c, char *text, size_t size);

/* Gives the saved or loaded count: at most @limit, and 0 after an error. */
uint32_t qhca_codec_count(QhcaCodec *c, uint32_t count, uint32_t limit);
/* Likewise for whether something follows. */
bool qhca_codec_present(QhcaCodec *c, bool present);
/* Whether @bytes are still to be read. Ask before allocating for them. */
bool qhca_codec_holds(QhcaCodec *c, uint64_t bytes);

static inline bool qhca_codec_ok(const QhcaCodec *c)
{
    return !c->error;
}

/* Whether what has been read may now be put into the card. */
static inline bool qhca_codec_builds(const QhcaCodec *c)
{
    return c->loading && !c->error;
}

void qhca_codec_enter(QhcaCodec *c, const char *part, uint32_t number);
/* Ends a load unless @condition holds. These three give qhca_codec_ok(). */
bool qhca_codec_require(QhcaCodec *c, bool condition, const char *complaint);
/* The same, unless @value, which @name describes, is at most @limit. */
bool qhca_codec_at_most(QhcaCodec *c, const char *name, uint64_t value,
                        uint64_t limit);
/* Ends a load with the sentence of the card's refusal, if there is one. */
bool qhca_codec_accept(QhcaCodec *c, QhcaReason reason);

/* order.c: places in the card's queues and among its timers */

void qhca_codec_rank_all(QhcaCodec *c);
void qhca_codec_begin_places(QhcaCodec *c);
/* Restores the places, unless the load has failed. */
void qhca_codec_end_places(QhcaCodec *c);
/* Returns whether it runs, or will. */
bool qhca_codec_timer(QhcaCodec *c, QhcaTimer *timer);
/* The source raises only the events from @first to @last. */
void qhca_codec_events(QhcaCodec *c, QhcaEventSource *source,
                       enum qhca_event_type first, enum qhca_event_type last);
void qhca_codec_turns(QhcaCodec *c, QhcaQp *qp);

/* properties.c */

void qhca_codec_properties(QhcaCodec *c);

/* tables.c */

/* Saves @object, or else makes the one with this free @number. */
typedef void QhcaObjectCoder(QhcaCodec *c, uint32_t number, void *object);

void qhca_codec_tables(QhcaCodec *c);
/* Names an object, of @context if that is given. NULL after an error. */
void *qhca_codec_name(QhcaCodec *c, QhcaKind kind, void *object,
                      const QhcaContext *context);
/* The same, but loading also counts a user of the object. */
void *qhca_codec_use(QhcaCodec *c, QhcaKind kind, void *object,
                     const QhcaContext *context);
/* Only counts that user. Gives @object, which may be NULL. */
void *qhca_codec_count_user(QhcaCodec *c, void *object);
/* Gives @object when saving, else a new one; NULL after an error. */
void *qhca_codec_object(QhcaCodec *c, QhcaKind kind, QhcaContext *context,
                        uint32_t number, void *object, size_t bytes);
void qhca_codec_reason(QhcaCodec *c, uint16_t *reason);

/* memory.c */

/* A list for just @length bytes. */
void qhca_codec_pages(QhcaCodec *c, QhcaContext *context, QhcaPages *pages,
                      uint64_t length);
QhcaObjectCoder qhca_codec_dm;
QhcaObjectCoder qhca_codec_mr;
QhcaObjectCoder qhca_codec_mw;
/* Comes after all else that takes card memory. */
void qhca_codec_changeable_pages(QhcaCodec *c);

/* queues.c */

/* Of a work queue that has its ring, unless the load has failed. */
void qhca_codec_work_indexes(QhcaCodec *c, QhcaWorkQueue *work);
/* Its ring, and then those indexes. */
void qhca_codec_work_queue(QhcaCodec *c, QhcaRingKind kind,
                           const QhcaObject *object, QhcaWorkQueue *work);
void qhca_codec_eq(QhcaCodec *c, QhcaEq *eq);
QhcaObjectCoder qhca_codec_cq;
QhcaObjectCoder qhca_codec_srq;

/* qp.c */

QhcaObjectCoder qhca_codec_ah;
QhcaObjectCoder qhca_codec_qp;
/* Of qhca_qp_open(). When loading, @qp is zeroed but for its number and raw. */
void qhca_codec_opened_qp(QhcaCodec *c, QhcaQp *qp);
void qhca_codec_groups(QhcaCodec *c);

/* ethernet.c */

void qhca_codec_headers(QhcaCodec *c, QhcaHeaders *headers);
void qhca_codec_hash(QhcaCodec *c, QhcaHash *hash);
/* The numbers in a table, which is NULL when loading. Gives their count. */
uint32_t qhca_codec_rq_numbers(QhcaCodec *c, const QhcaRqTable *table,
                               uint32_t qpns[QHCA_MAX_RQ_TABLE_ENTRIES]);
QhcaObjectCoder qhca_codec_rq_table;
QhcaObjectCoder qhca_codec_flow;

/* requester.c and responder.c: work in flight */

/* Gives the sum of their lengths. */
uint64_t qhca_codec_sges(QhcaCodec *c, QhcaSge *sges, uint8_t *count,
                         size_t room);
void qhca_codec_requester(QhcaCodec *c, QhcaQp *qp);
void qhca_codec_responder(QhcaCodec *c, QhcaQp *qp);

/* held.c */

/* Comes after the CQs and the EQs. */
void qhca_codec_held_entries(QhcaCodec *c);

/* port.c, macsec.c and history.c */

void qhca_codec_port(QhcaCodec *c);
/* These two are for a face that shows such counters to its guest. */
void qhca_codec_traffic(QhcaCodec *c, QhcaTraffic *traffic, size_t count);
void qhca_codec_port_statistics(QhcaCodec *c);
/* After a load: tells the driver of a changed link, and of exhausted keys. */
void qhca_codec_announce_changes(QhcaCodec *c);
void qhca_codec_exhaust_keys(QhcaCard *card);
void qhca_codec_macsec(QhcaCodec *c);
void qhca_codec_faults(QhcaCodec *c);
void qhca_codec_history(QhcaCodec *c);

#endif
