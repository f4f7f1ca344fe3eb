/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One walk over the card both writes and reads the stream, so the two cannot
 * drift apart. When saving, it must not change the card.
 */
#ifndef QHCA_HCA_STATE_CODEC_H
#define QHCA_HCA_STATE_CODEC_H

#include "state.h"
#include "table/qpc.h"

typedef struct QhcaCodec {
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
} QhcaCodec;

/* codec.c */

void qhca_code_bytes(QhcaCodec *c, void *data, size_t length);
void qhca_code_u8(QhcaCodec *c, uint8_t *value);
void qhca_code_u16(QhcaCodec *c, uint16_t *value);
void qhca_code_u32(QhcaCodec *c, uint32_t *value);
void qhca_code_u64(QhcaCodec *c, uint64_t *value);
void qhca_code_bool(QhcaCodec *c, bool *value);
void qhca_code_u64s(QhcaCodec *c, uint64_t *values, size_t count);
/* Within nine years either way, which keeps sums of them from overflowing. */
void qhca_code_duration(QhcaCodec *c, int64_t *duration_ns);
/* Relative to now, since the next host's clock may differ. */
void qhca_code_time(QhcaCodec *c, int64_t *time_ns);
/* What is loaded is printable, and fits @size with its NUL. */
void qhca_code_text(QhcaCodec *c, char *text, size_t size);

/* Gives the saved or loaded count: at most @limit, and 0 after an error. */
uint32_t qhca_code_count(QhcaCodec *c, uint32_t count, uint32_t limit);
/* Likewise for whether something follows. */
bool qhca_code_present(QhcaCodec *c, bool present);
/* Whether @bytes are still to be read. Ask before allocating for them. */
bool qhca_code_holds(QhcaCodec *c, uint64_t bytes);

static inline bool qhca_code_ok(const QhcaCodec *c)
{
    return !c->error;
}

/* Whether what has been read may now be put into the card. */
static inline bool qhca_code_builds(const QhcaCodec *c)
{
    return c->loading && !c->error;
}

void qhca_code_enter(QhcaCodec *c, const char *part, uint32_t number);
/* Ends a load unless @condition holds. Like the next, gives qhca_code_ok(). */
bool qhca_code_require(QhcaCodec *c, bool condition, const char *complaint);
/* Likewise unless @value, which @name describes, is at most @limit. */
bool qhca_code_at_most(QhcaCodec *c, const char *name, uint64_t value,
                       uint64_t limit);
/* Ends a load with the sentence of the card's refusal, if there is one. */
bool qhca_code_accept(QhcaCodec *c, QhcaReason reason);

/* order.c: places in the card's queues and among its timers */

void qhca_code_rank_all(QhcaCodec *c);
void qhca_code_begin_places(QhcaCodec *c);
/* Restores the places, unless the load has failed. */
void qhca_code_end_places(QhcaCodec *c);
/* Returns whether it runs, or will. */
bool qhca_code_timer(QhcaCodec *c, QhcaTimer *timer);
/* The source raises only the events from @first to @last. */
void qhca_code_events(QhcaCodec *c, QhcaEventSource *source,
                      enum qhca_event_type first, enum qhca_event_type last);
void qhca_code_turns(QhcaCodec *c, QhcaQp *qp);

/* properties.c */

void qhca_code_properties(QhcaCodec *c);

/* tables.c */

/* Saves @object, or else makes the one with this free @number. */
typedef void QhcaObjectCoder(QhcaCodec *c, uint32_t number, void *object);

void qhca_code_tables(QhcaCodec *c);
/* Names an object, of @owner if that is given. NULL after an error. */
void *qhca_code_name(QhcaCodec *c, QhcaKind kind, void *object,
                     const QhcaUar *owner);
/* The same, but loading counts a user, for the caller's release to take back.
 */
void *qhca_code_use(QhcaCodec *c, QhcaKind kind, void *object,
                    const QhcaUar *owner);
/* Gives @object when saving, else a new one; NULL after an error. */
void *qhca_code_object(QhcaCodec *c, QhcaKind kind, QhcaUar *owner,
                       uint32_t number, void *object, size_t bytes);
void qhca_code_reason(QhcaCodec *c, uint16_t *reason);

/* memory.c */

/* A list for just @length bytes. */
void qhca_code_pages(QhcaCodec *c, QhcaUar *owner, QhcaPages *pages,
                     uint64_t length);
QhcaObjectCoder qhca_code_dm;
QhcaObjectCoder qhca_code_mr;
QhcaObjectCoder qhca_code_mw;

/* queues.c */

void qhca_code_work_ring(QhcaCodec *c, QhcaUar *owner, QhcaWorkRing *work,
                         QhcaRingLimits limits);
void qhca_code_eq(QhcaCodec *c, QhcaEq *eq);
QhcaObjectCoder qhca_code_cq;
QhcaObjectCoder qhca_code_srq;

/* qp.c */

QhcaObjectCoder qhca_code_ah;
QhcaObjectCoder qhca_code_qp;
void qhca_code_groups(QhcaCodec *c);

/* requester.c and responder.c: work in flight */

/* Gives the sum of their lengths. */
uint64_t qhca_code_sges(QhcaCodec *c, QhcaSge *sges, uint8_t *count,
                        size_t room);
void qhca_code_requester(QhcaCodec *c, QhcaQp *qp);
void qhca_code_responder(QhcaCodec *c, QhcaQp *qp);

/* port.c, macsec.c and history.c */

void qhca_code_port(QhcaCodec *c);
/* After a load: tells the driver of a link that differs, and of spent keys. */
void qhca_code_announce_changes(QhcaCodec *c);
void qhca_code_spend_keys(QhcaCard *card);
void qhca_code_macsec(QhcaCodec *c);
void qhca_code_faults(QhcaCodec *c);
void qhca_code_history(QhcaCodec *c);

#endif
